"""A tracker's answers as arrays, beside the truth of the same frames, one stretch of a video at a time."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from spot.annotations import EVERY_FRAME, SIDES, Annotations, boxes_of
from spot.annotations.model import take
from spot.tracking.states import LOST, READ_AS, ROW_STATES, TRACKED

TRACK_COLUMNS = ("frame", "object_id", *SIDES, "confidence", "state")
PAST_EVERY_FRAME = 1 << 32
_ROWS_AT_ONCE = 1 << 13

Tracks: TypeAlias = pa.Table | Iterable[pa.Table] | Annotations | None


class Answers(NamedTuple):
    """Rows in order of frame.

    Attributes:
        frame: int64 (n,).
        object_index: int32 (n,), from a `Numbering`.
        boxes: float64 (n, 4); NaN where there is none.
        confidence: (n,); NaN where there is none.
        state: int8 (n,), a code of `spot.tracking.states`.
    """

    frame: np.ndarray
    object_index: np.ndarray
    boxes: np.ndarray
    confidence: np.ndarray
    state: np.ndarray


_NO_ANSWERS = Answers(
    np.empty(0, np.int64), np.empty(0, np.int32), np.empty((0, 4)), np.empty(0), np.empty(0, np.int8)
)


class Numbering:
    """Gives each id its index among the truth's objects. Ids that the truth lacks come after those.

    Where truth and prompts have one object, a file's only id means that object, whatever it is.
    """

    def __init__(self, truth: Annotations, prompts: Annotations, tracks: Tracks) -> None:
        self._numbers = {name: number for number, name in enumerate(truth.object_ids)}
        if len(truth.object_ids) == len(prompts.object_ids) == 1:
            for file in (prompts, tracks):
                if isinstance(file, Annotations) and len(file.object_ids) == 1:
                    self._numbers[file.object_ids[0]] = 0

    def of(self, ids: Iterable[str]) -> np.ndarray:
        return np.array([self._numbers.setdefault(name, len(self._numbers)) for name in ids], np.int32)


def stretches(
    truth: Annotations, tracks: Tracks, numbering: Numbering
) -> Iterator[tuple[Annotations, Answers]]:
    """Truth and answers for runs of whole frames that cover the video, each small, to keep memory flat."""
    parts, start = _parts(tracks, numbering), 0
    answers = next(parts, _NO_ANSWERS)
    for following in itertools.chain(parts, [None]):
        stop = PAST_EVERY_FRAME if following is None else int(following.frame[0])
        if len(answers.frame) and answers.frame[-1] >= stop:
            raise ValueError("the parts of the tracks must hold whole frames, in order")
        frames = (truth.frame[_rows(truth.frame, start, stop)], answers.frame)
        cuts = {start, stop}.union(*(frame[_ROWS_AT_ONCE::_ROWS_AT_ONCE].tolist() for frame in frames))
        for low, high in itertools.pairwise(sorted(cuts)):
            rows: slice | np.ndarray = _rows(answers.frame, low, high)
            if truth.labelled != EVERY_FRAME:
                rows = np.r_[rows][truth.speaks_of(answers.frame[rows])]
            labels = take(truth, _rows(truth.frame, low, high))
            ignored = take(truth.ignored, _rows(truth.ignored.frame, low, high))
            yield replace(labels, ignored=ignored), Answers(*(column[rows] for column in answers))
        answers, start = following or _NO_ANSWERS, stop


def _rows(frame: np.ndarray, start: int, stop: int) -> slice:
    return slice(*np.searchsorted(frame, (start, stop)))


def _parts(tracks: Tracks, numbering: Numbering) -> Iterator[Answers]:
    """The answers, in parts that are not empty."""
    if isinstance(tracks, Annotations):
        if len(tracks):
            yield _from_predictions(tracks, numbering)
    elif tracks is not None:
        tables = [tracks] if isinstance(tracks, pa.Table) else tracks
        yield from (_from_table(table, numbering) for table in tables if len(table))


def _from_table(tracks: pa.Table, numbering: Numbering) -> Answers:
    ids, index = _codes(tracks["object_id"])
    names, codes = _codes(tracks["state"])
    state = np.array([READ_AS[ROW_STATES.index(name)] for name in names], np.int8)[codes]
    boxes = boxes_of(tracks)
    frame = tracks["frame"].to_numpy().astype(np.int64, copy=False)
    answers = Answers(frame, numbering.of(ids)[index], boxes, tracks["confidence"].to_numpy(), state)
    if (frame[1:] < frame[:-1]).any():
        order = np.argsort(frame, kind="stable")
        return Answers(*(column[order] for column in answers))
    return answers


def _from_predictions(predictions: Annotations, numbering: Numbering) -> Answers:
    confidence = predictions.confidence
    # Detectors' raw scores, and the -1 that stands for none, are not probabilities.
    if confidence is None or ((confidence < 0) | (confidence > 1)).any():
        confidence = np.full(len(predictions), np.nan, np.float32)
    index = numbering.of(predictions.object_ids)[predictions.object_index]
    said = np.int8(TRACKED) if predictions.state is None else predictions.state
    state = np.where(predictions.present, said, np.int8(LOST))
    return Answers(predictions.frame, index, predictions.boxes, confidence, state)


def _codes(column: pa.ChunkedArray) -> tuple[list[str], np.ndarray]:
    """The texts that occur in a column, and each row's index into them."""
    encoded = column.cast(pa.string()).dictionary_encode().combine_chunks()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
