"""Detections without ids: which track each belongs to, and so which prompts they amount to.

A detection that matches a track corrects it, one that matches none starts an object, and a track that
they keep missing is stopped. Frames are counted by the association's own `clock`.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import NamedTuple, Self

import numpy as np

from spot.boxes import Box, box_problem, form_problem
from spot.errors import InputError
from spot.overlap import overlap
from spot.tracking.affinity import Track, affinities, colour_distances, signature_of
from spot.tracking.limits import MAX_OBJECTS
from spot.tracking.states import LOST, OCCLUDED

ID_PREFIX = "detected-"
# Under the first, a detection is ignored. Under the second, it only shows that a track is still there.
LEAST_CONFIDENCE, SURE_CONFIDENCE = 0.1, 0.5
# A detection that overlaps a track by this much keeps it, however unsure it is or odd it looks.
_CLOSE = 0.5
# Boxes that overlap this much are of one object.
_SAME = 0.7
# A track learns nothing if it begins afresh on every frame, so one that agrees is left alone for so long.
_FRAMES_BETWEEN_CORRECTIONS = 10
# A track is stopped after so many misses in a row, and a confirmed one after so many frames too.
_MISSES_IF_NEW, _MISSES, _PATIENCE = 2, 3, 75
_COLOUR_RATE = 0.2

Name = str | int


class Detection(NamedTuple):
    """A detector's box (x, y, width, height), the probability that it is right, and its class."""

    box: Box
    confidence: float = 1.0
    label: str | None = None


GivenDetections = Iterable[Detection | Sequence[float]]


class Sighting(NamedTuple):
    """What the tracker makes of an object in this frame. A lost one has the box where it would be."""

    box: Box
    confidence: float
    state: int


class Absence(NamedTuple):
    """The frames since a track's last match and since its first miss, and whether it had a second match."""

    matched: int
    missed: int
    was_confirmed: bool


@dataclass
class Changes:
    """What one frame's detections did.

    Attributes:
        confidences: of each box that was taken from a detection.
        started: for each new object, the frames since the detector last looked.
        retired: the objects that were stopped.
    """

    confidences: dict[Name, float] = field(default_factory=dict)
    started: dict[Name, int] = field(default_factory=dict)
    retired: dict[Name, Absence] = field(default_factory=dict)


def checked_detections(detections: GivenDetections, size: tuple[int, int]) -> list[Detection]:
    """Those that are worth a look. A box without size, or outside the picture, is a detector's slip."""
    checked = []
    for given in detections:
        box, confidence, label = given if isinstance(given, Detection) else Detection(given)  # type: ignore[arg-type]
        if (problem := box_problem(box, size)) and form_problem(box):
            raise InputError(f"a detection: {problem}")
        if not 0 <= confidence <= 1:
            raise InputError(f"a detection's confidence must be from 0 to 1, not {confidence!r}")
        if not problem and confidence >= LEAST_CONFIDENCE:
            x, y, width, height = map(float, box)
            checked.append(Detection((x, y, width, height), float(confidence), label and str(label)))
    return checked


