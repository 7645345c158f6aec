"""The whole job in headless Chromium, with mouse and keys."""

import csv
import re
import shlex
from urllib.parse import urlencode

import numpy as np
import pytest

from pipelines.cli.main import main
from spot.annotations import read_annotations
from spot.tables import read_table
from tests.support import synthetic
from tests.support.browser import CHROMIUM, chromium
from tests.support.labelling import LabelPage, label_server
from tests.support.runs import video_bytes, write_boxes

pytestmark = [pytest.mark.slow, pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")]

SIZE = (640, 360)
MARKUP = "<img src=x onerror=window.ran=1>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def saved(path):
    return read_annotations(str(path)).by_frame()


def near(box):
    return pytest.approx(tuple(box), abs=1)


def shown_box(tab):
    return [float(side) for side in tab.text("#row").splitlines()[1].split(",")]


def test_from_bare_videos_to_a_run_that_agrees(tmp_path, browser, monkeypatch):
    clip, prompts = synthetic.scene_cut(frames=150, size=SIZE), tmp_path / "clips/a.prompts.csv"
    prompts.parent.mkdir()
    clip.write_video(tmp_path / "clips/a.mp4")
    (tmp_path / "clips/b.mp4").write_text("not a video")
    with label_server("clips", cwd=tmp_path) as server:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{32}/", server.address)
        tab = LabelPage(browser, server.address, SIZE)
        tab.shows(0)
        assert tab.text("#videos").split("\n") == ["a", "no boxes yet", "b", "no boxes yet"]
        assert tab.page.is_hidden("#command") and tab.page.is_disabled("text=Next place")
        for box in clip.truth[0, :2]:
            tab.draw(box)
        tab.press("F2")
        tab.type(MARKUP)
        tab.press("Tab")
        tab.type("jet")
        tab.press("Enter")
        tab.settle()
        assert saved(prompts) == {0: {"1": near(clip.truth[0, 0]), MARKUP: near(clip.truth[0, 1])}}
        assert read_annotations(str(prompts)).labels == (None, "jet")
        tab.press("v", "v", "f", "f", "d")
        tab.shows(21)
        assert shown_box(tab) == pytest.approx(clip.truth[21, 1], abs=5)

        tab.press("g")
        tab.says("#now + figcaption", "Now")
        frame, name = int(tab.page.input_value("#frame")), tab.page.input_value("#name")
        tab.shows(frame)
        assert int(tab.text("#sure + figcaption").split()[-1]) < 30 <= frame
        tab.shows_last_sure_view()
        tab.go_to(125)
        tab.press("Shift+N")
        tab.draw(true_box := clip.truth[125, ["1", MARKUP].index(name)])
        tab.press("v")
        tab.shows(135)
        tab.press("k")
        tab.says("#row", "Your box")
        tab.settle()
        before = saved(prompts)
        assert before[125] == {name: near(true_box)} and list(before[135]) == [name]

        tab.press("PageDown")
        tab.says("#hint", "not a video")
        tab.says("#videos", "cannot be opened")
        assert tab.page.evaluate("window.ran") is None and tab.trouble == []
        server.kill()
        server.wait()

    with label_server("clips", "--video", "a", "--object", name, "--frame", 130, cwd=tmp_path) as server:
        tab = LabelPage(browser, server.address, SIZE)
        tab.shows(130)
        tab.settle()
        assert saved(prompts) == before and tab.text("#lanes").split("\n") == ["1", MARKUP]
        monkeypatch.chdir(tmp_path)
        assert main(shlex.split(tab.text("#command"))[1:]) == 0
        rows = {
            row["frame"]: row
            for row in read_table("clips/out", "tracks").to_pylist()
            if row["object_id"] == name
        }
        for frame in (5, 20, 130, 145):
            tab.go_to(frame)
            sides = [rows[frame][side] for side in ("x", "y", "width", "height")]
            assert shown_box(tab) == pytest.approx(sides, abs=0.051)
        places = len(read_table("clips/out", "review"))
        assert tab.text("#places").lower() == (f"{places} to see" if places else "")

        best = read_table("clips/out", "review").to_pylist()[0]
        place = urlencode({"video": "a", "object": best["object_id"], "frame": best["frame"]})
        card = LabelPage(browser, f"{server.address.partition('#')[0]}#{place}", SIZE)
        card.says("#sure + figcaption", f"frame {best['sure_frame']}")
        card.page.fill("#filter", "none such")
        card.press("Escape")
        assert card.text("#videos").split("\n")[0] == "a"
        assert tab.trouble == card.trouble == []
    tab.says("#problems", "not running any more")


def test_each_edit_and_its_undoing_and_a_second_tab(tmp_path, browser):
    (tmp_path / "a.mp4").write_bytes(video_bytes(30))
    prompts = write_boxes(tmp_path / "a.prompts.csv", [(0, "a", (10, 20, 20, 20))])

    def after(*keys):
        tab.press(*keys)
        tab.settle()
        return saved(prompts)

    with label_server(tmp_path / "a.mp4") as server:
        tab = LabelPage(browser, server.address, (96, 64))
        tab.shows(0)
        tab.drag((20, 30), (23, 32))
        assert after() == {0: {"a": near((13, 22, 20, 20))}}
        tab.drag((33, 42), (38, 50))
        resized = after()
        assert resized == {0: {"a": near((13, 22, 25, 28))}}
        tab.press("v")
        tab.shows(10)
        assert after("o") == resized | {10: {"a": None}}
        assert after("Control+z") == resized
        assert after("Control+Shift+Z", "e") == resized | {10: {"a": None}}
        tab.shows(0)
        tab.press("r")
        tab.shows(10)
        assert after("o") == resized
        tab.press("Delete")
        tab.says("#hint", "Drag a tight box")
        assert after("Control+z") == resized

        tab.page.mouse.move(*tab.on_screen(70, 30))
        tab.page.mouse.wheel(0, -150)
        tab.page.wait_for_selector("button:enabled:has-text('Fit')")
        tab.drag((70, 30), (60, 30), button="right")
        tab.drag((60, 30), (80, 50))
        side = 20 / np.exp(150 / 500)
        assert after("0")[10] == {"2": near((70, 30, side, side))}
        tab.press("F2")
        tab.type("A")
        tab.press("Enter")
        tab.says("#message", "too like")
        assert tab.text("#lanes").split() == ["a", "2"]

        tab.press("m")
        tab.drag((10, 10), (40, 50))
        tab.type("2")
        tab.press("Enter")
        tab.says("#scale", "pixels a unit")
        (row,) = csv.DictReader((tmp_path / "manifest.csv").read_text().splitlines())
        assert float(row["pixels_per_unit"]) == pytest.approx(25, abs=0.2)

        tab.press("Home", "Space")
        tab.shows(29)
        ruler = tab.page.locator("#ruler canvas")
        ruler.click(position={"x": ruler.bounding_box()["width"] * 15.5 / 30, "y": 9})
        tab.shows(15)

        other = LabelPage(browser, server.address, (96, 64))
        other.shows(0)
        other.page.route(re.compile(r"videos/0\?version"), lambda route: None, times=1)
        other.page.wait_for_event("request", lambda request: "version" in request.url)
        mine = after("ArrowDown", "k")
        other.draw((60, 10, 20, 20))
        other.says("#message", "was not saved")
        assert saved(prompts) == mine and 15 in mine

        with prompts.open("a") as file:
            file.write("3,typed,50,5,20,20\n")
        tab.says("#lanes", "typed")
        assert tab.trouble == other.trouble == []
