"""MOSS that estimates the noise, and borrows strength across arms when rounds are scarce."""

import math

import numpy as np

from incentiva.bandits.index import check_arm
from incentiva.bandits.ranking import Ranking
from incentiva.compilation import Compiled, inline, rarely_runs
from incentiva.core.contracts import RewardFeed
from incentiva.core.validation import MAX_ARMS, number, positive, whole

# The variance of all arms counts as this many rewards of each.
_BORROWED = 8


class AutoMOSS(Compiled):
    """The index is mean + σ·√(c·log(1 + max(T / (K·n), 1)) / n), with three changes.

    - Each arm's σ is estimated from its own rewards and those of the others.
    - With few rounds for each arm, means are shrunk toward the mean of all arms, and some go untried.
    - Past the horizon, T doubles.

    `reward_bound` is the rough size of the differences between arms; a principal passes her `max_payment`.
    Bonuses are worked out again only when counts have grown by a few percent, so most rounds cost a sum.
    """

    def __init__(
        self, arms: int, horizon: int, noise: float | None = None, reward_bound: float = 1.0
    ) -> None:
        self.arms = whole("arms", arms, 1, MAX_ARMS)
        self.horizon = float(whole("horizon", horizon))
        self.knows_noise = noise is not None
        self.variance = 0.0 if noise is None else number("noise", noise, low=0) ** 2
        # A variance that counts as one reward of each arm. It keeps trying arms that have never yet paid off.
        self.hunch = (0.3 * positive("reward_bound", reward_bound)) ** 2
        # Rewards are kept as differences from the first, so that their squares lose no digits.
        self.origin = 0.0
        self.counts = np.zeros(self.arms)
        self.totals = np.zeros(self.arms)
        self.squares = np.zeros(self.arms)
        self.prices = np.zeros(self.arms)
        self.bonuses = np.full(self.arms, np.inf)
        self.bonus_due = np.zeros(self.arms)
        self.awaited = np.zeros(self.arms)
        #: The largest distance of a reward from the first.
        self.reach = 0.0
        self.ranking = Ranking(self.arms)
        self.rounds = 0
        self.survey_due = 0
        # What the last survey of all arms found.
        self.prior_mean = self.prior_count = 0.0
        self.fewest_tries = 1.0

    @inline
    def select(self) -> int:
        return self.ranking.leader

    def mean(self, arm: int) -> float:
        return self.origin + (
            self._shrunk(self.totals[arm], self.counts[arm]) if self.counts[arm] else self.prior_mean
        )

    @inline
    def update(self, arm: int, reward: float) -> None:
        check_arm(arm, len(self.counts))
        if self.rounds == 0:
            self.origin = reward
        excess = reward - self.origin
        self.reach = max(self.reach, abs(excess))
        self._store(arm, 1, self.totals[arm] + excess, self.squares[arm] + excess * excess)

    @inline
    def repeat(self, arm: int, feed: RewardFeed, limit: int) -> int:
        limit = min(limit, int(self.bonus_due[arm] - self.counts[arm]), self.survey_due - self.rounds)
        if arm != self.ranking.leader or limit <= 0:
            return 0
        total, squares, count = self.totals[arm], self.squares[arm], self.counts[arm]
        reach = self.reach
        rounds, offset, rival = 0, self.bonuses[arm] - self.prices[arm], self.ranking.runner_up_score
        while rounds == 0 or (rounds < limit and self._shrunk(total, count) + offset > rival):
            excess = feed.next_reward() - self.origin
            total, squares, count, rounds = total + excess, squares + excess * excess, count + 1, rounds + 1
            reach = max(reach, abs(excess))
        self.reach = reach
        self._store(arm, rounds, total, squares)
        return rounds

    def hold(self, arm: int) -> None:
        check_arm(arm, len(self.counts))
        self.awaited[arm] += 1
        self._renew_bonus(arm)
        self._rank(arm)

    def release(self) -> None:
        for arm in range(self.arms):
            if self.awaited[arm]:
                self.awaited[arm] = 0
                self._renew_bonus(arm)
                self._rank(arm)

    def set_price(self, arm: int, price: float) -> None:
        check_arm(arm, len(self.counts))
        self.prices[arm] = price
        self._rank(arm)

    @inline
    def _shrunk(self, total: float, count: float) -> float:
        return (total + self.prior_count * self.prior_mean) / max(count + self.prior_count, 1e-9)

    @inline
    def _store(self, arm: int, rounds: int, total: float, squares: float) -> None:
        self.counts[arm] += rounds
        self.totals[arm], self.squares[arm] = total, squares
        self.rounds += rounds
        if self.rounds >= self.survey_due:
            self._survey()
        elif self.counts[arm] >= self.bonus_due[arm]:
            self._renew_bonus(arm)
        self._rank(arm)

    @inline
    def _rank(self, arm: int) -> None:
        if self.prices[arm] == np.inf:
            score = -np.inf
        elif self.bonuses[arm] == np.inf:
            score = np.inf
        else:
            score = self._shrunk(self.totals[arm], self.counts[arm]) + (self.bonuses[arm] - self.prices[arm])
        self.ranking.set_score(arm, score)

    @inline
    def _scatter(self, arm: int) -> float:
        """The sum of squared deviations from the arm's mean."""
        return max(self.squares[arm] - self.totals[arm] ** 2 / max(self.counts[arm], 1), 0.0)

    def _renew_bonus(self, arm: int) -> None:
        rarely_runs()
        count = self.counts[arm]
        self.bonus_due[arm] = count + 1 + math.floor(count / 16)
        if count + self.awaited[arm] < self.fewest_tries:
            self.bonuses[arm] = np.inf
            return
        variance = self.variance if self.rounds else self.hunch
        if not self.knows_noise:
            scatter = self._scatter(arm) + _BORROWED * variance + self.hunch
            if self._scatter(arm) <= 1e-9 * self.squares[arm]:
                # It may be a lottery not yet won: like the others or, if no reward has differed yet, a large one.
                scatter += self.reach**2 / 2 if self.reach else 25 * self.hunch
            variance = scatter / (max(count - 1, 0) + _BORROWED)
        count += self.prior_count + self.awaited[arm]
        shortfall = math.log(1 + max(self.horizon / (self.arms * count), 1.0))
        # The best arm is most easily lost on its first few rewards, so those are trusted least.
        exploration = 1.2 + 6 / (count + 4)
        self.bonuses[arm] = math.sqrt(exploration * variance * shortfall / count)

    def _survey(self) -> None:
        """Estimate what the arms have in common."""
        rarely_runs()
        self.survey_due = self.rounds + 1 + self.rounds // (4 if self.rounds < 10 * self.arms else 2)
        while self.horizon < self.rounds:
            self.horizon *= 2
        scatter = freedom = tried = 0.0
        for arm in range(self.arms):
            count = self.counts[arm]
            tried += count > 0
            if count > 1:
                # No arm speaks for more than a few dozen rewards, or the leader would speak for all.
                say = min(count - 1, 50)
                scatter, freedom = scatter + say * self._scatter(arm) / (count - 1), freedom + say
        if not self.knows_noise:
            self.variance = (scatter + self.hunch) / (freedom + 1)
        rounds_each = self.horizon / self.arms
        self.fewest_tries = max(math.floor(math.log2(rounds_each / 25)), 0.0)
        self._fit_prior(tried, rounds_each)
        if self.prior_count == 0:
            self.fewest_tries = max(self.fewest_tries, 1.0)
        for arm in range(self.arms):
            self._renew_bonus(arm)
            self._rank(arm)

    def _fit_prior(self, tried: float, rounds_each: float) -> None:
        """Take the arms' means to be drawn from one normal distribution, and fit it by its moments."""
        weight = first = second = 0.0
        for arm in range(self.arms):
            if self.counts[arm]:
                mean, say = self.totals[arm] / self.counts[arm], min(self.counts[arm], 4.0)
                weight, first = weight + say, first + say * mean
                second += say * (mean**2 - self.variance / self.counts[arm])
        self.prior_mean = first / weight
        spread = (
            max(second / weight - self.prior_mean**2, 0.0)
            + 0.3 * self.variance / math.sqrt(tried)
            + self.hunch / 4
        )
        # The prior fades as rounds become plentiful, so that an arm unlike the others is still found.
        scarcity = 1 / (1 + (rounds_each / 400) ** 2)
        self.prior_count = (
            scarcity * self.variance / spread if spread > 0 and tried >= min(self.arms, 8) else 0.0
        )
