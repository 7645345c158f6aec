"""The manual's links lead somewhere, and its reference names every setting, format and column."""

import re
from pathlib import Path

import pytest

from spot import Config
from spot.annotations.formats import FORMATS
from spot.manifest import COLUMNS, SCALES
from spot.metrics import video_table
from spot.store import schemas

REPOSITORY = Path(__file__).parents[2]
PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]
TABLES = (schemas.TRACKS, schemas.CONFIGURATIONS, schemas.VIDEOS, schemas.REVIEW)
NAMES = {
    "settings.md": Config().as_dict(),
    "reference/inputs.md": {*COLUMNS, *SCALES, *FORMATS, *sum(FORMATS.values(), ())} - {"native"},
    "reference/tables.md": [name for table in TABLES for name in table.names],
    "reference/metrics.md": set(video_table([]).column_names)
    - set(schemas.TRACKS.names + schemas.VIDEOS.names),
}


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or anchor in anchors(target), (page, path, anchor)


def test_every_page_that_the_code_names_is_there():
    for folder in ("spot", "transforms", "pipelines", "training", "benchmarks", "examples", "tests"):
        for source in (REPOSITORY / folder).rglob("*.py"):
            for path in re.findall(r"docs/[\w/-]+\.md", source.read_text()):
                assert (REPOSITORY / path).exists(), (source, path)


@pytest.mark.parametrize("page", NAMES)
def test_the_reference_is_complete(page):
    code = " ".join(re.findall(r"`([^`\n]+)`", (REPOSITORY / "docs" / page).read_text()))
    assert not set(NAMES[page]) - set(re.findall(r"[\w-]+", code))
