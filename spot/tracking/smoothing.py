"""Revising the recent past with what a later frame shows: an object found again, or a correction.

A path here is an array (frames, 4) of centres and logarithms of sides.
"""

import numpy as np

from spot.tracking.states import LOST, OCCLUDED, PROMPTED, TRACKED

# Rows further back than this many frames are final.
HORIZON = 256
# The share of a correction's error that a frame takes is this, plus its squared doubt.
SURE_DRIFT = 0.1
# A miss of this share of the box, or more, is no drift but a slip at some unknown moment. Spreading it would
# spoil the frames before that moment, which were right.
SLIP = 0.5
# Sides change more evenly than a tracker measures them, so between close prompts they move this far towards
# the straight line.
SIDE_STRAIGHTENING, CLOSE_PROMPTS = 0.3, 60
# No box that was seen is moved by more than this share of its size: a right one stays right.
LARGEST_SHIFT = 0.15
# For the same reason, the logarithms of a box's sides change by this much at most, together.
LARGEST_STRETCH = 0.55


def revise(frames: np.ndarray, turns: np.ndarray, reports: np.ndarray, first: int) -> None:
    """Apply, in place and in order, what the reports from index `first` on say about those before them.

    Each report has its frame's number, and its turn, which does not count the frames that were skipped.
    """
    rows = np.flatnonzero(reports["whole"])
    rows = rows[np.argsort(reports["object"][rows], kind="stable")]
    state, index = reports["state"][rows], np.arange(len(rows))
    follows = (np.diff(turns[rows], prepend=-2) == 1) & (np.diff(reports["object"][rows], prepend=-1) == 0)
    last_prompt = np.maximum.accumulate(np.where(~follows | (state == PROMPTED), index, 0))
    last_seen = np.maximum.accumulate(np.where(~follows | (state <= TRACKED), index, 0))
    found = (state == TRACKED) & (np.roll(state, 1) >= OCCLUDED)
    for end in np.flatnonzero(follows & (rows >= first) & (found | (state == PROMPTED))).tolist():
        start = max((last_seen if found[end] else last_prompt)[end - 1], end - HORIZON)
        start += np.searchsorted(frames[rows[start:end]], frames[rows[end]] - HORIZON)
        if end - start > 1:
            span = reports[rows[start : end + 1]]
            (close_gap if found[end] else revise_to_prompt)(span)
            reports[rows[start + 1 : end]] = span[1:-1]


def path_of(span: np.ndarray) -> np.ndarray:
    width, height = span["width"], span["height"]
    return np.stack([span["x"] + width / 2, span["y"] + height / 2, np.log(width), np.log(height)], axis=1)


def _guess(report: np.void) -> np.ndarray:
    """Where the path was heading, had the report's frame brought no news."""
    sides = np.log([report["guess_width"], report["guess_height"]])
    return np.array([report["guess_x"], report["guess_y"], *sides])


def write(span: np.ndarray, path: np.ndarray) -> None:
    span["width"], span["height"] = np.exp(path[:, 2]), np.exp(path[:, 3])
    span["x"], span["y"] = path[:, 0] - span["width"] / 2, path[:, 1] - span["height"] / 2


def close_gap(span: np.ndarray) -> None:
    """Bend the inferred path, so that it ends where the object was found."""
    if not (span["state"] == LOST).any():
        path = path_of(span)
        shares = np.arange(len(span) - 1) / (len(span) - 1)
        write(span[:-1], path[:-1] + shares[:, None] * (path[-1] - _guess(span[-1])))


def revise_to_prompt(span: np.ndarray) -> None:
    """Revise the frames before a correction by the error that it reveals."""
    path, state, doubt = path_of(span), span["state"], 1 - span["confidence"]
    miss = path[-1] - _guess(span[-1])
    drift = np.cumsum(SURE_DRIFT + doubt**2) - SURE_DRIFT - doubt[0] ** 2
    share, seen = drift / drift[-1], np.flatnonzero(state[:-1] <= TRACKED).max(initial=0)
    if _distance(miss, path[-1]) < SLIP and not (state == LOST).any():
        change = share[:, None] * miss
        if len(span) <= CLOSE_PROMPTS + 1 and state[0] == PROMPTED:
            straight = np.linspace(path[0], path[-1], len(span))
            change[:, 2:] += SIDE_STRAIGHTENING * (straight - path - change)[:, 2:]
        change[:, :2] /= np.maximum(1, (state == TRACKED) * _distance(change, path) / LARGEST_SHIFT)[:, None]
        change[:, 2:] /= np.maximum(1, abs(change[:, 2:]).sum(axis=1) / LARGEST_STRETCH)[:, None]
        write(span, path + change)
    elif seen < len(span) - 2:
        # The slip came while the object was hidden.
        close_gap(span[seen:])
    else:
        # Each frame keeps its box, and loses the chance that the slip had happened by then.
        span["confidence"] *= 1 - share


def _distance(change: np.ndarray, path: np.ndarray) -> np.ndarray:
    """How far changes move the centres, as shares of the boxes' sides."""
    return (abs(change[..., :2]) / np.exp(path[..., 2:])).sum(axis=-1)
