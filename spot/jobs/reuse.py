"""Whether a video's scores or findings still stand. They do if no file that was read for them has changed."""

from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar

from spot.jobs.job import Job
from spot.store import storage
from spot.store.freshness import files_of, row_of, stamp_all
from spot.store.records import SideFiles, digest
from spot.version import __version__


class Reusable(Protocol):
    """A result with what it was made from. One with a problem has no fingerprint, and is made again."""

    @property
    def fingerprint(self) -> str | None: ...

    @property
    def side_files(self) -> SideFiles | None: ...


Saved = TypeVar("Saved", bound=Reusable)


def compare(
    jobs: Sequence[Job], saved: Mapping[str, Saved]
) -> tuple[dict[str, Saved], dict[str, str | None]]:
    """By key, the `saved` results that still stand, and the fingerprint that each job's result is due.

    Call it before any file is read, so that a change from then on shows the next time. There is no
    fingerprint if a file's storage tells no version, since a change of that file could go unnoticed.
    """
    named = {job.key: _named_files(job) for job in jobs}
    beside = {key: _side_stamps(named[key], saved[key]) for key in named.keys() & saved.keys()}
    stamps = stamp_all({file for files in (*named.values(), *beside.values()) for file in files})
    kept, fingerprints = {}, {}
    for job in jobs:
        key = job.key
        rows = [
            (row_of(entry), entry.variant, entry.seed, [bool(part.predictions) for part in entry.segments])
            for entry in job.entries
        ]
        own = [(storage.redact(url), stamps[url, is_video]) for url, is_video in named[key]]
        has_versions = not any(stamp and stamp.endswith(":") for _, stamp in own)
        fingerprints[key] = digest([__version__, job.by_toolkit, rows, own]) if has_versions else None
        is_same = has_versions and key in saved and saved[key].fingerprint == fingerprints[key]
        if is_same and all(stamps[file] == then for file, then in beside[key].items()):
            kept[key] = saved[key]
    return kept, fingerprints


def still_standing(jobs: Sequence[Job], saved: Mapping[str, Saved]) -> dict[str, Saved]:
    """The first half of `compare`, which asks the storage nothing about the jobs that have no such result."""
    hopeful = {key for key, result in saved.items() if result.fingerprint}
    return compare([job for job in jobs if job.key in hopeful], saved)[0]


def _named_files(job: Job) -> list[tuple[str, bool]]:
    files = []
    for entry in job.entries:
        files += files_of(entry) + [(part.predictions, False) for part in entry.segments if part.predictions]
    return files


def _side_stamps(named: list[tuple[str, bool]], saved: Reusable) -> dict[tuple[str, bool], str | None]:
    noted = saved.side_files or {}
    return {
        (storage.resolve(url, name), False): stamp
        for url, _ in named
        for name, stamp in noted.get(storage.redact(url), {}).items()
    }
