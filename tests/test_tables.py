import csv
import datetime
import re
import subprocess
import sys
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
import python_calamine
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from incentiva.core.errors import IncentivaError
from incentiva.io.tables import Problems, plain, read_table, reading, write_table

CLEAN = "person,offer_id,reward\nJosé,00123,0.5\nZoë,7,1234.25\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
COLUMNS = ["person", "offer_id", "reward"]


@pytest.fixture
def read(tmp_path):
    def call(content, *expect, name="people.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, expect, **options)

    return call


@pytest.fixture
def workbook(tmp_path):
    def make(**sheets):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            for title, rows in sheets.items():
                sheet = book.add_worksheet(title)
                if title == "hidden":
                    sheet.hide()
                for number, row in enumerate(rows):
                    for position, cell in enumerate(row):
                        if str(cell).startswith("#"):
                            sheet.write_formula(number, position, "=1/0", None, cell)
                        else:
                            sheet.write(number, position, cell)
        return tmp_path / "book.xlsx"

    return make


def refuses(*parts):
    return pytest.raises(IncentivaError, match="(?s)" + ".*".join(map(re.escape, parts)))


SAME = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    **{repr(mark): CLEAN.replace(",", mark) for mark in (";", "\t", "|", " , ")},
    **{repr(end): CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",,\n", "\n\n,,\n", "\r\r\n")},
    "european": EUROPEAN,
    "sep line": "sep=;\r\n" + EUROPEAN,
    "currency": EUROPEAN.replace("1234,25", "1.234,25 €").encode("cp1252"),
    "thousands": CLEAN.replace("1234.25", '"$1,234.25"'),
    "title": "Spring offers\n\n" + CLEAN,
    "padded title": "Spring offers,,\nYear,2024,\n,,\n" + CLEAN,
    "title with a comma": "Offers, spring\n" + EUROPEAN,
    "title with a quote": '"Spring" offers\n' + CLEAN,
    "empty columns": ",person,,offer_id,reward\n,José,,00123,0.5\n,Zoë,,7,1234.25",
    "remark beside the table": "person,offer_id,reward,\nJosé,00123,0.5,call her\nZoë,7,1234.25,\n",
    "headers": CLEAN.replace("person,offer_id", " PERSON\xa0,Offer  Id"),
    "quoted": '"person" , "offer_id","reward"\r"José","00123" ,"0.5"\r"Zoë",7,"1234.25"',
}


@pytest.mark.parametrize("expect", [COLUMNS, []], ids=["expected", "found"])
@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_reads_like_the_clean_file(read, content, expect):
    table = read(content, *expect)
    assert [plain(name) for name in table.columns] == COLUMNS
    assert table.text("person").to_list() == ["José", "Zoë"]
    assert table.text("Offer-ID").to_list() == ["00123", "7"]
    assert table.numbers("reward").tolist() == [0.5, 1234.25]


@pytest.mark.parametrize("expect", [["x"], []])
@pytest.mark.parametrize("title", ["", "My menu\n", "Menu\n\n"])
@pytest.mark.parametrize("body", ["x\n0.5\n2\n", "x\n0,5\n2\n", 'x\n"0,5"\n2\n', "x;\n0,5;\n2;\n"])
def test_one_column(read, title, body, expect):
    assert read(title + body, *expect).numbers("x").tolist() == [0.5, 2]


def test_separators_and_quotes_inside_text(read):
    assert read("n,tags\n1,a;b\n2,c;d\n3,e;f\n").text("tags").to_list() == ["a;b", "c;d", "e;f"]
    assert read("cost, EUR;n\n1,5;2\n2,5;3\n").numbers("cost, EUR").tolist() == [1.5, 2.5]
    assert read('size,n\n5" pie,1\nbun,2\n7" pie,3\n').numbers("n").tolist() == [1, 2, 3]
    assert len(read("fuel,price\nShell,2\nEsso,2\nTotal,2\n")) == 3
    assert read("a,b\nx,y\n1,2\n").columns == ["a", "b"]


