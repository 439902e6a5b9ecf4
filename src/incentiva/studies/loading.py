"""From a scenario file's table to a `Scenario`."""

from collections.abc import Callable, Container, Mapping
from pathlib import Path

from incentiva.core.names import one_of
from incentiva.core.parts import is_factory, located
from incentiva.io.own_code import is_reference, with_own_code
from incentiva.simulation.assembly import AnyGame
from incentiva.studies.declarations import GAMES, ScenarioFile, section
from incentiva.studies.own_measures import function_of
from incentiva.studies.scenario import Scenario

FORMAT_VERSION = 1


def scenario_from(table: dict[str, object], folder: Path) -> Scenario:
    """Files and code that the table names are looked for in `folder`."""
    file = ScenarioFile.read(with_own_code(_with_types(table), folder), "scenario")
    # A principal without a `type` is of the type that it is named after.
    principals = {
        name: {"type": name} | dict(each) if isinstance(each, Mapping) else each
        for name, each in file.principals.items()
    }
    is_ready = isinstance(file.game, AnyGame) or is_factory(function_of(file.game))
    game = file.game if is_ready else _game(section("game", file.game))
    make: Callable[..., Scenario] = Scenario
    return make(**file.given() | {"game": game, "principals": principals})


def _with_types(table: dict[str, object]) -> dict[str, object]:
    """Where a key may name code, "file.py:name" is short for { type = "file.py:name" }."""

    def spelt_out(section: Mapping[str, object], keys: Container[str]) -> dict[str, object]:
        return {
            k: {"type": value} if k in keys and is_reference(value) else value for k, value in section.items()
        }

    table = spelt_out(table, ("game", "benchmark"))
    if isinstance(measures := table.get("measures"), Mapping):
        table["measures"] = spelt_out(measures, measures)
    if isinstance(game := table.get("game"), Mapping):
        table["game"] = spelt_out(game, ("drift",))
    return table


def _game(table: dict[str, object]) -> AnyGame:
    implied = (
        "population" if "population" in table else "contextual" if {"menus", "dim"} & set(table) else "arms"
    )
    with located("game"):
        settings = GAMES[one_of("game", table.pop("type", implied), GAMES)].read(table, "game")
        return settings.makes(**settings.given())
