"""The transform that tracks: jobs in, records out, and the rows written on the way."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import apache_beam as beam
from apache_beam.transforms.userstate import ReadModifyWriteStateSpec
from apache_beam.utils.shared import Shared

from spot.jobs import Job, Run, Supervisor
from spot.jobs.job import combine_jobs, recall_job
from spot.manifest import Entry
from spot.store.records import Record
from transforms.supervised import ByVideo, count


class TrackVideos(beam.PTransform):
    """Tracks each video, writes its `tracks` and `configurations`, and gives its `Record`.

    The input holds `Job`s or manifest `Entry`s. A video that fails gives a record too, and a video that the
    output already has is not tracked again. An output that holds results for other settings is refused.

    On an unbounded input, each element gives a record. A later element with the same `video_id` adds its
    numbered segments to the recording, and tracking carries on from Beam's state.

    It counts `frames`, `boxes` and `videos` in the namespace `spot`, the last also by status: `videos_ok`.

    Args:
        run: the output and the trackers.
        stateful: False for a runner without state, such as Dask's. The input must then be bounded.
        supervisor: lends the workers in this process. Any other process makes one of its own.
    """

    def __init__(self, run: Run, *, stateful: bool = True, supervisor: Supervisor | None = None) -> None:
        super().__init__()
        self._run, self._stateful, self._shared = run, stateful, Shared()
        self._supervisor = self._shared.acquire(lambda: supervisor)  # The handle alone would not keep it.

    def expand(self, jobs: beam.PCollection) -> beam.PCollection[Record]:
        keyed = jobs | "Key" >> beam.Map(_keyed)
        # Grouping also keeps a runner from fusing all tracking into the step that lists the videos.
        grouped = keyed | "Group" >> (beam.GroupByKey() if jobs.is_bounded else beam.MapTuple(_alone))
        kind = _TrackAndRemember if self._stateful else _Track
        return grouped | "Track" >> ByVideo(kind(self._run, self._shared, streaming=not jobs.is_bounded))


class _Track(beam.DoFn):
    def __init__(self, run: Run, shared: Shared, *, streaming: bool) -> None:
        super().__init__()
        self._run, self._shared, self._streaming = run, shared, streaming

    def setup(self) -> None:
        self._run = replace(self._run, stored_request=self._run.open_output().require(self._run.request))

    def process(self, element: tuple[str, Iterable[Job]]) -> Iterator[Record]:
        yield self._track(combine_jobs(element[1]))[0]

    def _track(self, job: Job) -> tuple[Record, bytes | None]:
        record, checkpoint = self._shared.acquire(Supervisor).process(job, self._run, count)
        count("videos", 1)
        count(f"videos_{record.status}", 1)
        return record, checkpoint


class _TrackAndRemember(_Track):
    """Its state is the job so far: the segments that have come, and the checkpoint after the last."""

    SO_FAR = ReadModifyWriteStateSpec("so_far", beam.coders.PickleCoder())

    def process(
        self,
        element: tuple[str, Iterable[Job]],
        so_far: Any = beam.DoFn.StateParam(SO_FAR),  # noqa: B008
    ) -> Iterator[Record]:
        video_id, job = element[0], combine_jobs(element[1])
        if not (self._streaming or job.entry.numbered):
            # Nothing can follow, and touching the state would cost a short video a third of its time.
            yield self._track(job)[0]
            return
        earlier = so_far.read()
        if earlier is None and self._streaming:  # A stream that was started again has lost its state.
            earlier = recall_job(video_id, self._run.open_output())
        job = combine_jobs([earlier, job]) if earlier else job
        record, checkpoint = self._track(job)
        if job.entry.numbered:
            so_far.write(replace(job, checkpoint=checkpoint))
        else:
            so_far.clear()
        yield record


def _keyed(job: Job | Entry) -> tuple[str, Job]:
    job = Job(job) if isinstance(job, Entry) else job
    return job.entry.video_id, job


def _alone(video_id: str, job: Job) -> tuple[str, Iterable[Job]]:
    return video_id, [job]
