"""Runs videos in reusable worker processes, so that one that crashes or hangs takes no other with it."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import weakref
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self

from spot.errors import SpotError
from spot.jobs.job import Job
from spot.jobs.settings import Run, Task
from spot.store import storage
from spot.store.records import Record

ATTEMPTS = 3

_TICK_SECONDS = 0.25
# Each worker has its own core, and idle thread pools only slow its start. Arrow's own allocator would keep
# the memory of reading a large file, where the tracker cannot use it.
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}

# Is told that so many more "frames" or "boxes" are done, on the thread that has the video.
Count = Callable[[str, int], None]


class Listener:
    """Hears how the work goes, from several threads. This one does nothing."""

    def compiling(self) -> None:
        """A worker found no compiled kernels on disk."""

    def advanced(self, video_id: str, frames: int, share: float) -> None:
        """So many more frames have been tracked, which brings the video to this share of its length."""

    def finished(self, record: Record) -> None:
        """A video has ended, well or not."""

    def count_finished(self, video_id: str) -> None:
        """The same, for a video of a `Task`."""


class Supervisor:
    """Lends a worker to each thread that has a video, and starts more as they are needed.

    Attempts are counted here and not in the output, so a run that is interrupted blames no video.

    Args:
        task: what its workers load when they start, in place of the tracker.
    """

    def __init__(self, task: Task | None = None) -> None:
        self._loads = task.function if task else "--tracker"
        self._lock = threading.Lock()
        self._workers: list[_Worker] = []
        self._idle: list[_Worker] = []
        self._listener = Listener()
        self._cores = 1
        self._videos_left = 0
        self._stops = 0
        weakref.finalize(self, _kill, self._workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def expect(self, videos: int, cores: int, listener: Listener) -> None:
        """Start the workers for so many videos now. When fewer videos than cores are left, they share all."""
        with self._lock:
            self._videos_left, self._cores, self._listener = videos, cores, listener
            for _ in range(min(videos, cores) - len(self._workers)):
                self._idle.append(self._start())

    def process(self, job: Job, run: Run, count: Count | None = None) -> tuple[Record, bytes | None]:
        """`process_video` in a worker. A video that kills or hangs three of them fails."""
        call = partial(self.call, job.entry.video_id, run.stall_seconds)
        try:
            result = call("spot.jobs.video:process_video", job, run, attempts=ATTEMPTS, count=count)
        except WorkerLost as lost:
            cause = f"in {ATTEMPTS} attempts it never finished: its worker {lost}"
            try:
                result = call("spot.jobs.video:fail_video", job, run, cause, True), None
            except WorkerLost:  # The truth is the culprit, so it is left unread.
                result = call("spot.jobs.video:fail_video", job, run, cause, False, attempts=ATTEMPTS), None
        with self._lock:
            self._videos_left -= 1
        self._listener.finished(result[0])
        return result

    def process_batch(self, jobs: Sequence[Job], task: Task) -> list[Any]:
        """The task's function in a worker. If that is lost, each video gets a call and a result."""
        call = partial(self.call, jobs[0].entry.video_id, task.stall_seconds, task.function)
        try:
            result = call(jobs, task, attempts=ATTEMPTS if len(jobs) == 1 else 1)
        except WorkerLost as lost:
            if len(jobs) > 1:
                return [result for job in jobs for result in self.process_batch([job], task)]
            cause = f"{jobs[0].entry.place}: the process that read its files {lost}"
            try:
                result = call(jobs, task, cause)
            except WorkerLost:  # The truth is the culprit, so it is left unread.
                result = call([jobs[0].without_files()], task, cause, attempts=ATTEMPTS)
        for job in jobs:
            self._listener.count_finished(job.entry.video_id)
        return [result]

    def stop(self) -> None:
        """Kill every worker. The videos in hand raise, and are not marked."""
        with self._lock:
            self._stops += 1
            workers, self._idle = self._workers[:], []
            self._workers.clear()
            self._listener, self._cores = Listener(), 1
        _kill(workers)

    def call(
        self,
        video_id: str,
        stall_seconds: float,
        function: str,
        *arguments: Any,
        attempts: int = 1,
        count: Count | None = None,
    ) -> Any:
        """`function(*arguments, worker=...)` in a worker, which imports it by its `module:name`.

        Raises:
            WorkerLost: in every attempt the worker died, or made no progress for `stall_seconds`.
            SpotError: the function raised it.
        """
        stops, request = self._stops, ("call", function, arguments, storage.configured)
        while True:
            with self._lock:
                if stops != self._stops:
                    raise InterruptedError("the run was stopped")
                worker = self._idle.pop() if self._idle else self._start()
            if worker.was_ready and not worker.is_alive:  # It died while idle, which is no video's fault.
                self._discard(worker)
                continue
            try:
                result = self._follow(worker, request, video_id, stall_seconds, count)
            except WorkerLost as lost:
                self._discard(worker)
                if (attempts := attempts - 1) or stops != self._stops:
                    continue
                if not worker.was_ready:
                    raise SpotError(f"a worker cannot start: it {lost}") from None
                raise
            with self._lock:
                self._idle += [worker] if worker in self._workers else []
            if isinstance(result, SpotError):
                raise result
            return result

    def _start(self) -> "_Worker":
        self._workers.append(_Worker(self._listener, self._loads))
        return self._workers[-1]

    def _discard(self, worker: "_Worker") -> None:
        worker.kill()
        with self._lock, suppress(ValueError):
            self._workers.remove(worker)

    def _follow(
        self, worker: "_Worker", request: tuple, video_id: str, stall_seconds: float, count: Count | None
    ) -> Any:
        worker.give_cores(self._cores_each())
        worker.send(request)
        # Ticks, not the clock: a run that was suspended for a night has not hung.
        silent_ticks = 0
        while silent_ticks * _TICK_SECONDS < stall_seconds:
            worker.give_cores(self._cores_each())
            try:
                kind, counts, detail = worker.replies.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                silent_ticks += worker.was_ready
                continue
            if kind == "ended":
                raise WorkerLost(worker.how_it_ended())
            silent_ticks, more, worker.counts = 0, counts - worker.counts, counts
            self._listener.advanced(video_id, more["frames"], detail if kind == "alive" else 1.0)
            for name, number in more.items():
                if count:
                    count(name, number)
            if kind == "done":
                return detail
        raise WorkerLost(f"hung, with no progress for {stall_seconds:g} s")

    def _cores_each(self) -> int:
        return max(self._cores // max(self._videos_left, 1), 1)


class WorkerLost(Exception):
    """A worker died or hung. The message completes "its worker ..."."""


class _Worker:
    def __init__(self, listener: Listener, loads: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "spot.jobs.supervision.worker", loads],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=ENVIRONMENT | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        self.replies: queue.SimpleQueue[tuple[str, Counter[str], Any]] = queue.SimpleQueue()
        self.was_ready = False
        self.counts: Counter[str] = Counter()
        self._cores = 1
        self._last_words: deque[bytes] = deque(maxlen=1)
        self._error_reader = threading.Thread(target=self._read_errors, daemon=True)
        self._error_reader.start()
        threading.Thread(target=self._read_replies, args=(listener,), daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: tuple) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # It has died, which its replies will tell.
            self._process.stdin.write(pickle.dumps(message))
            self._process.stdin.flush()

    def give_cores(self, cores: int) -> None:
        if cores != self._cores:
            self._cores = cores
            self.send(("cores", cores))

    def kill(self) -> None:
        assert self._process.stdin
        self._process.kill()
        # A process that hangs in the kernel, on a dead mount for one, cannot be waited for.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        with suppress(OSError):
            self._process.stdin.close()

    def how_it_ended(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._error_reader.join(1)
        status = self._process.returncode or 0
        how = (
            f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        )
        if status == -9:
            how += ", perhaps for lack of memory"
        words = b"".join(self._last_words).decode(errors="replace")[-300:]
        return storage.redact(f"{how} ({words})" if words else how)

    def _read_errors(self) -> None:
        assert self._process.stderr
        with self._process.stderr as lines:
            self._last_words.extend(line.strip() for line in lines if line.strip())

    def _read_replies(self, listener: Listener) -> None:
        assert self._process.stdout
        try:
            with self._process.stdout as replies, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    message = pickle.load(replies)
                    if message == ("compiling",):
                        listener.compiling()
                    elif message == ("ready",):
                        self.was_ready = True
                    else:
                        self.replies.put(message)
        finally:
            self.replies.put(("ended", Counter(), None))


def _kill(workers: list[_Worker]) -> None:
    for worker in workers:
        worker.kill()
