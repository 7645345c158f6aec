"""What is to be scored: a manifest of predictions, or a data set and folders of trackers' results."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from spot.annotations.discovery import discover, some
from spot.annotations.formats import Format
from spot.annotations.result_files import ResultFile, find_results
from spot.errors import UsageError
from spot.jobs.job import Job
from spot.manifest import Entry, Segment, by_video, one_per_video, read_manifest
from spot.store import storage


def read_runs(
    source: str, results: Sequence[str] = (), format: str | None = None, notes: list[str] | None = None
) -> list[Job]:
    """A job for each video, with an entry for each variant and seed.

    Args:
        source: a manifest with one row for each video, variant and seed. With `results`, a data set's
            folder or a manifest of its truth.
        results: folders of trackers' files, as toolkits lay them out.
        format: for the files whose format neither they nor the manifest tell.
        notes: what to look into is added, about files that were left out.

    Raises:
        UsageError: the inputs as a whole cannot be used.
    """
    source, folders = storage.absolute(source), [storage.absolute(folder) for folder in results]
    name, format, notes = (
        storage.redact(source),
        str(Format.parse(format)) or None,
        [] if notes is None else notes,
    )
    if not storage.info(source).is_folder:
        entries = read_manifest(source)
        entries = [replace(entry, format=entry.format or format) for entry in entries] if format else entries
    elif folders:
        entries = _discover(source, folders, format, notes)
    else:
        raise UsageError(
            f"{name} is a folder; give the folder of the trackers' results after it, "
            "or add their files to what `spot manifest` writes"
        )
    entries = _paired(entries, folders, notes) if folders else entries
    segments = [segment for entry in entries for segment in entry.segments]
    for column, cure in (("truth", ""), ("predictions", ", or a folder of results after the manifest")):
        if segments and not any(getattr(segment, column) for segment in segments):
            raise UsageError(f"{name}: no row has {column}; give their files in a column of that name{cure}")
    return [
        Job(first, name, more_runs=tuple(more), by_toolkit=bool(folders))
        for first, *more in by_video(entries).values()
    ]


def _paired(listed: Sequence[Entry], folders: Sequence[str], notes: list[str]) -> list[Entry]:
    """An entry for each tracker, repetition and video that any of the trackers has results for.

    A manifest's own predictions are kept.
    """
    videos = {entry.video_id: entry for entry in one_per_video(listed)}
    inputs = {url for entry in listed for part in entry.segments for url in (part.truth, part.prompts) if url}
    runs: dict[str, dict[str, list[ResultFile]]] = defaultdict(lambda: defaultdict(list))
    for file in find_results(folders, videos, inputs, notes):
        runs[file.tracker][file.video_id].append(file)
    tried = {video_id for files in runs.values() for video_id in files}
    if untried := [video_id for video_id in videos if video_id not in tried]:
        notes.append(
            f"{len(untried):,} of {len(videos):,} sequences are left out, as no tracker has results for "
            f"them: {some(untried)}"
        )
    entries = [entry for entry in listed if any(part.predictions for part in entry.segments)]
    for tracker, files in runs.items():
        entries += _runs_of(tracker, files, [videos[name] for name in videos if name in tried], notes)
    return entries


def _discover(folder: str, results: Sequence[str], format: str | None, notes: list[str]) -> list[Entry]:
    found = discover(folder, column="truth", format=format, truth_alone=True, without=results)
    # A file that cannot be read is named again, with its like, when its sequence is scored.
    files = {storage.redact(row["truth"]) for row in found.rows if "truth" in row}
    notes += [note for note in found.notes if re.split(", line |: ", note)[0] not in files]
    if not any("truth" in row for row in found.rows):
        raise UsageError("; ".join([f"found no truth in {storage.redact(folder)}", *found.notes[:1]]))
    return [
        Entry(
            row["video_id"],
            (Segment(0, row["video"], row.get("prompts"), row.get("truth")),),
            format=row["format"] or None,
            place=storage.redact(row["video"]),
        )
        for row in found.rows
    ]


def _runs_of(
    tracker: str, files: dict[str, list[ResultFile]], videos: Sequence[Entry], notes: list[str]
) -> list[Entry]:
    """Toolkits stop repeating a run that comes out the same, but each repetition must cover every video."""
    seeds = sorted({file.repetition for own in files.values() for file in own})
    entries, reused = [], []
    for video in videos:
        own = files.get(video.video_id, [])
        lacking = sorted(set(seeds) - {file.repetition for file in own})
        if own and lacking:
            reused.append(video.video_id)
            own = own + [own[n % len(own)]._replace(repetition=seed) for n, seed in enumerate(lacking)]
        for file in own:
            segments = tuple(replace(part, predictions=file.url) for part in video.segments)
            entries.append(
                replace(
                    video,
                    segments=segments,
                    variant=tracker,
                    seed=file.repetition,
                    place=storage.redact(file.url),
                )
            )
        if not own:
            problem = f"{tracker} has no results for this sequence, so its boxes count as missed"
            entries += [replace(video, variant=tracker, seed=seed, problem=problem) for seed in seeds]
    if reused:
        notes.append(
            f"{tracker} has fewer than {len(seeds)} repetitions of some sequences, "
            f"whose runs stand in for the others: {some(reused)}"
        )
    return entries
