"""A game against a population, and its loop."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from incentiva.agents.populations import POPULATIONS, Population
from incentiva.choice.offers import money_weight, payment_levels
from incentiva.core.contracts import Floats, Ints, OwnBatchPrincipal, OwnPrincipal
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import Spec, build, located, require_methods
from incentiva.core.validation import floats, number, positive, whole
from incentiva.primitives.streams import Purpose, child_seed
from incentiva.principals.single_agent import AgentPrincipal
from incentiva.simulation.measures import TRACED, Measures, TracedRound


class PopulationGame:
    """
    Args:
        population: "curve", "logit", "mixed-logit" or "fit" with its settings, or one from `incentiva.agents`.
        values: The principal's mean reward from each option.
        max_payment, step, budget: The programme's rules. Principals are told them.
        batch: How many people get offers before any of their outcomes come back.
        known_values: Whether principals are told `values`, or must learn them from rewards with `noise`.
    """

    is_random = False

    def __init__(
        self,
        population: Spec,
        values: ArrayLike,
        max_payment: float,
        *,
        batch: int = 100,
        step: float | None = None,
        budget: float | None = None,
        known_values: bool = True,
        noise: float = 0.0,
    ) -> None:
        with located("population"):
            self.population: Population = build("population", population, POPULATIONS)
            require_methods("population", self.population, "shares", "best_payments")
        self.values, self.max_payment = floats("values", values), positive("max_payment", max_payment)
        if len(self.values) != self.population.arms:
            raise IncentivaError(
                f"values has {len(self.values)} numbers, but there are {self.population.arms} options"
            )
        self.batch, self.noise = whole("batch", batch, 1, 10**6), number("noise", noise, low=0)
        self.step = None if step is None else number("step", positive("step", step), high=self.max_payment)
        self.budget = None if budget is None else number("budget", budget, low=0)
        #: What a principal is told of the game.
        self.shape = {"arms": self.population.arms, "dim": self.population.dim or None}
        self.shape |= {name: getattr(self, name) for name in ("max_payment", "step", "budget")}
        self.shape["values"] = self.values if known_values else None  # type: ignore[assignment]
        self._benchmarks: dict[float, Floats] = {}

    def best_payments(self, money_weight: float = 1.0) -> Floats:
        """The best offer for each of the population's menus."""
        return self.population.best_payments(
            self.values, payment_levels(self.max_payment, self.step, 1000), money_weight
        )

    def outcomes(self, menus: Ints, payments: Floats) -> Floats:
        """Each person's expected reward and expected payment, as two rows."""
        shares = self.population.shares(menus, payments)
        return np.array([shares @ self.values, (shares * payments).sum(axis=1)])

    def benchmark(self, horizon: int) -> Floats:
        """`outcomes` for each menu under the best fixed policy, which may mix two offers to use its budget."""
        allowance = np.inf if self.budget is None else self.budget / horizon
        if allowance not in self._benchmarks:
            everyone, tried = np.arange(self.population.menus.size), {}

            def under(weight: float) -> Floats:
                if weight not in tried:
                    tried[weight] = self.outcomes(everyone, self.best_payments(weight))
                return tried[weight]

            within, beyond = map(under, money_weight(lambda weight: under(weight)[1].mean() > allowance))
            extra = beyond[1].mean() - within[1].mean()
            share = np.clip((allowance - within[1].mean()) / extra, 0, 1) if extra > 0 else 0.0
            self._benchmarks[allowance] = within + share * (beyond - within)
        return self._benchmarks[allowance]


