"""Points spread evenly through a body by hit-and-run."""

import math

import numpy as np

from incentiva.compilation import Compiled, kernel, linked_late
from incentiva.compilation.arrays import empty, flat
from incentiva.compilation.lanes import (
    LANES,
    each,
    greater,
    lesser,
    load,
    load_part,
    roots,
    store,
    store_part,
    sum_of,
    where_above,
)
from incentiva.compilation.linalg import (
    add_scaled,
    apply,
    cholesky,
    column_norms,
    combine,
    copied,
    dot,
    gram,
    inverse_of_lower,
    multiply,
    multiply_into,
    transposed,
)
from incentiva.core.contracts import Floats
from incentiva.geometry.body import Body
from incentiva.primitives.streams import Stream

# Points walk together in blocks of two sets of lanes, whose slacks stay in the processor's cache.
BLOCK = 2 * LANES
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
        flat(self.frame).fill(0.0)
        for axis in range(dim):
            self.frame[axis, axis] = self.body.radius / math.sqrt(dim + 2)
        # Dropping two coordinates of a point on a sphere leaves one that is uniform in the ball.
        draw = empty(dim + 2)
        for point in range(0, size, 2):
            self.rng.fill_normal(draw)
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
        entries = flat(self.frame)
        return math.sqrt(dot(entries, entries))

    def heights(self, direction: Floats) -> Floats:
        """direction·(x - centre) at every point."""
        return combine(combine(direction, self.frame), self.points)

    def keep_below(self, heights: Floats, level: float) -> None:
        """Replace each point above `level` by a copy of one that is not. There must be one."""
        donor = self.rng.integers(len(heights))
        for point in range(len(heights)):
            if heights[point] > level:
                while True:
                    donor = donor + 1 if donor + 1 < len(heights) else 0
                    if not heights[donor] > level:
                        break
                for axis in range(len(self.points)):
                    self.points[axis, point] = self.points[axis, donor]

    @linked_late
    def mix(self) -> None:
        """Walk every point along each whitened axis in turn, then whiten again."""
        body = self.body
        faces = multiply(body.normals[: body.count], self.frame)
        _walk(
            self.points,
            faces,
            body.slacks(self.centre),
            self.centre,
            self.frame,
            body.radius,
            self.sweeps,
            self.rng,
        )
        self._whiten()

    def _whiten(self) -> None:
        points = self.points
        dim, size = points.shape
        mean = empty(dim)
        for axis in range(dim):
            totals = each(0.0)
            for first in range(0, size, LANES):
                totals = totals + load(points, axis, first)
            mean[axis] = sum_of(totals) / size
            for first in range(0, size, LANES):
                store(load(points, axis, first) - mean[axis], points, axis, first)
        add_scaled(self.centre, 1.0, apply(self.frame, mean))
        factor = gram(self.points)
        for row in range(dim):
            for column in range(row + 1):
                factor[row, column] /= size
        if cholesky(factor):
            multiply_into(self.frame, copied(self.frame), factor)
            multiply_into(points, inverse_of_lower(factor), copied(points))


@kernel
def _walk(
    points: Floats,
    faces: Floats,
    slacks_at_centre: Floats,
    centre: Floats,
    frame: Floats,
    radius: float,
    sweeps: int,
    rng: Stream,
) -> None:
    """Move each point to a uniform place on its chord through the body, axis after axis."""
    dim, size = points.shape
    slopes, lengths = transposed(faces), column_norms(frame)
    # How far a unit of slack lets a point go along an axis. NaN, which sets no limit, is for the other way.
    ahead, behind = empty(dim, len(faces)), empty(dim, len(faces))
    for axis in range(dim):
        for first in range(0, len(faces), LANES):
            rises = load_part(slopes, axis, first)
            store_part(where_above(rises, _PARALLEL, 1.0 / rises, np.nan), ahead, axis, first)
            store_part(where_above(0.0 - rises, _PARALLEL, 1.0 / rises, np.nan), behind, axis, first)
    block, places, slacks = empty(dim, BLOCK), empty(dim, BLOCK), empty(len(faces), BLOCK)
    rooms, steps, shares = empty(BLOCK), empty(BLOCK), empty(BLOCK)
    for first in range(0, size, BLOCK):
        for half in range(0, BLOCK, LANES):
            for axis in range(dim):
                store(load(points, axis, first + half), block, axis, half)
        multiply_into(slacks, faces, block)
        multiply_into(places, frame, block)
        for half in range(0, BLOCK, LANES):
            for face in range(len(faces)):
                store(slacks_at_centre[face] - load(slacks, face, half), slacks, face, half)
            room = each(radius * radius - dot(centre, centre))
            for row in range(dim):
                offset = load(places, row, half)
                room = room - offset * (offset + 2 * centre[row])
                store(offset + centre[row], places, row, half)
            store(room, rooms, half)
            store(each(0.0), steps, half)
        last = 0
        for _ in range(sweeps):
            for axis in range(dim):
                rng.fill_uniform(shares)
                # One pass over the faces takes the last step off their slacks, and finds the next chord.
                step, other_step = load(steps, 0), load(steps, LANES)
                low = other_low = each(-np.inf)
                high = other_high = each(np.inf)
                for face in range(len(faces)):
                    slope, forth, back = slopes[last, face], ahead[axis, face], behind[axis, face]
                    slack = load(slacks, face, 0) - slope * step
                    other = load(slacks, face, LANES) - slope * other_step
                    store(slack, slacks, face, 0)
                    store(other, slacks, face, LANES)
                    low, other_low = greater(low, back * slack), greater(other_low, back * other)
                    high, other_high = lesser(high, forth * slack), lesser(other_high, forth * other)
                length, last = lengths[axis] * lengths[axis], axis
                for half in range(0, BLOCK, LANES):
                    along, room = each(0.0), load(rooms, half)
                    for row in range(axis, dim):  # The frame is lower triangular.
                        along = along + frame[row, axis] * load(places, row, half)
                    half_chord = roots(along * along + length * greater(room, 0.0))
                    low = greater(low, (along + half_chord) * (-1 / length))
                    high = lesser(high, (half_chord - along) * (1 / length))
                    # Rounding can leave a point just outside, with no chord. It waits for the next axis.
                    step = where_above(high, low, low + load(shares, half) * (high - low), 0.0)
                    store(step, steps, half)
                    store(room - step * (2.0 * along + step * length), rooms, half)
                    store(load(points, axis, first + half) + step, points, axis, first + half)
                    for row in range(axis, dim):
                        store(load(places, row, half) + frame[row, axis] * step, places, row, half)
                    low, high = other_low, other_high
