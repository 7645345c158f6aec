"""The tables that speak of a whole run, made from the videos' records."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import pyarrow as pa

from spot.metrics import Score, Summary, object_table, video_table
from spot.store.records import Record
from spot.store.request import Request, first_settings
from spot.store.schemas import REVIEW, TRACKER, VIDEOS

# Each variant's settings, as `--set` takes them.
Settings = Mapping[str, Mapping[str, str]]

CHECKSUM_KEY = b"spot.checksums"
# Rows are far smaller as compressed Arrow than as Python objects, so they are converted in batches.
_SCORES_AT_ONCE, _PLACES_AT_ONCE = 128, 4096
_RUN = ("video_id", "variant", "seed")


class Results:
    """An accumulator of records, which can be filled in any order and merged."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._videos: list[dict[str, Any]] = []
        self._scores: list[Score] = []
        self._places: list[dict[str, Any]] = []
        self._pieces: dict[str, list[bytes]] = {}
        self._summary = Summary()
        self._settings_by_tracker: dict[str, Settings] = {}
        self._checksums: Counter[str] = Counter()
        for record in records:
            self.add(record)

    def __getstate__(self) -> dict[str, Any]:
        """Runners pickle an accumulator several times, which costs little once it is converted."""
        self._convert()
        return vars(self)

    def add(self, record: Record) -> Self:
        self._videos.append(_video_row(record))
        self._checksums.update(checksums([record]))
        if record.progress.parts:
            self._settings_by_tracker[record.progress.tracker] = record.progress.settings
        self._places += record.places
        self._scores += map(Score.from_dict, json.loads(record.scores))
        if len(self._scores) >= _SCORES_AT_ONCE or len(self._places) >= _PLACES_AT_ONCE:
            self._convert()
        return self

    def merge(self, other: "Results") -> Self:
        self._videos += other._videos
        self._scores += other._scores
        self._places += other._places
        for name, pieces in other._pieces.items():
            self._pieces.setdefault(name, []).extend(pieces)
        self._summary.merge(other._summary)
        self._settings_by_tracker |= other._settings_by_tracker
        self._checksums.update(other._checksums)
        return self

    def tables(self, settings: Settings, request: Request | None) -> dict[str, pa.Table]:
        """The five tables. `videos` is last, since it vouches for the others."""
        self._convert()
        videos = self._table("videos", ["video_id"])
        vouched = {CHECKSUM_KEY: json.dumps(self._checksums, sort_keys=True)}
        return {
            "object_metrics": self._table("object_metrics", _RUN),
            "video_metrics": self._table("video_metrics", _RUN),
            "review": self._table("review", _RUN).sort_by([("gain", "descending")]),
            "summary": self._summary_table(settings, request, Counter(videos["tracker"].to_pylist())),
            "videos": videos.replace_schema_metadata(vouched),
        }

    def _table(self, name: str, order: Sequence[str]) -> pa.Table:
        table = pa.concat_tables(map(_unpacked, self._pieces[name]))
        return table.sort_by([(column, "ascending") for column in order])

    def _summary_table(self, settings: Settings, request: Request | None, counts: Counter[str]) -> pa.Table:
        """Its `settings` are those that all of a variant's trackers had; `trackers` has each's own."""
        used = {
            tracker: own or (first_settings(request) if request else {})
            for tracker, own in sorted(self._settings_by_tracker.items())
        }
        shared = {}
        for variant in settings:
            first, *others = (own.get(variant, {}) for own in used.values() or [settings])
            shared[variant] = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
        summary = self._summary.table(shared)
        trackers = [
            [(tracker, counts[tracker], own.get(variant)) for tracker, own in used.items()]
            for variant in summary["variant"].to_pylist()
        ]
        return summary.append_column("trackers", pa.array(trackers, pa.list_(TRACKER)))

    def _convert(self) -> None:
        if self._pieces and not self._videos:
            return
        converted = {
            "object_metrics": object_table(self._scores),
            "video_metrics": video_table(self._scores),
            "review": pa.Table.from_pylist(self._places, REVIEW),
            "videos": pa.Table.from_pylist(self._videos, VIDEOS),
        }
        for name, piece in converted.items():
            self._pieces.setdefault(name, []).append(_packed(piece))
        self._summary.add(*self._scores)
        self._videos, self._scores, self._places = [], [], []


def checksums(records: Iterable[Record]) -> Counter[str]:
    """One for each manifest. They are equal for the same records in any order."""
    sums: Counter[str] = Counter()
    for record in records:
        sums[record.source] += int.from_bytes(hashlib.sha256(record.to_bytes()).digest()[:16])
    return sums


def _packed(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write(table)
    return sink.getvalue().to_pybytes()


def _unpacked(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def _video_row(record: Record) -> dict[str, Any]:
    progress, row = record.progress, record.row
    starts = dict(enumerate(zip(progress.first_frames, progress.first_times, strict=True)))
    decoded = progress.first_frame is not None
    return {
        "video_id": record.video_id,
        "url": row["segments"][0]["video"] if row["segments"] else None,
        "status": record.status,
        "error": record.error,
        "frames": progress.next_frame,
        "first_frame": progress.first_frame,
        "last_frame": progress.next_frame - 1 if decoded else None,
        "width": progress.width or None,
        "height": progress.height or None,
        "frame_rate": progress.frame_rate,
        "sample_aspect": progress.sample_aspect,
        "objects": record.objects,
        "segments": [
            {**segment, "segment": segment["number"], "format": row["format"]}
            | dict(zip(("first_frame", "first_time"), starts.get(index, ()), strict=False))
            for index, segment in enumerate(row["segments"])
        ],
        "seconds": progress.seconds,
        "cpu_seconds": progress.cpu_seconds,
        "version": record.version,
        "tracker": progress.tracker if progress.parts else None,
        "meta": row["meta"],
        **progress.certainty,
    }
