"""What every principal of a population shares: batches, open offers, and a budget that is never overspent."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from incentiva.choice.data import MAX_POPULATION_ARMS, People
from incentiva.choice.worth import Values
from incentiva.core.contracts import SEVERAL, Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import by_option, checked_seed, floats, number, positive, whole
from incentiva.io.tables import TableSource
from incentiva.primitives.streams import Purpose, child_seed
from incentiva.principals.offer import Offer
from incentiva.principals.population.reader import PeopleReader
from incentiva.principals.population.waiting import Batch, Waiting
from incentiva.principals.protocol import Funded, Outcomes, Principal, Standing, room_for_each


class BatchPrincipal(Principal[Batch]):
    needs_fair_samples = True

    def __init__(
        self,
        arms: int,
        horizon: int,
        max_payment: float,
        dim: int | None,
        values: Values | None,
        budget: float | None,
        seed: int | None,
        features: Sequence[str] | None = None,
    ) -> None:
        super().__init__(whole("horizon", horizon))
        self.arms = whole("arms", arms, 1, MAX_POPULATION_ARMS)
        self.max_payment = positive("max_payment", max_payment)
        self.reader = PeopleReader.of(self.arms, dim, features, values)
        self.dim = self.reader.dim
        #: What each option is worth, if that is known and the same for everyone.
        self.values = None if self.reader.value_columns else self.reader.values
        self.budget = None if budget is None else number("budget", budget, low=0)
        self._seed = child_seed(checked_seed(seed), Purpose.PRINCIPAL)
        #: What has been paid, and the most that open offers could cost.
        self.paid = self.reserved = 0.0
        self._waiting = Waiting()

    def for_each_option(self, name: str, numbers: ArrayLike) -> Floats:
        return by_option(name, numbers, [str(option) for option in range(self.arms)])

    def payable_mask(self, payable: ArrayLike | None) -> np.ndarray:
        if payable is None:
            return np.ones(self.arms, bool)
        options = [
            whole("a payable option", o, 0, self.arms - 1) for o in floats("payable", payable).tolist()
        ]
        return np.isin(np.arange(self.arms), options)

    def offer_batch(self, people: TableSource | ArrayLike, available: ArrayLike | None = None) -> Batch:
        """Offers to many people at once.

        Args:
            people: A table with a row for each person: a mapping of columns, a data frame or a file. Or how many
                there are or, with `dim` set, an array of shape (people, arms, dim).
            available: people × arms: which options each of them has. By default, all.
        """
        checked = self.reader.read(people, available)
        if self._waiting.has_news(checked.size):
            self.anticipate(self._waiting.outcomes())
        funded = self._affordable(checked, Standing(self.rounds, self.budget, self.paid, self.reserved))
        batch = self._open[self.rounds] = Batch(self._name, self.rounds, checked, funded)
        self._learn_all(self._waiting.add(batch))
        self.rounds += len(batch)
        self.reserved += float(funded.payments.max(axis=1).sum())
        return batch

    def _affordable(self, people: People, standing: Standing) -> Funded:
        plan = self.plan(people, standing)
        if self.budget is None:
            return Funded.of(plan, people.available)
        return Funded.of(
            plan, people.available, room_for_each(plan.payments * people.available, standing.uncommitted)
        )

    def offer(
        self, actions: Mapping[str, object] | ArrayLike | None = None, available: ArrayLike | None = None
    ) -> Offer:
        """An offer to one person: a mapping from columns to cells or, with `dim`, features for each option."""
        if actions is None and self.dim:
            wanted = (
                "a mapping of its features"
                if self.reader.features
                else f"an array of shape ({self.arms}, {self.dim})"
            )
            raise IncentivaError(f"this principal has features: call offer with {wanted}")
        person: Any = 1 if actions is None else [actions]
        batch = self.offer_batch(person, available)
        offer = Offer()
        offer._bid, offer._menu, offer._several = (SEVERAL, 0.0, False), None, batch._payments[0]
        offer._principal, offer._round, offer._options = self._name, batch._round, self.arms
        return offer

    def observe(self, offer: Offer, choice: int, reward: float | None = None) -> None:
        """Learn one outcome. The reward is before payment, and is not needed if `values` are known."""
        self.observe_batch(offer, [choice], None if reward is None else [reward])

    def observe_batch(
        self,
        batch: Batch | Offer,
        choices: ArrayLike,
        rewards: ArrayLike | None = None,
        *,
        rows: ArrayLike | None = None,
    ) -> None:
        """Learn the outcomes of a batch, or of some of its `rows`.

        Pass them on as they arrive. Those who have not answered yet are not taken to have refused.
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
        if rewards is None and self.reader.values is None:
            raise IncentivaError("a reward is needed, because this principal was given no `values`")
        heard = np.full(len(rows), np.nan) if rewards is None else floats("rewards", rewards)
        if heard.shape != rows.shape:
            raise IncentivaError(f"there are {len(rows):,} offers to observe, but {len(heard):,} rewards")
        if rewards is None and own._people.values is not None:
            heard = own._people.values[rows, picked]
        own._choices[rows], own._rewards[rows] = picked, heard
        self.paid += float(own._payments[rows, picked].sum())
        self._close(own, rows, are_heard=True)

    def cancel(self, offers: Batch | Offer, *, rows: ArrayLike | None = None) -> None:
        """Give up on the outcomes that are still open, or on some `rows`, and free their money."""
        self._close(*self._open_rows(offers, rows, only_open=True), are_heard=False)

    def _open_rows(
        self, offers: object, rows: ArrayLike | None, only_open: bool = False
    ) -> tuple[Batch, Ints]:
        if not isinstance(offers, Batch | Offer):
            raise IncentivaError(
                f"observe needs the Offer or Batch that this principal made, not {type(offers).__name__}"
            )
        own = self._own(offers)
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

    def _learn_all(self, lessons: list[Outcomes]) -> None:
        for outcomes in lessons:
            self.learn(outcomes)

    def _close(self, batch: Batch, rows: Ints, *, are_heard: bool) -> None:
        batch._is_open[rows] = False
        self.reserved -= float(batch._payments[rows].max(axis=1).sum())
        if not batch._is_open.any():
            del self._open[batch._round]
        if not self._open:
            self.reserved = 0.0
        self._learn_all(self._waiting.close(batch, rows, are_heard=are_heard))
