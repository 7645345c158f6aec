"""What is kept of a video between runs: its record once it has ended, and its checkpoint until then."""

import hashlib
import io
import json
import re
import textwrap
import traceback
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import IO, Any, Self, TypedDict

import numpy as np

from spot.errors import SpotError
from spot.store import storage
from spot.store.schemas import FORMAT_VERSION, REVIEW
from spot.version import __version__

OK, PARTIAL, FAILED = "ok", "partial", "failed"
KEY_PATTERN = "[a-z0-9-]*[0-9a-f]{20}"
_MOST_PROBLEMS = 25
_LONGEST_INTERNAL_ERROR = 300

Stamps = dict[str, str | None]
SideFiles = dict[str, Stamps]


def video_key(video_id: str) -> str:
    """A file name that stands for `video_id`: recognisable, unique, and safe whatever the id holds."""
    words = re.findall(r"[a-z0-9]+", video_id.lower()[-40:])
    return "-".join([*words, hashlib.sha256(video_id.encode()).hexdigest()[:20]])


def digest(value: Any) -> str:
    """A short fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


class Milestone(TypedDict):
    """A checkpoint that is kept: its `next_frame`, a name that no other attempt's has, and its bytes."""

    frame: int
    name: str
    size: int


@dataclass
class Progress:
    """How far a video has been tracked. Frames and times count through all its segments.

    Attributes:
        tracker, settings: what tracked it, as in the table `summary`. The defaults stand for version 0.1.
        segments_done: how many segments have been read to their end.
        segments_ahead: how many the backward pass of `direction=both` depends on, read or still to come.
        first_frames, first_times: where each segment begins, as far as that is known.
        first_frame: the first that was decoded, or None.
        next_frame: the one after the last that was decoded.
        length: the number of frames, once the last has been seen.
        parts: how many files `tracks` and `configurations` each have.
        staged: how many of the last parts are not in the tables yet.
        staged_offset: is added to their numbers there, so that no other attempt's files have their names.
        size: the bytes of all parts, which shows a changed one; 0 if unknown.
        part_end: the frame that will begin the next part.
        milestones: the kept checkpoints that lead to these parts, in order.
        damage: the first thing found wrong with each segment's file, by its redacted URL.
        certainty: the `count_certainty` of all parts; empty if unknown.
    """

    tracker: str = "1"
    settings: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)
    segments_done: int = 0
    segments_ahead: int = 0
    first_frames: list[int] = field(default_factory=lambda: [0])
    first_times: list[float] = field(default_factory=lambda: [0.0])
    first_frame: int | None = None
    next_frame: int = 0
    length: int | None = None
    parts: int = 0
    staged: int = 0
    staged_offset: int = 0
    size: int = 0
    part_end: int = 0
    milestones: list[Milestone] = field(default_factory=list)
    width: int = 0
    height: int = 0
    frame_rate: float | None = None
    sample_aspect: float | None = None
    damage: dict[str, str] = field(default_factory=dict)
    certainty: dict[str, int] = field(default_factory=dict)
    seconds: float = 0.0
    cpu_seconds: float = 0.0

    @property
    def picture(self) -> tuple[int, int] | None:
        """The width and height, once the video has been opened."""
        return (self.width, self.height) if self.width else None

    @property
    def reached(self) -> int:
        """The first frame whose prompts have had no effect yet."""
        return max(self.next_frame, self.first_frames[-1])


