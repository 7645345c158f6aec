"""With `direction=both`: following each object back from its first prompt, before the forward pass.

An ordinary `Recorder` is given the frames in reverse. Its rows wait in a temporary file, since parts are
written in order of frame.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING

import numpy as np

from spot.annotations.model import MAX_FRAME
from spot.boxes import Box
from spot.jobs.frames import with_pictures
from spot.jobs.replay import Replay
from spot.jobs.supervision.status import WorkerStatus
from spot.planes import Planes
from spot.tracking import Config, Recorder, Rows
from spot.tracking.amending import ROW, records_of, with_added
from spot.tracking.backward import Ending
from spot.tracking.states import LOST, TRACKED

if TYPE_CHECKING:
    from spot.video.frame import Frame

# An object that has been lost for so many frames is taken not to have come yet.
PATIENCE = 150
_FRAMES_A_CHUNK = 128
_BYTES_IN_MEMORY = 4 << 20

FirstPrompts = Mapping[int, Mapping[str, Box | None]]


class BackwardPass:
    """One variant's rows before its objects' first prompts. Rows below the frame `floor` are not needed."""

    def __init__(self, config: Config, replay: Replay, prompts: FirstPrompts, floor: int) -> None:
        self._config, self._replay, self._floor = config, replay, floor
        starts = {name: frame for frame, boxes in prompts.items() for name in boxes}
        self._ids, self._numbers = tuple(starts), {name: number for number, name in enumerate(starts)}
        self._starts = np.array(list(starts.values()), np.int64)
        # For each object, among the rows that are stored: its earliest frame, and the earliest seen.
        self._earliest, self._seen = self._starts.copy(), self._starts.copy()
        self._ends_lost = np.zeros(len(starts), bool)
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._chunks: list[tuple[range, int, int]] = []
        self._recorder: Recorder | None = None
        self._top = (0, 0.0)
        self._endings: dict[str, Ending] = {}

    @property
    def is_following(self) -> bool:
        return self._recorder is not None

    @property
    def first_frame(self) -> int:
        """The earliest that has a row."""
        return int(self._first_kept().min(initial=MAX_FRAME))

    def update(self, frame: "Frame", prompts: Mapping[str, Box | None]) -> None:
        """Take the frame before the last one, or any frame with prompts if nothing is being followed."""
        if not self._recorder:
            if not prompts or frame.index < self._floor:
                return
            self._top, self._recorder = (frame.index, frame.time), Recorder(self._config, self._later)
        gone = dict.fromkeys(name for name, ending in self._endings.items() if ending.has_come)
        step, seconds = self._top[0] - frame.index, self._top[1] - frame.time
        if frame.disposable and not (gone or prompts) and self._recorder.may_skip(step):
            self._recorder.skip(step, seconds=seconds)
        else:
            self._recorder.update(step, frame.planes, gone | dict(prompts), seconds=seconds)
        states = {str(name): state for name, state in self._recorder.states.items()}
        self._endings = {name: self._endings.get(name) or Ending({"missed": PATIENCE}) for name in states}
        for name, state in states.items():
            self._endings[name].count("missed" if state == LOST else "unsure")
        if step % _FRAMES_A_CHUNK == 0:
            self._store(self._recorder.take())
        if not self._endings or (frame.index < self._floor and self._is_settled()):
            self.pause()

    def pause(self) -> None:
        """End the stretch that is being followed."""
        if self._recorder:
            self._store(self._recorder.take(final=True))
        self._recorder, self._endings = None, {}

    def added_to(self, rows: Rows) -> Rows:
        """The forward pass's rows, with ours of the same frames."""
        if not len(rows.configuration_frame):
            return rows
        low, high = rows.configuration_frame[[0, -1]].tolist()
        ours = np.concatenate([np.empty(0, ROW), *self._read(low, high)])
        first = self._first_kept()[ours["object_index"]]
        ours = ours[(ours["frame"] >= np.maximum(first, low)) & (ours["frame"] <= high)]
        ours["object_index"] += len(rows.object_ids)
        return with_added(replace(rows, object_ids=rows.object_ids + self._ids), ours)

    def close(self) -> None:
        self._file.close()

    def _later(self, start: int, stop: int) -> Iterator[Planes]:
        """What lies behind a recorder that goes backwards."""
        indices = range(self._top[0] - stop + 1, self._top[0] - start + 1)
        return (frame.planes for frame in self._replay.frames(indices))

    def _first_kept(self) -> np.ndarray:
        """Before an object was first seen it has no rows, unless it may only have been hidden."""
        return np.where(self._ends_lost, self._seen, self._earliest)

    def _is_settled(self) -> bool:
        """Whether no earlier frame can change a row from the floor on."""
        if not self._chunks or self._chunks[-1][0].start >= self._floor:
            return False
        followed = [self._numbers[name] for name in self._endings]
        return bool((self._seen[followed] < self._floor).all())

    def _store(self, rows: Rows) -> None:
        records = records_of(rows)[::-1]
        numbers = np.array([self._numbers[name] for name in rows.object_ids], np.int32)
        records["frame"] = self._top[0] - records["frame"]
        records["object_index"] = numbers[records["object_index"]]
        records = records[records["frame"] < self._starts[records["object_index"]]]
        if not len(records):
            return
        objects, first = np.unique(records["object_index"], return_index=True)
        self._earliest[objects] = records["frame"][first]
        self._ends_lost[objects] = records["state"][first] == LOST
        seen = records[records["state"] <= TRACKED]
        np.minimum.at(self._seen, seen["object_index"], seen["frame"])
        frames = range(records["frame"][0], records["frame"][-1] + 1)
        self._chunks.append((frames, self._file.tell(), self._file.write(records.tobytes())))

    def _read(self, low: int, high: int) -> Iterator[np.ndarray]:
        for frames, offset, size in self._chunks:
            if frames.start <= high and low < frames.stop:
                self._file.seek(offset)
                yield np.frombuffer(self._file.read(size), ROW)


def follow_back(
    passes: Sequence[BackwardPass], replay: Replay, prompts: FirstPrompts, floor: int, worker: WorkerStatus
) -> None:
    """Give all passes one decoding of the stretches in which any has an object to follow."""
    reached = None
    for top in sorted((frame for frame in prompts if frame > floor), reverse=True):
        if reached is not None and top >= reached:
            continue
        for frame in with_pictures(replay.frames(range(top, -1, -1)), prompts):
            for each in passes:
                each.update(frame, prompts.get(frame.index, {}))
            reached = frame.index
            worker.frames += 1
            if not any(each.is_following for each in passes):
                break
        for each in passes:
            each.pause()
