"""Noticing that a dissolve or a cut has led to another scene, or that the light has changed.

A detector follows a dissolve into whatever takes its object's place. So the picture's colours are compared
with those of a few seconds ago. While they are foreign, a box counts only if it has its prompt's colours.
"""

import math

import numpy as np

from spot.tracking._native.compiling import Stage, kernel
from spot.tracking._native.simd import LANES, load, root, store
from spot.tracking.appearance.colour import SURVEY, sample_colours
from spot.tracking.appearance.features import dot, mix
from spot.tracking.appearance.sampling import picture_size
from spot.tracking.geometry import extent_of, ramp
from spot.tracking.model import COLOURS, PATCH_STRIDE, THUMBNAIL_COLUMNS, THUMBNAIL_ROWS, Picture, Scratch
from spot.tracking.states import OCCLUDED, TRACKED
from spot.tracking.survey import colours_in
from spot.tracking.workspace import Workspace

# The views that are kept: from between one and two lags ago, from the last lag's end, and the last two.
HOME, NEXT_HOME, LAST, NOW = range(4)
COMPARE_EVERY, LAG = 6, 48
# Likeness is Bhattacharyya's coefficient of two histograms. The picture's and the box's must add up to this.
LEAST_LIKENESS = 0.65
# A camera that travels meets new colours. From the first distance to the second, up to so much less will do.
NEAR, FAR, ALLOWANCE = 0.1, 0.35, 0.2
# Colours have changed at once below this likeness. Thumbnails that correlate so well show one scene.
ABRUPT, SAME_LAYOUT = 0.6, 0.8
# A box that still correlates so well with its prompt is the object in another light.
SAME_SHAPE = 0.45
# In a dissolve of plain scenes such changes follow each other within so many ticks.
UNSTEADY = 20
# Views are brought to one brightness, so that a dimmed scene stays the same. Nothing is learned in the dark.
USUAL_BRIGHTNESS, DARK = 120.0, 32.0
_MIDDLE = 0.7


def initialise(work: Workspace, first: int) -> None:
    """Remember the colours of the boxes from `first` on, and the scene if no others are there."""
    for index in range(first, len(work.boxes)):
        work.prompt_colours[index] = _colours_of(work, index)
    if first == 0:
        # Learning afresh in the course of a dissolve does not make the scene steady.
        unsteady_until = work.scenes["unsteady_until"][0]
        _compare(work, True)
        work.views[:] = work.views[LAST]
        work.scenes[["likeness", "relit_until", "unsteady_until"]] = 1, 0, unsteady_until


@kernel
def _take_view(
    picture: Picture, scratch: Scratch, brightness: float, layout: np.ndarray, view: np.ndarray
) -> None:
    """Two unit vectors, joined: the roots of the picture's histogram of colours, and its small thumbnail."""
    (width, height), side = picture_size(picture), np.int64(SURVEY)
    gain = USUAL_BRIGHTNESS / max(brightness, DARK)
    sample_colours(picture, 0.0, 0.0, width / side, height / side, side, side, gain, scratch)
    for at in range(0, COLOURS, LANES):
        store(view, at, 0)
    for at in range(SURVEY**2):
        view[scratch.colours[at // SURVEY * PATCH_STRIDE + at % SURVEY]] += 1 / SURVEY**2
    for at in range(0, COLOURS, LANES):
        store(view, at, root(load(view, at)))
    mix(view[COLOURS:], 0.0, layout, 1 / math.sqrt(dot(layout, layout, len(layout)) + 1), len(layout))


@Stage
def _compare(
    picture: Picture,
    scratches: np.ndarray,
    thumbnails: np.ndarray,
    visibilities: np.ndarray,
    views: np.ndarray,
    scenes: np.ndarray,
    at_once: bool,
) -> float:
    """Now and then, see if the scene or its light has changed. Returns the likeness that a box needs."""
    scene, view, colours, length = scenes[0], views[NOW], np.int64(COLOURS), views.shape[1]
    if not at_once:
        (width, height), kept = picture_size(picture), 0.0 if scene.cut else 1 - scene.tick / (2 * LAG)
        scene.travel_x = kept * scene.travel_x + scene.shift_x / width
        scene.travel_y = kept * scene.travel_y + scene.shift_y / height
    least = LEAST_LIKENESS - ALLOWANCE * ramp(max(abs(scene.travel_x), abs(scene.travel_y)), NEAR, FAR)
    if not (at_once or scene.cut or (scene.tick and scene.ticks % COMPARE_EVERY == 0)):
        return least - scene.likeness
    layout = thumbnails[0, THUMBNAIL_ROWS * THUMBNAIL_COLUMNS :]
    _take_view(picture, scratches[0], scene.brightness, layout, view)
    is_same_layout = dot(view[COLOURS:], views[HOME, COLOURS:], length - COLOURS) > SAME_LAYOUT
    if dot(view, views[LAST], colours) < ABRUPT:
        if is_same_layout if scene.cut else scene.ticks >= scene.unsteady_until:
            scene.relit_until = scene.ticks + COMPARE_EVERY
            for slot in (HOME, NEXT_HOME):
                mix(views[slot], 0.0, view, 1.0, length)
        scene.unsteady_until = scene.ticks + UNSTEADY
    scene.likeness = 1.0 if is_same_layout else dot(view, views[HOME], colours)
    mix(views[LAST], 0.0, view, 1.0, length)
    # Home moves along with the camera, and to a foreign scene only with an object.
    may_move = scene.likeness >= least
    for visibility in visibilities:
        may_move |= visibility.state == TRACKED
    if may_move and not at_once and scene.tick and scene.ticks % LAG == 0:
        for slot in (HOME, NEXT_HOME):
            mix(views[slot], 0.0, views[slot + 1], 1.0, length)
    return least - scene.likeness


def is_relit(work: Workspace) -> bool:
    _compare(work, True)
    scene = work.scenes[0]
    return bool(scene["ticks"] < scene["relit_until"] and scene["brightness"] > DARK)


def find_strangers(work: Workspace) -> list[int]:
    """The detectors whose boxes hold something of another scene. Their evidence is erased."""
    if (needed := _compare(work, False)) <= 0:
        return []
    visibilities = work.visibilities
    is_changed = (work.appearances["prompt_correlation"] < SAME_SHAPE) | (visibilities["state"] >= OCCLUDED)
    strangers = [
        index
        for index in np.flatnonzero(is_changed & ~visibilities["paused"]).tolist()
        if _likeness(_colours_of(work, index), work.prompt_colours[index]) < needed
    ]
    # One that was resting has no features of this frame.
    work.grids["map_rows"][strangers] *= ~visibilities["resting"][strangers]
    work.evidence[strangers, work.positions[strangers]], visibilities["resting"][strangers] = 0, False
    return strangers


def _likeness(colours: np.ndarray, others: np.ndarray) -> float:
    counts = np.bincount(colours, minlength=COLOURS) * np.bincount(others, minlength=COLOURS)
    return np.sqrt(counts).sum() / len(colours)


def _colours_of(work: Workspace, index: int) -> np.ndarray:
    records = (each.view(np.recarray)[index] for each in (work.boxes, work.refinements))
    x, y, width, height = extent_of.py_func(*records)
    width, height = _MIDDLE * width, _MIDDLE * height
    return colours_in(work, np.array([x - width / 2, y - height / 2, width, height])).ravel()
