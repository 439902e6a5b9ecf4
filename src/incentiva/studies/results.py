"""A study's results, as tidy tables."""

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from incentiva.core.errors import IncentivaError

#: A sweep adds columns of the user's choosing, so only a column's name tells what its cells hold.
Row = dict[str, Any]
Rows = list[Row]
TABLES = ("summary", "curves", "differences", "bounds", "runs")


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
