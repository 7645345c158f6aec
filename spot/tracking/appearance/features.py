"""The feature map phi of any rectangle of a picture, and the linear algebra of templates on it.

A map is a flat float32 array in the order (row, column, channel). A template is a small map.
"""

import math

import numpy as np

from spot.tracking._native.compiling import inlined, kernel
from spot.tracking._native.simd import (
    LANES,
    load,
    multiply_add,
    root,
    spread,
    store,
    total,
    totals,
    where_less,
)
from spot.tracking.appearance.colour import colour_cells, sample_colours
from spot.tracking.appearance.hog import RING, normalise, patch_side, vote
from spot.tracking.appearance.sampling import sample_channel
from spot.tracking.config import Config
from spot.tracking.model import PATCH_SIDE, PATCH_STRIDE, Box, Grid, Picture, Scratch, Setup


def channel_count(config: Config) -> int:
    """The length of a cell's features, in whole vectors: HOG, and then colour."""
    return (40 if config.features == "dalal-triggs" else 32) + LANES * config.colour


@kernel
def template_length(setup: Setup, grid: Grid) -> int:
    return grid.rows * grid.columns * setup.channels


@kernel
def _develop(scratch: Scratch, setup: Setup, rows: int, columns: int) -> None:
    """Turn the patch into the channels whose gradients are wanted: RGB for colour, square roots for gamma."""
    patch = scratch.patch
    for row in range(rows):
        for at in range(row * PATCH_STRIDE, row * PATCH_STRIDE + columns, LANES):
            if setup.gradient_channels == 3:
                luma, cb, cr = (
                    (load(patch[0], at) - 16) * 1.164,
                    load(patch[1], at) - 128,
                    load(patch[2], at) - 128,
                )
                store(patch[0], at, luma + 1.596 * cr)
                store(patch[1], at, luma - 0.392 * cb - 0.813 * cr)
                store(patch[2], at, luma + 2.017 * cb)
            for channel in range(setup.gradient_channels if setup.gamma else 0):
                value = load(patch[channel], at)
                store(patch[channel], at, root(where_less(value, 0, 0, value) * 255))


@kernel
def describe_cells(
    picture: Picture,
    setup: Setup,
    scratch: Scratch,
    ownership: np.ndarray,
    left: float,
    top: float,
    cell_width: float,
    cell_height: float,
    rows: int,
    columns: int,
    out: np.ndarray,
) -> None:
    """Write the map of rows x columns cells whose top left corner is at (left, top), in pixels.

    Large maps are made in tiles, so that the work stays in the cache and needs no memory beyond `scratch`.
    """
    cell = setup.cell
    tile = (PATCH_SIDE - patch_side(np.int64(0), cell)) // cell
    step_x, step_y = cell_width / cell, cell_height / cell
    margin = (RING + 0.5) * cell + 1
    for row in range(0, rows, tile):
        for column in range(0, columns, tile):
            high, wide = min(tile, rows - row), min(tile, columns - column)
            x, y = left + column * cell_width, top + row * cell_height
            lines, samples = patch_side(high, cell), patch_side(wide, cell)
            for channel in range(setup.gradient_channels):
                patch_x, patch_y = x - margin * step_x, y - margin * step_y
                sample_channel(picture, channel, patch_x, patch_y, step_x, step_y, lines, samples, scratch)
            if setup.gradient_channels == 3 or setup.gamma:
                _develop(scratch, setup, lines, samples)
            vote(scratch, setup.gradient_channels, high + 2 * RING, wide + 2 * RING, cell)
            start = (row * columns + column) * setup.channels
            normalise(scratch, setup, high, wide, out, start, columns)
            if setup.colour:
                sample_colours(
                    picture, x, y, cell_width / 2, cell_height / 2, 2 * high, 2 * wide, 1.0, scratch
                )
                colour_cells(scratch, setup, ownership, high, wide, out, start, columns)


@inlined
def describe(
    picture: Picture, setup: Setup, scratch: Scratch, ownership: np.ndarray, grid: Grid, out: np.ndarray
) -> int:
    """The map of all the cells that a template covers at the positions of its lattice. Returns its length."""
    width, height = grid.cell_width, grid.cell_height
    left, top = grid.map_x - grid.columns / 2 * width, grid.map_y - grid.rows / 2 * height
    rows, columns = grid.map_rows + grid.rows - 1, grid.map_columns + grid.columns - 1
    describe_cells(picture, setup, scratch, ownership, left, top, width, height, rows, columns, out)
    return rows * columns * setup.channels


