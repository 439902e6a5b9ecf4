"""What the simulator needs of an agent."""

from numpy.typing import ArrayLike

from incentiva.compilation import Compiled, inline
from incentiva.core.contracts import Bid, Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import floats
from incentiva.primitives.preferences import Preferences


def other_weights(name: str, value: ArrayLike, preferences: Preferences) -> Floats:
    weights = floats(name, value)
    if len(weights) != len(preferences.weights):
        raise IncentivaError(
            f"{name} has {len(weights)} numbers, but agent_rewards has {len(preferences.weights)}"
        )
    return weights


class Agent(Compiled):
    """`preferences` are the agent's true ones. `benchmark` are those that regret is measured against."""

    def __init__(self, preferences: Preferences) -> None:
        self.preferences = preferences
        self.benchmark = preferences
        # Whether, on fixed arms, the reply depends on the offer alone.
        self.is_steady = False

    @property
    def acted_on(self) -> list[Floats]:
        """Every preference vector that a principal's `max_payment` or `agent_bound` has to cover."""
        return [self.benchmark.weights]

    @inline
    def meet(self, menu: Floats) -> None:
        """A round begins."""
        self.preferences.meet(menu)

    def choose(self, menu: Floats, payments: Floats, bid: Bid) -> int:
        raise NotImplementedError
