"""Where calls from Python enter a compiled policy."""

import numpy as np

from incentiva.compilation import Compiled, inline, kernel
from incentiva.core.contracts import Bid, Floats, Policy
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import MAX_FEATURE


@kernel
def check_features(menu: Floats) -> None:
    for option in range(len(menu)):
        for feature in range(menu.shape[1]):
            if not abs(menu[option, feature]) <= MAX_FEATURE:
                raise IncentivaError("every feature of an action must be finite and below 1e30")


class PolicyCalls(Compiled):
    """The policy's methods with the plain arguments that are quickest to pass from Python."""

    def __init__(self, policy: Policy, arms: int) -> None:
        self.policy = policy
        self.arms = np.zeros((arms, 0))
        self.payments = np.zeros(arms)

    def propose_on_arms(self) -> tuple[int, float, bool]:
        bid = self.policy.propose(self.arms, self.payments)
        return bid.option, bid.amount, bid.searching

    def propose_on_menu(self, menu: Floats, payments: Floats) -> tuple[int, float, bool]:
        check_features(menu)
        bid = self.policy.propose(menu, payments)
        return bid.option, bid.amount, bid.searching

    def learn_on_arms(self, bid: tuple[int, float, bool], choice: int, reward: float) -> bool:
        return self.learn(self.arms, self.payments, bid, choice, reward)

    @inline
    def learn(
        self, menu: Floats, payments: Floats, bid: tuple[int, float, bool], choice: int, reward: float
    ) -> bool:
        """Returns whether the reply was a contradiction."""
        before = self.policy.contradictions
        self.policy.learn(menu, payments, Bid(bid[0], bid[1], bid[2]), choice, reward)
        return self.policy.contradictions > before
