"""What the transforms share that work on videos in supervised processes."""

from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.utils.shared import Shared

from spot.jobs import Job, Supervisor
from spot.jobs.settings import Task

UNEVEN_KEYS = "spot.uneven_keys"


class ByVideo(beam.ParDo):
    """A ParDo whose elements take long, which tells the embedded runner to share them among its workers."""

    def annotations(self) -> dict[str, Any]:
        return {UNEVEN_KEYS: b""}


class InBatches(beam.PTransform):
    """Gives what `task.function` makes of each batch of `Job`s, and counts `videos` in the namespace `spot`.

    Args:
        task: the settings, which travel to every worker.
        batch: the most videos that go to a worker at once.
        supervisor: lends the workers in this process. Any other process makes one of its own.
    """

    def __init__(self, task: Task, batch: int, supervisor: Supervisor | None) -> None:
        super().__init__()
        self._task, self._batch, self._shared = task, batch, Shared()
        self._supervisor = self._shared.acquire(lambda: supervisor)  # The handle alone would not keep it.

    def expand(self, jobs: beam.PCollection[Job]) -> beam.PCollection:
        batches = jobs | "Batch" >> beam.BatchElements(self._batch, self._batch, record_metrics=False)
        # Grouping keeps a runner from fusing all the work into the step that lists the videos.
        grouped = batches | "Key" >> beam.Map(_keyed) | "Group" >> beam.GroupByKey()
        return grouped | "Work" >> ByVideo(_Work(self._task, self._shared))


class _Work(beam.DoFn):
    def __init__(self, task: Task, shared: Shared) -> None:
        super().__init__()
        self._task, self._shared = task, shared

    def setup(self) -> None:
        self._task.prepare()

    def process(self, element: tuple[str, Any]) -> Iterator[Any]:
        supervisor = self._shared.acquire(lambda: Supervisor(self._task))
        for jobs in element[1]:
            yield from supervisor.process_batch(jobs, self._task)
            count("videos", len(jobs))


def count(name: str, more: int) -> None:
    """Add to one of our Beam counters."""
    Metrics.counter("spot", name).inc(more)


def _keyed(jobs: Sequence[Job]) -> tuple[str, Any]:
    return jobs[0].entry.video_id, jobs
