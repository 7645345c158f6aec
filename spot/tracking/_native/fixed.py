"""Sums of products of 16-bit integers, of which a processor does twice as many at once as of floats.

A vector here has WIDE_LANES words of 32 bits: each is a sum, or a pair of weights. Arrays are of int16.
Results are exact, and so the same on every processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import codegen, config
from numba.extending import models, register_model

from spot.tracking._native.simd import Code, operation

_GIVEN = vars(config)["CPU_FEATURES"]
_FEATURES = (codegen.get_host_cpu_features() if _GIVEN is None else _GIVEN).split(",")
if "+avx512bw" in _FEATURES:
    WIDE_LANES, _INSTRUCTION = 16, "llvm.x86.avx512.pmaddw.d.512"
else:
    WIDE_LANES, _INSTRUCTION = 8, "llvm.x86.avx2.pmadd.wd" if "+avx2" in _FEATURES else ""
# A weight of 1 is 1 << WEIGHT_BITS.
WEIGHT_BITS, LARGEST = 12, 32767

_INT16, _INT32 = ir.IntType(16), ir.IntType(32)
_WORDS = ir.VectorType(_INT32, WIDE_LANES)
_HALVES, _PAIRS = ir.VectorType(_INT16, WIDE_LANES), ir.VectorType(_INT16, 2 * WIDE_LANES)


class _WordsType(types.Type):
    pass


@register_model(_WordsType)
class _WordsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _WordsType) -> None:
        super().__init__(manager, kind, _WORDS)


_VECTOR = _WordsType(f"int32x{WIDE_LANES}")


def _load(code: Code, argument: int, kind: ir.Type, count: int) -> ir.Value:
    return code.builder.load(code.builder.bitcast(code.address(argument, count), kind.as_pointer()), align=2)


def _spread(code: Code, word: ir.Value) -> ir.Value:
    first = code.builder.insert_element(_WORDS(None), word, _INT32(0))
    return code.builder.shuffle_vector(first, first, _WORDS(None))


@operation(_VECTOR, 2)
def load_words(code: Code) -> ir.Value:
    """load_words(array, index): array[index:index + 2 * WIDE_LANES], two to a word."""
    return _load(code, 0, _WORDS, 2 * WIDE_LANES)


@operation(_VECTOR, 4)
def add_products(code: Code) -> ir.Value:
    """add_products(sums, pairs, array, index): each sum plus its pair times array[index:index + 2]."""
    builder, (sums, pairs, *_) = code.builder, code.values
    a, b = (builder.bitcast(words, _PAIRS) for words in (pairs, _spread(code, _load(code, 2, _INT32, 2))))
    if _INSTRUCTION:
        return builder.add(sums, code.call(_INSTRUCTION, _WORDS, a, b))
    for half in (0, 1):
        lanes = _WORDS(list(range(half, _PAIRS.count, 2)))
        x, y = (builder.sext(builder.shuffle_vector(each, each, lanes), _WORDS) for each in (a, b))
        sums = builder.add(sums, builder.mul(x, y))
    return sums


@operation(types.none, 6)
def store_sums(code: Code) -> None:
    """store_sums(out, index, skip, index, sums, floor): out = (sums >> WEIGHT_BITS) + skip, within bounds."""
    builder = code.builder
    value = builder.ashr(code.values[4], _spread(code, _INT32(WEIGHT_BITS)))
    value = builder.add(value, builder.sext(_load(code, 2, _HALVES, _HALVES.count), _WORDS))
    for relation, word in ((">", code.scalar(5, types.int32)), ("<", _INT32(LARGEST))):
        bound = _spread(code, word)
        value = builder.select(builder.icmp_signed(relation, value, bound), value, bound)
    address = builder.bitcast(code.address(0, _HALVES.count), _HALVES.as_pointer())
    builder.store(builder.trunc(value, _HALVES), address, align=2)
