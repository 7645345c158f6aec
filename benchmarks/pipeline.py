"""Wall-clock time and memory of `spot run`, each beside its limit."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import av

from benchmarks.bench import (
    Bench,
    Usage,
    at_least,
    at_most,
    cores,
    one_core,
    print_table,
    print_targets,
    rows_of,
    spot,
)
from benchmarks.inputs import (
    Labelled,
    as_images,
    generated,
    suite,
    whole_suite,
    write_csv,
    write_manifest,
    write_rows,
)
from spot import tables
from spot.video import open_video

_EXAMPLE = Path(__file__).parents[1] / "examples" / "manifest.csv"
_SMALL = (160, 120)


def short_videos(bench: Bench, count: int) -> Path:
    """A manifest of `count` videos of ten frames and one object."""
    return write_manifest(bench, f"short-{count}", [generated(bench, 10, _SMALL, 1)], copies=count)


def long_video(bench: Bench, frames: int) -> Path:
    """A manifest of one small video with two objects, labelled on every frame."""
    return write_manifest(bench, f"long-{frames}", [generated(bench, frames, _SMALL, 2)])


@cache
def _start_up(bench: Bench, workers: int) -> Usage:
    """A run in which each worker has one short video: the quicker of two."""
    manifest = short_videos(bench, workers)
    runs = [spot("run", manifest, "-o", bench.fresh("start-up"), "--workers", workers) for _ in range(2)]
    return min(runs, key=lambda usage: usage.seconds)


def _working_seconds(bench: Bench, manifest: Path, workers: int) -> float:
    return bench.run(manifest, "--workers", workers)[1].seconds - _start_up(bench, workers).seconds


def startup(bench: Bench) -> None:
    """`spot --help`, the example, and the example's first run ever."""

    def example(**environment: str) -> Usage:
        return spot("run", _EXAMPLE, "-o", bench.fresh("example"), **environment)

    first = example(NUMBA_CACHE_DIR=str(bench.fresh("numba")))
    says = "says" if "compiling" in first.output.lower() else "DOES NOT say"
    print_targets(
        ("`spot --help`, seconds", *at_most(min(spot("--help").seconds for _ in range(5)), 0.3)),
        ("the example, warm, seconds", *at_most(min(example().seconds for _ in range(2)), 4)),
        (f"the example's first run, which {says} that it is compiling, seconds", *at_most(first.seconds, 30)),
    )


def decoding_rate(labelled: Labelled, threads: int) -> float:
    """Frames a second with nothing but PyAV; for a folder, with our reader. The better of two."""
    rates = []
    for _ in range(2):
        began = time.perf_counter()
        if labelled.video.is_dir():
            with open_video(str(labelled.video), threads=threads) as video:
                frames = sum(1 for _ in video.frames())
        else:
            with av.open(str(labelled.video)) as container:
                stream = container.streams.video[0]
                stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", threads
                frames = sum(1 for _ in container.decode(stream))
        rates.append(frames / (time.perf_counter() - began))
    return max(rates)


def _run_rates(bench: Bench, name: str, videos: Sequence[Labelled], preset: str) -> list[float]:
    """Frames a second of one worker on each video: the better of two, since the first loads the code."""
    out, _ = bench.run(write_manifest(bench, name, videos, copies=2), "--workers", 1, "--preset", preset)
    rates = {row["video_id"]: row["frames"] / row["seconds"] for row in rows_of(out, "videos")}
    return [max(rates[f"{each.name}/{copy}"] for copy in range(2)) for each in videos]


