"""The transform that finds the problems of a run's inputs."""

import apache_beam as beam

from spot.jobs import Job, Supervisor
from spot.jobs.checking import Check, Findings
from transforms.supervised import InBatches


class CheckVideos(InBatches):
    """Opens the files of each `Job`, and gives its `Findings`.

    They are saved in the output too. A video that had no problem, and whose files are unchanged, is not
    opened again.
    """

    def __init__(self, check: Check, *, batch: int = 1, supervisor: Supervisor | None = None) -> None:
        super().__init__(check, batch, supervisor)

    def expand(self, jobs: beam.PCollection[Job]) -> beam.PCollection[Findings]:
        return super().expand(jobs) | beam.FlatMap()
