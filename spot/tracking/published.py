"""What is particular to the published method: one map of the whole frame, the joint update, and parts."""

import math

import numpy as np

from spot import boxes as plain
from spot.tracking import locating, structure
from spot.tracking._native.compiling import Stage, kernel
from spot.tracking._native.simd import LANES
from spot.tracking.appearance import svm
from spot.tracking.appearance.features import describe
from spot.tracking.appearance.sampling import picture_size
from spot.tracking.appearance.shape import MIN_ZOOM
from spot.tracking.crew import Crew
from spot.tracking.geometry import centre_of
from spot.tracking.inference import maximise
from spot.tracking.model import NO_PARENT, OWNERSHIP, ROOT, STAR, WEIGHTS, Grid, Picture, Spring
from spot.tracking.workspace import Workspace

# The paper asks for first negatives with little or no overlap.
NEGATIVE_OVERLAP = 0.1
# Cells that the shared map reaches past the frame, so that a box may lie partly outside.
FRAME_MARGIN = 2
PART_SIDE, MAX_PART_OVERLAP = 0.4, 0.5


def find(work: Workspace, crew: Crew) -> None:
    """Move every box to its place in the configuration that maximises Eq. 1. There is no motion prior."""
    if work.config.springs == "learned":
        structure.link(work)
    search(work, 0)
    locating.locate(work, 0.0, -1e30)


def template_grids(work: Workspace, width: np.ndarray, height: np.ndarray) -> dict[str, np.ndarray]:
    """The cells for new boxes of these sides."""
    cell = work.setups["cell"][0] * work.scenes["zoom"][0]
    columns = np.rint(width.clip(max=work.size[0]) / cell).clip(1)
    rows = np.rint(height.clip(max=work.size[1]) / cell).clip(1)
    return {"rows": rows, "columns": columns, "cell_width": cell, "cell_height": cell}


def allot_maps(work: Workspace) -> None:
    """Make room for the map at the least zoom, and a hair more, since the cells get there by roundings."""
    cell = work.setups["cell"][0] * (0.99 * MIN_ZOOM if work.config.size == "pyramid" else 1)
    rows, columns = _frame_cells.py_func(work.grids, *work.size, cell, cell)
    work.allot_maps(rows, columns, rows * columns * work.channels)


@kernel
def _frame_cells(
    grids: np.ndarray, width: int, height: int, cell_width: float, cell_height: float
) -> tuple[int, int]:
    """The shared map's rows and columns. The largest template still gets a vector's width of lattice."""
    rows, columns = (
        math.ceil(height / cell_height) + 2 * FRAME_MARGIN,
        math.ceil(width / cell_width) + 2 * FRAME_MARGIN,
    )
    for grid in grids:
        rows, columns = max(rows, grid["rows"] + LANES), max(columns, grid["columns"] + LANES)
    return rows, columns


@kernel
def _place_in_frame(grid: Grid, rows: int, columns: int) -> None:
    grid.map_rows, grid.map_columns = rows - grid.rows + 1, columns - grid.columns + 1
    grid.map_x = (grid.columns / 2 - FRAME_MARGIN) * grid.cell_width
    grid.map_y = (grid.rows / 2 - FRAME_MARGIN) * grid.cell_height


@Stage
def search(
    picture: Picture,
    setups: np.ndarray,
    scratches: np.ndarray,
    visibilities: np.ndarray,
    templates: np.ndarray,
    colours: np.ndarray,
    appearances: np.ndarray,
    grids: np.ndarray,
    features: np.ndarray,
    responses: np.ndarray,
    evidence: np.ndarray,
    first: int,
) -> None:
    """Describe the frame, and give the detectors from `first` on their responses and evidence on it."""
    setup, root, (width, height) = setups[0], grids[ROOT], picture_size(picture)
    rows, columns = _frame_cells(grids, width, height, grids[0].cell_width, grids[0].cell_height)
    if setup.structure == STAR:
        root.cell_width, root.cell_height = grids[0].cell_width, grids[0].cell_height
        _place_in_frame(root, rows - 1, columns - 1)
    # Every lattice covers the same cells. The map is shared, so no object counts colours as its own.
    _place_in_frame(grids[first], rows, columns)
    describe(picture, setup, scratches[0], colours[first, OWNERSHIP], grids[first], features)
    for i in range(first, len(appearances)):
        grid, appearance = grids[i], appearances[i]
        grid.map_rows = grid.map_columns = 0
        if not visibilities[i].paused:
            _place_in_frame(grid, rows, columns)
            appearance.background = svm.respond(setup, grid, features, templates[i, WEIGHTS], responses[i])[0]
            svm.set_evidence(grid, responses[i], appearance.background, 1.0, evidence[i])


