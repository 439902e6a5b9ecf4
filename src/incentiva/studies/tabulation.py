"""From tallies to tables."""

import itertools
import math

import numpy as np

from incentiva.principals.menus.policy import KnowingPolicy
from incentiva.simulation.agent_loop import AgentLoop
from incentiva.simulation.game import ContextualGame
from incentiva.simulation.measures import MEASURES, REGRET
from incentiva.simulation.single import checkpoints
from incentiva.studies.applicable_bounds import applicable_bounds
from incentiva.studies.execution.groups import Group, Tally
from incentiva.studies.results import Knowledge, KnowledgeStage, Results, Rows
from incentiva.studies.scenario import Scenario
from incentiva.studies.study import Study

_QUANTILES = {"regret_q10": 0.1, "regret_q50": 0.5, "regret_q90": 0.9}
_CUTS_SHOWN = (3, 7, 12)
_ROUNDS_WATCHED = 2_000


def tabulate(study: Study, tallies: dict[Group, Tally]) -> Results:
    """`tallies` are in the order of `groups_of`."""
    summary, curves, differences, limits = Rows(), Rows(), Rows(), Rows()
    finals, run_curves, names = [], [], study.scenarios[0].measure_names
    for index, at_point in itertools.groupby(tallies.items(), lambda item: item[0].point):
        point, scenario, regrets = study.points[index], study.scenarios[index], {}
        for principal, parts in itertools.groupby(at_point, lambda item: item[0].principal):
            tally, key = Tally.merged([tally for _, tally in parts]), point | {"principal": principal}
            regrets[principal] = tally.finals[:, REGRET]
            along = _curve(tally, names)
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
            run_curves.append((checkpoints(scenario.horizon), tally.curves))
        for first, second in itertools.combinations(regrets, 2):
            differences.append(
                point | {"principal": first, "minus": second} | _paired(regrets[first] - regrets[second])
            )
        limits += [
            point | {"bound": name, "value": value} for name, value in applicable_bounds(scenario).items()
        ]
    axes, sizes = list(study.points[0]), list(map(len, finals))
    runs = {name: np.repeat([row[name] for row in summary], sizes) for name in (*axes, "principal")}
    runs |= {"run": np.concatenate([np.arange(size) for size in sizes])} | dict(
        zip(names, np.concatenate(finals).T)
    )
    last = study.scenarios[-1]
    searchers = [row["principal"] for row in summary[-len(last.principals) :] if row["width"]]
    game = last.game_of(0)
    is_flat = isinstance(game, ContextualGame) and game.dim == 2
    knowledge = _knowledge(last, searchers[0]) if searchers and is_flat else None
    return Results(
        last.title,
        axes,
        summary,
        curves,
        differences,
        limits,
        runs,
        isinstance(game, ContextualGame),
        knowledge,
        _run_curves(runs, run_curves, names) if last.run_curves else {},
    )


def _run_curves(
    runs: dict[str, np.ndarray], kept: list[tuple[np.ndarray, np.ndarray]], names: list[str]
) -> dict[str, np.ndarray]:
    """`kept` has the checkpoints and the curves behind each row of the summary."""
    lengths = np.concatenate([np.full(len(curves), len(marks)) for marks, curves in kept])
    columns = {name: column.repeat(lengths) for name, column in runs.items() if name not in names}
    columns["round"] = np.concatenate([np.tile(marks, len(curves)) for marks, curves in kept])
    return columns | dict(
        zip(names, np.concatenate([curves.reshape(-1, len(names)) for _, curves in kept]).T)
    )


def _curve(tally: Tally, names: list[str]) -> Rows:
    runs = len(tally.finals)
    # One run says nothing about the spread.
    errors = np.sqrt(tally.squares / (runs * (runs - 1))) if runs > 1 else tally.squares * np.nan
    columns = {
        name: column
        for m, *pair in zip(names, tally.mean.T, errors.T)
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