@dataclass(frozen=True)
class Record:
    """How a video ended. It is small, whatever the video's length, and holds no credential.

    Attributes:
        status, error: as in the table `videos`.
        request: the digest of the settings that were asked for.
        row: what the manifest said: `segments`, `numbered`, `format`, `meta` and `problem`.
        stamps: for each input file, a text that changes when it does; None if it could not be reached.
        fingerprint: of the request, videos and prompts that decided the tracks; None if the video failed.
        scores: JSON of one `spot.metrics.Score` a variant and seed. As text, thousands take little memory.
        side_files: for each annotation file, the stamps of the files that were looked for beside it.
        review: JSON of its rows of that table, without their first column; None from version 0.1.
        problems: those of an evaluation, each by itself and none left out.
    """

    video_id: str
    source: str
    status: str
    error: str | None
    request: str
    row: dict[str, Any]
    stamps: Stamps
    fingerprint: str | None
    progress: Progress
    objects: int
    scores: str = field(repr=False)
    version: str = __version__
    side_files: SideFiles | None = None
    review: str | None = field(default=None, repr=False)
    problems: list[str] = field(default_factory=list, repr=False)

    @property
    def key(self) -> str:
        return video_key(self.video_id)

    @property
    def places(self) -> list[dict[str, Any]]:
        """Its rows of the table `review`."""
        rows = json.loads(self.review or "[]")
        return [dict(zip(REVIEW.names, (self.video_id, *row), strict=True)) for row in rows]

    def to_bytes(self) -> bytes:
        fields = vars(self) | {"progress": vars(self.progress)}
        return json.dumps({"format_version": FORMAT_VERSION, "record": fields}).encode()

    @classmethod
    def from_bytes(cls, data: bytes | None) -> Self | None:
        """The record that `to_bytes` gave. One that is damaged is as good as none."""
        try:
            fields = json.loads(data or b"")["record"]
            return cls(**fields | {"progress": Progress(**fields["progress"])})
        except (ValueError, KeyError, TypeError):
            return None


def cause_of(error: Exception) -> str:
    """Why a video failed, in a line. A fault of ours also says where it was raised."""
    if isinstance(error, SpotError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    what = textwrap.shorten(storage.redact(f"{type(error).__name__}: {error}"), _LONGEST_INTERNAL_ERROR)
    return f"internal error: {what} ({place.filename.rpartition('/')[2]}, line {place.lineno})"


def error_text(problems: Iterable[str]) -> str | None:
    """A video's `error`: each problem once, and not so many that the cell is unreadable."""
    distinct = list(dict.fromkeys(problems))
    if len(distinct) > _MOST_PROBLEMS:
        distinct[_MOST_PROBLEMS:] = [f"and {len(distinct) - _MOST_PROBLEMS} more problems"]
    return storage.redact("; ".join(distinct)) or None


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """All that tracking needs to go on exactly. It is saved as arrays and JSON, never as a pickle.

    Attributes:
        fingerprint: of the prompts that led here.
        row, stamps: as in `Record`.
        recent: float64 (n, 2), the number and time of the frames whose rows may not have been written yet.
        states: each variant's `Recorder.state()`.
    """

    fingerprint: str
    row: dict[str, Any]
    stamps: Stamps
    progress: Progress
    recent: np.ndarray
    states: list[dict[str, np.ndarray]]

    def to_bytes(self) -> bytes:
        self.write(file := io.BytesIO())
        return file.getvalue()

    def write(self, file: IO[bytes]) -> None:
        notes = [self.fingerprint, self.row, self.stamps, vars(self.progress), len(self.states)]
        arrays: dict[str, Any] = {"notes": np.frombuffer(json.dumps(notes).encode(), np.uint8)}
        for number, state in enumerate(self.states):
            arrays |= {f"{number}/{name}": array for name, array in state.items()}
        np.savez(file, allow_pickle=False, recent=self.recent, **arrays)

    @classmethod
    def from_bytes(cls, data: bytes | None) -> Self | None:
        """The checkpoint that `to_bytes` gave; None if it is missing, damaged or another version's."""
        try:
            with np.load(io.BytesIO(data or b""), allow_pickle=False) as arrays:
                fingerprint, row, stamps, progress, count = json.loads(arrays["notes"].tobytes())
                states: list[dict[str, np.ndarray]] = [{} for _ in range(count)]
                for name in arrays.keys() - {"notes", "recent"}:
                    number, _, part = name.partition("/")
                    states[int(number)][part] = arrays[name]
                return cls(fingerprint, row, stamps, Progress(**progress), arrays["recent"], states)
        except (zipfile.BadZipFile, EOFError, ValueError, KeyError, TypeError):
            return None
