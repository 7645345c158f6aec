"""Whether a video is up to date. `look_at` asks the storage about its files, and `decide` is pure."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from spot.errors import SpotError
from spot.manifest import Entry
from spot.store import storage
from spot.store.lookup import look_up
from spot.store.output import STAGED
from spot.store.records import FAILED, Checkpoint, Progress, Record, SideFiles, Stamps, digest, video_key
from spot.store.schemas import PER_VIDEO
from spot.version import __version__
from spot.video import fingerprint

# The size of each part of one video that is there, by its table's folder and its number.
PartSizes = Mapping[tuple[str, int], int]
# A digest of the prompts as a video with this progress takes them: all, or those before a frame.
PromptsDigest = Callable[[Progress, int | None], str]


@dataclass(frozen=True)
class Inputs:
    """What a video is to be made from, as far as is known without reading a file. See `Record`."""

    row: dict[str, Any]
    stamps: Stamps
    side_files: SideFiles | None


class Wanted(NamedTuple):
    """What a run wants of every video: the digest of its request, its tracker's name, and `Run`'s flags."""

    request: str
    tracker: str
    retry_failed: bool = False
    retrack: bool = False


class Decision(NamedTuple):
    """What to do with a video, why, and the checkpoint to resume from."""

    action: Literal["skip", "score", "resume", "track"]
    reason: str
    checkpoint: Checkpoint | None = None


def decide(
    wanted: Wanted,
    inputs: Inputs,
    record: Record | None,
    parts: PartSizes,
    checkpoints: Iterable[Checkpoint] = (),
    prompts: PromptsDigest | None = None,
) -> Decision:
    """The least work that brings a video up to date.

    Results outlive their inputs: a file that has gone, perhaps to cold storage, does not count as changed.
    Without `prompts`, which cost reading, any edit is taken to have changed them. That is exact for "skip".
    """
    is_outdated = record and wanted.retrack and record.progress.tracker != wanted.tracker
    if record is None:
        reason = "it is not finished"
    elif record.request != wanted.request:
        reason = "it was made with other settings"
    elif record.status == FAILED:
        same = inputs == Inputs(record.row, record.stamps, record.side_files)
        if same and record.version == __version__ and not (wanted.retry_failed or is_outdated):
            return Decision("skip", "it failed, and nothing has changed")
        reason = "it failed before"
    elif not is_finished(record, parts):
        reason = "a part of its tables is missing or changed"
    elif is_outdated:
        reason = "another tracker made it"
    else:
        known = with_known(inputs.stamps, record.stamps)
        if (inputs.row, known, inputs.side_files) == (record.row, record.stamps, record.side_files):
            return Decision("skip", "nothing has changed")
        videos = videos_of(inputs.row, known)
        if videos != videos_of(record.row, record.stamps):
            reason = "its video has changed"
        elif not prompts:
            reason = "its row or annotations have changed"
        elif record.fingerprint == digest([wanted.request, videos, prompts(record.progress, None)]):
            return Decision("score", "its video and prompts are the same")
        else:
            reason = "its prompts have changed"
    for checkpoint in checkpoints:
        if prompts and _leads_here(checkpoint, wanted, inputs, parts, prompts):
            return Decision("resume", reason, checkpoint)
    return Decision("track", reason)


def is_finished(record: Record, parts: PartSizes) -> bool:
    """Whether the tables hold the results that this record speaks of."""
    return record.status != FAILED and _has_parts(record.progress, parts)


def _leads_here(
    checkpoint: Checkpoint, wanted: Wanted, inputs: Inputs, parts: PartSizes, prompts: PromptsDigest
) -> bool:
    """Leaves out the prompts and segments still to come, so adding to those costs no work."""
    progress = checkpoint.progress
    begun = progress.segments_done + (progress.next_frame > progress.first_frames[-1])
    begun = max(begun, progress.segments_ahead)
    videos = videos_of(inputs.row, with_known(inputs.stamps, checkpoint.stamps))
    return (
        (progress.tracker, checkpoint.row["numbered"]) == (wanted.tracker, inputs.row["numbered"])
        and videos[:begun] == videos_of(checkpoint.row, checkpoint.stamps)[:begun]
        and _has_parts(progress, parts)
        and checkpoint.fingerprint == prompts(progress, progress.reached)
    )


def place_of(name: str, number: int, progress: Progress) -> tuple[str, int]:
    """The folder and number that a part of this table has now."""
    is_staged = number >= progress.parts - progress.staged
    return (STAGED[name], number + progress.staged_offset) if is_staged else (name, number)


def _has_parts(progress: Progress, parts: PartSizes) -> bool:
    places = [place_of(name, number, progress) for name in PER_VIDEO for number in range(progress.parts)]
    return parts.keys() >= set(places) and progress.size in (0, sum(parts[place] for place in places))


def videos_of(row: Mapping[str, Any], stamps: Stamps) -> list[list[str | None]]:
    """The files of a recording, by name and stamp. They may have moved to another folder."""
    return [[each["video"].rpartition("/")[2], stamps[each["video"]]] for each in row["segments"]]


def with_known(stamps: Stamps, earlier: Stamps) -> Stamps:
    """`stamps`, with the earlier one for each file that is the same, or cannot be reached now."""
    return {url: earlier.get(url) if _stands(earlier.get(url), now) else now for url, now in stamps.items()}


def _stands(earlier: str | None, now: str | None) -> bool:
    if not (now and earlier):
        return not now
    stamp, _, etag = now.partition("|")
    by_etag = f"{stamp.partition(':')[0]}:{etag}"  # As release 0.1 stamped a file on GCS.
    return earlier.partition("|")[0] == stamp or bool(etag and earlier.startswith(by_etag))


def look_at(entries: Sequence[Entry], records: Mapping[str, Record]) -> list[Inputs]:
    """Stamp each entry's files, and the side files that its record names. A shared file is asked once."""
    read = [found.side_files if (found := records.get(video_key(e.video_id))) else {} for e in entries]
    files = {file for entry in entries for file in files_of(entry)}
    for entry, side_files in zip(entries, read, strict=True):
        for url in _annotations(entry):
            names = side_files.get(storage.redact(url), {}) if side_files else {}
            files |= {(storage.resolve(url, name), False) for name in names}
    stamps = stamp_all(files)

    def inputs(entry: Entry, side_files: SideFiles | None) -> Inputs:
        for url in _annotations(entry):
            key, is_there = storage.redact(url), stamps[url, False]
            if is_there and side_files is None and key.endswith(".txt"):
                side_files = {}  # Version 0.1 did not note them, so it is read once more.
            elif is_there and side_files and key in side_files:
                now = {name: stamps[storage.resolve(url, name), False] for name in side_files[key]}
                side_files = side_files | {key: now}
        return Inputs(row_of(entry), {storage.redact(f[0]): stamps[f] for f in files_of(entry)}, side_files)

    return list(map(inputs, entries, read))


