"""A table's columns, with some worked out from the others."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import PADDING, plain
from incentiva.fitting.formulas import asks_about_blanks, names_in, parsed, unworkable
from incentiva.io.tables import Table, read_features, table_features
from incentiva.io.tables.cells import Cells, cells_from
from incentiva.io.tables.memory import IN_MEMORY, InMemory, checked_columns, named_columns
from incentiva.io.tables.numerals import MISSING
from incentiva.io.tables.reading import require_rows
from incentiva.io.tables.table import Sheet

# Among labels, "none" is usually one of them.
_BLANK_TEXTS = [text for text in MISSING if text != "none"]


class Source:
    """A formula sees those before it, and is worked out when it is first needed."""

    def __init__(self, table: Table, derive: Mapping[str, str], dates: str | None = None) -> None:
        self.table, self.dates = table, dates
        self._formulas = [(plain(name), formula) for name, formula in derive.items()]
        self._spellings = {plain(name): name for name in (*derive, *table.columns)}
        self._derived: dict[int, Floats] = {}

    def __contains__(self, name: str) -> bool:
        return self._formula_of(name) is not None or name in self.table

    @property
    def headers(self) -> list[str]:
        return list(self._spellings.values())

    def header(self, name: str) -> str:
        """As the table or the formula spells it."""
        return self._spellings.get(plain(name), name)

    def is_derived(self, name: str) -> bool:
        return self._formula_of(name) is not None

    @property
    def row_numbers(self) -> Ints:
        """As a spreadsheet has them."""
        return self.table._sheet.rows[self.table.kept].astype(np.int64)

    def numbers(self, name: str, before: int | None = None) -> Floats:
        """NaN where a cell is blank. Only the formulas `before` that one count."""
        place = self._formula_of(name, before)
        if place is None:
            return self.table.numbers(name, blank_ok=True)
        if place not in self._derived:
            numbers = self._evaluate(self._formulas[place][1], place).to_numpy()
            self._derived[place] = np.where(np.isfinite(numbers), numbers, np.nan)
        return self._derived[place]

    def table_with(self, names: str) -> Table:
        """For columns that are read as text, with commas between them: a formula comes before the table's own."""
        table = self.table
        for name in filter(self.is_derived, map(str.strip, names.split(","))):
            table = table.with_numbers(name, self.numbers(name))
        return table

    def features(self, names: Sequence[str]) -> list[Column]:
        written = [name for name in names if self._formula_of(name) is None]
        columns = dict(zip(written, self._written(written))) if written else {}
        return [columns[name] if name in columns else Column(self.numbers(name)) for name in names]

    def meets(self, condition: str) -> np.ndarray:
        """It sees the table's own columns as they were written, and those that formulas add."""
        truths = self._evaluate(condition, None).fill_null(0).to_numpy()
        if not np.isin(truths, (0, 1)).all():
            raise unworkable(
                condition, "it gives numbers, and not yes or no. Compare it with something, as in x > 0"
            )
        return truths == 1

    def _written(self, names: Sequence[str]) -> tuple[Column, ...]:
        return table_features(self.table, names, dates=self.dates)

    def _formula_of(self, name: str, before: int | None = None) -> int | None:
        places = [place for place, (own, _) in enumerate(self._formulas[:before]) if own == plain(name)]
        return places[-1] if places else None

    def _evaluate(self, formula: str, before: int | None) -> pl.Series:
        expression, frame = parsed(formula), pl.DataFrame({" rows": np.arange(len(self.table))})
        for name in names_in(formula):
            seen = 0 if before is None and name in self.table else before
            if self._formula_of(name, seen) is None and not self.table.is_numeric(name):
                column = self.table.text(name)
            else:
                column = pl.Series(self.numbers(name, seen), nan_to_null=True)
            frame = frame.with_columns(column.alias(name))

        def result(cells: pl.DataFrame) -> pl.Series:
            return cells.with_columns(expression.cast(pl.Float64).alias(" result"))[" result"]

        try:
            if not asks_about_blanks(formula):
                return result(frame)
            # Blank text is null. Where that leaves the answer open, as in g <> 'a', it is text like any other.
            text = pl.col(pl.String)
            with_nulls = frame.with_columns(pl.when(~text.str.to_lowercase().is_in(_BLANK_TEXTS)).then(text))
            return result(with_nulls).fill_null(result(frame))
        except pl.exceptions.PolarsError as error:
            raise unworkable(formula, error) from None


class MemorySource(Source):
    """Turning cells into text is what takes time, so only the columns `as_text` are. Features need none."""

    def __init__(
        self,
        data: InMemory,
        as_text: Iterable[str],
        derive: Mapping[str, str],
        dates: str | None,
        decimal: str | None,
    ) -> None:
        if not (found := named_columns(data)):
            raise IncentivaError(f"{IN_MEMORY} is empty")
        wanted = set(map(plain, [*as_text, *(name for each in derive.values() for name in names_in(each))]))
        kept = dict(checked_columns(IN_MEMORY, [found[0], *(c for c in found[1:] if plain(c[0]) in wanted)]))
        size = len(kept[found[0][0]])
        unread = Cells(pl.repeat("", size, eager=True))
        cells = [cells_from(kept[name]).trimmed() if plain(name) in wanted else unread for name, _ in found]
        sheet = Sheet(IN_MEMORY, [name.strip(PADDING) for name, _ in found], cells, np.arange(size) + 1)
        require_rows(sheet)
        super().__init__(Table(sheet, decimal), derive, dates)
        self._data, self._decimal = data, decimal

    def _written(self, names: Sequence[str]) -> tuple[Column, ...]:
        size, columns = read_features(self._data, names, dates=self.dates, decimal=self._decimal)
        if size != len(self.table):
            raise IncentivaError(
                f"{names[0]} has {size:,} cells, but {self.table.columns[0]} has {len(self.table):,}"
            )
        return columns
