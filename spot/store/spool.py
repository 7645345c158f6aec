"""Writing a file that may be larger than memory, so that it appears whole or not at all."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from spot.store import storage


@contextmanager
def spooled(target: str, write: Callable[[str, Path], object] = storage.write_bytes) -> Iterator[IO[bytes]]:
    """A named local file, which `write` copies to `target` unless the block raises."""
    with tempfile.NamedTemporaryFile() as file:
        yield file
        file.flush()
        write(target, Path(file.name))
