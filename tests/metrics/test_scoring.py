"""Answers that can be worked out by hand, for each rule of docs/reference/metrics.md."""

import dataclasses
import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

from spot.annotations import DISTRACTOR, REGION, UNSCORED, Annotations, Ignored
from spot.metrics import Score, matching, object_table, video_table
from tests.support.scoring import figures, labels, random_walks, score, spoiled, tracks

BOX = (10, 10, 20, 20)
HALF = (10, 10, 20, 10)
FAR = (110, 10, 20, 20)


def still(name, box, frames):
    return [(frame, name, box) for frame in frames]


def complete(truth, **changes):
    return dataclasses.replace(truth, complete=True, **changes)


def test_a_perfect_result_has_an_auc_of_20_in_21():
    rows = still("a", BOX, range(4))
    row = figures(labels(*rows), tracks(*rows))
    assert row["success_auc"] == row["otb_success_auc"] == pytest.approx(20 / 21)
    assert (row["boxes"], row["centre_error"]) == (3, 0)
    for name in ("overlap_50", "otb_precision_20", "got10k_ao", "hota", "mota", "idf1"):
        assert row[name] == 1


def test_plain_figures_skip_the_prompt_and_count_lost_and_missing_boxes_as_misses():
    answers = tracks((0, "a", BOX, "prompted"), (1, "a", BOX), (2, "a", HALF), (3, "a", None))
    row = figures(labels(*still("a", BOX, range(5))), answers)
    assert (row["boxes"], row["lost_boxes"], row["overlap_50"], row["centre_error"]) == (4, 2, 0.5, 2.5)
    assert row["success_auc"] == pytest.approx((20 + 10) / 21 / 4)
    assert row["precision_curve"][4:6] == [0.25, 0.5]
    assert row["got10k_sr_50"] == 0.25
    assert (row["paper_overlap_50"], row["paper_centre_error"]) == (3 / 5, 5 / 3)


def test_a_video_pools_its_boxes_and_otb_averages_its_objects():
    truth = labels(*still("a", BOX, range(4)), *still("b", FAR, range(2)))
    row = figures(truth, tracks(*still("a", BOX, range(4)), *still("b", BOX, range(2))))
    assert (row["overlap_50"], row["otb_precision_20"]) == (3 / 4, (1 + 1 / 2) / 2)


def test_normalised_precision_divides_each_axis_by_the_truths_side():
    truth = labels(*still("a", (0, 0, 100, 10), range(4)))
    answers = tracks((1, "a", (19, 0, 100, 10)), (2, "a", (0, 3, 100, 10)), (3, "a", (15, 1.5, 100, 10)))
    row = figures(truth, answers)
    assert row["lasot_normalised_precision"] == 0.5
    assert row["lasot_precision_curve"][22] == 0.75


@pytest.mark.parametrize("given", [None, labels((0, "a", BOX))])
def test_a_failed_video_is_all_misses_and_reports_no_absence(given):
    row = figures(labels(*still("a", BOX, range(3)), (3, "a", None)), None, status="failed", prompts=given)
    assert (row["boxes"], row["centre_error"], row["calibration_error"]) == (2, None, None)
    assert (row["paper_overlap_50"], row["paper_centre_error"]) == (0, None)
    for name in ("success_auc", "overlap_50", "got10k_ao", "absence_recall", "hota", "mota", "idf1"):
        assert row[name] == 0


def test_only_unprompted_labels_after_an_objects_first_prompt_count():
    truth = labels(*still("a", BOX, range(6)), *still("unasked", FAR, range(6)))
    prompts = labels((2, "a", BOX), (4, "a", BOX), (0, "unlabelled", HALF))
    answers = tracks((2, "a", BOX), (3, "a", FAR), (4, "a", BOX), (5, "a", BOX))
    row = figures(truth, answers, prompts=prompts)
    assert (row["boxes"], row["overlap_50"], row["objects_not_prompted"]) == (2, 0.5, 1)
    assert (row["mot_truth_boxes"], row["boxes_before_prompt"]) == (12, 2 + 6)
    by_object = object_table([score(truth, answers, prompts=prompts)])
    assert by_object["overlap_50"].to_pylist() == [0.5, None]


def test_a_stopped_object_earns_nothing():
    truth = labels((0, "a", BOX), (1, "a", None), (2, "a", None), (3, "a", BOX))
    row = figures(truth, tracks((0, "a", BOX, "prompted")), prompts=labels((0, "a", BOX), (1, "a", None)))
    assert (row["absent_rows"], row["boxes"], row["overlap_50"]) == (0, 1, 0)


