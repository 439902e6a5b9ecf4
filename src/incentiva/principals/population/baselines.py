"""What programmes commonly do instead: baselines for `PopulationPrincipal`. They ignore features."""

import functools
import json
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from incentiva.choice.data import People
from incentiva.choice.offers import checked_amounts
from incentiva.choice.worth import Values
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import floats, number, whole
from incentiva.principals.lottery import Lottery, uniforms
from incentiva.principals.population.base import BatchPrincipal
from incentiva.principals.protocol import Outcomes, Plan, Standing, State

_PEOPLE_AT_ONCE = 10_000
_FEWEST_DRAWS = 256
_UNDECIDED = -1


class FixedOffer(BatchPrincipal):
    """The same `payments` for everyone, until the budget is gone."""

    remembers_plans = False

    def __init__(
        self,
        arms: int,
        horizon: int,
        max_payment: float,
        payments: ArrayLike,
        *,
        dim: int | None = None,
        features: Sequence[str] | None = None,
        values: Values | None = None,
        budget: float | None = None,
    ) -> None:
        super().__init__(arms, horizon, max_payment, dim, values, budget, 0, features)
        self.payments = _within_limit(self.for_each_option("payments", payments), self.max_payment)

    @property
    def possible_offers(self) -> Floats:
        return self.payments[None]

    def plan(self, people: People, standing: Standing) -> Plan:
        return _certain(self.payments, people.size)

    def learn(self, outcomes: Outcomes) -> None:
        pass

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass


class NoOffer(FixedOffer):
    def __init__(
        self,
        arms: int,
        horizon: int,
        *,
        dim: int | None = None,
        features: Sequence[str] | None = None,
        values: Values | None = None,
    ) -> None:
        super().__init__(
            arms, horizon, 1.0, np.zeros(whole("arms", arms)), dim=dim, features=features, values=values
        )


def _certain(payments: Floats, size: int) -> Plan:
    return Plan.of(Lottery.shared(payments[None], np.ones(1), np.zeros(size, np.int64)))


def _net_values(counts: Floats, margins: Floats) -> Floats:
    return (counts * margins).sum(axis=-1) / counts.sum(axis=-1)


def _winners(rng: np.random.Generator, counts: Floats, margins: Floats, size: int) -> Ints:
    """The best offer under each of `size` draws."""
    picks = []
    for some in np.diff(np.r_[0:size:_PEOPLE_AT_ONCE, size]):
        picks.append(
            _net_values(rng.standard_gamma(counts + 1, (some, *counts.shape)), margins).argmax(axis=1)
        )
    return np.concatenate(picks)


def _thompson_lottery(
    offers: Floats, counts: Floats, margins: Floats, picks: Ints, seed: list[int]
) -> Lottery:
    """Draws are exchangeable, so given a set of them each person was as likely to get one as another."""
    spare = _winners(np.random.default_rng(seed), counts, margins, max(_FEWEST_DRAWS - len(picks), 1))
    wins = np.bincount(np.r_[picks, spare], minlength=len(offers))
    return Lottery.shared(offers, wins / wins.sum(), picks)


def _within_limit(payments: Floats, max_payment: float) -> Floats:
    if payments.min() < 0 or payments.max() > max_payment:
        raise IncentivaError(f"payments must lie between 0 and max_payment ({max_payment:g})")
    return payments


