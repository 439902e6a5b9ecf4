"""Give a Python function a second body, written in the compiler's own instructions."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing import Signature, templates
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., object])
Kinds = tuple[types.Type, ...]


class Array:
    """An array, as an instruction is given it."""

    def __init__(
        self, context: BaseContext, builder: ir.IRBuilder, kind: types.Array, value: ir.Value
    ) -> None:
        self._context, self._builder, self._kind = context, builder, kind
        self._data, shape, strides = (
            builder.extract_value(value, context.data_model_manager[kind].get_field_position(name))
            for name in ("data", "shape", "strides")
        )
        self.shape = cgutils.unpack_tuple(builder, shape)
        self.is_packed_floats = kind.layout == "C" and kind.dtype == types.float64
        self._strides = strides

    def address(self, *index: ir.Value) -> ir.Value:
        context, builder = self._context, self._builder
        if self._kind.layout != "C":
            strides = cgutils.unpack_tuple(builder, self._strides)
            return cgutils.get_item_pointer2(context, builder, self._data, self.shape, strides, "A", index)
        offset = index[0]
        for length, place in zip(self.shape[1:], index[1:]):
            offset = builder.add(builder.mul(offset, length), place)
        return builder.gep(self._data, [offset])

    def read(self, *index: ir.Value) -> ir.Value:
        entry = self._context.unpack_value(self._builder, self._kind.dtype, self.address(*index))
        return self._context.cast(self._builder, entry, self._kind.dtype, types.float64)

    def write(self, number: ir.Value, *index: ir.Value) -> None:
        entry = self._context.cast(self._builder, number, types.float64, self._kind.dtype)
        self._context.pack_value(self._builder, self._kind.dtype, entry, self.address(*index))


def declare(function: Callable[..., object], result: Callable[[Kinds], types.Type | None]) -> None:
    """Let compiled code call `function`. `result` gives the type that it returns, or None to refuse."""

    class Template(templates.AbstractTemplate):
        key = staticmethod(function)

        def generic(self, args: Kinds, keywords: dict[str, types.Type]) -> Signature | None:
            args = tuple(types.int64 if isinstance(kind, types.Integer) else kind for kind in args)
            returned = None if keywords else result(args)
            return None if returned is None else returned(*args)

    templates.infer_global(function, types.Function(Template))


def instruction(
    result: types.Type, build: Callable[..., ir.Value | None], only: Sequence[Kinds] = ()
) -> Callable[[Function], Function]:
    """Compiled code runs `build(builder, *arguments)` in place of the function, on any types or `only` some."""

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        operands = [
            Array(context, builder, kind, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, args)
        ]
        value = build(builder, *operands)
        return context.get_dummy_value() if value is None else value

    def register(function: Function) -> Function:
        declare(function, lambda args: result if not only or args in only else None)
        for kinds in only or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *kinds)(lower)
        return function

    return register
