"""`Compiled`: ordinary classes whose methods run as machine code."""

import functools
import inspect
import struct
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeGuard, TypeVar

import numba
import numpy as np
from numba.core import types

from incentiva.compilation.kernels import INTERPRETED, kernel
from incentiva.compilation.layout import ObjectType, late_address, object_type
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import is_builtin

_FORMATS = {types.boolean: "?", types.int64: "q", types.float64: "d"}
_CASTS = {types.boolean: bool, types.int64: int, types.float64: float}

Result = TypeVar("Result")


class _Freezing(type):
    def __call__(cls, *args: object, **kwargs: object) -> Any:
        instance = super().__call__(*args, **kwargs)
        instance.__freeze__()
        return instance


class Compiled(metaclass=_Freezing):
    """Base class whose subclasses' methods are compiled by Numba.

    `__init__` and properties stay ordinary Python. The attributes that `__init__` leaves must be
    numbers, NumPy arrays or other `Compiled` objects, and they keep their types from then on.

    A built-in object may also hold a user's plain Python object. Its own methods then run as Python,
    from the same source, while its other parts stay compiled.

    Under NUMBA_DISABLE_JIT=1 all methods run as Python, and fields are ordinary attributes that keep their types.
    """

    __slots__ = ("__dict__", "_address", "_block", "_numba_type_")
    _address: int
    _block: np.ndarray
    _numba_type_: ObjectType

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        instance = super().__new__(cls)
        object.__setattr__(instance, "_address", 0)
        return instance

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("__"):
                setattr(cls, name, _method(member))

    def __index__(self) -> int:
        return self._address

    def __getstate__(self) -> dict[str, Any]:
        names = self._numba_type_.fields if self._address else vars(self)
        return {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__freeze__()

    def __freeze__(self) -> None:
        """Move the fields into one block of memory, which Python and compiled code then share."""
        values = vars(self)
        fields = tuple((name, _type_of(value)) for name, value in values.items())
        for name, kind in fields:
            if kind is None and is_builtin(type(self)):
                return
            if kind is None:
                raise IncentivaError(
                    f"{type(self).__name__}.{name} is a {type(values[name]).__name__}: a Compiled class "
                    "holds only numbers, C-contiguous NumPy arrays of numbers, and other Compiled objects"
                )
        layout = object_type(type(self), fields)
        object.__setattr__(self, "_numba_type_", layout)
        if INTERPRETED:
            for name, _ in fields:
                setattr(self, name, values[name])
            return
        block = np.zeros(layout.words + 1, np.int64)
        object.__setattr__(self, "_block", block)
        object.__setattr__(self, "_address", address_of(block))
        for name, kind in fields:
            self.__store(name, kind, values[name])
        for name, offset in layout.late_methods.items():
            block[offset] = late_address(layout, name)

    def __store(self, name: str, kind: types.Type, value: Any) -> None:
        offset = 8 * self._numba_type_.offsets[name]
        if kind in _FORMATS:
            struct.pack_into(_FORMATS[kind], self._block.data, offset, value)
            vars(self).pop(name, None)
            return
        words = (value._address,) if isinstance(value, Compiled) else (address_of(value), *value.shape)
        struct.pack_into(f"{len(words)}q", self._block.data, offset, *words)
        vars(self)[name] = value

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> bool | int | float:
            if not self._address or name not in self._numba_type_.fields:
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
            layout = self._numba_type_
            return struct.unpack_from(_FORMATS[layout.fields[name]], self._block, 8 * layout.offsets[name])[0]

        def __setattr__(self, name: str, value: object) -> None:
            if not self._address:
                is_typed = INTERPRETED and is_compilable(self)
                self.__dict__[name] = _as_field(self, name, value) if is_typed else value
                return
            kind, given = self._numba_type_.fields.get(name), _type_of(value)
            if kind is None or (given != kind and (kind, given) != (types.float64, types.int64)):
                raise _changed_type(self, name)
            self.__store(name, kind, value)


def _changed_type(owner: Compiled, name: str) -> IncentivaError:
    return IncentivaError(
        f"{type(owner).__name__}.{name} must be set in __init__, and keep the type it had there"
    )


def _as_field(owner: Compiled, name: str, value: object) -> object:
    """What machine code would store: it casts one number to another, but never drops a fraction."""
    kind, given = owner._numba_type_.fields.get(name), _type_of(value)
    if kind in _CASTS and given in _CASTS and (kind, given) != (types.int64, types.float64):
        return _CASTS[kind](value)
    if kind is None or given != kind:
        raise _changed_type(owner, name)
    return value


def address_of(array: np.ndarray) -> int:
    return array.ctypes.data


@functools.cache
def _array_type(dtype: np.dtype, ndim: int) -> types.Array:
    return types.Array(numba.from_dtype(dtype), ndim, "C")


def _type_of(value: object) -> types.Type | None:
    if isinstance(value, np.ndarray):
        usable = value.flags.c_contiguous and value.ndim and value.dtype.kind in "biuf"
        return _array_type(value.dtype, value.ndim) if usable else None
    if isinstance(value, Compiled):
        return getattr(value, "_numba_type_", None)
    if isinstance(value, bool | np.bool_):
        return types.boolean
    if isinstance(value, int | np.integer):
        return types.int64
    return types.float64 if isinstance(value, float | np.floating) else None


def _detached(result: object) -> object:
    """A field's array comes back as bare memory, which would not outlive its object."""
    if isinstance(result, np.ndarray) and result.base is None:
        return result.copy()
    return tuple(map(_detached, result)) if type(result) is tuple else result


def _method(function: Callable[..., object]) -> Callable[..., object]:
    compiled = kernel(function)
    if INTERPRETED:
        return compiled

    @functools.wraps(function)
    def call(self: Compiled, *args: object, **kwargs: object) -> object:
        return (
            _detached(compiled(self, *args, **kwargs)) if self._address else function(self, *args, **kwargs)
        )

    call.compiled = compiled  # type: ignore[attr-defined]
    return call


def is_compilable(thing: object) -> bool:
    """As `is_compiled`, but also where the compiler is switched off. Ask this if the answer can change a run."""
    return isinstance(thing, Compiled) and hasattr(thing, "_numba_type_")


def is_compiled(thing: object) -> TypeGuard[Compiled]:
    """Whether `thing`, with all its parts, runs as machine code."""
    return isinstance(thing, Compiled) and bool(thing._address)


def parts_of(thing: object) -> Iterator[Compiled]:
    """`thing` and every `Compiled` object that it holds, at any depth."""
    if isinstance(thing, Compiled):
        yield thing
        for value in vars(thing).values():
            yield from parts_of(value)


def entry_point(method: Callable[..., Result], *examples: object) -> Callable[..., Result]:
    """A bound method without dispatch. It must be called with the very types of `examples`."""
    owner = getattr(method, "__self__", None)
    if not is_compiled(owner):
        return method
    signature = (owner._numba_type_, *map(numba.typeof, examples))
    return functools.partial(method.compiled.compile(signature), owner._address)  # type: ignore[attr-defined]
