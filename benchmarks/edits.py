"""What a person's edits buy. The truth stands in for the hand that draws."""

import heapq
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.bench import Bench, at_least, cores, print_table, print_targets, rows_of
from benchmarks.inputs import Labelled, whole_suite, write_rows
from spot.annotations import SIDES, Annotations
from spot.annotations.model import take
from spot.jobs import Job, Run
from spot.jobs.video import process_video
from spot.manifest import Entry, Segment
from spot.metrics import score_video, video_table
from spot.overlap import RIGHT_OVERLAP, overlap
from spot.present.label.final import VARIANTS
from spot.tables import read_table

_ROUNDS, _ROUND_EDITS, _EVEN_EDITS = 3, 25, (75, 150)


class _Video:
    """Prompts are rows of the truth, and at first each object's first box."""

    def __init__(self, labelled: Labelled) -> None:
        self.labelled, self.truth = labelled, _with_endings(labelled.annotations())
        owners = self.truth.object_index
        self.rows = {name: np.flatnonzero(owners == at) for at, name in enumerate(self.truth.object_ids)}
        self.boxes = {name: rows[self.truth.present[rows]] for name, rows in self.rows.items()}
        self.first_boxes = {int(rows[0]) for rows in self.boxes.values()}

    def answer(self, place: dict) -> int:
        """What a person does there: box the object when it is next labelled, or else mark it as gone."""
        boxes, rows = self.boxes[place["object_id"]], self.rows[place["object_id"]]
        later = np.r_[boxes[self.truth.frame[boxes] >= place["frame"]], rows[rows > boxes[-1]], rows[-1]]
        return int(later[0])

    def is_right(self, row: dict) -> bool:
        boxes = self.boxes[row["object_id"]]
        true = self.truth.boxes[boxes[np.abs(self.truth.frame[boxes] - row["frame"]).argmin()]]
        return bool(overlap([row[side] for side in SIDES], true) >= RIGHT_OVERLAP)


def _with_endings(truth: Annotations) -> Annotations:
    """With an absence after each object whose labels just stop, so that the hand can mark it as gone."""
    ids, last = np.array(truth.object_ids), np.zeros(len(truth.object_ids), int)
    np.maximum.at(last, truth.object_index, np.arange(len(truth)))
    last = last[truth.present[last] & (truth.frame[last] < truth.frame.max())]
    return Annotations.from_columns(
        np.r_[truth.frame, truth.frame[last] + 1],
        ids[np.r_[truth.object_index, truth.object_index[last]]],
        np.r_[truth.boxes, np.full((len(last), 4), np.nan)],
    )


Prompts = dict[_Video, set[int]]


def edits(bench: Bench) -> None:
    """Accuracy against edits: from the table `review`, evenly spread, and with linear interpolation."""
    suites = bench.suites or ("multi", "lookalikes", "returning")
    videos = [_Video(each) for suite in suites for each in whole_suite(bench, suite)]
    prompts, folder = {video: set(video.first_boxes) for video in videos}, bench.fresh("edits")
    out, by_name = folder / "out", {video.labelled.name: video for video in videos}
    with ProcessPoolExecutor(cores(), get_context("spawn")) as pool:
        reviewed, sure, in_sight, reasons = {0: _track(pool, prompts, folder)}, [], [], Counter[str]()
        for turn in range(1, _ROUNDS + 1):
            for place in rows_of(out, "review")[:_ROUND_EDITS]:
                video = by_name[place["video_id"]]
                prompts[video].add(row := video.answer(place))
                reasons[place["reason"]] += 1
                sure.append(video.is_right(_sure_row(out, place)))
                in_sight.append(video.truth.present[row] and video.truth.frame[row] == place["frame"])
            reviewed[turn * _ROUND_EDITS] = _track(pool, prompts, folder)
            print(
                f"{turn * _ROUND_EDITS} edits from `review`: {reviewed[turn * _ROUND_EDITS]:.3f}", flush=True
            )
        even = {0: reviewed[0]} | {n: _track(pool, _spread(videos, n, 0.5), folder) for n in _EVEN_EDITS}
    linear = {n: _interpolate(_spread(videos, n, 0)) for n in sorted({*reviewed, *even})}
    curves = {"from review": reviewed, "evenly spread": even, "linear interpolation": linear}
    print(f"\nSuccess AUC, all boxes but the prompts pooled; {sum(len(v.boxes) for v in videos)} objects.\n")
    print_table(("edits", *curves), ((n, *(curve.get(n) for curve in curves.values())) for n in linear))
    print(
        f"The object was labelled on {np.mean(in_sight):.0%} of the frames that were asked for, and ", end=""
    )
    print(f"{np.mean(sure):.0%} of the last sure views were right. The reasons were {dict(reasons)}.\n")
    target = round(even[max(even)], 3)
    print_targets(
        (
            f"{max(reviewed)} from `review`, beside {max(even)} even",
            *at_least(reviewed[max(reviewed)], target),
        )
    )
    _plot(curves, bench.work / "results" / "edits.png")


