"""From a scenario file's table to a `Scenario`."""

from collections.abc import Callable, Mapping
from pathlib import Path

from incentiva.core.names import one_of
from incentiva.core.parts import located
from incentiva.io.own_code import with_own_code
from incentiva.simulation.assembly import AnyGame
from incentiva.studies.declarations import GAMES, ScenarioFile, section
from incentiva.studies.scenario import Scenario

FORMAT_VERSION = 1


def scenario_from(table: dict[str, object], folder: Path) -> Scenario:
    """Files and code that the table names are looked for in `folder`."""
    file = ScenarioFile.read(with_own_code(table, folder), "scenario")
    # A principal without a `type` is of the type that it is named after.
    principals = {
        name: {"type": name} | dict(each) if isinstance(each, Mapping) else each
        for name, each in file.principals.items()
    }
    game = file.game if isinstance(file.game, AnyGame) else _game(section("game", file.game))
    make: Callable[..., Scenario] = Scenario
    return make(**file.given() | {"game": game, "principals": principals})


def _game(table: dict[str, object]) -> AnyGame:
    implied = (
        "population" if "population" in table else "contextual" if {"menus", "dim"} & set(table) else "arms"
    )
    with located("game"):
        settings = GAMES[one_of("game", table.pop("type", implied), GAMES)].read(table, "game")
        return settings.makes(**settings.given())
