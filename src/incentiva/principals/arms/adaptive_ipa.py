"""Adaptive IPA: search a price only as far as it pays, learn from every reward, and check again."""

import math

import numpy as np

from incentiva.bandits import priced_bandit
from incentiva.bandits.own import BlackBox
from incentiva.compilation import inline, rarely_runs
from incentiva.core.contracts import SEVERAL, Bid, Floats, PricedBandit, RewardFeed
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import Spec
from incentiva.core.validation import MAX_ARMS, checked_seed, number, positive, whole
from incentiva.principals.arms.base import ArmPrincipal
from incentiva.principals.arms.brackets import Brackets
from incentiva.principals.policy import BasePolicy, audit_interval

# As a share of max_payment: enough to break a tie, and too little to matter.
_TIE_BREAK = 1e-9
# Probes sit above the middle of a bracket, because a refusal costs more than a little overpayment.
_PROBE_SHARE = 0.7
_OPEN_PROBES = 40


class AdaptiveIPAPolicy(BasePolicy):
    def __init__(self, arms: int, horizon: int, max_payment: float, bandit: PricedBandit) -> None:
        super().__init__()
        self.bandit = bandit
        self.horizon = horizon
        self.max_payment = max_payment
        self.brackets = Brackets(arms, max_payment)
        self.rounds = 0
        # Among many arms some are sure to be cheap, so a first offer starts low.
        self.first_share = min(0.5, horizon / arms / 200)
        # An arm is paid its `standing` offer until its trust reaches `review_due`.
        self.standing = np.zeros(arms)
        self.review_due = np.zeros(arms)
        self.low_audit_due = self.side_audit_due = 0
        self.has_begun = False
        # The arm of the last offer, until an outcome arrives; and the open offers since one last did.
        self.unanswered = -1
        self.awaited = np.zeros(arms)
        self.is_waiting = False

    @inline
    def propose(self, menu: Floats, payments: Floats) -> Bid:
        if not self.has_begun:
            self._begin()
        if self.unanswered >= 0:
            self._await()
        arm = self.unanswered = self.bandit.select()
        if self._quiet_rounds(arm) > 0:
            return Bid(arm, self.standing[arm], False)
        return self._review(arm, payments)

    @inline
    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        self.bandit.update(choice, reward)
        self.rounds += 1
        self.unanswered = -1
        if self.is_waiting:
            self._stop_waiting()
        if choice == bid.option and not bid.searching and self.review_due[choice] > 0:
            self.brackets.trust[choice] += 1
        else:
            self._hear(payments, bid, choice)

    @inline
    def repeat(self, bid: Bid, feed: RewardFeed, limit: int) -> int:
        if bid.searching or bid.amount != self.standing[bid.option]:
            return 0
        rounds = self.bandit.repeat(bid.option, feed, min(limit, max(self._quiet_rounds(bid.option), 0)))
        self.rounds += rounds
        self.brackets.trust[bid.option] += rounds
        return rounds

    def width(self, menu: Floats) -> float:
        arm = np.argmax(self.brackets.trust)
        return self.brackets.upper[arm] - self.brackets.lower[arm]

    @inline
    def _quiet_rounds(self, arm: int) -> int:
        """For how many more rounds the arm's standing offer needs no thought."""
        return min(int(self.review_due[arm] - self.brackets.trust[arm]), self.side_audit_due - self.rounds)

    def _begin(self) -> None:
        rarely_runs()
        self.has_begun = True
        self.low_audit_due = audit_interval(self.horizon, 0)
        self.side_audit_due = 4 * len(self.standing) + 20
        for arm in range(len(self.standing)):
            self._quote(arm)

    def _await(self) -> None:
        rarely_runs()
        self.is_waiting = True
        self.awaited[self.unanswered] += 1
        self.review_due[self.unanswered] = 0
        self.bandit.hold(self.unanswered)

    def _stop_waiting(self) -> None:
        rarely_runs()
        self.is_waiting = False
        self.awaited.fill(0.0)
        self.bandit.release()

    def _quote(self, arm: int) -> None:
        """Tell the bandit what the arm is likely to cost, and have its offer reviewed."""
        brackets = self.brackets
        doubt = brackets.upper[arm] - brackets.lower[arm]
        # An arm in play would be probed if it were chosen, so a wide bracket must not count against it.
        doubt = (
            0.3 * min(doubt, self._tolerance(arm)) if brackets.trust[arm] else 0.6 * self.first_share * doubt
        )
        price = brackets.lower[arm] + doubt
        self.bandit.set_price(arm, np.inf if brackets.out_of_reach[arm] else price)
        self.review_due[arm] = 0

    def _refusal_cost(self, arm: int) -> float:
        """What is lost when he goes to his favourite instead. It is uncertain, so never taken to be nil."""
        price, refuge = self.brackets.upper[arm], self.brackets.refuge
        gain = 0.0 if refuge < 0 else self.bandit.mean(arm) - price - self.bandit.mean(refuge)
        return max(gain, 0.0) + 0.1 * max(price, 0.01 * self.max_payment)

    def _tolerance(self, arm: int) -> float:
        """The overpayment a round that is too small to be worth a refusal."""
        trust = self.brackets.trust[arm] + self.awaited[arm] + 1
        # An arm that has kept winning will be paid for much longer, unless prices have been seen to move.
        if self.brackets.has_moved:
            rounds_ahead = trust / 2
        else:
            rounds_ahead = min(trust * (1 + trust / 4), max(self.horizon - self.rounds, self.rounds / 4))
        return 2 * self._refusal_cost(arm) / rounds_ahead

    def _review(self, arm: int, payments: Floats) -> Bid:
        rarely_runs()
        brackets = self.brackets
        lower, upper, trust = brackets.lower[arm], brackets.upper[arm], brackets.trust[arm]
        tolerance, tie_break = self._tolerance(arm), _TIE_BREAK * self.max_payment
        awaited = self.awaited[arm]
        if brackets.refusals_in_a_row[arm] == 0:
            audit = self.rounds >= self.low_audit_due and trust > 8
            if lower > 2 * tolerance and not awaited and (audit or brackets.floor_is_in_doubt(arm)):
                # An overpaid agent never complains, so now and then he is offered too little.
                self.low_audit_due = self.rounds + audit_interval(self.horizon, self.rounds)
                return Bid(arm, lower - tolerance, True)
            if upper - lower > max(tolerance, tie_break) and awaited < _OPEN_PROBES:
                share = _PROBE_SHARE if trust else self.first_share
                if lower == 0 and brackets.accepted_probes[arm] >= 2:
                    share = 1 - _PROBE_SHARE  # The price may be far below `max_payment`, or nil.
                # Probes that are open together ask different questions, spread by the golden ratio.
                share = (share + awaited * 0.618034) % 1
                return Bid(arm, lower + share * (upper - lower), True)
        margin = min(tolerance, self.max_payment - upper) if brackets.has_moved and upper > 0 else 0.0
        self.standing[arm] = upper + margin + tie_break
        if brackets.refusals_in_a_row[arm]:
            return Bid(arm, self.standing[arm], False)
        self.review_due[arm] = (
            trust + 1 + min(math.floor(trust / 3), max(self.low_audit_due - self.rounds, 0) or trust)
        )
        if self.rounds < self.side_audit_due:
            return Bid(arm, self.standing[arm], False)
        # Every other arm is offered what it has refused. That is free, unless one has become cheaper.
        self.side_audit_due = (
            self.rounds + 1 + min(self.rounds, audit_interval(self.horizon, self.rounds) // 2)
        )
        for other in range(len(self.standing)):
            payments[other] = max(brackets.lower[other] - tie_break, 0.0)
        payments[arm] = self.standing[arm]
        return Bid(SEVERAL, 0.0, False)

    def _hear(self, payments: Floats, bid: Bid, choice: int) -> None:
        rarely_runs()
        brackets, arm = self.brackets, bid.option
        if arm == SEVERAL:
            contradicted = payments[choice] < brackets.lower[choice]
            if contradicted:
                brackets.lower[choice], brackets.out_of_reach[choice] = 0.0, False
                brackets.refusals_in_a_row[choice] = 0
        elif choice == arm:
            contradicted = brackets.accepted(arm, bid.amount)
        else:
            step = 4 * max(self._tolerance(arm), brackets.upper[arm] - brackets.lower[arm])
            contradicted = brackets.refused(arm, bid.amount, choice, step, self.rounds)
            self._quote(arm)
        self._quote(choice)
        if contradicted:
            self.contradictions += 1
            self.side_audit_due = min(self.side_audit_due, self.rounds + (0 if arm == SEVERAL else 20))


class AdaptiveIPA(ArmPrincipal):
    """The principal to use for one repeated agent and fixed arms.

    Args:
        arms: The number of options.
        horizon: How many rounds are expected. She carries on after them.
        max_payment: An upper bound on every arm's price.
        noise: The scale of the rewards' noise. The default bandit estimates it if it is not given.
        bandit: As for `IPA`, but one of your own needs `set_price`, because prices keep changing here.
    """

    stops_at_horizon = False

    def __init__(
        self,
        arms: int,
        horizon: int,
        *,
        max_payment: float = 1.0,
        noise: float | None = None,
        bandit: Spec = "auto-moss",
        seed: int | None = None,
    ) -> None:
        arms, horizon = whole("arms", arms, 1, MAX_ARMS), whole("horizon", horizon)
        max_payment = positive("max_payment", max_payment)
        noise = None if noise is None else number("noise", noise, low=0)
        learner = priced_bandit(
            bandit, arms, checked_seed(seed), horizon=horizon, noise=noise, reward_bound=max_payment
        )
        if type(learner) is BlackBox:
            raise IncentivaError(
                "AdaptiveIPA keeps revising its prices, so its bandit needs set_price(arm, price)"
            )
        super().__init__(AdaptiveIPAPolicy(arms, horizon, max_payment, learner), horizon, arms, max_payment)

    @property
    def price_bounds(self) -> Floats:
        """For each arm, the range that its price is believed to lie in."""
        return np.column_stack([self.policy.brackets.lower, self.policy.brackets.upper])

    @property
    def prices(self) -> Floats:
        """For each arm, the least payment that is believed to be enough: infinite if `max_payment` is not."""
        brackets = self.policy.brackets
        return np.where(brackets.out_of_reach, np.inf, brackets.upper + _TIE_BREAK * self.max_payment)
