"""What a video file and a series of images have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from spot.video.frame import Frame

MAX_IMAGE_BYTES = 1 << 30

MaySkip = Callable[[int], bool] | None


class Unreadable(Exception):
    """No frame can be had. The message is the cause."""


class ShortcutFailed(Exception):
    """Threads, skipped frames or a jump met something that only a plain decode gets right."""


class Video(ABC):
    """An open video, for one reader at a time.

    Attributes:
        width, height: The size of every frame, upright.
        rate: The nominal frames a second. Each frame has its own true time.
        sample_aspect: The width of an upright pixel over its height. It is not applied.
        declared_frames: The count in the header, or an estimate from the duration, or None. Headers are
            often wrong, so it serves for progress only.
        length: The true number of frames, once `frames` has reached the end.
        damage: Why the frames that the last call of `frames` passed are not all there and sound, or None.
    """

    width: int
    height: int
    rate: Fraction
    sample_aspect: Fraction = Fraction(1)
    declared_frames: int | None
    length: int | None = None
    damage: str | None = None

    @abstractmethod
    def frames(self, start: int = 0, stop: int | None = None, may_skip: MaySkip = None) -> Iterator["Frame"]:
        """The frames from `start` up to but without `stop`, with no number left out.

        It may be called again and again, in any order. Each call ends the one before it.
        Damage raises nothing: see `damage` and `Frame.missing`. A storage error is raised as it came.

        `may_skip` says by its number whether a `disposable` frame may come undecoded, as `skipped`. It is
        asked some frames ahead of those given, and must not take back a yes.
        """

    def cheap_start(self, low: int, high: int) -> int:
        """The first frame from `low` to `high` that needs no earlier one decoded, or else `low`."""
        return low

    @abstractmethod
    def times(self) -> np.ndarray:
        """The seconds of every frame, as float64, without decoding where that is exact."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
