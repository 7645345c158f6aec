"""The table `review`, on tracks that are written by hand so that its rows are known."""

import numpy as np
import pytest

from spot.jobs import make_variants, review
from spot.jobs.review import spans
from spot.store.output import Output
from spot.tables import read_table
from tests.support import synthetic
from tests.support.outputs import still_boxes, track_rows
from tests.support.runs import process, write_csv

SIZE = (640, 360)


def places(boxes, confidence=0.98, state="tracked", part_rows=10**9, **options):
    rows = track_rows("a", boxes, confidence=confidence, state=state)
    parts = (rows.slice(start, part_rows) for start in range(0, len(rows), part_rows))
    return review.find_places(parts, SIZE, boxes.shape[1], **options)


def test_a_short_sure_track_has_no_place_and_a_long_one_has():
    assert places(still_boxes(100, 3), reach_back=256) == []
    best = places(still_boxes(1000), reach_back=256)[0]
    assert best.reason == "unchecked" and 400 < best.frame < 950


def test_a_lost_object_is_asked_for_after_what_hid_it_has_passed():
    boxes = still_boxes(200, 2)
    boxes[50:, 1] = np.nan
    best = places(boxes)[0]
    assert (best.object_id, best.reason, best.last_frame) == ("o1", "lost", 199)
    assert 60 < best.frame < 110 and best.sure_frame < 50 and 40 < best.gain < 150


def test_a_crossing_is_looked_at_once_the_two_are_apart_beside_a_view_from_before():
    boxes = still_boxes(200, 3)
    boxes[:, 0, 0] = np.clip(np.arange(200), 20, 140)
    boxes[:, 2, 1] = 250
    found = places(boxes, reach_back=256)
    assert {(place.object_id, place.reason) for place in found[:2]} == {
        ("o0", "crossing"),
        ("o1", "crossing"),
    }
    assert all(place.frame >= 110 and place.sure_frame < 60 for place in found[:2])


def test_a_cut_is_named():
    confidence = np.full((150, 3), 0.98)
    confidence[50:53] = 0.1
    found = places(still_boxes(150, 3), confidence)
    assert [place.reason for place in found[:3]] == ["cut"] * 3 and min(
        place.frame for place in found[:3]
    ) > 52


def test_an_object_that_has_left_is_one_low_place():
    boxes = still_boxes(400, 2)
    boxes[:, 0, 0] = np.maximum(50 - np.arange(400), 0)
    boxes[60:] = np.nan
    found = places(boxes)
    (left,) = (place for place in found if place.object_id == "o0")
    assert (left.reason, left.frame, left.last_frame) == ("left", 60, 399) and found[0].gain > 2 * left.gain


def test_what_was_found_again_after_leaving_is_taken_for_another_object():
    boxes = still_boxes(600, 12)
    boxes[:60, 0, 0] = np.maximum(50 - np.arange(60), 0)
    boxes[60:200, 0] = np.nan
    (left,) = (place for place in places(boxes) if place.object_id == "o0")
    assert (left.reason, left.frame, left.last_frame) == ("left", 60, 599)


def test_rows_before_the_first_prompt_mirror_those_after_it_at_half_the_gain():
    confidence = np.full((200, 1), 0.98)
    confidence[60:] = 0.3
    rows = track_rows("a", still_boxes(200), confidence=confidence)
    mirrored = rows.take(np.arange(200)[::-1])
    mirrored = mirrored.set_column(rows.schema.get_field_index("frame"), "frame", rows["frame"])
    after, before = (review.find_places([each], SIZE, 1, reach_back=256)[0] for each in (rows, mirrored))
    assert (before.reason, before.frame, before.sure_frame) == (
        "earlier",
        199 - after.frame,
        199 - after.sure_frame,
    )
    assert before.gain == pytest.approx(after.gain / 2, abs=0.1)


def test_an_object_from_detections_is_followed_forwards_up_to_its_first_correction():
    confidence = np.full((200, 1), 0.98)
    confidence[60:] = 0.3
    rows = track_rows("a", still_boxes(200), ids=["detected-1"], confidence=confidence).slice(1)
    best = review.find_places([rows], SIZE, 1)[0]
    assert best.reason == "doubt" and best.sure_frame < 60 < best.frame


def test_an_object_that_is_often_hidden_at_the_edge_of_a_long_video_has_not_left():
    boxes, confidence = still_boxes(20_000), np.full((20_000, 1), 0.98)
    boxes[..., 0], confidence[np.arange(20_000) % 200 > 179] = 0, 0.2
    confidence[-20:] = 0.98
    found = places(boxes, confidence)
    assert max(place.frame for place in found) > 16_000 and "left" not in {place.reason for place in found}


def test_a_prompt_settles_its_place():
    confidence, state = np.full((120, 1), 0.98), np.full((120, 1), "tracked", object)
    confidence[60:] = 0.3
    (best, *_) = places(still_boxes(120), confidence, state)
    state[best.frame], confidence[best.frame :] = "prompted", 0.98
    assert sum(place.gain for place in places(still_boxes(120), confidence, state)) < best.gain / 3


@pytest.mark.parametrize("seed", range(6))
def test_any_tracks_give_sound_rows_however_they_are_cut_into_parts(monkeypatch, seed):
    monkeypatch.setattr(spans, "_WINDOW_FRAMES", 256)
    random = np.random.default_rng(seed)
    boxes = still_boxes(700, 4) + random.normal(0, 3, (700, 4, 4)).cumsum(axis=0) * [1, 1, 0, 0]
    state = (
        random.choice(["tracked", "occluded", "lost"], (35, 4), p=[0.7, 0.2, 0.1])
        .repeat(20, 0)
        .astype(object)
    )
    state[0], state[random.random((700, 4)) < 0.005] = "prompted", "prompted"
    boxes[state == "lost"] = np.nan
    tracks = boxes, np.where(state == "prompted", 1, random.uniform(0.4, 1, (700, 4))), state
    found = places(*tracks, reach_back=seed % 2 * 256)
    assert found and found == places(*tracks, part_rows=52, reach_back=seed % 2 * 256)
    assert [place.gain for place in found] == sorted((place.gain for place in found), reverse=True)
    for place in found:
        own = state[:, int(place.object_id[1])]
        assert place.first_frame <= place.frame <= place.last_frame < 700 and place.gain <= 700
        assert own[place.frame] != "prompted" and own[place.sure_frame] in ("prompted", "tracked")


def test_a_run_writes_the_table(tmp_path):
    clip = synthetic.scene_cut()
    clip.write_video(tmp_path / "a.mp4")
    clip.write_truth(tmp_path / "a.csv")
    manifest = write_csv(tmp_path / "m.csv", "video,truth", [("a.mp4", "a.csv")])
    record, _ = process(manifest, tmp_path / "out", variants=make_variants(repeats=2), checkpoint_frames=30)
    Output(tmp_path / "out").publish([record], {"default": {}})
    rows = read_table(tmp_path / "out", "review").to_pylist()
    assert {(row["video_id"], row["variant"], row["seed"]) for row in rows} == {("a", "default", 0)}
    best = rows[0]
    assert best["reason"] == "cut" and best["sure_frame"] < 20 and clip.visibility[best["frame"]].all()
