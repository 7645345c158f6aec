"""Each object's own motion: an alpha-beta filter, and the variance of its innovations, alone and in pairs."""

import math

import numpy as np

from spot.tracking._native.compiling import Stage, kernel
from spot.tracking.geometry import clamp, extent_of, overlap
from spot.tracking.model import NONE, PROMPTED_OVERLAP, VARIANCE, Box, Motion, Scene, Setup, Visibility
from spot.tracking.neighbours import neighbours_of
from spot.tracking.states import LOST, OCCLUDED

# A tick comes once this many thirtieths of a second have passed.
TICK = 0.75
# The innovation expected of a new object, in sizes: on its own, and beside that of a close neighbour.
FIRST_INNOVATION, FIRST_PAIR_INNOVATION = 0.2, 0.1
# A doubtful sighting is often dragged along by what covers the object, so it moves the velocity less.
DOUBTFUL_NUDGE = 0.3
# An innovation of more standard deviations than this moves the velocity no further.
LARGEST_NUDGE = 2.5
# The innovation, in sizes, at which an object counts as half erratic.
ERRATIC_INNOVATION = 0.25
# A hidden object coasts less if its velocity is small beside its innovations.
COASTING_DOUBT = 0.18
# A companion carries a hidden object only if it explains this share of the object's variance.
COMPANION_SHARE = 0.2
# Two objects touch from this IoU.
TOUCHING = 0.05


@Stage
def initialise(boxes: np.ndarray, pairs: np.ndarray, first: int) -> None:
    """Until they show otherwise, the detectors from `first` on move with the others, neighbours most."""
    for i in range(first, len(boxes)):
        a, area = boxes[i], boxes[i].width * boxes[i].height
        for j in range(i):
            b = boxes[j]
            apart = (a.x - b.x) ** 2 + (a.y - b.y) ** 2
            variance = FIRST_PAIR_INNOVATION**2 * ((area + b.width * b.height) / 2 + 0.01 * apart)
            pairs[VARIANCE, i, j] = pairs[VARIANCE, j, i] = variance
            pairs[PROMPTED_OVERLAP, i, j] = pairs[PROMPTED_OVERLAP, j, i] = overlap(
                a.x, a.y, a.width, a.height, b
            )
        pairs[VARIANCE, i, i] = FIRST_INNOVATION**2 * area


@Stage
def predict(
    setups: np.ndarray, visibilities: np.ndarray, scenes: np.ndarray, motions: np.ndarray, time_step: float
) -> None:
    """Start a frame that lies `time_step` thirtieths of a second after the last."""
    scene = scenes[0]
    scene.time_step, scene.clock = time_step, time_step + (0.0 if scene.tick else scene.clock)
    scene.tick = scene.clock >= TICK
    scene.ticks += scene.tick
    scene.root_x, scene.root_y = scene.root_x + scene.shift_x, scene.root_y + scene.shift_y
    scene.jerk_x, scene.jerk_y = (
        scene.shift_x - scene.pan_x * time_step,
        scene.shift_y - scene.pan_y * time_step,
    )
    rate = setups[0].velocity_gain * min(1.0, time_step) / time_step
    scene.pan_x, scene.pan_y = scene.pan_x + rate * scene.jerk_x, scene.pan_y + rate * scene.jerk_y
    for i, motion in enumerate(motions):
        slack = (1 - motion.coupling) * (visibilities[i].state != LOST)
        motion.predicted_x += scene.shift_x - slack * scene.jerk_x
        motion.predicted_y += scene.shift_y - slack * scene.jerk_y
        motion.velocity_x -= slack * rate * scene.jerk_x
        motion.velocity_y -= slack * rate * scene.jerk_y
        motion.predicted_x += motion.position_gain * motion.innovation_x + motion.velocity_x * time_step
        motion.predicted_y += motion.position_gain * motion.innovation_y + motion.velocity_y * time_step


@kernel
def prior_variance(setup: Setup, box: Box, visibility: Visibility, variance: float) -> float:
    floor = setup.prior_floor**2 * box.width * box.height
    return (variance + floor) * (1 + setup.prior_growth * visibility.unseen)


@kernel
def prior_cost(offset: float, variance: float) -> float:
    """The cost of lying `offset` from the prediction, on one axis. Its tails are heavy: objects do jump."""
    return math.log(1 + offset * offset / variance)


@kernel
def prior_cost_of(setup: Setup, box: Box, motion: Motion, visibility: Visibility, variance: float) -> float:
    """The cost of the box's own position, on both axes."""
    spread = prior_variance(setup, box, visibility, variance)
    return prior_cost(box.x - motion.predicted_x, spread) + prior_cost(box.y - motion.predicted_y, spread)


@kernel
def _erratic(box: Box, variance: float) -> float:
    """From 0 for an object that keeps its course to 1 for one whose course says nothing."""
    return variance / (variance + ERRATIC_INNOVATION**2 * box.width * box.height)


@kernel
def _seen_twice(visibility: Visibility) -> bool:
    return visibility.state < OCCLUDED and visibility.unseen == 0


