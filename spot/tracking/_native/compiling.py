"""How kernels are compiled and cached."""

import contextlib
import gc
import hashlib
import inspect
import operator
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba import types
from numba.core.caching import FunctionCache

# Without Numba's runtime a kernel cannot allocate, and counts no references. There is no fast math: with it a
# kernel rounds differently where it was inlined, and a run from the cache differs from the one that compiled.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# Numba's own annotations leave out its private options.
_njit: Any = numba.njit
_INNER = _OPTIONS | {"no_cpython_wrapper": True}
_PLANE = types.Array(types.uint8, 2, "A", readonly=True)
_FILES = sorted(Path(__file__).parents[1].rglob("*.py"))
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in _FILES)).hexdigest()
_COMPILING = threading.Lock()


class _PackageCache(FunctionCache):
    """Numba keeps a cached caller when its callee in another file changes, so the key covers every file."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple:
        return (*super()._index_key(sig, codegen), _SOURCES, vars(numba.config)["BOUNDSCHECK"])


def kernel(function: Callable) -> Any:
    """Compile a function that only other kernels call."""
    return _njit(function, **_INNER)


def inlined(function: Callable) -> Any:
    """A small kernel with large callees. Pasting it into its callers saves optimising those once more."""
    return _njit(function, inline="always", **_INNER)


class EntryKernel:
    """A kernel that Python calls: compiled at its first call, and cached on disk where that is writable.

    `run` is the machine code itself. Matching the types of records at each call would cost more than most
    kernels do, so every call must bring the types that the first did.
    """

    def __init__(self, function: Callable) -> None:
        self.__doc__ = function.__doc__
        self._dispatcher = _njit(function, **_OPTIONS)
        with contextlib.suppress(RuntimeError):
            self._dispatcher._cache = _PackageCache(function)
        self.run: Callable = self._compile_and_run

    def is_cached(self) -> bool:
        """Whether machine code for these sources is on disk, for this processor or another."""
        index = getattr(self._dispatcher._cache, "_cache_file", None)
        return index is not None and any(_SOURCES in key for key in index._load_index())

    def has_cache(self) -> bool:
        """Whether any folder for the machine code is writable."""
        return bool(self._dispatcher._cache.cache_path)

    @contextlib.contextmanager
    def turn(self, name: str) -> Iterator[None]:
        """While this kernel is still to be cached, a lock that all processes with its cache share."""
        with contextlib.ExitStack() as held:
            if self.has_cache() and not self.is_cached():
                with contextlib.suppress(OSError):  # The lock only spares work.
                    held.enter_context(FileLock(Path(self._dispatcher._cache.cache_path, f"{name}.lock")))
            yield

    def _compile(self, arguments: tuple) -> None:
        with _COMPILING, self.turn(self._dispatcher.__name__), _without_collection():
            self.run = self._dispatcher.compile(tuple(_widest(numba.typeof(each)) for each in arguments))

    def _compile_and_run(self, *arguments: Any) -> Any:
        self._compile(arguments)
        return self.run(*arguments)


class Stage(EntryKernel):
    """An entry kernel that is called with a workspace, and takes its leading arguments from that by name."""

    def __call__(self, workspace: Any, *rest: Any) -> Any:
        return self.run(*(self._take or self._taker(len(rest)))(workspace), *rest)

    def compile(self, workspace: Any, *rest: Any) -> None:
        """Make ready for a call with such arguments, without making it."""
        self._compile((*self._taker(len(rest))(workspace), *rest))

    def _taker(self, given: int) -> Callable:
        names = list(inspect.signature(self._dispatcher.py_func).parameters)
        self._take = operator.attrgetter(*names[: len(names) - given])
        return self._take

    _take: Callable | None = None


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """The compiler makes millions of objects, and looking through them for cycles slows it down."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _widest(kind: types.Type) -> types.Type:
    """One compilation serves padded and unpadded, writable and read-only planes."""
    if isinstance(kind, types.Tuple):
        return types.Tuple(tuple(map(_widest, kind)))
    return _PLANE if isinstance(kind, types.Array) and kind.dtype == types.uint8 else kind
