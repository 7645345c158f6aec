"""What the commands show: progress on standard error, and the results on standard output."""

import shlex
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from types import TracebackType
from typing import Self, TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn, track
from rich.table import Table

from spot import tables
from spot.annotations import listed
from spot.jobs import Listener, Run
from spot.jobs.causes import cause_of
from spot.metrics import HEADLINE
from spot.store import storage
from spot.store.records import FAILED, OK, PARTIAL, Record
from spot.store.schemas import CERTAINTIES

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 10
_MOST_CAUSES = 20
_MOST_VIDEOS = 10


def say(text: str) -> None:
    """A line about the run's course."""
    print(printable(text), file=sys.stderr, flush=True)


def say_not_waited_for(out: str, *, dry: bool) -> None:
    """The last line of a command whose job has not ended."""
    say("A dry run: nothing was written." if dry else f"Submitted. The job writes to {out}.")


def printable(text: str) -> str:
    """Users' text without credentials, and without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in storage.redact(text))


def counted(number: int, noun: str) -> str:
    """`1 video`, `2,000 videos`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def watched(items: Iterable[T], verb: str, total: int | None = None) -> Iterable[T]:
    """`items`, behind a progress bar on a terminal."""
    return track(items, verb, total, transient=True, disable=not sys.stdout.isatty())


def show_left_out(problems: Mapping[str, str], out: str) -> str:
    """Say why each of these videos is missing or cut short. Returns the words for a closing line."""
    for line in listed([f"{video_id!r}: {cause}" for video_id, cause in problems.items()], out):
        say(line)
    return f"; {len(problems)} missing or cut short" if problems else ""


