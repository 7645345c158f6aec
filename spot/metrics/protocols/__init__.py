"""A module for each published way of scoring, with the counts that it takes and the figures made of them.

Counts add up over frames, objects and videos. `figures` takes them with one row for each object, video or
run, and gives NaN where there is nothing to score.

To add a figure, add its count to a module's `count` or `Counter`, and its formula to `figures`. A count that
a stored record lacks reads as zero, so divide by a new count: the figure is then null for older videos.
"""

import numpy as np

from spot.metrics.protocols import clear, got10k, hota, idf1, otb, plain, reliability
from spot.metrics.protocols.common import Columns

# These pair a track with the true object of the same id, and `count` some `Comparisons` for each object.
BY_OBJECT = (plain, otb, got10k)
# These match tracks with objects themselves. Their `Counter` is given a video's `Overlaps`, in order.
MULTI_OBJECT = (hota, clear, idf1)


def object_figures(counts: Columns) -> dict[str, np.ndarray]:
    """Every figure that one object has."""
    return {name: figure for protocol in BY_OBJECT for name, figure in protocol.figures(counts).items()}


def video_figures(counts: Columns) -> dict[str, np.ndarray]:
    """Every figure that a video or a run has."""
    protocols = (*BY_OBJECT, *MULTI_OBJECT, reliability)
    return {name: figure for protocol in protocols for name, figure in protocol.figures(counts).items()}
