"""OFUL that estimates the noise, and explores as MOSS does."""

import math

from incentiva.bandits.ridge import RidgeBandit, best_net_of_price, check_menu
from incentiva.compilation import inline
from incentiva.compilation.linalg import (
    add_scaled,
    column_norms,
    combine,
    extent,
    largest,
    longest_row,
    multiply,
    transposed,
)
from incentiva.core.contracts import Floats
from incentiva.core.validation import number, positive, whole

# As a share of the first menu's squared length. So small a ridge assumes nothing about the size of θ.
_RIDGE = 1e-10
# c. MOSS's proof needs 4, which explores more than pays.
_EXPLORATION = 1.5
# An error whose variance is this many times the noise's is from a new direction, and says nothing of the noise.
_NEW_DIRECTION = 1e4
# One imagined residual, of this share of the squared range of means, keeps trying actions whose rewards have
# all been equal so far. Where the noise is known, a trace of it is left, so that exact rewards still explore.
_PRIOR_SHARE = 0.2
_PRIOR_TRACE = 1e-6
# A variance from n residuals is raised by the share _FEW_RESIDUALS / n, because too low a one stops exploring.
_FEW_RESIDUALS = 4


class AutoOFUL(RidgeBandit):
    """Optimism with β = σ·√(c·log(1 + T·u²/d)), where u is the largest Σ⁻¹ norm on the menu.

    On orthogonal actions u² is 1/n, and this is MOSS. σ is estimated from the residuals, unless `noise` is
    given. In a round t past the horizon, 2t - T stands for T.
    """

    def __init__(self, dim: int, horizon: int, noise: float | None = None, reward_bound: float = 1.0) -> None:
        super().__init__(dim, ridge=1.0)
        self.horizon = whole("horizon", horizon)
        self.noise = -1.0 if noise is None else number("noise", noise, low=0)
        self.reward_bound = positive("reward_bound", reward_bound)
        self.action_scale = 0.0
        self.rounds = 0
        self.scatter = self.freedom = 0.0

    @inline
    def note_error(self, error: float, inflation: float) -> None:
        self.rounds += 1
        self.scatter += error**2 / inflation
        self.freedom += inflation < _NEW_DIRECTION

    def select(self, actions: Floats, prices: Floats) -> int:
        check_menu(actions, prices, self.dim)
        if self.action_scale == 0:
            self.action_scale = longest_row(actions)
            for axis in range(self.dim if self.action_scale else 0):
                self.root[axis, axis] = 1 / (math.sqrt(_RIDGE) * self.action_scale)
        columns = transposed(actions)
        norms = column_norms(multiply(self.root, columns))
        uncertainty = min(largest(norms) ** 2, 1.0)
        prior = _PRIOR_SHARE * (self.reward_bound * extent(actions)) ** 2
        if self.noise < 0:
            variance = (self.scatter + prior) / (self.freedom + 1) * (1 + _FEW_RESIDUALS / (self.freedom + 1))
        else:
            variance = self.noise**2 + _PRIOR_TRACE * prior
        horizon = max(self.horizon, 2 * self.rounds - self.horizon)
        scores = combine(self.estimate, columns)
        add_scaled(
            scores, math.sqrt(_EXPLORATION * variance * math.log1p(horizon * uncertainty / self.dim)), norms
        )
        return best_net_of_price(scores, prices)
