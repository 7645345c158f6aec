"""Evaluating and checking as pipelines: the same results as without one, resuming, and lost workers."""

from dataclasses import replace

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to

from pipelines import evaluation as launching
from pipelines.runner import EmbeddedRunner
from spot import InputError
from spot.jobs import annotation_files, checking, evaluate, read_jobs
from spot.jobs.checking import check_videos, saved_findings
from spot.jobs.links import with_credentials, without_credentials
from spot.manifest import by_video, read_manifest
from spot.store import storage
from spot.store.records import video_key
from tests.support.runs import (
    TABLES,
    files,
    rows,
    run_spot,
    true_boxes,
    videos,
    write_archive,
    write_boxes,
    write_csv,
)
from transforms import Check, CheckVideos, EvaluateVideos, Evaluation, ListJobs, WriteTables, read_runs

HEADER = "video,truth,predictions,variant"


@pytest.fixture
def scored(tmp_path):
    """Three videos, each with a tracker that is right and one that stops early."""
    write_archive(tmp_path, dict.fromkeys("abc", 10))
    for name in "abc":
        write_boxes(tmp_path / f"{name}-short.csv", true_boxes(range(4)))
    runs = [
        (f"{n}.mp4", f"{n}-truth.csv", f"{n}-{kind}.csv", kind) for n in "abc" for kind in ("truth", "short")
    ]
    return write_csv(tmp_path / "scored.csv", HEADER, runs)


@pytest.fixture
def again(spot, out, monkeypatch):
    """Evaluates into `out`, and returns the videos that were scored for it."""
    ids, score = [], evaluate._evaluate_video
    monkeypatch.setattr(
        evaluate, "_evaluate_video", lambda job, *rest: ids.append(job.entry.video_id) or score(job, *rest)
    )
    monkeypatch.setattr(launching, "SECONDS_WORTH_A_PIPELINE", 1e9)

    def run(*arguments, status=0):
        ids.clear()
        assert spot("evaluate", *arguments, "-o", out) == status
        return "".join(ids)

    return run


def assert_same_scores(out, expected):
    assert all(rows(out, name) == rows(expected, name) for name in TABLES[2:])


def test_an_evaluation_scores_again_only_what_has_changed(scored, out, tmp_path, again, spot):
    assert [again(scored), again(scored)] == ["abc", ""]
    write_boxes(tmp_path / "b-short.csv", true_boxes(range(6)))
    assert again(scored) == "b"
    (tmp_path / "c.mp4").unlink()
    scored.write_text(scored.read_text().replace("a-short.csv,short", "a-short.csv,renamed"))
    assert again(scored) == "ac"
    (tmp_path / "a-short.csv").unlink()
    assert [again(scored, status=1), again(scored, status=1)] == ["a", "a"]
    scored.write_text("".join(line for line in scored.read_text().splitlines(True) if line[0] != "a"))
    assert again(scored) == "" and len(files(out / "_spot/records")) == 2
    spot("evaluate", scored, "-o", tmp_path / "fresh")
    assert_same_scores(out, tmp_path / "fresh")
    assert again(scored, "--overwrite") == "bc"


def test_predictions_that_move_to_another_segment_are_scored_again(scored, again):
    for first, second in (("a-short.csv", ""), ("", "a-short.csv")):
        listed = [("a", 0, "a.mp4", "a-truth.csv", first), ("a", 1, "b.mp4", "b-truth.csv", second)]
        assert again(write_csv(scored, "video_id,segment,video,truth,predictions", listed)) == "a"


def test_a_side_file_that_appears_is_noticed(tmp_path, out, again):
    for name in ("groundtruth.txt", "mine.txt"):
        (tmp_path / name).write_text("1,1,9,9\n" * 3)
    manifest = write_csv(
        tmp_path / "m.csv", f"{HEADER},format", [("a", "groundtruth.txt", "mine.txt", "x", "got10k")]
    )
    assert [again(manifest), again(manifest)] == ["a", ""]
    (tmp_path / "absence.label").write_text("0\n0\n1\n")
    assert again(manifest) == "a" and rows(out, "summary")[0]["boxes"] == 1


