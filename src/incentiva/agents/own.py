"""A user's agent inside the simulator."""

from typing import Protocol

import numpy as np

from incentiva.agents.base import Agent, other_weights
from incentiva.core.contracts import Bid, Floats, OwnAgent
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import MAX_MAGNITUDE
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


class DeclaringAgent(OwnAgent, Protocol):
    #: The preferences that regret is measured against, in the form of `agent_rewards`.
    benchmark: Floats


class DeclaringAgentAdapter(OwnAgentAdapter):
    """Reads the agent's `benchmark` as each round begins."""

    inner: DeclaringAgent

    def __init__(self, inner: DeclaringAgent, preferences: Preferences) -> None:
        super().__init__(inner, preferences)
        declared = other_weights("benchmark", inner.benchmark, preferences)
        self.benchmark = Preferences(declared, len(preferences.values))

    def meet(self, menu: Floats) -> None:
        declared, weights = self.inner.benchmark, self.benchmark.weights
        if len(declared) != len(weights):
            raise IncentivaError("the agent's benchmark must have as many numbers as agent_rewards")
        for index in range(len(weights)):
            if not abs(declared[index]) <= MAX_MAGNITUDE:
                raise IncentivaError("the agent's benchmark must hold finite numbers")
            weights[index] = declared[index]
        self.preferences.meet(menu)
        self.benchmark.evaluate(menu)
