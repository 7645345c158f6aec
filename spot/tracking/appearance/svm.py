"""A detector as a structured SVM: its responses, its first solution, and its passive-aggressive steps."""

import numpy as np

from spot.tracking._native.compiling import Stage, kernel
from spot.tracking._native.simd import LANES, largest, load, maximum, spread, store, total
from spot.tracking.appearance.features import add_patch, correlate, dot, mix, template_length
from spot.tracking.geometry import centre_of, overlap
from spot.tracking.inference import best_position
from spot.tracking.model import (
    DIRECTION,
    GRADIENT,
    LONG_TERM_WEIGHTS,
    PA,
    PA1,
    POSITIVE,
    WEIGHTS,
    Appearance,
    Box,
    Grid,
    Setup,
)

NEGATIVES = 50
FIRST_EPOCHS = 8
# A detector scores its training example higher than any later view; the first mean score allows for that.
FIRST_MEAN_SHARE = 0.6
MIN_MEAN_SCORE = 0.05


@kernel
def respond(
    setup: Setup, grid: Grid, features: np.ndarray, weights: np.ndarray, responses: np.ndarray
) -> tuple[float, float]:
    """Fill in the first term of Eq. 1 at each position of the lattice, and return its mean and maximum."""
    correlate(features[grid.start :], weights, grid, setup.channels, responses)
    count = grid.map_rows * grid.map_columns
    store(responses, count, 0)
    sums, best = spread(0), spread(-1e30)
    for at in range(0, count, LANES):
        sums, best = sums + load(responses, at), maximum(best, load(responses, at))
    return total(sums) / count, largest(best)


@kernel
def set_evidence(
    grid: Grid, responses: np.ndarray, background: float, gain: float, evidence: np.ndarray
) -> None:
    for at in range(0, grid.map_rows * grid.map_columns, LANES):
        store(evidence, at, (load(responses, at) - background) * gain)


@kernel
def _shared_side(offset: float, side: float) -> float:
    """The share of its side that a box has in common with itself, moved by `offset`."""
    return max(0.0, 1 - abs(offset) / side)


@kernel
def augment(box: Box, grid: Grid, responses: np.ndarray, across: np.ndarray, out: np.ndarray) -> None:
    """out = response + task loss, for the loss-augmented inference of Eq. 4. The task loss is 1 - IoU."""
    for column in range(grid.map_columns):
        across[column] = _shared_side(grid.map_x + column * grid.cell_width - box.x, box.width)
    for row in range(grid.map_rows):
        down = _shared_side(grid.map_y + row * grid.cell_height - box.y, box.height)
        for column in range(0, grid.map_columns, LANES):
            shared, at = load(across, column) * down, row * grid.map_columns + column
            store(out, at, load(responses, at) + 1 - shared / (2 - shared))


@kernel
def gradient_at(
    setup: Setup, box: Box, grid: Grid, features: np.ndarray, templates: np.ndarray, position: int
) -> tuple[float, float]:
    """Put phi(position) - phi(own box) into GRADIENT (Eq. 3), and the step's tapered DIRECTION beside it.

    Returns:
        The detector's share of the loss, with its term of Eq. 2, and of the squared gradient.
    """
    gradient, direction, channels, taper = (
        templates[GRADIENT],
        templates[DIRECTION],
        setup.channels,
        setup.taper,
    )
    length = template_length(setup, grid)
    mix(gradient, 0.0, templates[POSITIVE], -1.0, length)
    add_patch(gradient, features[grid.start :], grid, channels, position)
    for row in range(grid.rows):
        down = (1 - taper * ((2 * row + 1) / grid.rows - 1) ** 2) / (1 - taper / 3) ** 2
        for column in range(grid.columns):
            weight = down * (1 - taper * ((2 * column + 1) / grid.columns - 1) ** 2)
            start = (row * grid.columns + column) * channels
            for at in range(start, start + channels, LANES):
                store(direction, at, load(gradient, at) * weight)
    x, y = centre_of(grid, position)
    task_loss = 1 - overlap(x, y, box.width, box.height, box)
    return dot(templates[WEIGHTS], gradient, length) + task_loss, dot(gradient, direction, length)


