"""What programmes commonly do instead: baselines for `PopulationPrincipal`. They ignore features."""

from typing import Any

import numpy as np

from incentiva.choice.data import People
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import floats, number, whole
from incentiva.principals.population.base import BatchPrincipal


class FixedOffer(BatchPrincipal):
    """The same `payments` for everyone, until the budget is gone."""

    def __init__(
        self,
        arms: int,
        horizon: int,
        max_payment: float,
        payments: Any,
        *,
        dim: int | None = None,
        values: Any = None,
        budget: float | None = None,
    ) -> None:
        super().__init__(arms, horizon, max_payment, dim, values, budget, seed=0)
        self.payments = _within_limit(self.for_each_option("payments", payments), self.max_payment)

    def plan(self, people: People) -> Floats:
        return np.tile(self.payments, (people.size, 1))


class NoOffer(FixedOffer):
    def __init__(self, arms: int, horizon: int, *, dim: int | None = None, values: Any = None) -> None:
        super().__init__(arms, horizon, 1.0, np.zeros(whole("arms", arms)), dim=dim, values=values)


def _within_limit(payments: Floats, max_payment: float) -> Floats:
    if payments.min() < 0 or payments.max() > max_payment:
        raise IncentivaError(f"payments must lie between 0 and max_payment ({max_payment:g})")
    return payments


class GridThompson(BatchPrincipal):
    """Thompson sampling over a grid of offers, with a uniform Dirichlet prior on each one's choices.

    Args:
        levels: The grid has this many evenly spaced payments on the best option (the last, if values are
            unknown). Every other option gets what leaves her the same margin, if that is positive.
        offers: A grid of your own: a row of payments for each offer.
    """

    def __init__(
        self,
        arms: int,
        horizon: int,
        max_payment: float,
        *,
        levels: int = 11,
        offers: Any = None,
        dim: int | None = None,
        values: Any = None,
        step: float | None = None,
        budget: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, horizon, max_payment, dim, values, budget, seed)
        if offers is None:
            worth = np.r_[np.full(self.arms - 1, -np.inf), 0] if self.values is None else self.values
            amounts = np.linspace(0, self.max_payment, whole("levels", levels, 1, 10_000))
            # Paying on the worst option as well would only raise the cost of the same choices.
            offers = np.maximum(amounts[:, None] - (worth.max() - worth), 0) * (worth > worth.min())
            offers = (
                offers
                if step is None
                else np.minimum(np.floor(offers / step + 1e-9) * step, self.max_payment)
            )
        self.offers = np.unique(_within_limit(floats("offers", offers, ndim=2), self.max_payment), axis=0)
        self.for_each_option("each offer", self.offers[0])
        self.counts = np.zeros(self.offers.shape)
        self.reward_totals = np.zeros(self.arms)

    def plan(self, people: People) -> Floats:
        picks = []
        for size in np.diff(np.r_[0 : people.size : 10_000, people.size]):
            draws = self.rng.standard_gamma(self.counts + 1, (size, *self.counts.shape))
            picks.append(self.net_values(draws).argmax(axis=1))
        return self.offers[np.concatenate(picks)]

    def learn(self, people: People, payments: Floats, choices: Ints, rewards: Floats | None) -> None:
        for index, offer in enumerate(self.offers):
            matches = (payments == offer * people.available).all(axis=1)
            self.counts[index] += np.bincount(choices[matches], minlength=self.arms)
            if rewards is not None:
                self.reward_totals += np.bincount(choices[matches], rewards[matches], self.arms)

    def net_values(self, counts: Floats) -> Floats:
        """What each offer earns, if choices fall in the proportions of `counts`."""
        values = (
            self.reward_totals / np.maximum(self.counts.sum(axis=0), 1)
            if self.values is None
            else self.values
        )
        return (counts * (values - self.offers)).sum(axis=-1) / counts.sum(axis=-1)


class ABTest(GridThompson):
    """Tries the grid's offers in turn on the first `test_share` of the people, then keeps the winner."""

    def __init__(
        self,
        arms: int,
        horizon: int,
        max_payment: float,
        *,
        test_share: float = 0.2,
        levels: int = 11,
        offers: Any = None,
        dim: int | None = None,
        values: Any = None,
        step: float | None = None,
        budget: float | None = None,
    ) -> None:
        super().__init__(
            arms,
            horizon,
            max_payment,
            levels=levels,
            offers=offers,
            dim=dim,
            values=values,
            step=step,
            budget=budget,
        )
        self.tested = number("test_share", test_share, 0, 1) * self.horizon
        self.winner: int | None = None

    def plan(self, people: People) -> Floats:
        rounds = self.rounds + np.arange(people.size)
        if self.winner is None and self.rounds >= self.tested and self.counts.any():
            self.winner = int(self.net_values(self.counts + 1e-9).argmax())
        return self.offers[
            rounds % len(self.offers) if self.winner is None else np.full(people.size, self.winner)
        ]
