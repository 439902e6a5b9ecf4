"""People's features: numbers, dates, labels and blanks, from every kind of source."""

import csv
import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from incentiva.core.errors import IncentivaError
from incentiva.io.tables import Problems, read_features, read_table, table_features

MARCH_4 = 19786  # 2024-03-04


def cells(column):
    codes = [-1] * len(column.numbers) if column.codes is None else column.codes.tolist()
    assert sorted(set(codes) - {-1}) == list(range(len(set(column.labels))))
    assert np.isnan(column.numbers[np.array(codes) >= 0]).all()
    return [
        column.labels[code] if code >= 0 else None if np.isnan(number) else number
        for number, code in zip(column.numbers.tolist(), codes)
    ]


def read(values, **options):
    return cells(read_features({"x": values}, ["x"], **options)[1][0])


MEANINGS = {
    "12": 12,
    " -0.5 ": -0.5,
    "$1,234.50": 1234.5,
    "12%": 0.12,
    "1,5": 1.5,
    "5 EUR": 5,
    "1e3": 1000,
    "yes": 1,
    "FALSE": 0,
    "Y": 1,
    "n": 0,
    "T": "T",
    "F": "F",
    " gold ": "gold",
    "gold": "gold",
    **dict.fromkeys(["", " ", "NA", "null", "NaN", "None", "NaT", "<NA>"]),
    **{label: label for label in ["0000-00-00", "2023-02-29", "1.2.10", "C001", "18-24", "$", "9999-12-31"]},
    **dict.fromkeys(["2024-03-04", "2024/3/4", "4 Mar 2024", "04-Mar-24", "March 4, 2024"], MARCH_4),
    **dict.fromkeys(["2024-03-04T06:00:00Z", "2024-03-04 07:30:00.000+01:30"], MARCH_4 + 0.25),
    **dict.fromkeys(
        ["March 4th, 2024 6:00 PM", "2024-03-04T13:00-05", "2024-03-04 18:00:00"], MARCH_4 + 0.75
    ),
    "4 MAR 2024 12:00 am": MARCH_4,
    "14.3.2024": MARCH_4 + 10,
    "1/1/70": 0,
    "01/01/1900": "1900-01-01",
}


def test_a_cell_means_the_same_alone_and_among_thousands():
    assert {text: read([text])[0] for text in MEANINGS} == MEANINGS
    crowd = [*MEANINGS, *(f"id{n}" for n in range(3000)), "gold"]
    expected = [*MEANINGS.values(), *crowd[len(MEANINGS) :]]
    assert read(crowd) == read(pl.Series(crowd)) == read(np.array(crowd)) == expected
    assert cells(table_features(read_table({"x": crowd}), ["x"])[0]) == expected


