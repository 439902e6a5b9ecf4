"""Write a table that a spreadsheet opens correctly."""

import datetime
import io
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

import polars as pl

from incentiva.core.errors import IncentivaError
from incentiva.core.names import known_keys
from incentiva.io.files import FilePath, user_path, write_file
from incentiva.io.tables.cells import FORMULA_START, Cells
from incentiva.io.tables.memory import InMemory, columns_of

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS, EXCEL_DIGITS = 1_048_576, 16_384, 32_767, 15
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".parquet")
_DECIMAL = r"^([-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?)?$"


def write_table(path: FilePath, columns: InMemory, *, numeric: Collection[str] = ()) -> None:
    """Write .xlsx, .tsv or else CSV. The columns named in `numeric` hold numbers as exact decimal strings."""
    target = user_path(path)
    write_file(target, table_bytes(target, columns, numeric))


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise IncentivaError(
            f"{path} cannot be written: its name must end in {', '.join(TABLE_SUFFIXES[:-1])} or {TABLE_SUFFIXES[-1]}"
        )


def frame_bytes(target: Path, frame: pl.DataFrame) -> bytes:
    """In the format that `target` names. JSON has exact amounts as text, since its readers round numbers."""
    amounts = [name for name, kind in frame.schema.items() if kind.is_decimal()]
    as_text, file = frame.with_columns(pl.col(amounts).cast(pl.String)), io.BytesIO()
    if target.suffix.lower() == ".parquet":
        frame.write_parquet(file)
    elif target.suffix.lower() == ".json":
        as_text.write_json(file)
    else:
        return table_bytes(target, as_text, amounts)
    return file.getvalue()


def table_bytes(target: Path, columns: InMemory, numeric: Collection[str] = ()) -> bytes:
    """What `write_table` would write."""
    suffix = target.suffix.lower()
    if suffix in (".xls", ".xlsm", ".xlsb", ".ods"):
        raise IncentivaError(f"{target.name}: {suffix} files cannot be written; use .xlsx or .csv")
    table = dict(columns_of(target.name, columns))
    if not table:
        raise IncentivaError(f"{target.name}: there are no columns to write")
    known_keys(numeric, table)
    for header, cells in table.items():
        if header in numeric:
            _refuse(target, header, cells, ~cells.text.str.contains(_DECIMAL), "is not a decimal number")
        elif cells.stored is not None:
            _refuse(target, header, cells, cells.stored.is_infinite(), "is not a finite number")
    file = io.BytesIO()
    if suffix == ".xlsx":
        _check_fits_excel(target, table)
        _write_xlsx(file, table, numeric)
    else:
        _write_csv(file, table, numeric, "\t" if suffix == ".tsv" else ",")
    return file.getvalue()


def _refuse(target: Path, header: str, cells: Cells, bad: pl.Series, reason: str) -> None:
    if bad.any():
        index = bad.arg_true()[0]
        raise IncentivaError(f"{target.name}, row {index + 2}: {header} {cells.text[index][:60]!r} {reason}")


def _check_fits_excel(target: Path, table: dict[str, Cells]) -> None:
    rows = len(next(iter(table.values())).text)
    if rows >= EXCEL_ROWS or len(table) > EXCEL_COLUMNS:
        raise IncentivaError(
            f"{target.name}: {rows:,} rows of {len(table):,} columns do not fit in Excel, which holds "
            f"{EXCEL_ROWS - 1:,} rows below the header and {EXCEL_COLUMNS:,} columns; write a .csv file"
        )
    for header, cells in table.items():
        too_long = cells.text.str.len_chars() > EXCEL_CHARACTERS
        _refuse(target, header, cells, too_long, f"is longer than Excel's {EXCEL_CHARACTERS:,} characters")


def _write_csv(file: BinaryIO, table: dict[str, Cells], numeric: Collection[str], separator: str) -> None:
    def escaped(text: pl.Series) -> pl.Series:
        return text.str.replace(f"^{FORMULA_START}", "'${0}")

    columns = {}
    for name, (header, cells) in zip(escaped(pl.Series(list(table))), table.items()):
        text = cells.text if header in numeric else escaped(cells.text)
        if cells.stored is not None:
            text = cells.text.zip_with(cells.stored.is_not_null(), text)
        columns[name] = text.replace("", None)
    # A lone column has no separator to show which one is meant, so quotes keep a ; or | in its cell.
    lone_text = len(table) == 1 and any(text.str.contains("[,;|\t]").any() for text in columns.values())
    # Without the byte-order mark, Excel takes UTF-8 for the local code page. Plain ASCII is the same in
    # both, and is spared the mark, which other programs read as part of the first header.
    texts = [pl.Series(list(table)), *(cells.text for cells in table.values())]
    pl.DataFrame(columns).write_csv(
        file,
        include_bom=any(text.str.contains(r"[^\x00-\x7f]").any() for text in texts),
        separator=separator,
        line_terminator="\r\n",
        quote_style="non_numeric" if lone_text else "necessary",
    )


def _write_xlsx(file: BinaryIO, table: dict[str, Cells], numeric: Collection[str]) -> None:
    import xlsxwriter

    columns = [_excel_values(cells, header in numeric) for header, cells in table.items()]
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        # A fixed date, so that the same table always gives the same bytes.
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})
        sheet = book.add_worksheet()
        # Text format keeps 00123 and =x as text even after someone edits the cell.
        as_text, as_header = book.add_format({"num_format": "@"}), book.add_format({"bold": True})

        def write_text(row: int, position: int, text: str, style: xlsxwriter.format.Format) -> None:
            if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
                sheet.write_rich_string(row, position, text[0], text[1], text[2:], style)
            else:
                sheet.write_string(row, position, text, style)

        sheet.freeze_panes(1, 0)
        for position, ((header, cells), values) in enumerate(zip(table.items(), columns)):
            widest = max(len(header), _longest(cells.text))
            sheet.set_column(position, position, min(widest + 2, 50))
            places = _longest(cells.text.str.extract(r"\.([0-9]+)$")) if header in numeric else 0
            as_number = book.add_format({"num_format": "0." + "0" * min(places, 30)}) if places else None
            write_text(0, position, header, as_header)
            for row, (text, value) in enumerate(zip(cells.text.to_list(), values), 1):
                if value is not None:
                    sheet.write_number(row, position, value, as_number)
                elif text:
                    write_text(row, position, text, as_text)


def _excel_values(cells: Cells, is_numeric: bool) -> list[float | None]:
    """The number to write in each cell, or None to write its text."""
    values = cells.text.cast(pl.Float64, strict=False) if is_numeric else cells.stored
    if values is None:
        return [None] * len(cells.text)
    # Excel would round an amount or a whole-number id with more digits than it keeps.
    digits = cells.text.str.replace_all(r"[eE].*|[^0-9]", "").str.strip_chars("0").str.len_chars()
    must_be_exact = ~cells.text.str.contains("[.e]") | is_numeric
    return values.clone().set(must_be_exact & (digits > EXCEL_DIGITS), None).to_list()


def _longest(text: pl.Series) -> int:
    return int(text.str.len_chars().fill_null(0).to_numpy().max(initial=0))
