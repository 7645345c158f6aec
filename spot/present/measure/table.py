"""The table of measurements: a row for each video, object and time bin."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from spot.annotations import SIDES, boxes_of
from spot.annotations.model import rows_by_text
from spot.annotations.tabular import column_key, has_header, to_csv
from spot.errors import InputError, UsageError
from spot.manifest import SCALES
from spot.present.measure.motion import Rules
from spot.present.measure.picture import Trajectories
from spot.present.measure.tally import FIGURES, Scene, Tally, zone_columns
from spot.present.measure.zones import Zones
from spot.present.names import readable_names
from spot.present.scales import manifest_scale
from spot.present.selection import Selection, Video
from spot.store import storage
from spot.store.certainty import is_sure
from spot.store.output import require_suffix
from spot.store.spool import spooled
from spot.video import VIDEO_SUFFIXES

LOW_COVERAGE = 0.8
_COLUMNS = ("frame", "time", "object_id", "label", *SIDES, "confidence", "state")
_PIXELS, _UNIT = "px", "unit"
_HEAD_BYTES = 4096


@dataclass
class Measured:
    """What was written, and what a reader of it should know.

    Attributes:
        units: how many videos were measured in each.
        poorly_seen: the objects whose coverage is below `LOW_COVERAGE`.
        without_clock: the videos that are images and have no `frame_rate`.
        without_background: the videos that could not be read for their picture.
    """

    objects: int = 0
    units: Counter[str] = field(default_factory=Counter)
    poorly_seen: int = 0
    without_clock: int = 0
    without_background: int = 0


def measure(
    tracks: Selection,
    target: str,
    *,
    rules: Rules | None = None,
    bin_seconds: float | None = None,
    zones: Zones | None = None,
    pictures: str | None = None,
    watch: Callable[[Sequence[Video]], Iterable[Video]] = iter,
) -> Measured:
    """Writes the CSV file `target`. A video that cannot be measured is added to `tracks.problems`.

    Args:
        bin_seconds: give each object a row for each stretch of this length.
        pictures: a folder for a picture of each video's trajectories.
        watch: is given the videos, and passes them on; for a progress bar.
    """
    _check_target(target)
    rules, zones, done = rules or Rules(), zones or Zones(), Measured()
    video_ids = tracks.run.videos["video_id"].to_pylist()
    zones.require_videos(set(video_ids))
    names = readable_names(video_ids) if pictures else {}
    schema, own_columns = _schema(tracks.videos, zones)
    header = to_csv(schema.empty_table())
    with spooled(target) as file:
        file.write(header)
        for video in watch(tracks.videos):
            try:
                scene = _scene(video, rules, bin_seconds, zones)
                picture = Trajectories(video, scene) if pictures else None
                tallies = _tallies(tracks, video, scene, picture)
                if not tallies:
                    continue
                table = _rows(video, scene, tallies, schema, own_columns)
                file.write(to_csv(table)[len(header) :])
                _count(done, video, table["unit"][0].as_py(), tallies)
                if pictures and picture:
                    url = storage.join(pictures, f"{names[video['video_id']]}.trajectories.jpg")
                    storage.write_bytes(url, picture.jpeg())
                    done.without_background += not picture.has_background
            except InputError as error:
                tracks.problems[video["video_id"]] = str(error)
    return done


def _check_target(target: str) -> None:
    """Manifests, prompts and zones are CSV files too, and a mistyped -o must not cost one."""
    require_suffix(target, "table", ".csv")
    if storage.exists(target):
        with storage.open_read(target) as file:
            head = file.read(_HEAD_BYTES)
        if head and not has_header(head, ["seconds_still", "distance_unseen"]):
            raise UsageError(
                f"{storage.redact(target)} holds something else, and would be lost; choose another -o"
            )


def _schema(videos: Sequence[Video], zones: Zones) -> tuple[pa.Schema, dict[str, str]]:
    """The table's columns, and the name that each of the manifest's own has there."""
    fields = [
        *((name, pa.string()) for name in ("video_id", "object_id", "label")),
        *((name, pa.float64()) for name in ("start", "stop")),
        ("unit", pa.string()),
        *((name, pa.float32()) for name in (*FIGURES, *zone_columns(zones.names))),
        ("status", pa.string()),
        *((name, pa.float64()) for name in SCALES),
    ]
    taken, own = {column_key(name) for name, _ in fields}, {}
    metas = [dict(video["meta"] or ()) for video in videos]
    # Where no video has a scale, `unit` is about something else.
    shown = (*SCALES, "unit") if any("pixels_per_unit" in meta for meta in metas) else SCALES
    for name in dict.fromkeys(name for meta in metas for name in meta):
        if name not in shown:
            # A spreadsheet would run a header that begins with a sign.
            own[name] = name if name[:1].isalnum() else f"manifest_{name}"
            while column_key(own[name]) in taken:
                own[name] = f"manifest_{own[name]}"
            taken.add(column_key(own[name]))
    return pa.schema([*fields, *((name, pa.string()) for name in own.values())]), own


def _scene(video: Video, rules: Rules, bin_seconds: float | None, zones: Zones) -> Scene:
    rate = manifest_scale(video, "frame_rate") or video["frame_rate"]
    if bin_seconds and bin_seconds * rate < 1 - 1e-6:
        raise InputError(f"a bin of {bin_seconds:g} s is shorter than its frames, of {1 / rate:g} s")
    scale = manifest_scale(video, "pixels_per_unit") or 1
    return Scene(rules, bin_seconds, zones.of(video["video_id"]), rate, scale, video["sample_aspect"] or 1)


def _tallies(tracks: Selection, video: Video, scene: Scene, picture: Trajectories | None) -> dict[str, Tally]:
    tallies: dict[str, Tally] = {}
    true_rate = manifest_scale(video, "frame_rate")
    for block in tracks.blocks(video, _COLUMNS):
        frames, boxes, seen = (
            block["frame"].to_numpy(),
            boxes_of(block),
            is_sure(block, scene.rules.min_confidence),
        )
        seconds = frames / true_rate if true_rate else block["time"].to_numpy()
        for object_id, rows in rows_by_text(block["object_id"].combine_chunks()).items():
            if object_id not in tallies:
                draw = partial(picture.draw, picture.add_object(object_id)) if picture else None
                tallies[object_id] = Tally(scene, block["label"][rows[0]].as_py(), draw)
            tallies[object_id].add(frames[rows], seconds[rows], boxes[rows], seen[rows])
    return tallies


def _rows(
    video: Video, scene: Scene, tallies: dict[str, Tally], schema: pa.Schema, own_columns: dict[str, str]
) -> pa.Table:
    figures = [tally.finish() for tally in tallies.values()]
    objects = np.repeat(np.arange(len(figures)), [len(each["start"]) for each in figures])
    columns = {
        name: pa.array(np.concatenate([each[name] for each in figures]).round(12), from_pandas=True)
        for name in figures[0]
    }
    columns["object_id"] = pa.array(tallies).take(objects)
    columns["label"] = pa.array([tally.label for tally in tallies.values()], pa.string()).take(objects)
    meta, scale = dict(video["meta"] or ()), manifest_scale(video, "pixels_per_unit")
    constants = {column: meta.get(name) for name, column in own_columns.items()} | {
        "video_id": video["video_id"],
        "unit": meta.get("unit", _UNIT) if scale else _PIXELS,
        "status": video["status"],
        "frame_rate": scene.frame_rate,
        "pixels_per_unit": scale,
    }
    cells = [
        columns[name].cast(kind)
        if name in columns
        else pa.repeat(pa.scalar(constants.get(name), kind), len(objects))
        for name, kind in zip(schema.names, schema.types, strict=True)
    ]
    return pa.table(cells, schema=schema)


def _count(done: Measured, video: Video, unit: str, tallies: dict[str, Tally]) -> None:
    done.objects += len(tallies)
    done.units[unit] += 1
    done.poorly_seen += sum(tally.coverage < LOW_COVERAGE for tally in tallies.values())
    is_images = video["frame_rate"] == 25 and not video["url"].lower().endswith(VIDEO_SUFFIXES)
    done.without_clock += is_images and not manifest_scale(video, "frame_rate")
