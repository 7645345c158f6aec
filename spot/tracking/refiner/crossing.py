"""Settling who is who after two objects have crossed: each is shown the other's box, several times."""

import numpy as np

from spot.tracking._native.compiling import Stage, inlined, kernel
from spot.tracking.geometry import extent_of, overlap
from spot.tracking.model import (
    NONE,
    PROMPTED_OVERLAP,
    Box,
    Motion,
    Picture,
    Refinement,
    Scratch,
    Setup,
    Visibility,
)
from spot.tracking.neighbours import neighbours_of
from spot.tracking.refiner.asking import Answer
from spot.tracking.refiner.identity import FOOTHOLD, examine, leap, odds_of, unlearn
from spot.tracking.states import LOST, OCCLUDED

# Two boxes cross while their IoU is above the first, and have parted under the second.
CROSSING, PARTED = 0.15, 0.03
# Once they have parted they are compared so many times, so many ticks apart.
COMPARISONS, COMPARE_EVERY = 8, 3


@kernel
def _overlap(boxes: np.ndarray, motions: np.ndarray, i: int, j: int) -> float:
    """Of two objects at their predictions, since a hidden one's box is not yet in its place."""
    dx, dy = motions[i].predicted_x - motions[j].predicted_x, motions[i].predicted_y - motions[j].predicted_y
    return overlap(boxes[j].x + dx, boxes[j].y + dy, boxes[i].width, boxes[i].height, boxes[j])


@kernel
def _partner_to_compare(
    boxes: np.ndarray,
    motions: np.ndarray,
    visibilities: np.ndarray,
    pairs: np.ndarray,
    ranking: np.ndarray,
    refinement: Refinement,
    index: int,
) -> int:
    """Note whom an object is crossing. Returns a detector to compare it with in this frame, or -1."""
    most, partner = CROSSING, -1
    for j in neighbours_of(ranking, index):
        other = boxes[j]
        if j == index or other.owner != j or visibilities[j].state == LOST:
            continue
        shared = _overlap(boxes, motions, index, j)
        if shared - 2 * pairs[PROMPTED_OVERLAP, index, j] > most:
            most, refinement.partner, refinement.comparisons, refinement.swap_gain = (
                shared,
                other.object,
                COMPARISONS,
                0.0,
            )
        if other.object == refinement.partner and shared < PARTED and visibilities[j].state < OCCLUDED:
            partner = j
    is_due = refinement.comparisons > 0 and visibilities[index].age % COMPARE_EVERY == 0
    return partner if is_due and most == CROSSING else -1


@kernel
def _move(box: Box, motion: Motion, refinement: Refinement, visibility: Visibility, answer: Answer) -> None:
    leap(box, refinement, visibility, answer)
    motion.predicted_x, motion.predicted_y = box.x, box.y
    refinement.odds, refinement.comparisons, visibility.missed = odds_of(answer), 0, COMPARISONS


@inlined
def _compare(
    picture: Picture,
    setup: Setup,
    scratch: Scratch,
    nets: tuple,
    boxes: np.ndarray,
    motions: np.ndarray,
    visibilities: np.ndarray,
    refinements: np.ndarray,
    i: int,
    j: int,
) -> bool:
    """Compare `i` with `j`, which is seen, and swap the two if they have fitted better that way round."""
    a, b, is_seen = refinements[i], refinements[j], visibilities[i].state < OCCLUDED
    x, y, _, _ = extent_of(boxes[j], b)
    mine = theirs = examine(picture, scratch, boxes[i], a, nets[0], x, y, np.int64(0))
    gain = odds_of(mine) - b.odds
    x, y = (boxes[i].x, boxes[i].y) if is_seen else (motions[i].predicted_x, motions[i].predicted_y)
    if is_seen:
        theirs = examine(picture, scratch, boxes[j], b, nets[1], x, y, np.int64(0))
        gain += odds_of(theirs) - a.odds
    a.comparisons, a.swap_gain = a.comparisons - 1, a.swap_gain + max(-2.0, min(gain, 2.0))
    if a.swap_gain < setup.gain_to_swap or odds_of(mine) < setup.odds_to_return:
        return False
    one, other = motions[i], motions[j]
    one.velocity_x, other.velocity_x = other.velocity_x, one.velocity_x
    one.velocity_y, other.velocity_y = other.velocity_y, one.velocity_y
    _move(boxes[i], one, a, visibilities[i], mine)
    _move(boxes[j], other, b, visibilities[j], theirs if is_seen else Answer(x, y, 0.0, 0.0, 0.0, 0.0, 0.0))
    b.found = is_seen
    return True


@Stage
def settle(
    picture: Picture,
    setups: np.ndarray,
    scenes: np.ndarray,
    scratches: np.ndarray,
    grids: np.ndarray,
    pairs: np.ndarray,
    ranking: np.ndarray,
    positions: np.ndarray,
    layers: np.ndarray,
    weights: np.ndarray,
    memories: np.ndarray,
    activations: np.ndarray,
    templates: np.ndarray,
    evidence: np.ndarray,
    motions: np.ndarray,
    visibilities: np.ndarray,
    refinements: np.ndarray,
    boxes: np.ndarray,
) -> None:
    """Compare the objects that have crossed and parted, and swap those that were confused."""
    setup, maps = setups[0], activations[0]
    for i, box in enumerate(boxes):
        if setup.structure == NONE or not setup.occlusion or box.owner != i or visibilities[i].state == LOST:
            continue
        j = _partner_to_compare(boxes, motions, visibilities, pairs, ranking, refinements[i], i)
        if j < 0 or not scenes[0].tick:
            continue
        nets = (layers, weights, memories[i], maps), (layers, weights, memories[j], maps)
        if _compare(picture, setup, scratches[0], nets, boxes, motions, visibilities, refinements, i, j):
            for k in (i, j):
                evidence[k, positions[k]] = FOOTHOLD
                unlearn(setup, grids[k], templates[k])
