"""Videos that are a series of still images, such as a folder of them."""

import io
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from threading import Semaphore
from typing import cast

import av
import numpy as np

from spot.video.base import MaySkip, Unreadable, Video
from spot.video.decoder import DEFAULT_RATE
from spot.video.frame import MAX_PIXELS, Frame, FrameMaker, Orientation, spread, value_range

# Tools often save one format under the suffix of another, so the first bytes choose the decoder.
_DECODERS = {
    b"\xff\xd8": "mjpeg",
    b"\x89P": "png",
    b"BM": "bmp",
    b"RI": "webp",
    **dict.fromkeys((b"P2", b"P5"), "pgm"),
    **dict.fromkeys((b"P3", b"P6"), "ppm"),
}
# Each image is a request to object storage, so several are fetched at once.
_READ_AHEAD = 8
_BROKEN = "is cut short, corrupt or too large"


class ImageSeries(Video):
    """Images have no clock, so they are timed at 25 a second. `read` gives a frame's file, on any thread."""

    def __init__(self, names: Sequence[str], read: Callable[[int], bytes], threads: int) -> None:
        self._names, self._read = names, read
        self._decoding = Semaphore(threads)
        self._pool = ThreadPoolExecutor(_READ_AHEAD)
        self.declared_frames = self.length = len(names)
        pictures = map(self._load, range(len(names)))
        first = next((picture for picture in pictures if not isinstance(picture, str)), None)
        if first is None:
            raise Unreadable(f"none of its images can be decoded: {names[0]} {self._load(0)}")
        self._maker = FrameMaker(first)
        self.width, self.height, self.rate = self._maker.width, self._maker.height, DEFAULT_RATE

    def frames(self, start: int = 0, stop: int | None = None, may_skip: MaySkip = None) -> Iterator[Frame]:
        self.damage = None
        indices = range(len(self._names))[start:stop]
        requests = (self._pool.submit(self._load, index) for index in indices)
        ahead = deque(islice(requests, _READ_AHEAD))
        for index in indices:
            picture, time = ahead.popleft().result(), index / float(self.rate)
            if isinstance(picture, str):
                self.damage = self.damage or f"frame {index} ({self._names[index]}) {picture}"
                yield self._maker.make(index, time, None)
            else:
                yield self._maker.make(index, time, picture, Orientation.of(picture))
            ahead.extend(islice(requests, 1))

    def times(self) -> np.ndarray:
        return np.arange(len(self._names)) / float(self.rate)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _load(self, index: int) -> av.VideoFrame | str:
        """The picture, or what is wrong with its file."""
        data = self._read(index)
        with self._decoding:
            return _decode_tiff(data) if data[:2] in (b"II", b"MM") else _decode(data)


def _decode(data: bytes) -> av.VideoFrame | str:
    if data[:2] not in _DECODERS:
        return _BROKEN
    decoder = cast(av.VideoCodecContext, av.CodecContext.create(_DECODERS[data[:2]], "r"))
    decoder.thread_count = 1
    # Unless the decoder is strict, it fills in a cut JPEG silently.
    decoder.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "explode"}
    try:
        pictures = decoder.decode(av.Packet(data))
    except av.FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
        return _BROKEN
    return pictures[0] if pictures else _BROKEN


def _decode_tiff(data: bytes) -> av.VideoFrame | str:
    """FFmpeg garbles TIFFs that hold JPEG, and refuses the 32-bit ones of microscopes."""
    import cv2

    try:
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
        _, pages = cv2.imdecodemulti(np.frombuffer(data, np.uint8), flags, range=(0, 2))
    except cv2.error:
        return _BROKEN
    if not pages or pages[0].shape[0] * pages[0].shape[1] > MAX_PIXELS:
        return _BROKEN
    pixels = pages[0]
    if len(pages) > 1 and pages[1].shape == pixels.shape:  # A smaller one is a thumbnail.
        return "is a stack of pages: give each stack its own row of the manifest"
    if pixels.ndim == 3 and pixels.itemsize > 1:
        import tifffile

        if tifffile.TiffFile(io.BytesIO(data)).pages.first.planarconfig == tifffile.PLANARCONFIG.SEPARATE:
            return "holds colour of more than 8 bits in separate planes: save it interleaved"
    if pixels.dtype not in (np.uint8, np.uint16):
        values = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
        pixels = spread(values, *value_range(values))
    layouts = ("gray", "bgr24") if pixels.dtype == np.uint8 else ("gray16le", "bgr48le")
    return av.VideoFrame.from_ndarray(pixels, format=layouts[pixels.ndim - 2])  # type: ignore[arg-type]
