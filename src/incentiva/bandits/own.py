"""A user's bandit inside a principal: its answers are checked before compiled code indexes with them."""

from typing import Any

import numpy as np

from incentiva.compilation import Compiled
from incentiva.contracts import Floats
from incentiva.errors import IncentivaError
from incentiva.stepwise import Stepwise


class OwnPricedBandit(Stepwise):
    """Holds a bandit that has `set_price`."""

    def __init__(self, inner: Any, arms: int) -> None:
        self.inner = inner
        self.arms = arms

    def select(self) -> int:
        arm = self.inner.select()
        if arm is None or not 0 <= arm < self.arms or arm != int(arm):
            raise IncentivaError("the bandit's select() must return a whole number from 0 to arms - 1")
        return int(arm)

    def update(self, arm: int, reward: float) -> None:
        self.inner.update(arm, reward)

    def set_price(self, arm: int, price: float) -> None:
        self.inner.set_price(arm, price)


class BlackBox(OwnPricedBandit):
    """Holds a bandit that knows nothing of prices, and feeds it X - π̂ as Algorithm 1 does."""

    def __init__(self, inner: Any, arms: int) -> None:
        super().__init__(inner, arms)
        self.prices = np.zeros(arms)

    def update(self, arm: int, reward: float) -> None:
        self.inner.update(arm, reward - self.prices[arm])

    def set_price(self, arm: int, price: float) -> None:
        self.prices[arm] = price


class OwnLinearBandit(Compiled):
    """Hands it copies, so that it can keep or change what it is given."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def select(self, actions: Floats, prices: Floats) -> int:
        row = self.inner.select(actions.copy(), prices.copy())
        if row is None or not 0 <= row < len(actions) or row != int(row):
            raise IncentivaError("the bandit's select() must return the number of a row of actions")
        return int(row)

    def update(self, action: Floats, reward: float) -> None:
        self.inner.update(action.copy(), reward)
