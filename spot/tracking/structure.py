"""Which detectors are joined by springs, and how stiffly."""

import numpy as np

from spot.tracking._native.compiling import Stage, kernel
from spot.tracking.model import MST, NO_PARENT, ROOT, STAR, VARIANCE, Scene, Setup, Spring
from spot.tracking.neighbours import neighbours_of
from spot.tracking.states import OCCLUDED

# No offset is taken to be steadier than this share of the objects' area; a lattice could not hold it.
SPRING_FLOOR = 0.0063
# A spring slackens by this share with each frame in which an end is unseen.
SLACKENING = 0.05
MIN_STIFFNESS = 1e-12


@kernel
def strain(scene: Scene, boxes: np.ndarray, spring: Spring, index: int) -> tuple[float, float]:
    """How far a detector's spring is from rest."""
    parent = boxes[spring.parent]
    x, y = (scene.root_x, scene.root_y) if spring.parent == ROOT else (parent.x, parent.y)
    return boxes[index].x - x - spring.rest_x, boxes[index].y - y - spring.rest_y


@kernel
def _learned_stiffness(
    setup: Setup, boxes: np.ndarray, visibilities: np.ndarray, pairs: np.ndarray, i: int, j: int
) -> float:
    """Stiff where two objects' innovations cancel, and slack where they are no more alike than by chance."""
    a, b, variance = boxes[i], boxes[j], pairs[VARIANCE]
    floor = SPRING_FLOOR * 0.5 * (a.width * a.height + b.width * b.height)
    together, apart = variance[i, j] + floor, variance[i, i] + variance[j, j] + floor
    precision = 1 / together - 1 / apart
    unseen = visibilities[i].unseen + visibilities[j].unseen
    return setup.spring_weight * precision / (1 + SLACKENING * unseen)


@kernel
def _tie(springs: np.ndarray, places: np.ndarray, child: int, parent: int, stiffness: float) -> None:
    spring = springs[child]
    spring.parent, spring.stiffness = (parent if stiffness > MIN_STIFFNESS else NO_PARENT), stiffness
    spring.rest_x, spring.rest_y = places[child, 0] - places[parent, 0], places[child, 1] - places[parent, 1]


@Stage
def link(
    setups: np.ndarray,
    scenes: np.ndarray,
    boxes: np.ndarray,
    motions: np.ndarray,
    visibilities: np.ndarray,
    pairs: np.ndarray,
    springs: np.ndarray,
    order: np.ndarray,
    ranking: np.ndarray,
    places: np.ndarray,
    merits: np.ndarray,
) -> None:
    """Choose the forest. Fixed springs rest at the offsets of now, and learned ones at those predicted.

    Afterwards `order` lists the nodes with parents before their children.
    """
    setup, scene, count = setups[0], scenes[0], len(boxes)
    order[0], springs[ROOT].parent = ROOT, NO_PARENT
    for i, box in enumerate(boxes):
        order[i + 1], springs[i].parent, merits[i] = i, NO_PARENT, -np.inf
        places[i, 0] = motions[i].predicted_x if setup.learned_springs else box.x
        places[i, 1] = motions[i].predicted_y if setup.learned_springs else box.y

    if setup.structure == STAR:
        # Objects hang from the root, which lies at their centre, and parts from their object.
        objects = 0
        for i, box in enumerate(boxes):
            if box.owner == i:
                objects += 1
                scene.root_x += (places[i, 0] - scene.root_x) / objects
                scene.root_y += (places[i, 1] - scene.root_y) / objects
        places[ROOT, 0], places[ROOT, 1] = scene.root_x, scene.root_y
        for i, box in enumerate(boxes):
            parent = ROOT if box.owner == i or visibilities[box.owner].paused else box.owner
            if visibilities[i].paused or (parent == ROOT and objects == 1):
                continue
            stiffness = 0.0 if setup.learned_springs else setup.stiffness
            neighbours = neighbours_of(ranking, i)
            for j in neighbours:
                if setup.learned_springs and j != i:
                    learned = _learned_stiffness(setup, boxes, visibilities, pairs, i, j)
                    stiffness += max(0.0, learned) / (len(neighbours) - 1)
            _tie(springs, places, i, parent, stiffness)

    if setup.structure == MST:
        # Prim's algorithm, for the shortest fixed springs or the stiffest learned ones. Hidden objects come
        # last, so that they hang from the tree and hold nobody.
        seen = 0
        for i in range(count):
            if visibilities[i].state < OCCLUDED:
                seen += 1
                order[seen], order[i + 1] = i, order[seen]
        for rank in range(1, seen + 1):
            best, most = rank, -np.inf
            for other in range(rank, seen + 1):
                if merits[np.uint64(order[other])] > most:
                    best, most = other, merits[order[other]]
            i = order[best]
            order[rank], order[best], merits[i] = i, order[rank], np.inf
            for j in neighbours_of(ranking, i):
                if merits[j] == np.inf or visibilities[j].paused:
                    continue
                if setup.learned_springs:
                    merit = stiffness = _learned_stiffness(setup, boxes, visibilities, pairs, i, j)
                else:
                    merit = -((boxes[j].x - boxes[i].x) ** 2 + (boxes[j].y - boxes[i].y) ** 2)
                    stiffness = setup.stiffness
                if merit > merits[j]:
                    merits[j] = merit
                    _tie(springs, places, j, i, stiffness)
