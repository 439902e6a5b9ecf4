"""Outcomes that reach the principal late, or in batches."""

from typing import NamedTuple

import numpy as np

from incentiva.compilation import Compiled, inline, kernel
from incentiva.core.contracts import SEVERAL, Bid, Floats, Policy, RewardFeed
from incentiva.core.errors import IncentivaError

_MAX_WAITING_CELLS = 250_000_000


@kernel
@inline
def outcomes_due(played: int, delay: int, batch: int, rounds: int) -> int:
    """How many outcomes have come back once `played` of the `rounds` are over. After the last, all have."""
    return played if played == rounds else max(played - delay, 0) // batch * batch


class Lateness(NamedTuple):
    """A batch's outcomes come back together, `delay` rounds after its last offer."""

    delay: int = 0
    batch: int = 1

    @property
    def most_open(self) -> int:
        return self.delay + self.batch


class DelayedPolicy(Compiled):
    """Keeps each round's outcome in a ring until it is due. Other games do without it, and pay nothing for it."""

    def __init__(self, inner: Policy, lateness: Lateness, rounds: int, options: int, dim: int) -> None:
        slots = min(lateness.most_open, rounds)
        if slots * options * (dim + 1) > _MAX_WAITING_CELLS:
            raise IncentivaError(
                f"{slots:,} open offers of {options:,} options are past the limit of {_MAX_WAITING_CELLS:,} "
                "numbers: lower delay, batch or max_options"
            )
        self.inner = inner
        self.delay, self.batch, self.rounds = lateness.delay, lateness.batch, rounds
        self.menus, self.payments = np.zeros((slots, options, dim)), np.zeros((slots, options))
        self.sizes, self.wanted = np.zeros(slots, np.int64), np.zeros(slots, np.int64)
        self.searching, self.choices = np.zeros(slots, np.int64), np.zeros(slots, np.int64)
        self.amounts, self.rewards = np.zeros(slots), np.zeros(slots)
        self.played = self.delivered = self.contradictions = 0

    def propose(self, menu: Floats, payments: Floats) -> Bid:
        return self.inner.propose(menu, payments)

    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        slot = self.played % len(self.sizes)
        if bid.option == SEVERAL or menu.shape[1]:
            for option in range(len(menu)):
                self.payments[slot, option] = payments[option]
                for feature in range(menu.shape[1]):
                    self.menus[slot, option, feature] = menu[option, feature]
        self.sizes[slot], self.choices[slot], self.rewards[slot] = len(menu), choice, reward
        self.wanted[slot], self.amounts[slot], self.searching[slot] = bid
        self.played += 1
        while self.delivered < outcomes_due(self.played, self.delay, self.batch, self.rounds):
            slot = self.delivered % len(self.sizes)
            self.inner.learn(
                self.menus[slot][: self.sizes[slot]],
                self.payments[slot],
                Bid(int(self.wanted[slot]), float(self.amounts[slot]), bool(self.searching[slot])),
                int(self.choices[slot]),
                float(self.rewards[slot]),
            )
            self.delivered += 1
        self.contradictions = self.inner.contradictions

    def width(self, menu: Floats) -> float:
        return self.inner.width(menu)

    @inline
    def repeat(self, bid: Bid, feed: RewardFeed, limit: int) -> int:
        return 0
