"""Thompson sampling for Gaussian rewards."""

import math

import numpy as np

from incentiva.bandits.index import ArmBandit, check_arm
from incentiva.compilation import inline
from incentiva.core.validation import MAX_ARMS, number, whole
from incentiva.primitives.streams import Stream


class Thompson(ArmBandit):
    """Tries each arm once, then draws every mean from N(mean, noise² / n) and takes the best net of price."""

    def __init__(self, arms: int, noise: float = 1.0, rng: Stream | None = None) -> None:
        self.arms = whole("arms", arms, 1, MAX_ARMS)
        self.noise = number("noise", noise, low=0)
        self.rng = Stream() if rng is None else rng
        self.counts = np.zeros(self.arms)
        self.means = np.zeros(self.arms)
        self.spreads = np.zeros(self.arms)
        self.prices = np.zeros(self.arms)
        self.first_untried = 0

    @inline
    def select(self) -> int:
        for arm in range(self.first_untried, self.arms):
            if self.counts[arm] == 0 and self.prices[arm] < np.inf:
                return arm
        best, best_draw = 0, -np.inf
        for arm in range(self.arms):
            draw = self.means[arm] + self.spreads[arm] * self.rng.standard_normal() - self.prices[arm]
            if draw > best_draw:
                best, best_draw = arm, draw
        return best

    @inline
    def update(self, arm: int, reward: float) -> None:
        check_arm(arm, self.arms)
        self.counts[arm] += 1
        self.means[arm] += (reward - self.means[arm]) / self.counts[arm]
        self.spreads[arm] = self.noise / math.sqrt(self.counts[arm])
        while self.first_untried < self.arms and self.counts[self.first_untried]:
            self.first_untried += 1

    def mean(self, arm: int) -> float:
        check_arm(arm, self.arms)
        return self.means[arm]

    def set_price(self, arm: int, price: float) -> None:
        check_arm(arm, self.arms)
        self.prices[arm] = price
