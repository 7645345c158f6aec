"""The search of the presets `default` and `fast`: a window round each prediction, resampled to the object."""

import numpy as np

from spot.tracking import finding, locating, neighbours, resting, structure
from spot.tracking._native.compiling import Stage, kernel
from spot.tracking._native.simd import LANES
from spot.tracking.appearance.features import describe, mix, template_length
from spot.tracking.appearance.svm import respond, set_evidence
from spot.tracking.crew import MOST_LANES, Crew
from spot.tracking.model import (
    LONG_TERM_WEIGHTS,
    OWNERSHIP,
    ROOT,
    STAR,
    VARIANCE,
    WEIGHTS,
    Appearance,
    Grid,
    Picture,
    Setup,
    Visibility,
)
from spot.tracking.resting import CALM_ABOVE
from spot.tracking.states import LOST
from spot.tracking.workspace import Workspace

# The first negatives overlap the prompt by this much at most: in a window, near misses teach the most.
NEGATIVE_OVERLAP = 0.6
MIN_CELLS, MAX_CELLS = 3, 16
# Smaller cells would show no more detail, and would shrink the window to less than a small object's step.
SMALLEST_CELL = 2.0
# Cells that a window reaches to each side; an object is about 7 across. Each makes rows of whole vectors.
CALM_REACH, USUAL_REACH, WIDE_REACH = 3, 7, 11
# A calm object still gets the usual window every few frames, for its negatives and its background.
USUAL_WINDOW_EVERY = 3
WIDEN_BELOW, WIDE_WINDOW_EVERY = 0.5, 4
# The long-term weights take over if they see the object this well, and this much better than in the box.
RECALL_ABOVE, RECALL_GAIN = 0.7, 0.3


def find(work: Workspace, crew: Crew) -> None:
    """Move every box to its place in the best configuration."""
    neighbours.rank(work)
    if work.config.springs == "learned" and len(work.boxes) > 1:
        structure.link(work)
    finding.propose(work)
    resting.rest(work)
    crew.run(_search, work, 0)
    locating.locate(work, work.config.tuned.prior_weight, work.config.tuned.evidence_floor)


def search(work: Workspace, first: int) -> None:
    """Give the detectors from `first` on a window, and their features, responses and evidence in it."""
    _search(work, first, 0, 1)


def template_grids(work: Workspace, width: np.ndarray, height: np.ndarray) -> dict[str, np.ndarray]:
    """The cells for new boxes of these sides."""
    cells = np.minimum(work.config.tuned.template_cells, width * height / SMALLEST_CELL**2)
    columns = np.rint(np.sqrt(cells * width / height)).clip(MIN_CELLS, MAX_CELLS)
    rows = np.rint(cells / columns).clip(MIN_CELLS, MAX_CELLS)
    return {"rows": rows, "columns": columns, "cell_width": width / columns, "cell_height": height / rows}


def allot_maps(work: Workspace) -> None:
    """Make room for the widest window of each detector."""
    rows, columns, grids = 2 * WIDE_REACH + 1, 2 * WIDE_REACH + 2, work.grids[:ROOT]
    cells = ((rows + grids["rows"] - 1) * (columns + grids["columns"] - 1)).max(initial=0)
    # A lane's share may have one detector more than the mean, and starts on a whole vector.
    work.allot_maps(rows, columns, (len(grids) + 2 * MOST_LANES) * cells * work.channels)


@kernel
def _place_window(grid: Grid, x: float, y: float, reach: int) -> None:
    grid.map_rows, grid.map_columns = 2 * reach + 1, 2 * reach + 2
    grid.map_x, grid.map_y = x - reach * grid.cell_width, y - reach * grid.cell_height


