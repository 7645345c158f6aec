"""Starting late, and decoding on threads, change nothing but the cost."""

import functools

import numpy as np
import pytest

from spot.video import open_video
from spot.video.container import Container
from spot.video.decoder import Decoder
from tests.support import videos
from tests.support.videos import H264, HEALTHY, join, picture, write_video

FRAMES = 48
HEVC = "keyint=12:min-keyint=12:log-level=none:pools=none:frame-threads=1"


def x264(parameters):
    return {"options": {**H264, "x264-params": f"{H264['x264-params']}:{parameters}"}}


SKIPPABLE = {
    **{f"closed.{suffix}": {} for suffix in ("mp4", "mkv", "ts", "flv")},
    "open.mp4": x264("open-gop=1"),
    "open.ts": x264("open-gop=1"),
    "uneven.mkv": {"ticks": [number + number // 7 * 3 for number in range(FRAMES)], "sound": 2},
    "fragmented.mp4": {"muxer": videos.FRAGMENTED},
    "hevc.mp4": {"codec": "libx265", "options": {"preset": "ultrafast", "x265-params": HEVC}},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"g": "12", "cpu-used": "8", "deadline": "realtime"}},
    "mpeg2.ts": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "mpeg4.avi": {"codec": "mpeg4"},
    "mjpeg.avi": {"codec": "mjpeg", "layout": "yuvj420p"},
}
UNSKIPPABLE = {
    "gradual-refresh.mp4": x264("intra-refresh=1:bframes=0:ref=1"),
    "interlaced.mp4": {"options": {**H264, "flags": "+ildct+ilme"}},
    "reordered.avi": {},
    "raw.h264": {},
}


def contents(frames):
    return [(frame.index, frame.time, *(plane.tobytes() for plane in frame.planes)) for frame in frames]


def check_every_start(path, starts):
    with open_video(path) as video:
        whole = contents(video.frames())
    for start in starts:
        with open_video(path, threads=1 + start % 3) as video:
            assert contents(video.frames(start)) == whole[start:]
            assert (video.length, video.damage) == (len(whole), None)


@pytest.mark.parametrize("name", SKIPPABLE | UNSKIPPABLE)
def test_any_start_gives_the_frames_of_a_sequential_decode(tmp_path, name):
    path = write_video(tmp_path / name, FRAMES, **(SKIPPABLE | UNSKIPPABLE)[name])
    check_every_start(path, (1, 10, 11, 12, 13, 23, 24, 37, FRAMES - 1, FRAMES, FRAMES + 9))


@pytest.mark.parametrize(
    "name", ["edit-list.mp4", "resized.ts", "twelve-in-sixteen.mkv", "rotated.mp4", "images"]
)
def test_odd_kinds_start_late_too(tmp_path, name):
    check_every_start(HEALTHY[name](tmp_path / name), (2, 7, 19, 29))


@pytest.mark.parametrize("name", SKIPPABLE)
def test_earlier_groups_of_pictures_are_not_decoded(tmp_path, monkeypatch, name):
    path = write_video(tmp_path / name, FRAMES, **SKIPPABLE[name])
    decoded, decode = [], Decoder._decode

    def counting(self, packets):
        return (decoded.append(pixels) or pixels for pixels in decode(self, packets))

    monkeypatch.setattr(Decoder, "_decode", counting)
    with open_video(path) as video:
        assert [frame.index for frame in video.frames(40, 42)] == [40, 41]
    assert len(decoded) <= 14


# Their packets cannot be counted, but decoding shows where their key frames are.
MARKABLE = {
    "interlaced.ts": UNSKIPPABLE["interlaced.mp4"],
    "vp8.webm": {"codec": "libvpx", "options": {"g": "12", "cpu-used": "16", "deadline": "realtime"}},
    "wmv2.wmv": {"codec": "wmv2", "sound": 3},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}, "muxer": {"packetsize": "256"}},
    "mpeg2.mxf": {"codec": "mpeg2video"},
}
LONG = 100
PICTURES = [picture(number) for number in range(LONG)]
KINDS = SKIPPABLE | UNSKIPPABLE | MARKABLE | {"edit-list.mp4": {"ticks": range(-5, LONG - 5)}}
KINDS["uneven.mkv"] = {"ticks": [number + number // 7 * 3 for number in range(LONG)], "sound": 4}


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    return functools.cache(lambda name: write_video(folder / name, PICTURES, **KINDS[name]))


def check_any_order(path, view=contents):
    with open_video(path) as video:
        whole = view(video.frames())
    random = np.random.default_rng(len(path.name))
    with open_video(path, threads=random.integers(1, 3)) as video:
        for start in [len(whole) - 2, *random.integers(0, len(whole) + 3, 6).tolist(), 0]:
            stop = start + int(random.integers(0, 16))
            assert view(video.frames(start, stop)) == whole[start:stop]
            assert view(video.frames(stop + start % 4, stop + 5)) == whole[stop + start % 4 : stop + 5]
            next(video.frames(start // 2))  # A pass may be left unfinished.


@pytest.mark.parametrize("name", KINDS)
def test_one_video_can_be_read_again_from_anywhere(long, name):
    check_any_order(long(name))


@pytest.mark.parametrize("name", ["resized.ts", "twelve-in-sixteen.mkv", "images", "stack.tif"])
def test_odd_kinds_can_be_read_again_too(tmp_path, name):
    check_any_order(HEALTHY[name](tmp_path / name))


@pytest.mark.parametrize("name", ["closed.mkv", "closed.ts", "fragmented.mp4", "mpeg4.avi", "vp8.webm"])
@pytest.mark.parametrize("spoil", [videos.cut, videos.overwrite])
def test_damaged_videos_keep_their_numbers_in_any_order(long, tmp_path, name, spoil):
    path = spoil(join(tmp_path / name, long(name)))
    check_any_order(path, lambda frames: [(frame.index, round(frame.time, 6)) for frame in frames])


def packets_read(monkeypatch, video, start):
    read, demux = [], Container._demux

    def counting(self, **options):
        return (read.append(packet.stream is self.stream) or packet for packet in demux(self, **options))

    monkeypatch.setattr(Container, "_demux", counting)
    assert next(video.frames(start)).index == start
    return sum(read)


@pytest.mark.parametrize("name", SKIPPABLE | MARKABLE)
def test_what_has_been_passed_once_is_jumped_over(long, monkeypatch, name):
    with open_video(long(name)) as video:
        assert not list(video.frames(LONG))
        assert (video.length, video.damage) == (LONG, None)
        assert packets_read(monkeypatch, video, 95) <= 45


def test_an_mp4_s_index_spares_even_the_first_pass(long, monkeypatch):
    with open_video(long("open.mp4")) as video:
        assert packets_read(monkeypatch, video, 95) <= 60
