"""The camera's motion, cuts, repeated frames, and frames that come at any pace."""

import cv2
import numpy as np
import pytest

from spot import Config, InputError, Tracker
from spot.tracking import motion as motions
from spot.tracking.clock import Clock
from spot.tracking.engine import Engine
from spot.tracking.model import Box, Motion, Scene, Visibility
from spot.tracking.states import TRACKED
from spot.tracking.workspace import setups_for
from tests.support import synthetic
from tests.support.references import compiled, overlap, record


def landscape(seed, width=900, height=700):
    rng = np.random.default_rng(seed)
    layers = [cv2.resize(rng.normal(0, 25, (side, side)), (width, height)) for side in (8, 24, 70)]
    return (128 + sum(layers)).clip(0, 255).astype(np.uint8)


def scene_after(*frames):
    engine = Engine(Config.preset("fast"))
    for index, frame in enumerate(frames):
        engine.advance(frame, None if index else {"a": (300, 200, 40, 40)})
    return engine.work.scenes[0]


@pytest.mark.parametrize("seed", range(6))
def test_a_shift_of_the_picture_is_measured_to_a_quarter_of_a_sample(seed):
    ground, (x, y) = landscape(seed), np.random.default_rng(seed).integers(-90, 90, 2) // (1 + seed % 3) ** 2
    scene = scene_after(ground[110:590, 130:770], ground[110 - y : 590 - y, 130 - x : 770 - x])
    np.testing.assert_allclose([scene["shift_x"], scene["shift_y"]], [x, y], atol=1.9)
    assert not scene["cut"]


def test_a_moving_object_and_noise_move_no_camera_but_another_scene_is_a_cut():
    ground = landscape(0, 640, 480)
    frames = [(ground + np.random.default_rng(k).normal(0, 4, ground.shape)).clip(0, 255) for k in (0, 1)]
    frames[0][100:200, 100:160], frames[1][100:200, 120:180] = 0, 0
    still = scene_after(*np.uint8(frames))
    assert (still["shift_x"], still["shift_y"], still["cut"]) == (0, 0, False)
    assert scene_after(ground, landscape(1, 640, 480))["cut"]


@pytest.mark.parametrize("settings", [{}, {"springs": "fixed"}, {"structure": "none"}, {"size": "follow"}])
def test_look_alikes_are_followed_through_a_jolt_that_is_larger_than_their_spacing(settings):
    clip = synthetic.formation(objects=4, frames=1, occluders=0, object_height=24)
    tracker, jolt = Tracker(Config(**settings)), round(1.75 * clip.boxes[0, :, 3].min())
    for index in range(10):
        tracker.update(clip.frame(0), None if index else clip.prompts(0))
    boxes = [each.box for each in tracker.update(np.roll(clip.frame(0), jolt, axis=0)).values()]
    assert overlap(boxes, clip.boxes[0] + (0, jolt, 0, 0)).min() > 0.6


def followed(clip, frames, preset="default", seconds=lambda frame: None):
    tracker = Tracker(Config.preset(preset))
    return [
        tracker.update(clip.frame(frame), None if index else clip.prompts(0), seconds=seconds(frame))
        for index, frame in enumerate(frames)
    ]


def boxes_of(estimates):
    return np.array([[each.box or [np.nan] * 4 for each in frame.values()] for frame in estimates])


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_frames_that_are_shown_four_times_give_the_boxes_of_frames_shown_once(preset):
    clip = synthetic.formation(objects=3, frames=40, size=(240, 180), occluders=1)
    once, repeated = (followed(clip, np.arange(40).repeat(times), preset) for times in (1, 4))
    np.testing.assert_allclose(boxes_of(repeated), boxes_of(once).repeat(4, axis=0), atol=3)
    assert {each.state for each in repeated[1].values()} == {"tracked"}


def test_small_slips_under_cover_do_not_undo_what_large_jolts_have_taught_of_the_camera():
    setup, filter_step = setups_for(Config())[0], compiled(motions._filter)
    motion, box = record(Motion, coupling=1), record(Box, width=40, height=40)
    for jerk, slip in ((38, 0), (-3, 3), (4, -2), (-2, 2), (2, -2)):
        box["y"] = slip
        scene, seen = record(Scene, jerk_y=jerk, time_step=1), record(Visibility, state=TRACKED)
        filter_step(setup, scene, box, motion, seen, 1.0, 4.0)
    assert motion["coupling"] > 0.95


