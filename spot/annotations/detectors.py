"""The files that detectors write: a native table, MOTChallenge's det.txt, COCO results and YOLO's folder."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from spot.annotations import native
from spot.annotations.detections import Detections
from spot.annotations.formats import Format
from spot.annotations.grid import NUMBER, Grid, first_values, read_grid
from spot.annotations.model import SIDES
from spot.annotations.names import without_extension
from spot.annotations.numbers import numbers
from spot.annotations.reading import read_with
from spot.annotations.source import (
    MAX_FILE_BYTES,
    Part,
    Source,
    VideoInfo,
    decode,
    expecting,
    looks_like_json,
    parse_json,
)
from spot.annotations.tabular import Sheet, read_sheet
from spot.errors import InputError
from spot.store import storage

COLUMNS = ("frame", *SIDES)
_SCORES, _LABELS = ("confidence", "score", "conf"), ("label", "class")
_NUMBERED = re.compile(r"(.*?)[_-]?(\d{1,18})", re.ASCII | re.DOTALL)


def read_detections(url: str, video: VideoInfo, format: str | None = None) -> Detections:
    """Reads one video's detections from a file, or from a folder of YOLO files.

    Raises:
        InputError: they cannot be read, or one is wrong.
    """
    url, options = storage.absolute(url), Format.parse(format)
    if storage.info(url).is_folder:
        return _read_yolo(url, options, video)
    return read_with(_parse, url, options, video)


def _parse(source: Source) -> list[Part[Detections]]:
    """Reads a file by what it holds. Only a native table may describe many videos."""
    if looks_like_json(source.data) and re.search(
        rb'"bbox"|^\W*\[\s*\]\s*$|"images"', source.data[: 1 << 16]
    ):
        return [Part("coco", (), partial(_read_coco, _as(source, "coco")))]
    values = first_values(source.data)
    if not source.data.startswith(b"PAR1") and all(re.fullmatch(NUMBER, value) for value in values):
        return [Part("mot", (), partial(_read_mot, _as(source, "mot")))]
    sheet = read_sheet(source.data, source.name, COLUMNS, numeric=COLUMNS)
    return native.parts_of(sheet, _read_native, optional=("confidence",))


def _as(source: Source, name: str) -> Source:
    """The options are for the row's files of that format only."""
    return source if source.format.name == name else replace(source, format=Format())


def _read_native(sheet: Sheet) -> Detections:
    score = next((name for name in _SCORES if name in sheet), _SCORES[0])
    label = next((name for name in _LABELS if name in sheet), _LABELS[0])
    values, faults = numbers(sheet, (*COLUMNS, score))
    return Detections.from_columns(
        sheet.source,
        values[:, 0],
        values[:, 1:5],
        confidence=values[:, 5],
        label=sheet.names(label).to_pylist(),
        line=sheet.line,
        unit=sheet.unit,
        faults=faults | sheet.misfits(),
    )


def _read_mot(source: Source, video: VideoInfo | None) -> Detections:
    """frame, -1, left, top, width, height, confidence. Ids, if there are any, are ignored."""
    grid = read_grid(source.data, source.name, widest=7)
    if source.format.name != "mot":
        header = ",".join(COLUMNS)
        grid.require(grid.width >= 7, f"MOTChallenge's 7 to 10 values, or the header {header} above")
    grid.require(grid.width >= 6, "frame, id, left, top, width and height")
    boxes = grid.values[:, 2:6] - (source.origin(1), source.origin(1), 0, 0)
    frame = source.from_zero(grid.values[:, 0])
    return Detections.from_columns(source.name, frame, boxes, confidence=grid.values[:, 6], line=grid.line)


def _read_coco(source: Source, video: VideoInfo | None) -> Detections:
    """A list of image_id, category_id, bbox and score. The image's id or name tells the frame."""
    values = [value for _, value in parse_json(source.data, source.name)]
    results: list[Any] = values[0] if isinstance(values[0], list) else values
    if isinstance(values[0], dict) and "annotations" in values[0]:
        raise InputError(f"{source.name}: this is a COCO data set; detections are a list of COCO results")
    with expecting(source.name, "a result"):
        names = [without_extension(str(result["image_id"])) for result in results]
        boxes = np.array([result["bbox"] for result in results], np.float64).reshape(len(results), 4)
        confidence = np.array([result.get("score") for result in results], np.float64)
        labels = [str(result["category_id"]) if "category_id" in result else None for result in results]
    distinct = list(dict.fromkeys(names))
    frames = dict(zip(distinct, _frames(source.name, distinct, source.format, "coco", video), strict=True))
    return Detections.from_columns(
        source.name,
        [frames[name] for name in names],
        boxes,
        confidence=confidence,
        label=labels,
        line=np.arange(1, len(names) + 1),
        unit="result",
    )


