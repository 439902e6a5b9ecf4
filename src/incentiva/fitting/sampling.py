"""How a table's rows stand for people: counts, sampling weights, and choices that one respondent made."""

import contextlib
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from incentiva.choice.data import MAX_BATCH, Choices
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import plain
from incentiva.fitting.layouts import Long, TableLayout, group_numbers
from incentiva.io.tables import Problems

_COUNTS = ("count", "counts")
#: Given as weights, columns with these names are counts if their cells are whole numbers.
_COUNTS_IF_GIVEN = (*_COUNTS, "n", "freq", "frequency", "people")
_WEIGHTS = ("weight", "weights", "wt", "wgt", "pweight", "fweight", "sample_weight", "sampling_weight")
# Sums of people stay exact.
_MOST_PEOPLE = 1e12
# In a tally, most kinds of people have a row for each of several choices.
_KINDS_TO_A_ROW = 0.75
_FEWEST_CLUSTERS, _ENOUGH_CLUSTERS = 5, 30


class Sampling(NamedTuple):
    """The columns that were used, if any."""

    counts: str | None = None
    weights: str | None = None
    cluster: str | None = None
    robust: bool = False
    #: For each row of the fit's choices, its cluster's number.
    clusters: Ints | None = None
    #: Brings the log-likelihood to weights whose mean is 1, as other programs report it.
    scale: float = 1.0

    @property
    def errors(self) -> str:
        """How a plain logit's standard errors are worked out."""
        return "clustered" if self.cluster else "robust" if self.robust or self.weights else "classical"

    def sentences(self, choices: Choices) -> list[str]:
        sentences = []
        if self.counts:
            sentences.append(f"Each row stands for as many people as {self.counts} says.")
        if self.weights:
            sentences.append(
                f"{self.weights} holds sampling weights, so these choices tell about as much as "
                f"{choices.counts.sum():,.0f} unweighted ones. If it counts people, give it with --counts."
            )
        if self.clusters is not None:
            sentences.append(
                f"All intervals allow for {self.clusters.max() + 1:,} clusters by {self.cluster}."
            )
        elif self.robust:
            sentences.append("All intervals rest on robust (sandwich) errors.")
        return sentences

    def notes(self) -> list[str]:
        if self.clusters is None or self.clusters.max() + 1 >= _ENOUGH_CLUSTERS:
            return []
        return [f"with only {self.clusters.max() + 1} clusters, the intervals tend to be too narrow"]


class Sample(NamedTuple):
    """What those columns hold for each of a layout's people."""

    sampling: Sampling
    amounts: Floats
    clusters: Ints | None

    @staticmethod
    def read(layout: TableLayout, asked: Sampling, choice: str, taken: Collection[str]) -> "Sample":
        """Counts of None are sought under their usual name, unless that column is `taken`."""
        counts, weights = asked.counts, asked.weights or None
        if counts and weights:
            raise IncentivaError("give counts or sampling weights, not both")
        if counts is None and weights is None:
            counts = _usual_counts(layout, choice, taken)
        name, amounts = counts or weights, np.ones(len(layout.rows))
        if name:
            amounts = _amounts(layout, name, are_counts=bool(counts))
        if counts is None and weights and plain(weights) in _COUNTS_IF_GIVEN and not np.any(amounts % 1):
            amounts, counts, weights = _amounts(layout, weights, are_counts=True), weights, None
        clusters = _clusters(layout, asked.cluster) if asked.cluster else None
        return Sample(asked._replace(counts=counts or None, weights=weights), amounts, clusters)

    def counted(self, choices: Choices, one_row_each: bool) -> tuple[Ints, Choices]:
        """The places of the people who count, and their choices."""
        places = np.flatnonzero(self.amounts)
        if self.sampling.counts and one_row_each:
            if self.amounts.sum() > MAX_BATCH:
                raise IncentivaError(
                    f"with --probability or --randomised, {self.sampling.counts} may add up to {MAX_BATCH:,} at most"
                )
            places = places.repeat(self.amounts[places].astype(np.int64))
        elif self.sampling.counts:
            choices = choices._replace(counts=choices.counts * self.amounts[:, None], sizes=self.amounts)
        is_everyone = np.array_equal(places, np.arange(len(self.amounts)))
        return places, choices if is_everyone else choices.take(places).compacted()

    def weighted(self, places: Ints, choices: Choices) -> tuple[Sampling, Choices]:
        """Weights add up to Kish's effective size, so that no scale of them passes for more data."""
        sampling = self.sampling
        if sampling.weights:
            sizes = self.amounts[places] / self.amounts[places].max()
            sizes /= sizes.mean()
            sampling = sampling._replace(scale=float(np.mean(sizes**2)))
            choices = choices._replace(counts=choices.counts * sizes[:, None] / sampling.scale, sizes=sizes)
        if self.clusters is not None:
            distinct, clusters = np.unique(self.clusters[places], return_inverse=True)
            if len(distinct) < _FEWEST_CLUSTERS:
                raise IncentivaError(
                    f"clustered errors need at least {_FEWEST_CLUSTERS} clusters, "
                    f"and {sampling.cluster} has {len(distinct)}"
                )
            sampling = sampling._replace(clusters=clusters)
        return sampling, choices


