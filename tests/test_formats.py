"""Packed files, Parquet and Stata."""

import bz2
import datetime
import gzip
import io
import lzma
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import test_tables
from test_tables import CLEAN, EUROPEAN, refuses

import incentiva as inc
from incentiva.core.errors import IncentivaError
from incentiva.io.tables import packed, read_features, size_limit, stata

pd = pytest.importorskip("pandas")
read = test_tables.read

FIXTURES = Path(__file__).parent / "fixtures"
PEOPLE = {"person": ["José", "Zoë"], "offer_id": ["00123", "7"], "reward": [0.5, 1234.25]}


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def parquet(columns, **options):
    pl.DataFrame(columns).write_parquet(content := io.BytesIO(), **options)
    return content.getvalue()


def dta(columns, version=118, **options):
    pd.DataFrame(columns).to_stata(content := io.BytesIO(), write_index=False, version=version, **options)
    return content.getvalue()


def tarred():
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("people.csv"))
    return content.getvalue()


PACKERS = {
    "a.csv.gz": gzip.compress,
    "a.csv.bz2": bz2.compress,
    "a.CSV.XZ": lambda content: lzma.compress(content, preset=0),
    "a.zip": lambda content: zipped({"a.csv": content}),
}
SAME = {
    **{name: pack(EUROPEAN.encode("utf-16")) for name, pack in PACKERS.items()},
    "joined.gz": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "mac.zip": zipped({"d/": "", "d/a.csv": CLEAN, "__MACOSX/d/._a.csv": "\0", "README.txt": "Hello"}),
    "a.json.gz": gzip.compress(pl.DataFrame(PEOPLE).write_json().encode()),
    "a.parquet": parquet(PEOPLE),
    "stata.zip": zipped({"a.dta": dta(PEOPLE), "codebook.pdf": "%PDF"}),
    "big-endian.dta": dta(PEOPLE, 114, byteorder=">"),
    "long-texts.dta": dta(PEOPLE, convert_strl=["person"]),
    **{f"{version}.dta": dta(PEOPLE, version) for version in (114, 117, 118, 119)},
}


@pytest.mark.parametrize("name", SAME)
def test_reads_like_the_clean_file_whatever_its_name(read, name):
    for called in (name, name if "json" in name else "download"):
        table = read(SAME[name], "reward", name=called)
        assert table.text("person").to_list() == PEOPLE["person"]
        assert table.text("offer_id").to_list() == PEOPLE["offer_id"]
        assert table.numbers("reward").tolist() == PEOPLE["reward"]


