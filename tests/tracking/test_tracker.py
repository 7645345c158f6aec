"""The tracker's public face: what it accepts, what it refuses, and what it promises."""

import ast
import dataclasses
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from spot import Config, InputError, Tracker, UsageError
from spot.jobs import make_variants
from spot.planes import Planes
from spot.tracking import Recorder, Rows, geometry, motion, smoothing
from spot.tracking._native import compiling
from spot.tracking.engine import Engine
from tests.support import synthetic
from tests.support.following import replay_of
from tests.support.references import compiled, overlap

CLIP = synthetic.formation(objects=3, frames=40, size=(240, 180), occluders=1)
FRAMES = list(CLIP.frames())
SETTINGS = [
    Config(),
    Config.preset("fast"),
    Config(structure="star", update="joint", parts=2, gradients="colour", gamma=True, step="pa"),
    Config(springs="fixed", size="pyramid", features="dalal-triggs", step="pa1"),
    Config.preset("paper"),
    Config.preset("paper", structure="star", size="pyramid", colour=True, occlusion=True, springs="learned"),
]


def run(config, frames=FRAMES):
    tracker = Tracker(config)
    return [tracker.update(frame, CLIP.prompts(index)) for index, frame in enumerate(frames)]


def through_a_file(state):
    file = io.BytesIO()
    np.savez(file, **state)
    return np.load(io.BytesIO(file.getvalue()), allow_pickle=False)


def test_a_prompt_starts_corrects_and_stops_its_object_on_any_frame():
    tracker, box = Tracker(), (10.1, 20.7, 33.3, 41.9)
    assert tracker.update(FRAMES[0]) == {}
    assert tracker.update(FRAMES[1], {"a": box, "never started": None}) == {"a": (box, 1.0, "prompted")}
    assert list(tracker.update(FRAMES[2], {7: CLIP.boxes[2, 1]})) == ["a", 7]
    assert tracker.update(FRAMES[3], {"a": box})["a"] == (box, 1.0, "prompted")
    estimates = tracker.update(FRAMES[4], {"a": None})
    assert list(estimates) == [7]
    assert estimates[7].state == "tracked"
    assert overlap(estimates[7].box, CLIP.boxes[4, 1]) > 0.8


def test_a_seed_repeats_a_run_in_any_thread_and_another_seed_does_not():
    with ThreadPoolExecutor(3) as threads:
        first, again, other = threads.map(run, [Config(seed=1), Config(seed=1), Config(seed=2)])
    assert first == again != other


def test_without_structure_an_object_is_tracked_as_if_alone():
    alone, name = Tracker(Config(structure="none")), CLIP.object_ids[1]
    for index, together in enumerate(run(Config(structure="none"))):
        prompts = {name: CLIP.boxes[0, 1]} if index == 0 else None
        assert alone.update(FRAMES[index], prompts)[name].box == together[name].box


@pytest.mark.parametrize("config", SETTINGS)
def test_a_saved_tracker_carries_on_exactly(config):
    tracker = Tracker(config)
    for index, expected in enumerate(run(config)):
        tracker = Tracker.from_state(config, through_a_file(tracker.state()))
        assert tracker.update(FRAMES[index], CLIP.prompts(index)) == expected


def test_a_parameter_changes_the_boxes_and_the_fingerprint_and_compiles_nothing():
    usual, config = run(Config()), Config(parameters={"position_gain": 0.4})
    compiled = list(motion.correct._dispatcher.signatures)
    assert run(config) != usual
    assert motion.correct._dispatcher.signatures == compiled
    assert Config(**config.as_dict()).fingerprint == config.fingerprint != Config().fingerprint
    with pytest.raises(UsageError, match="did you mean 'position_gain'"):
        Config(parameters={"position_gian": 0.4})


