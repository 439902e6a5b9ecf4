"""Adaptive IPA: search a price only as far as it pays, learn from every reward, and check again."""

import math

import numpy as np

from incentiva.bandits import repriced_bandit
from incentiva.compilation import inline, rarely_runs
from incentiva.core.contracts import SEVERAL, Bid, Floats, PricedBandit, RewardFeed
from incentiva.core.parts import Spec
from incentiva.core.validation import MAX_ARMS, checked_seed, number, positive, whole
from incentiva.principals.arms.base import ArmPrincipal
from incentiva.principals.arms.brackets import GALLOP, Brackets
from incentiva.principals.arms.margins import SPELL, Margins
from incentiva.principals.policy import PROMPT_AUDIT, BasePolicy, audit_interval, next_side_audit, rounds_left

# As a share of max_payment: enough to break a tie, and too little to matter.
_TIE_BREAK = 1e-9
# Probes sit above the middle of a bracket, because a refusal costs more than a little overpayment.
_PROBE_SHARE = 0.7
# After this many accepted probes and no refusal, they sit as far below it: the price may be tiny, or nil.
_ACCEPTED_BEFORE_DIVING = 2
# An arm's first probe is at T/K over this, as a share of its bracket, and at most in the middle. Among many
# arms some are sure to be cheap, so with few rounds for each it starts low.
_FIRST_PROBE_ROUNDS = 200
_HIGHEST_FIRST_SHARE = 0.5
# Probes that are open together ask different questions, spread by the golden ratio. Past this many, more add little.
_GOLDEN_STEP = 0.618034
_OPEN_PROBES = 40

# The bandit is quoted a bracket's floor plus this share of the doubt, or of the first probe for an untried arm.
# Both are hopeful, so that no arm is dropped for a price that has not been searched.
_QUOTED_SHARE = 0.3
_QUOTED_FIRST_SHARE = 0.6
# Only this share of a margin is quoted, because a margin that overshoots comes down only while its arm is played.
_QUOTED_MARGIN_SHARE = 0.5
# A margin is a few times the agent's noise, so this share of it is about as fine as replies can place a price.
_BLURRED_MARGIN_SHARE = 0.3
# The cost of a refusal is uncertain, so this share of the price is added to it. For that, a price is at least
# the second share of max_payment.
_REFUSAL_SHARE = 0.1
_LEAST_PRICE = 0.01
# An arm accepted n times is expected to be paid n·(1 + n / _STAYING_POWER) times more: winners keep winning.
_STAYING_POWER = 4
# Once prices have been seen to move, it is expected to keep its price for only this share of n.
_MOVING_SHARE = 0.5
# A probe saves about half of the bracket, so it pays while that is this many times a refusal's cost a round.
_PROBE_PAYBACK = 2

# An offer is reviewed when its trust has grown by one part in this many. Its tolerance moves little meanwhile.
_REVIEW_PARTS = 3
# An arm accepted no more often than this is not worth an audit's refusal.
_TRUST_FOR_AUDIT = 8
# An audit offers one tolerance below the floor, so a floor of less than this many has too little to save.
_FLOOR_FOR_AUDIT = 2
# The first side audit waits until each arm could have been probed a few times, and so has a floor to offer.
_SETTLING_ROUNDS_EACH, _SETTLING_ROUNDS = 4, 20


