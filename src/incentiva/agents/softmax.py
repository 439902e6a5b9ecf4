"""An agent whose choices are a little noisy."""

import math

import numpy as np

from incentiva.agents.base import Agent
from incentiva.core.contracts import Bid, Floats
from incentiva.core.validation import positive
from incentiva.primitives.bids import payment_on
from incentiva.primitives.preferences import Preferences
from incentiva.primitives.streams import Stream


class Softmax(Agent):
    """Takes each option with a chance proportional to exp((value + payment) / temperature).

    Args:
        temperature: In the units of the payments. An option that is ahead by this much is e times as likely.
    """

    def __init__(self, preferences: Preferences, rng: Stream, temperature: float = 0.01) -> None:
        super().__init__(preferences)
        self.rng = rng
        self.temperature = positive("temperature", temperature)
        self.running_weights = np.zeros(len(preferences.values))

    def choose(self, menu: Floats, payments: Floats, bid: Bid) -> int:
        options, values = len(menu), self.preferences.values
        top = -np.inf
        for option in range(options):
            top = max(top, values[option] + payment_on(option, bid, payments))
        total = 0.0
        for option in range(options):
            total += math.exp((values[option] + payment_on(option, bid, payments) - top) / self.temperature)
            self.running_weights[option] = total
        draw = self.rng.random() * total
        for option in range(options - 1):
            if draw < self.running_weights[option]:
                return option
        return options - 1