def test_a_turned_copy_tracks_backwards_with_the_motion_that_was_learned_and_changes_nothing():
    clip, engine = synthetic.crossing(frames=50), Engine(Config())
    for index in range(20):
        engine.advance(clip.frame(index), clip.prompts(index))
    before, turned = engine.state(), engine.turned([0, 2])
    for index in range(18, -1, -1):
        turned.advance(clip.frame(index), None)
    boxes = turned.work.reports[["x", "y", "width", "height"]].tolist()
    assert overlap(boxes, clip.boxes[0, [0, 2]]).min() > 0.7
    forwards = engine.work.motions["velocity_x"][[0, 2]]
    np.testing.assert_allclose(turned.work.motions["velocity_x"], -forwards, atol=0.3 * abs(forwards).max())
    for name, array in engine.state().items():
        np.testing.assert_array_equal(array, before[name], name)


def test_a_state_is_refused_under_other_settings():
    with pytest.raises(InputError, match="other settings"):
        Tracker.from_state(Config(structure="none"), Tracker().state())


@pytest.mark.parametrize("seed", range(3))
def test_a_recorder_gives_the_same_rows_whenever_it_is_emptied_or_saved(seed, monkeypatch):
    monkeypatch.setattr(smoothing, "HORIZON", 12)
    rng, clip = (
        np.random.default_rng(seed),
        synthetic.formation(objects=3, frames=90, size=(240, 180), seed=seed),
    )
    prompts = {0: clip.prompts(0)}
    for frame in rng.choice(np.arange(1, 90), 12, replace=False):
        which = rng.integers(3)
        prompts[frame] = {clip.object_ids[which]: clip.boxes[frame, which] if rng.random() < 0.8 else None}
    frames = list(clip.frames())
    replay = replay_of(frames.__getitem__)
    plain, disturbed, pieces = Recorder(Config(), replay), Recorder(Config(), replay), []
    for index, frame in enumerate(frames):
        for recorder in (plain, disturbed):
            recorder.update(index, frame, prompts.get(index), seconds=index / 60)
        if rng.random() < 0.3:
            pieces.append(disturbed.take())
            assert len(np.unique(disturbed.state()["frames"])) <= 12
        if rng.random() < 0.3:
            disturbed = Recorder.from_state(Config(), through_a_file(disturbed.state()), replay)
    pieces.append(disturbed.take(final=True))
    whole = plain.take(final=True)
    for name in {field.name for field in dataclasses.fields(Rows)} - {"object_ids", "spring_offsets"}:
        np.testing.assert_array_equal(
            np.concatenate([getattr(p, name) for p in pieces]), getattr(whole, name), name
        )


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY),
        lambda frame: frame[..., 1:2],
        lambda frame: frame[..., ::-1],
        lambda frame: np.pad(frame, ((0, 0), (0, 5), (0, 0)))[:, :-5],
        lambda frame: np.broadcast_to(frame, frame.shape),
        np.asfortranarray,
        lambda frame: Planes(frame[..., 1], frame[::2, ::2, 0], frame[::2, ::2, 2]),
        lambda frame: Planes(*(np.pad(frame[..., k], ((0, 0), (0, 16)))[:, :-16] for k in (1, 0, 2))),
    ],
    ids=[
        "gray",
        "one channel",
        "reversed",
        "padded",
        "read-only",
        "by columns",
        "strided planes",
        "padded planes",
    ],
)
def test_frames_may_lie_in_memory_in_any_way(convert):
    estimates = run(Config(), map(convert, FRAMES[:6]))[-1]
    assert overlap([estimate.box for estimate in estimates.values()], CLIP.boxes[5]).min() > 0.8


