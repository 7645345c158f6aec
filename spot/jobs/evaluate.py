"""Scoring any tracker's boxes, into the tables that a run writes."""

import itertools
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from spot import tables
from spot.annotations import Annotations, VideoInfo
from spot.annotations.formats import Format
from spot.annotations.reading import SideFileNote
from spot.errors import InputError, SpotError
from spot.jobs.annotation_files import AnnotationFiles, PromptSource
from spot.jobs.job import Job
from spot.jobs.reuse import compare
from spot.jobs.settings import STALL_SECONDS, Task
from spot.jobs.supervision.status import WorkerStatus
from spot.manifest import Entry
from spot.metrics import Score, misnamed_prompts, score_video
from spot.store import storage
from spot.store.claim import Claim
from spot.store.freshness import note_side_file, row_of
from spot.store.records import FAILED, OK, PARTIAL, Progress, Record, SideFiles, cause_of, error_text
from spot.store.request import Request
from spot.store.results import Results, Settings
from spot.video import frame_times

UNNAMED_VARIANT = "predictions"
# The formats whose toolkits write results as they write truth.
_ALSO_OF_RESULTS = ("otb", "got10k", "lasot", "vot", "mot")


@dataclass(frozen=True)
class Evaluation(Task):
    """The settings of an evaluation.

    Attributes:
        out, storage_options, stall_seconds, claim: as in `Run`.
        name: of what is scored. An output that holds results under another name is refused.
        variants: those that come first in `summary`, in this order.
    """

    function = "spot.jobs.evaluate:evaluate_batch"

    out: str
    name: str = UNNAMED_VARIANT
    variants: tuple[str, ...] = ()
    storage_options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    stall_seconds: float = STALL_SECONDS
    claim: Claim | None = None

    @property
    def request(self) -> Request:
        return {"evaluate": self.name}

    @property
    def settings(self) -> Settings:
        """Nothing is known of how the trackers were set."""
        return {variant: {} for variant in self.variants}

    def prepare(self) -> None:
        self.open_output().require(self.request)


def evaluate_videos(jobs: Sequence[Job], evaluation: Evaluation, lost: str | None = None) -> list[Record]:
    """Bring the records of these videos up to date, in this process. A bad row fails only itself."""
    output = evaluation.open_output()
    # After a lost worker the video is left alone, since even asking for it may hang.
    kept, fingerprints = ({}, {}) if lost else compare(jobs, output.records([job.key for job in jobs]))
    records = storage.map_requests(
        lambda job: _evaluate_or_fail(job, fingerprints.get(job.key), lost),
        [job for job in jobs if job.key not in kept],
        local=storage.are_local(url for job in jobs for url in job.urls),
    )
    output.write({output.private_url("records", record.key): record.to_bytes() for record in records})
    return [*kept.values(), *records]


def evaluate_batch(
    jobs: Sequence[Job], evaluation: Evaluation, lost: str | None = None, worker: WorkerStatus | None = None
) -> Results:
    """The same, already made into rows of the tables, which leaves little for whoever gathers them."""
    return Results(evaluate_videos(jobs, evaluation, lost))


def variants_with_other_ids(out: str) -> list[str]:
    """The variants of an output that would have over twice as many right boxes with other ids."""
    names = ["idf1_matches", "right_boxes", "mot_truth_boxes", "boxes"]
    gains: Counter[str] = Counter()
    for row in tables.read_table(out, "video_metrics", columns=["variant", *names]).to_pylist():
        # IDF1 also matches the boxes that the plain figures leave out.
        renamed = row["idf1_matches"] - (row["mot_truth_boxes"] - row["boxes"])
        gains[row["variant"]] += renamed - 2 * row["right_boxes"]
    return [variant for variant, gain in gains.items() if gain > 0]


