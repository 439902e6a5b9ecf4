"""A study's tables as text, for the terminal and the page alike."""

import math
from typing import NamedTuple

from incentiva.simulation.measures import MEASURES
from incentiva.studies.results import Results, Row, is_blank

_COLUMNS = {
    "loss_percent": "loss %",
    "missed_percent": "gain missed %",
    "search_rounds": "search rounds",
    "contradictions": "contradictions",
    "principal_utility": "principal's utility",
    "agent_utility": "agent's utility",
    "welfare": "welfare",
}
_BOUNDS = {
    "theorem_1": "Theorem 1: IPA's regret is at most its bandit's, plus",
    "corollary_1": "Corollary 1: the regret of IPA with UCB is at most",
    "proposition_1": "Proposition 1: c·log T, a floor only as T grows",
    "lemma_5": "Lemma 5: Contextual IPA's search rounds are at most",
    "theorem_2": "Theorem 2: its regret is at most its bandit's, plus",
}


class Listing(NamedTuple):
    headers: list[str]
    rows: list[list[str]]
    #: How many of the first columns are text.
    text_columns: int


def figure(value: float | None, error: float | None = None) -> str:
    """A number to about four digits, in any money unit, with its standard error."""
    if value is None or is_blank(value):
        return ""
    decimals = min(max(3 - math.floor(math.log10(abs(value))), 0), 12) if value else 0
    return f"{value:,.{decimals}f}" + ("" if is_blank(error) else f" ± {error:,.{decimals}f}")


def _point(results: Results, row: Row) -> list[str]:
    return [str(row[axis]) for axis in results.axes]


def heading(measure: str) -> str:
    return _COLUMNS.get(measure, measure.replace("_", " "))


def _says_more(measure: str, row: Row) -> bool:
    if is_blank(value := row.get(measure)):
        return False
    if measure == "fixed_offer_regret":
        # Against a greedy agent the two are the same.
        return not math.isclose(row[measure], row["regret"], abs_tol=1e-9 * abs(row["principal_utility"]))
    return bool(value) or measure not in _COLUMNS


def summary_listing(results: Results) -> Listing:
    further = [measure for measure in results.measures if measure not in MEASURES]
    shown = [name for name in (*further, *_COLUMNS) if any(_says_more(name, row) for row in results.summary)]
    rows = [
        [*_point(results, row), row["principal"]]
        + [figure(row[measure], row[f"{measure}_se"]) for measure in ("regret", "action_regret")]
        + [figure(row[name], row[f"{name}_se"] if name in further else None) for name in shown]
        for row in results.summary
    ]
    return Listing(
        [*results.axes, "principal", "regret", "action regret", *map(heading, shown)],
        rows,
        len(results.axes) + 1,
    )


def spread_listing(results: Results) -> Listing:
    columns = {"regret_q10": "10%", "regret_q50": "median", "regret_q90": "90%", "regret_max": "worst run"}
    rows = [
        [*_point(results, row), row["principal"], *(figure(row[name]) for name in columns)]
        for row in results.summary
    ]
    return Listing([*results.axes, "principal", *columns.values()], rows, len(results.axes) + 1)


def differences_listing(results: Results) -> Listing:
    rows = [
        [
            *_point(results, row),
            f"{row['principal']} − {row['minus']}",
            *(figure(row[name]) for name in ("difference", "low", "high")),
        ]
        for row in results.differences
    ]
    return Listing([*results.axes, "regret of", "difference", "95% from", "to"], rows, len(results.axes) + 1)


def bounds_listing(results: Results) -> Listing:
    rows = [[*_point(results, row), _BOUNDS[row["bound"]], figure(row["value"])] for row in results.bounds]
    return Listing([*results.axes, "bound", "value"], rows, len(results.axes) + 1)
