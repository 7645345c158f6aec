"""What the whole picture says: how the camera has moved, whether there was a cut, and whether a frame is new.

A thumbnail is ROWS x COLUMNS samples of luma, or green, less their mean, and then the same at half the size.
"""

import numpy as np

from spot.tracking._native.compiling import Stage, kernel
from spot.tracking._native.simd import (
    LANES,
    gather_bytes,
    largest,
    load,
    magnitude,
    maximum,
    prefetch,
    spread,
    store,
    total,
)
from spot.tracking.appearance.sampling import CACHE_LINE, LUMA, picture_size, sample_channel
from spot.tracking.model import GLANCE_SIDE, PATCH_STRIDE, Box, Picture, Scene, Scratch
from spot.tracking.model import THUMBNAIL_COLUMNS as COLUMNS
from spot.tracking.model import THUMBNAIL_ROWS as ROWS
from spot.tracking.states import OCCLUDED, PROMPTED, TRACKED

# The search reaches this many samples of the smaller thumbnail, about a fifth of the picture.
REACH = 9
# Each sample of shift must earn this much, in gray levels, so that a plain picture stays where it is.
SHIFT_COST = 0.03
# Moving objects alone shift the estimate by up to this share of a sample.
STILL = 0.1
# Frames that still differ by this share of their contrast once they are aligned lie across a cut, unless
# earlier frames differed by more than half as much. The floor is in gray levels.
CUT_ABOVE, CONTRAST_FLOOR, USUAL_RATE = 0.55, 5.0, 0.2
# So do frames whose mean gray levels differ by this.
CUT_BRIGHTNESS = 64.0
# Encoding a picture again changes its gray levels by less than the first on average, and the second at most.
REPEAT_MEAN, REPEAT_MOST = 0.8, 9.0
MOST_REPEATS = 7
# A glance covers this many times its box.
GLANCE_CONTEXT = 1.3


