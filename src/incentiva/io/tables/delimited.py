"""Read CSV and its relatives."""

import csv
import io
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice

import numpy as np
import polars as pl

from incentiva.core.errors import IncentivaError
from incentiva.core.names import PADDING
from incentiva.io.tables.cells import FORMULA_START, Cells
from incentiva.io.tables.header import SAMPLE_ROWS, check_header, count_expected, find_header, reach
from incentiva.io.tables.numerals import look_like_values
from incentiva.io.tables.problems import Problems
from incentiva.io.tables.table import Sheet

_SEPARATORS = "\t;,|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(\r\n?|\n|$)', re.IGNORECASE)
_CELLS_PER_BATCH = 1 << 18
_SAMPLE_CHARACTERS = 1 << 20
_LONGEST_CELL = 2**31 - 1  # the most that Windows takes
_CSV_LOCK = threading.RLock()


def read_delimited(name: str, text: str, expect: Sequence[str]) -> Sheet:
    if re.fullmatch(rf'[{_SEPARATORS}"\s]*+', text):
        raise IncentivaError(f"{name} is empty")
    declared = _SEPARATOR_LINE.match(text)
    text = text[declared.end() :] if declared else text
    separator = declared[1] if declared else _choose_separator(text[:_SAMPLE_CHARACTERS], expect)
    first_line = 2 if declared else 1  # Excel does not show the sep= line
    if '"' in text:
        cells, lengths, lines = _split_quoted(name, text, separator, first_line)
    else:
        cells, lengths, lines = _split_unquoted(text, separator, first_line)
    if any(mark in text for mark in "'\"" + PADDING if mark not in "\r\n"):  # else there is nothing to trim
        cells = _unescaped(cells)
    starts = np.cumsum(lengths) - lengths
    filled = np.flatnonzero((cells != "").to_numpy())
    if not len(filled):
        raise IncentivaError(f"{name} is empty")
    # The last filled cell before each row's end tells how far that row reaches.
    last = np.searchsorted(filled, starts + lengths) - 1
    reaches = np.where(last < 0, 0, np.maximum(filled[last] + 1 - starts, 0))
    used = np.flatnonzero(reaches)

    def row(index: int) -> list[str]:
        return cells[int(starts[index]) : int(starts[index] + lengths[index])].to_list()

    top = used[0] + find_header([row(i) for i in range(used[0], len(starts))[:SAMPLE_ROWS]], expect)
    header, body = row(top), used[used > top]
    check_header(name, top + 1, header, expect)
    starts_below, lengths_below = starts[body], lengths[body]
    cells_or_blank = pl.concat([cells, pl.Series([""])], rechunk=True)

    def column(position: int) -> pl.Series:
        return cells_or_blank.gather(np.where(position < lengths_below, starts_below + position, len(cells)))

    named = [position for position, cell in enumerate(header) if cell]
    columns = [Cells(column(position)) for position in named]
    sheet = Sheet(name, [header[p] for p in named], columns, body + 1, lines[body], separator != ";")

    spills = reaches[body] > reach(header)
    shifted = spills & (lengths_below > len(header))
    if separator == "," and len(body):
        # Under a header that ends in commas a remark does no harm, but digits are half of a split number.
        shifted |= spills & column(reach(header)).str.contains("^[0-9]+$").to_numpy()
        # A split number can also push nothing but a blank last cell over the edge.
        for index in np.flatnonzero(~shifted & (lengths_below > max(len(header), lengths_below.min()))):
            shifted[index] = bool(re.search(r"[0-9],[0-9]+(,|$)", ",".join(row(body[index]))))
    # A missing column is the better explanation, and the caller reports it.
    if count_expected(header, expect) == count_expected(expect, expect):
        fix = "numbers with a decimal comma, and text with a comma," if separator == "," else None
        problems = Problems(sheet)
        problems.add(
            shifted,
            lambda i: (
                f"{lengths_below[i]} cells, but the header has {reach(header)}; put "
                f"{fix or f'text that contains {separator!r}'} in quotes, or name the extra column"
            ),
        )
        problems.raise_if_any()
    return sheet


def _unescaped(cells: pl.Series) -> pl.Series:
    """Trimmed, and without the apostrophe that keeps text from being run as a formula."""
    escaped = cells.str.starts_with("'").arg_true()
    escaped = escaped.filter(cells.gather(escaped).str.contains(f"^'{FORMULA_START}"))
    trimmed = cells.str.strip_chars(PADDING)
    if escaped.is_empty():
        return trimmed
    return trimmed.scatter(escaped, cells.gather(escaped).str.slice(1).str.strip_chars_end(PADDING))


