"""Native annotations: a table of frame, object_id, x, y, width, height and optionally label."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spot.annotations.model import SIDES, Annotations, listed, rows_by_text
from spot.annotations.numbers import numbers
from spot.annotations.source import Part, Source, T, VideoInfo, lost_where_empty
from spot.annotations.tabular import Sheet, near_miss, read_sheet, to_csv
from spot.annotations.writing import File, VideoTracks
from spot.errors import InputError
from spot.tracking.states import LOST, READ_AS, ROW_STATES, STATES, TRACKED

COLUMNS = ("frame", "object_id", *SIDES)
_NUMERIC = ("frame", *SIDES)


def parse(source: Source) -> list[Part]:
    sheet = read_sheet(source.data, source.name, COLUMNS, _NUMERIC)
    return parts_of(sheet, partial(_read, predicted=source.predicted))


def parts_of(sheet: Sheet, read: Callable[[Sheet], T], optional: tuple[str, ...] = ()) -> list[Part[T]]:
    """A table with a `video_id` or `video` column may describe many videos."""
    for name in sheet.columns:
        if meant := near_miss(name, ("label", "video_id", "video", *optional)):
            raise InputError(f"{sheet.source}, header: the column {name!r} should be spelled {meant!r}")
    key = next((name for name in ("video_id", "video") if sheet.column(name).null_count < len(sheet)), None)
    if key is None:
        return [Part("native", (), lambda video: read(sheet))]
    videos = sheet.names(key)
    if videos.null_count:
        line = sheet.line[videos.is_null().index(True).as_py()]
        raise InputError(f"{sheet.source}, {sheet.unit} {line}: the {key} is blank")

    def read_rows(rows: np.ndarray, video: VideoInfo | None) -> T:
        return read(sheet if len(rows) == len(sheet) else sheet.take(rows))

    return [
        Part("native", (name,), partial(read_rows, own), only_by_name=True)
        for name, own in rows_by_text(videos).items()
    ]


def _read(sheet: Sheet, predicted: bool) -> Annotations:
    ids = sheet.names("object_id")
    if ids.null_count:
        blank = ids.is_null().to_numpy(zero_copy_only=False)
        problems = [
            f"{sheet.source}, {sheet.unit} {line}: the object_id is blank" for line in sheet.line[blank]
        ]
        rest = _read(sheet.take(np.flatnonzero(~blank)), predicted)
        return replace(rest, problems=listed(problems, sheet.source) + rest.problems)
    values, faults = numbers(sheet, _NUMERIC)
    state, unknown = _states(sheet) if predicted and "state" in sheet else (None, ())
    if state is not None:
        values[state == LOST, 1:] = np.nan
    found = Annotations.from_columns(
        values[:, 0],
        ids,
        lost_where_empty(values[:, 1:]) if predicted else values[:, 1:],
        source=sheet.source,
        label=sheet.names("label") if "label" in sheet else None,
        confidence=numbers(sheet, ["confidence"])[0][:, 0] if "confidence" in sheet else None,
        state=state,
        line=sheet.line,
        unit=sheet.unit,
        faults=({} if predicted else _respelled(ids, values[:, 0])) | faults | sheet.misfits(),
    )
    return replace(found, problems=found.problems + unknown)


def _states(sheet: Sheet) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's code, which is `TRACKED` for a blank, and a message if any word is none of ours."""
    words = pc.utf8_lower(sheet.names("state")).fill_null(STATES[TRACKED])
    codes = pc.index_in(words, pa.array(ROW_STATES))
    problems = []
    if codes.null_count:
        row = codes.is_null().index(True).as_py()
        problems.append(
            f"{sheet.source}, {sheet.unit} {sheet.line[row]}: the state {words[row].as_py()[:40]!r} is taken "
            f"for tracked, as it is none of {', '.join(STATES)}; use those, or rename the column"
        )
    return np.take(READ_AS, codes.fill_null(TRACKED).to_numpy()), tuple(problems)


def _respelled(ids: pa.Array, frame: np.ndarray) -> dict[int, str]:
    """`Left` typed after `left` may be a correction or another object. A frame with both settles it."""
    first: dict[str, str] = {}
    faults = {}
    for name in ids.unique().to_pylist():
        earlier = first.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
        if earlier != name:
            rows, others = (pc.indices_nonzero(pc.equal(ids, each)).to_numpy() for each in (name, earlier))
            if not np.isin(frame[rows], frame[others]).any():
                faults[int(rows[0])] = f"it is too like {earlier!r}; spell them alike, or clearly apart"
    return faults


def write(tracks: VideoTracks) -> Iterator[File]:
    """Native annotations, unrounded, with the time, confidence and state beside them."""
    columns = ["video_id", "frame", "time", "object_id", "label", *SIDES, "confidence", "state"]
    yield File(".csv", to_csv(tracks.table.select(columns)), "native", tracks.objects)
