"""The tracker's state, by owner. Each class describes a NumPy record, and arrays have one for each detector.

Lengths are in pixels unless they are called cells. A box is given by its centre.
"""

import functools
import math
from typing import Any

import numpy as np

from spot.tracking.parameters import Parameters

Picture = tuple[np.ndarray, np.ndarray, np.ndarray, bool]

PATCH_SIDE = 266
PATCH_STRIDE = 280
CELL_STRIDE = 80
BINS = 24
COLOURS = 16**3
SILHOUETTE_SIDE = 88
CUES = 14
MAP_ROWS, MAP_COLUMNS = 96, 144
THUMBNAIL_ROWS, THUMBNAIL_COLUMNS, GLANCE_SIDE = 64, 96, 16

# The dummy root of a star (Eq. 6) is the last node of the graph, after the detectors.
ROOT, NO_PARENT = -1, -2

# A detector's templates. Those from POSITIVE on last for one frame, and are not saved.
WEIGHTS, LONG_TERM_WEIGHTS, MEAN_TEMPLATE, PROMPT_TEMPLATE, POSITIVE, GRADIENT, DIRECTION = range(7)
TEMPLATES = DIRECTION + 1
INSIDE, AROUND, OWNERSHIP = range(3)
VARIANCE, PROMPTED_OVERLAP = range(2)
BY_PLACE, FIRST_NEIGHBOUR, NEIGHBOURS_STOP = range(3)

STRUCTURES = ("none", "star", "mst")
NONE, STAR, MST = range(3)
STEPS = ("pa", "pa1", "pa2")
PA, PA1, PA2 = range(3)


class Setup(Parameters):
    """The parameters and the settings, as the kernels read them."""

    cell: int
    channels: int
    gradient_channels: int
    structure: int
    step: int
    stiffness: float
    aggressiveness: float
    gate: float
    pull: float
    dalal_triggs: bool
    colour: bool
    gamma: bool
    interpolate: bool
    occlusion: bool
    learned_springs: bool
    counts_colours: bool
    follows_shape: bool
    follows_silhouette: bool
    refines: bool
    whole_pixels: bool


class Scene:
    """What all detectors share."""

    # The time since the last frame that was tracked, and since the last tick, in thirtieths of a second.
    # Objects learn and age only at a tick, so that a fast camera does not hurry them.
    time_step: float
    clock: float
    tick: bool
    ticks: int
    # How far the camera has moved the picture, whether it was a cut, the frames in a row that have repeated
    # the last one tracked, and how many did so before it.
    shift_x: float
    shift_y: float
    cut: bool
    # The running mean of the shifts a unit of time, and what this frame's has beyond that.
    pan_x: float
    pan_y: float
    jerk_x: float
    jerk_y: float
    repeats: int
    skipped: int
    # Of the thumbnails, in gray levels: the last one's mean and mean deviation, which is negative before
    # the first, and the usual difference between two that are aligned.
    brightness: float
    contrast: float
    mismatch: float
    # How like the picture's colours are to those of a few seconds ago, from 0 to 1.
    likeness: float
    # The fading sums of the camera's shifts since the last cut, in pictures.
    travel_x: float
    travel_y: float
    # The ticks until which objects may be learned afresh in a new light, and no further one is believed.
    relit_until: int
    unsteady_until: int
    # A pyramid's scale, and a star's root.
    zoom: float
    root_x: float
    root_y: float


class Box:
    """A detector's box, and its last prompt by corner and size. A part's `owner` is its object's detector."""

    object: int
    owner: int
    x: float
    y: float
    width: float
    height: float
    prompt_x: float
    prompt_y: float
    prompt_width: float
    prompt_height: float
    # A bit for each side at which the prompt was cut by the picture's border, until the object is all in.
    cut: int


class Grid:
    """A template's cells, the lattice of its positions in this frame, and where its features start."""

    rows: int
    columns: int
    cell_width: float
    cell_height: float
    map_rows: int
    map_columns: int
    map_x: float
    map_y: float
    start: int


class Spring:
    """What ties a node to its parent."""

    parent: int
    rest_x: float
    rest_y: float
    stiffness: float


class Motion:
    """An alpha-beta filter, whose velocity is relative to the scene.

    The `guess` is where the box would be had this frame brought no news, and the `search` is a far place to
    examine.
    """

    predicted_x: float
    predicted_y: float
    search_x: float
    search_y: float
    velocity_x: float
    velocity_y: float
    # The share of the camera's jerks that moves the object: 1 in a shake, and 0 if the camera follows it.
    coupling: float
    # The fading sum of the squared jerks that it has been learned from.
    jerk_power: float
    innovation_x: float
    innovation_y: float
    position_gain: float
    guess_x: float
    guess_y: float
    guess_width: float
    guess_height: float