def stamp_all(files: Collection[tuple[str, bool]]) -> dict[tuple[str, bool], str | None]:
    """The `stamp` for each of these pairs of its arguments, from listings where those cost less."""
    listed = look_up(url for url, _ in files)
    stamps = {
        file: found.stamp if (found := listed[file[0]]) else None for file in files if file[0] in listed
    }
    rest = [file for file in files if file not in stamps]
    asked = storage.map_requests(
        lambda file: stamp(*file), rest, local=storage.are_local(url for url, _ in rest)
    )
    return stamps | dict(zip(rest, asked, strict=True))


def note_side_file(side_files: SideFiles, url: str, name: str) -> None:
    """Stamp the file `name` beside `url`, which is about to be read."""
    stamps = side_files.setdefault(storage.redact(url), {})
    if name not in stamps:
        stamps[name] = stamp(storage.resolve(url, name))


def stamp(url: str, is_video: bool = False) -> str | None:
    """A `FileInfo.stamp`, which changes when the file does; None if it cannot be reached."""
    try:
        if is_video:
            return fingerprint(url)
        found = storage.info(url)
        return found.stamp_with(storage.list_info(url)) if found.is_folder else found.stamp
    except SpotError:
        return None  # Whoever opens the file gives the cause.


def total_bytes(*stamps: str | None) -> int:
    """The size of the files with these stamps."""
    return sum(int(stamp.partition(":")[0]) for stamp in stamps if stamp)


def row_of(entry: Entry) -> dict[str, Any]:
    """What a record keeps of the manifest's row."""
    segments = [
        {"number": segment.number}
        | {name: _redacted(getattr(segment, name)) for name in ("video", "prompts", "truth")}
        | ({"detections": storage.redact(segment.detections)} if segment.detections else {})
        for segment in entry.segments
    ]
    return {
        "segments": segments,
        "numbered": entry.numbered,
        "format": entry.format,
        "meta": {name: storage.redact(value) for name, value in entry.meta.items()},
        "problem": _redacted(entry.problem),
    }


def _annotations(entry: Entry) -> list[str]:
    return [url for segment in entry.segments for url in (segment.prompts, segment.truth) if url]


def files_of(entry: Entry) -> list[tuple[str, bool]]:
    """Each URL that tracking reads, and whether it is a video's."""
    others = [*_annotations(entry), *(segment.detections for segment in entry.segments if segment.detections)]
    return [(segment.video, True) for segment in entry.segments] + [(url, False) for url in others]


def _redacted(text: str | None) -> str | None:
    return text and storage.redact(text)
