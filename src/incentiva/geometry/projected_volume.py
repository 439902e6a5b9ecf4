"""Projected Volume (Algorithm 5; Lobel, Paes Leme and Vladu): cut through the centroid of a cylinder."""

import math

import numpy as np

from incentiva.compilation import Compiled, kernel, linked_late
from incentiva.compilation.arrays import empty, flat, zeros
from incentiva.compilation.linalg import (
    add_scaled,
    apply,
    combine,
    copy_into,
    dot,
    inverse_of_lower,
    transposed,
)
from incentiva.core.contracts import Floats
from incentiva.geometry.knowledge import KnowledgeSet

# δ̄ falls below the spacing of floats at long horizons. Its size affects speed, never safety.
MIN_THINNESS = 1e-12
# In standard deviations. A point on an edge has a chord of 0, and would have an infinite weight.
_SHORTEST_CHORD = 1e-3
# A thin axis is far shorter than the others, so inverse iteration finds it in a few steps.
_ITERATIONS = 20


def paper_thinness(dim: int, horizon: int) -> float:
    """The paper's δ̄ = 1 / (16·T²·d·(d + 1)²), with a floor, as a share of the ball's radius."""
    return max(1 / (16 * horizon**2 * dim * (dim + 1) ** 2), MIN_THINNESS)


class ProjectedVolume(Compiled):
    """A knowledge set, its thin directions V, and `estimate`: the centroid of Cyl(S, V)."""

    def __init__(self, knowledge: KnowledgeSet, thinness: float) -> None:
        dim = len(knowledge.normal)
        self.knowledge = knowledge
        self.thinness = thinness
        self.thin = np.zeros((dim, dim))
        self.thin_count = 0
        self.estimate = np.zeros(dim)

    def cut(self, direction: Floats, offset: float) -> bool:
        """Lines 4 to 13. A cut that contradicts the set changes nothing, and returns False."""
        if not self.knowledge.cut(direction, offset):
            return False
        self._cylindrify()
        return True

    def reset(self) -> None:
        self.knowledge.reset()
        self.thin_count = 0
        self.estimate.fill(0.0)

    @linked_late
    def _cylindrify(self) -> None:
        # No width is less than a deviation, and 1 / ‖frame⁻¹‖ is at most the least of those.
        inverse = flat(inverse_of_lower(self.knowledge.cloud.frame))
        may_be_thin = self.thinness * math.sqrt(dot(inverse, inverse)) >= 1
        while may_be_thin and self.thin_count < len(self.thin):
            shortest = _shortest_axis(self.knowledge.cloud.frame, self.thin[: self.thin_count])
            if not self.knowledge.width(shortest) <= self.thinness:
                break
            copy_into(self.thin[self.thin_count], shortest)
            self.thin_count += 1
        copy_into(self.estimate, self.knowledge.cloud.centre)
        if self.thin_count:
            self._centre_on_cylinder()

    def _centre_on_cylinder(self) -> None:
        """Across V, the centroid of the projection; along each v, the middle of the set's extent.

        A point of the cloud stands for the whole fibre of the set above its projection, so it is weighted
        by one over the fibre's volume. That volume is taken as the product of the chords along V, which
        is exact for one thin direction.
        """
        body, cloud = self.knowledge.body, self.knowledge.cloud
        points = transposed(cloud.points)
        weights, total = empty(len(points)), 0.0
        for index in range(len(points)):
            weights[index] = 1.0
            place = apply(cloud.frame, points[index])
            add_scaled(place, 1.0, cloud.centre)
            for axis in range(self.thin_count):
                direction = self.thin[axis]
                backwards = zeros(len(place))
                add_scaled(backwards, -1.0, direction)
                chord = (body.reach(place, direction) + body.reach(place, backwards)) / cloud.deviation(
                    direction
                )
                weights[index] /= max(chord, _SHORTEST_CHORD)
            total += weights[index]
        # Truncation keeps one point near an edge from deciding the mean (Ionides, 2008).
        cap, total = total / math.sqrt(len(weights)), 0.0
        for index in range(len(weights)):
            weights[index] = min(weights[index], cap)
            total += weights[index]
        shift = apply(cloud.frame, combine(weights, points))
        add_scaled(self.estimate, 1 / total, shift)
        for axis in range(self.thin_count):
            direction = self.thin[axis]
            lowest, highest = np.inf, -np.inf
            for height in cloud.heights(direction):
                lowest, highest = min(lowest, height), max(highest, height)
            add_scaled(self.estimate, (lowest + highest) / 2 - dot(direction, shift) / total, direction)


@kernel
def _shortest_axis(frame: Floats, taken: Floats) -> Floats:
    """The shortest axis, orthogonal to `taken`, of the ellipsoid of the cloud: by inverse iteration."""
    inverse = inverse_of_lower(frame)
    axis = empty(len(frame))
    for index in range(len(axis)):
        axis[index] = math.sin(1 + index + len(taken))
    for step in range(_ITERATIONS):
        if step:
            axis = combine(apply(inverse, axis), inverse)
        # Twice, because the first pass leaves rounding errors that the next step would magnify.
        for _ in range(2):
            for other in range(len(taken)):
                direction = taken[other]
                add_scaled(axis, -dot(axis, direction), direction)
            length = math.sqrt(dot(axis, axis))
            for index in range(len(axis)):
                axis[index] /= length
    return axis
