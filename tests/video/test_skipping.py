"""Leaving disposable frames undecoded changes nothing about the others."""

import shutil

import av
import numpy as np
import pytest

from spot.video import open_video
from spot.video.disposable import LONGEST_RUN, DisposablePackets
from tests.support import videos
from tests.support.videos import HEALTHY, PARTIAL, packets_of, picture, write_video
from tests.video.test_late_start import HEVC, UNSKIPPABLE, x264

FRAMES = 48
PICTURES = [picture(number) for number in range(FRAMES)]


def x265(parameters=""):
    return {"codec": "libx265", "options": {"preset": "ultrafast", "x265-params": HEVC + parameters}}


WITH_DISPOSABLE = {
    **{f"closed.{suffix}": {} for suffix in ("mp4", "mkv", "ts", "flv")},
    "open.mp4": x264("open-gop=1"),
    "open.ts": x264("open-gop=1"),
    "slices.mp4": x264("slices=3:aud=1"),
    "long-runs.mp4": x264("bframes=9:b-pyramid=none"),
    "uneven.mkv": {"ticks": [number + number // 7 * 3 for number in range(FRAMES)], "sound": 2},
    "edit-list.mp4": {"ticks": range(-5, FRAMES - 5)},
    "fragmented.mp4": {"muxer": videos.FRAGMENTED},
    "hevc.mp4": x265(),
    "hevc.ts": x265(),
    "hevc-layers.mkv": x265(":temporal-layers=3:b-adapt=0:bframes=3"),
}
WITHOUT = {
    "no-b-frames.mp4": x264("bframes=0"),
    "mpeg4.avi": {"codec": "mpeg4"},
    **{name: UNSKIPPABLE[name] for name in ("interlaced.mp4", "reordered.avi", "raw.h264")},
}


def check_against_a_whole_decode(path, start=0, threads=1, same_pixels=True):
    """Returns the frames, of which a random three quarters might be skipped."""
    is_unwanted = np.random.default_rng(start).random(1000) < 0.75
    with open_video(path) as plain, open_video(path, threads=threads) as video:
        whole, frames = list(plain.frames())[start:], list(video.frames(start, None, is_unwanted.__getitem__))
        assert (video.length, bool(video.damage)) == (plain.length, bool(plain.damage))
    assert [(f.index, f.time, f.disposable) for f in frames] == [
        (f.index, f.time, f.disposable) for f in whole
    ]
    for frame, expected in zip(frames, whole, strict=True):
        if frame.skipped:
            assert (frame.disposable, is_unwanted[frame.index], frame.missing) == (True, True, False)
        elif same_pixels:
            assert all(map(np.array_equal, frame.planes, expected.planes))
    return frames


@pytest.mark.parametrize("name", WITH_DISPOSABLE)
def test_the_other_frames_keep_their_numbers_times_and_pixels(tmp_path, name):
    path = write_video(tmp_path / name, PICTURES, **WITH_DISPOSABLE[name])
    frames = check_against_a_whole_decode(path)
    assert sum(frame.skipped for frame in frames[FRAMES // 2 :]) >= 4
    assert "x" * (LONGEST_RUN + 1) not in "".join("x" if frame.disposable else "-" for frame in frames)
    for start in (1, 11, 13, 22, 37):
        check_against_a_whole_decode(path, start, threads=1 + start % 3)


@pytest.mark.parametrize("name", ["closed.mp4", "open.ts", "hevc.mp4"])
def test_ffmpeg_agrees_on_which_frames_are_disposable(tmp_path, name):
    path = write_video(tmp_path / name, PICTURES, **WITH_DISPOSABLE[name])
    with av.open(path) as container, open_video(path) as video:
        container.streams.video[0].codec_context.skip_frame = "NONREF"
        theirs = [videos.painted_number(each.to_ndarray(format="gray")) for each in container.decode(video=0)]
        assert [frame.index for frame in video.frames() if not frame.disposable] == theirs


def test_in_hevc_only_the_top_temporal_layer_is_disposable():
    def unit(kind, layer, payload=0x80):
        return bytes([0, 0, 1, kind << 1, layer + 1, payload])

    two_layers, three_layers = (unit(33, 0, top << 1 | 1) for top in (1, 2))
    stream = [unit(0, 0), unit(1, 1), unit(0, 1), three_layers + unit(0, 2), unit(0, 1), unit(0, 2)]
    packets = DisposablePackets("hevc", two_layers)
    assert [packets.includes(av.Packet(data)) for data in stream] == [False, False, True, False, False, True]


@pytest.mark.parametrize("name", WITHOUT)
def test_some_files_have_none(tmp_path, name):
    frames = check_against_a_whole_decode(write_video(tmp_path / name, PICTURES[:20], **WITHOUT[name]))
    assert not any(frame.disposable for frame in frames)


def test_frames_that_are_stamped_in_stored_order_are_all_decoded(tmp_path):
    with (
        av.open(write_video(tmp_path / "a.mp4", PICTURES)) as source,
        av.open(tmp_path / "b.mp4", "w") as out,
    ):
        stream = out.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(each for each in source.demux(video=0) if each.size):
            packet.pts = packet.dts = number * packet.duration
            packet.stream = stream
            out.mux(packet)
    frames = check_against_a_whole_decode(tmp_path / "b.mp4")
    assert [videos.painted_number(frame.planes.luma) for frame in frames] == list(range(FRAMES))


@pytest.mark.parametrize("name", ["resized.ts", "rotated.mp4", "ten-bit.mkv", "images", "stack.tif"])
def test_odd_kinds(tmp_path, name):
    check_against_a_whole_decode(HEALTHY[name](tmp_path / name))


@pytest.mark.parametrize("name", PARTIAL)
def test_damage_is_found_all_the_same(tmp_path, name):
    check_against_a_whole_decode(PARTIAL[name][0](tmp_path / name))


@pytest.mark.parametrize("name", ["closed.mkv", "closed.ts", "fragmented.mp4", "hevc.ts"])
def test_a_cut_or_a_hole_anywhere_leaves_the_same_numbers(tmp_path, name):
    whole = write_video(tmp_path / f"whole-{name}", PICTURES, **WITH_DISPOSABLE[name])
    for share in np.random.default_rng(0).uniform(0.3, 0.9, 4):
        check_against_a_whole_decode(videos.cut(shutil.copy(whole, tmp_path / name), share))
        holed = videos.overwrite(shutil.copy(whole, tmp_path / name), share, share + 0.08)
        check_against_a_whole_decode(holed, same_pixels=False)


def test_a_wrong_length_is_found_in_any_packet(tmp_path):
    path = write_video(tmp_path / "a.mp4", PICTURES[:24])
    data = path.read_bytes()
    for position, _ in packets_of(path)[13:19]:
        path.write_bytes(data[:position] + b"\x0f" * 4 + data[position + 4 :])
        with open_video(path) as video:
            assert len(list(video.frames(0, None, lambda _: True))) == 24
            assert video.damage
