"""The loop of a game against a population."""

from typing import cast

import numpy as np

from incentiva.core.contracts import Floats, Ints, OwnBatchPrincipal, OwnPrincipal
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import require_methods
from incentiva.core.validation import floats
from incentiva.primitives.streams import Purpose, child_seed
from incentiva.principals.single_agent import AgentPrincipal
from incentiva.simulation.measures import TRACED, Measures, TracedRound
from incentiva.simulation.population_game import Arrivals, PopulationGame


class Chance:
    """A run's random draws: who arrives, what they choose, and the noise in its reward."""

    def __init__(self, seed: int) -> None:
        self.arrivals, self.tastes, self.luck = (
            np.random.default_rng(child_seed(seed, purpose))
            for purpose in (Purpose.MENUS, Purpose.AGENT, Purpose.REWARDS)
        )

    def replies(self, arrivals: Arrivals, menus: Ints, payments: Floats, noise: float) -> tuple[Ints, Floats]:
        """Each person's choice, and its reward."""
        reached = arrivals.population.shares(menus, payments).cumsum(axis=1)
        choices = (reached <= self.tastes.random((len(menus), 1)) * reached[:, -1:]).sum(axis=1)
        return choices, arrivals.worth(menus, choices) + noise * self.luck.standard_normal(len(menus))


class PopulationLoop:
    """A principal at play against a population. It keeps the accounts that `AgentLoop` keeps."""

    def __init__(
        self, principal: object, game: PopulationGame, horizon: int, seed: int, trace: Floats
    ) -> None:
        self.principal, self.game, self.horizon, self.trace = principal, game, horizon, trace
        self.chance = Chance(seed)
        self.best = game.benchmark(horizon)
        if not hasattr(principal, "offer_batch"):
            require_methods("principal", principal, "offer", "observe")
        if isinstance(principal, AgentPrincipal):
            if principal.is_contextual and game.features:
                raise IncentivaError(
                    f"{type(principal).__name__} needs menus of numbers, but these people are a table"
                )
            if not game.typical.population.menus.available.all():
                raise IncentivaError(f"{type(principal).__name__} cannot be told which options are available")
            principal.check_shape(game.population.arms, game.population.dim if principal.is_contextual else 0)
            principal.faces_one_agent = False

    def play_through(self, checkpoints: Ints, totals: Floats) -> None:
        running = np.zeros((5, 1))
        sums = np.empty((5, len(checkpoints)))
        for first in range(0, self.horizon, self.game.batch):
            size = min(self.game.batch, self.horizon - first)
            arrivals, menus, best = self.game.arrivals(
                self.chance.arrivals, first + np.arange(size), self.horizon
            )
            payments, choices, rewards = self._play_batch(arrivals, menus)
            rounds = np.vstack([best, arrivals.outcomes(menus, payments)])
            gains = np.subtract(*best) - arrivals.outcomes(menus, np.zeros_like(payments))[0]
            running = running[:, -1:] + np.vstack([rounds, gains]).cumsum(axis=1)
            due = (checkpoints > first) & (checkpoints <= first + size)
            sums[:, due] = running[:, checkpoints[due] - first - 1]
            if len(self.trace):
                self._record(self.trace[first : first + size], payments, choices, rewards, rounds)
        best_gross, best_paid, gross, paid, gain = sums
        regret = best_gross - best_paid - (gross - paid)
        attainable = checkpoints * np.subtract(*self.best).mean()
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
            missed_percent=100 * regret / np.where(gain > 1e-9 * np.abs(best_gross), gain, np.nan),
        )
        _write_columns(totals, measures)

    def _play_batch(self, arrivals: Arrivals, menus: Ints) -> tuple[Floats, Ints, Floats]:
        principal, population = self.principal, arrivals.population
        people, in_batches = population.menus.take(menus), hasattr(principal, "offer_batch")
        batched, one_by_one = cast(OwnBatchPrincipal, principal), cast(OwnPrincipal, principal)
        table = population.table(menus) if self.game.features else None
        if in_batches:
            batch = batched.offer_batch(
                table or (people.features if population.dim else people.size), people.available
            )
            payments = getattr(batch, "payments", batch)
        else:
            # A principal of one agent takes at most a menu. A user's takes the menu and its availability.
            told = (
                int(principal.is_contextual)
                if isinstance(principal, AgentPrincipal)
                else 2 * bool(table or population.dim)
            )
            seen = [dict(zip(table, row)) for row in zip(*table.values())] if table else people.features
            offers = [one_by_one.offer(*person[:told]) for person in zip(seen, people.available)]
            payments = [getattr(offer, "payments", offer) for offer in offers]
        payments = floats("the principal's payments", payments, ndim=2)
        if payments.shape != people.available.shape or payments.min() < 0:
            raise IncentivaError("the principal must offer each person a payment of 0 or more on each option")
        self.game.check_payments(payments)
        choices, rewards = self.chance.replies(arrivals, menus, payments, self.game.noise)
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
