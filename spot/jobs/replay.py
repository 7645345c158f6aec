"""A recording's frames again, backwards or forwards, in bounded memory."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from spot.annotations.model import MAX_FRAME
from spot.errors import InputError
from spot.jobs.frames import size_change
from spot.planes import Planes
from spot.store.records import Progress
from spot.tracking.backward import HELD_PIXELS, SEEN_FRAMES
from spot.video import Video, open_video

if TYPE_CHECKING:
    from spot.video.frame import Frame

# For the forward pass's latest frames, and for those that are decoded here: some 50 and 30 of 1080p.
LATEST_BYTES, MOST_BYTES = HELD_PIXELS * 3 // 2, 96 << 20
_MOST_FRAMES = 320
# Most readers want a few frames only, so stretches begin short and double.
_FIRST_STRETCH = 64
# Holding frames slows the decoder. But a backward pass may go this much further than the doubt.
_CALM_FRAMES = SEEN_FRAMES


class Replay:
    """Decodes a stretch at a time, on a video of its own. The frames that it holds only spare decoding.

    Args:
        urls: of the recording's segments.
        progress: says where they begin, and may learn of more later.
    """

    def __init__(self, urls: Sequence[str], progress: Progress) -> None:
        self._urls, self._progress = urls, progress
        self._latest: dict[int, Planes] = {}
        self._held: dict[int, Frame] = {}
        self._opened: tuple[int, Video] | None = None
        self._room, self._stretch = 1, range(0)

    def frames(self, indices: range) -> Iterator["Frame"]:
        """These consecutive frames, numbered and timed as in the tables. They end where one has gone."""
        for index in indices:
            if (frame := self._frame(index, indices.step)) is None:
                return
            yield frame

    def backwards(self, start: int, stop: int) -> Iterator[Planes]:
        """The pictures from `stop` - 1 down to `start`, as a `Recorder` asks for them."""
        for index in range(stop - 1, max(start, 0) - 1, -1):
            if index in self._latest:
                yield self._latest[index]
            elif frame := self._frame(index, -1):
                yield frame.planes
            else:
                return

    def keep(self, index: int, planes: Planes, *, is_calm: bool = False) -> None:
        """Hold the newest picture of the forward pass."""
        self._latest[index], room = planes, _room_for(planes, LATEST_BYTES)
        while len(self._latest) > (min(room, _CALM_FRAMES) if is_calm else room):
            del self._latest[next(iter(self._latest))]

    def close(self) -> None:
        self._latest.clear()
        self._held.clear()
        self._close_video()

    def _frame(self, index: int, step: int) -> "Frame | None":
        if index not in self._held:
            self._decode(self._next_stretch(index, step))
        return self._held.get(index)

    def _next_stretch(self, index: int, step: int) -> range:
        """It may reach past what was asked for, since a tracker that skims asks for few frames at once."""
        last = self._stretch
        goes_on = last.step == step and 0 < (index - last.start) * step <= 2 * len(last)
        length = min(2 * len(last) if goes_on else _FIRST_STRETCH, _MOST_FRAMES)
        self._stretch = range(index, index + step * length, step)
        return self._stretch

    def _decode(self, indices: range) -> None:
        """Hold as many of these frames as fit, from the first on, and lie in its segment."""
        starts, first = self._progress.first_frames[: len(self._urls)], indices[0]
        segment = bisect_right(starts, first) - 1
        if (video := self._open(segment)) is None:
            return
        start, end = [*starts, MAX_FRAME + 1][segment : segment + 2]
        low, high = sorted((first, indices[: self._room][-1]))
        low, high = max(low, start), min(high + 1, end)
        if indices.step < 0:
            low = start + video.cheap_start(low - start, first - start)
        self._make_room(first, high - low)
        for frame in video.frames(low - start, high - start):
            time = self._progress.first_times[segment] + frame.time
            self._held[start + frame.index] = frame._replace(index=start + frame.index, time=time)

    def _open(self, segment: int) -> Video | None:
        if self._opened and self._opened[0] == segment:
            return self._opened[1]
        self._close_video()
        url, picture = self._urls[segment], self._progress.picture
        try:
            video = open_video(url, threads=1)
        except InputError:
            if segment < self._progress.segments_done:  # A recording's old files may be cleared away.
                return None
            raise
        self._opened = segment, video
        if picture and (problem := size_change(url, video, picture)):
            self._close_video()
            raise InputError(problem)
        first = next(video.frames(0, 1))
        # A picture that was turned upright is held twice.
        self._room = _room_for(first.planes, MOST_BYTES // (2 if any(first.orientation) else 1))
        return video

    def _close_video(self) -> None:
        if self._opened:
            self._opened[1].close()
            self._opened = None

    def _make_room(self, near: int, count: int) -> None:
        if (excess := len(self._held) + count - self._room) > 0:
            for index in sorted(self._held, key=lambda index: abs(index - near))[-excess:]:
                del self._held[index]


def _room_for(planes: Planes, room: int) -> int:
    size = planes.luma.size + 2 * planes.cb.size
    return min(max(room // size, 1), _MOST_FRAMES)
