"""Turn numbers as people write them into floats, and never guess between 1,234 and 1.234."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from incentiva.io.tables.cells import EXCEL_ERROR, Cells

MISSING = ["", "na", "n/a", "nan", "null", "none", "<na>"]
_TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
# Not the cent sign: 50¢ is not 50.
_CURRENCY = r"(?:(?:us|[acr])?[\p{Sc}&&[^¢]]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|kr|zł)"
SIMPLE = r"^-?(?:[0-9]+(?:\.(?:[0-9]{1,2}|[0-9]{4,}))?|0\.[0-9]{3})$"
INFINITY = r"^(?i:[-+]?inf(inity)?)$"
# A quick test that every number, truth value and mark for a missing one passes, and few names do.
COULD_BE_NUMBER = rf"^(?i:(?:\P{{L}}|e|{_CURRENCY})*|{'|'.join([*_TRUTH, *MISSING])})$"
_THOUSANDS_OR_DECIMAL = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}(e-2)?$"


def _pattern(decimal: str, group: str) -> str:
    western = rf"[1-9][0-9]{{0,2}}(?:[{group} ][0-9]{{3}})+"
    indian = rf"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}"
    whole = f"(?:[0-9]+|{western}|{indian})" if group == "," else f"(?:[0-9]+|{western})"
    return rf"^[-+]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[-+]?[0-9]+)?$"


def _bare(text: pl.Series) -> pl.Series:
    """Only the sign, digits, marks and exponent of each number."""
    bare = text.str.to_lowercase()
    dressed = bare.str.contains(r"[^0-9.,e+-]|-$").arg_true()
    if dressed.is_empty():
        return bare
    undressed = (
        bare.gather(dressed)
        .replace(_TRUTH)
        .str.replace_many(list("０１２３４５６７８９．，－％"), list("0123456789.,-%"))
        .str.replace_all(r"[\s'’]", " ")
        .str.replace("[−–]", "-")
        .str.replace(rf"^([-+(]?) *{_CURRENCY} *| *{_CURRENCY}(\)?)$", "${1}${2}")
        .str.replace(r"^\( *([0-9.,][^()]*?) *\)$", "-${1}")
        .str.replace(r"^([0-9][0-9., ]*)-$", "-${1}")
        .str.replace(r"^([-+]) +", "${1}")
        .str.replace(r" *%$", "e-2")
    )
    return bare.scatter(dressed, undressed)


def _read(bare: pl.Series, decimal: str, group: str) -> np.ndarray:
    """The values if `decimal` is the decimal mark, and NaN where that makes no sense."""
    valid = bare.str.contains(_pattern(decimal, group)).to_numpy()
    values = np.full(len(bare), np.nan)
    digits = bare.filter(valid).str.replace_many([group, " ", decimal], ["", "", "."])
    values[valid] = digits.cast(pl.Float64, strict=False).to_numpy()
    return values


def look_like_values(text: pl.Series) -> np.ndarray:
    """Which cells hold a number, a truth value or a mark for a missing one, and so are not names."""
    bare = _bare(text)
    numeric = bare.str.contains(_pattern(".", ",")) | bare.str.contains(_pattern(",", "."))
    return (numeric | bare.is_in(MISSING[1:])).to_numpy()


@dataclass(frozen=True)
class Evidence:
    """What the numbers that can be read in only one way show about the others."""

    decimal_point: bool = False
    decimal_comma: bool = False
    thousands_point: bool = False

    def __or__(self, other: "Evidence") -> "Evidence":
        return Evidence(*(a or b for a, b in zip(vars(self).values(), vars(other).values())))


class Numerals:
    """A column read both ways: with a decimal point and with a decimal comma."""

    def __init__(self, cells: Cells) -> None:
        self.text = cells.text
        stored = np.full(len(self.text), np.nan) if cells.stored is None else cells.stored.to_numpy()
        self.with_point, self.with_comma = stored.copy(), stored.copy()
        # Most cells are plain digits with at most a decimal point, and need none of the work below.
        simple = self.text.str.contains(SIMPLE).to_numpy() & np.isnan(stored)
        digits = self.text.filter(simple)
        self.with_point[simple] = values = digits.cast(pl.Float64).to_numpy()
        self.with_comma[simple] = np.where(digits.str.contains(".", literal=True).to_numpy(), np.nan, values)
        self._written = np.flatnonzero(np.isnan(self.with_point))
        self._bare = _bare(self.text.gather(self._written))
        self.with_point[self._written] = _read(self._bare, ".", ",")
        self.with_comma[self._written] = _read(self._bare, ",", ".")
        self.blank = self._where(self._bare.is_in(MISSING))
        self.readable = ~(np.isnan(self.with_point) & np.isnan(self.with_comma))
        self.has_point = self._where(self._bare.str.contains(".", literal=True))
        self.two_ways = self._where(self._bare.str.contains(_THOUSANDS_OR_DECIMAL))
        # A lone currency sign is no blank.
        self.blank &= ~((self.text != "").to_numpy() & self._where(self._bare == ""))

    def _where(self, among_written: pl.Series) -> np.ndarray:
        mask = np.zeros(len(self.text), bool)
        mask[self._written] = among_written.to_numpy()
        return mask

    @cached_property
    def is_numeric(self) -> bool:
        # Failed formulas and infinities belong to numeric columns, where reading them then fails aloud.
        failed = self.text.str.contains(f"{EXCEL_ERROR}|{INFINITY}").to_numpy()
        return bool(self.readable.any() and (self.readable | self.blank | failed).all())

    @cached_property
    def evidence(self) -> Evidence:
        only_point = self.readable & np.isnan(self.with_comma)
        only_comma = self.readable & np.isnan(self.with_point)
        return Evidence(only_point.any(), only_comma.any(), (only_comma & self.has_point).any())

    def values(self, decimal: str | None) -> np.ndarray:
        """With this decimal mark. Without one, with whichever fits, and a point if both do."""
        if decimal:
            return self.with_point if decimal == "." else self.with_comma
        return np.where(np.isnan(self.with_point), self.with_comma, self.with_point)

    def currencies(self) -> pl.Series:
        """Each cell's currency sign, or null."""
        signs = pl.repeat(None, len(self.text), dtype=pl.String, eager=True)
        return signs.scatter(self._written, self.text.gather(self._written).str.extract(r"(\p{Sc})"))


