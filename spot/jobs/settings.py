"""What is the same for every video of a run: where it writes, and which trackers it runs."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from spot.errors import UsageError
from spot.store import storage
from spot.store.claim import Claim
from spot.store.credentials import public_options
from spot.store.freshness import Wanted
from spot.store.output import Output
from spot.store.records import digest
from spot.store.request import Request
from spot.tracking.config import TRACKER_VERSION, Config, refuse_idle_settings

MAX_TRACKERS = 1000
STALL_SECONDS = 300


@dataclass(frozen=True)
class Variant:
    """One tracker that runs on every video. Variants that differ only in their seed share a name."""

    name: str = "default"
    config: Config = field(default_factory=Config.preset)
    preset: str = "default"

    @property
    def changes(self) -> dict[str, Any]:
        """The settings that differ from the preset's."""
        preset = Config.preset(self.preset).as_dict()
        return {name: value for name, value in self.config.as_dict().items() if value != preset.get(name)}


def make_variants(
    preset: str = "default",
    settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    repeats: int = 1,
) -> tuple[Variant, ...]:
    """Every combination of the values in `sweep`, each with `repeats` consecutive seeds.

    `sweep` may name any setting, and also `preset`.
    """
    settings, sweep = dict(settings or {}), dict(sweep or {})
    if "seed" in sweep:
        raise UsageError("to run several seeds use --repeats N, so that the summary averages over them")
    if both := sorted(settings.keys() & sweep.keys()):
        raise UsageError(f"{both[0]} is both set and swept; choose one")
    variants: list[Variant] = []
    for values in itertools.product(*sweep.values()):
        point = dict(zip(sweep, values, strict=True))
        base = str(point.pop("preset", preset))
        config = Config.preset(base).with_settings(settings | point)
        spelt = {"preset": base, **config.as_dict()}
        name = ",".join(f"{key}={str(spelt[key]).lower()}" for key in sweep) or base
        if any(variant.name == name for variant in variants):
            raise UsageError(f"the sweep has {name} twice")
        if len(variants) + repeats > MAX_TRACKERS:
            raise UsageError(f"a run takes at most {MAX_TRACKERS} combinations of variant and seed")
        seeds = range(config.seed, config.seed + repeats)
        variants += [Variant(name, config.with_settings({"seed": seed}), base) for seed in seeds]
    refuse_idle_settings(settings.keys() | sweep.keys(), [variant.config for variant in variants])
    return tuple(variants)


class Stored:
    """Frozen settings that name an output and travel to every worker. `Run` describes the fields."""

    out: str
    storage_options: Mapping[str, Mapping[str, Any]]
    stall_seconds: float
    claim: Claim | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "out", storage.absolute(self.out))
        storage.configure(self.storage_options)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle may end up in a job's graph. The secrets stay with this process and its workers."""
        return vars(self) | {"storage_options": public_options(self.storage_options)}

    def open_output(self) -> Output:
        """The output, after giving this process the storage options."""
        storage.configure(self.storage_options)
        return Output(self.out, self.claim)


class Task(Stored):
    """The settings of work that is done on videos in batches, and tracks nothing.

    Attributes:
        function: the `module:name` of what does a batch. It is given the jobs and the task, and as `lost`
            the cause if these jobs have crashed or hung their worker and are only to be reported.
    """

    function: ClassVar[str]

    def prepare(self) -> None:
        """Called by each of a runner's workers before its first batch."""
        storage.configure(self.storage_options)


@dataclass(frozen=True)
class Run(Stored):
    """The settings of a run. They travel to every worker.

    Attributes:
        out: the folder or URL of the tables.
        variants: the trackers, which all see one decoding of each video.
        storage_options: options of the fsspec drivers, by protocol.
        checkpoint_frames: the most frames between two checkpoints, and so in one Parquet part.
        stall_seconds: a worker that neither reads nor tracks for so long is taken to be hung.
        retry_failed: whether videos that failed are tried again although their inputs are the same.
        retrack: whether finished videos that another tracker made are tracked again.
        claim: on all of the output. Without one, each video is claimed while it is worked on.
        stored_request: `request` as the output has it, which an earlier version may have spelt otherwise.
    """

    out: str
    variants: tuple[Variant, ...] = field(default_factory=make_variants)
    storage_options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    checkpoint_frames: int = 2000
    stall_seconds: float = STALL_SECONDS
    retry_failed: bool = False
    retrack: bool = False
    claim: Claim | None = None
    stored_request: Request | None = field(default=None, repr=False)

    @property
    def request(self) -> Request:
        """What the user asked for."""
        return {"run": [{"variant": v.name, "preset": v.preset, **v.changes} for v in self.variants]}

    @property
    def goes_back(self) -> bool:
        """Whether a variant has `direction=both`."""
        return any(variant.config.direction == "both" for variant in self.variants)

    @cached_property
    def wanted(self) -> Wanted:
        """What `decide` needs to know of the run."""
        tracker = f"{TRACKER_VERSION}-{digest([[v.name, v.config.fingerprint] for v in self.variants])[:12]}"
        return Wanted(digest(self.stored_request or self.request), tracker, self.retry_failed, self.retrack)

    @cached_property
    def settings(self) -> dict[str, dict[str, str]]:
        """Each variant's full settings as `--set` takes them, with its first seed."""
        return {
            name: {key: str(value).lower() for key, value in next(same).config.as_dict().items()}
            for name, same in itertools.groupby(self.variants, lambda v: v.name)
        }
