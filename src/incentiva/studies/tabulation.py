"""From tallies to tables."""

import itertools
import math

import numpy as np

from incentiva.core.errors import IncentivaError
from incentiva.principals.menus.policy import KnowingPolicy
from incentiva.simulation import bounds
from incentiva.simulation.agent_loop import AgentLoop
from incentiva.simulation.game import ContextualGame, Game
from incentiva.simulation.measures import MEASURES, REGRET
from incentiva.simulation.single import checkpoints
from incentiva.studies.execution.groups import Group, Tally
from incentiva.studies.results import Knowledge, KnowledgeStage, Results, Rows
from incentiva.studies.scenario import Scenario
from incentiva.studies.study import Study

_QUANTILES = {"regret_q10": 0.1, "regret_q50": 0.5, "regret_q90": 0.9}
_GAMES_AVERAGED = 100
_CUTS_SHOWN = (3, 7, 12)
_ROUNDS_WATCHED = 2_000


def tabulate(study: Study, tallies: dict[Group, Tally]) -> Results:
    """`tallies` are in the order of `groups_of`."""
    summary, curves, differences, limits = Rows(), Rows(), Rows(), Rows()
    finals = []
    for index, at_point in itertools.groupby(tallies.items(), lambda item: item[0].point):
        point, scenario, regrets = study.points[index], study.scenarios[index], {}
        for principal, parts in itertools.groupby(at_point, lambda item: item[0].principal):
            tally, key = Tally.merged([tally for _, tally in parts]), point | {"principal": principal}
            regrets[principal] = tally.finals[:, REGRET]
            along = _curve(tally)
            curves += [
                key | {"round": mark} | row
                for mark, row in zip(checkpoints(scenario.horizon).tolist(), along)
            ]
            at_end = dict(
                zip(_QUANTILES, np.quantile(regrets[principal], list(_QUANTILES.values())).tolist())
            )
            about = {
                "regret_max": float(regrets[principal].max()),
                "runs": scenario.runs,
                "horizon": scenario.horizon,
            }
            summary.append(key | along[-1] | at_end | about)
            finals.append(tally.finals)
        for first, second in itertools.combinations(regrets, 2):
            differences.append(
                point | {"principal": first, "minus": second} | _paired(regrets[first] - regrets[second])
            )
        limits += [point | {"bound": name, "value": value} for name, value in _bounds(scenario).items()]
    axes, sizes = list(study.points[0]), list(map(len, finals))
    runs = {name: np.repeat([row[name] for row in summary], sizes) for name in (*axes, "principal")}
    runs |= {"run": np.concatenate([np.arange(size) for size in sizes])} | dict(
        zip(MEASURES, np.concatenate(finals).T)
    )
    last = study.scenarios[-1]
    searchers = [row["principal"] for row in summary[-len(last.principals) :] if row["width"]]
    is_flat = isinstance(last.game, ContextualGame) and last.game.dim == 2
    knowledge = _knowledge(last, searchers[0]) if searchers and is_flat else None
    return Results(
        last.title,
        axes,
        summary,
        curves,
        differences,
        limits,
        runs,
        isinstance(last.game, ContextualGame),
        knowledge,
    )


def _curve(tally: Tally) -> Rows:
    runs = len(tally.finals)
    # One run says nothing about the spread.
    errors = np.sqrt(tally.squares / (runs * (runs - 1))) if runs > 1 else tally.squares * np.nan
    columns = {
        name: column
        for m, *pair in zip(MEASURES, tally.mean.T, errors.T)
        for name, column in zip((m, f"{m}_se"), pair)
    }
    columns |= dict(zip(_QUANTILES, np.quantile(tally.regrets, list(_QUANTILES.values()), axis=0)))
    rows = np.column_stack(list(columns.values())).tolist()
    return [
        {name: value if math.isfinite(value) else None for name, value in zip(columns, row)} for row in rows
    ]


def _paired(gaps: np.ndarray) -> dict[str, float | None]:
    mean = float(gaps.mean())
    if len(gaps) < 2:
        return {"difference": mean, "se": None, "low": None, "high": None}
    from scipy.special import stdtrit

    error = float(gaps.std(ddof=1)) / math.sqrt(len(gaps))
    reach = float(stdtrit(len(gaps) - 1, 0.975)) * error
    return {"difference": mean, "se": error, "low": mean - reach, "high": mean + reach}


def _bounds(scenario: Scenario) -> dict[str, float]:
    """Only for the paper's agent. Over random games, the mean of each game's bound."""
    game, horizon = scenario.game, scenario.horizon
    if not isinstance(game, Game | ContextualGame) or game.agent != "greedy":
        return {}
    if isinstance(game, ContextualGame):
        return {
            "lemma_5": bounds.lemma_5(game.dim, horizon),
            "theorem_2": bounds.theorem_2(game.dim, horizon, 0),
        }
    seeds = map(scenario.run_seed, range(min(scenario.runs, _GAMES_AVERAGED)))
    games = (
        [Game(*game.vectors(seed), rewards=game.rewards, noise=game.noise) for seed in seeds]
        if game.is_random
        else [game]
    )
    unit = max(1.0, *(each.prices.max() for each in games))
    found = {"theorem_1": np.mean([bounds.theorem_1(each, horizon, 0, max_payment=unit) for each in games])}
    try:
        floor = bounds.proposition_1(games[0]) * math.log(horizon)
    except IncentivaError:
        return {"theorem_1": float(found["theorem_1"])}  # The other two need rewards of a known family.
    found["corollary_1"] = np.mean(
        [bounds.corollary_1(each, horizon, max_payment=unit, noise=game.noise) for each in games]
    )
    # Its mean over random games is infinite, because gaps can be as small as they like.
    return {name: float(value) for name, value in found.items()} | (
        {} if game.is_random else {"proposition_1": floor}
    )


def _knowledge(scenario: Scenario, principal: str) -> Knowledge | None:
    loop = scenario.loop(principal, 0)
    if not (isinstance(loop, AgentLoop) and isinstance(loop.policy, KnowingPolicy)):
        return None
    stages: list[KnowledgeStage] = []
    body, cloud = loop.policy.knowledge.body, loop.policy.knowledge.cloud
    for cuts in _CUTS_SHOWN:
        while body.count < cuts and loop.round < min(scenario.horizon, _ROUNDS_WATCHED):
            loop.play_through(np.array([loop.round + 1]), np.zeros((1, len(MEASURES))))
        faces = np.column_stack(body.half_spaces)
        stages.append(
            {
                "faces": faces.tolist(),
                "centroid": cloud.centre.tolist(),
                "truth": loop.agent.benchmark.weights.tolist(),
            }
        )
    return {"principal": principal, "radius": body.radius, "stages": stages}