def _split_unquoted(text: str, separator: str, first_line: int) -> tuple[pl.Series, np.ndarray, np.ndarray]:
    """All cells end to end, the number of cells in each row, and the line on which each row begins."""
    lines = pl.Series([text.replace("\r\n", "\n").replace("\r", "\n")]).str.split("\n")[0]
    rows = lines.str.split(separator)
    return rows.explode(), rows.list.len().to_numpy().astype(np.int64), np.arange(len(rows)) + first_line


@contextmanager
def _long_cells() -> Iterator[None]:
    """Lift the csv module's limit on a cell, which is one for the whole process."""
    with _CSV_LOCK:
        usual = csv.field_size_limit(_LONGEST_CELL)
        try:
            yield
        finally:
            csv.field_size_limit(usual)


@_long_cells()
def _split_quoted(
    name: str, text: str, separator: str, first_line: int
) -> tuple[pl.Series, np.ndarray, np.ndarray]:
    """The same where there are quotes. Polars would lose rows to one stray quote, such as an inch mark."""
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    batches, cells, lengths, lines_before = [], [], [], [0]
    try:
        for row in reader:
            cells += row
            lengths.append(len(row))
            lines_before.append(reader.line_num)
            if len(cells) > _CELLS_PER_BATCH:
                batches.append(pl.Series(cells, dtype=pl.String))
                cells = []
    except csv.Error:
        if (mended := _mend_quotes(text, separator)) != text:
            return _split_quoted(name, mended, separator, first_line)
        raise IncentivaError(
            f"{name}, line {lines_before[-1] + first_line}: a quote is not closed at the end of its cell; "
            'close it, and write a quote inside quotes as ""'
        ) from None
    batches.append(pl.Series(cells, dtype=pl.String))
    return pl.concat(batches, rechunk=True), np.array(lengths), np.array(lines_before[:-1]) + first_line


def _mend_quotes(text: str, separator: str) -> str:
    """Allow spaces after a closing quote, and more text where the quotes hide no separator."""
    ends = re.escape(separator) + r"\r\n"

    def mend(cell: re.Match[str]) -> str:
        quoted, rest = cell.groups()
        if not rest.strip():
            return quoted
        return cell[0] if re.search(f"[{ends}]", quoted) else '"' + (quoted + rest).replace('"', '""') + '"'

    return re.sub(rf'(?<![^{ends}]) *+("[^"]*+(?:""[^"]*+)*+")([^{ends}]*)', mend, text)


@_long_cells()
def _choose_separator(start: str, expect: Sequence[str]) -> str:
    is_cut = len(start) == _SAMPLE_CHARACTERS
    start = re.sub(rf"\A[{_SEPARATORS}\s]*[\r\n]", "", start)

    def sample(separator: str) -> Iterator[list[str]]:
        text = io.StringIO(start, newline="")
        with suppress(csv.Error):  # the full reading says where
            for row in islice(csv.reader(text, delimiter=separator, skipinitialspace=True), SAMPLE_ROWS):
                yield [cell.strip(PADDING) for cell in row]

    def merit(separator: str) -> tuple[float, ...]:
        rows = list(sample(separator))
        if is_cut and 1 < len(rows) < SAMPLE_ROWS:
            rows.pop()  # it ends within a long cell
        if not any(map(any, rows)):
            return ()
        top = find_header(rows, expect)
        header, body = rows[top], [row for row in rows[top + 1 :] if any(row)] or [rows[top]]
        splits = 2 * sum(len(row) > 1 for row in body) >= len(body)
        cells = pl.Series([cell for row in body for cell in row if cell], dtype=pl.String)
        whole = look_like_values(cells) | ~cells.str.contains(f"[{_SEPARATORS}]").to_numpy()
        return (
            count_expected(header, expect),
            splits and len(header) > 1,
            sum(len(row) <= len(header) or reach(row) <= len(header) for row in body) / len(body),
            whole.mean(),
            -top,
            splits or separator == ",",  # a single column counts as comma-separated
        )

    # The separators that do not occur all give one column, so the tab stands for them.
    return max((mark for mark in _SEPARATORS if mark in start or mark in "\t,"), key=merit)
