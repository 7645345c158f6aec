"""Whether the other commands, and the readers, cost time in proportion to the job."""

import contextlib
import io
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import pyarrow.csv
import pyarrow.parquet

from benchmarks.bench import Bench, at_most, cores, print_table, rows_of
from benchmarks.inputs import write_csv
from benchmarks.pipeline import long_video, short_videos
from pipelines.cli.main import main
from spot.annotations import VideoInfo, read_annotations
from spot.jobs.checking import check_video
from spot.manifest import one_per_video, read_manifest

_EXPORTS = ("csv", "mot", "otb", "cvat", "label-studio")
# Ten times the job, and room for noise and for caches that the larger one outgrows.
MOST_GROWTH = 13


def in_this_process(*arguments: object) -> None:
    """A command in this process, so that start-up does not hide how the rest grows."""
    with contextlib.redirect_stdout(io.StringIO()) as said, contextlib.redirect_stderr(said):
        if main(list(map(str, arguments))):
            raise RuntimeError(said.getvalue())


def _check(manifest: Path) -> None:
    """The work of `spot check`. The command does it in other processes, whose time this one cannot see."""
    for entry in one_per_video(read_manifest(str(manifest))):
        if problems := check_video(entry, "packets").problems:
            raise RuntimeError(problems)


@mock.patch("pipelines.evaluation.SECONDS_WORTH_A_PIPELINE", math.inf)
def _evaluate(manifest: Path, out: Path) -> None:
    """Likewise kept in this process."""
    in_this_process("evaluate", manifest, "-o", out)


def _steps(bench: Bench, manifest: Path, out: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    folder, videos = bench.fresh("tools"), rows_of(out, "videos")
    video, truth = videos[0]["url"], videos[0]["segments"][0]["truth"]
    rows = [(each["video_id"], video, truth, truth) for each in videos]
    scored = write_csv(folder / "manifest.csv", ("video_id", "video", "truth", "predictions"), rows)
    yield "`spot check`", partial(_check, manifest)
    yield "`spot evaluate`", partial(_evaluate, scored, folder / "scores")
    yield "`spot report`", partial(in_this_process, "report", out, "-o", folder / "report.html")
    for name in _EXPORTS if len(videos) == 1 else _EXPORTS[:1]:
        yield (
            f"`spot export`, {name}",
            partial(in_this_process, "export", out, "--format", name, "-o", folder / name),
        )
        if len(videos) == 1:
            written = max((folder / name).rglob("*.*"), key=lambda path: path.stat().st_size)
            yield (
                f"reading {name}",
                partial(read_annotations, str(written), format=name, video=VideoInfo(video), predicted=True),
            )
    if len(videos) == 1:
        pyarrow.parquet.write_table(pyarrow.csv.read_csv(truth), folder / "truth.parquet")
        yield "reading Parquet", partial(read_annotations, str(folder / "truth.parquet"))


def _cpu_seconds(bench: Bench, manifest: Path, *options: object) -> dict[str, float]:
    seconds = {}
    for name, step in _steps(bench, manifest, bench.run(manifest, *options)[0]):
        began = time.process_time()
        step()
        seconds[name] = time.process_time() - began
    return seconds


def tools(bench: Bench) -> None:
    """`check`, `evaluate`, `report`, `export` and the readers, on ten times the rows or videos."""
    frames, counts = (
        (bench.scaled(10_000), bench.scaled(100_000)),
        (bench.scaled(200), bench.scaled(2000, 20)),
    )
    _cpu_seconds(bench, long_video(bench, frames[0]))  # This pays for the imports.
    growths = {
        tuple(f"{2 * each:,} rows" for each in frames): [
            _cpu_seconds(bench, long_video(bench, each)) for each in frames
        ],
        tuple(f"{each:,} videos" for each in counts): [
            _cpu_seconds(bench, short_videos(bench, each), "--workers", cores()) for each in counts
        ],
    }
    for sizes, (small, large) in growths.items():
        print_table(
            ("CPU-seconds", *sizes, "growth", "target", "met"),
            [
                (name, small[name], large[name], *at_most(large[name] / small[name], MOST_GROWTH))
                for name in small
            ],
        )
