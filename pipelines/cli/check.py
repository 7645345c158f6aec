"""`spot check`: find every problem of a manifest's inputs, and estimate the work, without tracking."""

import argparse
from typing import TYPE_CHECKING, Any

from pipelines.cli.options import above_zero, add_computing, make_launcher
from spot.errors import UsageError

if TYPE_CHECKING:
    from spot.jobs.checking import Findings

_DESCRIPTION = """\
Open every video and annotation file of a manifest, group by cause all that would make a video fail or be
partial, and estimate the time, the output's size and the storage requests of a run. Nothing is tracked.
Ends with status 1 if there is any problem."""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "check", help="find every input problem before paying for compute", description=_DESCRIPTION
    )
    parser.set_defaults(run=run)
    parser.add_argument("manifest", metavar="MANIFEST", help="the table of videos")
    parser.add_argument(
        "--depth",
        choices=("headers", "packets", "frames"),
        default="packets",
        help="headers reads only the start of each video; packets (the default) reads all of it, which finds "
        "cut files and boxes past the end; frames also decodes it, which finds corrupt pictures",
    )
    parser.add_argument(
        "--sample",
        type=above_zero(int),
        metavar="N",
        help="open only N videos, drawn at random, and scale the estimates up to all",
    )
    parser.add_argument(
        "--all", action="store_true", help="list each problem, and not one example of each cause"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="keep the findings here, and next time open only what is new, changed or had a problem",
    )
    add_computing(parser)


def run(args: argparse.Namespace) -> int:
    from contextlib import nullcontext
    from tempfile import TemporaryDirectory

    from pipelines.checking import run_check
    from pipelines.cli.console import say_not_waited_for
    from pipelines.cli.problems import show_causes
    from pipelines.launcher import Launcher
    from spot.jobs import read_jobs
    from spot.jobs.checking import Check
    from spot.jobs.estimate import sample

    if not args.output and Launcher(1, args.runner).runner_name != "embedded":
        raise UsageError(
            f"--runner {args.runner} needs -o, a folder in which its workers leave their findings"
        )
    with nullcontext(args.output) if args.output else TemporaryDirectory(prefix="spot-check-") as out:
        check = Check(out, args.depth, args.storage_options, args.stall_seconds)
        launcher, jobs = make_launcher(args, check.out), read_jobs(args.manifest)
        listed = [job.entry for job in jobs]
        opened = {entry.video_id for entry in sample(listed, args.sample or len(listed))}
        found = run_check([job for job in jobs if job.entry.video_id in opened], check, launcher)
    if found is None:
        say_not_waited_for(check.out, dry=launcher.is_dry_run)
        return 0
    problems = [(findings.video_id, problem) for findings in found for problem in findings.problems]
    bad_rows = [
        (entry.video_id, entry.problem) for entry in listed if entry.problem and entry.video_id not in opened
    ]
    show_causes(problems + bad_rows, every_one=args.all)
    _print_verdict(found, len(listed), len(bad_rows))
    _print_estimate(found, len(listed))
    return int(bool(problems or bad_rows))


def _print_verdict(found: list["Findings"], videos: int, bad_rows: int) -> None:
    from pipelines.cli.console import counted

    problems = [len(findings.problems) for findings in found if findings.problems]
    verdict = f"{counted(sum(problems), 'problem')} in {len(problems):,} of" if problems else "No problems in"
    if len(found) == videos:
        print(f"{verdict} {counted(videos, 'video')}.")
        return
    # With 95% confidence, by the rule of three.
    likely = f"About {len(problems) / len(found):.1%}" if problems else f"Up to {min(3 / len(found), 1):.1%}"
    print(f"{verdict} a sample of {counted(len(found), 'video')}. {likely} of all {videos:,} may have one.")
    if bad_rows:
        print(f"Outside the sample, the manifest itself is wrong for {counted(bad_rows, 'video')}.")


def _print_estimate(found: list["Findings"], videos: int) -> None:
    from rich.filesize import decimal

    from pipelines.cli.console import counted
    from spot.jobs.estimate import estimate

    cost, margin = estimate(found, videos)
    if len(found) < videos:
        doubt = "" if margin is None else f", which leaves the time uncertain by {margin:.0%}"
        print(f"The figures below are scaled up from the sample{doubt}.")
    size = f"{_duration(cost.footage_seconds)}, {decimal(round(cost.input_bytes))}"
    print(
        f"Work: {counted(round(cost.frames), 'frame')} ({size}), {counted(round(cost.objects), 'object')}, "
        f"{cost.rows:,.0f} rows of tracks."
    )
    print(
        f"Time: roughly {_core_time(cost.cpu_seconds('default'))}, "
        f"or {_core_time(cost.cpu_seconds('fast'))} with --preset fast. "
        f"Decoding is {_core_time(cost.decoding_seconds)} of either."
    )
    print(f"Output: about {decimal(round(cost.output_bytes))}.")
    print(f"Requests, in a bucket: about {cost.writes:,.0f} writes and {cost.other_requests:,.0f} others.")


def _core_time(seconds: float) -> str:
    for unit, size in (("hours", 3600), ("minutes", 60)):
        if seconds >= size:
            return f"{seconds / size:,.1f} core-{unit}"
    return f"{seconds:.1f} core-seconds"


def _duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} s"
