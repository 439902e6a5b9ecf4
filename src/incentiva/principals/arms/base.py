"""`offer` for a fixed set of arms."""

import numpy as np

from incentiva.core.contracts import Floats, Policy
from incentiva.core.errors import IncentivaError
from incentiva.principals.offer import Offer
from incentiva.principals.single_agent import AgentPrincipal


class ArmPrincipal(AgentPrincipal):
    """A principal for a fixed set of arms."""

    def __init__(self, policy: Policy, horizon: int, arms: int, max_payment: float) -> None:
        super().__init__(policy, horizon, arms)
        self.arms = arms
        self.max_payment = max_payment

    def offer(self) -> Offer:
        """The payments to put before the agent now."""
        number = self.rounds
        if number >= self._last_round:
            self.check_rounds(1)
        offer = Offer()
        offer._bid = bid = (self._propose or self._bind("_propose", self._calls.propose_on_arms))()
        offer._principal = self._name
        offer._round = number
        offer._options = self.arms
        offer._menu = None
        offer._several = self._calls.payments.copy() if bid[0] < 0 else None
        self._open[number] = offer
        self.rounds = number + 1
        return offer

    def check_shape(self, options: int, dim: int) -> None:
        self.check_kind(contextual=dim > 0)
        if options != self.arms:
            raise IncentivaError(f"the principal has {self.arms} arms, but the game has {options}")

    def check_agent(self, agent_rewards: Floats) -> None:
        price = np.ptp(agent_rewards)
        # Preferences 0.1 and 0.4 are within a limit of 0.3, although their difference rounds above it.
        if price > self.max_payment + 4 * np.spacing(np.abs(agent_rewards).max()):
            raise IncentivaError(
                f"the agent's price for arm {np.argmin(agent_rewards)} is {price:g}, above max_payment "
                f"({self.max_payment:g}): raise max_payment"
            )
