"""Runners in processes of their own, which share nothing with the launcher but S3, give the same tables."""

import pytest

from spot.store import storage
from tests.support import buckets
from tests.support.clusters import free_port, service, submit
from tests.support.runs import PATIENCE, TABLES, rows, videos, write_archive

pytestmark = pytest.mark.slow

PORTABILITY = "apache_beam.runners.portability"
LENGTHS = {f"clip{number}": 20 + 7 * number for number in range(8)}


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    """An archive of good videos and a broken one, and in `embedded` what the embedded runner makes of it."""
    folder = write_archive(tmp_path_factory.mktemp("archive"), LENGTHS | {"broken": 20}).parent
    (folder / "broken.mp4").write_bytes(b"no video")
    with buckets.s3_bucket() as bucket:
        bucket.upload(folder)
        run(bucket, "embedded")
        assert {row["video_id"] for row in rows(f"{bucket.url}/embedded")} == set(LENGTHS)
        yield bucket


def run(bucket, out, *options):
    url = bucket.url
    status, output = submit(
        "pipelines",
        "run",
        f"{url}/manifest.csv",
        "-o",
        f"{url}/{out}",
        "--checkpoint-frames=25",
        *bucket.flags,
        *options,
    )
    assert status == 1 and "Traceback" not in output, output
    assert videos(f"{url}/{out}")["broken"]["status"] == "failed"
    for name in TABLES:
        assert rows(f"{url}/{out}", name) == rows(f"{url}/embedded", name), output
    return output


def test_a_job_service_with_a_pool_of_workers(bucket):
    """The way that a job reaches Flink or Spark."""
    jobs, workers = free_port(), free_port()
    with (
        service(f"{PORTABILITY}.local_job_service_main", f"--port={jobs}", port=jobs),
        service("apache_beam.runners.worker.worker_pool_main", f"--service_port={workers}", port=workers),
    ):
        options = ["--runner=PortableRunner", f"--job_endpoint=localhost:{jobs}", "--sdk_location=container"]
        options += ["--environment_type=EXTERNAL", f"--environment_config=localhost:{workers}"]
        assert "Submitting 9 videos" in run(bucket, "portable", *options)
        assert "Submitting 1 video" in redo_one(bucket, "portable", *options)


def test_a_dask_scheduler_with_two_workers(bucket):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    port = free_port()
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"],
    )
    worker = ["distributed.cli.dask_worker", address, "--nthreads=1", "--no-nanny", *local]
    with (
        service("distributed.cli.dask_scheduler", f"--port={port}", *local, port=port),
        service(*worker),
        service(*worker),
        distributed.Client(address) as client,
    ):
        client.wait_for_workers(2, timeout=PATIENCE)
        options = ["--runner=DaskRunner", f"--dask_client_address={address}"]
        assert "Submitting 9 videos" in run(bucket, "dask", *options)
        trackers = client.run(eval, "len(__import__('psutil').Process().children())")
        assert list(trackers.values()) == [1, 1]
        assert "Submitting 1 video" in redo_one(bucket, "dask", *options)
        check_and_evaluate(bucket, *options)


def check_and_evaluate(bucket, *options):
    url = bucket.url
    status, output = submit(
        "pipelines", "check", f"{url}/manifest.csv", "-o", f"{url}/checked", *bucket.flags, *options
    )
    assert status == 1 and "1 problem in 1 of 9 videos" in output, output
    runs = "".join(f"{name}.mp4,{name}-truth.csv,clip0-truth.csv\n" for name in LENGTHS)
    storage.write_bytes(f"{url}/scored.csv", f"video,truth,predictions\n{runs}".encode())
    for out, own in (("scored", options), ("scored-here", ())):
        status, output = submit(
            "pipelines", "evaluate", f"{url}/scored.csv", "-o", f"{url}/{out}", *bucket.flags, *own
        )
        assert status == 0, output
    assert all(rows(f"{url}/scored", name) == rows(f"{url}/scored-here", name) for name in TABLES[2:])


def redo_one(bucket, out, *options):
    """With one record gone, a job has finished videos to merge with the one that it tracks."""
    records = [url for url in storage.list_files(f"{bucket.url}/{out}", recursive=True) if "/records/" in url]
    storage.delete(records[0])
    return run(bucket, out, *options)
