"""Connections, locks and transactions, for SQLite and PostgreSQL alike."""

import contextlib
import copy
import enum
import functools
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

import sqlalchemy as sa

from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.location import locate
from incentiva.core.errors import IncentivaError, UnavailableError, redacted
from incentiva.core.validation import number
from incentiva.io.files import FilePath, writing
from incentiva.io.outputs import Notify

WAIT_SECONDS = 120.0
# A lock is waited for in spells this long, so that Ctrl-C is heard between them.
_SPELL_SECONDS = 0.25
_QUIET_SECONDS, _POLL_SECONDS = 1.0, 0.01
_CONNECT_SECONDS = 15
# About a million offers. A larger file is not worth its memory.
_LARGEST_SCRATCH = 256 << 20
_POSTGRES_LOCK_TIMEOUT, _POSTGRES_NO_TABLE = "55P03", "42P01"
_INIT_LOCK = 0x1CE7_71FA
# A writer in any database of the server counts, and a reader in this one or on a standby.
_HAS_OLDER_TRANSACTIONS = sa.text(
    """SELECT pg_snapshot_xmin(pg_current_snapshot()) <= CAST(:marker AS xid8) OR EXISTS (
        SELECT FROM (
            SELECT backend_xmin FROM pg_stat_activity
            WHERE pid <> pg_backend_pid() AND coalesce(datname = current_database(), true)
            UNION ALL SELECT xmin FROM pg_replication_slots
        ) AS readers WHERE age(backend_xmin) >= age(CAST(CAST(:marker AS xid8) AS xid))
    )"""
)


class Access(enum.Enum):
    """What a transaction does. Readers never wait for writers, nor writers for readers."""

    READ = f"LOCK TABLE {schema.campaign.name} IN ACCESS SHARE MODE"
    WRITE = f"SELECT id FROM {schema.campaign.name} FOR UPDATE"
    UPGRADE = f"LOCK TABLE {schema.campaign.name} IN ACCESS EXCLUSIVE MODE"
    CREATE = f"SELECT pg_advisory_xact_lock({_INIT_LOCK})"

    @property
    def postgres_lock(self) -> str:
        return self.value


