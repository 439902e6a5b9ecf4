"""A game against a population: its rules, who arrives, and the best that could be done."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from incentiva.agents import POPULATIONS
from incentiva.agents.customers import Customers
from incentiva.agents.populations import Population
from incentiva.choice.offers import checked_amounts, money_weight, payment_levels
from incentiva.choice.worth import Values, Worth
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import Spec, build, located, require_methods
from incentiva.core.validation import floats, number, positive, whole

# Customers never repeat, so this many stand for them all where a budget is to be spent on average.
_TYPICAL_CUSTOMERS = 20_000


class Arrivals(NamedTuple):
    """Some people, and what their choices are worth: by option, or by menu and option."""

    population: Population
    values: Floats

    def worth(self, menus: Ints, choices: Ints) -> Floats:
        return self.values[choices] if self.values.ndim == 1 else self.values[menus, choices]

    def outcomes(self, menus: Ints, payments: Floats) -> Floats:
        """Each person's expected reward and expected payment, as two rows."""
        shares = self.population.shares(menus, payments)
        gross = shares @ self.values if self.values.ndim == 1 else (shares * self.values[menus]).sum(axis=1)
        return np.array([gross, (shares * payments).sum(axis=1)])


class _Policy(NamedTuple):
    """The best offers at two weights on money. A `share` of people get the second, which overspends."""

    within: float
    beyond: float
    share: float

    def outcomes(self, under: Callable[[float], Floats]) -> Floats:
        within = under(self.within)
        return within + self.share * (under(self.beyond) - within) if self.share else within


