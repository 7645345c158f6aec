"""What `spot run` does when its inputs have changed for the worse, or only seem to be the same."""

import os
import re
import shutil

import cv2
import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from spot.store import storage
from spot.store.output import Output
from tests.support.runs import (
    BOXES,
    TABLES,
    process,
    rows,
    true_boxes,
    video_bytes,
    videos,
    write_archive,
    write_boxes,
    write_csv,
)
from tests.support.videos import FAST_START, cut, picture, write_video


def add_prompt(line):
    def change(folder):
        with (folder / "clip-prompts.csv").open("ab") as file:
            file.write(line)

    return change


MISTAKES = {
    "typo": (add_prompt(b"20,a,8O,14,20,20\n"), "line 4"),
    "outside": (add_prompt(b"20,a,900,14,20,20\n"), "lies outside"),
    "not UTF-8": (add_prompt(b"20,caf\xe9\x81,28,14,20,20\n"), "clip-prompts.csv"),
    "past the end": (
        lambda folder: write_boxes(
            folder / "clip-prompts.csv", [(0, "a", BOXES["a"]), (99, "b", BOXES["b"])]
        ),
        "past the end",
    ),
    "emptied": (lambda folder: (folder / "clip-prompts.csv").write_text(""), "clip-prompts.csv"),
    "copy without index": (lambda folder: cut(write_video(folder / "clip.mp4", 40)), "no readable index"),
    "half a copy": (lambda folder: cut(write_video(folder / "clip.mp4", 40, muxer=FAST_START)), "cut short"),
    "shorter": (lambda folder: write_video(folder / "clip.mp4", 25), "25 frames where 40 were tracked"),
    "most of a longer copy": (
        lambda folder: cut(write_video(folder / "clip.mp4", 120, muxer=FAST_START)),
        "cut short",
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
@pytest.mark.slow
def test_a_mistake_costs_no_finished_track_and_is_named(tmp_path, manifest, out, spot, capsys, name):
    mistake, words = MISTAKES[name]
    call = ("run", manifest, "--checkpoint-frames", 10, "-o")
    assert spot(*call, out) == 0
    before = {table: rows(out, table) for table in ("tracks", "configurations")}
    (score,) = rows(out, "video_metrics")
    mistake(tmp_path)
    for _ in range(2):
        assert spot(*call, out) == 1
        assert {table: rows(out, table) for table in before} == before
        assert words in capsys.readouterr().out
    assert videos(out)["clip"]["error"].endswith("its earlier tracks are kept")
    assert rows(out, "video_metrics")[0]["success_auc"] == score["success_auc"]
    assert spot("export", out, "--format", "mot", "-o", tmp_path / "mot") == 1
    assert len((tmp_path / "mot/clip.txt").read_text().splitlines()) > 70

    write_archive(tmp_path, {"clip": 40})
    write_boxes(tmp_path / "clip-prompts.csv", true_boxes([0, 20]))
    assert spot(*call, out) == spot(*call, tmp_path / "fresh") == 0
    assert all(rows(out, table) == rows(tmp_path / "fresh", table) for table in TABLES)
    assert not storage.list_files(f"{out}/_spot/staged", recursive=True)


def test_a_mistake_in_a_new_object_holds_up_no_other_correction(tmp_path, manifest, out, spot):
    spot("run", manifest, "-o", out)
    write_boxes(tmp_path / "clip-prompts.csv", [*true_boxes([0, 20]), (5, "c", (900, 1, 5, 5))])
    assert spot("run", manifest, "-o", out) == 1
    assert [row["frame"] for row in rows(out) if row["state"] == "prompted"] == [0, 0, 20, 20]


def test_a_damaged_video_replaces_tracks_that_were_deleted(tmp_path, manifest, out, spot):
    spot("run", manifest, "-o", out)
    MISTAKES["half a copy"][0](tmp_path)
    shutil.rmtree(next(out.glob("tracks/clip-*")))
    assert spot("run", manifest, "-o", out) == 1
    assert 0 < len(rows(out)) == 2 * videos(out)["clip"]["frames"] < 80


def test_half_a_folder_of_images_replaces_nothing_until_its_tracks_are_deleted(tmp_path, out, spot, capsys):
    (tmp_path / "clip").mkdir()
    for number in range(12):
        cv2.imwrite(str(tmp_path / f"clip/{number}.png"), picture(number))
    write_boxes(tmp_path / "boxes.csv", true_boxes([0]))
    call = ("run", write_csv(tmp_path / "manifest.csv", "video,prompts", [("clip", "boxes.csv")]), "-o", out)
    assert spot(*call) == 0
    before = rows(out)
    for number in range(1, 12, 2):
        (tmp_path / f"clip/{number}.png").unlink()
    assert (spot(*call), rows(out)) == (1, before)
    shutil.rmtree(out / re.search(r"delete (\S+)", capsys.readouterr().out)[1])
    assert (spot(*call), len(rows(out))) == (0, 12)


def test_a_shorter_segment_is_seen_although_the_recording_has_grown(tmp_path, manifest, out, spot):
    def run(*lengths):
        for number, length in enumerate(lengths):
            (tmp_path / f"{number}.mp4").write_bytes(video_bytes(length))
        listed = [("gate", number, f"{number}.mp4", "clip-prompts.csv") for number in range(len(lengths))]
        status = spot("run", write_csv(manifest, "video_id,segment,video,prompts", listed), "-o", out)
        return status, videos(out)["gate"]["frames"]

    assert run(15, 15) == (0, 30)
    assert run(15, 10, 15) == (1, 30)
    assert run(15, 15, 15) == (0, 45)
    assert run(15) == (0, 15)


@pytest.mark.parametrize("on_disk", [True, False], ids=["disk", "as in a bucket"])
def test_every_reader_reads_a_video_that_now_has_fewer_parts(tmp_path, manifest, out, monkeypatch, on_disk):
    def output(*arguments):
        opened = Output(*arguments)
        opened.is_local = on_disk
        return opened

    monkeypatch.setattr("spot.jobs.settings.Output", output)
    process(manifest, out, checkpoint_frames=10)
    write_boxes(tmp_path / "clip-prompts.csv", true_boxes([0, 20]))
    process(manifest, out)
    assert len(list(out.glob("tracks/*/part-*"))) == (1 if on_disk else 4)
    for name, count in (("tracks", 80), ("configurations", 40)):
        pattern = f"{out}/{name}/**/*.parquet"
        readers = (duckdb.read_parquet(pattern), pl.read_parquet(pattern), pq.read_table(out / name))
        assert [table.shape[0] for table in readers] == [count] * 3


@pytest.mark.parametrize("first_is_gone", [False, True])
def test_another_video_of_the_same_id_and_size_replaces_nothing(tmp_path, out, spot, capsys, first_is_gone):
    def camera(name, first, time):
        (folder := tmp_path / name).mkdir()
        pictures = [picture(first + number) for number in range(10)]
        os.utime(write_video(folder / "clip.y4m", pictures, codec="rawvideo"), (time, time))
        write_boxes(folder / "boxes.csv", true_boxes([0]))
        return write_csv(folder / "manifest.csv", "video,prompts", [("clip.y4m", "boxes.csv")])

    north, south = camera("north", 0, 1), camera("south", 50, 1 + first_is_gone)
    assert spot("run", north, "-o", out) == 0
    before = rows(out)
    if first_is_gone:
        shutil.rmtree(north.parent)
    assert spot("run", south, "-o", out) == 2
    assert "north/clip.y4m under the video_id 'clip'" in capsys.readouterr().err
    assert rows(out) == before
    assert spot("run", south, "-o", out, "--prune") == spot("run", south, "-o", tmp_path / "fresh") == 0
    assert rows(out) == rows(tmp_path / "fresh") != before


def test_a_side_file_that_is_added_edited_or_removed_changes_the_scores(tmp_path, manifest, out, spot):
    lines = (f"{9 + frame},15,20,20\n" for frame in range(40))
    (tmp_path / "groundtruth.txt").write_text("".join(lines))
    write_csv(manifest, "video,truth,format", [("clip.mp4", "groundtruth.txt", "got10k")])
    absence = tmp_path / "absence.label"

    def scored():
        assert spot("run", manifest, "-o", out) == 0
        return rows(out, "video_metrics")[0]["boxes"]

    assert scored() == 39
    for absent in (10, 25):
        absence.write_text("0\n" * (40 - absent) + "1\n" * absent)
        assert scored() == 39 - absent
    absence.unlink()
    assert scored() == 39
    (tmp_path / "groundtruth.txt").unlink()
    assert scored() == 39


@pytest.mark.parametrize("prompts", [[0], [9], [0, 9]], ids=["first frame", "first box", "correction"])
def test_a_prompt_on_an_undecodable_frame_still_finds_its_object(tmp_path, out, spot, prompts):
    (tmp_path / "clip").mkdir()
    for number in range(30):
        cv2.imwrite(str(tmp_path / f"clip/{number}.png"), picture(number))
    (tmp_path / f"clip/{prompts[-1]}.png").write_bytes(b"rubbish")
    write_boxes(tmp_path / "boxes.csv", true_boxes(prompts))
    manifest = write_csv(tmp_path / "manifest.csv", "video,prompts", [("clip", "boxes.csv")])
    assert spot("run", manifest, "-o", out) == 1

    found = {(row["frame"], row["object_id"]): row for row in rows(out)}
    for frame, name, (x, y, width, height) in true_boxes(range(prompts[-1] + 2, 30)):
        row = found[frame, name]
        assert row["state"] == "tracked"
        centre = (row["x"] + row["width"] / 2, row["y"] + row["height"] / 2)
        np.testing.assert_allclose(centre, (x + width / 2, y + height / 2), atol=4)
    assert found[prompts[-1], "a"]["state"] == "prompted"
    assert f"frame {prompts[-1]} cannot be decoded, so its prompts" in videos(out)["clip"]["error"]
