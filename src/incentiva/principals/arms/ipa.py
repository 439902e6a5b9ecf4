"""IPA (Algorithms 1 and 3): bisect every arm's price, then pay those prices for a bandit's choices."""

import numpy as np

from incentiva.bandits import priced_bandit
from incentiva.compilation import inline, rarely_runs
from incentiva.core.contracts import Bid, Floats, PricedBandit, RewardFeed
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import Spec
from incentiva.core.validation import MAX_ARMS, checked_seed, number, positive, whole
from incentiva.principals.arms.base import ArmPrincipal
from incentiva.principals.policy import BasePolicy


class IPAPolicy(BasePolicy):
    def __init__(self, arms: int, horizon: int, max_payment: float, bandit: PricedBandit) -> None:
        super().__init__()
        self.bandit = bandit
        self.max_payment = max_payment
        self.margin = max_payment / horizon
        self.steps = (horizon - 1).bit_length()  # ⌈log₂T⌉
        self.lower = np.zeros(arms)
        self.upper = np.full(arms, max_payment)
        self.prices = self.upper + self.margin
        self.steps_left = np.full(arms, self.steps)
        self.arms_unpriced = arms if self.steps else 0
        self.probed_arm = 0
        self.probe_is_open = False

    @inline
    def propose(self, menu: Floats, payments: Floats) -> Bid:
        if self.arms_unpriced:
            arm = self._arm_to_probe()
            return Bid(arm, self._midpoint(arm), True)
        arm = self.bandit.select()
        return Bid(arm, self.prices[arm], False)

    @inline
    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        if bid.searching:
            self._narrow(bid.option, bid.amount, choice == bid.option)
            return
        self.bandit.update(choice, reward)
        if choice != bid.option:
            self._search_again(bid.option, bid.amount)

    @inline
    def repeat(self, bid: Bid, feed: RewardFeed, limit: int) -> int:
        return 0 if self.arms_unpriced or bid.searching else self.bandit.repeat(bid.option, feed, limit)

    def width(self, menu: Floats) -> float:
        widest = 0.0
        for arm in range(len(self.prices)):
            widest = max(widest, self.upper[arm] - self.lower[arm])
        return widest

    def _midpoint(self, arm: int) -> float:
        return (self.lower[arm] + self.upper[arm]) / 2

    def _arm_to_probe(self) -> int:
        rarely_runs()
        # While an answer is awaited, another arm's question is worth more than the same one again.
        arm = (self.probed_arm + int(self.probe_is_open)) % len(self.prices)
        while not self.steps_left[arm]:
            arm = (arm + 1) % len(self.prices)
        self.probed_arm, self.probe_is_open = arm, True
        return arm

    def _narrow(self, arm: int, amount: float, accepted: bool) -> None:
        rarely_runs()
        if arm == self.probed_arm:
            self.probe_is_open = False
        if not self.steps_left[arm] or amount != self._midpoint(arm):
            return  # Another open offer has already answered this question.
        if accepted:
            self.upper[arm] = amount
        else:
            self.lower[arm] = amount
        self.steps_left[arm] -= 1
        if not self.steps_left[arm]:
            self.arms_unpriced -= 1
            self.prices[arm] = self.upper[arm] + self.margin  # Equation (5)
            self.bandit.set_price(arm, self.prices[arm])

    def _search_again(self, arm: int, refused: float) -> None:
        rarely_runs()
        self.contradictions += 1
        # A late refusal may concern a price that has been, or is being, searched again already.
        if self.steps and not self.steps_left[arm] and refused >= self.prices[arm]:
            self.lower[arm], self.upper[arm] = 0.0, self.max_payment
            self.steps_left[arm] = self.steps
            self.arms_unpriced += 1


class IPA(ArmPrincipal):
    """The paper's principal for fixed arms.

    Args:
        arms: The number of options, K.
        horizon: The number of rounds, T. There are no offers after it.
        bandit: A name ("ucb", "thompson", "kl-ucb", "moss"), a class, or a ready bandit, which is copied.
        max_payment: An upper bound on every arm's price.
        noise: The scale of the rewards' noise.
        seed: Seeds the bandit. IPA itself draws nothing.
    """

    def __init__(
        self,
        arms: int,
        horizon: int,
        *,
        bandit: Spec = "ucb",
        max_payment: float = 1.0,
        noise: float = 1.0,
        seed: int | None = None,
    ) -> None:
        arms, horizon = whole("arms", arms, 1, MAX_ARMS), whole("horizon", horizon)
        max_payment = positive("max_payment", max_payment)
        facts = {"horizon": horizon, "noise": number("noise", noise, low=0), "reward_bound": max_payment}
        learner = priced_bandit(bandit, arms, checked_seed(seed), **facts)
        super().__init__(IPAPolicy(arms, horizon, max_payment, learner), horizon, arms, max_payment)

    @property
    def searching(self) -> bool:
        """Whether some price is still being searched."""
        return self.policy.arms_unpriced > 0

    @property
    def price_bounds(self) -> Floats:
        """For each arm, the lowest and the highest price that the agent's replies allow."""
        return np.column_stack([self.policy.lower, self.policy.upper])

    @property
    def prices(self) -> Floats:
        """For each arm, a payment that is known to be enough: π̂, once the search has ended."""
        return self.policy.upper + self.policy.margin

    def _check_reply(self, bid: Bid, choice: int) -> None:
        # Only an arm that was refused at every step of its search is offered this much.
        at_limit = bid.amount >= self.max_payment + self.policy.margin
        if choice != bid.option and at_limit and not self.policy.bandit.counts[bid.option]:
            raise IncentivaError(
                f"the agent refused {bid.amount:g} on arm {bid.option}, and every smaller offer: its price "
                f"is above max_payment ({self.max_payment:g}). Start a principal with a larger one"
            )
