"""A bandit that knows nothing of prices, under a principal that keeps revising them."""

import copy
import heapq
import math
from collections import deque

import numpy as np

from incentiva.bandits.own import BlackBox
from incentiva.core.contracts import Bandit

# An arm's latest rewards that are kept to teach again. With fewer, close arms must be told apart anew.
_KEPT_REWARDS = 5_000
# Old prices may bias an arm's mean by this share of its standard error, which hardly changes a choice.
_BIAS_ALLOWED = 0.5
# Each round pays for this many rewards to be taught again, which bounds the time that it takes.
_LESSONS_A_ROUND = 4


class Retaught(BlackBox):
    """Feeds the bandit rewards net of the current price.

    What it was fed cannot be taken back. So once old prices have biased an arm's mean, a fresh copy of the
    bandit takes over, and is fed the kept rewards at the new prices.
    """

    def __init__(self, inner: Bandit, arms: int) -> None:
        super().__init__(inner, arms)
        self.untaught = copy.deepcopy(inner)
        self.kept: list[deque[tuple[int, int, float]]] = [deque(maxlen=_KEPT_REWARDS) for _ in range(arms)]
        self.scatters = np.zeros(arms)
        #: For each arm, how many rewards the present copy has been fed, and the prices taken off them.
        self.fed = np.zeros(arms)
        self.charged = np.zeros(arms)
        self.out_of_reach = np.zeros(arms, np.bool_)
        self.is_biased = False
        self.lowest_fed = 0.0
        self.rounds = self.lessons = 0

    def select(self) -> int:
        if self.is_biased and self.lessons <= _LESSONS_A_ROUND * self.rounds:
            self._teach_afresh()
        arm = super().select()
        if not self.out_of_reach[arm]:
            return arm
        # No reward will come from this arm, and a bandit that hears nothing would ask for it for ever.
        self.inner.update(arm, self.lowest_fed)
        nets = self.totals / np.maximum(self.counts, 1) - self.shifts
        return int(np.where(self.out_of_reach, -np.inf, nets).argmax())

    def update(self, arm: int, reward: float) -> None:
        before = self.mean(arm)
        super().update(arm, reward)
        self.scatters[arm] += (reward - before) * (reward - self.mean(arm))
        self.kept[arm].append((self.rounds, arm, reward))
        self.rounds += 1
        self._book(arm, reward)

    def set_price(self, arm: int, price: float) -> None:
        is_back = self.out_of_reach[arm] and price < math.inf
        self.out_of_reach[arm] = price == math.inf
        if price < math.inf:
            self.shifts[arm] = price
        count = max(self.counts[arm], 1)
        error = math.sqrt(max(self.scatters[arm], 0.0) / count * self.fed[arm])
        charged, due = self.charged[arm], self.fed[arm] * self.shifts[arm]
        if is_back or not math.isclose(charged, due, abs_tol=_BIAS_ALLOWED * error):
            self.is_biased = True

    def _book(self, arm: int, reward: float) -> None:
        self.fed[arm] += 1
        self.charged[arm] += self.shifts[arm]
        self.lowest_fed = min(self.lowest_fed, reward - self.shifts[arm])

    def _teach_afresh(self) -> None:
        self.inner = copy.deepcopy(self.untaught)
        self.fed.fill(0.0)
        self.charged.fill(0.0)
        self.is_biased = False
        self.lessons += len(self.kept)
        for _, arm, reward in heapq.merge(*self.kept):
            # Some bandits, such as Exp3, work out in `select` what their `update` needs.
            self.inner.select()
            self.inner.update(arm, reward - self.shifts[arm])
            self._book(arm, reward)
            self.lessons += 1
