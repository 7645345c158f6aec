"""What to expect of a span: whether its object is there, how good its boxes are, and what a prompt mends."""

from typing import NamedTuple

import numpy as np

from spot.jobs.review.spans import Span, in_doubt
from spot.tracking.states import LOST, PROMPTED


class Weights(NamedTuple):
    """`python -m benchmarks ranking` fits these.

    Attributes:
        presence: for the log-odds that the object is in sight, by `Outlook.presence_signs`.
        quality: for the log-odds of its box's overlap with it, by `Outlook.quality_signs`.
        hazards: that a prompt's effect ends, by `Outlook.hazard_signs`.
    """

    presence: tuple[float, ...]
    quality: tuple[float, ...]
    hazards: tuple[float, ...]


WEIGHTS = Weights(
    presence=(5.96, -0.709, -1.44, -1.87, 3.15, -1.85, -0.808),
    quality=(-1.0, 2.71, -3.55, -0.148, -0.0758, 0.393),
    hazards=(0.00975, 0.0138, 1.45),
)

# The labelled footage has no cuts, so this is not fitted. It lowers the log-odds of the overlap.
_CUT_WEIGHT = 1.0
# Signs of trouble fade over so many frames, since a track that has held so long has probably got over them.
_MEMORY_FRAMES = 1000
# Even a box that stands still wears off, as if it moved by so much of its size in each frame.
_LEAST_STEP = 0.005
# A prompt vouches for about so many frames before it, and what hides an object passes after about so many.
_VOUCHED_FRAMES, _HIDDEN_FRAMES = 60, 15
# No labelled video has many more objects.
_LARGEST_CROWD = 40
# A view that touches the picture's edge may not be whole.
_EDGE_CLEARNESS = 0.8
_CELLS, _LEAST_CELL_FRAMES = 96, 4


class Past(NamedTuple):
    """What the rows since an object's last prompt hand on to the next span.

    Attributes:
        sums: the fading sums of unseen frames, steps, overlaps and cuts.
        unseen_frames, frames_since_left: up to the last row.
    """

    sums: tuple[float, ...] = (0, 0, 0, 0)
    unseen_frames: int = 0
    frames_since_left: float = np.inf
    was_at_edge: bool = False


class Outlook:
    """Rows are taken in cells, since each pair is compared. Arrays are by cell unless they say otherwise.

    Attributes:
        starts, sizes: each cell's first row and number of rows.
        doubt, has_left: by row, whether it is in doubt, and has been since it was seen at the edge.
        clearness: by row, the chance that a person finds a whole view to put a box on.
        past: what the span hands on.
    """

    def __init__(self, span: Span, past: Past, objects: int) -> None:
        count = len(span.frame)
        self.starts = np.arange(0, count, max(-(-count // _CELLS), _LEAST_CELL_FRAMES))
        self.sizes = np.diff(self.starts, append=count)
        rows, middles = np.arange(count), self.starts + self.sizes / 2
        self._apart = apart = middles - middles[:, None]

        self.doubt = doubt = in_doubt(span.state, span.confidence)
        seen = np.maximum.accumulate(np.where(doubt, -1 - past.unseen_frames, rows))
        was_at_edge = np.where(seen < 0, past.was_at_edge, span.at_edge[seen.clip(0)])
        self.has_left, unseen = doubt & was_at_edge, rows - seen
        since_left = rows - np.maximum.accumulate(np.where(self.has_left, rows, -1 - past.frames_since_left))
        is_out = np.where(doubt, 1 - np.exp(-unseen / _HIDDEN_FRAMES), span.state != PROMPTED)
        self.clearness = is_out * (1 - span.overlap) * np.where(span.at_edge, _EDGE_CLEARNESS, 1)

        summed = np.stack([doubt, np.maximum(span.step, _LEAST_STEP), span.overlap, span.is_cut], axis=1)
        sums = np.tril(np.exp(-abs(apart) / _MEMORY_FRAMES)) @ np.add.reduceat(summed, self.starts)
        sums += np.outer(np.exp(-middles / _MEMORY_FRAMES), past.sums)
        self.past = Past(tuple(sums[-1]), unseen[-1], since_left[-1], was_at_edge[-1])
        hidden, travel, crossings, self._cuts = np.log1p(sums).T

        one, confidence, lost = (
            np.ones(len(middles)),
            self.mean(span.confidence),
            self.mean(span.state == LOST),
        )
        vouched = (count > 1 and span.state[-1] == PROMPTED) * np.exp((middles - count) / _VOUCHED_FRAMES)
        left, crowd = (
            self.mean(np.exp(-since_left / _MEMORY_FRAMES)),
            np.log(np.clip(objects, 1, _LARGEST_CROWD)),
        )
        unfound = vouched * self.mean(doubt)  # Although the tracker has looked back from the prompt.
        self.presence_signs = np.stack([one, hidden, lost, left, vouched, unfound, crowd * one], axis=1)
        self.quality_signs = np.stack([one, confidence, lost, travel, crossings, vouched], axis=1)
        # Between two cells: the frames, the same again if backwards, and the falls in confidence.
        falls = np.maximum(-np.diff(confidence, prepend=confidence[0]), 0).cumsum()
        self.hazard_signs = np.dstack([abs(apart), np.maximum(-apart, 0), abs(falls - falls[:, None])])

    def mean(self, by_row: np.ndarray) -> np.ndarray:
        return np.add.reduceat(by_row.astype(float), self.starts) / self.sizes

    def presence(self, weights: Weights) -> np.ndarray:
        return logistic(self.presence_signs @ weights.presence)

    def shortfall(self, weights: Weights) -> np.ndarray:
        """By how much a box falls short of one next to a prompt: 0 if it is as good, and 1 if it misses."""
        quality = logistic(self.quality_signs @ weights.quality - _CUT_WEIGHT * self._cuts)
        return np.maximum(1 - quality / best_quality(weights), 0)

    def carried(self, weights: Weights, reach_back: int) -> np.ndarray:
        """(cells, cells): the share of each column's shortfall that a prompt in each row's cell mends."""
        return np.exp(-self.hazard_signs @ weights.hazards) * (self._apart >= -reach_back)

    def reached(self, weights: Weights, reach_back: int) -> np.ndarray:
        """As `carried`, times the chance that the view is clear and the object in sight in both cells."""
        presence, clear = self.presence(weights), self.mean(self.clearness)
        return self.carried(weights, reach_back) * np.minimum(presence, presence[:, None]) * clear[:, None]


def best_quality(weights: Weights) -> float:
    """The overlap of a box with full confidence and no sign of trouble."""
    return float(logistic(weights.quality[0] + weights.quality[1]))


def logistic(log_odds: np.ndarray | float) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds))
