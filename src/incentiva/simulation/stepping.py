"""A game played one round at a time, by a caller who sees the round before naming the payments."""

from typing import NamedTuple

import numpy as np

from incentiva.choice.data import People
from incentiva.core.contracts import SEVERAL, Bid, Floats
from incentiva.principals.policy import BasePolicy
from incentiva.simulation.agent_loop import AgentLoop
from incentiva.simulation.game import BaseGame
from incentiva.simulation.measures import Measures
from incentiva.simulation.population_game import PopulationGame
from incentiva.simulation.population_loop import Chance


class Situation(NamedTuple):
    """What a principal sees of a round."""

    menu: Floats
    available: np.ndarray
    #: A customer's cells, by column.
    person: dict[str, object]


class Outcome(NamedTuple):
    choice: int
    reward: float
    paid: float


class _SteppedLoop(AgentLoop):
    def begin(self) -> int:
        self._begin_round()
        return self.options

    def play(self) -> None:
        """One round, on the `payments` that the caller has set. No policy is asked."""
        self._hear_reply(self.options, Bid(SEVERAL, 0.0, False), 0)
        self._book(1)

    def settle(self) -> tuple[int, float, Measures]:
        self.play()
        return self.chosen.option, self.chosen.next_reward(), self._measures()


class AgentSteps:
    def __init__(self, game: BaseGame, horizon: int, seed: int) -> None:
        self.world = game.set_up(seed, horizon)
        self.loop = _SteppedLoop(self.world, BasePolicy(), np.zeros((0, 0)))  # type: ignore[arg-type]
        self.totals: dict[str, float] = {}

    def begin(self) -> Situation:
        options, menu = self.loop.begin(), self.world.menus.menu
        available = np.arange(len(menu)) < options
        return Situation(menu * available[:, None], available, {})

    def settle(self, payments: Floats) -> Outcome:
        self.loop.payments[:] = payments
        choice, reward, measures = self.loop.settle()
        names = ("regret", "action_regret", "principal_utility", "agent_utility", "welfare")
        self.totals = {name: getattr(measures, name) for name in names}
        return Outcome(int(choice), float(reward), float(payments[choice]))


class PopulationSteps:
    def __init__(self, game: PopulationGame, horizon: int, seed: int) -> None:
        self.game, self.horizon, self.chance = game, horizon, Chance(seed)
        self.round = 0
        self.totals = {"regret": 0.0, "action_regret": 0.0, "principal_utility": 0.0}

    def begin(self) -> Situation:
        place = self.round % self.game.batch
        if place == 0:
            rounds = np.arange(self.round, min(self.round + self.game.batch, self.horizon))
            self.arrivals, self.menus, self.best = self.game.arrivals(
                self.chance.arrivals, rounds, self.horizon
            )
        self.menu, self.best_outcome = self.menus[place : place + 1], self.best[:, place]
        self.round += 1
        people: People = self.arrivals.population.menus.take(self.menu)
        table = self.arrivals.population.table(self.menu) if self.game.features else {}
        person = {name: np.asarray(cells).tolist()[0] for name, cells in table.items()}
        return Situation(people.features[0], people.available[0], person)

    def settle(self, payments: Floats) -> Outcome:
        offered = self.game.allowed(payments)[None]
        choices, rewards = self.chance.replies(self.arrivals, self.menu, offered, self.game.noise)
        (gross,), (paid,) = self.arrivals.outcomes(self.menu, offered)
        best_gross, best_paid = self.best_outcome
        self.totals["regret"] += float(best_gross - best_paid - (gross - paid))
        self.totals["action_regret"] += float(best_gross - gross)
        self.totals["principal_utility"] += float(gross - paid)
        return Outcome(int(choices[0]), float(rewards[0]), float(offered[0, choices[0]]))