@pytest.mark.parametrize("name", SAME)
def test_a_file_that_is_cut_short_says_so(read, name):
    content = SAME[name]
    for length in (len(content) // 3, len(content) * 3 // 4, len(content) - 3):
        with refuses(name, "cut short"):
            read(content[:length], name=name)


@pytest.mark.parametrize(
    ("name", "content", "parts"),
    [
        ("a.parquet", CLEAN, ["not Parquet", "'person,offer_id", "rename it to .csv"]),
        ("a.dta", "<!DOCTYPE html>", ["not Stata data", "DOCTYPE"]),
        ("a.csv.gz", CLEAN, ["not a gzip file", "text"]),
        ("a.xlsx", CLEAN, ["not a workbook", "text"]),
        ("a.dta", bytes(range(99)), ["damaged or is not Stata data"]),
        ("a.csv.gz", gzip.compress(b""), ["is empty"]),
        ("a.zip", zipped({}), ["is empty"]),
        ("a.zip", zipped({"a.csv": CLEAN, "b.dta": ""}), ["several files", "'a.csv', 'b.dta'"]),
        ("a.gz", gzip.compress(SAME["a.zip"]), ["packed twice"]),
        ("a.tar.gz", tarred(), ["tar archive", "unpack it"]),
        ("a.csv.zst", b"\x28\xb5\x2f\xfd\0", ["Zstandard", "unpack it"]),
        ("a.sav", b"$FL2@(#) SPSS", ["SPSS", "export"]),
        ("a.rds", gzip.compress(b"X\n\0\0\0\3"), ["R data", "export"]),
        ("a.parquet", parquet(pl.DataFrame(PEOPLE).clear()), ["no rows"]),
        ("a.dta", dta({"x": np.zeros(0)}), ["no rows"]),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value else "",
)
def test_other_files_are_named_for_what_they_are(read, name, content, parts):
    with refuses(name, *parts):
        read(content, name=name)


def test_text_may_begin_like_a_signature(read):
    for header in ("PAR1", "PARENT", "BZh9", "PK"):
        assert read(f"{header},x\n1,2\n").columns == [header, "x"]


def test_a_damaged_parquet_footer_is_refused_or_harmless(read):
    content = parquet(PEOPLE)
    for place in range(len(content) - 8 - int.from_bytes(content[-8:-4], "little"), len(content), 7):
        try:
            assert len(read(content[:place] + b"\xff" + content[place + 1 :], name="a.parquet")) == 2
        except IncentivaError as error:
            assert "a.parquet" in str(error)


def shared_long_text():
    """A thousand rows that point at one text."""
    return dta({"note": ["a" * 10_000] * 1000}, convert_strl=["note"])


SWELLING = {
    **{name: lambda pack=pack: pack(b"x\n" + b"1234567\n" * 500_000) for name, pack in PACKERS.items()},
    "rows.parquet": lambda: parquet({"x": np.zeros(10**6, np.int8)}),
    "pages.parquet": lambda: parquet({"x": [f"{row}{'a' * 100_000}" for row in range(50)]}),
    "shared.parquet": lambda: parquet({"x": pl.Series(["a" * 10_000] * 1000, dtype=pl.Categorical)}),
    "lists.parquet": lambda: parquet({"x": np.zeros((2, 500_000), np.int8)}),
    "rows.dta": lambda: dta({"x": np.zeros(200_000, np.int8)}),
    "shared.dta": shared_long_text,
}


@pytest.mark.parametrize("name", SWELLING)
def test_the_limit_is_on_what_a_file_unpacks_to(read, monkeypatch, name):
    content = SWELLING[name]()
    monkeypatch.setattr(packed, "_KEPT_UNMEASURED", 1000)
    monkeypatch.setattr(stata, "_MEASURED_AT_ONCE", 100_000)
    read(SAME["118.dta"], name="imports.dta")
    tracemalloc.start()
    try:
        with size_limit(10**6), refuses(name, "unpacks to more than 1 MB"):
            read(content, name=name)
        assert tracemalloc.get_traced_memory()[1] < 2 * 10**6
    finally:
        tracemalloc.stop()


def test_a_file_within_the_limit_is_read_whole(read, monkeypatch):
    monkeypatch.setattr(packed, "_KEPT_UNMEASURED", 10)
    for name, pack in PACKERS.items():
        assert read(pack(CLEAN.encode()), name=name).numbers("reward").tolist() == PEOPLE["reward"]
    with size_limit(100_000):
        notes = ["a" * 10_000, *[""] * 999]
        assert read(dta({"note": notes}, convert_strl=["note"]), name="a.dta").text("note").to_list() == notes


def test_single_precision_reads_as_it_was_typed(read):
    columns = {"x": np.array([0.1, 19.99, 2**27 + 16, np.nan], np.float32)}
    for content in (parquet(columns), dta(columns)):
        np.testing.assert_array_equal(
            read(content).numbers("x", blank_ok=True), [0.1, 19.99, 2**27 + 16, np.nan]
        )


def test_parquet_text_that_is_stored_as_bytes(read):
    assert read(parquet({"x": [b"bus", None]})).text("x").to_list() == ["bus", ""]


@pytest.mark.parametrize("version", [114, 118])
@pytest.mark.parametrize(
    ("codes", "labels", "text", "numbers"),
    [
        ([1, 2, 3], {1: "bus", 2: "car", 3: "train"}, ["bus", "car", "train"], None),
        ([30, 99, 41], {99: "refused"}, ["30", "refused", "41"], None),
        ([1, 2, 3], {1: "other", 2: "other", 3: "bus"}, ["other (1)", "other (2)", "bus"], None),
        ([0, 1, 2], {0: "N/A"}, ["N/A", "1", "2"], None),
        ([1, 2, 3], {1: "$0", 2: "$5", 3: "$10"}, ["$0", "$5", "$10"], [0, 5, 10]),
        ([0, 1, 0], {0: "passed", 1: "chosen"}, ["passed", "chosen", "passed"], [0, 1, 0]),
        ([0, 1, 2], {0: "yes", 1: "no", 2: "no "}, ["yes", "no (1)", "no (2)"], None),
        ([1, 2, 1], {1: "yes", 2: "no"}, ["yes", "no", "yes"], [1, 0, 1]),
        ([0, 5, 10], {0: "None"}, ["None", "5", "10"], [0, 5, 10]),
        ([0, 1, 2], {0: "control", 1: "$5", 2: "$10"}, ["control", "$5", "$10"], [0, 5, 10]),
    ],
)
def test_stata_value_labels(read, version, codes, labels, text, numbers):
    table = read(dta({"x": np.array(codes, np.float32)}, version, value_labels={"x": labels}))
    assert table.text("x").to_list() == text
    if numbers:
        assert table.numbers("x").tolist() == numbers
    else:
        with refuses("number"):
            table.numbers("x")


def test_stata_missing_values_are_blank(read):
    content = dta({"x": np.array([7, 8, 9], np.int8)}, 114, value_labels={"x": {7: "7"}})
    # In a byte, 101 is . and 102 is .a
    table = read(content.replace(bytes([7, 8, 9]), bytes([7, 101, 102])))
    np.testing.assert_array_equal(table.numbers("x", blank_ok=True), [7, np.nan, np.nan])


def test_stata_dates(read, tmp_path):
    days = {"tc": "2024-03-04 18:30:05", "td": "2024-03-04", "tw": "2024-01-15", "tm": "1959-03-01"}
    days |= {"tq": "2024-10-01", "th": "2024-07-01"}
    columns = {unit: pd.to_datetime([day, None]) for unit, day in days.items()}
    content = dta(columns, convert_dates={unit: unit for unit in days})
    table = read(content.replace(b"%td" + bytes(10), b"%tdDD/NN/CCYY"), name="a.dta")
    assert {unit: table.text(unit).to_list() for unit in days} == {
        unit: [day, ""] for unit, day in days.items()
    }
    _, (column,) = read_features(tmp_path / "a.dta", ["td"])
    assert (
        column.is_date and column.numbers[0] == (datetime.date(2024, 3, 4) - datetime.date(1970, 1, 1)).days
    )


def test_an_old_stata_file_in_another_encoding(read):
    content = dta({"town": ["abcd"]}, 114).replace(b"abcd", "Łódź".encode("cp1250"))
    assert read(content, encoding="windows-1250").text("town")[0] == "Łódź"
    with refuses("encoding"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize("name", ["pilot.parquet", "pilot.dta"])
def test_a_pilot_gives_the_values_of_statsmodels(name):
    fit = inc.fit(FIXTURES / name, model="logit")
    assert [c.estimate for c in fit.coefficients().values()] == pytest.approx([-0.84057, 0.48773], abs=1e-5)
    assert fit.log_likelihood == pytest.approx(-196.642, abs=1e-3)


def test_packed_choices_give_the_values_of_an_independent_logit():
    weights = inc.fit(FIXTURES / "long.csv.gz", features=["time"]).coefficients()
    assert [weights[name].estimate for name in ("cost", "time")] == pytest.approx(
        [-0.49557, -0.26401], abs=1e-5
    )


@pytest.mark.parametrize("version", [114, 117])
def test_an_old_stata_file_may_hold_utf_8(read, version):
    content = dta({"town": ["abcdef"]}, version).replace(b"abcdef", "Genèv".encode())
    assert read(content).text("town")[0] == "Genèv"
