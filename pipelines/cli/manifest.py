"""`spot manifest`: write a manifest for a data set, an export or a plain folder."""

import argparse

from spot import InputError, UsageError

_EPILOG = """\
It knows the layouts of OTB, TLP, VOT, GOT-10k, LaSOT, MIL, MOTChallenge and KITTI, and reads the video names
inside exports of CVAT, Label Studio and COCO. Otherwise clip.mp4 gets the file of the same name, such as
clip.csv or clip.xml. The names clip.prompts.csv, clip.truth.csv and clip_gt.csv also choose the column.
With --overwrite, a row whose video has gone is dropped, unless it has a cell in a column of your own."""


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "manifest",
        help="write a manifest for a data set, an export or a folder of videos",
        description="Find the videos in a folder and the annotations of each, and list them in a manifest.",
        epilog=_EPILOG,
    )
    parser.add_argument("folder", metavar="FOLDER", help="searched with all its subfolders")
    parser.add_argument("-o", "--output", required=True, metavar="MANIFEST", help="the CSV file to write")
    parser.add_argument(
        "--as",
        dest="column",
        choices=("prompts", "truth"),
        help="how to use the annotations (default: a labelling tool's as prompts, a benchmark's as truth, "
        "and a table as truth if it is labelled at an even step)",
    )
    parser.add_argument("--format", help="for files of bare numbers whose format cannot be told, such as otb")
    parser.add_argument(
        "--overwrite", action="store_true", help="update an existing manifest, keeping what you typed in it"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from pipelines.cli.console import say
    from spot.annotations import listed
    from spot.annotations.discovery import discover
    from spot.annotations.formats import Format
    from spot.annotations.listing import write_manifest
    from spot.store import storage
    from spot.store.output import require_suffix

    name = storage.redact(args.output)
    require_suffix(name, "manifest", ".csv")
    if storage.exists(args.output) and not args.overwrite:
        raise UsageError(f"{name} exists; choose another name, or update it with --overwrite")
    found = discover(args.folder, column=args.column, format=str(Format.parse(args.format)) or None)
    if any(storage.absolute(args.output) in row.values() for row in found.rows):
        raise InputError(f"{name} holds annotations, and would be lost; choose another name")
    rows, notes = write_manifest(
        found, args.output, new_column=bool(args.column), new_format=bool(args.format)
    )
    for note in listed(found.notes + notes, args.folder):
        say(f"note: {note}")
    prompts, truth = (sum(bool(row.get(column)) for row in rows) for column in ("prompts", "truth"))
    print(f"Wrote {name} (videos: {len(rows)}, with prompts: {prompts}, with truth: {truth})")
    return 0
