"""Which of a table's columns a fit used for what, and which it did not use."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from incentiva.core.names import plain
from incentiva.fitting.layouts import YES_NO, TableLayout, key_columns

_AVAILABILITY = re.compile(r"(.*[\W_0-9])?(av|avail|availability)([\W_0-9].*)?")


class ColumnUses(NamedTuple):
    #: For each part in the fit, such as "payment" or "feature time", its columns.
    used: Mapping[str, Sequence[str]] = {}
    #: For each part that has a column for each option, those options.
    options: Mapping[str, Sequence[str]] = {}
    unused: Sequence[str] = ()

    @staticmethod
    def of(
        layout: TableLayout,
        keys: Mapping[str, str | None],
        by_option: Mapping[str, str | None],
        in_formulas: Mapping[str, Iterable[str]],
    ) -> "ColumnUses":
        """Each mapping goes from a part to the name that was given for it."""
        source, used, options = layout.source, {}, {}
        for part, name in keys.items():
            if name:
                used[part] = [name] if name in source else key_columns(source.table, name)
        for part, name in by_option.items():
            if name and (own := layout.own_columns(name)):
                used[part], options[part] = list(own.values()), list(own)
            elif name:
                used[part] = [name]
        used |= {part: list(dict.fromkeys(names)) for part, names in in_formulas.items()}
        used = {part: list(map(source.header, names)) for part, names in used.items() if names}
        taken = {plain(name) for names in used.values() for name in names} | {""}
        return ColumnUses(used, options, [name for name in source.headers if plain(name) not in taken])

    def lines(self) -> list[str]:
        lines = []
        for part, columns in self.used.items():
            if part in self.options:
                columns = [f"{column} ({option})" for column, option in zip(columns, self.options[part])]
            lines.append(f"{part}: {', '.join(columns)}")
        return [*lines, f"not used: {', '.join(self.unused)}"] if self.unused else lines


def near_misses(
    layout: TableLayout, name: str, unused: Sequence[str], of_unchosen: bool = False
) -> list[str]:
    """A warning of columns such as payment.buss, while some option has no column of that name and so gets a default.

    With `of_unchosen` they may also belong to an option that nobody chose, and that is therefore not known.
    """
    own, table = layout.own_columns(name), layout.source.table
    if (len(own) == len(layout.options) and not of_unchosen) or (not own and name in layout.source):
        return []
    stem = re.escape(plain(name))
    pattern = re.compile(rf"{stem}[\W_0-9].*|.*[\W_0-9]{stem}")
    alike = [
        column
        for column in unused
        if pattern.fullmatch(plain(column)) and table.columns.count(column) == 1 and table.is_numeric(column)
    ]
    if not alike:
        return []
    return [
        f"{', '.join(alike)} {'are' if alike[1:] else 'is'} not used as {name}, since the options are "
        f"{', '.join(layout.options)}. If that is wrong, rename the column or give --options"
    ]


def unused_availability(layout: TableLayout, unused: Sequence[str]) -> list[str]:
    """A warning of columns such as CAR_AV that mark some options as missing, for a fit that uses none."""
    table = layout.source.table
    marks = [
        (column, found[2])
        for column in unused
        if (found := _AVAILABILITY.fullmatch(plain(column)))
        and table.columns.count(column) == 1
        and _has_marks_of_no(table.text(column))
    ]
    return [
        f"{column} is not used, so every option counts as available. If it says which were, add --available {name}"
        for column, name in marks[:1]
    ]


def _has_marks_of_no(cells: pl.Series) -> bool:
    texts = {text.lower().removesuffix(".0") for text in cells.unique()} - {""}
    return any(no in texts and texts <= {no, yes} for no, yes in YES_NO)
