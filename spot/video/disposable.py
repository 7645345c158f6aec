"""Telling from its headers that no other frame refers to a packet's picture, in H.264 and HEVC."""

import re
from collections.abc import Iterator

import av

# A longer run is broken, so that no frame lies far from one that is always decoded.
LONGEST_RUN = 3

_START_CODE = re.compile(b"\0\0\1")
# Types of NAL unit. Delimiters, fillers and supplemental information may be left out with their picture.
_H264_SLICE, _H264_ASIDES = 1, (6, 9, 12)
_HEVC_UNREFERENCED, _HEVC_ASIDES, _HEVC_SEQUENCE = (0, 2, 4, 6, 8), (35, 38, 39, 40), 33
# Where the two configuration records of ISO 14496-15 state how many bytes a unit's length takes.
_LENGTH_SIZE_AT = {"h264": 4, "hevc": 21}
_HEVC_ARRAYS_AT = 22


class DisposablePackets:
    """Judges a stream's packets, which it must be given in stored order from a key frame on."""

    def __init__(self, codec: str, header: bytes) -> None:
        self._codec = codec
        place = _LENGTH_SIZE_AT.get(self._codec, len(header))
        has_record = header[:1] == b"\1" and place < len(header)
        self._length_size = (header[place] & 3) + 1 if has_record else 0
        self._run = 0
        # In HEVC an unreferenced picture may still serve a higher temporal layer, so only the top one counts.
        self._top_layer: int | None = None
        if self._codec == "hevc":
            for unit in _listed_units(header) if has_record else _delimited_units(header):
                self._note_layers(unit)

    def includes(self, packet: av.Packet) -> bool:
        if self._codec not in _LENGTH_SIZE_AT:
            return False
        data = memoryview(packet)
        units = _counted_units(data, self._length_size) if self._length_size else _delimited_units(data)
        is_disposable = self._is_unreferenced(units) and not packet.is_keyframe and self._run < LONGEST_RUN
        self._run = self._run + 1 if is_disposable else 0
        return is_disposable

    def _is_unreferenced(self, units: Iterator[bytes]) -> bool:
        """A packet that is malformed is not, so that the decoder gets to find its fault."""
        has_slice, has_parameters = False, False
        for unit in units:
            if len(unit) < 2 or unit[0] & 0x80:
                return False
            if self._codec == "h264":
                if unit[0] == _H264_SLICE:  # With a `nal_ref_idc` of 0.
                    has_slice = True
                elif unit[0] not in _H264_ASIDES:
                    return False
            elif (kind := unit[0] >> 1) < 32:
                if kind not in _HEVC_UNREFERENCED or unit[0] & 1 or unit[1] - 1 != self._top_layer:
                    return False
                has_slice = True
            elif kind not in _HEVC_ASIDES:
                has_parameters = True
                self._note_layers(unit)
        return has_slice and not has_parameters

    def _note_layers(self, unit: bytes) -> None:
        if len(unit) > 2 and unit[0] >> 1 == _HEVC_SEQUENCE and unit[1] == 1:
            self._top_layer = unit[2] >> 1 & 7


def _counted_units(data: memoryview, length_size: int) -> Iterator[bytes]:
    """The first bytes of each unit that follows its length; none of one that overruns the packet."""
    end = 0
    while end < len(data):
        start = end + length_size
        end = start + int.from_bytes(data[end:start])
        yield bytes(data[start : min(start + 3, end)]) if end <= len(data) else b""


def _delimited_units(data: bytes | memoryview) -> Iterator[bytes]:
    """The first bytes of each unit that follows a start code."""
    return (bytes(data[code.end() : code.end() + 3]) for code in _START_CODE.finditer(data))


def _listed_units(record: bytes) -> Iterator[bytes]:
    """The parameter sets in HEVC's configuration record."""
    place = _HEVC_ARRAYS_AT + 1
    while place + 3 <= len(record):
        count, place = int.from_bytes(record[place + 1 : place + 3]), place + 3
        for _ in range(min(count, len(record) - place)):
            start = place + 2
            place = start + int.from_bytes(record[place:start])
            yield record[start:place]
