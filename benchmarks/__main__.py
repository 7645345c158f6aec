"""`python -m benchmarks [SECTION ...]`, from the root of the checkout."""

import argparse
import os
import platform
import sys
import time
import traceback
from pathlib import Path

from benchmarks import (
    accuracy,
    crowds,
    detections,
    edits,
    kernels,
    labelling,
    measuring,
    peers,
    pipeline,
    ranking,
    robustness,
    scaling,
    scoring,
    tools,
    whole_runs,
)
from benchmarks.bench import Bench, cores
from benchmarks.trackers import OURS, PEERS
from spot import __version__
from spot.tracking import compile_kernels

_ROOT = Path(__file__).resolve().parents[1]
GROUPS = {
    "quality": (
        accuracy.accuracy,
        accuracy.keyframes,
        accuracy.corrections,
        robustness.edited,
        robustness.hindsight,
        whole_runs.skim,
        edits.edits,
        ranking.ranking,
        accuracy.middle,
        detections.detections,
        accuracy.table2,
        accuracy.choices,
        accuracy.structures,
        measuring.distances,
    ),
    "speed": (
        peers.peers,
        peers.script,
        kernels.objects,
        kernels.hog,
        kernels.mot,
        pipeline.startup,
        pipeline.decoding,
        whole_runs.pace,
        whole_runs.turnover,
        crowds.spare,
        crowds.swarms,
        pipeline.workers,
        scaling.short,
        scaling.evaluating,
        scaling.planning,
        pipeline.archive,
        pipeline.s3,
        pipeline.memory,
        pipeline.correction,
        tools.tools,
        labelling.label,
        measuring.rows,
        measuring.pictures,
        scoring.scoring,
    ),
}
SECTIONS = {section.__name__: section for group in GROUPS.values() for section in group}


def build_parser() -> argparse.ArgumentParser:
    listing = "\n".join(
        f"{group}:\n" + "".join(f"  {section.__name__:<13}{section.__doc__}\n" for section in sections)
        for group, sections in GROUPS.items()
    )
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Print accuracy, speed and memory as Markdown, each beside a peer or a limit.",
        epilog=listing,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "sections",
        nargs="*",
        metavar="SECTION",
        default=list(GROUPS),
        help="a section or a group (default: all)",
    )
    add(
        "--footage", type=Path, default=_ROOT.parent / "shared/footage", help="a folder of SUITE/manifest.csv"
    )
    add(
        "--work",
        type=Path,
        default=_ROOT / "build/benchmarks",
        help="for results, the peers and generated inputs; remove its `inputs` if their sources change",
    )
    add("--suites", nargs="+", metavar="SUITE", help="for the sections that track footage")
    add("--trackers", nargs="+", choices=[*OURS, *PEERS], help="for peers")
    add("--frames", type=int, default=40, metavar="N", help="peers track the first N (default: 40; 0: all)")
    add("--seeds", type=int, metavar="N", help="in place of each section's own number")
    add("--scale", type=float, default=1.0, help="multiplies the lengths and numbers of videos (default: 1)")
    add("--peers-python", type=Path, help="the Python of a ready environment with benchmarks/peers.yml")
    return parser


def main() -> int:
    """Returns 1 if a section could not be run. A target that is missed is only printed."""
    parser = build_parser()
    options = vars(parser.parse_args())
    names = options.pop("sections")
    if unknown := set(names) - SECTIONS.keys() - GROUPS.keys():
        parser.error(f"there is no section {', '.join(sorted(unknown))}; --help lists them")
    bench = Bench(**options | {name: options[name].resolve() for name in ("footage", "work")})
    # The S3 clients must look for credentials nowhere but in their options.
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next(
        (line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine()
    )
    print(f"spot {__version__}, Python {platform.python_version()}, {cores()} cores of {processor}\n")
    compile_kernels()
    broken = []
    for section in (each for name in names for each in GROUPS.get(name) or [SECTIONS[name]]):
        print(f"## {section.__name__}\n\n{section.__doc__}\n", flush=True)
        began = time.perf_counter()
        try:
            section(bench)
        except Exception:
            traceback.print_exc()
            broken.append(section.__name__)
        print(f"({section.__name__} took {time.perf_counter() - began:.0f} s)\n", file=sys.stderr, flush=True)
    if broken:
        print(f"Could not be run: {', '.join(broken)}", file=sys.stderr)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
