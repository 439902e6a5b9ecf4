"""A user's measures and benchmark: functions of a finished run."""

import re
from collections.abc import Mapping

import numpy as np

from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import Spec, build, is_factory, located, parameters
from incentiva.simulation.single import REPORTED, Run

BENCHMARK_REGRET = "benchmark_regret"
_OTHER_COLUMNS = ("principal", "run", "runs", "round", "horizon", BENCHMARK_REGRET)
_STATISTIC = re.compile(r".*_se|regret_(q\d+|max)")


def function_of(spec: Spec) -> object:
    return spec.get("type") if isinstance(spec, Mapping) else spec


def check_functions(measures: object, benchmark: Spec) -> None:
    if not isinstance(measures, Mapping):
        raise IncentivaError("measures must give a function for each name")
    for name in measures:
        if not (isinstance(name, str) and name.isidentifier()):
            raise IncentivaError(f"a measure's name must hold only letters, digits and _, unlike {name!r}")
        if name in (*REPORTED, *_OTHER_COLUMNS) or _STATISTIC.fullmatch(name):
            raise IncentivaError(f"measures.{name}: the tables need that name for a column of their own")
    for place, spec in _places(measures, benchmark).items():
        if not is_factory(function_of(spec)):
            raise IncentivaError(f'{place} must be a function, or "file.py:function" in a scenario file')


def _places(measures: Mapping[str, Spec], benchmark: Spec) -> dict[str, Spec]:
    places = {} if benchmark is None else {"benchmark": benchmark}
    return places | {f"measures.{name}": spec for name, spec in measures.items()}


def need_a_trace(measures: Mapping[str, Spec], benchmark: Spec) -> bool:
    functions = map(function_of, _places(measures, benchmark).values())
    return any("trace" in parameters(function) for function in functions if callable(function))


def own_curves(run: Run, measures: Mapping[str, Spec], benchmark: Spec, **facts: object) -> dict[str, Floats]:
    """Each function gets those of `trace`, `run` and the `facts` that it names."""
    facts |= {"trace": run.trace, "run": run}
    curves, horizon = {}, int(run.rounds[-1])
    if benchmark is not None:
        earns = _result("benchmark", benchmark, horizon, facts)
        earned = earns.cumsum()[run.rounds - 1] if earns.ndim else earns * run.rounds
        curves[BENCHMARK_REGRET] = earned - run.curves["principal_utility"]
    for name, spec in measures.items():
        curves[name] = _at(run.rounds, _result(f"measures.{name}", spec, horizon, facts))
    return curves


def _at(marks: Ints, values: Floats) -> Floats:
    return values[marks - 1] if values.ndim else np.where(marks == marks[-1], values, np.nan)


def _result(place: str, spec: Spec, horizon: int, facts: Mapping[str, object]) -> Floats:
    with located(place):
        returned = build("function", spec, {}, **facts)
        try:
            result = np.asarray(returned)
        except ValueError:  # Parts of different shapes.
            result = np.array(None)
        if result.dtype.kind not in "biuf" or result.shape not in ((), (horizon,)) or np.isinf(result).any():
            raise IncentivaError(f"it must return a finite number, or one for each of the {horizon:,} rounds")
    return result.astype(np.float64)