class Database:
    _pause = _POLL_SECONDS

    def __init__(self, db: FilePath | None, wait: float, notify: Notify) -> None:
        self._url, self.name, self.file = locate(db)
        self._wait, self._notify = number("wait", wait, 0, 1e6), notify
        # Transactions are begun below: SQLite's driver would not begin one for a read or for a new table.
        arguments: dict[str, object] = {"timeout": _SPELL_SECONDS, "isolation_level": None}
        if not self.file:
            arguments = {} if "connect_timeout" in self._url.query else {"connect_timeout": _CONNECT_SECONDS}
        self._arguments = arguments
        self._engine = sa.create_engine(self._url, connect_args=arguments, poolclass=sa.NullPool)
        # Where a read-only file is read from, and the file's state when that copy was made.
        self._copy: tuple[sa.Engine, object] | None = None

    @property
    def is_read_only(self) -> bool:
        if self.file is None or not self.file.is_file():
            return False
        return not all(os.access(path, os.W_OK) for path in (self.file, self.file.resolve().parent))

    def missing(self) -> IncentivaError:
        return UnavailableError(
            f"there is no campaign at {self.name}: make one with `incentiva campaign init`"
        )

    @contextlib.contextmanager
    def transaction(self, access: Access) -> Iterator[sa.Connection]:
        """A reader sees one moment. A writer sees all that came before its lock, and commits all or nothing."""
        try:
            with self._begun(access) as connection:
                yield connection
                connection.commit()
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            cause = getattr(error, "orig", error)
            if getattr(cause, "sqlstate", None) == _POSTGRES_NO_TABLE:
                raise self.missing() from None
            if _is_busy(cause):
                raise self._gave_up() from None
            reason = redacted(str(cause).strip().partition("\n")[0])
            if access is Access.UPGRADE:
                reason += ". It must be upgraded: open it once as a user who may change its tables"
            raise UnavailableError(f"cannot use the database {self.name}: {reason}") from None

    @contextlib.contextmanager
    def _begun(self, access: Access) -> Iterator[sa.Connection]:
        self._prepare(access)
        with (self._copied() if self.is_read_only else self._engine).connect() as connection:
            self._begin(connection, access)
            try:
                yield connection
            finally:
                if self.file:
                    fold_log_into_file(connection)

    def _begin(self, connection: sa.Connection, access: Access) -> None:
        begin = self._begin_on_sqlite if self.file else self._begin_on_postgres
        self._patiently(lambda: begin(connection, access), connection.rollback)

    def impatient(self) -> "Database":
        """The same database, for a write that is given up at once if another is under way."""
        other = copy.copy(self)
        other._wait = 0.0
        return other

    @contextlib.contextmanager
    def scratch(self) -> Iterator["Database"]:
        """For writes that will be rolled back: a copy in memory, which holds up nobody, or else the database itself."""
        if not (self.file and self.file.is_file() and self.file.stat().st_size <= _LARGEST_SCRATCH):
            yield self
            return
        other = copy.copy(self)
        with self.transaction(Access.READ) as connection:
            other._engine = _in_memory(cast(sqlite3.Connection, connection.connection.driver_connection))
        try:
            yield other
        finally:
            other._engine.dispose()

    def scrub(self) -> None:
        """Write the tables afresh, so that no earlier version of a row stays in their files."""
        statements = ["PRAGMA secure_delete = ON", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"]
        personal = (
            schema.offers,
            schema.outcomes,
            schema.legends,
            schema.batches,
            schema.arrays,
            schema.requests,
        )
        if not self.file:
            tables = ", ".join(table.name for table in personal)
            statements = [
                f"SET lock_timeout = {max(self._wait, 1) * 1000:.0f}",
                f"VACUUM (FULL, ANALYZE) {tables}",
            ]

        def rewrite(connection: sa.Connection, statement: str) -> None:
            result = connection.exec_driver_sql(statement)
            if "checkpoint" in statement and result.one()[0]:  # A reader still needs the log.
                busy = sqlite3.OperationalError()
                busy.sqlite_errorcode = sqlite3.SQLITE_BUSY
                raise sa.exc.OperationalError(statement, None, busy)
            result.close()

        def files(connection: sa.Connection) -> set[int]:
            query = sa.select(
                *(sa.func.pg_relation_filenode(sa.literal_column(f"'{each.name}'")) for each in personal)
            )
            return set() if self.file else set(connection.execute(query).one())

        try:
            with self._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                old_files = files(connection)
                if not self.file:
                    self._outlast_older_transactions(connection)
                for statement in statements:
                    self._patiently(functools.partial(rewrite, connection, statement), lambda: None)
                # PostgreSQL skips another owner's table with only a warning.
                if not old_files & files(connection):
                    return
            cause = "only the tables' owner may write them afresh"
        except (sa.exc.DBAPIError, IncentivaError) as error:
            cause = redacted(str(error.orig)) if isinstance(error, sa.exc.DBAPIError) else "it is in use"
        raise IncentivaError(
            f"the rows are erased, but old copies of them may remain in the bytes of {self.name} "
            f"({cause.strip()}): run the same command again"
        )

    def _outlast_older_transactions(self, connection: sa.Connection) -> None:
        """PostgreSQL copies old rows into the new files while any transaction might still see them."""
        marker, start = connection.scalar(sa.text("SELECT pg_current_xact_id()::text")), time.monotonic()
        while connection.scalar(_HAS_OLDER_TRANSACTIONS, {"marker": marker}):
            if time.monotonic() - start >= self._wait:
                raise self._gave_up()
            time.sleep(_POLL_SECONDS)

    def _prepare(self, access: Access) -> None:
        if self.file is None:
            return
        if access is Access.CREATE:
            # It will hold people's data. SQLite gives its side files the same mode.
            with writing(self.file):
                if not self.file.exists() or (self.file.is_file() and not self.file.stat().st_size):
                    self.file.touch(0o600)
                    self.file.chmod(0o600)
        elif not self.file.is_file():
            raise self.missing()
        if self.is_read_only and access in (Access.WRITE, Access.CREATE):
            raise IncentivaError(f"{self.name} cannot be changed: it, or its folder, is read-only")

    def _copied(self) -> sa.Engine:
        """An archived file can be neither upgraded nor given SQLite's side files, but a copy in memory can."""
        assert self.file is not None
        files = [path for path in (self.file, Path(f"{self.file.resolve()}-wal")) if path.exists()]
        state = [(path.stat().st_mtime_ns, path.stat().st_size) for path in files]
        if self._copy is None or self._copy[1] != state:
            address = f"{self.file.as_uri()}?{'mode=ro' if len(files) > 1 else 'immutable=1'}"
            with contextlib.closing(sqlite3.connect(address, uri=True)) as archived:
                self._copy = _in_memory(archived), state
        return self._copy[0]

    def _begin_on_sqlite(self, connection: sa.Connection, access: Access) -> None:
        if access is Access.READ:
            connection.exec_driver_sql("BEGIN")
            connection.exec_driver_sql("PRAGMA schema_version").close()
            return
        if not connection.info.get("is_durable"):
            for statement in ("PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL"):
                connection.exec_driver_sql(statement).close()
            connection.info["is_durable"] = True
        connection.exec_driver_sql("BEGIN IMMEDIATE").close()

    def _begin_on_postgres(self, connection: sa.Connection, access: Access) -> None:
        level = "REPEATABLE READ" if access is Access.READ else "READ COMMITTED"
        statements = (
            f"SET TRANSACTION ISOLATION LEVEL {level}",
            f"SET LOCAL lock_timeout = {_SPELL_SECONDS * 1000:.0f}",
            access.postgres_lock,
            f"SET LOCAL lock_timeout = {max(self._wait, _SPELL_SECONDS) * 1000:.0f}",
        )
        connection.exec_driver_sql("; ".join(statements)).close()

    def _gave_up(self) -> IncentivaError:
        return UnavailableError(
            f"gave up after {self._wait:g} s, because another command or program is still using "
            f"{self.name}. Nothing has changed: try again, or allow longer with --wait"
        )

    def _patiently(self, begin: Callable[[], object], undo: Callable[[], None]) -> None:
        start, has_said_so = time.monotonic(), False
        while True:
            try:
                begin()
                return
            except sa.exc.OperationalError as error:
                if not _is_busy(error.orig):
                    raise
            undo()
            waited = time.monotonic() - start
            if waited >= self._wait:
                raise self._gave_up()
            if waited >= _QUIET_SECONDS and not has_said_so:
                self._notify(
                    f"Waiting up to {self._wait:g} s for another command to finish with {self.name}."
                )
                has_said_so = True
            time.sleep(self._pause)  # SQLite does not wait at all for some locks.


def _in_memory(source: sqlite3.Connection) -> sa.Engine:
    memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    source.backup(memory)
    return sa.create_engine("sqlite://", creator=lambda: memory, poolclass=sa.StaticPool)


def _is_busy(error: BaseException | None) -> bool:
    is_sqlite_busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
    return is_sqlite_busy or getattr(error, "sqlstate", None) == _POSTGRES_LOCK_TIMEOUT


def fold_log_into_file(connection: sa.Connection) -> None:
    """So that the one file is a full backup, even while another program keeps it open. It waits for nobody."""
    with contextlib.suppress(sa.exc.SQLAlchemyError):
        connection.rollback()
        connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").close()
