"""From a scenario file's table to a `Scenario`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from incentiva.core.errors import IncentivaError
from incentiva.core.parts import build, located
from incentiva.simulation.game import ContextualGame, Game
from incentiva.simulation.population_loop import PopulationGame
from incentiva.studies.own_code import with_own_code
from incentiva.studies.scenario import Scenario

FORMAT_VERSION = 1
_GAMES = {"arms": Game, "contextual": ContextualGame, "population": PopulationGame}


def scenario_from(table: dict[str, Any], folder: Path) -> Scenario:
    """Files and code that the table names are looked for in `folder`."""
    table = with_own_code(table, folder)
    if "game" in table and not isinstance(table["game"], tuple(_GAMES.values())):
        with located("game"):
            game = _section(table["game"])
            kind = (
                "population"
                if "population" in game
                else "contextual"
                if {"menus", "dim"} & set(game)
                else "arms"
            )
            table["game"] = build("game", {"type": kind} | game, _GAMES)
    if "principals" in table:
        with located("principals"):
            # A principal without a `type` is of the type that it is named after.
            named = _section(table["principals"]).items()
        table["principals"] = {
            name: {"type": name} | dict(each) if isinstance(each, Mapping) else each for name, each in named
        }
    return build("scenario", table | {"type": Scenario}, {})


def _section(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise IncentivaError(f"expected a table, such as [game] or [principals.ipa], not {value!r}")
    return dict(value)
