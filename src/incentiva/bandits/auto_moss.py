"""MOSS that estimates the noise, and borrows strength across arms when rounds are scarce."""

import math

import numpy as np

from incentiva.bandits.index import check_arm
from incentiva.bandits.ranking import Ranking
from incentiva.compilation import Compiled, inline, rarely_runs
from incentiva.compilation.linalg import squared
from incentiva.core.contracts import RewardFeed
from incentiva.core.validation import MAX_ARMS, number, positive, whole

# The variance of all arms counts as this many rewards of each.
_BORROWED = 30
# An arm is noisier than the rest if its scatter is this many standard errors above what their variance explains.
_NOISIER_BY = 4
# Its own variance from n rewards is then raised by the share _FEW_REWARDS / n, since too low a one loses the arm.
_FEW_REWARDS = 8
# As a share of `reward_bound`, the noise that is assumed before any has been seen.
_HUNCH_SHARE = 0.3
# Until any two rewards differ, an arm may hide a prize of five times that noise: this many times its variance.
_UNSEEN_PRIZE = 25
# Scatter below this share of the sum of squares is rounding error: the arm's rewards were all equal.
_ROUNDING = 1e-9
# Keeps the mean of an arm without rewards or a prior from being 0 / 0.
_LEAST_COUNT = 1e-9

# c = _EXPLORATION + _EARLY_EXPLORATION / (n + _EARLY_REWARDS). The best arm is most easily lost on its first
# few rewards, so those are trusted least.
_EXPLORATION = 1.2
_EARLY_EXPLORATION = 6
_EARLY_REWARDS = 4
# Every arm is tried once more for each doubling of T/K past this. With fewer rounds, some arms go untried.
_ROUNDS_PER_FORCED_TRY = 100

# A bonus is renewed when its count has grown by one part in this many, which moves it by about 3%.
_BONUS_PARTS = 16
# A survey visits every arm, so it waits until the rounds have grown by one part in this many. Estimates move
# faster, and surveys come sooner, until there have been _EARLY_ROUNDS_EACH rounds for each arm.
_SURVEY_PARTS = 2
_EARLY_SURVEY_PARTS = 4
_EARLY_ROUNDS_EACH = 10
# No arm speaks for more rewards than these, on the noise and on the prior, or the leader would speak for all.
_MOST_SAY_ON_NOISE = 50
_MOST_SAY_ON_PRIOR = 4.0

# Fewer arms than this say too little about the rest to shrink them toward.
_FEWEST_ARMS_FOR_PRIOR = 8
# Too narrow a prior hides the best arm. So its variance is widened by this share of σ²/√(arms tried), which is
# about its sampling error, and by the hunch.
_PRIOR_ERROR_SHARE = 0.3
# At this T/K the prior has half its weight. It fades, so that an arm unlike the others is still found.
_PLENTIFUL_ROUNDS = 4000

# An arm with skewed rewards leans on the others' skew until it has shown about this many prizes of its own.
_BORROWED_PRIZES = 3
# Prizes are uneven if the largest is this many times the usual one. Their variance is then most understated
# just when their mean is, so c is at least the second number.
_UNEVEN_PRIZES, _UNEVEN_EXPLORATION = 1.5, 1.6
# With even prizes the variance is known, and a tail bound needs its value only about halfway up to the index.
_EVEN_JUMP_SHARE = 0.6


