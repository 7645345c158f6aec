"""The tracker's tuned numbers. Kernels read them at run time, so changing one compiles nothing.

Each has the range within which `training.tuner` searches. A relative score is a detector's response as a
share of its own running mean, so 1 is usual for the object. A size is the root of a box's area.
"""

from dataclasses import dataclass, field
from typing import Any


def _tuned(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True, kw_only=True)
class RefinerParameters:
    # The verdict is the quality times the presence. An answer is trusted fully from a verdict of
    # this, and not at all from this much lower.
    trust_above: float = _tuned(0.5, 0.2, 1)
    trust_width: float = _tuned(0.68, 0.1, 1.5)
    # The shares of a trusted answer by which the extent's centre and sides move.
    centre_gain: float = _tuned(1.1, 0.2, 1.2)
    side_gain: float = _tuned(0.5, 0.1, 1.2)
    # The shares by which the detector's box then follows the extent; its centre more as its evidence fails.
    centre_adoption: float = _tuned(0.2, 0, 1)
    doubt_adoption: float = _tuned(1.8, 0, 3)
    side_adoption: float = _tuned(0.17, 0.03, 1)
    # It is asked when its need reaches 1. That grows in each frame by the first, by the second times the
    # last change, and by the third times the squared shortfall of the evidence.
    base_need: float = _tuned(0.5, 0.08, 1)
    change_need: float = _tuned(3.3, 0.3, 20)
    doubt_need: float = _tuned(6.9, 0.3, 20)
    # The verdict that counts as a support of 1, and its shares in the support: for being seen, if it is
    # the higher and if it is the lower, and for being learned from.
    usual_verdict: float = _tuned(0.69, 0.55, 1.1)
    verdict_rescue: float = _tuned(0.56, 0, 1)
    verdict_veto: float = _tuned(0.37, 0, 0.45)
    verdict_gate_share: float = _tuned(0.31, 0, 1)
    # Under the first verdict it is asked about places so many sizes away, and believed above the second.
    probe_below: float = _tuned(0.54, 0, 0.8)
    probe_reach: float = _tuned(0.92, 0.5, 1.6)
    probe_above: float = _tuned(0.73, 0.45, 0.9)
    # The log-odds from which a sighting is sure; that an object needs to be found where it is expected, and
    # anywhere else; and by which such a place must beat one that is being followed.
    sure_odds: float = _tuned(2.5, 0, 5)
    odds_to_find: float = _tuned(0.5, -2, 4)
    odds_to_return: float = _tuned(3.0, 1, 6)
    odds_to_leap: float = _tuned(2.0, 0.5, 5)
    # A far place must also beat by this whatever else has looked like the object.
    impostor_margin: float = _tuned(0.5, -1, 1.5)
    # An object in doubt keeps the first right to its expected place for so many ticks.
    right_lasts: float = _tuned(15.0, 0, 60)
    # Two objects that have crossed are swapped when that gains so much, over several frames.
    gain_to_swap: float = _tuned(4.0, 2.5, 20)
    # How much less an answer is trusted where the object overlaps another.
    crowd_distrust: float = _tuned(0.85, 0, 1)
    # What a unit of log-odds counts beside the evidence, when two objects claim one place.
    odds_merit: float = _tuned(0.15, 0, 0.5)


