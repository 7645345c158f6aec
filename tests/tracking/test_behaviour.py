"""What the tracker does in generated scenes that each pose one difficulty."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from spot import Config, Tracker
from spot.annotations import read_annotations
from spot.tracking import Recorder
from spot.tracking.states import LOST, OCCLUDED, PROMPTED, TRACKED
from spot.video import open_video
from tests.support import synthetic
from tests.support.following import NOT_STARTED, follow
from tests.support.references import overlap


@pytest.mark.parametrize("seed", range(3))
def test_look_alikes_keep_their_identities_when_they_cross(seed):
    assert follow(synthetic.crossing(seed=seed)).overlap[-15:].min() > 0.6


def test_an_object_that_leaves_is_lost_drags_nobody_and_is_found_again():
    clip = synthetic.leave_and_return()
    result, gone = follow(clip), np.isnan(clip.truth[:, 2, 0])
    assert (result.state[gone, 2] >= OCCLUDED).all()
    gone = np.flatnonzero(gone)[5:]
    assert (result.state[gone, 2] == LOST).all()
    assert np.isnan(result.boxes[gone, 2]).all()
    assert (result.confidence[gone, 2] == 0).all()
    assert result.overlap[:, :2].min() > 0.8
    assert result.overlap[-10:, 2].min() > 0.6


def test_a_late_object_has_no_earlier_rows_and_disturbs_nobody():
    clip = synthetic.late_entry()
    result, entry = follow(clip), clip.first_frames[2]
    assert (result.state[:entry, 2] == NOT_STARTED).all()
    assert result.state[entry, 2] == PROMPTED
    assert result.overlap[entry:].min() > 0.75


def test_black_frames_and_a_cut_hide_every_object_until_it_is_back():
    result = follow(synthetic.scene_cut())
    for hidden in (slice(20, 40), slice(60, 80)):
        assert (result.state[hidden] >= OCCLUDED).all()
        assert (result.state[hidden][-5:] == LOST).all()
    for back in (slice(50, 60), slice(90, 100)):
        assert (result.state[back] == TRACKED).all()
        assert result.overlap[back].min() > 0.7


def test_a_long_darkness_turns_occluded_into_lost_and_changes_no_size():
    clip, tracker = synthetic.formation(objects=3, frames=10, shake=0, occluders=0), Tracker()
    for index, frame in enumerate(clip.frames()):
        tracker.update(frame, clip.prompts(index))
    states = [tracker.update(frame * 0)[clip.object_ids[0]].state for _ in range(200)]
    assert list(dict.fromkeys(states)) == ["occluded", "lost"]
    for _ in range(60):
        estimates = tracker.update(frame)
    assert overlap([estimate.box for estimate in estimates.values()], clip.boxes[-1]).min() > 0.8


def test_a_hidden_object_is_carried_by_its_companions_through_shake():
    clip = synthetic.formation(objects=6, frames=120, seed=11)
    hidden = clip.visibility < 0.1
    joint, loose = (follow(clip, Config(structure=name, hindsight=False)) for name in ("mst", "none"))
    assert (joint.state[hidden] >= OCCLUDED).mean() > 0.9
    assert joint.overlap[hidden].mean() > max(0.45, loose.overlap[hidden].mean() + 0.3)


def test_springs_grow_stiff_between_objects_that_move_together_and_stay_slack_to_a_stranger():
    rng, recorder = np.random.default_rng(0), Recorder(Config())
    sprites = [cv2.resize(rng.integers(0, 256, (6, 6), np.uint8), (30, 30)) for _ in range(3)]
    for index in range(40):
        shared, own = rng.integers(-7, 8, (2, 2))
        corners, frame = (
            np.add([(30, 40), (110, 40), (190, 40)], [shared, own, shared]),
            np.full((120, 260), 90, np.uint8),
        )
        for (x, y), sprite in zip(corners, sprites, strict=True):
            frame[y : y + 30, x : x + 30] = sprite
        recorder.update(index, frame, None if index else {k: (*corners[k], 30, 30) for k in range(3)})
    rows = recorder.take(final=True)
    last = slice(rows.spring_offsets[-2], None)
    springs = dict(
        zip(map(frozenset, rows.spring_ends[last].tolist()), rows.spring_stiffness[last], strict=True)
    )
    assert springs.pop(frozenset((0, 2))) > 10 * max(springs.values(), default=0)


def test_boxes_follow_growth_shrinking_and_widening():
    clip = synthetic.resizing()
    followed, fixed = (follow(clip, Config(size=size)).overlap[-1] for size in ("follow", "fixed"))
    assert followed.min() > 0.68
    assert (followed > fixed + 0.05).all()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_pyramid_follows_a_zoom(preset):
    clip, tracker = (
        synthetic.formation(objects=2, frames=1, size=(320, 240)),
        Tracker(Config.preset(preset, size="pyramid")),
    )
    for index, zoom in enumerate(np.geomspace(1, 1.4, 40)):
        frame = cv2.warpAffine(clip.frame(0), cv2.getRotationMatrix2D((160, 120), 0, zoom), (320, 240))
        estimates = tracker.update(frame, None if index else clip.prompts(0))
    np.testing.assert_allclose([e.box[2:] for e in estimates.values()], 1.4 * clip.boxes[0, :, 2:], rtol=0.08)


@pytest.mark.parametrize("colour", [True, False])
def test_a_plain_object_that_turns_faster_than_it_can_be_learned_is_followed_by_its_silhouette(colour):
    tracker, overlaps = Tracker(Config.preset("fast", colour=colour)), []
    for index in range(30):
        frame = np.full((240, 320), 150, np.uint8)
        cv2.ellipse(frame, (80 + 5 * index, 120), (36, 7), 50 * max(0, index - 5), 0, 360, 40, -1)
        box = cv2.boundingRect((frame < 100).astype(np.uint8))
        overlaps.append(overlap(tracker.update(frame, None if index else {"eel": box})["eel"].box, box))
    assert np.mean(overlaps[10:]) > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_a_covered_object_among_many_look_alikes_keeps_its_place_and_its_shape(seed):
    examples, tracker = Path(__file__).parents[2] / "examples", Tracker(Config.preset("fast", seed=seed))
    truth = read_annotations(str(examples / "airshow.truth.csv"))
    prompts = truth.first_boxes().by_frame()
    with open_video(str(examples / "airshow.mp4")) as video:
        estimates = [tracker.update(frame.planes, prompts.get(frame.index)) for frame in video.frames()]
    sides = np.array([[each.box[2:] for each in frame.values()] for frame in estimates])
    np.testing.assert_allclose(sides / sides[0], 1, atol=0.25)
    for name, box in truth.by_frame()[len(estimates) - 1].items():
        assert overlap(estimates[-1][name].box, box) > 0.6
