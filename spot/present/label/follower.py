"""Keeps a video's tracks in step with its prompts: previews of new boxes first, and then the final run."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from spot import tracking
from spot.errors import SpotError
from spot.present.label import final, priority
from spot.present.label.preview import Preview, Stretch, companions, reach
from spot.present.label.project import Saved
from spot.present.label.prompts import Target, Targets
from spot.present.label.recording import Reader, Recording
from spot.present.label.track_store import TrackStore

# More new boxes than this came from a file, and are left to the final run.
_MOST_PREVIEWS = 8


class Follower:
    """Each set of prompts has three stamps: for previews, for the final run's first rows, and for its end.

    Attributes:
        share: how much of the final run is done, or None if the tracks are final.
        places: the final run's rows of `review`.
        found: the labels of the objects that it started from detections, and that have no prompt.
        problem: what it, or a preview, found wrong.
        changes: rises whenever rows do.
    """

    def __init__(self, recording: Recording, scratch: Path) -> None:
        self.store, self.final_stamp, self.changes = TrackStore(scratch), 0, 0
        self.share: float | None = None
        self.places: list[dict[str, Any]] = []
        self.found: dict[str, str | None] = {}
        self.problem: str | None = None
        self._recording, self._scratch = recording, scratch
        self._near_reader, self._far_reader = Reader(recording), Reader(recording, threads=1)
        self._targets: Targets = {}
        self._lock = threading.Lock()
        self._answering = ThreadPoolExecutor(1)
        self._previewing, self._running = priority.background_thread(), priority.background_thread()
        self._answering.submit(tracking.compile_kernels)

    def update(self, saved: Saved) -> None:
        """Take a new set of prompts, and return at once."""
        with self._lock:
            old, self._targets = self._targets, saved.targets
            self.final_stamp += 3
            self.share, self.problem = 0 if saved.has_objects else None, None
            self._carry_over(old)
            new_boxes = [
                (name, frame)
                for name, target in saved.targets.items()
                for frame, box in target.boxes.items()
                if box and (name not in old or old[name].boxes.get(frame) != box)
            ]
            for name, frame in new_boxes if self.final_stamp > 3 and len(new_boxes) <= _MOST_PREVIEWS else ():
                self._answering.submit(self._begin, name, frame, self.final_stamp - 2, saved.targets)
            self.changes += 1
            if saved.has_objects:  # It waits its turn behind the previews' first steps.
                self._answering.submit(self._running.submit, self._run, saved, self.final_stamp)

    def close(self) -> None:
        with self._lock:
            self.final_stamp, self._targets = -1, {}
        for pool in (self._answering, self._previewing, self._running):
            pool.shutdown(cancel_futures=True)
        self._near_reader.close()
        self._far_reader.close()

    def _carry_over(self, old: Targets) -> None:
        """An object keeps its rows and places under a new name, and a removed one loses them."""
        for name in old.keys() - self._targets.keys():
            added = (each for each in self._targets if each not in old)
            if new := next((each for each in added if self._targets[each].boxes == old[name].boxes), None):
                self.store.rename(name, new)
                old[new] = old[name]
            self.store.remove(name)
        self.found = {name: label for name, label in self.found.items() if name not in self._targets}
        names = self._targets.keys() | self.found.keys()
        self.places = [place for place in self.places if place["object_id"] in names]

    def _begin(self, name: str, frame: int, stamp: int, targets: Targets) -> None:
        """The first step of a preview, which the person is waiting for."""
        with priority.awaited():
            prompts = companions(self.store, targets, name, frame, self._recording.size)
            frames = reach(targets[name].boxes, frame)
            preview = Preview(self._recording, final.VARIANTS[0].config, prompts, frame, frames)

            def steps() -> Iterator[list[Stretch]]:
                yield preview.nearest(self._near_reader)
                yield from ([stretch] for stretch in preview.further(self._far_reader))

            self._step(steps(), name, targets[name], stamp)

    def _step(self, steps: Iterator[list[Stretch]], name: str, target: Target, stamp: int) -> None:
        """Take a preview's next step, and queue the one after it behind those of the other previews."""

        def is_wanted() -> bool:
            now = self._targets.get(name)
            return now is not None and now.boxes == target.boxes and stamp >= self.store.floor

        try:
            stretches = next(steps, []) if is_wanted() else []
        except SpotError as error:
            stretches, self.problem = [], str(error)
        with self._lock:
            if stretches and is_wanted():
                for frames, rows in stretches:
                    rows["stamp"] = stamp
                    self.store.write(name, frames, rows)
                self.changes += 1
                self._previewing.submit(self._step, steps, name, target, stamp)

    def _run(self, saved: Saved, stamp: int) -> None:
        def tell(share: float) -> None:
            priority.give_way()
            with self._lock:
                if stamp != self.final_stamp:
                    raise final.Cancelled
                self.changes += int(share * 100) != int((self.share or 0) * 100)
                self.share = share

        try:
            tell(0)
            record, labels = final.track(saved.entry, self._scratch / "out", self.store, stamp, tell)
            problem, places = record.error, record.places
        except final.Cancelled:
            return
        except Exception as error:  # Such as a full disk. The page must not wait for ever.
            problem, places, labels = f"the video could not be tracked: {error}", [], {}
        with self._lock:
            if stamp == self.final_stamp:
                self.store.floor, self.changes = stamp, self.changes + 1
                self.found = {name: label for name, label in labels.items() if name not in saved.targets}
                self.places, self.problem, self.share = places, problem, None
