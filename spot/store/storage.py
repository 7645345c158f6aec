"""Files on local disk or at any fsspec URL. Names are never patterns, and passing errors are retried.

The errors are those of `spot.store.failures`, and no message holds a credential.
"""

import hashlib
import io
import os
import posixpath
import random
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar
from urllib.parse import quote, urljoin

import fsspec
from fsspec.implementations.local import LocalFileSystem

from spot.errors import InputError, SpotError, install_extra
from spot.store.credentials import Options, redact
from spot.store.failures import (
    BUGS,
    ForbiddenError,
    MissingFileError,
    OutputError,
    RefusedError,
    StorageError,
    diagnose,
)

T = TypeVar("T")
R = TypeVar("R")

RETRY_DELAYS = (0.1, 0.4, 1.5, 4.0, 10.0)
BLOCK_BYTES = 4 << 20
CONCURRENT_REQUESTS = 32
FILES_A_PAGE = 1000
SILENT_SECONDS = 30.0
# Python keeps the bytes of such a file name as halves of pairs, which no table can hold.
NOT_UTF8 = re.compile(r"[\ud800-\udfff]")

_SCHEME = re.compile(r"(\w+::)*[a-zA-Z][\w+.-]*://")
# The drivers take what follows a ? or a # for a version.
_IN_BUCKET = re.compile(r"((?:s3a?|gc?s)://[^/:@?#]+)/[^?#]*[^?#/]")
_WEB = ("http://", "https://")
_S3, _GCS = ("s3://", "s3a://"), ("gs://", "gcs://")
_EXTRAS = {"s3": _S3, "gcs": _GCS}
# Their drivers retry with back-off themselves.
_SELF_RETRYING, _S3_ATTEMPTS = (*_S3, *_GCS), 6
_VERSION_FIELDS = ("generation", "ETag", "etag", "mtime", "LastModified", "Last-Modified", "created")
_LOCAL = LocalFileSystem()
_requests = 0
# All that `configure` was given, to hand on to worker processes.
configured: dict[str, dict[str, Any]] = {}


class FileInfo(NamedTuple):
    """What one request tells about a file. `version` changes whenever the file is written.

    `etag` is given only on GCS. Release 0.1 took it for the version, but it also changes with the metadata.
    """

    url: str
    size: int
    version: str
    is_folder: bool
    etag: str = ""

    @property
    def stamp(self) -> str:
        """`BYTES:VERSION`, and on GCS `|` and the start of the ETag, which spells the generation."""
        return f"{self.size}:{self.version}" + (f"|{self.etag[:12]}" if self.etag else "")

    def stamp_with(self, files: "list[FileInfo]") -> str:
        """The stamp of a folder that stands for these files in it."""

        def digest(field: str) -> str:
            listing = sorted((file.url.rpartition("/")[2], file.size, getattr(file, field)) for file in files)
            return hashlib.sha256(ascii(listing).encode()).hexdigest()[:32]

        etag = digest("etag") if any(file.etag for file in files) else ""
        return self._replace(
            size=sum(file.size for file in files), version=digest("version"), etag=etag
        ).stamp


def configure(options: Options) -> None:
    """Give this process's drivers their options, by protocol: `{"s3": {"endpoint_url": ...}}`."""
    for protocol, values in options.items():
        fsspec.config.conf.setdefault(protocol, {}).update(values)
        configured.setdefault(protocol, {}).update(values)


def is_local(url: str) -> bool:
    """Whether `url` is a path on this machine."""
    return not _SCHEME.match(url) or url.startswith("file://")


def are_local(urls: Iterable[str]) -> bool:
    """Whether all of these are."""
    return all(map(is_local, urls))


def absolute(url: str | os.PathLike) -> str:
    """`url` in a form that means the same from any working folder."""
    url = os.fspath(url)
    if url.startswith("/") and not url.endswith("/"):  # As most are.
        return url
    return _LOCAL._strip_protocol(url) if is_local(url) else url.rstrip("/")


