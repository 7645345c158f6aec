"""Real S3 and GCS servers on loopback."""

import logging
import random
import socket
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field

import fsspec
import pytest

from spot.jobs import Supervisor
from spot.store import storage
from tests.support.runs import SUPERVISOR


@dataclass
class Bucket:
    """An empty bucket. On S3, `requests` lists what the server was asked, and it fails `failing` of it.

    `answers` gives the status and S3's error code for every request of a method.
    """

    url: str
    options: dict
    requests: list = field(default_factory=list)
    failing: float = 0.0
    refused: list = field(default_factory=list)
    answers: dict = field(default_factory=dict)

    @property
    def flags(self):
        """The options, as `spot` takes them."""
        return [
            f"--storage-option={protocol}.{key}={value}"
            for protocol, values in self.options.items()
            for key, value in values.items()
        ]

    def upload(self, folder):
        for path in folder.rglob("*.*"):
            storage.write_bytes(f"{self.url}/{path.relative_to(folder)}", path.read_bytes())


@contextmanager
def _configured(bucket):
    with pytest.MonkeyPatch.context() as patch:
        for protocol, values in bucket.options.items():
            patch.setitem(fsspec.config.conf, protocol, dict(values))
        # A worker that is already running may hold the options of another server.
        Supervisor.stop(SUPERVISOR)
        yield


@contextmanager
def s3_bucket():
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug import Response
    from werkzeug.serving import make_server

    bucket, chance = Bucket("", {}), random.Random(0)
    moto = DomainDispatcherApplication(create_backend_app)

    def application(environ, start_response):
        bucket.requests.append((environ["REQUEST_METHOD"], environ["PATH_INFO"]))
        if answer := bucket.answers.get(environ["REQUEST_METHOD"]):
            body = f"<Error><Code>{answer[1]}</Code><Message>No.</Message></Error>"
            return Response(body, answer[0], {"Connection": "close"})(environ, start_response)
        if chance.random() >= bucket.failing:
            return moto(environ, start_response)
        bucket.refused.append(environ["REQUEST_METHOD"])
        if chance.random() < 0.5:  # The request takes effect, and only its answer is lost.
            moto(environ, lambda *_: None)
        start_response("500 Internal Server Error", [("Content-Length", "0"), ("Connection", "close")])
        return []

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    bucket.url = f"s3://archive-{uuid.uuid4().hex[:12]}"  # Ports come again, and moto keeps its buckets.
    bucket.options = {"s3": {"endpoint_url": f"http://127.0.0.1:{server.port}"}}
    try:
        with _configured(bucket):
            fsspec.filesystem("s3").mkdir(bucket.url)
            yield bucket
    finally:
        server.shutdown()


@contextmanager
def gcs_bucket():
    from gcp_storage_emulator.server import create_server

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    bucket = Bucket("gs://archive", {"gs": {"endpoint_url": f"http://127.0.0.1:{port}", "token": "anon"}})
    with create_server("127.0.0.1", port, in_memory=True, default_bucket="archive"), _configured(bucket):
        yield bucket
