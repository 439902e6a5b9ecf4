"""A user's principal inside the simulator."""

import numpy as np

from incentiva.compilation import is_compilable, kernel
from incentiva.core.contracts import SEVERAL, Bid, Floats, OwnPrincipal, Policy, RewardFeed
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import require_methods
from incentiva.principals.policy import BasePolicy


@kernel
def _as_bid(offered: Floats, options: int, payments: Floats) -> Bid:
    if offered.ndim != 1 or offered.size != options:
        raise IncentivaError("the principal's offer() must return one payment for each option")
    for option, amount in enumerate(offered.ravel()):
        if not 0 <= amount < np.inf:
            raise IncentivaError("the principal's offer() returned a payment that is negative or not finite")
        payments[option] = amount
    return Bid(SEVERAL, 0.0, False)


class OwnArmPolicy(BasePolicy):
    """Holds a compiled principal, whose offer is its array of payments."""

    def __init__(self, inner: OwnPrincipal) -> None:
        super().__init__()
        self.inner = inner

    def propose(self, menu: Floats, payments: Floats) -> Bid:
        return _as_bid(self.inner.offer(), len(menu), payments)

    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        self.inner.observe(payments[: len(menu)], choice, reward)


class OwnContextualPolicy(OwnArmPolicy):
    def propose(self, menu: Floats, payments: Floats) -> Bid:
        return _as_bid(self.inner.offer(menu.copy()), len(menu), payments)


class PlainPolicy:
    """Holds a plain Python principal, whose offer may be any object with `payments`."""

    def __init__(self, inner: OwnPrincipal) -> None:
        self.inner = inner
        self.offer: object = None

    @property
    def contradictions(self) -> int:
        return getattr(self.inner, "contradictions", 0)

    def propose(self, menu: Floats, payments: Floats) -> Bid:
        self.offer = self.inner.offer(menu.copy()) if menu.shape[1] else self.inner.offer()
        try:
            offered = np.array(getattr(self.offer, "payments", self.offer), np.float64, ndmin=1)
        except (TypeError, ValueError):
            offered = np.zeros(0)
        bid = _as_bid(offered, len(menu), payments)
        return bid._replace(searching=bool(getattr(self.offer, "searching", False)))

    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        self.inner.observe(self.offer, choice, reward)

    def width(self, menu: Floats) -> float:
        return np.nan

    def repeat(self, bid: Bid, feed: RewardFeed, limit: int) -> int:
        return 0


def own_policy(principal: OwnPrincipal, contextual: bool) -> Policy:
    require_methods("principal", principal, "offer", "observe")
    if not is_compilable(principal):
        return PlainPolicy(principal)
    return (OwnContextualPolicy if contextual else OwnArmPolicy)(principal)
