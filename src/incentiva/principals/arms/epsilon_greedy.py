"""Principal's ε-Greedy (Dogan, Shen and Aswani), as the paper's experiment runs it."""

import math

import numpy as np

from incentiva.compilation import inline
from incentiva.core.contracts import SEVERAL, Bid, Floats
from incentiva.core.validation import checked_seed, positive, whole
from incentiva.primitives.streams import Purpose, Stream
from incentiva.principals.arms.base import ArmPrincipal
from incentiva.principals.policy import BasePolicy

# It keeps a bound for every pair of arms.
MAX_ARMS = 5_000
# As a share of max_payment. A cycle of bounds that is negative only by rounding is no contradiction.
_ROUNDING = 1e-12


class EpsilonGreedyPolicy(BasePolicy):
    def __init__(self, arms: int, m: float, alpha: float, max_payment: float, rng: Stream) -> None:
        super().__init__()
        self.m = m
        self.alpha = alpha
        self.max_payment = max_payment
        self.rng = rng
        # lead[b, a] bounds s_a - s_b from above, and `estimate` is the largest ŝ within all those bounds.
        self.lead = np.full((arms, arms), max_payment)
        self.estimate = np.full(arms, max_payment)
        self.top_estimate = max_payment
        self.unsettled = np.zeros(arms, np.bool_)
        self.counts = np.zeros(arms)
        self.means = np.zeros(arms)
        self.offers = 0
        self.explorations = 0
        self.bonus = 0.0

    @inline
    def propose(self, menu: Floats, payments: Floats) -> Bid:
        self.offers += 1
        arms = len(self.means)
        if self.offers <= arms:
            return Bid(self.offers - 1, self.max_payment, True)
        if self.rng.random() * self.offers < self.m:
            for arm in range(arms):
                payments[arm] = self.max_payment * self.rng.random()
            return Bid(SEVERAL, 0.0, True)
        best, best_score = 0, -np.inf
        for arm in range(arms):
            if self.means[arm] + self.estimate[arm] > best_score:
                best, best_score = arm, self.means[arm] + self.estimate[arm]
        return Bid(best, self.top_estimate - self.estimate[best] + self.bonus, False)

    @inline
    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        self.counts[choice] += 1
        self.means[choice] += (reward - self.means[choice]) / self.counts[choice]
        if bid.option == SEVERAL:
            self._record(payments, choice)

    def _record(self, payments: Floats, choice: int) -> None:
        self.explorations += 1
        n = max(self.explorations - 1, 1)
        self.bonus = 2 * self.max_payment * math.sqrt(math.log(n) / (self.alpha * n))
        tightened = False
        for arm in range(len(self.means)):
            if payments[choice] - payments[arm] < self.lead[choice, arm]:
                self.lead[choice, arm] = payments[choice] - payments[arm]
                tightened = True
        if tightened and not self._settle(choice):
            # No preferences explain all the replies, so start collecting them again.
            self.contradictions += 1
            self.lead.fill(self.max_payment)
            self.estimate.fill(self.max_payment)
            self.top_estimate = self.max_payment

    def _settle(self, changed: int) -> bool:
        """Lower the estimates until every bound holds (Bellman-Ford). False if that is impossible."""
        self.unsettled.fill(False)
        self.unsettled[changed] = True
        slack = _ROUNDING * self.max_payment
        for _ in range(len(self.means) + 1):
            lowered = False
            for chosen in range(len(self.means)):
                if self.unsettled[chosen]:
                    self.unsettled[chosen] = False
                    for arm in range(len(self.means)):
                        ceiling = self.estimate[chosen] + self.lead[chosen, arm]
                        if ceiling < self.estimate[arm] - slack:
                            self.estimate[arm] = ceiling
                            self.unsettled[arm] = lowered = True
            if not lowered:
                self.top_estimate = -np.inf
                for value in self.estimate:
                    self.top_estimate = max(self.top_estimate, value)
                return True
        return False


class EpsilonGreedy(ArmPrincipal):
    """The baseline of the paper's Figure 2. Other arguments are as for `IPA`.

    Args:
        m: Round t explores, with a random payment on every arm, with probability min(1, m / t).
        alpha: After n explorations, other rounds overpay by 2·max_payment·√(log n / (alpha·n)).
    """

    def __init__(
        self,
        arms: int,
        horizon: int,
        *,
        m: float = 500.0,
        alpha: float = 1.0,
        max_payment: float = 1.0,
        seed: int | None = None,
    ) -> None:
        arms, max_payment = whole("arms", arms, 1, MAX_ARMS), positive("max_payment", max_payment)
        rng = Stream(checked_seed(seed), Purpose.PRINCIPAL)
        policy = EpsilonGreedyPolicy(arms, positive("m", m), positive("alpha", alpha), max_payment, rng)
        super().__init__(policy, whole("horizon", horizon), arms, max_payment)

    @property
    def prices(self) -> Floats:
        """The estimated price of each arm."""
        return self.policy.top_estimate - self.policy.estimate