def test_one_letter_codes_stay_apart():
    assert len(set(read(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ")))) == 26


def test_every_source_gives_the_same_columns(tmp_path):
    people = {
        "age": [31, "unknown", None],
        "spend": [0.5, None, 12.25],
        "visits": [1, 2, None],
        "member": [True, None, False],
        "tier": ["gold", None, " tin"],
        "joined": [dt.date(2024, 3, 4), None, dt.date(9999, 12, 31)],
        "seen": [dt.datetime(2024, 3, 4, 6), dt.datetime(1970, 1, 2), None],
    }
    rows = list(zip(*people.values()))
    with open(tmp_path / "p.csv", "w", newline="") as file:
        csv.writer(file).writerows([people, *rows])
    with xlsxwriter.Workbook(tmp_path / "p.xlsx", {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        page = book.add_worksheet()
        for number, row in enumerate([list(people), *rows]):
            page.write_row(number, 0, row)
    frame, polars = pd.DataFrame(people), pl.DataFrame(people, strict=False)
    arrays = {name: np.array(people[name], "datetime64[s]") for name in ("joined", "seen")}
    sources = [
        *(tmp_path / "p.csv", tmp_path / "p.xlsx", people, [dict(zip(people, row)) for row in rows]),
        *(people | arrays, frame, frame.astype(object), frame.convert_dtypes(), frame.astype("category")),
        frame.assign(seen=frame["seen"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        polars,
        polars.with_columns(
            pl.col("seen").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
            pl.col("tier").cast(pl.Categorical),
        ),
    ]
    for source in sources:
        count, columns = read_features(source, list(people))
        assert (count, read_features(source, [])) == (3, (3, ()))
        for found in (columns, table_features(read_table(source), list(people))):
            assert [column.is_date for column in found] == [False] * 5 + [True] * 2
            assert list(map(cells, found)) == [
                *([31, "unknown", None], [0.5, None, 12.25], [1, 2, None], [1, None, 0]),
                *(["gold", None, "tin"], [MARCH_4, None, "9999-12-31"], [MARCH_4 + 0.25, 1, None]),
            ]


def test_unusual_cells():
    odd = [
        Decimal("1.5"),
        np.int8(2),
        np.True_,
        pd.NaT,
        pd.NA,
        np.datetime64("NaT", "s"),
        ["a"],
        np.str_("b"),
    ]
    assert read(odd) == [1.5, 2, 1, None, None, None, "['a']", "b"]
    assert read(np.ma.array([1, 2], mask=[False, True])) == [1, None]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.datetimes(dt.datetime(1950, 1, 1), dt.datetime(2049, 12, 31)), min_size=1, max_size=20),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%m-%y", "%d-%b-%y", "%B %d, %Y"]),
    st.sampled_from([" %H:%M:%S.%f", " %I:%M:%S.%f %p"]),
)
def test_written_moments_are_read_back(moments, date, clock):
    expected = [(moment - dt.datetime(1970, 1, 1)) / dt.timedelta(days=1) for moment in moments]
    order = "month-first" if date.startswith("%m") else "day-first"
    assert read([moment.strftime(date + clock) for moment in moments], dates=order) == expected
    assert read(moments) == read(pl.Series(moments)) == expected


def test_the_order_of_day_and_month_is_never_guessed():
    assert read(["04/03/2024", "14/03/2024"]) == read(["03/04/2024", "03/14/2024"]) == [MARCH_4, MARCH_4 + 10]
    assert read(["03/03/2024"]) == [MARCH_4 - 1]
    both = {"a": ["03/04/2024"], "b": ["03/14/2024"]}
    assert cells(read_features(both, ["a", "b"])[1][0]) == [MARCH_4]
    assert cells(table_features(read_table(both), ["a"])[0]) == [MARCH_4]
    for others in ([], ["13/01/2024", "01/13/2024"]):
        with pytest.raises(IncentivaError, match=r"row 2: x is '04/03/2024'.*dates=.*--dates"):
            read(["", "04/03/2024", *others])
    with pytest.raises(IncentivaError, match="row 1: x is '03/14/2024', which is not a date with"):
        read(["03/14/2024"], dates="day-first")
    with pytest.raises(IncentivaError, match="did you mean 'day-first'"):
        read([1], dates="dayfirst")


def test_other_numbers_settle_a_comma():
    assert read(["1,234", "0.5"]) == [1234, 0.5]
    assert read(["1,234", "0,5"]) == read(["1,234", 0.5], decimal=",") == [1.234, 0.5]


@pytest.mark.parametrize(
    "bad", ["1,234", "#DIV/0!", "-inf", np.inf, 2e30, "1e31", 10**400, "€5"], ids=lambda bad: str(bad)[:8]
)
def test_a_bad_number_is_refused_by_its_row(bad):
    for first in ["$1"] if bad == "€5" else ["a", 1]:
        with pytest.raises(IncentivaError, match=r"^the table, row 2: x "):
            read([first, bad])
        with pytest.raises(IncentivaError, match=r"^the table, row 2: x "):
            table_features(read_table({"x": [first, bad]}), ["x"])


def test_part_of_a_table_reads_as_the_whole_does():
    table = read_table({"x": ["14/03/2024", "other", "04/03/2024", "#REF!", "never"]}).take([2, 3, 4])
    problems = Problems(table)
    assert cells(table_features(table, ["X"], problems=problems)[0]) == [MARCH_4, None, "never"]
    with pytest.raises(IncentivaError, match="row 4: x holds the Excel error"):
        problems.raise_if_any()


def test_only_named_columns_are_touched_and_none_is_changed():
    spend = np.array([1.0, np.inf])
    with pytest.raises(IncentivaError, match="row 2: Total Spend is 'inf'"):
        read_features({"other": object(), "Total Spend": spend}, ["total_spend"])
    assert spend[1] == np.inf
    with pytest.raises(IncentivaError, match=r"no column 'spnd' \(did you mean 'spend'"):
        read_features({"spend": spend}, ["spnd"])
    with pytest.raises(IncentivaError, match="differ in length"):
        read_features({"a": [1], "b": [1, 2]}, ["a", "b"])