@pytest.mark.parametrize(
    ("written", "value"),
    {
        "1 234,5": 1234.5,
        "1\u202f234": 1234,
        "1'234.5": 1234.5,
        "1,234,567": 1234567,
        "1.234.567": 1234567,
        "12,34,567.5": 1234567.5,
        "0,125": 0.125,
        "1234,567": 1234.567,
        "-$5": -5,
        "$-5": -5,
        "($5.50)": -5.5,
        "−2,5 EUR": -2.5,
        "12.3%": 0.123,
        "1,5E-3": 0.0015,
        ".5": 0.5,
        "1.25-": -1.25,
        "０．５": 0.5,
        "TRUE": 1,
        "No": 0,
    }.items(),
)
def test_numbers_as_people_write_them(read, written, value):
    assert read(f"a;x\nb;{written}\n", "x").numbers("x").tolist() == [value]


@pytest.mark.parametrize(
    "written", ["inf", "1e999", "1,2,3", "1 2", "01.02.2024", "5 kg", "50¢", "-", "$", "--1", "1_0", "#N/A"]
)
def test_what_is_no_number(read, written):
    with refuses("people.csv, row 2: x ", written):
        read(f"a;x\nb;{written}\n", "x").numbers("x", blank_ok=True)


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("x,y\n1.234,1", 1.234),
        ("x\n1.234", 1.234),
        ("x\ty\n1.234\t1", 1.234),
        ("x;y\n1.234;0.5", 1.234),
        ("x;y\n1,234;0,5", 1.234),
        ('x,y\n"1,234",0.5', 1234),
        ("x;y\n1.234;2.000,5", 1234),
        ("x;y\n1,234;0.5\n0,5;1", 1.234),
        ('x,y\n"1,234",1', None),
        ("x\n1,234", None),
        ("x;y\n1.234;1", None),
        ("x;y\n1.234;0,5", None),
        ("x\ty\n1.234\t0,5", None),
        ("x;y\n1,234;1\n0,5;1\n0.5;1", None),
        ("x;y\n1,234;1,2\n1;call\n2;later", None),
    ],
)
def test_other_values_settle_an_ambiguous_number_or_it_is_refused(read, content, value):
    table = read(content, "x").take([0])
    if value is None:
        with refuses("row 2", "234'", "decimal=", "--decimal"):
            table.numbers("x")
    else:
        assert table.numbers("x").tolist() == [value]


def test_a_stated_decimal_mark_is_binding(read):
    assert read("x;y\n1.234;1\n1,234;1", decimal=",").numbers("x").tolist() == [1234, 1.234]
    assert read("x;y\n1.234;1\n1,234;1", decimal=".").numbers("x").tolist() == [1.234, 1234]
    with refuses("'0.5'", "decimal mark is ','"):
        read("x;y\n0.5;1", decimal=",").numbers("x")


def test_blanks_and_mixed_currencies(read):
    table = read("a,x,y,z\na,1,$1\nb,,€2\nc,NA\n")
    np.testing.assert_array_equal(table.numbers("x", blank_ok=True), [1, np.nan, np.nan])
    assert [table.is_numeric(name) for name in "axz"] == [False, True, False]
    with refuses("row 3: x is blank", "row 4: x is 'NA'"):
        table.numbers("x")
    with refuses("row 3", "€2", "in $"):
        table.numbers("y", blank_ok=True)


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ("", ["is empty"]),
        ("\ufeff\n,,\n", ["is empty"]),
        ("a,reward\n\n", ["no rows"]),
        ("a,rewrad\n1,2\n", ["no column 'reward'", "did you mean 'rewrad'", "'a', 'rewrad'"]),
        ("reward,Reward \n1,2\n", ["2 columns named 'reward'"]),
        ("1,2\n3,4\n", ["row 1", "column names"]),
        ("a,reward\nx,1\ny,2,5\n", ["row 3", "3 cells", "decimal comma"]),
        ("a,reward,\nx,1,\ny,2,5\n", ["row 3", "decimal comma"]),
        ("reward,a,note\n1,2,\n2,5,3,\n", ["row 3", "decimal comma"]),
        ('a,reward\nx,1\n"y,2\nz,3\n', ["line 3", "quote"]),
        ('a,reward\n"x,1\ny,2\n"z,3\n', ["line 2", "quote"]),
        ("a,reward\nx,1\ny,2\nTotal,3\n", ["row 4", "'Total'", "remove"]),
        (bytes(range(256)), ["binary"]),
        (b"PK\x03\x04 cut short", ["damaged"]),
        (b"\xd0\xcf\x11\xe0 cut short", ["damaged"]),
    ],
)
def test_bad_files(read, content, parts):
    with refuses("people.csv", *parts):
        read(content, "reward")


