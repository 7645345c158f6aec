"""The tracker as a batch job uses it: results come late, in columns, and profit from hindsight."""

import math
import struct
from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from spot.planes import Planes
from spot.tracking import backward, calibration, skimming, smoothing
from spot.tracking.amending import ROW, Amendments, records_of, with_added
from spot.tracking.association import Absence, GivenDetections
from spot.tracking.config import Config
from spot.tracking.engine import Engine
from spot.tracking.inputs import ObjectId, Prompts
from spot.tracking.model import REPORT, boxes_of
from spot.tracking.rows import Rows
from spot.tracking.states import LOST, OCCLUDED
from spot.tracking.visibility import is_unlikely

# For each frame: its number, its count of reports, the two terms of Eq. 1, and the time since the last.
_FRAME = np.dtype(
    [
        *[(name, np.int64) for name in ("frame", "count")],
        *[(name, np.float32) for name in ("appearance", "deformation", "step")],
        ("skipped", np.bool_),
    ]
)
_FRAME_BYTES = struct.Struct("=qqfff?")


class Recorder:
    """Tracks one video, and holds back the last `smoothing.HORIZON` frames, which later ones may revise.

    What it gives does not depend on when `take` is called, nor on being saved and loaded in between.

    Args:
        replay: `replay(start, stop)` gives the frames from `stop` - 1 down to `start` once more. With it,
            hindsight follows an object backwards from a correction, or from where it was found again.
            The frames must then be numbered without gaps.
    """

    def __init__(self, config: Config, replay: backward.Replay | None = None) -> None:
        self._engine, self._replay = Engine(config), replay if config.hindsight else None
        self._reports, self._frames = bytearray(), bytearray()
        self._unrevised, self._amendments = 0, Amendments()
        # The rows of the last frame that was taken, from which those of skipped ones set out.
        self._skimmer, self._last_rows = skimming.Skimmer(), np.empty(0, ROW)

    @property
    def is_searching(self) -> bool:
        """Whether an object is in doubt, so that `replay` may soon be asked for these frames."""
        return self._replay is not None and self._engine.is_searching

    def update(
        self,
        frame_index: int,
        frame: np.ndarray | Planes,
        prompts: Prompts | None = None,
        *,
        seconds: float | None = None,
        detections: GivenDetections | None = None,
    ) -> None:
        """As `Tracker.update`, for the frame numbered `frame_index`."""
        engine, known = self._engine, len(self._engine.ids)
        engine.advance(frame, prompts, seconds, detections)
        self._reports += engine.work.reports.data
        self._note_frame(frame_index, len(engine.work.reports), *engine.terms, skipped=False)
        if engine.config.skim:
            self._skimmer.watch(frame_index, engine.work.reports)
        if self._replay and engine.regained and engine.regained[0] < known:  # A new object has no past.
            self._look_back(self._replay)
        if detections is not None:
            self._amendments.note_boxes(engine, frame_index)
            if self._replay and engine.association.changes.started:
                self._amendments.follow_back(engine, self._replay, self._tracked_frames())
            self._withdraw(engine.association.changes.retired)

    def use_threads(self, threads: int) -> None:
        """From now on share the work on many objects among so many threads. The rows stay the same."""
        self._engine.crew.threads = threads

    def may_skip(self, frame_index: int) -> bool:
        """Whether `skim` can do without this frame. A yes stands, and any thread may ask ahead of time."""
        return frame_index <= self._skimmer.until

    def skip(self, frame_index: int, *, seconds: float | None = None) -> None:
        """In place of `update`: leave the frame's rows to be filled in. `replay` is never asked for it."""
        self._engine.skip(seconds)
        self._note_frame(frame_index, 0, math.nan, math.nan, skipped=True)

    def _note_frame(self, index: int, count: int, appearance: float, strain: float, *, skipped: bool) -> None:
        self._frames += _FRAME_BYTES.pack(index, count, appearance, strain, self._engine.time_step, skipped)
        self._unrevised += 1

    def _look_back(self, replay: backward.Replay) -> None:
        self._revise()
        _, turns, reports = self._latest(smoothing.HORIZON + 1)
        try:
            backward.look_back(self._engine, replay, self._tracked_frames(), turns, reports)
        except BaseException:
            self._reports = self._reports.copy()  # The exception keeps a view, which pins the old buffer.
            raise

    def _withdraw(self, absences: Mapping[ObjectId, Absence]) -> None:
        for name, absence in absences.items() if self._engine.config.hindsight and self._frames else ():
            last = int(np.frombuffer(self._frames, _FRAME)["frame"][-1])
            self._revise()
            frames, _, reports = self._latest(smoothing.HORIZON)
            self._amendments.withdraw(self._engine.number_of(name), absence, last, frames, reports)

    @property
    def labels(self) -> Mapping[str, str | None]:
        """Those of the objects that detections have started."""
        return self._engine.association.labels

    @property
    def states(self) -> dict[ObjectId, int]:
        """The state of each started object in the last frame, before any hindsight."""
        reports = self._engine.work.reports[["object", "whole", "state"]].tolist()
        return {self._engine.ids[number]: state for number, whole, state in reports if whole}

    def take(self, final: bool = False) -> Rows:
        """Hand over the frames that can no longer change; with `final`, all of them."""
        self._revise()
        self._withdraw(self._engine.association.missing() if final else {})
        frames = np.frombuffer(bytes(self._frames), _FRAME)
        if len(frames) and self._engine.config.hindsight and not final:
            frames = frames[frames["frame"] <= frames["frame"][-1] - smoothing.HORIZON]
        if not final:  # A skipped frame waits for the next that is not.
            frames = frames[: np.flatnonzero(~frames["skipped"]).max(initial=-1) + 1]
        size = frames["count"].sum() * REPORT.itemsize
        rows = _rows(self._engine, frames, np.frombuffer(self._reports[:size], REPORT))
        self._frames, self._reports = self._frames[frames.nbytes :], self._reports[size:]
        return self._filled(self._amendments.applied_to(rows), frames)

    def _filled(self, rows: Rows, frames: np.ndarray) -> Rows:
        if not len(frames):
            return rows
        last = records_of(rows, int(np.searchsorted(rows.frame, frames["frame"][-1])))
        before, self._last_rows = self._last_rows, last
        if not frames["skipped"].any():
            return rows
        seen = np.concatenate([before, records_of(rows)])
        return with_added(
            rows, skimming.filled_rows(seen, frames["frame"], frames["step"], frames["skipped"])
        )

    def _revise(self) -> None:
        """Smooth what has come since the last call."""
        if self._engine.config.hindsight and self._unrevised:
            frames, turns, reports = self._latest(self._unrevised + smoothing.HORIZON)
            new = np.frombuffer(self._frames, _FRAME)["count"][-self._unrevised :].sum()
            smoothing.revise(frames, turns, reports, len(reports) - new)
        self._unrevised = 0

    def _latest(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For the last `count` frames: each report's frame, its turn, and a view of the reports."""
        frames, reports = np.frombuffer(self._frames, _FRAME)[-count:], np.frombuffer(self._reports, REPORT)
        numbers = frames["frame"].repeat(frames["count"])
        turns = (frames["frame"] - frames["skipped"].cumsum()).repeat(frames["count"])
        return numbers, turns, reports[len(reports) - len(numbers) :]

    def _tracked_frames(self) -> list[int]:
        """Their numbers, from the last back to the horizon."""
        frames = np.frombuffer(self._frames, _FRAME)[: -smoothing.HORIZON - 2 : -1]
        return frames["frame"][~frames["skipped"]].tolist()

    def state(self, *, copy: bool = True) -> dict[str, np.ndarray]:
        """As `Tracker.state`, with the frames not yet taken. Without `copy`, the next frame spoils it."""
        self._revise()
        frames, reports = (
            np.frombuffer(bytes(self._frames), _FRAME),
            np.frombuffer(bytes(self._reports), REPORT),
        )
        own = {"frames": frames, "reports": reports, "amended": self._amendments.rows}
        return self._engine.state(copy=copy) | own | self._skimmer.state() | {"last_rows": self._last_rows}

    @classmethod
    def from_state(
        cls, config: Config, state: Mapping[str, np.ndarray], replay: backward.Replay | None = None
    ) -> Self:
        """A recorder that carries on exactly as the one that gave `state` would have."""
        recorder = cls(config, replay)
        recorder._engine = Engine.from_state(config, state)
        recorder._frames, recorder._reports = (
            bytearray(state[name].tobytes()) for name in ("frames", "reports")
        )
        recorder._amendments = Amendments(state["amended"])
        recorder._skimmer, recorder._last_rows = skimming.Skimmer(state), state["last_rows"]
        return recorder


def _columns(reports: np.ndarray, names: str, dtype: type) -> np.ndarray:
    return structured_to_unstructured(reports[names.split()], dtype=dtype, copy=True)


def _rows(engine: Engine, frames: np.ndarray, reports: np.ndarray) -> Rows:
    whole, counts = reports["whole"], frames["count"]
    objects = reports[whole]
    sprung = whole & (reports["stiffness"] > 0) & (reports["anchor"] != reports["object"])
    boxes = boxes_of(objects)
    boxes[objects["state"] == LOST] = np.nan
    if engine.config.hindsight and engine.config.occlusion:  # Hindsight lowers some confidences.
        objects["state"][is_unlikely.py_func(objects["state"], objects["confidence"])] = OCCLUDED
    appearance, deformation = frames["appearance"].copy(), frames["deformation"].copy()
    return Rows(
        object_ids=tuple(map(str, engine.ids)),
        frame=frames["frame"].repeat(counts)[whole],
        object_index=objects["object"].copy(),
        boxes=boxes,
        confidence=objects["confidence"].astype(np.float32),
        state=objects["state"].copy(),
        configuration_frame=frames["frame"].copy(),
        appearance=appearance,
        deformation=deformation,
        likelihood=calibration.likelihood(appearance - deformation, counts, engine.config).astype(np.float32),
        spring_offsets=np.searchsorted(np.flatnonzero(sprung), [0, *counts.cumsum()]).astype(np.int32),
        spring_ends=_columns(reports[sprung], "object anchor", np.int32),
        spring_rest=_columns(reports[sprung], "rest_x rest_y", np.float32),
        spring_stiffness=reports["stiffness"][sprung],
    )
