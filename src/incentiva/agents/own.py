"""A user's agent inside the simulator."""

import numpy as np

from incentiva.agents.base import Agent
from incentiva.core.contracts import Bid, Floats, OwnAgent
from incentiva.core.errors import IncentivaError
from incentiva.primitives.bids import payment_on
from incentiva.primitives.preferences import Preferences


class OwnAgentAdapter(Agent):
    """Hands the agent copies of the round's values and payments, and checks the answer."""

    def __init__(self, inner: OwnAgent, preferences: Preferences) -> None:
        super().__init__(preferences)
        self.inner = inner

    def choose(self, menu: Floats, payments: Floats, bid: Bid) -> int:
        options = len(menu)
        offered = np.empty(options)
        for option in range(options):
            offered[option] = payment_on(option, bid, payments)
        choice = self.inner.choose(self.preferences.values[:options].copy(), offered)
        if choice is None or np.asarray(choice).ndim or not 0 <= choice < options or choice != int(choice):
            raise IncentivaError("the agent's choose() must return a whole number from 0 to options - 1")
        return int(choice)
