"""Frames in reverse, and `direction=both`."""

import json
import random
from contextlib import closing

import numpy as np
import pytest

from spot.jobs import make_variants, replay
from spot.jobs.replay import Replay
from spot.store.records import Progress
from spot.video import open_video
from spot.video.decoder import Decoder
from tests.support.runs import (
    STARTS,
    assert_same_tracks,
    interrupt,
    process,
    rows,
    true_boxes,
    write_boxes,
    write_csv,
    write_recording,
)
from tests.support.videos import HEIGHT, WIDTH, painted_number, write_video

BOTH = make_variants(settings={"direction": "both"})
FRAME_BYTES = WIDTH * HEIGHT * 3 // 2


def prompts_on(a, b):
    return [true_boxes([a])[0], true_boxes([b])[1]]


def replay_of_recording(folder):
    write_recording(folder)
    known = Progress(segments_done=2, first_frames=[*STARTS], first_times=[start / 25 for start in STARTS])
    return closing(Replay([str(folder / f"part{number}.mp4") for number in range(3)], known))


@pytest.mark.parametrize("room", [1, 7, 1000])
def test_any_stretch_comes_in_either_order_whatever_is_held(tmp_path, monkeypatch, room):
    monkeypatch.setattr(replay, "MOST_BYTES", room * FRAME_BYTES)
    monkeypatch.setattr(replay, "LATEST_BYTES", room * FRAME_BYTES)
    draw = random.Random(room)
    with replay_of_recording(tmp_path) as again, open_video(tmp_path / "part2.mp4") as video:
        for frame in video.frames():
            again.keep(25 + frame.index, frame.planes)
            wanted = range(*sorted(draw.sample(range(41), 2)))[:: draw.choice([1, -1])]
            given = [(f.index, painted_number(f.planes.luma), f.time) for f in again.frames(wanted)]
            assert given == [(index, index, pytest.approx(index / 25)) for index in wanted]
            start, stop = sorted(draw.sample(range(41), 2))
            assert [painted_number(p.luma) for p in again.backwards(start, stop)] == [*range(start, stop)][
                ::-1
            ]
            assert max(len(again._held), len(again._latest)) <= room


def test_going_back_a_little_again_and_again_decodes_the_video_at_most_once_more(tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "MOST_BYTES", 10 * FRAME_BYTES)
    monkeypatch.setattr(replay, "LATEST_BYTES", 10 * FRAME_BYTES)
    path = write_video(tmp_path / "clip.mp4", 150, options={"preset": "ultrafast", "g": "100"})
    decoded, decode = [], Decoder._decode

    def counting(self, packets):
        return (decoded.append(pixels) or pixels for pixels in decode(self, packets))

    with open_video(path) as video, closing(Replay([str(path)], Progress())) as again:
        frames = list(video.frames())
        monkeypatch.setattr(Decoder, "_decode", counting)
        for index, frame in enumerate(frames):
            if index > 50 and index % 6 == 0:
                shown = [painted_number(planes.luma) for planes in again.backwards(index - 12, index)]
                assert shown == list(range(index - 1, index - 13, -1))
            again.keep(index, frame.planes)
    assert len(decoded) <= 150