def shortest(url: str) -> str:
    """`url` to be shown or typed: without credentials, and from the working folder if it lies in that."""
    here = os.path.join(os.getcwd(), "")
    return re.sub(r"^(?=-)", "./", url.removeprefix(here)) if url.startswith(here) else redact(url)


def join(folder: str, *names: str) -> str:
    """The URL of `names` inside `folder`."""
    return "/".join((folder.rstrip("/"), *names))


def resolve(base_url: str, relative: str) -> str:
    """The absolute URL of a path that is written in the file `base_url`."""
    if _SCHEME.match(relative):
        return absolute(relative)
    if is_local(base_url):
        return os.path.normpath(os.path.join(os.path.dirname(absolute(base_url)), relative))
    if base_url.startswith(_WEB):
        return urljoin(base_url, quote(relative))
    if relative.startswith("/"):
        return relative
    scheme, path = base_url.split("://", 1)
    return f"{scheme}://{posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))}"


def request_count() -> int:
    """How many requests this process has made. A worker whose count rises is not hung."""
    return _requests


def info(url: str) -> FileInfo:
    """The size, version and kind of a file or folder."""
    return _file_info(url, _request("read", url, lambda fs, path: fs.info(path)))


def exists(url: str) -> bool:
    """Whether there is a file or folder at `url`. A storage that fails raises, and never says no."""
    try:
        info(url)
    except MissingFileError:
        return False
    return True


def list_info(url: str, *, recursive: bool = False, names_begin: str = "") -> list[FileInfo]:
    """The files in a folder, sorted by URL; none if there is no such folder.

    With `names_begin`, others may be left out. It keeps s3fs from listing the parent of an empty folder.
    """

    def find(fs: fsspec.AbstractFileSystem, path: str) -> list[FileInfo]:
        prefix = path.rstrip("/") + "/"
        hint = {"prefix": names_begin} if names_begin and url.startswith(_S3) else {}
        found = fs.find(path, detail=True, **hint).values() if recursive or hint else fs.ls(path, detail=True)
        return sorted(
            _file_info(join(url, details["name"][len(prefix) :]), details)
            for details in found
            if details["name"].startswith(prefix) and not details["name"].endswith("/")
        )

    try:
        return [file for file in _request("list", url, find) if not file.is_folder]
    except MissingFileError:
        return []


def list_files(url: str, *, recursive: bool = False) -> list[str]:
    """The URLs of the files in a folder, sorted; none if there is no such folder."""
    return [file.url for file in list_info(url, recursive=recursive)]


def bucket_of(url: str) -> str | None:
    """The bucket on S3 or GCS in whose `list_page` this file would have the same URL."""
    match = _IN_BUCKET.fullmatch(url)
    return match[1] if match and "::" not in url else None


def list_page(begin: str, *, after: str) -> tuple[list[FileInfo], bool]:
    """In one request, the first files of a bucket whose URLs have this beginning, and whether more follow.

    They are in order of URL, in whatever folder they lie, and start with the one that follows `after`.
    """
    scheme, _, bucket, prefix = begin.split("/", 3)
    root = f"{scheme}//{bucket}/"
    start = after.removeprefix(root)

    def page(fs: fsspec.AbstractFileSystem, _: str) -> tuple[list[FileInfo], bool]:
        if root.startswith(_S3):
            asked = {"Prefix": prefix, "StartAfter": start, "MaxKeys": FILES_A_PAGE}
            answer = fs.call_s3("list_objects_v2", Bucket=bucket, **asked, **fs.req_kw)
            items = [
                item | {"name": item["Key"], "size": item["Size"]} for item in answer.get("Contents", ())
            ]
        else:
            asked = {"prefix": prefix, "startOffset": start, "maxResults": FILES_A_PAGE}
            answer = fs.call("GET", "b/{}/o", bucket, json_out=True, **asked)
            items = [item | {"size": int(item["size"])} for item in answer.get("items", ())]
        files = [_file_info(root + item["name"], item | {"type": "file"}) for item in items]
        return files, bool(answer.get("IsTruncated") or answer.get("nextPageToken"))

    return _request("list", root, page)