@pytest.mark.parametrize("cell", ['"{}, ""and""\nmore"', "{}"])
@pytest.mark.parametrize(("length", "separator"), [(200_000, ","), (1_200_000, ";")])
def test_a_long_cell_is_read(read, separator, cell, length):
    usual = csv.field_size_limit()
    table = read(f'"note"{separator}x\n{cell.format("a" * length)}{separator}1\nb{separator}2\n')
    assert table.numbers("x").tolist() == [1, 2] and table.text("note")[0].count("a") >= length
    assert csv.field_size_limit() == usual
    with refuses("line 2", "quote is not closed"):
        read(f'note,x\n"{"a" * length},1\nb,2\n')


def test_missing_and_oversized_files(read, tmp_path, monkeypatch, workbook):
    with refuses("nobody.csv", "no such file"):
        read_table(tmp_path / "nobody.csv")
    with refuses("cannot be read"):
        read_table(tmp_path)
    monkeypatch.setattr(reading, "MAX_BYTES", 10_000)
    with refuses("limit"):
        read(CLEAN * 1000)
    with refuses("unpacks"):
        read_table(workbook(one=[["x"], [1]]))


def test_places_are_those_the_user_sees(read):
    table = read('Title\n\nx,note,note\n1,"two\nlines"\n\n2,\n', "x")
    assert [table.place(0), table.place(1)] == ["people.csv, row 4", "people.csv, row 6 (line 7)"]
    part = table.take(np.array([False, True]))
    assert (len(part), part.place(0), part.numbers("x").tolist()) == (1, table.place(1), [2])
    assert table.take([]).numbers("x").tolist() == []
    assert " X" in table and "y" not in table


def test_codes(read):
    table = read("n,option\n1, BUS \n2,\n3,e bike\n4,a\n5,A\n")
    codes = table.codes("option", ["E-bike", "Bus", "A", "a"], blank_ok=True)
    assert codes.dtype == np.int64 and codes.tolist() == [1, -1, 0, 3, 2]
    with refuses("row 2: unknown option 'BUS'", "row 3: option is blank", "row 4", "did you mean 'ebike'"):
        table.codes("option", ["ebike", "bus", "Bus", "a"])


def test_one_error_lists_the_first_problems_of_all_checks(read):
    table = read("x,option\n" + "oops,tram\n" * 15 + "1,bus\n" * 15, "x")
    problems = Problems(table)
    problems.add([], "never")
    problems.raise_if_any()
    assert np.isnan(table.numbers("x", problems=problems)[:15]).all()
    assert (table.codes("option", ["bus"], problems=problems)[:15] == -1).all()
    problems.add([0], lambda index: f"index {index}")
    with refuses("31 problems", "row 2: x", "row 2: unknown", "row 2: index 0", "and 11 more") as error:
        problems.raise_if_any()
    assert str(error.value).count("row") == 20


@pytest.mark.parametrize(
    ("cells", "parts"),
    [
        (["n", "s"] * 150, ["row 2: x is 'n'", "All 300 rows", "plain numbers"]),
        (["1", "", "2"] * 100, ["row 3: x is blank", "100 of 300 rows", "row 6, row 9", "fill in"]),
        (["1", *["5 kg"] * 6], ["row 3: x is '5 kg'", "6 of 7 rows", "units"]),
        (["1,234"] * 30, ["--decimal", "All 30 rows"]),
    ],
)
def test_a_fault_in_a_whole_column_is_one_line_with_a_remedy(read, cells, parts):
    with refuses(*parts) as error:
        read("a;x\n" + "".join(f"b;{cell}\n" for cell in cells)).numbers("x")
    assert "\n" not in str(error.value)


def test_a_bad_column_does_not_hide_a_bad_row(read):
    table = read("x,option\n" + "1,tram\n1,taxi\n" * 150 + "oops,bus\n")
    problems = Problems(table)
    table.numbers("x", problems=problems)
    table.codes("option", ["bus"], problems=problems)
    problems.add(np.arange(301).repeat(2), "x is odd")
    with refuses(
        "3 problems", "replace 'tram', 'taxi'", "All 301 rows", "correct the column", "row 302: x is"
    ):
        problems.raise_if_any()


