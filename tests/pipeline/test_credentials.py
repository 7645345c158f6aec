"""No password, signature or secret option reaches a table, a message or a job's graph."""

import threading

import apache_beam as beam
import fsspec
import pyarrow.parquet as pq
import pytest
from flask import Flask, request
from werkzeug.serving import make_server

from pipelines.runner import EmbeddedRunner
from spot.manifest import Entry, Segment
from spot.store import storage
from spot.store.credentials import public_options
from tests.support.clusters import unpacked
from tests.support.runs import videos, write_csv
from transforms import ReadManifest, Run, TrackVideos, WriteTables

QUERIES = [
    "sig=hunter2",
    "name=UTF-8''clip.mp4&sig=hunter2",
    'disposition=attachment; filename="my clip.mp4"&sig=hunter2',
    " sig=hunter2",
    "by=me@example.com&next=https://other/&sig=x:hunter2=",
]


@pytest.mark.parametrize("query", [*QUERIES, "hunter2"])
@pytest.mark.parametrize("place", ["https://host/a.mp4", "HTTP://[::1]:80/Tom's clip, 2.mp4"])
def test_a_query_is_left_out_whatever_it_holds(place, query):
    assert storage.redact(f"{place}?{query}") == place
    assert storage.redact(f"cannot read {place}?{query}: gone") == f"cannot read {place}: gone"
    assert storage.redact(f"url='{place}?{query}'") == f"url='{place}'"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://host/a.mp4?sig=one two", "https://host/a.mp4"),
        ("see https://token@host/a and ftp://me:pw@host/b", "see https://host/a and ftp://host/b"),
        ("sftp://me:p@ss@host/a@b.mp4", "sftp://host/a@b.mp4"),
        ("https://me:my word@host/a.mp4", "https://host/a.mp4"),
        ("https://me:a/b?c[@host/a.mp4", "https://host/a.mp4"),
        ("s3://bucket/a.mp4?X-Amz-Signature=s", "s3://bucket/a.mp4"),
        ("zip://a.mp4::https://me:pw@host/a.zip?sig=s", "zip://a.mp4::https://host/a.zip"),
        ("s3://bucket/what?.mp4 or https://host/a?sig=s", "s3://bucket/what?.mp4 or https://host/a"),
    ],
)
def test_every_kind_of_link_is_redacted(text, expected):
    assert storage.redact(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "abfs://box@account/what?.mp4",
        "/data/a?b=c.mp4",
        "s3://bucket/50% #1 a=b.mp4",
        "https://host/m.csv, line 2: object 'who?' has no size; did you mean 'x'?",
        "from http://host:80 by me@example.com",
    ],
)
def test_text_without_credentials_stays(text):
    assert storage.redact(text) == text


@pytest.mark.parametrize(
    ("video_id", "expected"),
    [
        ("https://host/a.mp4?odd=hunter2", "https://host/a.mp4"),
        ("https://other/a.mp4?X-Goog-Signature=hunter2", "https://other/a.mp4"),
        ("https://me:hunter2@other/a", "https://other/a"),
        ("https://other/watch?v=1", "https://other/watch?v=1"),
    ],
)
def test_a_video_id_loses_its_query_only_if_it_is_a_signed_link(video_id, expected):
    assert Entry(video_id, (Segment(0, "https://host/a.mp4?odd=hunter2"),)).video_id == expected


def test_only_options_without_credentials_are_public():
    public = {
        "s3": {"endpoint_url": "http://minio:9000", "s3_additional_kwargs": {"SSEKMSKeyId": "alias/a"}},
        "gs": {"token": "anon", "requester_pays": True},
        "https": {},
    }
    secret = {
        "s3": {"key": "a", "secret": 123, "client_kwargs": {"aws_session_token": "a"}},
        "gs": {"session_kwargs": {"proxy": "http://me:a@proxy"}},
        "https": {"headers": {"X-Own": "a"}},
    }
    assert public_options({name: public[name] | secret[name] for name in public}) == public


