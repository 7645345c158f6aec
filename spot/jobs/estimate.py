"""What a run would cost, from the `Findings` of all its videos or of a sample of them."""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spot.jobs.checking import Findings
from spot.jobs.parts import frames_a_part
from spot.jobs.settings import Run
from spot.manifest import Entry
from spot.store import storage
from spot.store.schemas import PER_VIDEO

# The orders of magnitude in docs/benchmarks.md. Decoding is measured on the videos themselves.
BOXES_A_CPU_SECOND = {"default": 2500, "fast": 7000}
_CPU_SECONDS_A_VIDEO = 0.03
# Fitted to runs on real footage with 1 to 10 objects. Scores are kept in the record and in the tables.
_BYTES_A_ROW, _BYTES_A_FRAME, _BYTES_A_FILE, _BYTES_A_SCORED_OBJECT = 34, 15, 4200, 3000
_BYTES_A_RECORD, _BYTES_A_RUN = 2500, 80_000
# Counted at a local S3 server, the plan included. A file is written by an upload and a copy, and its draft
# is deleted. Parts are read back to be scored and reviewed.
_OTHER_REQUESTS_A_VIDEO, _OTHER_REQUESTS_A_PART = 21, 5


class Cost(NamedTuple):
    """Of one variant. Storage charges more for `writes` than for `other_requests`."""

    frames: float
    footage_seconds: float
    input_bytes: float
    objects: float
    rows: float
    decoding_seconds: float
    other_seconds: float
    output_bytes: float
    writes: float
    other_requests: float

    def cpu_seconds(self, preset: str) -> float:
        return self.decoding_seconds + self.other_seconds + self.rows / BOXES_A_CPU_SECOND[preset]


def sample(entries: Sequence[Entry], size: int) -> list[Entry]:
    """As if drawn at random, but the same every time, and mostly the same when the archive has grown."""
    drawn = sorted(entries, key=lambda entry: hashlib.sha256(entry.video_id.encode()).digest())[:size]
    chosen = {entry.video_id for entry in drawn}
    return [entry for entry in entries if entry.video_id in chosen]


def estimate(found: Sequence[Findings], videos: int) -> tuple[Cost, float | None]:
    """The cost of so many `videos`, of which `found` is a sample.

    Also twice the standard error that sampling gives the CPU time, as a share of it; None for one video.
    """
    costs = [_cost(findings) for findings in found]
    total = Cost(*(np.sum(costs, axis=0) * videos / len(found)))
    seconds = np.array([cost.cpu_seconds("default") for cost in costs])
    margin = None
    if len(found) > 1:
        margin = 2 * seconds.std(ddof=1) / seconds.mean() * math.sqrt(1 / len(found) - 1 / videos)
    return total._replace(output_bytes=total.output_bytes + _BYTES_A_RUN), margin


def _cost(found: Findings) -> Cost:
    parts = math.ceil(found.decoded / frames_a_part(Run.checkpoint_frames, found.objects))
    files = parts * len(PER_VIDEO) + max(parts, 1)  # A checkpoint or the record follows each part.
    size = (
        found.boxes * _BYTES_A_ROW + found.decoded * _BYTES_A_FRAME + parts * len(PER_VIDEO) * _BYTES_A_FILE
    )
    reads = found.images or found.input_bytes // storage.BLOCK_BYTES
    return Cost(
        frames=found.frames,
        footage_seconds=found.seconds,
        input_bytes=found.input_bytes,
        objects=found.objects,
        rows=found.boxes,
        decoding_seconds=found.decoding_seconds,
        other_seconds=_CPU_SECONDS_A_VIDEO,
        output_bytes=size + _BYTES_A_RECORD + found.scored_objects * _BYTES_A_SCORED_OBJECT,
        writes=2 * files,
        other_requests=_OTHER_REQUESTS_A_VIDEO + parts * _OTHER_REQUESTS_A_PART + files + reads,
    )
