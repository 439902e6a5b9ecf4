"""New arrays of floats. Numba compiles NumPy's constructors anew in each process, which takes seconds."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing import Signature
from numba.extending import lower_builtin
from numba.np.arrayobj import populate_array

from incentiva.compilation.instructions import declare
from incentiva.core.contracts import Floats

_WORD = ir.IntType(64)
_ITEM_BYTES = 8
# A cache line, which is also the widest vector.
_ALIGNMENT = 64
# Enough for a small menu, and little of a thread's stack. Beside the work on a larger one, allocating is cheap.
_STACK_ITEMS = 256


def empty(*shape: int) -> Floats:
    return np.empty(shape)


def zeros(*shape: int) -> Floats:
    return np.zeros(shape)


def scratch(*shape: int) -> Floats:
    """As `empty`, but a small one costs nothing. It must not be returned: it ends with the function."""
    return np.empty(shape)


def _allocate(
    constructor: object,
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: Signature,
    shape: Sequence[ir.Value],
) -> ir.Value:
    strides = [_WORD(_ITEM_BYTES)]
    for length in shape[::-1]:
        strides.insert(0, builder.mul(strides[0], length))
    size = strides.pop(0)
    array = context.make_array(signature.return_type)(context, builder)
    data = cgutils.alloca_once(builder, array.data.type)
    owner = cgutils.alloca_once_value(builder, array.meminfo.type(None))
    on_heap = cgutils.true_bit
    if constructor is scratch:
        room = cgutils.alloca_once(builder, ir.DoubleType(), _STACK_ITEMS)
        room.align = _ALIGNMENT
        builder.store(room, data)
        on_heap = builder.icmp_unsigned(">", size, _WORD(_STACK_ITEMS * _ITEM_BYTES))
    with builder.if_then(on_heap):
        memory = context.nrt.meminfo_alloc_aligned(builder, size, _ALIGNMENT)
        builder.store(memory, owner)
        builder.store(builder.bitcast(context.nrt.meminfo_data(builder, memory), array.data.type), data)
    start = builder.load(data)
    if constructor is zeros:
        cgutils.memset(builder, start, size, 0)
    populate_array(
        array,
        data=start,
        shape=list(shape),
        strides=strides,
        itemsize=strides[-1],
        meminfo=builder.load(owner),
    )
    return array._getvalue()


def flat(matrix: Floats) -> Floats:
    """A contiguous matrix's entries, in place. Compiled `ravel` calls a general routine."""
    return matrix.reshape(-1)


@lower_builtin(flat, types.Array)
def _flatten(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    matrix = context.make_array(signature.args[0])(context, builder, args[0])
    array = context.make_array(signature.return_type)(context, builder)
    size = _WORD(_ITEM_BYTES)
    populate_array(
        array, data=matrix.data, shape=[matrix.nitems], strides=[size], itemsize=size, meminfo=matrix.meminfo
    )
    return impl_ret_borrowed(context, builder, signature.return_type, array._getvalue())


declare(flat, lambda args: types.float64[::1] if args == (types.float64[:, ::1],) else None)
for _constructor in (empty, zeros, scratch):
    declare(_constructor, lambda shape: types.Array(types.float64, len(shape), "C"))
    lower_builtin(_constructor, types.VarArg(types.int64))(partial(_allocate, _constructor))