def read_bytes(url: str) -> bytes:
    """The whole of a file."""
    return _request("read", url, lambda fs, path: fs.cat_file(path))


def read_if_present(url: str) -> bytes | None:
    """The whole of a file that need not exist, or None."""
    try:
        return read_bytes(url)
    except MissingFileError:
        return None
    except ForbiddenError:
        # Servers answer 403 for a missing file to those who may not list its folder.
        with suppress(ForbiddenError):
            if is_local(url) or (not url.startswith(_WEB) and url in list_files(url.rpartition("/")[0])):
                raise RefusedError(f"cannot read {redact(url)}: permission denied") from None
        return None


def open_read(url: str) -> BinaryIO:
    """A seekable file that holds one block in memory, and opens itself again after a failed read."""
    return io.BufferedReader(_RetryingReader(url))


def write_bytes(url: str, data: bytes | memoryview | Path) -> None:
    """Write a file so that a reader sees all of it or none, and make its folders.

    A `Path` is a local file to copy, which is never in memory whole.
    Where a write is not atomic, the bytes go to a hidden file beside it, which is then renamed.
    """

    def write(fs: fsspec.AbstractFileSystem, path: str) -> None:
        if fs.async_impl:  # An object store shows an object only once it is whole.
            fs.put_file(str(data), path) if isinstance(data, Path) else fs.pipe_file(path, bytes(data))
            return
        folder = fs._parent(path)
        draft = f"{folder}/.{uuid.uuid4().hex}.tmp"
        fs.makedirs(folder, exist_ok=True)
        try:
            with fs.open(draft, "wb") as file:
                if isinstance(data, Path):
                    with data.open("rb") as source:
                        shutil.copyfileobj(source, file)
                else:
                    file.write(data)
                if fs is _LOCAL:  # Otherwise a power cut can keep the name and lose the bytes.
                    file.flush()
                    os.fsync(file.fileno())
            (os.replace if fs is _LOCAL else fs.mv)(draft, path)
        except BaseException:
            with suppress(OSError):
                fs.rm_file(draft)
            raise

    _request("write", url, write)


def move(source: str, target: str) -> None:
    """Put a file in the place of another at once, or fail if it has been deleted meanwhile."""

    def place(fs: fsspec.AbstractFileSystem, path: str) -> None:
        origin = _locate(source)[1]
        if target.startswith(_S3):  # `cp_file` would first ask for the size.
            old, new = (dict(zip(("Bucket", "Key"), p.split("/", 1), strict=True)) for p in (origin, path))
            fs.call_s3("copy_object", CopySource=old, **new)
        elif fs.async_impl:
            fs.cp_file(origin, path)
        else:
            fs.makedirs(fs._parent(path), exist_ok=True)
            (os.replace if fs is _LOCAL else fs.mv)(origin, path)

    _request("write", target, place)
    if _locate(source)[0].async_impl:
        delete(source)


def delete(url: str, *, by_way_of: str | None = None) -> None:
    """Remove one file, if it is there. On disk, do so only if it can first be renamed to `by_way_of`."""

    def remove(fs: fsspec.AbstractFileSystem, path: str) -> None:
        if by_way_of and fs is _LOCAL:
            os.replace(path, by_way_of)
            path = by_way_of
        fs.rm_file(path)

    with suppress(MissingFileError):
        _request("delete", url, remove)


