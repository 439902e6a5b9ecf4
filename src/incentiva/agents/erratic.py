"""An agent who sometimes chooses at random."""

from incentiva.agents.greedy import Greedy
from incentiva.core.contracts import Bid, Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import MAX_HORIZON, number, whole
from incentiva.primitives.preferences import Preferences
from incentiva.primitives.streams import Stream


class Erratic(Greedy):
    """Greedy, except that in some rounds it takes any option with equal chance.

    Args:
        rate: The chance of that in each round. The default is 0.05.
        count: Instead of a rate, exactly this many such rounds, placed at random.
        within: They all fall in this many first rounds. For a `count`, the default is the horizon.
    """

    def __init__(
        self,
        preferences: Preferences,
        rng: Stream,
        horizon: int,
        ties: str = "against",
        rate: float | None = None,
        count: int | None = None,
        within: int | None = None,
    ) -> None:
        super().__init__(preferences, rng, ties)
        if rate is not None and count is not None:
            raise IncentivaError("give either `rate` or `count`, not both")
        self.is_steady = False
        self.is_counted = count is not None
        self.rate = number("rate", 0.05 if rate is None else rate, 0, 1)
        default_span = horizon if self.is_counted else MAX_HORIZON
        self.rounds_left = default_span if within is None else whole("within", within)
        self.slips_left = whole("count", count or 0, 0, MAX_HORIZON if within is None else self.rounds_left)

    def choose(self, menu: Floats, payments: Floats, bid: Bid) -> int:
        if self.rounds_left > 0:
            chance = self.slips_left / self.rounds_left if self.is_counted else self.rate
            self.rounds_left -= 1
            if self.rng.random() < chance:
                self.slips_left -= 1
                return self.rng.integers(len(menu))
        return self.best_reply(self.benchmark, len(menu), payments, bid)
