"""Connections and transactions, for SQLite and PostgreSQL alike."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from incentiva.errors import IncentivaError

_WAIT_SECONDS = 600


class Database:
    def __init__(self, location: str | Path) -> None:
        text = str(location)
        try:
            url = (
                sa.make_url(text)
                if "://" in text
                else sa.URL.create("sqlite", database=str(Path(text).expanduser()))
            )
        except (sa.exc.ArgumentError, ValueError):
            raise IncentivaError(
                "the database URL must look like postgresql://user:password@host/name"
            ) from None
        self.name = url.render_as_string(hide_password=True).partition("?")[0] if "://" in text else text
        self.file: Path | None = None
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            self.file = Path(url.database or "").absolute()
            # Transactions are begun below: the driver would not begin one for a read or for a new table.
            arguments = {"timeout": _WAIT_SECONDS, "isolation_level": None}
            self._engine = sa.create_engine(
                url.set(database=str(self.file)), connect_args=arguments, poolclass=sa.NullPool
            )
        elif url.get_backend_name() in ("postgresql", "postgres"):
            try:
                self._engine = sa.create_engine(
                    url.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool
                )
            except ImportError:
                raise IncentivaError("PostgreSQL needs the extra: install incentiva[postgres]") from None
        else:
            raise IncentivaError(f"{self.name} is neither a file nor a PostgreSQL database")

    @contextlib.contextmanager
    def transaction(self, *, writes: bool) -> Iterator[sa.Connection]:
        """A reader sees one moment. A writer sees all that came before its lock, and commits all or nothing."""
        options: dict[str, Any] = {}
        if not self.file:
            options["isolation_level"] = "READ COMMITTED" if writes else "REPEATABLE READ"
        try:
            with self._engine.connect().execution_options(**options) as connection, connection.begin():
                if self.file:
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield connection
        except sa.exc.DBAPIError as error:
            raise IncentivaError(
                f"cannot use the database {self.name}: {str(error.orig).strip().splitlines()[0]}"
            ) from error
