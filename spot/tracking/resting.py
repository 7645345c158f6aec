"""Spending little on a calm object: for a frame or two it is followed by a glance, and not searched for.

The glance at its predicted place is aligned with the last frame's by one step of Lucas and Kanade's method.
If little difference is left, the object rests: its box and its evidence move by that step, and nothing is
learned.
"""

import numpy as np

from spot.tracking._native.compiling import Stage, kernel
from spot.tracking._native.simd import LANES, load, spread, total
from spot.tracking.appearance.sampling import LUMA
from spot.tracking.camera import GLANCE_CONTEXT, glance
from spot.tracking.model import GLANCE_SIDE, PATCH_STRIDE, Picture, Visibility
from spot.tracking.states import TRACKED

# An object is searched for at least once in so many ticks, and in each of its first few.
WAKE_EVERY, YOUNG = 3, 6
CALM_ABOVE = 0.75
# One step of the method is only right for less than this share of a sample.
LARGEST_STEP = 0.8
# A box with less contrast than this, in gray levels, cannot be followed by a glance.
LEAST_CONTRAST = 3.0

# The middle of the box counts most, and its surroundings not at all.
_BUMP = (1 - np.linspace(-1.2, 1.2, GLANCE_SIDE) ** 2).clip(0)
_WEIGHTS = (np.outer(_BUMP, _BUMP) / _BUMP.sum() ** 2).astype(np.float32).ravel()


@kernel
def align_glances(now: np.ndarray, before: np.ndarray) -> tuple[float, float, float]:
    """How far the content has moved, in samples, and the share of its variance that has changed besides."""
    xx = xy = yy = xd = yd = dd = level = power = spread(0)
    for row in range(2, GLANCE_SIDE - 2):
        for column in range(0, GLANCE_SIDE, LANES):
            at, here = row * GLANCE_SIDE + column, row * PATCH_STRIDE + column
            weight, old = load(_WEIGHTS, at), load(before, at)
            x = load(before, at + 1) - load(before, at - 1)
            y = load(before, at + GLANCE_SIDE) - load(before, at - GLANCE_SIDE)
            change = old - load(now, here)
            xx, xy, yy = xx + weight * x * x, xy + weight * x * y, yy + weight * y * y
            xd, yd, dd = xd + weight * x * change, yd + weight * y * change, dd + weight * change * change
            level, power = level + weight * old, power + weight * old * old
    a, b, c, variance = total(xx) + 1.0, total(xy), total(yy) + 1.0, total(power) - total(level) ** 2
    across = (c * total(xd) - b * total(yd)) / (a * c - b * b)
    down = (a * total(yd) - b * total(xd)) / (a * c - b * b)
    left = total(dd) - across * total(xd) - down * total(yd)
    # The differences above span two samples.
    return 2 * across, 2 * down, left / variance if variance > LEAST_CONTRAST**2 else np.inf


@kernel
def _may_rest(visibility: Visibility, is_tick: bool) -> bool:
    is_due = visibility.age < YOUNG or (is_tick and visibility.age % WAKE_EVERY == 0)
    is_settled = visibility.state == TRACKED and visibility.unseen == 0 and visibility.doubted == 0
    return is_settled and not (is_due or visibility.elsewhere or visibility.touches)


@Stage
def rest(
    picture: Picture,
    setups: np.ndarray,
    scenes: np.ndarray,
    scratches: np.ndarray,
    motions: np.ndarray,
    appearances: np.ndarray,
    glances: np.ndarray,
    evidence: np.ndarray,
    positions: np.ndarray,
    boxes: np.ndarray,
    grids: np.ndarray,
    visibilities: np.ndarray,
) -> None:
    """Say which objects are `resting` in this frame, and move those."""
    for i, box in enumerate(boxes):
        visibility, motion = visibilities[i], motions[i]
        visibility.rested, visibility.resting = visibility.resting, False
        is_calm = min(appearances[i].relative_score, evidence[i, positions[i]]) > CALM_ABOVE
        if not (is_calm and _may_rest(visibility, scenes[0].tick)):
            continue
        glance(picture, scratches[0], box, motion.predicted_x, motion.predicted_y)
        across, down, change = align_glances(scratches[0].patch[LUMA], glances[i])
        if change < setups[0].rest_below and max(abs(across), abs(down)) < LARGEST_STEP:
            dx = motion.predicted_x + across * GLANCE_CONTEXT * box.width / GLANCE_SIDE - box.x
            dy = motion.predicted_y + down * GLANCE_CONTEXT * box.height / GLANCE_SIDE - box.y
            box.x, box.y, visibility.resting = box.x + dx, box.y + dy, True
            grids[i].map_x, grids[i].map_y = grids[i].map_x + dx, grids[i].map_y + dy
