"""Logistic curves that turn scores into probabilities, for the kind of tracker that each preset is.

`python -m training.confidence` prints the coefficients; fit them again after any change to the tracker.
"""

import numpy as np

from spot.tracking.config import Config

# One for each cue of `visibility._confidence`.
CONFIDENCE = {
    "default": (0.59, 0.87, 1.09, -0.29, -0.71, 0.6, 0.95, -0.46, -0.84, 1.11, 0.85, 1.14, 0.01, 0.21),
    "fast": (-1.49, 1.45, 0.63, -0.1, -1.05, 2.69, 0.66, -0.64, -0.32, 0.0, 0.0, 0.0, -0.29, -0.13),
    "paper": (-0.98, 1.05, 0.83, 0.0, -0.14, 1.37, 0.13, -1.71, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
}
# Slope and offset.
PLATT = {"default": (4.98, -3.15), "fast": (4.66, -3.13), "paper": (3.61, -2.86)}


def _kind(config: Config) -> str:
    return "paper" if config.search == "frame" else "default" if config.size == "refine" else "fast"


def confidence_coefficients(config: Config) -> tuple[float, ...]:
    return CONFIDENCE[_kind(config)]


def likelihood(score: np.ndarray, detectors: np.ndarray, config: Config) -> np.ndarray:
    """Platt scaling of configuration scores, each shared among its number of `detectors`."""
    slope, offset = PLATT[_kind(config)]
    return 0.5 + 0.5 * np.tanh(0.5 * (slope * score / detectors.clip(1) + offset))
