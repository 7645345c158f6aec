"""One evaluation: find the videos whose scores still stand, score the others, and write the tables."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pipelines.cli.console import ProgressDisplay, counted, say
from pipelines.launcher import Launcher
from pipelines.tasks import run_task
from spot.jobs import Job, Supervisor
from spot.jobs.evaluate import Evaluation, evaluate_videos
from spot.jobs.reuse import still_standing
from spot.store import storage
from spot.store.records import Record
from spot.store.results import Results

if TYPE_CHECKING:
    from apache_beam import Pipeline

# Work that takes less than starting Beam and its workers would save is done without them.
SECONDS_WORTH_A_PIPELINE = 4.0
_SECONDS_TO_JUDGE, _SECONDS_FOR_IMPORTS = 0.1, 1.0
# A batch costs about as much as two small videos, and the workers wait for the last one.
_LARGEST_BATCH, _BATCHES_A_WORKER, _WORKERS_OF_A_CLUSTER = 64, 16, 64


def run_evaluation(
    jobs: Sequence[Job], evaluation: Evaluation, launcher: Launcher, *, overwrite: bool = False
) -> bool:
    """Make the output speak of exactly these jobs. Returns False if the job is not waited for."""
    output, listed, ended = evaluation.open_output(), {job.key for job in jobs}, True
    if launcher.is_dry_run:
        output.check(evaluation.request, overwrite=True)
        return _run_pipeline(jobs, [], evaluation, launcher, ProgressDisplay(len(jobs)))
    output.take(evaluation.request, overwrite=overwrite)
    evaluation = replace(evaluation, claim=output.claim)
    try:
        versions = output.versions("records")
        output.delete([output.private_url("records", key) for key in versions.keys() - listed])
        saved = output.listed_records({key: versions[key] for key in versions.keys() & listed})
        # A template's launcher has no time to plan, and the workers skip what stands.
        done = {} if launcher.makes_template else still_standing(jobs, saved)
        pending = [job for job in jobs if job.key not in done]
        if done:
            say(f"{counted(len(done), 'video')} up to date, {len(pending):,} to do.")
        with ProgressDisplay(len(pending)) as display:
            if launcher.runner is None:
                done |= _score_while_quick(pending, evaluation, display)
            if pending := [job for job in pending if job.key not in done]:
                ended = _run_pipeline(pending, list(done), evaluation, launcher, display)
                return ended
        output.write_results(Results(done.values()), evaluation.settings)
        return True
    finally:
        if ended:  # A job that goes on needs the claim.
            output.release()


def _score_while_quick(
    jobs: Sequence[Job], evaluation: Evaluation, display: ProgressDisplay
) -> dict[str, Record]:
    """Score in this process, until the pace shows that the rest is worth a pipeline."""
    records: dict[str, Record] = {}
    step, began = _least_batch(jobs, evaluation), time.monotonic() + _SECONDS_FOR_IMPORTS
    for start in range(0, len(jobs), step):
        spent, timed, left = time.monotonic() - began, max(start - step, 1), len(jobs) - start
        if spent > _SECONDS_TO_JUDGE and left > step and spent / timed * left > SECONDS_WORTH_A_PIPELINE:
            break
        for record in evaluate_videos(jobs[start : start + step], evaluation):
            records[record.key] = record
            display.finished(record)
        began = min(began, time.monotonic())  # The first step counts only if it is long.
    return records


def _least_batch(jobs: Sequence[Job], evaluation: Evaluation) -> int:
    """Remote requests mostly wait, so a batch makes those of its videos at once."""
    is_local = storage.are_local([evaluation.out, *(url for job in jobs for url in job.urls)])
    return 1 if is_local else storage.CONCURRENT_REQUESTS


def _run_pipeline(
    jobs: Sequence[Job],
    kept: Sequence[str],
    evaluation: Evaluation,
    launcher: Launcher,
    display: ProgressDisplay,
) -> bool:
    workers = launcher.workers if launcher.runner_name == "embedded" else _WORKERS_OF_A_CLUSTER
    even_share = len(jobs) // (workers * _BATCHES_A_WORKER)
    batch = min(max(even_share, _least_batch(jobs, evaluation)), _LARGEST_BATCH)

    def add_graph(pipeline: "Pipeline", supervisor: Supervisor | None) -> None:
        from pipelines.archive import build_evaluation

        build_evaluation(pipeline, jobs, kept, evaluation, batch=batch, supervisor=supervisor)

    return run_task(add_graph, jobs, evaluation, launcher, display)
