"""The contextual oracle: a linear bandit that is told the agent's prices."""

import numpy as np
from numpy.typing import ArrayLike

from incentiva.bandits import linear_bandit
from incentiva.compilation.arrays import scratch
from incentiva.compilation.linalg import dot, longest_row
from incentiva.core.contracts import Bid, Floats, LinearBandit
from incentiva.core.parts import Spec
from incentiva.core.validation import MAX_DIM, checked_seed, number, positive, whole
from incentiva.primitives.preferences import Preferences
from incentiva.primitives.rounding import LEAST_PAYMENT, rounding_of_sum
from incentiva.principals.arms.oracle import known_preferences
from incentiva.principals.menus.base import MenuPrincipal, write_prices
from incentiva.principals.policy import BasePolicy


class ContextualOraclePolicy(BasePolicy):
    def __init__(self, preferences: Preferences, bandit: LinearBandit) -> None:
        super().__init__()
        self.preferences = preferences
        self.bandit = bandit

    def propose(self, menu: Floats, payments: Floats) -> Bid:
        weights = self.preferences.weights
        prices = scratch(len(menu))
        write_prices(prices, weights, menu)
        wanted = self.bandit.select(menu, prices)
        # Enough to win under any tie rule, in whatever order the agent adds up the values.
        rounding = rounding_of_sum(len(weights)) * np.sqrt(dot(weights, weights)) * longest_row(menu)
        return Bid(wanted, prices[wanted] + (rounding + LEAST_PAYMENT), False)

    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        self.bandit.update(menu[choice], reward)


class ContextualOracle(MenuPrincipal):
    """Pays each action's exact price. Other arguments are as for `ContextualIPA`.

    Args:
        agent_rewards: The agent's preferences, s.
        agent_bound: Used only as the bandit's default bound on ‖θ‖.
    """

    def __init__(
        self,
        agent_rewards: ArrayLike | Preferences,
        horizon: int,
        *,
        bandit: Spec = "cw-oful",
        agent_bound: float = 1.0,
        noise: float = 1.0,
        seed: int | None = None,
    ) -> None:
        preferences, horizon = known_preferences(agent_rewards), whole("horizon", horizon)
        dim = whole("dim", len(preferences.weights), 1, MAX_DIM)
        bound, noise = positive("agent_bound", agent_bound), number("noise", noise, low=0)
        learner = linear_bandit(
            bandit, dim, checked_seed(seed), horizon=horizon, noise=noise, reward_bound=bound
        )
        super().__init__(ContextualOraclePolicy(preferences, learner), horizon, dim, np.inf)
