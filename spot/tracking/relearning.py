"""Two cases in which the prompt no longer describes its object, which is then learned afresh from its box.

A prompt at the picture's border may hold only the part of an object that has come in so far. And the colours
of a whole scene may change at once, as when a camera turns to night vision.
"""

import numpy as np

from spot import boxes as plain
from spot.tracking._native.compiling import Stage
from spot.tracking._native.simd import LANES
from spot.tracking.appearance.colour import RARE_COLOUR, SURVEY
from spot.tracking.geometry import overlap
from spot.tracking.locating import allowed_overlap
from spot.tracking.model import AROUND, INSIDE, MEAN_TEMPLATE, NONE, boxes_of
from spot.tracking.scenery import is_relit
from spot.tracking.states import LOST, OCCLUDED, TRACKED
from spot.tracking.survey import colours_in
from spot.tracking.visibility import ENTRY_GAP
from spot.tracking.workspace import Workspace

# A side within this many pixels of the border is cut by it.
BORDER = 1.5
# Colours have changed if their histogram has less than this in common with the remembered one. The object is
# still there if its gradients correlate with their mean by more than this.
SAME_COLOURS, SAME_SHAPE = 0.35, 0.5


def cut_sides(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """For boxes (n, 4) by corner and size, a bit each for a left, top, right and bottom that is cut."""
    return (abs(_gaps(boxes, size)) < BORDER) @ (1 << np.arange(4))


def _gaps(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.concatenate([boxes[..., :2], size - boxes[..., :2] - boxes[..., 2:]], axis=-1)


def boxes_to_relearn(work: Workspace) -> dict[int, plain.Box]:
    """By detector. `work.reports` must be of this frame."""
    found, visibilities, reports = {}, work.visibilities, work.reports
    entering = (work.boxes["cut"] > 0) & (visibilities["state"] == TRACKED)
    changed = visibilities["changed"] & (visibilities["state"] != LOST)
    changed &= changed.any() and work.config.occlusion and is_relit(work)
    for index in np.flatnonzero(reports["whole"] & (entering | changed)).tolist():
        box = boxes_of(reports[index])
        new = _grown(work, index, box) if entering[index] else None
        new = _recoloured(work, index, box) if new is None and changed[index] else new
        if new is not None and not plain.box_problem(new.tolist(), work.size):
            found[index] = tuple(new.tolist())
    return found


def _grown(work: Workspace, index: int, box: np.ndarray) -> np.ndarray | None:
    """The box with as much of what has come in behind it as has the object's colours."""
    for side, gap in enumerate(_gaps(box, work.size).tolist()):
        axis, is_low = side % 2, side < 2
        if not work.boxes["cut"][index] >> side & 1 or gap < max(2 * BORDER, ENTRY_GAP * box[2 + axis]):
            continue
        strip = box.copy()
        strip[axis], strip[2 + axis] = 0 if is_low else box[axis] + box[2 + axis], gap
        inside, around = work.colours[index, [INSIDE, AROUND]][:, colours_in(work, strip)]
        owned = ((inside - around) / (inside + around + RARE_COLOUR)).mean(axis=axis)
        growth = gap * np.cumsum([0, *(owned[::-1] if is_low else owned)]).argmax() / SURVEY
        if growth < BORDER or gap > box[2 + axis]:
            work.boxes["cut"][index] &= ~(1 << side)
            continue
        box[axis] -= growth * is_low
        box[2 + axis] += growth
        return box
    return None


def _recoloured(work: Workspace, index: int, box: np.ndarray) -> np.ndarray | None:
    """The box where the object's gradients still are, if the colours around it are new."""
    colours = colours_in(work, np.array([*(box[:2] - box[2:] / 2), *(2 * box[2:])])).ravel()
    remembered = work.colours[index, INSIDE] + work.colours[index, AROUND]
    counts = np.bincount(colours, minlength=len(remembered))
    if np.minimum(counts, remembered).sum() > SAME_COLOURS * remembered.sum():
        return None
    match, shift = _best_match(work, index)
    box[:2] += shift
    return (
        box if match > SAME_SHAPE and not _is_taken(work, index, *(box[:2] + box[2:] / 2).tolist()) else None
    )


def _best_match(work: Workspace, index: int) -> tuple[float, np.ndarray]:
    """How well the gradients within half a box match the mean template's, and how far from the box."""
    grid, box, gradients = work.grids[index], work.boxes[index], work.channels - LANES * work.config.colour
    shape = grid["rows"], grid["columns"], work.channels
    size = grid["map_rows"] + shape[0] - 1, grid["map_columns"] + shape[1] - 1, work.channels
    xs = grid["map_x"] + np.arange(grid["map_columns"]) * grid["cell_width"] - box["x"]
    ys = grid["map_y"] + np.arange(grid["map_rows"]) * grid["cell_height"] - box["y"]
    rows, columns = np.nonzero(np.outer(abs(ys) <= box["height"] / 2, abs(xs) <= box["width"] / 2))
    if not len(rows):
        return 0.0, np.zeros(2)
    window = work.features[grid["start"] :][: np.prod(size)].reshape(size)
    patches = np.lib.stride_tricks.sliding_window_view(window, shape)[rows, columns, 0]
    cells = np.concatenate(
        [work.templates[index, MEAN_TEMPLATE, : np.prod(shape)].reshape(1, *shape), patches]
    )
    cells = cells[..., :gradients] - cells[..., :gradients].mean(axis=(1, 2), keepdims=True)
    cells = cells.reshape(len(cells), -1) / np.sqrt((cells * cells).sum(axis=(1, 2, 3)) + 1e-4)[:, None]
    matches = (cells[1:] * cells[0]).sum(axis=1)
    # The best few places together give one between cells.
    weights = np.exp(10 * (matches - matches.max()))
    return float(matches.max()), np.average([xs[columns], ys[rows]], axis=1, weights=weights)


@Stage
def _is_taken(
    setups: np.ndarray,
    boxes: np.ndarray,
    visibilities: np.ndarray,
    pairs: np.ndarray,
    index: int,
    x: float,
    y: float,
) -> bool:
    """Whether a detector's box, moved to (x, y), would clash with another object that is seen."""
    setup, box = setups[0], boxes[index]
    for j, other in enumerate(boxes):
        is_rival = setup.structure != NONE and other.owner != box.owner and visibilities[j].state < OCCLUDED
        if is_rival and overlap(x, y, box.width, box.height, other) > allowed_overlap(setup, pairs, index, j):
            return True
    return False
