"""Finding many files in a bucket by listing it, a thousand to a request, without listing much else."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence

from spot.errors import SpotError
from spot.store import storage
from spot.store.storage import FileInfo

# A listing costs as much as a dozen requests for single files.
_FEWEST_A_PAGE = 16
# Pages come one after another, so runs of this many names are listed side by side.
_NAMES_A_SCAN = 10_000


def look_up(urls: Iterable[str]) -> dict[str, FileInfo | None]:
    """What listings cheaply tell of these URLs: the file, or None if nothing is there.

    The others are left out, to be asked for one by one. They are folders, files that lie far from the rest,
    and all those of a storage that cannot be listed in pages.
    """
    by_bucket = defaultdict(list)
    for url in sorted(set(urls)):
        if bucket := storage.bucket_of(url):
            by_bucket[bucket].append(url)
    runs = [
        names[start : start + _NAMES_A_SCAN]
        for names in by_bucket.values()
        for start in range(0, len(names), _NAMES_A_SCAN)
    ]
    scans = storage.map_requests(_scan, runs, local=len(runs) < 2)
    return {url: file for found in scans for url, file in found.items()}


def _scan(urls: Sequence[str]) -> dict[str, FileInfo | None]:
    """Each page begins at the next name. After a poor one, ever more names are passed over before a retry."""
    found: dict[str, FileInfo | None] = {}
    shared = os.path.commonprefix([urls[0], urls[-1]])  # noqa: RUF071  A bucket's prefix may end in a name.
    at, passed_over = 0, _FEWEST_A_PAGE
    while len(urls) - at >= _FEWEST_A_PAGE:
        try:
            page, goes_on = storage.list_page(shared, after=urls[at][:-1])
        except SpotError:  # Reading may be allowed where listing is not.
            break
        files, names = {file.url: file for file in page}, [file.url for file in page]
        if names != sorted(names):
            break
        before = len(found)
        while at < len(urls):
            url, inside = urls[at], bisect_left(names, f"{urls[at]}/")
            if url in files:
                found[url] = files[url]
            elif inside == len(names) and goes_on:  # The next page may show it, or that it is a folder.
                break
            elif inside == len(names) or not names[inside].startswith(f"{url}/"):
                found[url] = None
            at += 1
        if len(found) - before >= _FEWEST_A_PAGE:
            passed_over = _FEWEST_A_PAGE
        else:
            at, passed_over = at + passed_over, 2 * passed_over
    return found
