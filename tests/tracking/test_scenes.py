"""Scenes in which the prompt alone does not describe the object, or its size and step are unusual."""

import cv2
import numpy as np
import pytest

from spot import Config, Tracker
from spot.tracking.engine import Engine
from tests.support.references import overlap

WIDTH, HEIGHT = 320, 240


def scenery(rng, width, height):
    """A greenish ground, and a reddish object with a few patches on it."""
    ground = cv2.resize(
        rng.normal(0, 14, (24, 32, 1)) + rng.normal((90, 130, 100), 4, (24, 32, 3)), (WIDTH, HEIGHT)
    )
    sprite = np.full((height, width, 3), (40, 60, 200), np.uint8)
    for x, y in rng.uniform(0.1, 0.7, (6, 2)) * (width, height):
        sprite[int(y) : int(y + height / 4), int(x) : int(x + width / 4)] = rng.integers(0, 256, 3)
    return ground, sprite


def followed(seed, size, corners, preset="default", camera=lambda index, frame: frame):
    """Each frame's overlap with the part of the object that is in the picture, and the estimates."""
    rng, tracker, overlaps, estimates = np.random.default_rng(seed), Tracker(Config.preset(preset)), [], []
    ground, sprite = scenery(rng, *size)
    noise = rng.normal(0, 2, (7, HEIGHT, WIDTH, 1))
    grounds = (ground + noise).astype(np.uint8)
    for index, (x, y) in enumerate(np.round(corners).astype(int).tolist()):
        frame = grounds[index % 7].copy()
        (left, top), (right, bottom) = np.clip([(x, y), np.add((x, y), size)], 0, (WIDTH, HEIGHT)).tolist()
        frame[top:bottom, left:right] = sprite[top - y : bottom - y, left - x : right - x]
        box = left, top, right - left, bottom - top
        estimates.append(tracker.update(camera(index, frame), None if index else {"a": box})["a"])
        overlaps.append(overlap(estimates[-1].box or [np.nan] * 4, box))
    return np.array(overlaps), estimates


def dissolved(frame, share):
    """Into a blue scene, with a pink thing in its middle."""
    other, share = np.full_like(frame, (200, 120, 60)), min(max(share, 0), 1)
    cv2.ellipse(other, (160, 120), (20, 14), 30, 0, 360, (150, 160, 255), -1)
    return cv2.addWeighted(frame, 1 - share, other, share, 0)


def circling(frames):
    angles = np.arange(frames) / 25
    return np.c_[140 + 70 * np.sin(angles), 100 + 50 * np.sin(1.7 * angles)]


def test_a_small_rigid_object_keeps_its_size_for_thousands_of_frames():
    assert followed(0, (24, 24), circling(3000))[0][-200:].min() > 0.7


@pytest.mark.parametrize("preset", ["default", "fast"])
@pytest.mark.parametrize(
    ("start", "step"),
    [((130, 222), (0.3, -2)), ((130, -42), (0, 2)), ((-30, 90), (2, 0)), ((306, 90), (-2, 0.3))],
)
def test_a_box_grows_with_an_object_that_comes_in_at_any_border(start, step, preset):
    overlaps, estimates = followed(1, (44, 60), start + np.outer(range(60), step), preset)
    assert (overlaps >= 0.5).mean() >= 0.9
    assert overlaps[-1] > 0.7
    assert {estimate.state for estimate in estimates[1:]} == {"tracked"}


def test_a_whole_object_that_only_touches_the_border_does_not_grow():
    assert followed(1, (44, 60), np.outer(range(60), (0, -2)) + np.array([130, 180]))[0].min() > 0.8


@pytest.mark.parametrize("preset", ["default", "fast"])
@pytest.mark.parametrize("seed", range(3))
def test_an_object_is_kept_when_the_camera_turns_to_gray_and_back(seed, preset):
    def camera(index, frame):
        return cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) // 4 * 3 if 30 <= index < 70 else frame

    assert (followed(seed, (40, 30), circling(110), preset, camera)[0] >= 0.5).mean() >= 0.9


