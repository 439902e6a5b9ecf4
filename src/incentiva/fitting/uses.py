"""Which of a table's columns a fit used for what, and which it did not use."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from incentiva.core.names import plain
from incentiva.fitting.layouts import TableLayout, key_columns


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


def near_misses(layout: TableLayout, name: str, unused: Sequence[str]) -> list[str]:
    """A warning of columns such as payment.buss, while some option has no column of that name and so gets a default."""
    own, table = layout.own_columns(name), layout.source.table
    if len(own) == len(layout.options) or (not own and name in layout.source):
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
