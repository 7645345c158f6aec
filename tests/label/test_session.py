"""An open video's frames and tracks, and the server in front of them."""

import asyncio
import random
import shlex
import threading
from concurrent.futures import wait
from contextlib import closing

import cv2
import numpy as np
import pytest
from aiohttp.test_utils import TestClient, TestServer

from pipelines.cli.main import build_parser, parse_storage_options
from spot.jobs import Run, read_jobs
from spot.jobs.video import process_video
from spot.present.label import Project, final, pictures, preview, priority, server
from spot.present.label.recording import Recording
from spot.present.label.session import Session
from spot.store import storage
from spot.tables import read_table
from tests.support.buckets import s3_bucket
from tests.support.runs import BOXES, PATIENCE, video_bytes, wait_for, write_csv
from tests.support.videos import HEALTHY, PARTIAL, painted_number


def gray(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)


def box_at(frame, name="a"):
    x, *rest = BOXES[name]
    return [x + frame, *rest]


def save(session, *objects):
    prompts = [{"id": name, "label": None, "prompts": prompts} for name, prompts in objects]
    session.save(prompts, session.state()["version"])


def settle(session):
    wait_for(lambda: session.state()["share"] is None)


@pytest.fixture
def segments(tmp_path):
    for number, first in enumerate((0, 20)):
        (tmp_path / f"{number}.mp4").write_bytes(video_bytes(20, first))
    (tmp_path / "m.csv").write_text("video_id,video,segment\nday,0.mp4,0\nday,1.mp4,1\n")
    with closing(Session(Project(str(tmp_path / "m.csv")), "day")) as session:
        yield session


@pytest.mark.parametrize("name", ["edit-list.mp4", "no-count.mkv", "interlaced.ts", "images", "stack.tif"])
def test_any_walk_shows_the_frames_that_a_run_numbers(tmp_path, monkeypatch, name):
    for limit, frames in (("_MOST_FRAMES", 8), ("_BLOCK_FRAMES", 3), ("_FRAMES_BEHIND", 2)):
        monkeypatch.setattr(pictures, limit, frames)
    recording = Recording([str(HEALTHY[name](tmp_path / name))])
    walk = [*range(29, -1, -1), *random.Random(0).choices(range(30), k=15), *range(30)]
    with closing(pictures.Pictures(recording)) as shown:
        assert [painted_number(gray(shown.jpeg(frame, aside=frame == 7))) for frame in walk] == walk
        assert len(shown._cache) == 8
        assert gray(shown.jpeg(0, 2)).mean() > gray(shown.jpeg(0)).mean() + 30
    assert recording.counted.wait(PATIENCE) and recording.length == 30


def test_damage_is_named(tmp_path):
    recording = Recording([str(PARTIAL["cut.mkv"][0](tmp_path / "a.mkv"))])
    assert recording.counted.wait(PATIENCE) and recording.length < 30 and "cut short" in recording.problems[0]


def test_a_new_box_is_previewed_both_ways_before_the_run_ends(segments, monkeypatch):
    may_run, track = threading.Event(), final.track
    monkeypatch.setattr(final, "track", lambda *arguments: may_run.wait(PATIENCE) and track(*arguments))
    try:
        save(segments, ("a", [(25, box_at(25))]))
        wait_for(lambda: all(segments.tracks(0, 40)[0][1]))
        ((_, rows),) = segments.tracks(0, 40)
    finally:
        may_run.set()
    assert np.abs([np.subtract(row[0], box_at(frame)) for frame, row in enumerate(rows)]).max() < 3
    assert not any(row[3] for row in rows)


def test_a_new_box_does_not_wait_for_the_far_frames_of_an_older_one(tmp_path, monkeypatch):
    (tmp_path / "a.mp4").write_bytes(video_bytes(40))
    may_go_on = threading.Event()
    monkeypatch.setattr(preview, "_STEP", 5)
    monkeypatch.setattr(priority, "give_way", lambda: may_go_on.wait(PATIENCE))

    def previewed():
        return [[frame for frame, row in enumerate(rows) if row] for _, rows in session.tracks(0, 40)]

    with closing(Session(Project(str(tmp_path / "a.mp4")), "a")) as session:
        try:
            save(session, first := ("a", [(20, box_at(20))]))
            wait_for(lambda: previewed() == [[*range(15, 26)]])
            save(session, first, ("b", [(10, box_at(10, "b"))]))
            wait_for(lambda: previewed() == [[*range(15, 26)], [*range(5, 16)]])
        finally:
            may_go_on.set()
        wait_for(lambda: previewed() == [[*range(40)]] * 2)


def test_tracking_stands_still_while_the_person_waits(monkeypatch):
    monkeypatch.setattr(priority, "_LONGEST_WAIT_SECONDS", PATIENCE)
    with priority.background_thread() as background:
        with priority.awaited():
            going_on = background.submit(priority.give_way)
            assert not wait([going_on], 0.05).done
        going_on.result(PATIENCE / 2)


def test_a_preview_reaches_half_way_to_the_next_box_and_up_to_an_absence():
    box = (0, 0, 5, 5)
    assert preview.reach({10: box, 30: box, 50: box}, 30) == range(20, 40)
    assert preview.reach({0: box, 10: None, 30: box, 50: None}, 30) == range(11, 50)


