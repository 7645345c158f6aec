"""Choosing all positions at once: evidence, motion and springs, with no two objects in one place."""

import numpy as np

from spot.tracking._native.compiling import Stage, kernel
from spot.tracking._native.simd import LANES, load, maximum, store
from spot.tracking.geometry import centre_of, clamp, overlap
from spot.tracking.inference import maximise
from spot.tracking.model import BY_PLACE, NONE, PROMPTED_OVERLAP, ROOT, VARIANCE, Grid, Setup
from spot.tracking.motion import prior_cost, prior_cost_of, prior_variance
from spot.tracking.neighbours import neighbours_of

# The evidence with which a seen and a hidden object may take a place from another.
SEEN_CLAIM, HIDDEN_CLAIM = 0.38, 0.6
# An object that has still chosen another's place after so many rounds is left there without evidence.
EXCLUSION_ROUNDS = 3


@kernel
def vertex(before: float, at: float, after: float) -> float:
    """Where the parabola through three values peaks, within half a step of the middle one."""
    bend = 2 * at - before - after
    return clamp(0.5 * (after - before) / bend, -0.5, 0.5) if bend > 1e-9 else 0.0


@kernel
def _peak(grid: Grid, evidence: np.ndarray, at: int) -> tuple[float, float]:
    """The place between cells at which the evidence round a position peaks."""
    (x, y), columns = centre_of(grid, at), grid.map_columns
    if 0 < at % columns < columns - 1:
        x += grid.cell_width * vertex(evidence[at - 1], evidence[at], evidence[at + 1])
    if 0 < at // columns < grid.map_rows - 1:
        y += grid.cell_height * vertex(evidence[at - columns], evidence[at], evidence[at + columns])
    return x, y


@kernel
def allowed_overlap(setup: Setup, pairs: np.ndarray, i: int, j: int) -> float:
    return max(setup.clash, 1.5 * pairs[PROMPTED_OVERLAP, i, j])


@kernel
def _exclude(
    setup: Setup,
    boxes: np.ndarray,
    grids: np.ndarray,
    visibilities: np.ndarray,
    pairs: np.ndarray,
    positions: np.ndarray,
    ranking: np.ndarray,
    claims: np.ndarray,
    evidence: np.ndarray,
) -> bool:
    """Where two objects have chosen one place, erase it from the evidence of the weaker claimant."""
    erased = False
    for i, a in enumerate(boxes):
        if claims[i] == -np.inf:
            continue
        # A hidden object may have been looked for far from its neighbours.
        for j in ranking[BY_PLACE] if visibilities[i].unseen else neighbours_of(ranking, i):
            b = boxes[j]
            if claims[j] < claims[i] or (claims[j] == claims[i] and j >= i) or a.owner == b.owner:
                continue
            allowed = allowed_overlap(setup, pairs, i, j)
            needed = HIDDEN_CLAIM if visibilities[j].unseen else SEEN_CLAIM
            if overlap(a.x, a.y, a.width, a.height, b) <= allowed or evidence[j, positions[j]] < needed:
                continue
            erased = True
            for position in range(grids[i].map_rows * grids[i].map_columns):
                x, y = centre_of(grids[i], position)
                if overlap(x, y, a.width, a.height, b) > allowed:
                    evidence[i, position] = min(evidence[i, position], 0)
    return erased


@Stage
def locate(
    setups: np.ndarray,
    scenes: np.ndarray,
    boxes: np.ndarray,
    grids: np.ndarray,
    motions: np.ndarray,
    refinements: np.ndarray,
    visibilities: np.ndarray,
    pairs: np.ndarray,
    springs: np.ndarray,
    order: np.ndarray,
    ranking: np.ndarray,
    evidence: np.ndarray,
    beliefs: np.ndarray,
    hull: np.ndarray,
    across: np.ndarray,
    merits: np.ndarray,
    positions: np.ndarray,
    prior_weight: float,
    evidence_floor: float,
) -> None:
    """Set the `positions` to the best configuration, and move the boxes there."""
    setup, variances = setups[0], pairs[VARIANCE]
    for _ in range(EXCLUSION_ROUNDS):
        beliefs[len(boxes), : grids[ROOT].map_rows * grids[ROOT].map_columns] = 0
        for i, box in enumerate(boxes):
            grid, motion, columns = grids[i], motions[i], grids[i].map_columns
            spread = prior_variance(setup, box, visibilities[i], variances[i, i])
            for column in range(columns):
                offset = grid.map_x + column * grid.cell_width - motion.predicted_x
                across[column] = prior_weight * prior_cost(offset, spread)
            for row in range(grid.map_rows):
                down = prior_weight * prior_cost(
                    grid.map_y + row * grid.cell_height - motion.predicted_y, spread
                )
                for column in range(0, columns, LANES):
                    at = row * columns + column
                    store(
                        beliefs[i],
                        at,
                        maximum(load(evidence[i], at), evidence_floor) - load(across, column) - down,
                    )
        maximise(grids, springs, order, beliefs, setup.spring_limit, hull, positions)
        if setup.structure == NONE or not setup.occlusion:
            break
        for i, box in enumerate(boxes):
            merits[i], visibility = -np.inf, visibilities[i]
            if not visibility.paused and evidence[i, positions[i]] > setup.evidence_floor:
                if not visibility.resting:
                    box.x, box.y = centre_of(grids[i], positions[i])
                cost = prior_cost_of(setup, box, motions[i], visibility, variances[i, i])
                # An object that was hidden never drives out one that was seen.
                merits[i] = evidence[i, positions[i]] - setup.prior_weight * cost - (visibility.unseen > 0)
                merits[i] += setup.odds_merit * refinements[i].recent_odds
        if not _exclude(setup, boxes, grids, visibilities, pairs, positions, ranking, merits, evidence):
            break
    for i, box in enumerate(boxes):
        if grids[i].map_columns and not visibilities[i].resting:
            at = positions[i]
            box.x, box.y = _peak(grids[i], evidence[i], at) if setup.interpolate else centre_of(grids[i], at)
    if grids[ROOT].map_columns:
        scenes[0].root_x, scenes[0].root_y = centre_of(grids[ROOT], positions[ROOT])
