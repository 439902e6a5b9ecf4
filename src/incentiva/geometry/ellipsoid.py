"""An ellipsoid that provably contains a body, and so bounds its width in every direction.

Scale each face's slack by any positive number, and call the results y(x). Inside the body they are all
non-negative, so ‖y‖² ≤ (Σy)². That is a quadratic inequality in x. It holds whatever the scales are, so
the search for good ones affects only how tight the ellipsoid is. The sphere enters as its tangent face y₀,
and as a second inequality, which says that y₀(x) is at least the sphere's curvature term.
"""

import math

import numpy as np

from incentiva.compilation import Compiled, kernel, linked_late
from incentiva.compilation.arrays import empty, flat, zeros
from incentiva.compilation.lanes import LANES, load_part, roots, store_part
from incentiva.compilation.linalg import (
    add_scaled,
    apply,
    cholesky,
    column_norms,
    combine,
    copy_into,
    dot,
    gram,
    inverse_of_lower,
    multiply,
    squared,
    transposed,
)
from incentiva.core.contracts import Floats
from incentiva.geometry.body import Body
from incentiva.geometry.cloud import Cloud

# These affect only how tight the ellipsoid is, and how long it takes to find.
# Weights move in this many first steps, and then stay, so that Newton's method can settle.
_REWEIGHTINGS = 3
_MAX_STEPS = 30
# The squared Newton decrement at which the point is central enough.
_SETTLED = 1e-3
# A step goes at most this share of the way to the boundary, so that every slack stays positive.
_LONGEST_STEP = 0.6
# The sphere keeps some weight, because it alone bounds the directions that no face does.
_LEAST_SPHERE_WEIGHT = 1e-9
# Far more than the rounding errors of the whitened computation.
_SAFETY = 1.001


class OuterEllipsoid(Compiled):
    """For every x in the body and every w, |w·(x - centre)| ≤ ‖axes @ w‖."""

    def __init__(self, body: Body, cloud: Cloud) -> None:
        self.body = body
        self.cloud = cloud
        self.centre = np.zeros(len(cloud.centre))
        self.axes = np.eye(len(cloud.centre)) * body.radius
        #: At least the longest half-axis.
        self.reach = body.radius

    def half_width(self, direction: Floats) -> float:
        image = apply(self.axes, direction)
        return math.sqrt(dot(image, image))

    @linked_late
    def fit(self) -> None:
        if self.body.count and self._fit_around_faces():
            return
        self.centre.fill(0.0)
        flat(self.axes).fill(0.0)
        for axis in range(len(self.centre)):
            self.axes[axis, axis] = self.body.radius
        self.reach = self.body.radius

    def _fit_around_faces(self) -> bool:
        """Newton's method finds the weighted analytic centre, while weight moves to the faces that bind."""
        frame, dim = self.cloud.frame, len(self.centre)
        whitened = transposed(multiply(self.body.normals[: self.body.count], frame))
        curvature = gram(transposed(frame))
        point, weights = empty(dim), empty(self.body.count + 1)
        copy_into(point, self.cloud.centre)
        weights.fill(1.0)
        for step in range(_MAX_STEPS):
            pulls, room = self._pulls(whitened, point)
            if not room > 0:
                return False
            hessian = _weighted_gram(pulls, _square_roots(weights))
            add_scaled(flat(hessian), 2 * weights[-1] / room, flat(curvature))
            if not cholesky(hessian):
                return False
            root = inverse_of_lower(hessian)
            residual = apply(root, apply(pulls, weights))
            if step > _REWEIGHTINGS and dot(residual, residual) < _SETTLED:
                break
            move = apply(frame, combine(residual, root))
            length = math.sqrt(dot(move, move))
            if length > 0:
                backwards = zeros(dim)
                add_scaled(backwards, -1 / length, move)
                add_scaled(point, min(length, _LONGEST_STEP * self.body.reach(point, backwards)), backwards)
            if step < _REWEIGHTINGS:
                # Each face's leverage. Leverages add up to the dimension, and the sphere takes the rest.
                norms, rest = column_norms(multiply(root, pulls)), float(dim)
                for face in range(len(weights) - 1):
                    weights[face] *= norms[face] * norms[face]
                    rest -= weights[face]
                weights[-1] = max(rest, _LEAST_SPHERE_WEIGHT)
        pulls, room = self._pulls(whitened, point)
        return room > 0 and self._certify(point, pulls, weights, curvature, room)

    def _pulls(self, whitened: Floats, point: Floats) -> tuple[Floats, float]:
        """Each face's normal over its slack, as a column, with the sphere's last; and the sphere's slack."""
        slacks, room = self.body.slacks(point), squared(self.body.radius) - dot(point, point)
        outwards = combine(point, self.cloud.frame)
        pulls = empty(len(point), len(slacks) + 1)
        for first in range(0, len(slacks), LANES):
            nearness = 1.0 / load_part(slacks, first)
            for axis in range(len(point)):
                store_part(nearness * load_part(whitened, axis, first), pulls, axis, first)
        for axis in range(len(point)):
            pulls[axis, -1] = 2 * outwards[axis] / room
        for slack in slacks:
            if not slack > 0:
                room = 0.0
        return pulls, room

    def _certify(self, point: Floats, pulls: Floats, weights: Floats, curvature: Floats, room: float) -> bool:
        """With y = weights·(1 - pulls·δ), complete the square in δᵀQδ - 2·linear·δ ≤ level."""
        dim, total, sphere = len(point), 0.0, weights[-1]
        for weight in weights:
            total += weight
        drift, mixed = apply(pulls, weights), empty(len(weights))
        for face in range(len(weights)):
            mixed[face] = weights[face] * (weights[face] - total)
        mixed[-1] -= total * sphere / 2
        quadratic = _weighted_gram(pulls, weights)
        add_scaled(flat(quadratic), total * sphere / room, flat(curvature))
        for row in range(dim):
            add_scaled(quadratic[row, : row + 1], -drift[row], drift)
        if not cholesky(quadratic):
            return False
        root = inverse_of_lower(quadratic)
        linear = apply(root, apply(pulls, mixed))
        # Rounding could make this negative. NumPy's root is then NaN, in Python too, and the fit fails below.
        radius = np.sqrt(total * total + total * sphere - dot(weights, weights) + dot(linear, linear))
        axes = multiply(root, transposed(self.cloud.frame))
        copy_into(self.centre, point)
        add_scaled(self.centre, 1.0, combine(linear, axes))
        flat(self.axes).fill(0.0)
        add_scaled(flat(self.axes), _SAFETY * radius, flat(axes))
        # (Σ aᵢ⁴)^¼ over the half-axes aᵢ is close above the longest.
        squares = flat(multiply(transposed(self.axes), self.axes))
        self.reach = math.sqrt(math.sqrt(dot(squares, squares)))
        return self.reach < np.inf


@kernel
def _square_roots(values: Floats) -> Floats:
    result = empty(len(values))
    for first in range(0, len(values), LANES):
        store_part(roots(load_part(values, first)), result, first)
    return result


@kernel
def _weighted_gram(columns: Floats, weights: Floats) -> Floats:
    """The lower triangle of Σ cⱼcⱼᵀ, over the columns cⱼ scaled by the weights."""
    scaled = empty(len(columns), len(weights))
    for first in range(0, len(weights), LANES):
        factors = load_part(weights, first)
        for row in range(len(columns)):
            store_part(factors * load_part(columns, row, first), scaled, row, first)
    return gram(scaled)
