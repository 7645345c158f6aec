"""Whole processes that are stopped, killed, crashed, hung or given failing storage."""

import logging
import os
import random
import re
import signal
import time
from contextlib import suppress

import pyarrow.parquet as pq
import pytest

from pipelines.launcher import no_logs
from spot.store import storage
from spot.store.claim import Claim
from tests.support.runs import (
    PATIENCE,
    TABLES,
    files,
    rows,
    run_spot,
    start_spot,
    videos,
    wait_for,
    write_archive,
    write_csv,
)


def attempts(path):
    return len(path.with_name(f"{path.name}.attempts").read_text().split())


@pytest.mark.slow
def test_videos_that_crash_or_hang_their_worker_fail_alone(tmp_path, out):
    manifest = write_archive(tmp_path, {"crash": 15, "hang": 15, "crash-once": 15, "good": 40})
    for name in ("crash", "hang", "crash-once"):  # Only the videos are to be faulty.
        for kind in ("prompts", "truth"):
            (tmp_path / f"{name}-{kind}.csv").unlink()
    listed = [(f"{name}.mp4", "good-prompts.csv") for name in ("crash", "hang", "crash-once", "good")]
    write_csv(manifest, "video,truth", listed)
    call = ("run", manifest, "-o", out, "--stall-seconds", 2, "--workers", 2)
    result = run_spot(*call, faults=True)

    found = videos(out)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert [found[name]["status"] for name in ("crash", "hang", "crash-once", "good")] == ["failed"] * 2 + [
        "ok"
    ] * 2
    assert "killed by SIGSEGV" in found["crash"]["error"]
    assert "hung" in found["hang"]["error"]
    assert run_spot(*call, faults=True).returncode == 1
    assert attempts(tmp_path / "crash.mp4") == attempts(tmp_path / "hang.mp4") == 3
    assert run_spot(*call, "--retry-failed").returncode == 0


@pytest.mark.slow
def test_truth_that_crashes_its_reader_fails_one_video(tmp_path, out):
    manifest = write_archive(tmp_path, {"crash": 15, "good": 15})
    write_csv(
        manifest,
        "video_id,video,truth",
        [(name, "good.mp4", f"{name}-truth.csv") for name in ("crash", "good")],
    )
    assert run_spot("run", manifest, "-o", out, faults=True).returncode == 1
    assert [video["status"] for video in videos(out).values()] == ["failed", "ok"]
    assert "killed by SIGSEGV" in run_spot("check", manifest, faults=True).stdout


@pytest.mark.parametrize(
    ("stop", "whole_group"),
    [(signal.SIGINT, True), pytest.param(signal.SIGTERM, False, marks=pytest.mark.slow)],
)
def test_a_stopped_run_leaves_no_process_blames_no_video_and_carries_on(tmp_path, out, stop, whole_group):
    manifest = write_archive(tmp_path, {"good": 40, "hang": 15})
    write_csv(manifest, "video,prompts", [(f"{name}.mp4", "good-prompts.csv") for name in ("good", "hang")])
    with start_spot("run", manifest, "-o", out, "--workers", 1, faults=True) as command:
        wait_for((tmp_path / "hang.mp4.attempts").exists)
        (os.killpg if whole_group else os.kill)(command.pid, stop)
        _, errors = command.communicate(timeout=PATIENCE)

    assert command.returncode == 128 + stop
    assert errors.splitlines()[-1].startswith("Stopped")
    with pytest.raises(ProcessLookupError):
        os.killpg(command.pid, 0)
    assert {name: video["status"] for name, video in videos(out).items()} == {"good": "ok"}
    result = run_spot("run", manifest, "-o", out)
    assert result.returncode == 0
    assert result.stderr.splitlines()[0] == "1 video up to date, 1 to do."
    assert all(line[0].isdigit() or line.startswith("Tracking") for line in result.stderr.splitlines())


def test_a_full_disk_stops_the_run_at_the_first_video_and_blames_none(tmp_path, out):
    manifest, log = write_archive(tmp_path, {"a": 15, "b": 15, "c": 15}), tmp_path / "writes"
    result = run_spot("run", manifest, "-o", out, "--workers", 1, faults=True, SPOT_TEST_FULL=str(log))
    assert (result.returncode, len(log.read_text().split()), videos(out)) == (1, 1, {})
    assert re.fullmatch("spot: cannot write .*: no space left on device", result.stderr.splitlines()[-1])


