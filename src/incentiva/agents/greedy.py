"""The paper's agent: equations (1) and (8)."""

import numpy as np

from incentiva.agents.base import Agent
from incentiva.compilation import inline
from incentiva.core.contracts import SEVERAL, Bid, Floats
from incentiva.core.names import one_of
from incentiva.primitives.bids import payment_on
from incentiva.primitives.preferences import Preferences
from incentiva.primitives.streams import Stream

# How a tied option's payment counts in its favour.
TIE_RULES = {"for": 1.0, "against": -1.0, "random": 0.0}


class Greedy(Agent):
    """Takes the option with the highest value plus payment.

    Args:
        ties: Among equally good options the agent takes the best paid ("for" the principal), the least paid
            ("against"), or any ("random"). Among equally paid ones, the first two rules take the first.
    """

    def __init__(self, preferences: Preferences, rng: Stream, ties: str = "against") -> None:
        super().__init__(preferences)
        self.rng = rng
        self.tie_sign = TIE_RULES[one_of("tie rule", ties, TIE_RULES)]
        self.is_steady = self.tie_sign != 0

    @inline
    def choose(self, menu: Floats, payments: Floats, bid: Bid) -> int:
        return self.best_reply(self.benchmark, len(menu), payments, bid)

    @inline
    def best_reply(self, believed: Preferences, options: int, payments: Floats, bid: Bid) -> int:
        if bid.option != SEVERAL:
            sweetened = believed.values[bid.option] + bid.amount
            if sweetened > believed.top:
                return bid.option
            if sweetened < believed.top and not (believed.favourite_is_tied and self.tie_sign == 0):
                return believed.favourite
        return self._compare_all(believed, options, payments, bid)

    def _compare_all(self, believed: Preferences, options: int, payments: Floats, bid: Bid) -> int:
        best, best_utility, best_payment, tied = 0, -np.inf, 0.0, 1
        for option in range(options):
            payment = payment_on(option, bid, payments)
            utility = believed.values[option] + payment
            if utility > best_utility:
                best, best_utility, best_payment, tied = option, utility, payment, 1
            elif utility == best_utility:
                tied += 1
                if self.tie_sign * (payment - best_payment) > 0 or (
                    self.tie_sign == 0 and self.rng.integers(tied) == 0
                ):
                    best, best_payment = option, payment
        return best