def test_sparse_truth_says_nothing_about_other_frames_or_objects():
    truth = labels(*still("a", BOX, (0, 5, 10)), *still("b", FAR, (0, 3, 10)))
    row = figures(truth, tracks(*still("a", BOX, range(12)), *still("b", FAR, range(12))))
    assert (row["boxes"], row["absent_rows"], row["overlap_50"], row["hota"], row["mota"]) == (4, 0, 1, 1, 1)


def test_a_box_on_an_absent_object_or_under_a_new_id_is_a_false_positive():
    truth = labels(*still("a", BOX, range(4)), (0, "b", FAR), (1, "b", None))
    answers = tracks(*still("a", BOX, range(4)), *still("b", FAR, range(4)), (2, "stray", FAR))
    assert figures(truth, answers)["mota"] == pytest.approx(1 - 2 / 5)
    assert figures(complete(truth), answers)["mota"] == pytest.approx(1 - 4 / 5)


def test_interpolated_truth_is_not_scored():
    rows = still("a", BOX, range(5))
    truth = complete(labels(*rows, drawn=[True, False, False, False, True]))
    row = figures(truth, tracks(*rows[:2], (2, "a", FAR), *rows[3:]))
    assert (row["boxes"], row["interpolated_rows"], row["absent_rows"]) == (1, 3, 0)
    assert row["overlap_50"] == row["mota"] == 1


def test_absence_is_reported_by_state_or_by_giving_no_row():
    truth = labels(*still("a", BOX, range(3)), *still("a", None, range(3, 7)))
    answers = tracks(
        (1, "a", BOX), (2, "a", BOX, "occluded"), (3, "a", BOX), (4, "a", BOX, "occluded"), (5, "a", None)
    )
    row = figures(truth, answers)
    assert (row["absence_recall"], row["false_absence_rate"]) == (3 / 4, 1 / 2)
    assert figures(truth, answers, status="partial")["absence_recall"] == 2 / 4


def test_giving_up_is_a_false_absence():
    truth = labels(*still("a", BOX, range(5)), (5, "a", None))
    row = figures(truth, tracks((1, "a", BOX), *still("a", None, range(2, 6))))
    assert (row["absence_recall"], row["false_absence_rate"]) == (1, 3 / 4)


def test_complete_truth_states_absence_by_having_no_row():
    truth = complete(labels(*still("a", BOX, range(2)), *still("b", FAR, range(6))))
    answers = tracks(*still("a", BOX, range(3)), (3, "a", None), *still("b", FAR, range(6)))
    row = figures(truth, answers)
    assert (row["absent_rows"], row["absence_recall"], row["otb_precision_20"]) == (4, 3 / 4, 1)


def test_one_switch_in_four_frames():
    row = figures(
        labels(*still("a", BOX, range(4))), tracks(*still("x", BOX, (0, 1)), *still("y", BOX, (2, 3)))
    )
    assert (row["hota"], row["mota"], row["idf1"], row["id_switches"]) == pytest.approx(
        (0.5**0.5, 0.75, 0.5, 1)
    )


@pytest.mark.parametrize(
    ("kind", "box", "false_positives"),
    [(DISTRACTOR, FAR, 0), (UNSCORED, FAR, 1), (REGION, (0, 0, 500, 500), 0), (REGION, (120, 0, 99, 99), 1)],
)
def test_predictions_on_ignored_boxes(kind, box, false_positives):
    ignored = Ignored.of(np.array([0]), np.array([box], float), np.array([kind]))
    row = figures(complete(labels((0, "a", BOX)), ignored=ignored), tracks((0, "a", BOX), (0, "b", FAR)))
    assert (row["clear_matches"], row["mot_predicted_boxes"]) == (1, 1 + false_positives)


def test_lone_objects_are_paired_whatever_their_ids():
    assert (
        figures(labels(*still("car", BOX, range(3))), labels(*still("1", BOX, range(3))))["overlap_50"] == 1
    )


def test_calibration_equals_its_definition_on_the_rows():
    rng = np.random.default_rng(0)
    confidence = rng.beta(2, 1, 3000)
    right = rng.random(3000) < confidence**2
    rows = [(1 + i, "a", BOX if right[i] else FAR, "tracked", confidence[i]) for i in range(3000)]
    answers = tracks((0, "a", BOX, "prompted"), *rows, (3001, "a", None, "lost", 0.0))
    row = figures(labels(*still("a", BOX, range(3002))), answers)
    gaps = np.bincount((confidence * 10).astype(int), confidence - right)
    assert row["calibration_error"] == pytest.approx(np.abs(gaps).sum() / 3000)
    ordered = (confidence[right, None] > confidence[~right]).mean()
    assert row["confidence_roc_auc"] == pytest.approx(ordered, abs=3e-4)
    assert row["reliability_accuracy"][9] == pytest.approx(right[confidence >= 0.9].mean())


