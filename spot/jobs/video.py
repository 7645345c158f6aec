"""All the work on one video: skip, score again, resume or track it, and record how that ended."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

import pyarrow as pa

from spot.annotations import Annotations
from spot.errors import InputError
from spot.jobs import review
from spot.jobs.annotation_files import AnnotationFiles, PromptSource, annotation_problems
from spot.jobs.job import FROM_COMMAND_LINE, Job
from spot.jobs.parts import PartWriter
from spot.jobs.settings import Run, Variant
from spot.jobs.supervision.status import WorkerStatus
from spot.jobs.track import FrameLoop
from spot.metrics import TRACK_COLUMNS, Score, score_video
from spot.store import storage
from spot.store.freshness import (
    Inputs,
    decide,
    is_finished,
    look_at,
    note_side_file,
    row_of,
    videos_of,
    with_known,
)
from spot.store.output import of_run, read_parquet
from spot.store.records import FAILED, OK, PARTIAL, Checkpoint, Progress, Record, cause_of, digest, error_text
from spot.tracking.association import ID_PREFIX
from spot.tracking.smoothing import HORIZON


def process_video(job: Job, run: Run, worker: WorkerStatus | None = None) -> tuple[Record, bytes | None]:
    """Bring one video's parts and record up to date, in this process. A video that fails raises nothing.

    Returns:
        Its record, and the checkpoint to carry on from if it is a recording with numbered segments.

    Raises:
        OutputError: the output is full, read-only or taken over by a newer run, so no video can go on.
    """
    work = _Work(job, run)
    try:
        with work.output.claiming(job.key):
            return work.update(worker or WorkerStatus())
    except storage.OutputError:
        raise
    except Exception as error:
        return work.fail(cause_of(error), lasting=not isinstance(error, storage.StorageError)), job.checkpoint


def fail_video(job: Job, run: Run, cause: str, read_truth: bool, worker: WorkerStatus) -> Record:
    """Record the failure of a video whose worker was lost."""
    return _Work(job, run).fail(cause, read_truth=read_truth)


def _lengths(row: dict[str, Any], progress: Progress, end: int | None) -> dict[int, tuple[str, int]]:
    """By its number, each segment's URL and its frames up to `end`, as far as they are known."""
    spans = zip(row["segments"], progress.first_frames, [*progress.first_frames[1:], end], strict=False)
    return {each["number"]: (each["video"], stop - start) for each, start, stop in spans if stop}


