"""Split a column into the numbers and dates that it stores, and its distinct texts."""

import datetime
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple, SupportsFloat, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from incentiva.core.columns import Codes
from incentiva.core.contracts import Floats
from incentiva.io.tables.cells import Cells, Column, cell_text, is_number
from incentiva.io.tables.dates import days_of, days_of_array
from incentiva.io.tables.meanings import Texts
from incentiva.io.tables.numerals import SIMPLE

Key = TypeVar("Key", bound=Hashable)

_FEW_ROWS = 2_000  # up to here a dict is quicker than a call to Polars
_PLAIN_NUMBERS = {float, int, bool, type(None)}


class Split(NamedTuple):
    stored: Floats  # NaN for a text or a blank
    is_date: NDArray[np.bool_] | bool = False  # which of `stored` are days
    codes: Codes | None = None  # places in `texts`, or -1
    texts: Texts = ()

    def take(self, rows: NDArray[np.intp]) -> "Split":
        is_date = self.is_date if isinstance(self.is_date, bool) else self.is_date[rows]
        return Split(self.stored[rows], is_date, None if self.codes is None else self.codes[rows], self.texts)


def numbered(values: Collection[Key]) -> tuple[list[Key], Codes]:
    """The distinct values, and each value's place among them."""
    distinct = list(dict.fromkeys(values))
    if len(distinct) == len(values):
        return distinct, np.arange(len(values), dtype=np.int32)
    places = dict(zip(distinct, range(len(distinct))))
    return distinct, np.fromiter(map(places.__getitem__, values), np.int32, len(values))


def split_cells(cells: Cells, decimal: str | None) -> Split:
    stored = np.full(len(cells.text), np.nan) if cells.stored is None else cells.stored.to_numpy().copy()
    if decimal != ",":
        simple = cells.text.str.contains(SIMPLE).to_numpy() & np.isnan(stored)
        stored[simple] = cells.text.filter(simple).cast(pl.Float64).to_numpy()
    written = np.isnan(stored)
    codes = np.full(len(stored), -1, np.int32)
    texts, codes[written] = _numbered_text(cells.text.filter(written))
    return Split(stored, False, codes, texts)


def split_values(values: Column) -> Split:
    """Split a list, an array, or a Polars or pandas series, without turning its numbers into text."""
    if isinstance(values, pl.Series):
        return _split_polars(values)
    kind = getattr(getattr(values, "dtype", None), "kind", None)
    if kind is None:
        return _split_objects(values if isinstance(values, list) else list(values))
    if isinstance(values, np.ma.MaskedArray):
        return _split_objects([None if cell is np.ma.masked else cell for cell in values])
    if kind in "iufb":
        if to_numpy := getattr(values, "to_numpy", None):  # pandas, whose types may be nullable
            values = to_numpy(dtype=float, na_value=np.nan)
        return Split(np.array(values, float))
    if kind == "M":
        return Split(days_of_array(np.asarray(values, "datetime64[us]")), True)
    if kind == "m":
        return _split_objects(np.asarray(values, "timedelta64[us]").tolist())
    return _split_objects(np.asarray(values, None if kind in "UT" else object).tolist())


def _split_polars(values: pl.Series) -> Split:
    if values.dtype.is_numeric() or values.dtype == pl.Boolean:
        return Split(values.cast(pl.Float64).to_numpy(writable=True))
    if values.dtype in (pl.Date, pl.Datetime):
        return Split(days_of_array(values.to_numpy()), True)
    if len(values) <= _FEW_ROWS or values.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return _split_objects(values.to_list())
    texts, codes = _numbered_text(values.cast(pl.String).fill_null(""))
    return Split(np.full(len(values), np.nan), False, codes, texts)


def _numbered_text(text: pl.Series) -> tuple[Texts, Codes]:
    if len(text) <= _FEW_ROWS:
        return numbered(text.to_list())
    distinct = text.unique(maintain_order=True)
    places = np.arange(len(distinct), dtype=np.int32)
    if len(distinct) == len(text):
        return distinct, places
    codes = text.replace_strict(distinct, pl.Series(places)).to_numpy()
    return (distinct.to_list() if len(distinct) <= _FEW_ROWS else distinct), codes


def _split_objects(values: Sequence[object]) -> Split:
    try:
        if type(values[0]) in _PLAIN_NUMBERS and set(map(type, values)) <= _PLAIN_NUMBERS:
            return Split(np.array(values, float))
    except OverflowError:
        pass  # an int that no float holds, which is refused below by its row
    try:
        distinct, codes = numbered(values)
    except TypeError:  # a cell that cannot be hashed, such as a list
        distinct, codes = list(values), np.arange(len(values), dtype=np.int32)
    if set(map(type, distinct)) == {str}:
        return Split(np.full(len(values), np.nan), False, codes, cast(list[str], distinct))
    stored, is_date = np.full(len(distinct), np.nan), np.zeros(len(distinct), bool)
    places = np.full(len(distinct), -1, np.int32)
    texts: dict[str, int] = {}
    for place, value in enumerate(distinct):
        if isinstance(value, datetime.date | np.datetime64):
            if value == value:  # not NaT
                stored[place], is_date[place] = days_of(value), True
        elif isinstance(value, float):
            stored[place] = value
        elif not isinstance(value, str | np.timedelta64) and is_number(type(value)):
            stored[place] = _number(cast(SupportsFloat, value))
        else:
            places[place] = texts.setdefault(str(cell_text(value)), len(texts))
    return Split(stored[codes], is_date[codes], places[codes] if texts else None, list(texts))


def _number(value: SupportsFloat) -> float:
    try:
        return float(value)
    except OverflowError:
        return np.inf
