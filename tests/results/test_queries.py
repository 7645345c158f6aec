"""The blocks of docs/queries.md, in DuckDB and in Polars, on tracks whose answers are worked out by hand."""

import re
from pathlib import Path

import duckdb
import numpy as np
import pytest

from tests.support.outputs import OutputWriter, still_boxes, track_rows

PAGE = (Path(__file__).parents[2] / "docs" / "queries.md").read_text()
ANSWERS = {
    "failures": [("gone", "failed", "no such file")],
    "doubted": [("walk", "default", 3 / 200), ("still", "default", 0)],
    "by_subject": [("ant", "default", 10 / 21), ("bee", "default", 20 / 21 * 195 / 198)],
}


def blocks(language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("queries")
    truth = still_boxes(100, 2)
    truth[:, 0] = [(80 + 4 * frame, 85 + 3 * frame, 40, 30) for frame in range(100)]
    boxes = truth.copy()
    boxes[40:43, 0] = np.nan
    still = track_rows("still", still_boxes(10))
    writer = OutputWriter(folder / "out")
    writer.add(
        "walk",
        track_rows("walk", boxes),
        truth=track_rows("walk", truth),
        meta={"subject": "bee"},
        part_frames=30,
    )
    writer.add("still", still, truth=still, meta={"subject": "ant"})
    writer.add("gone", truth=still, error="no such file", meta={"subject": "ant"}).close()
    return folder


@pytest.mark.parametrize("name", ANSWERS)
def test_a_query_gives_the_known_answer(folder, monkeypatch, name):
    monkeypatch.chdir(folder)
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(config=offline) as database:
        rows = database.execute(blocks("sql")).execute(f"FROM {name}").fetchall()
    assert rows == [pytest.approx(row) for row in ANSWERS[name]]


def test_polars_finds_the_lost_frames(folder, monkeypatch):
    monkeypatch.chdir(folder)
    names = {}
    exec(blocks("python"), names)
    assert sorted(names["lost"].collect().rows()) == [("walk", 40), ("walk", 41), ("walk", 42)]


def test_every_query_of_the_page_has_an_answer():
    helpers = {"tracks", "videos", "video_metrics"}
    assert set(re.findall(r"CREATE VIEW (\w+)", PAGE)) == helpers | ANSWERS.keys()
