"""The right to write to an output. The newest claim has it, at once, so nobody waits for a dead run.

A claim is a folder with a marker in it. Its holder writes each file as a draft in that folder, checks the
marker, and then moves the draft into place. A newer claim deletes the marker, and after it the drafts. So
wherever the older holder was suspended, it finds either its marker or its draft gone, and writes nothing.
On disk it deletes a file by moving it next to the marker, which fails in the same way.
"""

import os
import re
import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spot.errors import SpotError
from spot.store import storage

_FILE = re.compile(r"/(\d{9}-[0-9a-f]{32}_[a-z0-9-]*)/|/scratch/\.[0-9a-f]{32}\.tmp$")


class SupersededError(storage.OutputError):
    """A newer run has claimed the output."""


@dataclass(frozen=True)
class Claim:
    """The folder `name` in `scratch`. Names sort by age, and end with the scope."""

    scratch: str
    name: str

    @classmethod
    def take(cls, scratch: str, scope: str = "") -> Self:
        """Claim a whole output, or only `scope`, and end the older claims that overlap."""
        turn = 1 + max((int(name[:9]) for name in _claims(scratch) if name), default=0)
        claim = cls(scratch, f"{turn:09d}-{uuid.uuid4().hex}_{scope}")
        storage.write_bytes(claim._marker, b"")
        for name in _claims(scratch) - {claim.name}:
            if not scope or name.partition("_")[2] in ("", scope):
                cls(scratch, min(name, claim.name)).release()  # Of two that start together, one yields.
        return claim

    def check(self) -> None:
        """Raises SupersededError if the claim has ended."""
        if not storage.exists(self._marker):
            out = storage.redact(self.scratch.rsplit("/", 2)[0])
            raise SupersededError(f"a newer run has taken over {out}, so this one has stopped") from None

    def write(self, files: Mapping[str, bytes | Path]) -> None:
        """Write each file whole, unless the claim has ended."""
        drafts = {url: storage.join(self.scratch, self.name, uuid.uuid4().hex) for url in files}
        local = storage.is_local(self.scratch)
        try:
            storage.map_requests(lambda url: storage.write_bytes(drafts[url], files[url]), files, local=local)
            self.check()
            storage.map_requests(lambda url: storage.move(drafts[url], url), files, local=local)
        except SpotError:
            self.check()
            raise

    def delete(self, url: str) -> None:
        """Remove a file, unless the claim has ended. In a bucket it may end unseen just before."""
        self.check()
        storage.delete(url, by_way_of=f"{self._marker}-deleted")
        if storage.is_local(url):
            self.check()

    def release(self) -> None:
        """End the claim, and remove its drafts."""
        folder = storage.join(self.scratch, self.name)
        if self.name and storage.is_local(folder):
            ended = storage.join(self.scratch, f"{0:09d}-{uuid.uuid4().hex}_ended")
            with suppress(OSError):  # At a stroke, so that its holder can move nothing more into it.
                os.rename(folder, ended)
                shutil.rmtree(ended)
        storage.delete(self._marker)
        for url in filter(_FILE.search, storage.list_files(folder)):
            storage.delete(url)

    @property
    def _marker(self) -> str:
        """It has a folder of its own, which a late draft does not bring back."""
        return storage.join(self.scratch, self.name, "held", "claim")


def _claims(scratch: str) -> set[str]:
    """The names of those that have files. Version 0.1 left its drafts under the empty name."""
    matches = map(_FILE.search, storage.list_files(scratch, recursive=True))
    return {match[1] or "" for match in matches if match}
