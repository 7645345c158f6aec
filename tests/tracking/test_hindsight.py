"""What later frames and prompts mend in earlier rows, by smoothing alone and by a backward pass."""

import cv2
import numpy as np
import pytest

from spot import Config
from spot.tracking import Recorder, backward
from spot.tracking.model import REPORT
from spot.tracking.states import LOST, OCCLUDED, TRACKED
from tests.support import synthetic
from tests.support.following import follow, replay_of
from tests.support.references import overlap


def test_hindsight_mends_a_gap_from_its_far_end():
    sprite = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 6), np.uint8), (40, 40))
    # The object stands still, fades away, and comes back a little to the right.
    places = np.interp(np.arange(50), [15, 35], [60, 80]).round().astype(int)
    contrasts = np.interp(np.arange(50), [10, 16, 34, 35], [1, 0, 0, 1]) ** 3
    errors = []
    for hindsight in (False, True):
        recorder = Recorder(Config(hindsight=hindsight))
        for index, (x, contrast) in enumerate(zip(places, contrasts, strict=True)):
            frame = np.full((120, 200), 128, np.uint8)
            frame[40:80, x : x + 40] = 128 + contrast * (sprite - 128.0)
            recorder.update(index, frame, None if index else {"a": (60, 40, 40, 40)})
        rows = recorder.take(final=True)
        assert (rows.state[16:35] == OCCLUDED).all()
        errors.append(abs(rows.boxes[:, 0] - places).max())
    assert errors[0] > 15
    assert errors[1] < 5


def test_a_correction_is_kept_exactly_and_mends_the_frames_before_it():
    clip = synthetic.resizing(frames=41)
    prompts = {frame: dict(zip(clip.object_ids, clip.boxes[frame], strict=True)) for frame in (0, 40)}
    live, late = (follow(clip, Config(size="fixed", hindsight=on), prompts) for on in (False, True))
    np.testing.assert_array_equal(late.boxes[[0, 40]], clip.boxes[[0, 40]])
    assert live.overlap[39].max() < 0.7
    assert late.overlap.min() > 0.65


def test_without_pixels_a_correction_to_quite_another_place_leaves_the_earlier_frames_alone():
    clip = synthetic.crossing(frames=100)
    name = clip.object_ids[2]
    result = follow(
        clip, Config(), {0: {name: clip.boxes[0, 2]}, 99: {name: clip.boxes[99, 0]}}, replay=False
    )
    assert result.overlap[:99, 2].min() > 0.8


def with_two_prompts(corners, replay=replay_of, preset="default"):
    """A sprite at each of `corners`, or another scene where one is None; prompted on frames 0 and 50."""
    sprite = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 6), np.uint8), (40, 40))
    frames = [np.full((240, 320), 128 if corner else 30, np.uint8) for corner in corners]
    recorder = Recorder(Config.preset(preset), replay(frames.__getitem__))
    for index, (corner, frame) in enumerate(zip(corners, frames, strict=True)):
        if corner:
            frame[corner[1] : corner[1] + 40, corner[0] : corner[0] + 40] = sprite
        recorder.update(index, frame, {"a": (*corner, 40, 40)} if index in (0, 50) else None)
    return recorder.take(final=True)


JUMP = [(20 + index, 60) if index < 40 else (190 + index, 150) for index in range(60)]


@pytest.mark.parametrize("replay", [lambda _: None, lambda _: lambda *_: iter(())], ids=["none", "empty"])
def test_a_prompt_after_a_jump_leaves_the_right_frames_before_it_alone(replay):
    assert overlap(with_two_prompts(JUMP, replay).boxes[:40], [(*xy, 40, 40) for xy in JUMP[:40]]).min() > 0.8


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_a_backward_pass_mends_the_frames_between_a_jump_and_its_correction(preset):
    rows = with_two_prompts(JUMP, preset=preset)
    assert overlap(rows.boxes, [(*xy, 40, 40) for xy in JUMP]).min() > 0.8
    assert (rows.state <= TRACKED).all()
    assert rows.confidence[40:50].min() > 0.5


def test_a_calm_video_with_one_prompt_is_never_read_again():
    clip, asked = synthetic.formation(objects=3, frames=40, occluders=0), []
    recorder = Recorder(Config(), lambda *stretch: asked.append(stretch) or iter(()))
    for index, frame in enumerate(clip.frames()):
        recorder.update(index, frame, clip.prompts(index))
    assert not asked
    assert not recorder.is_searching
    recorder.update(40, frame, {clip.object_ids[0]: clip.boxes[-1, 0]})
    assert asked == [(0, 40)]


def test_no_box_is_invented_for_a_cutaway_between_close_prompts():
    rows = with_two_prompts([None if 15 <= index < 48 else (20 + 2 * index, 90) for index in range(60)])
    assert (rows.state[26:48] == LOST).all()
    assert np.isnan(rows.boxes[26:48]).all()


def test_without_pixels_a_slip_takes_the_confidence_of_the_frames_before_the_correction():
    clip = synthetic.crossing(frames=40)
    name = clip.object_ids[2]
    result = follow(
        clip, Config(), {0: {name: clip.boxes[0, 2]}, 39: {name: clip.boxes[39, 0]}}, replay=False
    )
    assert result.overlap[:39, 2].min() > 0.8
    assert result.confidence[38, 2] < 0.1 < 0.7 < result.confidence[1, 2]


