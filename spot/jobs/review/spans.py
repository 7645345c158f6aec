"""Cutting a video's rows into spans of one object each, with the signs of trouble that each row shows."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spot.annotations import SIDES, boxes_of
from spot.overlap import overlap
from spot.store.certainty import LEAST_CONFIDENCE
from spot.tracking.states import LOST, OCCLUDED, PROMPTED, READ_AS, ROW_STATES

COLUMNS = ("frame", "object_id", *SIDES, "confidence", "state")

# As a share of the box's own side.
_AT_THE_EDGE = 0.1
_WINDOW_FRAMES, _WINDOW_ROWS, _NEIGHBOURS = 4096, 500_000, 12


class Span(NamedTuple):
    """One object's consecutive rows, with a prompt at most at either end.

    Attributes:
        step: how far the box has moved since the row before, in its own sizes.
        overlap: the largest with another object's box.
        is_cut: whether most objects fell into doubt there.
    """

    frame: np.ndarray
    state: np.ndarray
    confidence: np.ndarray
    step: np.ndarray
    overlap: np.ndarray
    at_edge: np.ndarray
    is_cut: np.ndarray


def spans_of(parts: Iterable[pa.Table], size: tuple[int, int], objects: int) -> Iterator[tuple[str, Span]]:
    """Each object's id and spans, in order. Spans also end with a window of frames, which bounds memory."""
    for window in _windows(parts, int(np.clip(_WINDOW_ROWS // max(objects, 1), 256, _WINDOW_FRAMES))):
        yield from _spans(window, size)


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


def _spans(window: pa.Table, size: tuple[int, int]) -> Iterator[tuple[str, Span]]:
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
    centres, sizes = boxes[:, :2] + boxes[:, 2:] / 2, np.sqrt(boxes[:, 2] * boxes[:, 3])
    steps = np.nan_to_num(np.hypot(*(centres - np.roll(centres, 1, axis=0)).T) / sizes) * follows
    columns = (frame, state, confidence, steps, crowding, at_the_edge(boxes, size), cuts)
    names = ids.dictionary.to_pylist()
    for start, stop in pairwise([*np.flatnonzero(~follows | (state == PROMPTED)), len(frame)]):
        stop += stop < len(frame) and follows[stop]
        yield names[owner[start]], Span(*(column[start:stop] for column in columns))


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
