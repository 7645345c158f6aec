import threading

import pytest
from flask import Flask
from werkzeug.serving import make_server

from pipelines.cli.main import main
from spot.store import storage
from tests.support import buckets
from tests.support.runs import SUPERVISOR, write_archive


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(storage, "RETRY_DELAYS", (0,) * len(storage.RETRY_DELAYS))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def manifest(tmp_path):
    """One video of 40 frames, `clip`."""
    return write_archive(tmp_path, {"clip": 40})


@pytest.fixture(scope="module")
def warm_workers():
    """Keeps the workers from one command to the next, since starting them is most of a small run."""
    import pipelines.archive  # Before the class that they import is replaced.
    import pipelines.checking
    import pipelines.evaluation
    import pipelines.watch  # noqa: F401

    stop = SUPERVISOR.stop
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SUPERVISOR, "stop", lambda: None)
        patch.setattr("spot.jobs.Supervisor", lambda: SUPERVISOR)
        yield
    stop()


@pytest.fixture
def spot(warm_workers):
    """Runs the command in this process, and returns its exit status."""
    return lambda *arguments: main([str(argument) for argument in arguments])


@pytest.fixture
def s3():
    with buckets.s3_bucket() as bucket:
        yield bucket


@pytest.fixture
def gcs():
    with buckets.gcs_bucket() as bucket:
        yield bucket


@pytest.fixture
def http_folder(tmp_path):
    """The URL of `tmp_path` on a loopback server that answers requests for ranges."""
    application = Flask(__name__, static_folder=tmp_path, static_url_path="")
    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()
