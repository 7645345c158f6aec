"""The backward pass: following objects back from a frame where they are known, and merging the two paths."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spot.overlap import RIGHT_OVERLAP, overlap
from spot.planes import Planes
from spot.tracking import smoothing
from spot.tracking.engine import Engine
from spot.tracking.model import REPORT, boxes_of
from spot.tracking.states import LOST, OCCLUDED, PROMPTED, TRACKED

# Gives the frames from `stop` - 1 down to `start`, or as many of them as there still are.
Replay = Callable[[int, int], Iterator[Planes]]

# What a pass makes of a frame. It `mends` one that it is sure of and the forward path has not seen.
Outcome = Literal["missed", "agrees", "differs", "mends", "unsure"]

# A pass ends when it has agreed with the forward path, or has not seen its object, for so many frames.
AGREED_FRAMES, UNSEEN_FRAMES = 2, 8
# Unless it comes from a prompt, it goes through at most so many frames that the forward path has seen.
SEEN_FRAMES = 16
# From a prompt it goes at least this far, since so close to one its boxes are the more exact.
PROMPT_REACH = 30
# A job holds frames of about so many pixels in all. Earlier ones must be decoded again, which can cost more
# than all the tracking. So a pass that no prompt has started goes on to them only for a gap of so many more
# frames, and while it mends them.
HELD_PIXELS, LONG_GAP = 96 << 20, 24
# Between boxes that differ, confidence decides. Beside it count these: being the forward box, being
# near one's prompt, and joining the other path.
HEAD_START, NEARNESS, JOINING = 0.4, 0.3, 0.3
# A backward path that joins nothing keeps this share of its support with each frame.
FADING = 0.95
# Another object holds its place from this confidence on.
SURE = 0.5
_GUESS = ["guess_x", "guess_y", "guess_width", "guess_height"]
_PROMPT = ["state", "confidence", "x", "y", "width", "height"]


@dataclass
class Ending:
    """When a backward run lets go of an object, counted in the frames that it is looked for.

    Attributes:
        limits: it is let go when so many frames in a row have had one of these outcomes.
        cheap: or, from so many frames on, at the first that it does not mend.
        least, most: but not before the first, and at the latest with the second.
    """

    limits: Mapping[Outcome, int]
    cheap: float = math.inf
    least: int = 0
    most: float = math.inf
    has_come: bool = False
    _frames: int = 0
    _outcome: Outcome | None = None
    _in_a_row: int = 0

    def count(self, outcome: Outcome) -> None:
        self._in_a_row = self._in_a_row + 1 if outcome == self._outcome else 1
        self._frames, self._outcome = self._frames + 1, outcome
        is_done = self._in_a_row >= self.limits.get(outcome, math.inf)
        is_done |= self._frames >= self.cheap and outcome != "mends"
        self.has_come = self._frames >= self.most or (is_done and self._frames >= self.least)


def follow(
    engine: Engine,
    replay: Replay,
    frames: Sequence[int],
    endings: Mapping[int, Ending],
    forward: Mapping[int, np.ndarray] | None = None,
    others: Iterator[np.ndarray] | None = None,
) -> dict[int, np.ndarray]:
    """Each object's reports in `frames`, as far as its ending lets it go.

    Args:
        frames: falling numbers. The first is the engine's last frame, which gets no report.
        endings, forward: by the objects' numbers. A forward path ends at the first of `frames`.
        others: for each of the frames to come, the reports of other objects, whose places are theirs.
    """
    turned, paths = engine.turned(list(endings)), {number: bytearray() for number in endings}
    for back, planes in enumerate(_pictures(replay, frames[1:]), 1):
        for _ in range(frames[back] + 1, frames[back - 1]):
            turned.skip()
        turned.advance(planes, None)
        reports = turned.work.reports[turned.work.reports["whole"]]
        if others and len(held := next(others)):
            is_taken = _agree(reports[:, None], held).any(axis=1)
            reports["state"][is_taken], reports["confidence"][is_taken] = OCCLUDED, 0
        for report in reports:
            if not endings[number := int(report["object"])].has_come:
                paths[number] += report.tobytes()
                endings[number].count(_outcome(report, forward[number][-1 - back] if forward else None))
        if all(ending.has_come for ending in endings.values()):
            break
    return {number: np.frombuffer(path, REPORT) for number, path in paths.items()}


def _outcome(report: np.void, forward: np.void | None) -> Outcome:
    if report["state"] != TRACKED:
        return "missed"
    if forward is not None and forward["state"] == TRACKED:
        return "agrees" if _agree(report, forward) else "differs"
    return "mends" if report["confidence"] >= SURE else "unsure"


def _pictures(replay: Replay, frames: Sequence[int]) -> Iterator[Planes]:
    """Those of falling `frames`, up to the first that has gone."""
    for _, run in itertools.groupby(enumerate(frames), sum):
        numbers, count = [frame for _, frame in run], 0
        for count, planes in enumerate(replay(numbers[-1], numbers[0] + 1), 1):  # noqa: B007
            yield planes
        if count < len(numbers):
            return


def look_back(
    engine: Engine, replay: Replay, frames: Sequence[int], turns: np.ndarray, reports: np.ndarray
) -> None:
    """Revise, in place, the reports of the objects that the last frame has prompted or found.

    Args:
        frames: the falling numbers of those that were tracked, back to the horizon.
        turns, reports: those of the same frames in rising order, as `smoothing.revise` takes them.
    """
    stretches = {
        number: rows for number, rows in _stretches(turns, reports, engine.regained) if len(rows) > 2
    }
    if not stretches:
        return
    forward = {number: reports[rows] for number, rows in stretches.items()}
    endings = {number: _ending_of(span, engine.work.size) for number, span in forward.items()}
    others = None if engine.config.structure == "none" else _sure_others(turns, reports, list(forward))
    frames = frames[: max(map(len, forward.values()))]
    for number, path in follow(engine, replay, frames, endings, forward, others).items():
        merge(forward[number], np.concatenate([forward[number][-1:], path], dtype=REPORT))
        reports[stretches[number]] = forward[number]


def _ending_of(span: np.ndarray, size: tuple[int, int]) -> Ending:
    limits: dict[Outcome, int] = {"missed": UNSEEN_FRAMES, "agrees": AGREED_FRAMES}
    if span["state"][-1] == PROMPTED:
        return Ending(limits, least=PROMPT_REACH, most=len(span) - 1)
    is_seen, held = span["state"][-2::-1] <= TRACKED, HELD_PIXELS // math.prod(size)
    most = min(int(is_seen.cumsum().searchsorted(SEEN_FRAMES)) + 1, len(is_seen))
    is_worth_decoding = (~is_seen[held:most]).sum() >= LONG_GAP
    return Ending(limits, held, most=most if is_worth_decoding else min(most, max(held, 1)))


def _stretches(
    turns: np.ndarray, reports: np.ndarray, numbers: list[int]
) -> Iterator[tuple[int, np.ndarray]]:
    """Each object's latest rows, back to a prompt or a break. `numbers` rise."""
    chosen = np.flatnonzero(np.isin(reports["object"], numbers) & reports["whole"])
    chosen = chosen[np.argsort(reports["object"][chosen], kind="stable")]
    edges = np.searchsorted(reports["object"][chosen], numbers, "right")
    for number, rows in zip(numbers, np.split(chosen, edges), strict=False):
        rows = rows[turns[rows] == turns[-1] - np.arange(len(rows))[::-1]]
        yield number, rows[np.flatnonzero(reports["state"][rows[:-1]] == PROMPTED).max(initial=0) :]


