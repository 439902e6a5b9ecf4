"""Read people's features: columns in which each cell is a number, a date, a label or blank."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from incentiva.core.columns import Codes, Column
from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.names import PADDING, one_of
from incentiva.io.tables import meanings as kinds
from incentiva.io.tables.cells import Cells
from incentiva.io.tables.dates import DATE_ORDERS, are_placeholders, date_text, read_dates
from incentiva.io.tables.distinct import Split, numbered, split_cells, split_values
from incentiva.io.tables.meanings import Meanings, Texts, as_series, meanings_of
from incentiva.io.tables.memory import IN_MEMORY, InMemory, checked_columns, named_columns
from incentiva.io.tables.numerals import Notation
from incentiva.io.tables.problems import Problems
from incentiva.io.tables.reading import TableSource, check_options, read_table, require_rows
from incentiva.io.tables.table import Sheet, Table, excel_error

LARGEST = 1e30  # squares and their sums stay far from overflow

Mask = NDArray[np.bool_]


def table_features(
    table: Table, names: Sequence[str], *, dates: str | None = None, problems: Problems | None = None
) -> tuple[Column, ...]:
    """The named columns. `dates` is "day-first" or "month-first". A cell added to `problems` is blank."""
    collector = Problems(table) if problems is None else problems
    reader = _Reader(table.notation.decimal, dates, collector, lambda: table.notation)
    columns = []
    for position in table.positions(names):
        split = split_cells(table.notation.columns[position], reader.decimal).take(table.kept)
        columns.append(reader.column(table.columns[position], split, position, table.kept))
    if problems is None:
        collector.raise_if_any()
    return tuple(columns)


def read_features(
    source: TableSource,
    names: Sequence[str],
    *,
    dates: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> tuple[int, tuple[Column, ...]]:
    """The number of rows, and the named columns. The options are those of `read_table`, and `dates`."""
    names = [names] if isinstance(names, str) else names
    if isinstance(source, str | os.PathLike):
        table = read_table(source, names, decimal=decimal, sheet=sheet, encoding=encoding)
        return len(table), table_features(table, names, dates=dates)
    check_options(decimal, encoding)
    return _from_memory(source, names, dates, decimal)


def _from_memory(
    source: InMemory, names: Sequence[str], dates: str | None, decimal: str | None
) -> tuple[int, tuple[Column, ...]]:
    found = named_columns(source)
    if not found:
        raise IncentivaError(f"{IN_MEMORY} is empty")
    headers = [header.strip(PADDING) for header, _ in found]
    # A table without cells, to match names as any other does.
    positions = Table(Sheet(IN_MEMORY, headers, [], np.empty(0))).positions(names)
    named = checked_columns(IN_MEMORY, [found[position] for position in positions] or found[:1])
    count = len(named[0][1])
    rows = Sheet(IN_MEMORY, headers, [], np.arange(1, count + 1))
    require_rows(rows)
    splits = [split_values(values) for _, values in named[: len(names)]]

    def notation() -> Notation:
        return Notation([Cells(as_series(split.texts)).trimmed() for split in splits], decimal, True)

    problems = Problems(rows)
    reader = _Reader(decimal, dates, problems, notation)
    columns = tuple(
        reader.column(headers[position], split, place, None)
        for place, (position, split) in enumerate(zip(positions, splits))
    )
    problems.raise_if_any()
    return count, columns


class _Reader:
    """Reads columns of one source, and looks at its other cells only for those that could be read two ways."""

    def __init__(
        self, decimal: str | None, dates: str | None, problems: Problems, notation: Callable[[], Notation]
    ) -> None:
        self.decimal, self._problems, self._find_notation = decimal, problems, notation
        self._dates = None if dates is None else one_of("order of dates", dates, DATE_ORDERS)

    @cached_property
    def _notation(self) -> Notation:
        return self._find_notation()

    @cached_property
    def _orders_elsewhere(self) -> set[int]:
        orders = set()
        for cells in self._notation.columns:
            text = cells.text.filter(cells.text != "").unique()
            by_day, by_month = (~np.isnan(days) for days in read_dates(text))
            # A stray date among remarks or codes says nothing about the others.
            if 2 * (by_day | by_month).sum() >= len(text):
                only = {kinds.DAY_FIRST: by_day & ~by_month, kinds.MONTH_FIRST: by_month & ~by_day}
                orders |= {order for order, seen in only.items() if seen.any()}
        return orders

    def column(self, header: str, split: Split, position: int, rows: NDArray[np.intp] | None) -> Column:
        """`position` and `rows` locate the cells in the notation, which without `rows` has `split.texts`."""
        numbers, is_date, codes, texts = split
        column = Column(numbers)

        def shown(row: int) -> str:
            if codes is None or codes[row] < 0:
                return f"{numbers[row]:g}"
            return texts[int(codes[row])].strip(PADDING)[:60]

        def refuse(bad: Mask, fault: Callable[[int], str]) -> None:
            if bad.any():
                self._problems.add(bad, fault)
                numbers[bad] = np.nan

        if codes is not None and len(texts):
            meanings = meanings_of(texts, self.decimal)
            present = set(meanings["kind"].tobytes())
            kind = _spread(meanings["kind"], codes, kinds.BLANK)
            if max(present) >= kinds.NUMBER:
                np.copyto(numbers, meanings["value"][codes], where=codes >= 0)
            if kinds.FAILED in present:
                refuse(kind == kinds.FAILED, lambda row: excel_error(header, shown(row)))
            if kinds.TWO_NUMBERS in present:
                places, unsure = codes if rows is None else rows, kind == kinds.TWO_NUMBERS
                numbers[unsure] = self._notation.values(position)[places[unsure]]
                refuse(
                    unsure & np.isnan(numbers),
                    lambda row: f"{header} {self._notation.fault(position, int(places[row]))}",
                )
            if np.count_nonzero(meanings["currency"]):
                signs = _spread(meanings["currency"], codes, 0)
                usual = signs[(signs > 0).argmax()]
                refuse(
                    (signs > 0) & (signs != usual),
                    lambda row: f"{header} is {shown(row)!r}, but earlier rows are in {chr(usual)}",
                )
            if max(present) >= kinds.DATE:
                is_date = (kind >= kinds.DATE) | is_date
            if max(present) > kinds.DATE:
                bad, why = self._settle_dates(numbers, kind, meanings["month_first"][codes], present)
                refuse(bad, lambda row: f"{header} is {shown(row)!r}, which {why(row)}")
            if kinds.LABEL in present or kinds.PADDED_LABEL in present:
                column = Column(numbers, *_labels(texts, meanings, codes, present))
        refuse(
            np.abs(numbers) > LARGEST,
            lambda row: f"{header} is {shown(row)!r}, but a number must be finite and within ±{LARGEST:g}",
        )
        if is_date is not False:
            column = _dated(column, is_date)
        return column if rows is None else column.compacted()

    def _settle_dates(
        self, days: Floats, kind: NDArray[np.uint8], month_first: Floats, present: set[int]
    ) -> tuple[Mask, Callable[[int], str]]:
        """Put the day and the month in order. Returns the cells for which that fails, and why."""
        unsure = kind == kinds.TWO_DATES
        orders = present & {kinds.DAY_FIRST, kinds.MONTH_FIRST}
        if self._dates:
            orders = {kinds.DAY_FIRST if self._dates == "day-first" else kinds.MONTH_FIRST}
        elif not orders:
            orders = self._orders_elsewhere
        if len(orders) != 1:
            return (
                unsure,
                lambda row: (
                    f"is {date_text(days[row])} with dates='day-first' but {date_text(month_first[row])} with "
                    "dates='month-first'; say which (--dates on the command line)"
                ),
            )
        if kinds.MONTH_FIRST in orders:
            days[unsure] = month_first[unsure]
        contrary = kinds.DAY_FIRST if kinds.MONTH_FIRST in orders else kinds.MONTH_FIRST
        return kind == contrary, lambda row: f"is not a date with dates={self._dates!r}"


def _spread(by_text: np.ndarray, codes: Codes, otherwise: int) -> np.ndarray:
    """Each cell's entry, where a code of -1 finds `otherwise` at the end."""
    padded = np.empty(len(by_text) + 1, by_text.dtype)
    padded[:-1], padded[-1] = by_text, otherwise
    return padded.take(codes)