@inlined
def crop(
    picture: Picture,
    setup: Setup,
    scratch: Scratch,
    box: Box,
    grid: Grid,
    ownership: np.ndarray,
    zoom: float,
    out: np.ndarray,
) -> None:
    """The template of a box, or of that box enlarged by `zoom`."""
    width, height = grid.cell_width * zoom, grid.cell_height * zoom
    left, top = box.x - grid.columns / 2 * width, box.y - grid.rows / 2 * height
    if setup.whole_pixels:
        # Beside a map of whole pixels, a positive of blended ones would stand out by its blur.
        left, top = np.rint(left), np.rint(top)
    describe_cells(picture, setup, scratch, ownership, left, top, width, height, grid.rows, grid.columns, out)


@kernel
def correlate(features: np.ndarray, weights: np.ndarray, grid: Grid, channels: int, out: np.ndarray) -> None:
    """The first term of Eq. 1 at every position of the detector's lattice, which is at least 8 wide."""
    length = grid.columns * channels
    stride = (grid.map_columns + grid.columns - 1) * channels
    for row in range(grid.map_rows):
        for block in range(0, grid.map_columns, LANES):
            # Eight positions share each load of the weights. The last block steps back to fit.
            column = min(block, grid.map_columns - LANES)
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = spread(0)
            for line in range(grid.rows):
                start = (row + line) * stride + column * channels
                for offset in range(0, length, LANES):
                    weight, at = load(weights, line * length + offset), start + offset
                    s0 = multiply_add(weight, load(features, at), s0)
                    s1 = multiply_add(weight, load(features, at + channels), s1)
                    s2 = multiply_add(weight, load(features, at + 2 * channels), s2)
                    s3 = multiply_add(weight, load(features, at + 3 * channels), s3)
                    s4 = multiply_add(weight, load(features, at + 4 * channels), s4)
                    s5 = multiply_add(weight, load(features, at + 5 * channels), s5)
                    s6 = multiply_add(weight, load(features, at + 6 * channels), s6)
                    s7 = multiply_add(weight, load(features, at + 7 * channels), s7)
            store(out, row * grid.map_columns + column, totals(s0, s1, s2, s3, s4, s5, s6, s7))


@kernel
def add_patch(out: np.ndarray, features: np.ndarray, grid: Grid, channels: int, position: int) -> None:
    """out += the template-sized patch of `features` at a position of the detector's lattice."""
    length = grid.columns * channels
    stride = (grid.map_columns + grid.columns - 1) * channels
    start = position // grid.map_columns * stride + position % grid.map_columns * channels
    for line in range(grid.rows):
        for offset in range(0, length, LANES):
            at = line * length + offset
            store(out, at, load(out, at) + load(features, start + line * stride + offset))


@kernel
def mix(out: np.ndarray, keep: float, other: np.ndarray, factor: float, length: int) -> None:
    """out = keep * out + factor * other."""
    for at in range(0, length, LANES):
        store(out, at, multiply_add(load(out, at), keep, load(other, at) * factor))


@kernel
def dot(a: np.ndarray, b: np.ndarray, length: int) -> float:
    products = spread(0)
    for at in range(0, length, LANES):
        products = multiply_add(load(a, at), load(b, at), products)
    return float(total(products))


@kernel
def correlation(a: np.ndarray, b: np.ndarray, grid: Grid, channels: int) -> float:
    """The correlation of two of a detector's templates, with each channel less its mean."""
    cells = grid.rows * grid.columns
    ab = aa = bb = spread(0)
    for channel in range(0, channels, LANES):
        sum_a = sum_b = spread(0)
        for at in range(channel, cells * channels, channels):
            x, y = load(a, at), load(b, at)
            sum_a, sum_b = sum_a + x, sum_b + y
            ab, aa, bb = multiply_add(x, y, ab), multiply_add(x, x, aa), multiply_add(y, y, bb)
        ab, aa, bb = ab - sum_a * sum_b / cells, aa - sum_a * sum_a / cells, bb - sum_b * sum_b / cells
    return total(ab) / math.sqrt(max(float(total(aa) * total(bb)), 0.0) + 1e-4)
