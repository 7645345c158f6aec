"""Noticing that a dissolve or a cut has led to another scene, or that the light has changed.

A detector follows a dissolve into whatever takes its object's place. So the picture's colours are compared
with those of a few seconds ago. While they are foreign, a box counts only if it has its prompt's colours.
"""

import numpy as np

from spot.tracking.geometry import extent_of
from spot.tracking.model import COLOURS, THUMBNAIL_COLUMNS, THUMBNAIL_ROWS
from spot.tracking.states import OCCLUDED, TRACKED
from spot.tracking.survey import colours_in
from spot.tracking.workspace import Workspace

# The views that are kept: from between one and two lags ago, from the last lag's end, and the last of all.
HOME, NEXT_HOME, LAST = range(3)
COMPARE_EVERY, LAG = 6, 48
# Likeness is Bhattacharyya's coefficient of two histograms. The picture's and the box's must add up to this.
LEAST_LIKENESS = 0.65
# Colours have changed at once below this likeness. A cut keeps the layout from this correlation on.
ABRUPT, SAME_LAYOUT = 0.6, 0.7
# A box that still correlates so well with its prompt is the object in another light.
SAME_SHAPE = 0.45
# In a dissolve of plain scenes such changes follow each other within so many ticks.
UNSTEADY = 20
_MIDDLE = 0.7


def initialise(work: Workspace, first: int) -> None:
    """Remember the colours of the boxes from `first` on, which have just been prompted, and their scene."""
    for index in range(first, len(work.boxes)):
        work.prompt_colours[index] = _colours_of(work, index)
    work.views[:], work.scenes["likeness"] = _view(work), 1


def compare(work: Workspace) -> None:
    """Set the scene's `likeness`, and `relit_until` if the same things have suddenly got other colours."""
    scene, view, views = work.scenes[0], _view(work), work.views
    if (view * views[LAST])[:COLOURS].sum() < ABRUPT:
        is_same_layout = (view * views[HOME])[COLOURS:].sum() > SAME_LAYOUT
        if is_same_layout if scene["cut"] else scene["ticks"] >= scene["unsteady_until"]:
            views[:], scene["relit_until"] = view, scene["ticks"] + COMPARE_EVERY
        scene["unsteady_until"] = scene["ticks"] + UNSTEADY
    scene["likeness"], views[LAST] = (view * views[HOME])[:COLOURS].sum(), view


def is_relit(work: Workspace) -> bool:
    compare(work)
    return bool(work.scenes["ticks"][0] < work.scenes["relit_until"][0])


def find_strangers(work: Workspace) -> list[int]:
    """The detectors whose boxes hold something of another scene. Their evidence is erased."""
    scene, visibilities = work.scenes[0], work.visibilities
    is_due = scene["tick"] and scene["ticks"] % COMPARE_EVERY == 0
    if is_due or scene["cut"]:
        compare(work)
    if is_due and scene["ticks"] % LAG == 0 and (visibilities["state"] == TRACKED).any():
        work.views[:LAST] = work.views[NEXT_HOME:]
    if scene["likeness"] >= LEAST_LIKENESS:
        return []
    is_changed = (work.appearances["prompt_correlation"] < SAME_SHAPE) | (visibilities["state"] >= OCCLUDED)
    strangers = [
        index
        for index in np.flatnonzero(is_changed & ~visibilities["paused"]).tolist()
        if (_roots(_colours_of(work, index)) * _roots(work.prompt_colours[index])).sum()
        < LEAST_LIKENESS - scene["likeness"]
    ]
    work.evidence[strangers, work.positions[strangers]], visibilities["resting"][strangers] = 0, False
    return strangers


def _roots(colours: np.ndarray) -> np.ndarray:
    return np.sqrt(np.bincount(colours, minlength=COLOURS).astype(np.float32) / len(colours))


def _view(work: Workspace) -> np.ndarray:
    """Two unit vectors, joined: the roots of the picture's histogram of colours, and its small thumbnail."""
    colours = colours_in(work, np.array([0.0, 0.0, *work.size])).ravel()
    layout = work.thumbnails[0, THUMBNAIL_ROWS * THUMBNAIL_COLUMNS :]
    return np.concatenate([_roots(colours), layout / np.sqrt((layout * layout).sum() + 1)])


def _colours_of(work: Workspace, index: int) -> np.ndarray:
    records = (each.view(np.recarray)[index] for each in (work.boxes, work.refinements))
    x, y, width, height = extent_of.py_func(*records)
    width, height = _MIDDLE * width, _MIDDLE * height
    return colours_in(work, np.array([x - width / 2, y - height / 2, width, height])).ravel()
