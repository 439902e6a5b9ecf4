"""A study: a scenario at each point of a sweep."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.parts import located
from incentiva.io.settings_file import read_settings
from incentiva.studies.catalogue import locate
from incentiva.studies.loading import FORMAT_VERSION, scenario_from
from incentiva.studies.results import cell_of
from incentiva.studies.scenario import Scenario

MAX_POINTS = 10_000
_OF_THE_SCENARIO = ("horizon", "runs", "seed")
Source = str | Path | Mapping[str, Any] | Scenario


@dataclass(frozen=True)
class Study:
    """Without a sweep it has one point, which is empty. `text` is its file, if it has one."""

    points: list[dict[str, Any]]
    scenarios: list[Scenario]
    text: str | None = None


def load_study(source: Source, principals: Iterable[str] | None = None, **overrides: Any) -> Study:
    """Only the named `principals`, and with those of `overrides` that are not None in place of any sweep."""
    if isinstance(source, Scenario):
        return Study([{}], [source.changed(principals, **overrides)])
    if isinstance(source, Mapping):
        table, folder, text, name = dict(source), Path.cwd(), None, "scenario"
    else:
        path, name = locate(source), str(source)
        table = {"title": path.stem} | read_settings(path, FORMAT_VERSION)
        folder, text = path.parent.resolve(), path.read_text(encoding="utf-8-sig")
    with located(name):
        with located("sweep"):
            axes = _axes(table.pop("sweep", {}), table)
        axes = {axis: values for axis, values in axes.items() if overrides.get(axis) is None}
        points = [dict(zip(axes, values)) for values in itertools.product(*axes.values())]
        scenarios = []
        for point in points:
            changed = table | {key: value for key, value in overrides.items() if value is not None}
            for axis, value in point.items():
                changed = _with(changed, _path(axis, table), value)
            scenarios.append(scenario_from(changed, folder).changed(principals))
        if any(each.measure_names != scenarios[0].measure_names for each in scenarios):
            raise IncentivaError("every point of a sweep must have the same measures")
        if clashes := set(axes) & set(scenarios[0].measures):
            raise IncentivaError(f"{clashes.pop()} names both a measure and a key of the sweep")
    return Study(
        [{axis: cell_of(value) for axis, value in point.items()} for point in points], scenarios, text
    )


def load_scenario(source: str | Path) -> Scenario:
    """A built-in scenario by name, or a TOML file. A file may name Python code, which is then run."""
    study = load_study(source)
    if study.points != [{}]:
        raise IncentivaError(f"{source} has a sweep, so it is several scenarios: pass it to `run` as it is")
    return study.scenarios[0]


def _axes(sweep: Any, table: Mapping[str, Any], prefix: str = "") -> dict[str, list[Any]]:
    if not isinstance(sweep, Mapping):
        raise IncentivaError("expected a table, such as [sweep] with horizon = [1_000, 10_000]")
    axes: dict[str, list[Any]] = {}
    for key, values in sweep.items():
        if isinstance(values, Mapping):
            axes |= _axes(values, table, f"{prefix}{key}.")
            continue
        values = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
        if not values or len({str(cell_of(value)) for value in values}) < len(values):
            raise IncentivaError(f"{prefix}{key} must be a list of different values")
        _path(prefix + key, table)
        axes[prefix + key] = values
    if math.prod(map(len, axes.values())) > MAX_POINTS:
        raise IncentivaError(f"it has more than {MAX_POINTS:,} points")
    return axes


def _path(axis: str, table: Mapping[str, Any]) -> list[str]:
    """A bare key, such as `arms`, is the game's."""
    path = axis.split(".")
    if path[0] == "principals" and len(path) > 2 and isinstance(table.get("principals"), Mapping):
        path[1] = one_of("principal", path[1], table["principals"])
    elif path[0] == "principals" or path == ["game"]:
        raise IncentivaError(f"{axis} must name one setting, such as principals.ipa.bandit or game.noise")
    return (
        path
        if path[0] in (*_OF_THE_SCENARIO, "game", "principals", "measures", "benchmark")
        else ["game", *path]
    )


def _with(table: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    # A part that was given by name alone gains settings.
    table = dict(table) if isinstance(table, Mapping) else {} if table is None else {"type": table}
    return table | {path[0]: _with(table.get(path[0]), path[1:], value)}
