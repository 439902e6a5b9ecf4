"""An agent that runs a bandit on its own rewards plus the payments."""

import numpy as np

from incentiva.agents.base import Agent
from incentiva.bandits import linear_bandit, priced_bandit
from incentiva.core.contracts import Bid, Floats
from incentiva.core.parts import Spec
from incentiva.core.validation import number
from incentiva.primitives.bids import payment_on
from incentiva.primitives.preferences import Preferences
from incentiva.primitives.streams import Stream

_SEEDS = 2**53


class _Learner(Agent):
    def __init__(self, preferences: Preferences, rng: Stream, noise: float) -> None:
        super().__init__(preferences)
        self.rng = rng
        self.noise = noise

    def own_reward(self, choice: int) -> float:
        return self.preferences.values[choice] + self.noise * self.rng.standard_normal()


class _OnArms(_Learner):
    def __init__(self, preferences: Preferences, rng: Stream, noise: float, spec: Spec, horizon: int) -> None:
        super().__init__(preferences, rng, noise)
        arms = len(preferences.weights)
        self.bandit = priced_bandit(spec, arms, rng.integers(_SEEDS), horizon=horizon, noise=noise)

    def choose(self, menu: Floats, payments: Floats, bid: Bid) -> int:
        for arm in range(len(menu)):
            self.bandit.set_price(arm, -payment_on(arm, bid, payments))
        choice = self.bandit.select()
        self.bandit.update(choice, self.own_reward(choice))
        return choice


class _OnMenus(_Learner):
    def __init__(self, preferences: Preferences, rng: Stream, noise: float, spec: Spec, horizon: int) -> None:
        super().__init__(preferences, rng, noise)
        dim, bound = len(preferences.weights), float(np.linalg.norm(preferences.weights)) or 1.0
        self.bandit = linear_bandit(
            spec, dim, rng.integers(_SEEDS), horizon=horizon, noise=noise, reward_bound=bound
        )

    def choose(self, menu: Floats, payments: Floats, bid: Bid) -> int:
        prices = np.empty(len(menu))
        for option in range(len(menu)):
            prices[option] = -payment_on(option, bid, payments)
        choice = self.bandit.select(menu, prices)
        self.bandit.update(menu[choice], self.own_reward(choice))
        return choice


def bandit_agent(
    preferences: Preferences, rng: Stream, horizon: int, dim: int = 0, bandit: Spec = None, noise: float = 0.1
) -> Agent:
    """To its bandit, a payment is a negative price.

    So a bandit that takes prices adds this round's payments to its scores, and a black box is fed the reward
    plus the payment after it has chosen.

    Args:
        bandit: Any that a principal can run. The default is "ucb", or "oful" with features.
        noise: The standard deviation of the agent's own rewards.
    """
    kind, default = (_OnMenus, "oful") if dim else (_OnArms, "ucb")
    return kind(
        preferences, rng, number("noise", noise, low=0), default if bandit is None else bandit, horizon
    )
