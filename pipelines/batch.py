"""One pass over a list of jobs: plan it, run what is pending through Beam, and keep the tables true."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pipelines.cli.console import ProgressDisplay, counted, say
from pipelines.launcher import Launcher
from spot import SpotError
from spot.jobs import Job, Plan, Run, Supervisor, make_plan
from spot.store import storage
from spot.store.records import FAILED, OK, PARTIAL, Record

if TYPE_CHECKING:
    from apache_beam import Pipeline

_SECONDS_BETWEEN_TABLES = 60
_LARGEST_SHARE_FOR_TABLES = 0.02


def run_batch(
    jobs: Sequence[Job],
    run: Run,
    launcher: Launcher,
    supervisor: Supervisor,
    *,
    prune: bool = False,
    later_wins: bool = False,
) -> bool:
    """Bring the output up to date. Returns False if the job was only submitted, and is not waited for.

    The output is claimed, which stops any other run on it, only if there is something to write.
    """
    output = run.open_output()
    run = replace(run, stored_request=output.check(run.request, overwrite=launcher.is_dry_run))
    planned = partial(make_plan, jobs, prune=prune, later_wins=later_wins)
    plan = None if launcher.makes_template else planned(run)
    if plan and not (plan.pending or plan.obsolete):
        # The tables may lag behind another manifest's records, which is for its own run to mend.
        sources = set() if prune else {each.source for job in jobs for each in (job, plan.kept[job.key])}
        if output.has_published(plan.kept.values(), sources):
            _tell(plan, jobs)
            return not launcher.is_dry_run
    ended = True
    try:
        if not launcher.is_dry_run:
            run = replace(run, stored_request=output.take(run.request), claim=output.claim)
        if plan is None:
            from pipelines.cluster import plan_on_cluster

            ended = plan_on_cluster(jobs, run, launcher, prune=prune)
        else:
            if output.versions("records") != plan.versions:  # Another run was still at work.
                plan = planned(run)
            _tell(plan, jobs)
            ended = _carry_out(plan, run, launcher, supervisor)
        return ended
    except BaseException:
        supervisor.stop()  # Or a worker may leave a draft behind.
        raise
    finally:
        if ended:  # A job that goes on needs the claim.
            output.release()


def _tell(plan: Plan, jobs: Sequence[Job]) -> None:
    if plan.unreachable:
        gone = counted(len(plan.unreachable), "input")
        say(f"{gone} can no longer be reached, such as {plan.unreachable[0]}. The results are kept.")
    if kept := Counter(plan.kept[job.key].status for job in jobs if job.key in plan.kept):
        fates = {OK: "up to date", PARTIAL: "still partial", FAILED: "still failed"}
        tally = (f"{counted(kept[status], 'video')} {fate}" for status, fate in fates.items() if kept[status])
        say(f"{', '.join(tally)}, {len(plan.pending):,} to do.")
    if kept[FAILED]:
        say("A failed video is tried again once its files change, or with --retry-failed.")
    for reason, count in plan.reasons.most_common():
        say(f"{count:,} to do again, since {reason}.")


def _carry_out(plan: Plan, run: Run, launcher: Launcher, supervisor: Supervisor) -> bool:
    if launcher.runs_nothing:
        return False
    if plan.pending and launcher.runner_name == "embedded":
        _run_here(plan, run, launcher, supervisor)
        return True
    if not launcher.is_dry_run:
        plan.begin(run)
    if not plan.pending:
        return not launcher.is_dry_run
    from pipelines.cluster import run_on_cluster

    return run_on_cluster(plan.pending, list(plan.kept), run, launcher)


def _run_here(plan: Plan, run: Run, launcher: Launcher, supervisor: Supervisor) -> None:
    def add_graph(pipeline: "Pipeline") -> None:
        from pipelines.archive import build

        build(pipeline, plan.pending, list(plan.kept), run, supervisor=supervisor)

    say(f"Tracking {counted(len(plan.pending), 'video')} on {counted(launcher.workers, 'core')}.")
    with _Publisher(plan, run) as publisher:
        try:
            supervisor.expect(len(plan.pending), launcher.workers, publisher)
            plan.begin(run)
            launcher.run_embedded(add_graph, len(plan.pending))
        except KeyboardInterrupt:
            supervisor.stop()
            say("Stopped. The same command carries on from here.")
            with suppress(SpotError):
                publisher.publish()
            raise


class _Publisher(ProgressDisplay):
    """Also rewrites the tables now and then, so that a run of days can be looked at before it ends."""

    def __init__(self, plan: Plan, run: Run) -> None:
        super().__init__(len(plan.pending))
        self._run, self._records = run, plan.kept | plan.replaced
        self._publishing = threading.Lock()
        self._due = time.monotonic() + _SECONDS_BETWEEN_TABLES

    def finished(self, record: Record) -> None:
        super().finished(record)
        self._records[record.key] = record
        if time.monotonic() > self._due and not self._publishing.locked():
            with suppress(storage.StorageError):  # The pipeline's own write, at its end, will report it.
                self.publish()

    def publish(self) -> None:
        with self._publishing:
            began = time.monotonic()
            self._run.open_output().publish(list(self._records.values()), self._run.settings)
            spent = time.monotonic() - began
            self._due = began + max(_SECONDS_BETWEEN_TABLES, spent / _LARGEST_SHARE_FOR_TABLES)