def test_workbook(workbook):
    rows = [
        ["Offers"],
        [],
        ["", "ID", "Reward", "ok"],
        ["", 123, 1.234, True],
        [],
        ["", "00123", "2,5", False],
    ]
    table = read_table(workbook(notes=[["Read me"]], data=rows, hidden=rows), ["id"])
    assert table.text("id").to_list() == ["123", "00123"]
    assert table.numbers("reward").tolist() == [1.234, 2.5]
    assert table.numbers("ok").tolist() == [1, 0]
    assert table.place(1) == "book.xlsx, sheet 'data', row 6"


def test_workbook_errors(workbook):
    path = workbook(March=[["x"], [1]], April=[["x"], [2], ["#DIV/0!"]], May=[["x"]])
    with refuses("several sheets", "'March', 'April'", "sheet="):
        read_table(path, ["x"])
    with refuses("did you mean 'April'"):
        read_table(path, sheet="Apil")
    with refuses("no rows"):
        read_table(path, sheet="May")
    table = read_table(path, ["x"], sheet="april")
    for ask in (table.text, lambda name: table.numbers(name, blank_ok=True)):
        with refuses("row 3", "Excel error #DIV/0!"):
            ask("x")


def test_a_workbook_shows_which_numbers_have_lost_digits(workbook):
    values = [999_999_999_999_999, 1e15, 1_234_567_890_123_450, -2e19]
    spelled = ["999999999999999", "1.00000000000000e+15", "1.23456789012345e+15", "-2.00000000000000e+19"]
    for extra in ([], ["1234567890123456"]):
        table = read_table(workbook(one=[["id"], *([value] for value in values + extra)]), decimal=",")
        assert table.text("id").to_list() == spelled + extra
        assert table.numbers("id").tolist() == list(map(float, values + extra))


@pytest.mark.parametrize(
    ("content", "row"),
    [
        (CLEAN * 2, 4),
        (CLEAN + "\ufeff" + CLEAN, 4),
        (CLEAN + '\ufeff"person","offer_id","reward"\nAl,8,1\n', 4),
        (CLEAN + "Reward,PERSON,Offer Id\n1,Al,8\n", 4),
        (("Spring\n\nsep=,\n" + CLEAN) * 2, 10),
        ("person\nAnn\nperson\nBo\n", 3),
        ("person\nAnn\n\nPerson\n101\n102\n", 4),
        ("person,town\nAnn,Rome\n\nperson,town\n101,Oslo\n", 4),
        ("person,Größe (m²)\nAnn,1\nperson,Größe (m²)\n", 3),
    ],
)
@pytest.mark.parametrize("expect", [["person"], []])
def test_joined_files_are_refused(read, content, row, expect):
    with refuses(f"row {row}: the column names appear again"):
        read(content, *expect)


def test_joined_files_with_other_columns_lose_no_rows(read):
    for second in (
        "person\nAl\n",
        "person,town\nAl,Rome\n",
        "reward;person\n1;Al\n",
        "person,reward,town\nAl,1,Rome\n",
    ):
        with refuses("row 4: the column names"):
            read(CLEAN + second, "person")
    with refuses("row 5"):
        read("person\nAnn\nBo\nCy\nperson,age\nDi,30\nEd,40\n", "person")


def test_a_repeated_header_in_a_workbook_or_a_frame(workbook):
    with refuses("row 3: the column names"):
        read_table(workbook(one=[["person", "x"], ["Ann", 1]] * 2), ["person"])
    with refuses("row 2: the column names"):
        read_table(pl.DataFrame({"person": ["Ann", "person"]}))


def test_a_column_name_may_be_a_value_or_a_title(read):
    assert len(read("choice,bus,car\nbus,1,2\ncar,bus,car\n", "choice")) == 2
    assert len(read("person,kind\nAnn,person\n", "person")) == 1
    assert len(read("Menu\nSpring\n\nmenu,x\n1,2\n1,3\n", "menu")) == 2
    assert len(read_table({0: [0, 1], 1: [1, 0]})) == 2