class PopulationGame:
    """
    Args:
        population: "curve", "logit", "mixed-logit", "fit" or "customers" with its settings, or one from
            `incentiva.agents`.
        values: The principal's mean reward from each option: a number or, for customers, a column's name.
        max_payment, step, amounts, payable, budget: The programme's rules. Principals are told them.
        batch: How many people get offers before any of their outcomes come back.
        known_values: Whether principals are told `values`, or must learn them from rewards with `noise`.
    """

    is_random = False

    def __init__(
        self,
        population: Spec,
        values: Values,
        max_payment: float,
        *,
        batch: int = 100,
        step: float | None = None,
        amounts: ArrayLike | None = None,
        payable: ArrayLike | None = None,
        budget: float | None = None,
        known_values: bool = True,
        noise: float = 0.0,
    ) -> None:
        with located("population"):
            self.population: Population | Customers = build("population", population, POPULATIONS)
            if not isinstance(self.population, Customers):
                require_methods("population", self.population, "shares", "best_payments")
        arms, self.features = self.population.arms, list(getattr(self.population, "features", ()))
        if isinstance(values, list | tuple) and len(values) != arms:
            raise IncentivaError(f"values has {len(values)} numbers, but there are {arms} options")
        self.values, self.value_columns = Worth.of(values, list(map(str, range(arms))))
        for name in self.value_columns.values():
            if not isinstance(self.population, Customers):
                raise IncentivaError(
                    f"values names the column {name!r}, which takes a population of customers"
                )
            self.population.check_holds_values(name)
        self.max_payment = positive("max_payment", max_payment)
        self.batch, self.noise = whole("batch", batch, 1, 10**6), number("noise", noise, low=0)
        self.step = None if step is None else number("step", positive("step", step), high=self.max_payment)
        self.amounts = None if amounts is None else checked_amounts(amounts, self.max_payment, self.step)
        self.payable = None
        if payable is not None:
            self.payable = [
                whole("a payable option", o, 0, arms - 1) for o in floats("payable", payable).tolist()
            ]
        self.budget = None if budget is None else number("budget", budget, low=0)
        told = [self.value_columns.get(option, value) for option, value in enumerate(self.values.tolist())]
        #: What a principal is told of the game.
        self.shape: dict[str, object] = {
            "arms": arms,
            "dim": None if self.features else self.population.dim or None,
            "features": self.features or None,
            "values": (told if self.value_columns else self.values) if known_values else None,
        }
        self.shape |= {
            name: getattr(self, name) for name in ("max_payment", "step", "amounts", "payable", "budget")
        }
        self._benchmarks: dict[int, tuple[_Policy, Floats]] = {}
        self._typical: Arrivals | None = None

    def __repr__(self) -> str:
        people = f"{type(self.population).__name__}, arms={self.population.arms}"
        return f"PopulationGame({people}, max_payment={self.max_payment:g}, budget={self.budget})"

    @property
    def typical(self) -> Arrivals:
        """The population's menus, or a sample of customers in the first round."""
        self._typical = self._typical or self._throughout(1)
        return self._typical

    def best_payments(self, money_weight: float = 1.0) -> Floats:
        """The best offer for each of the `typical` people."""
        return self._best_payments(self.typical, money_weight)

    def outcomes(self, menus: Ints, payments: Floats) -> Floats:
        """The expected reward and expected payment of some `typical` people, as two rows."""
        return self.typical.outcomes(menus, payments)

    def benchmark(self, horizon: int) -> Floats:
        """`outcomes` for each menu under the best fixed policy, which may mix two offers to use its budget."""
        return self._benchmark(horizon)[1]

    def arrivals(self, rng: np.random.Generator, rounds: Ints, horizon: int) -> tuple[Arrivals, Ints, Floats]:
        """Who comes in these rounds, with the menu that each meets, and their outcomes under the best policy."""
        policy, best = self._benchmark(horizon)
        if isinstance(self.population, Customers):
            arrivals = self._customers(self.population, rng, rounds)
            return arrivals, np.arange(len(rounds)), policy.outcomes(functools.partial(self._under, arrivals))
        menus = rng.integers(self.population.menus.size, size=len(rounds))
        return self.typical, menus, best[:, menus]

    def allowed(self, payments: Floats) -> Floats:
        """The most of `payments` that `check_payments` accepts."""
        if self.amounts is not None:
            payments = self.amounts[np.searchsorted(self.amounts, payments * (1 + 1e-9), "right") - 1]
        return payments if self.payable is None else payments * self._may_pay

    def check_payments(self, payments: Floats) -> None:
        """Regret means nothing for offers that the best policy could not make."""
        if self.payable is not None and (stray := payments.any(axis=0) & ~self._may_pay).any():
            raise IncentivaError(
                f"the principal offered a payment on option {stray.argmax()}, which is not payable"
            )
        if self.amounts is not None:
            nearest = self.amounts[np.searchsorted((self.amounts[1:] + self.amounts[:-1]) / 2, payments)]
            if len(stray := payments[~np.isclose(payments, nearest, rtol=1e-9, atol=0)]):
                raise IncentivaError(
                    f"the principal offered {stray[0]:g}, which is not one of the game's amounts"
                )

    @property
    def _may_pay(self) -> np.ndarray:
        return np.isin(np.arange(self.population.arms), self.payable or [])

    def _benchmark(self, horizon: int) -> tuple[_Policy, Floats]:
        if horizon not in self._benchmarks:
            allowance = np.inf if self.budget is None else self.budget / horizon
            under = functools.cache(functools.partial(self._under, self._throughout(horizon)))
            weights = money_weight(lambda weight: under(weight)[1].mean() > allowance)
            within, beyond = (under(weight)[1].mean() for weight in weights)
            share = np.clip((allowance - within) / (beyond - within), 0, 1) if beyond > within else 0.0
            policy = _Policy(*weights, share)
            self._benchmarks[horizon] = policy, policy.outcomes(under)
        return self._benchmarks[horizon]

    def _throughout(self, horizon: int) -> Arrivals:
        if not isinstance(self.population, Customers):
            return Arrivals(self.population, self.values)
        rounds = np.arange(_TYPICAL_CUSTOMERS) * horizon // _TYPICAL_CUSTOMERS
        return self._customers(self.population, np.random.default_rng(0), rounds)

    def _customers(self, customers: Customers, rng: np.random.Generator, rounds: Ints) -> Arrivals:
        drawn, values = customers.draw(rng, rounds), np.tile(self.values, (len(rounds), 1))
        for option, name in self.value_columns.items():
            values[:, option] = drawn.truth[name]
        return Arrivals(drawn, values)

    def _best_payments(self, arrivals: Arrivals, weight: float) -> Floats:
        levels = payment_levels(self.max_payment, self.step, 1000) if self.amounts is None else self.amounts
        if self.payable is None:
            return arrivals.population.best_payments(arrivals.values, levels, weight)
        return arrivals.population.best_payments(arrivals.values, levels, weight, self._may_pay)

    def _under(self, arrivals: Arrivals, weight: float) -> Floats:
        return arrivals.outcomes(
            np.arange(arrivals.population.menus.size), self._best_payments(arrivals, weight)
        )
