"""The refiner's network as a table, which both the kernels and `training/` read.

Every layer is a convolution. A `skip` of half the layer's resolution is doubled before it is added. Maps are
square: "crop" has 64 cells a side, and each stride halves that. An answer takes 16 million multiplications
with 250,000 weights.
"""

from typing import NamedTuple

import numpy as np

# A crop is this many times its box on each axis, stretched to a square.
CONTEXT = 2.2
CROP_SIDE = 64
GRID = 16
KEYS = 112
# A crop is taken less the prompt's mean, and over the prompt's deviation of luma plus this floor.
CONTRAST_FLOOR = 10.0
CHROMA_GAIN = 2.0


class Layer(NamedTuple):
    name: str
    source: str
    channels: int
    size: int = 3
    stride: int = 1
    skip: str = ""
    rectified: bool = True


# Maps that no layer computes, by side and channels. The places are learned constants.
INPUTS = {"crop": (CROP_SIDE, 3), "matched": (GRID, 16), "places": (GRID, 16), "prompt_places": (8, 48)}

# What the prompt's crop and every later crop both go through.
TRUNK = (
    Layer("stem", "crop", 16, stride=2),
    Layer("fine_0", "stem", 32, stride=2),
    Layer("fine", "fine_0", 32, skip="fine_0"),
    Layer("coarse_0", "fine", 48, stride=2),
    Layer("coarse_1", "coarse_0", 48, skip="coarse_0"),
    Layer("coarse", "coarse_1", 48, skip="coarse_1"),
    Layer("context", "coarse", 32, size=1, rectified=False),
    Layer("embedding", "fine", 32, size=1, skip="context", rectified=False),
)
# What each cell of the prompt tells the cells that resemble it.
PROMPT = (
    Layer("prompt_0", "coarse", 48, skip="prompt_places"),
    Layer("prompt_1", "prompt_0", 48, skip="prompt_0"),
    Layer("prompt_2", "prompt_1", 16, size=1, rectified=False),
    Layer("values", "fine", 16, size=1, skip="prompt_2", rectified=False),
)
# From what attention has "matched", plus the "places", to the answer.
HEAD = (
    Layer("merged", "matched", 32, size=1, skip="fine"),
    Layer("down_0", "merged", 48, stride=2, skip="coarse"),
    Layer("down", "down_0", 48, skip="down_0"),
    Layer("deep_0", "down", 64, stride=2),
    Layer("deep", "deep_0", 64, skip="deep_0"),
    Layer("lifted", "deep", 48, size=1, rectified=False),
    Layer("up", "down", 48, skip="lifted"),
    Layer("spread", "up", 16, size=1, rectified=False),
    Layer("decoded", "merged", 16, skip="spread"),
    Layer("votes", "decoded", 16, size=1, rectified=False),
    Layer("verdict", "deep", 16, size=1, rectified=False),
)
# Channels of "votes": each cell's offsets to the left, top, right and bottom side, in crops times
# OFFSET_UNIT, and the logarithms of its four weights. Channels of "verdict", averaged: two logits.
OFFSETS, LOG_WEIGHTS, OFFSET_UNIT = 0, 4, 0.125
QUALITY, PRESENCE = 0, 1


def map_shapes() -> dict[str, tuple[int, int]]:
    """The side and the channels of every map."""
    shapes = dict(INPUTS)
    for layer in TRUNK + PROMPT + HEAD:
        shapes[layer.name] = shapes[layer.source][0] // layer.stride, layer.channels
    return shapes


def key_pooling() -> np.ndarray:
    """(KEYS, GRID * GRID): a key for each cell in the prompt's box, and one for every four around it."""
    row, column = np.indices((GRID, GRID)).reshape(2, -1)
    inside = np.maximum(abs(row - 7.5), abs(column - 7.5)) < 4
    group = np.where(inside, row * GRID + column, GRID**2 + row // 2 * GRID + column // 2)
    members = np.unique(group)[:, None] == group
    return (members / members.sum(axis=1, keepdims=True)).astype(np.float32)
