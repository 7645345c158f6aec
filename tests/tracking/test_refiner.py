"""The refiner's kernels against plain NumPy, and what its answers are good for."""

import numpy as np
import pytest

from spot import Config, Tracker
from spot.planes import Planes
from spot.tracking import config as configuration
from spot.tracking.engine import Engine
from spot.tracking.inputs import picture_of
from spot.tracking.refiner import WEIGHTS, asking, layers, network
from tests.support import references, synthetic
from tests.support.references import compiled, overlap

ARRAYS = {name: array.astype(float) for name, array in np.load(WEIGHTS).items()}


def plain_crop(planes, box):
    x, y, width, height = box
    corner = np.array([x, y]) + (1 - layers.CONTEXT) / 2 * np.array([width, height])
    steps = layers.CONTEXT * np.array([width, height]) / layers.CROP_SIDE
    return np.dstack([references.resample(plane, *corner, *steps, 64, 64) for plane in planes])


def plain_layers(table, maps):
    for layer in table:
        source = np.pad(maps[layer.source], ((layer.size // 2,) * 2,) * 2 + ((0, 0),))
        windows = np.lib.stride_tricks.sliding_window_view(source, (layer.size,) * 2, axis=(0, 1))
        windows = windows[:: layer.stride, :: layer.stride]
        out = np.tensordot(windows, ARRAYS[f"{layer.name}.weights"], ([3, 4, 2], [0, 1, 2]))
        out += ARRAYS[f"{layer.name}.bias"]
        if layer.skip:
            times = len(out) // len(maps[layer.skip])
            out += maps[layer.skip].repeat(times, axis=0).repeat(times, axis=1)
        maps[layer.name] = out.clip(0) if layer.rectified else out
    return maps


def plain_answer(first, later):
    """The sides in shares of the later crop, the quality and the presence."""
    gain = np.array([1, layers.CHROMA_GAIN, layers.CHROMA_GAIN]) / (
        first[..., 0].std() + layers.CONTRAST_FLOOR
    )
    prompt, maps = (
        plain_layers(layers.TRUNK, {"crop": (c - first.mean(axis=(0, 1))) * gain}) for c in (first, later)
    )
    prompt = plain_layers(layers.PROMPT, prompt | {"prompt_places": ARRAYS["prompt_places"]})
    keys, values = (layers.key_pooling() @ prompt[name].reshape(256, -1) for name in ("embedding", "values"))
    queries = maps["embedding"].reshape(256, -1)
    cosines = queries @ keys.T / np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(keys, axis=1))
    weights = np.exp(ARRAYS["attention"][0] * cosines + ARRAYS["attention"][1])
    matched = weights @ (values + ARRAYS["key_places"]) / (1 + weights.sum(axis=1, keepdims=True))
    maps = plain_layers(layers.HEAD, maps | {"matched": (matched + ARRAYS["places"]).reshape(16, 16, -1)})
    centres = (np.tile(np.indices((16, 16))[::-1], (2, 1, 1)).transpose(1, 2, 0) + 0.5) / 16
    votes = centres + layers.OFFSET_UNIT * maps["votes"][..., :4]
    sides = np.average(votes, axis=(0, 1), weights=np.exp(maps["votes"][..., 4:8]))
    return sides, *1 / (1 + np.exp(-maps["verdict"].mean(axis=(0, 1))[:2]))


def ask(engine, frame, box):
    work, (x, y, width, height) = engine.work, map(float, box)
    net = work.layers, work.weights, work.memories[0], work.activations[0]
    arguments = picture_of(frame)[0], work.scratches[0], work.refinements[0], net
    answer = compiled(asking.ask)(*arguments, x + width / 2, y + height / 2, width, height)
    sides = np.array([width, height]) * np.exp([answer.stretch_x, answer.stretch_y])
    return np.r_[(answer.x, answer.y) - sides / 2, sides], answer.quality, answer.presence


def prompted(seed):
    clip, engine = synthetic.formation(objects=1, frames=6, occluders=0, seed=seed), Engine(Config())
    first, later = (Planes(*np.moveaxis(clip.frame(index), 2, 0).copy()) for index in (0, 5))
    engine.advance(first, clip.prompts(0))
    truth, rng = clip.boxes[5, 0], np.random.default_rng(seed)
    guess = truth + np.tile(truth[2:], 2) * rng.choice([-1, 1], 4) * rng.uniform(0.12, 0.2, 4)
    return engine, first, clip.boxes[0, 0], later, truth, guess


@pytest.mark.parametrize("seed", range(3))
def test_the_kernels_answer_as_the_plain_network_does(seed):
    engine, first, prompt, later, _, guess = prompted(seed)
    sides, *verdict = plain_answer(plain_crop(first, prompt), plain_crop(later, guess))
    corners = np.tile(guess[:2] + guess[2:] / 2, 2) + (sides - 0.5) * layers.CONTEXT * np.tile(guess[2:], 2)
    box, *found = ask(engine, later, guess)
    np.testing.assert_allclose(np.r_[box[:2], box[:2] + box[2:]], corners, atol=0.05)
    np.testing.assert_allclose(found, verdict, atol=0.002)


@pytest.mark.parametrize("seed", range(3))
def test_a_box_that_is_off_is_mended_and_an_empty_one_is_known(seed):
    engine, _, _, later, truth, guess = prompted(seed)
    box, _, presence = ask(engine, later, guess)
    assert overlap(guess, truth) < 0.72 < 0.8 < overlap(box, truth)
    assert presence > 0.8
    assert ask(engine, later, truth - (2.5 * truth[2], 0, 0, 0))[2] < 0.3


def test_the_weights_are_small_and_part_of_the_fingerprint_of_the_default_alone(monkeypatch, tmp_path):
    assert WEIGHTS.stat().st_size < 2e6
    before = [Config.preset(name).fingerprint for name in ("default", "fast", "paper")]
    (other := tmp_path / "weights.npz").write_bytes(b"other")
    monkeypatch.setattr(configuration, "WEIGHTS", other)
    after = [Config.preset(name).fingerprint for name in ("default", "fast", "paper")]
    assert np.equal(before, after).tolist() == [False, True, True]


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_the_other_presets_run_without_the_weights(preset, monkeypatch, tmp_path):
    monkeypatch.setattr(network, "WEIGHTS", tmp_path / "missing.npz")
    with pytest.raises(FileNotFoundError):
        Tracker()
    clip, tracker = synthetic.formation(objects=1, frames=3, occluders=0), Tracker(Config.preset(preset))
    for index, frame in enumerate(clip.frames()):
        (estimate,) = tracker.update(frame, clip.prompts(index)).values()
    assert overlap(estimate.box, clip.boxes[2, 0]) > 0.7
