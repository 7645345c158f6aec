"""A video file."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, islice
from typing import IO, NamedTuple

import numpy as np

from spot.video.base import MaySkip, ShortcutFailed, Unreadable, Video
from spot.video.bookmarks import MAX_REORDER, Bookmark, Bookmarks
from spot.video.byte_source import ByteSource
from spot.video.container import as_fraction, pixels_of
from spot.video.counting import Skip, listed_bookmarks, shown_timestamps, skip_to
from spot.video.decoder import Decoder, Picture
from spot.video.frame import MAX_PIXELS, TOO_LARGE, Frame, FrameMaker
from spot.video.integrity import open_container


class _Pass(NamedTuple):
    """One that was left before the frame `number`."""

    number: int
    decoder: Decoder
    pictures: Iterator[Picture]


class VideoFile(Video):
    """Decodes up to the first picture on opening, since only a picture tells the size and rotation."""

    def __init__(self, file: IO[bytes], threads: int, bookmarks: Bookmarks) -> None:
        self._file = file
        self._source = ByteSource(file)
        self._threads, self._skips_frames = threads, True
        self._begun: _Pass | None = None
        self._container = open_container(self._source)
        self._bookmarks = bookmarks
        try:
            self._read_first_picture()
        except ShortcutFailed:
            self._threads = 1
            self._rewind()
            self._read_first_picture()

    def frames(self, start: int = 0, stop: int | None = None, may_skip: MaySkip = None) -> Iterator[Frame]:
        def is_unwanted(number: int) -> bool:
            return number < start or (may_skip is not None and may_skip(number))

        self.damage = None
        may_jump, time = True, -math.inf
        while stop is None or start < stop:
            decoder, pictures = self._begin(start if may_jump else 0)
            decoder.may_skip = is_unwanted if self._skips_frames else None
            first = start
            try:
                for number, stated, pixels, disposable, skipped in pictures:
                    if not self._countable:
                        self._bookmarks.add(decoder.bookmark)
                    if number >= start:
                        if skipped and not is_unwanted(number):  # A frame before it was stored after it.
                            raise ShortcutFailed
                        self.damage = decoder.damage
                        time = max(stated, math.nextafter(time, math.inf))  # Even on a corrupt clock.
                        frame = self._maker.make(number, time, pixels)
                        start = number + 1
                        if start == stop and may_skip is None and not decoder.damage:
                            self._begun = _Pass(start, decoder, pictures)
                        yield frame._replace(disposable=True, skipped=skipped) if disposable else frame
                        if start == stop:
                            return
            except ShortcutFailed:
                # Go on from the same frame with a plain decode and, if that fails at once, without a jump.
                may_jump &= self._threads > 1 or decoder.has_skipped or start > first
                self._threads, self._skips_frames = 1, False
                self._rewind()
                continue
            self.damage, self.length = decoder.damage, decoder.count
            return

    def cheap_start(self, low: int, high: int) -> int:
        self._list_bookmarks(high)
        mark = self._bookmarks.first_from(low)
        starts = (mark.before if mark else -1, self._begun.number if self._begun else -1)
        return min((start for start in starts if low <= start <= high), default=low)

    def times(self) -> np.ndarray:
        if self._countable:
            self._rewind()
            timestamps = shown_timestamps(self._container, self._origin)
            if timestamps is not None:
                return (np.array(timestamps, np.float64) - self._origin) * self._tick[0] / self._tick[1]
        return np.fromiter((frame.time for frame in self.frames()), np.float64)

    def close(self) -> None:
        self._begun = None
        self._container.close()
        self._file.close()

    def _read_first_picture(self) -> None:
        container, stream = self._container, self._container.stream
        if pixels_of(stream) > MAX_PIXELS:
            raise Unreadable(TOO_LARGE)
        decoder = Decoder(container, self._threads)
        pictures, head = decoder.pictures(), []
        for picture in pictures:
            head.append(picture)
            if picture.pixels is not None:
                break
        else:
            raise Unreadable(f"no frame can be decoded{': ' if decoder.damage else ''}{decoder.damage or ''}")
        assert decoder.origin is not None
        self._begun = _Pass(0, decoder, chain(head, pictures))
        self._countable, self._origin, self._tick = decoder.countable, decoder.origin, decoder.tick
        self._first_key = decoder.first_key
        self._maker = FrameMaker(picture.pixels)
        self.width, self.height, self.rate = self._maker.width, self._maker.height, decoder.rate
        aspect = as_fraction(stream.sample_aspect_ratio) or Fraction(1)
        self.sample_aspect = 1 / aspect if self._maker.orientation.transpose else aspect
        self.declared_frames = stream.frames or round((container.duration or 0) * self.rate) or None

    def _begin(self, start: int) -> tuple[Decoder, Iterator[Picture]]:
        self._list_bookmarks(start)
        (begun, self._begun), mark = (self._begun, None), self._bookmarks.last_up_to(start)
        # Going on spares decoding from the key frame again. A long way may hold one that is still unknown.
        if begun and 0 <= start - begun.number <= begun.number - (mark.before if mark else 0):
            return begun.decoder, begun.pictures
        skip = self._skip_to(start)
        decoder = Decoder(self._container, self._threads)
        return decoder, decoder.pictures(skip, self._first_key)

    def _list_bookmarks(self, start: int) -> None:
        if start > 2 * MAX_REORDER and self._countable and not self._bookmarks.has_listed:
            self._rewind()
            for listed in listed_bookmarks(self._container, self._origin):
                self._bookmarks.add(listed)
            self._bookmarks.has_listed = True

    def _skip_to(self, start: int) -> Skip | None:
        """Begin a pass as near to frame `start` as can be."""
        # Frames that are stored after a key packet may be shown before it.
        if mark := self._bookmarks.last_up_to(start - MAX_REORDER * self._countable):
            try:
                return self._jump(mark, start)
            except ShortcutFailed:
                self._bookmarks.distrust()
        self._rewind()
        is_worth_it = start and self._countable
        return skip_to(self._container, start, self._origin, self._bookmarks) if is_worth_it else None

    def _jump(self, mark: Bookmark, start: int) -> Skip:
        self._begun, self._container = None, self._container.jump_to(mark)
        if self._countable:
            skip = skip_to(self._container, start, self._origin, self._bookmarks)
        else:
            packets = self._container.packets()
            head = list(islice(packets, 1))
            skip = Skip(chain(head, packets), head[0].pts if head else None, mark.before, self._origin)
        if skip.key is None:
            raise ShortcutFailed
        return skip

    def _rewind(self) -> None:
        self._begun = None
        self._container.close()
        self._container = open_container(self._source)
