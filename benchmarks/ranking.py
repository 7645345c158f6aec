"""Fitting the weights of the table `review` to what random edits do, and judging them on other videos."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.optimize import least_squares

from benchmarks.bench import Bench, print_table
from spot.annotations import SIDES
from spot.jobs.review.model import WEIGHTS, Outlook, Past, Weights, best_quality, logistic
from spot.jobs.review.spans import spans_of
from spot.overlap import overlap
from spot.present.label.final import VARIANTS
from spot.tracking import Recorder
from spot.tracking.smoothing import HORIZON
from spot.tracking.states import PROMPTED, STATES
from training.footage import clips
from training.trials import Trial

_EDITS, _FOLDS = 6, 4
# A few edits derail a track or its neighbour. Beyond so many boxes, a miss of the fit counts only linearly.
_OUTLIER_BOXES = 15
_GAIN_BINS = (0, 1, 3, 10, 20, np.inf)


class _Run(NamedTuple):
    """`overlaps` is (frames, objects), and NaN where there is a prompt or no label."""

    rows: pa.Table
    overlaps: np.ndarray


class _Seen(NamedTuple):
    """A span, and by cell the share of its rows that are labelled and their mean overlap."""

    outlook: Outlook
    presence: np.ndarray
    quality: np.ndarray


class _Edit(NamedTuple):
    """The cell in which a box was asked for, the one that got it if any, and each cell's gain in overlap."""

    before: _Seen
    asked: int
    drawn: int | None
    gained: np.ndarray


def ranking(bench: Bench) -> None:
    """The weights of `review`, and its `gain` beside what edits mend in videos left out of the fit."""
    videos = [_try_edits(Trial(clip, bench.work / "frames")) for clip in clips(bench.footage.parent)]
    videos.sort(key=lambda video: -len(video[0]))  # So that the crowded ones fall into different folds.
    pairs = []
    for fold in range(_FOLDS):
        weights = _fit([video for place, video in enumerate(videos) if place % _FOLDS != fold])
        for before, asked, _, gained in (edit for _, edits in videos[fold::_FOLDS] for edit in edits):
            outlook = before.outlook
            expected = outlook.reached(weights, HORIZON)[asked] @ (outlook.shortfall(weights) * outlook.sizes)
            pairs.append((expected, gained.sum() / best_quality(weights)))
    expected, mended = np.transpose(pairs)
    bins = {f"{low} to {high}": (low <= expected) & (expected < high) for low, high in pairwise(_GAIN_BINS)}
    print_table(
        ("`gain`", "edits", "mean `gain`", "boxes mended"),
        ((name, int(own.sum()), expected[own].mean(), mended[own].mean()) for name, own in bins.items()),
    )
    print(f"Fitted to all {len(videos)} videos: {_fit(videos)}\n")


def _try_edits(trial: Trial) -> tuple[list[_Seen], list[_Edit]]:
    """Track from the first boxes, and then several times with one more edit for each object."""
    labelled = [np.flatnonzero(own) for own in ~np.isnan(trial.truth[..., 0].T)]
    first, random = [(int(own[0]), n) for n, own in enumerate(labelled)], np.random.default_rng(0)
    plain = _track(trial, first)
    before = dict(_spans(trial, plain))
    spans, edits = list(before.values()), []
    for strata in np.transpose([random.permutation(_EDITS) for _ in first]):
        shares = (strata + random.random(len(first))) / _EDITS
        asked = [start + int(shares[n] * (len(trial.truth) - start)) for start, n in first]
        # As in `edits`, the hand gives the next labelled box, or marks the object as gone.
        given = [(int(np.r_[own[own >= asked[n]], own[-1] + 1][0]), n) for n, own in enumerate(labelled)]
        edited = _track(trial, first + given)
        spans += [seen for _, seen in _spans(trial, edited)]
        for (start, n), (frame, _) in zip(first, given, strict=True):
            starts = before[n].outlook.starts
            cells = np.searchsorted(starts, [asked[n] - start, frame - start], "right") - 1
            gained = np.add.reduceat(np.nan_to_num(edited.overlaps - plain.overlaps)[start:, n], starts)
            edits.append(_Edit(before[n], cells[0], cells[1] if frame in labelled[n] else None, gained))
    return spans, edits


