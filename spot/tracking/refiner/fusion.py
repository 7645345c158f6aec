"""When the refiner is asked, and how its answers move an object's extent and then its detector.

The extent, which is what gets reported, follows the answers closely. The detector's box follows the extent
slowly, so that its template stays aligned from one frame to the next.
"""

import math

import numpy as np

from spot.tracking._native.compiling import Stage, inlined, kernel
from spot.tracking.appearance.shape import resize
from spot.tracking.geometry import centre_of, clamp, extent_of, overlap, ramp
from spot.tracking.inference import best_position
from spot.tracking.model import (
    NONE,
    PROMPTED_OVERLAP,
    Box,
    Grid,
    Picture,
    Refinement,
    Setup,
)
from spot.tracking.neighbours import neighbours_of
from spot.tracking.refiner import identity
from spot.tracking.refiner.asking import Answer, ask
from spot.tracking.refiner.identity import (
    FOOTHOLD,
    PROMISING,
    Crowd,
    is_vacant,
    odds_needed,
    odds_of,
    verdict_of,
)
from spot.tracking.states import LOST, OCCLUDED, TRACKED

# Doubt is how far the evidence falls short of 1. Above this, an object that has only just been hidden is
# looked for in so many other places, for so many frames.
DOUBTFUL, PROBES, PROBE_FRAMES = 0.45, 3, 16
# Probes turn by this angle, so that no two coincide, and move outwards at this rate.
GOLDEN_ANGLE, PROBE_GROWTH = 2.4, 0.2
# With less doubt than this, the detector's best place in a far window is examined, and else its middle.
FAR_DOUBT = 0.6
# A verdict that falls by this much at once is a sign that something has changed.
VERDICT_FALL = 0.15
# The rates of the recent odds and of the sure sides, and that at which a hidden object returns to those.
RECENT_RATE, SURE_RATE, RESTORING = 0.25, 0.15, 0.3
# The refiner may take two objects for one. Its trust falls as they overlap, until this IoU.
CROWDED = 0.25
# An object that is seen this many sizes from its prediction must show its right to the place.
JUMP = 0.7


@inlined
def _probe_place(
    box: Box, grid: Grid, evidence: np.ndarray, number: int, reach: float
) -> tuple[float, float]:
    """A frame's first probe goes to the detector's best place, if that is elsewhere; others circle."""
    x, y = centre_of(grid, best_position(evidence, grid, 0.0, 0.0, 0.0, 0.0)[0])
    if number % PROBES == 0 and overlap(x, y, box.width, box.height, box) < 0.4:
        return x, y
    angle = GOLDEN_ANGLE * number
    return box.x + reach * box.width * math.cos(angle), box.y + reach * box.height * math.sin(angle)


@kernel
def _note(refinement: Refinement, answer: Answer) -> None:
    refinement.quality, refinement.presence, refinement.odds = (
        answer.quality,
        answer.presence,
        odds_of(answer),
    )


@kernel
def _room(setup: Setup, crowd: Crowd, ranking: np.ndarray, box: Box, index: int) -> float:
    """1 for a box that is clear of all others, and less the more it overlaps one."""
    (boxes, _, visibilities, _, pairs), most = crowd, 0.0
    for j in neighbours_of(ranking, index):
        if setup.structure != NONE and boxes[j].owner != index and visibilities[j].state != LOST:
            shared = overlap(box.x, box.y, box.width, box.height, boxes[j])
            most = max(most, shared - pairs[PROMPTED_OVERLAP, index, j])
    return 1 - setup.crowd_distrust * ramp(most, 0.0, CROWDED)


@kernel
def _fuse(setup: Setup, box: Box, refinement: Refinement, answer: Answer, doubt: float, room: float) -> None:
    x, y, width, height = extent_of(box, refinement)
    refinement.recent_odds += RECENT_RATE * (refinement.odds - refinement.recent_odds)
    rate = SURE_RATE * (1 - doubt) ** 2 * (refinement.odds > setup.sure_odds)
    refinement.sure_width += rate * (width - refinement.sure_width)
    refinement.sure_height += rate * (height - refinement.sure_height)
    trust = room * ramp(verdict_of(answer), setup.trust_above - setup.trust_width, setup.trust_above)
    shift_x, shift_y = trust * (answer.x - x) / box.width, trust * (answer.y - y) / box.height
    stretch_x, stretch_y = trust * answer.stretch_x, trust * answer.stretch_y
    refinement.change = abs(shift_x) + abs(shift_y) + (abs(stretch_x) + abs(stretch_y)) / 2
    refinement.stretch_x = clamp(refinement.stretch_x + setup.side_gain * stretch_x, -1.0, 1.0)
    refinement.stretch_y = clamp(refinement.stretch_y + setup.side_gain * stretch_y, -1.0, 1.0)
    shift_x = refinement.shift_x + setup.centre_gain * shift_x
    shift_y = refinement.shift_y + setup.centre_gain * shift_y
    share = min(1.0, setup.centre_adoption + setup.doubt_adoption * doubt)
    box.x, box.y = box.x + share * shift_x * box.width, box.y + share * shift_y * box.height
    refinement.shift_x, refinement.shift_y = (1 - share) * shift_x, (1 - share) * shift_y


