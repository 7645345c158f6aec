"""What each kind of server answers when it fails, and what becomes of the video."""

import json
import threading
from collections import Counter
from dataclasses import dataclass, field

import cv2
import fsspec
import pytest
from fsspec.implementations.local import LocalFileSystem
from werkzeug import Request, Response
from werkzeug.serving import make_server
from werkzeug.utils import send_from_directory

from spot import InputError
from spot.annotations import read_annotations
from spot.store import storage
from tests.support.runs import process, true_boxes, video_bytes, write_boxes, write_csv
from tests.support.videos import picture

SILENCE = 0


@dataclass
class Site:
    """Serves a folder, but first gives the `answers` that are listed for a file's name."""

    url: str = ""
    missing: int = 404
    answers: dict = field(default_factory=dict)
    unreadable: tuple = ()
    requests: Counter = field(default_factory=Counter)


@pytest.fixture
def site(tmp_path):
    site, ended = Site(), threading.Event()

    @Request.application
    def application(request):
        name = request.path.rpartition("/")[2]
        site.requests[name] += 1
        if request.method == "GET" and name in site.unreadable:
            status = 403
        elif site.answers.get(name):
            status = site.answers[name].pop(0)
            if status == SILENCE:
                ended.wait()
        elif (tmp_path / name).is_file():
            return send_from_directory(tmp_path, name, request.environ)
        else:
            status = site.missing
        return Response(json.dumps({"error": {"message": "No."}}), status or 500)

    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    site.url = f"http://127.0.0.1:{server.port}"
    yield site
    ended.set()
    server.shutdown()


@pytest.mark.parametrize("status", [429, 503, SILENCE])
def test_a_web_server_that_is_busy_or_silent_is_asked_again(tmp_path, site, monkeypatch, status):
    monkeypatch.setattr(storage, "SILENT_SECONDS", 0.3)
    (tmp_path / "file").write_text("four")
    site.answers["file"] = [status] * 2
    assert storage.info(f"{site.url}/file").size == 4


def test_a_web_server_that_stays_busy_is_asked_only_as_often_as_we_retry(site):
    site.answers["file"] = [503] * 100
    with pytest.raises(storage.StorageError, match="HTTP 503"):
        storage.info(f"{site.url}/file")
    assert site.requests["file"] == 2 * (1 + len(storage.RETRY_DELAYS))  # A HEAD and a GET each time.


def test_a_time_out_that_the_user_sets_is_kept(site, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "http", {"timeout": 90})
    assert storage._locate(site.url)[0].kwargs["timeout"] == 90


@pytest.mark.parametrize(("status", "words"), [(403, "permission denied"), (503, "HTTP 503")])
def test_a_web_server_that_fails_for_a_while_does_not_fail_a_video_for_good(
    tmp_path, manifest, out, site, status, words
):
    write_csv(manifest, "video,prompts", [(f"{site.url}/clip.mp4", "clip-prompts.csv")])
    site.answers["clip.mp4"] = [status] * 100
    record, _ = process(manifest, out)
    assert record.status == "failed" and words in record.error
    site.answers.clear()
    assert process(manifest, out)[0].status == "ok"


@pytest.mark.parametrize("name", ["later.mp4", "clip-truth.csv"])
def test_a_link_that_expires_during_a_run_leaves_no_video_partial_for_good(
    tmp_path, manifest, out, site, name
):
    (tmp_path / "later.mp4").write_bytes(video_bytes(5, first=40))
    first = ("clip", 0, "clip.mp4", "clip-prompts.csv", f"{site.url}/clip-truth.csv")
    write_csv(manifest, "video_id,segment,video,prompts,truth", [first, ("clip", 1, f"{site.url}/later.mp4")])
    site.unreadable = (name,)
    assert process(manifest, out)[0].status == "partial"
    site.unreadable = ()
    record, frames = process(manifest, out)
    assert record.status == "ok" and frames <= 5


def test_only_a_404_means_that_there_is_no_file(site):
    assert not storage.exists(f"{site.url}/file")
    site.missing = 403
    with pytest.raises(InputError, match="permission denied"):
        storage.exists(f"{site.url}/file")
    assert site.requests["file"] == 4  # A HEAD and a GET each time, and no retry.


def test_a_side_file_that_a_web_server_forbids_is_taken_to_be_absent(tmp_path, site):
    (tmp_path / "gt.txt").write_text("1,1,10,10,20,20,1,1,1\n2,1,11,10,20,20,1,1,1\n")
    site.missing = 403
    assert len(read_annotations(f"{site.url}/gt.txt")) == 2
    assert len(site.requests) > 1


def test_a_forbidden_side_file_that_is_known_to_exist_is_an_error(s3, monkeypatch):
    storage.write_bytes(f"{s3.url}/absence.label", b"1")

    def forbid(*_, **__):
        raise PermissionError

    monkeypatch.setattr(storage._locate(s3.url)[0], "cat_file", forbid)
    assert storage.read_if_present(f"{s3.url}/cover.label") is None
    with pytest.raises(InputError, match="permission denied"):
        storage.read_if_present(f"{s3.url}/absence.label")


