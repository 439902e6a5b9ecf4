"""An agent's linear preferences, and the price that they put on each option."""

import numpy as np

from incentiva.compilation import Compiled, inline, kernel
from incentiva.core.contracts import Floats


class Preferences(Compiled):
    """The paper's s (`weights`), and what it makes each option on the current menu worth (`values`).

    With fixed arms the two are the same. Only agents, the simulator and the oracle hold one of these.
    """

    def __init__(self, weights: Floats, capacity: int) -> None:
        self.weights = weights.copy()
        self.values = np.zeros(capacity)
        self.top = 0.0
        self.favourite = 0
        self.favourite_is_tied = False
        # Counts evaluations, so that readers can tell when what they derived is out of date.
        self.version = 0

    def evaluate(self, menu: Floats) -> None:
        self.top = -np.inf
        for option in range(len(menu)):
            value = worth(self.weights, menu, option)
            self.values[option] = value
            if value >= self.top:
                self.favourite_is_tied = value == self.top
            if value > self.top:
                self.top = value
                self.favourite = option
        self.version += 1

    @inline
    def meet(self, menu: Floats) -> None:
        if menu.shape[1] or self.version == 0:
            self.evaluate(menu)

    @inline
    def price(self, option: int) -> float:
        """The least payment that makes `option` as good as any: the paper's π*."""
        return self.top - self.values[option]


@kernel
@inline
def worth(weights: Floats, menu: Floats, option: int) -> float:
    """What an option is worth under `weights`. A menu without features is one of fixed arms."""
    if menu.shape[1] == 0:
        return weights[option]
    total = 0.0
    for feature in range(menu.shape[1]):
        total += weights[feature] * menu[option, feature]
    return total
