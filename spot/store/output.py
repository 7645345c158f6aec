"""A run's output: where each of its files lies, and the only code that reads and writes them.

OUT/tracks/<video>/part-00000.parquet   also configurations: written while a video is tracked
OUT/videos/videos.parquet               also the metrics and the summary: one file each
OUT/_spot/                              what lets a run carry on, as `spot.store` lists it
"""

import difflib
import json
import os
import re
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from spot.errors import InputError, SpotError, UsageError
from spot.store import storage
from spot.store.claim import Claim, SupersededError
from spot.store.records import KEY_PATTERN, Record
from spot.store.request import Request, in_words, same_request
from spot.store.results import CHECKSUM_KEY, Results, Settings, checksums
from spot.store.schemas import FORMAT_KEY, FORMAT_VERSION, PER_VIDEO, WHOLE_TABLES

PRIVATE_FOLDER = "_spot"
# Where the new parts of each table wait, while a video's old ones are still the best that it has.
STAGED = {name: f"{PRIVATE_FOLDER}/staged/{name}" for name in PER_VIDEO}

_SCHEMA_FILE = "schema.parquet"
_SUFFIXES = {"records": "json", "checkpoints": "npz", "prompts": "csv", "findings": "json"}
_INDEX = pa.schema([("key", pa.string()), ("version", pa.string()), ("data", pa.large_binary())])
_MILESTONE = re.compile(rf"/({KEY_PATTERN})/[0-9a-f]+\.npz$")
_PART = re.compile(rf"/({KEY_PATTERN})/part-(\d+)\.parquet$")


class UnusableOutputError(UsageError, storage.OutputError):
    """The output holds other results or cannot be written, and nothing has run."""


class Part(NamedTuple):
    """A file of `tracks` or `configurations`. `key` is the video's `video_key`."""

    key: str
    number: int
    size: int
    url: str


