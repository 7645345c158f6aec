"""Vectors of eight floats for kernels, over LLVM's portable vector types.

Arithmetic uses the ordinary operators, and a number on either side is spread over the lanes. Indices count
elements of a contiguous array, and are checked when Numba's bounds checking is on.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

LANES = 8

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)
_INTS, _SHORTS = ir.VectorType(_INT32, LANES), ir.VectorType(ir.IntType(16), LANES)


class _VectorType(types.Type):
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, _FLOATS)


_VECTOR = _VectorType(f"float32x{LANES}")
Vector = Any


class Code:
    """What an operation needs to emit its instructions."""

    def __init__(self, context: Any, builder: ir.IRBuilder, kinds: tuple, values: tuple) -> None:
        self.context, self.builder, self.kinds, self.values = context, builder, kinds, values

    def scalar(self, argument: int, kind: types.Type) -> ir.Value:
        return self.context.cast(self.builder, self.values[argument], self.kinds[argument], kind)

    def vector(self, argument: int) -> ir.Value:
        if isinstance(self.kinds[argument], _VectorType):
            return self.values[argument]
        first = self.builder.insert_element(_FLOATS(None), self.scalar(argument, types.float32), _INT32(0))
        return self.builder.shuffle_vector(first, first, _INTS(None))

    def array(self, argument: int) -> Any:
        return self.context.make_array(self.kinds[argument])(
            self.context, self.builder, self.values[argument]
        )

    def check(self, first: ir.Value, count: int, size: ir.Value) -> None:
        if self.context.enable_boundscheck:
            for index in (first, self.builder.add(first, first.type(count - 1))):
                cgutils.do_boundscheck(self.context, self.builder, index, size)

    def address(self, argument: int, count: int) -> ir.Value:
        """Where `count` elements start: the array is `argument`, and the index the argument after it."""
        array, index = self.array(argument), self.scalar(argument + 1, types.intp)
        self.check(index, count, array.nitems)
        return self.builder.gep(array.data, [index], inbounds=True)

    def call(self, name: str, result: ir.Type, *arguments: ir.Value, **options: Any) -> ir.Value:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments, **options)

    def pixel(self, column: ir.Value, count: int) -> ir.Value:
        """Where `count` bytes start at `column`: the first two arguments are a plane and its row."""
        builder, plane, row = self.builder, self.array(0), self.scalar(1, types.intp)
        rows, columns = cgutils.unpack_tuple(builder, plane.shape)
        self.check(row, 1, rows)
        self.check(column, count, columns)
        start = builder.gep(plane.data, [builder.mul(row, builder.extract_value(plane.strides, 0))])
        return builder.gep(start, [column])

    def gather(self, bits: int) -> ir.Value:
        """Words of (plane, row, columns, index): from `row`, at the eight byte offsets at columns[index]."""
        builder, columns, words = self.builder, self.address(2, LANES), _INTS(None)
        for lane in range(LANES):
            column = builder.zext(builder.load(builder.gep(columns, [_INT32(lane)])), cgutils.intp_t)
            address = builder.bitcast(self.pixel(column, bits // 8), ir.IntType(bits).as_pointer())
            word = builder.zext(builder.load(address, align=1), _INT32)
            words = builder.insert_element(words, word, _INT32(lane))
        return words


def operation(result: types.Type, count: int) -> Callable[[Callable], Any]:
    """Make a function that emits instructions callable from kernels."""

    def register(emit: Callable) -> Callable:
        class Typing(AbstractTemplate):
            key = emit

            def generic(self, arguments: tuple, _: dict) -> Any:
                return signature(result, *arguments)

        infer_global(emit, types.Function(Typing))

        @lower_builtin(emit, *[types.Any] * count)
        def lower(context: Any, builder: ir.IRBuilder, call: Any, values: tuple) -> ir.Value:
            value = emit(Code(context, builder, call.args, values))
            return context.get_dummy_value() if value is None else value

        return emit

    return register


def _arithmetic(symbols: tuple[Callable, ...], instruction: str) -> None:
    def lower(context: Any, builder: ir.IRBuilder, call: Any, values: tuple) -> ir.Value:
        code = Code(context, builder, call.args, values)
        return getattr(builder, instruction)(code.vector(0), code.vector(1))

    for symbol in symbols:

        @infer_global(symbol)
        class Typing(AbstractTemplate):
            def generic(self, arguments: tuple, _: dict) -> Any:
                return signature(_VECTOR, *arguments) if _VECTOR in arguments else None

        for pair in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
            lower_builtin(symbol, *pair)(lower)


_arithmetic((operator.add, operator.iadd), "fadd")
_arithmetic((operator.sub, operator.isub), "fsub")
_arithmetic((operator.mul, operator.imul), "fmul")
_arithmetic((operator.truediv,), "fdiv")


@operation(_VECTOR, 1)
def spread(code: Code) -> ir.Value:
    """spread(number): the number in every lane."""
    return code.vector(0)


@operation(_VECTOR, LANES)
def pack(code: Code) -> ir.Value:
    """pack(a, ..., h): eight numbers as a vector."""
    vector = _FLOATS(None)
    for lane in range(LANES):
        vector = code.builder.insert_element(vector, code.scalar(lane, types.float32), _INT32(lane))
    return vector


@operation(types.float32, 2)
def lane(code: Code) -> ir.Value:
    """lane(vector, number): one of the eight."""
    return code.builder.extract_element(code.vector(0), code.scalar(1, types.int32))


@operation(_VECTOR, 2)
def load(code: Code) -> ir.Value:
    """load(array, index): array[index:index + 8], of float32 or int16."""
    if code.kinds[0].dtype == types.int16:
        address = code.builder.bitcast(code.address(0, LANES), _SHORTS.as_pointer())
        return code.builder.sitofp(code.builder.load(address, align=2), _FLOATS)
    return code.builder.load(code.builder.bitcast(code.address(0, LANES), _FLOATS.as_pointer()), align=4)


@operation(types.none, 3)
def store(code: Code) -> None:
    """store(array, index, vector): array[index:index + 8] = vector; integers get the whole parts."""
    vector = code.vector(2)
    if code.kinds[0].dtype != types.float32:
        vector = code.builder.fptosi(vector, _INTS if code.kinds[0].dtype == types.int32 else _SHORTS)
    code.builder.store(
        vector, code.builder.bitcast(code.address(0, LANES), vector.type.as_pointer()), align=2
    )


@operation(_VECTOR, 3)
def load_bytes(code: Code) -> ir.Value:
    """load_bytes(plane, row, column): plane[row, column:column + 8] as floats."""
    kind = ir.VectorType(ir.IntType(8), LANES)
    address = code.builder.bitcast(code.pixel(code.scalar(2, types.intp), LANES), kind.as_pointer())
    return code.builder.uitofp(code.builder.load(address, align=1), _FLOATS)


@operation(types.none, 3)
def prefetch(code: Code) -> None:
    """prefetch(plane, row, column): start to bring that pixel into the cache."""
    address = code.pixel(code.scalar(2, types.intp), 1)
    code.call("llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))


@operation(_VECTOR, 4)
def gather_bytes(code: Code) -> ir.Value:
    """gather_bytes(plane, row, columns, index): plane[row, columns[index:index + 8]] as floats."""
    return code.builder.sitofp(code.gather(8), _FLOATS)


@operation(types.UniTuple(_VECTOR, 3), 4)
def gather_triples(code: Code) -> ir.Value:
    """As gather_bytes, with the two bytes that follow each as two more vectors. A fourth byte must exist."""
    builder, words = code.builder, code.gather(32)
    shifted = [builder.lshr(words, _INTS([shift] * LANES)) for shift in (0, 8, 16)]
    parts = [builder.sitofp(builder.and_(part, _INTS([255] * LANES)), _FLOATS) for part in shifted]
    return cgutils.pack_array(builder, parts)


@operation(_VECTOR, 3)
def multiply_add(code: Code) -> ir.Value:
    """multiply_add(a, b, c): a * b + c, as one instruction where the processor has it."""
    a, b, c = code.vector(0), code.vector(1), code.vector(2)
    return code.call("llvm.fmuladd.v8f32", _FLOATS, a, b, c)


@operation(_VECTOR, 4)
def where_less(code: Code) -> ir.Value:
    """where_less(a, b, yes, no): yes in the lanes where a < b, no in the others."""
    less = code.builder.fcmp_ordered("<", code.vector(0), code.vector(1))
    return code.builder.select(less, code.vector(2), code.vector(3))


@operation(_VECTOR, 2)
def minimum(code: Code) -> ir.Value:
    """minimum(a, b), lane by lane."""
    a, b = code.vector(0), code.vector(1)
    return code.builder.select(code.builder.fcmp_ordered("<", a, b), a, b)


@operation(_VECTOR, 2)
def maximum(code: Code) -> ir.Value:
    """maximum(a, b), lane by lane."""
    a, b = code.vector(0), code.vector(1)
    return code.builder.select(code.builder.fcmp_ordered(">", a, b), a, b)


@operation(types.float32, 1)
def largest(code: Code) -> ir.Value:
    """largest(vector): the largest lane."""
    return code.call("llvm.vector.reduce.fmax.v8f32", ir.FloatType(), code.vector(0), fastmath=("nnan",))


@operation(_VECTOR, 1)
def magnitude(code: Code) -> ir.Value:
    """magnitude(vector): absolute values."""
    return code.call("llvm.fabs.v8f32", _FLOATS, code.vector(0))


@operation(_VECTOR, 1)
def root(code: Code) -> ir.Value:
    """root(vector): square roots."""
    return code.call("llvm.sqrt.v8f32", _FLOATS, code.vector(0))


@operation(_VECTOR, 1)
def whole(code: Code) -> ir.Value:
    """whole(vector): each lane without its fraction."""
    return code.builder.sitofp(code.builder.fptosi(code.vector(0), _INTS), _FLOATS)


@operation(types.float32, 1)
def total(code: Code) -> ir.Value:
    """total(vector): the sum of the lanes."""
    builder, vector = code.builder, code.vector(0)
    for distance in (4, 2, 1):
        partners = _INTS([lane ^ distance for lane in range(LANES)])
        vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, partners))
    return builder.extract_element(vector, _INT32(0))


@operation(_VECTOR, LANES)
def totals(code: Code) -> ir.Value:
    """totals(a, ..., h): the sums of eight vectors, as one."""
    builder, vectors = code.builder, [code.vector(argument) for argument in range(LANES)]
    within_halves = ([0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15])
    across_halves = ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])
    for masks in (within_halves, within_halves, across_halves):
        vectors = [
            builder.fadd(*(builder.shuffle_vector(a, b, _INTS(mask)) for mask in masks))
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]
