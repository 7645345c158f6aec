"""The manifest: a table with one row for each video, and where its annotations are."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from urllib.parse import urlsplit

import pyarrow.compute as pc

from spot.annotations.formats import Format
from spot.annotations.names import without_extension
from spot.annotations.numbers import numbers
from spot.annotations.source import read_file
from spot.annotations.tabular import Sheet, column_key, near_miss, read_sheet
from spot.errors import InputError, UsageError
from spot.store import storage
from spot.store.credentials import public_name
from spot.video import VIDEO_SUFFIXES

_ANNOTATIONS = ("prompts", "truth", "predictions", "detections")
COLUMNS = ("video", "video_id", "segment", *_ANNOTATIONS, "variant", "seed", "format")
# They turn frames into seconds and pixels into lengths. No track depends on them, so they travel in `meta`.
SCALES = ("frame_rate", "pixels_per_unit")
_PATHS = ("video", *_ANNOTATIONS)
_SCALE_RANGE = (1e-12, 1e12)
_OTHER_WORDS = {"gt": "truth", "groundtruth": "truth", "preds": "predictions"}


@dataclass(frozen=True)
class Segment:
    """One file of a recording and its annotations, as absolute URLs.

    Annotations count their frames from the first segment that names them. `number` is 0 if not given.
    """

    number: int
    video: str
    prompts: str | None = None
    truth: str | None = None
    predictions: str | None = None
    detections: str | None = None


@dataclass(frozen=True)
class Entry:
    """One video of a manifest, or one run of one tracker on it.

    Attributes:
        segments: in order.
        format: for the annotation files whose format cannot be told from the file.
        meta: the user's own columns by their names in lower case, and the `SCALES`, where not blank.
        problem: why this video cannot be worked on, with file and line. The others can.
        place: the file and line of its first row.
        numbered: whether a segment number is given, so that more files of the recording may follow.
    """

    video_id: str
    segments: tuple[Segment, ...]
    variant: str | None = None
    seed: int | None = None
    format: str | None = None
    meta: dict[str, str] = field(default_factory=dict)
    problem: str | None = None
    place: str = "manifest"
    numbered: bool = False

    def __post_init__(self) -> None:
        videos = (segment.video for segment in self.segments)
        object.__setattr__(self, "video_id", public_name(self.video_id, videos))


def read_manifest(url: str) -> list[Entry]:
    """One entry for each video, variant and seed, in the order of the file.

    Raises:
        UsageError: the file cannot be read, has wrong columns or has no rows.
    """
    source = storage.redact(url)
    if source.lower().endswith((*VIDEO_SUFFIXES, ".tif", ".tiff")):
        raise UsageError(f"{source} is a video, not a manifest; `spot run` tracks it with --box X,Y,W,H")
    try:
        file = storage.info(url)
        if file.is_folder:
            raise InputError(
                f"{source} is a folder; `spot manifest` writes a manifest for the videos in it, "
                "and `spot run` tracks a folder of images with --box X,Y,W,H"
            )
        sheet = read_sheet(read_file(file), source, ["video"])
    except InputError as error:
        raise UsageError(str(error)) from None
    if not len(sheet):
        raise UsageError(f"{source}: the manifest lists no video")
    own = _own_columns(sheet)
    columns = (sheet.text(name) if name in _PATHS else sheet.names(name) for name in (*COLUMNS, *own))
    cells = zip(*(column.to_pylist() for column in columns), strict=True)
    scales, faults = _scales(sheet)
    faults |= sheet.faults
    runs = defaultdict(list)
    for line, values in zip(sheet.line.tolist(), cells, strict=True):
        row = dict(zip(COLUMNS, values, strict=False))
        meta = {name.lower(): value for name, value in zip(own, values[len(COLUMNS) :], strict=True) if value}
        place = f"{source}, {sheet.unit} {line}"
        entry = replace(_entry(row, url, place, faults.get(line)), meta=meta | scales[line])
        runs[entry.video_id, entry.variant, entry.seed].append(entry)
    return [_joined(rows) for rows in runs.values()]


def one_per_video(entries: Iterable[Entry]) -> list[Entry]:
    """The videos to track: entries that differ only in their predictions become one."""
    videos: dict[str, Entry] = {}
    for entry in entries:
        segments = tuple(replace(segment, predictions=None) for segment in entry.segments)
        problem = entry.problem
        if not any(segment.prompts or segment.truth or segment.detections for segment in segments):
            problem = (
                problem or f"{entry.place}: there is nothing to track; give prompts, truth or detections"
            )
        first = videos.setdefault(entry.video_id, replace(entry, segments=segments, variant=None, seed=None))
        if first.segments != segments:
            problem = problem or _repeated(entry, first)
        videos[entry.video_id] = replace(first, problem=first.problem or problem)
    return list(videos.values())


def by_video(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """The entries of each `video_id`, in their order."""
    videos: dict[str, list[Entry]] = {}
    for entry in entries:
        videos.setdefault(entry.video_id, []).append(entry)
    return videos


def merge_segments(entries: Sequence[Entry]) -> Entry:
    """One recording from entries that each hold some of its segments. Where they differ, the last wins."""
    segments = {segment.number: segment for entry in entries for segment in entry.segments}
    return replace(
        entries[-1],
        segments=tuple(segments[number] for number in sorted(segments)),
        format=next((entry.format for entry in reversed(entries) if entry.format), None),
        meta={name: value for entry in entries for name, value in entry.meta.items()},
        numbered=True,
    )


def default_video_id(video: str) -> str:
    """The path as written, without its extension, credentials or query."""
    if re.match(r"https?://", video, re.IGNORECASE):
        parts = urlsplit(video)
        video = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    elif "://" in video:
        video = re.sub(r"://[^/]*@", "://", storage.redact(video))
    return without_extension(video.rstrip("/") or video)


def _own_columns(sheet: Sheet) -> list[str]:
    known = set(map(column_key, COLUMNS + SCALES))
    own = [name for name in sheet.columns if column_key(name) not in known]
    for name in own:
        if meant := near_miss(name, COLUMNS + SCALES) or _OTHER_WORDS.get(column_key(name)):
            raise UsageError(
                f"{sheet.source}, header: the column {name!r} is too like {meant!r}; "
                "spell it so, or give a column of your own another name"
            )
    return own


def _scales(sheet: Sheet) -> tuple[dict[int, dict[str, str]], dict[int, str]]:
    """By line, the `SCALES` as texts that `float` reads, and why one is unusable. 1/60 is a number too."""
    scales: dict[int, dict[str, str]] = defaultdict(dict)
    faults = {}
    for name in (name for name in SCALES if name in sheet):
        typed = sheet.text(name)
        bare = pc.replace_substring_regex(typed, r"(?i)(\d)\s*(fps|hz)$", r"\1")
        fractions = pc.extract_regex(bare, r"^(?P<top>[\d.,]+) ?/ ?(?P<bottom>[\d.,]+)$")
        top, bottom = (pc.struct_field(fractions, part) for part in ("top", "bottom"))
        columns = {name: pc.coalesce(top, bare), "divisor": bottom.fill_null("1")}
        values, causes = numbers(replace(sheet, columns=columns), list(columns))
        for row, (text, (number, divisor)) in enumerate(zip(typed.to_pylist(), values.tolist(), strict=True)):
            line, value = int(sheet.line[row]), number / divisor if divisor else 0
            if _SCALE_RANGE[0] <= value <= _SCALE_RANGE[1]:
                scales[line][name] = (
                    text if re.fullmatch(r"[0-9]+(\.[0-9]*)?", text) and float(text) == value else repr(value)
                )
            elif row in causes or not math.isnan(number):
                faults[line] = causes.get(row, f"{name} must be a number above 0, not {text!r}")
    return scales, faults


def _entry(row: dict[str, str | None], manifest_url: str, place: str, fault: str | None) -> Entry:
    video = row["video"]
    video_id = public_name(row["video_id"] or f"({place.rpartition(', ')[2]})", [video or ""])
    entry = Entry(video_id, (), row["variant"], place=place)
    try:
        if video and not row["video_id"]:
            entry = replace(entry, video_id=default_video_id(video))
        if fault or not video:
            raise InputError(fault or "the video is blank")
        entry = replace(entry, seed=_whole_number(row, "seed"))
        files = [storage.resolve(manifest_url, path) if path else None for path in map(row.get, _ANNOTATIONS)]
        number = _whole_number(row, "segment") or 0
        segment = Segment(number, storage.resolve(manifest_url, video), *files)
        entry = replace(entry, segments=(segment,), numbered=bool(row["segment"]))
        return replace(entry, format=str(Format.parse(row["format"]))) if row["format"] else entry
    except ValueError as error:
        return replace(entry, problem=f"{place}: {error}")


def _whole_number(row: dict[str, str | None], name: str) -> int | None:
    text = row[name]
    if text is None:
        return None
    spelled = re.fullmatch(r"\d+([.,]0{1,2})?|\d([.,]\d+)?[eE]\+?\d\d?", text)
    value = Decimal(text.replace(",", ".")) if spelled else None
    if value is None or value >= 2**63 or value % 1:
        raise InputError(f"{name} must be a whole number, 0 or more, not {text!r}")
    return int(value)


def _joined(rows: list[Entry]) -> Entry:
    """The rows of one recording as one entry."""
    if len(rows) == 1:
        return rows[0]
    problems = [row.problem for row in rows if row.problem]
    numbered: dict[int, Entry] = {}
    for row in rows:
        for segment in row.segments:
            if (first := numbered.setdefault(segment.number, row)) is not row:
                problems.append(_repeated(row, first))
    problems += [
        f"{row.place}: the segment is blank, but other rows of {row.video_id!r} have one"
        for row in rows
        if not row.numbered
    ]
    formats = sorted({row.format for row in rows if row.format})
    if len(formats) > 1:
        problems.append(f"{rows[0].place}: the segments of a video have one format, not {formats}")
    for name in SCALES:
        if len(given := sorted({float(row.meta[name]) for row in rows if name in row.meta})) > 1:
            problems.append(f"{rows[0].place}: the segments of a video have one {name}, not {given}")
    return replace(merge_segments(rows[::-1]), problem=next(iter(problems), None))


def _repeated(entry: Entry, first: Entry) -> str:
    line = first.place.rpartition(", ")[2]
    return (
        f"{entry.place}: the video_id {entry.video_id!r} is already used at {line}; "
        "give each video its own, or number the files of one recording in a segment column"
    )
