"""Refuse a second row of column names, which would pass for one more person or option."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from incentiva.core.names import plain
from incentiva.io.tables.header import NAME_EDGE
from incentiva.io.tables.numerals import look_like_values
from incentiva.io.tables.problems import Problems
from incentiva.io.tables.table import Sheet


def refuse_repeated_header(sheet: Sheet, expect: Sequence[str]) -> None:
    """Joined files may differ in the order and spelling of their columns, and in the optional ones."""
    headers = pl.Series([header for header in sheet.headers if header], dtype=pl.String)
    # A data frame's columns may be called 0 and 1, like its values.
    names = {plain(header): header for header in headers.filter(~look_like_values(headers))}
    needed = set(map(plain, expect)) & names.keys() or set(names)
    if not needed:
        return
    # A fast search for one name leaves few rows to look at in full.
    name = min(needed)
    spellings = "|".join(
        r"[\s_-]+".join(map(pl.escape_regex, form.split("_"))) for form in (name, names[name])
    )
    pattern = f"(?i)(^|{NAME_EDGE})({spellings})($|{NAME_EDGE})"
    found = [cells.text.str.contains(pattern).to_numpy() for cells in sheet.columns]
    suspects = np.flatnonzero(np.any(found, axis=0))
    columns = list(map(plain, sheet.headers))

    def is_header(row: Sequence[str]) -> bool:
        held = [{plain(part) for part in (cell, *re.split(NAME_EDGE, cell))} for cell in row]
        in_place = {column for column, parts in zip(columns, held) if column in parts}
        anywhere = names.keys() & set().union(*held)
        return needed <= in_place or (needed <= anywhere and len(anywhere) > 1)

    rows = zip(*(cells.text.gather(suspects) for cells in sheet.columns))
    problems = Problems(sheet)
    problems.add(
        [index for index, row in zip(suspects, rows) if is_header(row)],
        "the column names appear again, as when files are joined; "
        "remove this row, once the columns below it match those above",
    )
    problems.raise_if_any()
