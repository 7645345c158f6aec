"""Everything that would make a video fail or be partial, and how much work it is, found without tracking."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, Literal, Self

import numpy as np

from spot.annotations import Annotations
from spot.errors import SpotError
from spot.jobs.annotation_files import AnnotationFiles, PromptSource, annotation_problems
from spot.jobs.frames import size_change
from spot.jobs.job import Job
from spot.jobs.reuse import compare
from spot.jobs.settings import STALL_SECONDS, Task
from spot.jobs.supervision.status import WorkerStatus
from spot.manifest import Entry
from spot.store import storage
from spot.store.freshness import files_of, note_side_file, stamp_all, total_bytes
from spot.store.records import SideFiles, cause_of, video_key
from spot.tracking.association import SURE_CONFIDENCE
from spot.tracking.limits import crowd_problem, frame_size_problem
from spot.video import Video, open_video

Depth = Literal["headers", "packets", "frames"]

_FRAMES_TIMED = 12
_PAST_ANY_END = 2**40


@dataclass
class Findings:
    """What a check found in one video.

    Attributes:
        images: how many of the frames are files of their own.
        decoded: how many frames a run would decode.
        scored_objects: those of the truth.
        boxes: how many rows of `tracks` one variant would write.
        decoding_seconds: CPU time for the frames that a run would decode, from a sample of them.
        fingerprint, side_files: what they were found from, as `spot.jobs.reuse` compares it.
    """

    problems: list[str] = field(default_factory=list)
    input_bytes: int = 0
    frames: int = 0
    seconds: float = 0.0
    images: int = 0
    decoded: int = 0
    objects: int = 0
    scored_objects: int = 0
    boxes: int = 0
    decoding_seconds: float = 0.0
    video_id: str = ""
    fingerprint: str | None = None
    side_files: SideFiles = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        return json.dumps(vars(self)).encode()

    @classmethod
    def from_bytes(cls, data: bytes | None) -> Self | None:
        """The findings that `to_bytes` gave; None if they are missing or damaged."""
        try:
            return cls(**json.loads(data or b""))
        except (ValueError, TypeError):
            return None


@dataclass(frozen=True)
class Check(Task):
    """The settings of a check.

    Attributes:
        out: where the findings are kept. It may be a run's output, whose results a check never touches.
        depth: how much of each video is read.
        storage_options, stall_seconds: as in `Run`.
    """

    function = "spot.jobs.checking:check_videos"

    out: str
    depth: Depth = "packets"
    storage_options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    stall_seconds: float = STALL_SECONDS

    def file_key(self, job: Job) -> str:
        """Names a video's saved findings. Checks of other manifests or depths may share the output."""
        return video_key(f"{job.source} {self.depth} {job.entry.video_id}")


def check_videos(
    jobs: Sequence[Job], check: Check, lost: str | None = None, worker: WorkerStatus | None = None
) -> list[Findings]:
    """Bring the saved findings of these videos up to date, in this process."""
    output = check.open_output()
    kept: dict[str, Findings] = {}
    if lost:
        new = {job.key: Findings([lost], video_id=job.entry.video_id) for job in jobs}
    else:
        saved = _parsed({job.key: output.read_private("findings", check.file_key(job)) for job in jobs})
        kept, fingerprints = compare(jobs, saved)
        new = {job.key: _check_or_fail(job.entry, check.depth, worker) for job in jobs if job.key not in kept}
        for key, findings in new.items():
            findings.fingerprint = None if findings.problems else fingerprints[key]
    urls = {job.key: output.private_url("findings", check.file_key(job)) for job in jobs}
    output.write({urls[key]: findings.to_bytes() for key, findings in new.items()})
    return [*kept.values(), *new.values()]


def saved_findings(jobs: Sequence[Job], check: Check) -> dict[str, Findings]:
    """What the output holds for these jobs, by key, whether or not it still stands."""
    output, keys = check.open_output(), {check.file_key(job): job.key for job in jobs}
    versions = {name: version for name, version in output.versions("findings").items() if name in keys}
    return _parsed({keys[name]: data for name, data in output.read_listed("findings", versions).items()})


def _parsed(files: Mapping[str, bytes | None]) -> dict[str, Findings]:
    return {key: findings for key, data in files.items() if (findings := Findings.from_bytes(data))}


def _check_or_fail(entry: Entry, depth: Depth, worker: WorkerStatus | None) -> Findings:
    try:
        return check_video(entry, depth, worker)
    except Exception as error:
        return Findings([storage.redact(f"{entry.place}: {cause_of(error)}")], video_id=entry.video_id)


