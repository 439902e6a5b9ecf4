"""Eight numbers at once, in the processor's vector units.

In Python they are a NumPy array. Every operation is rounded in the same way and order in both, so the results
are the same to the bit on any processor. The last index says where in a row the eight begin.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.core.datamodel import DataModelManager
from numba.extending import models, register_model

from incentiva.compilation.instructions import Array, instruction
from incentiva.core.contracts import Floats

LANES = 8
Lanes = Floats

_WORD, _INDEX, _NUMBER = ir.IntType(64), ir.IntType(32), ir.DoubleType()
_VECTOR = ir.VectorType(_NUMBER, LANES)
_ZEROS = ir.Constant(_VECTOR, [0.0] * LANES)
_ALIGNMENT = 8


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: _LanesType) -> None:
        super().__init__(manager, kind, _VECTOR)


def _shuffled(builder: ir.IRBuilder, vector: ir.Value, order: Sequence[int]) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, LANES), list(order)))


def _repeated(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    if value.type == _VECTOR:
        return value
    blank = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    return _shuffled(builder, builder.insert_element(blank, value, _INDEX(0)), [0] * LANES)


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _address(builder: ir.IRBuilder, array: Array, *index: ir.Value) -> ir.Value:
    if not array.is_packed_floats:
        raise errors.TypingError("whole lanes need a C-contiguous array of floats")
    return builder.bitcast(array.address(*index), _VECTOR.as_pointer())


def _one_by_one(builder: ir.IRBuilder, array: Array, start: ir.Value) -> Iterator[tuple[ir.Value, ir.Value]]:
    """A loop over each lane within the row, and its column, for arrays with gaps or of other numbers."""
    count = _call(builder, "llvm.smin.i64", _WORD, builder.sub(array.shape[-1], start), _WORD(LANES))
    with cgutils.for_range(builder, count) as loop:
        yield loop.index, builder.add(start, loop.index)


def _within_row(builder: ir.IRBuilder, array: Array, start: ir.Value) -> ir.Value:
    left = _repeated(builder, builder.trunc(builder.sub(array.shape[-1], start), _INDEX))
    return builder.icmp_signed("<", ir.Constant(left.type, list(range(LANES))), left)


def _part(index: tuple[int, ...]) -> tuple[int | slice, ...]:
    return (*index[:-1], slice(index[-1], index[-1] + LANES))


@instruction(_LANES, _repeated)
def each(value: float) -> Lanes:
    return np.full(LANES, value)


@instruction(_LANES, lambda builder: ir.Constant(_VECTOR, [float(lane) for lane in range(LANES)]))
def lane_numbers() -> Lanes:
    return np.arange(float(LANES))


@instruction(_LANES, lambda builder, *place: builder.load(_address(builder, *place), align=_ALIGNMENT))
def load(array: Floats, *index: int) -> Lanes:
    """All eight must lie within the row."""
    return array[_part(index)].copy()


def _store(builder: ir.IRBuilder, lanes: ir.Value, *place: ir.Value) -> None:
    builder.store(lanes, _address(builder, *place), align=_ALIGNMENT)


@instruction(types.none, _store)
def store(lanes: Lanes, array: Floats, *index: int) -> None:
    array[_part(index)] = lanes


def _load_part(builder: ir.IRBuilder, array: Array, *index: ir.Value) -> ir.Value:
    if not array.is_packed_floats:
        lanes = cgutils.alloca_once_value(builder, _ZEROS)
        for lane, column in _one_by_one(builder, array, index[-1]):
            builder.store(
                builder.insert_element(builder.load(lanes), array.read(*index[:-1], column), lane), lanes
            )
        return builder.load(lanes)
    address, mask = _address(builder, array, *index), _within_row(builder, array, index[-1])
    return _call(builder, "llvm.masked.load.v8f64.p0", _VECTOR, address, _INDEX(_ALIGNMENT), mask, _ZEROS)


@instruction(_LANES, _load_part)
def load_part(array: Floats, *index: int) -> Lanes:
    """Those past the end of the row are 0."""
    lanes, part = np.zeros(LANES), array[_part(index)]
    lanes[: len(part)] = part
    return lanes


def _store_part(builder: ir.IRBuilder, lanes: ir.Value, array: Array, *index: ir.Value) -> None:
    if not array.is_packed_floats:
        for lane, column in _one_by_one(builder, array, index[-1]):
            array.write(builder.extract_element(lanes, lane), *index[:-1], column)
        return
    address, mask = _address(builder, array, *index), _within_row(builder, array, index[-1])
    _call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), lanes, address, _INDEX(_ALIGNMENT), mask)


@instruction(types.none, _store_part)
def store_part(lanes: Lanes, array: Floats, *index: int) -> None:
    """Those past the end of the row are dropped."""
    part = array[_part(index)]
    part[:] = lanes[: len(part)]


def _load_down(builder: ir.IRBuilder, matrix: Array, row: ir.Value, column: ir.Value) -> ir.Value:
    last, lanes = builder.sub(matrix.shape[0], _WORD(1)), _ZEROS
    step = matrix.shape[1] if matrix.is_packed_floats else _WORD(1)
    start, end = builder.mul(row, step), builder.mul(last, step)
    for lane in range(LANES):
        # In a packed array this counts entries rather than rows, which saves a product a lane.
        place = _call(builder, "llvm.smin.i64", _WORD, start, end) if lane else start
        entry = (
            matrix.read(builder.add(place, column)) if matrix.is_packed_floats else matrix.read(place, column)
        )
        lanes, start = builder.insert_element(lanes, entry, _INDEX(lane)), builder.add(start, step)
    return lanes


@instruction(_LANES, _load_down)
def load_down(matrix: Floats, row: int, column: int) -> Lanes:
    """Down a column, from a row that exists. Those past the last row repeat it."""
    return matrix[np.minimum(np.arange(row, row + LANES), len(matrix) - 1), column]


@instruction(_LANES, lambda builder, lanes: _call(builder, "llvm.sqrt.v8f64", _VECTOR, lanes))
def roots(lanes: Lanes) -> Lanes:
    with np.errstate(invalid="ignore"):
        return np.sqrt(lanes)


def _where_above(builder: ir.IRBuilder, *operands: ir.Value) -> ir.Value:
    left, right, then, otherwise = (_repeated(builder, operand) for operand in operands)
    return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)


@instruction(_LANES, _where_above)
def where_above(left: Lanes, right: Lanes | float, then: Lanes | float, otherwise: Lanes | float) -> Lanes:
    return np.where(left > right, then, otherwise)


def _greater(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    return _where_above(builder, right, left, right, left)


@instruction(_LANES, _greater)
def greater(left: Lanes, right: Lanes | float) -> Lanes:
    return np.where(right > left, right, left)


@instruction(_LANES, lambda builder, left, right: _where_above(builder, left, right, right, left))
def lesser(left: Lanes, right: Lanes | float) -> Lanes:
    return np.where(left > right, right, left)


def _fold(join: Callable[..., ir.Value], builder: ir.IRBuilder, lanes: ir.Value) -> ir.Value:
    for half in (4, 2, 1):
        lanes = join(builder, lanes, _shuffled(builder, lanes, [lane ^ half for lane in range(LANES)]))
    return builder.extract_element(lanes, _INDEX(0))


def _folded(join: Callable[[Lanes, Lanes], Lanes], lanes: Lanes) -> float:
    for half in (4, 2, 1):
        lanes = join(lanes[:half], lanes[half:])
    return lanes[0]


@instruction(types.float64, partial(_fold, ir.IRBuilder.fadd))
def sum_of(lanes: Lanes) -> float:
    return _folded(np.add, lanes)


@instruction(types.float64, partial(_fold, _greater))
def greatest_of(lanes: Lanes) -> float:
    return _folded(greater, lanes)


def _define_operator(function: Callable[..., object], name: str) -> None:
    def build(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
        return getattr(builder, name)(_repeated(builder, left), _repeated(builder, right))

    pairs = [(_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)]
    instruction(_LANES, build, pairs)(function)


# There is no `+=`: in Python it would change the lanes in place, under every name that they have.
for _function, _name in {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    _define_operator(_function, _name)
