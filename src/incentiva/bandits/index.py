"""What all index policies share."""

import numpy as np

from incentiva.bandits.ranking import Ranking
from incentiva.compilation import Compiled, inline, kernel
from incentiva.core.contracts import RewardFeed
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import MAX_ARMS, whole


@kernel
@inline
def check_arm(arm: int, arms: int) -> None:
    if arm < 0 or arm >= arms:
        raise IncentivaError("a bandit's arm must be from 0 to arms - 1")


class ArmBandit(Compiled):
    """The defaults of the `PricedBandit` contract."""

    @inline
    def hold(self, arm: int) -> None:
        pass

    @inline
    def release(self) -> None:
        pass

    @inline
    def repeat(self, arm: int, feed: RewardFeed, limit: int) -> int:
        return 0


class IndexBandit(ArmBandit):
    """Selects the arm with the highest index minus price, and each arm once before that.

    An index may depend only on its own arm's rewards, so a round moves one arm in the ranking.
    """

    def __init__(self, arms: int) -> None:
        self.arms = whole("arms", arms, 1, MAX_ARMS)
        self.counts = np.zeros(self.arms)
        self.totals = np.zeros(self.arms)
        self.prices = np.zeros(self.arms)
        self.ranking = Ranking(self.arms)

    def index(self, total: float, count: float) -> float:
        """An optimistic mean for an arm whose `count` rewards add up to `total`."""
        raise NotImplementedError

    @inline
    def check_reward(self, reward: float) -> None:
        """Raise, before anything has changed, on a reward that this bandit cannot learn from."""

    @inline
    def select(self) -> int:
        return self.ranking.leader

    @inline
    def update(self, arm: int, reward: float) -> None:
        check_arm(arm, len(self.counts))
        self.check_reward(reward)
        total, count = self.totals[arm] + reward, self.counts[arm] + 1
        self.totals[arm], self.counts[arm] = total, count
        self.ranking.set_score(arm, self.index(total, count) - self.prices[arm])

    @inline
    def repeat(self, arm: int, feed: RewardFeed, limit: int) -> int:
        if arm != self.ranking.leader or limit == 0:
            return 0
        total, count, price = self.totals[arm], self.counts[arm], self.prices[arm]
        rounds, score, rival = 0, np.inf, self.ranking.runner_up_score
        while rounds == 0 or (rounds < limit and score > rival):
            reward = feed.next_reward()
            self.check_reward(reward)
            total, count, rounds = total + reward, count + 1, rounds + 1
            score = self.index(total, count) - price
        self.totals[arm], self.counts[arm] = total, count
        self.ranking.set_score(arm, score)
        return rounds

    def mean(self, arm: int) -> float:
        check_arm(arm, len(self.counts))
        return self.totals[arm] / max(self.counts[arm], 1)

    def set_price(self, arm: int, price: float) -> None:
        check_arm(arm, len(self.counts))
        self.prices[arm] = price
        index = self.index(self.totals[arm], self.counts[arm]) if self.counts[arm] else np.inf
        # An infinite price takes an arm out of play, even if it is untried.
        self.ranking.set_score(arm, index - price if price < np.inf else -np.inf)
