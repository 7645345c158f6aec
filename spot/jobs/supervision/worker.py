"""The process that works on videos. It imports no Beam.

Its argument says what to load at once: `--tracker`, or the `module:name` of a function.
It speaks with its supervisor in pickles over its standard input and output, and ends when its input does.
"""

import importlib
import os
import pickle
import pkgutil
import queue
import signal
import sys
import threading
import time
from typing import Any

from spot.errors import SpotError
from spot.jobs.supervision.status import WorkerStatus
from spot.store import storage

_BEAT_SECONDS = 0.25


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the supervisor decides.
    if sys.argv[1] == "--tracker":
        _load_tracker()
    else:
        pkgutil.resolve_name(sys.argv[1])
    importlib.import_module("spot.video.file")  # Now, while the driver is still starting.
    replies, sending = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # What a library prints must not get among the replies.
    worker, requests = WorkerStatus(), queue.SimpleQueue[list]()

    def send(*message: Any) -> None:
        with sending:
            replies.write(pickle.dumps(message))
            replies.flush()

    def listen() -> None:
        try:
            while True:
                kind, *details = pickle.load(sys.stdin.buffer)
                if kind == "cores":
                    worker.cores = details[0]
                else:
                    requests.put(details)
        finally:
            os._exit(0)

    def beat() -> None:
        last = (0, 0)
        while True:
            time.sleep(_BEAT_SECONDS)
            if (now := (worker.frames, storage.request_count())) != last:
                send("alive", worker.counts, worker.share)
                last = now

    threading.Thread(target=listen, daemon=True).start()
    send("ready")
    threading.Thread(target=beat, daemon=True).start()
    while True:
        function, arguments, options = requests.get()
        storage.configure(options)
        worker.share = 0.0
        try:
            result = pkgutil.resolve_name(function)(*arguments, worker=worker)
        except SpotError as error:
            result = error
        send("done", worker.counts, result)


def _load_tracker() -> None:
    from spot import tracking

    was_compiled = tracking.is_compiled()
    if not was_compiled:
        os.write(1, pickle.dumps(("compiling",)))
    tracking.compile_kernels()
    if not was_compiled and tracking.is_compiled():
        # The compiler keeps its memory, which is more than tracking needs; a new process reads the cache.
        os.execv(sys.executable, sys.orig_argv)
    importlib.import_module("spot.jobs.video")


if __name__ == "__main__":
    main()
