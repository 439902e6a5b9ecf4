"""What all linear bandits share: weighted ridge regression, one reward at a time."""

import math

import numpy as np

from incentiva.compilation import Compiled, inline, kernel
from incentiva.compilation.linalg import add_scaled, apply, column_norms, combine, dot, multiply, transposed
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
    def note_error(self, error: float, inflation: float) -> None:
        """Hear of a prediction's error, whose variance is `inflation` times that of the noise."""

    def update(self, action: Floats, reward: float) -> None:
        if len(action) != self.dim:
            raise IncentivaError("a linear bandit's action must have dim features")
        image = apply(self.root, action)
        variance = dot(image, image)
        weight = self.weight(math.sqrt(variance))
        growth, gain = 1 + weight * variance, combine(image, self.root)
        error = reward - dot(self.estimate, action)
        self.note_error(error, 1 + variance)
        add_scaled(self.estimate, weight * error / growth, gain)
        shrink = weight / (growth + math.sqrt(growth))
        for row in range(self.dim):
            add_scaled(self.root[row], -shrink * image[row], gain)

    def mean(self, action: Floats) -> float:
        return dot(action[: self.dim], self.estimate)

    def optimistic_choice(self, actions: Floats, prices: Floats, radius: float) -> int:
        """The action with the best ⟨θ̂, a⟩ + radius·‖a‖ - price, in the Σ⁻¹ norm."""
        check_menu(actions, prices, self.dim)
        columns = transposed(actions)
        scores = combine(self.estimate, columns)
        add_scaled(scores, radius, column_norms(multiply(self.root, columns)))
        return best_net_of_price(scores, prices)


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
