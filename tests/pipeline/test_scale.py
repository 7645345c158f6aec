"""Memory, requests and installs: what only shows on long videos, many videos or another machine's layout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import av
import duckdb
import numpy as np
import pytest

from spot.jobs import Run, make_plan
from spot.jobs.supervision.supervisor import ENVIRONMENT
from spot.jobs.video import process_video
from spot.store import storage
from spot.store.output import Output
from tests.support.runs import (
    BOXES,
    REPOSITORY,
    TABLES,
    jobs_of,
    rows,
    run_spot,
    videos,
    write_archive,
    write_boxes,
    write_csv,
)
from tests.support.videos import picture, write_video

PEAK_MEMORY = """
import re, sys
from tests.support.runs import process
record, frames = process(*sys.argv[1:])
print(record.status, frames, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def test_the_requests_that_a_video_costs(tmp_path, s3):
    """docs/running.md states these counts."""
    write_archive(tmp_path, {"clip": 15})
    s3.upload(tmp_path)
    manifest, out = f"{s3.url}/manifest.csv", f"{s3.url}/out"
    jobs, output = jobs_of(manifest), Output(out)
    output.take(Run(out).request)
    s3.requests.clear()
    process_video(jobs[0], Run(out, claim=output.claim))
    assert [method for method, _ in s3.requests].count("PUT") == 6
    assert len(s3.requests) <= 25, "\n".join(map(str, s3.requests))

    s3.requests.clear()
    assert not make_plan(jobs, Run(out)).pending
    assert sum("clip" in path for _, path in s3.requests) == 4, s3.requests


def repeated(path, pictures, frames):
    """A long video from the packets of a short one."""
    short = write_video(path.with_name("short.mp4"), pictures, options={"preset": "ultrafast"})
    with av.open(str(short)) as source, av.open(str(path), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux(video=0) if packet.size]
        for number in range(frames):
            original = packets[number % len(packets)]
            packet = av.Packet(bytes(original))
            packet.stream, packet.time_base, packet.is_keyframe = (
                stream,
                original.time_base,
                original.is_keyframe,
            )
            packet.pts = packet.dts = number * original.duration
            packet.duration = original.duration
            target.mux(packet)


def peak_megabytes(folder, pictures, frames, boxes):
    folder.mkdir()
    repeated(folder / "long.mp4", pictures, frames)
    write_boxes(folder / "truth.csv", [(frame, *box) for frame in range(frames) for box in boxes.items()])
    manifest = write_csv(folder / "manifest.csv", "video,truth", [("long.mp4", "truth.csv")])
    command = [sys.executable, "-c", PEAK_MEMORY, manifest, folder / "out"]
    status, tracked, kilobytes = subprocess.check_output(
        command, cwd=REPOSITORY, env=os.environ | ENVIRONMENT, text=True
    ).split()
    assert (status, int(tracked)) == ("ok", frames)
    print(f"{frames} frames: {int(kilobytes) / 1024:.0f} MB")
    return int(kilobytes) / 1024


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_does_not_grow_with_a_videos_length_and_is_small_at_1080p(tmp_path):
    still = [picture(0)] * 50
    short, long = (peak_megabytes(tmp_path / str(n), still, n, BOXES) for n in (10_000, 100_000))
    assert long < 1.1 * short
    large = [np.roll(picture(0, 1920, 1080), shift, axis=1) for shift in range(10)]
    boxes = {str(number): (100 + 300 * number, 400, 120, 200) for number in range(5)}
    assert peak_megabytes(tmp_path / "large", large, 300, boxes) < 600


@pytest.mark.slow
def test_2000_videos_then_a_run_with_nothing_to_do(tmp_path, out, spot):
    write_archive(tmp_path, {"clip": 3})
    listed = [(number, "clip.mp4", "clip-truth.csv") for number in range(2000)]
    manifest = write_csv(tmp_path / "many.csv", "video_id,video,truth", listed)
    assert spot("run", manifest, "-o", out) == 0
    query = f"SELECT count(*), count(DISTINCT video_id) FROM '{out}/tracks/**/*.parquet'"
    assert duckdb.sql(query).fetchall() == [(2000 * 3 * 2, 2000)]

    before = storage.request_count()
    assert spot("run", manifest, "-o", out) == 0
    assert storage.request_count() - before < 2000 + 50


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["paper", "single", "multi", "shaken"])
def test_real_footage(shared, suite, out, spot):
    assert spot("run", shared / "footage" / suite / "manifest.csv", "-o", out) == 0
    assert all(duckdb.sql(f"SELECT * FROM '{out}/{name}/**/*.parquet'").shape[0] for name in TABLES)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_from_any_folder(tmp_path, source):
    """The copy lies apart from the checkout. It borrows this environment's libraries, but not its `spot`."""
    project, installed, elsewhere = tmp_path / "project", tmp_path / "installed", tmp_path / "else where"
    ignore = shutil.ignore_patterns(".*", "__pycache__", "tests", "build", "dist", "out")
    shutil.copytree(REPOSITORY, project, ignore=ignore)
    subprocess.run([sys.executable, "-m", "venv", installed], check=True)
    pip = [installed / "bin/python", "-m", "pip", "--quiet"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, project], check=True)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "A copy"]):
            subprocess.run([*git, *step], check=True)
        requirement = f"git+{project.as_uri()}"
    subprocess.run([*pip, "install", "--no-deps", requirement], check=True)
    shutil.rmtree(project)
    (packages,) = installed.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(av.__file__).parents[1]))

    write_archive(elsewhere, {"a": 15, "b": 15})
    (elsewhere / "av.py").write_text("raise ImportError('a file of the working folder was imported')")
    call = [installed / "bin/spot", "run", "manifest.csv", "-o", "out", "--workers", "1"]
    result = subprocess.run(call, cwd=elsewhere, env={}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Compiling") == 1
    assert [video["status"] for video in videos(elsewhere / "out").values()] == ["ok", "ok"]

    run_spot("run", elsewhere / "manifest.csv", "-o", tmp_path / "checkout")
    for name in ("summary", "video_metrics"):  # The run that compiled gives the same bits as any other.
        assert rows(elsewhere / "out", name) == rows(tmp_path / "checkout", name)