def check_video(entry: Entry, depth: Depth, worker: WorkerStatus | None = None) -> Findings:
    """Read a video's annotations, and its headers, all its packets or all its frames."""
    input_bytes = total_bytes(*stamp_all(set(files_of(entry))).values())
    findings = Findings([entry.problem] if entry.problem else [], input_bytes, video_id=entry.video_id)
    first_frames, size, exact = [0], None, depth != "headers"
    for segment in entry.segments:
        try:
            with open_video(segment.video) as video:
                size = size or (video.width, video.height)
                if problem := size_change(segment.video, video, size):
                    findings.problems.append(problem)
                _measure(video, depth, findings, worker or WorkerStatus())
                if storage.info(segment.video).is_folder:
                    findings.images += video.length or 0
                for problem in filter(None, (frame_size_problem(*size), video.damage)):
                    findings.problems.append(f"{storage.redact(segment.video)}: {problem}")
        except SpotError as error:
            findings.problems.append(str(error))
            exact = False
        first_frames.append(findings.frames)
    if any(segment.prompts or segment.truth or segment.detections for segment in entry.segments):
        _check_annotations(entry, first_frames, size, findings.frames if exact else None, findings)
    # Truth that is also the prompts would be refused twice.
    texts = (storage.redact(problem).removeprefix("not scored: ") for problem in findings.problems)
    findings.problems = list(dict.fromkeys(texts))
    return findings


def _measure(video: Video, depth: Depth, findings: Findings, worker: WorkerStatus) -> None:
    frames, timed = video.frames(), 0
    next(frames, None)  # Opening has decoded it.
    began = time.process_time()
    for _ in islice(frames, None if depth == "frames" else _FRAMES_TIMED):
        timed += 1
        worker.frames += 1
    seconds_a_frame = (time.process_time() - began) / max(timed, 1)
    if depth == "packets" and video.length is None:
        next(video.frames(_PAST_ANY_END), None)
    length = video.length or video.declared_frames or 0
    findings.frames += length
    findings.seconds += float(length / video.rate)
    findings.decoding_seconds += length * seconds_a_frame


def _check_annotations(
    entry: Entry,
    first_frames: list[int],
    size: tuple[int, int] | None,
    length: int | None,
    findings: Findings,
) -> None:
    truth, note = AnnotationFiles(), partial(note_side_file, findings.side_files)
    try:
        truth = AnnotationFiles.read_truth(entry, note)
        source = PromptSource.read(entry, truth, note)
        source.require_a_box()
        prompts = source.prompts(first_frames, size)
        if source.detection_files:
            source.require_a_box(size)
    except SpotError as error:
        findings.problems.append(str(error))
        source, prompts = PromptSource(AnnotationFiles(), from_truth=False), None
    truth = truth.for_picture(size) if size else truth
    findings.problems += annotation_problems(source, truth, first_frames, size, length)
    detections = source.detections(first_frames, size)
    if prompts:
        frames, counts = _objects_at_once(prompts)
        if problem := crowd_problem(counts.max()):
            findings.problems.append(f"{prompts.source}: on frame {frames[counts.argmax()]}, {problem}")
        findings.objects = len(prompts.object_ids)
        findings.boxes = int(counts @ np.diff(np.minimum(frames, findings.frames), append=findings.frames))
    if prompts is not None and len(starts := [*prompts.frame[:1], *detections.frame[:1]]):
        end = replace(source, may_grow=entry.numbered).stop(prompts) or findings.frames
        findings.scored_objects = len({name for _, file in truth.files for name in file.object_ids})
        findings.decoded = max(min(end, findings.frames) - int(min(starts)), 0)
        findings.decoding_seconds *= findings.decoded / max(findings.frames, 1)
        # Each frame that the detector looked at stands for those up to the next.
        frames, places = np.unique(np.minimum(detections.frame, findings.frames), return_inverse=True)
        counts = np.bincount(places, detections.confidence >= SURE_CONFIDENCE).astype(int)
        findings.objects += detections.most_at_once
        findings.boxes += int(counts @ np.diff(frames, append=findings.frames))


def _objects_at_once(prompts: Annotations) -> tuple[np.ndarray, np.ndarray]:
    """The frames that have prompts, and how many objects are tracked from each until the next."""
    order = np.lexsort((prompts.frame, prompts.object_index))
    present, owners = prompts.present[order].astype(int), prompts.object_index[order]
    was_present = np.append(0, present[:-1] * (owners[1:] == owners[:-1]))
    frames, places = np.unique(prompts.frame[order], return_inverse=True)
    return frames, np.bincount(places, present - was_present).cumsum().astype(int)
