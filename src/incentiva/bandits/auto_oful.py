"""OFUL that estimates the noise, and explores as MOSS does."""

import math

import numpy as np

from incentiva.bandits.lottery import Lottery
from incentiva.bandits.ridge import RidgeBandit, best_net_of_price, check_menu
from incentiva.compilation import inline
from incentiva.compilation.linalg import (
    column_norms,
    combine,
    extent,
    largest,
    multiply,
    transposed,
)
from incentiva.core.contracts import Floats
from incentiva.core.validation import number, positive, whole

# As a share of each feature's first square. So small a ridge assumes nothing about the size of θ.
_RIDGE = 1e-10
# The inverse of a smaller feature could overflow when it is squared.
_LEAST_FEATURE = 1e-100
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
# Features in large units would let the bound allow absurd means. Actions count as at most this far apart.
_WIDEST_MENU = 2
# Once rewards scatter, the range of means is taken to be at most this many deviations of the noise.
_RANGE_IN_DEVIATIONS = 10
# Normal errors have a sum of cubes with a deviation of √(15n)·σ³. About two of those are put down to chance.
_SKEW_BY_CHANCE = 8
# The action that pays best may have far larger prizes than those that the skew was measured on.
_JUMP_SHARE = 1.25
# An error within this share of the first prize is a reward that repeats exactly, as a lottery's blanks do.
_EXACT = 1e-9
# Blanks may hide a prize that nobody has seen yet. It is taken to be at least this share of the range of means.
_UNSEEN_JUMP = 0.25


class AutoOFUL(RidgeBandit):
    """Optimism with β = σ·√(c·log(1 + T·u²/d)), where u is the largest Σ⁻¹ norm on the menu.

    On orthogonal actions u² is 1/n, and this is MOSS. Rewards that are skewed upwards add a term in u², as in
    Bernstein's inequality. σ is estimated from the residuals, unless `noise` is given. Where it is estimated
    for a `Lottery`, each action has its own σ and skew. In a round t past the horizon, 2t - T stands for T.
    """

    def __init__(self, dim: int, horizon: int, noise: float | None = None, reward_bound: float = 1.0) -> None:
        super().__init__(dim, ridge=1.0)
        self.horizon = whole("horizon", horizon)
        self.noise = -1.0 if noise is None else number("noise", noise, low=0)
        self.reward_bound = positive("reward_bound", reward_bound)
        self.is_scaled = np.zeros(self.dim, np.bool_)
        self.unscaled = self.dim
        self.rounds = 0
        self.scatter = self.skew = self.freedom = 0.0
        self.repeats = 0
        #: The size of the first reward other than 0. Against a loose bound, plain noise would pass for a repeat.
        self.first_prize = 0.0
        self.lottery = Lottery(self.dim)

    @inline
    def note_error(self, action: Floats, gain: Floats, reward: float, error: float, inflation: float) -> None:
        self.rounds += 1
        self.lottery.update(action, gain, reward, error, inflation)
        self.scatter += error**2 / inflation
        if self.first_prize == 0:
            self.first_prize = abs(error)
        if inflation < _NEW_DIRECTION:
            self.freedom += 1
            self.skew += (error / math.sqrt(inflation)) ** 3
            self.repeats += abs(error) <= _EXACT * self.first_prize

    def select(self, actions: Floats, prices: Floats) -> int:
        check_menu(actions, prices, self.dim)
        if self.unscaled:
            self._scale_ridge(actions)
        columns = transposed(actions)
        norms = column_norms(multiply(self.root, columns))
        variance, jump = self._noise(self.reward_bound * min(extent(actions), _WIDEST_MENU))
        horizon = max(self.horizon, 2 * self.rounds - self.horizon)
        level = math.log1p(horizon * min(largest(norms) ** 2, 1.0) / self.dim)
        scores = combine(self.estimate, columns)
        if jump > 0 and self.noise < 0 and self.lottery.fits(variance, self.scatter):
            self.lottery.add_bonuses(scores, actions, prices, norms, variance, _EXPLORATION * level)
        else:
            radius = math.sqrt(_EXPLORATION * variance * level)
            for option in range(len(scores)):
                scores[option] += norms[option] * (radius + jump * level * min(norms[option], 1.0))
        return best_net_of_price(scores, prices)

    @inline
    def _noise(self, span: float) -> tuple[float, float]:
        """The rewards' variance, and the size of their rare leaps upwards. `span` is the range of means."""
        # For a lottery, the third moment over the second is about the prize. For symmetric noise it is 0.
        chance_skew = _SKEW_BY_CHANCE * math.sqrt(self.scatter) * self.scatter / (self.freedom + 1)
        jump = _JUMP_SHARE * (self.skew - chance_skew) / self.scatter if self.skew > chance_skew else 0.0
        if self.noise >= 0:
            return self.noise**2 + _PRIOR_TRACE * _PRIOR_SHARE * span**2, jump if self.noise else 0.0
        if self.repeats:
            jump = max(jump, _UNSEEN_JUMP * span)
        elif self.freedom > _FEW_RESIDUALS:
            span = min(span, _RANGE_IN_DEVIATIONS * math.sqrt(self.scatter / self.freedom))
        count = self.freedom + 1
        return (self.scatter + _PRIOR_SHARE * span**2) / count * (1 + _FEW_RESIDUALS / count), jump

    def _scale_ridge(self, actions: Floats) -> None:
        """Give each feature a ridge in its own units, on the first menu where it is not zero."""
        for feature in range(self.dim):
            size = 0.0
            for option in range(len(actions)):
                size = max(size, abs(actions[option, feature]))
            if size > _LEAST_FEATURE and not self.is_scaled[feature]:
                self.is_scaled[feature] = True
                self.unscaled -= 1
                if self.root[feature, feature] == 1:  # Otherwise rewards came first, and have used the ridge.
                    self.root[feature, feature] = 1 / (math.sqrt(_RIDGE) * size)
