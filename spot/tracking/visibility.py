"""Whether an object is seen, hidden or lost, and how likely its box is to be right."""

import math

import numpy as np

from spot.tracking._native.compiling import Stage, kernel
from spot.tracking.appearance.sampling import picture_size
from spot.tracking.geometry import clamp, extent_of, ramp, share_in_picture
from spot.tracking.model import NO_PARENT, ROOT, Appearance, Box, Picture, Refinement, Setup, Visibility
from spot.tracking.states import LOST, OCCLUDED, PROMPTED, TRACKED
from spot.tracking.structure import strain

# A lost object needs all of `support_to_return` only after this many frames, since a shaking camera takes
# objects out and back.
RETURN_FRAMES = 30.0
# The share of the box that must be in the picture for the object to be seen, and for it not to be lost.
SHARE_TO_SEE, SHARE_TO_KEEP = 0.44, 0.25
OCCLUDED_FRAMES, BRIEFLY_HIDDEN = 75, 10
# What has come in behind a side that the border cut is examined once it is this share of the box.
ENTRY_GAP = 0.15
# What passes in front covers an object gradually. One that vanishes at once, as at a cut or in a black frame,
# is unlikely to be where it was, and each frame without it counts this many times.
VANISHED_HASTE = 9.0
# A box less likely than this to be right is reported as inferred, whatever the detector sees in it.
LEAST_SEEN_CONFIDENCE = 0.3
# Lost objects take turns, so that together they cost about this many searches a frame. One that has been lost
# for long has fewer turns.
LOST_SEARCHES, RECENTLY_LOST, LONG_PAUSE = 1.4, 150, 3
# The rate at which the signs of a slip fade.
FORGIVING = 0.015
# A shorter gap is not worth a backward pass.
LEAST_GAP = 3


@kernel
def support_of(setup: Setup, appearance: Appearance) -> float:
    """How well the box's content speaks for the object; 1 is usual."""
    correlation = min(appearance.correlation / appearance.mean_correlation, 1.2)
    share = setup.correlation_share
    return (1 - share) * min(appearance.relative_score, 1.2) + share * correlation


@kernel
def is_seen(setup: Setup, visibility: Visibility, support: float, inside: float) -> bool:
    needed = setup.support_to_stay if visibility.state < OCCLUDED else setup.support_to_find
    if visibility.elsewhere and visibility.unseen:
        needed = setup.support_to_return
    elif visibility.state == LOST:
        needed += (setup.support_to_return - needed) * min(1.0, visibility.unseen / RETURN_FRAMES)
    needed += setup.edge_doubt * (1 - inside)
    return not setup.occlusion or (support >= needed and inside >= SHARE_TO_SEE)


@kernel
def judge_with_refiner(
    setup: Setup, visibility: Visibility, refinement: Refinement, support: float, inside: float, is_free: bool
) -> tuple[bool, float]:
    """Whether the object is seen, and the support for learning from it.

    A detector learns whatever its box holds, so once an object is hidden it hardly knows it from another.
    """
    surplus = refinement.quality * refinement.presence / setup.usual_verdict - support
    joint = support + surplus * (setup.verdict_rescue * is_free if surplus > 0 else setup.verdict_veto)
    is_there = is_seen(setup, visibility, joint, inside)
    if setup.occlusion and (visibility.unseen or visibility.state >= OCCLUDED):
        is_there &= not visibility.elsewhere and refinement.odds > 0 and visibility.unseen < BRIEFLY_HIDDEN
        is_there = is_free and inside >= SHARE_TO_SEE and (is_there or refinement.found)
    return is_there, support + surplus * setup.verdict_gate_share


@kernel
def example_weight(setup: Setup, support: float) -> float:
    return ramp(support, setup.gate, setup.gate + setup.gate_width) if setup.gate > 0 else 1.0


@kernel
def _absence(visibility: Visibility) -> float:
    return visibility.unseen * (VANISHED_HASTE if visibility.vanished else 1.0)


@kernel
def _has_come_in(box: Box, refinement: Refinement, picture: Picture) -> bool:
    """Whether a side at which the prompt was cut has left the border."""
    (x, y, width, height), (right, bottom) = extent_of(box, refinement), picture_size(picture)
    across, down = (0.5 + ENTRY_GAP) * width, (0.5 + ENTRY_GAP) * height
    return box.cut & ((x > across) + 2 * (y > down) + 4 * (right - x > across) + 8 * (bottom - y > down)) > 0


@kernel
def _forgive(a: Appearance, visibility: Visibility) -> None:
    """The signs of a slip fade while the object is seen."""
    a.least_prompt_correlation += FORGIVING * (a.prompt_correlation - a.least_prompt_correlation)
    a.least_long_term_score += FORGIVING * (a.long_term_score - a.least_long_term_score)
    visibility.crowding *= 1 - FORGIVING
    visibility.largest_leap *= 1 - FORGIVING


