"""`skim` in a whole run."""

import json

import pyarrow.csv
import pytest

from spot.annotations import read_annotations
from spot.jobs import make_variants
from spot.jobs.supervision.status import WorkerStatus
from spot.store import milestones
from spot.tracking.states import TRACKED
from spot.video import open_video
from spot.video.frame import FrameMaker
from tests.support.runs import (
    assert_same_tracks,
    interrupt,
    process,
    rows,
    true_boxes,
    write_boxes,
    write_csv,
)
from tests.support.videos import overwrite, write_images, write_video

SKIM = {"variants": make_variants(settings={"skim": True}), "checkpoint_frames": 7}


@pytest.fixture
def clip(tmp_path, manifest):
    """The usual manifest, whose video now has B-frames. Returns the numbers of the disposable frames."""
    with open_video(write_video(tmp_path / "clip.mp4", 40)) as video:
        return [frame.index for frame in video.frames() if frame.disposable]


def filled(out):
    return sorted({row["frame"] for row in rows(out) if row["state"] == "filled"})


def test_disposable_frames_are_not_decoded_and_their_rows_are_filled(
    tmp_path, manifest, out, clip, monkeypatch
):
    plain, _ = process(manifest, tmp_path / "plain")
    undecoded, make = [], FrameMaker.make

    def noting(self, index, time, picture):
        undecoded.extend([index] * (picture is None))
        return make(self, index, time, picture)

    monkeypatch.setattr(FrameMaker, "make", noting)
    record, _ = process(manifest, out, **SKIM)

    late = {index for index in clip if index > 14}
    assert len(late) > 8
    assert late <= set(undecoded) <= set(filled(out)) <= set(clip)
    for table, keys in (("tracks", ("frame", "time", "object_id")), ("configurations", ("frame", "time"))):
        ours, theirs = (
            [[row[key] for key in keys] for row in rows(each, table)] for each in (out, tmp_path / "plain")
        )
        assert ours == theirs
    assert [row["frame"] for row in rows(out, "configurations") if row["score"] is None] == filled(out)
    assert [row["x"] for row in rows(out)] == pytest.approx(
        [box[0] for *_, box in true_boxes(range(40))], abs=3
    )
    assert json.loads(record.scores)[0]["object_counts"]["right_boxes"] == [39, 39]
    assert (record.status, record.progress.certainty) == ("ok", plain.progress.certainty)


def test_a_prompt_or_a_detection_on_a_disposable_frame_is_honoured(tmp_path, out, clip):
    prompted, detected = clip[-3], clip[-6]
    write_boxes(tmp_path / "prompts.csv", [true_boxes([0])[0], true_boxes([prompted])[0]])
    looks = [(frame, *box) for frame, _, box in true_boxes([detected, 39])]
    write_csv(tmp_path / "found.csv", "frame,x,y,width,height", looks)
    manifest = write_csv(
        tmp_path / "m.csv", "video,prompts,detections", [("clip.mp4", "prompts.csv", "found.csv")]
    )
    process(manifest, out, **SKIM)

    by_key = {(row["frame"], row["object_id"]): row for row in rows(out)}
    assert (by_key[prompted, "a"]["state"], by_key[prompted, "a"]["x"]) == ("prompted", 8 + prompted)
    assert (by_key[detected, "detected-1"]["state"], by_key[detected, "detected-1"]["x"]) == (
        "tracked",
        14 + detected,
    )
    frames = [frame for frame, name in by_key if name == "detected-1"]
    assert frames == list(range(frames[0], 40))
    assert {row["state"] for row in rows(out) if row["frame"] == clip[-8]} == {"filled"}


@pytest.mark.parametrize("video", ["clip.mp4", "images"])
def test_a_video_without_such_frames_has_the_rows_that_it_has_without_skim(tmp_path, manifest, out, video):
    write_images(tmp_path / "images", 40)
    manifest = write_csv(tmp_path / "m.csv", "video,prompts", [(video, "clip-prompts.csv")])
    process(manifest, out, **SKIM)
    process(manifest, tmp_path / "plain")
    assert_same_tracks(out, tmp_path / "plain")


@pytest.mark.parametrize("direction", ["forward", "both"])
def test_cores_stops_and_other_variants_change_no_row(tmp_path, manifest, out, clip, direction):
    write_boxes(tmp_path / "clip-prompts.csv", [true_boxes([0])[0], true_boxes([clip[-4]])[1]])
    settings = SKIM | {"variants": make_variants(settings={"skim": True, "direction": direction})}
    _, frames = process(manifest, out, **settings)
    assert len(filled(out)) > 8
    for cores in (2, 8):
        process(manifest, tmp_path / f"cores-{cores}", WorkerStatus(cores), **settings)
        assert_same_tracks(tmp_path / f"cores-{cores}", out)
    for left in (25, 17, 10, 3):  # The parts then end at different places among the B-frames.
        interrupt(manifest, tmp_path / f"stop-{left}", frames - left, **settings)
        process(manifest, tmp_path / f"stop-{left}", **settings)
        assert_same_tracks(tmp_path / f"stop-{left}", out)
    swept = make_variants(settings={"direction": direction}, sweep={"skim": [False, True]})
    process(manifest, tmp_path / "swept", variants=swept)
    skimmed = [row | {"variant": "default"} for row in rows(tmp_path / "swept") if "true" in row["variant"]]
    assert skimmed == rows(out)


def test_a_late_correction_on_a_filled_frame_gives_the_rows_of_a_fresh_run(
    tmp_path, manifest, out, clip, monkeypatch
):
    monkeypatch.setattr(milestones, "LEAST_FRAMES_APART", 10)
    process(manifest, out, **SKIM)
    write_boxes(tmp_path / "clip-prompts.csv", true_boxes([0, filled(out)[-3]]))
    assert process(manifest, out, **SKIM)[1] < 20
    process(manifest, tmp_path / "fresh", **SKIM)
    assert_same_tracks(out, tmp_path / "fresh")


def test_a_damaged_video_is_partial_all_the_same(tmp_path, manifest, out):
    overwrite(write_video(tmp_path / "clip.mkv", 40), 0.7, 0.75)
    manifest = write_csv(tmp_path / "m.csv", "video,prompts", [("clip.mkv", "clip-prompts.csv")])
    (record, _), (plain, _) = process(manifest, out, **SKIM), process(manifest, tmp_path / "plain")
    assert filled(out)
    assert (record.status, record.error) == ("partial", plain.error)
    assert [row["time"] for row in rows(out)] == [row["time"] for row in rows(tmp_path / "plain")]


def test_the_other_commands_take_filled_rows_for_tracked_ones(tmp_path, manifest, out, clip, spot):
    assert spot("run", manifest, "-o", out, "--set", "skim=true") == 0
    assert filled(out)
    assert spot("report", out, "-o", tmp_path / "report.html") == 0
    assert spot("render", out, "clip", "-o", tmp_path / "film.mp4") == 0
    assert spot("measure", out, "-o", tmp_path / "measured.csv") == 0
    assert [row["coverage"] for row in pyarrow.csv.read_csv(tmp_path / "measured.csv").to_pylist()] == [1, 1]
    assert spot("export", out, "--format", "csv", "-o", tmp_path / "native") == 0
    exported = read_annotations(str(tmp_path / "native/clip.csv"), predicted=True)
    assert (exported.problems, exported.state.max()) == ((), TRACKED)
