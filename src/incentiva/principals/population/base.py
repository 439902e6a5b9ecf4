"""What every principal of a population shares: batches, open offers, and a budget that is never overspent."""

import secrets
from typing import Any

import numpy as np

from incentiva.choice.data import MAX_POPULATION_ARMS, MAX_POPULATION_DIM, People, checked_people
from incentiva.core.contracts import SEVERAL, Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import checked_seed, floats, number, positive, whole
from incentiva.primitives.streams import Purpose, child_seed
from incentiva.principals.offer import Offer


class Batch:
    """Offers to several people. Hand it back to `observe_batch` with the outcomes, all at once or in pieces."""

    def __init__(self, principal: int, first: int, people: People, payments: Floats) -> None:
        self._principal, self._round = principal, first
        self._people, self._payments = people, payments
        self._is_open = np.ones(len(payments), bool)

    @property
    def payments(self) -> Floats:
        """people × options, in a new array."""
        return self._payments.copy()

    def __len__(self) -> int:
        return len(self._payments)


class BatchPrincipal:
    """Subclasses write `plan` and `learn`."""

    def __init__(
        self,
        arms: int,
        horizon: int,
        max_payment: float,
        dim: int | None,
        values: Any,
        budget: float | None,
        seed: int | None,
    ) -> None:
        self.arms, self.horizon = whole("arms", arms, 1, MAX_POPULATION_ARMS), whole("horizon", horizon)
        self.max_payment = positive("max_payment", max_payment)
        self.dim = whole("dim", dim or 0, 0, MAX_POPULATION_DIM)
        self.values = None if values is None else self.for_each_option("values", values)
        self.budget = None if budget is None else number("budget", budget, low=0)
        self.rng = np.random.default_rng(child_seed(checked_seed(seed), Purpose.PRINCIPAL))
        #: How many offers have been made, what has been paid, and the most that open offers could cost.
        self.rounds, self.paid, self.reserved = 0, 0.0, 0.0
        self._name = secrets.randbits(60)
        self._open: dict[int, Batch] = {}

    def plan(self, people: People) -> Floats:
        """people × options: the payments that she would like to offer."""
        raise NotImplementedError

    def learn(self, people: People, payments: Floats, choices: Ints, rewards: Floats | None) -> None:
        """Hear of checked outcomes. Rewards are None only if `values` are known."""

    def for_each_option(self, name: str, numbers: Any) -> Floats:
        array = floats(name, numbers)
        if len(array) != self.arms:
            raise IncentivaError(
                f"{name} must have a number for each of the {self.arms} options, not {len(array)}"
            )
        return array

    @property
    def uncommitted(self) -> float:
        """The money that is neither paid nor promised."""
        if self.budget is None:
            return np.inf
        # The last factor keeps sums within the budget in whatever order they are added.
        return max(self.budget * (1 - 1e-12) - self.paid - self.reserved, 0.0)

    def offer_batch(self, people: Any, available: Any = None) -> Batch:
        """Offers to many people at once.

        Args:
            people: How many or, with `dim` set, their features: an array of shape (people, arms, dim).
            available: people × arms: which options each of them has. By default, all.
        """
        checked = checked_people(people, available, self.arms, self.dim)
        payments = self.plan(checked) * checked.available
        exposures = payments.max(axis=1)
        if self.budget is not None:
            payments[exposures.cumsum() > self.uncommitted] = 0
            exposures = payments.max(axis=1)
        batch = self._open[self.rounds] = Batch(self._name, self.rounds, checked, payments)
        self.rounds += len(batch)
        self.reserved += float(exposures.sum())
        return batch

    def offer(self, actions: Any = None, available: Any = None) -> Offer:
        """An offer to one person. With `dim` set, `actions` has a row of features for each option."""
        if actions is None and self.dim:
            raise IncentivaError(
                f"this principal has features: call offer(actions), of shape ({self.arms}, {self.dim})"
            )
        batch = self.offer_batch(1 if actions is None else [actions], available)
        offer = Offer()
        offer._bid, offer._menu, offer._several = (SEVERAL, 0.0, False), None, batch._payments[0]
        offer._principal, offer._round, offer._options = self._name, batch._round, self.arms
        return offer

    def observe(self, offer: Offer, choice: int, reward: float | None = None) -> None:
        """Learn one outcome. The reward is before payment, and is not needed if `values` are known."""
        self.observe_batch(offer, [choice], None if reward is None else [reward])

    def observe_batch(
        self, batch: Batch | Offer, choices: Any, rewards: Any = None, *, rows: Any = None
    ) -> None:
        """Learn the outcomes of a batch, or of some of its `rows`.

        She takes what she is told as a fair sample. If acceptances arrive first, wait for the rest.
        """
        own, rows = self._open_rows(batch, rows)
        picked = np.asarray(choices)
        if picked.shape != rows.shape:
            raise IncentivaError(
                f"there are {len(rows):,} offers to observe, but choices has shape {picked.shape}"
            )
        valid = np.zeros(len(rows), bool)
        if picked.dtype.kind in "biuf":
            valid = (picked >= 0) & (picked < self.arms) & (np.floor(picked) == picked)
        if not valid.all():
            raise IncentivaError(
                f"a choice must be a whole number from 0 to {self.arms - 1}, not {picked.tolist()[valid.argmin()]!r}"
            )
        picked = picked.astype(np.int64)
        offered = own._people.available[rows, picked]
        if not offered.all():
            row = offered.argmin()
            raise IncentivaError(f"choice {picked[row]} was not available to person {rows[row]} of the batch")
        if rewards is None and self.values is None:
            raise IncentivaError("a reward is needed, because this principal was given no `values`")
        if rewards is not None:
            rewards = floats("rewards", rewards)
            if rewards.shape != rows.shape:
                raise IncentivaError(
                    f"there are {len(rows):,} offers to observe, but {len(rewards):,} rewards"
                )
        payments = own._payments[rows]
        self.learn(own._people.take(rows), payments, picked, rewards)
        self.paid += float(payments[np.arange(len(rows)), picked].sum())
        self._close(own, rows)

    def cancel(self, offers: Batch | Offer, *, rows: Any = None) -> None:
        """Give up on the outcomes that are still open, or on some `rows`, and free their money."""
        self._close(*self._open_rows(offers, rows, only_open=True))

    def _open_rows(self, offers: Any, rows: Any, only_open: bool = False) -> tuple[Batch, Ints]:
        if not isinstance(offers, Batch | Offer):
            raise IncentivaError(
                f"observe needs the Offer or Batch that she made, not {type(offers).__name__}"
            )
        if offers._principal != self._name or offers._round >= self.rounds:
            raise IncentivaError("this offer was made by another principal")
        own = self._open.get(offers._round)
        if own is None:
            raise IncentivaError(f"offer {offers._round} has already been observed")
        if rows is None:
            picked = np.flatnonzero(own._is_open) if only_open else np.arange(len(own))
        else:
            picked = np.asarray(rows)
            picked = (
                np.flatnonzero(picked) if picked.dtype == bool and picked.shape == (len(own),) else picked
            )
            in_range = (
                picked.ndim == 1 and picked.dtype.kind in "iu" and np.all((picked >= 0) & (picked < len(own)))
            )
            if not in_range or len(np.unique(picked)) < len(picked):
                raise IncentivaError(f"rows must be distinct whole numbers from 0 to {len(own) - 1}")
        if not own._is_open[picked].all():
            raise IncentivaError(f"row {picked[own._is_open[picked].argmin()]} has already been observed")
        return own, picked

    def _close(self, batch: Batch, rows: Ints) -> None:
        batch._is_open[rows] = False
        self.reserved -= float(batch._payments[rows].max(axis=1).sum())
        if not batch._is_open.any():
            del self._open[batch._round]
        if not self._open:
            self.reserved = 0.0