class _Reference:
    """What the runs on one video share, read once: its size, its truth and its prompts.

    Attributes:
        truth: None if it cannot be used, and `problems` then says why.
    """

    def __init__(self, entry: Entry, size: tuple[int, int] | None, note: SideFileNote) -> None:
        self.size, self._note = size, note
        self.truth: Annotations | None = None
        self.prompts: Annotations | None = None
        self.problems: list[str] = []
        self._videos = [segment.video for segment in entry.segments]
        self._length = cache(lambda url: len(frame_times(url)))
        try:
            given = self.read(entry, "truth")
            source = PromptSource.read(entry, given, note)
            self.prompts = source.prompts(self.first_frames(source.given), None)
            self.truth = given.joined(self.first_frames(given))
            self.problems = [*self.truth.problems, *self.prompts.problems]
            self.problems += misnamed_prompts(self.prompts, self.truth)
        except SpotError as error:
            self.problems = [str(error)]

    def read(self, entry: Entry, column: str) -> AnnotationFiles:
        """The files of one column, which must be there and fit the picture."""
        given = AnnotationFiles.read(entry, column, self._note)
        if not given.files:
            raise InputError(entry.problem or f"{entry.place}: the column {column} is blank")
        if self.size:
            for _, file in given.files:
                file.check_size(*self.size)
        return given

    def first_frames(self, given: AnnotationFiles) -> list[int]:
        """Where each segment begins, up to the last one that has a file of its own."""
        last = max(index for index, _ in given.files)
        return list(itertools.accumulate(map(self._length, self._videos[:last]), initial=0))

    def predictions(self, entry: Entry, by_toolkit: bool) -> Annotations:
        """A tracker's boxes. A toolkit counts pixels as its truth does, and writes a line for every frame."""
        own = self.truth.format if self.truth else None
        if by_toolkit and Format.parse(entry.format).name not in _ALSO_OF_RESULTS:
            entry = replace(entry, format=own if own in _ALSO_OF_RESULTS else "otb:origin=0")
        given = self.read(entry, "predictions")
        (_, first), *_ = given.files
        if by_toolkit and self.truth and first.format == "vot" and first.origin != self.truth.origin:
            given = self.read(replace(entry, format=f"vot:origin={self.truth.origin}"), "predictions")
        found = self._aligned(given.joined(self.first_frames(given)))
        if by_toolkit and self.truth and (found.by_line or (self.truth.by_line and not len(found))):
            end, due = found.frame.max(initial=-1) + 1, self.truth.frame[-1] + 1
            if end < due:
                problem = f"{found.source}: it ends after {end:,} of {due:,} frames; the rest count as missed"
                return replace(found, problems=(*found.problems, problem))
        return found

    def _aligned(self, predictions: Annotations) -> Annotations:
        """A tracker that starts late writes its first line for its first prompt, not for frame 0."""
        if not (predictions.by_line and len(predictions) and self.prompts and self.truth):
            return predictions
        start, (first, last) = self.prompts.frame[0], predictions.frame[[0, -1]]
        is_late = predictions.present[0] and first < start and last < self.truth.frame[-1]
        return replace(predictions, frame=predictions.frame + start) if is_late else predictions


def _evaluate_or_fail(job: Job, fingerprint: str | None, lost: str | None) -> Record:
    """A video that raises fails, and its truth counts as missed unless that raises too."""
    try:
        return _evaluate_video(job, fingerprint, lost)
    except Exception as error:
        cause = f"{job.entry.place}: {cause_of(error)}"
    with suppress(Exception):
        return _evaluate_video(job, None, cause)
    return _evaluate_video(job.without_files(), None, cause)


def _evaluate_video(job: Job, fingerprint: str | None, lost: str | None) -> Record:
    entries = [replace(entry, problem=lost) for entry in job.entries] if lost else job.entries
    first, size = next((entry for entry in entries if entry.segments), entries[0]), None
    try:
        if first.segments and not lost:
            size = VideoInfo(first.segments[0].video).size
    except storage.StorageError:  # The next evaluation may find the size.
        fingerprint = None
    except SpotError:  # Labels and predictions are often shared without the video.
        pass
    side_files: SideFiles = {}
    note = partial(note_side_file, side_files)
    references: dict[tuple, _Reference] = {}
    scores: dict[tuple[str, int], Score] = {}
    problems: list[str] = []
    for entry in entries:
        run = (entry.variant or UNNAMED_VARIANT, entry.seed or 0)
        if run in scores:
            problems.append(f"{entry.place}: this video already has a run of {run[0]!r} with seed {run[1]}")
            continue
        # A row that could not be read at all still misses the boxes that the other rows name.
        labelled = entry if entry.segments else first
        key = (labelled.format, *((part.video, part.truth, part.prompts) for part in labelled.segments))
        reference = references.get(key) or references.setdefault(key, _Reference(labelled, size, note))
        scores[run], causes = _score_run(entry, reference, *run, job.by_toolkit)
        problems += causes

    failed = all(score.status == FAILED for score in scores.values())
    width, height = size or (0, 0)
    recognised = next((each.truth.format for each in references.values() if each.truth), None)
    given = first.format if recognised in (None, Format.parse(first.format).name) else None
    return Record(
        video_id=first.video_id,
        source="",
        status=FAILED if failed else PARTIAL if problems else OK,
        error=error_text(problems),
        request="",
        row=row_of(replace(first, format=given or recognised)),
        stamps={},
        fingerprint=None if problems else fingerprint,
        progress=Progress(width=width, height=height),
        objects=max(len(score.object_ids) for score in scores.values()),
        scores=json.dumps([score.as_dict() for score in scores.values()], separators=(",", ":")),
        side_files=side_files,
        problems=list(dict.fromkeys(map(storage.redact, problems))),
    )


def _score_run(
    entry: Entry, reference: _Reference, variant: str, seed: int, by_toolkit: bool
) -> tuple[Score, list[str]]:
    predictions, problems = None, list(reference.problems)
    try:
        if entry.problem:
            raise InputError(entry.problem)
        predictions = reference.predictions(entry, by_toolkit)
        problems += predictions.problems
    except SpotError as error:
        problems.append(str(error))
    failed = predictions is None or reference.truth is None
    score = score_video(
        reference.truth,
        predictions,
        video_id=entry.video_id,
        variant=variant,
        seed=seed,
        status=FAILED if failed else PARTIAL if problems else OK,
        prompts=reference.prompts,
        size=reference.size,
    )
    return score, problems
