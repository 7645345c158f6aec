"""What keeps many objects cheap: rest for the calm ones, neighbours in a crowd, and threads."""

import threading

import cv2
import numpy as np
import pytest

from spot import Config
from spot.tracking import Recorder, neighbours, resting
from spot.tracking.engine import Engine
from spot.tracking.model import GLANCE_SIDE, NO_PARENT, PATCH_STRIDE, boxes_of
from tests.support import synthetic
from tests.support.references import compiled, overlap

align_glances = compiled(resting.align_glances)


def texture(seed, size):
    blobs = np.random.default_rng(seed).integers(0, 255, (size[1] // 10, size[0] // 10, 3), np.uint8)
    return cv2.resize(blobs, size, interpolation=cv2.INTER_CUBIC)


def moved(picture, dx, dy):
    shift = np.array([[1, 0, dx], [0, 1, dy]], float)
    return cv2.warpAffine(picture, shift, picture.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def aligned(now, before):
    patch = np.zeros((GLANCE_SIDE, PATCH_STRIDE), np.float32)
    patch[:, :GLANCE_SIDE] = now
    return align_glances(patch.ravel(), before.astype(np.float32).ravel())


@pytest.mark.parametrize("seed", range(5))
def test_two_glances_are_aligned_to_a_tenth_of_a_sample_and_another_picture_is_told_apart(seed):
    picture, other = (texture(seed + k, (40, 40))[..., 0].astype(np.float32) for k in (0, 100))
    shift, middle = np.random.default_rng(seed).uniform(-0.7, 0.7, 2), np.s_[12:28, 12:28]
    *found, change = aligned(moved(picture, *shift)[middle], picture[middle])
    assert found == pytest.approx(shift, abs=0.1)
    assert change < 0.03
    assert aligned(other[middle], picture[middle])[2] > 0.3


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_a_calm_object_rests_in_two_frames_of_three_but_not_through_a_sudden_change(preset):
    picture, engine, rests = texture(0, (240, 180)), Engine(Config.preset(preset)), []
    scene = picture // 4 + 96
    scene[60:110, 80:130] = picture[60:110, 80:130]
    for index in range(38):
        engine.advance(moved(scene, 1.3 * index, 0.4 * index), None if index else {"a": (80, 60, 50, 50)})
        rests.append(engine.work.visibilities["resting"][0])
        assert overlap(boxes_of(engine.work.reports[0]), (80 + 1.3 * index, 60 + 0.4 * index, 50, 50)) > 0.8
    assert sum(rests[-30:]) == 20
    assert engine.work.visibilities["age"][0] % resting.WAKE_EVERY
    scene[50:120, 70:140] = 128
    engine.advance(moved(scene, 1.3 * 38, 0.4 * 38), None)
    assert engine.work.reports["state"][0] > 1


def test_a_crowd_is_joined_among_neighbours_and_followed(monkeypatch):
    monkeypatch.setattr(neighbours, "EACH_SIDE", 4)
    clip = synthetic.formation(objects=24, frames=12, size=(640, 480), occluders=0)
    engine = Engine(Config.preset("fast"))
    for index, frame in enumerate(clip.frames()):
        engine.advance(frame, clip.prompts(index))
    ranks, parents = engine.work.ranking[0].argsort(), engine.work.springs["parent"][:-1]
    joined = np.flatnonzero(parents != NO_PARENT)
    assert len(joined) == 23
    assert abs(ranks[joined] - ranks[parents[joined]]).max() <= 4
    assert overlap(boxes_of(engine.work.reports), clip.boxes[-1]).min() > 0.6


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_the_rows_are_the_same_with_any_number_of_threads(preset):
    clip = synthetic.formation(objects=19, frames=24, size=(480, 360), occluders=3)
    alone, shared = Recorder(Config.preset(preset)), Recorder(Config.preset(preset))
    for index, frame in enumerate(clip.frames()):
        shared.use_threads(1 + index % 3)
        for recorder in (alone, shared):
            recorder.update(index, frame, clip.prompts(index))
    assert any(thread.name.startswith("spot-tracking") for thread in threading.enumerate())
    expected, rows = alone.take(final=True), shared.take(final=True)
    assert (expected.state > 1).any()
    for name in ("boxes", "confidence", "state", "spring_ends"):
        np.testing.assert_array_equal(getattr(rows, name), getattr(expected, name))
