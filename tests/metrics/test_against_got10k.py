"""OTB's and GOT-10k's figures, held to the got10k toolkit's own functions."""

from types import SimpleNamespace

import numpy as np
import pytest

from spot.annotations import Annotations
from spot.metrics import Summary, object_table
from tests.support.scoring import random_walks, score

toolkit = pytest.importorskip("got10k.experiments", reason="the oracle got10k is not installed; see .ci/run")
rect_iou = pytest.importorskip("got10k.utils.metrics").rect_iou

SIZE = (200, 160)


def annotations(boxes):
    """From (frames, objects, 4)."""
    frame, index = np.indices(boxes.shape[:2]).reshape(2, -1)
    return Annotations.from_columns(frame, index.astype(str), boxes.reshape(-1, 4))


def assert_agree(videos):
    """The experiments' constructors download data sets, so their methods are called without an instance."""
    otb, bins = toolkit.ExperimentOTB, SimpleNamespace(nbins_iou=21, nbins_ce=51)
    curves, overlaps, scores = [], [], []
    for number, (truth, predicted) in enumerate(videos):
        scores.append(score(annotations(truth), annotations(predicted), video_id=str(number), size=SIZE))
        for label, boxes in zip(truth.swapaxes(0, 1), predicted.swapaxes(0, 1), strict=True):
            counted = otb._calc_metrics(bins, np.vstack([label[:1], boxes[1:]]), label)
            curves.append(otb._calc_curves(bins, *counted))
            clipped = rect_iou(boxes[1:].copy(), label[1:].copy(), bound=SIZE)
            overlaps.append(np.nan_to_num(clipped[~np.isnan(label[1:, 0])]))

    summary = Summary()
    for each in scores:
        summary.add(each)
    rows = object_table(scores).to_pylist() + summary.table({}).to_pylist()
    curves.append([np.mean(curve, axis=0) for curve in zip(*curves, strict=True)])
    overlaps.append(np.concatenate(overlaps))
    for row, (success, precision), overlap in zip(rows, curves, overlaps, strict=True):
        average, rate, _, curve = toolkit.ExperimentGOT10k._evaluate(None, overlap, [])
        theirs = {
            "otb_success_curve": success,
            "otb_precision_curve": precision,
            "otb_success_auc": success.mean(),
            "otb_precision_20": precision[20],
            "got10k_ao": average,
            "got10k_sr_50": rate,
            "got10k_sr_75": curve[75],
        }
        for name, value in theirs.items():
            assert row[name] == pytest.approx(value, abs=1e-6), name


@pytest.mark.parametrize("seed", range(10))
def test_random_tracks_with_absences_and_lost_boxes(seed):
    rng = np.random.default_rng(seed)
    videos = []
    for frames, objects in ((80, 3), (15, 1), (40, 2)):
        truth = random_walks(rng, frames, objects) - (20, 20, 0, 0)
        predicted = truth + rng.uniform(-9, 9, truth.shape)
        if seed % 2:
            # Whole pixels put values exactly on the thresholds.
            truth, predicted = truth.round(), predicted.round()
        truth[1:][rng.random((frames - 1, objects)) < 0.1] = np.nan
        predicted[rng.random((frames, objects)) < 0.1] = np.nan
        videos.append((truth, predicted))
    assert_agree(videos)


def test_the_published_runs_of_miltrack(shared):
    def boxes(path):
        return np.loadtxt(path, delimiter=",", skiprows=1)[:, None, 2:6]

    folder = shared / "footage" / "paper"
    runs = sorted(folder.glob("mil-runs/*-1.csv"))
    assert len(runs) == 8
    assert_agree([(boxes(folder / run.name.replace("-1", "")), boxes(run)) for run in runs])
