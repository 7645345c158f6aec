"""What makes a box usable. The rules take numbers or arrays alike, and an absent box of NaN breaks none."""

import math
from collections.abc import Sequence
from typing import Any

Box = tuple[float, float, float, float]

MAX_PIXEL = 1e9
MIN_PROMPT_SIDE, MAX_PROMPT_SIDE = 0.001, 1_000_000


def box_faults(x: Any, y: Any, width: Any, height: Any) -> dict[str, Any]:
    """For each thing that can be wrong with a box, whether it is."""
    too_large = (abs(x) > MAX_PIXEL) | (abs(y) > MAX_PIXEL) | (width > MAX_PIXEL) | (height > MAX_PIXEL)
    return {
        "is too large to be in pixels": too_large,
        "has no size; width and height must be above 0": (width <= 0) | (height <= 0),
    }


def prompt_faults(x: Any, y: Any, width: Any, height: Any, picture: tuple[int, int]) -> dict[str, Any]:
    """The same for what else keeps a box from starting an object, in a picture of this width and height."""
    outside = (x >= picture[0]) | (y >= picture[1]) | (x + width <= 0) | (y + height <= 0)
    return {
        "has no size to speak of": (width < MIN_PROMPT_SIDE) | (height < MIN_PROMPT_SIDE),
        f"has a side of more than {MAX_PROMPT_SIDE:,} pixels": (width > MAX_PROMPT_SIDE)
        | (height > MAX_PROMPT_SIDE),
        f"lies outside the {picture[0]}x{picture[1]} picture": outside,
    }


def form_problem(box: Sequence[Any]) -> str | None:
    """Why this is no box at all, or None."""
    try:
        _, _, _, _ = sides = tuple(map(float, () if isinstance(box, str | bytes) else box))
    except (TypeError, ValueError):
        return f"the box {box!r} is not four numbers: x, y, width and height"
    return None if math.isfinite(sum(sides)) else describe(sides, "is not finite")


def box_problem(box: Sequence[Any], picture: tuple[int, int] | None = None) -> str | None:
    """Why one box cannot be used, or None. With the size of a picture, it is judged as a prompt."""
    if problem := form_problem(box):
        return problem
    x, y, width, height = sides = tuple(map(float, box))
    faults = box_faults(x, y, width, height)
    if picture:
        faults |= prompt_faults(x, y, width, height, picture)
    return next((describe(sides, cause) for cause, found in faults.items() if found), None)


def describe(box: Sequence[float], cause: str) -> str:
    return f"the box ({', '.join(f'{side:g}' for side in box)}) {cause}"
