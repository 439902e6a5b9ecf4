"""A database for a process that runs for long, and uses it many times a second."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from incentiva.campaigns.storage.database import Access, Database, fold_log_into_file
from incentiva.core.errors import UnavailableError
from incentiva.io.files import FilePath

# A server that vanishes without a word is noticed within seconds.
_POSTGRES = {"connect_timeout": 3, "keepalives_idle": 5, "keepalives_interval": 1, "tcp_user_timeout": 5_000}
# The learner folds the log into the file beside the requests, so a writer need only do so rarely.
_SQLITE_SETTINGS = [
    f"PRAGMA {each}"
    for each in ("wal_autocheckpoint = 4000", "journal_size_limit = 67108864", "cache_size = -16000")
]
# A plan is kept for long, and one that was made while the tables were small would read them whole.
_POSTGRES_SETTINGS = ["SET enable_seqscan = off", "SET jit = off", "SET plan_cache_mode = force_generic_plan"]


class _Log(NamedTuple):
    inode: int
    changed: int


class KeptOpen(Database):
    """One connection, for one thread at a time. It is made again after the database has been away or replaced."""

    # SQLite's own waiting sleeps for up to 100 ms at a time, though other writers here take a few.
    _pause = 0.0005

    def __init__(self, db: FilePath | None, wait: float) -> None:
        super().__init__(db, wait, lambda _: None)
        more = {"check_same_thread": False, "timeout": 0} if self.file else _POSTGRES
        arguments = self._arguments | {key: more[key] for key in more.keys() - self._url.query.keys()}
        self._engine = sa.create_engine(self._url, connect_args=arguments, poolclass=sa.NullPool)
        self._connection: sa.Connection | None = None
        self._inode: int | None = None
        self._own_log: _Log | None = None
        self._left_log: _Log | None = None
        #: How many connections it has had. After a new one, nothing that was remembered of the ledger holds.
        self.connections = 0

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with contextlib.suppress(sa.exc.SQLAlchemyError):
                connection.close()

    @contextlib.contextmanager
    def at_once(self) -> Iterator[None]:
        """Meanwhile, a transaction that would have to wait for its lock is given up."""
        wait, self._wait = self._wait, 0.0
        try:
            yield
        finally:
            self._wait = wait

    def fold_log(self) -> None:
        if self.file and self._connection:
            fold_log_into_file(self._connection)
            self._connection.rollback()

    @contextlib.contextmanager
    def _begun(self, access: Access) -> Iterator[sa.Connection]:
        # Rows that went to a file which has been moved or replaced would be acknowledged, and lost.
        if self.file and self._file_now() != self._inode:
            self._leave_file()
        try:
            if self._connection:
                try:
                    self._begin(self._connection, access)
                except sa.exc.DBAPIError:  # The server may have restarted since its last use.
                    self.close()
            if not self._connection:
                self._begin(self._connect(access), access)
            assert self._connection
            yield self._connection
        except sa.exc.DBAPIError:
            self.close()
            raise
        except BaseException:
            if self._connection:
                self._connection.rollback()
            raise

    def _leave_file(self) -> None:
        """SQLite finds a log by its name alone, and would play the earlier file's into the one that took its place."""
        log = self._log_now()
        if self._connection:
            self._left_log = log if log and self._own_log and log.inode == self._own_log.inode else None
            self.close()
        if log and log == self._left_log and self._file_now() is not None:
            raise UnavailableError(
                f"{self.name} was replaced while in use, and the -wal file beside it is the earlier file's. Stop the "
                "service and, if the new file is a backup, remove the -wal and -shm files before anything opens it"
            )

    def _log_now(self) -> _Log | None:
        assert self.file
        try:
            found = Path(f"{self.file.resolve()}-wal").stat()
        except OSError:
            return None
        return _Log(found.st_ino, found.st_mtime_ns)

    def _file_now(self) -> int | None:
        try:
            return self.file.stat().st_ino if self.file else None
        except OSError:
            return None

    def _connect(self, access: Access) -> sa.Connection:
        self._prepare(access)
        self._inode, self._connection = self._file_now(), self._engine.connect()
        self.connections += 1
        connection, settings = self._connection, _SQLITE_SETTINGS if self.file else _POSTGRES_SETTINGS
        for setting in settings:
            self._patiently(functools.partial(connection.exec_driver_sql, setting), connection.rollback)
        connection.commit()
        self._own_log = self._log_now() if self.file else None
        return connection
