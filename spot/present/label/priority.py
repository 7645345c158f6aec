"""Who gets the cores: first what the person is waiting for, then the browser, and last the tracking."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

# A bucket that is slow to answer must not stop the tracking altogether.
_LONGEST_WAIT_SECONDS = 1.0
_NICENESS = 5

_awaited: set[object] = set()
_changed = threading.Condition()


@contextmanager
def awaited() -> Iterator[None]:
    """Around work that the person is waiting for, on any of the process's videos."""
    with _changed:
        _awaited.add(work := object())
    try:
        yield
    finally:
        with _changed:
            _awaited.remove(work)
            _changed.notify_all()


def give_way() -> None:
    """Wait until no work is awaited. A low priority is not enough, since threads share Python's lock."""
    with _changed:
        _changed.wait_for(lambda: not _awaited, _LONGEST_WAIT_SECONDS)


def background_thread() -> ThreadPoolExecutor:
    """On Linux, niceness belongs to a thread."""
    return ThreadPoolExecutor(1, initializer=os.nice, initargs=(_NICENESS,))
