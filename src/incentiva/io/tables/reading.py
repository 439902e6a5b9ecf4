"""Read a table from wherever it is."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np
import polars as pl

from incentiva.core.errors import IncentivaError
from incentiva.core.names import PADDING
from incentiva.io.files import FilePath, user_path
from incentiva.io.tables.cells import Cells
from incentiva.io.tables.decoding import check_encoding, decode
from incentiva.io.tables.delimited import read_delimited
from incentiva.io.tables.formats import PACKED, Format, format_of
from incentiva.io.tables.memory import IN_MEMORY, InMemory, columns_of
from incentiva.io.tables.numerals import Notation
from incentiva.io.tables.packed import unpack
from incentiva.io.tables.parquet import read_parquet
from incentiva.io.tables.repeats import refuse_repeated_header
from incentiva.io.tables.sizes import size_text
from incentiva.io.tables.stata import read_stata
from incentiva.io.tables.table import Sheet, Table
from incentiva.io.tables.workbook import read_workbook

TableSource = FilePath | InMemory

MAX_BYTES = 1_000_000_000
_TOTAL = re.compile(r"((grand |sub)?total[es]?|sum(me|a)?|somme|gesamt|totaal):?", re.IGNORECASE)
_limit: ContextVar[int | None] = ContextVar("limit", default=None)


@contextmanager
def size_limit(most_bytes: int) -> Iterator[None]:
    """Hold the files that are read within to another limit, packed or unpacked, as a server must."""
    token = _limit.set(most_bytes)
    try:
        yield
    finally:
        _limit.reset(token)


def read_table(
    source: TableSource,
    expect: Sequence[str] = (),
    *,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a file, a mapping of columns, a list of dicts or a data frame.

    A file is CSV, JSON, Parquet, Stata or a workbook, and may be packed with gzip, bzip2, xz or zip.
    `expect` names the required columns, which also locate the header. `decimal` is "." or ",", for files
    whose numbers leave it open. `sheet` chooses among the sheets of a workbook, and `encoding` names
    that of a text or Stata file; other sources ignore them.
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
    name, limit = path.name, _limit.get() or MAX_BYTES
    try:
        if (size := path.stat().st_size) > limit:
            raise IncentivaError(
                f"{name} is {size_text(size)}, and the limit is {size_text(limit)}; split it"
            )
        content = path.read_bytes()
    except FileNotFoundError:
        raise IncentivaError(f"{path}: there is no such file") from None
    except OSError as error:
        raise IncentivaError(f"{path} cannot be read: {error.strerror}") from None
    kind = format_of(name, path.suffix, content)
    if kind in PACKED:
        name, suffix, content = unpack(name, content, kind, limit)
        kind = format_of(name, suffix, content)
    match kind:
        case Format.TEXT:
            return read_delimited(name, decode(name, content, encoding), expect)
        case Format.WORKBOOK:
            # Its markup is many times the size of its data, so a tighter limit is not for it.
            return read_workbook(name, content, expect, sheet, MAX_BYTES)
        case Format.STATA:
            return _from_columns(name, read_stata(name, content, encoding, limit))
        case Format.PARQUET:
            return _from_memory(read_parquet(name, content, limit), name)
        case Format.JSON:
            return _from_memory(_read_json(name, content), name)
    raise IncentivaError(f"{name} is packed twice; unpack it first")


def _read_json(name: str, content: bytes) -> pl.DataFrame:
    try:
        return pl.read_json(io.BytesIO(content), infer_schema_length=None)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise IncentivaError(f"{name} cannot be read: {str(error).splitlines()[0]}") from None


def _from_memory(source: InMemory, name: str = IN_MEMORY) -> Sheet:
    return _from_columns(name, columns_of(name, source))


def _from_columns(name: str, columns: list[tuple[str, Cells]]) -> Sheet:
    if not columns:
        raise IncentivaError(f"{name} is empty")
    headers = [header.strip(PADDING) for header, _ in columns]
    cells = [cells.trimmed() for _, cells in columns]
    return Sheet(name, headers, cells, np.arange(len(cells[0].text)) + 1)
