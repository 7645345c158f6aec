"""The key packets whose place in the count of frames is known, so that a later pass can jump to them."""

from bisect import bisect_left, bisect_right
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import av

# How many frames away from its place in the file a frame may be shown.
MAX_REORDER = 16


class Bookmark(NamedTuple):
    """A key packet: how many frames are stored before it, its first byte, and a time to seek to."""

    before: int
    position: int
    timestamp: int

    @classmethod
    def of(cls, packet: "av.Packet", before: int) -> "Bookmark | None":
        if packet.pos is None or packet.pts is None:
            return None
        return cls(before, packet.pos, packet.pts if packet.dts is None else packet.dts)


class Bookmarks:
    """Those of one file, in order. Readers on several threads may share them.

    Attributes:
        has_listed: Whether those of the file's own list have been added.
    """

    def __init__(self) -> None:
        self._marks: list[Bookmark] = []
        self._is_trusted, self._lock = True, Lock()
        self.has_listed = False

    def add(self, mark: Bookmark | None) -> None:
        """Note one that lies well beyond the others. Some codecs have nothing but key frames."""
        with self._lock:
            last = self._marks[-1].before if self._marks else 0
            if mark and self._is_trusted and mark.before > last + MAX_REORDER:
                self._marks.append(mark)

    def last_up_to(self, frame: int) -> Bookmark | None:
        marks = self._marks
        place = bisect_right(marks, frame, key=lambda mark: mark.before)
        return marks[place - 1] if place else None

    def first_from(self, frame: int) -> Bookmark | None:
        marks = self._marks
        place = bisect_left(marks, frame, key=lambda mark: mark.before)
        return marks[place] if place < len(marks) else None

    def distrust(self) -> None:
        """A jump has failed, so the file is read from its start from now on."""
        self._marks, self._is_trusted = [], False
