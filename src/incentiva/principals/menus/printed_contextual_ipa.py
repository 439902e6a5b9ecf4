"""Algorithm 2 as the paper prints it, to show why `ContextualIPA` departs from it. Its regret can be linear."""

import numpy as np

from incentiva.bandits import linear_bandit
from incentiva.compilation import Compiled
from incentiva.core.contracts import Bid, Floats, LinearBandit
from incentiva.core.parts import Spec
from incentiva.core.validation import MAX_DIM, checked_seed, number, positive, whole
from incentiva.primitives.bids import payment_on
from incentiva.primitives.streams import Purpose, Stream
from incentiva.principals.menus.base import KnowingPrincipal
from incentiva.principals.menus.contextual_ipa import ContextualIPAPolicy
from incentiva.principals.menus.policy import KnowingPolicy


class _BlindToPrices(Compiled):
    """Line 12: the bandit recommends from the actions alone."""

    def __init__(self, inner: LinearBandit) -> None:
        self.inner = inner

    def select(self, actions: Floats, prices: Floats) -> int:
        return self.inner.select(actions, np.zeros(len(prices)))

    def update(self, action: Floats, reward: float) -> None:
        self.inner.update(action, reward)

    def mean(self, action: Floats) -> float:
        return self.inner.mean(action)


class _NetOfPayment(KnowingPolicy):
    """Line 16: the bandit is fed X − κ(t, A), which is not linear in the action."""

    def __init__(self, inner: ContextualIPAPolicy) -> None:
        super().__init__(inner.knowledge)
        self.inner = inner

    def propose(self, menu: Floats, payments: Floats) -> Bid:
        return self.inner.propose(menu, payments)

    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        self.inner.learn(menu, payments, bid, choice, reward - payment_on(choice, bid, payments))
        self.contradictions = self.inner.contradictions


class PrintedContextualIPA(KnowingPrincipal):
    """`ContextualIPA`, with the same arguments and search, but without the repair of line 16."""

    def __init__(
        self,
        dim: int,
        horizon: int,
        *,
        bandit: Spec = "cw-oful",
        agent_bound: float = 1.0,
        noise: float = 1.0,
        seed: int | None = None,
    ) -> None:
        dim, horizon, seed = whole("dim", dim, 1, MAX_DIM), whole("horizon", horizon), checked_seed(seed)
        bound, noise = positive("agent_bound", agent_bound), number("noise", noise, low=0)
        blind = _BlindToPrices(
            linear_bandit(bandit, dim, seed, horizon=horizon, noise=noise, reward_bound=bound)
        )
        policy = ContextualIPAPolicy(dim, horizon, bound, blind, Stream(seed, Purpose.GEOMETRY))
        super().__init__(_NetOfPayment(policy), horizon, dim, bound)
