"""Colour: a fixed palette that every object shares, and each object's odds of owning a colour.

A colour is a number below COLOURS: 16 levels each of Y, Cb and Cr.
"""

import numpy as np

from spot.tracking._native.compiling import kernel
from spot.tracking._native.simd import (
    LANES,
    Vector,
    gather_bytes,
    gather_triples,
    load,
    magnitude,
    minimum,
    pack,
    store,
    whole,
)
from spot.tracking.appearance.sampling import CB, CR, LUMA, from_bgr, picture_size
from spot.tracking.geometry import clamp
from spot.tracking.model import AROUND, COLOURS, INSIDE, OWNERSHIP, PATCH_STRIDE, Box, Picture, Scratch, Setup

LEVELS = 16
# Most of the world is nearly gray, so chroma levels are narrow there: half of them lie within this of gray.
CHROMA_KNEE = 24.0
PALETTE_WEIGHT = 0.56
# Colours are counted on a grid of this side, of which the box is the middle half.
SURVEY = 32
# A colour seen about this often, or less, is not believed to be the object's.
RARE_COLOUR = 0.35


def palette() -> np.ndarray:
    """Flat (COLOURS, 8): how dark, mid, light, blue, yellow, red and green each colour is, and a zero."""
    y, cb, cr = np.indices((LEVELS,) * 3).reshape(3, -1)
    y, cb, cr = (y - 7.5) / 6, np.tanh((cb - 8) / 4), np.tanh((cr - 8) / 4)
    shares = np.stack([-y, 1 - abs(y), y, cb, -cb, cr, -cr, 0 * y], axis=1)
    return (PALETTE_WEIGHT * shares.clip(0, 1)).astype(np.float32).ravel()


@kernel
def _chroma_level(tint: Vector) -> Vector:
    return whole(8.5 + 7.5 * tint / (magnitude(tint) + CHROMA_KNEE))


@kernel
def sample_colours(
    picture: Picture,
    left: float,
    top: float,
    step_x: float,
    step_y: float,
    rows: int,
    columns: int,
    gain: float,
    scratch: Scratch,
) -> None:
    """Fill scratch.colours with those of rows x columns single pixels, `step` apart, brightened by `gain`."""
    luma, cb, cr, packed = picture
    width, height = picture_size(picture)
    near, far, colours = scratch.near, scratch.far, scratch.colours
    shrink_x, shrink_y = cb.shape[1] / width, cb.shape[0] / height
    for column in range(columns + LANES):
        x = clamp(left + (column + 0.5) * step_x, 0.0, width - (1.5 if packed else 0.5))
        near[column], far[column] = int(x) * (3 if packed else 1), int(x * shrink_x)
    for row in range(rows):
        y = clamp(top + (row + 0.5) * step_y, 0.0, height - 0.5)
        for column in range(0, columns, LANES):
            if packed:
                bgr = gather_triples(luma, int(y), near, column)
                light, blue, red = (
                    from_bgr(bgr, np.int64(LUMA)),
                    from_bgr(bgr, np.int64(CB)),
                    from_bgr(bgr, np.int64(CR)),
                )
            else:
                light = gather_bytes(luma, int(y), near, column)
                blue = gather_bytes(cb, int(y * shrink_y), far, column)
                red = gather_bytes(cr, int(y * shrink_y), far, column)
            levels = whole(minimum(light * (gain * LEVELS / 256), LEVELS - 1))
            levels = levels * LEVELS + _chroma_level((blue - 128) * gain)
            store(colours, row * PATCH_STRIDE + column, levels * LEVELS + _chroma_level((red - 128) * gain))


@kernel
def colour_cells(
    scratch: Scratch,
    setup: Setup,
    ownership: np.ndarray,
    rows: int,
    columns: int,
    out: np.ndarray,
    start: int,
    out_columns: int,
) -> None:
    """Write each cell's last eight channels from its 2 x 2 colours: the palette, and the ownership."""
    colours, shares, channels = scratch.colours, scratch.palette, setup.channels
    last, one, down = pack(0, 0, 0, 0, 0, 0, 0, setup.ownership_weight), np.uint64(1), np.uint64(PATCH_STRIDE)
    for row in range(rows):
        for column in range(columns):
            at = np.uint64(2 * (row * PATCH_STRIDE + column))
            a, b = np.uint32(colours[at]), np.uint32(colours[at + one])
            c, d = np.uint32(colours[at + down]), np.uint32(colours[at + down + one])
            mix = (
                load(shares, a * LANES)
                + load(shares, b * LANES)
                + load(shares, c * LANES)
                + load(shares, d * LANES)
            )
            mix += last * (ownership[a] + ownership[b] + ownership[c] + ownership[d])
            store(out, start + (row * out_columns + column + 1) * channels - LANES, mix * 0.25)


@kernel
def count_colours(picture: Picture, scratch: Scratch, box: Box, counts: np.ndarray, rate: float) -> None:
    """Move the counts of colours inside and around the box towards this frame's, and renew the ownership."""
    inside, around, ownership, colours = counts[INSIDE], counts[AROUND], counts[OWNERSHIP], scratch.colours
    left, top, side = box.x - box.width, box.y - box.height, np.int64(SURVEY)
    step_x, step_y, (width, height) = 2 * box.width / side, 2 * box.height / side, picture_size(picture)
    sample_colours(picture, left, top, step_x, step_y, side, side, 1.0, scratch)
    for at in range(0, COLOURS, LANES):
        # The small constant keeps the counts of colours long unseen from turning denormal, which is slow.
        store(inside, at, load(inside, at) * (1 - rate) + 1e-9)
        store(around, at, load(around, at) * (1 - rate) + 1e-9)
    for row in range(SURVEY):
        y = abs(row + 0.5 - SURVEY / 2) * (4 / SURVEY)
        for column in range(SURVEY):
            x = abs(column + 0.5 - SURVEY / 2) * (4 / SURVEY)
            colour = np.uint32(colours[row * PATCH_STRIDE + column])
            if max(x, y) < 1:
                # The corners of a box are mostly background. These weights have a mean of 1.
                inside[colour] += rate * 2.25 * (1 - x * x) * (1 - y * y)
            elif 0 <= left + (column + 0.5) * step_x < width and 0 <= top + (row + 0.5) * step_y < height:
                # Beyond the border the edge pixels go on, and they may be the object's.
                around[colour] += rate
    for at in range(0, COLOURS, LANES):
        store(ownership, at, load(inside, at) / (load(inside, at) + load(around, at) + RARE_COLOUR))
