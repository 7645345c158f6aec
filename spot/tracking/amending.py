"""Adding rows to a tracker's results, and taking rows away."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spot.tracking.association import Absence
from spot.tracking.backward import Ending, Replay, follow
from spot.tracking.engine import Engine
from spot.tracking.model import boxes_of
from spot.tracking.rows import Rows
from spot.tracking.smoothing import HORIZON
from spot.tracking.states import TRACKED

# One row of `Rows`, by the names of its columns there.
ROW = np.dtype(
    [
        ("frame", np.int64),
        ("object_index", np.int32),
        ("boxes", np.float64, (4,)),
        ("confidence", np.float32),
        ("state", np.int8),
    ]
)


def records_of(rows: Rows, first: int = 0) -> np.ndarray:
    """The objects' rows from the `first` on, as an array of `ROW`."""
    records = np.empty(len(rows.frame) - first, ROW)
    for name in ROW.names or ():
        records[name] = getattr(rows, name)[first:]
    return records


def with_added(rows: Rows, added: np.ndarray) -> Rows:
    """`rows` and an array of `ROW`, in order of frame."""
    records = np.concatenate([records_of(rows), added])
    return _with_records(rows, records[np.argsort(records["frame"], kind="stable")])


def _with_records(rows: Rows, records: np.ndarray) -> Rows:
    columns: dict = {name: records[name].copy() for name in ROW.names or ()}
    return replace(rows, **columns)


class Amendments:
    """What detections change in a recorder's rows, beyond the prompts that they amount to.

    A detector's box is `tracked`, since no person drew it. With hindsight, a new object also gets the rows
    that lead up to its first detection, and a retired one loses those in which it was no longer there.

    Attributes:
        rows: of `ROW`. They are added to the recorder's, or take the place of one of their frame and object.
    """

    def __init__(self, rows: np.ndarray | None = None) -> None:
        self._pieces = [np.empty(0, ROW) if rows is None else rows]

    @property
    def rows(self) -> np.ndarray:
        self._pieces = [np.concatenate(self._pieces)]
        return self._pieces[0]

    def note_boxes(self, engine: Engine, frame: int) -> None:
        """Note the boxes that the last frame has taken from detections."""
        confidences = engine.association.changes.confidences
        by_number = {engine.number_of(name): confidence for name, confidence in confidences.items()}
        reports = engine.work.reports
        rows = _rows_of(reports[reports["whole"] & np.isin(reports["object"], list(by_number))], frame)
        rows["confidence"], rows["state"] = (
            [by_number[each] for each in rows["object_index"].tolist()],
            TRACKED,
        )
        self._pieces.append(rows)

    def follow_back(self, engine: Engine, replay: Replay, frames: Sequence[int]) -> None:
        """Follow the new objects back to where the detector last looked, for as long as they are seen.

        `frames` are the falling numbers of those that were tracked.
        """
        started = engine.association.changes.started
        reach = min(max(started.values()), HORIZON - 1)
        if len(frames := [frame for frame in frames if frames[0] - frame <= reach]) > 1:
            endings = {engine.number_of(name): Ending({"missed": 1}) for name in started}
            for path in follow(engine, replay, frames, endings).values():
                rows = _rows_of(path, frames[1 : len(path) + 1])
                self._pieces.append(rows[rows["state"] == TRACKED])

    def withdraw(
        self, number: int, absence: Absence, last: int, frames: np.ndarray, reports: np.ndarray
    ) -> None:
        """Take away an object's rows: all if it was never confirmed, else from where it was hidden or missed.

        Args:
            frames, reports: those that are held back, up to the frame `last`. They are changed in place.
        """
        is_own = (reports["object"] == number) & reports["whole"]
        start = last - HORIZON + 1
        if absence.was_confirmed:
            hidden = frames[is_own & (frames > last - absence.matched) & (reports["state"] > TRACKED)]
            start = max(start, hidden.min(initial=last - absence.missed))
        reports["whole"][is_own & (frames >= start)] = False
        reports["stiffness"][(reports["anchor"] == number) & (frames >= start)] = 0
        rows = self.rows
        self._pieces = [rows[(rows["object_index"] != number) | (rows["frame"] < start)]]

    def applied_to(self, rows: Rows) -> Rows:
        """`rows`, amended. The amendments of their frames are used up."""
        ours = self.rows
        if not (len(ours) and len(rows.configuration_frame)):
            return rows
        is_due = ours["frame"] <= rows.configuration_frame[-1]
        due, self._pieces = ours[is_due], [ours[~is_due]]
        records = records_of(rows)
        keys = (each["frame"] * len(rows.object_ids) + each["object_index"] for each in (records, due))
        return with_added(_with_records(rows, records[~np.isin(*keys)]), due)


def _rows_of(reports: np.ndarray, frames: int | Sequence[int]) -> np.ndarray:
    rows = np.empty(len(reports), ROW)
    rows["frame"], rows["object_index"] = frames, reports["object"]
    rows["boxes"] = boxes_of(reports)
    rows["confidence"], rows["state"] = reports["confidence"], reports["state"]
    return rows