def test_scores_are_not_kept_if_a_change_or_an_outage_could_hide_in_them(scored, again, monkeypatch):
    def outage(url):
        raise storage.StorageError("down")

    with monkeypatch.context() as patch:
        patch.setattr("spot.annotations.source.open_video", outage)
        assert again(scored) == "abc"
    assert again(scored) == "abc"
    monkeypatch.setattr(storage, "_VERSION_FIELDS", ())
    assert [again(scored), again(scored)] == ["abc", "abc"]


def test_a_video_that_raises_stops_no_other(scored, out, again, monkeypatch):
    def read(url, **options):
        if url.endswith(("a-short.csv", "b-truth.csv")):
            raise MemoryError
        return read_annotations(url, **options)

    def judge(source, truth, *rest):
        if "a-truth" in truth.files[0][1].source:
            raise InputError("https://host/a?sig=hunter2 is odd")
        return []

    read_annotations = annotation_files.read_annotations
    monkeypatch.setattr(annotation_files, "read_annotations", read)
    again(scored, status=1)
    assert [video["status"] for video in videos(out).values()] == ["failed", "failed", "ok"]
    assert "internal error: MemoryError" in videos(out)["b"]["error"]
    assert [row["video_id"] for row in rows(out, "video_metrics")] == ["a", "a", "c", "c"]

    monkeypatch.setattr(checking, "annotation_problems", judge)
    found = check_videos(read_jobs(str(scored)), Check(str(out)))
    assert [len(each.problems) for each in found] == [1, 1, 0] and "hunter2" not in repr(found)


def test_an_evaluation_that_turns_out_to_be_long_goes_on_in_a_pipeline(
    scored, out, tmp_path, again, spot, monkeypatch
):
    spot("evaluate", scored, "-o", tmp_path / "quick")
    monkeypatch.setattr(launching, "SECONDS_WORTH_A_PIPELINE", 0)
    monkeypatch.setattr(launching, "_SECONDS_TO_JUDGE", 0)
    monkeypatch.setattr(launching, "_SECONDS_FOR_IMPORTS", 1e9)
    assert again(scored, "--workers", 1) == "a"
    assert_same_scores(out, tmp_path / "quick")
    assert again(scored) == ""


def test_a_small_evaluation_imports_no_beam(scored, out):
    scored.write_text("".join(scored.read_text().splitlines(True)[:5]))
    imports = run_spot("evaluate", scored, "-o", out, PYTHONPROFILEIMPORTTIME="1").stderr
    assert "spot.jobs.evaluate" in imports and "apache_beam" not in imports


@pytest.mark.slow
def test_an_output_that_a_worker_cannot_use_is_blamed_on_no_video(scored, out, spot, capsys):
    (out / "_spot/records" / f"{video_key('b')}.json").mkdir(parents=True)
    assert spot("evaluate", scored, "-o", out, "--runner=DirectRunner", "--workers=1") != 0
    assert capsys.readouterr().err.endswith(".json: it is a folder, not a file\n")


def test_a_dry_run_writes_nothing(scored, out, spot):
    assert (
        spot("evaluate", scored, "-o", out, "--dry_run=true")
        == spot("check", scored, "-o", out, "--dry_run=true")
        == 0
    )
    assert not out.exists()


def test_a_check_opens_again_only_what_has_changed_or_had_a_problem(tmp_path, out, spot, capsys):
    def opened(depth="packets"):
        before = files(out)
        check_videos(jobs, Check(str(out), depth))
        return "".join(sorted(name.split("-")[-2] for name, _ in files(out).items() - before.items()))

    manifest = write_archive(tmp_path, dict.fromkeys("abc", 10))
    jobs = read_jobs(str(manifest))
    assert [opened("headers"), opened(), opened()] == ["abc", "abc", ""]
    write_boxes(tmp_path / "b-prompts.csv", true_boxes([50]))
    assert [opened(), opened()] == ["b", "b"]
    assert spot("check", manifest, "-o", out) == 1
    printed = capsys.readouterr()
    assert "2 videos up to date, 1 to do" in printed.err and "Work: 30 frames" in printed.out
    assert spot("check", manifest, "--runner=PortableRunner") == 2


