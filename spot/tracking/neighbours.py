"""Whom a detector has to do with in a large crowd, so that its cost does not grow with the crowd."""

import numpy as np

from spot.tracking._native.compiling import inlined
from spot.tracking.model import BY_PLACE, FIRST_NEIGHBOUR, NEIGHBOURS_STOP
from spot.tracking.workspace import Workspace

# A detector's neighbours are so many to its left, and as many to its right.
EACH_SIDE = 64


def rank(work: Workspace) -> None:
    """Order the detectors by their predictions. Until then, and in a small crowd, all are neighbours."""
    if len(work.boxes) > EACH_SIDE + 1:
        order = work.ranking[BY_PLACE] = np.argsort(work.motions["predicted_x"], kind="stable")
        ranks = np.arange(len(order))
        work.ranking[FIRST_NEIGHBOUR, order] = np.maximum(ranks - EACH_SIDE, 0)
        work.ranking[NEIGHBOURS_STOP, order] = ranks + EACH_SIDE + 1


@inlined
def neighbours_of(ranking: np.ndarray, index: int) -> np.ndarray:
    """The detector itself is among them."""
    return ranking[BY_PLACE, ranking[FIRST_NEIGHBOUR, index] : ranking[NEIGHBOURS_STOP, index]]
