"""Finding an object by its colours alone, for when it turns or bends faster than its detector can learn.

This works only for an object that is the one patch of its colours around, and is tried only for such.
"""

import numpy as np

from spot.tracking._native.compiling import kernel
from spot.tracking.appearance.colour import sample_colours
from spot.tracking.appearance.shape import resize
from spot.tracking.geometry import clamp, overlap
from spot.tracking.model import (
    NONE,
    PATCH_STRIDE,
    Appearance,
    Box,
    Grid,
    Motion,
    Picture,
    Scratch,
    Setup,
    Silhouette,
    Visibility,
)
from spot.tracking.model import SILHOUETTE_SIDE as SIDE
from spot.tracking.states import OCCLUDED

# The side of the square that is searched, in lengths of the object.
SPAN = 2.4
# A patch starts from a colour that the object owns this much, and spreads over gaps to those owned this much.
SEED_OWNERSHIP = 0.75
SPREAD_OWNERSHIP = 0.56
GAP = 1
# The patch must hold this share of all such colour around, leaving out patches in other objects' boxes.
ALONE = 0.54
TAKEN_OVERLAP = 0.2
# Turning keeps the area, whereas being covered or merging changes it.
AREA_CHANGE = 1.5
AREA_RATE = 0.2
# The IoU with the box that the silhouette must have had, while the detector was sure.
NEEDED_FIT = 0.32
FIT_RATE = 0.2
CHECK_EVERY = 16
# The silhouette leads for so many frames after the correlation was last below this.
LEAD_FRAMES, CHANGED_BELOW = 30, 0.6
# One that faded away and stayed hidden for longer than this was covered, and shows only a part as it returns.
COVERED_FRAMES = 1
# Thin ends are missed, so the box may be up to this much larger than the patch.
LARGEST_MARGIN = 1.3
_VISITED = -1

# The boxes and the visibilities of all detectors.
Others = tuple[np.ndarray, np.ndarray]


@kernel
def _flood(scratch: Scratch, ownership: np.ndarray, seed: int) -> tuple[int, int, int, int, int]:
    """Visit the owned samples that hang together with `seed`: their count, first and last column and row."""
    colours, queue = scratch.colours, scratch.queue
    queue[0], colours[seed] = seed, _VISITED
    top, left, bottom, right, done, count = SIDE, SIDE, 0, 0, 0, 1
    while done < count:
        row, column = queue[done] // PATCH_STRIDE, queue[done] % PATCH_STRIDE
        done += 1
        top, bottom, left, right = min(top, row), max(bottom, row), min(left, column), max(right, column)
        first, stop = max(column - GAP - 1, 0), min(column + GAP + 2, SIDE)
        for line in range(max(row - GAP - 1, 0), min(row + GAP + 2, SIDE)):
            for at in range(np.uint64(line * PATCH_STRIDE + first), np.uint64(line * PATCH_STRIDE + stop)):
                if colours[at] != _VISITED and ownership[np.uint32(colours[at])] > SPREAD_OWNERSHIP:
                    queue[count], colours[at] = at, _VISITED
                    count += 1
    return count, left, right, top, bottom


@kernel
def _find(
    picture: Picture,
    setup: Setup,
    scratch: Scratch,
    box: Box,
    others: Others,
    motion: Motion,
    ownership: np.ndarray,
) -> tuple[float, float, float, float, float]:
    """Centre, sides and area of the one patch of the object's colours around; the area is 0 if none."""
    (boxes, visibilities), colours, side = others, scratch.colours, np.int64(SIDE)
    step = SPAN * max(max(box.width, box.height), max(box.prompt_width, box.prompt_height)) / SIDE
    left, top = motion.predicted_x - SIDE / 2 * step, motion.predicted_y - SIDE / 2 * step
    sample_colours(picture, left, top, step, step, side, side, 1.0, scratch)
    best, all_area = (0.0, 0.0, 1.0, 1.0, 0.0), 0.0
    for row in range(SIDE):
        for at in range(np.uint64(row * PATCH_STRIDE), np.uint64(row * PATCH_STRIDE + SIDE)):
            if colours[at] == _VISITED or ownership[np.uint32(colours[at])] <= SEED_OWNERSHIP:
                continue
            count, first, last, upper, lower = _flood(scratch, ownership, np.int64(at))
            area, width, height = count * step * step, (last - first + 1) * step, (lower - upper + 1) * step
            x, y = left + first * step + width / 2, top + upper * step + height / 2
            for j, other in enumerate(boxes):
                if setup.structure != NONE and other.owner != box.owner and visibilities[j].state < OCCLUDED:
                    area *= overlap(x, y, width, height, other) <= TAKEN_OVERLAP
            all_area += area
            if area > best[4] and min(first, upper) > 0 and max(last, lower) < SIDE - 1:
                best = x, y, width, height, area
    return best if best[4] > ALONE * all_area else (0.0, 0.0, 1.0, 1.0, 0.0)


@kernel
def initialise_silhouette(
    picture: Picture,
    setup: Setup,
    scratch: Scratch,
    box: Box,
    others: Others,
    motion: Motion,
    ownership: np.ndarray,
    silhouette: Silhouette,
) -> None:
    """Note how a prompt's box and its silhouette compare."""
    x, y, width, height, area = _find(picture, setup, scratch, box, others, motion, ownership)
    silhouette.area, silhouette.fit = area, overlap(x, y, width, height, box) * (area > 0)
    silhouette.margin = clamp((box.width + box.height) / (width + height), 1.0, LARGEST_MARGIN)


@kernel
def follow_silhouette(
    picture: Picture,
    setup: Setup,
    scratch: Scratch,
    box: Box,
    visibility: Visibility,
    others: Others,
    motion: Motion,
    ownership: np.ndarray,
    silhouette: Silhouette,
    grid: Grid,
    appearance: Appearance,
) -> bool:
    """If the detector is weak and the silhouette whole, put the box around that and return True."""
    weak = appearance.relative_score < setup.silhouette_below or silhouette.lead > 0
    silhouette.lead = max(0, silhouette.lead - 1)
    if silhouette.fit < NEEDED_FIT or not (weak or visibility.age % CHECK_EVERY == CHECK_EVERY - 1):
        return False
    if visibility.unseen > COVERED_FRAMES and not visibility.vanished and silhouette.lead == 0:
        return False
    x, y, width, height, area = _find(picture, setup, scratch, box, others, motion, ownership)
    whole = silhouette.area / AREA_CHANGE < area < silhouette.area * AREA_CHANGE
    fit = overlap(x, y, width, height, box) * (area > 0)
    if not weak:
        silhouette.fit += FIT_RATE * (fit - silhouette.fit)
    if whole or (fit > 0.5 and not weak):
        silhouette.area += AREA_RATE * (area - silhouette.area)
    if not (whole and weak):
        return False
    if appearance.correlation < CHANGED_BELOW:
        silhouette.lead = LEAD_FRAMES
    box.x, box.y = x, y
    resize(picture, box, grid, silhouette.margin * width / box.width, silhouette.margin * height / box.height)
    return True
