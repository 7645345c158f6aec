"""Where in the whole picture to look for a hidden object.

One coarse map of the picture's colours serves all objects. Each picks a place at which its own colours stand
out from their surroundings, with enough chance in the choice that every place has its turn.
"""

import math

import numpy as np

from spot.tracking._native.compiling import Stage, kernel
from spot.tracking.appearance.colour import sample_colours
from spot.tracking.appearance.sampling import picture_size
from spot.tracking.model import (
    MAP_COLUMNS,
    MAP_ROWS,
    NONE,
    OWNERSHIP,
    PATCH_STRIDE,
    Box,
    Motion,
    Picture,
    Scratch,
    Setup,
    Visibility,
)
from spot.tracking.resting import WAKE_EVERY
from spot.tracking.states import LOST, OCCLUDED

# The darkest and most saturated green, which no picture has.
NO_COLOUR = 0
# The first frames of an occlusion belong to the expected place. After them one frame in so many looks
# elsewhere, and this share of the searches once the object is lost.
NEAR_FRAMES, TURNS, FAR_SHARE = 4, 3, 0.7
# An object that is surely seen looks elsewhere too, once in so many ticks, to learn what resembles it.
# Its first surveys follow each other closely, since it may be hidden soon.
SURVEY_EVERY = 12
# How much chance there is in a choice, in turn, beside a contrast of colours that is at most 1.
CHANCES = (0.05, 0.3, 0.15, 1.0)
# What it costs an occluded object to lie at the distance that it may have strayed, in sizes a frame.
DISTANCE_COST, STRAYING = 0.1, 0.08


@kernel
def _chance(a: int, b: int, c: int) -> float:
    """A number from 0 to 1 that looks random."""
    mixed = (a * 73856093 ^ b * 19349663 ^ c * 83492791) & 0xFFFFFFF
    return ((mixed ^ mixed >> 13) * 2654435761 >> 16 & 0xFFFF) / 0xFFFF


@kernel
def _covered(centre: float, side: float, step: float, count: int) -> tuple[int, int]:
    """The start and stop of the map's samples that a box covers, on one axis."""
    return max(0, int((centre - side / 2) / step)), min(count, int((centre + side / 2) / step) + 1)


@kernel
def _map_colours(
    picture: Picture, setup: Setup, scratch: Scratch, boxes: np.ndarray, visibilities: np.ndarray, turn: int
) -> None:
    """Sample the picture, less the objects that are seen. The samples move, so none hides between them."""
    (width, height), rows, columns = picture_size(picture), np.int64(MAP_ROWS), np.int64(MAP_COLUMNS)
    step_x, step_y = width / columns, height / rows
    left, top = step_x * (_chance(rows, rows, turn) - 0.5), step_y * (_chance(columns, rows, turn) - 0.5)
    sample_colours(picture, left, top, step_x, step_y, rows, columns, 1.0, scratch)
    for i, box in enumerate(boxes):
        if (
            setup.structure != NONE
            and visibilities[i].state < OCCLUDED
            and visibilities[i].doubted < NEAR_FRAMES
        ):
            for row in range(*_covered(box.y, box.height, step_y, MAP_ROWS)):
                for column in range(*_covered(box.x, box.width, step_x, MAP_COLUMNS)):
                    scratch.colours[row * PATCH_STRIDE + column] = NO_COLOUR


@kernel
def _accumulate(scratch: Scratch, ownership: np.ndarray) -> None:
    """The summed-area table of the ownership of the map's colours."""
    sums, colours = scratch.sums, scratch.colours
    for row in range(MAP_ROWS):
        line, above, out, running = colours[row * PATCH_STRIDE :], sums[row], sums[row + 1], np.float32(0)
        for column in range(MAP_COLUMNS):
            running += ownership[np.uint32(line[column])]
            out[column + 1] = above[column + 1] + running


@kernel
def _mean(sums: np.ndarray, row: int, column: int, rows: int, columns: int) -> float:
    top, left = max(row, 0), max(column, 0)
    bottom, right = min(row + rows, MAP_ROWS), min(column + columns, MAP_COLUMNS)
    inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return inside / ((bottom - top) * (right - left))


@kernel
def _choose(
    scratch: Scratch, box: Box, motion: Motion, step_x: float, step_y: float, turn: int, reach: float
) -> None:
    rows = max(1, min(MAP_ROWS, int(0.8 * box.height / step_y)))
    columns = max(1, min(MAP_COLUMNS, int(0.8 * box.width / step_x)))
    best, chance, sums = -np.inf, CHANCES[turn % len(CHANCES)], scratch.sums
    for row in range(0, MAP_ROWS - rows + 1, (rows + 2) // 3):
        for column in range(0, MAP_COLUMNS - columns + 1, (columns + 2) // 3):
            merit = _mean(sums, row, column, rows, columns)
            if merit + chance <= best:
                continue
            merit -= 0.7 * _mean(sums, row - rows, column - columns, 3 * rows, 3 * columns)
            merit += chance * _chance(row // (3 * rows), column // (3 * columns), turn)
            x, y = (column + columns / 2) * step_x, (row + rows / 2) * step_y
            merit -= (
                DISTANCE_COST
                * math.sqrt((x - motion.predicted_x) ** 2 + (y - motion.predicted_y) ** 2)
                / reach
            )
            is_near = (
                abs(x - motion.predicted_x) < 0.8 * box.width
                and abs(y - motion.predicted_y) < 0.8 * box.height
            )
            if merit > best and not is_near:
                best, motion.search_x, motion.search_y = merit, x, y


@kernel
def _is_due(setup: Setup, box: Box, visibility: Visibility) -> bool:
    if visibility.state == LOST:
        return visibility.unseen > 0 and _chance(box.object, visibility.age, visibility.searches) < FAR_SHARE
    # A detector alone tells an object from its background, and hardly from other objects.
    if not (setup.refines and setup.occlusion):
        return False
    if visibility.doubted:
        return visibility.doubted >= NEAR_FRAMES and visibility.doubted % TURNS == 1
    every = WAKE_EVERY if visibility.searches < len(CHANCES) else SURVEY_EVERY
    return visibility.age % every == 0


@Stage
def propose(
    picture: Picture,
    setups: np.ndarray,
    scenes: np.ndarray,
    scratches: np.ndarray,
    boxes: np.ndarray,
    colours: np.ndarray,
    visibilities: np.ndarray,
    motions: np.ndarray,
) -> None:
    """Say where each object's window is to lie: at its prediction, or `elsewhere`."""
    scratch, (width, height), has_map = scratches[0], picture_size(picture), False
    step_x, step_y = width / MAP_COLUMNS, height / MAP_ROWS
    for i, box in enumerate(boxes):
        visibility, motion = visibilities[i], motions[i]
        motion.search_x, motion.search_y, visibility.elsewhere = motion.predicted_x, motion.predicted_y, False
        if visibility.paused or box.owner != i or not scenes[0].tick or scenes[0].cut:
            continue
        if not _is_due(setups[0], box, visibility):
            continue
        visibility.searches += 1
        if not has_map:
            _map_colours(picture, setups[0], scratch, boxes, visibilities, scenes[0].ticks)
            has_map = True
        _accumulate(scratch, colours[i, OWNERSHIP])
        reach = math.sqrt(box.width * box.height) * (1 + STRAYING * visibility.doubted)
        _choose(
            scratch,
            box,
            motion,
            step_x,
            step_y,
            visibility.searches,
            np.inf if visibility.state == LOST else reach,
        )
        visibility.elsewhere = True