class Output:
    """The folder or URL `out`. With a `claim`, every write fails once a newer run has taken over."""

    def __init__(self, out: str | os.PathLike, claim: Claim | None = None) -> None:
        self.name, self.url = storage.redact(os.fspath(out)), storage.absolute(out)
        self.is_local, self.claim = storage.is_local(self.url), claim

    # Whose it is

    def check(self, request: Request, *, overwrite: bool = False) -> Request | None:
        """The request as the output first stored it, if it has one. Writes nothing.

        Raises:
            UnusableOutputError: it holds files that are not ours, or other results and not `overwrite`.
        """
        with _usable():
            stored = self._stored_request()
            if stored and not (overwrite or same_request(stored, request)):
                raise UnusableOutputError(
                    f"{self.url} holds results for other settings ({in_words(stored)}); "
                    "choose another output, or replace them with --overwrite"
                )
            for url in () if stored else map(self._table_url, WHOLE_TABLES):
                if storage.exists(url) and FORMAT_KEY not in _metadata(url):
                    raise UnusableOutputError(f"{url} was not written by spot; choose another output")
        return stored

    def take(self, request: Request, *, overwrite: bool = False, listed: Container[str] = ()) -> Request:
        """Claim all of the output, and `require` the request. `overwrite` first removes all results."""
        self.check(request, overwrite=overwrite)  # A mistyped command must not stop a run.
        with _usable():
            self.claim = Claim.take(self._private("scratch"))
            if overwrite and self._stored_request():
                self.write_results(Results(), {})
                self.remove(self.video_files(), listed)
                self.write_index("records")
                self._store_request(request)
            return self.require(request)

    def require(self, request: Request) -> Request:
        """Make sure that the results are those of `request`. Returns it as the output first stored it."""
        return self.check(request) or self._store_request(request)

    @contextmanager
    def claiming(self, scope: str) -> Iterator[None]:
        """Claim one video or the tables for a while, unless all of the output is claimed already."""
        if self.claim:
            yield
            return
        self.claim = Claim.take(self._private("scratch"), scope)
        try:
            yield
        finally:
            self.release()

    def release(self) -> None:
        """End the claim. One that is left behind hinders nobody."""
        claim, self.claim = self.claim, None
        if claim:
            with suppress(SpotError):
                claim.release()

    def _stored_request(self) -> Request | None:
        url = self._private("run.json")
        try:
            return json.loads(storage.read_bytes(url))["request"] if storage.exists(url) else None
        except (json.JSONDecodeError, KeyError):
            raise UnusableOutputError(f"{url} is damaged; choose another output") from None

    def _store_request(self, request: Request) -> Request:
        text = json.dumps({"format_version": FORMAT_VERSION, "request": request}, indent=1)
        self.write({self._private("run.json"): text.encode()})
        return request

    # Each video's files

    def private_url(self, kind: str, key: str) -> str:
        """A video's file among the `records`, `checkpoints`, `prompts` or `findings`."""
        return self._private(kind, f"{key}.{_SUFFIXES[kind]}")

    def read_private(self, kind: str, key: str) -> bytes | None:
        """That file's bytes, if it is there."""
        with suppress(storage.MissingFileError):
            return storage.read_bytes(self.private_url(kind, key))
        return None

    def record(self, key: str) -> Record | None:
        """The record of the video with this `video_key`."""
        return Record.from_bytes(self.read_private("records", key))

    def records(self, keys: Iterable[str] | None = None) -> dict[str, Record]:
        """The records that are there, by key: all, or those of `keys`."""
        if keys is None:
            return self.listed_records(self.versions("records"))
        return _by_key(storage.map_requests(self.record, keys, local=self.is_local))

    def listed_records(self, versions: Mapping[str, str]) -> dict[str, Record]:
        """The same for some of the `versions`, with far fewer requests."""
        return _by_key(map(Record.from_bytes, self.read_listed("records", versions).values()))

    def read_listed(self, kind: str, versions: Mapping[str, str]) -> dict[str, bytes | None]:
        """The files with these `versions`. Those that are unchanged since `write_index` come from there."""
        files: dict[str, bytes | None] = {}
        if len(versions) > 1 and self._has_index:
            with suppress(InputError):  # It is missing or damaged, and only ever saves time.
                rows = read_parquet(self._index_url(kind)).to_pylist()
                files = {
                    row["key"]: row["data"] for row in rows if versions.get(row["key"]) == row["version"]
                }
        rest = [key for key in versions if key not in files]
        read = storage.map_requests(partial(self.read_private, kind), rest, local=self.is_local)
        return files | dict(zip(rest, read, strict=True))

    def write_index(self, kind: str) -> None:
        """On S3 or GCS, copy all the `records` or `findings` into one file, each with its version."""
        if self._has_index:
            versions = self.versions(kind)  # First, so that no copy is older than its version.
            files = self.read_listed(kind, versions)
            rows = [{"key": key, "version": versions[key], "data": files[key]} for key in versions]
            self.write({self._index_url(kind): pa.Table.from_pylist(rows, _INDEX)})

    def milestone_url(self, key: str, name: str) -> str:
        return self._private("milestones", key, f"{name}.npz")

    def milestones(self, key: str | None = None) -> dict[str, str]:
        """The URL of each milestone, with its video's key: all, or one video's."""
        urls = storage.list_files(self._private("milestones", key or "").rstrip("/"), recursive=not key)
        return {url: match[1] for url in urls if (match := _MILESTONE.search(url))}

    def part_url(self, name: str, key: str, number: int) -> str:
        """A file of `tracks` or `configurations`, or of their folders in `STAGED`."""
        return storage.join(self.url, name, key, f"part-{number:05d}.parquet")

    def parts(self, name: str, key: str | None = None) -> list[Part]:
        """The parts that are there, in order: all, or one video's. Files that are not ours are left out."""
        folder = storage.join(self.url, name, key or "").rstrip("/")
        files = storage.list_info(folder, recursive=not key, names_begin="part-" if key else "")
        named = ((_PART.search(file.url), file) for file in files)
        found = (Part(match[1], int(match[2]), file.size, file.url) for match, file in named if match)
        return sorted(part for part in found if part.url == self.part_url(name, part.key, part.number))

    def read_parts(
        self, name: str, key: str | None = None, columns: Sequence[str] | None = None
    ) -> Iterator[pa.Table]:
        """The rows of `parts`, a file at a time."""
        return (read_parquet(part.url, columns) for part in self.parts(name, key))

    def write(self, files: Mapping[str, bytes | Path | pa.Table]) -> int:
        """Write each of these files whole, a table as Parquet and a path as a copy. Returns their size."""
        data = {url: _to_parquet(each) if isinstance(each, pa.Table) else each for url, each in files.items()}
        if self.claim:
            self.claim.write(data)
        else:
            for url in data:
                storage.write_bytes(url, data[url])
        return sum(each.stat().st_size if isinstance(each, Path) else len(each) for each in data.values())

    def delete(self, urls: Iterable[str]) -> None:
        """Remove some of the output's files."""
        storage.map_requests(self.claim.delete if self.claim else storage.delete, urls, local=self.is_local)

    def discard(self, urls: Iterable[str]) -> None:
        """Remove files of videos whose names a newer run may use again.

        In a bucket they are only emptied, because no claim can hold back a deletion there.
        """

        def empty(url: str) -> None:
            is_part = url.endswith(".parquet")
            self.write({url: PER_VIDEO[url.split("/")[-3]].empty_table() if is_part else b""})

        if self.is_local:
            self.delete(urls)
        else:
            storage.map_requests(empty, urls, local=False)

    def remove(self, files: Mapping[str, str], listed: Container[str]) -> None:
        """Remove some of `video_files`. The videos whose keys are `listed` are about to be tracked again."""
        self.discard(url for url, key in files.items() if key in listed)
        self.delete(url for url, key in files.items() if key not in listed)

    def video_files(self) -> dict[str, str]:
        """The URL of every record, checkpoint, milestone and part, in that order, with its video's key."""
        kinds, folders = ("records", "checkpoints"), (*PER_VIDEO, *STAGED.values())
        private = {self.private_url(kind, key): key for kind in kinds for key in self.versions(kind)}
        private |= self.milestones()
        return private | {part.url: part.key for folder in folders for part in self.parts(folder)}

    def versions(self, kind: str) -> dict[str, str]:
        """The stamp of each of the `records`, `checkpoints` or `findings`, by key."""
        name = re.compile(rf"/({KEY_PATTERN})\.{_SUFFIXES[kind]}$")
        files = storage.list_info(self._private(kind))
        return {match[1]: file.stamp for file in files if (match := name.search(file.url))}

    @property
    def _has_index(self) -> bool:
        """Other storages may tell no version, or only the second, so a stale copy could pass for the file."""
        return bool(storage.bucket_of(self._private()))

    def _index_url(self, kind: str) -> str:
        return self._private(f"{kind}.index")

    def _private(self, *names: str) -> str:
        return storage.join(self.url, PRIVATE_FOLDER, *names)

    # The tables of the whole run

    def write_tables(self, tables: dict[str, pa.Table]) -> None:
        """Replace these tables in order. `tracks` and `configurations` get a file with just their schema."""
        schemas = {name: schema.empty_table() for name, schema in PER_VIDEO.items()}
        with self.claiming("tables"):
            self.delete(storage.join(self.url, name, _SCHEMA_FILE) for name in PER_VIDEO)  # Version 0.1's.
            self.write_index("records")
            for name, table in (schemas | tables).items():
                self.write({self._table_url(name): table})

    def write_results(self, results: Results, settings: Settings) -> None:
        """Replace `videos`, the two tables of metrics and `summary`."""
        self.write_tables(results.tables(settings, self._stored_request()))

    def publish(self, records: Collection[Record], settings: Settings) -> None:
        """Make the tables speak of exactly these records. Tables that already do are left alone."""
        if not self.has_published(records):
            self.write_results(Results(records), settings)

    def has_published(self, records: Collection[Record], sources: Collection[str] = ()) -> bool:
        """Whether the tables speak of exactly these records, or do so for the manifests in `sources`."""
        written = json.loads(_metadata(self._table_url("videos")).get(CHECKSUM_KEY, "null"))
        due = checksums(records)
        if written is None or not all(map(storage.exists, map(self._table_url, (*WHOLE_TABLES, *PER_VIDEO)))):
            return False
        return all(written.get(source, 0) == due[source] for source in sources or {*written, *due})

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        """A table that is one file."""
        try:
            return read_parquet(self._table_url(name), columns)
        except storage.MissingFileError:
            raise UsageError(f"{self.name} has no table {name!r}; is it a run's output?") from None

    @cached_property
    def videos(self) -> pa.Table:
        return self.table("videos")

    @cached_property
    def summary(self) -> pa.Table:
        return self.table("summary")

    def video(self, video_id: str) -> dict[str, Any]:
        """One row of `videos`."""
        ids = self.videos["video_id"].to_pylist()
        return self.videos.slice(ids.index(one_of("video", video_id, ids)), 1).to_pylist()[0]

    def variant(self, name: str | None) -> str:
        """`name`, checked; by default the run's first variant."""
        names = self.summary["variant"].to_pylist()
        return names[0] if name is None else one_of("variant", name, names)

    def settings(self, variant: str, tracker: str | None = None) -> dict[str, str]:
        """A variant's settings as `--set` takes them, with its first seed: one tracker's, or those of all."""
        row = self._summary_row(variant)
        own = (each for each in row.get("trackers") or () if each["tracker"] == tracker)
        return dict(next(own, row)["settings"])

    def seed(self, variant: str, seed: int | None = None) -> int:
        """`seed`, checked; by default the variant's first."""
        first = int(self.settings(variant).get("seed", 0))
        seeds = range(first, first + self._summary_row(variant)["seeds"])
        return first if seed is None else int(one_of("seed", str(seed), [str(each) for each in seeds]))

    def refuse_to_replace_input(self, target: str, another: str | None = None) -> None:
        """Raises if writing to `target` would destroy a file that the run read, or `another` input."""
        if _real(target) in self._inputs or (another and _real(target) == _real(another)):
            raise InputError(f"{storage.redact(target)} is an input, and would be lost; choose another -o")

    @cached_property
    def _inputs(self) -> set[str]:
        segments = pc.list_flatten(self.videos["segments"])
        names = {"video", "prompts", "truth", "detections"} & {field.name for field in segments.type}
        columns = (pc.struct_field(segments, name).unique() for name in names)
        return {_real(url) for column in columns for url in column.to_pylist() if url}

    def _summary_row(self, variant: str) -> dict[str, Any]:
        return self.summary.slice(self.summary["variant"].to_pylist().index(variant), 1).to_pylist()[0]

    def _table_url(self, name: str) -> str:
        # Spark reads a folder's own files and skips its subfolders, so a table of parts must have none.
        file = f"schema/{_SCHEMA_FILE}" if name in PER_VIDEO else f"{name}.parquet"
        return storage.join(self.url, name, file)


