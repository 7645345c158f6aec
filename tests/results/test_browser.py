"""The report and the film in headless Chromium."""

from pathlib import Path

import numpy as np
import pytest

from pipelines.cli.main import main
from tests.support import synthetic
from tests.support.browser import CHROMIUM, chromium
from tests.support.outputs import OutputWriter, still_boxes, track_rows

pytestmark = [pytest.mark.slow, pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")]

MARKUP = '</script><script>window.ran=1</script><img src=x onerror="window.ran=1"> $content {{x}}'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_report(browser):
    """Opens an output's report offline. Any error in the page, or request by it, fails the test."""
    context, trouble = browser.new_context(offline=True), []

    def open_report(out):
        assert main(["report", out]) == 0
        page, url = context.new_page(), Path(out, "report.html").as_uri()
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda r: r.url == url or r.url.startswith("data:") or trouble.append(r.url))
        page.goto(url)
        page.wait_for_selector("#videos")
        return page

    yield open_report
    context.close()
    assert trouble == []


def listed(page):
    return page.locator("tr.video td:first-child").all_text_contents()


def test_users_text_stays_text_everywhere(tmp_path, open_report):
    names = {
        kind: f"{kind}{MARKUP}" for kind in ("video", "object", "variant", "error", "key", "value", "url")
    }
    rows = track_rows(
        names["video"], still_boxes(60), ids=[names["object"]], variant=names["variant"], confidence=0.1
    )
    meta = {names["key"]: names["value"], "__proto__": "x"}
    facts = {"status": "partial", "error": names["error"], "meta": meta, "url": names["url"]}
    page = open_report(
        OutputWriter(tmp_path / "<b>out").add(names["video"], rows, truth=rows, **facts).close()
    )
    text = page.locator("main").inner_text()
    assert all(name in text for name in names.values())
    assert page.locator("header .note").inner_text().endswith("<b>out")
    assert page.evaluate("window.ran") is None
    assert page.locator("script").count() == 2 and page.locator("img").count() == 0


def test_timelines_are_in_the_order_of_their_ids(tmp_path, open_report):
    rows = track_rows("a", still_boxes(5, 3), ids=["10", "1", "9"])
    page = open_report(OutputWriter(tmp_path).add("a", rows).close())
    assert page.locator(".timelines .name").all_inner_texts() == ["1", "9", "10"]


def test_a_sweep_shows_figures_plots_failures_moments_and_timelines(tmp_path, open_report):
    clip = synthetic.leave_and_return(size=(640, 360))
    clip.write_video(tmp_path / "a.mp4")
    near, far = (
        track_rows("a", clip.truth + np.array([x, 0, 0, 0]), variant=v, confidence=[0.3, 0.9, 0.9])
        for v, x in (("near", 2), ("far", 30))
    )
    writer = OutputWriter(tmp_path / "out")
    writer.add("a", near, far, truth=track_rows("a", clip.truth), url=tmp_path / "a.mp4")
    page = open_report(writer.add("gone", error="no such file").close())

    rows = [row.locator("td").all_inner_texts() for row in page.locator("#accuracy tr").all()[1:]]
    assert [(row[0], row[2], row[3]) for row in rows] == [("near", "1.000", "2.0"), ("far", "0.000", "30.0")]
    assert page.locator("svg[aria-label=Success] polyline").count() == 2
    steps = page.locator("svg[aria-label=Precision] polyline").evaluate_all(
        "lines => lines.map(line => [...line.points].findIndex(point => point.y < 100))"
    )
    assert steps == pytest.approx([30, 2], abs=1)
    assert page.locator("#accuracy .legend").first.inner_text().split() == ["near", "far"]
    assert "leave out 1 failed video" in page.locator("#accuracy .note").inner_text()
    assert page.locator("tr.video td:last-child").first.inner_text().startswith("\N{MINUS SIGN}0.")
    card = page.locator(".card").first
    assert card.locator("img").evaluate_all("all => all.map(img => img.naturalWidth)") == [240, 240]
    assert card.locator("code").inner_text().startswith("spot label ")

    is_gray = "(c, x) => c.getContext('2d').getImageData(x, 10, 1, 1).data[0] > 120"
    strip = page.locator("canvas").nth(2)
    assert [strip.evaluate(is_gray, frame) for frame in (10, 50, 90)] == [False, True, False]
    strip.hover()
    assert "left, confidence 0" in strip.get_attribute("title")

    page.set_viewport_size({"width": 390, "height": 800})
    place = strip.bounding_box()
    assert place["width"] > 300 and place["x"] + place["width"] <= 390
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("#failures .message").bounding_box()["width"] > 300

    page.locator("#failures button").press("Enter")
    assert page.locator("tr.video :focus").inner_text() == "gone"
    assert listed(page) == ["gone"] and "no such file" in page.locator(".detail").inner_text()
    page.get_by_text("Show all").click()
    assert listed(page) == ["a", "gone"]


def test_ten_thousand_videos_stay_small_and_can_be_sorted_and_searched(tmp_path, open_report):
    writer, rng = OutputWriter(tmp_path, review=False), np.random.default_rng(0)
    for number in range(10_000):
        confidence = rng.uniform(0.45 if number != 777 else 0, 1, (100, 3))
        name = f"clip{number}"
        writer.add(
            name,
            track_rows(name, still_boxes(100, 3), confidence=confidence),
            meta={"site": f"s{number % 100}"},
        )
    page = open_report(writer.close())
    assert (tmp_path / "report.html").stat().st_size < 2_500_000
    assert page.locator("*").count() < 2000
    assert listed(page)[0] == "clip777"
    page.get_by_role("button", name="Video", exact=True).click()
    assert listed(page)[:12] == [f"clip{number}" for number in range(12)]
    page.get_by_role("button", name="Next").click()
    assert listed(page)[0] == "clip25" and page.locator(":focus").inner_text() == "Next"
    assert (
        page.locator("section").first.get_attribute("id") == "trust" and not page.locator("#accuracy").count()
    )
    page.get_by_label("Filter").fill("SITE=s42")
    assert listed(page)[:2] == ["clip42", "clip142"] and page.get_by_text("of 100").count() == 1
    page.get_by_role("button", name="clip142", exact=True).last.click()
    assert page.locator("canvas").count() == 3


def test_a_run_in_which_every_video_failed_has_a_report(tmp_path, open_report):
    page = open_report(OutputWriter(tmp_path).add("a", error="no such file").close())
    assert "1 failed" in page.locator(".tiles").inner_text()
    assert not {"NaN", "null", "undefined"} & set(page.locator("main").inner_text().split())


def test_a_browser_plays_the_film(tmp_path, browser):
    clip = synthetic.crossing(frames=25, size=(640, 360))
    clip.write_video(tmp_path / "a.mp4")
    out = OutputWriter(tmp_path / "out").add("a", track_rows("a", clip.truth), url=tmp_path / "a.mp4").close()
    assert main(["render", out, "a", "-o", str(tmp_path / "film.mp4")]) == 0
    (tmp_path / "film.html").write_text('<video src="film.mp4" muted autoplay></video>')
    page = browser.new_page()
    page.goto((tmp_path / "film.html").as_uri())
    page.wait_for_function("document.querySelector('video').ended")
    assert page.locator("video").evaluate("v => [v.videoWidth, v.duration]") == pytest.approx(
        [640, 1], abs=0.01
    )
