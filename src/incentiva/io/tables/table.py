"""A table that has been read: its columns as text, numbers or codes, and where each row came from."""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from incentiva.core.errors import IncentivaError
from incentiva.core.names import plain, suggestion
from incentiva.io.tables.cells import EXCEL_ERROR, NOT_CALCULATED, Cells, cells_from
from incentiva.io.tables.numerals import Notation
from incentiva.io.tables.problems import Problems, as_indices

_NAMES_SHOWN = 40
_VALUES_SHOWN = 5

_TRUTHS = {"true": "yes", "y": "yes", "false": "no", "n": "no"}


@dataclass(frozen=True)
class Sheet:
    """What every kind of source is read into."""

    name: str
    headers: list[str]
    columns: list[Cells]
    rows: np.ndarray  # as a spreadsheet numbers them
    lines: np.ndarray | None = None  # as a text editor does
    point_is_usual: bool = True

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, index: int) -> str:
        row = self.rows[index]
        line = row if self.lines is None else self.lines[index]
        return f"{self.name}, row {row}" + (f" (line {line})" if line != row else "")


class Table:
    """Made by `read_table`. Column names match whatever their case, and with spaces, - or _."""

    def __init__(self, sheet: Sheet, decimal: str | None = None) -> None:
        self.name = sheet.name
        self.columns = list(sheet.headers)
        self._sheet = sheet
        self.kept = np.arange(len(sheet))
        self.notation = Notation(sheet.columns, decimal, sheet.point_is_usual)
        self._positions: dict[str, list[int]] = {}
        for position, header in enumerate(sheet.headers):
            self._positions.setdefault(plain(header), []).append(position)

    def __len__(self) -> int:
        return len(self.kept)

    def __contains__(self, column: str) -> bool:
        return plain(column) in self._positions

    def __repr__(self) -> str:
        return f"<Table {self.name}: {len(self):,} rows of {listed(self.columns)}>"

    def place(self, index: int) -> str:
        return self._sheet.place(self.kept[index])

    def take(self, mask_or_indices: ArrayLike) -> "Table":
        """Some of the rows, which keep their places."""
        part = copy.copy(self)
        part.kept = self.kept[as_indices(mask_or_indices, len(self))]
        return part

    def with_numbers(self, column: str, numbers: np.ndarray) -> "Table":
        """With one more column, in the place of any that has its name."""
        sheet, cells = self._sheet, np.full(len(self._sheet), np.nan)
        cells[self.kept] = numbers
        others = [place for place, header in enumerate(sheet.headers) if plain(header) != plain(column)]
        headers, columns = [sheet.headers[i] for i in others], [sheet.columns[i] for i in others]
        sheet = replace(sheet, headers=[*headers, column], columns=[*columns, cells_from(cells)])
        return Table(sheet).take(self.kept)

    def label_codes(self, column: str) -> Mapping[str, str]:
        """The code behind each label, in a file that stores both."""
        return self._sheet.columns[self.position(column)].label_codes

    def require(self, columns: Sequence[str]) -> None:
        """Fail unless each of these columns is there exactly once."""
        if missing := [column for column in columns if column not in self]:
            wanted = set(map(plain, columns))
            spare = [header for header in self.columns if plain(header) not in wanted]
            described = " and ".join(f"no column {column!r}{_guess(column, spare)}" for column in missing)
            raise IncentivaError(f"{self.name} has {described}. Its columns are {listed(self.columns)}")
        for column in columns:
            if len(positions := self._positions[plain(column)]) > 1:
                twins = listed([self._sheet.headers[position] for position in positions])
                raise IncentivaError(
                    f"{self.name} has {len(positions)} columns named {column!r} ({twins}); "
                    "rename or remove all but one"
                )

    def text(self, column: str, *, problems: Problems | None = None) -> pl.Series:
        """The cells as typed and trimmed, with "" for a blank."""
        header, text, failed = self._text(column)
        self._report(problems, failed, lambda i: excel_error(header, text[i]))
        return text

    def is_numeric(self, column: str) -> bool:
        """Whether the column, in the whole source, has numbers and otherwise only blanks."""
        return self.notation.numerals(self.position(column)).is_numeric

    def numbers(self, column: str, *, blank_ok: bool = False, problems: Problems | None = None) -> np.ndarray:
        """Finite floats. NaN stands for an allowed blank, or for a cell that was added to `problems`."""
        header, text, failed = self._text(column)
        position = self.position(column)
        numerals = self.notation.numerals(position)
        values = self.notation.values(position)[self.kept]
        bad = ~np.isfinite(values) & ~(numerals.blank[self.kept] & blank_ok)
        signs = numerals.currencies().gather(self.kept)
        usual = signs.drop_nulls().first()
        foreign = (signs != (usual or "")).fill_null(False).to_numpy() & ~bad

        def fault(index: int) -> str:
            if failed[index]:
                return excel_error(header, text[index])
            if foreign[index]:
                return f"{header} is {text[index]!r}, but earlier rows are in {usual!s}"
            return f"{header} {self.notation.fault(position, int(self.kept[index]))}"

        self._report(problems, bad | foreign, fault, lambda row: self._number_remedy(position, row))
        values[bad | foreign] = np.nan
        return values

    def codes(
        self, column: str, known: Sequence[str], *, blank_ok: bool = False, problems: Problems | None = None
    ) -> np.ndarray:
        """Indices into `known`. -1 stands for an allowed blank, or a cell that was added to `problems`."""
        header, text, failed = self._text(column)
        names = list(known)
        codes = _look_up(text, pl.Series(names, dtype=pl.String), np.arange(len(names)))
        blank = (text == "").to_numpy()
        codes[blank] = -1
        if (inexact := (codes < 0) & ~blank).any():
            by_spelling: dict[str, int] = {}
            for code, spelling in enumerate(map(plain, names)):
                # Names that differ only in spelling must be typed exactly.
                by_spelling[spelling] = -1 if spelling in by_spelling else code
            typed = text.filter(inexact)
            distinct = typed.unique()
            by_meaning: dict[str, int] = {}
            for code, name in enumerate(names):
                by_meaning[_meaning(name)] = -1 if _meaning(name) in by_meaning else code
            # True is also how a program writes 1.
            by_meaning = {"yes": by_meaning.get("1", -1), "no": by_meaning.get("0", -1)} | by_meaning
            labels = self.label_codes(column)
            found = np.array(
                [
                    by_spelling.get(plain(value), by_meaning.get(labels.get(value) or _meaning(value), -1))
                    for value in distinct
                ]
            )
            codes[inexact] = _look_up(typed, distinct, found)

        def fault(index: int) -> str:
            if failed[index]:
                return excel_error(header, text[index])
            if blank[index]:
                return f"{header} is blank"
            # Among thousands of ids the nearest is slow to find, and is somebody else's.
            hint = suggestion(text[index], names) if len(names) <= _NAMES_SHOWN else ""
            return f"unknown {header} {text[index][:60]!r}{hint}"

        bad = (codes < 0) & ~(blank & blank_ok)

        def remedy(index: int) -> str:
            if failed[index] or blank[index] or len(names) > _NAMES_SHOWN:
                return ""
            unknown = listed(text.filter(bad).unique(maintain_order=True).to_list(), _VALUES_SHOWN)
            return f"replace {unknown} with known names, or use another column"

        self._report(problems, bad, fault, remedy)
        return codes

    def positions(self, columns: Sequence[str]) -> list[int]:
        """Where these are in `columns`. Fails as `require` does."""
        self.require(columns)
        return [self._positions[plain(column)][0] for column in columns]

    def position(self, column: str) -> int:
        return self.positions([column])[0]

    def _text(self, column: str) -> tuple[str, pl.Series, np.ndarray]:
        """A column's header, its text, and which of its cells are failed formulas."""
        position = self.position(column)
        header = self._sheet.headers[position]
        text = self._sheet.columns[position].text.gather(self.kept).alias(header)
        return header, text, text.str.contains(EXCEL_ERROR).to_numpy()

    def _number_remedy(self, position: int, index: int) -> str:
        """For a column with many cells like this one. Other faults come with a remedy of their own."""
        numerals, row = self.notation.numerals(position), int(self.kept[index])
        if numerals.blank[row]:
            return "fill in the numbers, or remove those rows"
        if numerals.readable[row] or re.match(EXCEL_ERROR, numerals.text[row]):
            return ""
        return "write plain numbers, without words or units, or use another column"

    def _report(
        self,
        problems: Problems | None,
        bad: np.ndarray,
        fault: Callable[[int], str],
        remedy: Callable[[int], str] | None = None,
    ) -> None:
        collector = Problems(self) if problems is None else problems
        collector.add(bad, fault, remedy(int(bad.argmax())) if remedy and bad.any() else "")
        if problems is None:
            collector.raise_if_any()


def _meaning(name: str) -> str:
    """The same for 1 and 1.0, and for True and yes."""
    name = name.strip().casefold()
    return _TRUTHS.get(name) or re.sub(r"^(-?[0-9]+)[.,]0+$", r"\1", name)


def _look_up(text: pl.Series, names: pl.Series, codes: np.ndarray) -> np.ndarray:
    book = pl.DataFrame({"name": names, "code": codes}).unique("name", keep="first")
    found = text.to_frame("name").join(book, on="name", how="left", maintain_order="left")
    return found["code"].fill_null(-1).to_numpy().astype(np.int64)


def excel_error(header: str, text: str) -> str:
    if text == NOT_CALCULATED:
        return (
            f"{header} is a formula that was never calculated; open the workbook in Excel or LibreOffice, "
            "recalculate and save it, or write values in place of formulas"
        )
    return f"{header} holds the Excel error {text}; correct the cell and save again"


def _guess(column: str, headers: list[str]) -> str:
    hint = suggestion(column, headers)
    return f" ({hint[2:]})" if hint.startswith("; did you mean") else ""


def listed(names: list[str], shown: int = _NAMES_SHOWN) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(repr(name[:60]) for name in names[:shown]) + more
