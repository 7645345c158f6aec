"""With `skim`: which frames the tracker can do without, and their rows."""

from collections.abc import Mapping

import numpy as np

from spot.tracking._native.compiling import EntryKernel
from spot.tracking.amending import ROW
from spot.tracking.states import FILLED, LOST, TRACKED

# A decoder works ahead of the tracker, so it learns this many frames early which of them it may skip.
NOTICE = 16
# After a doubtful frame, so many calm ones must pass before it learns of more.
CALM_FRAMES = 8
# A frame is doubtful if over this share of the objects is hidden, or if filling the frame before it would
# have missed them by this many sizes on average.
HIDDEN_SHARE, SWERVE = 0.25, 0.12
# One that has been hidden for more frames than this has probably left.
HIDDEN_FRAMES = 40
# One object that leaps counts no more than this.
_LARGEST_SWERVE = 0.5

# A detector's object, the frame in which it was last seen, and its centre in the last two that were tracked.
# An `x` is NaN where it was not seen.
_COURSE = np.dtype(
    [
        ("object", np.int32),
        ("seen", np.int64),
        *[(name, np.float64) for name in ("x", "y", "earlier_x", "earlier_y")],
    ],
    align=True,
)


class Skimmer:
    """Watches the frames that are tracked.

    Attributes:
        until: the tracker can do without the disposable frames up to this one. It never falls.
    """

    def __init__(self, state: Mapping[str, np.ndarray] | None = None) -> None:
        frames: list[int] = state["skimming"].tolist() if state else [-1] * 4
        self.until, self._calm_from, *self._frames = frames
        self._courses = state["courses"].astype(_COURSE) if state else np.empty(0, _COURSE)

    def watch(self, frame: int, reports: np.ndarray) -> None:
        if reports["object"].tobytes() != self._courses["object"].tobytes():
            self._courses = _rearranged(self._courses, reports["object"])
        (earlier, last), self._frames = self._frames, [self._frames[1], frame]
        share = (last - earlier) / max(frame - earlier, 1)
        hidden, swerve = _measure.run(reports, self._courses, int(frame), float(share))
        if hidden > HIDDEN_SHARE or swerve > SWERVE or earlier < 0:
            self._calm_from = frame + CALM_FRAMES
        elif frame >= self._calm_from:
            self.until = frame + NOTICE

    def state(self) -> dict[str, np.ndarray]:
        return {
            "skimming": np.array([self.until, self._calm_from, *self._frames]),
            "courses": self._courses.copy(),
        }


def _rearranged(courses: np.ndarray, objects: np.ndarray) -> np.ndarray:
    arranged = np.zeros(len(objects), _COURSE)
    arranged["object"], arranged["x"], arranged["earlier_x"] = objects, np.nan, np.nan
    _, now, before = np.intersect1d(objects, courses["object"], return_indices=True)
    arranged[now] = courses[before]
    return arranged


@EntryKernel
def _measure(reports: np.ndarray, courses: np.ndarray, frame: int, share: float) -> tuple[float, float]:
    """Of the objects that are there, the share that is hidden, and how far filling would have missed.

    The frame to be filled is the last one, which lies `share` of the way from the one before to this one.
    """
    present, hidden, swerve = 0, 0, 0.0
    for index, report in enumerate(reports):
        course, x, y = courses[index], report.x + report.width / 2, report.y + report.height / 2
        if report.state <= TRACKED:
            course.seen = frame
        is_present = report.whole and report.state != LOST and frame - course.seen <= HIDDEN_FRAMES
        present += is_present
        hidden += is_present and report.state > TRACKED
        miss = abs(course.earlier_x + share * (x - course.earlier_x) - course.x) / report.width
        miss += abs(course.earlier_y + share * (y - course.earlier_y) - course.y) / report.height
        if is_present and report.state == TRACKED and not np.isnan(miss):
            swerve += min(miss, _LARGEST_SWERVE)
        course.earlier_x, course.earlier_y = course.x, course.y
        course.x, course.y = x if report.state <= TRACKED else np.nan, y
    return hidden / max(present, 1), swerve / max(present, 1)


def filled_rows(seen: np.ndarray, frames: np.ndarray, steps: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    """The rows of the skipped frames: each object of the frame before, on its way to the frame after.

    Args:
        seen: of `ROW`, in order of frame: those of the other frames, and of the last before them all.
        frames, steps, skipped: for each frame, its number, the time since the last, and whether it was.
    """
    places, times = np.arange(len(frames)), steps.cumsum(dtype=np.float64)
    earlier = np.maximum.accumulate(np.where(skipped, -1, places))[skipped]
    later = np.minimum.accumulate(np.where(skipped, places[-1], places)[::-1])[::-1][skipped]
    began = np.where(earlier < 0, 0, times[earlier])
    shares = (times[skipped] - began) / (times[later] - began)
    frame_before = np.where(earlier < 0, frames[0] - 1, frames[earlier])
    first, stop = (np.searchsorted(seen["frame"], frame_before, side) for side in ("left", "right"))
    counts = stop - first
    before = seen[(stop - counts.cumsum()).repeat(counts) + np.arange(counts.sum())]
    rows = _between(before, _same_objects(seen, before, frames[later].repeat(counts)), shares.repeat(counts))
    rows["frame"] = frames[skipped].repeat(counts)
    return rows


def _same_objects(seen: np.ndarray, rows: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The rows of the same objects in `frames`. One that has ended by then stays where it was."""
    objects = seen["object_index"].max(initial=0) + 1
    keys, wanted = seen["frame"] * objects + seen["object_index"], frames * objects + rows["object_index"]
    order = np.argsort(keys)
    found = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, seen[found], rows)


def _between(before: np.ndarray, after: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A row is only as sure as the worse of its two sides."""
    rows, state = np.empty(len(before), ROW), np.maximum(before["state"], after["state"])
    rows["object_index"] = before["object_index"]
    rows["boxes"] = before["boxes"] + shares[:, None] * (after["boxes"] - before["boxes"])
    rows["confidence"] = np.minimum(before["confidence"], after["confidence"])
    rows["state"] = np.where(state <= TRACKED, FILLED, state)
    return rows
