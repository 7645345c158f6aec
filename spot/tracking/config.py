"""The tracker's settings and the presets that name sets of them."""

import dataclasses
import difflib
import functools
import hashlib
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, get_args

from spot.errors import UsageError
from spot.tracking.parameters import WITHOUT_REFINER, Parameters
from spot.tracking.refiner import WEIGHTS

# Raised whenever results or the saved state change, so that no run mixes two versions in one video.
TRACKER_VERSION = 3

_WORDS_OF_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_WORDS_OF_TRUTH |= {"false": False, "no": False, "off": False, "0": False}


def _between(low: float, high: float, *, default: float) -> Any:
    return dataclasses.field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True, kw_only=True)
class Config:
    """Everything that decides the tracker's result, besides the frames and the prompts.

    docs/settings.md describes each setting. The defaults are the preset "default". `parameters`
    holds, as pairs or a mapping, the values that are to differ from those of `spot.tracking.parameters`.
    """

    structure: Literal["none", "star", "mst"] = "mst"
    springs: Literal["learned", "fixed"] = "learned"
    stiffness: float = _between(0.0, 1000.0, default=0.001)
    search: Literal["window", "frame"] = "window"
    interpolate: bool = True
    size: Literal["refine", "follow", "fixed", "pyramid"] = "refine"
    parts: int = _between(0, 8, default=0)
    occlusion: bool = True
    features: Literal["felzenszwalb", "dalal-triggs"] = "felzenszwalb"
    colour: bool = True
    gradients: Literal["gray", "colour"] = "gray"
    gamma: bool = False
    update: Literal["separate", "joint"] = "separate"
    step: Literal["pa", "pa1", "pa2"] = "pa2"
    aggressiveness: float = _between(1e-9, 1e9, default=0.003)
    gate: float = _between(0.0, 10.0, default=0.58)
    pull: float = _between(0.0, 1.0, default=0.032)
    hindsight: bool = True
    direction: Literal["forward", "both"] = "forward"
    skim: bool = False
    seed: int = 0
    parameters: Any = ()

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self)[:-1]:
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))
        if not isinstance(self.parameters, Mapping | tuple | list):
            raise UsageError(f"parameters must map names to numbers, not {self.parameters!r}")
        known, given = {field.name: field for field in dataclasses.fields(Parameters)}, dict(self.parameters)
        _refuse_unknown("parameter", given, known)
        object.__setattr__(
            self, "parameters", tuple((name, _checked(known[name], given[name])) for name in sorted(given))
        )
        if self.search == "frame" and self.size in ("refine", "follow"):
            raise UsageError("with search=frame all objects share one scale: set size=fixed or size=pyramid")

    @classmethod
    def preset(cls, name: str = "default", **settings: Any) -> Self:
        """The preset called `name`, with `settings` changed."""
        if name not in PRESETS:
            raise UsageError(f"there is no preset {name!r}; choose from {', '.join(PRESETS)}")
        config = cls(**PRESETS[name]).with_settings(settings)
        refuse_idle_settings(settings, [config])
        return config

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """A copy with `settings` changed. Values may be text, as typed on a command line."""
        _refuse_unknown("setting", settings.keys() - {"parameters"}, self.as_dict())
        return dataclasses.replace(self, **settings)

    def as_dict(self) -> dict[str, Any]:
        """Every setting by name, ready for JSON; `Config(**config.as_dict())` is equal to `config`."""
        return {name: value for name, value in dataclasses.asdict(self).items() if value != ()}

    @functools.cached_property
    def tuned(self) -> Parameters:
        """The parameters in force."""
        return Parameters(**({} if self.size == "refine" else WITHOUT_REFINER) | dict(self.parameters))

    @property
    def fingerprint(self) -> str:
        """Equal for two trackers only if they give the same boxes and can load each other's state."""
        weights = _digest_of(WEIGHTS) if self.size == "refine" else None
        return hashlib.sha256(repr((TRACKER_VERSION, self, self.tuned, weights)).encode()).hexdigest()[:32]


PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": {"size": "follow", "aggressiveness": 0.0038, "gate": 0.57, "pull": 0.038},
    "paper": {
        "springs": "fixed",
        "search": "frame",
        "size": "fixed",
        "parts": 2,
        "occlusion": False,
        "colour": False,
        "update": "joint",
        "gate": 0.5,
        "pull": 0.0,
        "hindsight": False,
    },
}


# The settings that act only beside others, and what they need.
_NEEDS: dict[str, tuple[str, Callable[[Config], bool]]] = {
    "stiffness": ("springs=fixed and a structure", lambda c: c.springs == "fixed" and c.structure != "none"),
    "aggressiveness": ("step=pa1 or step=pa2", lambda c: c.step != "pa"),
}


def refuse_idle_settings(names: Collection[str], configs: Collection[Config]) -> None:
    """Raise if one of the settings that a user gave has no effect in any of `configs`."""
    for name, (needs, acts) in _NEEDS.items():
        if name in names and not any(map(acts, configs)):
            raise UsageError(f"{name} would have no effect here; it needs {needs}")


@functools.cache
def _digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _refuse_unknown(kind: str, names: Collection[str], known: Collection[str]) -> None:
    for name in sorted(set(names) - set(known)):
        near = difflib.get_close_matches(name.lower(), known, n=1)
        hint = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(known)}"
        raise UsageError(f"there is no {kind} {name!r}; {hint}")


def _checked(field: dataclasses.Field, value: Any) -> Any:
    word = str(value).strip().lower()
    if choices := get_args(field.type):
        if word not in choices:
            raise UsageError(f"{field.name} must be one of {', '.join(choices)}, not {value!r}")
        return word
    if field.type is bool:
        if word not in _WORDS_OF_TRUTH:
            raise UsageError(f"{field.name} must be true or false, not {value!r}")
        return _WORDS_OF_TRUTH[word]
    low, high = field.metadata.get("range", (0, 2**31 - 1))
    try:
        number = int(word) if field.type is int else float(word)
    except ValueError:
        number = math.nan
    if not low <= number <= high:
        kind = "a whole number" if field.type is int else "a number"
        raise UsageError(f"{field.name} must be {kind} from {low} to {high}, not {value!r}")
    return number
