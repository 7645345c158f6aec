"""SPOT as Beam transforms, each a thin wrapper over a plain function of `spot.jobs`.

    run = Run("s3://bucket/out", make_variants("default"))
    with beam.Pipeline(EmbeddedRunner(workers=4)) as pipeline:
        pipeline | ReadManifest("s3://bucket/manifest.csv") | TrackVideos(run) | WriteTables(run)

`EvaluateVideos` and `CheckVideos` take the place of `TrackVideos` for `spot evaluate` and `spot check`.

Only manifest entries and small records cross a shuffle. Frames and their rows never enter Beam.
"""

from spot.jobs import Job, Run, make_variants
from spot.jobs.checking import Check, Findings
from spot.jobs.evaluate import Evaluation
from spot.jobs.pairing import read_runs
from spot.store.records import Record
from transforms.checking import CheckVideos
from transforms.evaluating import EvaluateVideos
from transforms.planning import PlanVideos
from transforms.reading import ListJobs, ReadManifest, ReadRecords
from transforms.track_videos import TrackVideos
from transforms.writing import WriteTables

__all__ = [
    "Check",
    "CheckVideos",
    "EvaluateVideos",
    "Evaluation",
    "Findings",
    "Job",
    "ListJobs",
    "PlanVideos",
    "ReadManifest",
    "ReadRecords",
    "Record",
    "Run",
    "TrackVideos",
    "WriteTables",
    "make_variants",
    "read_runs",
]
