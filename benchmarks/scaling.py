"""Archives of many small videos, where the launcher's own work on each is what counts."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest import mock

from benchmarks.bench import Bench, Usage, at_least, at_most, print_table, print_targets, spot
from benchmarks.inputs import generated, write_csv
from benchmarks.pipeline import local_s3, short_videos
from spot.jobs import Run, read_jobs
from spot.store import storage
from spot.store.freshness import look_at
from spot.store.output import Output
from spot.store.schemas import PER_VIDEO


def _compare_workers(bench: Bench, command: str, manifest_of: Callable[[int], Path], videos: int) -> None:
    """Start-up is a pipeline with one video for each worker: the quicker of two."""

    def run(count: int, workers: int) -> Usage:
        options = ("--workers", workers, *(["--runner=DirectRunner"] if count == workers else []))
        return spot(command, manifest_of(count), "-o", bench.fresh("scaling"), *options)

    idle = [
        min((run(workers, workers) for _ in range(2)), key=lambda usage: usage.seconds) for workers in (1, 2)
    ]
    one, two = (run(videos, workers) for workers in (1, 2))
    gain = (one.seconds - idle[0].seconds) / (two.seconds - idle[1].seconds)
    driver = (two.driver_cpu_seconds - idle[1].driver_cpu_seconds) / (two.cpu_seconds - idle[1].cpu_seconds)
    seconds = {"one worker, s": one.seconds, "two workers, s": two.seconds, "start-up, s": idle[1].seconds}
    print_table(
        ("videos", *seconds, "gain", "driver's share of CPU", "gain, start-up aside", "target", "met"),
        [(videos, *seconds.values(), one.seconds / two.seconds, driver, *at_least(gain, 1.8))],
    )


def short(bench: Bench) -> None:
    """`spot run` with two workers beside one, on 600 videos of ten frames."""
    _compare_workers(bench, "run", lambda count: short_videos(bench, count), bench.scaled(600, 3))


def evaluating(bench: Bench) -> None:
    """`spot evaluate` with two workers beside one, on 2,000 videos of 300 frames and one tracker."""
    clip = generated(bench, 300, (160, 120), 1)

    def manifest_of(count: int) -> Path:
        rows = [(number, clip.video, clip.truth, clip.truth) for number in range(count)]
        header = ("video_id", "video", "truth", "predictions")
        return write_csv(bench.work / "manifests" / f"scored-{count}.csv", header, rows)

    _compare_workers(bench, "evaluate", manifest_of, bench.scaled(2000, 3))


def planning(bench: Bench) -> None:
    """The requests with which `spot run` finds 10,000 videos up to date, on moto's S3 server on loopback."""
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends

    def put(url: str, data: bytes) -> None:
        s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object("bench", url.removeprefix("s3://bench/"), data)

    # Tracking them would take hours on moto, so each gets the record and parts of one finished video.
    finished = Output(bench.run(short_videos(bench, 1))[0])
    (record,) = finished.records().values()
    parts = {name: storage.read_bytes(finished.part_url(name, record.key, 0)) for name in PER_VIDEO}
    videos, manifest = bench.scaled(10_000), "s3://bench/archive/manifest.csv"
    with local_s3() as (access, options, requests):
        rows = [(f"videos/{n}.mp4", f"prompts/{n}.csv", f"truth/{n}.csv") for n in range(videos)]
        put(manifest, "\n".join(["video,prompts,truth", *map(",".join, rows)]).encode())
        for name in (name for row in rows for name in row):
            put(f"s3://bench/archive/{name}", name.encode())
        run = Run("s3://bench/tracked", storage_options={"s3": access})
        output, jobs = run.open_output(), read_jobs(manifest)
        output.require(run.request)
        records = {}
        for job, inputs in zip(jobs, look_at([job.entry for job in jobs], {}), strict=True):
            records[job.key] = own = replace(
                record, video_id=job.entry.video_id, source=job.source, **vars(inputs)
            )
            put(output.private_url("records", job.key), own.to_bytes())
            for name, data in parts.items():
                put(output.part_url(name, job.key, 0), data)
        with mock.patch.object(output, "read_private", lambda _, key: records[key].to_bytes()):  # For speed.
            output.publish(records.values(), run.settings)
        requests.clear()
        again = spot("run", manifest, "-o", run.out, *options)
        if f"{videos:,} videos up to date" not in again.output:
            raise RuntimeError(again.output)
        print_targets(
            (f"requests of the whole command, {videos:,} videos", *at_most(len(requests), 199)),
            ("its CPU-seconds", again.cpu_seconds, "", ""),
        )
