"""What the options of several commands have in common."""

import argparse
import math
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipelines.launcher import Launcher


def above_zero(kind: Callable[[str], float]) -> Callable[[str], float]:
    """An argparse type for a positive `int` or `float`."""

    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
        return value

    return number


def at_least_zero(kind: Callable[[str], float], most: float = 1e9) -> Callable[[str], float]:
    """An argparse type for an `int` or `float` from 0 to `most`."""

    def number(text: str) -> float:
        if not 0 <= (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(f"must be from 0 to {most:,.0f}, not {text}")
        return value

    return number


def add_selection(parser: argparse.ArgumentParser) -> None:
    """The options that make a `spot.present.selection.Selection`."""
    add = parser.add_argument_group("which tracks").add_argument
    add("--video", action="append", default=[], metavar="ID", help="only this video; may be repeated")
    add("--variant", help="which point of a sweep (default: the first)")
    add("--seed", type=int, help="which of the repeats (default: the first)")


def add_computing(parser: argparse.ArgumentParser) -> None:
    """The options of a command that runs a pipeline. Those that it does not know go to Beam."""
    parser.set_defaults(beam_options=[])
    add = parser.add_argument_group("computing").add_argument
    add("--workers", "--direct_num_workers", type=above_zero(int), metavar="N", help="cores (default: all)")
    add("--runner", metavar="NAME", help="a Beam runner; options that are not listed here go to Beam")
    add(
        "--stall-seconds",
        type=above_zero(float),
        default=300,
        metavar="S",
        help="a worker that makes no progress for so long has hung (default: %(default)s)",
    )


def make_launcher(args: argparse.Namespace, out: str) -> "Launcher":
    """What those options ask for, once it is known to be usable with this output."""
    from pipelines.launcher import Launcher

    launcher = Launcher(args.workers or available_cores(), args.runner, args.beam_options)
    launcher.require_reachable([out])
    launcher.check()
    return launcher


def available_cores() -> int:
    """Those that this process may use, which in a container or a batch slot are not all the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