def test_signed_links_reach_no_table_record_report_export_or_message(
    tmp_path, manifest, out, http_folder, spot, capfd
):
    def cell(name, query):
        return '"{}"'.format(f"{http_folder}/{name}?{query}".replace('"', '""'))

    (tmp_path / "other.mp4").write_bytes((tmp_path / "clip.mp4").read_bytes())
    rows = [
        [cell(name, query), cell(name, query), cell("clip-prompts.csv", query), cell(name, query)]
        for name, query in zip(("clip.mp4", "other.mp4", "gone.mp4"), QUERIES[1:], strict=False)
    ]
    write_csv(manifest, "video_id,video,prompts,origin", rows)
    link = f"{http_folder}/manifest.csv?{QUERIES[2]}"
    assert spot("check", link) == spot("run", link, "-o", out) == 1
    spot("report", out, "-o", out / "report.html")
    for format in ("cvat", "label-studio"):
        spot("export", out, "--format", format, "-o", tmp_path / "out" / format)

    assert {name.rpartition("/")[2]: row["status"] for name, row in videos(out).items()} == {
        "clip.mp4": "ok",
        "other.mp4": "ok",
        "gone.mp4": "failed",
    }
    assert (out / "report.html").exists() and any((out / "label-studio").iterdir())
    assert "hunter2" not in "".join(capfd.readouterr())
    for path in filter(lambda path: path.is_file(), out.rglob("*")):
        content = pq.read_table(path).to_pylist() if path.suffix == ".parquet" else path.read_bytes()
        assert "hunter2" not in f"{path} {content}"


@pytest.fixture
def guarded(tmp_path, manifest):
    """A web server that wants a signature for the video and a header for the prompts."""
    application = Flask(__name__, static_folder=tmp_path, static_url_path="")

    @application.before_request
    def guard():
        secret = {"/clip.mp4": request.args.get("sig"), "/clip-prompts.csv": request.headers.get("X-Own")}
        return None if secret.get(request.path, "hunter2") == "hunter2" else ("", 403)

    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()


@pytest.mark.parametrize("workers", ["in this process", "elsewhere", "without the manifest"])
@pytest.mark.slow
def test_workers_get_their_credentials_although_the_graph_holds_none(
    manifest, out, guarded, warm_workers, monkeypatch, workers
):
    monkeypatch.setitem(fsspec.config.conf, "https", {})
    monkeypatch.setattr(storage, "configured", {}, raising=False)
    link = f"{guarded}/clip.mp4?sig=hunter2"
    write_csv(manifest, "video_id,video,prompts,origin", [("clip", link, "clip-prompts.csv", link)])
    run = Run(str(out), storage_options={"https": {"headers": {"X-Own": "hunter2"}}})
    pipeline = beam.Pipeline(EmbeddedRunner())
    pipeline | ReadManifest(f"{guarded}/manifest.csv?sig=hunter2") | TrackVideos(run) | WriteTables(run)

    graph = unpacked(pipeline.to_runner_api().SerializeToString())
    assert b"clip.mp4" in graph and b"hunter2" not in graph
    if workers != "in this process":
        monkeypatch.setattr("transforms.reading._built_here", {})
    if workers != "elsewhere":
        manifest.unlink()
    pipeline.run()
    video = videos(out)["clip"]
    if workers == "without the manifest":
        assert "cannot take the signed links from the manifest" in video["error"]
    else:
        assert video["status"] == "ok"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--s3_secret_access_key=hunter2"], "would go to Beam"),
        (["--storage_option", "s3.secret=hunter2"], "would go to Beam"),
        (["--box", "8,14,20,20"], "workers read signed links from their manifest"),
    ],
)
def test_a_secret_that_could_only_travel_with_the_job_is_refused(out, guarded, spot, capsys, options, words):
    cluster = ["--runner=PortableRunner", f"--job_endpoint={guarded.removeprefix('http://')}"]
    assert spot("run", f"{guarded}/clip.mp4?sig=hunter2", "-o", out, *cluster, *options) == 2
    said = capsys.readouterr().err
    assert words in said and "hunter2" not in said
