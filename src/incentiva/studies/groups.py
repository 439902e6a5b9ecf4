"""The unit of work: a group of consecutive runs of one principal."""

from typing import NamedTuple

import numpy as np

from incentiva.contracts import Floats
from incentiva.parts import located
from incentiva.simulation.arena import MEASURES
from incentiva.simulation.replay import Replay, can_replay
from incentiva.simulation.single import checkpoints
from incentiva.streams import child_seeds
from incentiva.studies.scenario import Scenario

_MAX_ROUNDS = 10_000_000
_MAX_RUNS = 1_000
_FEWEST_GROUPS = 20


class Group(NamedTuple):
    principal: str
    first_run: int
    runs: int


class Tally(NamedTuple):
    """What is kept of some runs: each one's final totals, and the moments of their curves."""

    finals: Floats  # runs × measures
    mean: Floats  # checkpoints × measures
    squares: Floats  # the sum of squared deviations from `mean`

    @staticmethod
    def of(totals: Floats) -> "Tally":
        finals, mean = totals[:, -1].copy(), totals.mean(axis=0)
        totals -= mean
        return Tally(finals, mean, np.einsum("rcm,rcm->cm", totals, totals))

    @staticmethod
    def merged(tallies: list["Tally"]) -> "Tally":
        runs = [len(tally.finals) for tally in tallies]
        mean = np.sum([n / sum(runs) * tally.mean for n, tally in zip(runs, tallies)], axis=0)
        squares = np.sum([tally.squares + n * (tally.mean - mean) ** 2 for n, tally in zip(runs, tallies)], 0)
        return Tally(np.concatenate([tally.finals for tally in tallies]), mean, squares)


def groups_of(scenario: Scenario) -> list[Group]:
    """Groups depend on the scenario alone, so sums are taken in one order however the work is shared."""
    size = max(min(_MAX_ROUNDS // scenario.horizon, _MAX_RUNS, scenario.runs // _FEWEST_GROUPS), 1)
    return [
        Group(principal, first, min(size, scenario.runs - first))
        for principal in scenario.principals
        for first in range(0, scenario.runs, size)
    ]


def play_group(scenario: Scenario, group: Group) -> Tally:
    marks = checkpoints(scenario.horizon)
    totals = np.empty((group.runs, len(marks), len(MEASURES)))
    for index in range(group.runs):
        arena = scenario.arena(group.principal, group.first_run + index)
        with located(f"principals.{group.principal}"):
            if index == 0 and group.runs > 1 and not scenario.game.is_random and can_replay(arena):
                Replay(arena).play_runs(
                    child_seeds(scenario.seed, group.first_run, group.runs), marks, totals
                )
                break
            arena.play_through(marks, totals[index])
    return Tally.of(totals)