class Appearance:
    """How well the box matches. Scores are responses less the `background`, the window's mean response."""

    background: float
    score: float
    mean_score: float
    relative_score: float
    # The mean score under the long-term weights, and the recent and the worst as a share of that.
    long_term_mean: float
    long_term_score: float
    least_long_term_score: float
    # Correlations with the mean template and with the prompt's.
    correlation: float
    mean_correlation: float
    prompt_correlation: float
    least_prompt_correlation: float
    # The weight of this frame's example in learning, from 0 to 1, and how many have been learned from.
    example_weight: float
    updates: int


class Silhouette:
    """The IoU that it has had with the box, its area, how much larger the prompt was, and frames to lead."""

    fit: float
    area: float
    margin: float
    lead: int


class Refinement:
    """How the object's extent differs from the detector's box, and what the refiner last said of it."""

    # The shift in shares of the box's sides, and the logarithms of the ratios of the sides.
    shift_x: float
    shift_y: float
    stretch_x: float
    stretch_y: float
    quality: float
    presence: float
    # The log-odds that the box is on its object, by the last answer and by the recent ones.
    odds: float
    recent_odds: float
    # The highest log-odds that other things have had, while the object was surely elsewhere.
    impostor_odds: float
    # Whether the last answer was enough to find a hidden object.
    found: bool
    # The object that it last crossed, how often the two are still to be compared, and the log-odds that a
    # swap has gained in the comparisons so far.
    partner: int
    comparisons: int
    swap_gain: float
    # The extent's sides when the refiner was last sure of it.
    sure_width: float
    sure_height: float
    # How far the last answer moved the extent, and how much the next is needed: at 1 it is asked for.
    change: float
    need: float
    # What is subtracted from each channel of a crop, and the gain.
    mean_luma: float
    mean_cb: float
    mean_cr: float
    gain: float
    # The prompt's mean Cb and Cr, in the upper and the lower half of its box.
    upper_cb: float
    upper_cr: float
    lower_cb: float
    lower_cr: float


class Visibility:
    state: int
    # Ticks since the prompt, searches elsewhere, and ticks hidden.
    age: int
    searches: int
    unseen: int
    paused: bool
    # Whether it is followed by a glance alone, in this frame and in the last, and whether it meets another.
    resting: bool
    rested: bool
    touches: bool
    # Whether a place far from the prediction is examined in this frame.
    elsewhere: bool
    # Ticks since the object was last seen for sure, how many of them it has missed, and whether this frame
    # has ended such a gap.
    doubted: int
    missed: int
    regained: bool
    at_edge: bool
    vanished: bool
    # Whether the object has just been hidden, or the refiner's verdict on it has just fallen.
    changed: bool
    # Since the prompt: the sum of its overlaps with others, and the furthest, in sizes, that it was found.
    crowding: float
    largest_leap: float


@functools.cache
def dtype_of(record: type) -> np.dtype:
    kinds = {
        name: kind for base in record.__mro__ for name, kind in getattr(base, "__annotations__", {}).items()
    }
    return np.dtype(list(kinds.items()), align=True)


def records(record: type, count: int, **values: Any) -> np.ndarray:
    """An array of records, which are zero but for `values`."""
    array = np.zeros(count, dtype_of(record))
    for name, value in values.items():
        array[name] = value
    return array


REPORT = np.dtype(
    [
        ("object", np.int32),
        ("whole", np.bool_),
        ("state", np.int8),
        *[(name, np.float64) for name in ("confidence", "x", "y", "width", "height")],
        *[(f"guess_{name}", np.float32) for name in ("x", "y", "width", "height")],
        *[(name, np.float32) for name in ("rest_x", "rest_y", "stiffness")],
        ("anchor", np.int32),
        # The confidence before any hindsight.
        ("live_confidence", np.float32),
    ],
    align=True,
)


def boxes_of(reports: np.ndarray | np.void) -> np.ndarray:
    """float64 (..., 4): the x, y, width and height of one report or of many."""
    return np.stack([reports[side] for side in ("x", "y", "width", "height")], axis=-1)


# Room for describing one tile. Every array starts on a multiple of 32 bytes.
Scratch = Any
SCRATCH = np.dtype(
    [
        ("patch", np.float32, (3, PATCH_SIDE * PATCH_STRIDE)),
        ("strips", np.float32, (2, PATCH_STRIDE * BINS)),
        ("cells", np.float32, (CELL_STRIDE * CELL_STRIDE * BINS,)),
        *[(name, np.float32, (CELL_STRIDE * CELL_STRIDE,)) for name in ("energy", "blocks")],
        *[(name, np.float32, (PATCH_STRIDE,)) for name in ("lengths", "blend")],
        *[(name, np.int32, (PATCH_STRIDE,)) for name in ("slots", "near", "far")],
        ("colours", np.int32, (PATCH_SIDE // 2 * PATCH_STRIDE,)),
        ("palette", np.float32, (COLOURS * 8,)),
        ("sums", np.float32, (MAP_ROWS + 8, MAP_COLUMNS + 8)),
        ("queue", np.int32, (SILHOUETTE_SIDE**2,)),
    ]
)


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
