"""The arrays that the stages work on. A stage's arguments name the ones that it reads and writes."""

import dataclasses
import functools
import math
from collections.abc import Mapping

import numpy as np

from spot.tracking import calibration
from spot.tracking._native.simd import LANES
from spot.tracking.appearance.colour import SURVEY, palette
from spot.tracking.appearance.features import channel_count
from spot.tracking.config import Config
from spot.tracking.model import (
    COLOURS,
    CUES,
    GLANCE_SIDE,
    NO_PARENT,
    POSITIVE,
    REPORT,
    SCRATCH,
    STEPS,
    STRUCTURES,
    TEMPLATES,
    THUMBNAIL_COLUMNS,
    THUMBNAIL_ROWS,
    Appearance,
    Box,
    Grid,
    Motion,
    Picture,
    Refinement,
    Scene,
    Setup,
    Silhouette,
    Spring,
    Visibility,
    aligned_zeros,
    dtype_of,
    records,
)
from spot.tracking.refiner import network
from spot.tracking.states import PROMPTED

_RECORDS = (
    "boxes",
    "motions",
    "appearances",
    "silhouettes",
    "refinements",
    "visibilities",
    "memories",
    "glances",
    "prompt_colours",
)
_SAVED = (*_RECORDS, "scenes", "thumbnails", "views", "grids", "springs", "order", "colours", "pairs")
_FIRST_APPEARANCE = {
    "mean_correlation": 0.6,
    "relative_score": 1,
    "long_term_score": 1,
    "least_long_term_score": 1,
    "prompt_correlation": 1,
    "least_prompt_correlation": 1,
}
_palette = functools.cache(palette)


@functools.lru_cache(maxsize=64)
def setups_for(config: Config) -> np.ndarray:
    """The parameters and settings as the kernels read them, in an array of one."""
    values = dataclasses.asdict(config.tuned) | config.as_dict()
    values |= {
        "cell": 4,
        "channels": channel_count(config),
        "gradient_channels": 3 if config.gradients == "colour" else 1,
        "structure": STRUCTURES.index(config.structure),
        "step": STEPS.index(config.step),
        "dalal_triggs": config.features == "dalal-triggs",
        "learned_springs": config.springs == "learned",
        "counts_colours": config.colour or config.size in ("refine", "follow"),
        "follows_shape": config.size in ("refine", "follow"),
        "follows_silhouette": config.size == "follow",
        "refines": config.size == "refine",
        "whole_pixels": False,
    }
    if config.search == "frame":
        # The papers have no floor under the gradients; this one only keeps a flat block from dividing by 0.
        values |= {"cell": 8, "gradient_floor": 0.1, "first_slack": 1.0, "counts_colours": False}
        values |= {"whole_pixels": config.size == "fixed"}
    if config.springs == "fixed":
        values["spring_limit"] = math.inf
    if config.update == "joint":
        values["taper"] = 0.0
    if config.search == "frame" or config.update == "joint" or config.size == "pyramid":
        # These need every detector's features in every frame.
        values["rest_below"] = -math.inf
    return records(Setup, 1, **{name: values[name] for name in dtype_of(Setup).names or ()})


def new_scratches(threads: int = 1) -> np.ndarray:
    scratches = aligned_zeros((threads,), SCRATCH)
    scratches["palette"] = _palette()
    return scratches