class ProgressDisplay(Listener):
    """A live bar on a terminal. Elsewhere, a plain line every few seconds."""

    def __init__(self, videos: int) -> None:
        self._videos, self._finished, self._frames = videos, 0, 0
        self._shares: dict[str, float] = {}
        self._last_line = time.monotonic()
        self._first_frame: tuple[float, int] | None = None
        self._lock = threading.Lock()
        self._said_compiling = False
        self._bar = Progress(
            BarColumn(),
            TextColumn("{task.description}"),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(self._words(), total=videos)

    def __enter__(self) -> Self:
        if self._bar.console.is_interactive:
            self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._bar.console.is_interactive:
            self._bar.stop()

    def compiling(self) -> None:
        with self._lock:
            if not self._said_compiling:
                self._said_compiling = True
                say("Compiling the tracker for this machine. Later runs start at once.")

    def advanced(self, video_id: str, frames: int, share: float) -> None:
        with self._lock:
            self._frames += frames
            self._shares[video_id] = share
            if frames and not self._first_frame:
                self._first_frame = (time.monotonic(), self._frames)
            self._show()

    def finished(self, record: Record) -> None:
        self.count_finished(record.video_id)

    def count_finished(self, video_id: str) -> None:
        with self._lock:
            self._finished += 1
            self._shares.pop(video_id, None)
            self._show()

    def _show(self) -> None:
        if self._bar.console.is_interactive:
            done = self._finished + sum(self._shares.values())
            self._bar.update(self._task, completed=done, description=self._words())
        elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            say(self._words())

    def _words(self) -> str:
        words = f"{self._finished:,} of {counted(self._videos, 'video')}"
        words += f", {counted(self._frames, 'frame')}" if self._frames else ""
        if self._first_frame and (seconds := time.monotonic() - self._first_frame[0]) > 0.5:
            words += f", {(self._frames - self._first_frame[1]) / seconds:,.0f} a second"
        return words


def show_results(run: Run, video_ids: Collection[str]) -> bool:
    """Print the closing table of an output. Returns whether each of these videos is `ok`."""
    out = run.out
    everything = tables.read_table(
        out, "videos", columns=["video_id", "status", "error", "frames", "tracker", *CERTAINTIES]
    )
    videos = [video for video in everything.to_pylist() if video["video_id"] in video_ids]
    all_ok = show_problems(videos)
    show_summary(out)
    scored = set(
        tables.read_table(out, "video_metrics", columns=["video_id"])["video_id"].unique().to_pylist()
    )
    show_certainty([video for video in videos if video["video_id"] not in scored])
    statuses = Counter(video["status"] for video in videos)
    tally = ", ".join(f"{statuses[name]:,} {name}" for name in (OK, PARTIAL, FAILED) if statuses[name])
    frames = counted(sum(video["frames"] for video in videos), "frame")
    print(f"{counted(len(videos), 'video')} ({tally}), {frames}.")
    if older := sum(video["tracker"] not in (None, run.wanted.tracker) for video in videos):
        print(f"Another version's tracker made {counted(older, 'video')}, which --retrack would track again.")
    if others := len(everything) - len(videos):
        print(f"The tables also hold {counted(others, 'video')} of earlier runs, which --prune would remove.")
    names = "tracks,configurations,videos,review,object_metrics,video_metrics,summary"
    print(printable(f"Tables: {out}/{{{names}}}"))
    if shown := next((video["video_id"] for video in videos if video["frames"]), None):
        commands = (shlex.join(["spot", "report", out]), shlex.join(["spot", "render", out, shown]))
        print(printable(f"To see them: {commands[0]}  or  {commands[1]}"), flush=True)
    return all_ok


def show_problems(videos: Iterable[dict]) -> bool:
    """Print why videos are not `ok`, from rows of `videos`. Returns whether all are."""
    causes = defaultdict(list)
    for video in videos:
        if video["status"] != OK:
            causes[video["status"], cause_of(video["error"] or "")].append(video)
    for (status, _), (first, *others) in islice(causes.items(), _MOST_CAUSES):
        more = f" and {len(others):,} more" if others else ""
        print(printable(f"{status}: {first['video_id']}{more}: {first['error']}"))
    if unlisted := sum(map(len, islice(causes.values(), _MOST_CAUSES, None))):
        print(f"... and {unlisted:,} more, in the table videos")
    return not causes


def show_summary(out: str, headline: Iterable[str] = HEADLINE) -> None:
    """Print the headline figures of each variant, if there was truth to score against."""
    rows = tables.read_table(out, "summary").to_pylist()
    figures = [name for name in headline if any(row[name] is not None for row in rows)]
    counts = [name for name in ("videos_scored", "seeds") if any(row[name] > 1 for row in rows)]
    counts += [name for name in ("boxes_before_prompt", "lost_boxes") if any(row.get(name) for row in rows)]
    table = Table("variant", box=None, pad_edge=False)
    for name in (*counts, *figures):
        table.add_column(name, justify="right")
    for row in rows:
        cells = [_figure(row[name], row.get(f"{name}_std")) for name in figures]
        table.add_row(printable(row["variant"]), *(f"{row[name] or 0:,.0f}" for name in counts), *cells)
    if figures:
        _print_table(table)
    if "boxes_before_prompt" in counts:
        print("Labelled boxes before their object's first prompt count only in hota, mota and idf1.")


def show_certainty(videos: Iterable[dict]) -> None:
    """Print the tracker's own view of these rows of `videos`, the least sure first."""
    counts = [(video["video_id"], [video[name] or 0 for name in CERTAINTIES]) for video in videos]
    counts = sorted((each for each in counts if any(each[1])), key=lambda each: each[1][0] / sum(each[1]))
    if not counts:
        return
    table = Table("video" if len(counts) <= _MOST_VIDEOS else "least sure videos", box=None, pad_edge=False)
    for name in ("sure", "in doubt", "gone"):
        table.add_column(name, justify="right")
    total = (f"all {len(counts):,}", list(map(sum, zip(*(own for _, own in counts), strict=True))))
    for name, own in counts[:_MOST_VIDEOS] + [total] * (len(counts) > 1):
        table.add_row(printable(name), *(_percent(count, sum(own)) for count in own))
    _print_table(table)


def _percent(count: int, whole: int) -> str:
    """Only all is 100%, and only none is 0%."""
    share = count / whole
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _print_table(table: Table) -> None:
    Console(width=1000, markup=False, emoji=False, highlight=False).print(table)


def _figure(mean: float | None, spread: float | None) -> str:
    if mean is None:
        return "-"
    digits = 3 if mean <= 1 else 1
    return f"{mean:.{digits}f}" + (f" (sd {spread:.{digits}f})" if spread is not None else "")
