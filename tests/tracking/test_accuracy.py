"""Floors under the accuracy, a little below what docs/benchmarks.md reports."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from benchmarks.accuracy import spoilt_by_a_correction
from benchmarks.inputs import Labelled
from pipelines.cli.main import main
from spot import Config, synthetic
from spot.tables import read_table
from tests.support.following import follow

FLOORS = [
    ("default", "single", "success_auc", 0.72),
    ("default", "multi", "success_auc", 0.64),
    ("default", "shaken", "success_auc", 0.69),
    ("default", "paper", "success_auc", 0.61),
    ("paper", "paper", "overlap_50", 0.84),
]
SCENES = ("neighbour", "rider", "far-return", "return-elsewhere", "night-switch", "small-fast-ball")


@pytest.mark.parametrize(("preset", "floor", "gain"), [("default", 0.76, 0.1), ("paper", 0.8, 0.3)])
@pytest.mark.slow
def test_springs_hold_generated_formations_together(preset, floor, gain):
    def success(structure):
        config = Config.preset(preset, structure=structure)
        overlaps = [
            follow(clip, config).overlap[~np.isnan(clip.truth[..., 0])] for clip in synthetic.formations()
        ]
        return np.mean([(each[:, None] > np.linspace(0, 1, 21)).mean() for each in overlaps])

    assert success("mst") >= max(floor, success("none") + gain)


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "suite", "figure", "floor"), FLOORS)
def test_real_footage(shared, tmp_path, preset, suite, figure, floor):
    manifest = Path(shared, "footage", suite, "manifest.csv")
    assert main(["run", str(manifest), "-o", str(tmp_path), "--preset", preset, "--repeats", "3"]) == 0
    assert pq.read_table(tmp_path / "summary")[figure][0].as_py() >= floor


@pytest.mark.slow
def test_a_true_second_prompt_spoils_hardly_any_right_box_before_it(shared):
    videos = [
        path for suite in ("wild", "single", "multi") for path in Path(shared).glob(f"footage/{suite}/*.mp4")
    ]
    labelled = [Labelled(path.stem, path, path.with_suffix(".csv")) for path in videos]
    right, spoilt = np.transpose([spoilt_by_a_correction(each, Config()) for each in labelled])
    assert spoilt.sum() <= 0.005 * right.sum()
    assert (spoilt <= 0.1 * right).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENES)
def test_nine_boxes_in_ten_are_right_in_a_hard_scene(shared, tmp_path, name):
    assert main(["run", str(shared / "cases" / name / "manifest.csv"), "-o", str(tmp_path)]) == 0
    (summary,) = read_table(tmp_path, "summary").to_pylist()
    assert summary["overlap_50"] >= 0.9
    assert summary["absence_recall"] is None or summary["absence_recall"] >= 0.9