@kernel
def _rival_strain(grids: np.ndarray, rivals: np.ndarray, spring: Spring, index: int) -> tuple[float, float]:
    x, y = centre_of(grids[index], rivals[index])
    parent_x, parent_y = centre_of(grids[spring.parent], rivals[spring.parent])
    return x - parent_x - spring.rest_x, y - parent_y - spring.rest_y


@kernel
def _learns(spring: Spring, appearances: np.ndarray) -> bool:
    """A spring learns only if both its ends do."""
    return spring.parent == ROOT or (
        spring.parent != NO_PARENT and appearances[spring.parent].example_weight > 0
    )


@Stage
def update_jointly(
    setups: np.ndarray,
    scenes: np.ndarray,
    boxes: np.ndarray,
    grids: np.ndarray,
    appearances: np.ndarray,
    features: np.ndarray,
    responses: np.ndarray,
    order: np.ndarray,
    beliefs: np.ndarray,
    hull: np.ndarray,
    across: np.ndarray,
    rivals: np.ndarray,
    templates: np.ndarray,
    springs: np.ndarray,
) -> None:
    """Eq. 3 to 5: one step for all weights and springs, away from `rivals`, which becomes C*."""
    setup, loss, squared = setups[0], 0.0, 0.0
    beliefs[len(boxes), : grids[ROOT].map_rows * grids[ROOT].map_columns] = 1
    for i, box in enumerate(boxes):
        svm.augment(box, grids[i], responses[i], across, beliefs[i])
    maximise(grids, springs, order, beliefs, setup.spring_limit, hull, rivals)
    for i, box in enumerate(boxes):
        if appearances[i].example_weight == 0:
            continue
        spring = springs[i]
        own_loss, own_squared = svm.gradient_at(setup, box, grids[i], features, templates[i], rivals[i])
        if _learns(spring, appearances):
            x, y = structure.strain(scenes[0], boxes, spring, i)
            rival_x, rival_y = _rival_strain(grids, rivals, spring, i)
            own_loss -= spring.stiffness * (rival_x**2 + rival_y**2 - x**2 - y**2)
            own_squared += (2 * spring.stiffness) ** 2 * ((rival_x - x) ** 2 + (rival_y - y) ** 2)
        loss, squared = loss + own_loss, squared + own_squared
    step = svm.step_size(setup, loss, squared)
    for i, appearance in enumerate(appearances):
        if appearance.example_weight == 0:
            continue
        spring = springs[i]
        svm.descend(setup, grids[i], appearance, templates[i], step, 0.0)
        if _learns(spring, appearances):
            x, y = structure.strain(scenes[0], boxes, spring, i)
            rival_x, rival_y = _rival_strain(grids, rivals, spring, i)
            spring.rest_x -= step * 2 * spring.stiffness * (rival_x - x)
            spring.rest_y -= step * 2 * spring.stiffness * (rival_y - y)


def place_parts(box: np.void, grid: np.void, weights: np.ndarray, count: int) -> list[plain.Box]:
    """Eq. 7: up to `count` boxes where the `weights` (rows, columns, channels) are most positive."""
    energy = (weights.clip(0) ** 2).sum(axis=2)
    rows, columns = (max(1, round(PART_SIDE * cells)) for cells in energy.shape)
    sums = np.lib.stride_tricks.sliding_window_view(energy, (rows, columns)).sum(axis=(2, 3))
    width, height = PART_SIDE * box["width"], PART_SIDE * box["height"]
    xs = (np.arange(sums.shape[1]) + (columns - energy.shape[1]) / 2) * grid["cell_width"]
    ys = (np.arange(sums.shape[0]) + (rows - energy.shape[0]) / 2) * grid["cell_height"]
    parts: list[plain.Box] = []
    while len(parts) < count and sums.max() >= 0:
        row, column = np.unravel_index(sums.argmax(), sums.shape)
        parts.append((box["x"] + xs[column] - width / 2, box["y"] + ys[row] - height / 2, width, height))
        shared = np.outer(
            (1 - abs(ys - ys[row]) / height).clip(0), (1 - abs(xs - xs[column]) / width).clip(0)
        )
        sums[shared > MAX_PART_OVERLAP] = -1
    return parts
