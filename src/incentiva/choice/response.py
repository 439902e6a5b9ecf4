"""How a payment adds to an option's utility, and what is believed of that before any data.

The response is 0 without a payment. From the smallest payment up, it runs straight between its heights at
`KNOTS`, so it can jump at zero, flatten, or rise late.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from incentiva.core.contracts import Floats, Ints

#: As shares of the largest payment.
KNOTS = np.r_[0, 0.003, 0.01, np.linspace(0.025, 1, 40)]
_SHAPES = 3500


def _between(shares: Floats) -> tuple[Ints, Floats, Floats]:
    """Each payment's knot on the left, and the weights of that knot and the next."""
    within = np.minimum(shares, 1)
    left = np.minimum(np.searchsorted(KNOTS, within, "right") - 1, len(KNOTS) - 2)
    across = (within - KNOTS[left]) / (KNOTS[left + 1] - KNOTS[left])
    return left, (1 - across) * (shares > 0), across


def basis(shares: Floats, factors: Floats | float = 1.0) -> NDArray[np.float32]:
    """knots × payments: the weight of each knot's height in the response to each payment, times `factors`."""
    (left, on_left, on_right), columns = _between(shares), np.arange(len(shares))
    weights = np.zeros((len(KNOTS), len(shares)), np.float32)
    weights[left, columns], weights[left + 1, columns] = factors * on_left, factors * on_right
    return weights


def heights_at(heights: Floats, shares: Floats) -> Floats:
    """For each row of `heights`, the response to each payment."""
    left, on_left, on_right = _between(shares)
    return heights[:, left] * on_left + heights[:, left + 1] * on_right


class ShapePrior(NamedTuple):
    """The heights are one of many plausible `shapes`, plus a Gaussian blur of one of a few sizes."""

    shapes: Floats
    blur_precisions: Floats
    blur_log_weights: Floats  # with the Gaussians' normalising constants
    shape_costs: Floats  # ½·shapeᵀ·precision·shape, for each blur and shape
    mean: Floats
    precision: Floats  # of one wide Gaussian around them all


def _rise(rng: np.random.Generator) -> Floats:
    """A random increasing curve from 0 to 1."""
    kind = rng.choice(5, p=[0.25, 0.3, 0.2, 0.1, 0.15])
    if kind == 0:
        curve = KNOTS
    elif kind == 1:
        curve = -np.expm1(-KNOTS / _log_uniform(rng, 0.05, 1))
    elif kind == 2:
        curve = np.tanh((KNOTS - rng.uniform(0, 1.05)) / _log_uniform(rng, 0.015, 0.4))
    elif kind == 3:
        curve = KNOTS ** _log_uniform(rng, 1.5, 30)
    else:
        curve = np.r_[0, np.cumsum(np.diff(KNOTS) * np.exp(np.cumsum(rng.normal(0, 0.42, len(KNOTS) - 1))))]
    return (curve - curve[0]) / (curve[-1] - curve[0])


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _shape(rng: np.random.Generator) -> Floats:
    if rng.random() < 0.3:
        return KNOTS * _log_uniform(rng, 0.3, 25)  # a plain logit
    shape = _rise(rng) * _log_uniform(rng, 0.2, 8)
    if rng.random() < 0.3:
        shape = shape + _rise(rng) * _log_uniform(rng, 0.2, 4)
    if rng.random() < 0.5:
        # Being paid at all matters: at once, or within the first few percent.
        onset = 1 if rng.random() < 0.3 else -np.expm1(-KNOTS / _log_uniform(rng, 0.004, 0.05))
        shape = shape + abs(rng.normal(0, 1.2)) * onset
    return shape


@functools.cache
def shape_prior() -> ShapePrior:
    rng = np.random.default_rng(0)
    shapes = np.array([_shape(rng) for _ in range(_SHAPES)])
    smooth = np.exp(-0.5 * (np.subtract.outer(KNOTS, KNOTS) / 0.2) ** 2)
    blur = 0.5 * smooth + np.minimum.outer(KNOTS, KNOTS) + np.outer(KNOTS, KNOTS) + 0.01 * np.eye(len(KNOTS))
    # The widest blur lets enough data overrule every shape.
    sizes, weights = np.array([0.03, 0.12, 0.5]), np.array([0.45, 0.45, 0.1])
    precisions = np.linalg.inv(blur) / sizes[:, None, None] ** 2
    return ShapePrior(
        shapes,
        precisions,
        np.log(weights) + 0.5 * np.linalg.slogdet(precisions)[1],
        0.5 * np.sum(shapes @ precisions * shapes, axis=2),
        shapes.mean(axis=0),
        np.linalg.inv(np.cov(shapes.T) + 0.1 * blur),
    )
