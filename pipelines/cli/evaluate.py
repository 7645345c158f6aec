"""`spot evaluate`: any tracker's boxes, scored by the code that scores ours."""

import argparse
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pipelines.cli.options import add_computing, make_launcher

if TYPE_CHECKING:
    from spot.jobs import Job
    from spot.jobs.evaluate import Evaluation

_DESCRIPTION = """\
Score trackers' boxes against truth, into the tables that `spot run` writes. No video is decoded.
The same command, run again, scores only the videos that are new, changed or had a problem.

Give a data set, as a folder or a manifest, and the results as a toolkit wrote them:

  results/CSRT/Basketball.txt                 a folder for each tracker, a file for each sequence
  results/MIL/Basketball/Basketball_001.txt   repetitions

Or give a manifest alone, with one row for each video and run:

  video,truth,predictions,variant,seed
  car.mp4,car.csv,csrt/car.csv,CSRT,0
  car.mp4,car.csv,mil/car-1.csv,MIL,1"""


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "evaluate",
        help="score any tracker's boxes against truth",
        usage="%(prog)s DATA_SET RESULTS [RESULTS ...] -o OUT [options]\n       %(prog)s MANIFEST -o OUT",
        description=_DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("source", metavar="DATA_SET", help="a folder of sequences with their truth, or a manifest")
    add("results", nargs="*", metavar="RESULTS", help="a folder of trackers' folders, or one tracker's")
    add("-o", "--output", metavar="OUT", required=True, help="the folder of the tables")
    add("--format", help="for files of bare numbers whose format cannot be told, such as otb")
    add("--all", action="store_true", help="list each problem, and not one example of each cause")
    add("--overwrite", action="store_true", help="first remove the results that OUT holds")
    add_computing(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from pipelines.cli.console import say, say_not_waited_for
    from pipelines.evaluation import run_evaluation
    from spot.annotations import listed
    from spot.jobs.evaluate import UNNAMED_VARIANT, Evaluation
    from spot.jobs.pairing import read_runs
    from spot.store import storage

    launcher = make_launcher(args, args.output)
    notes: list[str] = []
    jobs = read_runs(args.source, args.results, args.format, notes)
    evaluation = Evaluation(
        args.output,
        " ".join(storage.redact(storage.absolute(url)) for url in (args.source, *args.results)),
        tuple(dict.fromkeys(entry.variant or UNNAMED_VARIANT for job in jobs for entry in job.entries)),
        args.storage_options,
        args.stall_seconds,
    )
    for note in listed(notes, args.source):
        say(f"note: {note}")
    if run_evaluation(jobs, evaluation, launcher, overwrite=args.overwrite):
        return int(not _show_results(jobs, evaluation, every_problem=args.all))
    say_not_waited_for(evaluation.out, dry=launcher.is_dry_run)
    return 0


def _show_results(jobs: Sequence["Job"], evaluation: "Evaluation", *, every_problem: bool) -> bool:
    """Print what the output holds, whichever runner made it. Returns whether there was no problem."""
    from pipelines.cli.console import counted, printable, show_summary
    from pipelines.cli.problems import show_causes
    from spot import tables
    from spot.jobs.evaluate import variants_with_other_ids
    from spot.metrics import HEADLINE
    from spot.metrics.benchmarks import benchmark_of
    from spot.store.records import OK

    columns = ["video_id", "status", "width", "segments"]
    videos = tables.read_table(evaluation.out, "videos", columns=columns).to_pylist()
    troubled = {video["video_id"] for video in videos if video["status"] != OK}
    records = evaluation.open_output().records([job.key for job in jobs if job.entry.video_id in troubled])
    problems = [(record.video_id, problem) for record in records.values() for problem in record.problems]
    show_causes(problems, every_one=every_problem)
    if any("cannot tell the format" in problem for _, problem in problems):
        print("--format names the format for all such files, as in --format otb.")
    summary = tables.read_table(evaluation.out, "summary", columns=["videos", "boxes"]).to_pydict()
    benchmark = benchmark_of(segment["format"] for video in videos for segment in video["segments"])
    if benchmark:
        print(f"{benchmark.title}:")
    show_summary(evaluation.out, benchmark.figures if benchmark else HEADLINE)
    if not any(summary["boxes"]) and not troubled:
        print("The truth has no box after the first, as in a benchmark's test set, so nothing is scored.")
    unopened = sum(video["width"] is None and video["status"] != "failed" for video in videos)
    if unopened and (not benchmark or benchmark.protocol == "got10k"):
        print(f"{counted(unopened, 'video')} could not be opened, so got10k figures are not clipped.")
    if min(summary["videos"]) < len(videos):
        print("Not every variant has every video, so only the ranks compare like with like.")
    for variant in variants_with_other_ids(evaluation.out):
        print(printable(f"The ids of {variant} are mostly not the truth's: read only hota, mota and idf1."))
    print(printable(f"Tables: {evaluation.out}/{{videos,object_metrics,video_metrics,summary}}"))
    if any(summary["boxes"]):
        print(printable(f"To draw the curves: {shlex.join(['spot', 'plot', evaluation.out])}"))
    return not troubled
