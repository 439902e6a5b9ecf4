"""The unit of work: a group of consecutive runs of one principal, at one point of a sweep."""

from typing import NamedTuple

import numpy as np

from incentiva.core.contracts import Floats
from incentiva.core.parts import located
from incentiva.primitives.streams import child_seeds
from incentiva.simulation.agent_loop import AgentLoop
from incentiva.simulation.measures import REGRET
from incentiva.simulation.replay import Replay, can_replay
from incentiva.simulation.single import REPORTED, checkpoints, fill_fixed_offer_regret
from incentiva.studies.scenario import Scenario
from incentiva.studies.study import Study

_MAX_ROUNDS = 10_000_000
_MAX_RUNS = 1_000
_FEWEST_GROUPS = 20
#: Quantiles along the way come from this many first runs, so that memory does not grow with the rest.
CURVES_KEPT = 1_000


class Group(NamedTuple):
    point: int
    principal: str
    first_run: int
    runs: int


class Tally(NamedTuple):
    """What is kept of some runs: each one's final totals, and the moments of their curves."""

    finals: Floats  # runs × measures
    mean: Floats  # checkpoints × measures
    squares: Floats  # the sum of squared deviations from `mean`
    regrets: Floats  # runs × checkpoints, for the first `CURVES_KEPT` runs
    curves: Floats  # runs × checkpoints × measures, if they were asked for; otherwise no runs

    @staticmethod
    def of(totals: Floats, first_run: int, keep_curves: bool) -> "Tally":
        finals, mean = totals[:, -1].copy(), totals.mean(axis=0)
        regrets = totals[: max(CURVES_KEPT - first_run, 0), :, REGRET].copy()
        curves = totals[: len(totals) * keep_curves].copy()
        totals -= mean
        return Tally(finals, mean, np.einsum("rcm,rcm->cm", totals, totals), regrets, curves)

    @staticmethod
    def merged(tallies: list["Tally"]) -> "Tally":
        runs = [len(tally.finals) for tally in tallies]
        mean = np.sum([n * tally.mean for n, tally in zip(runs, tallies)], axis=0) / sum(runs)
        squares = np.sum([tally.squares + n * (tally.mean - mean) ** 2 for n, tally in zip(runs, tallies)], 0)
        finals, _, _, regrets, curves = zip(*tallies)
        return Tally(np.concatenate(finals), mean, squares, np.concatenate(regrets), np.concatenate(curves))


def groups_of(study: Study) -> list[Group]:
    """Groups depend on the study alone, so sums are taken in one order however the work is shared."""
    groups = []
    for point, scenario in enumerate(study.scenarios):
        size = max(min(_MAX_ROUNDS // scenario.horizon, _MAX_RUNS, scenario.runs // _FEWEST_GROUPS), 1)
        groups += [
            Group(point, principal, first, min(size, scenario.runs - first))
            for principal in scenario.principals
            for first in range(0, scenario.runs, size)
        ]
    return groups


def play_group(study: Study, group: Group) -> Tally:
    scenario = study.scenarios[group.point]
    if scenario.has_own_measures:
        runs = (scenario.play(group.principal, group.first_run + index) for index in range(group.runs))
        totals = np.array([np.column_stack(list(run.curves.values())) for run in runs])
    else:
        totals = _play_plainly(scenario, group)
    return Tally.of(totals, group.first_run, scenario.run_curves)


def _play_plainly(scenario: Scenario, group: Group) -> Floats:
    marks = checkpoints(scenario.horizon)
    totals = np.empty((group.runs, len(marks), len(REPORTED)))
    for index in range(group.runs):
        loop = scenario.loop(group.principal, group.first_run + index)
        with located(f"principals.{group.principal}"):
            repeats = index == 0 and group.runs > 1 and not scenario.game.is_random
            if repeats and isinstance(loop, AgentLoop) and can_replay(loop):
                Replay(loop).play_runs(child_seeds(scenario.seed, group.first_run, group.runs), marks, totals)
                fill_fixed_offer_regret(loop, marks, totals)
                break
            loop.play_through(marks, totals[index])
        fill_fixed_offer_regret(loop, marks, totals[index])
    return totals
