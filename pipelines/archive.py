"""The pipelines of the commands: the same graphs for every runner.

run        jobs -> GroupByKey -> stateful DoFn: decode, track, write parts -+-> Combine -> tables
           keys of finished videos -> their records ------------------------+
evaluate   the same, with batches of jobs and a DoFn that scores
check      batches of jobs -> GroupByKey -> DoFn: open the files, save the findings
"""

from collections.abc import Sequence

import apache_beam as beam

from spot.jobs import Job, Run, Supervisor
from spot.jobs.checking import Check
from spot.jobs.evaluate import Evaluation
from transforms import CheckVideos, EvaluateVideos, ListJobs, ReadRecords, TrackVideos, WriteTables


def build(
    pipeline: beam.Pipeline,
    jobs: Sequence[Job],
    kept_keys: Sequence[str],
    run: Run,
    *,
    stateful: bool = True,
    supervisor: Supervisor | None = None,
) -> None:
    """Add the graph that tracks `jobs`, and writes the tables for them and for the videos of `kept_keys`."""
    records = pipeline | ListJobs(jobs) | TrackVideos(run, stateful=stateful, supervisor=supervisor)
    _write_tables(records, kept_keys, run)


def build_evaluation(
    pipeline: beam.Pipeline,
    jobs: Sequence[Job],
    kept_keys: Sequence[str],
    evaluation: Evaluation,
    *,
    batch: int,
    supervisor: Supervisor | None = None,
) -> None:
    """The same for an evaluation."""
    results = pipeline | ListJobs(jobs) | EvaluateVideos(evaluation, batch=batch, supervisor=supervisor)
    _write_tables(results, kept_keys, evaluation)


def build_check(
    pipeline: beam.Pipeline, jobs: Sequence[Job], check: Check, *, supervisor: Supervisor | None = None
) -> None:
    """Add the graph that saves the findings of `jobs`."""
    pipeline | ListJobs(jobs) | CheckVideos(check, supervisor=supervisor)


def _write_tables(new: beam.PCollection, kept_keys: Sequence[str], run: Run | Evaluation) -> None:
    records = (new, new.pipeline | ReadRecords(run, kept_keys)) | beam.Flatten() if kept_keys else new
    records | WriteTables(run)
