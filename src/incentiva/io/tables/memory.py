"""Take the columns of a mapping, a list of dicts or a data frame."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence, Set
from functools import partial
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


# A column is fetched only if it is wanted.
NamedColumns = list[tuple[str, Callable[[], Column]]]

IN_MEMORY = "the table"


def checked_columns(name: str, named: NamedColumns) -> list[tuple[str, Column]]:
    columns = [(header, fetch()) for header, fetch in named]
    for header, values in columns:
        is_column = isinstance(values, Collection | pl.Series) and getattr(values, "ndim", 1) == 1
        if not is_column or isinstance(values, str | bytes | Mapping | Set):
            raise IncentivaError(f"{name}: column {header!r} must be a list with one value for each row")
    if len({len(values) for _, values in columns}) > 1:
        lengths = ", ".join(f"{header} has {len(values)}" for header, values in columns)
        raise IncentivaError(f"{name}: the columns differ in length ({lengths})")
    return columns


def _field(rows: Sequence[Mapping[str, object]], header: str) -> Column:
    return [row.get(header) for row in rows]


def named_columns(source: object) -> NamedColumns:
    if isinstance(source, Mapping):
        return [(str(header), partial(source.__getitem__, header)) for header in source]
    if isinstance(source, pl.DataFrame):
        return [(header, partial(source.get_column, header)) for header in source.columns]
    # pandas, whose named index is data too
    if hasattr(source, "columns") and hasattr(source, "index") and hasattr(source, "iloc"):
        levels = [level for level in source.index.names if level is not None and level not in source.columns]
        return [
            *((str(level), partial(source.index.get_level_values, level)) for level in levels),
            *(
                (str(header), partial(source.iloc.__getitem__, (slice(None), position)))
                for position, header in enumerate(source.columns)
            ),
        ]
    if isinstance(source, Sequence) and all(isinstance(row, Mapping) for row in source):
        headers = dict.fromkeys(header for row in source for header in row)
        return [(str(header), partial(_field, source, header)) for header in headers]
    raise IncentivaError(
        "a table must be a path, a mapping of column names to values, a list of dicts or a data frame, "
        f"not {type(source).__name__}"
    )


def columns_of(name: str, source: InMemory) -> list[tuple[str, Cells]]:
    return [(header, cells_from(values)) for header, values in checked_columns(name, named_columns(source))]
