"""What all linear bandits share: weighted ridge regression, one reward at a time."""

import math

import numpy as np

from incentiva.compilation import Compiled, inline, kernel
from incentiva.compilation.arrays import scratch
from incentiva.compilation.lanes import (
    LANES,
    each,
    greater,
    greatest_of,
    lane_numbers,
    load_down,
    load_part,
    roots,
    store,
    store_part,
    where_above,
)
from incentiva.compilation.linalg import add_scaled, combine_into, dot, four_images
from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import MAX_DIM, positive, whole

#: The least noise, as a share of the bound on ‖θ‖. Exact rewards would make the ridge (noise / bound)² zero.
LEAST_NOISE = 1e-6


class RidgeBandit(Compiled):
    """`estimate` is θ̂ = Σ⁻¹·Σ w·a·X, with Σ = ridge·I + Σ w·aaᵀ.

    Σ⁻¹ is kept as rootᵀ·root (Potter's update), so it stays positive however long the run is.
    """

    def __init__(self, dim: int, ridge: float) -> None:
        self.dim = whole("dim", dim, 1, MAX_DIM)
        self.ridge = positive("ridge", ridge)
        self.root = np.eye(self.dim) / math.sqrt(self.ridge)
        self.estimate = np.zeros(self.dim)

    @inline
    def weight(self, uncertainty: float) -> float:
        """The weight of a reward whose action has this Σ⁻¹ norm."""
        return 1.0

    @inline
    def note_error(self, action: Floats, gain: Floats, reward: float, error: float, inflation: float) -> None:
        """Hear of a prediction's error, whose variance is `inflation` times the noise's. `gain` is Σ⁻¹·a."""

    def update(self, action: Floats, reward: float) -> None:
        if len(action) != self.dim:
            raise IncentivaError("a linear bandit's action must have dim features")
        root, dim = self.root, self.dim
        work = scratch(2, dim)
        image, gain = work[0], work[1]
        variance, error = 0.0, reward
        for row in range(dim):
            total = 0.0
            for column in range(dim):
                total += root[row, column] * action[column]
            image[row] = total
            variance += total * total
            error -= self.estimate[row] * action[row]
        combine_into(gain, image, root)
        weight = self.weight(math.sqrt(variance))
        growth = 1 + weight * variance
        self.note_error(action, gain, reward, error, 1 + variance)
        add_scaled(self.estimate, weight * error / growth, gain)
        shrink = weight / (growth + math.sqrt(growth))
        for first in range(0, dim, LANES):
            gains = shrink * load_part(gain, first)
            for row in range(dim):
                store_part(load_part(root, row, first) - image[row] * gains, root, row, first)

    def mean(self, action: Floats) -> float:
        return dot(action[: self.dim], self.estimate)

    def optimistic_choice(self, actions: Floats, prices: Floats, radius: float) -> int:
        """The action with the best ⟨θ̂, a⟩ + radius·‖a‖ - price, in the Σ⁻¹ norm."""
        check_menu(actions, prices, self.dim)
        root, dim = self.root, self.dim
        columns, best, leaders = scratch(dim, LANES), each(-np.inf), each(0.0)
        for first in range(0, len(actions), LANES):
            means = squares = each(0.0)
            for feature in range(dim):
                entries = load_down(actions, first, feature)
                store(entries, columns, feature, 0)
                means = means + self.estimate[feature] * entries
            for row in range(0, dim, 4):
                a, b, c, d = four_images(root, row, columns)
                b, c, d = (
                    b * (1.0 * (row + 1 < dim)),
                    c * (1.0 * (row + 2 < dim)),
                    d * (1.0 * (row + 3 < dim)),
                )
                squares = squares + ((a * a + b * b) + (c * c + d * d))
            options, scores = lane_numbers() + 1.0 * first, means + radius * roots(squares)
            scores = where_above(options, len(actions) - 1.0, -np.inf, scores - load_part(prices, first))
            best, leaders = greater(best, scores), where_above(scores, best, options, leaders)
        # The first of those with the best score.
        return int(-greatest_of(where_above(each(greatest_of(best)), best, -np.inf, 0.0 - leaders)))


@kernel
@inline
def check_menu(actions: Floats, prices: Floats, dim: int) -> None:
    if len(actions) == 0 or actions.shape[1] != dim or len(prices) != len(actions):
        raise IncentivaError("a linear bandit needs actions of shape (options, dim), and a price for each")


@kernel
@inline
def best_net_of_price(scores: Floats, prices: Floats) -> int:
    best, best_score = 0, -np.inf
    for option in range(len(scores)):
        if scores[option] - prices[option] > best_score:
            best, best_score = option, scores[option] - prices[option]
    return best
