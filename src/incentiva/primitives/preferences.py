"""An agent's linear preferences, and the price that they put on each option."""

import numpy as np

from incentiva.compilation import Compiled, inline, kernel
from incentiva.compilation.linalg import apply_into, copy_into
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
        write_worths(self.values, self.weights, menu)
        top, favourite, is_tied = -np.inf, 0, False
        for option in range(len(menu)):
            value = self.values[option]
            is_tied = (value == top) | (is_tied & (value < top))
            if value > top:
                top, favourite = value, option
        self.top, self.favourite, self.favourite_is_tied = top, favourite, is_tied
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
def write_worths(values: Floats, weights: Floats, menu: Floats) -> None:
    """What each option is worth under `weights`. A menu without features is one of fixed arms."""
    if menu.shape[1]:
        apply_into(values, menu, weights)
    else:
        copy_into(values, weights[: len(menu)])
