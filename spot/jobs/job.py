"""One video to bring up to date, which may be delivered again, changed, or a segment at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from spot.manifest import Entry, Segment, merge_segments, one_per_video, read_manifest
from spot.store import storage
from spot.store.output import Output
from spot.store.records import Checkpoint, Record, video_key

# The `source` of a video that was given with its boxes, and in no manifest.
FROM_COMMAND_LINE = "--box"


@dataclass(frozen=True)
class Job:
    """One video to bring up to date.

    Attributes:
        entry: its row or rows of the manifest.
        source: the manifest that lists it.
        checkpoint: a saved `Checkpoint` to carry on from, which is tried before the one in the output.
        more_runs: in an evaluation, the entries of the video's other variants and seeds.
        by_toolkit: in an evaluation, whether the predictions are a benchmark toolkit's files.
    """

    entry: Entry
    source: str = ""
    checkpoint: bytes | None = field(default=None, repr=False)
    more_runs: tuple[Entry, ...] = ()
    by_toolkit: bool = False

    @property
    def entries(self) -> tuple[Entry, ...]:
        return (self.entry, *self.more_runs)

    @property
    def urls(self) -> list[str]:
        """Those of all the files that its entries name."""
        parts = (vars(segment).values() for entry in self.entries for segment in entry.segments)
        return [value for values in parts for value in values if isinstance(value, str)]

    def with_each(self, change: Callable[[Entry], Entry]) -> "Job":
        """The job with this change to each of its entries."""
        return replace(self, entry=change(self.entry), more_runs=tuple(map(change, self.more_runs)))

    def without_files(self) -> "Job":
        """The job with nothing left to read, to report a video whose truth cannot even be opened."""
        return self.with_each(lambda entry: replace(entry, segments=()))

    @property
    def key(self) -> str:
        return video_key(self.entry.video_id)

    def shares_manifest_with(self, record: Record) -> bool:
        return self.source == record.source != FROM_COMMAND_LINE


def read_jobs(manifest: str) -> list[Job]:
    """A job for each video of a manifest."""
    url = storage.absolute(manifest)
    source = storage.redact(url)
    return [Job(entry, source) for entry in one_per_video(read_manifest(url))]


def combine_jobs(jobs: Iterable[Job]) -> Job:
    """One job from several for one video, oldest first.

    Numbered segments add up, and a repeated number takes the later file. Anything else replaces the whole.
    """
    combined, *later = jobs
    for job in later:
        old, new = combined.entry, job.entry
        if old.numbered and new.numbered:
            new = merge_segments([old, new])
        combined = Job(new, job.source, job.checkpoint or combined.checkpoint)
    return combined


def recall_job(video_id: str, output: Output) -> Job | None:
    """The job that the output last saw for this video, without the credentials of its URLs."""
    key = video_key(video_id)
    saved = output.record(key) or Checkpoint.from_bytes(output.read_private("checkpoints", key))
    if saved is None:
        return None
    segments = tuple(Segment(**segment) for segment in saved.row["segments"])
    return Job(replace(Entry(video_id, **saved.row), segments=segments))
