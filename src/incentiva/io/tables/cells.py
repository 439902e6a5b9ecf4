"""One column of cells, whatever it was read from."""

import datetime
import numbers
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np
import polars as pl

from incentiva.core.names import PADDING

Column = Collection[object] | pl.Series

# A spreadsheet runs such text as a formula, so in a CSV it gets one more apostrophe in front.
FORMULA_START = r"'*[=+\-@\t\r]"
NOT_CALCULATED = "#UNCALCULATED!"  # put in the place of a formula that has no result
EXCEL_ERROR = (
    r"^#(N/A|NV|(UNCALCULATED|DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|PYTHON|ERROR"
    r"|WERT|BEZUG|ZAHL|VALEUR|NOMBRE)!|(NAME|NOM)\?|GETTING_DATA|####+)$"
)


@dataclass(frozen=True)
class Cells:
    text: pl.Series  # "" where blank
    stored: pl.Series | None = None  # the cells that came as numbers, not as text; null elsewhere
    label_codes: Mapping[str, str] = field(default_factory=dict)  # the code behind each of Stata's labels

    def take(self, indices: np.ndarray) -> "Cells":
        stored = None if self.stored is None else self.stored.gather(indices)
        return replace(self, text=self.text.gather(indices), stored=stored)

    def trimmed(self) -> "Cells":
        return replace(self, text=self.text.str.strip_chars(PADDING))


def cells_from(values: Column) -> Cells:
    """Cells from a list, an array, or a Polars or pandas series."""
    if not isinstance(values, pl.Series):
        if isinstance(dtype := getattr(values, "dtype", None), np.dtype) and dtype.kind in "iuf":
            values = pl.Series(np.asarray(values))
        elif type(values) is np.ndarray and values.dtype.kind == "b":
            values = pl.Series(values)
        elif type(values) is np.ndarray and values.dtype.kind == "M":
            return Cells(_datetime_text(values))
        else:
            values = (
                values.tolist() if type(values) is np.ndarray and values.dtype.kind in "UTO" else list(values)
            )
            if set(map(type, values)) in ({str}, {float}, {bool}, {datetime.date}):
                values = pl.Series(values)
    if isinstance(values, pl.Series):
        if values.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Date):
            return Cells(values.cast(pl.String).fill_null(""))
        if values.dtype == pl.Boolean:
            return Cells(values.cast(pl.String).str.to_uppercase().fill_null(""))
        if values.dtype.is_numeric():
            text = values.cast(pl.String)
            if values.dtype.is_float():
                text = text.str.strip_suffix(".0").replace("NaN", "")
            return Cells(text.fill_null(""), values.cast(pl.Float64).fill_nan(None))
        values = values.to_list()
    text = pl.Series([cell_text(value) for value in values], dtype=pl.String)
    numeric = {kind: is_number(kind) for kind in set(map(type, values))}
    if not any(numeric.values()):
        return Cells(text)
    was_text = pl.Series([not numeric[type(value)] for value in values])
    return Cells(text, text.cast(pl.Float64, strict=False).set(was_text, None))


def _datetime_text(moments: np.ndarray) -> pl.Series:
    distinct, places = np.unique(moments.view(np.int64), return_inverse=True)
    return pl.Series(distinct.view(moments.dtype).astype(str).tolist(), dtype=pl.String).gather(places)


def cell_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    kind = type(value).__name__  # by name, so that neither pandas nor calamine need be imported
    if value is None or kind in ("NAType", "NaTType"):
        return ""
    if kind == "CellError":
        code = getattr(value, "value", "")
        return code if code.startswith("#") else "#ERROR!"
    if isinstance(value, Decimal):
        return "" if value.is_nan() else format(value, "f")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def is_number(kind: type) -> bool:
    return issubclass(kind, numbers.Real | Decimal) and kind is not bool


def as_typed(singles: pl.Series) -> pl.Series:
    """Single-precision numbers as the decimals that they stand for: 0.1, and not 0.10000000149."""
    decimals = singles.cast(pl.Float32).cast(pl.String).cast(pl.Float64)
    return singles.cast(pl.Float64).zip_with(singles == singles.floor(), decimals)
