"""The CPU time of all the work on a video, without start-up: beside decoding, and as objects come and go."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import av
import cv2
import numpy as np

from benchmarks.bench import Bench, at_least, at_most, print_table, print_targets, rows_of
from benchmarks.inputs import Labelled, whole_suite, write_boxes, write_csv, write_manifest
from spot.jobs import Run, make_variants, read_jobs
from spot.jobs.video import process_video
from spot.store.records import OK
from spot.tracking.limits import MAX_OBJECTS
from spot.video.encoder import write_mp4

_OBJECTS, _ROUNDS = 5, 3
_FOOTAGE = {"720p, `soccernet`": ("lookalikes", "soccernet"), "1080p, `mot16-09`": ("multi", "mot16-09")}
_SHARES = {("default", False): 0.75, ("fast", False): 0.9, ("default", True): 1.1, ("fast", True): 1.4}
_SUITES = ("wild", "single", "multi", "lookalikes", "returning", "shaken")
# A passer-by comes every so many frames, and crosses the picture in one of its lanes.
_SIZE, _SIDE, _SPEED, _LANES, _FRAMES_APART = (160, 120), 20, 6, 4, 8


def _run_seconds(bench: Bench, video: Path, prompts: Path, preset: str = "default", **settings: Any) -> float:
    folder = bench.fresh("whole-run")
    (job,) = read_jobs(str(write_csv(folder / "manifest.csv", ("video", "prompts"), [(video, prompts)])))
    began = time.process_time()
    record, _ = process_video(job, Run(str(folder / "out"), make_variants(preset, settings)))
    if record.status != OK:
        raise RuntimeError(f"{video} is {record.status}: {record.error}")
    return time.process_time() - began


def _decoding_seconds(video: Path, skip: str) -> float:
    began = time.process_time()
    with av.open(str(video)) as container:
        context = container.streams.video[0].codec_context
        context.thread_count, context.skip_frame = 1, skip  # type: ignore[assignment]
        for _ in container.decode(video=0):
            pass
    return time.process_time() - began


def _five_at_a_time(labelled: Labelled, path: Path) -> Path:
    """Prompts that stop an object where its labels end, and then start the one that will stay longest."""
    by_frame = labelled.annotations().by_frame()
    ends = {name: frame for frame, boxes in by_frame.items() for name, box in boxes.items() if box}
    rows: list[tuple[int, str, Any]] = []
    going: list[str] = []
    for frame, boxes in by_frame.items():
        rows += [(frame, name, [np.nan] * 4) for name in going if ends[name] < frame]
        going = [name for name in going if ends[name] >= frame]
        waiting = sorted(
            (name for name, box in boxes.items() if box and name not in going), key=ends.__getitem__
        )
        for name in waiting[::-1][: _OBJECTS - len(going)]:
            rows.append((frame, name, boxes[name]))
            going.append(name)
    return write_boxes(path, *map(np.array, zip(*rows, strict=True)))


def pace(bench: Bench) -> None:
    """Five objects in real 720p and 1080p beside decoding every frame, with and without `skim`."""
    rows = []
    for title, (suite, name) in _FOOTAGE.items():
        labelled = next(each for each in whole_suite(bench, suite) if each.name == name)
        video, prompts = labelled.video, _five_at_a_time(labelled, bench.fresh("pace") / "prompts.csv")
        rounds = [
            [
                *(_decoding_seconds(video, skip) for skip in ("DEFAULT", "NONREF")),
                *(_run_seconds(bench, video, prompts, preset, skim=skim) for preset, skim in _SHARES),
            ]
            for _ in range(bench.seeds or _ROUNDS)
        ]
        every, referenced, *runs = np.min(rounds, axis=0).tolist()
        rows.append((title, "decoding every frame", every, 1.0, "", ""))
        rows.append(
            (title, "decoding the frames that others refer to", referenced, every / referenced, "", "")
        )
        for ((preset, skim), target), seconds in zip(_SHARES.items(), runs, strict=True):
            rows.append((title, preset + " with skim" * skim, seconds, *at_least(every / seconds, target)))
    print_table(("video", "work", "CPU s, the least of the rounds", "share", "target", "met"), rows)


def skim(bench: Bench) -> None:
    """The success AUC that `skim` costs, on each suite and on all their videos of 720p or more."""
    aucs: dict[tuple[str, str], list[list[float]]] = {}
    for suite in bench.suites or _SUITES:
        sweeps = (
            "--sweep",
            "preset=default,fast",
            "--sweep",
            "skim=false,true",
            "--repeats",
            bench.seeds or 1,
        )
        out = bench.run(write_manifest(bench, suite, whole_suite(bench, suite)), *sweeps)[0]
        is_large = {row["video_id"]: row["width"] >= 1280 for row in rows_of(out, "videos")}
        for row in rows_of(out, "video_metrics"):
            preset, skims = (pair.partition("=")[2] for pair in row["variant"].split(","))
            for group in (suite, "all", *["720p or more"] * is_large[row["video_id"]]):
                aucs.setdefault((group, preset), [[], []])[skims == "true"].append(row["success_auc"])
    means = {key: [fmean(each) for each in pair] for key, pair in sorted(aucs.items())}
    print_table(
        ("videos", "preset", "AUC without", "with", "lost", "target", "met"),
        [(*key, whole, skimmed, *at_most(whole - skimmed, 0.02)) for key, (whole, skimmed) in means.items()],
    )


def _passers_by(folder: Path, count: int) -> tuple[Path, Path]:
    """A video of objects that each cross it once, and prompts that start them and never stop them."""
    random, (width, height) = np.random.default_rng(0), _SIZE
    sprites = [cv2.resize(random.integers(0, 256, (5, 5, 3), np.uint8), (_SIDE, _SIDE)) for _ in range(count)]
    ground = cv2.resize(random.integers(100, 156, (12, 16, 3), np.uint8), (width + _SIDE, height))
    numbers = np.arange(count)
    starts, tops = numbers * _FRAMES_APART, numbers % _LANES * (height // _LANES) + 4

    def pictures() -> Iterator[tuple[float, np.ndarray]]:
        for frame in range(count * _FRAMES_APART):
            picture, lefts = ground.copy(), (frame - starts) * _SPEED
            for number in np.flatnonzero((lefts >= 0) & (lefts < width)):
                picture[tops[number] :, lefts[number] :][:_SIDE, :_SIDE] = sprites[number]
            yield frame / 25, picture[:, :width].copy()

    write_mp4(folder / f"{count}.mp4", pictures(), rate=25, crf=23)
    boxes = np.column_stack([0 * tops, tops, np.full((count, 2), _SIDE)]).astype(float)
    return folder / f"{count}.mp4", write_boxes(folder / f"{count}.csv", starts, numbers, boxes)


def turnover(bench: Bench) -> None:
    """Objects that come and go, and that nobody stops: 100, 400, and more than the limit at once."""
    folder, counts = bench.fresh("turnover"), [bench.scaled(count) for count in (100, 400, MAX_OBJECTS + 100)]
    _run_seconds(bench, *_passers_by(folder, 2))  # It loads the code.
    seconds = [_run_seconds(bench, *_passers_by(folder, count)) for count in counts]
    print_table(
        ("objects", "CPU s", "ms an object"),
        [(count, spent, 1000 * spent / count) for count, spent in zip(counts, seconds, strict=True)],
    )
    print_targets(("four times the objects, in CPU time", *at_most(seconds[1] / seconds[0], 5)))
