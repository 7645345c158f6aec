"""Sharing a stage's detectors out among threads. The results are the same with any number of them."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from spot.tracking._native.compiling import Stage
from spot.tracking.workspace import Workspace

# Waking a thread costs as much as tracking an object or two.
DETECTORS_A_LANE = 6
# By this many, the stages that are not shared take most of the time.
MOST_LANES = 8


class Crew:
    """The calling thread, and up to `threads` - 1 more, which start when they are first needed."""

    def __init__(self) -> None:
        self.threads = 1
        self._helpers: ThreadPoolExecutor | None = None

    def run(self, stage: Stage, work: Workspace, *rest: Any) -> None:
        """Call `stage(work, *rest, lane, lanes)` for each lane, which is to take every `lanes`-th detector.

        The stage may write only what is its detectors' or its lane's, and read nothing that others write.
        """
        lanes = min(self.threads, MOST_LANES, len(work.boxes) // DETECTORS_A_LANE)
        if lanes <= 1:
            stage(work, *rest, 0, 1)
            return
        work.allot_lanes(lanes)
        self._helpers = self._helpers or ThreadPoolExecutor(MOST_LANES - 1, "spot-tracking")
        helping = [self._helpers.submit(stage, work, *rest, lane, lanes) for lane in range(1, lanes)]
        stage(work, *rest, 0, lanes)
        for each in helping:
            each.result()
