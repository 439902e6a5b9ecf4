"""Those of the paper's bounds whose assumptions a scenario meets."""

import math
from collections.abc import Mapping

import numpy as np

from incentiva.core.errors import IncentivaError
from incentiva.simulation import bounds
from incentiva.simulation.game import BaseGame, ContextualGame, Game, fixed
from incentiva.simulation.menus import RandomMenus
from incentiva.studies.scenario import Scenario

_GAMES_AVERAGED = 100
_UNIT_NORM = 1 + 1e-9


def applicable_bounds(scenario: Scenario) -> dict[str, float]:
    """Over random games, the mean of each game's bound."""
    is_random = scenario.game.is_random
    games = [scenario.game_of(run) for run in range(min(scenario.runs, _GAMES_AVERAGED) if is_random else 1)]
    if not all(isinstance(game, BaseGame) and _is_the_papers(game) for game in games):
        return {}
    if len(on_arms := [game for game in games if isinstance(game, Game)]) == len(games):
        return _on_arms(on_arms, scenario.horizon, _largest(scenario, "max_payment"), is_random)
    dims = [game.dim for game in games if isinstance(game, ContextualGame) and _is_in_unit_ball(game)]
    if len(dims) < len(games) or _largest(scenario, "agent_bound") > 1:
        return {}
    return {
        "lemma_5": bounds.lemma_5(max(dims), scenario.horizon),
        "theorem_2": bounds.theorem_2(max(dims), scenario.horizon, 0),
    }


def _is_the_papers(game: BaseGame) -> bool:
    return game.agent == "greedy" and game.drift is None and game.lateness.most_open == 1


def _largest(scenario: Scenario, setting: str) -> float:
    """A principal's search costs more, the wider the range that it is given."""
    given = [spec.get(setting) for spec in scenario.principals.values() if isinstance(spec, Mapping)]
    return max([1.0, *(value for value in given if isinstance(value, int | float))])


def _is_in_unit_ball(game: ContextualGame) -> bool:
    """Of a user's generator of menus, that cannot be known."""
    menus = game.set_up(0, 1).menus
    if not isinstance(menus, RandomMenus) and not hasattr(menus, "actions"):
        return False
    vectors = np.vstack(
        [fixed(game.agent_rewards), fixed(game.principal_rewards), getattr(menus, "actions", menus.menu)]
    )
    return bool(np.linalg.norm(vectors, axis=1).max() <= _UNIT_NORM)


def _on_arms(games: list[Game], horizon: int, max_payment: float, is_random: bool) -> dict[str, float]:
    unit = max(max_payment, *(game.prices.max() for game in games))
    found = {
        "theorem_1": float(np.mean([bounds.theorem_1(game, horizon, 0, max_payment=unit) for game in games]))
    }
    try:
        floors = [bounds.proposition_1(game) * math.log(horizon) for game in games]
    except IncentivaError:
        return found  # The other two need rewards of a known family.
    ceilings = [bounds.corollary_1(game, horizon, max_payment=unit, noise=game.noise) for game in games]
    found["corollary_1"] = float(np.mean(ceilings))
    # Its mean over random games is infinite, because gaps can be as small as they like.
    return found if is_random else found | {"proposition_1": floors[0]}
