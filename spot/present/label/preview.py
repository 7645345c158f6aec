"""The instant answer to a new box: a fresh tracker follows it both ways, nearest frames first."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, zip_longest

import numpy as np

from spot.boxes import Box, box_problem
from spot.planes import Planes
from spot.present.label import priority
from spot.present.label.prompts import Targets
from spot.present.label.recording import Reader, Recording
from spot.present.label.track_store import ROW, TrackStore
from spot.tracking import Config, Tracker
from spot.tracking.states import STATES, TRACKED
from spot.video.frame import Frame

_REACH, _STEP, _STEP_BYTES = 600, 50, 96 << 20
# The nearest other objects are followed too, since springs to them tell look-alikes apart.
_COMPANIONS = 4

# The numbers of some frames, and their rows without a stamp.
Stretch = tuple[np.ndarray, np.ndarray]


def companions(store: TrackStore, targets: Targets, name: str, frame: int, size: tuple[int, int]) -> dict:
    """An object's prompt on a frame, with the boxes there of the nearest others that are in sight."""
    own, others = targets[name].boxes[frame], {}
    assert own
    for other in [other for other in targets if other != name]:
        (row,) = store.read(other, frame, frame + 1)
        is_seen = row["stamp"] and row["state"] <= TRACKED
        box = targets[other].boxes.get(frame, tuple(row["box"].tolist()) if is_seen else None)
        if box and not box_problem(box, size):
            others[other] = box
    nearest = sorted(others, key=lambda other: np.hypot(*np.subtract(others[other], own)[:2]))
    return {name: own} | {other: others[other] for other in nearest[:_COMPANIONS]}


def reach(boxes: Mapping[int, Box | None], frame: int) -> range:
    """The frames that the prompt on `frame` speaks for: half way to the next box, or up to an absence."""
    start, stop = max(frame - _REACH, 0), frame + _REACH
    if (before := max((other for other in boxes if other < frame), default=None)) is not None:
        start = max(start, (before + frame + 1) // 2 if boxes[before] else before + 1)
    if (after := min((other for other in boxes if other > frame), default=None)) is not None:
        stop = min(stop, (after + frame + 1) // 2 if boxes[after] else after)
    return range(start, stop)


class Preview:
    """The rows of the first object of `prompts`, which are on `frame`, as far as `frames` reach."""

    def __init__(
        self, recording: Recording, config: Config, prompts: dict, frame: int, frames: range
    ) -> None:
        self._name = next(iter(prompts))
        self._prompts, self._frame, self._frames = prompts, frame, frames
        self._step = min(recording.frames_in(_STEP_BYTES), _STEP)
        self._forward, self._backward = Tracker(config), Tracker(config)

    def nearest(self, reader: Reader) -> list[Stretch]:
        """The first step to either side."""
        behind = _reversed(self._read(reader, self._frame - self._step, self._frame + 1))
        ahead = chain(behind[:1], self._read(reader, self._frame + 1, self._frame + _STEP + 1))
        return [self._track(self._backward, behind), self._track(self._forward, ahead)]

    def further(self, reader: Reader) -> Iterator[Stretch]:
        """The other steps, to each side in turn. Others may use the reader between two of them."""
        starts = range(self._frame + _STEP + 1, self._frames.stop, 2 * _STEP)
        stops = range(self._frame - self._step, self._frames.start, -self._step)
        for start, stop in zip_longest(starts, stops):
            if start:
                yield self._track(self._forward, _politely(self._read(reader, start, start + starts.step)))
            if stop:
                behind = _politely(self._read(reader, stop - self._step, stop))
                yield self._track(self._backward, _politely(_reversed(behind)))

    def _read(self, reader: Reader, start: int, stop: int) -> Iterator[Frame]:
        return reader.frames(max(start, self._frames.start), min(stop, self._frames.stop))

    def _track(self, tracker: Tracker, pictures: Iterable[Frame]) -> Stretch:
        numbers, rows = [], []
        for picture in pictures:
            prompts = self._prompts if picture.index == self._frame else None
            box, confidence, state = tracker.update(picture.planes, prompts)[self._name]
            numbers.append(picture.index)
            rows.append((box or (np.nan,) * 4, confidence, STATES.index(state), 0))
        return np.array(numbers, int), np.array(rows, ROW)


def _reversed(pictures: Iterable[Frame]) -> list[Frame]:
    """Copies, since a decoder keeps as many buffers as were ever held at once."""
    return [each._replace(planes=Planes(*map(np.copy, each.planes)), picture=None) for each in pictures][::-1]


def _politely(pictures: Iterable[Frame]) -> Iterator[Frame]:
    for picture in pictures:
        priority.give_way()
        yield picture
