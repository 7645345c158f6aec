"""What each box holds: this frame's positive example, whether it is the object, and its running means."""

import numpy as np

from spot.tracking._native.compiling import Stage, kernel
from spot.tracking.appearance.colour import count_colours
from spot.tracking.appearance.features import correlation, crop, dot, mix, template_length
from spot.tracking.appearance.sampling import picture_size
from spot.tracking.appearance.shape import follow_shape
from spot.tracking.appearance.silhouette import Others, follow_silhouette, initialise_silhouette
from spot.tracking.appearance.svm import MIN_MEAN_SCORE
from spot.tracking.geometry import share_in_picture
from spot.tracking.model import (
    LONG_TERM_WEIGHTS,
    MEAN_TEMPLATE,
    OWNERSHIP,
    POSITIVE,
    PROMPT_TEMPLATE,
    WEIGHTS,
    Appearance,
    Grid,
    Picture,
    Setup,
)
from spot.tracking.states import LOST, OCCLUDED, TRACKED
from spot.tracking.visibility import example_weight, is_seen, judge_with_refiner, support_of

# Running means start at about this over their count of examples, and slow down to their own rates.
YOUNG_RATE = 0.55
RECENT_RATE = 0.2
COLOUR_EVERY, COLOUR_ABOVE = 3, 0.65
# The relative score that a sighting by silhouette counts as, and how much of its template is taken at once.
SILHOUETTE_SCORE, SILHOUETTE_RATE = 0.8, 0.3
# A fall in the relative score of this much within one frame is no occlusion.
ABRUPT_FALL = 0.65
MIN_MEAN_CORRELATION = 0.15


@Stage
def initialise(
    picture: Picture,
    setups: np.ndarray,
    scratches: np.ndarray,
    boxes: np.ndarray,
    grids: np.ndarray,
    motions: np.ndarray,
    visibilities: np.ndarray,
    silhouettes: np.ndarray,
    templates: np.ndarray,
    colours: np.ndarray,
    first: int,
) -> None:
    """Take in the colours and the template of the boxes from `first` on, which have just been prompted."""
    setup, scratch = setups[0], scratches[0]
    for i in range(first, len(boxes)):
        positive, ownership = templates[i, POSITIVE], colours[i, OWNERSHIP]
        if setup.counts_colours:
            count_colours(picture, scratch, boxes[i], colours[i], 1.0)
        if setup.follows_silhouette:
            initialise_silhouette(
                picture,
                setup,
                scratch,
                boxes[i],
                (boxes, visibilities),
                motions[i],
                ownership,
                silhouettes[i],
            )
        crop(picture, setup, scratch, boxes[i], grids[i], ownership, 1.0, positive)
        for slot in (MEAN_TEMPLATE, PROMPT_TEMPLATE):
            mix(templates[i, slot], 0.0, positive, 1.0, template_length(setup, grids[i]))


@kernel
def _update_means(setup: Setup, grid: Grid, appearance: Appearance, templates: np.ndarray) -> None:
    """Take a sighting into the running means of the scores and correlations."""
    a, positive, young = appearance, templates[POSITIVE], 1 / (3 + appearance.updates)
    prompt_correlation = correlation(positive, templates[PROMPT_TEMPLATE], grid, setup.channels)
    a.prompt_correlation += RECENT_RATE * (prompt_correlation - a.prompt_correlation)
    a.least_prompt_correlation = min(a.least_prompt_correlation, a.prompt_correlation)
    rate = max(setup.mean_rate, young) if a.example_weight > 0 else setup.gated_mean_rate
    a.mean_score = max(MIN_MEAN_SCORE, a.mean_score + rate * (a.score - a.mean_score))
    a.mean_correlation += rate * (max(MIN_MEAN_CORRELATION, a.correlation) - a.mean_correlation)
    score = dot(templates[LONG_TERM_WEIGHTS], positive, template_length(setup, grid)) - a.background
    a.long_term_score += RECENT_RATE * (score / a.long_term_mean - a.long_term_score)
    a.least_long_term_score = min(a.least_long_term_score, a.long_term_score)
    if a.example_weight > 0:
        a.long_term_mean = max(MIN_MEAN_SCORE, a.long_term_mean + young * (score - a.long_term_mean))
        a.updates += 1


