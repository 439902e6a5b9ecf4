"""The oracle: a bandit that is told the agent's prices. It is the only principal that sees them."""

import numpy as np
from numpy.typing import ArrayLike

from incentiva.bandits import priced_bandit
from incentiva.compilation import inline, kernel, rarely_runs
from incentiva.core.contracts import Bid, Floats, PricedBandit, RewardFeed
from incentiva.core.parts import Spec
from incentiva.core.validation import checked_seed, floats, number, whole
from incentiva.primitives.preferences import Preferences
from incentiva.primitives.rounding import LEAST_PAYMENT, ROUNDING
from incentiva.principals.arms.base import ArmPrincipal
from incentiva.principals.policy import BasePolicy


@kernel
@inline
def winning_payment(preferences: Preferences, option: int) -> float:
    """An option's price, plus the few rounding errors that it takes to win under any tie rule."""
    rounding = ROUNDING * (abs(preferences.top) + abs(preferences.values[option])) + LEAST_PAYMENT
    return preferences.price(option) + rounding


class OraclePolicy(BasePolicy):
    def __init__(self, preferences: Preferences, bandit: PricedBandit) -> None:
        super().__init__()
        self.preferences = preferences
        self.bandit = bandit
        self.priced_version = -1

    @inline
    def propose(self, menu: Floats, payments: Floats) -> Bid:
        if self.priced_version != self.preferences.version:
            self._read_prices(menu)
        arm = self.bandit.select()
        return Bid(arm, winning_payment(self.preferences, arm), False)

    @inline
    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        self.bandit.update(choice, reward)

    @inline
    def repeat(self, bid: Bid, feed: RewardFeed, limit: int) -> int:
        return self.bandit.repeat(bid.option, feed, limit)

    def _read_prices(self, menu: Floats) -> None:
        rarely_runs()
        self.preferences.meet(menu)
        for arm in range(len(menu)):
            self.bandit.set_price(arm, self.preferences.price(arm))
        self.priced_version = self.preferences.version


def known_preferences(agent_rewards: ArrayLike | Preferences) -> Preferences:
    """A scenario shares the agent's own `Preferences`, so that the oracle follows them when they change."""
    if isinstance(agent_rewards, Preferences):
        return agent_rewards
    weights = floats("agent_rewards", agent_rewards)
    return Preferences(weights, len(weights))


class Oracle(ArmPrincipal):
    """Pays each arm's exact price, and learns only its own rewards. Other arguments are as for `IPA`.

    Args:
        agent_rewards: What each arm is worth to the agent, s.
    """

    def __init__(
        self,
        agent_rewards: ArrayLike | Preferences,
        horizon: int,
        *,
        bandit: Spec = "ucb",
        noise: float = 1.0,
        seed: int | None = None,
    ) -> None:
        preferences, horizon = known_preferences(agent_rewards), whole("horizon", horizon)
        arms = len(preferences.weights)
        noise = number("noise", noise, low=0)
        learner = priced_bandit(bandit, arms, checked_seed(seed), horizon=horizon, noise=noise)
        super().__init__(OraclePolicy(preferences, learner), horizon, arms, np.inf)
