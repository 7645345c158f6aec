"""Tracks drawn onto their video, a frame at a time, as an MP4 that browsers play."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spot.annotations import SIDES
from spot.errors import InputError, UsageError
from spot.jobs.frames import frames_of, with_pictures
from spot.present import drawing
from spot.present.names import readable_names
from spot.present.scales import manifest_scale
from spot.store import storage
from spot.store.output import Output, of_run, one_of, require_suffix
from spot.store.records import video_key
from spot.store.spool import spooled
from spot.tracking.config import Config
from spot.video.encoder import write_mp4

if TYPE_CHECKING:
    from spot.tracking import ConfidenceMap
    from spot.video.frame import Frame

# Ids are unreadable on a smaller picture, and a larger one is slow to make and to play.
_LONG_SIDE = (640, 1920)
_Row = dict[str, Any]


def default_target(out: str, video_id: str) -> str:
    """Where a video's film goes unless the user says otherwise."""
    run = Output(out)
    run.video(video_id)
    return storage.join(out, "renders", f"{readable_names(run.videos['video_id'].to_pylist())[video_id]}.mp4")


def render_video(
    out: str,
    video_id: str,
    target: str,
    *,
    variant: str | None = None,
    seed: int | None = None,
    start: int | None = None,
    stop: int | None = None,
    objects: Sequence[str] = (),
    trail: int = 25,
    springs: bool = False,
    confidence_maps: bool = False,
    source: str | None = None,
    watch: Callable[[Iterator, int], Iterable] = lambda frames, _: frames,
) -> int:
    """Write one video of the run at `out`, with its tracks, to `target`. Returns the number of frames.

    Args:
        variant, seed: whose tracks; by default the run's first.
        start, stop: a range of frames, as in a slice; by default all that the run decoded.
        objects: the ids to draw; by default all.
        trail: for how many frames back each object's path is drawn.
        confidence_maps: show the detectors' scores beside the picture. The tables do not hold them, so
            the tracker runs again, from the first prompt.
        source: where the video is now, if it has moved or its URL needs a signature, which no table keeps.
        watch: is given the frames and their number, and passes them on; for a progress bar.
    """
    require_suffix(target, "film", ".mp4")
    run = Output(out)
    video = run.video(video_id)
    run.refuse_to_replace_input(target, source)
    if source is not None:
        if len(video["segments"]) != 1:
            raise UsageError(
                f"{video_id!r} has {len(video['segments'])} segments, so one file can't replace it"
            )
        video["segments"][0]["video"] = source
    variant = run.variant(variant)
    seed = run.seed(variant, seed)
    colours = _colours(run, video, objects)
    start = video["first_frame"] if start is None else start
    stop = video["last_frame"] + 1 if stop is None else min(stop, video["last_frame"] + 1)
    if start >= stop:
        tracked = f"{video_id!r} has tracks in frames {video['first_frame']} to {video['last_frame']}"
        raise UsageError(f"the range holds no frame to draw; {tracked}")

    if confidence_maps:
        used = run.settings(variant, video.get("tracker")) | {"seed": str(seed)}
        config = Config().with_settings({name: used[name] for name in used.keys() & Config().as_dict()})
        frames = _replayed(video, config, start, stop)
    else:
        frames = ((frame, None) for frame in frames_of(video, start, stop))
    rows = _RowsByFrame(run, "tracks", video_id, variant, seed, ("object_id", "state", *SIDES))
    configurations = _RowsByFrame(run, "configurations", video_id, variant, seed, ("springs",))
    size, scale = drawing.shown_size(video, _LONG_SIDE)
    true_rate, trails = None, _Trails(trail)
    with suppress(InputError):  # Only the caption needs it.
        true_rate = manifest_scale(video, "frame_rate")

    def marks_at(index: int) -> tuple[list[drawing.Mark], bool]:
        """The chosen objects, and whether they are all that the frame has."""
        own = rows.at(index)
        boxes = np.array([[row[side] for side in SIDES] for row in own], float).reshape(-1, 4)
        marks = [
            drawing.Mark(row["object_id"], colours[row["object_id"]], row["state"], box)
            for row, box in zip(own, boxes * np.tile(scale, 2), strict=True)
            if row["object_id"] in colours
        ]
        trails.add(marks)
        return marks, len(marks) == len(own)

    def compose(frame: "Frame", maps: Mapping[Any, "ConfidenceMap"] | None) -> np.ndarray:
        marks, are_all = marks_at(frame.index)
        picture = drawing.resized(frame.bgr(), size)
        trails.draw(picture, marks)
        if springs:
            ends = [
                (s["first"], s["second"]) for row in configurations.at(frame.index) for s in row["springs"]
            ]
            # A star's root is the mean of all objects, so some of them alone would put it in a wrong place.
            drawing.draw_springs(picture, marks, [pair for pair in ends if are_all or None not in pair])
        drawing.draw_marks(picture, marks)
        seconds = frame.index / true_rate if true_rate else frame.time
        picture = np.vstack(
            [picture, drawing.caption(size[0], f"frame {frame.index}   {seconds:.2f} s", marks)]
        )
        if maps is None:
            return picture
        panel = drawing.confidence_picture(
            {name: maps[name] for name in maps if name in colours}, size, scale
        )
        return np.hstack([picture, np.vstack([panel, drawing.caption(size[0], "confidence maps")])])

    def pictures() -> Iterator[tuple[float, np.ndarray]]:
        for index in range(max(start - trail, 0), start):
            marks_at(index)
        began = None
        for frame, maps in watch(frames, stop - start):
            began = frame.time if began is None else began
            yield frame.time - began, compose(frame, maps)

    with spooled(target) as draft:
        count = write_mp4(Path(draft.name), pictures(), rate=video["frame_rate"] or 25)
        if count < stop - start:
            raise InputError(f"{video_id!r} has changed since the run: frame {start + count} is not there")
    return count