DATA = {"id": [1, 2**60 + 1], "x": [1.234, None], "name": [" a ", None]}


@pytest.mark.parametrize("kind", ["mapping", "rows", "polars", "pandas"])
def test_data_in_memory(kind):
    makers = {"mapping": dict, "rows": lambda data: pl.DataFrame(data).to_dicts(), "polars": pl.DataFrame}
    source = (
        makers[kind](DATA) if kind in makers else pytest.importorskip(kind).DataFrame(DATA).set_index("id")
    )
    table = read_table(source, ["ID"], decimal=",")
    assert table.text("id").to_list() == ["1", str(2**60 + 1)]
    assert table.text("name").to_list() == ["a", ""]
    np.testing.assert_array_equal(table.numbers("x", blank_ok=True), [1.234, np.nan])


def test_odd_data_in_memory():
    table = read_table({"x": [Decimal("1.234"), "0,5", np.int64(2), True], "y": np.array([1, 2, 3, np.inf])})
    assert table.numbers("x").tolist() == [1.234, 0.5, 2, 1]
    with refuses("row 4", "finite"):
        table.numbers("y")
    assert read_table({"day": [datetime.datetime(2024, 1, 2)]}).text("day")[0] == "2024-01-02"
    for source, message in [
        ({"a": [1], "b": []}, "length"),
        ({"a": "xy"}, "list"),
        (3, "int"),
        ([], "empty"),
    ]:
        with refuses(message):
            read_table(source)


def test_csv_is_safe_for_excel(tmp_path):
    names = ["=1+1", "-x", "'@a", "\tZoë", "\rb"]
    columns = {"@name": names, "pay": ["-0.10", "1.234", "", "2", "3"], "n": [-1, 2.5, None, 0, 0]}
    write_table(tmp_path / "out.csv", columns, numeric=["pay"])
    expected = (
        "\ufeff'@name,pay,n\r\n'=1+1,-0.10,-1\r\n'-x,1.234,2.5\r\n''@a,,\r\n'\tZoë,2,0\r\n\"'\rb\",3,0\r\n"
    )
    assert (tmp_path / "out.csv").read_bytes().decode() == expected
    assert read_table(tmp_path / "out.csv").text("@name").to_list() == names


def test_xlsx_keeps_text_and_numbers_apart(tmp_path):
    columns = {"id": ["00123", "=1+1", "<r>é</r>"], "pay": ["-0.10", "", "1234567890123456.78"]}
    write_table(tmp_path / "out.xlsx", pl.DataFrame(columns), numeric=["pay"])
    book = python_calamine.load_workbook(tmp_path / "out.xlsx")
    rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert rows == [["id", "pay"], ["00123", -0.1], ["=1+1", ""], ["<r>é</r>", "1234567890123456.78"]]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with refuses("1,048,575 rows", ".csv"):
        write_table(path, {"x": np.zeros(1_048_576, int)})
    with refuses("row 2", "not a decimal number"):
        write_table(path, {"x": ["=1"]}, numeric=["x"])

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    with refuses("No space"):
        write_table(path, {"x": [1]})
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


TEXT = st.text("aé中1.,;|'\"=+-@ \t\r\n_<&", max_size=8).map(str.strip)
ROWS = st.lists(st.tuples(TEXT, TEXT, st.decimals(-(10**9), 10**9, places=3)), min_size=1, max_size=5)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(ROWS, st.sampled_from(["csv", "tsv", "xlsx"]))
def test_round_trip(tmp_path_factory, rows, suffix):
    path = tmp_path_factory.getbasetemp() / f"round_trip.{suffix}"
    first, second, pay = map(list, zip(*rows))
    write_table(path, {"first": first, "second": second, "pay": list(map(str, pay))}, numeric=["pay"])
    table = read_table(path, ["first", "pay"])
    assert (table.text("first").to_list(), table.text("second").to_list()) == (first, second)
    assert table.numbers("pay").tolist() == list(map(float, pay))


def test_the_libraries_of_formats_load_only_when_needed():
    libraries = {"xlsxwriter", "python_calamine", "pyreadstat"}
    code = f"import sys, incentiva.io.tables; assert not {libraries} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
