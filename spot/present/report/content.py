"""What the report says, as plain values that JSON can hold."""

import dataclasses
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow.compute as pc

from spot.errors import SpotError
from spot.metrics import HEADLINE, OVERLAP_THRESHOLDS, PIXEL_THRESHOLDS
from spot.present.report import queue
from spot.present.report.mistakes import Mistakes
from spot.present.report.scan import scan
from spot.present.report.timelines import MAX_TIMELINES, Timelines
from spot.present.report.trust import Trust
from spot.store import storage
from spot.store.output import Output, of_run
from spot.store.records import FAILED
from spot.version import __version__

_VIDEO_FACTS = ("status", "objects", "first_frame", "last_frame", "width", "height")
_MAX_VARIANT_COLUMNS = 8
_LONGEST_TEXT = 2000
_VIDEOS_AT_ONCE = 4
# What differs between two messages of one cause: a path, a quoted name, a number.
_PARTICULARS = re.compile(r"\S*[/\\]\S*|'[^']*'|\d+(?:\.\d+)?")


def gather(run: Output, variant: str | None, moments: int, pictures: bool) -> dict[str, Any]:
    """The whole content of the page. Tables of videos are by column, in the order of `videos`."""
    videos = run.videos
    variant = run.variant(variant)
    seed = run.seed(variant)
    figures = _figures_by_variant(run, variant)
    timelines, trust = Timelines(videos), Trust(videos)
    mistakes = Mistakes(videos, figures[variant]["success_auc"])
    for tracks in scan(run, variant, seed):
        timelines.add(tracks, mistakes.find(tracks))
        trust.add(tracks)
    places, all_places = queue.best_places(run, variant, seed, moments)

    columns = {name: videos[name].to_pylist() for name in ("video_id", *_VIDEO_FACTS)}
    columns |= {name: [_text(text) for text in videos[name].to_pylist()] for name in ("url", "error")}
    columns["meta"] = [
        [(key, _text(text)) for key, text in pairs or ()] for pairs in videos["meta"].to_pylist()
    ]
    columns["in_doubt"] = trust.in_doubt
    return {
        "version": __version__,
        "out": run.name,
        "variant": variant,
        "seed": seed,
        "rows": trust.counts,
        "failed_and_scored": _failed_and_scored(run, variant, seed),
        "cpu_seconds": pc.sum(videos["cpu_seconds"]).as_py(),
        "summary": run.summary.to_pylist(),
        "thresholds": {"overlap": OVERLAP_THRESHOLDS.tolist(), "pixels": PIXEL_THRESHOLDS.tolist()},
        "videos": columns | figures[variant],
        "auc_by_variant": [(name, each["success_auc"]) for name, each in figures.items() if name != variant],
        "causes": _causes(columns),
        "timelines": timelines.as_json(),
        "compared": mistakes.compared,
        "object_scores": _object_scores(run, variant, seed),
        "places": all_places,
        "cards": _cards(run, variant, seed, places, pictures),
    }


def _figures_by_variant(run: Output, shown: str) -> dict[str, dict[str, list]]:
    """Each video's figures, as means over seeds, for the variant shown and for a few others."""
    metrics = run.table("video_metrics", ["video_id", "variant", *HEADLINE])
    means = metrics.group_by(["variant", "video_id"]).aggregate([(name, "mean") for name in HEADLINE])
    names = run.summary["variant"].to_pylist()
    figures = {}
    for variant in names if len(names) <= _MAX_VARIANT_COLUMNS else [shown]:
        own = means.filter(pc.equal(means["variant"], variant))
        own = own.take(pc.index_in(run.videos["video_id"], own["video_id"]))
        figures[variant] = {name: own[f"{name}_mean"].to_pylist() for name in HEADLINE}
    return figures


def _causes(columns: dict[str, list]) -> list[list[int]]:
    """The rows of the videos that have an error, grouped by status and cause, commonest first."""
    groups = defaultdict(list)
    for row, (status, error, url) in enumerate(
        zip(*map(columns.get, ("status", "error", "url")), strict=True)
    ):
        if error:
            groups[status, _PARTICULARS.sub("", error.replace(url or "/", "/"))].append(row)
    return sorted(groups.values(), key=len, reverse=True)


def _object_scores(run: Output, variant: str, seed: int) -> dict[str, list]:
    """The scored objects, by column. `video` is a row of `videos`."""
    columns = ["video_id", "object_id", "success_auc"]
    scores = of_run(run.table("object_metrics", ["variant", "seed", *columns]), variant, seed)
    scores = scores.filter(scores["success_auc"].is_valid()).slice(0, MAX_TIMELINES)
    video = pc.index_in(scores["video_id"], run.videos["video_id"]).to_pylist()
    return {"video": video} | scores.select(columns[1:]).to_pydict()


def _failed_and_scored(run: Output, variant: str, seed: int) -> int:
    scores = of_run(run.table("video_metrics", ["variant", "seed", "status", "boxes"]), variant, seed)
    return len(scores.filter((pc.field("status") == FAILED) & (pc.field("boxes") > 0)))


def _cards(run: Output, variant: str, seed: int, places: list[dict[str, Any]], pictures: bool) -> list[dict]:
    ids = run.videos["video_id"].to_pylist()
    cards: list[dict[str, Any]] = [dict(place, pictures=[], problem=None) for place in places]

    def complete(video_id: str) -> None:
        row, own = ids.index(video_id), [card for card in cards if card["video_id"] == video_id]
        video, views = run.videos.slice(row, 1).to_pylist()[0], queue.views(run, variant, seed, own)
        for card, pair, command in zip(own, views, queue.label_commands(run, video, own), strict=True):
            card |= {"video": row, "views": list(map(dataclasses.asdict, pair)), "command": command}
        if not pictures or not any(views):
            return
        from spot.present.report.thumbnails import thumbnails

        try:
            found = thumbnails(video, [view for pair in views for view in pair])
        except SpotError as error:  # Videos move and links expire, and the rest of the report still holds.
            for card in own:
                card["problem"] = _text(str(error))
        else:
            for card, pair in zip(own, views, strict=True):
                card["pictures"] = [found[view] for view in pair]

    with ThreadPoolExecutor(_VIDEOS_AT_ONCE) as pool:
        list(pool.map(complete, {place["video_id"] for place in places}))
    return cards


def _text(text: str | None) -> str | None:
    return text and storage.redact(text)[:_LONGEST_TEXT]
