"""Choosing the edits that are expected to mend most."""

import heapq
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spot.jobs.review.model import WEIGHTS, Outlook, Past
from spot.jobs.review.spans import Span, spans_of
from spot.tracking.association import ID_PREFIX
from spot.tracking.states import LOST, PROMPTED

MAX_PLACES = 100

_LEAST_GAIN, _PLACES_A_SPAN = 3.0, 6
# Removing a box of an object that has left yields no position, so it counts as this share of mending one.
_FALSE_BOX = 0.1
# Many people box an object when it first shows clearly, and then nothing before that is theirs to mend.
_WANTS_EARLIER = 0.5
# A sure view has this confidence, comes before any doubt or crossing, and falls short by no more than this.
_SURE_CONFIDENCE, _SURE_SHORTFALL = 0.85, 0.05
_CROSSING_OVERLAP = 0.3


class Place(NamedTuple):
    """A row of `review`, as docs/reference/tables.md describes it."""

    object_id: str
    frame: int
    first_frame: int
    last_frame: int
    sure_frame: int
    reason: str
    gain: float


def find_places(
    parts: Iterable[pa.Table], size: tuple[int, int], objects: int, *, reach_back: int = 0
) -> list[Place]:
    """The best places of one video, best first. Memory does not grow with its length.

    Args:
        parts: the `COLUMNS` of one tracker's rows, in order of frame.
        size: the picture's width and height.
        objects: how many the video has.
        reach_back: how many of the frames before it a prompt may mend.
    """
    # For each object that has begun: its past, and the frame of its last sure view.
    known: dict[str, tuple[Past, int]] = {}

    def places() -> Iterator[Place]:
        for name, span in spans_of(parts, size, objects):
            is_prompted = span.state[0] == PROMPTED
            if 1 < len(span.frame) <= _LEAST_GAIN + 1 and span.state[-1] == PROMPTED:
                continue  # It has too little to mend, and nothing to hand on.
            is_earlier = not (is_prompted or name in known or name.startswith(ID_PREFIX))
            if is_earlier:  # These rows were tracked backwards from the first prompt.
                span = Span(*(column[::-1] for column in span))
            if is_prompted or name not in known:
                past, sure_frame = Past(), int(span.frame[span.confidence.argmax()])
            else:
                past, sure_frame = known[name]
            outlook = Outlook(span, past, objects)
            chooser = _Chooser(name, span, outlook, sure_frame)
            if is_earlier:
                yield from chooser.earlier_boxes()
            else:
                yield from chooser.edits(reach_back)
                known[name] = outlook.past, chooser.sure_frame(len(span.frame))

    worthwhile = (place for place in places() if place.gain >= _LEAST_GAIN)
    return heapq.nlargest(MAX_PLACES, worthwhile, key=lambda place: place.gain)


class _Edit(NamedTuple):
    """Where in a span it is made, the first and last row that it would mend, and by how many boxes."""

    row: int
    first: int
    last: int
    gain: float


class _Chooser:
    """The places of one span."""

    def __init__(self, name: str, span: Span, outlook: Outlook, sure_frame: int) -> None:
        self._name, self._span, self._outlook = name, span, outlook
        self._presence, self._shortfall = outlook.presence(WEIGHTS), outlook.shortfall(WEIGHTS)
        self._is_crossing, self._sure_before = span.overlap > _CROSSING_OVERLAP, sure_frame
        is_calm = ~np.logical_or.accumulate(outlook.doubt | self._is_crossing)
        is_good = np.repeat(self._shortfall <= _SURE_SHORTFALL, outlook.sizes)
        begins_sure = span.frame[0] - sure_frame in (0, 1)
        self._sure_rows = np.flatnonzero(
            begins_sure & is_calm & is_good & (span.confidence >= _SURE_CONFIDENCE)
        )

    def sure_frame(self, before_row: int) -> int:
        rows = self._sure_rows[self._sure_rows < before_row]
        return int(self._span.frame[rows[-1]]) if len(rows) else self._sure_before

    def edits(self, reach_back: int) -> Iterator[Place]:
        """The rows after the object has probably left give one place, whether it may come back or not."""
        outlook, gone = self._outlook, self._gone()
        for edit in self._boxes(outlook.starts + outlook.sizes <= gone, reach_back):
            yield self._place(edit, self._reason(edit))
        if gone < len(outlook.doubt):
            is_seen = ~outlook.doubt[gone:]
            false_boxes = np.repeat(1 - self._presence, outlook.sizes)[gone:] @ is_seen
            comeback = next(self._boxes(outlook.starts >= gone, 0), None)
            gain = _FALSE_BOX * false_boxes + (comeback.gain if comeback else 0)
            if gone or is_seen.any():  # Else an earlier span has asked.
                yield self._place(_Edit(gone, gone, len(outlook.doubt) - 1, gain), "left")

    def earlier_boxes(self) -> Iterator[Place]:
        """For a span in reverse. A box there becomes the first prompt, and is tracked both ways."""
        outlook = self._outlook
        for edit in self._boxes(outlook.starts + outlook.sizes <= self._gone(), len(outlook.doubt)):
            yield self._place(edit._replace(gain=_WANTS_EARLIER * edit.gain), "earlier")

    def _gone(self) -> int:
        """The first row at which the object has left and then stays mostly absent, or the span's length."""
        outlook = self._outlook
        surplus = np.repeat(self._presence - 0.5, outlook.sizes)[::-1].cumsum()[::-1]
        is_gone = outlook.has_left & (surplus < 0) & (self._span.state[-1] != PROMPTED)
        return int(np.append(is_gone, True).argmax())

    def _boxes(self, is_open: np.ndarray, reach_back: int) -> Iterator[_Edit]:
        """Where to put a box that mends the open cells, then another given that one, and so on."""
        outlook, shortfall = self._outlook, self._shortfall * is_open
        starts, sizes, clear = outlook.starts, outlook.sizes, outlook.clearness
        if shortfall @ sizes < _LEAST_GAIN:
            return
        carried = outlook.carried(WEIGHTS, reach_back)
        reached = outlook.reached(WEIGHTS, reach_back) * is_open[:, None]
        for _ in range(_PLACES_A_SPAN):
            gains = reached @ (shortfall * sizes)
            if gains[cell := int(gains.argmax())] < _LEAST_GAIN:
                return
            mended = reached[cell] * shortfall
            helped = np.append(np.flatnonzero(mended >= mended.max() / 4), cell)
            first, last = helped.min(), helped.max()
            row = starts[cell] + clear[starts[cell] :][: sizes[cell]].argmax()
            yield _Edit(row, starts[first], starts[last] + sizes[last] - 1, gains[cell])
            shortfall = shortfall * (1 - carried[cell])

    def _reason(self, edit: _Edit) -> str:
        span, doubt, until = self._span, self._outlook.doubt, slice(edit.row + 1)
        if span.is_cut[until].any():
            return "cut"
        if doubt[edit.row]:
            return "lost" if span.state[edit.row] == LOST else "doubt"
        return (
            "crossing" if self._is_crossing[until].any() else "doubt" if doubt[until].any() else "unchecked"
        )

    def _place(self, edit: _Edit, reason: str) -> Place:
        frame, *ends = self._span.frame[[edit.row, edit.first, edit.last]].tolist()
        sure_frame, gain = self.sure_frame(edit.first), round(float(edit.gain), 1)
        return Place(self._name, frame, min(ends), max(ends), sure_frame, reason, gain)
