"""The colours of any part of the picture, for the steps that are seldom taken and so are written in NumPy."""

import numpy as np

from spot.tracking._native.compiling import Stage
from spot.tracking.appearance.colour import SURVEY, sample_colours
from spot.tracking.model import PATCH_STRIDE, Picture
from spot.tracking.workspace import Workspace


def colours_in(work: Workspace, box: np.ndarray) -> np.ndarray:
    """(SURVEY, SURVEY), evenly spread over a box."""
    _survey(work, *box.tolist())
    return work.scratches[0]["colours"].reshape(-1, PATCH_STRIDE)[:SURVEY, :SURVEY]


@Stage
def _survey(picture: Picture, scratches: np.ndarray, x: float, y: float, width: float, height: float) -> None:
    side = np.int64(SURVEY)
    sample_colours(picture, x, y, width / side, height / side, side, side, 1.0, scratches[0])