@dataclass(frozen=True, kw_only=True)
class Parameters(RefinerParameters):
    # Features. An object is resampled to about this many cells, whatever its size.
    template_cells: float = _tuned(60.0, 40, 100)
    # Gradients below about this, in gray levels, are not amplified to the strength of an edge.
    gradient_floor: float = _tuned(9.9, 2, 20)
    # The weight of the channel that tells how far a colour is the object's own.
    ownership_weight: float = _tuned(1.2, 0, 3)

    # Detector. 1 / 2C of the first SVM, whose slacks are squared.
    first_slack: float = _tuned(7.8, 0.5, 20)
    # The edges of a box are mostly background, and are taught this much less than its middle.
    taper: float = _tuned(0.7, 0, 1)
    # The least rate of the long-term weights, which are a running mean of the weights.
    long_term_rate: float = _tuned(0.0061, 0.001, 0.05)
    # Below this long-term score, the long-term weights look around and may take over.
    recall_below: float = _tuned(0.66, 0, 1)
    # Learning starts at the setting `gate`, and is at full weight this far above it.
    gate_width: float = _tuned(0.22, 0.02, 0.5)
    # Rates of the mean score and correlation. They creep on while the gate is shut, or an object that has
    # changed for good would never be learned again.
    mean_rate: float = _tuned(0.11, 0.01, 0.3)
    gated_mean_rate: float = _tuned(0.035, 0.003, 0.2)
    # Rates of the mean template and of the colour counts.
    template_rate: float = _tuned(0.052, 0.005, 0.2)
    colour_rate: float = _tuned(0.018, 0.003, 0.1)

    # Size and shape. The shares of a measured change of scale, of aspect and of place that are followed.
    scale_gain: float = _tuned(1.1, 0, 2)
    aspect_gain: float = _tuned(0.13, 0, 1)
    shift_gain: float = _tuned(0.24, 0, 1.5)
    # The most that a side may change in a frame, and how fast the aspect returns to the prompt's.
    largest_change: float = _tuned(0.02, 0.005, 0.08)
    aspect_return: float = _tuned(0.02, 0, 0.1)
    # The relative scores above which the shape is followed, and below which the silhouette takes over.
    shape_above: float = _tuned(0.79, 0.2, 1)
    silhouette_below: float = _tuned(0.55, 0, 1)

    # Motion. The gains of the alpha-beta filter, the last for a new object, and the rate of its variance.
    position_gain: float = _tuned(0.7, 0.3, 1)
    velocity_gain: float = _tuned(0.06, 0.005, 0.5)
    young_velocity_gain: float = _tuned(0.36, 0, 1)
    variance_rate: float = _tuned(0.092, 0.02, 0.3)
    # How fast an object learns what share of the camera's sudden motion moves it.
    coupling_rate: float = _tuned(0.95, 0, 1)
    # The share of their weight that earlier jerks keep in this, from frame to frame.
    coupling_memory: float = _tuned(0.93, 0, 0.99)
    # The weight of the motion prior beside the evidence.
    prior_weight: float = _tuned(0.16, 0.02, 0.4)
    # The prior is at least this many sizes wide, and its variance grows so with each frame unseen.
    prior_floor: float = _tuned(0.23, 0.1, 0.8)
    prior_growth: float = _tuned(0.088, 0, 0.4)
    # The share of its velocity that a hidden object keeps from frame to frame.
    coasting: float = _tuned(0.995, 0.9, 1)
    # A calm object rests if no more than this share of its variance has changed since the last frame.
    rest_below: float = _tuned(0.12, 0, 0.3)

    # Structure. What a learned spring costs at one standard deviation, and the most that it can cost.
    spring_weight: float = _tuned(0.011, 0.002, 0.08)
    spring_limit: float = _tuned(0.88, 0.2, 2)
    # Weaker evidence is all the same, so that a hidden object pulls at no spring.
    evidence_floor: float = _tuned(0.33, 0.05, 0.6)
    # Two objects may overlap up to this IoU, or half as much again as they were prompted with.
    clash: float = _tuned(0.27, 0.15, 0.7)

    # Visibility. Support mixes the relative score with this share of the relative correlation.
    correlation_share: float = _tuned(0.27, 0, 0.8)
    # The support that an object needs to stay seen, to be found while occluded, and to be found when lost.
    support_to_stay: float = _tuned(0.39, 0.15, 0.7)
    support_to_find: float = _tuned(0.58, 0.3, 0.9)
    support_to_return: float = _tuned(0.97, 0.5, 1.2)
    # It needs this much more by the share of it outside the picture.
    edge_doubt: float = _tuned(0.58, 0, 1.2)


# What differs where there is no refiner, as in the preset "fast".
WITHOUT_REFINER: dict[str, float] = {
    "template_cells": 65.0,
    "gradient_floor": 7.2,
    "ownership_weight": 1.3,
    "first_slack": 5.1,
    "taper": 0.7,
    "long_term_rate": 0.0056,
    "recall_below": 0.74,
    "gate_width": 0.14,
    "mean_rate": 0.054,
    "gated_mean_rate": 0.018,
    "template_rate": 0.052,
    "colour_rate": 0.024,
    "scale_gain": 0.97,
    "aspect_gain": 0.17,
    "shift_gain": 0.6,
    "largest_change": 0.027,
    "aspect_return": 0.04,
    "shape_above": 0.66,
    "silhouette_below": 0.5,
    "position_gain": 0.73,
    "velocity_gain": 0.042,
    "young_velocity_gain": 0.35,
    "variance_rate": 0.11,
    "prior_weight": 0.076,
    "prior_floor": 0.21,
    "prior_growth": 0.099,
    "coasting": 0.978,
    "rest_below": 0.2,
    "evidence_floor": 0.27,
    "clash": 0.35,
    "correlation_share": 0.26,
    "support_to_stay": 0.38,
    "support_to_find": 0.6,
    "support_to_return": 0.95,
    "edge_doubt": 0.77,
}