@pytest.mark.parametrize(
    ("frame", "box", "words"),
    [
        (FRAMES[1], (1, 2, 3, 0), "'b'.*has no size"),
        (FRAMES[1], (1, 2, -3, 4), "has no size"),
        (FRAMES[1], (np.nan, 2, 3, 4), "not finite"),
        (FRAMES[1], (240, 2, 3, 4), "outside the 240x180 picture"),
        (FRAMES[1], (0, 0, 1e7, 4), "more than 1,000,000"),
        (FRAMES[1], (1, 2, 3), "not four numbers"),
        (FRAMES[1], "1234", "not four numbers"),
        (FRAMES[1][:90], (1, 2, 3, 4), "240x90 follows frames of 240x180"),
        (FRAMES[1] / 255, (1, 2, 3, 4), "uint8, not float64"),
        (np.zeros((180, 240, 4), np.uint8), (1, 2, 3, 4), "gray .* or BGR"),
        (FRAMES[1][:0], (1, 2, 3, 4), "sides must be"),
        (None, (1, 2, 3, 4), "NumPy array, not NoneType"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(frame, box, words):
    tracker = Tracker()
    tracker.update(FRAMES[0], CLIP.prompts(0))
    with pytest.raises(InputError, match=words):
        tracker.update(frame, {"a": (5, 5, 20, 20), "b": box})
    assert tracker.update(FRAMES[1]) == run(Config(), FRAMES[:2])[1]


def test_too_many_objects_are_refused():
    with pytest.raises(InputError, match="2,001 objects at once is over the limit of 2,000"):
        Tracker().update(FRAMES[0], dict.fromkeys(range(2001), (1, 1, 9, 9)))


@pytest.mark.parametrize("config", SETTINGS)
@pytest.mark.parametrize("seed", range(8))
def test_awkward_boxes_and_pictures_give_finite_answers(config, seed):
    rng, tracker = np.random.default_rng(seed), Tracker(config)
    width, height = [(2, 2), (3, 200), (131, 5), (97, 61)][seed % 4]
    for index in range(12):
        frame = rng.integers(0, 256 if index % 5 else 1, (height, width, 3), np.uint8)
        frame = [frame, frame[..., 0], Planes(*(frame[::step, ::step, 0] for step in (1, 2, 2)))][index % 3]
        sides = rng.choice([0.001, 0.7, 3, 40, 500, 1e6], 2)
        corner = rng.choice([0.001, 0.5, 0.999], 2) * (np.array([width, height]) + sides) - sides
        prompts = (
            {int(rng.integers(3)): (*corner, *sides) if index != 8 else None} if index % 4 == 0 else None
        )
        for estimate in tracker.update(frame, prompts).values():
            assert 0 <= estimate.confidence <= 1
            assert estimate.box is None or (np.isfinite(estimate.box).all() and min(estimate.box[2:]) > 0)
        assert all(np.isfinite(each.scores).all() for each in tracker.confidence_maps().values())


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_confidence_map_peaks_on_its_object(preset):
    clip, tracker = synthetic.formation(objects=1, frames=4, occluders=0), Tracker(Config.preset(preset))
    for index, frame in enumerate(clip.frames()):
        tracker.update(frame, clip.prompts(index))
        ((scores, (x, y, width, height)),) = tracker.confidence_maps().values()
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        peak = x + (column + 0.5) * width / scores.shape[1], y + (row + 0.5) * height / scores.shape[0]
        np.testing.assert_allclose(peak, clip.boxes[index, 0, :2] + clip.boxes[index, 0, 2:] / 2, atol=7)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"structur": "mst"}, "did you mean 'structure'"),
        ({"structure": "ring"}, "one of none, star, mst, not 'ring'"),
        ({"gate": "nan"}, "gate must be a number from"),
        ({"parts": 1.5}, "whole number"),
        ({"colour": "maybe"}, "true or false"),
        ({"stiffness": 0.01}, "stiffness would have no effect here; it needs springs=fixed"),
        ({"step": "pa", "aggressiveness": 1}, "aggressiveness would have no effect"),
        ({"parameters": "gate"}, "must map names to numbers"),
        ({"search": "frame"}, "size=fixed or size=pyramid"),
    ],
)
def test_a_wrong_setting_is_named(settings, words):
    with pytest.raises(UsageError, match=words):
        Config.preset("default", **settings)