def test_an_object_too_small_for_the_thumbnail_is_not_taken_for_a_repeat():
    ground, tracker = landscape(0, 1920, 1080) // 4 + 64, Tracker()
    for x in range(961, 968):
        frame = ground.copy()
        frame[541:547, x : x + 6] = 255
        box = tracker.update(frame, {"a": (x, 541, 6, 6)} if x == 961 else None)["a"].box
        assert box[0] + box[2] / 2 == pytest.approx(x + 3, abs=0.8)


SPRITE = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 6), np.uint8), (30, 30))


@pytest.mark.parametrize(("rate", "state"), [(240, "occluded"), (30, "lost")])
def test_an_occlusion_lasts_by_the_clock(rate, state):
    tracker, noises = Tracker(), np.random.default_rng(0).normal(0, 2, (2, 120, 200))
    for index in range(240):
        frame = 128 + noises[index % 2]
        frame[40:70, 60:90] += np.interp(index, [10, 50], [1, 0]) ** 3 * (SPRITE - 128.0)
        prompts = None if index else {"a": (60, 40, 30, 30)}
        estimate = tracker.update(frame.clip(0, 255).astype(np.uint8), prompts, seconds=index / rate)["a"]
    assert estimate.state == state


def test_look_alikes_are_told_apart_by_their_speed_across_dropped_frames():
    errors, ground = [], landscape(0, 640, 120)
    ground[30:80] = 128
    for has_times in (True, False):
        tracker = Tracker()
        for frame in [*range(30), 34]:
            picture, x = ground.copy(), 60 + 12 * frame
            picture[40:70, x : x + 30] = picture[40:70, x - 44 : x - 14] = SPRITE
            prompts, seconds = None if frame else {"a": (x, 40, 30, 30)}, frame / 25 if has_times else None
            box = tracker.update(picture, prompts, seconds=seconds)["a"].box
        errors.append(abs(box[0] - x))
    assert errors[0] < 3 < 30 < errors[1]


def test_rounded_times_give_even_steps_and_a_long_gap_a_bounded_one():
    clock, steps = Clock(), []
    for seconds in (0, 0.033, 0.067, 0.1, 3600, 3600.033, 3600.033):
        clock.advance(seconds)
        steps.append(clock.take())
    assert steps == pytest.approx([1, 1, 1, 1, 8, 0.99, 0.99])


@pytest.mark.parametrize("interval", [0.2, 10, 3600])
def test_a_time_lapse_is_tracked_as_evenly_spaced_frames_are(interval):
    clip = synthetic.crossing(frames=30, size=(240, 180))
    timed = followed(clip, range(12), seconds=lambda frame: np.float32(interval * frame))
    np.testing.assert_allclose(boxes_of(timed), boxes_of(followed(clip, range(12))), atol=1)


@pytest.mark.parametrize("seconds", [float("nan"), float("inf"), "1.5"])
def test_a_time_that_is_no_number_is_refused_and_changes_nothing(seconds):
    tracker, frame = Tracker(), landscape(0, 160, 120)
    tracker.update(frame, {"a": (50, 50, 30, 30)}, seconds=np.float32(0))
    before = tracker.state()
    with pytest.raises(InputError, match="finite number of seconds"):
        tracker.update(frame * 0, seconds=seconds)
    assert all(np.array_equal(array, before[name]) for name, array in tracker.state().items())


def test_one_black_frame_costs_no_object_more_than_that_frame():
    clip = synthetic.formation(objects=12, frames=9, occluders=0, shake=0)
    for black in (5, 6, 7):
        tracker = Tracker()
        for index in range(black + 2):
            estimates = tracker.update(clip.frame(index) * (index != black), clip.prompts(index))
        assert {each.state for each in estimates.values()} == {"tracked"}


def test_an_object_that_vanishes_from_a_still_picture_is_lost_as_soon_as_from_a_noisy_one():
    tracker, ground = Tracker(), landscape(0, 320, 240)
    shown = ground.copy()
    shown[100:130, 100:130] = SPRITE
    tracker.update(shown, {"a": (100, 100, 30, 30)})
    assert [tracker.update(ground)["a"].state for _ in range(90)][-1] == "lost"
