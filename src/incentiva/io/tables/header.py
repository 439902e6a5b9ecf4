"""Find the row of column names, below any titles."""

import re
from collections.abc import Sequence
from statistics import median_high

import polars as pl

from incentiva.core.errors import IncentivaError
from incentiva.core.names import plain
from incentiva.io.tables.numerals import look_like_values

SAMPLE_ROWS = 100
# A second file may have another separator, and its byte-order mark keeps a quote from being read as one.
NAME_EDGE = r'[,;|\t"]'
_SUBTITLES = 2  # lines that may follow a title which is also a column's name


def reach(row: Sequence[str]) -> int:
    """How many cells there are up to the last filled one."""
    return max((position + 1 for position, cell in enumerate(row) if cell), default=0)


def count_expected(row: Sequence[str], expect: Sequence[str]) -> int:
    return len(set(map(plain, expect)) & set(map(plain, row))) if expect else 0


def find_header(rows: list[list[str]], expect: Sequence[str]) -> int:
    """The header's index among the first rows, which are trimmed and not all blank."""
    top = _likeliest(rows, expect)
    names = _names(rows[top])
    # Where files were joined, the first one must not be skipped as a title.
    for index, above in enumerate(map(_names, rows[:top])):
        if above and (above <= names or above >= names):
            subtitles = _SUBTITLES if len(above) == 1 < len(names) else 0
            if sum(map(any, rows[index + 1 : top])) > subtitles:
                return index
    return top


def _names(row: Sequence[str]) -> set[str]:
    return {plain(part) for cell in row for part in re.split(NAME_EDGE, cell) if part}


def _likeliest(rows: list[list[str]], expect: Sequence[str]) -> int:
    found = [count_expected(row, expect) for row in rows]
    if not any(found):
        return _by_shape(rows)
    best = [index for index, count in enumerate(found) if count == max(found)]
    # A title can be the very name of a column.
    by_shape = _by_shape(rows) if len(best) > 1 else None
    return by_shape if by_shape in best else best[0]


def check_header(name: str, number: int, header: list[str], expect: Sequence[str]) -> None:
    """Refuse to lose a first row of data by taking it for names."""
    names = pl.Series([cell for cell in header if cell], dtype=pl.String)
    if not count_expected(header, expect) and look_like_values(names).all():
        needed = f" ({', '.join(expect)})" if expect else ""
        raise IncentivaError(f"{name}, row {number}: these are numbers; add a row of column names{needed}")


def _by_shape(rows: list[list[str]]) -> int:
    filled = [index for index, row in enumerate(rows) if any(row)]
    flags = iter(look_like_values(pl.Series([cell for row in rows for cell in row], dtype=pl.String)))
    values = [sum(next(flags) for _ in row) for row in rows]
    usual = median_high(reach(rows[index]) for index in filled[len(filled) // 2 :])
    header = filled[0]
    for position, index in enumerate(filled[1:-1], 1):
        width, width_above = reach(rows[index]), reach(rows[header])
        if values[index]:
            if width >= usual:
                break
            continue
        if width_above < min(width, usual):
            header = index
        elif width >= usual and all(values[later] for later in filled[position + 1 :]):
            # As wide as the table: only a gap, or a phrase on its own, marks what is above as a title.
            phrases = [cell for cell in rows[header] if cell]
            is_phrase = len(phrases) == 1 and " " in phrases[0]
            if is_phrase or not all(map(any, rows[header:index])):
                header = index
    return header
