"""What is kept of one scored run on one video, and the two tables that list such scores."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from spot.annotations import Annotations
from spot.metrics.protocols import object_figures, video_figures
from spot.metrics.protocols.common import Columns


@dataclass(frozen=True, eq=False)
class Score:
    """The counts of one variant and seed on one video. Their size does not depend on its length.

    Attributes:
        status: the video's, `ok`, `partial` or `failed`.
        object_ids, labels: those of the truth's objects.
        object_counts: arrays with one row for each of those objects.
        video_counts: the counts that only a whole video has. Both are empty for a video without truth.
    """

    video_id: str
    variant: str
    seed: int
    status: str
    object_ids: tuple[str, ...] = ()
    labels: tuple[str | None, ...] = ()
    object_counts: Columns = field(default_factory=dict)
    video_counts: Columns = field(default_factory=dict)

    @property
    def has_truth(self) -> bool:
        return bool(self.video_counts)

    @cached_property
    def totals(self) -> Columns:
        """Every count of the video, summed over its objects."""
        return {name: count.sum(axis=0) for name, count in self.object_counts.items()} | self.video_counts

    def as_dict(self) -> dict[str, Any]:
        """The score, ready for JSON."""
        return {each.name: getattr(self, each.name) for each in fields(self)} | {
            group: {name: count.tolist() for name, count in getattr(self, group).items()}
            for group in ("object_counts", "video_counts")
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """The score that `as_dict` gave. A count that its version did not have is zero."""
        given: dict[str, Any] = dict(saved) | {name: tuple(saved[name]) for name in ("object_ids", "labels")}
        for group, rows in (("object_counts", (len(saved["object_ids"]),)), ("video_counts", ())):
            names = getattr(_blank_score(), group) if saved[group] else ()
            given[group] = {name: _typed(name, saved[group].get(name), rows) for name in names}
        return cls(**given)


def object_table(scores: Iterable[Score]) -> pa.Table:
    """The table `object_metrics`: one row for each variant, seed and object of the truth."""
    scored = [score for score in scores if score.has_truth]
    counts = {
        name: np.concatenate([no_rows, *(score.object_counts[name] for score in scored)])
        for name, no_rows in _blank_score().object_counts.items()
    }
    keys = _keys([score for score in scored for _ in score.object_ids])
    keys["object_id"] = pa.array([name for score in scored for name in score.object_ids], pa.string())
    keys["label"] = pa.array([label for score in scored for label in score.labels], pa.string())
    return _table(keys, object_figures(counts), counts)


def video_table(scores: Iterable[Score]) -> pa.Table:
    """The table `video_metrics`: one row for each variant, seed and video that has truth."""
    scored = [score for score in scores if score.has_truth]
    counts = stacked([score.totals for score in scored])
    keys = _keys(scored) | {"status": pa.array([score.status for score in scored], pa.string())}
    return _table(keys, video_figures(counts), counts | {"boxes_before_prompt": boxes_before_prompt(counts)})


def boxes_before_prompt(counts: Columns) -> np.ndarray:
    """The labelled boxes that only the multi-object protocols count: their object has had no prompt yet."""
    return counts["mot_truth_boxes"] - counts["first_boxes"] - counts["got10k_boxes"]


def add_counts(total: Columns, counts: Columns) -> None:
    """Add `counts` to `total`, name by name. The arrays of both are left as they are."""
    for name, count in counts.items():
        total[name] = total[name] + count if name in total else count


def stacked(totals: Sequence[Columns]) -> Columns:
    """The counts of several videos or runs, one row each."""
    return {name: _typed(name, [total[name] for total in totals], (len(totals),)) for name in no_counts()}


@cache
def no_counts() -> Columns:
    """Every count of a video, at zero."""
    return {name: np.asarray(count) for name, count in _blank_score().totals.items()}


@cache
def _blank_score() -> Score:
    """The score of a video without objects, which shows the name, type and shape of every count."""
    from spot.metrics.comparing import score_video  # Which itself needs `Score`.

    return score_video(Annotations.from_columns([], [], []), None, video_id="", variant="", seed=0)


def _typed(name: str, values: Any, rows: tuple[int, ...]) -> np.ndarray:
    zero = no_counts()[name]
    shape = rows + zero.shape
    return np.zeros(shape, zero.dtype) if values is None else np.array(values, zero.dtype).reshape(shape)


def arrow_columns(columns: Columns) -> dict[str, pa.Array]:
    """Numbers (n,) and then lists of numbers (n, k), with nulls in the place of NaN."""
    lists_last = sorted(columns, key=lambda name: columns[name].ndim)
    return {name: _arrow_column(columns[name]) for name in lists_last}


def _arrow_column(values: np.ndarray) -> pa.Array:
    flat = pa.array(values.ravel(), from_pandas=True)
    if values.ndim == 1:
        return flat
    offsets = pa.array(np.arange(len(values) + 1, dtype=np.int32) * values.shape[1])
    return pa.ListArray.from_arrays(offsets, flat, mask=pa.array(np.isnan(values).all(axis=1)))


def _keys(scores: Sequence[Score]) -> dict[str, pa.Array]:
    return {
        "video_id": pa.array([score.video_id for score in scores], pa.string()),
        "variant": pa.array([score.variant for score in scores], pa.string()),
        "seed": pa.array([score.seed for score in scores], pa.int64()),
    }


def _table(keys: dict[str, pa.Array], figures: Columns, counts: Columns) -> pa.Table:
    # A count `x_sums` that the figures give divided, as `x_curve`, is left out.
    shown = {name: count for name, count in counts.items() if name.replace("_sums", "_curve") not in figures}
    return pa.table(keys | arrow_columns(figures | shown))