def _sure_others(turns: np.ndarray, reports: np.ndarray, numbers: list[int]) -> Iterator[np.ndarray]:
    """From the last frame but one backwards, the reports of other objects that are seen for sure."""
    is_other = np.ones(reports["object"].max() + 1, bool)
    is_other[numbers] = False
    for turn in itertools.count(turns[-1] - 1, -1):
        own = reports[slice(*turns.searchsorted((turn, turn + 1)))]
        yield own[
            (own["state"] <= TRACKED) & (own["confidence"] >= SURE) & own["whole"] & is_other[own["object"]]
        ]


def _agree(a: np.ndarray | np.void, b: np.ndarray | np.void) -> np.ndarray:
    return (overlap(boxes_of(a), boxes_of(b)) >= RIGHT_OVERLAP) & (a["state"] != LOST) & (b["state"] != LOST)


def merge(span: np.ndarray, backward: np.ndarray) -> None:
    """Give each frame of `span` the better-supported box. `backward` starts at its last frame."""
    arrival = backward[-1].copy()
    if len(backward) == len(span) and span["state"][0] == PROMPTED:
        backward[-1:][_PROMPT] = span[:1][_PROMPT]
        smoothing.revise_to_prompt(backward)
    first, path, was_hidden = (
        max(1, len(span) - len(backward)),
        smoothing.path_of(span),
        span["state"] > TRACKED,
    )
    own, other = span[first:-1], backward[1 : len(span) - first][::-1]
    agree, mine, theirs = _agree(own, other), own["confidence"].copy(), other["confidence"]
    ours, others = _weights(span, mine, theirs)
    has_joined = len(backward) == len(span) and bool(_agree(span[0], arrival))
    taken = _taken(agree, own, other, has_joined, others - ours)
    taken &= (theirs > 0) | (other["state"] == LOST)
    share = np.where(agree, others / (ours + others + 1e-9), taken)
    smoothing.write(own, path[first:-1] + share[:, None] * (smoothing.path_of(other) - path[first:-1]))
    # Boxes that differ cannot both be right.
    alone = (np.where(taken, theirs, mine) - mine * theirs) / (1 - mine * theirs + 1e-9)
    own["live_confidence"] = np.where(taken, other["live_confidence"], own["live_confidence"])
    own["confidence"] = np.where(agree, np.maximum(mine, theirs), alone)
    chosen = np.where(taken, other["state"], own["state"])
    own["state"] = np.where(agree, np.minimum(own["state"], other["state"]), chosen)
    for start, stop in _runs(span["state"] > TRACKED):
        if start and stop < len(span) and was_hidden[stop]:
            span[stop : stop + 1][_GUESS] = (*path[stop, :2], *np.exp(path[stop, 2:]))
            smoothing.close_gap(span[start - 1 : stop + 1])


