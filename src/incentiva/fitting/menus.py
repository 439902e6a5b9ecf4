"""Read the people of a table, with their menus and features: for a fit, and later for the lists that it scores."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from incentiva.choice.data import People, check_batch_size
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints
from incentiva.core.validation import MAX_FEATURE
from incentiva.fitting.layouts import Long, TableLayout
from incentiva.io.tables import Problems

_BLANK_REMEDY = "fill in the numbers, or mark options that were not on the menu with --available"


class Schema(NamedTuple):
    """How a fit's table was read. `is_long` is None where that was not stored."""

    options: Mapping[str, str]
    is_long: bool | None = None
    #: Several columns have commas between them.
    person: str = "person"
    option: str = "option"
    available: str | None = None
    derive: Mapping[str, str] = {}
    dates: str | None = None
    #: The column that says when each offer was made.
    period: str | None = None


class Menus(NamedTuple):
    #: Without their array of features, which can be large.
    people: People
    #: people × options, for each feature of the options.
    of_options: dict[int, Floats]
    #: Each person's first row of the table.
    rows: Ints

    def take(self, rows: slice) -> People:
        people = self.people.take(rows)
        if not self.of_options:
            return people
        features = people.by_option()
        for feature, cells in self.of_options.items():
            features[:, :, feature] = cells[rows]
        return people._replace(features=features)


def read_menus(
    layout: TableLayout,
    names: Sequence[str],
    available: str | None,
    cost: int,
    problems: Problems,
    *,
    personal: Collection[int] = (),
    blank_hint: str | None = None,
) -> Menus:
    """Features of the options must be numbers.

    Args:
        personal: The features that must be the same on all of a person's options.
        blank_hint: Refuses blanks in a person's features too, with these words added.
    """
    mask, everyone = layout.rows >= 0, np.arange(len(layout.rows))
    if available:
        mask &= np.nan_to_num(layout.values(available, 1.0, True, may_lack=True)) != 0
    first = mask.argmax(axis=1)
    rows = layout.rows[everyone, first]
    problems.add(layout.rows[~mask.any(axis=1)].max(axis=1), "no option is available")
    single = [name for place, name in enumerate(names) if place != cost and not layout.names_options(name)]
    read, columns, of_options = dict(zip(single, layout.source.features(single))), [], {}
    for place, name in enumerate(names):
        column = read.get(name)
        if column and isinstance(layout, Long):
            differs = layout.rows[mask & _differs(column, layout.rows, rows)]
            if len(differs) and (place in personal or column.codes is not None or column.is_date):
                why = "it did not in the fit" if place in personal else "features of options must be numbers"
                problems.add(differs, f"{name} differs between this person's rows, but {why}")
            column = (
                None if len(differs) and column.codes is None and not column.is_date else column.take(rows)
            )
        if column is None:
            cells = np.where(mask, layout.values(name, 0.0, place == cost), 0.0)
            problems.add(np.unique(layout.rows[np.isnan(cells)]), f"{name} is blank", _BLANK_REMEDY)
            problems.add(np.unique(layout.rows[np.abs(cells) > MAX_FEATURE]), f"{name} must be below 1e30")
            column, of_options[place] = Column(cells[everyone, first]), cells
            if place in personal:
                differs = np.unique(layout.rows[mask & (cells != column.numbers[:, None])])
                problems.add(differs, f"{name} differs between this person's options, but did not in the fit")
        elif blank_hint is not None:
            problems.add(rows[are_blank(column)], f"{name} is blank{blank_hint}")
        columns.append(column)
    check_batch_size(len(mask), mask.shape[1], len(of_options))
    return Menus(People(np.zeros((*mask.shape, 0)), mask, tuple(columns)), of_options, rows)


def are_blank(column: Column) -> np.ndarray:
    return np.isnan(column.numbers) & (True if column.codes is None else column.codes < 0)


def _differs(column: Column, rows: Ints, firsts: Ints) -> np.ndarray:
    numbers = np.nan_to_num(column.numbers, nan=np.inf)
    differs = numbers[rows] != numbers[firsts, None]
    return differs if column.codes is None else differs | (column.codes[rows] != column.codes[firsts, None])
