"""A job without its signed links, which may travel in a pipeline's graph, and how a worker gets them back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from spot.errors import InputError, SpotError
from spot.jobs.job import Job
from spot.manifest import Entry, Segment
from spot.store.storage import redact


def without_credentials(job: Job) -> Job:
    """`job`, with every link in it redacted."""
    notes = (text for entry in job.entries for text in (*entry.meta.values(), entry.problem or ""))
    return job.with_each(_bare_entry) if has_signed_links(job) or any(map(_is_signed, notes)) else job


def has_signed_links(job: Job) -> bool:
    """Whether the job's files cannot be opened by their redacted links."""
    return any(map(_is_signed, job.urls))


def with_credentials(job: Job, read: Callable[[str], Mapping[str, Sequence[Entry]]]) -> Job:
    """A redacted job with its links again, or else with a problem. `read` gives a manifest's rows by id."""

    def restore(entry: Entry) -> Entry:
        try:
            return replace(entry, segments=_signed(entry, read(job.source).get(entry.video_id, ())))
        except SpotError as error:
            cause = f"the worker cannot take the signed links from the manifest: {error}"
            return replace(entry, problem=f"{entry.place}: {cause}")

    return job.with_each(restore)


def _signed(entry: Entry, rows: Sequence[Entry]) -> tuple[Segment, ...]:
    """Predictions need not come from the manifest: tracking drops them, and a toolkit's lie in folders."""
    for row in sorted(rows, key=lambda row: (row.variant, row.seed) != (entry.variant, entry.seed)):
        segments = tuple(
            listed if _bare(listed) == own else replace(listed, predictions=own.predictions)
            for listed, own in zip(row.segments, entry.segments, strict=False)
        )
        if len(row.segments) == len(segments) and tuple(map(_bare, segments)) == entry.segments:
            return segments
    raise InputError("it no longer lists the same files")


def _is_signed(text: str) -> bool:
    return redact(text) != text


def _bare_entry(entry: Entry) -> Entry:
    meta = {name: redact(value) for name, value in entry.meta.items()}
    problem = entry.problem and redact(entry.problem)
    return replace(entry, segments=tuple(map(_bare, entry.segments)), meta=meta, problem=problem)


def _bare(segment: Segment) -> Segment:
    values: list[Any] = [redact(each) if isinstance(each, str) else each for each in vars(segment).values()]
    return Segment(*values)