def test_a_constant_confidence_orders_nothing():
    row = figures(labels(*still("a", BOX, range(3))), tracks((1, "a", BOX), (2, "a", FAR)))
    assert (row["confidence_roc_auc"], row["calibration_error"]) == (0.5, 0.5)


def test_scores_that_are_not_probabilities_get_no_calibration():
    rows = still("a", BOX, range(3))
    assert figures(labels(*rows), labels(*rows, confidence=[1, 0.5, 37]))["calibration_error"] is None
    assert figures(labels(*rows), labels(*rows, confidence=[1, 0.5, 1]))["calibration_error"] == 0.25


def crowd(seed):
    rng = np.random.default_rng(seed)
    boxes = random_walks(rng, 50, 6, spread=50).reshape(-1, 4)
    frame, index = np.indices((50, 6)).reshape(2, -1)
    kept = rng.random(300) > 0.2
    truth = Annotations.from_columns(frame[kept], index[kept].astype(str), boxes[kept])
    rows = zip(*spoiled(rng, frame, index, boxes), strict=True)
    return truth, tracks(*((frame, str(index), tuple(box)) for frame, index, box in rows))


@pytest.mark.parametrize("dense", [False, True])
def test_batches_row_order_and_column_types_change_nothing(monkeypatch, dense):
    truth, answers = crowd(1)
    truth = dataclasses.replace(truth, complete=dense)
    expected = figures(truth, answers)
    monkeypatch.setattr("spot.metrics.answers._ROWS_AT_ONCE", 7)
    monkeypatch.setattr(matching, "_PAIRS_AT_ONCE", 20)
    shuffled = answers.take(np.random.default_rng(0).permutation(len(answers)))
    parts = [
        part.set_column(1, "object_id", part["object_id"].dictionary_encode())
        for part in (shuffled[:5], shuffled[5:])
    ]
    in_order = (answers.filter(answers["frame"].to_numpy() // 4 == part) for part in range(15))
    for given in (pa.concat_tables(parts), in_order):
        for name, value in figures(truth, given).items():
            assert value == pytest.approx(expected[name]), name


def test_parts_that_share_a_frame_are_refused():
    with pytest.raises(ValueError, match="whole frames, in order"):
        score(labels((0, "a", BOX)), [tracks((0, "a", BOX)), tracks((0, "b", BOX))])


def test_a_long_video_in_parts_needs_few_bytes_a_box():
    frame = np.arange(100_000)
    truth = Annotations.from_columns(frame, ["a"] * len(frame), np.tile(BOX, (len(frame), 1)))
    part, prompts = tracks(*still("a", BOX, range(2000))), truth.first_boxes()
    parts = (part.set_column(0, "frame", [frames]) for frames in frame.reshape(-1, 2000))
    tracemalloc.start()
    try:
        assert figures(truth, parts, prompts=prompts)["hota"] == 1
        assert tracemalloc.get_traced_memory()[1] < 40 * len(frame)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("truth", [crowd(2)[0], None, Annotations.from_columns([], [], [])])
def test_a_score_survives_json_and_every_table_has_one_schema(truth):
    original = score(truth, crowd(2)[1])
    restored = Score.from_dict(json.loads(json.dumps(original.as_dict(), allow_nan=False)))
    for table in (object_table, video_table):
        assert table([restored]) == table([original])
        assert table([original]).schema == table([]).schema


def test_a_score_that_lacks_a_later_count_gives_no_figure_of_it():
    saved = score(*crowd(2)).as_dict()
    del saved["object_counts"]["absent_rows"], saved["video_counts"]["right_by_confidence"]
    (row,) = video_table([Score.from_dict(saved)]).to_pylist()
    assert (row["absence_recall"], row["confidence_roc_auc"]) == (None, None) and row["hota"] > 0


def test_objects_that_keep_apart_are_scored_without_scipy():
    script = (
        "import sys; from tests.support.scoring import *;"
        "rows = [(f, str(i), (15 * i, 0, 20, 20)) for f in range(9) for i in range(3)];"
        "assert figures(labels(*rows), tracks(*rows))['hota'] == 1 and 'scipy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=__file__.rpartition("tests")[0])
