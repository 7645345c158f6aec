"""The network of `layers` as kernels, in 16-bit fixed point.

Its maps lie in one array, channels last, each in a border of zeros.
"""

import functools
import itertools
import math
from pathlib import Path

import numpy as np

from spot.tracking._native.compiling import kernel
from spot.tracking._native.fixed import LARGEST, WEIGHT_BITS, WIDE_LANES, add_products, load_words, store_sums
from spot.tracking._native.simd import LANES, load, multiply_add, spread, store, total
from spot.tracking.model import aligned_zeros, records
from spot.tracking.refiner import WEIGHTS, layers
from spot.tracking.refiner.layers import GRID, HEAD, KEYS, PROMPT, TRUNK, Layer

# Weights lie in blocks of this many channels on every processor, so that a saved state can move to another.
_BLOCK = 16
# This stands for 1 in a map. Unit vectors and probabilities are kept so many times larger, for precision.
ONE, _MAGNIFIED = 256, 16
# Inputs are taken two at a time, so the crop has an empty fourth channel.
CROP_CHANNELS = 4
# Attention is two more convolutions, whose weights are the prompt's keys and values: an object's memory.
_ATTENTION = (
    Layer("affinity", "embedding", KEYS, size=1, rectified=False),
    Layer("matched", "affinity", 16, size=1, skip="places", rectified=False),
)
_TABLE = TRUNK + PROMPT + _ATTENTION + HEAD
_SHAPES = layers.map_shapes() | {
    "crop": (layers.CROP_SIDE, CROP_CHANNELS),
    "affinity": (GRID, KEYS),
    "nothing": (0, KEYS),
}
_ENDS = np.cumsum(
    [-(-((side + 2) ** 2) * channels // 16) * 16 for side, channels in _SHAPES.values()]
).tolist()
_STARTS = dict(zip(_SHAPES, [0, *_ENDS], strict=False))
CROP, _EMBEDDING, _AFFINITY, _VOTES, _VERDICT = (
    _STARTS[name] for name in ("crop", "embedding", "affinity", "votes", "verdict")
)
_EMBEDDING_CHANNELS, _OUTPUT_CHANNELS, _VERDICT_SIDE = (
    _SHAPES["embedding"][1],
    _SHAPES["votes"][1],
    _SHAPES["verdict"][0],
)
AFTER_TRUNK, AFTER_PROMPT = len(TRUNK), len(TRUNK + PROMPT)
_KEYS_LENGTH = (_EMBEDDING_CHANNELS + 2) * KEYS
MEMORY = _KEYS_LENGTH + (KEYS + 2) * 16


class Convolution:
    """A layer, by where its maps and weights start. Its outputs are at least `floor`."""

    source: int
    source_side: int
    source_channels: int
    size: int
    stride: int
    target: int
    channels: int
    skip: int
    skip_side: int
    weights: int
    floor: int


def _fixed(values: np.ndarray, one: int) -> np.ndarray:
    return np.rint(values * one).clip(-LARGEST, LARGEST).astype(np.int16)


def _packed(weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """For each block of output channels in turn: its bias in 32 bits, and its weights for each two inputs."""
    weights = np.pad(weights, [*[(0, 0)] * (weights.ndim - 2), (0, weights.shape[-2] % 2), (0, 0)])
    pairs = _fixed(weights, 1 << WEIGHT_BITS).reshape(-1, 2, len(bias)).swapaxes(1, 2)
    # The half makes the shift of a sum round to the nearest.
    first = np.rint((bias * ONE + 0.5) * (1 << WEIGHT_BITS)).astype(np.int32).view(np.int16).reshape(1, -1, 2)
    return np.concatenate([first, pairs]).reshape(len(pairs) + 1, -1, 2 * _BLOCK).swapaxes(0, 1).ravel()


@functools.cache
def _read(path: Path) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    with np.load(path) as file:
        arrays = {name: array.astype(np.float32) for name, array in file.items()}
    table = records(Convolution, len(_TABLE))
    pieces: list[np.ndarray] = []
    for row, layer in zip(table, _TABLE, strict=True):
        row["source"], (row["source_side"], row["source_channels"]) = (
            _STARTS[layer.source],
            _SHAPES[layer.source],
        )
        row["size"], row["stride"], row["channels"] = layer.size, layer.stride, layer.channels
        row["target"], row["floor"] = _STARTS[layer.name], 0 if layer.rectified else -LARGEST
        row["skip"], row["skip_side"] = _STARTS[layer.skip or "nothing"], _SHAPES[layer.skip or "nothing"][0]
        row["weights"] = (
            sum(map(len, pieces)) if layer not in _ATTENTION else _KEYS_LENGTH * _ATTENTION.index(layer)
        )
        if layer not in _ATTENTION:
            pieces.append(_packed(arrays[f"{layer.name}.weights"], arrays[f"{layer.name}.bias"]))
    return arrays, table, np.concatenate(pieces, out=aligned_zeros((sum(map(len, pieces)),), np.int16))


def load_network(threads: int = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The layers and their weights, which all trackers share, and new room for each thread's maps."""
    (arrays, table, weights), activations = _read(WEIGHTS), aligned_zeros((threads, _ENDS[-1]), np.int16)
    for maps, name in itertools.product(activations, ("places", "prompt_places")):
        cells = map_of(maps, name)
        cells[:] = _fixed(arrays[name], ONE).reshape(cells.shape)
    return table, weights, activations


def map_of(activations: np.ndarray, name: str) -> np.ndarray:
    """A view of one map: (side, side, channels)."""
    side, channels = _SHAPES[name]
    padded = activations[_STARTS[name] :][: (side + 2) ** 2 * channels]
    return padded.reshape(side + 2, side + 2, channels)[1:-1, 1:-1]


_key_pooling = functools.cache(
    lambda: np.stack([np.resize(np.flatnonzero(row), 4) for row in layers.key_pooling()])
)


def memory_of(activations: np.ndarray) -> np.ndarray:
    """The keys and values of the prompt that has just gone through TRUNK and PROMPT."""
    arrays = _read(WEIGHTS)[0]
    keys, values = (
        map_of(activations, name).reshape(GRID**2, -1)[_key_pooling()].mean(axis=1) / ONE
        for name in ("embedding", "values")
    )
    temperature, bias = arrays["attention"]
    keys *= temperature / np.sqrt((keys * keys).sum(axis=1, keepdims=True) + 1e-12)
    keys, values = keys / _MAGNIFIED, (values + arrays["key_places"]) / _MAGNIFIED
    return np.concatenate([_packed(keys.T, np.full(KEYS, bias)), _packed(values, np.zeros(16))])


@kernel
def cell_of(start: int, side: int, channels: int, row: int, column: int) -> int:
    return start + ((row + 1) * (side + 2) + column + 1) * channels


@kernel
def convolve(layer: Convolution, weights: np.ndarray, maps: np.ndarray) -> None:
    """Two rows of four cells share each load of the weights, for one vector of output channels."""
    side, channels, reach = layer.source_side // layer.stride, layer.channels, layer.size // 2
    length, line = layer.size * layer.source_channels, (layer.source_side + 2) * layer.source_channels
    across, down = layer.stride * layer.source_channels, layer.stride * line
    # Without a skip every cell adds the same zeros, and with a coarser one four cells add the same cell.
    fine, floor = layer.skip_side == side, layer.floor
    skip_across, skip_down = channels * fine, (side + 2) * channels * fine
    skip_pair = (channels + skip_across) * (layer.skip_side > 0)
    for channel in range(0, channels, WIDE_LANES):
        start = (
            layer.weights + channel // _BLOCK * _BLOCK * (layer.size * length + 2) + 2 * (channel % _BLOCK)
        )
        for row in range(0, side, 2):
            for column in range(0, side, 4):
                s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = load_words(weights, start)
                top, left = row * layer.stride - reach, column * layer.stride - reach
                corner, index = (
                    cell_of(layer.source, layer.source_side, layer.source_channels, top, left),
                    start,
                )
                for first in range(layer.size):
                    for at in range(corner + first * line, corner + first * line + length, 2):
                        index += 2 * _BLOCK
                        weight = load_words(weights, index)
                        s0 = add_products(s0, weight, maps, at)
                        s1 = add_products(s1, weight, maps, at + across)
                        s2 = add_products(s2, weight, maps, at + 2 * across)
                        s3 = add_products(s3, weight, maps, at + 3 * across)
                        s4 = add_products(s4, weight, maps, at + down)
                        s5 = add_products(s5, weight, maps, at + down + across)
                        s6 = add_products(s6, weight, maps, at + down + 2 * across)
                        s7 = add_products(s7, weight, maps, at + down + 3 * across)
                out, skip = cell_of(layer.target, side, channels, row, column) + channel, layer.skip + channel
                if layer.skip_side:
                    skip = cell_of(skip, layer.skip_side, channels, row >> (not fine), column >> (not fine))
                for a, b, c, d in ((s0, s1, s2, s3), (s4, s5, s6, s7)):
                    store_sums(maps, out, maps, skip, a, floor)
                    store_sums(maps, out + channels, maps, skip + skip_across, b, floor)
                    store_sums(maps, out + 2 * channels, maps, skip + skip_pair, c, floor)
                    store_sums(maps, out + 3 * channels, maps, skip + skip_pair + skip_across, d, floor)
                    out, skip = out + (side + 2) * channels, skip + skip_down


@kernel
def _normalise_embedding(maps: np.ndarray) -> None:
    for cell in range(GRID * GRID):
        start, squares = cell_of(_EMBEDDING, GRID, _EMBEDDING_CHANNELS, cell // GRID, cell % GRID), spread(0)
        for at in range(start, start + _EMBEDDING_CHANNELS, LANES):
            squares = multiply_add(load(maps, at), load(maps, at), squares)
        gain = ONE * _MAGNIFIED / math.sqrt(total(squares) + np.float32(1))
        for at in range(start, start + _EMBEDDING_CHANNELS, LANES):
            store(maps, at, load(maps, at) * gain)


@kernel
def _softmax_affinity(maps: np.ndarray, powers: np.ndarray) -> None:
    """One more key, of affinity 0, stands for "none of these". Cosines are bounded, so nothing overflows."""
    for cell in range(GRID * GRID):
        start, sums = cell_of(_AFFINITY, GRID, KEYS, cell // GRID, cell % GRID), spread(0)
        for at in range(start, start + KEYS, LANES):
            # exp(x) as the 64th power of a short series for exp(x / 64).
            x = load(maps, at) * (1 / 64 / ONE)
            power = multiply_add(
                multiply_add(multiply_add(multiply_add(x, 1 / 24, 1 / 6), x, 0.5), x, 1), x, 1
            )
            for _ in range(6):
                power *= power
            store(powers, at - start, power)
            sums += power
        gain = ONE * _MAGNIFIED / (1 + total(sums))
        for at in range(0, KEYS, LANES):
            store(maps, start + at, multiply_add(load(powers, at), gain, 0.5))


@kernel
def answer(
    table: np.ndarray, weights: np.ndarray, memory: np.ndarray, maps: np.ndarray, room: np.ndarray
) -> tuple[float, float, float, float, float, float]:
    """The object's left, top, right and bottom in shares of the crop in `maps`; quality and presence.

    `room` is scratch for KEYS floats.
    """
    for index, layer in enumerate(table):
        if index == AFTER_PROMPT:
            _normalise_embedding(maps)
        elif index == AFTER_PROMPT + 1:
            _softmax_affinity(maps, room)
        if not AFTER_TRUNK <= index < AFTER_PROMPT:
            convolve(layer, memory if 0 <= index - AFTER_PROMPT < 2 else weights, maps)
    left, top, right, bottom = (
        _side(maps, np.int64(0)),
        _side(maps, np.int64(1)),
        _side(maps, np.int64(2)),
        _side(maps, np.int64(3)),
    )
    return left, top, right, bottom, _probability(maps, layers.QUALITY), _probability(maps, layers.PRESENCE)


@kernel
def _side(maps: np.ndarray, which: int) -> float:
    """The weighted mean of the cells' votes for one side."""
    weights = places = 0.0
    for row in range(GRID):
        for column in range(GRID):
            at = cell_of(_VOTES, GRID, _OUTPUT_CHANNELS, row, column) + which
            weight = math.exp(maps[at + layers.LOG_WEIGHTS] / ONE)
            centre = ((row if which % 2 else column) + 0.5) / GRID
            weights += weight
            places += weight * (centre + layers.OFFSET_UNIT * maps[at + layers.OFFSETS] / ONE)
    return places / weights


@kernel
def _probability(maps: np.ndarray, channel: int) -> float:
    logit, side = 0.0, _VERDICT_SIDE
    for cell in range(side * side):
        logit += maps[cell_of(_VERDICT, side, _OUTPUT_CHANNELS, cell // side, cell % side) + channel] / ONE
    return 1 / (1 + math.exp(-logit / side**2))
