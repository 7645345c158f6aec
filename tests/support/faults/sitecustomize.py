"""Faults for every Python process that has this folder on its path, a run's workers included.

A local file whose name starts with `crash` or `hang` does that to the process that reads it. Each such read
adds a line to `<file>.attempts`; `crash-once` is harmless from its second. With SPOT_TEST_ERROR_RATE, that
share of local reads and writes raises an error, the writes half way through. With SPOT_TEST_FULL, the
disk is full for the workers, which add a line to that file for each write that they try.
"""

import ctypes
import errno
import itertools
import os
import random
import resource
import sys
from pathlib import Path

from fsspec.implementations.local import LocalFileOpener, LocalFileSystem

_RATE = float(os.environ.get("SPOT_TEST_ERROR_RATE", 0))
# The first of each kind always fails, so that no short run escapes one by chance.
_counts = {what: itertools.count() for what in ("open", "read", "write")}
_open, _write = LocalFileSystem._open, LocalFileOpener.write
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _perhaps_fail(what):
    if _RATE and (next(_counts[what]) == 0 or random.random() < _RATE):
        with open(os.environ["SPOT_TEST_ERROR_LOG"], "a") as log:
            print(what, file=log)
        raise OSError(errno.EIO, "injected")


def _faulty_open(self, path, mode="rb", **options):
    name, attempts = Path(path).name, Path(f"{path}.attempts")
    if name.startswith(("crash", "hang")) and "_spot" not in path and name.endswith((".mp4", ".csv")):
        is_first = not attempts.exists()
        with attempts.open("a") as log:
            print(os.getpid(), file=log)
        if name.startswith("hang"):
            ctypes.PyDLL(None).sleep(1200)  # With the GIL held, as native code may. No test waits so long.
        elif is_first or not name.startswith("crash-once"):
            ctypes.string_at(0)
    _perhaps_fail("open")
    return _open(self, path, mode, **options)


def _faulty_write(self, data):
    if "SPOT_TEST_FULL" in os.environ and "--tracker" in sys.argv:
        with open(os.environ["SPOT_TEST_FULL"], "a") as log:
            print(self.path, file=log)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    half = len(data) // 2
    _write(self, data[:half])
    _perhaps_fail("write")
    return half + _write(self, data[half:])


def _faulty_readinto(self, buffer):
    count = self.f.readinto(buffer)
    _perhaps_fail("read")
    return count


LocalFileSystem._open = _faulty_open
LocalFileOpener.write, LocalFileOpener.readinto = _faulty_write, _faulty_readinto