@Stage
def observe(
    picture: Picture,
    setups: np.ndarray,
    scenes: np.ndarray,
    scratches: np.ndarray,
    boxes: np.ndarray,
    grids: np.ndarray,
    motions: np.ndarray,
    evidence: np.ndarray,
    positions: np.ndarray,
    refinements: np.ndarray,
    appearances: np.ndarray,
    silhouettes: np.ndarray,
    visibilities: np.ndarray,
    templates: np.ndarray,
    colours: np.ndarray,
    others: Others,
    lane: int,
    lanes: int,
) -> None:
    """Describe each located box, judge whether it holds its object, and learn all but the weights from it."""
    setup, scratch, (width, height) = setups[0], scratches[lane], picture_size(picture)
    for i in range(lane, len(boxes), lanes):
        box, grid, appearance, visibility, own = (
            boxes[i],
            grids[i],
            appearances[i],
            visibilities[i],
            templates[i],
        )
        if visibility.paused or visibility.resting:
            continue
        positive, ownership, length = own[POSITIVE], colours[i, OWNERSHIP], template_length(setup, grid)
        crop(picture, setup, scratch, box, grid, ownership, 1.0, positive)
        appearance.score = dot(own[WEIGHTS], positive, length) - appearance.background
        before, appearance.relative_score = (
            appearance.relative_score,
            appearance.score / appearance.mean_score,
        )
        if visibility.unseen == 0:
            visibility.vanished = scenes[0].cut or before - appearance.relative_score > ABRUPT_FALL
        appearance.correlation = correlation(positive, own[MEAN_TEMPLATE], grid, setup.channels)
        is_free = evidence[i, positions[i]] > 0
        if not is_free and setup.occlusion:
            # The place was given up to another object, or holds nothing.
            appearance.relative_score = appearance.correlation = 0.0

        by_silhouette = (
            setup.follows_silhouette
            and visibility.state != LOST
            and follow_silhouette(
                picture,
                setup,
                scratch,
                box,
                visibility,
                others,
                motions[i],
                ownership,
                silhouettes[i],
                grid,
                appearance,
            )
        )
        if by_silhouette:
            support = appearance.relative_score = SILHOUETTE_SCORE
            crop(picture, setup, scratch, box, grid, ownership, 1.0, positive)
        else:
            support, inside = support_of(setup, appearance), share_in_picture(box, width, height)
            if setup.refines and box.owner == i:
                is_there, support = judge_with_refiner(
                    setup, visibility, refinements[i], support, inside, is_free
                )
            else:
                is_there = is_seen(setup, visibility, support, inside)
            if not is_there:
                visibility.state, appearance.example_weight = max(visibility.state, OCCLUDED), 0.0
                continue
        visibility.state, appearance.example_weight = TRACKED, example_weight(setup, support)
        if scenes[0].tick:
            _update_means(setup, grid, appearance, own)
        if appearance.example_weight == 0 or not scenes[0].tick:
            continue

        young, free = YOUNG_RATE / (1 + appearance.updates), silhouettes[i].lead == 0
        due = visibility.age % COLOUR_EVERY == 0 and appearance.relative_score > COLOUR_ABOVE
        if setup.counts_colours and due and free:
            count_colours(
                picture, scratch, box, colours[i], min(0.5, COLOUR_EVERY * max(setup.colour_rate, young))
            )
        if setup.follows_shape and appearance.relative_score > setup.shape_above and not by_silhouette:
            follow_shape(picture, setup, box, grid, own, appearance.correlation, setup.aspect_return * free)
        rate = (
            SILHOUETTE_RATE if by_silhouette else max(setup.template_rate, young) * appearance.example_weight
        )
        mix(own[MEAN_TEMPLATE], 1 - rate, positive, rate, length)
