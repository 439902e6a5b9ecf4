"""Take the columns of a mapping, a list of dicts or a data frame."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence, Set
from typing import Protocol

import polars as pl

from incentiva.core.errors import IncentivaError
from incentiva.io.tables.cells import Cells, Column, cells_from


class PandasFrame(Protocol):
    """Enough to recognise one without importing pandas."""

    @property
    def columns(self) -> object: ...
    def items(self) -> Iterable[tuple[Hashable, Column]]: ...


InMemory = Mapping[str, Column] | Sequence[Mapping[str, object]] | pl.DataFrame | PandasFrame


def columns_of(name: str, source: InMemory) -> list[tuple[str, Cells]]:
    columns = []
    for header, values in _named_values(source):
        is_column = isinstance(values, Collection | pl.Series) and getattr(values, "ndim", 1) == 1
        if not is_column or isinstance(values, str | bytes | Mapping | Set):
            raise IncentivaError(f"{name}: column {header!r} must be a list with one value for each row")
        columns.append((str(header), cells_from(values)))
    if len({len(cells.text) for _, cells in columns}) > 1:
        lengths = ", ".join(f"{header} has {len(cells.text)}" for header, cells in columns)
        raise IncentivaError(f"{name}: the columns differ in length ({lengths})")
    return columns


def _named_values(source: object) -> list[tuple[Hashable, Column]]:
    if isinstance(source, pl.DataFrame):
        return [(series.name, series) for series in source.iter_columns()]
    if isinstance(source, Mapping):
        return list(source.items())
    # pandas, whose named index is data too
    if hasattr(source, "columns") and hasattr(source, "index") and hasattr(source, "items"):
        levels = [level for level in source.index.names if level is not None and level not in source.columns]
        return [*((level, source.index.get_level_values(level)) for level in levels), *source.items()]
    if isinstance(source, Sequence) and all(isinstance(row, Mapping) for row in source):
        headers = dict.fromkeys(header for row in source for header in row)
        return [(header, [row.get(header) for row in source]) for header in headers]
    raise IncentivaError(
        "a table must be a path, a mapping of column names to values, a list of dicts or a data frame, "
        f"not {type(source).__name__}"
    )