class _Trails:
    """The last centres of the objects that are there, with NaN where one was not seen."""

    def __init__(self, frames: int) -> None:
        self._length = frames + 1
        self._centres: dict[str, deque[np.ndarray]] = {}

    def add(self, marks: Sequence[drawing.Mark]) -> None:
        earlier, self._centres = self._centres, {}
        for mark in marks:
            centres = self._centres[mark.object_id] = earlier.get(mark.object_id) or deque(
                maxlen=self._length
            )
            centres.append(mark.box[:2] + mark.box[2:] / 2 + (np.nan if mark.state == "occluded" else 0))

    def draw(self, picture: np.ndarray, marks: Sequence[drawing.Mark]) -> None:
        for mark in marks:
            drawing.draw_trail(picture, mark, np.array(self._centres[mark.object_id]))


class _RowsByFrame:
    """A table's rows for frames that are asked for in rising order, with one part in memory."""

    def __init__(
        self, run: Output, name: str, video_id: str, variant: str, seed: int, columns: Sequence[str]
    ) -> None:
        parts = run.read_parts(name, video_key(video_id), ("variant", "seed", "frame", *columns))
        self._parts = (of_run(part, variant, seed).select(["frame", *columns]) for part in parts)
        self._part: Any = None
        self._frames = np.empty(0, np.int64)

    def at(self, frame: int) -> list[_Row]:
        while not len(self._frames) or self._frames[-1] < frame:
            if (part := next(self._parts, None)) is None:
                return []
            self._part, self._frames = part, part["frame"].to_numpy()
        first, end = np.searchsorted(self._frames, (frame, frame + 1))
        return self._part[first:end].to_pylist()


def _colours(run: Output, video: _Row, chosen: Sequence[str]) -> dict[str, drawing.Colour]:
    """The colour of each object to draw, which is the same whichever objects and frames are chosen."""
    parts = run.read_parts("tracks", video_key(video["video_id"]), ["object_id"])
    ids = dict.fromkeys(name for part in parts for name in part["object_id"].unique().to_pylist())
    if not ids or video["last_frame"] is None:
        raise UsageError(
            f"{video['video_id']!r} has no tracks" + (f": {video['error']}" if video["error"] else "")
        )
    for name in chosen:
        one_of("object", name, list(ids))
    return {name: drawing.colour_of(i) for i, name in enumerate(ids) if not chosen or name in chosen}


def _replayed(
    video: _Row, config: Config, start: int, stop: int
) -> Iterator[tuple["Frame", Mapping[Any, "ConfidenceMap"] | None]]:
    from spot.jobs.annotation_files import detections_of, prompts_of
    from spot.tracking import Tracker

    prompts = prompts_of(video).by_frame()
    detections, tracker = detections_of(video), Tracker(config)
    for frame in with_pictures(frames_of(video, min(start, video["first_frame"]), stop), prompts):
        found = detections.on(frame.index)
        tracker.update(frame.planes, prompts.get(frame.index), seconds=frame.time, detections=found)
        if frame.index >= start:
            yield frame, tracker.confidence_maps()