def _track(pool: ProcessPoolExecutor, prompts: Prompts, folder: Path) -> float:
    """Bring the output up to date as the labelling page would, and return its pooled AUC."""
    run, jobs = Run(str(folder / "out"), VARIANTS), []
    for video in sorted(prompts, key=lambda video: -len(video.truth)):
        each = video.labelled
        file = write_rows(folder / f"{each.name}.csv", video.truth, np.array(sorted(prompts[video])))
        jobs.append(Job(Entry(each.name, (Segment(0, str(each.video), str(file), str(each.truth)),))))
    records = [record for record, _ in pool.map(process_video, jobs, repeat(run))]
    if errors := [record.error for record in records if record.error]:
        raise RuntimeError("; ".join(errors))
    run.open_output().publish(records, run.settings)
    return _pooled(rows_of(folder / "out", "video_metrics"))


def _pooled(scores: list[dict]) -> float:
    return fmean([row["success_auc"] for row in scores], [row["boxes"] for row in scores])


def _sure_row(out: Path, place: dict) -> dict:
    tracks = read_table(out, "tracks", place["video_id"])
    rows = tracks.filter(tracks["frame"].to_numpy() == place["sure_frame"]).to_pylist()
    return next(row for row in rows if row["object_id"] == place["object_id"])


def _spread(videos: Iterable[_Video], count: int, tail: float) -> Prompts:
    """Edits at nearly equal steps along all labels. After an object's last edit comes `tail` of a step."""
    objects = [(video, rows) for video in videos for rows in video.boxes.values()]
    shares = np.zeros(len(objects), int)
    claims = ((len(rows) / n, at) for at, (_, rows) in enumerate(objects) for n in range(1, count + 1))
    for _, at in heapq.nlargest(count, claims):
        shares[at] += 1
    prompts = {video: set(video.first_boxes) for video, _ in objects}
    for (video, rows), share in zip(objects, shares.tolist(), strict=True):
        prompts[video] |= {
            int(rows[round((len(rows) - 1) * n / (share + tail))]) for n in range(1, share + 1)
        }
    return prompts


def _interpolate(prompts: Prompts) -> float:
    scores = []
    for video, chosen in prompts.items():
        truth, boxes = video.truth, np.full_like(video.truth.boxes, np.nan)
        for rows in video.boxes.values():
            keys = np.intersect1d(rows, list(chosen))
            boxes[rows] = np.transpose(
                [np.interp(truth.frame[rows], truth.frame[keys], side) for side in truth.boxes[keys].T]
            )
        kept = ~np.isin(np.arange(len(truth)), list(chosen - video.first_boxes))
        lines = Annotations.from_columns(truth.frame, np.array(truth.object_ids)[truth.object_index], boxes)
        scores.append(
            score_video(take(truth, kept), lines, video_id=video.labelled.name, variant="linear", seed=0)
        )
    return _pooled(video_table(scores).to_pylist())


def _plot(curves: dict[str, dict[int, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(list(curve), list(curve.values()), marker="o", label=name)
    axes.set(xlabel="edits after each object's first box", ylabel="success AUC, all boxes pooled")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)
    print(f"The plot is {path}.\n")
