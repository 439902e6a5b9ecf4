"""A study's results, as tidy tables."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from incentiva.simulation.arena import MEASURES
from incentiva.simulation.single import Trace, checkpoints
from incentiva.studies.groups import Tally
from incentiva.studies.scenario import Scenario

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Results:
    """Lists of rows, which `pandas.DataFrame` and `polars.DataFrame` take as they are.

    Attributes:
        summary: A row for each principal: every measure's mean over the runs, and its standard error.
        curves: The same at about a hundred rounds along the way.
    """

    title: str
    summary: Rows
    curves: Rows

    def __getitem__(self, principal: str) -> dict[str, Any]:
        """A principal's row of the summary."""
        return {row["principal"]: row for row in self.summary}[principal]

    @staticmethod
    def of(scenario: Scenario, tallies: dict[str, Tally]) -> "Results":
        summary, curves = [], []
        for principal, tally in tallies.items():
            runs = len(tally.finals)
            errors = np.sqrt(tally.squares / (runs * max(runs - 1, 1)))
            for mark, means, spreads in zip(checkpoints(scenario.horizon), tally.mean, errors):
                figures: dict[str, Any] = {}
                for measure, mean, error in zip(MEASURES, means.tolist(), spreads.tolist()):
                    known = math.isfinite(mean)
                    # One run says nothing about the spread.
                    figures[measure] = mean if known else None
                    figures[f"{measure}_se"] = error if known and runs > 1 else None
                curves.append({"principal": principal, "round": int(mark)} | figures)
            summary.append({"principal": principal} | figures | {"runs": runs, "horizon": scenario.horizon})
        return Results(scenario.title, summary, curves)


def write_rows(rows: Rows, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def write_trace(trace: Trace, path: Path) -> None:
    columns = {"round": np.arange(1, len(trace.choice) + 1)} | vars(trace)
    columns |= {f"payment_{option}": column for option, column in enumerate(columns.pop("payments").T)}
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*columns.values()))
