"""`spot measure`: how far and how fast each object went, and where it stayed."""

import argparse

from pipelines.cli.options import above_zero, add_selection, at_least_zero

_EPILOG = """\
Lengths are in pixels, or in your unit where the manifest has pixels_per_unit. Times follow the manifest's
frame_rate, or else the video's own clock.

In the table of --zones, a polygon has a row for each corner. A zone with a video_id is for that video only:
  video_id,zone,x,y,width,height,radius
  ,nest,40,30,120,90,
  tank1,centre,320,240,,,100

examples:
  spot measure out -o animals.csv --pictures paths
  spot measure out -o minutes.csv --bin 60 --zone nest=40,30,120,90 --zone centre=320,240,100
"""


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "measure",
        help="write each object's distance, speed and time in zones",
        description="Write a table with each object's distance, speed, time moving and still, and coverage.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("out", metavar="OUT", help="the output of spot run")
    add("-o", "--output", required=True, metavar="FILE.csv", help="the table to write")
    add("--bin", type=above_zero(float), metavar="SECONDS", help="a row for each stretch of this length")
    add(
        "--zone",
        action="append",
        default=[],
        metavar="NAME=X,Y,W,H",
        help="time and entries in a rectangle, a circle X,Y,RADIUS or a polygon X,Y,X,Y,X,Y..., in pixels",
    )
    add("--zones", metavar="FILE", help="a table of zones, which may differ from video to video")
    add("--pictures", metavar="FOLDER", help="also draw each video's trajectories and zones")
    add_selection(parser)

    add = parser.add_argument_group("what counts").add_argument
    add(
        "--min-confidence",
        type=at_least_zero(float, 1),
        default=0.5,
        metavar="P",
        help="of a row that counts as seen (default: %(default)s)",
    )
    add(
        "--max-gap",
        type=at_least_zero(int),
        default=25,
        metavar="FRAMES",
        help="the longest unseen stretch that a straight line bridges (default: %(default)s)",
    )
    add(
        "--least-step",
        type=at_least_zero(float),
        metavar="LENGTH",
        help="shorter movements are jitter (default: a tenth of the object's size, more if its box trembles)",
    )
    add(
        "--still-below",
        type=above_zero(float),
        metavar="SPEED",
        help="an object that is slower is still (default: a quarter of its size a second)",
    )


def run(args: argparse.Namespace) -> int:
    from pipelines.cli.console import counted, printable, say, show_left_out, watched
    from spot.present.measure import Rules, measure, read_zones
    from spot.present.measure.table import LOW_COVERAGE
    from spot.present.selection import Selection

    zones = read_zones(args.zone, args.zones)
    tracks = Selection(args.out, args.variant, args.seed, args.video)
    done = measure(
        tracks,
        args.output,
        rules=Rules(args.min_confidence, args.max_gap, args.least_step, args.still_below),
        bin_seconds=args.bin,
        zones=zones,
        pictures=args.pictures,
        watch=lambda videos: watched(videos, "Measuring"),
    )
    cut = show_left_out(tracks.problems, args.out)
    what = f"{counted(done.objects, 'object')} in {counted(done.units.total(), 'video')}"
    drawn = f", and their pictures to {args.pictures}" if args.pictures else ""
    print(
        printable(f"Wrote {what} to {args.output}{drawn} (variant {tracks.variant}, seed {tracks.seed}{cut})")
    )
    if len(done.units) > 1:
        units = ", ".join(f"{unit} in {counted(count, 'video')}" for unit, count in done.units.items())
        say(f"The units differ: {units}. The manifest's pixels_per_unit sets each video's.")
    if done.poorly_seen:
        say(
            f"Coverage is under {LOW_COVERAGE:.0%} for {counted(done.poorly_seen, 'object')}, whose distance "
            "may be far too short. `spot report` shows where another box would help."
        )
    if done.without_clock:
        say(
            f"Images have no clock, so {counted(done.without_clock, 'video')} counted 25 frames a second. "
            "Give the true frame_rate in the manifest and repeat `spot run`, which tracks nothing again."
        )
    if done.without_background:
        say(
            f"The pictures of {counted(done.without_background, 'video')} that cannot be read are plain gray."
        )
    return 1 if tracks.problems else 0