def _read_yolo(folder: str, format: Format, video: VideoInfo) -> Detections:
    """A file a frame, of class, centre, width and height in fractions, and perhaps a confidence."""
    source, format = storage.redact(folder), format if format.name == "yolo" else Format()
    listed = {posixpath.basename(file.url): file for file in storage.list_info(folder)}
    numbered = [name[:-4] for name in listed if re.fullmatch(r"(?!\.)(?=.*\d).*\.txt", name)]
    stems = _own_stems(source, numbered, video)
    files = [listed[f"{stem}.txt"] for stem in stems]
    if sum(file.size for file in files) > MAX_FILE_BYTES:
        raise InputError(f"{source}: the files are over {MAX_FILE_BYTES >> 30} GiB together")
    texts = storage.map_requests(storage.read_bytes, [f.url for f in files], local=storage.is_local(folder))
    grid, owner = _read_together([storage.redact(file.url) for file in files], texts)
    frames = _frames(source, stems, format, "yolo", video)
    centres, sides = grid.values[:, 1:3] * video.size, grid.values[:, 3:5] * video.size
    classes = storage.read_bytes(listed["classes.txt"].url) if "classes.txt" in listed else b""
    names = dict(enumerate(map(str.strip, decode(classes, f"{source}/classes.txt").splitlines())))
    # A row without a box keeps the frame of an empty file.
    return Detections.from_columns(
        source,
        np.append(frames[owner], frames),
        np.vstack([np.hstack([centres - sides / 2, sides]), np.full((len(frames), 4), np.nan)]),
        confidence=np.append(grid.values[:, 5], np.ones(len(frames))),
        label=[names.get(kind) or f"{kind:g}" for kind in grid.values[:, 0].tolist()] + [None] * len(frames),
        line=np.array([f"{stem}.txt" for stem in stems], object)[np.append(owner, np.arange(len(stems)))],
        unit="file",
    )


def _own_stems(source: str, stems: list[str], video: VideoInfo) -> list[str]:
    """Ultralytics puts the files of all its videos in one folder, each as VIDEO_NUMBER.txt."""
    series = defaultdict(list)
    for stem in sorted(stems):
        series[match[1] if (match := _NUMBERED.fullmatch(stem)) else ""].append(stem)
    if len(series) == 1 or (stems and set(stems) <= set(map(without_extension, video.images))):
        return sorted(stems)
    if _stem(video) in series:
        return series[_stem(video)]
    found = f"those of {', '.join(map(repr, list(series)[:5]))}" if series else "none"
    raise InputError(
        f"{source}: expected YOLO files such as {_stem(video)}_1.txt in the folder, found {found}"
    )


def _stem(video: VideoInfo) -> str:
    return without_extension(posixpath.basename(storage.redact(video.url)))


def _read_together(names: list[str], texts: list[bytes]) -> tuple[Grid, np.ndarray]:
    """The lines of many small files, and each line's file. One parse is far quicker than thousands."""
    lines = [text.removeprefix(b"\xef\xbb\xbf").splitlines() for text in texts]
    try:
        grid = _yolo_grid(b"\n".join(line for own in lines for line in own), names[0])
    except InputError:
        for name, text in zip(names, texts, strict=True):
            _yolo_grid(text, name)
        raise
    return grid, np.repeat(np.arange(len(lines)), list(map(len, lines)))[grid.line - 1]


def _yolo_grid(data: bytes, source: str) -> Grid:
    grid = read_grid(data, source, widest=6)
    grid.require((grid.width >= 5) & (grid.width <= 7), "a class, a box and perhaps a confidence")
    if (beyond := ~(np.abs(grid.values[:, 1:5]) <= 2).all(axis=1)).any():
        raise InputError(f"{source}, line {grid.line[beyond][0]}: a YOLO box is in fractions of the picture")
    return grid


def _frames(
    source: str, names: Sequence[str], format: Format, kind: str, video: VideoInfo | None
) -> np.ndarray:
    """The frames of pictures with these names: those of a folder's images, or else by their numbers."""
    images = [without_extension(name) for name in video.images] if video else []
    # COCO's ids are numbers, which lose the zeros before them.
    shown = {key: frame for frame, name in enumerate(images) for key in (name.lstrip("0") or "0", name)}
    if all(name in shown for name in names):
        return np.array([shown[name] for name in names], np.int64)
    matches = {name: _NUMBERED.fullmatch(name) for name in names}
    if bare := next((name for name, match in matches.items() if not match), None):
        raise InputError(f"{source}: {bare[:60]!r} does not end in the number of a frame")
    series, digits = zip(*(match.groups() for match in matches.values() if match), strict=True)
    if len(set(series)) > 1:
        raise InputError(
            f"{source}: it describes several videos, such as {sorted(set(series))[:2]}; split it"
        )
    counts, stride = np.array(list(map(int, digits))), format.option("stride")
    first = format.option("first_frame") or ("0" if 0 in counts else None)
    if first is None and video and (stride or series[0] == _stem(video)):  # As Ultralytics names them.
        first = "1"
        if not stride and 2 * counts.max() <= len(video.times) and np.gcd.reduce(counts - counts[0]) <= 1:
            raise InputError(
                f"{source}: the numbers end at {counts.max()} of {len(video.times)} frames, as when "
                "vid_stride is set; give it in the format column, as yolo:stride=15, or else yolo:stride=1"
            )
    if first is None:
        raise InputError(
            f"{source}: nothing shows whether its frames count from 0 or from 1; "
            f"say so in the manifest's format column, as {kind}:first_frame=0 or {kind}:first_frame=1"
        )
    # With a stride, Ultralytics counts the frames that it has looked at, each the last of its stride.
    return counts * int(stride or 1) - int(first)