@Stage
def count_frame(
    picture: Picture,
    setups: np.ndarray,
    scenes: np.ndarray,
    boxes: np.ndarray,
    refinements: np.ndarray,
    appearances: np.ndarray,
    visibilities: np.ndarray,
) -> tuple[bool, bool]:
    """Count the frame, give up on an object that is long hidden or gone, and pause its search.

    Returns:
        Whether an object has changed or is coming in, and its colours can tell more; and whether one is
        `regained`.
    """
    (width, height), eventful, has_regained, lost = picture_size(picture), False, False, 0
    for visibility in visibilities:
        lost += visibility.state == LOST
    for index, box in enumerate(boxes):
        visibility = visibilities[index]
        hidden, has_left = visibility.state >= OCCLUDED, share_in_picture(box, width, height) < SHARE_TO_KEEP
        visibility.age += scenes[0].tick
        if scenes[0].tick and not hidden:
            _forgive(appearances[index], visibility)
        room = min(min(box.x, width - box.x) / box.width, min(box.y, height - box.y) / box.height)
        visibility.at_edge = room < 0.55
        ticks = scenes[0].tick * min(1 + scenes[0].skipped, max(1, int(scenes[0].clock)))
        visibility.unseen = (visibility.unseen + ticks if visibility.unseen else 1) if hidden else 0
        if hidden and (has_left or _absence(visibility) > OCCLUDED_FRAMES):
            visibility.state = LOST
        is_sure = not hidden and (
            not setups[0].refines or refinements[index].recent_odds > setups[0].sure_odds
        )
        visibility.doubted = 0 if is_sure else visibility.doubted + scenes[0].tick
        visibility.regained = is_sure and visibility.missed >= LEAST_GAP
        visibility.missed = 0 if is_sure else visibility.missed + hidden * scenes[0].tick
        has_regained |= visibility.regained
        pause = int(max(1.0, lost / LOST_SEARCHES) * (1 if visibility.unseen < RECENTLY_LOST else LONG_PAUSE))
        # A fixed graph needs every node's lattice in every frame.
        visibility.paused = (
            setups[0].learned_springs and visibility.state == LOST and (visibility.age + index) % pause != 0
        )
        visibility.changed = visibility.unseen == 1 or (
            setups[0].refines and visibility.changed and not hidden
        )
        eventful |= visibility.changed or (not hidden and _has_come_in(box, refinements[index], picture))
    return eventful and setups[0].counts_colours, has_regained


@kernel
def _confidence(
    appearance: Appearance,
    refinement: Refinement,
    visibility: Visibility,
    coefficients: np.ndarray,
    cues: np.ndarray,
) -> float:
    """The probability that the box overlaps the object by half: a logistic curve over `cues`."""
    if visibility.state == PROMPTED or visibility.state == LOST:
        return 1.0 if visibility.state == PROMPTED else 0.0
    cues[0] = 1
    # How well it is seen now, and how well it is usually told from its surroundings.
    cues[1] = clamp(appearance.score, 0.0, 1.5) * (visibility.state == TRACKED)
    cues[2] = min(appearance.mean_score, 1.5)
    cues[3] = math.log(1 + _absence(visibility))
    cues[4] = visibility.at_edge
    # Signs that the box has at some time slipped to something else.
    cues[5] = appearance.least_prompt_correlation
    cues[6] = max(appearance.least_long_term_score, 0.0)
    cues[7] = math.log(1 + min(visibility.crowding, 100.0))
    cues[8] = min(visibility.largest_leap, 2.0)
    # What the refiner said, where there is one.
    cues[9] = 4 * (refinement.quality - 1)
    cues[10] = (max(refinement.odds, -5.0) - 5) / 4
    cues[11] = (refinement.recent_odds - 5) / 4
    cues[12] = math.log(1 + min(visibility.doubted, 100))
    cues[13] = visibility.state == OCCLUDED
    odds = 0.0
    for index in range(len(cues)):
        odds += coefficients[index] * cues[index]
    return 1 / (1 + math.exp(-odds))


@kernel
def is_unlikely(state: int, confidence: float) -> bool:
    """Whether a row that is `tracked` is to be `occluded`. Its `py_func` takes arrays."""
    return (state == TRACKED) & (confidence < LEAST_SEEN_CONFIDENCE)


@Stage
def report(
    setups: np.ndarray,
    scenes: np.ndarray,
    boxes: np.ndarray,
    motions: np.ndarray,
    springs: np.ndarray,
    appearances: np.ndarray,
    visibilities: np.ndarray,
    refinements: np.ndarray,
    coefficients: np.ndarray,
    cues: np.ndarray,
    reports: np.ndarray,
    relative: bool,
) -> tuple[float, float]:
    """Write a report for each detector, and return the two terms of Eq. 1, of `relative` scores or plain."""
    setup, appearance_term, deformation_term = setups[0], 0.0, 0.0
    for index, box in enumerate(boxes):
        row, motion, spring, state = reports[index], motions[index], springs[index], visibilities[index].state
        row.object, row.whole, row.state = box.object, box.owner == index, state
        row.confidence = _confidence(
            appearances[index], refinements[index], visibilities[index], coefficients, cues[index]
        )
        row.live_confidence = row.confidence
        if setup.occlusion and is_unlikely(state, row.confidence):
            row.state = OCCLUDED
        x, y, row.width, row.height = extent_of(box, refinements[index])
        row.x, row.y = x - row.width / 2, y - row.height / 2
        if state == PROMPTED:
            row.x, row.y = box.prompt_x, box.prompt_y
        row.guess_x, row.guess_y = motion.guess_x, motion.guess_y
        row.guess_width, row.guess_height = motion.guess_width, motion.guess_height
        row.stiffness = 0
        if spring.parent != NO_PARENT and state != LOST:
            row.anchor = ROOT if spring.parent == ROOT else boxes[spring.parent].object
            row.rest_x, row.rest_y, row.stiffness = spring.rest_x, spring.rest_y, spring.stiffness
            x, y = strain(scenes[0], boxes, spring, index)
            deformation_term += min(setup.spring_limit, spring.stiffness * (x * x + y * y))
        if state < OCCLUDED:
            appearance_term += appearances[index].relative_score if relative else appearances[index].score
    return appearance_term, deformation_term