def test_a_cut_to_another_scene_is_not_taken_for_a_change_of_colours():
    other = np.ascontiguousarray(scenery(np.random.default_rng(5), 8, 8)[0].astype(np.uint8)[..., [1, 0, 0]])
    estimates = followed(
        0, (40, 30), circling(50), camera=lambda index, frame: frame if index < 20 else other
    )[1]
    assert {estimate.state for estimate in estimates[20:]} <= {"occluded", "lost"}


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_an_object_is_not_followed_through_a_dissolve_and_is_found_when_its_scene_is_back(preset):
    def camera(index, frame):
        return dissolved(frame, (index - 20) / 40 if index < 100 else 0)

    still = np.tile([[140, 105]], (140, 1))
    overlaps, estimates = followed(0, (40, 30), still, preset, camera)
    assert {estimate.state for estimate in estimates[60:100]} <= {"occluded", "lost"}
    assert overlaps[-10:].min() > 0.6


def test_learning_afresh_in_a_new_light_leaves_the_scene_unsteady():
    (ground, sprite), engine = scenery(np.random.default_rng(0), 40, 30), Engine(Config())
    ground[105:135, 140:180], box = sprite, {"a": (140, 105, 40, 30)}
    engine.advance(frame := ground.astype(np.uint8), box)
    engine.advance(frame + 1, None)
    assert not engine.work.scenes["unsteady_until"][0]
    engine.advance(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), None)
    assert engine.work.visibilities["age"][0] == 0
    assert engine.work.scenes["unsteady_until"][0] > engine.work.scenes["ticks"][0]


def test_prompts_for_another_object_do_not_hide_a_dissolve():
    (ground, sprite), tracker = scenery(np.random.default_rng(0), 40, 30), Tracker()
    ground[105:135, 140:180] = sprite
    for index in range(70):
        frame = dissolved(ground.astype(np.uint8), (index - 20) / 40)
        frame[10:40, 10:50] = np.roll(sprite, index % 2, axis=0)
        prompts = {"a": (140, 105, 40, 30)} if index == 0 else {}
        estimates = tracker.update(frame, prompts | ({} if index % 5 else {"b": (10, 10, 40, 30)}))
    assert estimates["a"].state in ("occluded", "lost")


@pytest.mark.parametrize("preset", ["default", "fast"])
@pytest.mark.parametrize("gains", [(1, 0.5, 0.5, 0.5), (1, 0, 0, 1)], ids=["dimmed", "through black"])
def test_an_object_outlasts_a_fading_light(preset, gains):
    def camera(index, frame):
        return cv2.convertScaleAbs(frame, alpha=np.interp(index, [30, 45, 50, 65], gains))

    overlaps, estimates = followed(1, (40, 30), circling(130), preset, camera)
    assert overlaps[-30:].min() >= 0.5
    assert {estimate.state for estimate in estimates[-30:]} == {"tracked"}


def test_a_small_ball_is_followed_at_twice_its_size_a_frame():
    phases = np.arange(55) % 24
    corners = np.c_[20 + 5 * np.arange(55), 226 - 16.8 * phases + 0.7 * phases**2]
    assert (followed(2, (8, 8), corners)[0] >= 0.5).mean() >= 0.9


def test_twins_keep_their_places_when_the_camera_turns_to_gray():
    ground, sprite = scenery(np.random.default_rng(0), 40, 30)
    tracker = Tracker()
    for index in range(40):
        frame, boxes = ground.astype(np.uint8), [(60 + index + 48 * k, 100, 40, 30) for k in range(2)]
        for x, y, width, height in boxes:
            frame[y : y + height, x : x + width] = sprite
        frame = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) // 4 * 3 if index >= 20 else frame
        estimates = tracker.update(frame, None if index else dict(enumerate(boxes)))
    assert overlap([each.box for each in estimates.values()], boxes).min() > 0.6