class _Work:
    """One attempt on a video. `_finished` is its earlier record, if the tables hold those results whole."""

    def __init__(self, job: Job, run: Run) -> None:
        self._job, self._entry, self._run, self.output = job, job.entry, run, run.open_output()
        self._inputs = Inputs(row_of(job.entry), {}, {})
        self._finished: Record | None = None

    def update(self, worker: WorkerStatus) -> tuple[Record, bytes | None]:
        old, parts = self._load()
        wanted, inputs = self._run.wanted, self._inputs
        if old and decide(wanted, inputs, old, parts.sizes).action == "skip":
            return old, self._job.checkpoint
        if self._entry.problem:
            raise InputError(self._entry.problem)
        self._inputs = replace(inputs, side_files={})
        truth = AnnotationFiles.read_truth(self._entry, self._note_side_file)
        source = PromptSource.read(self._entry, truth, self._note_side_file)
        source = replace(source, goes_back=self._run.goes_back, may_grow=self._entry.numbered)
        source.require_a_box()
        checkpoints = parts.checkpoints(self._job.checkpoint)
        action, _, checkpoint = decide(wanted, inputs, old, parts.sizes, checkpoints, source.digest)
        earlier = (old.stamps if old else {}) | (checkpoint.stamps if checkpoint else {})
        self._inputs = replace(self._inputs, stamps=with_known(inputs.stamps, earlier))
        if truth.may_pass:  # Without its stamp, the next run reads it again.
            self._inputs.stamps.update(
                {storage.redact(s.truth): None for s in self._entry.segments if s.truth}
            )
        if old and action == "score":
            return self._conclude(old.progress, source, truth), self._job.checkpoint

        self._refuse_to_lose_objects(source, None)
        loop = FrameLoop(self._entry, self._run, source, self._inputs, parts, worker, checkpoint)
        last_part, state = loop.run()
        progress = loop.progress
        self._refuse_to_lose_objects(source, progress)
        self._refuse_to_lose_frames(progress)
        if progress.first_frame is None and not self._entry.numbered:
            problems = self._problems(progress, source, truth)
            raise InputError("; ".join(problems) or "no frame could be decoded")
        saved = parts.finish(progress, last_part, state)
        record = self._conclude(progress, source, truth, last_part["tracks"] if progress.parts == 1 else None)
        parts.tidy(progress, keep_checkpoint=self._entry.numbered)
        return record, saved

    def fail(self, cause: str, *, read_truth: bool = True, lasting: bool = True) -> Record:
        """Say that the video has failed, which removes none of its rows.

        Args:
            read_truth: count its labelled frames as misses.
            lasting: save the failure, so that the next run does not try the same inputs again.
        """
        unbegun = Progress(self._run.wanted.tracker)
        scores = self._scores(AnnotationFiles(), None, FAILED, unbegun)
        with suppress(storage.StorageError, InputError), self.output.claiming(self._job.key):
            self._load()
            if self._finished:  # Its record stays as it is, so each run tries again.
                kept = [score | {"status": PARTIAL} for score in json.loads(self._finished.scores)]
                error = f"{self._error_text([cause])}; its earlier tracks are kept"
                return replace(self._finished, status=PARTIAL, error=error, scores=json.dumps(kept))
            with suppress(Exception):  # The first cause is the one to report.
                if read_truth:
                    truth = AnnotationFiles.read_truth(self._entry, self._note_side_file)
                    scores = self._scores(truth, None, FAILED, unbegun)
            checkpoint = Checkpoint.from_bytes(self.output.read_private("checkpoints", self._job.key))
            record = self._record(FAILED, [cause], checkpoint.progress if checkpoint else unbegun, scores)
            return self._save(record) if lasting else record
        return self._record(FAILED, [cause], unbegun, scores)

    def _load(self) -> tuple[Record | None, PartWriter]:
        key = self._job.key
        record = self.output.record(key)
        if not self._inputs.stamps:  # Before any file is read, so that a change from now on shows next time.
            (self._inputs,) = look_at([self._entry], {key: record} if record else {})
        parts = PartWriter(self.output, key, record)
        self._finished = record if record and is_finished(record, parts.sizes) else None
        return record, parts

    def _save(self, record: Record) -> Record:
        self.output.write({self.output.private_url("records", record.key): record.to_bytes()})
        return record

    def _note_side_file(self, url: str, name: str) -> None:
        if self._inputs.side_files is not None:
            note_side_file(self._inputs.side_files, url, name)

    def _refuse_to_lose_objects(self, source: PromptSource, new: Progress | None) -> None:
        """A mistake in the prompts must not cost an object that has tracks. `new` is None before tracking."""
        if not self._finished:
            return
        known = new or self._finished.progress
        size = known.picture if new or not self._has_new_video(self._finished) else None
        prompts, end = source.prompts(known.first_frames, size), new and new.length
        if problems := [*prompts.problems, *(source.given.past_end(known.first_frames, end) if end else ())]:
            started = prompts.object_index[prompts.frame < end] if end else prompts.object_index
            ids = {prompts.object_ids[index] for index in set(started.tolist())}
            if any(
                not (source.detection_files and name.startswith(ID_PREFIX))
                for name in self._tracked_ids() - ids
            ):
                raise InputError("; ".join(problems))

    def _tracked_ids(self) -> set[str]:
        parts = self.output.read_parts("tracks", self._job.key, ["object_id"])
        return {name for part in parts for name in part["object_id"].unique().to_pylist()}

    def _refuse_to_lose_frames(self, new: Progress) -> None:
        """Nor must a video that is half copied, or a segment that has gone, cost frames that have tracks."""
        if not (old := self._finished):
            return
        stamps = self._inputs.stamps
        problems = [text for url, text in new.damage.items() if stamps.get(url) != old.stamps.get(url)]
        if problems and self._has_new_video(old) and not old.progress.damage:
            raise InputError("; ".join(problems))
        if new.segments_done < min(old.progress.segments_done, len(self._entry.segments)):
            raise InputError("; ".join(new.damage.values()))
        tracked = _lengths(old.row, old.progress, old.progress.next_frame)
        for number, (url, length) in _lengths(self._inputs.row, new, new.length).items():
            old_url, before = tracked.get(number, (url, 0))
            # Another manifest's video only gets this far if the user has let it replace the old one.
            is_copy = url == old_url or self._job.shares_manifest_with(old)
            if is_copy and length < before and stamps[url] != old.stamps.get(old_url):
                shorter = (
                    f"{url} has {length:,} frames where {before:,} were tracked; "
                    f"if that is right, delete tracks/{old.key} in the output"
                )
                raise InputError("; ".join([*problems, shorter]))

    def _has_new_video(self, record: Record) -> bool:
        old = videos_of(record.row, record.stamps)
        return videos_of(self._inputs.row, self._inputs.stamps)[: len(old)] != old

    def _problems(self, progress: Progress, source: PromptSource, truth: AnnotationFiles) -> list[str]:
        known = (progress.first_frames, progress.picture, progress.length)
        return [*progress.damage.values(), *annotation_problems(source, truth, *known)]

    def _conclude(
        self, progress: Progress, source: PromptSource, truth: AnnotationFiles, tracks: pa.Table | None = None
    ) -> Record:
        """Score the video and save its record. `tracks`, if given, spares reading them back."""
        truth = truth.for_picture((progress.width, progress.height))
        problems = self._problems(progress, source, truth)
        status = PARTIAL if problems else OK
        # Objects that were refused for lying outside the picture count as misses.
        scores = self._scores(truth, source.prompts(progress.first_frames, None), status, progress, tracks)
        objects = len(source.prompts(progress.first_frames, progress.picture).object_ids)
        if source.detection_files:
            objects = max(objects, len(self._tracked_ids()))
        videos = videos_of(self._inputs.row, self._inputs.stamps)
        fingerprint = digest([self._run.wanted.request, videos, source.digest(progress, None)])
        record = self._record(status, problems, progress, scores, objects, fingerprint)
        return self._save(replace(record, review=self._review(progress, objects, tracks)))

    def _parts(
        self, variant: Variant, columns: Sequence[str], progress: Progress, tracks: pa.Table | None
    ) -> Iterator[pa.Table]:
        for number in range(progress.parts):
            url = self.output.part_url("tracks", self._job.key, number)
            part = read_parquet(url, ["variant", "seed", *columns]) if tracks is None else tracks
            yield of_run(part, variant.name, variant.config.seed).select(columns)

    def _review(self, progress: Progress, objects: int, tracks: pa.Table | None) -> str:
        """The places of each variant's first seed. They share the limit, so that a record stays small."""
        variants = [next(same) for _, same in groupby(self._run.variants, lambda variant: variant.name)]
        rows = [
            (variant.name, variant.config.seed, *place)
            for variant in variants
            for place in review.find_places(
                self._parts(variant, review.COLUMNS, progress, tracks),
                (progress.width, progress.height),
                objects,
                reach_back=HORIZON if variant.config.hindsight else 0,
            )[: max(review.MAX_PLACES // len(variants), 1)]
        ]
        return json.dumps(rows, separators=(",", ":"))

    def _scores(
        self,
        files: AnnotationFiles,
        prompts: Annotations | None,
        status: str,
        progress: Progress,
        tracks: pa.Table | None = None,
    ) -> list[Score]:
        truth = files.joined(progress.first_frames) if files.files else None
        return [
            score_video(
                truth,
                None if status == FAILED else self._parts(variant, TRACK_COLUMNS, progress, tracks),
                video_id=self._entry.video_id,
                variant=variant.name,
                seed=variant.config.seed,
                status=status,
                prompts=prompts,
                size=progress.picture,
                both_ways=variant.config.direction == "both",
            )
            for variant in self._run.variants
        ]

    def _error_text(self, problems: Sequence[str]) -> str | None:
        if self._job.source == FROM_COMMAND_LINE:  # The user has never seen the file that holds the boxes.
            file = re.escape(storage.redact(self.output.private_url("prompts", self._job.key)))
            problems = [re.sub(rf"{file}, line \d+", FROM_COMMAND_LINE, problem) for problem in problems]
        return error_text(problems)

    def _record(
        self,
        status: str,
        problems: list[str],
        progress: Progress,
        scores: list[Score],
        objects: int = 0,
        fingerprint: str | None = None,
    ) -> Record:
        return Record(
            video_id=self._entry.video_id,
            source=self._job.source,
            status=status,
            error=self._error_text(problems),
            request=self._run.wanted.request,
            fingerprint=fingerprint,
            progress=progress,
            objects=objects,
            scores=json.dumps([score.as_dict() for score in scores], separators=(",", ":")),
            **vars(self._inputs),
        )