@kernel
def step_size(setup: Setup, loss: float, squared: float) -> float:
    """Crammer et al.'s three rules; the last is Eq. 5."""
    if loss <= 0 or squared <= 1e-9:
        return 0.0
    if setup.step == PA:
        return loss / squared
    if setup.step == PA1:
        return min(setup.aggressiveness, loss / squared)
    return loss / (squared + 0.5 / setup.aggressiveness)


@Stage
def lattice_overlaps(boxes: np.ndarray, grids: np.ndarray, index: int, out: np.ndarray) -> None:
    """The IoU of a detector's box with itself at each position of its lattice."""
    box = boxes[index]
    for position in range(len(out)):
        x, y = centre_of(grids[index], position)
        shared = _shared_side(y - box.y, box.height) * _shared_side(x - box.x, box.width)
        out[position] = shared / (2 - shared)


@Stage
def train(
    setups: np.ndarray,
    boxes: np.ndarray,
    grids: np.ndarray,
    features: np.ndarray,
    appearances: np.ndarray,
    templates: np.ndarray,
    responses: np.ndarray,
    evidence: np.ndarray,
    index: int,
    negatives: np.ndarray,
    duals: np.ndarray,
) -> None:
    """The first weights: the SVM that ranks the box above each negative by its task loss, by dual ascent."""
    setup, grid, appearance, own = setups[0], grids[index], appearances[index], templates[index]
    length, slack = template_length(setup, grid), setup.first_slack
    for _ in range(FIRST_EPOCHS):
        for k, negative in enumerate(negatives):
            loss, squared = gradient_at(setup, boxes[index], grid, features, own, negative)
            dual = duals[k]
            duals[k] = max(0.0, dual + (loss - dual * slack) / (squared + slack))
            mix(own[WEIGHTS], 1.0, own[DIRECTION], dual - duals[k], length)
    mix(own[LONG_TERM_WEIGHTS], 0.0, own[WEIGHTS], 1.0, length)
    appearance.background = respond(setup, grid, features, own[WEIGHTS], responses[index])[0]
    set_evidence(grid, responses[index], appearance.background, 1.0, evidence[index])
    appearance.score = dot(own[WEIGHTS], own[POSITIVE], length) - appearance.background
    appearance.mean_score = appearance.long_term_mean = max(
        FIRST_MEAN_SHARE * appearance.score, MIN_MEAN_SCORE
    )


@kernel
def descend(
    setup: Setup, grid: Grid, appearance: Appearance, own: np.ndarray, step: float, rate: float
) -> None:
    """Step along DIRECTION. The long-term weights follow at `rate`, and pull the weights back."""
    length, weight = template_length(setup, grid), appearance.example_weight
    mix(own[WEIGHTS], 1.0, own[DIRECTION], -step * weight, length)
    mix(own[LONG_TERM_WEIGHTS], 1 - rate * weight, own[WEIGHTS], rate * weight, length)
    mix(own[WEIGHTS], 1 - setup.pull, own[LONG_TERM_WEIGHTS], setup.pull, length)


@Stage
def update_separately(
    setups: np.ndarray,
    scenes: np.ndarray,
    boxes: np.ndarray,
    grids: np.ndarray,
    appearances: np.ndarray,
    visibilities: np.ndarray,
    features: np.ndarray,
    responses: np.ndarray,
    beliefs: np.ndarray,
    across: np.ndarray,
    templates: np.ndarray,
) -> None:
    """A step for each detector that has an example, away from the hardest negative of its own lattice."""
    setup = setups[0]
    for i, box in enumerate(boxes):
        grid, appearance = grids[i], appearances[i]
        if appearance.example_weight > 0 and scenes[0].tick and not visibilities[i].resting:
            augment(box, grid, responses[i], across, beliefs[i])
            negative = best_position(beliefs[i], grid, 0.0, 0.0, 0.0, 0.0)[0]
            loss, squared = gradient_at(setup, box, grid, features, templates[i], negative)
            rate = max(setup.long_term_rate, 1 / (2 + appearance.updates))
            descend(setup, grid, appearance, templates[i], step_size(setup, loss, squared), rate)