class PopulationLoop:
    """A principal at play against a population. It keeps the accounts that `AgentLoop` keeps."""

    def __init__(
        self, principal: object, game: PopulationGame, horizon: int, seed: int, trace: Floats
    ) -> None:
        self.principal, self.game, self.horizon, self.trace = principal, game, horizon, trace
        self.arrivals, self.tastes, self.luck = (
            np.random.default_rng(child_seed(seed, purpose))
            for purpose in (Purpose.MENUS, Purpose.AGENT, Purpose.REWARDS)
        )
        self.best = game.benchmark(horizon)
        if not hasattr(principal, "offer_batch"):
            require_methods("principal", principal, "offer", "observe")
        if isinstance(principal, AgentPrincipal):
            if not game.population.menus.available.all():
                raise IncentivaError(f"{type(principal).__name__} cannot be told which options are available")
            principal.check_shape(game.population.arms, game.population.dim if principal.is_contextual else 0)
            principal.faces_one_agent = False

    def play_through(self, checkpoints: Ints, totals: Floats) -> None:
        best, running = self.best, np.zeros((4, 1))
        sums = np.empty((4, len(checkpoints)))
        for first in range(0, self.horizon, self.game.batch):
            size = min(self.game.batch, self.horizon - first)
            menus = self.arrivals.integers(self.game.population.menus.size, size=size)
            payments, choices, rewards = self._play_batch(menus)
            rounds = np.vstack([best[:, menus], self.game.outcomes(menus, payments)])
            running = running[:, -1:] + rounds.cumsum(axis=1)
            due = (checkpoints > first) & (checkpoints <= first + size)
            sums[:, due] = running[:, checkpoints[due] - first - 1]
            if len(self.trace):
                self._record(self.trace[first : first + size], payments, choices, rewards, rounds)
        best_gross, best_paid, gross, paid = sums
        regret = best_gross - best_paid - (gross - paid)
        gross_by_menu, paid_by_menu = best
        attainable = checkpoints * (gross_by_menu - paid_by_menu).mean()
        measures = Measures(
            regret=regret,
            action_regret=best_gross - gross,
            search_regret=0.0,
            wrong_choice_regret=best_gross - gross,
            overpayment_regret=paid - best_paid,
            search_rounds=np.nan,
            paid=paid,
            principal_utility=gross - paid,
            agent_utility=np.nan,
            welfare=np.nan,
            contradictions=np.nan,
            width=np.nan,
            loss_percent=100 * regret / attainable if best_gross[-1] > best_paid[-1] else np.nan,
        )
        _write_columns(totals, measures)

    def _play_batch(self, menus: Ints) -> tuple[Floats, Ints, Floats]:
        principal, population = self.principal, self.game.population
        people, in_batches = population.menus.take(menus), hasattr(principal, "offer_batch")
        batched, one_by_one = cast(OwnBatchPrincipal, principal), cast(OwnPrincipal, principal)
        if in_batches:
            batch = batched.offer_batch(people.features if population.dim else people.size, people.available)
            payments = getattr(batch, "payments", batch)
        else:
            # A principal of one agent takes at most a menu. A user's takes the menu and its availability.
            told = (
                int(principal.is_contextual)
                if isinstance(principal, AgentPrincipal)
                else 2 * bool(population.dim)
            )
            offers = [one_by_one.offer(*person[:told]) for person in zip(people.features, people.available)]
            payments = [getattr(offer, "payments", offer) for offer in offers]
        payments = floats("the principal's payments", payments, ndim=2)
        if payments.shape != people.available.shape or payments.min() < 0:
            raise IncentivaError("the principal must offer each person a payment of 0 or more on each option")
        reached = population.shares(menus, payments).cumsum(axis=1)
        choices = (reached <= self.tastes.random((people.size, 1)) * reached[:, -1:]).sum(axis=1)
        rewards = self.game.values[choices] + self.game.noise * self.luck.standard_normal(people.size)
        if in_batches:
            batched.observe_batch(batch, choices, rewards)
        else:
            for outcome in zip(offers, choices.tolist(), rewards.tolist()):
                one_by_one.observe(*outcome)
        return payments, choices, rewards

    def _record(self, rows: Floats, payments: Floats, choices: Ints, rewards: Floats, rounds: Floats) -> None:
        best_gross, best_paid, gross, paid = rounds
        traced = TracedRound(
            options=payments.shape[1],
            choice=choices,
            reward=rewards,
            paid=payments[np.arange(len(choices)), choices],
            searching=False,
            regret=best_gross - best_paid - (gross - paid),
            action_regret=best_gross - gross,
        )
        _write_columns(rows, traced)
        rows[:, len(TRACED) :] = payments


def _write_columns(table: Floats, record: Measures | TracedRound) -> None:
    for column, values in enumerate(record):
        table[:, column] = values
