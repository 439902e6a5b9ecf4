"""Optimism for rewards that are often blank, such as conversions and sales, whose variance grows with their mean."""

import math

import numpy as np

from incentiva.bandits.ridge import best_net_of_price
from incentiva.compilation import Compiled, inline
from incentiva.compilation.linalg import add_scaled, dot, squared
from incentiva.core.contracts import Floats

# Fewer prizes than this say too little of their size. A variance from n prizes is raised by this share over n.
_FEW_PRIZES = 4
# Rewards that scatter by less than this share of their mean height are as good as exact.
_LEAST_DEVIATION = 0.1
# A tail bound needs the variance at about this share of the way from the mean up to the index.
_WAY_UP = 2 / 3
# An action that has won little may have rarer prizes than the rest. They are taken to be at most this many times
# its mean, and this many times the largest prize so far.
_RAREST = 20
_UNSEEN_PRIZE = 2
# A height below this share of the usual one is rounding error.
_ROUNDING = 1e-6


class Lottery(Compiled):
    """Takes the lowest reward for a blank. A height is a mean's distance above that."""

    def __init__(self, dim: int) -> None:
        #: The regression of squared errors on the features: ⟨spread, a⟩ is an action's own variance.
        self.spread = np.zeros(dim)
        self.floor, self.top, self.total = math.inf, -math.inf, 0.0
        self.rounds = self.blanks = 0

    @inline
    def update(self, action: Floats, gain: Floats, reward: float, error: float, inflation: float) -> None:
        add_scaled(self.spread, (error**2 / inflation - dot(action, self.spread)) / inflation, gain)
        if reward < self.floor:
            self.floor, self.blanks = reward, 0
        self.blanks += reward == self.floor
        self.top, self.total, self.rounds = max(self.top, reward), self.total + reward, self.rounds + 1

    @inline
    def fits(self, variance: float, scatter: float) -> bool:
        """Whether there have been blanks and several prizes. `scatter` is the sum of squared errors."""
        if self.blanks < 2:
            return False
        steady = self.rounds * squared(self._height())
        return steady > _FEW_PRIZES * variance and scatter > squared(_LEAST_DEVIATION) * steady

    def add_bonuses(
        self, means: Floats, actions: Floats, prices: Floats, norms: Floats, variance: float, level: float
    ) -> None:
        """Raise each mean by the b that solves b² = level·norm²·(σ² + _WAY_UP·prize·b), with its own σ and prize."""
        usual = self._height()
        usual_prize = variance / usual * (1 + _FEW_PRIZES * variance / (self.rounds * squared(usual)))
        leader = best_net_of_price(means, prices)
        best_net = means[leader] - prices[leader] - self.floor
        for option in range(len(means)):
            height, own = max(means[option] - self.floor, 0.0), max(dot(actions[option], self.spread), 0.0)
            # The prize is the one that the action would have at the height that it needs to lead.
            needed = best_net + prices[option]
            has_won = height > _ROUNDING * usual
            rarity = min(own / squared(height), _RAREST) if has_won else _RAREST
            own_prize = min(rarity * needed, _UNSEEN_PRIZE * (self.top - self.floor))
            prize = max(usual_prize * max(needed / usual, 1.0), own_prize)
            width = level * squared(norms[option])
            lift = width * _WAY_UP * prize / 2
            means[option] += lift + math.sqrt(squared(lift) + width * max(own, usual_prize * height))

    @inline
    def _height(self) -> float:
        return self.total / self.rounds - self.floor