def test_closing_a_gap_moves_none_of_the_boxes_that_the_backward_pass_has_seen():
    def path(places, states):
        reports = np.zeros(len(places), REPORT)
        reports["x"], reports["state"], reports["width"], reports["height"] = places, states, 20, 20
        reports["confidence"] = reports["live_confidence"] = np.where(reports["state"] == TRACKED, 0.9, 0.1)
        return reports

    span = path([0] * 6 + [40], [TRACKED, *[OCCLUDED] * 5, TRACKED])
    backward.merge(span, path([40] * 3, [TRACKED] * 3))
    assert span["x"] == pytest.approx([0, 10, 20, 30, 40, 40, 40])


def test_hindsight_does_not_reach_across_a_stop():
    clip = synthetic.resizing(frames=30)
    name = clip.object_ids[0]
    prompts = {0: {name: clip.boxes[0, 0]}, 20: {name: None}, 21: {name: clip.boxes[21, 1]}}
    live, late = (follow(clip, Config(hindsight=on), prompts) for on in (False, True))
    np.testing.assert_array_equal(late.boxes, live.boxes)


@pytest.mark.parametrize("box", [(40, 40, 24, 24), (-10, -10, 24, 24)])
def test_the_same_prompt_on_a_repeated_frame_casts_no_doubt(box):
    frame, recorder = synthetic.crossing().frame(0), Recorder(Config())
    for index in range(6):
        recorder.update(index, frame, {"a": box} if index in (0, 5) else None)
    rows = recorder.take(final=True)
    np.testing.assert_allclose(rows.boxes, [box] * 6, atol=1e-3)
    assert rows.confidence.min() > 0.7


def test_a_backward_pass_takes_no_other_objects_place():
    rng = np.random.default_rng(0)
    sprite, frames = cv2.resize(rng.integers(0, 256, (6, 6), np.uint8), (24, 24)), []
    for index in range(43):
        frames.append(rng.normal(128, 2, (120, 200)).astype(np.uint8))
        for x in (60,) if 10 <= index < 40 else (60, 86):
            frames[-1][50:74, x : x + 24] = sprite
    prompts = {0: {"a": (60, 50, 24, 24), "b": (86, 50, 24, 24)}, 41: {"b": (86, 50, 24, 24)}}
    recorder = Recorder(Config(), replay_of(frames.__getitem__))
    for index, frame in enumerate(frames):
        recorder.update(index, frame, prompts.get(index))
    rows = recorder.take(final=True)
    assert (rows.state[rows.object_index == 1][10:40] >= OCCLUDED).all()


@pytest.mark.parametrize(("is_there", "long_gap", "reach"), [(False, 8, 4), (True, 8, 16), (True, 12, 4)])
def test_beyond_the_held_frames_a_pass_goes_on_only_to_fill_a_long_gap(
    monkeypatch, is_there, long_gap, reach
):
    monkeypatch.setattr(backward, "HELD_PIXELS", 4 * 120 * 200)
    monkeypatch.setattr(backward, "LONG_GAP", long_gap)
    rng, asked = np.random.default_rng(0), []
    sprite = cv2.resize(rng.integers(0, 256, (6, 6), np.uint8), (40, 40))
    empty = rng.integers(120, 136, (40, 120, 200), np.uint8)
    whole = empty.copy()
    whole[:, 40:80, 60:100] = sprite
    forward = np.concatenate([whole[:15], empty[15:29], whole[29:]])
    recorder = Recorder(
        Config(), replay_of(lambda at: asked.append(at) or (whole if is_there else forward)[at])
    )
    for index, frame in enumerate(forward):
        recorder.update(index, frame, None if index else {"a": (60, 40, 40, 40)})
    assert len(asked) == pytest.approx(reach, rel=0.2)
    assert (recorder.take(final=True).state[15:29] == (TRACKED if is_there else LOST)).any()


def test_an_ending_counts_outcomes_in_a_row_and_waits_for_its_least():
    def length(outcomes, **bounds):
        ending = backward.Ending({"missed": 2, "differs": 3}, **bounds)
        return next(
            count for count, outcome in enumerate(outcomes, 1) if ending.count(outcome) or ending.has_come
        )

    outcomes = ["missed", "differs", "differs", "missed", "missed", *["differs"] * 9]
    assert [length(outcomes), length(outcomes, least=6), length(outcomes, most=3)] == [5, 8, 3]


def test_a_recorder_goes_on_after_its_replay_has_failed():
    clip, recorder = synthetic.crossing(), Recorder(Config(), lambda start, stop: (1 / 0 for _ in "a"))
    for index in range(5):
        recorder.update(index, clip.frame(index), clip.prompts(index))
    with pytest.raises(ZeroDivisionError) as kept:
        recorder.update(5, clip.frame(5), {clip.object_ids[0]: clip.boxes[5, 0]})
    recorder.update(6, clip.frame(6))
    assert kept.traceback
    assert len(recorder.take(final=True).frame) == 7 * 3