def test_checks_of_two_manifests_with_the_same_ids_do_not_mix(tmp_path, out):
    check, manifests = Check(str(out)), {}
    for frames in (5, 9):
        (tmp_path / str(frames)).mkdir()
        manifests[frames] = read_jobs(str(write_archive(tmp_path / str(frames), {"a": frames})))
        check_videos(manifests[frames], check)
    for frames, jobs in manifests.items():
        assert [each.frames for each in saved_findings(jobs, check).values()] == [frames]


def test_a_worker_finds_the_signed_links_of_every_run(tmp_path):
    links = [
        (f"https://host/{name}?sig=hunter2" for name in ("a.mp4", "t.csv", f"get?run={run}&")) for run in "xy"
    ]
    manifest = write_csv(
        tmp_path / "m.csv", HEADER, [(*row, run) for row, run in zip(links, "xy", strict=True)]
    )
    (job,) = read_runs(str(manifest))
    public = without_credentials(job)
    assert "hunter2" not in repr(public)
    assert with_credentials(public, lambda url: by_video(read_manifest(url))) == job


@pytest.mark.slow
def test_the_transforms_in_a_pipeline_of_ones_own(scored, tmp_path, out, spot):
    evaluation = Evaluation(str(out), variants=("truth", "short"))
    with beam.Pipeline(EmbeddedRunner(2)) as pipeline:
        (
            pipeline
            | ListJobs(read_runs(str(scored)))
            | EvaluateVideos(evaluation, batch=2)
            | WriteTables(evaluation)
        )
        found = pipeline | "Again" >> ListJobs(read_jobs(str(scored))) | CheckVideos(Check(str(out)))
        assert_that(
            found | beam.Map(lambda each: (each.video_id, each.frames)), equal_to([(n, 10) for n in "abc"])
        )
    spot("evaluate", scored, "-o", tmp_path / "command")
    assert_same_scores(out, tmp_path / "command")
    with (
        pytest.raises(Exception, match="holds results for other settings"),
        beam.Pipeline(EmbeddedRunner()) as pipeline,
    ):
        pipeline | ListJobs(read_runs(str(scored))) | EvaluateVideos(replace(evaluation, name="other"))


@pytest.mark.slow
def test_a_file_that_crashes_its_reader_fails_only_its_video(scored, tmp_path, out):
    (tmp_path / "crash.csv").write_text((tmp_path / "a-truth.csv").read_text())
    runs = [(f"v{number}.mp4", "a-truth.csv", "a-truth.csv", "x") for number in range(40)]
    runs += [("b.mp4", "a-truth.csv", "crash.csv", "x"), ("c.mp4", "crash.csv", "a-truth.csv", "x")]
    write_csv(scored, HEADER, runs)
    result = run_spot("evaluate", scored, "-o", out, "--runner=DirectRunner", "--workers=1", faults=True)
    assert result.returncode == 1 and result.stdout.count("was killed by SIGSEGV") == 2, result
    assert [name for name, video in videos(out).items() if video["status"] != "ok"] == ["b", "c"]
    assert rows(out, "video_metrics")[0]["lost_boxes"] == 18  # The truth of `b` still counts.

    write_csv(scored, "video,truth", [("a.mp4", "a-truth.csv"), ("c.mp4", "crash.csv")])
    result = run_spot("check", scored, "--workers=1", faults=True)
    assert "was killed by SIGSEGV" in result.stdout and "1 problem in 1 of 2 videos" in result.stdout
