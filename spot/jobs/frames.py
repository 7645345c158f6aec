"""A video's frames on their way to a tracker, or to a picture of its tracks."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Container, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, TypeVar

from spot.errors import InputError
from spot.jobs.supervision.status import WorkerStatus
from spot.store import storage
from spot.video import Video, open_video

if TYPE_CHECKING:
    from spot.video.frame import Frame

T = TypeVar("T")

# Enough to ride out a key frame, and few enough that 4K frames take little memory.
_FRAMES_AHEAD = 6
# A jump decodes from a key frame, and x264 puts those this far apart, so nearer frames are read in one go.
_NEAR_FRAMES = 250


def size_change(url: str, video: Video, size: tuple[int, int]) -> str | None:
    """Why a file cannot be part of a recording of this size, if it cannot."""
    if (video.width, video.height) == size:
        return None
    sizes = f"it is {video.width}x{video.height}, but the recording began as {size[0]}x{size[1]}"
    return f"{storage.redact(url)}: {sizes}"


def frames_of(video: dict[str, Any], start: int, stop: int) -> Iterator["Frame"]:
    """The frames of a row of `videos`, over all its segments, numbered and timed as in the tables."""
    segments = _begun_segments(video)
    ends = [segment["first_frame"] for segment in segments[1:]] + [stop]
    for segment, end in zip(segments, ends, strict=False):
        first = segment["first_frame"]
        if max(start, first) < min(stop, end):
            with _open_segment(video, segment) as opened:
                for frame in opened.frames(max(start - first, 0), min(stop, end) - first):
                    yield _in_recording(frame, segment)


def frames_at(video: dict[str, Any], indices: Iterable[int]) -> Iterator["Frame"]:
    """As `frames_of`, for rising frame numbers. Few of the frames between them are decoded."""
    from spot.video.images import ImageSeries

    segments = _begun_segments(video)
    firsts = [segment["first_frame"] for segment in segments]
    for place, own in groupby(indices, lambda index: bisect_right(firsts, index) - 1):
        with _open_segment(video, segments[place]) as opened:
            frames: Iterator[Frame] = iter(())
            position = -math.inf
            wanted = dict.fromkeys(each - firsts[place] for each in own)
            for index in wanted:
                if isinstance(opened, ImageSeries):
                    frames = opened.frames(index, index + 1)
                elif index - position > _NEAR_FRAMES:
                    frames = opened.frames(index, None, partial(_is_not_in, wanted))
                if (frame := next((each for each in frames if each.index == index), None)) is None:
                    raise InputError(
                        f"it has changed since the run: frame {firsts[place] + index} is not there"
                    )
                position = index
                yield _in_recording(frame, segments[place])


def _is_not_in(wanted: Container[int], number: int) -> bool:
    return number not in wanted


def _begun_segments(video: dict[str, Any]) -> list[dict[str, Any]]:
    return [segment for segment in video["segments"] if segment["first_frame"] is not None]


def _open_segment(video: dict[str, Any], segment: dict[str, Any]) -> Video:
    opened = open_video(segment["video"])
    if (opened.width, opened.height) != (video["width"], video["height"]):
        opened.close()
        raise InputError(
            f"{storage.redact(segment['video'])} is {opened.width}x{opened.height}, "
            f"but the run tracked a video of {video['width']}x{video['height']}"
        )
    return opened


def _in_recording(frame: "Frame", segment: dict[str, Any]) -> "Frame":
    return frame._replace(index=segment["first_frame"] + frame.index, time=segment["first_time"] + frame.time)


def with_pictures(frames: Iterable["Frame"], prompted: Container[int]) -> Iterator["Frame"]:
    """`frames`, in which a prompted one that is missing shows the next picture, or at the end the last.

    A tracker that learned its object from the gray of a missing frame would never find it.
    """
    waiting: list[Frame] = []
    shown = None

    def mended() -> Iterator["Frame"]:
        for held in waiting:
            yield held._replace(planes=shown.planes) if shown and held.index in prompted else held
        waiting.clear()

    for frame in frames:
        if not frame.missing:
            shown = shown if frame.skipped else frame
            yield from mended()
        if frame.missing and (waiting or frame.index in prompted):
            waiting.append(frame)
        else:
            yield frame
    yield from mended()


def overlapped(frames: Iterator[T], worker: WorkerStatus) -> Generator[T, None, None]:
    """`frames`, which are decoded ahead on another thread from when there is a core to spare."""
    for frame in frames:
        yield frame
        if worker.cores > 1:
            break
    else:
        return
    # Leaving waits for the reader, since the caller closes the video next.
    with ThreadPoolExecutor(1) as reader:
        ahead = deque(reader.submit(next, frames, None) for _ in range(_FRAMES_AHEAD))
        while (following := ahead.popleft().result()) is not None:
            ahead.append(reader.submit(next, frames, None))
            yield following