def decoding(bench: Bench) -> None:
    """One worker on one core beside decoding alone: 240p to 4K, tiny and huge boxes, images, each preset."""

    def clip(height: int, objects: int, frames: int, **options: float) -> Labelled:
        return generated(bench, bench.scaled(frames), (height * 16 // 9 // 2 * 2, height), objects, **options)

    real = {each.name: each for each in whole_suite(bench, "single")}
    held = {
        "720p, 1 object, real": real["tlp-drone1"],
        "1080p, the first 100 frames of `mot16-09`, real": next(
            each for each in suite(bench, "multi", bench.scaled(100)) if each.name == "mot16-09"
        ),
        "720p, 1 object": clip(720, 1, 360),
        "720p, 5 objects": clip(720, 5, 360),
        "1080p, 1 object": clip(1080, 1, 240),
        "1080p, 5 objects": clip(1080, 5, 240),
    }
    default = held | {
        "240p, 5 objects": clip(240, 5, 600),
        "4K, 5 objects": clip(2160, 5, 60),
        "1080p, 25 objects": clip(1080, 25, 120),
        "1080p, 100 objects": clip(1080, 100, 60),
        "1080p, a box 8 px high": clip(1080, 1, 240, object_height=8),
        "1080p, a box 600 px high": clip(1080, 1, 240, object_height=600),
        "720p JPEG folder, 5 objects": as_images(clip(720, 5, 120)),
    }
    paper = {"240p, 5 objects": clip(240, 5, 300), "1080p, 5 objects": clip(1080, 5, 60)}
    rows = []
    with one_core():
        for preset, videos in (("default", default), ("fast", held), ("paper", paper)):
            rates = _run_rates(bench, f"decoding-{preset}", list(videos.values()), preset)
            for (name, each), rate in zip(videos.items(), rates, strict=True):
                alone = decoding_rate(each, 1)
                objects = len(each.annotations().object_ids)
                bound = preset == "fast" and name in held and objects <= 5
                verdict = at_least(rate / alone, 0.85) if bound else (rate / alone, "", "")
                rows.append((name, preset, alone, rate, *verdict))
    print("Frames a second. The clips are generated H.264 unless they say otherwise.\n")
    print_table(("input", "preset", "decoding alone", "spot run", "share", "target", "met"), rows)

    lone = clip(1080, 5, 1500)
    (video,) = rows_of(bench.run(write_manifest(bench, "lone", [lone]))[0], "videos")
    rate, busy = video["frames"] / video["seconds"], video["cpu_seconds"] / video["seconds"]
    limits = [decoding_rate(clip(1080, 5, 240), threads) for threads in (1, cores())]
    print("One long 1080p video with 5 objects, on every core, in frames a second.\n")
    header = ("decoding, one thread", f"decoding, {cores()} threads", "spot run", "cores that it keeps busy")
    print_table(header, [(*limits, rate, busy)])


def workers(bench: Bench) -> None:
    """Two workers beside one, start-up aside, and the share of the work that one process must do."""
    manifests = {
        "`single`": write_manifest(bench, "single", whole_suite(bench, "single")),
        "1080p": write_manifest(bench, "large", [generated(bench, bench.scaled(240), (1920, 1080), 5)], 8),
    }
    rows = []
    for name, manifest in manifests.items():
        one, two = (_working_seconds(bench, manifest, count) for count in (1, 2))
        usage, idle = bench.run(manifest, "--workers", 2)[1], _start_up(bench, 2)
        serial = (usage.driver_cpu_seconds - idle.driver_cpu_seconds) / (usage.cpu_seconds - idle.cpu_seconds)
        rows.append((name, one, two, serial, *at_least(one / two, 1.8)))
    header = ("videos", "one worker, s", "two workers, s", "driver's share of CPU")
    print_table((*header, "gain", "target", "met"), rows)


def archive(bench: Bench) -> None:
    """2,000 short videos beside 200, a second run over them, and the cost of one more video."""
    counts = bench.scaled(200), bench.scaled(2000, 20)
    (_, few), (out, many) = (bench.run(short_videos(bench, count), "--workers", cores()) for count in counts)
    again = spot("run", short_videos(bench, counts[1]), "-o", out, "--workers", cores())
    each = 1000 * (many.seconds - few.seconds) * cores() / (counts[1] - counts[0])
    growth = f"{counts[1]:,} videos ({many.seconds:.1f} s) over {counts[0]} ({few.seconds:.1f} s)"
    print_targets(
        (growth, *at_most(many.seconds / few.seconds, 11)),
        (
            f"the second run ({again.seconds:.1f} s) over the first",
            *at_most(again.seconds / many.seconds, 0.1),
        ),
        ("a worker's milliseconds for one more video, its ten frames included", *at_most(each, 30)),
    )


@contextmanager
def local_s3() -> Iterator[tuple[dict[str, str], list[str], list[logging.LogRecord]]]:
    """moto's server with a bucket `bench`: the driver's options, those as flags, and its log of requests."""
    import s3fs
    from moto.server import ThreadedMotoServer

    requests: list[logging.LogRecord] = []
    logging.getLogger("werkzeug").addFilter(requests.append)  # It returns None, so nothing is printed.
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    port = server.get_host_and_port()[1]
    access = {"endpoint_url": f"http://127.0.0.1:{port}", "key": "none", "secret": "none"}
    try:
        s3fs.S3FileSystem(**access).mkdirs("bench", exist_ok=True)
        yield access, [f"--storage-option=s3.{key}={value}" for key, value in access.items()], requests
    finally:
        server.stop()
        logging.getLogger("werkzeug").removeFilter(requests.append)


def s3(bench: Bench) -> None:
    """The same runs on local disk and on moto's S3 server on loopback, and a video's requests."""
    import s3fs

    def measure(labelled: Labelled, copies: int) -> tuple[float, float, int]:
        video, truth = (f"s3://bench/{path.name}" for path in (labelled.video, labelled.truth))
        files.put([str(labelled.video), str(labelled.truth)], [video, truth])
        name = f"s3://bench/{labelled.name}-{copies}"
        lines = ["video_id,video,truth", *(f"{copy},{video},{truth}" for copy in range(copies))]
        files.pipe_file(f"{name}.csv", "\n".join(lines).encode())
        requests.clear()
        remote = spot("run", f"{name}.csv", "-o", name, "--workers", 1, *options)
        local = bench.run(write_manifest(bench, f"s3-{copies}", [labelled], copies), "--workers", 1)[1]
        return local.seconds, remote.seconds, len(requests)

    rows = []
    with local_s3() as (access, options, requests):
        files = s3fs.S3FileSystem(**access)
        for name, labelled, more in (
            ("ten small frames", generated(bench, 10, _SMALL, 1), bench.scaled(30)),
            ("1080p, 5 objects", generated(bench, bench.scaled(240), (1920, 1080), 5), 4),
        ):
            few, many = measure(labelled, 1), measure(labelled, 1 + more)
            rows.append((name, *((after - before) / more for before, after in zip(few, many, strict=True))))
    print_table(("one more video of", "seconds, disk", "seconds, S3", "requests"), rows)


def memory(bench: Bench) -> None:
    """Peak memory on 10,000 and 100,000 frames, and at 1080p."""
    lengths = bench.scaled(10_000), bench.scaled(100_000)
    runs = {f"{frames:,} small frames, 2 objects": long_video(bench, frames) for frames in lengths}
    runs["1080p, 5 objects"] = write_manifest(
        bench, "lone", [generated(bench, bench.scaled(1500), (1920, 1080), 5)]
    )
    short, long, large = usages = [bench.run(manifest)[1] for manifest in runs.values()]
    print_table(
        ("video, labelled on every frame", "driver, MB", "worker, MB"),
        [
            (name, usage.driver_megabytes, usage.worker_megabytes)
            for name, usage in zip(runs, usages, strict=True)
        ],
    )
    print_targets(
        (
            "a worker, the longer video over the shorter",
            *at_most(long.worker_megabytes / short.worker_megabytes, 1.1),
        ),
        ("a worker at 1080p, MB", *at_most(large.worker_megabytes, 600)),
    )


def correction(bench: Bench) -> None:
    """What one more box near the end of a 90,000-frame video costs, beside the first run."""
    frames, folder = bench.scaled(90_000), bench.fresh("correction")
    labelled = generated(bench, frames, _SMALL, 2)
    truth, prompts = labelled.annotations(), folder / "prompts.csv"
    manifest = write_csv(folder / "manifest.csv", ("video", "prompts"), [(labelled.video, prompts)])
    write_rows(prompts, truth, truth.frame == 0)
    first = spot("run", manifest, "-o", folder / "out")
    late = (truth.frame == frames - bench.scaled(500)) & (truth.object_index == 0)
    write_rows(prompts, truth, (truth.frame == 0) | late)
    again, _ = (spot("run", manifest, "-o", folder / name) for name in ("out", "fresh"))
    corrected, fresh = (tables.read_table(str(folder / name), "tracks") for name in ("out", "fresh"))
    megabytes = sum(path.stat().st_size for path in folder.glob("out/_spot/milestones/*/*")) / 1e6
    print_table(
        ("first run, CPU s", "correction, CPU s", "kept checkpoints, MB", "the rows of a fresh run"),
        [(first.cpu_seconds, again.cpu_seconds, megabytes, "yes" if corrected.equals(fresh) else "NO")],
    )
    print_targets(("the correction over the first run", *at_most(again.cpu_seconds / first.cpu_seconds, 0.1)))