@Stage
def carry_hidden(
    setups: np.ndarray,
    boxes: np.ndarray,
    motions: np.ndarray,
    refinements: np.ndarray,
    visibilities: np.ndarray,
    pairs: np.ndarray,
    ranking: np.ndarray,
) -> None:
    """Put each hidden object where its own motion, and its best companion's innovation, say that it is."""
    setup, variance = setups[0], pairs[VARIANCE]
    for i, box in enumerate(boxes):
        motion, state = motions[i], visibilities[i].state
        motion.guess_x, motion.guess_y, motion.guess_width, motion.guess_height = extent_of(
            box, refinements[i]
        )
        if _seen_twice(visibilities[i]):
            continue
        x, y = motion.predicted_x, motion.predicted_y
        best = COMPANION_SHARE * variance[i, i]
        for j in neighbours_of(ranking, i):
            if setup.structure == NONE or not _seen_twice(visibilities[j]):
                continue
            covariance = max(0.0, 0.5 * (variance[i, i] + variance[j, j] - variance[i, j]))
            share = covariance / (variance[j, j] + 1e-9)
            explained = share * covariance
            if explained > best:
                best = explained
                x = motion.predicted_x + min(share, 1.0) * (boxes[j].x - motions[j].predicted_x)
                y = motion.predicted_y + min(share, 1.0) * (boxes[j].y - motions[j].predicted_y)
        motion.guess_x, motion.guess_y = motion.guess_x + x - box.x, motion.guess_y + y - box.y
        if state >= OCCLUDED:
            box.x, box.y = x, y


@kernel
def _filter(
    setup: Setup,
    scene: Scene,
    box: Box,
    motion: Motion,
    visibility: Visibility,
    weight: float,
    variance: float,
) -> None:
    dx = motion.innovation_x = box.x - motion.predicted_x
    dy = motion.innovation_y = box.y - motion.predicted_y
    motion.position_gain = setup.position_gain + (1 - setup.position_gain) * _erratic(box, variance)
    gain, keep = max(setup.velocity_gain, setup.young_velocity_gain / (visibility.age + 1)), 1.0
    deviations = math.sqrt((variance + 1e-4 * box.width * box.height) / (dx * dx + dy * dy + 1e-9))
    gain *= min(1.0, LARGEST_NUDGE * deviations)
    if visibility.state < OCCLUDED:
        gain *= max(DOUBTFUL_NUDGE, weight)
    if visibility.state == LOST:
        keep = 0.0
    elif visibility.state == OCCLUDED:
        speed = (motion.velocity_x**2 + motion.velocity_y**2) * max(1.0, scene.time_step) ** 2 + 1e-9
        keep = setup.coasting if visibility.unseen else speed / (speed + COASTING_DOUBT * variance)
    elif visibility.unseen:
        # An object found again has had all of the gap in which to stray.
        motion.position_gain, gain = 1.0, gain / (1 + visibility.unseen)
        leap = math.sqrt((dx * dx + dy * dy) / (box.width * box.height))
        visibility.largest_leap = max(visibility.largest_leap, leap)
    if _seen_twice(visibility):
        motion.jerk_power = setup.coupling_memory * motion.jerk_power + scene.jerk_x**2 + scene.jerk_y**2
        slope = (dx * scene.jerk_x + dy * scene.jerk_y) / (motion.jerk_power + variance + 1e-9)
        motion.coupling = clamp(motion.coupling + setup.coupling_rate * slope, 0.0, 1.0)
    pace = min(1.0, scene.time_step)
    keep, gain = keep**pace, gain * pace
    motion.velocity_x = keep * motion.velocity_x + gain * dx / scene.time_step
    motion.velocity_y = keep * motion.velocity_y + gain * dy / scene.time_step


@Stage
def correct(
    setups: np.ndarray,
    scenes: np.ndarray,
    boxes: np.ndarray,
    motions: np.ndarray,
    appearances: np.ndarray,
    visibilities: np.ndarray,
    pairs: np.ndarray,
    ranking: np.ndarray,
) -> None:
    """One step of each filter, and of what is known of each pair seen in this frame and the last."""
    setup, variance, prompted = setups[0], pairs[VARIANCE], pairs[PROMPTED_OVERLAP]
    for i, box in enumerate(boxes):
        a, rate = motions[i], setup.variance_rate
        _filter(setup, scenes[0], box, a, visibilities[i], appearances[i].example_weight, variance[i, i])
        visibilities[i].touches = False
        if not _seen_twice(visibilities[i]):
            continue
        variance[i, i] += rate * (a.innovation_x**2 + a.innovation_y**2 + 1e-9 - variance[i, i])
        for j in neighbours_of(ranking, i):
            if j >= i or not _seen_twice(visibilities[j]):
                continue
            b, other = motions[j], boxes[j]
            apart = (a.innovation_x - b.innovation_x) ** 2 + (a.innovation_y - b.innovation_y) ** 2 + 1e-9
            variance[i, j] = variance[j, i] = variance[i, j] + rate * (apart - variance[i, j])
            shared = overlap(box.x, box.y, box.width, box.height, other) if box.owner != other.owner else 0.0
            visibilities[i].crowding += max(0.0, shared - prompted[i, j])
            visibilities[j].crowding += max(0.0, shared - prompted[i, j])
            if shared > prompted[i, j] + TOUCHING and setup.structure != NONE:
                visibilities[i].touches = visibilities[j].touches = True
            if prompted[i, j] > 0:
                prompted[i, j] = prompted[j, i] = min(prompted[i, j], shared + 0.1)
