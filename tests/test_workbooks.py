"""Stray cells, and formulas that were never calculated."""

import re
import zipfile

import pytest
import xlsxwriter
from test_tables import refuses

from incentiva.io.tables import read_features, read_table, worksheets

TABLE = {"A1": "Spring offers", "A3": "person", "B3": "x", "A4": "Ann", "B4": 1, "A5": "Bo", "B5": 2}
NEVER = "x is a formula that was never calculated"


@pytest.fixture
def book(tmp_path):
    def make(*edits, **sheets):
        """A pair is a formula and its result. `edits` turn the XML into what other programs write."""
        with xlsxwriter.Workbook(tmp_path / "first.xlsx") as workbook:
            for title, cells in sheets.items():
                sheet = workbook.add_worksheet(title)
                for place, cell in cells.items():
                    if ":" in place:
                        sheet.write_array_formula(place, cell)
                    elif isinstance(cell, tuple):
                        sheet.write_formula(place, cell[0], None, cell[1])
                    else:
                        sheet.write(place, cell)
        with (
            zipfile.ZipFile(tmp_path / "first.xlsx") as old,
            zipfile.ZipFile(tmp_path / "a.xlsx", "w") as new,
        ):
            for part in old.namelist():
                xml = old.read(part).decode()
                for pattern, replacement in edits if re.search(r"workbook.xml$|sheet\d", part) else ():
                    xml = re.sub(pattern, replacement, xml)
                new.writestr(part, xml)
        return tmp_path / "a.xlsx"

    return make


SAVED_BY_EXCEL = (' fullCalcOnLoad="1"', "")
PREFIXED = [(r"<(/?)(?=\w)", r"<\1x:"), ("xmlns=", "xmlns:x=")]
NO_DIMENSION = ("<dimension[^>]*>", "")


@pytest.mark.parametrize(
    ("far", "edits"), [("XFD1048576", []), ("Z100000", PREFIXED), ("XFD2000", [NO_DIMENSION])]
)
def test_a_stray_far_cell_does_no_harm(book, far, edits, caplog):
    path = book(*edits, notes={"A1": "Read me", far: 1}, data={**TABLE, "A900": "Cy", "B900": 3, far: "oops"})
    table = read_table(path, ["x"])
    assert table.numbers("x").tolist() == [1, 2, 3]
    assert [table.place(row) for row in (0, 2)] == [f"a.xlsx, sheet 'data', row {row}" for row in (4, 900)]
    assert len(worksheets.prepared(path.read_bytes(), ["data"]).rows["data"]) < 10
    assert not caplog.records


def test_a_far_cell_in_a_column_of_the_table_is_a_row(book):
    with refuses("row 50000: x is 'oops'"):
        read_table(book(data={**TABLE, "B50000": "oops", "ZZ7": 1})).numbers("x")


def test_a_sheet_that_is_scattered_all_over_is_named(book, caplog):
    diagonal = {xlsxwriter.utility.xl_rowcol_to_cell(5 * step, 5 * step): 1 for step in range(600)}
    path = book(art=diagonal, data=TABLE)
    assert len(read_table(path, ["x"])) == 2 and "'art' has cells too far apart" in caplog.text
    with refuses("sheet 'art' has cells too far apart", "Ctrl+End"):
        read_table(path, ["y"])


@pytest.mark.parametrize(
    "edits",
    [
        [],
        PREFIXED,
        [("</f><v>0</v>", "</f><v></v>")],
        [("</f><v>0</v>", "</f><v />"), SAVED_BY_EXCEL],
        [("><f>(.*?)</f><v>0</v>", r' t="str"><f>\1</f>'), SAVED_BY_EXCEL],
    ],
)
def test_a_formula_that_was_never_calculated_is_no_number(book, edits):
    path = book(*edits, data={**TABLE, "B4": 0, "B5": "=1+1", "C3": "y", "C4": 0, "C5": 0})
    table = read_table(path)
    assert table.numbers("y").tolist() == [0, 0]
    for ask in (table.text, lambda x: table.numbers(x, blank_ok=True), lambda x: read_features(path, [x])):
        with refuses(f"a.xlsx, row 5: {NEVER}", "recalculate") as error:
            ask("x")
        assert "row 4" not in str(error.value)


def test_nor_are_the_cells_that_it_would_fill(book):
    cells = {"A1": "y", "B1": "x", "A2:B3": "{=D1:E2}", "B4": 0}
    with refuses("2 problems", f"row 2: {NEVER}", f"row 3: {NEVER}"):
        read_table(book(data=cells)).numbers("x")


def test_results_that_are_0_or_empty_are_read(book):
    cells = {**TABLE, "B4": "=1-1", "B5": "=2-2"}
    assert read_table(book(SAVED_BY_EXCEL, data=cells)).numbers("x").tolist() == [0, 0]
    assert read_table(book(data={**cells, "B5": ("=1+1", 2)})).numbers("x").tolist() == [0, 2]
    empty = ("><f>1-1</f><v>0</v>", ' t="str"><f>""</f><v></v>')
    assert read_table(book(SAVED_BY_EXCEL, empty, data=cells)).text("x").to_list() == ["", "0"]


def test_a_stray_far_cell_in_an_opendocument_file(tmp_path):
    def row(text, gap=0, repeats=1):
        blanks = f'<table:table-cell table:number-columns-repeated="{gap}"/>' * bool(gap)
        cell = f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
        return f'<table:table-row table:number-rows-repeated="{repeats}">{blanks}{cell * bool(text)}</table:table-row>'

    far = row("", 5, 1_000_000) + row("oops", 16_000)
    sheets = {"a &amp; b": row("x") + row("1", 0, 2) + row("", 5, 10) + row("2") + far, "n": row("Hi") + far}
    tables = "".join(
        f'<table:table table:name="{name}">{rows}</table:table>' for name, rows in sheets.items()
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:document-content>{tables}</office:document-content>")
    table = read_table(tmp_path / "a.ods", ["x"])
    assert table.numbers("x").tolist() == [1, 1, 2]
    assert table.place(2) == "a.ods, sheet 'a & b', row 14"
