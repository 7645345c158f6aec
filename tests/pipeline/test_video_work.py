"""One video, in this process: what is tracked, and what a second run does."""

import dataclasses
import json
import os
import shutil
import threading

import numpy as np
import pytest

from spot import Config
from spot.jobs import Run, make_variants
from spot.jobs.frames import overlapped
from spot.jobs.supervision.status import WorkerStatus
from spot.jobs.video import process_video
from spot.store import storage
from spot.tracking import Recorder
from spot.video import open_video
from tests.support.runs import (
    BOXES,
    files,
    interrupt,
    jobs_of,
    process,
    rows,
    true_boxes,
    video_bytes,
    write_archive,
    write_boxes,
    write_csv,
)


def test_the_tables_hold_what_the_tracker_gave(manifest, out):
    recorder = Recorder(Config())
    with open_video(manifest.with_name("clip.mp4")) as video:
        for frame in video.frames():
            recorder.update(frame.index, frame.planes, None if frame.index else BOXES)
    expected = recorder.take(final=True)

    record, _ = process(manifest, out, checkpoint_frames=7)

    tracks, configurations = rows(out), rows(out, "configurations")
    assert (record.status, record.error, record.progress.parts) == ("ok", None, 6)
    assert [(row["frame"], row["object_id"]) for row in tracks] == [(f, o) for f in range(40) for o in "ab"]
    boxes = np.array([[row[side] for side in ("x", "y", "width", "height")] for row in tracks], float)
    np.testing.assert_array_equal(boxes, expected.boxes)
    assert [row["time"] for row in tracks] == pytest.approx([row["frame"] / 25 for row in tracks])
    assert [row["state"] for row in tracks[:3]] == ["prompted", "prompted", "tracked"]
    assert [row["score"] for row in configurations] == list(expected.appearance - expected.deformation)
    (spring,) = configurations[5]["springs"]
    assert {spring["first"], spring["second"]} == {"a", "b"}
    assert abs(spring["rest_y"]) == pytest.approx(26, abs=2)


def test_tracks_do_not_depend_on_truth_after_the_first_boxes(tmp_path, manifest):
    write_csv(manifest, "video,truth", [("clip.mp4", "clip-truth.csv")])
    right, _ = process(manifest, tmp_path / "right")
    wrong_rows = [(frame, "a", (50, 20, 9, 30)) for frame in range(1, 30)] + [(3, "b", None)]
    write_boxes(tmp_path / "clip-truth.csv", true_boxes([0]) + wrong_rows)
    wrong, _ = process(manifest, tmp_path / "wrong")

    assert rows(tmp_path / "wrong") == rows(tmp_path / "right")
    assert wrong.scores != right.scores
    assert process(manifest, tmp_path / "right")[1] == 0


def test_a_sweep_decodes_once_and_gives_each_variant_its_own_result(tmp_path, manifest):
    variants = make_variants(sweep={"structure": ["NONE", "star"]}, repeats=2)
    assert process(manifest, tmp_path / "all", variants=variants, checkpoint_frames=15)[1] == 40
    alone = []
    for number, variant in enumerate(variants):
        process(manifest, tmp_path / str(number), variants=(variant,))
        alone += rows(tmp_path / str(number))

    assert rows(tmp_path / "all") == alone
    assert sorted({(row["variant"], row["seed"]) for row in alone}) == [
        (f"structure={name}", seed) for name in ("none", "star") for seed in (0, 1)
    ]
    assert [row["x"] for row in alone[:80]] != [row["x"] for row in alone[80:160]]


def test_only_the_frames_from_the_first_prompt_to_the_last_stop_are_tracked(tmp_path, manifest, out):
    prompts = [(14, "a", (22, 14, 20, 20)), (16, "b", (30, 40, 20, 20)), (20, "a", None), (25, "b", None)]
    write_boxes(tmp_path / "clip-prompts.csv", prompts)
    record, frames = process(manifest, out)

    assert (record.status, frames, record.progress.first_frame, record.progress.next_frame) == (
        "ok",
        12,
        14,
        26,
    )
    assert [row["frame"] for row in rows(out) if row["object_id"] == "a"] == list(range(14, 20))
    assert rows(out)[0]["time"] == pytest.approx(14 / 25)


