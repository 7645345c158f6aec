"""The shell blocks of the manual, run in order as a new user would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from spot import tables
from spot.annotations import read_annotations
from tests.support.browser import CHROMIUM
from tests.support.buckets import s3_bucket

pytestmark = pytest.mark.slow
REPOSITORY = Path(__file__).parents[2]
PAGES = ("labelling", "detections", "running", "correcting", "measuring", "export", "settings")


def test_every_command_works(tmp_path, monkeypatch):
    shutil.copytree(REPOSITORY / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    pages = "".join((REPOSITORY / "docs" / f"{name}.md").read_text() for name in PAGES)
    with s3_bucket() as bucket:
        monkeypatch.setenv("FSSPEC_S3_ENDPOINT_URL", bucket.options["s3"]["endpoint_url"])
        for block in re.findall(r"```sh\n(.*?)```", pages, re.DOTALL):
            if "s3://" in block:
                shutil.copytree("out/clips", "upload/clips")
                bucket.upload(Path("upload"))
            block = re.sub(r"(?m)^spot label .*", "", block)  # It waits for a person; see tests/label.
            subprocess.run(["bash", "-ec", block.replace("s3://my-bucket", bucket.url)], check=True)
        assert (
            tables.read_table(f"{bucket.url}/tracks", "tracks")["x"]
            == tables.read_table("out/many", "tracks")["x"]
        )

    assert set(tables.read_table("out/one", "tracks")["object_id"].to_pylist()) == {"left", "right"}
    assert "detected-1" in tables.read_table("out/from-detector", "tracks")["object_id"].to_pylist()
    swept = tables.read_table("out/sweep", "summary")["variant"].to_pylist()
    assert swept == ["structure=mst", "structure=star", "structure=none"]
    assert tables.read_table("out/many", "tracks")["state"].to_pylist().count("prompted") == 6
    exported = read_annotations("out/for-cvat/airshow.xml")
    assert exported.present.sum() == len(tables.read_table("out/many", "tracks")["x"].drop_null())
    for name in ("airshow.mp4", "many/report.html", "seconds.csv", "for-trackeval/airshow.txt"):
        assert Path("out", name).stat().st_size > 2000
    assert list(Path("out/dataset/images/train").glob("*.jpg"))

    (script,) = re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs/reference/python.md").read_text(), re.S
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).count("'tracked'") == 9


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
def test_the_pictures_can_be_made_again(tmp_path):
    images = REPOSITORY / "docs" / "images"
    subprocess.run([sys.executable, images / "make_images.py", tmp_path], check=True)
    for name in ("label.jpg", "render.jpg", "report.png"):
        assert cv2.imread(tmp_path / name).shape[1] == cv2.imread(images / name).shape[1]