class Workspace:
    """Everything of one tracker. Arrays have a row for each detector, and those of the graph one for ROOT.

    Attributes:
        templates: float32 (n, TEMPLATES, length), each a flat map.
        colours: float32 (n, 3, COLOURS), the counts INSIDE and AROUND the box, and the OWNERSHIP.
        pairs: float32 (2, n, n). VARIANCE is that of the difference of two detectors' innovations, and on the
            diagonal of one's own. PROMPTED_OVERLAP is the IoU that two were prompted with, while it lasts.
        views: the picture's colours and layout at several times, for `scenery`.
        features: the flat maps of this frame, each from its grid's `start`. A resting detector has none.
        responses: the first term of Eq. 1 at each position of each lattice.
        evidence: the responses less their mean; in a window also divided by the mean score.
        positions: the best configuration. `rivals` is the one that the joint update steps away from.
        ranking: the detectors BY_PLACE, and each one's FIRST_NEIGHBOUR and NEIGHBOURS_STOP in that order.
        beliefs, hull, across, places, merits: scratch. `scratches` and `activations` have a row a lane.
    """

    picture: Picture

    def __init__(self, config: Config) -> None:
        self.config, self.size = config, (0, 0)
        self.setups, self.channels = setups_for(config), channel_count(config)
        self.scratches = new_scratches(0)
        self.coefficients = np.array(calibration.confidence_coefficients(config))
        self.scenes = records(Scene, 1, zoom=1, contrast=-1)
        self.thumbnails = np.zeros((2, THUMBNAIL_ROWS * THUMBNAIL_COLUMNS * 5 // 4), np.float32)
        self.views = np.zeros((4, COLOURS + THUMBNAIL_ROWS * THUMBNAIL_COLUMNS // 4), np.float32)
        self.prompt_colours = np.zeros((0, SURVEY**2), np.int16)
        self.glances = np.zeros((0, GLANCE_SIDE**2), np.float32)
        self.boxes, self.motions, self.appearances = (
            records(Box, 0),
            records(Motion, 0),
            records(Appearance, 0),
        )
        self.silhouettes, self.visibilities = records(Silhouette, 0), records(Visibility, 0)
        self.grids, self.springs, self.order = records(Grid, 1), records(Spring, 1), np.zeros(1, np.int64)
        self.templates, self.colours = aligned_zeros((0, TEMPLATES, 0)), aligned_zeros((0, 3, COLOURS))
        self.pairs, self.refinements = np.zeros((2, 0, 0), np.float32), records(Refinement, 0)
        self.memories = np.zeros((0, network.MEMORY * (config.size == "refine")), np.int16)
        self.allot_lanes(1)
        self.allot_maps(0, 0, 0)

    def allot_lanes(self, lanes: int) -> None:
        """Make room for so many threads to work at once."""
        if lanes > len(self.scratches):
            self.scratches = new_scratches(lanes)
            if self.config.size == "refine":
                self.layers, self.weights, self.activations = network.load_network(lanes)

    def rearrange(self, keep: np.ndarray, boxes: np.ndarray, grids: np.ndarray) -> None:
        """Keep the detectors `keep`, and add untrained ones after them. The graph is left to be linked."""
        kept, count = len(keep), len(boxes)
        added = {
            "boxes": boxes,
            "motions": records(
                Motion,
                count,
                predicted_x=boxes["x"],
                predicted_y=boxes["y"],
                coupling=1,
            ),
            "appearances": records(Appearance, count, **_FIRST_APPEARANCE),
            "silhouettes": records(Silhouette, count),
            "refinements": records(
                Refinement,
                count,
                quality=1,
                presence=1,
                need=1,
                odds=5,
                recent_odds=5,
                sure_width=boxes["width"],
                sure_height=boxes["height"],
            ),
            "memories": np.zeros((count, self.memories.shape[1]), np.int16),
            "glances": np.zeros((count, GLANCE_SIDE**2), np.float32),
            "prompt_colours": np.zeros((count, SURVEY**2), np.int16),
            "visibilities": records(Visibility, count, state=PROMPTED),
        }
        for name in _RECORDS:
            setattr(self, name, _joined(getattr(self, name)[keep], added[name]))
        self.boxes["owner"][:kept] = np.searchsorted(keep, self.boxes["owner"][:kept])
        self.grids = _joined(self.grids[keep], grids, self.grids[-1:])
        self.springs = records(Spring, len(self.grids), parent=NO_PARENT)
        self.order = np.zeros(len(self.grids), np.int64)
        self._hold(self.templates[keep, :POSITIVE], self.colours[keep])
        pairs, self.pairs = self.pairs, np.zeros((2, kept + count, kept + count), np.float32)
        self.pairs[:, :kept, :kept] = pairs[:, keep[:, None], keep]

    def _hold(self, templates: np.ndarray, colours: np.ndarray) -> None:
        """Make aligned room for every detector's templates and colours, and fill the first rows."""
        length = int((self.grids["rows"] * self.grids["columns"]).max()) * self.channels
        self.templates = aligned_zeros((len(self.boxes), TEMPLATES, length))
        self.templates[: len(templates), :POSITIVE, : templates.shape[2]] = templates[..., :length]
        self.colours = aligned_zeros((len(self.boxes), 3, COLOURS))
        self.colours[: len(colours)] = colours

    def allot_maps(self, rows: int, columns: int, features: int) -> None:
        """Make room for lattices of up to rows x columns, each with a vector's room past its end."""
        count, positions = len(self.boxes), rows * columns + LANES
        self.features = aligned_zeros((features,))
        self.responses, self.evidence = aligned_zeros((count, positions)), aligned_zeros((count, positions))
        self.beliefs = aligned_zeros((count + 3, positions))
        self.hull, self.across = np.zeros((3, max(rows, columns))), aligned_zeros((columns + LANES,))
        self.positions, self.rivals = np.zeros((2, count + 1), np.int64)
        self.places, self.merits = np.zeros((count + 1, 2)), np.zeros(count)
        self.ranking = np.stack([np.arange(count), np.full(count, 0), np.full(count, count)])
        self.cues, self.reports = np.zeros((count, CUES)), np.zeros(count, REPORT)

    def share(self, other: "Workspace") -> None:
        """Take on another's state, of which `rearrange` must then make its own copy."""
        for name in (*_SAVED, "templates", "size"):
            setattr(self, name, getattr(other, name))
        self.scenes, self.thumbnails = other.scenes.copy(), other.thumbnails.copy()
        self.views = other.views.copy()

    def saved(self) -> dict[str, np.ndarray]:
        """All that outlasts a frame, uncopied."""
        return {name: getattr(self, name) for name in (*_SAVED, *self._lasting_maps())} | {
            "templates": self.templates[:, :POSITIVE]
        }

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        for name in _SAVED:
            setattr(self, name, saved[name].astype(getattr(self, name).dtype))
        self._hold(saved["templates"], saved["colours"])

    def _lasting_maps(self) -> tuple[str, ...]:
        """A resting object goes on with those of the last frame."""
        return ("evidence", "positions") if len(self.boxes) and self.setups["rest_below"][0] > 0 else ()

    def restore_maps(self, saved: Mapping[str, np.ndarray]) -> None:
        for name in self._lasting_maps():
            getattr(self, name)[:] = saved[name]


def _joined(*arrays: np.ndarray) -> np.ndarray:
    # Left to itself, NumPy would pack the records, and the kernels know them aligned.
    return np.concatenate(arrays, dtype=arrays[0].dtype)