@pytest.mark.parametrize(("cores", "held_bytes"), [(1, 64 << 20), (2, 0)])
def test_a_resumed_video_is_exact_and_loses_one_part_at_most(tmp_path, out, monkeypatch, cores, held_bytes):
    monkeypatch.setattr("spot.jobs.parts._LARGEST_HELD_CHECKPOINT", held_bytes)
    manifest = write_archive(tmp_path, {"clip": 400})
    process(manifest, tmp_path / "whole", checkpoint_frames=50)
    interrupt(manifest, out, 120, checkpoint_frames=50)
    interrupt(manifest, out, 225, checkpoint_frames=50)
    record, frames = process(manifest, out, WorkerStatus(cores), checkpoint_frames=50)

    assert (record.status, frames) == ("ok", 100)
    for name in files(tmp_path / "whole"):
        if name.endswith(".parquet"):
            assert (out / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert files(out).keys() == files(tmp_path / "whole").keys()


CHANGES = {
    # The change, and the frames that it costs a finished video and one with a checkpoint at frame 20.
    "nothing": (lambda folder: None, 0, 20),
    "truth": (lambda folder: write_boxes(folder / "clip-truth.csv", true_boxes(range(9))), 0, 20),
    "prompts saved again": (lambda folder: os.utime(folder / "clip-prompts.csv", (1, 1)), 0, 20),
    "early prompt": (lambda folder: write_boxes(folder / "clip-prompts.csv", true_boxes([0, 5])), 40, 40),
    "late prompt": (lambda folder: write_boxes(folder / "clip-prompts.csv", true_boxes([0, 30])), 40, 20),
    "longer video": (lambda folder: (folder / "clip.mp4").write_bytes(video_bytes(45)), 45, 45),
    "part deleted": (lambda folder: next(folder.glob("out/tracks/*/part-00001.parquet")).unlink(), 40, 40),
    "state damaged": (lambda folder: [p.write_text("{") for p in folder.glob("out/_spot/*/clip*")], 40, 40),
}


@pytest.mark.parametrize("finished", [True, False], ids=["finished", "unfinished"])
@pytest.mark.parametrize("name", CHANGES)
def test_a_second_run_does_the_least_that_gives_a_fresh_runs_result(tmp_path, manifest, out, name, finished):
    change, *costs = CHANGES[name]
    if finished:
        process(manifest, out, checkpoint_frames=10)
    else:
        interrupt(manifest, out, 25, checkpoint_frames=10)
    change(tmp_path)
    record, frames = process(manifest, out, checkpoint_frames=10)
    fresh, _ = process(manifest, tmp_path / "fresh", checkpoint_frames=10)

    assert frames == costs[not finished]
    assert (record.status, record.scores) == ("ok", fresh.scores)
    assert files(out / "_spot").keys() == files(tmp_path / "fresh/_spot").keys()
    for table in ("tracks", "configurations"):
        assert rows(out, table) == rows(tmp_path / "fresh", table)


def test_after_an_upgrade_a_finished_video_stays_and_an_unfinished_one_starts_again(
    tmp_path, manifest, out, monkeypatch
):
    process(manifest, tmp_path / "finished")
    interrupt(manifest, out, 25, checkpoint_frames=10)
    monkeypatch.setattr("spot.tracking.config.TRACKER_VERSION", 1000)
    os.utime(tmp_path / "clip-truth.csv", (1, 1))
    assert process(manifest, tmp_path / "finished")[1] == 0
    assert process(manifest, out)[1] == 40


def test_an_archive_that_has_moved_is_not_tracked_again(tmp_path, out):
    process(write_archive(tmp_path / "old", {"clip": 40}), out)
    (tmp_path / "old").rename(tmp_path / "new")
    record, frames = process(tmp_path / "new/manifest.csv", out)
    assert (frames, record.row["segments"][0]["video"]) == (0, str(tmp_path / "new/clip.mp4"))


def test_results_outlive_a_video_that_is_gone_and_a_manifest_that_points_nowhere(tmp_path, manifest, out):
    process(manifest, out)
    before = files(out)
    (tmp_path / "elsewhere").mkdir()
    record, _ = process(shutil.copy(manifest, tmp_path / "elsewhere"), out)
    assert record.status == "partial"
    assert "no such file" in record.error
    (tmp_path / "clip.mp4").unlink()
    assert process(manifest, out)[0].status == "ok"
    write_boxes(tmp_path / "clip-prompts.csv", true_boxes([3]))
    assert "earlier tracks are kept" in process(manifest, out)[0].error
    assert files(out) == before


def test_a_video_that_fails_counts_as_missed_and_is_not_tried_again_unasked(tmp_path, manifest, out):
    (tmp_path / "clip.mp4").write_text("rubbish")
    record, _ = process(manifest, out)

    assert (record.status, list(out.rglob("*.parquet"))) == ("failed", [])
    assert json.loads(record.scores)[0]["object_counts"]["boxes"] == [39, 39]
    before = files(out)
    process(manifest, out)
    assert files(out) == before
    process(manifest, out, retry_failed=True)
    assert files(out) != before


def test_a_copy_that_ends_while_its_video_fails_is_tracked_next_time(tmp_path, manifest, out, monkeypatch):
    def open_and_end_the_copy(url, **options):
        try:
            return open_video(url, **options)
        finally:
            (tmp_path / "clip.mp4").write_bytes(video_bytes(40))

    (tmp_path / "clip.mp4").write_bytes(video_bytes(40)[:500])
    with monkeypatch.context() as patch:
        patch.setattr("spot.jobs.track.open_video", open_and_end_the_copy)
        assert process(manifest, out)[0].status == "failed"
    assert process(manifest, out)[0].status == "ok"


def test_old_tracks_stay_when_the_staged_ones_are_removed_under_a_run(tmp_path, manifest, out):
    class RemovesStaged(WorkerStatus):
        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if name == "frames" and value == 35:
                shutil.rmtree(out / "_spot/staged")

    process(manifest, out, checkpoint_frames=10)
    before = rows(out)
    write_boxes(tmp_path / "clip-prompts.csv", true_boxes([0, 5]))
    record, _ = process(manifest, out, RemovesStaged(), checkpoint_frames=10)
    assert (record.status, rows(out)) == ("partial", before)
    assert process(manifest, out, checkpoint_frames=10)[0].status == "ok"


def test_a_storage_outage_fails_the_video_for_this_run_only(manifest, out, monkeypatch):
    move = storage.move

    def refuse_third_part(draft, url):
        if url.endswith("part-00002.parquet"):
            raise storage.StorageError("the bucket is down")
        move(draft, url)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "move", refuse_third_part)
        record, _ = process(manifest, out, checkpoint_frames=10)
    assert (record.status, record.error) == ("failed", "the bucket is down")
    record, frames = process(manifest, out, checkpoint_frames=10)
    assert (record.status, frames) == ("ok", 20)