def map_requests(function: Callable[[T], R], items: Iterable[T], *, local: bool) -> list[R]:
    """`function` of each item, in order. Remote requests mostly wait, so many are made at once."""
    if local:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(CONCURRENT_REQUESTS)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _file_info(url: str, details: Mapping[str, Any]) -> FileInfo:
    if details.get("islink") and is_local(url) and os.path.exists(details["name"]):
        details = _LOCAL.info(os.path.realpath(details["name"]))
    version = next((details[field] for field in _VERSION_FIELDS if details.get(field)), "")
    etag = (details.get("generation") and details.get("etag")) or ""
    return FileInfo(url, details.get("size") or 0, str(version), details["type"] == "directory", etag)


def _locate(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    if is_local(url):
        return _LOCAL, absolute(url)
    # Other processes write here too, so a remembered listing would be wrong.
    options: dict[str, Any] = {"use_listings_cache": False}
    if url.startswith(_S3):
        # Or s3fs asks for each small file's size, in case it is worth splitting.
        options["max_concurrency"] = 1
        if "AWS_MAX_ATTEMPTS" not in os.environ:  # The driver's own three are too few for a long run.
            given = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
            options["config_kwargs"] = {"retries": {"total_max_attempts": _S3_ATTEMPTS}} | given
    elif url.startswith(_WEB):
        from aiohttp import ClientTimeout

        options["retries"] = 0  # The driver's would multiply ours.
        # By default a silent server is waited for until the worker is taken to be hung.
        if "timeout" not in fsspec.config.conf.get(url.partition(":")[0], ()):
            options["timeout"] = ClientTimeout(sock_connect=SILENT_SECONDS, sock_read=SILENT_SECONDS)
    try:
        return fsspec.url_to_fs(url, **options)
    except ImportError as error:
        extra = next(
            (name for name, schemes in _EXTRAS.items() if url.split("::")[-1].startswith(schemes)), ""
        )
        cure = install_extra(extra) if extra else error
        raise InputError(f"{redact(url)}: the driver for this storage is missing; {cure}") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{redact(url)}: cannot use this storage: {redact(str(error))}") from None


def _request(verb: str, url: str, action: Callable[[fsspec.AbstractFileSystem, str], T]) -> T:
    return _retry(verb, url, lambda: action(*_locate(url)))


def _retry(verb: str, url: str, action: Callable[[], T]) -> T:
    global _requests
    delays = iter(() if url.startswith(_SELF_RETRYING) else RETRY_DELAYS)
    while True:
        _requests += 1
        try:
            return action()
        except (SpotError, *BUGS):
            raise
        except Exception as error:  # Each driver has its own errors, with no common base.
            # The driver for HTTP wraps every failure to learn a file's size in "file not found".
            wrapped = url.startswith(_WEB) and isinstance(error, FileNotFoundError) and error.__cause__
            kind, cause = diagnose(wrapped or error)
        if kind is None and (delay := next(delays, None)) is not None:
            time.sleep(delay * random.uniform(0.5, 1.0))
            continue
        if verb in ("write", "delete") and kind not in (None, MissingFileError):
            kind = OutputError
        raise (kind or StorageError)(f"cannot {verb} {redact(url)}: {redact(cause)}")


class _RetryingReader(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self._url = url
        self._position = 0
        self._file: Any = None
        self._use(lambda file: None)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            offset += self._use(lambda file: file.seek(0, os.SEEK_END))
        elif whence == os.SEEK_CUR:
            offset += self._position
        self._position = max(offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        def read(file: Any) -> int:
            file.seek(self._position)
            return file.readinto(buffer)

        count = self._use(read)
        self._position += count
        return count

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()

    def _open(self) -> Any:
        fs, path = _locate(self._url)
        # gcsfs's own cache reads up to 256 MiB ahead, whatever the block size.
        cache = {"cache_type": "readahead"} if self._url.startswith(_GCS) else {}
        return fs.open(path, "rb", block_size=BLOCK_BYTES, **cache)

    def _use(self, action: Callable[[Any], T]) -> T:
        def attempt() -> T:
            file, self._file = self._file or self._open(), None
            result = action(file)
            self._file = file  # One that has failed is not used again.
            return result

        return _retry("read", self._url, attempt)
