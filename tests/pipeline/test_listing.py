"""Planning from listings: few requests, and the same answers as from asking about each file."""

import random
from dataclasses import replace

import pytest

from spot.jobs import Run, make_plan, make_variants
from spot.jobs.video import process_video
from spot.store import lookup, storage
from spot.store.freshness import look_at, stamp, stamp_all
from spot.store.output import Output
from spot.store.records import video_key
from spot.store.schemas import PER_VIDEO
from tests.support.runs import jobs_of, write_archive, write_csv

BUCKET = "s3://bucket"


@pytest.fixture
def fake_bucket(monkeypatch):
    """Makes `storage.list_page` list these names. Returns the size of each page that is asked for."""

    def serve(names, page_size):
        files, pages = [storage.FileInfo(f"{BUCKET}/{name}", 1, name, False) for name in sorted(names)], []

        def list_page(begin, *, after):
            rest = [file for file in files if file.url.startswith(begin) and file.url > after]
            pages.append(len(rest[:page_size]))
            return rest[:page_size], len(rest) > page_size

        monkeypatch.setattr(storage, "list_page", list_page)
        return pages

    return serve


@pytest.mark.parametrize("seed", range(20))
def test_a_listing_never_mistakes_a_file_a_folder_or_a_gap(fake_bucket, seed):
    chance = random.Random(seed)

    def names(count):
        return {
            "".join(chance.choices("ab/.-é", k=chance.randint(0, 4))) + chance.choice("ab")
            for _ in range(count)
        }

    present, wanted = names(300), names(300)
    fake_bucket(present, chance.choice([25, 60, 1000]))
    found = lookup.look_up(f"{BUCKET}/{name}" for name in wanted)
    assert found
    for url, file in found.items():
        name = url.removeprefix(f"{BUCKET}/")
        assert (file and file.version) == (name if name in present else None)
        assert file or not any(other.startswith(f"{name}/") for other in present)


@pytest.mark.parametrize(
    ("wanted", "most_pages", "least_found"),
    [
        (range(3), 0, 0),
        (range(0, 40_000, 400), 3, 0),
        ([*range(20_000, 22_000), 39_999], 3, 2000),
        ([*range(0, 20_000, 400), *range(30_000, 35_000)], 9, 4900),
    ],
)
def test_a_huge_folder_is_listed_only_where_the_manifest_is_dense(
    fake_bucket, wanted, most_pages, least_found
):
    pages = fake_bucket([f"{number:05}.mp4" for number in range(40_000)], 1000)
    assert len(lookup.look_up(f"{BUCKET}/{number:05}.mp4" for number in wanted)) >= least_found
    assert len(pages) <= most_pages


@pytest.mark.parametrize("kind", ["s3", "gcs"])
def test_a_server_lists_the_stamps_that_it_gives_for_single_files(request, kind, monkeypatch):
    bucket = request.getfixturevalue(kind)
    monkeypatch.setattr(lookup, "_FEWEST_A_PAGE", 2)
    monkeypatch.setattr(storage, "FILES_A_PAGE", 4)
    names = ["a b+c.mp4", "a%20é.mp4", "frames.csv", "frames/1.png", "x/1.csv", "x/2.csv", "x/3.csv"]
    for name in names:
        storage.write_bytes(f"{bucket.url}/{name}", name.encode())
    files = [(f"{bucket.url}/{name}", True) for name in (*names, "frames", "gone.mp4")]
    assert stamp_all(files) == {file: stamp(*file) for file in files}
    assert len(lookup.look_up(url for url, _ in files)) >= 7

    if kind == "s3":
        bucket.answers["GET"] = (403, "AccessDenied")  # Files may be asked for, but not listed.
        assert all(stamp_all(files[:7]).values())


def test_a_storage_without_versions_never_gives_a_stale_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_VERSION_FIELDS", ())
    output, keys = Output(f"memory://{tmp_path.name}"), [video_key(name) for name in "ab"]
    for data in (b"old", b"new"):
        output.write({output.private_url("records", key): data for key in keys})
        assert output.read_listed("records", output.versions("records")) == dict.fromkeys(keys, data)
        output.write_index("records")


def test_finished_videos_cost_no_requests_of_their_own_and_every_change_is_noticed(tmp_path, s3):
    def pending(run):
        s3.requests.clear()
        return sorted(job.entry.video_id for job in make_plan(jobs, run).pending)

    record, _ = process_video(jobs_of(write_archive(tmp_path, {"clip": 3}))[0], Run(str(tmp_path / "one")))
    listed = [(f"v{number}.mp4", f"v{number}.csv") for number in range(20)]
    manifest = write_csv(tmp_path / "many.csv", "video,prompts", listed).read_bytes()
    output, run = Output(f"{s3.url}/out"), Run(f"{s3.url}/out")
    output.write({f"{s3.url}/{name}": b"1" for row in listed for name in row} | {f"{s3.url}/m.csv": manifest})
    jobs = jobs_of(f"{s3.url}/m.csv")
    for job, inputs in zip(jobs, look_at([job.entry for job in jobs], {}), strict=True):
        own = replace(
            record, video_id=job.entry.video_id, progress=replace(record.progress, size=2), **vars(inputs)
        )
        parts = {output.part_url(name, job.key, 0): b"1" for name in PER_VIDEO}
        output.write(parts | {output.private_url("records", job.key): own.to_bytes()})
    output.publish(output.records().values(), run.settings)

    assert pending(run) == [] and len(s3.requests) <= 6, s3.requests
    assert len(pending(replace(run, variants=make_variants(settings={"structure": "none"})))) == 20
    output.write({f"{s3.url}/v3.mp4": b"2", f"{s3.url}/v7.csv": b"2"})
    output.write({output.private_url("records", jobs[1].key): b""})
    output.delete([output.private_url("records", jobs[2].key), output.part_url("tracks", jobs[9].key, 0)])
    assert pending(run) == ["v1", "v2", "v3", "v7", "v9"]
    output.write({f"{output.url}/_spot/records.index": b"damaged"})
    assert pending(run) == ["v1", "v2", "v3", "v7", "v9"]
