"""Light reads of the ledger, off the event loop, and answers that are kept for a moment."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage.database import Access
from incentiva.campaigns.storage.kept_open import KeptOpen
from incentiva.campaigns.storage.ledger import Ledger, opened
from incentiva.core.errors import UnavailableError
from incentiva.io.files import FilePath
from incentiva.service import limits
from incentiva.service.errors import OverloadedError

Result = TypeVar("Result")


class Reader:
    """One thread with a connection of its own, for reads that take well under a millisecond."""

    def __init__(self, db: FilePath | None, settings: Settings) -> None:
        self._database, self._settings = KeptOpen(db, limits.LOCK_SECONDS), settings
        self._thread = ThreadPoolExecutor(1, "incentiva-reader")
        self._waiting = 0
        self._outage = -math.inf, ""

    async def run(self, read: Callable[[Ledger], Result]) -> Result:
        if self._waiting >= limits.READS:
            raise OverloadedError
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(self._read, read, time.monotonic()))
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._database.close()

    def _read(self, read: Callable[[Ledger], Result], asked: float) -> Result:
        # Those that waited behind a failure share it, since each try may take seconds.
        if asked < self._outage[0]:
            raise UnavailableError(self._outage[1])
        try:
            with opened(self._database, Access.READ) as ledger:
                if not self._settings.reads_as(ledger.settings):
                    raise UnavailableError("the database now holds another campaign: restart the service")
                return read(ledger)
        except UnavailableError as error:
            self._outage = time.monotonic(), str(error)
            raise


class Briefly(Generic[Result]):
    """Callers share one computation, and its result for some `seconds` after it. A failure is not kept."""

    def __init__(self, compute: Callable[[], Awaitable[Result]], seconds: float) -> None:
        self._compute, self._seconds = compute, seconds
        self._task: asyncio.Future[Result] | None = None
        self._until = 0.0

    async def get(self) -> Result:
        if self._task is None or (self._task.done() and time.monotonic() >= self._until):
            self._task = asyncio.ensure_future(self._computed())
        return await asyncio.shield(self._task)

    async def _computed(self) -> Result:
        result = await self._compute()
        self._until = time.monotonic() + self._seconds
        return result