def test_a_fault_of_ours_fails_the_video_and_says_where(manifest, out, monkeypatch):
    monkeypatch.setattr(Recorder, "update", lambda *_, **options: 1 / 0)
    assert (
        "internal error: ZeroDivisionError: division by zero (test_video_work.py"
        in process(manifest, out)[0].error
    )


@pytest.mark.parametrize(
    ("file", "extra", "words"),
    [
        (
            "prompts",
            (0, "c", (5, 5, 0, 9)),
            "clip-prompts.csv, line 4: object 'c': the box (5, 5, 0, 9) has no",
        ),
        (
            "prompts",
            (0, "c", (500, 5, 9, 9)),
            "line 4: object 'c': the box (500, 5, 9, 9) lies outside the 96x64",
        ),
        ("prompts", (77, "c", (5, 5, 9, 9)), "line 4: object 'c': frame 77 is past the end"),
        ("truth", (77, "a", (5, 5, 9, 9)), "clip-truth.csv, line 4: object 'a': frame 77 is past the end"),
    ],
)
def test_a_bad_object_makes_the_video_partial_and_the_others_go_on(
    tmp_path, manifest, out, file, extra, words
):
    write_boxes(tmp_path / f"clip-{file}.csv", [*true_boxes([0]), extra])
    record, _ = process(manifest, out)
    assert (record.status, len(rows(out))) == ("partial", 80)
    assert words in record.error


@pytest.mark.parametrize(
    ("prompts", "words"),
    [
        ([], "clip-prompts.csv"),
        ([(0, "a", (500, 5, 9, 9))], "outside"),
        ([(77, "a", (5, 5, 9, 9))], "past the end"),
    ],
)
def test_a_video_with_no_usable_prompt_fails(tmp_path, manifest, out, prompts, words):
    write_boxes(tmp_path / "clip-prompts.csv", prompts)
    record, _ = process(manifest, out)
    assert (record.status, list(out.rglob("*.parquet"))) == ("failed", [])
    assert words in record.error


def test_missing_truth_stops_no_tracking_and_is_scored_when_it_comes(tmp_path, manifest, out):
    truth = (tmp_path / "clip-truth.csv").rename(tmp_path / "aside")
    record, frames = process(manifest, out)
    assert (record.status, frames) == ("partial", 40)
    assert record.error.startswith("not scored: ")
    truth.rename(tmp_path / "clip-truth.csv")
    record, frames = process(manifest, out)
    assert (record.status, frames) == ("ok", 0)


@pytest.mark.parametrize("video_id", ["../../escape", "/tmp/escape", "..", "a/../../../b", "x" * 600])
def test_no_video_id_writes_outside_the_output(tmp_path, manifest, video_id):
    out, (job,), before = tmp_path / "a/b/out", jobs_of(manifest), files(tmp_path)
    job = dataclasses.replace(job, entry=dataclasses.replace(job.entry, video_id=video_id))
    assert process_video(job, Run(str(out), checkpoint_frames=30))[0].status == "ok"
    assert {row["video_id"] for row in rows(out)} == {video_id}
    assert all(name.startswith("a/b/out/") for name in files(tmp_path).keys() - before.keys())
    assert len(files(out)) == 5


def test_reading_ahead_starts_when_a_core_falls_spare_and_passes_errors_on():
    def threads():
        for _ in range(20):
            yield threading.current_thread()
        raise OSError("late")

    worker, seen = WorkerStatus(), []
    with pytest.raises(OSError, match="late"):
        for thread in overlapped(threads(), worker):
            seen.append(thread is threading.current_thread())
            worker.cores += len(seen) == 5
    assert seen == [True] * 5 + [False] * 15

    frames = overlapped(threads(), worker)
    reader = [next(frames) for _ in range(3)][-1]
    frames.close()
    assert not reader.is_alive()
