"""Two runs on one output, and one that dies, with the older stopped at each of its writes in turn."""

import itertools
import os
import signal
from contextlib import suppress

import pytest

from pipelines import batch
from spot.jobs import Run, make_plan
from spot.jobs.video import process_video
from spot.store import storage
from spot.store.claim import Claim, SupersededError
from tests.support.runs import (
    PATIENCE,
    TABLES,
    files,
    jobs_of,
    rows,
    start_spot,
    true_boxes,
    videos,
    wait_for,
    write_archive,
    write_boxes,
)

BUCKETS = [pytest.param(name, marks=pytest.mark.slow) for name in ("s3", "gcs")]


@pytest.fixture(params=["local", *BUCKETS])
def place(request, tmp_path):
    """A folder for outputs, and the options that reach it."""
    if request.param == "local":
        return str(tmp_path), []
    bucket = request.getfixturevalue(request.param)
    return bucket.url, bucket.flags


# The GCS emulator serves one client at a time, so a suspended one would block it.
@pytest.mark.parametrize("place", ["local", BUCKETS[0]], indirect=True)
@pytest.mark.slow
def test_a_suspended_run_that_wakes_after_a_newer_one_changes_nothing(tmp_path, place, spot):
    manifest, (folder, flags) = write_archive(tmp_path, {"clip": 400}), place
    call, out = ("run", manifest, *flags, "--workers", 1, "-o"), f"{folder}/out"
    with start_spot(*call, out, "--checkpoint-frames", 4) as older:
        try:
            wait_for(lambda: storage.list_files(f"{out}/_spot/checkpoints"))
            os.killpg(older.pid, signal.SIGSTOP)
            write_boxes(tmp_path / "clip-prompts.csv", true_boxes([0, 2]))
            assert spot(*call, out, "--checkpoint-frames", 150) == 0
        finally:
            os.killpg(older.pid, signal.SIGCONT)
        errors = older.communicate(timeout=PATIENCE)[1]

    spot(*call, tmp_path / "fresh")
    assert all(rows(out, name) == rows(tmp_path / "fresh", name) for name in TABLES)
    assert older.returncode == 1
    assert errors.splitlines()[-1] == f"spot: a newer run has taken over {out}, so this one has stopped"


class Versions:
    """One video with three sets of prompts, whose parts end at different frames."""

    def __init__(self, tmp_path, monkeypatch):
        self.jobs, self.monkeypatch = {}, monkeypatch
        manifest = write_archive(tmp_path, {"clip": 10})
        for first in range(3):
            write_boxes(tmp_path / f"{first}.csv", true_boxes([first]))
            manifest.write_text(f"video,prompts\nclip.mp4,{first}.csv\n")
            (self.jobs[first],) = jobs_of(manifest)
            self.run(first, f"{tmp_path}/alone{first}")
        self.alone = [self.tables(f"{tmp_path}/alone{first}") for first in range(3)]
        monkeypatch.setattr(storage, "map_requests", lambda call, items, local: list(map(call, items)))

    def run(self, version, out):
        return process_video(self.jobs[version], Run(out, checkpoint_frames=(3, 5, 4)[version]))[0]

    def tables(self, out):
        return [rows(out, name) for name in ("tracks", "configurations")]

    def interrupt(self, out, step, interruption, work=None):
        """Replace version 0 by 1, or do `work`, and call `interruption` before a write. True if it came."""
        self.run(0, out)
        request, steps, came = storage._request, itertools.count(), []

        def interrupted(verb, *arguments):
            if verb in ("write", "delete") and next(steps) == step:
                came.append(True)
                interruption()
            return request(verb, *arguments)

        with self.monkeypatch.context() as patch, suppress(SupersededError, KeyboardInterrupt):
            patch.setattr(storage, "_request", interrupted)
            work(out) if work else self.run(1, out)
        return bool(came)


def test_wherever_a_run_is_overtaken_it_spoils_nothing(tmp_path, place, monkeypatch):
    versions = Versions(tmp_path, monkeypatch)
    stride = 5 if place[0].startswith("gs:") else 1  # Its emulator is slow.
    for step in itertools.count(1, stride):  # At step 0 it has no claim yet, and is itself the newer run.
        out, newer = f"{place[0]}/out{step}", []
        if not versions.interrupt(out, step, lambda: newer.append(versions.run(2, out))):  # noqa: B023
            break
        assert versions.tables(out) == versions.alone[2], step
        assert versions.run(2, out) == newer[0], step
    assert step > 20