class AdaptiveIPAPolicy(BasePolicy):
    def __init__(self, arms: int, horizon: int, max_payment: float, bandit: PricedBandit) -> None:
        super().__init__()
        self.bandit = bandit
        self.horizon = horizon
        self.max_payment = max_payment
        self.brackets = Brackets(arms, max_payment)
        self.margins = Margins(arms)
        self.rounds = 0
        self.first_share = min(_HIGHEST_FIRST_SHARE, horizon / arms / _FIRST_PROBE_ROUNDS)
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
        self.side_audit_due = _SETTLING_ROUNDS_EACH * len(self.standing) + _SETTLING_ROUNDS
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
        if brackets.trust[arm]:
            # An arm in play would be probed if it were chosen, so a wide bracket must not count against it.
            doubt = _QUOTED_SHARE * min(doubt, self._tolerance(arm))
        else:
            doubt = _QUOTED_FIRST_SHARE * self.first_share * doubt
        price = brackets.lower[arm] + doubt + _QUOTED_MARGIN_SHARE * self.margins.sizes[arm]
        self.bandit.set_price(arm, np.inf if brackets.out_of_reach[arm] else price)
        self.review_due[arm] = 0

    def _refusal_cost(self, arm: int, price: float, refuge: int) -> float:
        """What is lost when the agent takes `refuge` instead. It is never taken to be nil."""
        gain = 0.0 if refuge < 0 else self.bandit.mean(arm) - price - self.bandit.mean(refuge)
        return max(gain, 0.0) + _REFUSAL_SHARE * max(price, _LEAST_PRICE * self.max_payment)

    def _tolerance(self, arm: int) -> float:
        """How finely the price is worth knowing."""
        return max(self._overpayment_allowed(arm), _BLURRED_MARGIN_SHARE * self.margins.sizes[arm])

    def _overpayment_allowed(self, arm: int) -> float:
        """The overpayment a round that is too small to be worth a refusal."""
        trust = self.brackets.trust[arm] + self.awaited[arm] + 1
        if self.brackets.has_moved:
            rounds_ahead = _MOVING_SHARE * trust
        else:
            rounds_ahead = min(trust * (1 + trust / _STAYING_POWER), rounds_left(self.horizon, self.rounds))
        cost = self._refusal_cost(arm, self.brackets.upper[arm], self.brackets.refuge)
        return _PROBE_PAYBACK * cost / rounds_ahead

    def _review(self, arm: int, payments: Floats) -> Bid:
        rarely_runs()
        brackets = self.brackets
        lower, upper, trust = brackets.lower[arm], brackets.upper[arm], brackets.trust[arm]
        tolerance, tie_break = self._tolerance(arm), _TIE_BREAK * self.max_payment
        awaited = self.awaited[arm]
        if brackets.refusals_in_a_row[arm] == 0:
            audit = self.rounds >= self.low_audit_due and trust > _TRUST_FOR_AUDIT
            is_worth_it = lower > _FLOOR_FOR_AUDIT * tolerance
            if is_worth_it and not awaited and (audit or brackets.floor_is_in_doubt(arm)):
                # An overpaid agent never complains, so now and then the offer is too low.
                self.low_audit_due = self.rounds + audit_interval(self.horizon, self.rounds)
                return Bid(arm, lower - tolerance, True)
            # A noisy agent's replies to many probes at once would only contradict each other.
            most_open = 1 if self.margins.sizes[arm] else _OPEN_PROBES
            if upper - lower > max(tolerance, tie_break) and awaited < most_open:
                share = _PROBE_SHARE if trust else self.first_share
                if lower == 0 and brackets.accepted_probes[arm] >= _ACCEPTED_BEFORE_DIVING:
                    share = 1 - _PROBE_SHARE
                share = (share + awaited * _GOLDEN_STEP) % 1
                return Bid(arm, lower + share * (upper - lower), True)
        drift = self._overpayment_allowed(arm) if brackets.has_moved and upper > 0 else 0.0
        amount = self.margins.add_to(arm, upper + drift, trust, awaited)
        self.standing[arm] = min(amount, self.max_payment) + tie_break
        if brackets.refusals_in_a_row[arm]:
            return Bid(arm, self.standing[arm], False)
        quiet = min(math.floor(trust / _REVIEW_PARTS), max(self.low_audit_due - self.rounds, 0) or trust)
        if self.margins.sizes[arm]:
            quiet = min(quiet, SPELL - 1 - int(trust) % SPELL)
        self.review_due[arm] = trust + 1 + quiet
        if self.rounds < self.side_audit_due:
            return Bid(arm, self.standing[arm], False)
        # Every other arm is offered what it has refused. That is free, unless one has become cheaper.
        self.side_audit_due = next_side_audit(self.horizon, self.rounds)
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
            self.margins.accepted(arm, bid.amount)
        else:
            step = GALLOP * max(self._tolerance(arm), brackets.upper[arm] - brackets.lower[arm])
            contradicted = brackets.refused(arm, bid.amount, choice, step, self.rounds)
            if brackets.is_rising[arm]:
                self.margins.forget_refusals(arm)
            elif bid.amount > brackets.upper[arm] and brackets.lower[choice] <= self._tolerance(arm):
                # Only a near rival can be outbid by a margin.
                self.margins.refused(arm, self._refusal_cost(arm, bid.amount, choice))
            self._quote(arm)
        self._quote(choice)
        if contradicted:
            self.contradictions += 1
            # The more often the agent errs, the less a contradiction says about the other prices.
            delay = 0 if arm == SEVERAL else PROMPT_AUDIT * (1 + brackets.slips)
            self.side_audit_due = min(self.side_audit_due, self.rounds + delay)


class AdaptiveIPA(ArmPrincipal):
    """The principal to use for one repeated agent and fixed arms.

    Args:
        arms: The number of options.
        horizon: How many rounds are expected. The principal carries on after them.
        max_payment: An upper bound on every arm's price.
        noise: The scale of the rewards' noise. The default bandit estimates it if it is not given.
        bandit: As for `IPA`. One of your own without `set_price` is taught afresh when prices have moved.
    """

    stops_at_horizon = False
    model_version = 2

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
        facts = {"horizon": horizon, "noise": noise, "reward_bound": max_payment}
        learner = repriced_bandit(bandit, arms, checked_seed(seed), **facts)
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