@kernel
def _shrink(picture: Picture, scratch: Scratch, out: np.ndarray) -> tuple[float, float]:
    """Make the thumbnail, and return its mean and its mean deviation."""
    (width, height), patch = picture_size(picture), scratch.patch[LUMA]
    # Reading the picture is most of the cost, so a sample is two pixels of one row; of BGR, their green.
    plane, taps, spacing = picture[0], scratch.near, 3 if picture[3] else 1
    for tap in range(2 * COLUMNS):
        taps[tap // 2 + tap % 2 * COLUMNS] = int((tap + 0.5) * width / (2 * COLUMNS)) * spacing + spacing // 2
    sums = deviations = spread(0)
    for row in range(ROWS):
        line = int((row + 0.5) * height / ROWS)
        for column in range(0, plane.shape[1], CACHE_LINE):
            prefetch(plane, min(int((row + 2.5) * height / ROWS), height - 1), column)
        for column in range(0, COLUMNS, LANES):
            pair = gather_bytes(plane, line, taps, column) + gather_bytes(plane, line, taps, COLUMNS + column)
            store(patch, row * PATCH_STRIDE + column, 0.5 * pair)
            sums += 0.5 * pair
    for row in range(ROWS):
        for column in range(0, COLUMNS, LANES):
            values = load(patch, row * PATCH_STRIDE + column) - total(sums) / (ROWS * COLUMNS)
            store(out, row * COLUMNS + column, values)
            deviations += magnitude(values)
    for row in range(ROWS // 2):
        upper, lower = out[2 * row * COLUMNS :], out[(2 * row + 1) * COLUMNS :]
        small = out[ROWS * COLUMNS + row * (COLUMNS // 2) :]
        for at in range(COLUMNS // 2):
            small[at] = 0.25 * (upper[2 * at] + upper[2 * at + 1] + lower[2 * at] + lower[2 * at + 1])
    return total(sums) / (ROWS * COLUMNS), total(deviations) / (ROWS * COLUMNS)


@kernel
def _mismatch(now: np.ndarray, before: np.ndarray, rows: int, columns: int, dx: int, dy: int) -> float:
    """The mean difference between two images where they overlap, if the content has moved by (dx, dy)."""
    sums, vectors = spread(0), (columns - abs(dx)) // LANES
    left = max(dx, 0) + (columns - abs(dx)) % LANES // 2
    for row in range(max(dy, 0), rows + min(dy, 0)):
        start, line = row * columns + left, spread(0)
        for at in range(start, start + vectors * LANES, LANES):
            line += magnitude(load(now, at) - load(before, at - dy * columns - dx))
        sums += line
    return total(sums) / (vectors * LANES * (rows - abs(dy)))


@kernel
def _best_shift(
    now: np.ndarray, before: np.ndarray, rows: int, columns: int, x: int, y: int, reach: int
) -> tuple[float, int, int]:
    best = np.inf, x, y
    for dy in range(y - reach, y + reach + 1):
        for dx in range(x - reach, x + reach + 1):
            cost = _mismatch(now, before, rows, columns, dx, dy) + SHIFT_COST * (abs(dx) + abs(dy))
            if cost < best[0]:
                best = cost, dx, dy
    return best


@kernel
def _between(whole: int, before: float, at: float, after: float) -> float:
    """Where a V through three mismatches has its tip, or 0 if that is no more than noise."""
    slope = max(before, after) - at + 10 * SHIFT_COST
    shift = whole + max(-0.5, min(0.5, 0.5 * (before - after) / max(slope, 1e-6)))
    return shift if abs(shift) > STILL else 0.0


@kernel
def align(now: np.ndarray, before: np.ndarray, usual: float) -> tuple[float, float, float]:
    """How far the content of a thumbnail has moved, in samples, and the mismatch that is left."""
    rows, columns = np.int64(ROWS), np.int64(COLUMNS)
    cost, x, y = _best_shift(now, before, rows, columns, np.int64(0), np.int64(0), np.int64(1))
    if x or y or cost > 1.3 * usual:
        small, small_before = now[ROWS * COLUMNS :], before[ROWS * COLUMNS :]
        _, x, y = _best_shift(small, small_before, rows // 2, columns // 2, x * 0, y * 0, np.int64(REACH))
        _, x, y = _best_shift(now, before, rows, columns, 2 * x, 2 * y, np.int64(1))
    at = _mismatch(now, before, rows, columns, x, y)
    left, right = (
        _mismatch(now, before, rows, columns, x - 1, y),
        _mismatch(now, before, rows, columns, x + 1, y),
    )
    up, down = (
        _mismatch(now, before, rows, columns, x, y - 1),
        _mismatch(now, before, rows, columns, x, y + 1),
    )
    return _between(x, left, at, right), _between(y, up, at, down), at


@kernel
def _is_same(now: np.ndarray, stride: int, before: np.ndarray, rows: int, columns: int) -> bool:
    sums = most = spread(0)
    for row in range(rows):
        for column in range(0, columns, LANES):
            change = magnitude(load(now, row * stride + column) - load(before, row * columns + column))
            sums, most = sums + change, maximum(most, change)
    return total(sums) < REPEAT_MEAN * rows * columns and largest(most) < REPEAT_MOST


@kernel
def glance(picture: Picture, scratch: Scratch, box: Box, x: float, y: float) -> None:
    """Take a few samples of a box at (x, y), which see what is too small for the thumbnail."""
    side, width, height = np.int64(GLANCE_SIDE), GLANCE_CONTEXT * box.width, GLANCE_CONTEXT * box.height
    left, top = x - width / 2, y - height / 2
    sample_channel(picture, np.int64(LUMA), left, top, width / side, height / side, side, side, scratch)


@kernel
def _is_repeat(
    picture: Picture,
    scratch: Scratch,
    scene: Scene,
    boxes: np.ndarray,
    glances: np.ndarray,
    thumbnails: np.ndarray,
) -> bool:
    rows, columns, side = np.int64(ROWS), np.int64(COLUMNS), np.int64(GLANCE_SIDE)
    if scene.repeats >= MOST_REPEATS or not _is_same(thumbnails[1], columns, thumbnails[0], rows, columns):
        return False
    for i, box in enumerate(boxes):
        glance(picture, scratch, box, box.x, box.y)
        if not _is_same(scratch.patch[LUMA], np.int64(PATCH_STRIDE), glances[i], side, side):
            return False
    return True


@Stage
def watch(
    picture: Picture,
    setups: np.ndarray,
    scratches: np.ndarray,
    boxes: np.ndarray,
    glances: np.ndarray,
    thumbnails: np.ndarray,
    motions: np.ndarray,
    visibilities: np.ndarray,
    scenes: np.ndarray,
) -> bool:
    """Compare the frame with the last one that was tracked, and return whether it shows anything new."""
    scene, now, before, (width, height) = scenes[0], thumbnails[1], thumbnails[0], picture_size(picture)
    brightness, contrast = _shrink(picture, scratches[0], now)
    flicker = abs(brightness - scene.brightness) * (scene.contrast >= 0)
    if (
        scene.contrast >= 0
        and flicker < REPEAT_MEAN
        and _is_repeat(picture, scratches[0], scene, boxes, glances, thumbnails)
    ):
        scene.repeats += 1
        for i, box in enumerate(boxes):
            if visibilities[i].state == PROMPTED:
                visibilities[i].state, motion = TRACKED, motions[i]
                motion.guess_x, motion.guess_y, motion.guess_width, motion.guess_height = (
                    box.x,
                    box.y,
                    box.width,
                    box.height,
                )
        return False
    x, y, mismatch = align(now, before, scene.mismatch) if scene.contrast >= 0 else (0.0, 0.0, 0.0)
    is_cut = mismatch > max(CUT_ABOVE * (max(contrast, scene.contrast) + CONTRAST_FLOOR), 2 * scene.mismatch)
    is_cut |= flicker > CUT_BRIGHTNESS
    scene.shift_x, scene.shift_y = (0.0, 0.0) if is_cut else (x * width / COLUMNS, y * height / ROWS)
    scene.mismatch += USUAL_RATE * (mismatch - scene.mismatch)
    scene.skipped = scene.repeats
    scene.brightness, scene.contrast, scene.repeats, scene.cut = brightness, contrast, 0, is_cut
    for at in range(0, len(now), LANES):
        store(before, at, load(now, at))
    for visibility in visibilities:
        if is_cut and setups[0].occlusion:
            visibility.state, visibility.paused = max(visibility.state, OCCLUDED), False
            visibility.vanished = True
    return True


@Stage
def remember(picture: Picture, scratches: np.ndarray, boxes: np.ndarray, glances: np.ndarray) -> None:
    """Keep a glance at each box, by which a repeat of this frame will be known."""
    patch = scratches[0].patch[LUMA]
    for i, box in enumerate(boxes):
        glance(picture, scratches[0], box, box.x, box.y)
        for row in range(GLANCE_SIDE):
            for column in range(0, GLANCE_SIDE, LANES):
                store(glances[i], row * GLANCE_SIDE + column, load(patch, row * PATCH_STRIDE + column))
