"""Points spread evenly through a body by hit-and-run."""

import math

import numpy as np

from incentiva.compilation import Compiled, kernel, linked_late, vectorised
from incentiva.compilation.linalg import (
    add_scaled,
    apply,
    cholesky,
    combine,
    copy_into,
    dot,
    gram,
    inverse_of_lower,
    multiply,
    transposed,
)
from incentiva.core.contracts import Floats
from incentiva.geometry.body import Body
from incentiva.primitives.streams import Stream

# Points walk together in blocks, whose slacks stay in the processor's cache.
BLOCK = 64
# A face with less slope than this is parallel to the chord. Dividing by the slope could overflow.
_PARALLEL = 1e-200


class Cloud(Compiled):
    """Point n is `centre + frame @ points[:, n]`, where `points` have mean 0 and covariance I.

    So `centre` estimates the centroid, and frame @ frame.T the covariance. In these whitened coordinates
    a set that is 1 long and 1e-12 thin is as easy to walk through as a ball.
    """

    def __init__(self, body: Body, size: int, sweeps: int, rng: Stream) -> None:
        dim = body.normals.shape[1]
        self.body = body
        self.rng = rng
        self.sweeps = sweeps
        self.centre = np.zeros(dim)
        self.frame = np.eye(dim) * body.radius / math.sqrt(dim + 2)
        self.points = np.zeros((dim, -(-size // BLOCK) * BLOCK))
        self.is_drawn = False

    @linked_late
    def fill_ball(self) -> None:
        dim, size = self.points.shape
        self.centre.fill(0.0)
        self.frame.fill(0.0)
        for axis in range(dim):
            self.frame[axis, axis] = self.body.radius / math.sqrt(dim + 2)
        # Dropping two coordinates of a point on a sphere leaves one that is uniform in the ball.
        draw = np.empty(dim + 2)
        for point in range(0, size, 2):
            for axis in range(dim + 2):
                draw[axis] = self.rng.standard_normal()
            scale = math.sqrt((dim + 2) / dot(draw, draw))
            for axis in range(dim):
                self.points[axis, point] = scale * draw[axis]
                self.points[axis, point + 1] = -scale * draw[axis]
        self.is_drawn = True

    def deviation(self, direction: Floats) -> float:
        """The standard deviation of direction·x over the body."""
        whitened = combine(direction, self.frame)
        return math.sqrt(dot(whitened, whitened))

    def spread(self) -> float:
        """√trace(covariance), which is at least the standard deviation along any unit direction."""
        entries = self.frame.ravel()
        return math.sqrt(dot(entries, entries))

    def heights(self, direction: Floats) -> Floats:
        """direction·(x - centre) at every point."""
        return combine(combine(direction, self.frame), self.points)

    def keep_below(self, heights: Floats, level: float) -> None:
        """Replace each point above `level` by a copy of one that is not. There must be one."""
        donor = self.rng.integers(len(heights))
        for point in range(len(heights)):
            if heights[point] > level:
                donor = (donor + 1) % len(heights)
                while heights[donor] > level:
                    donor = (donor + 1) % len(heights)
                for axis in range(len(self.points)):
                    self.points[axis, point] = self.points[axis, donor]

    @linked_late
    def mix(self) -> None:
        """Walk every point along each whitened axis in turn, then whiten again."""
        body, dim = self.body, len(self.centre)
        faces = multiply(body.normals[: body.count], self.frame)
        slacks, axes = body.slacks(self.centre), transposed(self.frame)
        block = np.empty((dim, BLOCK))
        for first in range(0, self.points.shape[1], BLOCK):
            for axis in range(dim):
                copy_into(block[axis], self.points[axis, first : first + BLOCK])
            _walk(block, faces, slacks, self.centre, self.frame, axes, body.radius, self.sweeps, self.rng)
            for axis in range(dim):
                copy_into(self.points[axis, first : first + BLOCK], block[axis])
        self._whiten()

    def _whiten(self) -> None:
        dim, size = self.points.shape
        mean = np.zeros(dim)
        for axis in range(dim):
            for point in range(size):
                mean[axis] += self.points[axis, point] / size
            for point in range(size):
                self.points[axis, point] -= mean[axis]
        add_scaled(self.centre, 1.0, apply(self.frame, mean))
        factor = gram(self.points)
        for row in range(dim):
            for column in range(row + 1):
                factor[row, column] /= size
        if cholesky(factor):
            frame, points = multiply(self.frame, factor), multiply(inverse_of_lower(factor), self.points)
            copy_into(self.frame.ravel(), frame.ravel())
            copy_into(self.points.ravel(), points.ravel())


@kernel
@vectorised
def _walk(
    block: Floats,
    faces: Floats,
    slacks_at_centre: Floats,
    centre: Floats,
    frame: Floats,
    axes: Floats,
    radius: float,
    sweeps: int,
    rng: Stream,
) -> None:
    """Move each point of a block to a uniform place on its chord through the body, axis after axis."""
    dim = len(block)
    # A face's load is how much of its slack at the centre a point has used.
    loads, places = multiply(faces, block), multiply(frame, block)
    room = np.full(BLOCK, radius**2 - dot(centre, centre))
    for row in range(dim):
        for point in range(BLOCK):
            room[point] -= places[row, point] * (places[row, point] + 2 * centre[row])
            places[row, point] += centre[row]
    low, high, step = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    for turn in range(sweeps * dim):
        axis = turn % dim
        length = dot(axes[axis], axes[axis])
        along = combine(axes[axis], places)
        for point in range(BLOCK):
            half_chord = math.sqrt(along[point] ** 2 + length * max(room[point], 0.0))
            low[point] = (-along[point] - half_chord) / length
            high[point] = (-along[point] + half_chord) / length
        for face in range(len(faces)):
            slope, slack = faces[face, axis], slacks_at_centre[face]
            if slope > _PARALLEL:
                for point in range(BLOCK):
                    high[point] = min(high[point], (slack - loads[face, point]) * (1 / slope))
            elif slope < -_PARALLEL:
                for point in range(BLOCK):
                    low[point] = max(low[point], (slack - loads[face, point]) * (1 / slope))
        for point in range(BLOCK):
            step[point] = rng.random()
        for point in range(BLOCK):
            # Rounding can leave a point just outside, with no chord. It waits for the next axis.
            step[point] = (
                low[point] + step[point] * (high[point] - low[point]) if high[point] > low[point] else 0.0
            )
            room[point] -= step[point] * (2 * along[point] + step[point] * length)
            block[axis, point] += step[point]
        for face in range(len(faces)):
            slope = faces[face, axis]
            for point in range(BLOCK):
                loads[face, point] += slope * step[point]
        for row in range(axis, dim):  # The frame is lower triangular.
            slope = axes[axis, row]
            for point in range(BLOCK):
                places[row, point] += slope * step[point]
