"""The frame loop: one decoding of a recording, every variant's tracker, and a part and checkpoint in turn."""

import copy
import time
from bisect import bisect_right
from contextlib import ExitStack, closing
from functools import cached_property

import numpy as np
import pyarrow as pa

from spot.annotations import Annotations
from spot.annotations.model import take
from spot.errors import InputError
from spot.jobs.annotation_files import PromptSource
from spot.jobs.backward import BackwardPass, follow_back
from spot.jobs.frames import overlapped, size_change, with_pictures
from spot.jobs.parts import PartWriter, configurations_table, frames_a_part, tracks_table
from spot.jobs.replay import Replay
from spot.jobs.settings import Run
from spot.jobs.supervision.status import WorkerStatus
from spot.manifest import Entry
from spot.planes import Planes
from spot.store import storage
from spot.store.freshness import Inputs
from spot.store.records import Checkpoint, Progress
from spot.tracking import Recorder
from spot.tracking.association import ID_PREFIX
from spot.video import Video, open_video

# More than a recorder holds back for hindsight.
_RECENT_FRAMES = 512
# Each holds frames of its own, and by this many the tracker is the limit.
_MOST_DECODER_THREADS = 8
# Hindsight seldom goes further back from one.
_FRAMES_BEFORE_A_PROMPT = 64
# Doubt that has ended often comes back.
_FRAMES_AFTER_DOUBT = 16
_NEVER = 2**40


