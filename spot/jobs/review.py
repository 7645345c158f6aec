"""The table `review`: the places where a person's next box is expected to mend most. It uses no truth.

A track can slip at any frame, and most readily at a crossing, at a cut or where its confidence falls. These
hazards add up along the track. So a box is right with its confidence, times the chance of no slip since the
nearest prompt. A new prompt starts that count again, and its gain is the right boxes that this adds.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spot.annotations import SIDES, boxes_of
from spot.overlap import overlap
from spot.store.certainty import LEAST_CONFIDENCE
from spot.tracking.states import LOST, OCCLUDED, PROMPTED, READ_AS, ROW_STATES

COLUMNS = ("frame", "object_id", *SIDES, "confidence", "state")
MAX_PLACES = 100

# Hazards: of any frame, of a frame in which two boxes coincide, of a cut, and of a fall in confidence by 1.
_FRAME_HAZARD, _CROSSING_HAZARD, _CUT_HAZARD, _FALL_HAZARD = 0.001, 0.03, 1.0, 0.5
# What has brought one track down will do the same to the next. This is added for a whole fall into doubt.
_STUMBLE_HAZARD, _STUMBLE_RANGE = 1.5, (0.4, 0.8)
# The chance that an object is in sight although the tracker does not see it, and if it seems to have left.
_UNSEEN, _LEFT = 0.6, 0.05
# What hides an object has mostly passed after so many frames, and one that comes back stays about so many.
_HIDDEN_FRAMES, _RETURN_FRAMES = 15, 150
# The confidence of a track that a prompt has just started, and the least of a view that counts as sure.
_FRESH, _SURE = 0.95, 0.85
_LEAST_GAIN = 5.0
# As a share of the box's own side.
_AT_THE_EDGE = 0.1
_CELLS, _LEAST_CELL_FRAMES, _PLACES_A_SPAN = 96, 4, 6
_WINDOW_FRAMES, _WINDOW_ROWS, _NEIGHBOURS = 4096, 500_000, 12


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
    pasts: dict[str, _Past] = defaultdict(_Past)
    frames = int(np.clip(_WINDOW_ROWS // max(objects, 1), 256, _WINDOW_FRAMES))
    places = (
        place
        for window in _windows(parts, frames)
        for name, span in _spans(window, size)
        for place in _places(name, span, pasts[name], reach_back)
    )
    return heapq.nlargest(MAX_PLACES, places, key=lambda place: place.gain)


def in_doubt(state: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Whether the object is not seen, or its box is more likely wrong than right."""
    return (state == OCCLUDED) | (state == LOST) | (confidence < LEAST_CONFIDENCE)


def at_the_edge(boxes: np.ndarray, size: tuple[int, int] | np.ndarray) -> np.ndarray:
    """Whether each box nearly touches a side of the picture, or crosses it."""
    corner, sides = boxes[:, :2], boxes[:, 2:]
    return (np.minimum(corner, size - corner - sides) < _AT_THE_EDGE * sides).any(axis=1)


def state_codes(table: pa.Table) -> np.ndarray:
    """The column `state` as the codes of `spot.tracking.states`."""
    return np.array(READ_AS, np.int8)[pc.index_in(table["state"], pa.array(ROW_STATES)).to_numpy()]


# A place within a span: its row, the first and last row that it would mend, its reason and its gain.
_Found = tuple[int, int, int, str, float]


class _Span(NamedTuple):
    """One object's consecutive rows, with a prompt at most at either end.

    `overlap` is the largest with another object's box, and `is_cut` marks where most objects fell into doubt.
    """

    frame: np.ndarray
    state: np.ndarray
    confidence: np.ndarray
    overlap: np.ndarray
    at_edge: np.ndarray
    is_cut: np.ndarray


@dataclass
class _Past:
    """What an object's earlier rows hand on to a span that does not begin with a prompt."""

    hazard: float = 0.0
    sure_frame: int | None = None
    seen_frame: int = -1
    was_at_edge: bool = True


