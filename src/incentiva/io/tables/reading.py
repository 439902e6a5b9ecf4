"""Read a table from wherever it is."""

import io
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from incentiva.core.errors import IncentivaError
from incentiva.core.names import PADDING
from incentiva.io.files import FilePath, user_path
from incentiva.io.tables.decoding import check_encoding, decode
from incentiva.io.tables.delimited import read_delimited
from incentiva.io.tables.memory import IN_MEMORY, InMemory, columns_of
from incentiva.io.tables.numerals import Notation
from incentiva.io.tables.repeats import refuse_repeated_header
from incentiva.io.tables.table import Sheet, Table
from incentiva.io.tables.workbook import read_workbook

TableSource = FilePath | InMemory

MAX_BYTES = 1_000_000_000
_TOTAL = re.compile(r"((grand |sub)?total[es]?|sum(me|a)?|somme|gesamt|totaal):?", re.IGNORECASE)
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Not .xls, which many systems put on tab-separated text.
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".ods")
_FRAME_READERS: dict[str, Callable[[io.BytesIO], pl.DataFrame]] = {
    ".parquet": pl.read_parquet,
    ".json": lambda file: pl.read_json(file, infer_schema_length=None),
}


def read_table(
    source: TableSource,
    expect: Sequence[str] = (),
    *,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a CSV, JSON or Parquet file, a workbook, a mapping of columns, a list of dicts or a data frame.

    `expect` names the required columns, which also locate the header. `decimal` is "." or ",", for files
    whose numbers leave it open. `sheet` chooses among the sheets of a workbook, and `encoding` names
    that of a text file; other sources ignore them.
    """
    check_options(decimal, encoding)
    expect = [expect] if isinstance(expect, str) else list(expect)
    found = (
        _from_file(user_path(source), expect, sheet, encoding)
        if isinstance(source, str | os.PathLike)
        else _from_memory(source)
    )
    table = Table(found, decimal)
    table.require(expect)
    require_rows(found)
    refuse_repeated_header(found, expect)
    if isinstance(source, str | os.PathLike):
        _refuse_totals(found, decimal)
    return table


def check_options(decimal: str | None, encoding: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise IncentivaError(f"decimal must be '.' or ',', not {decimal!r}")
    if encoding is not None:
        check_encoding(encoding)


def require_rows(sheet: Sheet) -> None:
    if not len(sheet):
        raise IncentivaError(f"{sheet.name} has column names but no rows")


def _refuse_totals(sheet: Sheet, decimal: str | None) -> None:
    """A last row that is labelled as a total, and is one, would pass for one more person or option."""
    labels = [cells.text[-1] for cells in sheet.columns if _TOTAL.fullmatch(cells.text[-1])]
    if not labels:
        return
    notation = Notation(sheet.columns, decimal, sheet.point_is_usual)
    for values in map(notation.values, range(len(sheet.columns))):
        if values[-1] and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3):
            raise IncentivaError(
                f"{sheet.place(len(sheet) - 1)}: the row {labels[0]!r} adds up the rows above it; remove it"
            )


def _from_file(path: Path, expect: Sequence[str], sheet: str | None, encoding: str | None) -> Sheet:
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise IncentivaError(
                f"{path.name} is {size / 1e9:.3g} GB, and the limit is {MAX_BYTES / 1e9:g} GB; split it"
            )
        content = path.read_bytes()
    except FileNotFoundError:
        raise IncentivaError(f"{path}: there is no such file") from None
    except OSError as error:
        raise IncentivaError(f"{path} cannot be read: {error.strerror}") from None
    if not content:
        raise IncentivaError(f"{path.name} is empty")
    if content.startswith(_WORKBOOK_SIGNATURES) or path.suffix.lower() in _WORKBOOK_SUFFIXES:
        return read_workbook(path.name, content, expect, sheet, MAX_BYTES)
    if read := _FRAME_READERS.get(path.suffix.lower()):
        try:
            frame = read(io.BytesIO(content))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise IncentivaError(f"{path.name} cannot be read: {str(error).splitlines()[0]}") from None
        return _from_memory(frame, path.name)
    return read_delimited(path.name, decode(path.name, content, encoding), expect)


def _from_memory(source: InMemory, name: str = IN_MEMORY) -> Sheet:
    columns = columns_of(name, source)
    if not columns:
        raise IncentivaError(f"{name} is empty")
    headers = [header.strip(PADDING) for header, _ in columns]
    cells = [cells.trimmed() for _, cells in columns]
    return Sheet(name, headers, cells, np.arange(len(cells[0].text)) + 1)
