"""A user's principal inside the simulator."""

import collections
from typing import Protocol

import numpy as np

from incentiva.compilation import is_compilable, kernel
from incentiva.core.contracts import SEVERAL, Bid, Floats, OwnPrincipal, Policy, RewardFeed
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import require_methods
from incentiva.principals.policy import BasePolicy


@kernel
def _as_bid(offered: Floats, options: int, payments: Floats, searching: bool) -> Bid:
    if offered.ndim != 1 or offered.size != options:
        raise IncentivaError("the principal's offer() must return one payment for each option")
    for option, amount in enumerate(offered.ravel()):
        if not 0 <= amount < np.inf:
            raise IncentivaError("the principal's offer() returned a payment that is negative or not finite")
        payments[option] = amount
    return Bid(SEVERAL, 0.0, searching)


class OwnArmPolicy(BasePolicy):
    """Holds a compiled principal, whose offer is its array of payments."""

    def __init__(self, inner: OwnPrincipal) -> None:
        super().__init__()
        self.inner = inner

    def is_searching(self) -> bool:
        return False

    def propose(self, menu: Floats, payments: Floats) -> Bid:
        return _as_bid(self.inner.offer(), len(menu), payments, self.is_searching())

    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        self.inner.observe(payments[: len(menu)], choice, reward)


class OwnContextualPolicy(OwnArmPolicy):
    def propose(self, menu: Floats, payments: Floats) -> Bid:
        return _as_bid(self.inner.offer(menu.copy()), len(menu), payments, self.is_searching())


class _Marking(OwnPrincipal, Protocol):
    #: Whether the offer just made was to learn about the agent.
    searching: bool


class MarkingArmPolicy(OwnArmPolicy):
    inner: _Marking

    def is_searching(self) -> bool:
        return self.inner.searching


class MarkingContextualPolicy(MarkingArmPolicy, OwnContextualPolicy):
    pass


def _marks_searches(principal: object) -> bool:
    return isinstance(getattr(principal, "searching", None), bool | np.bool_)


class PlainPolicy:
    """Holds a plain Python principal, whose offer may be any object with `payments`."""

    def __init__(self, inner: OwnPrincipal) -> None:
        self.inner = inner
        self.open_offers: collections.deque[object] = collections.deque()

    @property
    def contradictions(self) -> int:
        return getattr(self.inner, "contradictions", 0)

    def ask(self, menu: Floats) -> tuple[object, object]:
        """An offer, and its payments."""
        offer = self.inner.offer(menu.copy()) if menu.shape[1] else self.inner.offer()
        return offer, getattr(offer, "payments", offer)

    def propose(self, menu: Floats, payments: Floats) -> Bid:
        offer, amounts = self.ask(menu)
        self.open_offers.append(offer)
        try:
            offered = np.array(amounts, np.float64, ndmin=1)
        except (TypeError, ValueError):
            offered = np.zeros(0)
        marker = self.inner if _marks_searches(self.inner) and not hasattr(offer, "searching") else offer
        return _as_bid(offered, len(menu), payments, bool(getattr(marker, "searching", False)))

    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        self.inner.observe(self.open_offers.popleft(), choice, reward)

    def width(self, menu: Floats) -> float:
        return np.nan

    def repeat(self, bid: Bid, feed: RewardFeed, limit: int) -> int:
        return 0


def own_policy(principal: OwnPrincipal, contextual: bool) -> Policy:
    require_methods("principal", principal, "offer", "observe")
    if not is_compilable(principal):
        return PlainPolicy(principal)
    if _marks_searches(principal):
        return (MarkingContextualPolicy if contextual else MarkingArmPolicy)(principal)
    return (OwnContextualPolicy if contextual else OwnArmPolicy)(principal)
