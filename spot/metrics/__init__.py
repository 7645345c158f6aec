"""Scores of tracks against truth: the papers' figures, OTB's, LaSOT's, GOT-10k's, HOTA, MOTA and IDF1.

`score_video` reduces a video to a small `Score`. `object_table` and `video_table` list scores, and a
`Summary` adds them up in any order. docs/reference/metrics.md defines each figure.
"""

from spot.metrics.answers import TRACK_COLUMNS
from spot.metrics.comparing import score_video
from spot.metrics.counts import Score, object_table, video_table
from spot.metrics.misnamed import misnamed_prompts
from spot.metrics.protocols.common import OVERLAP_THRESHOLDS, PIXEL_THRESHOLDS
from spot.metrics.summary import Summary, average_rank

HEADLINE = ("success_auc", "overlap_50", "centre_error", "hota")

__all__ = [
    "HEADLINE",
    "OVERLAP_THRESHOLDS",
    "PIXEL_THRESHOLDS",
    "TRACK_COLUMNS",
    "Score",
    "Summary",
    "average_rank",
    "misnamed_prompts",
    "object_table",
    "score_video",
    "video_table",
]