class Association:
    """Attributes: `labels` of the objects that detections started, and the last frame's `changes`."""

    def __init__(self) -> None:
        self.labels: dict[str, str | None] = {}
        self.changes = Changes()
        self._tracks: dict[Name, Track] = {}
        self._clock, self._last_look, self._count = 0, 1, 0
        # How much an object's colours differ between two detections, and of how many that is the mean.
        self._distance, self._compared = 0.03, 1

    def begin_frame(self, prompts: Mapping[Name, Box | None] | None) -> None:
        """Count a frame, and note which objects a person has drawn or stopped in it."""
        self._clock += 1
        if self.changes.confidences or self.changes.retired:
            self.changes = Changes()
        for name, box in (prompts or {}).items():
            if box is None:
                self._tracks.pop(name, None)
            elif name in self._tracks:
                self._tracks[name].drew = True

    def prompts(
        self,
        detections: Sequence[Detection],
        sightings: Mapping[Name, Sighting],
        drawn: Mapping[Name, Box | None],
        taken: Container[Name],
        colours_in: Callable[[np.ndarray], np.ndarray],
    ) -> dict[Name, Box | None]:
        """The frame's prompts: those that a person has `drawn`, and what the detections add to them.

        Args:
            sightings: of every started object.
            taken: the ids that a new object must not get.
            colours_in: gives the colours on a grid over a box of this frame.
        """
        seen = {name: each for name, each in sightings.items() if name not in drawn}
        seen |= {name: Sighting(box, 1.0, 0) for name, box in drawn.items() if box}
        known, clock = self._tracks, self._clock
        self._tracks = {
            name: known.get(name) or Track(each.box, clock, clock, drew=True) for name, each in seen.items()
        }
        boxes = np.array([each.box for each in detections]).reshape(-1, 4)
        signatures = np.array([signature_of(colours_in(box)) for box in boxes])
        matches = self._match(detections, signatures, seen)
        self._learn_colours(matches, boxes, signatures)
        prompts: dict[Name, Box | None] = {}
        for name, sighting in seen.items():
            if name not in matches:
                prompts |= self._miss(name)
            elif self._confirm(name, found := detections[matches[name]], sighting) and name not in drawn:
                prompts[name] = found.box
                self.changes.confidences[name] = max(found.confidence, sighting.confidence)
        used = [detections[index].box for index in matches.values()]
        room = MAX_OBJECTS - len(seen) + len(self.changes.retired)
        left = np.setdiff1d(np.arange(len(detections)), list(matches.values()))
        for index in sorted(left, key=lambda index: -detections[index].confidence):
            box, confidence, _ = detections[index]
            is_repeated = bool(used) and overlap(used, box).max() >= _SAME
            if confidence >= SURE_CONFIDENCE and room > 0 and not is_repeated:
                prompts[self._start(detections[index], signatures[index], drawn, taken)] = box
                used.append(box)
                room -= 1
        self._last_look = self._clock
        return prompts | dict(drawn)

    def _match(
        self, detections: Sequence[Detection], signatures: np.ndarray, seen: Mapping[Name, Sighting]
    ) -> dict[Name, int]:
        """Each track's detection. The sure ones are settled first."""
        if not (detections and seen):
            return {}
        from scipy.optimize import linear_sum_assignment  # Slow to import, and most runs have no detections.

        names, tracks = list(seen), [self._tracks[name] for name in seen]
        tracked, confidence, state = map(np.array, zip(*seen.values(), strict=True))
        boxes, scores, labels = zip(*detections, strict=True)
        found, sure = np.array(boxes), np.array(scores) >= SURE_CONFIDENCE
        distances, close = colour_distances(tracks, signatures), overlap(tracked[:, None], found)
        likely = affinities(
            tracks, self._clock, tracked, confidence, found, labels, distances, self._distance
        )
        missed, confirmed = np.array([(track.misses > 0, track.is_confirmed) for track in tracks]).T[
            ..., None
        ]
        is_kept = (close >= _CLOSE) & (state != LOST)[:, None] & np.where(sure, ~missed, confirmed)
        matches: dict[int, int] = {}
        for weights in (likely * sure, close * is_kept):
            weights[list(matches)], weights[:, list(matches.values())] = 0, 0
            pairs = zip(*linear_sum_assignment(weights, maximize=True), strict=True)
            matches |= {int(row): int(column) for row, column in pairs if weights[row, column] > 0}
        for row, column in matches.items():
            if tracks[row].signature and not tracks[row].misses:
                self._compared += 1
                self._distance += (float(distances[row, column]) - self._distance) / min(self._compared, 50)
        return {names[row]: column for row, column in matches.items()}

    def _learn_colours(self, matches: Mapping[Name, int], boxes: np.ndarray, signatures: np.ndarray) -> None:
        """A box that overlaps another shows some of that one's colours, so it counts for less."""
        for name, index in matches.items():
            track, crowding = (
                self._tracks[name],
                np.delete(overlap(boxes, boxes[index]), index).max(initial=0),
            )
            share = max(1 / (track.matches + 1), _COLOUR_RATE) * max(1 - 2 * crowding, 0)
            before = np.array(track.signature or signatures[index])
            track.signature = (before + share * (signatures[index] - before)).tolist()

    def _confirm(self, name: Name, detection: Detection, sighting: Sighting) -> bool:
        """Note a match. Returns whether the detection is to correct the track."""
        track, clock = self._tracks[name], self._clock
        if frames := clock - track.matched:
            moved = _centre(detection.box) - _centre(track.box)
            # Over a few frames, a detector's jitter is larger than the motion.
            share = min(frames / _FRAMES_BETWEEN_CORRECTIONS, 1)
            track.velocity = (share * moved / frames + (1 - share) * np.array(track.velocity)).tolist()
        track.box, track.matched, track.misses = detection.box, clock, 0
        track.matches += 1
        agrees = sighting.state < OCCLUDED and overlap(sighting.box, detection.box) >= _SAME
        is_recent = clock - track.corrected < _FRAMES_BETWEEN_CORRECTIONS
        if detection.confidence < SURE_CONFIDENCE or (agrees and is_recent):
            return False
        track.corrected = clock
        return True

    def _miss(self, name: Name) -> dict[Name, Box | None]:
        """Note a miss. Returns the prompt that stops the track, if it is due."""
        track, clock = self._tracks[name], self._clock
        track.misses += 1
        if track.misses == 1:
            track.first_miss = clock
        is_overdue = track.misses >= _MISSES and clock - track.matched >= _PATIENCE
        if track.drew or not (is_overdue if track.is_confirmed else track.misses >= _MISSES_IF_NEW):
            return {}
        self.changes.retired[name] = self._absence(self._tracks.pop(name))
        return {name: None}

    def missing(self) -> dict[Name, Absence]:
        """The tracks to give up on if the video ends here."""
        tracks = self._tracks.items()
        return {name: self._absence(t) for name, t in tracks if t.misses > t.is_confirmed and not t.drew}

    def _absence(self, track: Track) -> Absence:
        return Absence(self._clock - track.matched, self._clock - track.first_miss, track.is_confirmed)

    def _start(self, detection: Detection, signature: np.ndarray, *taken: Container[Name]) -> str:
        self._count += 1
        while any(f"{ID_PREFIX}{self._count}" in each for each in taken):
            self._count += 1
        name, clock = f"{ID_PREFIX}{self._count}", self._clock
        self._tracks[name] = Track(detection.box, clock, clock, detection.label, signature.tolist())
        self.labels[name] = detection.label
        self.changes.confidences[name] = detection.confidence
        self.changes.started[name] = clock - self._last_look
        return name

    def state(self) -> list:
        """Ready for JSON."""
        tracks = [(name, asdict(track)) for name, track in self._tracks.items()]
        return [
            self.labels,
            tracks,
            self._clock,
            self._last_look,
            self._count,
            self._distance,
            self._compared,
        ]

    @classmethod
    def from_state(cls, state: list) -> Self:
        association = cls()
        association.labels, tracks, *counts, association._distance, association._compared = state
        association._clock, association._last_look, association._count = counts
        association._tracks = {name: Track(**track) for name, track in tracks}
        return association


def _centre(box: Sequence[float]) -> np.ndarray:
    return np.add(box[:2], np.divide(box[2:], 2))
