"""Turns packets into pictures with exact numbers and times, through damage and from any frame."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

import av
from av.video.frame import PictureType

from spot.video.base import ShortcutFailed
from spot.video.bookmarks import MAX_REORDER, Bookmark
from spot.video.container import Container, as_fraction, timestamp_of
from spot.video.counting import PacketCheck, Skip, is_countable
from spot.video.disposable import DisposablePackets
from spot.video.frame import MAX_PIXELS
from spot.video.integrity import gif

DEFAULT_RATE = Fraction(25)

# How many frames' time a clock may go back without having started again.
_JITTER = 2
_MAX_LOST_FRAMES = 10_000


class Picture(NamedTuple):
    """A frame's number, its seconds since the first, and its pixels unless they are lost or `skipped`."""

    number: int
    time: float
    pixels: av.VideoFrame | None
    disposable: bool = False
    skipped: bool = False


class _EndOfKnownFrames(Exception):
    """Frames were lost, and there is no telling how many."""


class Decoder:
    """One pass over a container.

    Attributes:
        count: The number of frames passed so far.
        countable: Whether each packet has been one frame so far.
        origin: The timestamp of frame 0, once it is known.
        first_key: The first key packet, once it has been read.
        bookmark: That of the last key frame passed, if all up to there was sound and on one clock.
        may_skip: Says by its number whether a disposable frame may stay undecoded.
        has_skipped: Whether one has.
    """

    def __init__(self, container: Container, threads: int = 1) -> None:
        self._container = container
        stream = container.stream
        self.countable = is_countable(container)
        # Threads hide some errors, which then show only as a packet without a picture.
        self._threaded = threads > 1 and self.countable
        self._codec = stream.codec_context
        if not self._codec.is_open:  # A pass that follows a jump has the codec of the one before.
            self._codec.options = {"max_pixels": str(MAX_PIXELS)}
            self._codec.thread_count = threads if self._threaded else 1
            self._codec.thread_type = "AUTO"
        self.rate = as_fraction(stream.guessed_rate or stream.average_rate) or DEFAULT_RATE
        if container.format == "gif" and not container.duration:  # FFmpeg would give the rate of its clock.
            self.rate = gif.DEFAULT_RATE
        tick = as_fraction(stream.time_base) or 1 / self.rate
        self.tick = tick.numerator, tick.denominator
        self._step = float(1 / (self.rate * tick))
        self.count = 0
        self.origin: float | None = None
        self.first_key: av.Packet | None = None
        self.bookmark: Bookmark | None = None
        self._keys: deque[av.Packet] = deque(maxlen=MAX_REORDER)
        self._is_plain = True
        self._damage: str | None = None
        self._last = 0.0  # The timestamp of the last frame passed.
        self._awaited: list[int] = []  # A heap of the timestamps of packets that have given no picture yet.
        self._first_key: int | None = None
        self._refused_at: float | None = None
        self._reordered = False
        self._draining = False
        self._restarts = 0  # Of the clock, among the packets that are still being decoded.
        self.may_skip: Callable[[int], bool] | None = None
        self.has_skipped, self._is_regular = False, True
        self._keeps_order = not self._codec.has_b_frames
        # By their timestamps, the awaited frames that no other refers to, and whether each was skipped.
        self._disposable: dict[float | None, bool] = {}

    @property
    def damage(self) -> str | None:
        """What has been found wrong so far, in the container and in the pictures."""
        stored, shown = self._container.damage, self._damage
        return f"{stored}; {shown}" if stored and shown else stored or shown

    def seconds(self, timestamp: float) -> float:
        assert self.origin is not None
        return (timestamp - self.origin) * self.tick[0] / self.tick[1]

    def pictures(self, skip: Skip | None = None, first_key: av.Packet | None = None) -> Iterator[Picture]:
        """Every picture, or those from the key frame that `skip` found, given the file's `first_key`."""
        key = None
        if skip is not None and skip.key is not None:
            key = skip.key
            self.origin, self.count, self._last = skip.origin, skip.number, key - self._step
            self._prime(first_key)
        try:
            for pixels in self._decode(self._container.packets() if skip is None else skip.packets):
                if key is not None:
                    if pixels.pts is not None and pixels.pts < key:
                        continue
                    # A stream with gradual refresh marks key frames that are not whole pictures.
                    if pixels.pts != key or pixels.pict_type != PictureType.I or pixels.is_corrupt:
                        raise ShortcutFailed
                    key = None
                yield from self._place(pixels)
                if not self.countable:
                    self._mark(pixels)
        except _EndOfKnownFrames:
            return
        if key is not None:
            raise ShortcutFailed
        while self._awaited and self._disposable.get(self._awaited[0]):
            yield from self._advance(heapq.heappop(self._awaited), None)
        if self._awaited:
            self._note(f"the frames from {self.count} on can't be decoded")

    def _prime(self, packet: av.Packet | None) -> None:
        """Some streams state their parameters only once, with the first key frame."""
        try:
            self._codec.decode(packet)
            self._codec.decode(None)
        except av.FFmpegError:
            raise ShortcutFailed from None
        self._codec.flush_buffers()

    def _mark(self, pixels: av.VideoFrame) -> None:
        """Where packets cannot be counted, only decoding tells the number of a key frame."""
        self._is_plain &= not (self.damage or self._container.holes or self._restarts)
        packet = next((each for each in self._keys if each.pts == pixels.pts == self._last), None)
        if packet is not None and self._is_plain and pixels.pict_type == PictureType.I:
            self.bookmark = Bookmark.of(packet, self.count - 1)

    def _decode(self, packets: Iterator[av.Packet]) -> Iterator[av.VideoFrame]:
        check = PacketCheck(self._container)
        disposable = DisposablePackets(self._codec.codec.canonical_name, self._codec.extradata or b"")
        newest, dts, latest = None, None, -math.inf
        for packet in packets:
            timestamp = timestamp_of(packet)
            if self._container.holes:
                self._end_shortcuts()
            if packet.dts is not None:
                self._restarts += dts is not None and packet.dts < dts - _JITTER * self._step
                dts = packet.dts
            if packet.is_keyframe:
                self._keys.append(packet)
                if self._first_key is None:
                    self._first_key, self.first_key = timestamp, packet
            # What comes before the first key frame can't be decoded, and is no part of the video.
            belongs = self._first_key is not None and (timestamp is None or timestamp >= self._first_key)
            if self.countable and not check.is_one_frame(packet):
                self._stop_counting()
            is_disposable = self.countable and disposable.includes(packet)
            if self.countable and belongs and timestamp is not None:
                self._reordered |= newest is not None and timestamp < newest
                newest = timestamp
                if not packet.is_discard:
                    # Only then is the timestamp surely the frame's own, and not one in stored order.
                    is_own = self._keeps_order or timestamp < latest
                    latest = max(latest, timestamp)
                    heapq.heappush(self._awaited, timestamp)
                    if is_disposable and is_own and self._skips(timestamp):
                        continue
            try:
                yield from self._codec.decode(packet)
            except av.FFmpegError as error:
                if belongs or self.count:
                    self._refuse(timestamp, error)
        if self._container.cut:
            self._end_shortcuts()
        self._draining = True
        try:
            yield from self._codec.decode(None)
        except av.FFmpegError as error:
            self._refuse(None, error)

    def _skips(self, timestamp: int) -> bool:
        """Note a disposable packet, and decide about it."""
        number = self.count + sum(each < timestamp for each in self._awaited)
        skips = bool(self._is_regular and self.count and self.may_skip and self.may_skip(number))
        self._disposable[timestamp] = skips
        self.has_skipped |= skips
        return skips

    def _refuse(self, timestamp: int | None, error: av.FFmpegError) -> None:
        if isinstance(error, MemoryError):
            raise error
        self._end_shortcuts()
        self._refused_at = self._last if timestamp is None else timestamp
        if not self.countable and (self.count or self._container.format != "mpegts"):
            self._note(f"the data near frame {self.count} can't be decoded")
            if self.origin is None and self._first_key is not None:
                self.origin, self._last = self._first_key, self._first_key - self._step

    def _place(self, pixels: av.VideoFrame) -> Iterator[Picture]:
        """Number a picture, after any that should have come before it."""
        if self.countable and pixels.interlaced_frame and not self._codec.codec.intra_only:
            self._stop_counting()
        awaited, timestamp = self._awaited, pixels.pts
        if awaited and timestamp is not None and self._first_key is not None and timestamp >= self._first_key:
            # Some muxers stamp reordered frames in stored order. Their times are right once sorted.
            is_own = self._reordered or not self._codec.has_b_frames or self._refused_at is not None
            if self._disposable and not is_own:
                self._end_shortcuts()
            while is_own and awaited and awaited[0] < timestamp:
                passed = heapq.heappop(awaited)
                # A broadcast may be joined before the decoder has all that it needs.
                if self.count or self._container.format != "mpegts":
                    yield from self._advance(passed, None)
            if awaited and (not is_own or awaited[0] == timestamp):
                timestamp = heapq.heappop(awaited)
        elif timestamp is None:
            if self._draining and self._container.cut:
                raise _EndOfKnownFrames  # It may have been stored ahead of frames that are gone.
            timestamp = pixels.best_effort_timestamp
        yield from self._advance(timestamp, pixels)

    def _advance(self, timestamp: float | None, pixels: av.VideoFrame | None) -> Iterator[Picture]:
        disposable = timestamp in self._disposable
        skipped = self._disposable.pop(timestamp, False)
        if timestamp is None:
            timestamp = self._last + self._step
        if skipped and (pixels is not None or timestamp <= self._last):
            raise ShortcutFailed
        if self.origin is None:
            self.origin = timestamp
        elif timestamp <= self._last:
            behind = (self._last - timestamp) / self._step
            keeps_its_number = pixels is None and not self._container.holes
            if self.damage and not (self._restarts or keeps_its_number) and behind < _MAX_LOST_FRAMES:
                return  # Damage put it out of order, and its turn has passed.
            if keeps_its_number or (behind <= _JITTER and not self._restarts):
                timestamp = self._last + self._step / 1000  # Time must rise, and must not drift.
            else:  # The clock starts again where two recordings were joined.
                self._restarts, self._is_plain = max(self._restarts - 1, 0), False
                self.origin = timestamp - (self._last - self.origin) - self._step
        elif timestamp - self._last > 1.5 * self._step:
            yield from self._bridge(timestamp, pixels)
        if not skipped and (pixels is None or pixels.is_corrupt):
            self._note(f"frame {self.count} is corrupt")
        self._last = timestamp
        self.count += 1
        yield Picture(self.count - 1, self.seconds(timestamp), pixels, disposable, skipped)

    def _bridge(self, timestamp: float, pixels: av.VideoFrame | None) -> Iterator[Picture]:
        """Fill a gap in time if damage made it. Any other gap is a variable frame rate."""
        assert self.origin is not None
        if self._draining and (self._container.cut or (pixels is not None and pixels.is_corrupt)):
            self._note(f"the frames from {self.count} on are lost")  # This one was stored ahead of its turn.
            raise _EndOfKnownFrames
        holes: list[tuple[float, float]] = list(self._container.holes)
        if not self.countable and self._refused_at is not None:
            holes.append((self._refused_at, self._refused_at))
        reach = MAX_REORDER * self._step * self._codec.has_b_frames
        if not any(self._last - reach <= after and before <= timestamp + reach for before, after in holes):
            return
        lost = round((timestamp - self._last) / self._step) - 1
        is_even = abs((self._last - self.origin) / self._step - (self.count - 1)) < 0.5
        if not is_even or lost > _MAX_LOST_FRAMES:
            self._note(f"frames are lost from {self.count}, and the times do not tell how many", again=True)
            raise _EndOfKnownFrames
        self._note(f"frames {self.count} to {self.count + lost - 1} are lost")
        for _ in range(lost):
            self._last += self._step
            self.count += 1
            yield Picture(self.count - 1, self.seconds(self._last), None)

    def _note(self, damage: str, again: bool = False) -> None:
        self._end_shortcuts()
        if self._damage is None:
            self._damage = damage
        elif again:
            self._damage += f"; {damage}"

    def _stop_counting(self) -> None:
        self._end_shortcuts()
        self.countable = False
        self._awaited.clear()
        self._disposable.clear()

    def _end_shortcuts(self) -> None:
        """Only a plain decode is sure to number the frames round an irregularity as any other would."""
        self._is_regular = False
        if self._threaded or self.has_skipped:
            raise ShortcutFailed