class FrameLoop:
    """Tracks one recording, from its start or from a checkpoint.

    Parts end at fixed frame numbers. So their names and contents do not depend on where a run was stopped,
    or on when a segment arrived.
    """

    def __init__(
        self,
        entry: Entry,
        run: Run,
        source: PromptSource,
        inputs: Inputs,
        parts: PartWriter,
        worker: WorkerStatus,
        start: Checkpoint | None,
    ) -> None:
        self._entry, self._run, self._source, self._inputs = entry, run, source, inputs
        self._parts, self._worker = parts, worker
        self.progress = start.progress if start else Progress(run.wanted.tracker, run.settings)
        self._recent = [(frame, seconds) for frame, seconds in start.recent.tolist()] if start else []
        self._urls, self._closing = [segment.video for segment in entry.segments], ExitStack()
        self._replay = self._closing.enter_context(closing(Replay(self._urls, self.progress)))
        again, configs = self._replay.backwards, [variant.config for variant in run.variants]
        self._recorders = [
            Recorder.from_state(config, start.states[number], again) if start else Recorder(config, again)
            for number, config in enumerate(configs)
        ]
        self._has_hindsight, self._calm_from = any(config.hindsight for config in configs), 0
        self._labels: dict[str, str | None] = {}
        self._clocks = (time.perf_counter(), time.process_time())

    def run(self) -> tuple[dict[str, pa.Table], Checkpoint | None]:
        """Track what is left. Returns the last part, and a growing recording's state before it."""
        with self._closing:
            return self._track_segments()

    def _track_segments(self) -> tuple[dict[str, pa.Table], Checkpoint | None]:
        self._read_prompts()  # For the labels, if no segment is left.
        progress, unreadable = self.progress, {}
        for segment in self._entry.segments[progress.segments_done :]:
            try:
                video = self._open(segment.video)
            except InputError as error:
                if not progress.segments_done:
                    raise
                url = storage.redact(segment.video)
                unreadable[url] = f"{error}; the recording is tracked up to there"
                if isinstance(error, storage.RefusedError):  # So that the next run tries it again.
                    self._inputs.stamps[url] = None
                break
            with video:
                self._track_segment(video)
        state = self._checkpoint() if self._entry.numbered else None
        progress.damage |= unreadable
        progress.length = None if unreadable else progress.length
        self._count_time()
        return self._take_part(final=True), state

    def _read_prompts(self) -> Annotations:
        prompts = self._source.prompts(self.progress.first_frames, self.progress.picture)
        self._labels |= zip(prompts.object_ids, prompts.labels, strict=True)
        return prompts

    def _open(self, url: str) -> Video:
        video, progress = (
            open_video(url, threads=min(self._worker.cores, _MOST_DECODER_THREADS)),
            self.progress,
        )
        try:
            if not progress.width:
                progress.width, progress.height = video.width, video.height
                progress.frame_rate, progress.sample_aspect = float(video.rate), float(video.sample_aspect)
                self._source.require_a_box((video.width, video.height))
            elif problem := size_change(url, video, (progress.width, progress.height)):
                raise InputError(problem)
        except InputError:
            video.close()
            raise
        return video

    @cached_property
    def _backward(self) -> dict[int, BackwardPass]:
        """By its number, the finished pass of each variant that has one. The picture must be known."""
        if not self._run.goes_back:
            return {}
        (known, urls), floor = self._look_ahead(), max(self.progress.next_frame - _RECENT_FRAMES, 0)
        first = self._source.prompts(known.first_frames, known.picture).first_boxes()
        self._labels = dict(zip(first.object_ids, first.labels, strict=True)) | self._labels
        if self._source.detection_files:  # A prompt for one of their objects is a correction.
            is_drawn = np.array([not name.startswith(ID_PREFIX) for name in first.object_ids], bool)
            first = take(first, is_drawn[first.object_index])
        prompts = first.by_frame()
        with closing(Replay(urls, known)) as replay:
            passes = {
                number: self._closing.enter_context(closing(BackwardPass(config, replay, prompts, floor)))
                for number, config in enumerate(variant.config for variant in self._run.variants)
                if config.direction == "both"
            }
            follow_back(list(passes.values()), replay, prompts, floor, self._worker)
        return passes

    def _look_ahead(self) -> tuple[Progress, list[str]]:
        """The segments up to the last first prompt, and a progress that knows where they begin."""
        known = copy.deepcopy(self.progress)
        count = len(known.first_frames) - 1
        while self._entry.numbered and self._source.starts_from(known.first_frames[-1], known):
            self.progress.segments_ahead = count + 1
            if count == len(self._urls):
                break
            try:
                with self._open(self._urls[count]) as video:
                    times = video.times()
                    _begin_segment(known, video, len(times), known.first_times[-1] + float(times.max()))
            except InputError as error:  # The forward pass ends there, and says why.
                if isinstance(error, storage.RefusedError):
                    self._inputs.stamps[storage.redact(self._urls[count])] = None
                break
            count += 1
        return known, self._urls[: max(count, 1)]

    def _track_segment(self, video: Video) -> None:
        progress, worker = self.progress, self._worker
        prompts = self._read_prompts()
        by_frame = prompts.by_frame()
        first_frame, first_time = progress.first_frames[-1], progress.first_times[-1]
        detections = self._source.detections(progress.first_frames, progress.picture)
        looks = set(np.unique(detections.frame).tolist())
        events = [*sorted(by_frame.keys() | looks), _NEVER]
        begins = [events[0]] * len(self._recorders)
        for number, backward in self._backward.items():
            begins[number] = min(begins[number], backward.first_frame)
        start = max(max(progress.next_frame, min(begins)) - first_frame, 0)
        stop = self._source.stop(prompts)
        trackers = (max(len(prompts.object_ids), 1) + detections.most_at_once) * len(self._recorders)
        part_frames = frames_a_part(self._run.checkpoint_frames, trackers)
        expected = max(stop or video.declared_frames or _NEVER, 1)
        segments, last_time = len(self._entry.segments), None
        progress.length = None
        prompted = {index - first_frame for index in events}
        recorders = list(zip(self._recorders, begins, strict=True))

        def may_skip(number: int) -> bool:
            index = first_frame + number
            return number not in prompted and all(
                index < begin or r.may_skip(index) for r, begin in recorders
            )

        with closing(overlapped(video.frames(start, stop, may_skip), worker)) as frames:
            for frame in with_pictures(frames, prompted):
                index = first_frame + frame.index
                if index >= progress.part_end:
                    progress.part_end = index - index % part_frames + part_frames
                    if progress.first_frame is None:
                        progress.first_frame = index
                    else:
                        self._note_damage(video)
                        self._parts.add(progress, self._take_part(final=False))
                        self._parts.save(progress, self._checkpoint())
                if frame.missing and any(by_frame.get(index, {}).values()):
                    note = f"frame {index} cannot be decoded, so its prompts were put on another's picture"
                    progress.damage.setdefault("prompts", note)
                last_time, found = first_time + frame.time, detections.on(index) if index in looks else None
                is_spare = frame.disposable and frame.index not in prompted
                for recorder in (recorder for recorder, begin in recorders if index >= begin):
                    if is_spare and recorder.may_skip(index):
                        recorder.skip(index, seconds=last_time)
                    else:
                        recorder.use_threads(worker.cores)
                        recorder.update(
                            index, frame.planes, by_frame.get(index), seconds=last_time, detections=found
                        )
                # Under a prompt, a missing frame shows another's picture.
                if self._has_hindsight and not (frame.skipped or frame.missing):
                    self._keep_for_hindsight(index, frame.planes, events[bisect_right(events, index)])
                self._recent.append((index, last_time))
                progress.next_frame = index + 1
                worker.frames += 1
                worker.share = (progress.segments_done + min(frame.index / expected, 1)) / segments
        self._end_segment(video, last_time)

    def _keep_for_hindsight(self, index: int, planes: Planes, next_event: int) -> None:
        if any(recorder.is_searching for recorder in self._recorders):
            self._calm_from = index + _FRAMES_AFTER_DOUBT
        is_calm = index >= self._calm_from and next_event - index > _FRAMES_BEFORE_A_PROMPT
        self._replay.keep(index, planes, is_calm=is_calm)

    def _end_segment(self, video: Video, last_time: float | None) -> None:
        progress = self.progress
        self._note_damage(video)
        progress.segments_done += 1
        if video.length is not None:
            progress.length = progress.first_frames[-1] + video.length
        if self._entry.numbered:
            assert video.length is not None
            if last_time is None:
                last_time = progress.first_times[-1] + float(video.times().max(initial=0))
            _begin_segment(progress, video, video.length, last_time)

    def _note_damage(self, video: Video) -> None:
        if video.damage:
            url = storage.redact(self._entry.segments[self.progress.segments_done].video)
            self.progress.damage.setdefault(url, f"{url}: {video.damage}")

    def _take_part(self, *, final: bool) -> dict[str, pa.Table]:
        video_id, times = self._entry.video_id, np.array(self._recent).reshape(-1, 2)
        tracks, configurations = [], []
        for number, (variant, recorder) in enumerate(zip(self._run.variants, self._recorders, strict=True)):
            rows = recorder.take(final=final)
            labels = {**self._labels, **recorder.labels}
            rows = self._backward[number].added_to(rows) if number in self._backward else rows
            tracks.append(tracks_table(rows, video_id, variant, times, labels))
            configurations.append(configurations_table(rows, video_id, variant, times))
            self._worker.boxes += len(tracks[-1])
        del self._recent[:-_RECENT_FRAMES]
        return {"configurations": pa.concat_tables(configurations), "tracks": pa.concat_tables(tracks)}

    def _checkpoint(self) -> Checkpoint:
        self._count_time()
        return Checkpoint(
            self._source.digest(self.progress, self.progress.reached),
            self._inputs.row,
            self._inputs.stamps,
            copy.deepcopy(self.progress),
            np.array(self._recent).reshape(-1, 2),
            [recorder.state(copy=False) for recorder in self._recorders],
        )

    def _count_time(self) -> None:
        before, self._clocks = self._clocks, (time.perf_counter(), time.process_time())
        self.progress.seconds += self._clocks[0] - before[0]
        self.progress.cpu_seconds += self._clocks[1] - before[1]


def _begin_segment(progress: Progress, before: Video, length: int, last_time: float) -> None:
    """Note where the next segment begins, from the length and the last frame's time of the one before."""
    progress.first_frames.append(progress.first_frames[-1] + length)
    progress.first_times.append(last_time + 1 / float(before.rate))