class Notation:
    """How one file writes its numbers. Parts taken from a table share it, so they read as the whole does."""

    def __init__(self, columns: Sequence[Cells], decimal: str | None, point_is_usual: bool) -> None:
        self.columns, self.decimal, self._point_is_usual = columns, decimal, point_is_usual
        self._numerals: dict[int, Numerals] = {}

    def numerals(self, column: int) -> Numerals:
        if column not in self._numerals:
            self._numerals[column] = Numerals(self.columns[column])
        return self._numerals[column]

    def values(self, column: int) -> np.ndarray:
        """NaN wherever a cell is blank, is no number, or could be two numbers."""
        numerals = self.numerals(column)
        values = numerals.values(self.decimal)
        if self.decimal or not numerals.two_ways.any():
            return values
        seen = numerals.evidence
        if not (seen.decimal_point or seen.decimal_comma):
            seen = self._evidence
        elif not seen.decimal_point:
            seen = Evidence(False, True, self._evidence.thousands_point)
        if seen.decimal_point and not seen.decimal_comma:
            return values
        like_1_point_234 = numerals.two_ways & numerals.has_point
        if seen.decimal_comma and not seen.decimal_point:
            values = np.where(numerals.two_ways, numerals.with_comma, values)
            # Beside 0,5 it is as likely to have been pasted from elsewhere as to mean a thousand.
            unsettled = like_1_point_234 & (not seen.thousands_point)
        elif self._point_is_usual and not seen.decimal_comma:
            unsettled = numerals.two_ways & ~like_1_point_234
        else:
            unsettled = numerals.two_ways
        return np.where(unsettled, np.nan, values)

    @cached_property
    def _evidence(self) -> Evidence:
        seen = Evidence()
        for column, cells in enumerate(self.columns):
            if cells.text.str.contains(r"^[^a-z]*[.,][0-9]|^[0-9].*[.,][0-9]").any():
                numerals = self.numerals(column)
                # A stray 1,2 among remarks says nothing about the numbers.
                if 2 * numerals.readable.sum() > (~numerals.blank).sum():
                    seen |= numerals.evidence
        return seen

    def fault(self, column: int, index: int) -> str:
        """Why a cell has no value."""
        numerals = self.numerals(column)
        text = numerals.text[index]
        point, comma = numerals.with_point[index], numerals.with_comma[index]
        if numerals.blank[index]:
            return f"is {text!r}, but needs a number" if text else "is blank, but needs a number"
        if np.isinf(point) or np.isinf(comma):
            return f"is {text[:60]!r}, which is not a finite number"
        if not numerals.readable[index]:
            return f"is {text[:60]!r}, which is not a number"
        if self.decimal:
            return f"is {text!r}, which is not a number when the decimal mark is {self.decimal!r}"
        return (
            f"is {text!r}, which is {point:g} with decimal='.' but {comma:g} with decimal=','; "
            "say which (--decimal on the command line)"
        )
