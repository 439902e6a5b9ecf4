"""Read a Stata file, with its value labels and dates."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from incentiva.core.errors import IncentivaError
from incentiva.io.tables.cells import Cells, as_typed, cell_text, cells_from
from incentiva.io.tables.formats import Format, damaged
from incentiva.io.tables.numerals import MISSING, look_like_values
from incentiva.io.tables.sizes import CELL_BYTES, check_unpacked

if TYPE_CHECKING:
    from pyreadstat import metadata_container as Description

Values = list[str | float | None]
Reader = Callable[..., tuple[dict[str, Values], "Description"]]

_TYPES = {"string": pl.String, "float": pl.Float64, "double": pl.Float64}
_TIME_FORMAT = re.compile(r"%-?(?:t([cCdwmqh])|(d))")
_EPOCH = pl.datetime(1960, 1, 1, time_unit="ms")
_MILLISECONDS = {"c": 1, "C": 1, "d": 86_400_000}
_PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}
_MEASURED_AT_ONCE = 1 << 27  # bytes of text


def read_stata(name: str, content: bytes, encoding: str | None, limit: int) -> list[tuple[str, Cells]]:
    import pyreadstat

    if content.startswith(b"<") and b"</stata_dta>" not in content[-512:]:
        raise damaged(name, Format.STATA, "its end is missing")
    read = partial(_read, content, encoding)
    try:
        _check_size(name, content, read, limit)
        columns, description = read()
        if encoding is None and _is_misread_utf_8(content, columns, description):
            columns, description = _read(content, "utf-8")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise IncentivaError(
                f"{name}: its text is not in the expected encoding ({error}); "
                "name the right one with encoding= (--encoding on the command line)"
            ) from None
        raise damaged(name, Format.STATA, error) from None
    return [(header, _cells(header, columns.pop(header), description)) for header in list(columns)]


def _read(content: bytes, encoding: str | None, **part: object) -> tuple[dict[str, Values], "Description"]:
    import pyreadstat

    read: Reader = pyreadstat.read_dta
    # The library knows only a few of the formats of dates.
    return read(
        io.BytesIO(content),
        output_format="dict",
        disable_datetime_conversion=True,
        encoding=encoding and codecs.lookup(encoding).name.replace("_", "-"),
        **part,
    )


def _is_misread_utf_8(content: bytes, columns: Mapping[str, Values], description: "Description") -> bool:
    """Files from before Stata 14 are taken for Windows-1252, but R and Python write UTF-8 into them."""
    if content.startswith(b"<") and b"<release>117<" not in content[:64]:
        return False
    texts = [
        columns[header] for header, kind in description.readstat_variable_types.items() if kind == "string"
    ]
    labels = [labels.values() for labels in description.value_labels.values()]
    words = " ".join(map(str, set(columns).union(*texts, *labels)))
    try:
        return words.encode("cp1252").decode() != words
    except UnicodeError:
        return False


def _check_size(name: str, content: bytes, read: Reader, limit: int) -> None:
    """Long texts are stored once, in a section of their own, and any number of rows may point at each."""
    _, description = read(metadataonly=True)
    rows = description.number_rows or 0
    size = rows * len(description.column_names) * CELL_BYTES
    if size > len(content) * CELL_BYTES:
        raise damaged(name, Format.STATA, f"it is too short for its {rows:,} rows")
    check_unpacked(name, size, limit)
    section = re.search(rb"</data><strls>(.+)</strls>", content, re.DOTALL)
    longest = max(map(len, section[1].split(b"\0"))) if section else 0
    texts = [header for header, kind in description.readstat_variable_types.items() if kind == "string"]
    if size + rows * len(texts) * longest <= limit:
        return
    step = max(_MEASURED_AT_ONCE // (len(texts) * longest), 1)
    for first in range(0, rows, step):
        part = read(usecols=texts, row_offset=first, row_limit=step)[0].values()
        size += sum(len(text) for column in part for text in column if isinstance(text, str))
        check_unpacked(name, size, limit)


def _cells(header: str, values: Values, description: "Description") -> Cells:
    kind = description.readstat_variable_types[header]
    column = pl.Series(values, dtype=_TYPES.get(kind, pl.Int64))
    if kind == "string":
        return cells_from(column)
    if time := _TIME_FORMAT.match(description.original_variable_types[header] or ""):
        return cells_from(_moments(column, time[1] or time[2]))
    cells = cells_from(as_typed(column) if kind == "float" else column)
    labels = description.variable_value_labels.get(header, {})
    return _labelled(
        cells, {cell_text(code): label.strip() for code, label in labels.items() if label.strip()}
    )


def _moments(counts: pl.Series, unit: str) -> pl.Series:
    """Stata counts from 1960. A week, month, quarter or half-year becomes its first day."""
    count = pl.lit(counts).cast(pl.Float64).floor().cast(pl.Int64, strict=False)
    if unit in _MILLISECONDS:
        moments = _EPOCH + pl.duration(milliseconds=count * _MILLISECONDS[unit], time_unit="ms")
    else:
        periods = _PERIODS_A_YEAR[unit]
        year, within = (1960 + count // periods).clip(1, 9999), count % periods
        if unit == "w":
            moments = pl.date(year, 1, 1) + pl.duration(weeks=within)
        else:
            moments = pl.date(year, 1 + within * (12 // periods), 1)
    return pl.select(moments if unit in "cC" else moments.dt.date()).to_series()


def _labelled(cells: Cells, labels: Mapping[str, str]) -> Cells:
    """A label takes the place of its code, because codes such as 3 for "bus" or 99 for "refused" are no amounts."""
    if not labels or cells.stored is None:
        return cells
    codes = set(cells.text.unique()) - {""}
    names = {code: labels[code] for code in codes & labels.keys()}
    uses = Counter(names.values())
    names = {code: name if uses[name] == 1 else f"{name} ({code})" for code, name in names.items()}
    amounts = _codes_that_count(codes, names)
    no_number = cells.text.is_in([code for code in names if code not in amounts])
    # Among labels that are values themselves, such as 2 or "no", a code would pass for another label.
    has_values = np.any(look_like_values(pl.Series(list(names.values()), dtype=pl.String)))
    label_codes = {} if has_values else {name: code for code, name in names.items()}
    return Cells(cells.text.replace(names), cells.stored.set(no_number, None), label_codes)


def _codes_that_count(codes: set[str], names: Mapping[str, str]) -> set[str]:
    """Those that keep their number beside their label: a 0 among amounts, and the 0 and 1 of an indicator."""
    is_value = dict(zip(names, look_like_values(pl.Series(list(names.values()), dtype=pl.String))))
    zero = names.get("0", "").lower()
    if np.all([is_value[code] for code in names if code != "0"]):
        return {"0"} if zero == "none" or (zero not in MISSING and not is_value["0"]) else set()
    return codes if codes <= {"0", "1"} else set()