@pytest.mark.parametrize(
    ("method", "answer", "words"),
    [
        ("GET", (403, "InvalidObjectState"), "it is archived"),
        ("GET", (400, "ExpiredToken"), "token has expired"),
        ("HEAD", (400, "ExpiredToken"), "token may have expired"),
        ("GET", (403, "AccessDenied"), "permission denied"),
    ],
)
def test_s3_says_why_it_refuses_and_the_next_run_tries_again(
    tmp_path, manifest, out, s3, method, answer, words
):
    storage.write_bytes(f"{s3.url}/clip.mp4", (tmp_path / "clip.mp4").read_bytes())
    write_csv(manifest, "video,prompts", [(f"{s3.url}/clip.mp4", "clip-prompts.csv")])
    s3.answers[method] = answer
    assert words in process(manifest, out)[0].error
    s3.answers.clear()
    assert process(manifest, out)[0].status == "ok"


@pytest.mark.parametrize(
    "answer", [(507, "XMinioStorageFull"), (403, "QuotaExceeded"), (403, "AccessDenied")]
)
def test_a_bucket_that_is_full_or_closed_is_named_at_once(s3, answer):
    s3.answers["PUT"] = answer
    s3.requests.clear()
    with pytest.raises(storage.OutputError, match=f"cannot write {s3.url}/file: .*{answer[1]}"):
        storage.write_bytes(f"{s3.url}/file", b"new")
    assert len(s3.requests) == 1


def test_our_retries_do_not_multiply_those_of_the_driver(s3):
    fsspec.config.conf["s3"]["config_kwargs"] = {"retries": {"total_max_attempts": 2}}
    s3.answers["GET"] = (500, "InternalError")
    s3.requests.clear()
    with pytest.raises(storage.StorageError, match="InternalError"):
        storage.read_bytes(f"{s3.url}/file")
    assert len(s3.requests) == 2


def test_s3_is_asked_six_times_unless_the_environment_says_otherwise(s3, monkeypatch):
    assert storage._locate(s3.url)[0].config_kwargs["retries"] == {"total_max_attempts": 6}
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    assert "retries" not in storage._locate(s3.url)[0].config_kwargs


def test_what_gcs_forbids_is_no_outage(site, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "gs", {"endpoint_url": site.url, "token": "anon"})
    site.missing = 403
    with pytest.raises(InputError, match=r"permission denied \(No\.\)"):
        storage.read_bytes("gs://archive/file")
    with pytest.raises(storage.OutputError, match="permission denied"):
        storage.write_bytes("gs://archive/file", b"new")
    assert site.requests.total() == 2


@pytest.mark.parametrize("video", ["clip.mp4", "images"])
@pytest.mark.parametrize("stamped_by_etag", [False, True], ids=["now", "as release 0.1"])
def test_on_gcs_only_a_new_generation_is_tracked_again(
    tmp_path, out, gcs, monkeypatch, video, stamped_by_etag
):
    from gcsfs.core import GCSFileSystem

    # The first is a real object's. The others follow from it: with its metadata edited, and written again.
    generation, etag = "1473948546121000", "CKj6iJzGkc8CEAE="
    describe = GCSFileSystem._process_object
    monkeypatch.setattr(
        GCSFileSystem,
        "_process_object",
        lambda *call: describe(*call) | {"generation": generation, "etag": etag},
    )
    storage.write_bytes(f"{gcs.url}/clip.mp4", video_bytes(1))
    storage.write_bytes(f"{gcs.url}/images/1.png", cv2.imencode(".png", picture(0))[1].tobytes())
    write_boxes(tmp_path / "boxes.csv", true_boxes([0]))
    manifest = write_csv(tmp_path / "m.csv", "video,prompts", [(f"{gcs.url}/{video}", "boxes.csv")])

    with monkeypatch.context() as patch:
        if stamped_by_etag:
            patch.setattr(
                GCSFileSystem,
                "_process_object",
                lambda *call: describe(*call) | {"generation": None, "etag": etag},
            )
        assert process(manifest, out)[1] == 1
    assert process(manifest, out)[1] == 0
    if not (stamped_by_etag and video == "images"):  # That release kept only a digest of a folder's ETags.
        etag = "CKj6iJzGkc8CEAI="
        assert process(manifest, out)[1] == 0
    generation, etag = "1473948546121001", "CKn6iJzGkc8CEAE="
    assert process(manifest, out)[1] == 1


def test_gcs_is_read_a_block_at_a_time(gcs, monkeypatch):
    from gcsfs.core import GCSFileSystem

    ranges, fetch = [], GCSFileSystem._cat_file_sequential

    def noting(self, path, start=None, end=None, **options):
        ranges.append(end - start)
        return fetch(self, path, start, end, **options)

    storage.write_bytes(f"{gcs.url}/file", bytes(1 << 20))
    monkeypatch.setattr(storage, "BLOCK_BYTES", 1 << 18)
    monkeypatch.setattr(GCSFileSystem, "_cat_file_sequential", noting)
    with storage.open_read(f"{gcs.url}/file") as file:
        assert sum(map(len, iter(lambda: file.read(1 << 14), b""))) == 1 << 20
    assert len(ranges) == 4 and max(ranges) <= (1 << 18) + (1 << 14)


@pytest.mark.parametrize(("error", "raised"), [(AttributeError, AttributeError), (TypeError, InputError)])
def test_a_mistake_in_the_code_or_an_option_is_not_retried(monkeypatch, error, raised):
    def fail(*_):
        raise error

    monkeypatch.setattr(LocalFileSystem, "info", fail)
    before = storage.request_count()
    with pytest.raises(raised):
        storage.info("file")
    assert storage.request_count() == before + 1