class GridThompson(BatchPrincipal):
    """Thompson sampling over a grid of offers, with a uniform Dirichlet prior on each one's choices.

    Args:
        levels: The grid has this many evenly spaced payments on the best option (the last, if values are
            unknown). Every other option gets what leaves the principal the same margin, if that is positive.
        offers: A grid of your own: a row of payments for each offer.
    """

    def __init__(
        self,
        arms: int,
        horizon: int,
        max_payment: float,
        *,
        levels: int = 11,
        offers: ArrayLike | None = None,
        dim: int | None = None,
        features: Sequence[str] | None = None,
        values: Values | None = None,
        step: float | None = None,
        amounts: ArrayLike | None = None,
        payable: ArrayLike | None = None,
        budget: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(arms, horizon, max_payment, dim, values, budget, seed, features)
        self.rng = np.random.default_rng(self._seed)
        if offers is None:
            may_pay = self.payable_mask(payable)
            wanted = [option for option in self.reader.value_columns if may_pay[option]] or np.flatnonzero(
                may_pay
            )[-1]
            worth = np.where(np.isin(np.arange(self.arms), wanted), 0, -np.inf)
            worth = worth if self.values is None else self.values
            even = np.linspace(0, self.max_payment, whole("levels", levels, 1, 10_000))
            grid = even if amounts is None else checked_amounts(amounts, self.max_payment, step)
            # Paying on the worst option as well would only raise the cost of the same choices.
            offers = np.maximum(
                grid[:, None] - np.where(may_pay, worth[may_pay].max() - worth, np.inf), 0
            ) * (worth > worth.min())
            if amounts is not None:
                offers = grid[np.searchsorted(grid, offers, "right") - 1]
            elif step is not None:
                offers = np.minimum(np.floor(offers / step + 1e-9) * step, self.max_payment)
        self.offers = np.unique(_within_limit(floats("offers", offers, ndim=2), self.max_payment), axis=0)
        self.for_each_option("each offer", self.offers[0])
        self.counts = np.zeros(self.offers.shape)
        self.reward_totals, self.reward_counts = np.zeros((2, self.arms))

    @property
    def possible_offers(self) -> Floats:
        return self.offers

    def plan(self, people: People, standing: Standing) -> Plan:
        margins = self._margins()
        picks = _winners(self.rng, self.counts, margins, people.size)
        seed = [self._seed, standing.made]
        lottery = functools.partial(_thompson_lottery, self.offers, self.counts.copy(), margins, picks, seed)
        return Plan(self.offers[picks], lottery)

    def learn(self, outcomes: Outcomes) -> None:
        choices, heard = outcomes.choices, ~np.isnan(outcomes.rewards)

        def are_offered(offers: Floats) -> np.ndarray:
            # A ledger's exact amounts may differ from the grid's in the last bit.
            gaps = np.abs(outcomes.payments - offers * outcomes.people.available)
            return (gaps <= 1e-12 * self.max_payment).all(axis=1)

        # A single outcome is compared with the whole grid at once.
        for index in (
            np.flatnonzero(are_offered(self.offers)) if len(choices) == 1 else range(len(self.offers))
        ):
            matches = are_offered(self.offers[index])
            self.counts[index] += np.bincount(choices[matches], minlength=self.arms)
            rows = matches & heard
            self.reward_counts += np.bincount(choices[rows], minlength=self.arms)
            self.reward_totals += np.bincount(choices[rows], outcomes.rewards[rows], self.arms)

    def state(self) -> State:
        stream = np.array(json.dumps(self.rng.bit_generator.state))
        return {
            "counts": self.counts.copy(),
            "rewards": np.array([self.reward_totals, self.reward_counts]),
            "stream": stream,
        }

    def restore(self, state: State) -> None:
        self.counts[...] = state["counts"]
        self.reward_totals[...], self.reward_counts[...] = state["rewards"]
        self.rng.bit_generator.state = json.loads(str(state["stream"]))

    def net_values(self, counts: Floats) -> Floats:
        """What each offer earns, if choices fall in the proportions of `counts`."""
        return _net_values(counts, self._margins())

    def _margins(self) -> Floats:
        values = (
            self.reward_totals / np.maximum(self.reward_counts, 1) if self.values is None else self.values
        )
        return values - self.offers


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
        offers: ArrayLike | None = None,
        dim: int | None = None,
        features: Sequence[str] | None = None,
        values: Values | None = None,
        step: float | None = None,
        amounts: ArrayLike | None = None,
        payable: ArrayLike | None = None,
        budget: float | None = None,
    ) -> None:
        super().__init__(
            arms,
            horizon,
            max_payment,
            levels=levels,
            offers=offers,
            dim=dim,
            features=features,
            amounts=amounts,
            values=values,
            step=step,
            payable=payable,
            budget=budget,
            seed=0,
        )
        self.tested = number("test_share", test_share, 0, 1) * self.horizon
        self.winner = _UNDECIDED

    def plan(self, people: People, standing: Standing) -> Plan:
        if self.winner == _UNDECIDED and standing.made >= self.tested and self.counts.any():
            self.winner = int(self.net_values(self.counts + 1e-9).argmax())
        if self.winner == _UNDECIDED:
            count = len(self.offers)
            turns, places = np.divmod(standing.made + np.arange(people.size), count)
            # Each turn starts at a random offer, so that no pattern in the list decides who gets which.
            starts = count * uniforms(self._seed, int(turns[0]), int(turns[-1] - turns[0]) + 1)
            picks = (places + starts.astype(np.int64)[turns - turns[0]]) % count
            return Plan.of(Lottery.shared(self.offers, np.full(count, 1 / count), picks))
        return _certain(self.offers[self.winner], people.size)

    def state(self) -> State:
        return {**super().state(), "winner": np.array(self.winner)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.winner = int(state["winner"])
