"""The figures of a whole run, from an accumulator that can be filled in any order and merged."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa

from spot.metrics.counts import Score, add_counts, arrow_columns, boxes_before_prompt, no_counts, stacked
from spot.metrics.protocols import video_figures
from spot.metrics.protocols.common import Columns, ratio
from spot.metrics.protocols.plain import averaged_figures

# The counts that are worth a reader's while. Like the figures, they are means over seeds.
_SHOWN_COUNTS = ("id_switches", "boxes", "lost_boxes", "absent_rows", "objects", "objects_not_prompted")
_OUTCOMES = ("videos_scored", "videos_partial", "videos_failed")
# A curve is ranked by its sum.
_RANKED = ("success_auc", "overlap_50", "centre_error", "precision_curve")
_PER_VIDEO = (*_RANKED, "lost_boxes", *_OUTCOMES)
# Workers add in any order, and the last bits of a sum depend on it.
_DECIMALS = 10


class Summary:
    """Adds up scores. It keeps the sums of each variant and seed, and a few numbers for each video."""

    def __init__(self) -> None:
        self._runs: dict[tuple[str, int], Columns] = {}
        # By variant and video: the sums over seeds of `_PER_VIDEO`, and how many seeds had each.
        self._videos: dict[str, Columns] = {}

    def add(self, *scores: Score) -> Self:
        """Count these, each of one variant and seed on one video. Many at once take far less time each."""
        counts = stacked([score.totals if score.has_truth else no_counts() for score in scores])
        figures = averaged_figures(counts)
        sums = counts | {f"mean_{name}": _sum_and_count(figure) for name, figure in figures.items()}
        rows_by_run = defaultdict(list)
        for row, score in enumerate(scores):
            rows_by_run[score.variant, score.seed].append(row)
        for run, rows in rows_by_run.items():
            add_counts(self._runs.setdefault(run, {}), {name: sums[name][rows].sum(axis=0) for name in sums})
        ranked = (figures[name].sum(axis=1) if figures[name].ndim > 1 else figures[name] for name in _RANKED)
        outcomes = [(each.has_truth, each.status == "partial", each.status == "failed") for each in scores]
        records = np.column_stack([*ranked, counts["lost_boxes"], np.reshape(outcomes, (-1, len(_OUTCOMES)))])
        for score, record in zip(scores, _sum_and_count(records), strict=True):
            add_counts(self._videos.setdefault(score.variant, {}), {score.video_id: record})
        return self

    def merge(self, other: "Summary") -> Self:
        """Count everything that `other` has, which is left as it is."""
        for run, sums in other._runs.items():
            add_counts(self._runs.setdefault(run, {}), sums)
        for variant, videos in other._videos.items():
            add_counts(self._videos.setdefault(variant, {}), videos)
        return self

    def table(self, settings: Mapping[str, Mapping[str, Any]]) -> pa.Table:
        """The table `summary`: one row for each variant of `settings`, in their order, then any other."""
        variants = [*settings, *sorted(self._videos.keys() - settings.keys())]
        runs = sorted(self._runs)
        owners = np.array([variants.index(variant) for variant, _ in runs], int)
        members = owners == np.arange(len(variants))[:, None]
        by_video = self._means_by_video(variants)
        columns = {
            "seeds": members.sum(axis=1),
            "videos": np.array([len(self._videos.get(variant, ())) for variant in variants], int),
            **{name: (by_video[name] > 0).sum(axis=0) for name in _OUTCOMES},
        }
        for name, figure in self._figures(runs).items():
            columns[name], spread = _mean_and_spread(figure, members)
            if figure.ndim == 1 and name not in (*_SHOWN_COUNTS[1:], "boxes_before_prompt"):
                columns[f"{name}_std"] = spread
        columns |= _ranks(by_video)
        texts = [
            {name: _text(value) for name, value in settings.get(variant, {}).items()} for variant in variants
        ]
        keys = {
            "variant": pa.array(variants, pa.string()),
            "settings": pa.array(texts, pa.map_(pa.string(), pa.string())),
        }
        return pa.table(
            keys | arrow_columns({name: values.round(_DECIMALS) for name, values in columns.items()})
        )

    def _figures(self, runs: list[tuple[str, int]]) -> Columns:
        sums = [self._runs[run] for run in runs]
        counts = stacked(sums)
        figures = video_figures(counts)
        for name, pooled in averaged_figures(counts).items():
            figures[name] = np.reshape([ratio(*run[f"mean_{name}"]) for run in sums], pooled.shape)
        shown = {name: counts[name] for name in _SHOWN_COUNTS}
        shown["boxes_before_prompt"] = boxes_before_prompt(counts)
        return figures | {name: np.where(counts["objects"] > 0, shown[name], np.nan) for name in shown}

    def _means_by_video(self, variants: list[str]) -> Columns:
        """Each of `_PER_VIDEO` as (videos, variants): its mean over seeds, or NaN."""
        row_of = {video: row for row, video in enumerate(set().union(*self._videos.values()))}
        sums = np.zeros((2, len(_PER_VIDEO), len(row_of), len(variants)))
        for column, variant in enumerate(variants):
            for video, record in self._videos.get(variant, {}).items():
                sums[..., row_of[video], column] = record
        return dict(zip(_PER_VIDEO, ratio(*sums).round(_DECIMALS), strict=True))


def _ranks(by_video: Columns) -> Columns:
    """Average ranks over the videos on which every variant had boxes to find."""
    common = ~np.isnan(by_video["success_auc"]).any(axis=1)
    # A mean error leaves lost boxes out, so giving up would win. On the precision curve they are misses.
    any_lost = (by_video["lost_boxes"] > 0).any(axis=1, keepdims=True)
    distance = np.where(any_lost, -by_video["precision_curve"], by_video["centre_error"])
    return {
        "rank_success_auc": average_rank(-by_video["success_auc"][common]),
        "rank_overlap_50": average_rank(-by_video["overlap_50"][common]),
        "rank_centre_error": average_rank(distance[common]),
    }


def _sum_and_count(values: np.ndarray) -> np.ndarray:
    """For each row, what adds up to a mean that leaves NaN out."""
    known = ~np.isnan(values)
    return np.stack([np.where(known, values, 0), known], axis=1)


def average_rank(costs: np.ndarray) -> np.ndarray:
    """The mean rank of each column of (videos, trackers), lowest cost first and NaN last.

    Ties share the best of their ranks, as in Table 2 of the paper.
    """
    costs = np.where(np.isnan(costs), np.inf, costs)
    ranks = [len(costs) + (costs < cost[:, None]).sum() for cost in costs.T]
    return ratio(np.array(ranks, float), np.array(len(costs)))


def _mean_and_spread(figure: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and sample standard deviation of `figure`'s known rows, within each mask of `members`."""
    known = ~np.isnan(figure)
    seeds = members @ known.astype(int)
    mean = ratio(members @ np.where(known, figure, 0), seeds)
    deviation = np.where(known, figure - members.T @ np.nan_to_num(mean), 0)
    return mean, np.sqrt(ratio(members @ deviation**2, seeds - 1))


def _text(value: Any) -> str:
    """A setting as `--set` takes it."""
    return str(value).lower() if isinstance(value, bool) else str(value)
