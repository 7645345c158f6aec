"""The frames that the page shows. Those around the current one are kept as JPEG, so that a step is quick."""

import threading
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import takewhile

import cv2
import numpy as np

from spot.errors import InputError
from spot.present.label.recording import Reader, Recording
from spot.video.frame import Frame

_MOST_FRAMES = 120
# A jump brings so many frames from before its own. The others behind it follow in blocks.
_FRAMES_BEHIND, _BLOCK_FRAMES = 5, 40
_QUALITY = 88
# Each level of brightening multiplies the gamma by this.
_GAMMA_STEP = 0.68


class Pictures:
    """One reader follows the person. Another decodes the frames behind, which no decoder can step back to."""

    def __init__(self, recording: Recording) -> None:
        self._cache: dict[tuple[int, int], bytes] = {}  # By frame and brightening.
        self._current = 0, 0
        self._front, self._back = Reader(recording), Reader(recording)
        self._front_lock, self._cache_lock = threading.Lock(), threading.Lock()
        self._background = ThreadPoolExecutor(1)
        self._filling: tuple[range, Future] = range(0), self._background.submit(int)

    def jpeg(self, number: int, brighten: int = 0, *, aside: bool = False) -> bytes:
        """A frame's picture. One that is shown `aside` leaves the frames around the current one alone."""
        if (picture := (self._aside if aside else self._follow)(number, brighten)) is None:
            raise InputError(f"the video has no frame {number}")
        return picture

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)
        with self._front_lock:
            self._front.close()
            self._back.close()

    def _aside(self, number: int, brighten: int) -> bytes | None:
        pictures = (_encoded(frame, brighten) for frame in self._back.frames(number, number + 1))
        return self._cache.get((number, brighten)) or self._background.submit(next, pictures, None).result()

    def _follow(self, number: int, brighten: int) -> bytes | None:
        self._current = key = number, brighten
        coming, filled = self._filling
        if number in coming and key not in self._cache:
            wait([filled])
        if picture := self._cache.get(key):
            if filled.done():
                self._fill_behind(number, brighten)
            return picture
        with self._front_lock:
            start = number if self._front.is_near(number) else max(number - _FRAMES_BEHIND, 0)
            return self._cache.get(key) or self._keep(self._front.frames(start, number + 1), brighten).get(
                number
            )

    def _fill_behind(self, number: int, brighten: int) -> None:
        def is_wanted(_: Frame) -> bool:
            return abs(self._current[0] - number) < 2 * _BLOCK_FRAMES

        earlier = range(number, max(number - _BLOCK_FRAMES * 2 // 3, 0) - 1, -1)
        if stop := next((each + 1 for each in earlier if (each, brighten) not in self._cache), None):
            coming = range(max(stop - _BLOCK_FRAMES, 0), stop)
            frames = takewhile(is_wanted, self._back.frames(coming.start, stop))
            self._filling = coming, self._background.submit(self._keep, frames, brighten)

    def _keep(self, frames: Iterable[Frame], brighten: int) -> dict[int, bytes]:
        def distance(key: tuple[int, int]) -> tuple[bool, int]:
            return key[1] != self._current[1], abs(key[0] - self._current[0])

        pictures = {frame.index: _encoded(frame, brighten) for frame in frames}
        with self._cache_lock:
            self._cache |= {(number, brighten): picture for number, picture in pictures.items()}
            for key in sorted(self._cache, key=distance)[_MOST_FRAMES:]:
                del self._cache[key]
        return pictures


def _encoded(frame: Frame, brighten: int) -> bytes:
    pixels = frame.bgr()
    if brighten:  # Before compression, which would spoil what is dark.
        curve = 255 * np.linspace(0, 1, 256) ** (_GAMMA_STEP**brighten)
        pixels = cv2.LUT(pixels, curve.round().astype(np.uint8))
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()
