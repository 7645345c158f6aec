"""Videos with many objects: beside decoding, on spare cores, and at the limit of their number."""

from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.bench import Bench, at_least, at_most, cores, one_core, print_table, print_targets, rows_of
from benchmarks.inputs import Labelled, generated, write_boxes, write_manifest
from benchmarks.pipeline import decoding_rate
from spot import tables
from spot.tracking.limits import MAX_OBJECTS
from spot.video.encoder import write_mp4

_SIZE, _SIDE, _SPACING, _FRAMES = (1920, 1080), 18, 30, 120


def spare(bench: Bench) -> None:
    """One generated 1080p video with 100 objects: on one core beside decoding, and on every core."""
    clip, rows = generated(bench, bench.scaled(900), _SIZE, 100), []
    for preset in ("default", "fast"):
        with one_core():
            alone = bench.run(write_manifest(bench, "spare-one", [clip]), "--preset", preset)[0]
            decoding = decoding_rate(clip, 1)
        shared = bench.run(write_manifest(bench, "spare-all", [clip]), "--preset", preset)[0]
        one, every = (
            row["frames"] / row["seconds"] for out in (alone, shared) for row in rows_of(out, "videos")
        )
        is_same = tables.read_table(str(alone), "tracks").equals(tables.read_table(str(shared), "tracks"))
        rows.append((preset, decoding, one, one / decoding, every, is_same, *at_least(every / one, 1.7)))
    rates = ("decoding, frames a second", "one core", "share", f"{cores()} cores")
    print_table(("preset", *rates, "same rows", "gain", "target", "met"), rows)


def _swarm(bench: Bench, count: int) -> Labelled:
    """Small, different objects that start on a lattice, and each circle at a pace of their own."""
    random, folder, (width, height) = np.random.default_rng(0), bench.fresh(f"swarm-{count}"), _SIZE
    ground = cv2.resize(random.integers(100, 156, (36, 64, 3), np.uint8), _SIZE)
    sprites = [cv2.resize(random.integers(0, 256, (4, 4, 3), np.uint8), (_SIDE, _SIDE)) for _ in range(count)]
    lattice = np.mgrid[10 : width - _SPACING : _SPACING, 10 : height - _SPACING : _SPACING].reshape(2, -1).T
    middles, paces = random.permutation(lattice)[:count], random.normal(0, 0.15, count)
    angles = np.arange(bench.scaled(_FRAMES))[:, None] * paces
    corners = np.rint(middles + 5 * np.dstack([np.cos(angles), np.sin(angles)])).astype(int)

    def pictures() -> Iterator[tuple[float, np.ndarray]]:
        for frame, places in enumerate(corners):
            picture = ground.copy()
            for sprite, (x, y) in zip(sprites, places, strict=True):
                picture[y : y + _SIDE, x : x + _SIDE] = sprite
            yield frame / 25, picture

    write_mp4(folder / "swarm.mp4", pictures(), rate=25, crf=23)
    boxes = np.c_[corners[0], np.full((count, 2), float(_SIDE))]
    prompts = write_boxes(folder / "swarm.csv", np.zeros(count, int), np.arange(count), boxes)
    return Labelled(f"swarm-{count}", folder / "swarm.mp4", prompts)


def swarms(bench: Bench) -> None:
    """The cost of an object, less decoding, and a worker's memory: with 100 objects, and the most allowed."""
    clips, targets = {count: _swarm(bench, count) for count in (100, bench.scaled(MAX_OBJECTS, 101))}, []
    for preset in ("default", "fast"):
        costs = []
        for count, clip in clips.items():
            with one_core():
                out, usage = bench.run(write_manifest(bench, clip.name, [clip]), "--preset", preset)
            (video,) = rows_of(out, "videos")
            costs.append((video["cpu_seconds"] / video["frames"] - 1 / decoding_rate(clip, 1)) / count)
            targets.append((f"{preset}, {count} objects: microseconds a box", 1e6 * costs[-1], "", ""))
        targets.append((f"{preset}: the second over the first", *at_most(costs[1] / costs[0], 1.3)))
        targets.append((f"{preset}: the worker's MB with the most", *at_most(usage.worker_megabytes, 1000)))
    print_targets(*targets)
