"""The files of labelling tools and benchmarks. Each format's module reads it, and writes it if we export it.

Every reader gives the one model, `Annotations`; `reading` leads from a URL to it. `tabular` reads tables,
also for the manifest, and `discovery` and `listing` make a manifest of a folder.

A new format needs a module, its name in `formats`, a rule in `recognising`, and a case in the tests'
`in_every_format`. To export it, list its writer in `spot.present.export` and its name in that command.
"""

from spot.annotations.model import (
    DISTRACTOR,
    EVERY_FRAME,
    REGION,
    SIDES,
    UNSCORED,
    Annotations,
    Ignored,
    boxes_of,
    listed,
)
from spot.annotations.reading import read_annotations
from spot.annotations.source import VideoInfo

__all__ = [
    "DISTRACTOR",
    "EVERY_FRAME",
    "REGION",
    "SIDES",
    "UNSCORED",
    "Annotations",
    "Ignored",
    "VideoInfo",
    "boxes_of",
    "listed",
    "read_annotations",
]
