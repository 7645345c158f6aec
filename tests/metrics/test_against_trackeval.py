"""The same MOTChallenge files go through TrackEval, with its own reader, and through ours."""

import numpy as np
import pytest

from spot.annotations import read_annotations
from spot.metrics import Summary, video_table
from tests.support.scoring import random_walks, score, spoiled

trackeval = pytest.importorskip("trackeval", reason="the oracle TrackEval is not installed; see .ci/run")

THEIR_NAMES = {
    "hota": "HOTA",
    "hota_detection": "DetA",
    "hota_association": "AssA",
    "mota": "MOTA",
    "motp": "MOTP",
    "id_switches": "IDSW",
    "idf1": "IDF1",
}


def write_rows(path, frame, index, boxes, *extra):
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = np.broadcast_arrays(frame, index, *boxes.T, *extra)
    np.savetxt(path, np.column_stack(columns), "%.9g", ",")


def write_predictions(folder, name, rng, rows):
    frame, index, boxes = spoiled(rng, rows[:, 0], rows[:, 1], rows[:, 2:6])
    write_rows(folder / "runs" / "tracker" / "data" / f"{name}.txt", frame, index, boxes, 1, -1, -1, -1)


def assert_agree(truth_folder, folder, lengths, benchmark="MOT17"):
    dataset = trackeval.datasets.MotChallenge2DBox(
        {
            "GT_FOLDER": str(truth_folder),
            "TRACKERS_FOLDER": str(folder / "runs"),
            "SEQ_INFO": lengths,
            "BENCHMARK": benchmark,
            "SKIP_SPLIT_FOL": True,
            "PRINT_CONFIG": False,
        }
    )
    quiet = {"PRINT_CONFIG": False}
    metrics = {
        trackeval.metrics.HOTA(): {},
        trackeval.metrics.CLEAR(quiet): {},
        trackeval.metrics.Identity(quiet): {},
    }
    summary = Summary()
    for name in lengths:
        data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("tracker", name), "pedestrian")
        for metric, results in metrics.items():
            results[name] = metric.eval_sequence(data)
        truth = read_annotations(str(truth_folder / name / "gt" / "gt.txt"))
        predictions = read_annotations(str(folder / "runs/tracker/data" / f"{name}.txt"), predicted=True)
        ours = score(truth, predictions, video_id=name)
        summary.add(ours)
        assert_same(video_table([ours]), [results[name] for results in metrics.values()])
    assert_same(summary.table({}), [metric.combine_sequences(results) for metric, results in metrics.items()])


def assert_same(table, results):
    theirs = {name: np.mean(value) for result in results for name, value in result.items()}
    (ours,) = table.select(list(THEIR_NAMES)).to_pylist()
    assert ours == pytest.approx({name: theirs[other] for name, other in THEIR_NAMES.items()}, abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_random_tracks_with_distractors_and_gaps(tmp_path, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr("spot.metrics.answers._ROWS_AT_ONCE", seed * 2)
    rng = np.random.default_rng(seed)
    lengths = {"first": 60, "second": 25}
    for name, frames in lengths.items():
        objects = int(rng.integers(3, 14))
        boxes = random_walks(rng, frames, objects, spread=rng.choice([15, 60, 200])).reshape(-1, 4)
        frame, index = np.indices((frames, objects)).reshape(2, -1) + 1
        write_predictions(tmp_path, name, rng, np.column_stack([frame, index, boxes]))
        classes = np.append([1, 1], rng.choice([1, 1, 1, 3, 7, 8, 12], objects))[index - 1]
        flags = (classes == 1) & (rng.random(len(frame)) > 0.05)
        kept = (rng.random(len(frame)) > 0.1) & (frame % 13 != 4)
        rows = (column[kept] for column in (frame, index, boxes, flags, classes))
        write_rows(tmp_path / "truth" / name / "gt" / "gt.txt", *rows, 1)
    assert_agree(tmp_path / "truth", tmp_path, lengths)


@pytest.mark.parametrize(
    ("name", "benchmark"),
    [
        ("TUD-Campus", "MOT15"),
        ("PETS09-S2L1", "MOT15"),
        ("MOT16-09", "MOT16"),
        pytest.param("MOT17-02-FRCNN", "MOT17", marks=pytest.mark.slow),
    ],
)
def test_real_truth(shared, tmp_path, name, benchmark):
    folder = shared / "annotations" / "motchallenge"
    rows = np.loadtxt(folder / name / "gt" / "gt.txt", delimiter=",")
    write_predictions(tmp_path, name, np.random.default_rng(0), rows)
    assert_agree(folder, tmp_path, {name: int(rows[:, 0].max())}, benchmark)
