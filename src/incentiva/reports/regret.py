"""Regret against time, with standard-error bands."""

from pathlib import Path
from typing import Any

import numpy as np

from incentiva.reports.style import line_style, new_figure
from incentiva.studies.results import Results

_PANELS = {"regret": "Regret", "action_regret": "Action regret (overpayment left out)"}
# A curve this many times lower than the highest is hard to read beside it.
_DWARFED = 4


def draw_regret(results: Results, path: Path) -> None:
    """One row for each measure. A second column magnifies the curves that the highest would flatten."""
    highest = max(row["regret"] for row in results.summary)
    small = [row["principal"] for row in results.summary if row["regret"] * _DWARFED < highest]
    everyone = [row["principal"] for row in results.summary]
    columns = [everyone, small] if 0 < len(small) < len(everyone) else [everyone]
    with new_figure(3 + 4 * len(columns), 7) as figure:
        grid = figure.subplots(len(_PANELS), len(columns), sharex=True, squeeze=False)
        for (measure, label), row in zip(_PANELS.items(), grid):
            for shown, axes in zip(columns, row):
                for principal in shown:
                    _draw_curve(axes, results, principal, measure, line_style(everyone.index(principal)))
                axes.set_title(label if shown is everyone else "The lower curves, magnified")
                axes.margins(x=0)
        for axes in grid[-1]:
            axes.set_xlabel("Round")
        figure.suptitle(results.title)
        figure.legend(
            grid[0, 0].get_lines(),
            everyone,
            loc="outside lower center",
            ncols=min(len(everyone), 4),
            title=f"Mean of {results.summary[0]['runs']:,} runs, ± one standard error",
        )
        figure.savefig(path)


def _draw_curve(axes: Any, results: Results, principal: str, measure: str, style: dict[str, Any]) -> None:
    rows = [(0, 0.0, 0.0)] + [
        (row["round"], row[measure], row[f"{measure}_se"] or 0.0)
        for row in results.curves
        if row["principal"] == principal
    ]
    rounds, means, errors = np.array(rows).T
    axes.plot(rounds, means, **style)
    axes.fill_between(rounds, means - errors, means + errors, color=style["color"], alpha=0.25, linewidth=0)
