"""Read one sheet of an Excel or OpenDocument workbook."""

import io
import logging
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np

from incentiva.core.errors import IncentivaError
from incentiva.core.names import PADDING, plain, suggestion
from incentiva.io.tables.cells import Cells, cell_text, cells_from
from incentiva.io.tables.header import SAMPLE_ROWS, check_header, count_expected, find_header
from incentiva.io.tables.opendocument import CONTENT_PART, without_long_gaps
from incentiva.io.tables.sizes import check_unpacked
from incentiva.io.tables.table import Sheet
from incentiva.io.tables.worksheets import WORKBOOK_PART, Prepared, prepared

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

Grid = Sequence[Sequence[object]]

_ROUNDED_FROM = 1e15  # Excel keeps 15 digits
_TOO_MANY_CELLS = "Cell limit exceeded"  # Calamine has no class for this error
_SCATTERED = (
    "has cells too far apart to be read; delete the stray ones (Ctrl+End goes to the last), "
    "or copy the table to a new .xlsx file"
)


class _Book(NamedTuple):
    grids: Mapping[str, Grid]
    renumbered: Mapping[str, np.ndarray | None]
    scattered: list[str]  # the sheets that could not be read
    has_several_sheets: bool


def read_workbook(name: str, content: bytes, expect: Sequence[str], wanted: str | None, limit: int) -> Sheet:
    grids, renumbered, scattered, several = _load(name, content, wanted, limit)
    headers = {title: found for title, grid in grids.items() if (found := _header(grid, expect))}
    matches = {title: count_expected(header, expect) for title, (_, header) in headers.items()}
    if scattered:
        fault = f"{name}, sheet {scattered[0]!r} {_SCATTERED}"
        if max(matches.values(), default=-1) < count_expected(expect, expect):
            raise IncentivaError(fault)
        logging.getLogger("incentiva").warning(f"{fault}. That sheet was left out")
    if not headers:
        raise IncentivaError(f"{name} is empty" if wanted is None else f"{name}, sheet {wanted!r} is empty")
    candidates = [title for title, count in matches.items() if count == max(matches.values())]
    if len(candidates) > 1:
        listed = ", ".join(map(repr, candidates))
        if max(matches.values()) < count_expected(expect, expect):
            raise IncentivaError(f"{name}: none of the sheets {listed} has the columns {', '.join(expect)}")
        raise IncentivaError(
            f"{name} has several sheets that could be the table ({listed}); "
            "choose one with sheet=, or save it as a file of its own"
        )
    title = candidates[0]
    name = f"{name}, sheet {title!r}" if several else name
    top, header = headers[title]
    if (numbers := renumbered.get(title)) is None:
        numbers = np.arange(len(grids[title])) + 1
    check_header(name, numbers[top], header, expect)
    body = grids[title][top + 1 :]
    named = [position for position, cell in enumerate(header) if cell]
    columns = [_column([row[position] for row in body]) for position in named]
    used = np.flatnonzero(np.any([(cells.text != "").to_numpy() for cells in columns], axis=0))
    return Sheet(
        name, [header[p] for p in named], [cells.take(used) for cells in columns], numbers[used + top + 1]
    )


def _column(values: Sequence[object]) -> Cells:
    """A number that has lost digits is spelled so that it cannot pass for an exact id."""
    cells = cells_from(values).trimmed()
    if cells.stored is None or (rounded := (cells.stored.abs() >= _ROUNDED_FROM).arg_true()).is_empty():
        return cells
    spelled = [f"{value:.14e}" for value in cells.stored.gather(rounded)]
    return Cells(cells.text.scatter(rounded, spelled), cells.stored)


def _load(name: str, content: bytes, wanted: str | None, limit: int) -> _Book:
    """The wanted sheet, or each visible one."""
    import python_calamine as calamine

    parts: list[str] = []
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                check_unpacked(name, sum(part.file_size for part in archive.infolist()), limit)
                parts = archive.namelist()
        ready = without_long_gaps(content) if CONTENT_PART in parts else Prepared(content, {})
        with calamine.load_workbook(io.BytesIO(opened := ready.content)) as book:
            sheets = [
                sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            if wanted is None:
                titles = [
                    sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible
                ]
            else:
                known = [sheet.name for sheet in sheets]
                titles = [wanted] if wanted in known else [t for t in known if plain(t) == plain(wanted)]
                if not titles:
                    raise IncentivaError(f"{name} has no sheet {wanted!r}{suggestion(wanted, known)}")
            ready = prepared(content, titles) if WORKBOOK_PART in parts else ready
            readable = [title for title in titles if ready.rows.get(title, ()) is not None]
            source = book if ready.content is opened else calamine.load_workbook(io.BytesIO(ready.content))
            grids = {title: grid for title in readable if (grid := _grid(source, title)) is not None}
        return _Book(grids, ready.rows, [title for title in titles if title not in grids], len(sheets) > 1)
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, ParseError, KeyError, EOFError) as error:
        if (
            CONTENT_PART in parts
        ):  # All its sheets are read on opening, and Calamine does not say what failed.
            raise IncentivaError(
                f"{name} is protected by a password or damaged, or one of its sheets {_SCATTERED}"
            ) from None
        raise IncentivaError(
            f"{name} is damaged, protected by a password or not a workbook ({error}); save it again as .xlsx"
        ) from None


def _grid(book: "CalamineWorkbook", title: str) -> Grid | None:
    """None if its cells lie too far apart."""
    from python_calamine import CalamineError

    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    except CalamineError as error:
        if _TOO_MANY_CELLS in str(error):
            return None
        raise
    return sheet.to_python(skip_empty_area=False, preserve_errors=True)


def _header(grid: Grid, expect: Sequence[str]) -> tuple[int, list[str]] | None:
    """The header's index and names, unless the sheet is empty."""

    def text(row: Sequence[object]) -> list[str]:
        return [cell_text(cell).strip(PADDING) for cell in row]

    first = next((index for index, row in enumerate(grid) if any(text(row))), None)
    if first is None:
        return None
    top = first + find_header([text(row) for row in grid[first : first + SAMPLE_ROWS]], expect)
    return top, text(grid[top])