@pytest.mark.parametrize(
    ("place", "option"),
    [("local", "overwrite"), ("local", "prune"), pytest.param("s3", "overwrite", marks=pytest.mark.slow)],
    indirect=["place"],
)
@pytest.mark.slow
def test_a_run_that_is_overtaken_while_it_removes_results_deletes_no_new_ones(
    tmp_path, place, monkeypatch, option
):
    def remove(out):
        output = Run(out).open_output()
        output.take(Run(out).request, overwrite=option == "overwrite", listed={versions.jobs[0].key})
        if option == "prune":
            make_plan([], Run(out), prune=True).begin(Run(out, claim=output.claim))

    versions = Versions(tmp_path, monkeypatch)
    for step in itertools.count(1, 1 if storage.is_local(place[0]) else 3):
        out, newer = f"{place[0]}/out{step}", []
        Run(out).open_output().require(Run(out).request)
        if not versions.interrupt(out, step, lambda: newer.append(versions.run(2, out)), remove):  # noqa: B023
            break
        assert versions.tables(out) == versions.alone[2], step
        assert versions.run(2, out) == newer[0], step
    assert step > 20
    assert versions.tables(out) == [[], []]


def test_wherever_a_run_dies_the_tables_hold_one_attempt_and_the_next_run_ends_it(tmp_path, monkeypatch):
    def die():
        raise KeyboardInterrupt

    versions, old_was_whole = Versions(tmp_path, monkeypatch), 0
    for step in itertools.count():
        out = f"{tmp_path}/out{step}"
        if not versions.interrupt(out, step, die):
            break
        for table, old, new in zip(versions.tables(out), *versions.alone[:2], strict=True):
            assert all(row in old for row in table) or all(row in new for row in table), step
        old_was_whole += versions.tables(out) == versions.alone[0]
        versions.run(step % 2, out)
        assert versions.tables(out) == versions.alone[step % 2], step
    assert 7 < old_was_whole < step


def test_claims_on_different_videos_stand_together_and_yield_to_one_on_the_whole(tmp_path):
    scratch = f"{tmp_path}/out/_spot/scratch"
    claims = [Claim.take(scratch, scope) for scope in ("a", "b")]
    for claim in claims:
        claim.check()
    whole = Claim.take(scratch)
    for claim in claims:
        with pytest.raises(SupersededError):
            claim.write({f"{tmp_path}/file": b"stale"})
    whole.write({f"{tmp_path}/file": b"new"})
    assert (tmp_path / "file").read_bytes() == b"new"


@pytest.mark.parametrize(
    ("call", "status"),
    [
        ("manifest.csv", 0),
        ("clip.mp4 --box 8,14,20,20", 2),
        ("manifest.csv --set structure=none", 2),
        ("namesake/manifest.csv", 2),
        ("new/manifest.csv --dry_run=true", 0),
        ("new/manifest.csv --dry_run=true --overwrite --prune", 0),
    ],
)
def test_a_command_with_nothing_to_write_writes_nothing_and_stops_no_run(
    tmp_path, manifest, out, spot, monkeypatch, call, status
):
    write_archive(tmp_path / "namesake", {"clip": 10})
    write_archive(tmp_path / "new", {"new": 10})
    spot("run", manifest, "-o", out)
    live = Run(str(out)).open_output()
    live.take(Run(str(out)).request)
    # The live run has finished a video that its tables do not show yet.
    process_video(jobs_of(write_archive(tmp_path / "live", {"live": 10}))[0], Run(str(out), claim=live.claim))
    before = files(out)
    monkeypatch.chdir(tmp_path / "namesake" if "--box" in call else tmp_path)
    assert spot("run", *call.split(), "-o", out) == status
    assert files(out) == before
    live.claim.check()


def test_an_output_that_is_up_to_date_may_be_read_only(tmp_path, manifest, s3, spot, capsys):
    call = ("run", manifest, *s3.flags, "-o", f"{s3.url}/out")
    assert spot(*call) == 0
    s3.answers = dict.fromkeys(("PUT", "DELETE"), (403, "AccessDenied"))
    assert spot(*call) == 0
    write_boxes(tmp_path / "clip-prompts.csv", true_boxes([0, 2]))
    assert spot(*call) == 2
    assert "permission denied" in capsys.readouterr().err


def test_what_another_run_finishes_between_the_plan_and_the_claim_is_not_left_out(
    tmp_path, manifest, out, spot, monkeypatch
):
    (other,) = jobs_of(write_archive(tmp_path / "other", {"other": 10}))

    def overtaken(*arguments, **options):
        plan = make_plan(*arguments, **options)
        if "other" not in {record.video_id for record in plan.kept.values()}:
            process_video(other, Run(str(out)))
        return plan

    monkeypatch.setattr(batch, "make_plan", overtaken)
    assert spot("run", manifest, "-o", out) == 0
    assert set(videos(out)) == {"clip", "other"}
