"""One frame of SPOT, as a sequence of stages over a workspace."""

import dataclasses
import functools
import json
import zlib
from collections.abc import Mapping
from typing import Self

import numpy as np

from spot.boxes import Box
from spot.errors import InputError
from spot.planes import Planes
from spot.tracking import (
    camera,
    model,
    motion,
    observation,
    published,
    relearning,
    scenery,
    structure,
    visibility,
    windows,
)
from spot.tracking.appearance import shape, svm
from spot.tracking.association import Association, GivenDetections, Sighting, checked_detections
from spot.tracking.clock import Clock
from spot.tracking.config import Config
from spot.tracking.crew import Crew
from spot.tracking.inputs import ObjectId, Prompts, checked_prompts, picture_of
from spot.tracking.limits import MAX_OBJECTS, crowd_problem
from spot.tracking.refiner import asking, crossing, fusion
from spot.tracking.states import LOST, PROMPTED, TRACKED
from spot.tracking.survey import colours_in
from spot.tracking.workspace import Workspace

# Of the objects that have been lost for so many ticks, only the most recent are kept when new ones come.
RETIRE_AFTER, LOST_KEPT = 75, 24


class Engine:
    """What `Tracker` and `Recorder` share. After each `advance`, `work.reports` has a row for each detector.

    Attributes:
        ids: every id given so far, in order; a report's `object` is an index into it.
        terms: the appearance and the deformation of Eq. 1 in the last frame.
        regained: the numbers of the objects that the last frame has prompted, or has found again for sure.
    """

    def __init__(self, config: Config) -> None:
        self.config, self.work, self.terms = config, Workspace(config), (0.0, 0.0)
        self.ids: list[ObjectId] = []
        self._numbers: dict[ObjectId, int] = {}
        self._method = windows if config.search == "window" else published
        self._update = svm.update_separately if config.update == "separate" else published.update_jointly
        self._minds_scenery = self._method is windows and config.occlusion
        self._has_parts, self._clock = False, Clock()
        self.regained: list[int] = []
        self.association, self.crew = Association(), Crew()

    @property
    def is_searching(self) -> bool:
        """Whether some object is not seen for sure."""
        return bool(self.work.visibilities["doubted"].any())

    def advance(
        self,
        frame: np.ndarray | Planes,
        prompts: Prompts | None,
        seconds: float | None = None,
        detections: GivenDetections | None = None,
    ) -> None:
        """Find the started objects in `frame`, and then obey `prompts`. Bad input changes nothing."""
        work, (picture, size) = self.work, picture_of(frame)
        if size != work.size and len(work.boxes):
            raise InputError("a frame of {}x{} follows frames of {}x{}".format(*size, *work.size))
        boxes = self._admissible(prompts, size) if prompts else None
        found = None if detections is None else checked_detections(detections, size)
        self._clock.advance(seconds)
        self.association.begin_frame(boxes)
        work.picture, work.size = picture, size
        watches = self._method is windows and (len(work.boxes) > 0 or bool(boxes or found))
        is_new, self.regained = not watches or camera.watch(work), []
        if is_new and (time_step := self._clock.take()) and len(work.boxes):
            self._track(time_step)
        if found is not None:
            colours = functools.partial(colours_in, work)
            boxes = self.association.prompts(found, self._sightings(), boxes or {}, self._numbers, colours)
        if boxes:
            self._retire(boxes)
            self._obey(boxes)
            unnamed = [number for number in self.regained if self.ids[number] not in boxes]
            self.regained = sorted([*unnamed, *(self._numbers[name] for name, box in boxes.items() if box)])
        if watches and (is_new or boxes):
            camera.remember(work)
        self.terms = visibility.report(work, self._method is windows)
        del work.picture

    def skip(self, seconds: float | None = None) -> None:
        """Let a frame pass unseen."""
        self._clock.advance(seconds)
        self.association.begin_frame(None)

    @property
    def time_step(self) -> float:
        """From the frame before the last to the last, in thirtieths of a second."""
        return self._clock.step

    def _track(self, time_step: float) -> None:
        work = self.work
        motion.predict(work, time_step)
        self._method.find(work, self.crew)
        if refines := self.config.size == "refine":
            boxes, visibilities, refinements = _frozen(work.boxes, work.visibilities, work.refinements)
            self.crew.run(fusion.refine, work, (boxes, work.motions, visibilities, refinements, work.pairs))
            if len(work.boxes) > 1:
                crossing.settle(work)
        strangers = scenery.find_strangers(work) if self._minds_scenery else []
        self.crew.run(observation.observe, work, _frozen(work.boxes, work.visibilities))
        if strangers:
            work.visibilities["vanished"][strangers] = True
        motion.carry_hidden(work)
        self._update(work)
        if refines:
            fusion.adopt_sides(work)
        elif self.config.size == "pyramid":
            shape.search_scales(work)
        motion.correct(work)
        is_eventful, has_regained = visibility.count_frame(work)
        if has_regained:
            self.regained = np.unique(work.boxes["object"][work.visibilities["regained"]]).tolist()
        if is_eventful:
            self._relearn()

    def _relearn(self) -> None:
        """Prompt objects with boxes of our own. They stay `tracked`, and keep the signs of earlier slips."""
        work = self.work
        visibility.report(work, True)
        if not (boxes := relearning.boxes_to_relearn(work)):
            return
        before = {name: getattr(work, name)[list(boxes)] for name in ("boxes", "appearances", "visibilities")}
        self._obey({self.ids[work.boxes["object"][index]]: box for index, box in boxes.items()})
        work.visibilities["state"][work.visibilities["state"] == PROMPTED] = TRACKED
        now = np.flatnonzero(np.isin(work.boxes["object"], before["boxes"]["object"]))[: len(boxes)]
        work.boxes["cut"][now] &= before["boxes"]["cut"]
        for name in ("least_long_term_score", "least_prompt_correlation"):
            work.appearances[name][now] = before["appearances"][name]
        for name in ("crowding", "largest_leap"):
            work.visibilities[name][now] = before["visibilities"][name]

    def number_of(self, name: ObjectId) -> int:
        return self._numbers[name]

    def _sightings(self) -> dict[ObjectId, Sighting]:
        visibility.report(self.work, self._method is windows)
        return {
            self.ids[number]: Sighting((x, y, width, height), confidence, state)
            for number, whole, state, confidence, x, y, width, height, *_ in self.work.reports.tolist()
            if whole
        }

    def _admissible(self, prompts: Prompts, size: tuple[int, int]) -> dict[ObjectId, Box | None]:
        boxes = checked_prompts(prompts, size)
        if problem := crowd_problem(self._count_with(boxes, self.work.visibilities["state"] != LOST)):
            raise InputError(problem)
        return boxes

    def _count_with(self, prompts: dict[ObjectId, Box | None], counted: np.ndarray | slice) -> int:
        started = {self.ids[number] for number in self.work.boxes["object"][counted].tolist()}
        return len(started - prompts.keys()) + sum(box is not None for box in prompts.values())

    def _retire(self, prompts: dict[ObjectId, Box | None]) -> None:
        """As new objects come, add a stop to `prompts` for those that have been lost for longest."""
        work = self.work
        unseen, numbers = work.visibilities["unseen"].tolist(), work.boxes["object"].tolist()
        if {name for name, box in prompts.items() if box} <= {self.ids[number] for number in numbers}:
            return
        is_lost = (work.visibilities["state"] == LOST) & (work.boxes["owner"] == np.arange(len(numbers)))
        lost = sorted(
            (unseen[i], numbers[i]) for i in np.flatnonzero(is_lost) if self.ids[numbers[i]] not in prompts
        )
        surplus = self._count_with(prompts, slice(None)) - MAX_OBJECTS
        for rank, (ticks, number) in enumerate(lost):
            if (rank >= LOST_KEPT and ticks >= RETIRE_AFTER) or len(lost) - rank <= surplus:
                prompts[self.ids[number]] = None

    def _obey(self, prompts: dict[ObjectId, Box | None]) -> None:
        work, boxes = self.work, {name: box for name, box in prompts.items() if box is not None}
        if not self.ids:
            self._has_parts = len(boxes) == 1 and self.config.parts > 0
        for name in boxes:
            if self._numbers.setdefault(name, len(self.ids)) == len(self.ids):
                self.ids.append(name)
        named = [self._numbers[name] for name in prompts if name in self._numbers]
        numbers = [self._numbers[name] for name in boxes]
        keep = np.flatnonzero(~np.isin(work.boxes["object"], named))
        self._start(keep, list(boxes.values()), numbers, len(keep) + np.arange(len(boxes)))
        if self._has_parts and 0 in numbers:
            owner = len(keep) + numbers.index(0)
            cells = work.grids["rows"][owner], work.grids["columns"][owner], work.channels
            weights = work.templates[owner, model.WEIGHTS, : np.prod(cells)].reshape(cells)
            parts = published.place_parts(work.boxes[owner], work.grids[owner], weights, self.config.parts)
            self._start(np.arange(len(work.boxes)), parts, [0] * len(parts), np.full(len(parts), owner))
        structure.link(work)

    def _start(self, keep: np.ndarray, prompts: list[Box], numbers: list[int], owners: np.ndarray) -> None:
        """Keep the detectors `keep`, and add and train one for each prompt."""
        work, first, (x, y, width, height) = self.work, len(keep), np.reshape(prompts, (-1, 4)).T
        fields = {"object": numbers, "owner": owners, "x": x + width / 2, "y": y + height / 2}
        fields |= {"width": width, "height": height, "prompt_width": width, "prompt_height": height}
        fields["cut"] = relearning.cut_sides(np.reshape(prompts, (-1, 4)), work.size)
        boxes = model.records(model.Box, len(prompts), **fields, prompt_x=x, prompt_y=y)
        grids = model.records(model.Grid, len(prompts), **self._method.template_grids(work, width, height))
        evidence, positions = work.evidence[keep], work.positions[keep]
        before = work.boxes, work.motions, work.pairs
        work.rearrange(keep, boxes, grids)
        self._method.allot_maps(work)
        work.evidence[:first, : evidence.shape[1]] = evidence[:, : work.evidence.shape[1]]
        work.positions[:first] = positions
        if not prompts:
            return
        motion.initialise(work, first)
        self._keep_motion(keep, *before)
        observation.initialise(work, first)
        if self._minds_scenery:
            scenery.initialise(work, first)
        if self.config.size == "refine":
            asking.initialise(work, first)
        self._method.search(work, first)
        for index in range(first, len(work.boxes)):
            negatives = self._draw_negatives(index)
            svm.train(work, index, negatives, np.zeros(len(negatives)))

    def _keep_motion(
        self, keep: np.ndarray, boxes: np.ndarray, motions: np.ndarray, pairs: np.ndarray
    ) -> None:
        """An object that is only corrected keeps its guess, its velocity and its variances."""
        work = self.work
        rows = {
            number: row
            for row, (number, owner) in enumerate(boxes[["object", "owner"]].tolist())
            if owner == row
        }
        added = enumerate(work.boxes[["object", "owner"]][len(keep) :].tolist(), len(keep))
        corrected = {
            index: rows[number] for index, (number, owner) in added if owner == index and number in rows
        }
        now, then = list(corrected), list(corrected.values())
        for name in (
            "guess_x",
            "guess_y",
            "guess_width",
            "guess_height",
            "velocity_x",
            "velocity_y",
            "coupling",
            "jerk_power",
        ):
            work.motions[name][now] = motions[name][then]
        now, then = [*range(len(keep)), *now], [*keep, *then]
        work.pairs[model.VARIANCE][np.ix_(now, now)] = pairs[model.VARIANCE][np.ix_(then, then)]

    def _draw_negatives(self, index: int) -> np.ndarray:
        """Random positions of a new detector's lattice that are not its object."""
        box, grid = self.work.boxes[index], self.work.grids[index]
        overlaps = np.empty(grid["map_rows"] * grid["map_columns"])
        svm.lattice_overlaps(self.work, index, overlaps)
        # Seeded by name, so that an object's draw does not depend on which others there are.
        name = zlib.crc32(str(self.ids[box["object"]]).encode(errors="surrogatepass"))
        random = np.random.default_rng([self.config.seed, name, index - box["owner"]])
        # A box that fills the frame overlaps every position; then the least overlapping will do.
        limit = max(self._method.NEGATIVE_OVERLAP, overlaps.min())
        return random.permutation(np.flatnonzero(overlaps <= limit))[: svm.NEGATIVES]

    def turned(self, numbers: list[int]) -> "Engine":
        """A copy that has only these objects, and is to be given the frames before this one, latest first."""
        engine = Engine(self.config)
        engine.ids, engine._numbers, engine._clock = self.ids, self._numbers, Clock(step=self._clock.step)
        work, engine.crew = engine.work, self.crew
        work.share(self.work)
        work.rearrange(np.flatnonzero(np.isin(work.boxes["object"], numbers)), work.boxes[:0], work.grids[:0])
        self._method.allot_maps(work)
        for axis in "xy":
            work.motions[f"velocity_{axis}"] *= -1
            work.scenes[f"pan_{axis}"] *= -1
            work.motions[f"predicted_{axis}"], work.motions[f"innovation_{axis}"] = work.boxes[axis], 0
        structure.link(work)
        return engine

    def state(self, *, copy: bool = True) -> dict[str, np.ndarray]:
        """Everything learned, as arrays that `numpy.savez` stores without pickling."""
        facts = [
            self.config.fingerprint,
            self.ids,
            self.work.size,
            self._has_parts,
            dataclasses.astuple(self._clock),
            self.association.state(),
        ]
        arrays = {name: each.copy() if copy else each for name, each in self.work.saved().items()}
        return arrays | {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)}

    @classmethod
    def from_state(cls, config: Config, state: Mapping[str, np.ndarray]) -> Self:
        fingerprint, *facts = json.loads(state["facts"].tobytes())
        if fingerprint != config.fingerprint:
            raise InputError("the state was saved with other settings, or by another version of the tracker")
        engine = cls(config)
        engine.ids, (width, height), engine._has_parts, clock, association = facts
        engine.association = Association.from_state(association)
        engine._clock = Clock(*clock)
        engine._numbers = {name: number for number, name in enumerate(engine.ids)}
        engine.work.size = width, height
        engine.work.restore(state)
        engine._method.allot_maps(engine.work)
        engine.work.restore_maps(state)
        return engine


def _frozen(*records: np.ndarray) -> tuple[np.ndarray, ...]:
    """Copies in which detectors can read of each other while they change. A lone one needs none."""
    return records if len(records[0]) == 1 else tuple(each.copy() for each in records)
