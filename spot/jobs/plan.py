"""What a run has to do, found from listings and stamps before any worker or Beam is started."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

from spot.errors import SpotError, UsageError
from spot.jobs.job import Job
from spot.jobs.settings import Run
from spot.store import storage
from spot.store.freshness import decide, is_finished, look_at, total_bytes
from spot.store.records import FAILED, Record, Stamps
from spot.store.schemas import PER_VIDEO
from spot.video import list_images

_SAMPLES, _SAMPLE_BYTES = 8, 1 << 20


@dataclass(frozen=True)
class Plan:
    """The videos of a run, by what they need.

    Attributes:
        pending: the jobs to run, largest first, so that no long video starts when the others are done.
        reasons: how many of those that had results are pending for each reason.
        kept: by key, the records that stay as they are, of listed videos and of others.
        replaced: by key, the records of pending videos, which stand until they have new ones.
        unreachable: the files of videos that are up to date, but cannot be reached any more.
        obsolete: those of `Output.video_files` that must be removed first.
        versions: of the records that the plan rests on. It holds as long as they do.
    """

    pending: list[Job] = field(default_factory=list)
    reasons: Counter[str] = field(default_factory=Counter)
    kept: dict[str, Record] = field(default_factory=dict)
    replaced: dict[str, Record] = field(default_factory=dict)
    unreachable: list[str] = field(default_factory=list)
    obsolete: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)

    def begin(self, run: Run) -> None:
        """Remove what is obsolete, and make the tables speak of what stays."""
        output = run.open_output()
        output.remove(self.obsolete, {job.key for job in self.pending})
        output.publish((self.kept | self.replaced).values(), run.settings)


def make_plan(jobs: Sequence[Job], run: Run, *, prune: bool = False, later_wins: bool = False) -> Plan:
    """Compare the jobs with the output, and write nothing.

    Results of videos that are not listed stay, unless `prune`. Only a failure whose row has left its manifest
    is always removed: correcting a path changes the video's id, and the old one would fail for ever.

    Raises:
        UsageError: a job would replace another manifest's video of the same id, and neither `prune` nor
            `later_wins` allows that.
    """
    output, listed, sources = run.open_output(), {job.key for job in jobs}, {job.source for job in jobs}
    versions = output.versions("records")
    needed = {key: version for key, version in versions.items() if key in listed or not prune}
    plan = Plan(kept=output.listed_records(needed), versions=versions)
    if prune:
        plan.obsolete.update({url: key for url, key in output.video_files().items() if key not in listed})
    parts: dict[str, dict[tuple[str, int], int]] = defaultdict(dict)
    for name in PER_VIDEO:
        for part in output.parts(name):
            parts[part.key][name, part.number] = part.size
    for key in plan.kept.keys() - listed:
        if plan.kept[key].status == FAILED and plan.kept[key].source in sources and not parts[key]:
            plan.obsolete[output.private_url("records", plan.kept.pop(key).key)] = key
    sizes, moved = {}, []
    for job, inputs in zip(jobs, look_at([job.entry for job in jobs], plan.kept), strict=True):
        key, stamps = job.key, inputs.stamps
        found = plan.kept.get(key)
        action, reason, _ = decide(run.wanted, inputs, found, parts[key])
        if found and action == "skip":
            plan.unreachable.extend(url for url, stamp in stamps.items() if not stamp and found.stamps[url])
            continue
        plan.pending.append(job)
        sizes[job.entry.video_id] = total_bytes(*stamps.values())
        if found:
            plan.reasons[reason] += 1
            del plan.kept[key]
        if found and is_finished(found, parts[key]):
            plan.replaced[key] = found
        if found and found.progress.parts and job.entry.segments:
            moved.append((found, job, stamps, prune or later_wins))
    mistaken = storage.map_requests(lambda each: _only_looks_moved(*each), moved, local=output.is_local)
    for found, *_ in compress(moved, mistaken):
        plan.obsolete.update(
            {output.private_url(k, found.key): found.key for k in ("records", "checkpoints")}
        )
    plan.pending.sort(key=lambda job: -sizes[job.entry.video_id])
    return plan


def _only_looks_moved(record: Record, job: Job, stamps: Stamps, may_replace: bool) -> bool:
    """Ids are relative paths, and cameras repeat names and sizes, so two folders may hold the same id."""
    old, new = record.row["segments"][0]["video"], job.entry.segments[0].video
    was, now = record.stamps.get(old), stamps[storage.redact(new)]
    may_replace |= job.shares_manifest_with(record)
    if old == storage.redact(new) or not now or (may_replace and was != now):
        return False
    try:
        if total_bytes(was) == total_bytes(now) and _samples(old) == _samples(new):
            return False
    except SpotError:
        if was == now:  # The old one has gone, and a move keeps a file's time.
            return False
    if not may_replace:
        raise UsageError(
            f"the output holds the tracks of {old} under the video_id {record.video_id!r}, and "
            f"{storage.redact(new)} would replace them; give it another video_id or another output, "
            "or allow it with --prune"
        )
    return True


def _samples(url: str) -> list[bytes]:
    """Evenly spread pieces of a file, which are all of a small one, or of some of a folder's images."""
    found = storage.info(url)
    if found.is_folder:
        images = list_images(url)
        return [piece for image in images[:: -max(len(images) // _SAMPLES, 1)] for piece in _samples(image)]
    with storage.open_read(url) as file:
        pieces = []
        for start in range(0, found.size, max(found.size // _SAMPLES, _SAMPLE_BYTES)):
            file.seek(start)
            pieces.append(file.read(_SAMPLE_BYTES))
        return pieces
