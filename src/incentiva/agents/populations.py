"""Populations: a different person each round. Each is a mixture of logits, whose best offers are known."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from incentiva.choice.data import MAX_POPULATION_ARMS, People, checked_people
from incentiva.choice.logit import probabilities
from incentiva.choice.offers import Prospects, best_offers
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import known_keys
from incentiva.core.validation import floats, number, whole
from incentiva.fitting.fit import Fit, load_fit

_MENUS = 2_000
_TYPES = 64
_FITTED_PEOPLE = 10_000
_SECONDS_A_DAY = 86_400

Table = dict[str, np.ndarray]


class Population:
    """A person is one of `menus` and one of some equally common types. Only the menu can be seen.

    Args:
        utilities: menus × types × options, before payment.
        response: The utility of payments to someone whose `sensitivity` is 1.
    """

    #: The columns of the table that principals get. Without any, they get the menus.
    features: Sequence[str] = ()
    _cells: Table

    def __init__(
        self, menus: People, utilities: Floats, response: Callable[[Floats], Floats], sensitivities: Floats
    ) -> None:
        self.menus, self.response, self.sensitivities = menus, response, sensitivities
        self.utilities = np.where(menus.available[:, None], utilities, -np.inf)
        _, self.arms, self.dim = menus.features.shape

    def table(self, menus: Ints) -> Table:
        return {name: self._cells[name][menus] for name in self.features}

    def shares(self, menus: Ints, payments: Floats) -> Floats:
        """The chance of each choice, for people with these menus and payments."""
        boosts = self.sensitivities[:, None] * self.response(payments)[:, None]
        return probabilities(self.utilities[menus] + boosts).mean(axis=1)

    def best_payments(
        self, values: Floats, levels: Floats, money_weight: float = 1.0, may_pay: np.ndarray | bool = True
    ) -> Floats:
        """For each menu."""
        count, tops = self.menus.size, self.menus.available * may_pay * (len(levels) - 1)
        typical = (
            self.utilities.mean(axis=1),
            np.array(np.broadcast_to(values, tops.shape), order="C"),
            *self._typical_response(levels),
            np.zeros(count, int),
            tops,
        )
        payments = best_offers(Prospects(*typical), levels, money_weight).payments
        if len(self.sensitivities) == 1:
            return payments

        # A mixture has no closed form. From the typical person's offer, climb in ever smaller steps.
        def earned(trial: Floats) -> Floats:
            return (self.shares(np.arange(count), trial) * (values - money_weight * trial)).sum(axis=1)

        best = earned(payments)
        options = np.flatnonzero(values > values.min())
        moves = [np.eye(self.arms)[option] for option in options] + [values > values.min()]
        for stride in np.unique(np.ceil(len(levels) * 0.5 ** np.arange(2, 11)).astype(int))[::-1].repeat(2):
            for move in [sign * move.astype(int) for move in moves for sign in (1, -1)]:
                trial = levels[(np.searchsorted(levels, payments) + stride * move).clip(0, tops)]
                reached = earned(trial)
                payments[reached > best], best = trial[reached > best], np.maximum(best, reached)
        return payments

    def _typical_response(self, levels: Floats) -> tuple[Floats, Floats]:
        """The weights and the curves of `Prospects`."""
        return np.ones((self.menus.size, self.arms, 1)), self.response(levels)[None, None]


class Curve(Population):
    """Two options. The share who take the second runs straight between `points`: [payment, take-up]."""

    def __init__(self, points: Any) -> None:
        table = floats("points", points, ndim=2)
        if table.shape[1] != 2 or table[0, 0] != 0 or np.any(np.diff(table[:, 0]) <= 0):
            raise IncentivaError("points must be [payment, take-up] pairs, whose payments rise from 0")
        if table[0, 1] < 0 or table[-1, 1] > 1 or np.any(np.diff(table[:, 1]) < 0):
            raise IncentivaError("the take-up in points must lie in [0, 1], and must not fall")
        self.points = table
        menus = People(np.zeros((1, 2, 0)), np.ones((1, 2), bool))
        super().__init__(menus, np.array([[[0, self._log_odds(0.0)]]]), self._response, np.ones(1))

    def _log_odds(self, payments: Any) -> Any:
        share = np.interp(payments, *self.points.T).clip(1e-12, 1 - 1e-12)
        return np.log(share / (1 - share))

    def _response(self, payments: Floats) -> Floats:
        return self._log_odds(payments) - self._log_odds(0.0)


class Logit(Population):
    """Utility is constant + weights·features + money × payment, plus Gumbel noise.

    Args:
        constants: One for each option.
        money: The utility of one unit of payment.
        weights: One for each feature.
        menus: An array of shape (people, options, features) to draw people from, or the settings of
            `lognormal_menus`.
        available: With an array of menus, people × options.
    """

    def __init__(
        self, constants: Any, money: float, weights: Any = None, menus: Any = None, available: Any = None
    ) -> None:
        self._mix(constants, money, weights, menus, available, spread=0.0, constant_spread=0.0, types=1)

    def _mix(
        self,
        constants: Any,
        money: float,
        weights: Any,
        menus: Any,
        available: Any,
        spread: float,
        constant_spread: float,
        types: int,
    ) -> None:
        constants = floats("constants", constants)
        arms = whole("the number of options", len(constants), 1, MAX_POPULATION_ARMS)
        weights = np.zeros(0) if weights is None else floats("weights", weights)
        if isinstance(menus, dict):
            known_keys(menus, ["medians", "spreads", "correlation", "availability"])
            menus, available = lognormal_menus(
                menus.get("medians"), **{k: v for k, v in menus.items() if k != "medians"}
            )
        if (menus is None) != (not len(weights)):
            raise IncentivaError("`weights` and `menus` go together")
        people = checked_people(1 if menus is None else menus, available, arms, len(weights))
        self.money = number("money", money, low=0)
        # Types come in mirrored pairs, so that few of them average out well.
        draws = np.random.default_rng(0).standard_normal(((types + 1) // 2, 1 + len(weights) + arms))
        draws = np.concatenate([draws, -draws])[:types]
        factors = np.exp(spread * draws[:, : 1 + len(weights)])
        utilities = np.einsum("mjf,tf->mtj", people.features, weights * factors[:, 1:])
        utilities += constants + constant_spread * draws[:, -arms:]
        super().__init__(people, utilities, self._response, factors[:, 0])

    def _response(self, payments: Floats) -> Floats:
        return self.money * payments


class MixedLogit(Logit):
    """A logit whose tastes differ between people, in ways that the principal cannot see.

    Args:
        spread: `money` and each weight are multiplied by a lognormal factor with this σ.
        constant_spread: The standard deviation of each option's constant.
    """

    def __init__(
        self,
        constants: Any,
        money: float,
        weights: Any = None,
        menus: Any = None,
        available: Any = None,
        spread: float = 0.7,
        constant_spread: float = 1.0,
    ) -> None:
        spreads = number("spread", spread, 0, 5), number("constant_spread", constant_spread, low=0)
        self._mix(constants, money, weights, menus, available, *spreads, types=_TYPES)


class Personal(Population):
    """People who each have a response to money of their own, which may be nil or negative.

    Args:
        utilities: menus × options, before payment.
        weights: menus × options × curves. A payment adds the weighted sum of the curves to the utility.
        curves: From payments to their heights on each curve, along a new first axis.
    """

    def __init__(
        self, menus: People, utilities: Floats, weights: Floats, curves: Callable[[Floats], Floats]
    ) -> None:
        super().__init__(menus, utilities[:, None], curves, np.ones(1))
        self.weights = np.ascontiguousarray(weights)

    def shares(self, menus: Ints, payments: Floats) -> Floats:
        boosts = np.einsum("nkc,cnk->nk", self.weights[menus], self.response(payments))
        return probabilities(self.utilities[menus, 0] + boosts)

    def _typical_response(self, levels: Floats) -> tuple[Floats, Floats]:
        return self.weights, np.ascontiguousarray(self.response(levels)[None])


class Fitted(Personal):
    """The people of a `Fit`, or of its `file`, who choose as its estimate says.

    Principals get an array of menus if every cell is a number, and otherwise a table.
    """

    def __init__(self, file: Fit | str | Path) -> None:
        fit = load_fit(file)
        belief, people = fit.belief(), fit.sample(_FITTED_PEOPLE)
        if not people.dim and people.available.all():
            people = people.take(slice(1))
        self._utility, self.parameters = belief.utility, belief.mean[None]
        utilities, weights = self._utility.effects(
            fit.prepared(people), self.parameters, np.zeros(people.size, np.int64)
        )
        if any(column.is_date or np.isnan(column.numbers).any() for column in people.columns):
            self._cells = _table_of(people, fit.features, fit.options)
            self.features = list(self._cells)
        else:
            people = People(people.by_option(), people.available)
        super().__init__(people, utilities, weights, self._curves)

    def _curves(self, payments: Floats) -> Floats:
        return self._utility.curves(self.parameters, payments)[0]


def _table_of(people: People, features: list[str], options: list[str]) -> Table:
    """A feature that differs between options gets a column for each of them."""
    table: Table = {}
    for place, (name, column, varies) in enumerate(zip(features, people.columns, people.varies())):
        if varies:
            table |= dict(zip((f"{option}_{name}" for option in options), people.features[:, :, place].T))
        else:
            table[name] = _cells_of(column)
    return table


def _cells_of(column: Column) -> np.ndarray:
    cells, is_number = column.numbers, ~np.isnan(column.numbers)
    if column.is_date:
        cells = np.full(len(cells), np.datetime64("NaT", "s"))
        cells[is_number] = (column.numbers[is_number] * _SECONDS_A_DAY).round().astype(np.int64)
    if column.codes is None:
        return cells
    return np.where(is_number, cells.astype(object), np.array([*column.labels, None], object)[column.codes])


def lognormal_menus(
    medians: Any, spreads: Any = 0.5, correlation: float = 0.0, availability: Any = 1.0
) -> tuple[Floats, np.ndarray]:
    """Made-up menus. `medians` and the logs' `spreads` are options × features; `availability` is by option."""
    medians, rng = floats("medians", medians, ndim=2), np.random.default_rng(0)
    shared = number("correlation", correlation, 0, 1)
    logs = shared**0.5 * rng.standard_normal((_MENUS, 1, 1)) + (1 - shared) ** 0.5 * rng.standard_normal(
        (_MENUS, *medians.shape)
    )
    try:
        features = medians * np.exp(np.asarray(spreads, float) * logs)
        return features, rng.random((_MENUS, len(medians))) < np.asarray(availability, float)
    except ValueError:
        raise IncentivaError(
            "spreads must have the shape of medians, and availability one number an option"
        ) from None
