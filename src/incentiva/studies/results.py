"""A study's results, as tidy tables."""

import math
import reprlib
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np

from incentiva.core.errors import IncentivaError

#: A sweep adds columns of the user's choosing, so only a column's name tells what its cells hold.
Row = dict[str, Any]
Rows = list[Row]
TABLES = ("summary", "curves", "differences", "bounds", "runs", "run_curves")
# Polars settles a column's type on this many first rows.
_ROWS_INFERRED_FROM = 100


def is_blank(cell: object) -> bool:
    """Whether a measure does not apply."""
    return cell is None or cell != cell


def cell_of(value: Any) -> float | str:
    """A sweep's value as it stands in a table's cell."""
    value = value.item() if hasattr(value, "item") and not getattr(value, "ndim", 0) else value
    if isinstance(value, int | float):
        return value
    text = str(getattr(value, "__name__", value))
    return "'" + text if text.startswith(("=", "+", "-", "@")) else text


def _give_columns_one_type(rows: Rows) -> None:
    """So that a data frame, which guesses a column's type from its first cells, can hold the rest."""
    for name in rows[0] if rows else ():
        cells = [row[name] for row in rows]
        kinds = set(map(type, cells))
        if kinds >= {int, float} or (str in kinds and len(kinds) > 1):
            cells = [cell if cell is None else str(cell) if str in kinds else float(cell) for cell in cells]
        elif len(kinds) > 1 and all(cell is None for cell in cells[:_ROWS_INFERRED_FROM]):
            cells = [math.nan if cell is None else cell for cell in cells]
        else:
            continue
        for row, cell in zip(rows, cells):
            row[name] = cell


class KnowledgeStage(TypedDict):
    #: Each is a normal, followed by its offset.
    faces: list[list[float]]
    centroid: list[float]
    truth: list[float]


class Knowledge(TypedDict):
    """One run's knowledge set, after each of a few numbers of cuts."""

    principal: str
    radius: float
    stages: list[KnowledgeStage]


@dataclass(frozen=True)
class Results:
    """`pandas.DataFrame` and `polars.DataFrame` take each table as it is. A sweep's `axes` are its first columns.

    Attributes:
        summary: A row for each principal: every measure's mean over the runs, and its standard error.
        curves: The same at about a hundred rounds along the way.
        differences: For each pair of principals, the difference in regret run by run, with a 95% interval.
        bounds: The paper's bounds, where they apply.
        runs: Columns of every run's final totals.
        knowledge: For a game with two features, one run's knowledge set after a few cuts.
        run_curves: Columns of every run's measures at each round of `curves`, if they were asked for.
    """

    title: str
    axes: list[str]
    summary: Rows
    curves: Rows
    differences: Rows
    bounds: Rows
    runs: dict[str, np.ndarray]
    is_contextual: bool = False
    knowledge: Knowledge | None = None
    run_curves: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for rows in (self.summary, self.curves, self.differences, self.bounds):
            _give_columns_one_type(rows)

    def __repr__(self) -> str:
        title, principals, axes = map(reprlib.repr, (self.title, self.principals, self.axes))
        return (
            f"Results({title}, principals={principals}, axes={axes}, {len(self.runs['run']):,} runs in all)"
        )

    @property
    def measures(self) -> list[str]:
        return [name for name in self.summary[0] if f"{name}_se" in self.summary[0]]

    def __getitem__(self, principal: str) -> Row:
        """A principal's row of the summary."""
        rows = [row for row in self.summary if row["principal"] == principal]
        if not rows:
            raise KeyError(principal)
        if len(rows) > 1:
            raise IncentivaError(f"in a sweep {principal} has several rows: take them from `summary`")
        return rows[0]

    @property
    def principals(self) -> list[str]:
        return list(dict.fromkeys(row["principal"] for row in self.summary))

    def point_of(self, row: Row) -> Row:
        return {axis: row[axis] for axis in self.axes}

    def at_last_point(self, rows: Rows) -> Rows:
        last = self.point_of(self.summary[-1])
        return [row for row in rows if self.point_of(row) == last]