def _track(trial: Trial, prompts: list[tuple[int, int]]) -> _Run:
    """`prompts` are pairs of a frame and an object."""
    recorder = Recorder(VARIANTS[0].config, lambda start, stop: trial.frames(range(start, stop)[::-1]))
    for index, planes in enumerate(trial.frames(range(len(trial.truth)))):
        own = {n: trial.truth[frame, n] for frame, n in prompts if frame == index}
        recorder.update(index, planes, {n: None if np.isnan(box[0]) else box for n, box in own.items()})
    rows, boxes = recorder.take(final=True), np.full_like(trial.truth, np.nan)
    numbers = np.array(rows.object_ids, int)[rows.object_index]
    boxes[rows.frame, numbers] = rows.boxes
    overlaps = np.where(np.isnan(trial.truth[..., 0]), np.nan, overlap(boxes, trial.truth))
    overlaps[rows.frame[rows.state == PROMPTED], numbers[rows.state == PROMPTED]] = np.nan
    columns = {"frame": rows.frame, "object_id": numbers.astype(str), "confidence": rows.confidence}
    sides = dict(zip(SIDES, rows.boxes.T, strict=True))
    return _Run(pa.table(columns | sides | {"state": np.array(STATES)[rows.state]}), overlaps)


def _spans(trial: Trial, run: _Run) -> Iterator[tuple[int, _Seen]]:
    objects, size = trial.truth.shape[1], next(trial.frames([0])).luma.shape[::-1]
    for name, span in spans_of([run.rows], size, objects):
        outlook, overlaps = Outlook(span, Past(), objects), run.overlaps[span.frame, int(name)]
        presence = outlook.mean(~np.isnan(overlaps) | (span.state == PROMPTED))
        quality = outlook.mean(np.where(span.state == PROMPTED, 1, np.nan_to_num(overlaps)))
        yield int(name), _Seen(outlook, presence, quality / np.maximum(presence, 1e-9))


def _fit(videos: list[tuple[list[_Seen], list[_Edit]]]) -> Weights:
    columns = [
        (outlook.presence_signs, outlook.quality_signs, outlook.sizes, presence, quality)
        for spans, _ in videos
        for outlook, presence, quality in spans
    ]
    for_presence, for_quality, sizes, presence, quality = map(np.concatenate, zip(*columns, strict=True))
    weights = WEIGHTS._replace(
        presence=_regress(for_presence, presence, sizes),
        quality=_regress(for_quality, quality, sizes * presence),
    )
    # For each drawn box, the hazards towards each cell, and what could be gained there.
    cases = []
    for (outlook, present, _), _, drawn, gained in (edit for _, edits in videos for edit in edits):
        if drawn is not None:
            most = (
                outlook.shortfall(weights) * present * outlook.sizes * outlook.mean(outlook.clearness)[drawn]
            )
            most *= outlook.starts >= outlook.starts[drawn] - HORIZON
            cases.append((outlook.hazard_signs[drawn], most, gained / best_quality(weights), [0, drawn]))

    def misses(hazards: np.ndarray) -> np.ndarray:
        """Before each box, and from it on."""
        return np.ravel(
            [np.add.reduceat(np.exp(-s @ hazards) * most - got, at) for s, most, got, at in cases]
        )

    fit = least_squares(
        misses, WEIGHTS.hazards, bounds=(0, np.inf), x_scale="jac", loss="soft_l1", f_scale=_OUTLIER_BOXES
    )
    return weights._replace(hazards=_rounded(fit.x))


def _regress(signs: np.ndarray, shares: np.ndarray, counts: np.ndarray) -> tuple[float, ...]:
    """Logistic regression, by Newton's method."""
    weights = np.zeros(signs.shape[1])
    for _ in range(10):
        fitted = logistic(signs @ weights)
        curvature = (signs.T * counts * fitted * (1 - fitted)) @ signs
        weights += np.linalg.solve(curvature, signs.T @ (counts * (shares - fitted)))
    return _rounded(weights)


def _rounded(values: np.ndarray) -> tuple[float, ...]:
    return tuple(float(f"{value:.3g}") for value in values)