def _weights(span: np.ndarray, mine: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What the forward and the backward boxes count: their confidence, and more the nearer their prompt."""
    share = np.full(len(mine), 0.5)
    if span["state"][-1] == PROMPTED:
        share = (1 - np.arange(len(mine), 0, -1) / min(len(span) - 1, 2 * PROMPT_REACH)).clip(0.05)
    return (1 - share) * mine, share * theirs


def _taken(
    agree: np.ndarray, own: np.ndarray, other: np.ndarray, has_joined: bool, nearer: np.ndarray
) -> np.ndarray:
    """Where the paths part, the frames from which the backward one is the better supported.

    A path can slip wherever it is in doubt, so it is as good as its least confidence on the way to a frame,
    and better if it goes on to join the other. After the forward path's last sighting there is no contest.
    """
    taken = np.zeros(len(agree), bool)
    for start, stop in _runs(~agree):
        forward = np.minimum.accumulate(own["live_confidence"][start:stop]) + JOINING * (stop < len(agree))
        backward = np.minimum.accumulate(other["live_confidence"][start:stop][::-1])[::-1]
        if start > 0 or has_joined:
            backward += JOINING
        else:
            backward *= FADING ** np.arange(stop - start, 0, -1)
        is_better = backward + NEARNESS * nearer[start:stop] > forward + HEAD_START
        is_free = ~np.logical_or.accumulate(own["state"][start:stop][::-1] == TRACKED)[::-1]
        taken[start:stop] = np.logical_or.accumulate(
            (other["state"][start:stop] == TRACKED) & (is_better | is_free)
        )
    return taken


def _runs(flags: np.ndarray) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)
