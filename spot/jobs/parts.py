"""A video's parts: the tracker's columns as `tracks` and `configurations`, and their way into the output."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from spot.jobs.settings import Variant
from spot.store import milestones, schemas, storage
from spot.store.certainty import count_certainty
from spot.store.freshness import is_finished, place_of
from spot.store.output import STAGED, Output
from spot.store.records import Checkpoint, Milestone, Progress, Record
from spot.store.spool import spooled
from spot.tracking.states import ROW_STATES

if TYPE_CHECKING:
    from spot.tracking import Rows

_ROWS_A_PART = 200_000
_FEWEST_FRAMES_A_PART = 50
# A larger one, of hundreds of objects, goes through a local file, so as not to be in memory twice.
_LARGEST_HELD_CHECKPOINT = 64 << 20


def frames_a_part(checkpoint_frames: int, rows_a_frame: int) -> int:
    """Many objects or variants make parts shorter, so that one part's rows stay a few tens of megabytes."""
    return min(checkpoint_frames, max(_ROWS_A_PART // max(rows_a_frame, 1), _FEWEST_FRAMES_A_PART))


class PartWriter:
    """Writes one video's parts and checkpoints, in an order that makes any moment safe to die at.

    While the tables hold a finished result, new parts are staged beside it, and `finish` puts them in its
    place. The tables never hold rows of two attempts: the old record and parts are discarded before the first
    new part is written.

    Attributes:
        sizes: of the parts that were there at first.
    """

    def __init__(self, output: Output, key: str, record: Record | None) -> None:
        self._output, self._key, self._has_record = output, key, record is not None
        self._checkpoint_url = output.private_url("checkpoints", key)
        self.sizes = self._list(schemas.PER_VIDEO)
        self._is_staging = record is not None and is_finished(record, self.sizes)
        self._has_checkpoint = self._has_room = False
        self._old_milestones = record.progress.milestones if record else []
        self._milestone_read: tuple[Checkpoint, bytes] | None = None

    def checkpoints(self, given: bytes | None) -> Iterator[Checkpoint]:
        """The `given` one, the output's and a finished video's milestones, the furthest first.

        A milestone is read only when its turn comes. Staged parts are added to `sizes` at once.
        """
        saved = self._output.read_private("checkpoints", self._key)
        self._has_checkpoint = saved is not None
        found = [each for each in map(Checkpoint.from_bytes, (given, saved)) if each]
        if any(each.progress.staged for each in found):
            self.sizes |= self._list(STAGED.values())
        furthest = max((each.progress.next_frame for each in found), default=0)
        kept = self._old_milestones[::-1] if self._is_staging else []
        later = sum(each["frame"] > furthest for each in kept)
        return chain(self._read_milestones(kept[:later]), found, self._read_milestones(kept[later:]))

    def add(self, progress: Progress, part: Mapping[str, pa.Table], *, last: bool = False) -> None:
        """Write the next part of both tables, and count it in `progress`."""
        read, self._milestone_read = self._milestone_read, None
        if read and read[0].progress is progress:  # A checkpoint that is there is another attempt's.
            self._write_checkpoint(read[1])
        elif self._has_checkpoint and not progress.parts:
            self._output.delete([self._checkpoint_url])
        if last or not (self._is_staging or progress.staged):
            self._publish_staged(progress)
        else:
            progress.staged_offset = progress.staged_offset or secrets.randbits(48)
            progress.staged += 1
        number, progress.parts = progress.parts, progress.parts + 1
        files = {self._url(*place_of(name, number, progress)): part[name] for name in part}
        progress.size += self._output.write(files)
        counts = count_certainty(part["tracks"])
        progress.certainty = {name: progress.certainty.get(name, 0) + counts[name] for name in counts}

    def save(self, progress: Progress, checkpoint: Checkpoint) -> None:
        """Save the checkpoint after a part. One that is also kept as a milestone is noted in `progress`."""
        before = progress.milestones
        size = sum(array.nbytes for state in checkpoint.states for array in state.values())
        if milestones.is_due(progress) and size <= milestones.MOST_BYTES:
            data = checkpoint.to_bytes()
            new = Milestone(frame=progress.next_frame, name=secrets.token_hex(8), size=len(data))
            self._output.write({self._milestone_url(new): data})
            progress.milestones = milestones.thinned([*before, new], progress.first_frame or 0)
        checkpoint = replace(checkpoint, progress=progress)
        if size <= _LARGEST_HELD_CHECKPOINT:
            self._write_checkpoint(checkpoint.to_bytes())
        else:
            with spooled(self._checkpoint_url, lambda _, path: self._write_checkpoint(path)) as file:
                checkpoint.write(file)
        needed = [*progress.milestones, *self._old_milestones]
        self._output.delete([self._milestone_url(each) for each in before if each not in needed])

    def finish(
        self, progress: Progress, part: Mapping[str, pa.Table], end: Checkpoint | None
    ) -> bytes | None:
        """Put all parts in the tables, and save the checkpoint at the `end` of a recording that may grow."""
        self.add(progress, part, last=True)
        if not end:
            return None
        self._write_checkpoint(data := replace(end, progress=replace(end.progress, staged=0)).to_bytes())
        return data

    def tidy(self, progress: Progress, *, keep_checkpoint: bool) -> None:
        """Remove what only an unfinished video needs, and the milestones of other attempts."""
        if progress.milestones or self._old_milestones:
            needed = set(map(self._milestone_url, progress.milestones))
            self._output.delete(self._output.milestones(self._key).keys() - needed)
        if self._has_checkpoint:
            checkpoint = [] if keep_checkpoint else [self._checkpoint_url]
            staged = [self._url(*place) for place in self._list(STAGED.values())]
            self._output.delete(checkpoint + staged)

    def _write_checkpoint(self, data: bytes | Path) -> None:
        self._has_checkpoint = True
        self._output.write({self._checkpoint_url: data})

    def _read_milestones(self, kept: Iterable[Milestone]) -> Iterator[Checkpoint]:
        for milestone in kept:
            found = None
            with suppress(storage.MissingFileError):
                found = Checkpoint.from_bytes(storage.read_bytes(self._milestone_url(milestone)))
            if found:
                progress = found.progress
                progress.staged = progress.staged_offset = 0  # Its parts are in the tables by now.
                progress.milestones = self._old_milestones[: self._old_milestones.index(milestone) + 1]
                self._milestone_read = found, found.to_bytes()
                yield found

    def _milestone_url(self, milestone: Milestone) -> str:
        return self._output.milestone_url(self._key, milestone["name"])

    def _publish_staged(self, progress: Progress) -> None:
        first = progress.parts - progress.staged
        staged = {place_of(name, n, progress) for name in STAGED for n in range(first, progress.parts)}
        if staged and not staged <= self._list(STAGED.values()).keys():  # As by a runner's second attempt.
            raise storage.StorageError("its new parts were removed before they could replace the old ones")
        if not self._has_room:
            if self._has_record:
                self._output.discard([self._output.private_url("records", self._key)])
            self._output.discard(self._url(name, n) for name, n in self.sizes if name in STAGED and n > first)
            self._has_room = True
        for n in range(first, progress.parts):
            urls = {name: self._url(*place_of(name, n, progress)) for name in STAGED}
            self._output.write({self._url(name, n): storage.read_bytes(url) for name, url in urls.items()})
        progress.staged = 0

    def _list(self, folders: Iterable[str]) -> dict[tuple[str, int], int]:
        return {
            (name, part.number): part.size for name in folders for part in self._output.parts(name, self._key)
        }

    def _url(self, folder: str, number: int) -> str:
        return self._output.part_url(folder, self._key, number)


def tracks_table(
    rows: "Rows", video_id: str, variant: Variant, times: np.ndarray, labels: Mapping[str, str | None]
) -> pa.Table:
    """One variant's tracks. `times` is (n, 2): frame numbers, rising, and their times."""
    lost = np.isnan(rows.boxes[:, 0])
    columns = [
        *_keys(video_id, variant, rows.frame, times),
        _texts(rows.object_ids, rows.object_index),
        _texts(tuple(labels.get(name) for name in rows.object_ids), rows.object_index),
        *(pa.array(side, mask=lost) for side in rows.boxes.T),
        pa.array(rows.confidence),
        _texts(ROW_STATES, rows.state),
    ]
    return pa.Table.from_arrays(columns, schema=schemas.TRACKS)


def configurations_table(rows: "Rows", video_id: str, variant: Variant, times: np.ndarray) -> pa.Table:
    """One variant's scores and springs. The dummy root of a star has no id."""
    ends = np.where(rows.spring_ends < 0, len(rows.object_ids), rows.spring_ends)
    springs = pa.StructArray.from_arrays(
        [
            *(_texts((*rows.object_ids, None), end) for end in ends.T),
            *(pa.array(values, pa.float32()) for values in (*rows.spring_rest.T, rows.spring_stiffness)),
        ],
        fields=list(schemas.SPRING),
    )
    terms = (rows.appearance - rows.deformation, rows.appearance, rows.deformation, rows.likelihood)
    columns = [
        *_keys(video_id, variant, rows.configuration_frame, times),
        *(pa.array(term, pa.float32(), mask=np.isnan(term)) for term in terms),
        pa.ListArray.from_arrays(pa.array(rows.spring_offsets, pa.int32()), springs),
    ]
    return pa.Table.from_arrays(columns, schema=schemas.CONFIGURATIONS)


def _keys(video_id: str, variant: Variant, frame: np.ndarray, times: np.ndarray) -> list[pa.Array]:
    constants = (pa.repeat(value, len(frame)) for value in (video_id, variant.name, variant.config.seed))
    return [*constants, pa.array(frame), pa.array(times[np.searchsorted(times[:, 0], frame), 1])]


def _texts(choices: tuple[str | None, ...], index: np.ndarray) -> pa.Array:
    return pa.array(choices, pa.string()).take(index)
