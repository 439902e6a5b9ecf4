"""Read one sheet of an Excel or OpenDocument workbook."""

import io
import zipfile
from collections.abc import Mapping, Sequence

import numpy as np

from incentiva.core.errors import IncentivaError
from incentiva.core.names import PADDING, plain, suggestion
from incentiva.io.tables.cells import Cells, cell_text, cells_from
from incentiva.io.tables.header import SAMPLE_ROWS, check_header, count_expected, find_header
from incentiva.io.tables.sizes import check_unpacked
from incentiva.io.tables.table import Sheet

Grid = Sequence[Sequence[object]]

_ROUNDED_FROM = 1e15  # Excel keeps 15 digits


def read_workbook(name: str, content: bytes, expect: Sequence[str], wanted: str | None, limit: int) -> Sheet:
    grids, several = _load(name, content, wanted, limit)
    headers = {title: found for title, grid in grids.items() if (found := _header(grid, expect))}
    if not headers:
        raise IncentivaError(f"{name} is empty" if wanted is None else f"{name}, sheet {wanted!r} is empty")
    matches = {title: count_expected(header, expect) for title, (_, header) in headers.items()}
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
    check_header(name, top + 1, header, expect)
    body = grids[title][top + 1 :]
    named = [position for position, cell in enumerate(header) if cell]
    columns = [_column([row[position] for row in body]) for position in named]
    used = np.flatnonzero(np.any([(cells.text != "").to_numpy() for cells in columns], axis=0))
    return Sheet(name, [header[p] for p in named], [cells.take(used) for cells in columns], used + top + 2)


def _column(values: Sequence[object]) -> Cells:
    """A number that has lost digits is spelled so that it cannot pass for an exact id."""
    cells = cells_from(values).trimmed()
    if cells.stored is None or (rounded := (cells.stored.abs() >= _ROUNDED_FROM).arg_true()).is_empty():
        return cells
    spelled = [f"{value:.14e}" for value in cells.stored.gather(rounded)]
    return Cells(cells.text.scatter(rounded, spelled), cells.stored)


def _load(name: str, content: bytes, wanted: str | None, limit: int) -> tuple[Mapping[str, Grid], bool]:
    """The rows of the wanted sheet or of each visible one, and whether the workbook has several."""
    import python_calamine as calamine

    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                check_unpacked(name, sum(part.file_size for part in archive.infolist()), limit)
        with calamine.load_workbook(io.BytesIO(content)) as book:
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
            grids = {
                title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
                for title in titles
            }
            return grids, len(sheets) > 1
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise IncentivaError(
            f"{name} is damaged, protected by a password or not a workbook ({error}); save it again as .xlsx"
        ) from None


def _header(grid: Grid, expect: Sequence[str]) -> tuple[int, list[str]] | None:
    """The header's index and names, unless the sheet is empty."""

    def text(row: Sequence[object]) -> list[str]:
        return [cell_text(cell).strip(PADDING) for cell in row]

    first = next((index for index, row in enumerate(grid) if any(text(row))), None)
    if first is None:
        return None
    top = first + find_header([text(row) for row in grid[first : first + SAMPLE_ROWS]], expect)
    return top, text(grid[top])
