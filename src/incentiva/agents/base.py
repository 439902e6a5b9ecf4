"""What the simulator needs of an agent."""

from incentiva.compilation import Compiled, inline, kernel
from incentiva.contracts import SEVERAL, Bid, Floats
from incentiva.preferences import Preferences


@kernel
@inline
def payment_on(option: int, bid: Bid, payments: Floats) -> float:
    if bid.option == option:
        return bid.amount
    return payments[option] if bid.option == SEVERAL else 0.0


class Agent(Compiled):
    """`preferences` are his true ones. `benchmark` are those that regret is measured against."""

    def __init__(self, preferences: Preferences) -> None:
        self.preferences = preferences
        self.benchmark = preferences
        # Whether, on fixed arms, his reply depends on the offer alone.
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
