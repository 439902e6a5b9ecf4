"""Read and write the rows of any table, one or a million, on SQLite and PostgreSQL alike."""

import collections
import functools
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from incentiva.core.contracts import Ints

_KEYS_A_QUERY, _VALUES_A_STATEMENT = 5_000, 999
_ROWS_AN_INSERT, _ROWS_A_SCAN = 20_000, 100_000
_TYPES = {int: pl.Int64, str: pl.String, bool: pl.Boolean, float: pl.Float64, bytes: pl.Binary}
#: A named tuple, whose fields are those that its statement selects.
Record = Any


@functools.cache
def _record_type(names: tuple[str, ...]) -> Record:
    return collections.namedtuple("Record", names)


def _listed(cells: Sequence[object] | np.ndarray | pl.Series) -> Sequence:
    if isinstance(cells, pl.Series):
        return cells.to_list()
    return cells.tolist() if isinstance(cells, np.ndarray) else cells


class Rows:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection, self._is_sqlite = connection, connection.dialect.name == "sqlite"

    def query(self, statement: str, *values: object) -> list[Record]:
        """SQL as it stands, with ? for each value. It costs a tenth of a statement that SQLAlchemy builds."""
        statement = statement if self._is_sqlite else statement.replace("?", "%s")
        cursor = self.connection.connection.cursor()
        try:
            cursor.execute(statement, values)
            rows = cursor.fetchall() if cursor.description else []
        except self.connection.dialect.loaded_dbapi.Error as error:
            raise sa.exc.OperationalError(statement, None, error) from error
        return (
            list(map(_record_type(tuple(each[0] for each in cursor.description))._make, rows)) if rows else []
        )

    def query_each(self, statement: str, keys: Collection[int | str]) -> list[Record]:
        """The rows of a statement with `IN (?)`, for all these keys."""
        rows, listed = list[Record](), list(keys)
        if listed and not self._is_sqlite:  # One statement for any number, so that its plan is kept.
            kind = "text" if isinstance(listed[0], str) else "bigint"
            return self.query(statement.replace("IN (?)", f"= ANY(CAST(? AS {kind}[]))"), listed)
        for first in range(0, len(listed), _KEYS_A_QUERY):
            some = listed[first : first + _KEYS_A_QUERY]
            rows += self.query(statement.replace("?", ", ".join("?" * len(some))), *some)
        return rows

    def update(self, table: sa.Table, key: int, **values: object) -> None:
        changes = ", ".join(f"{name} = ?" for name in values)
        self.query(f"UPDATE {table.name} SET {changes} WHERE id = ?", *values.values(), int(key))

    def insert(
        self, table: sa.Table, columns: Mapping[str, Sequence[object] | np.ndarray | pl.Series]
    ) -> None:
        """Every column without a default of null must be given."""
        names = ", ".join(columns)
        for first in range(0, len(columns["id"]), _ROWS_AN_INSERT):
            part = {name: _listed(cells[first : first + _ROWS_AN_INSERT]) for name, cells in columns.items()}
            if self._is_sqlite:
                rows, marks = list(zip(*part.values())), f"({', '.join('?' * len(part))})"
                statement = f"INSERT INTO {table.name} ({names}) VALUES "
                # Between two rows the driver lets other threads in, which is slow for a service.
                if len(rows) * len(part) <= _VALUES_A_STATEMENT:
                    self.query(statement + ", ".join([marks] * len(rows)), *itertools.chain(*rows))
                else:
                    self.connection.exec_driver_sql(statement + marks, rows)
                continue
            # As one document, which is several times quicker than a message for each row.
            types = {name: _TYPES[table.c[name].type.python_type] for name in part}
            for name in [name for name, kind in types.items() if kind == pl.Binary]:
                part[name], types[name] = [rf"\x{cell.hex()}" for cell in part[name]], pl.String
            source = f"json_populate_recordset(NULL::{table.name}, ?::json)"
            document = pl.DataFrame(part, types).write_json()
            self.query(f"INSERT INTO {table.name} ({names}) SELECT {names} FROM {source}", document)

    def delete(self, table: sa.Table, keys: Ints) -> None:
        for first in range(0, len(keys), _KEYS_A_QUERY):
            self.connection.execute(
                table.delete().where(table.c.id.in_(keys[first : first + _KEYS_A_QUERY].tolist()))
            )

    def row(self, table: sa.Table, condition: sa.ColumnElement[bool]) -> sa.Row | None:
        return self.connection.execute(sa.select(table).where(condition)).one_or_none()

    def frame(self, table: sa.Table, *conditions: sa.ColumnElement[bool]) -> pl.DataFrame:
        types = {column.name: _TYPES[column.type.python_type] for column in table.c}
        result = self.connection.execute(
            sa.select(table).where(*conditions),
            execution_options={"yield_per": 50_000} if not conditions else {},
        )
        parts = [
            pl.DataFrame(list(zip(*rows)), schema=types, orient="col") for rows in result.partitions(50_000)
        ]
        return pl.concat([pl.DataFrame(schema=types), *parts]).sort("id")

    def scan(self, table: sa.Table, **columns: sa.ColumnElement) -> pl.DataFrame:
        """`id` and these `columns` of every row. Doubles may lose their last digits, so this is for statistics.

        Each column comes as one JSON array, which is several times quicker than a tuple for each row.
        """
        columns = {"id": table.c.id, **columns}
        gather = sa.func.json_group_array if self._is_sqlite else sa.func.json_agg
        query = sa.select(*(sa.cast(gather(column), sa.Text) for column in columns.values()))
        types = {name: _TYPES[column.type.python_type] for name, column in columns.items()}
        parts = [pl.DataFrame(schema=types)]
        for first in range(0, self.connection.scalar(sa.select(sa.func.max(table.c.id))) or 0, _ROWS_A_SCAN):
            arrays = self.connection.execute(query.where(table.c.id.between(first + 1, first + _ROWS_A_SCAN)))
            parts.append(
                pl.DataFrame([tuple(arrays.one())], list(types), orient="row").select(
                    pl.col(name).str.json_decode(pl.List(kind)).explode() for name, kind in types.items()
                )
            )
        return pl.concat(parts).sort("id")

    def matching(self, column: sa.Column, keys: np.ndarray) -> pl.DataFrame:
        """The rows in which `column` is one of the sorted `keys`, at a cost that follows the keys alone."""
        if keys.dtype.kind == "i" and len(keys) and keys[-1] - keys[0] < 4 * len(keys):
            rows = self.frame(column.table, column.between(int(keys[0]), int(keys[-1])))
            return rows.filter(np.isin(rows[column.name].to_numpy(), keys))
        chunks = [keys[first : first + _KEYS_A_QUERY] for first in range(0, max(len(keys), 1), _KEYS_A_QUERY)]
        return pl.concat([self.frame(column.table, column.in_(chunk.tolist())) for chunk in chunks]).sort(
            "id"
        )
