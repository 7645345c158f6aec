"""Prism, the runner that Beam calls DirectRunner, gives the embedded runner's tables."""

import shutil
import sys
from pathlib import Path

import pytest

from pipelines.cli.main import main
from tests.support.clusters import free_port, listening, submit
from tests.support.runs import (
    FAULTS,
    REPOSITORY,
    TABLES,
    rows,
    videos,
    write_archive,
    write_csv,
    write_recording,
)

pytestmark = pytest.mark.slow

PRISM = shutil.which("prism", path=Path(sys.executable).parent) or shutil.which("prism")
WITH_FAULTS = {"PYTHONPATH": f"{REPOSITORY}:{FAULTS}"}


@pytest.fixture(scope="module")
def prism():
    """The options that submit to it."""
    if not PRISM:
        pytest.skip("needs the program prism; .ci/run shows how to build it")
    port = free_port()
    with listening([PRISM, f"--job_port={port}", "--serve_http=false"], port):
        yield ["--runner=PortableRunner", f"--job_endpoint=localhost:{port}", "--sdk_location=container"]


def assert_same_tables(out, expected, names=(*TABLES, "review")):
    for name in names:
        assert rows(out, name) == rows(expected, name), name


def test_a_batch_is_checked_tracked_and_evaluated(prism, tmp_path, capsys):
    def both(command, manifest, *options):
        """What the command printed on Prism and on the embedded runner. Each time one video is bad."""
        call = [command, str(manifest), *options, "-o"]
        status, printed = submit(
            "pipelines", *call, tmp_path / command, *prism, "--environment_type=LOOPBACK"
        )
        assert status == 1 and "Traceback" not in printed, printed
        assert main([*call, str(tmp_path / f"{command}-embedded"), "--workers=1"]) == 1
        return printed, capsys.readouterr().out

    names = ["a", "b", "c", "broken"]
    manifest = write_archive(tmp_path, dict(zip(names, (30, 12, 40, 10), strict=True)))
    (tmp_path / "broken.mp4").write_bytes(b"no video")
    on_prism, embedded = both("check", manifest)
    assert embedded.partition("Time:")[0] in on_prism and "1 problem in 1 of 4 videos" in embedded

    both("run", manifest, "--checkpoint-frames=16")
    assert_same_tables(tmp_path / "run", tmp_path / "run-embedded")

    runs = [(f"{a}.mp4", f"{a}-truth.csv", f"{b}-truth.csv", b) for a in names for b in ("b", "c")]
    runs.append(("a.mp4", "a-truth.csv", "gone.csv", "lazy"))
    scored = write_csv(tmp_path / "scored.csv", "video,truth,predictions,variant", runs)
    for words in ("Submitting 4 videos", "3 videos up to date, 1 to do"):
        on_prism, _ = both("evaluate", scored)
        assert words in on_prism and "gone.csv: no such file" in on_prism
        assert_same_tables(tmp_path / "evaluate", tmp_path / "evaluate-embedded", TABLES[2:])


def test_a_stream_of_segments_that_are_late_repeated_and_out_of_order_outlives_its_workers(prism, tmp_path):
    def stream(deliveries, *options):
        return submit("tests.support.stream", manifest, out, deliveries, *prism, *options, **WITH_FAULTS)

    write_archive(tmp_path, {"clip": 40})
    write_recording(tmp_path)
    shutil.copy(tmp_path / "part1.mp4", tmp_path / "crash-once.mp4")
    labels, out = ("clip-prompts.csv", "clip-truth.csv"), tmp_path / "out"
    # Every segment of `gate` names the prompts. `yard` can only be tracked once its first has come.
    listed = [("gate", n, f"part{n}.mp4", *labels) for n in range(3)]
    listed += [("yard", 0, "part0.mp4", *labels), ("yard", 1, "crash-once.mp4"), ("yard", 2, "part2.mp4")]
    manifest = write_csv(tmp_path / "stream.csv", "video_id,segment,video,prompts,truth", listed)

    status, printed = stream("gate:2 yard:2 gate:0 gate:0 yard:0 gate:1!", "--environment_type=LOOPBACK")
    assert status == -9, printed
    assert videos(out)["gate"]["frames"] > 0  # The tables did not wait for the stream's end.

    # The new job has none of the state, and is given again what the last had not finished with.
    status, printed = stream("gate:1 yard:1 yard:1 gate:0", "--environment_type=LOOPBACK")
    assert status == 0, printed
    assert len((tmp_path / "crash-once.mp4.attempts").read_text().split()) > 1

    assert main(["run", str(manifest), "-o", str(tmp_path / "embedded"), "--checkpoint-frames=8"]) == 0
    assert_same_tables(out, tmp_path / "embedded")
