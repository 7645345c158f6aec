"""Submits the pipeline to a runner other than the embedded one, and waits for it."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

import apache_beam as beam
from apache_beam.runners.runner import PipelineState

from pipelines import flink
from pipelines.archive import build
from pipelines.cli.console import counted, say
from pipelines.launcher import Launcher
from spot import InputError, SpotError, UsageError
from spot.jobs import Job, Run
from spot.jobs.links import has_signed_links
from spot.jobs.settings import Stored
from spot.store import storage
from spot.store.credentials import public_options
from transforms import ListJobs, PlanVideos, TrackVideos, WriteTables


class JobError(SpotError):
    """The runner gave up. The videos that it finished are kept, so the same command carries on."""


def run_on_cluster(jobs: Sequence[Job], kept_keys: Sequence[str], run: Run, launcher: Launcher) -> bool:
    """Submit the pipeline to another runner. Returns whether it has ended, and was not just submitted."""
    stateful = launcher.runner_name != "dask"
    return submit(
        lambda pipeline: build(pipeline, jobs, kept_keys, run, stateful=stateful), jobs, run, launcher
    )


def plan_on_cluster(jobs: Sequence[Job], run: Run, launcher: Launcher, *, prune: bool) -> bool:
    """The same, with the planning inside the job: a Flex Template's launcher is given only minutes."""
    return submit(lambda pipeline: build_with_planning(pipeline, jobs, run, prune=prune), jobs, run, launcher)


def build_with_planning(pipeline: beam.Pipeline, jobs: Sequence[Job], run: Run, *, prune: bool) -> None:
    """Add the graph that finds out which of `jobs` are pending, tracks those, and writes the tables."""
    pending, kept = pipeline | ListJobs(jobs) | PlanVideos(run, prune=prune)
    (pending | TrackVideos(run), kept) | beam.Flatten() | WriteTables(run)


def submit(
    add_graph: Callable[[beam.Pipeline], None], jobs: Sequence[Job], run: Stored, launcher: Launcher
) -> bool:
    """The same for any graph that works on `jobs`."""
    launcher.require_reachable(url for job in jobs for url in job.urls)
    if not launcher.works_in_this_process:
        _require_way_to_credentials(jobs, run, launcher)
    say(f"Submitting {counted(len(jobs), 'video')} to {launcher.runner}.")
    try:
        pipeline = beam.Pipeline(options=launcher.options)
    except (ValueError, ImportError) as error:
        raise UsageError(f"Beam refuses the options: {error}") from None
    add_graph(pipeline)
    given = launcher.options.get_all_options(drop_default=True)
    on_flink = launcher.runner_name == "flink" and flink.is_submitted_directly(pipeline.options)
    try:
        with flink.only_job_on(run.out, pipeline.options) if on_flink else nullcontext():
            result = pipeline.run()
            if any(given.get(name) for name in ("template_location", "dry_run", "no_wait_until_finish")):
                return False
            try:
                state = result.wait_until_finish()
            except KeyboardInterrupt:
                if not on_flink:
                    result.cancel()
                raise
    except Exception as error:  # Each runner has its own errors, with no common base.
        raise JobError(f"the job failed: {launcher.explain(error)}") from None
    if state != PipelineState.DONE:
        raise JobError(f"the job ended as {state}")
    return True


def _require_way_to_credentials(jobs: Sequence[Job], run: Stored, launcher: Launcher) -> None:
    """Whoever can inspect a job can read its graph, so no credential travels in it."""
    for protocol, public in public_options(run.storage_options).items():
        for name in sorted(run.storage_options[protocol].keys() - public.keys()):
            variable = f"FSSPEC_{protocol}_{name}".upper()
            say(f"{protocol}.{name} is secret, and is not sent. If workers need it, set {variable} for them.")
    for manifest in {job.source for job in jobs if has_signed_links(job)}:
        try:
            storage.info(manifest)
        except InputError:
            raise UsageError(
                f"workers read signed links from their manifest, and cannot read {manifest}; "
                "list them in a manifest that opens without a signed link, such as one in a bucket"
            ) from None
        launcher.require_reachable([manifest])
