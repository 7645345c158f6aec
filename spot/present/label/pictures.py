"""The frames that the page shows. Those around the current one stay decoded, so that a step is quick."""

import threading
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait

import cv2
import numpy as np

from spot.errors import InputError
from spot.present.label.recording import Reader, Recording
from spot.video.frame import Frame

_CACHE_BYTES, _MOST_FRAMES = 128 << 20, 150
# A jump keeps so many frames before its own, for the first steps back.
_FRAMES_BEHIND = 8
_QUALITY = 88
# Each level of brightening multiplies the gamma by this.
_GAMMA_STEP = 0.68


class Pictures:
    """One reader follows the person. Another decodes the frames behind, which no decoder can step back to."""

    def __init__(self, recording: Recording) -> None:
        self._capacity = min(recording.frames_in(_CACHE_BYTES), _MOST_FRAMES)
        self._block = max(self._capacity * 2 // 5, 1)
        self._cache: dict[int, Frame] = {}
        self._current = 0
        self._front, self._back = Reader(recording), Reader(recording)
        self._front_lock, self._cache_lock = threading.Lock(), threading.Lock()
        self._background = ThreadPoolExecutor(1)
        self._filling: tuple[range, Future] = range(0), self._background.submit(int)

    def jpeg(self, number: int, brighten: int = 0, *, aside: bool = False) -> bytes:
        """A frame's picture. One that is shown `aside` leaves the frames around the current one alone."""
        frame = self._aside(number) if aside else self._follow(number)
        if frame is None:
            raise InputError(f"the video has no frame {number}")
        pixels = frame.bgr()
        if brighten:  # Before compression, which would spoil what is dark.
            curve = 255 * np.linspace(0, 1, 256) ** (_GAMMA_STEP**brighten)
            pixels = cv2.LUT(pixels, curve.round().astype(np.uint8))
        return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)
        with self._front_lock:
            self._front.close()
            self._back.close()

    def _aside(self, number: int) -> Frame | None:
        frames = self._back.frames(number, number + 1)
        return self._cache.get(number) or self._background.submit(next, frames, None).result()

    def _follow(self, number: int) -> Frame | None:
        self._current, (coming, filled) = number, self._filling
        if number in coming and number not in self._cache:
            wait([filled])
        if (frame := self._cache.get(number)) is None:
            with self._front_lock:
                behind = 0 if self._front.is_near(number) else min(_FRAMES_BEHIND, self._block, number)
                frame = self._cache.get(number) or self._keep(self._front.frames(number - behind, number + 1))
        elif filled.done():
            earlier = range(number, max(number - self._block * 2 // 3, 0) - 1, -1)
            if stop := next((each + 1 for each in earlier if each not in self._cache), None):
                coming = range(max(stop - self._block, 0), stop)
                frames = self._back.frames(coming.start, stop)
                self._filling = coming, self._background.submit(self._keep, frames)
        return frame if frame and frame.index == number else None

    def _keep(self, frames: Iterable[Frame]) -> Frame | None:
        frame = None
        for frame in frames:
            with self._cache_lock:
                self._cache[frame.index] = frame
                if len(self._cache) > self._capacity:
                    del self._cache[max(self._cache, key=lambda each: abs(each - self._current))]
        return frame