def _windows(parts: Iterable[pa.Table], frames: int) -> Iterator[pa.Table]:
    """The rows in stretches of so many frames, wherever the parts end."""
    held: list[pa.Table] = []
    number = None
    for part in parts:
        numbers, starts = np.unique(part["frame"].to_numpy() // frames, return_index=True)
        for own, (start, stop) in zip(numbers, pairwise([*starts, len(part)]), strict=True):
            if held and own != number:
                yield pa.concat_tables(held)
                held = []
            number = own
            held.append(part.slice(start, stop - start))
    if held:
        yield pa.concat_tables(held)


def _spans(window: pa.Table, size: tuple[int, int]) -> Iterator[tuple[str, _Span]]:
    ids = window["object_id"].combine_chunks().dictionary_encode()
    order = np.argsort(ids.indices.to_numpy(), kind="stable")
    owner, frame, state = (
        each[order] for each in (ids.indices.to_numpy(), window["frame"].to_numpy(), state_codes(window))
    )
    boxes, confidence = boxes_of(window)[order], np.nan_to_num(window["confidence"].to_numpy()[order])
    confidence[state == LOST] = 0
    follows = (np.diff(owner, prepend=-1) == 0) & (np.diff(frame, prepend=0) == 1)
    crowding = _overlaps(frame, boxes)
    cuts = _cuts(frame, follows, in_doubt(state, confidence), np.roll(crowding, 1) > 0)
    columns = (frame, state, confidence, crowding, at_the_edge(boxes, size), cuts)
    names = ids.dictionary.to_pylist()
    for start, stop in pairwise([*np.flatnonzero(~follows | (state == PROMPTED)), len(frame)]):
        stop += stop < len(frame) and follows[stop]
        yield names[owner[start]], _Span(*(column[start:stop] for column in columns))


def _cuts(frame: np.ndarray, follows: np.ndarray, doubt: np.ndarray, has_touched: np.ndarray) -> np.ndarray:
    """Whether each row is of a frame where most objects in sight fell into doubt, and two stood apart."""
    offset, was_seen = frame - frame.min(), follows & ~np.roll(doubt, 1)
    seen, fallen, apart = (
        np.bincount(offset, was_seen & rows) for rows in (True, doubt, doubt & ~has_touched)
    )
    return ((apart >= 2) & (fallen > 0.6 * seen))[offset]


def _overlaps(frame: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Each box's largest intersection over union with another, among its nearest from left to right."""
    order = np.lexsort((boxes[:, 0], frame))
    frame, boxes = frame[order], boxes[order]
    left, right = boxes[:, 0], boxes[:, 0] + boxes[:, 2]
    one, largest = np.arange(len(order)), np.zeros(len(order))
    for step in range(1, _NEIGHBOURS + 1):
        one = one[one + step < len(order)]
        one = one[(frame[one] == frame[one + step]) & (left[one + step] < right[one])]
        other = one + step
        shared = overlap(boxes[one], boxes[other])
        for rows in (one, other):
            largest[rows] = np.maximum(largest[rows], shared)
    return largest[np.argsort(order)]


def _places(name: str, span: _Span, past: _Past, reach_back: int) -> Iterator[Place]:
    outlook = _Outlook(span, past)
    frame, sure_frames = span.frame, outlook.sure_frames
    for row, first, last, reason, gain in chain(outlook.leaving(), outlook.best_boxes(reach_back)):
        at, start, end = frame[[row, first, last]].tolist()
        yield Place(name, at, start, end, int(sure_frames[max(first - 1, 0)]), reason, round(float(gain), 1))


def _falls(values: np.ndarray) -> np.ndarray:
    return np.maximum(-np.diff(values, prepend=values[0]), 0)


class _Outlook:
    """What is believed of one span. Its rows are taken in cells, since each pair of them is compared."""

    def __init__(self, span: _Span, past: _Past) -> None:
        self._span, count = span, len(span.frame)
        self._starts = np.arange(0, count, max(-(-count // _CELLS), _LEAST_CELL_FRAMES))
        self._sizes = sizes = np.diff(self._starts, append=count)
        self._doubt = doubt = in_doubt(span.state, span.confidence)
        self._last_seen = seen = np.maximum.accumulate(np.where(doubt, -1, np.arange(count)))
        seen_frame = np.where(seen < 0, past.seen_frame, span.frame[seen])
        was_at_edge = np.where(seen < 0, past.was_at_edge, span.at_edge[seen])
        self._has_left, self._unseen_frames = doubt & was_at_edge, span.frame - seen_frame

        confidence = self._mean(span.confidence)
        self._causes = {
            "unchecked": _FRAME_HAZARD * sizes,
            "crossing": _CROSSING_HAZARD * sizes * self._mean(span.overlap),
            "cut": _CUT_HAZARD * sizes * self._mean(span.is_cut),
            "doubt": _FALL_HAZARD * _falls(confidence),
        }
        hazard = np.cumsum(list(self._causes.values()), axis=1).sum(axis=0)
        stumbles = _falls(np.interp(confidence, _STUMBLE_RANGE, (0, 1)))
        self._hazard = hazard + _STUMBLE_HAZARD * stumbles.cumsum()
        begins, ends = span.state[0] == PROMPTED, count > 1 and span.state[-1] == PROMPTED
        leads_up = ends and not begins and past.sure_frame is None  # It was tracked backwards.
        since = hazard + (0 if begins else past.hazard)
        until = hazard[-1] - hazard if ends else np.inf
        self._right = confidence * np.exp(-(until if leads_up else np.minimum(since, until)))

        known = span.frame[0] if begins else past.sure_frame
        known = span.frame[-1 if ends else span.confidence.argmax()] if known is None else known
        is_sure = ~doubt & (np.repeat(np.exp(-since), sizes) * span.confidence * (1 - span.overlap) > _SURE)
        self.sure_frames = np.maximum.accumulate(np.where(is_sure, span.frame, known))
        past.hazard, past.sure_frame = since[-1], self.sure_frames[-1]
        past.seen_frame, past.was_at_edge = seen_frame[-1], was_at_edge[-1]

    def leaving(self) -> Iterator[_Found]:
        """Where the object should be marked as gone, if it was last seen at the edge."""
        gone, state = self._last_seen[-1] + 1, self._span.state
        if gone and self._has_left[-1]:
            # Rows that say it is not seen are right already, unless it has come back unnoticed.
            is_unseen = np.isin(state[gone:], (OCCLUDED, LOST))
            gain = (~is_unseen).sum() * (1 - _UNSEEN) + min(is_unseen.sum(), _RETURN_FRAMES) * _LEFT
            if gain >= _LEAST_GAIN:
                yield gone, gone, len(state) - 1, "left", gain

    def best_boxes(self, reach_back: int) -> Iterator[_Found]:
        """Where to put a box, then another given that one, and so on."""
        starts, sizes, hazard, right = self._starts, self._sizes, self._hazard, self._right
        in_sight = self._mean(np.where(self._has_left, _LEFT, np.where(self._doubt, _UNSEEN, 1)))
        clear = self._clearness()
        # For a prompt in each cell, the chance of a right box in each other. It must outlast its own cell.
        onward = np.triu(np.exp(np.minimum(np.append(0, hazard[:-1])[:, None] - hazard, 0)))
        carried = _FRESH * np.maximum(onward, onward.T * (starts[:, None] - starts < reach_back))
        for _ in range(_PLACES_A_SPAN):
            mended = np.maximum(carried - right, 0) * in_sight
            gains = mended @ sizes * self._mean(clear)
            cell = int(gains.argmax())
            if gains[cell] < _LEAST_GAIN:
                return
            row = starts[cell] + clear[starts[cell] :][: sizes[cell]].argmax()
            helped = np.flatnonzero(mended[cell] >= mended[cell].max() / 4)
            first, last = min(helped[0], cell), max(helped[-1], cell)
            yield row, starts[first], starts[last] + sizes[last] - 1, self._reason(cell, row), gains[cell]
            right = np.maximum(right, carried[cell])

    def _clearness(self) -> np.ndarray:
        """By row, the chance that a person finds a whole view of the object to put a box on."""
        span = self._span
        is_out = np.where(self._doubt, 1 - np.exp(-self._unseen_frames / _HIDDEN_FRAMES), 1)
        is_inside = np.where(self._has_left, _LEFT, np.where(span.at_edge, 0.5, 1))
        return (1 - span.overlap) ** 2 * is_out * is_inside * (span.state != PROMPTED)

    def _reason(self, cell: int, row: int) -> str:
        cause = max(self._causes, key=lambda each: self._causes[each][: cell + 1].sum())
        if cause == "cut" or not self._doubt[row]:
            return cause
        return "lost" if self._span.state[row] == LOST else "doubt"

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values.astype(float), self._starts) / self._sizes
