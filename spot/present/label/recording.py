"""A video's files as one run of frames, numbered as `spot run` numbers them, for readers on any thread."""

import threading
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from spot.annotations import EVERY_FRAME
from spot.errors import InputError, SpotError
from spot.jobs.frames import size_change
from spot.store import storage
from spot.video import Video, open_video
from spot.video.bookmarks import Bookmarks
from spot.video.frame import Frame

# Reading on over so many frames costs less than a jump usually does.
_NEAR_FRAMES = 60


class Recording:
    """Counts the frames of its last file in the background, since some formats must be read through for that.

    Attributes:
        first_frames: where each file begins.
        length: from the header, until `counted` is set.
        problems: the damage that counting has met.
    """

    def __init__(self, urls: Sequence[str]) -> None:
        self._urls, self._bookmarks = urls, [Bookmarks() for _ in urls]
        self.problems: list[str] = []
        with self.open(len(urls) - 1) as video:
            self.size, self.rate = (video.width, video.height), float(video.rate)
            self.sample_aspect, declared = float(video.sample_aspect), video.declared_frames
        lengths = storage.map_requests(self._count, range(len(urls) - 1), local=storage.is_local(urls[0]))
        self.first_frames = list(accumulate(lengths, initial=0))
        self.length = self.first_frames[-1] + (declared or 1)
        self.counted = threading.Event()
        threading.Thread(target=self._count_last, daemon=True).start()

    def open(self, segment: int, threads: int = 1) -> Video:
        return open_video(self._urls[segment], threads=threads, bookmarks=self._bookmarks[segment])

    def frames_in(self, budget: int) -> int:
        """About how many decoded frames fit into so many bytes."""
        return max(budget // (self.size[0] * self.size[1] * 3 // 2), 4)

    def _count(self, segment: int) -> int:
        with self.open(segment) as video:
            if problem := size_change(self._urls[segment], video, self.size):
                raise InputError(problem)
            next(video.frames(len(EVERY_FRAME)), None)
            if video.damage:
                self.problems.append(f"{storage.redact(self._urls[segment])}: {video.damage}")
            return video.length or 0

    def _count_last(self) -> None:
        try:
            self.length = self.first_frames[-1] + self._count(len(self._urls) - 1)
        except SpotError as error:
            self.problems.append(str(error))
        finally:
            self.counted.set()


class Reader:
    """For one thread at a time. It decodes on from where it stopped, if the next stretch is near."""

    def __init__(self, recording: Recording, threads: int = 2) -> None:
        self._recording, self._threads = recording, threads
        self._open: tuple[int, Video] | None = None
        self._frames: Iterator[Frame] = iter(())
        self._next: int | None = None

    def is_near(self, frame: int) -> bool:
        return self._next is not None and 0 <= frame - self._next <= _NEAR_FRAMES

    def frames(self, start: int, stop: int) -> Iterator[Frame]:
        if start < stop and not self.is_near(start):
            self._frames, self._next = self._from(start), start
        while start < stop:
            self._next = None  # In case the storage fails.
            if (frame := next(self._frames, None)) is None:
                return
            self._next = frame.index + 1
            if frame.index >= start:
                start = frame.index + 1
                yield frame

    def close(self) -> None:
        if self._open:
            self._open[1].close()
        self._open = None

    def _from(self, start: int) -> Iterator[Frame]:
        first_frames = self._recording.first_frames
        for segment in range(bisect_right(first_frames, start) - 1, len(first_frames)):
            if not self._open or self._open[0] != segment:
                self.close()
                self._open = segment, self._recording.open(segment, self._threads)
            first = first_frames[segment]
            for frame in self._open[1].frames(max(start - first, 0)):
                yield frame._replace(index=first + frame.index)
