"""A user's bandit inside a principal: its answers are checked before compiled code indexes with them."""

import numpy as np

from incentiva.bandits.index import ArmBandit
from incentiva.bandits.ridge import RidgeBandit
from incentiva.compilation import Compiled
from incentiva.core.contracts import Bandit, Floats, LinearBandit, PricedBandit
from incentiva.core.errors import IncentivaError


class BlackBox(ArmBandit):
    """Holds a bandit that knows nothing of prices, and feeds it X - π̂ as Algorithm 1 does."""

    def __init__(self, inner: Bandit, arms: int) -> None:
        self.inner = inner
        self.shifts = np.zeros(arms)
        self.counts = np.zeros(arms)
        self.totals = np.zeros(arms)

    def select(self) -> int:
        arm = self.inner.select()
        if arm is None or np.asarray(arm).ndim or not 0 <= arm < len(self.counts) or arm != int(arm):
            raise IncentivaError("the bandit's select() must return a whole number from 0 to arms - 1")
        return int(arm)

    def update(self, arm: int, reward: float) -> None:
        self.inner.update(arm, reward - self.shifts[arm])
        self.counts[arm] += 1
        self.totals[arm] += reward

    def mean(self, arm: int) -> float:
        return self.totals[arm] / max(self.counts[arm], 1)

    def set_price(self, arm: int, price: float) -> None:
        self.shifts[arm] = price


class OwnPricedBandit(BlackBox):
    """Holds a bandit that has `set_price`, and so is fed raw rewards."""

    inner: PricedBandit

    def set_price(self, arm: int, price: float) -> None:
        self.inner.set_price(arm, price)


class OwnLinearBandit(Compiled):
    """Hands the user's bandit copies, so that it can keep or change what it is given."""

    def __init__(self, inner: LinearBandit, dim: int) -> None:
        self.inner = inner
        self.regression = RidgeBandit(dim, ridge=1.0)

    def mean(self, action: Floats) -> float:
        return self.regression.mean(action)

    def select(self, actions: Floats, prices: Floats) -> int:
        row = self.inner.select(actions.copy(), prices.copy())
        if row is None or np.asarray(row).ndim or not 0 <= row < len(actions) or row != int(row):
            raise IncentivaError("the bandit's select() must return the number of a row of actions")
        return int(row)

    def update(self, action: Floats, reward: float) -> None:
        self.inner.update(action.copy(), reward)
        self.regression.update(action, reward)
