"""The tracker and its kernels. Nothing here reads or writes a file, besides Numba's cache.

`Tracker` answers frame by frame. `Recorder` is the same tracker for batch jobs, with hindsight. It
ignores `direction`, since the pass back from a first prompt is the job's.

`engine` lists the stages of a frame, and `model` the state that they share. For features and learning,
see `appearance`; for the springs, `structure`; and for when an object counts as seen, `visibility`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from spot.tracking.config import TRACKER_VERSION, Config

if TYPE_CHECKING:
    from spot.tracking.association import Detection
    from spot.tracking.descriptor import hog_features
    from spot.tracking.recorder import Recorder
    from spot.tracking.rows import Rows
    from spot.tracking.tracker import ConfidenceMap, Estimate, Tracker
    from spot.tracking.warmup import compile_kernels, is_compiled

__all__ = [
    "TRACKER_VERSION",
    "ConfidenceMap",
    "Config",
    "Detection",
    "Estimate",
    "Recorder",
    "Rows",
    "Tracker",
    "compile_kernels",
    "hog_features",
    "is_compiled",
]

_MODULES = "rows", "association", "tracker", "recorder", "descriptor", "warmup"


def __getattr__(name: str) -> Any:
    # Importing Numba takes longer than the whole of `spot --help` may.
    for module in _MODULES if name in __all__ else ():
        if name in (names := vars(importlib.import_module(f"{__name__}.{module}"))):
            return names[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
