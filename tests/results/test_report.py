import base64
import gzip
import json
import re
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from pipelines.cli.main import build_parser, main
from spot.jobs import Job, Run
from spot.jobs.video import process_video
from spot.present.label import Project
from spot.present.report import scan, timelines
from spot.store.output import Output
from spot.tables import read_table
from tests.support import synthetic
from tests.support.outputs import OutputWriter, still_boxes, track_rows
from tests.support.runs import jobs_of, write_boxes, write_csv


def report(out, *options):
    assert main(["report", out, *options]) == 0
    packed = re.search(r'type="application/gzip">([^<]*)<', Path(out, "report.html").read_text())[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def doubting(video_id, frames, *stretches, objects=1, **keys):
    """Sure tracks, but for stretches (object, start, stop, confidence)."""
    confidence = np.full((frames, objects), 0.9)
    for each, start, stop, value in stretches:
        confidence[start:stop, each] = value
    return track_rows(video_id, still_boxes(frames, objects), confidence=confidence, **keys)


def queue(content):
    return [(card["video_id"], card["object_id"], card["frame"], card["gain"]) for card in content["cards"]]


def strips(content):
    """Each track's bins as (state, confidence)."""
    found = content["timelines"]
    cells, steps = iter(base64.b64decode(found["cells"])), found["levels"] + 1
    return {
        (content["videos"]["video_id"][video], name): [
            (found["ranks"][cell // steps], cell % steps / found["levels"])
            for _, cell in zip(range(found["bins"][video]), cells, strict=False)
        ]
        for video, name in zip(found["video"], found["object_id"], strict=True)
    }


def test_the_queue_is_the_table_s_best_rows_even_where_version_0_1_wrote_none(tmp_path):
    writer = OutputWriter(tmp_path)
    writer.add("a", doubting("a", 200, (0, 20, 50, 0.4), (1, 60, 200, 0.25), objects=2))
    writer.add("b", doubting("b", 200, (0, 120, 200, 0.0)), version="0.1.0")
    table = read_table(writer.close(), "review")
    best = [(row["video_id"], row["object_id"], row["frame"], row["gain"]) for row in table.to_pylist()[:3]]
    assert {row[0] for row in best} == {"a", "b"}
    Output(tmp_path).write_tables({"review": table.filter(table["video_id"].to_numpy() == "a")})
    content = report(writer.out, "--no-thumbnails", "--moments", "3")
    assert (queue(content), content["places"]) == (best, len(table))
    shutil.rmtree(tmp_path / "review")
    assert queue(report(writer.out, "--no-thumbnails", "--moments", "3")) == best


def test_an_object_that_left_is_no_failure(tmp_path):
    boxes = still_boxes(50, 3)
    boxes[9, 0, 0], boxes[9, 2, 1] = 610, -5
    boxes[10:] = np.nan
    content = report(OutputWriter(tmp_path).add("a", track_rows("a", boxes)).close(), "--no-thumbnails")
    assert queue(content)[0][1] == "o1"
    assert {card["reason"] for card in content["cards"] if card["object_id"] != "o1"} <= {"left"}
    rows = {"prompted": 3, "sure": 27, "unsure": 0, "lost": 40, "left": 80, "objects_left": 2}
    assert content["rows"] == rows | {"expected_right_thousandths": 27 * 900}
    assert content["videos"]["in_doubt"] == [40 / 70]
    assert [strips(content)["a", name][-1][0] for name in ("o0", "o1")] == ["left", "lost"]


def test_nor_is_one_that_had_not_come_yet(tmp_path):
    boxes, confidence = still_boxes(30, 2), np.full((30, 2), 0.9)
    boxes[19, 0, 0], confidence[20:] = 610, 0.2
    rows = track_rows("a", boxes, confidence=confidence)
    rows = rows.take(np.arange(60)[::-1]).set_column(
        rows.schema.get_field_index("frame"), "frame", rows["frame"]
    )
    counts = report(OutputWriter(tmp_path).add("a", rows).close(), "--no-thumbnails")["rows"]
    assert (counts["left"], counts["unsure"], counts["objects_left"]) == (10, 10, 0)


@pytest.mark.parametrize("from_a_manifest", [True, False])
def test_a_card_s_command_opens_its_place(tmp_path, from_a_manifest):
    synthetic.scene_cut(frames=50).write_video(video := tmp_path / "it's $a.mp4")
    prompts = write_boxes(tmp_path / "p.csv", [(0, "-x y", (70, 50, 50, 40))])
    job = jobs_of(write_csv(tmp_path / "m.csv", "video,prompts", [(video, prompts)]))[0]
    record, _ = process_video(job if from_a_manifest else Job(job.entry, "--box"), Run(str(tmp_path / "out")))
    Output(tmp_path / "out").publish([record], {"default": {}})
    card = report(str(tmp_path / "out"), "--no-thumbnails")["cards"][0]
    args = build_parser().parse_args(shlex.split(card["command"])[1:])
    project = Project(args.input, args.manifest, args.prompts)
    saved = project.read(args.video or project.video_ids[0], [0], (320, 240))
    assert list(saved.targets) == [args.object] == ["-x y"] and args.frame == card["frame"]


def test_the_truth_shows_where_boxes_were_wrong_and_each_object_s_score(tmp_path):
    true, boxes = still_boxes(10, 2), still_boxes(10, 2)
    boxes[3:5, 1, 0] += 25
    labels = [(frame, f"o{each}", tuple(true[frame, each])) for frame in range(8) for each in (0, 1)]
    file = write_boxes(tmp_path / "truth.csv", [*labels, (8, "o0", None)])
    segments = [{"segment": 0, "video": "a.mp4", "truth": str(file), "first_frame": 0, "first_time": 0}]
    writer = OutputWriter(tmp_path / "out")
    out = writer.add("a", track_rows("a", boxes), truth=track_rows("a", true[:8]), segments=segments).close()
    content = report(out)
    wrong = (
        np.frombuffer(base64.b64decode(content["timelines"]["cells"]), np.uint8)
        >= content["timelines"]["wrong"]
    )
    assert np.argwhere(wrong.reshape(2, 10)).tolist() == [[0, 8], [1, 3], [1, 4]]
    assert content["object_scores"]["success_auc"] == pytest.approx([20 / 21, (5 * 20 + 2 * 5) / 7 / 21])
    assert content["videos"]["overlap_50"] == [12 / 14]
    file.unlink()
    assert (content["compared"], report(out)["compared"]) == ([0], [])


def test_the_content_does_not_depend_on_parts_or_batches(tmp_path, monkeypatch):
    def written(folder, part_frames):
        writer, rng = OutputWriter(tmp_path / folder), np.random.default_rng(0)
        for name in "abcde":
            confidence = np.repeat(rng.random((12, 3)) ** 0.4, 8, axis=0)
            writer.add(
                name, track_rows(name, still_boxes(96, 3), confidence=confidence), part_frames=part_frames
            )
        return writer.close()

    whole = report(written("whole", 96), "--no-thumbnails", "--moments", "7")
    monkeypatch.setattr(scan, "_BATCH_ROWS", 50)
    monkeypatch.setattr(scan, "_FILES_AT_ONCE", 3)
    cut = report(written("cut", 13), "--no-thumbnails", "--moments", "7")
    assert len(whole["cards"]) == 7 and cut | {"out": None} == whole | {"out": None}


def test_a_timeline_keeps_one_bad_frame_of_thousands(tmp_path):
    boxes = still_boxes(4000, 2)
    boxes[1234, 1] = np.nan
    rows = track_rows("a", boxes)
    late = rows.filter((rows["frame"].to_numpy() >= 2000) | (rows["object_id"].to_numpy() == "o1"))
    found = strips(report(OutputWriter(tmp_path).add("a", late).close(), "--no-thumbnails"))
    sure = ("tracked", 0.9)
    assert found["a", "o0"] == [(None, 0)] * 200 + [sure] * 200
    assert found["a", "o1"] == [("prompted", 0.9), *[sure] * 122, ("lost", 0), *[sure] * 276]


def test_parts_may_be_ahead_of_the_table_of_videos(tmp_path):
    writer = OutputWriter(tmp_path).add("grown", doubting("grown", 30, (0, 20, 30, 0.1)), last_frame=2)
    unknown = dict.fromkeys(("first_frame", "last_frame", "width", "height"))
    writer.add("retried", doubting("retried", 30, (0, 5, 9, 0.1)), status="failed", **unknown)
    found = strips(report(writer.close()))
    assert found["grown", "o0"] == [("prompted", 1), ("tracked", 0.9), ("tracked", 0.1)]
    assert main(["render", writer.out, "retried"]) == 2


def test_timelines_stop_at_their_limit_and_the_queue_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(timelines, "MAX_TIMELINES", 3)
    monkeypatch.setattr(scan, "_BATCH_ROWS", 1)
    writer = OutputWriter(tmp_path)
    for name in "abc":
        writer.add(name, doubting(name, 60, (1, 5, 60, 0), objects=2))
    content = report(writer.close(), "--no-thumbnails")
    assert list(strips(content)) == [("a", "o0"), ("a", "o1"), ("b", "o0")]
    assert {card[0] for card in queue(content)} == set("abc")


def test_failures_are_grouped_by_cause_and_hold_no_credential(tmp_path):
    writer = OutputWriter(tmp_path).add("good", doubting("good", 5))
    for number in range(3):
        url = f"/clips/day {'abc'[number]} one.mp4"
        writer.add(f"gone{number}", url=url, error=f"cannot read {url}: no such file or folder")
    writer.add(
        "secret", error="cannot read https://me:hunter2@example.com/a.mp4?sig=hunter2: permission denied"
    )
    content = report(writer.close())
    assert content["causes"] == [[1, 2, 3], [4]]
    assert "hunter2" not in json.dumps(content)


def test_a_sweep_shows_the_chosen_variant_and_means_over_seeds(tmp_path, capsys):
    truth = track_rows("a", still_boxes(11))
    runs = [
        track_rows(
            "a", still_boxes(11) + np.array([shift, 0, 0, 0]), variant=name, seed=seed, confidence=sure
        )
        for name, seed, shift, sure in [
            ("x", 4, 2, 0.9),
            ("x", 5, 4, 0.1),
            ("y", 4, 30, 0.2),
            ("y", 5, 30, 0.9),
        ]
    ]
    out = OutputWriter(tmp_path).add("a", *runs, truth=truth).close()
    first, second = report(out), report(out, "--variant", "y")
    assert (first["variant"], first["seed"], first["videos"]["centre_error"]) == ("x", 4, [3])
    assert first["auc_by_variant"] == [["y", second["videos"]["success_auc"]]]
    assert (first["rows"]["unsure"], second["rows"]["unsure"]) == (0, 10)
    assert main(["report", out, "--variant", "z"]) == 2
    assert "no variant 'z'; it has 'x', 'y'" in capsys.readouterr().err


def test_thumbnails_show_the_object_and_then_the_whole_picture_where_it_is_lost(tmp_path):
    clip = synthetic.scene_cut(size=(640, 360))
    clip.write_video(tmp_path / "a.mp4")
    boxes = clip.truth[:, :1].copy()
    boxes[20:] = np.nan
    out = OutputWriter(tmp_path / "out").add("a", track_rows("a", boxes), url=tmp_path / "a.mp4").close()
    urls = report(out)["cards"][0]["pictures"]
    jpegs = (np.frombuffer(base64.b64decode(url.partition(",")[2]), np.uint8) for url in urls)
    sure, whole = (cv2.imdecode(jpeg, cv2.IMREAD_COLOR).astype(int) for jpeg in jpegs)
    assert (sure[..., 2] > sure[..., 0] + 60)[75:105, 105:135].mean() > 0.3 and whole.shape == (135, 240, 3)

    assert report(out, "--no-thumbnails")["cards"][0]["pictures"] == []
    (tmp_path / "a.mp4").unlink()
    assert "no such file" in report(out)["cards"][0]["problem"]


def test_a_report_never_replaces_an_input(tmp_path, capsys):
    video = tmp_path / "a.mp4"
    video.write_bytes(b"footage")
    (tmp_path / "link").symlink_to(tmp_path)
    out = OutputWriter(tmp_path / "out").add("a", url=video, error="unreadable").close()
    assert main(["report", out, "-o", str(tmp_path / "link" / "a.mp4")]) == 2
    assert video.read_bytes() == b"footage" and "must end in .html" in capsys.readouterr().err


def test_a_folder_that_is_no_output_is_refused(tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == 2
    assert "is it a run's output?" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_the_output_of_evaluate_has_a_report(tmp_path):
    synthetic.crossing(frames=5).write_truth(tmp_path / "a.csv")
    (tmp_path / "m.csv").write_text("video,truth,predictions,variant,seed\na.mp4,a.csv,a.csv,perfect,7\n")
    assert main(["evaluate", str(tmp_path / "m.csv"), "-o", str(tmp_path / "out")]) == 0
    content = report(str(tmp_path / "out"))
    assert (content["variant"], content["videos"]["overlap_50"], content["cards"]) == ("perfect", [1], [])
