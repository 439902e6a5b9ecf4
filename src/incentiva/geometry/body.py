"""A ball cut by half-spaces."""

import math

import numpy as np

from incentiva.compilation import Compiled
from incentiva.compilation.arrays import empty
from incentiva.compilation.linalg import apply, apply_into, copy_into, dot
from incentiva.core.contracts import Floats

# As a share of the radius. A point on the sphere stays inside, however its norm was rounded.
_ROUNDING = 1e-13


class Body(Compiled):
    """The points x with ‖x‖ ≤ radius and normals[i]·x ≤ offsets[i] for i < count. Normals have length 1."""

    def __init__(self, dim: int, radius: float, capacity: int) -> None:
        self.radius = radius * (1 + _ROUNDING)
        self.normals = np.zeros((capacity, dim))
        self.offsets = np.zeros(capacity)
        self.count = 0

    @property
    def half_spaces(self) -> tuple[Floats, Floats]:
        """Copies of (normals, offsets): the body is the part of the ball where normals @ x ≤ offsets."""
        return self.normals[: self.count].copy(), self.offsets[: self.count].copy()

    def append(self, normal: Floats, offset: float) -> None:
        copy_into(self.normals[self.count], normal)
        self.offsets[self.count] = offset
        self.count += 1

    def has_face(self, normal: Floats, offset: float) -> bool:
        """Whether a face with this very normal is already as far in."""
        for face in range(self.count):
            matches = self.offsets[face] <= offset
            for axis in range(len(normal)):
                matches &= self.normals[face, axis] == normal[axis]
            if matches:
                return True
        return False

    def remove(self, index: int) -> None:
        self.count -= 1
        copy_into(self.normals[index], self.normals[self.count])
        self.offsets[index] = self.offsets[self.count]

    def slacks(self, point: Floats) -> Floats:
        result = empty(self.count)
        apply_into(result, self.normals[: self.count], point)
        for index in range(self.count):
            result[index] = self.offsets[index] - result[index]
        return result

    def reach(self, point: Floats, direction: Floats) -> float:
        """The largest t for which point + t·direction is in the body. `point` is inside, and ‖direction‖ = 1."""
        along = dot(point, direction)
        reach = math.sqrt(max(along * along + self.radius * self.radius - dot(point, point), 0.0)) - along
        slacks, approaches = self.slacks(point), apply(self.normals[: self.count], direction)
        for index in range(self.count):
            if approaches[index] * reach > slacks[index] and approaches[index] > 0:
                reach = slacks[index] / approaches[index]
        return max(reach, 0.0)