@pytest.mark.slow
def test_watch_picks_up_manifests_rows_and_late_files(tmp_path, out):
    write_archive(tmp_path, {"a": 15, "b": 15, "late": 15})
    (tmp_path / "late.mp4").rename(tmp_path / "aside")
    (inbox := tmp_path / "inbox").mkdir()

    def deliver(name, *ids):
        listed = [(video_id, f"../{video_id}.mp4", "../a-prompts.csv") for video_id in ids]
        write_csv(tmp_path / "draft", "video_id,video,prompts", listed).replace(inbox / name)

    def statuses():
        return (out / "videos/videos.parquet").exists() and [row["status"] for row in videos(out).values()]

    with start_spot("run", inbox, "-o", out, "--watch", "--poll-seconds", 0.1, "--workers", 1) as command:
        try:
            deliver("1.csv", "a")
            wait_for(lambda: statuses() == ["ok"])
            first = files(next(out.glob("tracks/a-*")))
            wait_for(lambda: not any(out.glob("_spot/scratch/*")))
            Claim.take(f"{out}/_spot/scratch").release()  # Another run comes and goes while it waits.
            deliver("1.csv", "a", "b")
            deliver("2.csv", "late")
            wait_for(lambda: statuses() == ["ok", "ok", "failed"])
            (tmp_path / "aside").rename(tmp_path / "late.mp4")
            wait_for(lambda: statuses() == ["ok"] * 3)
        finally:
            command.terminate()
        assert "Traceback" not in command.communicate(timeout=PATIENCE)[1]
    assert (len(rows(out)), files(next(out.glob("tracks/a-*")))) == (90, first)


@pytest.fixture(params=["local", "s3"])
def archive(request, tmp_path):
    """A call of `spot run` with many checkpoints, its output, an undisturbed run's output, and the bucket."""

    def make(lengths):
        manifest = write_archive(tmp_path / "in", lengths)
        assert run_spot("run", manifest, "-o", tmp_path / "calm", "--checkpoint-frames", 20).returncode == 0
        bucket = request.getfixturevalue("s3") if request.param == "s3" else None
        out, flags = (f"{bucket.url}/out", bucket.flags) if bucket else (tmp_path / "out", [])
        if bucket:
            bucket.upload(manifest.parent)
            manifest = f"{bucket.url}/manifest.csv"
        return ("run", manifest, "-o", out, "--checkpoint-frames", 20, *flags), out, tmp_path / "calm", bucket

    return make


def assert_same_results(out, calm):
    for name in TABLES:
        assert name == "videos" or rows(out, name) == rows(calm, name)


@pytest.mark.slow
def test_kill_9_at_20_random_moments(archive):
    call, out, calm, _ = archive({f"v{number}": (400, 40)[number % 2] for number in range(12)})
    chance, kills, left_unfinished, afresh = random.Random(0), 0, 0, []

    def checkpoints():
        return storage.list_info(f"{out}/_spot/checkpoints")

    while kills < 20:
        before = checkpoints()
        with start_spot(*call, "--workers", 2, *afresh) as command:
            if kills % 5 == 0:  # While it plans and starts.
                time.sleep(chance.uniform(0, 1.5))
            else:
                wait_for(lambda: checkpoints() != before or command.poll() is not None)  # noqa: B023
                time.sleep(chance.uniform(0, 0.06))
            with suppress(ProcessLookupError):
                (os.kill if kills % 2 else os.killpg)(command.pid, signal.SIGKILL)
            command.communicate()
        if command.returncode != -signal.SIGKILL:  # The work ran out before the kills did.
            assert_same_results(out, calm)
            afresh = ["--overwrite"]
            continue
        kills, left_unfinished, afresh = kills + 1, left_unfinished + bool(checkpoints()), []
        if not isinstance(out, str) and any(out.glob("tracks/**/*.parquet")):
            frames = pq.read_table(out / "tracks", columns=["video_id", "frame", "object_id"])
            assert frames.group_by(frames.column_names).aggregate([]).num_rows == frames.num_rows

    assert left_unfinished >= 5
    assert run_spot(*call).returncode == 0
    assert_same_results(out, calm)
    assert not storage.list_files(f"{out}/_spot/scratch", recursive=True)


@pytest.mark.slow
def test_storage_errors_in_reads_and_writes(archive, tmp_path):
    call, out, calm, bucket = archive({"a": 100, "b": 40, "c": 15})
    log = tmp_path / "errors"
    if bucket:
        bucket.failing = 0.12
        result = run_spot(*call)
        bucket.failing = 0
        assert {"GET", "PUT", "HEAD"} <= set(bucket.refused)
    else:
        result = run_spot(*call, faults=True, SPOT_TEST_ERROR_RATE="0.12", SPOT_TEST_ERROR_LOG=str(log))
        assert {"open", "read", "write"} == set(log.read_text().split())
    assert "Traceback" not in result.stderr
    assert sum(video["status"] == "ok" for video in videos(out).values()) >= 2, result.stderr

    assert run_spot(*call).returncode == 0
    assert_same_results(out, calm)


@pytest.mark.parametrize(("error", "is_quiet"), [(KeyboardInterrupt, True), (ValueError, False)])
def test_threads_that_fail_after_a_stop_print_nothing(request, caplog, error, is_quiet):
    request.addfinalizer(lambda: logging.disable(logging.NOTSET))
    with pytest.raises(error), no_logs():
        raise error
    logging.getLogger("apache_beam").error("the run was stopped")
    assert (not caplog.records) == is_quiet