@kernel
def _first_reach(grid: Grid, appearance: Appearance, visibility: Visibility, variance: float) -> int:
    if (
        visibility.state == LOST
        or (visibility.elsewhere and visibility.unseen)
        or (visibility.unseen and visibility.doubted % WIDE_WINDOW_EVERY == 1)
    ):
        return WIDE_REACH
    steady = variance < grid.cell_width * grid.cell_height
    calm = steady and appearance.relative_score > CALM_ABOVE and visibility.unseen == 0
    every = USUAL_WINDOW_EVERY * (2 if visibility.rested else 1)
    return CALM_REACH if calm and visibility.age % every else USUAL_REACH


@kernel
def _recall(
    setup: Setup,
    grid: Grid,
    appearance: Appearance,
    features: np.ndarray,
    own: np.ndarray,
    responses: np.ndarray,
) -> None:
    """Go back to the long-term weights if they see the object much better elsewhere: the others drifted."""
    mean, best = respond(setup, grid, features, own[LONG_TERM_WEIGHTS], responses)
    if (best - mean) * (1 / appearance.long_term_mean) > max(
        RECALL_ABOVE, appearance.long_term_score + RECALL_GAIN
    ):
        mix(own[WEIGHTS], 0.0, own[LONG_TERM_WEIGHTS], 1.0, template_length(setup, grid))
        appearance.mean_score = appearance.long_term_mean
        appearance.long_term_score = 0.5 * (appearance.long_term_score + 1)


@Stage
def _search(
    picture: Picture,
    setups: np.ndarray,
    scenes: np.ndarray,
    scratches: np.ndarray,
    motions: np.ndarray,
    pairs: np.ndarray,
    colours: np.ndarray,
    appearances: np.ndarray,
    visibilities: np.ndarray,
    templates: np.ndarray,
    grids: np.ndarray,
    features: np.ndarray,
    responses: np.ndarray,
    evidence: np.ndarray,
    first: int,
    lane: int,
    lanes: int,
) -> None:
    setup, scene, root = setups[0], scenes[0], grids[ROOT]
    if setup.structure == STAR and lane == 0:
        root.cell_width, root.cell_height = grids[0].cell_width, grids[0].cell_height
        _place_window(root, scene.root_x, scene.root_y, np.int64(WIDE_REACH))
    # Windows lie end to end, so the room that would be needed for the widest is seldom touched.
    start = len(features) // (lanes * LANES) * LANES * lane
    for i in range(first + lane, len(motions), lanes):
        grid, appearance, visibility = grids[i], appearances[i], visibilities[i]
        if visibility.resting:
            continue
        grid.map_rows = grid.map_columns = 0
        if visibility.paused:
            continue
        x, y, is_new = motions[i].predicted_x, motions[i].predicted_y, appearance.mean_score == 0
        if visibility.elsewhere and visibility.unseen:
            x, y = motions[i].search_x, motions[i].search_y
        recalls = appearance.long_term_score < setup.recall_below and visibility.age % WIDE_WINDOW_EVERY == 0
        reach = WIDE_REACH if recalls else _first_reach(grid, appearance, visibility, pairs[VARIANCE, i, i])
        grid.start = start
        while True:
            _place_window(grid, x, y, reach)
            length = describe(picture, setup, scratches[lane], colours[i, OWNERSHIP], grid, features[start:])
            if is_new:
                break
            if recalls:
                _recall(setup, grid, appearance, features, templates[i], responses[i])
            mean, best = respond(setup, grid, features, templates[i, WEIGHTS], responses[i])
            # The calm window is mostly object, so it keeps the background of the last larger one.
            if reach > CALM_REACH:
                appearance.background = mean
            set_evidence(grid, responses[i], appearance.background, 1 / appearance.mean_score, evidence[i])
            best = (best - appearance.background) * (1 / appearance.mean_score)
            if reach >= WIDE_REACH or visibility.unseen > 0:
                break
            if best < WIDEN_BELOW:
                reach = WIDE_REACH
            elif reach == CALM_REACH and best < CALM_ABOVE:
                reach = USUAL_REACH
            else:
                break
        start += length
