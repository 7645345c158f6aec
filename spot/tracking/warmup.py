"""Compiling the kernels ahead of the first frame. Run as a program, this compiles half of them."""

import os
import subprocess
import sys
import threading

import numpy as np

from spot.tracking import finding, locating, motion, resting, structure, visibility
from spot.tracking.appearance import svm
from spot.tracking.config import Config
from spot.tracking.inputs import picture_of
from spot.tracking.refiner import asking, crossing, fusion
from spot.tracking.tracker import Tracker
from spot.tracking.workspace import Workspace

_FRAME = np.zeros((16, 16), np.uint8)
# The last stage that a frame compiles.
_LAST = visibility.count_frame


def is_compiled() -> bool:
    """Whether the kernels are in the cache, so that the first frame will not wait for the compiler."""
    return _LAST.is_cached()


def compile_kernels() -> None:
    """Compile the default preset's kernels, or load them. The few others follow when they are first used.

    Of the processes that share a cache, one compiles with a helper, and the others wait.
    """
    with _LAST.turn("all"):
        if _LAST.has_cache() and not is_compiled():
            _compile_with_a_helper()
    _track_a_little()


def _compile_with_a_helper() -> None:
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet):
        _track_a_little()


def _track_a_little() -> None:
    tracker = Tracker()
    tracker.update(_FRAME, {"one": (0, 0, 8, 8), "other": (8, 8, 8, 8)})
    # The same frame again would be a repeat, and so not tracked.
    tracker.update(_FRAME + 1)


def _compile_the_helpers_half() -> None:
    """The stages that have least in common with the others, in the order in which they are needed."""
    work = Workspace(Config())
    work.picture = picture_of(_FRAME)[0]
    crowd = work.boxes, work.motions, work.visibilities, work.refinements, work.pairs
    asking.encode_prompt.compile(work, 0)
    structure.link.compile(work)
    visibility.report.compile(work, True)
    motion.predict.compile(work, 1.0)
    finding.propose.compile(work)
    resting.rest.compile(work)
    locating.locate.compile(work, 0.0, 0.0)
    fusion.refine.compile(work, crowd, 0, 1)
    for stage in (
        crossing.settle,
        motion.carry_hidden,
        svm.update_separately,
        fusion.adopt_sides,
        motion.correct,
    ):
        stage.compile(work)


def _end_with_the_parent() -> None:
    """The pipe closes when the parent is done, fails or is killed."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    _compile_the_helpers_half()
