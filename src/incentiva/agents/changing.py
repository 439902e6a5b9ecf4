"""An agent whose preferences change partway."""

import numpy as np
from numpy.typing import ArrayLike

from incentiva.agents.base import other_weights
from incentiva.agents.greedy import Greedy
from incentiva.compilation.linalg import copy_into
from incentiva.core.contracts import Floats
from incentiva.core.validation import whole
from incentiva.primitives.preferences import Preferences
from incentiva.primitives.streams import Stream


class Changing(Greedy):
    """Greedy on `agent_rewards` for `at` rounds (by default, half of them), and on `after` from then on."""

    def __init__(
        self,
        preferences: Preferences,
        rng: Stream,
        horizon: int,
        after: ArrayLike,
        at: int | None = None,
        ties: str = "against",
    ) -> None:
        super().__init__(preferences, rng, ties)
        self.is_steady = False
        self.after = other_weights("after", after, preferences)
        self.rounds_to_change = horizon // 2 if at is None else whole("at", at, 0)

    @property
    def acted_on(self) -> list[Floats]:
        return [np.array(self.preferences.weights), self.after]

    def meet(self, menu: Floats) -> None:
        if self.rounds_to_change == 0:
            copy_into(self.preferences.weights, self.after)
            self.preferences.evaluate(menu)
        else:
            self.preferences.meet(menu)
        self.rounds_to_change -= 1
