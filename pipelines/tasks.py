"""Runs the graph of an evaluation or a check on the launcher's runner."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pipelines.launcher import Launcher
from spot.jobs import Job, Listener, Supervisor
from spot.jobs.settings import Task

if TYPE_CHECKING:
    from apache_beam import Pipeline


def run_task(
    add_graph: Callable[["Pipeline", Supervisor | None], None],
    jobs: Sequence[Job],
    task: Task,
    launcher: Launcher,
    listener: Listener,
) -> bool:
    """Returns whether the job has ended, and was not just submitted."""
    if launcher.runs_nothing:
        return False
    if launcher.runner_name != "embedded":
        from pipelines.cluster import submit

        return submit(lambda pipeline: add_graph(pipeline, None), jobs, task, launcher)
    with Supervisor(task) as supervisor:
        supervisor.expect(len(jobs), launcher.workers, listener)
        launcher.run_embedded(lambda pipeline: add_graph(pipeline, supervisor), len(jobs))
    return True