def read_parquet(url: str, columns: Sequence[str] | None = None) -> pa.Table:
    """One Parquet file of ours."""
    try:
        file = pq.ParquetFile(pa.BufferReader(storage.read_bytes(url)))
        version = int((file.metadata.metadata or {}).get(FORMAT_KEY, FORMAT_VERSION))
        if version > FORMAT_VERSION:
            raise UsageError(f"{storage.redact(url)} has format {version}; upgrade spot-tracker to read it")
        return file.read(columns, use_threads=False)
    except pa.ArrowInvalid as error:
        raise InputError(f"{storage.redact(url)} is damaged: {error}") from None


def of_run(table: pa.Table, variant: str, seed: int) -> pa.Table:
    """The rows of one variant and seed."""
    chosen = pc.and_(pc.equal(table["variant"], variant), pc.equal(table["seed"], seed))
    return table if pc.all(chosen).as_py() else table.filter(chosen)


def one_of(kind: str, name: str, known: Sequence[str], owner: str = "the run") -> str:
    """`name` if the run has it, and otherwise an error that offers the nearest."""
    if name in known:
        return name
    near = known if len(known) <= 8 else difflib.get_close_matches(name, known, n=3, cutoff=0)
    others = f" and {len(known) - len(near)} more" if len(near) < len(known) else ""
    raise UsageError(f"{owner} has no {kind} {name!r}; it has {', '.join(map(repr, near))}{others}")