@Stage
def refine(
    picture: Picture,
    setups: np.ndarray,
    scratches: np.ndarray,
    grids: np.ndarray,
    motions: np.ndarray,
    ranking: np.ndarray,
    positions: np.ndarray,
    layers: np.ndarray,
    weights: np.ndarray,
    memories: np.ndarray,
    activations: np.ndarray,
    templates: np.ndarray,
    visibilities: np.ndarray,
    evidence: np.ndarray,
    refinements: np.ndarray,
    boxes: np.ndarray,
    crowd: Crowd,
    lane: int,
    lanes: int,
) -> None:
    """Ask about each object that needs it, first far away and then at its box, and move it accordingly."""
    setup, scratch = setups[0], scratches[lane]
    for i in range(lane, len(boxes), lanes):
        box, refinement, visibility, motion, at = (
            boxes[i],
            refinements[i],
            visibilities[i],
            motions[i],
            positions[i],
        )
        visibility.changed = refinement.found = False
        if visibility.paused or box.owner != i:
            continue
        doubt, net = clamp(1 - evidence[i, at], 0.0, 1.0), (layers, weights, memories[i], activations[lane])
        is_hidden = visibility.state >= OCCLUDED
        if visibility.elsewhere or visibility.state == LOST:
            x, y = (box.x, box.y) if is_hidden and doubt < FAR_DOUBT else (motion.search_x, motion.search_y)
            answer = identity.examine(picture, scratch, box, refinement, net, x, y, visibility.searches // 3)
            if identity.consider(setup, crowd, i, refinement, answer):
                identity.leap(box, refinement, visibility, answer)
                evidence[i, at] = max(evidence[i, at], FOOTHOLD)
                identity.unlearn(setup, grids[i], templates[i])
            if refinement.found or not visibility.elsewhere:
                _note(refinement, answer)
            if refinement.found or is_hidden:
                continue

        refinement.need += (
            setup.base_need + setup.change_need * refinement.change + setup.doubt_need * doubt**2
        )
        if visibility.resting or (refinement.need < 1 and not is_hidden):
            continue
        refinement.need, (x, y, width, height) = 0, extent_of(box, refinement)
        best = answer = ask(picture, scratch, refinement, net, x, y, width, height)
        if verdict_of(answer) < setup.probe_below and doubt > DOUBTFUL and visibility.unseen < PROBE_FRAMES:
            reach = setup.probe_reach * math.sqrt(1 + PROBE_GROWTH * visibility.unseen)
            for number in range(PROBES * visibility.age, PROBES * (visibility.age + 1)):
                probe_x, probe_y = _probe_place(box, grids[i], evidence[i], number, reach)
                other = ask(picture, scratch, refinement, net, probe_x, probe_y, width, height)
                is_better = verdict_of(other) > verdict_of(best)
                if is_better and is_vacant(setup, crowd, i, other):
                    best = other
        if verdict_of(best) > max(verdict_of(answer), PROMISING):
            best = ask(picture, scratch, refinement, net, best.x, best.y, width, height)
            is_better = verdict_of(best) > max(setup.probe_above, verdict_of(answer))
            if is_better and is_vacant(setup, crowd, i, best):
                answer, box.x, box.y = best, box.x + best.x - x, box.y + best.y - y
                evidence[i, at] = max(evidence[i, at], FOOTHOLD)
        visibility.changed = verdict_of(answer) < refinement.quality * refinement.presence - VERDICT_FALL
        _note(refinement, answer)
        has_jumped = identity.sizes_away(box, motion, answer) > JUMP
        is_enough = refinement.odds > odds_needed(setup, box, motion, refinement, visibility, answer)
        is_barred = (is_hidden or has_jumped) and not is_vacant(setup, crowd, i, answer)
        if is_barred or (is_hidden and has_jumped and not is_enough):
            evidence[i, at] = 0
        if evidence[i, at] > 0:
            refinement.found = is_enough
            _fuse(setup, box, refinement, answer, doubt, _room(setup, crowd, ranking, box, i))


@Stage
def adopt_sides(
    picture: Picture,
    setups: np.ndarray,
    visibilities: np.ndarray,
    refinements: np.ndarray,
    boxes: np.ndarray,
    grids: np.ndarray,
) -> None:
    """Let each detector's sides follow the extent, once it has learned from this frame's lattice."""
    share = setups[0].side_adoption
    for i, box in enumerate(boxes):
        refinement = refinements[i]
        across, down = math.exp(share * refinement.stretch_x), math.exp(share * refinement.stretch_y)
        if visibilities[i].state != TRACKED:
            # While it was disappearing, its box shrank to what was left of it.
            across = (refinement.sure_width / box.width) ** RESTORING
            down = (refinement.sure_height / box.height) ** RESTORING
        if box.owner == i:
            resize(picture, box, grids[i], across, down)
        refinement.stretch_x *= 1 - share
        refinement.stretch_y *= 1 - share
