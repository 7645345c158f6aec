"""One check: find the videos whose findings still stand, open the others, and collect the findings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pipelines.cli.console import ProgressDisplay, counted, say
from pipelines.launcher import Launcher
from pipelines.tasks import run_task
from spot import SpotError
from spot.jobs import Job, Supervisor
from spot.jobs.checking import Check, Findings, saved_findings
from spot.jobs.reuse import still_standing

if TYPE_CHECKING:
    from apache_beam import Pipeline


def run_check(jobs: Sequence[Job], check: Check, launcher: Launcher) -> list[Findings] | None:
    """The findings of each job, or None if the job was only submitted, and is not waited for."""
    kept = {} if launcher.makes_template else still_standing(jobs, saved_findings(jobs, check))
    pending = [job for job in jobs if job.key not in kept]
    if kept:
        say(f"{counted(len(kept), 'video')} up to date, {len(pending):,} to do.")

    def add_graph(pipeline: "Pipeline", supervisor: Supervisor | None) -> None:
        from pipelines.archive import build_check

        build_check(pipeline, pending, check, supervisor=supervisor)

    if pending:
        with ProgressDisplay(len(pending)) as display:
            if len(pending) == 1 and launcher.runner is None and not launcher.is_dry_run:
                with Supervisor(check) as supervisor:  # Beam would have nothing to share out.
                    supervisor.process_batch(pending, check)
            elif not run_task(add_graph, pending, check, launcher, display):
                return None
        check.open_output().write_index("findings")
    found = kept | saved_findings(pending, check)
    if lacking := len(jobs) - len(found):
        raise SpotError(
            f"the findings of {counted(lacking, 'video')} are not in the output; do the workers share it?"
        )
    return [found[job.key] for job in jobs]
