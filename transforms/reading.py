"""The transforms that begin a pipeline."""

import pickle
import uuid
from collections.abc import Iterator, Sequence
from functools import cache
from weakref import WeakValueDictionary

import apache_beam as beam

from spot.jobs import Job, read_jobs
from spot.jobs.links import has_signed_links, with_credentials, without_credentials
from spot.jobs.settings import Stored
from spot.manifest import Entry, by_video, read_manifest
from spot.store import storage
from spot.store.credentials import public_options
from spot.store.records import Record

_KEYS_A_BATCH = 256
_built_here: WeakValueDictionary[str, "ListJobs"] = WeakValueDictionary()


class ReadManifest(beam.PTransform):
    """Gives a `Job` for each video of a manifest.

    The manifest is read when the pipeline is built, so one that is wrong as a whole raises at once.
    """

    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[Job]:
        return begin | ListJobs(read_jobs(self._url), reshuffle=True)


class ListJobs(beam.PTransform):
    """Gives `jobs`, one a video, and keeps their signed links out of the pipeline's graph.

    A worker in the process that built the pipeline takes the links from memory, and any other from the job's
    manifest.
    """

    def __init__(self, jobs: Sequence[Job], *, reshuffle: bool = False) -> None:
        super().__init__()
        self._reshuffle = reshuffle
        self.jobs = {job.entry.video_id: job for job in jobs}

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[Job]:
        name = uuid.uuid4().hex
        _built_here[name] = self
        # Given bytes, Beam need not work out each element's type and pickle it again at every step.
        public = [
            pickle.dumps((without_credentials(job), has_signed_links(job))) for job in self.jobs.values()
        ]
        return begin | beam.Create(public, reshuffle=self._reshuffle) | beam.ParDo(_RestoreLinks(name))


class _RestoreLinks(beam.DoFn):
    def __init__(self, listing: str) -> None:
        super().__init__()
        self._listing, self._options = listing, public_options(storage.configured)

    def setup(self) -> None:
        storage.configure(self._options)
        self._read = cache(_entries)

    def process(self, element: bytes) -> Iterator[Job]:
        job, signed = pickle.loads(element)
        if listing := _built_here.get(self._listing):
            yield listing.jobs[job.entry.video_id]
        else:
            yield with_credentials(job, self._read) if signed else job


class ReadRecords(beam.PTransform):
    """Gives the `Record` that the run's output holds for each of `keys` (see `spot.tables.video_key`)."""

    def __init__(self, run: Stored, keys: Sequence[str]) -> None:
        super().__init__()
        self._run = run
        self._batches = [keys[start : start + _KEYS_A_BATCH] for start in range(0, len(keys), _KEYS_A_BATCH)]

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[Record]:
        return begin | beam.Create(self._batches) | beam.FlatMap(_load, self._run)


def _entries(manifest: str) -> dict[str, list[Entry]]:
    return by_video(read_manifest(manifest))


def _load(keys: Sequence[str], run: Stored) -> list[Record]:
    return list(run.open_output().records(keys).values())