def _labels(texts: Texts, meanings: Meanings, codes: Codes, present: set[int]) -> tuple[Codes, list[str]]:
    words = texts if isinstance(texts, list) else as_series(texts).to_list()
    if present == {kinds.LABEL}:
        return codes, words
    chosen = np.flatnonzero((meanings["kind"] == kinds.LABEL) | (meanings["kind"] == kinds.PADDED_LABEL))
    labels, places = [words[place] for place in chosen.tolist()], np.full(len(words) + 1, -1, np.int32)
    if kinds.PADDED_LABEL in present:
        labels, places[chosen] = numbered([label.strip(PADDING) for label in labels])
    else:
        places[chosen] = np.arange(len(chosen))
    return places.take(codes), labels


def _dated(column: Column, is_date: Mask | bool) -> Column:
    """Mark a column that has dates, once those that stand for no date have become labels."""
    days = column.numbers
    if (fake := are_placeholders(days) & is_date).any():
        distinct, places = np.unique(np.floor(days[fake]), return_inverse=True)
        codes = np.full(len(days), -1, np.int32) if column.codes is None else column.codes.copy()
        codes[fake], days[fake] = len(column.labels) + places, np.nan
        column = Column(days, codes, [*column.labels, *map(date_text, distinct)])
    return Column(days, column.codes, column.labels, bool((~np.isnan(days) & is_date).any()))
