"""`spot run`: track the videos of a manifest, or one video, into tables."""

import argparse
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pipelines.cli.options import above_zero, add_computing, make_launcher
from spot.errors import UsageError
from spot.tracking.config import PRESETS, Config

if TYPE_CHECKING:
    from spot.jobs import Job
    from spot.store.output import Output

_DESCRIPTION = """\
Track the videos of a manifest, or one video, into Parquet tables. The same command, run
again, skips finished videos, resumes unfinished ones and redoes those that have changed."""
_EPILOG = """\
examples:
  spot run clip.mp4 --box 120,80,40,60 --box 300,85,40,60 -o out
  spot run s3://archive/manifest.csv -o s3://archive/tracks
  spot run manifest.csv -o out --sweep structure=none,star,mst --repeats 5

A manifest is a table (CSV, JSON, JSON Lines or Parquet) with a row for each video:
  video,prompts,truth
  clips/a.mp4,boxes/a.csv,
Prompts and truth may be exports of labelling tools or benchmarks, or tables like:
  frame,object_id,x,y,width,height
  0,left,120,80,40,60
"""
_BOX = re.compile(r"(?:(?P<id>.+)=)?(?P<sides>[^@]+)(?:@(?P<frame>\d{1,9}))?")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "run",
        help="track the videos of a manifest, or one video",
        usage="%(prog)s MANIFEST -o OUT [options] [Beam options]\n       %(prog)s VIDEO --box X,Y,W,H -o OUT",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=run)
    parser.add_argument("input", metavar="MANIFEST", help="the table of videos; with --box, one video")
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="the folder of the tables")
    parser.add_argument(
        "--box",
        action="append",
        default=[],
        metavar="X,Y,W,H",
        help="an object in the first frame, in pixels from the top left; ID=X,Y,W,H@FRAME gives it a name "
        "and another frame",
    )

    add = parser.add_argument_group("tracker").add_argument
    add(
        "--preset",
        default="default",
        choices=list(PRESETS),
        help="the most accurate, the fastest, or the method as published",
    )
    settings = ", ".join(Config().as_dict())
    add("--set", action="append", default=[], metavar="KEY=VALUE", help=f"change a setting: {settings}")
    add("--sweep", action="append", default=[], metavar="KEY=V1,V2", help="run each value, on one decoding")
    add("--repeats", type=above_zero(int), default=1, metavar="N", help="run each variant with N seeds")

    add = parser.add_argument_group("running again").add_argument
    add("--overwrite", action="store_true", help="first remove the results that OUT holds")
    add("--retry-failed", action="store_true", help="try failed videos again, although they are unchanged")
    add("--retrack", action="store_true", help="track again the videos that another version's tracker made")
    add("--prune", action="store_true", help="remove the results of videos that the manifest does not list")
    add(
        "--watch",
        action="store_true",
        help="keep looking for new rows; MANIFEST may be a folder of manifests",
    )
    add(
        "--poll-seconds",
        type=above_zero(float),
        default=5,
        metavar="S",
        help="how often --watch looks (default: %(default)s)",
    )
    add(
        "--checkpoint-frames",
        type=above_zero(int),
        default=2000,
        metavar="N",
        help="the most frames of a video that a stop can lose (default: %(default)s)",
    )

    add_computing(parser)


def run(args: argparse.Namespace) -> int:
    from pipelines.batch import run_batch
    from pipelines.cli.console import say_not_waited_for, show_results
    from spot.jobs import Run, Supervisor, make_plan, make_variants, read_jobs
    from spot.store import storage

    sweep = {key: values.split(",") for key, values in _pairs("--sweep", args.sweep).items()}
    settings = Run(
        args.output,
        make_variants(args.preset, _pairs("--set", args.set), sweep, args.repeats),
        args.storage_options,
        args.checkpoint_frames,
        args.stall_seconds,
        args.retry_failed,
        args.retrack,
    )
    launcher = make_launcher(args, settings.out)
    dry = launcher.is_dry_run
    if args.watch and (args.box or args.prune or dry):
        raise UsageError("--watch goes with neither --box, --prune nor --dry_run")
    url, output, supervisor = storage.absolute(args.input), settings.open_output(), Supervisor()
    prompts = _prompts_table(args.box, url) if args.box else None
    jobs = [_single_job(args.input, output)] if args.box else [] if args.watch else read_jobs(url)
    output.check(settings.request, overwrite=args.overwrite)
    try:
        # The prompts become a file of the output, where workers, `spot render` and the next run find them.
        new_boxes = prompts and output.read_private("prompts", jobs[0].key) != prompts
        if new_boxes and not args.overwrite:
            make_plan(jobs, settings, prune=args.prune)  # A refusal must not cost another video its prompts.
        if (args.overwrite or new_boxes) and not dry:
            output.take(settings.request, overwrite=args.overwrite, listed={job.key for job in jobs})
            output.write({output.private_url("prompts", jobs[0].key): prompts} if prompts else {})
            output.release()
        if args.watch:
            from pipelines.watch import watch

            watch(url, settings, launcher, supervisor, args.poll_seconds)
        ended = run_batch(jobs, settings, launcher, supervisor, prune=args.prune)
    finally:
        supervisor.stop()
    if ended:
        return 0 if show_results(settings, {job.entry.video_id for job in jobs}) else 1
    say_not_waited_for(settings.out, dry=dry)
    return 0


def _prompts_table(boxes: Sequence[str], video: str) -> bytes:
    """The boxes of the command line as native annotations, once they and the video's name look right."""
    import pyarrow as pa

    from spot.annotations.tabular import to_csv
    from spot.boxes import box_problem
    from spot.store import storage

    rows = []
    for number, text in enumerate(boxes, 1):
        match = _BOX.fullmatch(text.strip())
        if not match:
            raise UsageError(f"--box needs four numbers, X,Y,W,H, not {text!r}")
        if problem := box_problem(sides := match["sides"].split(",")):
            raise UsageError(f"--box {text}: {problem}")
        x, y, width, height = map(float, sides)
        keys = {"frame": int(match["frame"] or 0), "object_id": match["id"] or str(number)}
        rows.append(keys | {"x": x, "y": y, "width": width, "height": height})
    storage.info(video)
    return to_csv(pa.Table.from_pylist(rows))


def _single_job(video: str, output: "Output") -> "Job":
    from spot.jobs.job import FROM_COMMAND_LINE, Job
    from spot.manifest import Entry, Segment, default_video_id
    from spot.store import storage
    from spot.store.records import video_key

    video_id = default_video_id(video)
    url = output.private_url("prompts", video_key(video_id))
    return Job(Entry(video_id, (Segment(0, storage.absolute(video), url),)), FROM_COMMAND_LINE)


def _pairs(option: str, texts: Sequence[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise UsageError(f"{option} needs KEY=VALUE, such as structure=star, not {text!r}")
        if pairs.setdefault(key, value) != value:
            raise UsageError(f"{option} gives {key} twice")
    return pairs
