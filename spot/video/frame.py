"""One frame, and how a decoder's picture of any layout, depth or orientation becomes one."""

from functools import lru_cache, partial
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from spot.planes import Planes

# Twice 8K in each direction. The decoder refuses a larger picture before it allocates one.
MAX_PIXELS = 15360 * 8640
TOO_LARGE = "its pictures are larger than the limit of 15360 x 8640 pixels"

_PLANAR_YUV = frozenset(
    f"yuv{kind}{layout}p" for kind in ("", "j", "a") for layout in (410, 411, 420, 422, 440, 444)
)
_MID_GRAY = 128

# Colour spaces go by their numbers in ITU-T H.273. FFmpeg refuses to convert all but these, so the others
# are passed off as BT.2020, which most of them are close to.
_CONVERTIBLE, _BT2020 = (0, 1, 2, 4, 5, 6, 7, 9), 9
# Two are not, and get their own way from luma and centred chroma to BGR. ICtCp's is exact only near gray.
_TO_BGR = {
    8: np.array([[1, -1, -1], [1, 1, 0], [1, -1, 1]]),  # YCgCo
    14: np.array([[1, 0.6306, -0.3526], [1, -0.1316, -0.2465], [1, 0.0903, 0.6375]]),  # ICtCp
}


class Orientation(NamedTuple):
    """The steps that set a stored picture upright: swap the axes, then reverse rows and columns."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False

    @classmethod
    def of(cls, picture: av.VideoFrame) -> "Orientation":
        """Read the display matrix, which also carries EXIF orientation, to the nearest quarter turn."""
        matrix = picture.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            return cls(True, b < 0, c < 0)
        return cls(False, d < 0, a < 0)

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        if not any(self):
            return pixels
        import cv2  # Several times as fast as NumPy's strided copy.

        if self.transpose:
            pixels = cv2.transpose(pixels)
        if self.flip_rows or self.flip_columns:
            pixels = cv2.flip(pixels, -1 if self.flip_rows and self.flip_columns else int(self.flip_columns))
        return pixels


class Frame(NamedTuple):
    """An upright picture of a video.

    Attributes:
        index: Its number, from 0, in the order shown.
        time: Seconds since the first frame.
        planes: Its pixels. Do not write to them: the decoder may predict later frames from them.
        picture: What `planes` was made from, or None where the frame could not be decoded.
        orientation: What sets `picture` upright.
        colour_space: The one that the video states for `picture`.
        disposable: Whether no other frame refers to it, so that it need not be decoded.
        skipped: Whether it was not, with the reader's leave. It then has no `picture`, and is flat gray.
    """

    index: int  # type: ignore[assignment]
    time: float
    planes: Planes
    picture: av.VideoFrame | None
    orientation: Orientation
    colour_space: int = 2
    disposable: bool = False
    skipped: bool = False

    @property
    def missing(self) -> bool:
        """Whether damage took this frame. It keeps its number and time, and is flat gray."""
        return self.picture is None and not self.skipped

    def bgr(self) -> np.ndarray:
        """A new uint8 array (height, width, 3), as OpenCV would give it."""
        if self.picture is None:
            return np.full((*self.planes.luma.shape, 3), _MID_GRAY, np.uint8)
        reformat = partial(VideoReformatter().reformat, self.picture, threads=1)
        if self.colour_space not in _TO_BGR or _is_gray(self.picture.format):
            return self.orientation.apply(np.array(reformat(format="bgr24").to_ndarray()))
        stored = reformat(format="yuv444p", dst_color_range="JPEG").to_ndarray(channel_last=True)
        pixels = (stored - np.array([0, 128, 128], np.float32)) @ _TO_BGR[self.colour_space].T
        return self.orientation.apply(pixels.round().clip(0, 255).astype(np.uint8))


class FrameMaker:
    """Makes frames of the size of a video's first picture, in 8 bits.

    A frame depends on its own picture and the first alone, so it is the same wherever decoding started.
    """

    def __init__(self, first: av.VideoFrame) -> None:
        self.orientation = Orientation.of(first)
        self.width, self.height = _turned(first.width, first.height, self.orientation)
        self._first_range = value_range(_deep_pixels(first)) if _is_deep(first.format) else (0, 0)
        self._reformatter = VideoReformatter()

    def make(
        self, index: int, time: float, picture: av.VideoFrame | None, orientation: Orientation | None = None
    ) -> Frame:
        """Planar 8-bit YUV that is already upright, which is nearly all video, is not copied."""
        orientation = orientation or self.orientation
        if picture is None:
            return Frame(
                index, time, self._with_flat_chroma(_flat(self.height, self.width)), None, orientation
            )
        if (colour_space := picture.colorspace) not in _CONVERTIBLE:
            picture.colorspace = _BT2020
        if picture.format.name not in _PLANAR_YUV:
            picture = self._to_8_bits(picture)
        width, height = _turned(self.width, self.height, orientation)
        if picture.width != width or picture.height != height:
            picture = self._reformatter.reformat(picture, width, height, interpolation="BICUBIC", threads=1)
        views = list(map(_view, picture.planes[:3]))
        if any(orientation):
            views = list(map(orientation.apply, views))
        planes = Planes(*views) if len(views) == 3 else self._with_flat_chroma(views[0])
        return Frame(index, time, planes, picture, orientation, colour_space)

    def _to_8_bits(self, picture: av.VideoFrame) -> av.VideoFrame:
        if _is_deep(picture.format):
            picture = self._stretch(_deep_pixels(picture))
        layout = picture.format
        if _is_gray(layout):
            return self._reformatter.reformat(picture, format="gray", threads=1)
        if layout.is_rgb or layout.has_palette:
            return self._reformatter.reformat(
                picture, format="yuv444p", dst_colorspace=Colorspace.ITU601, dst_color_range="JPEG", threads=1
            )
        return self._reformatter.reformat(picture, format="yuv420p", threads=1)

    def _stretch(self, pixels: np.ndarray) -> av.VideoFrame:
        """Scientific and thermal cameras fill a small part of 16 bits, so that part is spread over 8."""
        low, high = value_range(pixels)
        low, high = min(low, self._first_range[0]), max(high, self._first_range[1])
        stretched = spread(pixels, low, max(high, low + 255))
        return av.VideoFrame.from_ndarray(stretched, format="gray" if pixels.ndim == 2 else "rgb24")

    def _with_flat_chroma(self, luma: np.ndarray) -> Planes:
        chroma = _flat((self.height + 1) // 2, (self.width + 1) // 2)
        return Planes(luma, chroma, chroma)


def value_range(pixels: np.ndarray) -> tuple[float, float]:
    """The least and the greatest value of uint16 or float32 pixels, but for a sensor's dead and hot ones.

    Those lie further outside the range of the smoothed picture than that range is wide. The smoothing
    removes specks of up to 4 x 4 pixels, and lines up to 2 thick.
    """
    import cv2

    sample = cv2.copyMakeBorder(pixels[::2, ::2], 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    smooth = cv2.medianBlur(sample, 3)[1:-1, 1:-1]
    low, high = float(smooth.min()), float(smooth.max())
    values = pixels.reshape(len(pixels), -1)
    sound = cv2.inRange(values, 2 * low - high, 2 * high - low) if high > low else None
    return cv2.minMaxLoc(values, sound)[:2]


def spread(pixels: np.ndarray, low: float, high: float) -> np.ndarray:
    """uint8 pixels in which `low` is 0 and `high` is 255. Values beyond them are clipped."""
    import cv2

    gain = 255 / (high - low or 1)
    return cv2.addWeighted(pixels, gain, pixels, 0, -low * gain, dtype=cv2.CV_8U)


def _turned(width: int, height: int, orientation: Orientation) -> tuple[int, int]:
    return (height, width) if orientation.transpose else (width, height)


def _view(plane: av.video.plane.VideoPlane) -> np.ndarray:
    stride = plane.line_size
    rows = np.ndarray((plane.height, plane.width), np.uint8, plane, 0, (abs(stride), 1))  # type: ignore[arg-type]
    return rows if stride > 0 else rows[::-1].copy()


@lru_cache(maxsize=2)
def _flat(rows: int, columns: int) -> np.ndarray:
    return np.full((rows, columns), _MID_GRAY, np.uint8)


def _is_gray(layout: av.VideoFormat) -> bool:
    return len(layout.components) <= 2 and not layout.has_palette


def _is_deep(layout: av.VideoFormat) -> bool:
    bits = layout.components[0].bits
    return bits > 8 if _is_gray(layout) else bits >= 16 and layout.is_rgb


def _deep_pixels(picture: av.VideoFrame) -> np.ndarray:
    return picture.to_ndarray(format="gray16le" if _is_gray(picture.format) else "rgb48le", threads=1)
