"""A TIFF file whose pages are the frames, as microscopes and thermal cameras save a time-lapse."""

import logging
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from threading import Lock
from typing import IO

import tifffile

from spot.video.base import MAX_IMAGE_BYTES, MaySkip, Unreadable
from spot.video.byte_source import ByteSource
from spot.video.frame import Frame
from spot.video.images import ImageSeries

# What tifffile finds wrong is reported as damage instead.
tifffile.logger().addHandler(logging.NullHandler())
_MALFORMED = (ValueError, LookupError, TypeError, ArithmeticError, RuntimeError, AssertionError, struct.error)
# The tags that describe pixels: not the description, nor those that point to other pages or to metadata.
_PIXEL_TAGS = frozenset(range(256, 533)) - {270, 330}
_DATA_OFFSETS = (273, 324)


class TiffStack(ImageSeries):
    """Reads one page at a time, and hands it on as a file of its own, to be decoded like one in a folder."""

    def __init__(self, file: IO[bytes], threads: int) -> None:
        self._file, self._source, self._lock = file, ByteSource(file), Lock()
        # For each frame, its page and how many bytes after that page's pixels its own lie.
        self._pages: list[tuple[int, int]] = []
        self._is_whole = False
        with suppress(*_MALFORMED):
            self._tiff = tifffile.TiffFile(self._source, _multifile=False)  # type: ignore[arg-type]
            self._find_pages()
        self._source.check()
        if not self._pages:
            raise Unreadable("the TIFF file is cut short or corrupt before its first page")
        super().__init__([f"page {index + 1}" for index in range(len(self._pages))], self._page, threads)

    def frames(self, start: int = 0, stop: int | None = None, may_skip: MaySkip = None) -> Iterator[Frame]:
        yield from super().frames(start, stop)
        if not self._is_whole and (stop is None or stop > len(self._pages)):
            self.damage = self.damage or f"the file is cut short or corrupt after page {len(self._pages)}"

    def close(self) -> None:
        super().close()
        with self._lock:
            self._file.close()

    def _find_pages(self) -> None:
        tiff, first = self._tiff, self._tiff.pages.first
        imagej, frames = tiff.imagej_metadata or {}, 1
        axes = {name: imagej.get(name, 1) for name in ("frames", "slices", "channels")}
        if not imagej and (tiff.is_ome or tiff.is_shaped or tiff.is_stk or tiff.is_lsm):
            series = tiff.series[0]
            axes = {name: size for name, size in series.sizes.items() if name not in first.dims}
            axes["position"] = len(tiff.series) if tiff.is_ome else 1
            frames = series.size // first.size if series.is_truncated else 1
        if len(mixed := [f"{name} {size}" for name, size in axes.items() if size > 1]) > 1:
            raise Unreadable(f"its pages mix several series ({', '.join(mixed)}): save one as its own stack")
        # ImageJ above 4 GiB, and MetaMorph, describe only the first page. The others' pixels follow it.
        if (frames := imagej.get("images", frames)) > 1 and first.is_final and not tiff.pages.is_multipage:
            shifts = range(0, self._source.size - first.dataoffsets[0] - first.nbytes + 1, first.nbytes)
            self._pages = [(0, shift) for shift in shifts[:frames]]
            self._is_whole = len(self._pages) == frames
            return
        for number in range(len(tiff.pages)):
            if not tiff.pages.get(number).aspage().is_reduced:
                self._pages.append((number, 0))
        size = tiff.tiff.offsetsize
        self._is_whole = self._source.read_at(tiff.pages.next_page_offset or 0, size) == bytes(size)

    def _page(self, index: int) -> bytes:
        """A BigTIFF of this one frame, or nothing if a part of it is missing."""
        (number, shift), data = self._pages[index], b""
        with self._lock, suppress(*_MALFORMED):
            page = self._tiff.pages.get(number).aspage()
            if sum(page.databytecounts) <= MAX_IMAGE_BYTES:
                places = zip(page.dataoffsets, page.databytecounts, strict=True)
                strips = [self._source.read_at(offset + shift, size) for offset, size in places]
                data = _alone(page, strips) if tuple(map(len, strips)) == page.databytecounts else b""
        self._source.check()
        return data


def _alone(page: tifffile.TiffPage, strips: list[bytes]) -> bytes:
    """A header of 16 bytes, the strips, the tags' long values, and the list of tags."""
    order, values, entries = page.parent.byteorder, [], []
    *starts, end = accumulate(map(len, strips), initial=16)
    for code, kind, count, value, _ in (tag.astuple() for tag in page.tags if tag.code in _PIXEL_TAGS):
        if code in _DATA_OFFSETS:
            kind, value = tifffile.DATATYPE.LONG8, struct.pack(f"{order}{count}Q", *starts)
        if len(value) > 8:
            values.append(value)
            value, end = struct.pack(f"{order}Q", end), end + len(value)
        entries.append(struct.pack(f"{order}HHQ8s", code, kind, count, value))
    header = struct.pack(f"{order}2sHHHQ", b"II" if order == "<" else b"MM", 43, 8, 0, end)
    return b"".join([header, *strips, *values, struct.pack(f"{order}Q", len(entries)), *entries, bytes(8)])
