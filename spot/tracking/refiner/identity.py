"""What the refiner says of who is who: whether a hidden object is back, or a doubted one is elsewhere."""

import math

import numpy as np

from spot.tracking._native.compiling import kernel
from spot.tracking.appearance.features import mix, template_length
from spot.tracking.geometry import clamp, overlap, ramp
from spot.tracking.locating import allowed_overlap
from spot.tracking.model import (
    LONG_TERM_WEIGHTS,
    NONE,
    WEIGHTS,
    Box,
    Grid,
    Motion,
    Picture,
    Refinement,
    Scratch,
    Setup,
    Visibility,
)
from spot.tracking.refiner.asking import Answer, ask
from spot.tracking.states import OCCLUDED, TRACKED

# The boxes, motions, visibilities, refinements and pairs of all objects, before any was refined.
Crowd = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]

QUALITY_ODDS, USUAL_QUALITY = 4.5, 0.8
# The network goes mostly by shape. Other colours cost up to these log-odds, between these two tints.
TINT_ODDS, SAME_TINT, OTHER_TINT = 6.0, 45.0, 80.0
# An answer that has this verdict is worth a second look, at its own box.
PROMISING = 0.4
# A place is near within this many sizes of the prediction, and this many more for each tick unseen.
NEAR, NEAR_GROWTH, NEAR_GROWS_FOR = 0.9, 0.02, 75
# An answer that overlaps the box by more than this IoU is no other thing.
ITSELF = 0.05
# An object that was found so many sizes from its prediction moves on to a place with these more log-odds.
LEAP, BETTER = 0.5, 1.2
# The impostors' log-odds fall by this with each place that is examined without meeting one.
FORGETTING = 0.03
# The least evidence with which an object holds a place.
FOOTHOLD = 1e-6


@kernel
def verdict_of(answer: Answer) -> float:
    return answer.quality * answer.presence


@kernel
def odds_of(answer: Answer) -> float:
    """Roughly the log-odds that an answer is the object itself."""
    presence = math.log((answer.presence + 0.004) / (1.004 - answer.presence))
    return (
        presence
        + QUALITY_ODDS * (answer.quality - USUAL_QUALITY)
        - TINT_ODDS * ramp(answer.tint, SAME_TINT, OTHER_TINT)
    )


@kernel
def sizes_away(box: Box, motion: Motion, answer: Answer) -> float:
    squared = (answer.x - motion.predicted_x) ** 2 + (answer.y - motion.predicted_y) ** 2
    return math.sqrt(squared / (box.width * box.height))


@kernel
def odds_needed(
    setup: Setup, box: Box, motion: Motion, refinement: Refinement, visibility: Visibility, answer: Answer
) -> float:
    """To be found: little where the object is expected, and elsewhere more than anything else has had."""
    far = max(setup.odds_to_return, refinement.impostor_odds + setup.impostor_margin)
    near = NEAR + NEAR_GROWTH * min(visibility.unseen, NEAR_GROWS_FOR)
    farness = (
        ramp(sizes_away(box, motion, answer) / near, 0.5, 1.0)
        if visibility.unseen or visibility.elsewhere
        else 0.0
    )
    return setup.odds_to_find + (far - setup.odds_to_find) * farness


@kernel
def is_vacant(setup: Setup, crowd: Crowd, index: int, answer: Answer) -> bool:
    """Whether no other object has a better right to an answer's place.

    One that is seen there has, unless it is in doubt and fits much worse. So has one that is expected
    nearer to it, if that is hidden or has only just come into doubt.
    """
    boxes, motions, visibilities, refinements, pairs = crowd
    box, nearest = boxes[index], min(NEAR, sizes_away(boxes[index], motions[index], answer))
    for j, other in enumerate(boxes):
        if setup.structure == NONE or other.owner == index:
            continue
        is_expected = visibilities[j].state >= OCCLUDED or 0 < visibilities[j].doubted < setup.right_lasts
        if is_expected and sizes_away(other, motions[j], answer) < nearest:
            return False
        shared = overlap(answer.x, answer.y, box.width, box.height, other)
        if visibilities[j].state < OCCLUDED and shared > allowed_overlap(setup, pairs, index, j):
            yields = visibilities[j].doubted and odds_of(answer) > refinements[j].odds + setup.odds_to_leap
            if not (yields and odds_of(answer) > refinements[index].impostor_odds):
                return False
    return True


@kernel
def consider(setup: Setup, crowd: Crowd, index: int, refinement: Refinement, answer: Answer) -> bool:
    """Whether a far answer is the object. If the object is surely elsewhere, note it as an impostor."""
    box, motion, visibility = crowd[0][index], crowd[1][index], crowd[2][index]
    odds, is_seen = odds_of(answer), visibility.state < OCCLUDED
    if not is_vacant(setup, crowd, index, answer):
        return False
    if is_seen and overlap(answer.x, answer.y, box.width, box.height, box) > ITSELF:
        return False
    if is_seen and visibility.doubted == 0:
        # What was found after a leap may itself be the impostor.
        if visibility.largest_leap > LEAP and odds > max(
            refinement.recent_odds + BETTER, refinement.impostor_odds
        ):
            return True
        refinement.impostor_odds = max(refinement.impostor_odds - FORGETTING, odds)
        return False
    least = refinement.recent_odds + setup.odds_to_leap if is_seen else -np.inf
    return odds > max(least, odds_needed(setup, box, motion, refinement, visibility, answer))


@kernel
def leap(box: Box, refinement: Refinement, visibility: Visibility, answer: Answer) -> None:
    """Put the object at an answer of `examine`. It counts as unseen until now, whatever it was following."""
    box.x, box.y, refinement.shift_x, refinement.shift_y = answer.x, answer.y, 0.0, 0.0
    refinement.stretch_x = clamp(answer.stretch_x, -1.0, 1.0)
    refinement.stretch_y = clamp(answer.stretch_y, -1.0, 1.0)
    refinement.recent_odds, refinement.found = odds_of(answer), True
    visibility.unseen, visibility.missed = max(1, visibility.unseen), visibility.doubted
    visibility.state, visibility.doubted = TRACKED, 0


@kernel
def unlearn(setup: Setup, grid: Grid, templates: np.ndarray) -> None:
    """After a leap, what the detector has learned lately may be of something else."""
    mix(templates[WEIGHTS], 0.0, templates[LONG_TERM_WEIGHTS], 1.0, template_length(setup, grid))


@kernel
def examine(
    picture: Picture,
    scratch: Scratch,
    box: Box,
    refinement: Refinement,
    net: tuple,
    x: float,
    y: float,
    turn: int,
) -> Answer:
    """Ask about a far place, at the sides last known for sure. The answer's stretch is from the box's."""
    width, height = refinement.sure_width, refinement.sure_height
    if turn % 2:
        # Every other time the box is squarer, since a long object may have turned.
        side = math.sqrt(max(width, height) * math.sqrt(width * height))
        width, height = math.sqrt(side * width), math.sqrt(side * height)
    for _ in range(2):
        answer = ask(picture, scratch, refinement, net, x, y, width, height)
        x, y = answer.x, answer.y
        width, height = width * math.exp(answer.stretch_x), height * math.exp(answer.stretch_y)
        if verdict_of(answer) < PROMISING:
            break
    stretch_x, stretch_y = math.log(width / box.width), math.log(height / box.height)
    return Answer(x, y, stretch_x, stretch_y, answer.quality, answer.presence, answer.tint)
