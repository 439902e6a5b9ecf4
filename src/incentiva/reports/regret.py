"""Regret against time, and what it is made of."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from incentiva.reports.style import COLOURS, LineStyle, line_style
from incentiva.reports.typesetting import for_matplotlib
from incentiva.studies.results import Results, Rows

_PANELS = {"regret": "Regret", "action_regret": "Action regret (overpayment left out)"}
_PARTS = {
    "search_regret": "Search",
    "wrong_choice_regret": "Wrong choices",
    "overpayment_regret": "Overpayment",
}
# A curve this many times lower than the highest is hard to read beside it.
_DWARFED = 4
_ORIGIN = {"round": 0}


def draw_regret(figure: Figure, results: Results) -> None:
    """One row for each measure. A second column magnifies the curves that the highest would flatten."""
    summary, curves, everyone = (
        results.at_last_point(results.summary),
        results.at_last_point(results.curves),
        results.principals,
    )
    highest = max(row["regret"] for row in summary)
    small = [row["principal"] for row in summary if row["regret"] * _DWARFED < highest]
    columns = [everyone, small] if 0 < len(small) < len(everyone) else [everyone]
    figure.set_size_inches(5 + 3 * len(columns), 7)
    grid = figure.subplots(len(_PANELS), len(columns), sharex=True, squeeze=False)
    handles = {}
    for (measure, label), row in zip(_PANELS.items(), grid):
        for shown, axes in zip(columns, row):
            for principal in shown:
                rows = [row for row in curves if row["principal"] == principal]
                style = line_style(everyone.index(principal))
                handles[principal] = draw_curve(axes, [_ORIGIN, *rows], measure, style, measure == "regret")
            axes.set_title(label if shown is everyone else "The lower curves, magnified")
            axes.margins(x=0)
    for bound in results.at_last_point(results.bounds):
        if bound["bound"] == "proposition_1" and summary[0]["horizon"] > 1:
            rounds = np.geomspace(1, summary[0]["horizon"], 200)
            floor = bound["value"] * np.log(rounds) / math.log(rounds[-1])
            handles["Proposition 1 (asymptotic)"] = grid[0, -1].plot(
                rounds, floor, "--", color="grey", linewidth=1
            )[0]
    for axes in grid[-1]:
        axes.set_xlabel("Round")
    figure.suptitle(results.title + point_label(results), wrap=True)
    key = f"Mean of {summary[0]['runs']:,} runs ± one standard error. Dotted: the 10% and 90% quantiles"
    figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=min(len(handles), 4), title=key
    )


def point_label(results: Results) -> str:
    point = results.point_of(results.summary[-1])
    return f" (at {', '.join(f'{axis} = {value}' for axis, value in point.items())})" if point else ""


def draw_curve(axes: Axes, rows: Rows, measure: str, style: LineStyle, quantiles: bool = False) -> Line2D:
    def column(name: str) -> np.ndarray:
        return np.array([row.get(name) or 0.0 for row in rows])

    rounds, means, errors = column("round"), column(measure), column(f"{measure}_se")
    axes.fill_between(rounds, means - errors, means + errors, color=style["color"], alpha=0.25, linewidth=0)
    if quantiles:
        axes.plot(
            rounds,
            np.c_[column("regret_q10"), column("regret_q90")],
            ":",
            color=style["color"],
            linewidth=0.8,
        )
    return axes.plot(rounds, means, **style)[0]


def draw_split(figure: Figure, results: Results) -> None:
    summary = results.at_last_point(results.summary)[::-1]
    figure.set_size_inches(8, 1.5 + 0.6 * len(summary))
    axes, places = figure.subplots(), np.arange(len(summary))
    for index, (measure, label) in enumerate(_PARTS.items()):
        values = [row[measure] for row in summary]
        shares = [100 * row[measure] / (sum(abs(row[part]) for part in _PARTS) or 1) for row in summary]
        bars = axes.barh(
            places + 0.28 * (1 - index), shares, 0.26, color=COLOURS[(4, 5, 3)[index]], label=label
        )
        axes.bar_label(
            bars,
            [f"{value:,.4g}" if abs(value) < 1000 else f"{value:,.0f}" for value in np.round(values, 6)],
            padding=3,
            fontsize=8,
        )
    axes.set_yticks(places, [for_matplotlib(row["principal"]) for row in summary], parse_math=True)
    axes.set_title("What regret is made of" + point_label(results))
    axes.set_xlabel("Share of the principal's own regret, %. Labels are amounts")
    axes.margins(x=0.12)
    axes.grid(False, axis="y")
    figure.legend(loc="outside lower center", ncols=len(_PARTS))
