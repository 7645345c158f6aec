"""The rows of skipped frames, and which frames the tracker does without."""

import cv2
import numpy as np
import pytest

from spot import Config
from spot.tracking import Recorder, skimming, smoothing
from spot.tracking.amending import records_of
from spot.tracking.states import FILLED, LOST, OCCLUDED, PROMPTED, TRACKED
from tests.support.following import replay_of
from tests.support.references import overlap

SPRITE = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 6), np.uint8), (32, 32))
SKIM = Config(skim=True)


def scene(corners):
    """The sprite at each corner, or nowhere for None."""
    frames = np.random.default_rng(1).integers(120, 136, (len(corners), 120, 240), np.uint8)
    for frame, corner in zip(frames, corners, strict=True):
        if corner:
            frame[corner[1] : corner[1] + 32, corner[0] : corner[0] + 32] = SPRITE
    return frames


def skim(corners, prompts=None, config=SKIM, seconds=None, between=lambda recorder, replay: (recorder, [])):
    """Odd frames are disposable. Returns the rows, the frames that were skipped, and those read again."""
    frames, prompts = scene(corners), prompts or {0: {"a": (*corners[0], 32, 32)}}
    skipped, asked, rows = [], [], []
    replay = replay_of(lambda index: asked.append(index) or frames[index])
    recorder = Recorder(config, replay)
    for index, frame in enumerate(frames):
        time = None if seconds is None else seconds[index]
        if index % 2 and index not in prompts and recorder.may_skip(index):
            recorder.skip(index, seconds=time)
            skipped.append(index)
        else:
            recorder.update(index, frame, prompts.get(index), seconds=time)
        recorder, taken = between(recorder, replay)
        rows += taken
    return np.concatenate([records_of(each) for each in (*rows, recorder.take(final=True))]), skipped, asked


def walk(frames):
    return [(10 + 2 * index, 40) for index in range(frames)]


def test_a_skipped_frame_lies_between_its_neighbours_in_time():
    steps = np.cumsum([0, *[1, 3] * 20])
    rows, skipped, _ = skim([(10 + 2 * int(step), 40) for step in steps], seconds=steps / 30)
    assert len(skipped) > 12
    assert rows["frame"].tolist() == list(range(41))
    assert rows["frame"][rows["state"] == FILLED].tolist() == skipped
    for index in skipped:
        before, own, after = rows[index - 1 : index + 2]
        np.testing.assert_allclose(own["boxes"], 0.75 * before["boxes"] + 0.25 * after["boxes"])
        assert own["confidence"] == min(before["confidence"], after["confidence"])
    np.testing.assert_allclose(rows["boxes"][:, 0], 10 + 2 * steps, atol=2.5)


def test_nothing_is_skipped_without_the_setting():
    assert not skim(walk(20), config=Config())[1]


def test_an_object_has_rows_from_its_prompt_to_its_stop_and_to_a_skipped_last_frame():
    corners = walk(30)
    prompts = {0: {"a": (*corners[0], 32, 32)}, 14: {"b": (*corners[14], 32, 32), "a": None}}
    rows, skipped, _ = skim(corners, prompts)
    assert {13, 29} <= set(skipped)
    assert rows[["frame", "object_index"]].tolist() == [(index, index >= 14) for index in range(30)]
    assert rows["state"][12:15].tolist() == [TRACKED, FILLED, PROMPTED]


def test_a_hidden_object_is_looked_for_in_every_frame_and_one_that_has_gone_is_not():
    rows, skipped, _ = skim([*walk(20), *[None] * 60], config=Config(skim=True, hindsight=False))
    assert (rows["state"][19:] >= OCCLUDED).all()
    assert np.isnan(rows["boxes"][rows["state"] == LOST]).all()
    assert {17, 77} <= set(skipped)
    assert not set(skipped) & set(range(20 + skimming.NOTICE, 20 + skimming.NOTICE + 1))


def test_an_object_that_jitters_is_seen_in_every_frame():
    corners = [(100 + 8 * (index % 3), 40 + 6 * (index % 2)) for index in range(40)]
    assert not skim(corners)[1]


def test_a_backward_pass_does_without_the_same_frames():
    corners = [(20 + index, 10) if index < 40 else (130 + index, 80) for index in range(60)]
    rows, skipped, asked = skim(corners, {index: {"a": (*corners[index], 32, 32)} for index in (0, 51)})
    assert set(range(41, 50)) <= {*asked, *skipped}
    assert set(skipped) & set(range(41, 50))
    assert not set(asked) & set(skipped)
    assert np.delete(overlap(rows["boxes"], [(*xy, 32, 32) for xy in corners]), 39).min() > 0.8


@pytest.mark.parametrize("hindsight", [False, True])
def test_the_rows_do_not_depend_on_when_they_are_taken_or_the_state_is_saved(monkeypatch, hindsight):
    monkeypatch.setattr(smoothing, "HORIZON", 13)
    config, corners, random = Config(skim=True, hindsight=hindsight), walk(70), np.random.default_rng(0)
    prompts = {index: {"a": (corners[index][0] + index % 4, 40, 32, 32)} for index in (0, 31, 62)}
    corners[40:47] = [None] * 7

    def between(recorder, replay):
        taken = [recorder.take()] if random.random() < 0.6 else []
        return Recorder.from_state(
            config, recorder.state(), replay
        ) if random.random() < 0.3 else recorder, taken

    expected, skipped, _ = skim(corners, prompts, config)
    assert skipped
    assert skim(corners, prompts, config, between=between)[0].tobytes() == expected.tobytes()
