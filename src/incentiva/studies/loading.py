"""Scenario files."""

from pathlib import Path
from typing import Any

from incentiva.errors import IncentivaError
from incentiva.parts import build, located
from incentiva.settings_file import read_settings
from incentiva.simulation.crowd import PopulationGame
from incentiva.simulation.game import ContextualGame, Game
from incentiva.studies.catalogue import locate
from incentiva.studies.own_code import with_own_code
from incentiva.studies.scenario import Scenario

FORMAT_VERSION = 1
_GAMES = {"arms": Game, "contextual": ContextualGame, "population": PopulationGame}


def load_scenario(source: str | Path) -> Scenario:
    """A built-in scenario by name, or a TOML file. A file may name Python code, which is then run."""
    path = locate(source)
    table = read_settings(path, FORMAT_VERSION)
    with located(str(source)):
        table = {"title": path.stem} | with_own_code(table, path.parent.resolve())
        if "game" in table:
            with located("game"):
                kind = "contextual" if {"menus", "dim"} & set(_section(table["game"])) else "arms"
                kind = "population" if "population" in table["game"] else kind
                table["game"] = build("game", {"type": kind} | table["game"], _GAMES)
        if "principals" in table:
            with located("principals"):
                # A principal without a `type` is of the type that it is named after.
                named = _section(table["principals"]).items()
                table["principals"] = {name: {"type": name} | _section(each) for name, each in named}
        return build("scenario", table | {"type": Scenario}, {})


def _section(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise IncentivaError(f"expected a table, such as [game] or [principals.ipa], not {value!r}")
    return value
