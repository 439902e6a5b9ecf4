"""Teach Numba to read and write a `Compiled` object in place.

An object is the address of a block of 8-byte words. A number takes one word, a part takes one (the
address of its own block), and an array takes one for its data and one for each axis. Python owns all
that memory, so compiled code counts no references and a call from Python passes one integer.
"""

import functools
import hashlib
from collections.abc import Callable, Sequence

from llvmlite import ir
from numba.core import cgutils, errors, imputils, types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.pythonapi import _UnboxContext
from numba.core.typing import Context, Signature, templates
from numba.extending import NativeValue, intrinsic, lower_builtin, models, register_model, unbox
from numba.np.arrayobj import populate_array

from incentiva.core.parts import is_builtin

_WORD = ir.IntType(64)


class ObjectType(types.Type):
    """The Numba type of a class together with the types of its fields."""

    def __init__(self, cls: type, fields: tuple[tuple[str, types.Type], ...]) -> None:
        self.cls = cls
        self.fields = dict(fields)
        self.offsets = {}
        self.words = 0
        for name, kind in fields:
            self.offsets[name] = self.words
            self.words += 1 + getattr(kind, "ndim", 0)
        #: This class and those of its parts, at any depth.
        self.classes = {cls}.union(*(getattr(kind, "classes", ()) for _, kind in fields))
        self.late_methods = {}
        for name in dir(cls):
            if _method_type(self, name) is not None:
                _register_method(name)
                if getattr(getattr(cls, name), "is_linked_late", False):
                    self.late_methods[name] = self.words
                    self.words += 1
        # A notebook may define two different classes under one name.
        identity = cls.__module__ if is_builtin(cls) else id(cls)
        digest = hashlib.sha256(f"{identity} {fields}".encode()).hexdigest()[:16]
        super().__init__(f"{cls.__name__}#{digest}")


object_type = functools.cache(ObjectType)


@register_model(ObjectType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: ObjectType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(ObjectType)
def _unbox(kind: ObjectType, python_object: ir.Value, c: _UnboxContext) -> NativeValue:
    # Takes the object itself, through __index__, or its bare address.
    address = c.pyapi.long_as_longlong(python_object)
    return NativeValue(c.builder.inttoptr(address, _WORD.as_pointer()))


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = ObjectType

    def generic_resolve(self, owner: ObjectType, name: str) -> types.Type | None:
        if name in owner.fields:
            return owner.fields[name]
        method = _method_type(owner, name)
        if method is None:
            return None
        call_type = method.get_call_type

        class Call(templates.AbstractTemplate):
            key = (ObjectType, name)

            def generic(self, args: Sequence[types.Type], keywords: dict[str, types.Type]) -> Signature:
                return call_type(self.context, (owner, *args), keywords).as_method()

        return types.BoundFunction(Call, owner)


def _method_type(owner: ObjectType, name: str) -> types.Dispatcher | None:
    compiled = getattr(getattr(owner.cls, name, None), "compiled", None)
    return None if compiled is None else compiled._numba_type_


@functools.cache
def _register_method(name: str) -> None:
    """Let compiled code call methods of this name, on whichever class has one."""

    @lower_builtin((ObjectType, name), ObjectType, types.VarArg(types.Any))
    def call(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        if name in signature.args[0].late_methods:
            return _call_by_address(context, builder, signature, args, name)
        target = context.get_function(_method_type(signature.args[0], name), signature)
        result = target(builder, args)
        context.add_linking_libs(getattr(target, "libs", ()))
        return imputils.impl_ret_new_ref(context, builder, signature.return_type, result)


def _call_by_address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value], name: str
) -> ir.Value:
    convention = context.call_conv
    pointer = convention.get_function_type(types.none, signature.args).as_pointer()
    target = _load_constant(builder, args[0], signature.args[0].late_methods[name], pointer)
    status, _ = convention.call_function(builder, target, types.none, signature.args, args)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return context.get_dummy_value()


@functools.cache
def late_address(owner: ObjectType, name: str) -> int:
    """Where the code of a method marked `linked_late` is, in this process."""
    compiled = getattr(owner.cls, name).compiled
    compiled.compile((owner,))
    result = compiled.overloads[(owner,)]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def _slot(builder: ir.IRBuilder, block: ir.Value, offset: int, holds: ir.Type) -> ir.Value:
    return builder.bitcast(builder.gep(block, [_WORD(offset)], inbounds=True), holds.as_pointer())


def _load_constant(builder: ir.IRBuilder, block: ir.Value, offset: int, holds: ir.Type) -> ir.Value:
    # Only Python can replace an array or a part, so loops need not fetch their addresses again.
    value = builder.load(_slot(builder, block, offset, holds))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@imputils.lower_getattr_generic(ObjectType)
def _get(
    context: BaseContext, builder: ir.IRBuilder, owner: ObjectType, block: ir.Value, name: str
) -> ir.Value:
    kind, offset = owner.fields[name], owner.offsets[name]
    if isinstance(kind, ObjectType):
        return _load_constant(builder, block, offset, _WORD.as_pointer())
    if not isinstance(kind, types.Array):
        return context.unpack_value(builder, kind, _slot(builder, block, offset, context.get_data_type(kind)))
    item = context.get_data_type(kind.dtype)
    shape = [_load_constant(builder, block, offset + 1 + axis, _WORD) for axis in range(kind.ndim)]
    strides = [_WORD(context.get_abi_sizeof(item))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    data = _load_constant(builder, block, offset, item.as_pointer())
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


@imputils.lower_setattr_generic(ObjectType)
def _set(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value], name: str
) -> None:
    (owner, given), (block, value) = signature.args, args
    kind, field = owner.fields[name], f"{owner.cls.__name__}.{name}"
    if isinstance(kind, types.Array):
        # `self.x += y` has already changed the array in place, and assigns it back to itself.
        current = context.make_array(kind)(context, builder, _get(context, builder, owner, block, name))
        assigned = context.make_array(given)(context, builder, value)
        with cgutils.if_unlikely(builder, builder.icmp_unsigned("!=", current.data, assigned.data)):
            message = f"compiled code cannot replace the array {field}: write self.{name}[:] = ... instead"
            context.call_conv.return_user_exc(builder, TypeError, (message,))
        return
    if isinstance(kind, ObjectType):
        raise errors.TypingError(f"compiled code cannot replace the part {field}")
    # Numba has already cast the value to the field's type, and would drop a fraction without a word.
    if getattr(value, "opname", None) == "fptosi":
        raise errors.TypingError(f"{field} began as a whole number and is given a float: start it as 0.0")
    slot = _slot(builder, block, owner.offsets[name], context.get_data_type(kind))
    context.pack_value(builder, kind, value, slot)


@intrinsic
def pointer_to(typing_context: Context, address: types.Type) -> tuple[Signature, Callable[..., ir.Value]]:
    """The memory at an integer address, for `numba.carray`."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return builder.inttoptr(args[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), generate