def require_suffix(target: str, kind: str, *suffixes: str) -> None:
    """Keeps a mistyped -o from replacing a manifest, a table or any other file of another kind."""
    name = storage.redact(target)
    if not name.lower().endswith(suffixes):
        raise UsageError(f"the {kind} is one file, whose name must end in {suffixes[0]}, not {name}")


@contextmanager
def _usable() -> Iterator[None]:
    try:
        yield
    except (UnusableOutputError, SupersededError):
        raise
    except (InputError, storage.OutputError) as error:
        raise UnusableOutputError(f"the output cannot be used: {error}") from None


def _by_key(records: Iterable[Record | None]) -> dict[str, Record]:
    return {record.key: record for record in records if record}


def _to_parquet(table: pa.Table) -> bytes:
    table = table.replace_schema_metadata({**(table.schema.metadata or {}), FORMAT_KEY: str(FORMAT_VERSION)})
    text_columns = [field.name for field in table.schema if field.type == pa.string()]
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", use_dictionary=text_columns)
    return sink.getvalue().to_pybytes()


def _metadata(url: str) -> dict[bytes, bytes]:
    """That of a Parquet file; none for a file that is missing or is something else."""
    try:
        return pq.read_metadata(pa.BufferReader(storage.read_bytes(url))).metadata or {}
    except (storage.MissingFileError, pa.ArrowInvalid):
        return {}


def _real(url: str) -> str:
    return os.path.realpath(storage.absolute(url)) if storage.is_local(url) else storage.redact(url)