def unused_weights(unused: Collection[str], asked: Sampling) -> list[str]:
    """Warnings. Such a column may as well count visits or weigh parcels, so it is not simply used."""
    names = _COUNTS * (asked.counts is None) + _WEIGHTS * (asked.weights is None)
    return [
        f"the column {name} is not used. If it says how many people a row stands for, add --counts {name}; "
        f'if it holds sampling weights, --weights {name}; if neither, --{option} ""'
        for name in unused
        if plain(name) in names and not (asked.counts or asked.weights)
        for option in ["counts" if plain(name) in _COUNTS else "weights"]
    ]


def _usual_counts(layout: TableLayout, choice: str, taken: Collection[str]) -> str | None:
    """Only where the table is plainly a tally: no two rows are alike, but many differ only in the choice."""
    table = layout.source.table
    name = next((name for name in _COUNTS if name in table and name not in map(plain, taken)), None)
    if not name or isinstance(layout, Long):
        return None
    with contextlib.suppress(IncentivaError):
        _amounts(layout, name, are_counts=True)
        rest = [column for column in table.columns if plain(column) not in (name, plain(choice))]
        kinds = pl.DataFrame([table.text(column) for column in rest])
        if (
            kinds.n_unique()
            <= _KINDS_TO_A_ROW * len(table)
            == _KINDS_TO_A_ROW * (kinds.with_columns(table.text(choice)).n_unique())
        ):
            return layout.source.header(name)
    return None


def _amounts(layout: TableLayout, name: str, are_counts: bool) -> Floats:
    amounts, rows = layout.of_person(name), layout.rows.max(axis=1)
    problems = Problems(layout.source.table)
    problems.add(
        rows[np.isnan(amounts)], f'{name} is blank; to leave such rows out, add --where "{name} > 0"'
    )
    problems.add(rows[amounts < 0], f"{name} is negative")
    problems.raise_if_any()
    if are_counts and len(broken := np.flatnonzero(amounts % 1)):
        raise IncentivaError(
            f"{layout.source.table.place(rows[broken[0]])}: {name} is {amounts[broken[0]]:g}, but a count is a "
            "whole number. Give sampling weights with --weights"
        )
    if not amounts.any():
        raise IncentivaError(f"{name} is 0 in every row")
    if are_counts and amounts.sum() > _MOST_PEOPLE:
        raise IncentivaError(
            f"{name} adds up to {amounts.sum():.3g} people, and the limit is {_MOST_PEOPLE:g}"
        )
    return amounts


def _clusters(layout: TableLayout, name: str) -> Ints:
    problems = Problems(layout.source.table)
    by_row = group_numbers(layout.source.table_with(name), name, problems)
    clusters = by_row[layout.rows.max(axis=1)]
    differs = (layout.rows >= 0) & (by_row[layout.rows] != clusters[:, None])
    problems.add(layout.rows[differs], f"{name} differs between the rows of one choice")
    problems.raise_if_any()
    return clusters
