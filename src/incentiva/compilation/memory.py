"""Reach many arrays from compiled code, by their addresses. Nothing here works without the compiler."""

from collections.abc import Sequence
from typing import NoReturn

import numba
import numpy as np
from numpy.typing import NDArray

from incentiva.compilation.layout import pointer_to
from incentiva.compilation.objects import Compiled, address_of, is_compiled, parts_of


class ArrayList(Compiled):
    """Any number of contiguous arrays, which compiled code can change in place."""

    # Not a field: it only keeps the memory alive.
    __slots__ = ("_arrays",)

    def __init__(self, arrays: Sequence[np.ndarray]) -> None:
        object.__setattr__(self, "_arrays", tuple(arrays))
        self.count = len(arrays)
        self.addresses = np.array([address_of(array) for array in arrays], np.int64)
        self.sizes = np.array([array.nbytes for array in arrays], np.int64)

    def as_bytes(self, index: int) -> NDArray[np.uint8]:
        return numba.carray(pointer_to(self.addresses[index]), self.sizes[index], np.uint8)

    def as_words(self, index: int) -> NDArray[np.uint64]:
        return numba.carray(pointer_to(self.addresses[index]), self.sizes[index] // 8, np.uint64)

    def __reduce__(self) -> NoReturn:
        raise TypeError("addresses cannot be copied or pickled")


class Snapshot(Compiled):
    """The numbers and arrays of a compiled object and of all its parts, as they are now."""

    def __init__(self, thing: Compiled) -> None:
        if not is_compiled(thing):
            raise TypeError(f"this {type(thing).__name__} is not compiled, so it has no snapshot")
        parts = {id(part): part for part in parts_of(thing)}.values()
        arrays = [part._block for part in parts]
        arrays += [value for part in parts for value in vars(part).values() if isinstance(value, np.ndarray)]
        changeable = [array for array in arrays if array.flags.writeable and array.size]
        self.live = ArrayList(changeable)
        self.saved = np.concatenate([array.ravel().view(np.uint8) for array in changeable])

    def rewind(self) -> None:
        """Put everything back, in place. Python must not have replaced an array or a part meanwhile."""
        start = 0
        for index in range(self.live.count):
            memory = self.live.as_bytes(index)
            saved = self.saved[start : start + len(memory)]
            for byte in range(len(saved)):
                memory[byte] = saved[byte]
            start += len(saved)