def test_after_any_edits_the_tracks_are_those_of_a_run(segments, tmp_path):
    first, second = [(2, box_at(2)), (30, None)], [(5, box_at(5, "b")), (22, box_at(22, "b"))]
    save(segments, ("a", first[:1]), ("dropped", second))
    settle(segments)
    save(segments, ("renamed", first[:1]))
    save(segments, ("renamed", first), ("b", second))
    settle(segments)
    process_video(read_jobs(str(tmp_path / "m.csv"))[0], Run(str(tmp_path / "out"), final.VARIANTS))
    expected = {
        (row["object_id"], row["frame"]): row for row in read_table(tmp_path / "out", "tracks").to_pylist()
    }
    shown = {
        (name, frame): row for name, rows in segments.tracks(0, 40) for frame, row in enumerate(rows) if row
    }
    assert shown.keys() == expected.keys() and painted_number(gray(segments.pictures.jpeg(33))) == 33
    for key, (box, confidence, state, is_final) in shown.items():
        assert box == pytest.approx([expected[key][side] for side in ("x", "y", "width", "height")])
        assert (confidence, state, is_final) == (expected[key]["confidence"], expected[key]["state"], True)


def test_an_object_from_detections_is_shown_and_can_be_corrected(tmp_path):
    (tmp_path / "a.mp4").write_bytes(video_bytes(20))
    write_csv(tmp_path / "d.csv", "frame,x,y,width,height", [(n, *box_at(n)) for n in range(0, 20, 2)])
    manifest = write_csv(tmp_path / "m.csv", "video,detections", [("a.mp4", "d.csv")])
    with closing(Session(Project(str(manifest)), "a")) as session:
        settle(session)
        ((name, _),) = session.state()["found"]
        save(session, (name, [(9, box_at(9))]))
        settle(session)
        ((shown, rows),) = session.tracks(0, 20)
        assert (shown, session.state()["found"], rows[9][2]) == (name, [], "prompted") and all(rows)


@pytest.mark.slow
def test_a_bucket_is_read_and_saved_to(tmp_path):
    (tmp_path / "a.mp4").write_bytes(video_bytes(20))
    with s3_bucket() as bucket:
        bucket.upload(tmp_path)
        with closing(Session(Project(bucket.url), "a")) as session:
            assert painted_number(gray(session.pictures.jpeg(17))) == 17
            save(session, ("a", [(0, box_at(0))]))
            settle(session)
            assert all(session.tracks(0, 20)[0][1])
        assert read_jobs(f"{bucket.url}/manifest.csv")[0].entry.segments[0].prompts.endswith("/a.prompts.csv")


def test_the_command_has_the_storage_s_options_but_no_secret(monkeypatch):
    monkeypatch.setattr(storage, "configured", {"s3": {"anon": False, "secret": "hunter2", "profile": "5"}})
    args = build_parser().parse_args(shlex.split(final.run_command("s3://my clips/m.csv"))[1:])
    assert (args.input, args.output) == ("s3://my clips/m.csv", "s3://my clips/out")
    assert parse_storage_options(args.storage_option) == {"s3": {"anon": False, "profile": "5"}}


def test_the_server_answers_only_its_own_page_about_its_own_videos(tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.mp4").write_bytes(video_bytes(10))
    cases = [
        ("GET", "/secret/", {}, 200),
        ("GET", "/secret/videos/0/picture?frame=9", {"headers": {"Host": "localhost:1"}}, 200),
        *(("GET", path, {}, 403) for path in ("/", "/videos", "/secre/videos", "/sécret/", "/x/secret/")),
        ("GET", "/secret/videos", {"headers": {"Host": "localhost.example"}}, 403),
        ("PUT", "/secret/videos/0/scale", {"headers": {"Origin": "http://localhost:1"}, "json": {}}, 403),
        ("PUT", "/secret/videos/0/scale", {"headers": {"Origin": "null"}, "json": {}}, 403),
        *(("GET", f"/secret/{path}", {}, 404) for path in ("videos/1", "videos/-1", "b.mp4", "page.html")),
        *(("GET", f"/secret/videos/0/picture?frame={n}", {}, 400) for n in (10, -1, "x", "9" * 30)),
        ("GET", "/secret/videos/0/tracks?start=0&stop=9999999", {}, 400),
        ("PUT", "/secret/videos/0/prompts", {"data": "[" * 9999}, 400),
        ("PUT", "/secret/videos/0/prompts", {"json": {"objects": [], "version": "old"}}, 409),
        ("PUT", "/secret/videos/0/scale", {"json": {"pixels_per_unit": -1}}, 400),
    ]

    async def ask(videos):
        async with TestClient(TestServer(server._application(videos, "secret"))) as client:
            assert "default-src 'none'" in (await client.get("/secret/")).headers["Content-Security-Policy"]
            return [(await client.request(method, path, **more)).status for method, path, more, _ in cases]

    with closing(server._Videos(Project(str(tmp_path / "a.mp4")))) as videos:
        assert asyncio.run(ask(videos)) == [case[-1] for case in cases]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.mp4", "b.mp4"]
