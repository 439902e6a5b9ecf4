"""An agent that learns its own rewards."""

import math

import numpy as np

from incentiva.agents.greedy import Greedy
from incentiva.bandits.ridge import RidgeBandit
from incentiva.compilation.linalg import copy_into
from incentiva.core.contracts import Bid, Floats
from incentiva.core.validation import number
from incentiva.primitives.preferences import Preferences
from incentiva.primitives.streams import Stream


class Learning(Greedy):
    """Greedy on running means, which start from one noisy look at each arm. With features, on a ridge regression.

    Args:
        noise: The standard deviation of the agent's own rewards.
        exploration: In round t the agent chooses at random with probability min(1, exploration / √t).
    """

    def __init__(
        self,
        preferences: Preferences,
        rng: Stream,
        dim: int = 0,
        noise: float = 0.1,
        exploration: float = 0.0,
        ties: str = "against",
    ) -> None:
        super().__init__(preferences, rng, ties)
        self.is_steady = False
        self.noise = number("noise", noise, low=0)
        self.exploration = number("exploration", exploration, low=0)
        self.benchmark = Preferences(preferences.weights, len(preferences.values))
        self.looks = np.ones(len(preferences.weights))
        self.regression = RidgeBandit(max(dim, 1), ridge=1.0)
        self.round = 0
        self.last_choice, self.last_reward = 0, 0.0

    def meet(self, menu: Floats) -> None:
        # Beliefs move between rounds, so that each round is scored against those that the agent acted on.
        beliefs = self.benchmark.weights
        if self.round == 0:
            for index in range(len(beliefs)):
                beliefs[index] += self.noise * self.rng.standard_normal()
            if menu.shape[1]:
                copy_into(self.regression.estimate, beliefs)
        elif menu.shape[1]:
            copy_into(beliefs, self.regression.estimate)
        else:
            arm = self.last_choice
            self.looks[arm] += 1
            beliefs[arm] += (self.last_reward - beliefs[arm]) / self.looks[arm]
        self.round += 1
        self.preferences.meet(menu)
        self.benchmark.evaluate(menu)

    def choose(self, menu: Floats, payments: Floats, bid: Bid) -> int:
        if self.rng.random() * math.sqrt(self.round) < self.exploration:
            choice = self.rng.integers(len(menu))
        else:
            choice = self.best_reply(self.benchmark, len(menu), payments, bid)
        reward = self.preferences.values[choice] + self.noise * self.rng.standard_normal()
        self.last_choice, self.last_reward = choice, reward
        if menu.shape[1]:
            self.regression.update(menu[choice], reward)
        return choice