def test_a_short_occlusion_is_mended_from_the_frames_that_are_held(tmp_path, out, monkeypatch):
    pictures = np.full((60, HEIGHT, WIDTH, 3), 110, np.uint8)
    texture = np.random.default_rng(0).integers(0, 256, (5, 5, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    for index in {*range(60)} - {*range(30, 35)}:
        pictures[index, 20:40, 10 + index // 2 :][:, :20] = texture
    pictures[30:35, :4] += np.arange(20, 120, 20, dtype=np.uint8)[
        :, None, None, None
    ]  # No frame is a repeat.
    write_video(tmp_path / "clip.mp4", pictures)
    write_boxes(tmp_path / "prompts.csv", [(0, "a", (10, 20, 20, 20))])
    given, backwards = [], Replay.backwards
    monkeypatch.setattr(Replay, "backwards", lambda *a: (given.append(p) or p for p in backwards(*a)))
    monkeypatch.delattr(Replay, "_decode")
    record, _ = process(write_csv(tmp_path / "m.csv", "video,prompts", [("clip.mp4", "prompts.csv")]), out)
    assert (record.error, len(given) > 5) == (None, True)


def test_the_frames_end_where_an_earlier_segment_has_gone(tmp_path):
    with replay_of_recording(tmp_path) as again:
        (tmp_path / "part0.mp4").unlink()
        assert [painted_number(planes.luma) for planes in again.backwards(-5, 30)] == list(range(29, 9, -1))


def test_objects_are_followed_back_from_their_first_prompts_and_those_frames_are_scored(
    tmp_path, manifest, out
):
    write_boxes(tmp_path / "clip-prompts.csv", prompts_on(12, 30))
    record, _ = process(manifest, out, variants=make_variants(sweep={"direction": ["both", "forward"]}))
    process(manifest, tmp_path / "forward")

    both = [row for row in rows(out) if row["variant"] == "direction=both"]
    assert [(row["frame"], row["object_id"]) for row in both] == [row[:2] for row in true_boxes(range(40))]
    assert [row["x"] for row in both] == pytest.approx([box[0] for *_, box in true_boxes(range(40))], abs=3)
    assert [row["time"] for row in both] == pytest.approx([row["frame"] / 25 for row in both])
    assert [row["frame"] for row in both if row["state"] != "tracked"] == [12, 30]
    counts = [score["object_counts"] for score in json.loads(record.scores)]
    assert [(each["boxes"], each["right_boxes"]) for each in counts] == [([39, 39],) * 2, ([27, 9],) * 2]
    for table in ("tracks", "configurations"):
        forward = [row | {"variant": "default"} for row in rows(out, table) if "forward" in row["variant"]]
        assert forward == rows(tmp_path / "forward", table)


def test_an_object_has_no_rows_before_it_came_and_those_frames_cost_little(tmp_path, out):
    texture = np.random.default_rng(0).integers(0, 256, (5, 5, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    pictures = np.full((500, HEIGHT, WIDTH, 3), 110, np.uint8)
    pictures[470:, 20:40, 30:50] = texture
    write_video(tmp_path / "clip.mp4", pictures)
    write_boxes(tmp_path / "prompts.csv", [(490, "a", (30, 20, 20, 20))])
    manifest = write_csv(tmp_path / "manifest.csv", "video,prompts", [("clip.mp4", "prompts.csv")])
    record, frames = process(manifest, out, variants=BOTH)

    assert [row["frame"] for row in rows(out)] == list(range(470, 500))
    assert record.progress.first_frame == 470
    assert frames < 300


def test_resuming_is_exact_and_goes_back_no_further_than_it_must(tmp_path, manifest, out, monkeypatch):
    monkeypatch.setattr("spot.jobs.backward._BYTES_IN_MEMORY", 1)
    settings = {"checkpoint_frames": 100, "variants": BOTH}
    still = [(frame, name, (40, 2, 16, 14)) for frame, name in ((120, "early"), (990, "late"))]
    pictures = np.full((1000, HEIGHT, WIDTH, 3), 110, np.uint8)
    pictures[:, 2:16, 40:56] = np.random.default_rng(0).integers(0, 256, (14, 16, 3), np.uint8)
    pictures[700:760] = 110
    write_video(tmp_path / "clip.mp4", pictures)
    write_boxes(tmp_path / "clip-prompts.csv", [*still, (200, "early", None)])
    _, whole = process(manifest, tmp_path / "whole", **settings)
    interrupt(manifest, out, whole - 50, **settings)

    assert process(manifest, out, **settings)[1] < 1000
    assert_same_tracks(out, tmp_path / "whole")


def test_a_later_first_prompt_outdates_a_checkpoint_and_a_later_correction_does_not(tmp_path, manifest):
    settings = {"checkpoint_frames": 10, "variants": BOTH}
    first = true_boxes([0])[:1]
    for name, added, cost in (("new", true_boxes([35])[1], 36 + 40), ("old", true_boxes([35])[0], 20)):
        write_boxes(tmp_path / "clip-prompts.csv", first)
        interrupt(manifest, tmp_path / name, 25, **settings)
        write_boxes(tmp_path / "clip-prompts.csv", [*first, added])
        process(manifest, tmp_path / f"fresh-{name}", **settings)

        assert process(manifest, tmp_path / name, **settings)[1] == cost
        assert_same_tracks(tmp_path / name, tmp_path / f"fresh-{name}")


@pytest.mark.parametrize("a_file_each", [False, True])
def test_a_recording_is_followed_back_across_its_segments_as_they_come(tmp_path, manifest, out, a_file_each):
    settings, prompts = {"checkpoint_frames": 10, "variants": BOTH}, prompts_on(5, 30)
    write_boxes(tmp_path / "clip-prompts.csv", prompts)
    process(manifest, tmp_path / "whole", **settings)
    names = ["clip-prompts.csv"] * 3
    if a_file_each:
        write_boxes(tmp_path / "first.csv", prompts[:1])
        write_boxes(tmp_path / "last.csv", [(5, *prompts[1][1:])])
        names = ["first.csv", None, "last.csv"]
    for count in (1, 2, 3):
        record, _ = process(write_recording(tmp_path, names[:count]), out, **settings)

    assert (record.status, record.error) == ("ok", None)
    assert_same_tracks(out, tmp_path / "whole")
