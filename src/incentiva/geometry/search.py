"""Projected Volume on its own, as a multidimensional binary search."""

import numpy as np
from numpy.typing import ArrayLike

from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import MAX_DIM, floats, number, positive, whole
from incentiva.geometry.knowledge import KnowledgeSet
from incentiva.geometry.projected_volume import MIN_THINNESS, ProjectedVolume
from incentiva.primitives.streams import Purpose, Stream

# With fewer points a dimension, those that survive a cut no longer span the space.
_FEWEST_SAMPLES_PER_DIM = 4
_MAX_SAMPLES = 10**6


class BinarySearch:
    """Finds a point s in a ball, from answers to "is direction·s at most this much?".

    Args:
        radius: A bound on ‖s‖.
        thinness: Directions narrower than this are cylindrified: the paper's δ̄.
        samples: How many hit-and-run points estimate the centroid. By default, about ten a dimension.
    """

    def __init__(
        self,
        dim: int,
        *,
        radius: float = 1.0,
        thinness: float = 0.0,
        samples: int | None = None,
        seed: int | None = None,
    ) -> None:
        self.dim, radius = whole("dim", dim, 1, MAX_DIM), positive("radius", radius)
        fewest = _FEWEST_SAMPLES_PER_DIM * self.dim
        size = 0 if samples is None else whole("samples", samples, fewest, _MAX_SAMPLES)
        self._set = KnowledgeSet(self.dim, radius, Stream(seed, Purpose.GEOMETRY), size)
        thinness = max(number("thinness", thinness, low=0), MIN_THINNESS * radius)
        self._search = ProjectedVolume(self._set, thinness)

    def guess(self, direction: ArrayLike) -> float:
        """The value of direction·s to ask about next."""
        return float(self._vector(direction) @ self._search.estimate)

    def tell(self, direction: ArrayLike, value: float, *, above: bool) -> bool:
        """Learn that direction·s is at least `value` (`above`), or at most `value`.

        An answer that contradicts the earlier ones changes nothing, and returns False.
        """
        sign = -1.0 if above else 1.0
        return self._search.cut(sign * self._vector(direction), sign * number("value", value))

    def width(self, direction: ArrayLike) -> float:
        """A certified upper bound on how much direction·s could still vary."""
        return self._set.width(self._vector(direction))

    def contains(self, point: ArrayLike) -> bool:
        point = self._vector(point, "point")
        return bool(
            np.linalg.norm(point) <= self._set.body.radius and np.all(self._set.body.slacks(point) >= 0)
        )

    @property
    def centroid(self) -> Floats:
        return self._set.cloud.centre.copy()

    @property
    def cylinder_centroid(self) -> Floats:
        """The point that guesses go through. Until a direction is thin, it is the centroid."""
        return self._search.estimate.copy()

    @property
    def thin_directions(self) -> Floats:
        return self._search.thin[: self._search.thin_count].copy()

    @property
    def half_spaces(self) -> tuple[Floats, Floats]:
        """(normals, offsets): the set is the part of the ball where normals @ x ≤ offsets."""
        return self._set.body.half_spaces

    def _vector(self, value: ArrayLike, name: str = "direction") -> Floats:
        vector = floats(name, value)
        if len(vector) != self.dim:
            raise IncentivaError(f"{name} must have {self.dim} numbers, not {len(vector)}")
        return vector