class AutoMOSS(Compiled):
    """The index is mean + σ·√(c·log(1 + max(T / (K·n), 1)) / n), with four changes.

    - Each arm's σ is estimated from its own rewards and those of the others.
    - Where rewards are rare or skewed, σ is the one that the arm would have if its mean were as high as its index.
    - With few rounds for each arm, means are shrunk to (ΣX + n₀·μ₀) / (n + n₀), where μ₀ is the mean of
      all arms and n₀ is σ² over the variance between them. Some arms then go untried.
    - Past the horizon, T doubles.

    `reward_bound` is the rough size of the differences between arms; a principal passes its `max_payment`.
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
        self.hunch = (_HUNCH_SHARE * positive("reward_bound", reward_bound)) ** 2
        # Rewards are kept as differences from the first, so that their squares lose no digits.
        self.origin = 0.0
        self.counts = np.zeros(self.arms)
        self.totals = np.zeros(self.arms)
        self.squares = np.zeros(self.arms)
        #: Each arm's lowest reward.
        self.floors = np.full(self.arms, np.inf)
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
        self.jump = self.height = 0.0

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
        self.floors[arm] = min(self.floors[arm], excess)
        self._store(arm, 1, self.totals[arm] + excess, self.squares[arm] + excess * excess)

    @inline
    def repeat(self, arm: int, feed: RewardFeed, limit: int) -> int:
        limit = min(limit, int(self.bonus_due[arm] - self.counts[arm]), self.survey_due - self.rounds)
        if arm != self.ranking.leader or limit <= 0:
            return 0
        total, squares, count = self.totals[arm], self.squares[arm], self.counts[arm]
        reach, floor = self.reach, self.floors[arm]
        rounds, offset, rival = 0, self.bonuses[arm] - self.prices[arm], self.ranking.runner_up_score
        while rounds == 0 or (rounds < limit and self._shrunk(total, count) + offset > rival):
            excess = feed.next_reward() - self.origin
            total, squares, count, rounds = total + excess, squares + excess * excess, count + 1, rounds + 1
            reach, floor = max(reach, abs(excess)), min(floor, excess)
        self.reach, self.floors[arm] = reach, floor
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
        return (total + self.prior_count * self.prior_mean) / max(count + self.prior_count, _LEAST_COUNT)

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
        return max(self.squares[arm] - squared(self.totals[arm]) / max(self.counts[arm], 1), 0.0)

    @inline
    def _is_constant(self, arm: int) -> bool:
        return self._scatter(arm) <= _ROUNDING * self.squares[arm]

    @inline
    def _height(self, arm: int) -> float:
        """How far the arm's mean is above its lowest reward."""
        return 0.0 if self._is_constant(arm) else self.totals[arm] / self.counts[arm] - self.floors[arm]

    def _leaning(self, arm: int) -> float:
        """How far to take the arm for as skewed as the rest: fully, if it has won little or earns as much."""
        height = self._height(arm)
        if not 0 < height < self.height:
            return 1.0
        prizes = squared(self.counts[arm] * height) / self._scatter(arm)
        return max(_BORROWED_PRIZES / (_BORROWED_PRIZES + prizes), height / self.height)

    def _jump(self, arm: int) -> float:
        """How fast the arm's variance would grow with its mean: about the size of a rare prize.

        Of all rewards with this floor, mean and variance, a lottery between two values most often looks too
        low. This is that lottery's third moment over its second, which is nil unless rewards are skewed upward.
        """
        height = self._height(arm)
        return max(self._scatter(arm) / self.counts[arm] / height - height, 0.0) if height > 0 else 0.0

    def _variance_if_noisier(self, arm: int) -> float:
        """The arm's own variance, if borrowing from quieter arms would hide it. Otherwise 0."""
        freedom, scatter = self.counts[arm] - 1, self._scatter(arm)
        if freedom < 1 or scatter <= self.variance * (freedom + _NOISIER_BY * math.sqrt(2 * freedom)):
            return 0.0
        variance = scatter / freedom
        # A lottery's scatter is allowed for by its jump.
        return 0.0 if squared(self._jump(arm)) > variance else variance * (1 + _FEW_REWARDS / freedom)

    def _renew_bonus(self, arm: int) -> None:
        rarely_runs()
        count = self.counts[arm]
        self.bonus_due[arm] = count + 1 + math.floor(count / _BONUS_PARTS)
        if count + self.awaited[arm] < self.fewest_tries:
            self.bonuses[arm] = np.inf
            return
        variance = self.variance if self.rounds else self.hunch
        jump, leaning = self._jump(arm), self._leaning(arm)
        jump += leaning * max(self.jump - jump, 0.0)
        if not self.knows_noise:
            scatter = self._scatter(arm) + _BORROWED * variance + self.hunch
            if self._is_constant(arm):
                # It may be a lottery not yet won: like the others or, if no reward has differed yet, a large one.
                scatter += squared(self.reach) / 2 if self.reach else _UNSEEN_PRIZE * self.hunch
            variance = max(scatter / (max(count - 1, 0) + _BORROWED), self._variance_if_noisier(arm))
        count += self.prior_count + self.awaited[arm]
        exploration = _EXPLORATION + _EARLY_EXPLORATION / (count + _EARLY_REWARDS)
        if squared(jump) > variance:
            variance = max(variance, leaning * self.variance)
            if self.reach > _UNEVEN_PRIZES * (self.jump + 2 * self.height):
                exploration = max(exploration, _UNEVEN_EXPLORATION)
            else:
                jump *= _EVEN_JUMP_SHARE
        width = exploration * math.log(1 + max(self.horizon / (self.arms * count), 1.0)) / count
        # The bonus b solves b² = width·(σ² + jump·b): a higher mean would come with a higher variance.
        lift = width * jump / 2
        self.bonuses[arm] = lift + math.sqrt(squared(lift) + width * variance)

    def _survey(self) -> None:
        """Estimate what the arms have in common."""
        rarely_runs()
        parts = _EARLY_SURVEY_PARTS if self.rounds < _EARLY_ROUNDS_EACH * self.arms else _SURVEY_PARTS
        self.survey_due = self.rounds + 1 + self.rounds // parts
        while self.horizon < self.rounds:
            self.horizon *= 2
        scatter = freedom = tried = jumps = heights = 0.0
        for arm in range(self.arms):
            count = self.counts[arm]
            tried += count > 0
            jumps, heights = jumps + count * self._jump(arm), heights + count * self._height(arm)
            if count > 1:
                say = min(count - 1, _MOST_SAY_ON_NOISE)
                scatter, freedom = scatter + say * self._scatter(arm) / (count - 1), freedom + say
        if not self.knows_noise:
            self.variance = (scatter + self.hunch) / (freedom + 1)
        self.jump, self.height = jumps / self.rounds, heights / self.rounds
        rounds_each = self.horizon / self.arms
        self.fewest_tries = max(math.floor(math.log2(rounds_each / _ROUNDS_PER_FORCED_TRY)), 0.0)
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
                mean, say = self.totals[arm] / self.counts[arm], min(self.counts[arm], _MOST_SAY_ON_PRIOR)
                weight, first = weight + say, first + say * mean
                second += say * (squared(mean) - self.variance / self.counts[arm])
        self.prior_mean = first / weight
        spread = (
            max(second / weight - squared(self.prior_mean), 0.0)
            + _PRIOR_ERROR_SHARE * self.variance / math.sqrt(tried)
            + self.hunch
        )
        scarcity = 1 / (1 + squared(rounds_each / _PLENTIFUL_ROUNDS))
        is_known = spread > 0 and tried >= min(self.arms, _FEWEST_ARMS_FOR_PRIOR)
        self.prior_count = scarcity * self.variance / spread if is_known else 0.0
