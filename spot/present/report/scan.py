"""One pass over `tracks`, from which come the timelines and the run's totals."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from spot.annotations import boxes_of
from spot.jobs.review import COLUMNS, at_the_edge, in_doubt, state_codes
from spot.store import storage
from spot.store.output import Output, Part, of_run, read_parquet
from spot.store.records import video_key

_BATCH_ROWS = 500_000
_FILES_AT_ONCE = 64


@dataclass(frozen=True)
class Batch:
    """The rows of whole videos, sorted by track and then frame. A track is one object of one video.

    Attributes:
        track: (rows,), an index into the two columns below.
        video: (tracks,), a row of `videos`.
        object_id: (tracks,).
        state: (rows,), codes of `spot.tracking.states`.
        has_left: (rows,), whether it is in doubt since it was last seen at the picture's edge, or until it
            is first seen there.
    """

    track: np.ndarray
    frame: np.ndarray
    boxes: np.ndarray
    confidence: np.ndarray
    state: np.ndarray
    in_doubt: np.ndarray
    has_left: np.ndarray
    video: np.ndarray
    object_id: pa.Array


def scan(run: Output, variant: str, seed: int) -> Iterator[Batch]:
    """One variant and seed, in batches, so that memory follows the longest video and not the run."""
    ids = run.videos["video_id"].to_pylist()
    row_of = {video_key(video_id): row for row, video_id in enumerate(ids)}
    sizes = np.stack([run.videos[side].fill_null(0).to_numpy() for side in ("width", "height")], axis=1)
    parts = [part for part in run.parts("tracks") if part.key in row_of]

    def read(part: Part) -> pa.Table:
        table = read_parquet(part.url, ("variant", "seed", *COLUMNS))
        return of_run(table, variant, seed).select(COLUMNS)

    batch: list[tuple[int, pa.Table]] = []
    rows = 0
    for start in range(0, len(parts), _FILES_AT_ONCE):
        read_now = storage.map_requests(read, parts[start : start + _FILES_AT_ONCE], local=run.is_local)
        for index, table in enumerate(read_now, start):
            batch.append((row_of[parts[index].key], table))
            rows += len(table)
            last = index + 1 == len(parts)
            if rows and (last or (rows >= _BATCH_ROWS and parts[index + 1].key != parts[index].key)):
                tracks, batch, rows = _sorted(batch, sizes), [], 0
                yield tracks


def _sorted(batch: list[tuple[int, pa.Table]], sizes: np.ndarray) -> Batch:
    """Sorts parts, each given with its video's row of `videos`, by which `sizes` has its width and height."""
    videos, parts = zip(*batch, strict=True)
    table = pa.concat_tables(parts)
    objects = table["object_id"].dictionary_encode().combine_chunks()
    pairs = np.repeat(videos, list(map(len, parts))) * len(objects.dictionary) + objects.indices.to_numpy()
    # Tracks are numbered as first seen, which is the order of the videos and then of their prompts.
    tracks = pa.array(pairs).dictionary_encode()
    video_index, object_index = np.divmod(tracks.dictionary.to_numpy(), len(objects.dictionary))
    order = np.argsort(tracks.indices.to_numpy(), kind="stable")
    track, boxes = tracks.indices.to_numpy()[order], boxes_of(table).astype(np.float32)[order]
    state, confidence = state_codes(table)[order], np.nan_to_num(table["confidence"].to_numpy()[order])
    doubt = in_doubt(state, confidence)
    return Batch(
        track=track,
        frame=table["frame"].to_numpy()[order],
        boxes=boxes,
        confidence=confidence,
        state=state,
        in_doubt=doubt,
        has_left=doubt & at_the_edge(boxes, sizes[video_index[track]])[_seen_rows(track, doubt)],
        video=video_index,
        object_id=objects.dictionary.take(object_index),
    )


def _seen_rows(track: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """For each row, its track's last that is not in doubt. Rows before any, which were tracked backwards,
    get the first such row, and those of a track without one get themselves."""
    rows = np.arange(len(track))
    last = np.maximum.accumulate(np.where(doubt, 0, rows))
    following = np.minimum.accumulate(np.where(doubt, rows[-1], rows)[::-1])[::-1]
    return np.select(
        [~doubt[each] & (track[each] == track) for each in (last, following)], [last, following], rows
    )
