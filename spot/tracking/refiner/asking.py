"""Putting a box to the refiner: from the picture to the network's first map, and from its last to pixels."""

import math
from typing import NamedTuple

import numpy as np

from spot.tracking._native.compiling import Stage, inlined, kernel
from spot.tracking.appearance.sampling import CB, CR, sample_channel
from spot.tracking.geometry import clamp
from spot.tracking.model import PATCH_STRIDE, Picture, Refinement, Scratch
from spot.tracking.refiner import network
from spot.tracking.refiner.layers import CHROMA_GAIN, CONTEXT, CONTRAST_FLOOR, CROP_SIDE
from spot.tracking.workspace import Workspace

LARGEST_RATIO = 2.5


class Answer(NamedTuple):
    """The object's centre, and the logarithms of its sides over those of the box that was asked about.

    `quality` is the IoU to expect of this answer if the object is there, and `presence` the chance of that.
    `tint` is how far the mean chroma of the answer's upper and lower half lies from the prompt's.
    """

    x: float
    y: float
    stretch_x: float
    stretch_y: float
    quality: float
    presence: float
    tint: float


def initialise(work: Workspace, first: int) -> None:
    """Remember how the boxes from `first` on look, which have just been prompted."""
    for index in range(first, len(work.boxes)):
        encode_prompt(work, index)
        work.memories[index] = network.memory_of(work.activations[0])


@inlined
def _sample(picture: Picture, scratch: Scratch, x: float, y: float, width: float, height: float) -> None:
    width, height, side = CONTEXT * width, CONTEXT * height, np.int64(CROP_SIDE)
    for channel in range(3):
        sample_channel(
            picture, channel, x - width / 2, y - height / 2, width / side, height / side, side, side, scratch
        )


@kernel
def _normalise(scratch: Scratch, refinement: Refinement, activations: np.ndarray) -> None:
    """From the sampled planes to the network's first map."""
    for channel, mean in enumerate((refinement.mean_luma, refinement.mean_cb, refinement.mean_cr)):
        gain = np.float32(network.ONE * refinement.gain * (CHROMA_GAIN if channel else 1))
        plane, step = scratch.patch[channel], network.CROP_CHANNELS
        for row in range(CROP_SIDE):
            out = activations[network.cell_of(network.CROP, CROP_SIDE, step, row, 0) + channel :]
            line = plane[row * PATCH_STRIDE :]
            for column in range(CROP_SIDE):
                out[step * column] = np.int16((line[column] - np.float32(mean)) * gain)


@kernel
def _moments(plane: np.ndarray) -> tuple[float, float]:
    sums = squares = 0.0
    for row in range(CROP_SIDE):
        for value in plane[row * PATCH_STRIDE : row * PATCH_STRIDE + CROP_SIDE]:
            sums, squares = sums + value, squares + value * value
    mean = sums / CROP_SIDE**2
    return mean, math.sqrt(max(0.0, squares / CROP_SIDE**2 - mean * mean))


@kernel
def _chroma(scratch: Scratch, left: float, top: float, right: float, bottom: float) -> tuple[float, float]:
    """The mean Cb and Cr round the middle of a box, which is given in shares of the crop."""
    cb = cr = 0.0
    for down in (0.2, 0.4, 0.6, 0.8):
        row = int(clamp(top + down * (bottom - top), 0.0, 0.999) * CROP_SIDE) * PATCH_STRIDE
        for across in (0.3, 0.4, 0.5, 0.6, 0.7):
            at = row + int(clamp(left + across * (right - left), 0.0, 0.999) * CROP_SIDE)
            cb, cr = cb + scratch.patch[CB][at], cr + scratch.patch[CR][at]
    return cb / 20, cr / 20


@Stage
def encode_prompt(
    picture: Picture,
    scratches: np.ndarray,
    boxes: np.ndarray,
    layers: np.ndarray,
    weights: np.ndarray,
    refinements: np.ndarray,
    activations: np.ndarray,
    index: int,
) -> None:
    box, refinement, scratch = boxes[index], refinements[index], scratches[0]
    _sample(picture, scratch, box.x, box.y, box.width, box.height)
    refinement.mean_luma, deviation = _moments(scratch.patch[0])
    refinement.mean_cb, refinement.mean_cr = _moments(scratch.patch[1])[0], _moments(scratch.patch[2])[0]
    refinement.gain = 1 / (deviation + CONTRAST_FLOOR)
    low, high = 0.5 - 0.5 / CONTEXT, 0.5 + 0.5 / CONTEXT
    refinement.upper_cb, refinement.upper_cr = _chroma(scratch, low, low, high, 0.5)
    refinement.lower_cb, refinement.lower_cr = _chroma(scratch, low, 0.5, high, high)
    _normalise(scratch, refinement, activations[0])
    for layer in layers[: network.AFTER_PROMPT]:
        network.convolve(layer, weights, activations[0])


@kernel
def ask(
    picture: Picture,
    scratch: Scratch,
    refinement: Refinement,
    net: tuple,
    x: float,
    y: float,
    width: float,
    height: float,
) -> Answer:
    """`net` holds the layers, their weights, the object's memory and the room for the maps."""
    layers, weights, memory, activations = net
    _sample(picture, scratch, x, y, width, height)
    _normalise(scratch, refinement, activations)
    left, top, right, bottom, quality, presence = network.answer(
        layers, weights, memory, activations, scratch.blend
    )
    upper = _chroma(scratch, left, top, right, (top + bottom) / 2)
    lower = _chroma(scratch, left, (top + bottom) / 2, right, bottom)
    tint = abs(upper[0] - refinement.upper_cb) + abs(upper[1] - refinement.upper_cr)
    tint += abs(lower[0] - refinement.lower_cb) + abs(lower[1] - refinement.lower_cr)
    return Answer(
        x + CONTEXT * width * (left + right - 1) / 2,
        y + CONTEXT * height * (top + bottom - 1) / 2,
        math.log(clamp(CONTEXT * (right - left), 1 / LARGEST_RATIO, LARGEST_RATIO)),
        math.log(clamp(CONTEXT * (bottom - top), 1 / LARGEST_RATIO, LARGEST_RATIO)),
        quality,
        presence,
        tint / 2,
    )
