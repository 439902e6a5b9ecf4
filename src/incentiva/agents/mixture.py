"""An agent who is drawn afresh each round from a few types."""

import numpy as np
from numpy.typing import ArrayLike

from incentiva.agents.base import other_weights
from incentiva.agents.greedy import Greedy
from incentiva.compilation.linalg import copy_into
from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import floats
from incentiva.primitives.preferences import Preferences
from incentiva.primitives.streams import Stream


class Types(Greedy):
    """Greedy on the preferences of this round's type. The first type has the game's `agent_rewards`.

    Args:
        others: A row of preferences for each further type.
        shares: The chance of each type, the first included. By default they are equal.
    """

    def __init__(
        self,
        preferences: Preferences,
        rng: Stream,
        others: ArrayLike,
        shares: ArrayLike | None = None,
        ties: str = "against",
    ) -> None:
        super().__init__(preferences, rng, ties)
        self.is_steady = False
        rows = [
            other_weights("a row of others", row, preferences) for row in floats("others", others, ndim=2)
        ]
        self.types = np.array([preferences.weights, *rows])
        count = len(self.types)
        self.shares = np.full(count, 1 / count) if shares is None else floats("shares", shares)
        if len(self.shares) != count or self.shares.min() < 0 or not np.isclose(self.shares.sum(), 1):
            raise IncentivaError(
                f"shares must be {count} chances that add up to 1: one for agent_rewards, and one for each of others"
            )

    @property
    def acted_on(self) -> list[Floats]:
        return list(self.types)

    def meet(self, menu: Floats) -> None:
        drawn, left = 0, self.rng.random() - self.shares[0]
        while left >= 0 and drawn < len(self.shares) - 1:
            drawn += 1
            left -= self.shares[drawn]
        copy_into(self.preferences.weights, self.types[drawn])
        self.preferences.evaluate(menu)