def test_a_sweep_is_refused_only_if_a_setting_acts_in_none_of_its_variants():
    assert len(make_variants("default", {"stiffness": 0.01}, {"springs": ["learned", "fixed"]})) == 2
    with pytest.raises(UsageError, match="stiffness would have no effect"):
        make_variants("default", sweep={"stiffness": [0.01, 0.1]})


def test_settings_may_be_typed_as_text():
    typed = Config.preset("paper", structure=" Star", gamma="Yes", stiffness="1e-2", seed="3")
    assert typed == Config.preset("paper", structure="star", gamma=True, stiffness=0.01, seed=3)


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tracker_imports_neither_beam_nor_any_reader():
    modules = python("import sys; from spot import Tracker; print(*sys.modules)").split()
    assert "numba" in modules
    assert not {"apache_beam", "av", "fsspec", "pyarrow", "cv2"} & set(modules)


def test_a_kernel_is_compiled_where_its_cache_cannot_be_locked(monkeypatch):
    def refuse(path):
        raise PermissionError(path)

    monkeypatch.setattr(compiling, "FileLock", refuse)
    monkeypatch.setattr(compiling.EntryKernel, "is_cached", lambda self: False)
    assert compiled(geometry.clamp)(3.0, 0.0, 1.0) == 1


def test_importing_works_where_no_cache_can_be_written():
    code = "from numba.core.caching import CacheImpl; CacheImpl._locator_classes = []\n"
    assert python(code + "import spot.tracking; print(spot.tracking.is_compiled())") == "False\n"


@pytest.mark.slow
def test_freshly_compiled_kernels_give_what_cached_ones_do(tmp_path):
    code = f"import runpy, spot.tracking as t; print(t.is_compiled()); m = runpy.run_path({__file__!r})\n"
    code += "t.compile_kernels(); from spot.tracking.refiner.fusion import refine\n"
    code += "assert refine._dispatcher.stats.cache_hits, 'the helper was to compile it'\n"
    code += "print([m['run'](config) for config in m['SETTINGS']])"
    fresh, cached = (python(code, NUMBA_CACHE_DIR=str(tmp_path)).split("\n", 1) for _ in range(2))
    assert (fresh[0], cached[0]) == ("False", "True")
    assert fresh[1] == cached[1]


@pytest.mark.slow
def test_a_state_carries_on_the_same_on_a_processor_with_narrower_vectors(tmp_path):
    tracker = Tracker()
    for index in range(10):
        tracker.update(FRAMES[index], CLIP.prompts(index))
    np.savez(tmp_path / "state.npz", **tracker.state())
    code = f"""
import numpy, runpy, spot
tracker = spot.Tracker.from_state(spot.Config(), numpy.load({str(tmp_path / "state.npz")!r}))
frames = runpy.run_path({__file__!r})["FRAMES"][10:13]
print([each.box for frame in frames for each in tracker.update(frame).values()])
"""
    narrow = {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx2,+fma",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    expected = [each.box for frame in FRAMES[10:13] for each in tracker.update(frame).values()]
    np.testing.assert_allclose(ast.literal_eval(python(code, **narrow)), expected, atol=0.01)


@pytest.mark.slow
def test_no_kernel_reads_out_of_bounds_and_the_check_would_see_it(tmp_path):
    chosen = "awkward or saved_tracker or any_way or behaviour or refiner or scenes or camera or finding"
    code = f"""
import numpy, pytest, sys
from spot.tracking.appearance import features
from tests.support.references import compiled
with pytest.raises(IndexError):
    compiled(features.dot)(numpy.zeros(15, "float32"), numpy.zeros(16, "float32"), 16)
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", {os.path.dirname(__file__)!r}, "-k", {chosen!r}]))
"""
    assert " passed" in python(code, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path))
