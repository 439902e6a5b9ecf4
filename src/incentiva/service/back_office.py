"""Heavy work, in other processes, so that it does not take the interpreter from the offers."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar, TypeVarTuple

from incentiva.core.errors import UnavailableError
from incentiva.service import limits
from incentiva.service.errors import LOG, OverloadedError
from incentiva.service.processes import SPAWN, deaf_to_ctrl_c, work_in_background

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
# So that one long upload does not hold up every page. Each starts only when it is needed.
_PROCESSES = 2


class BackOffice:
    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        self._jobs = 0

    async def run(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """The function, its arguments, and what it returns or raises must all pickle.

        It raises UnavailableError if too many jobs are waiting, or if the process dies. No job is run twice.
        """
        if self._jobs >= limits.BACK_OFFICE_JOBS:
            raise OverloadedError
        self._jobs += 1
        try:
            with deaf_to_ctrl_c():
                job = self._submitted(function, *arguments)
            return await asyncio.wrap_future(job)
        except BrokenProcessPool:
            LOG.error("A process for reports and files died. Another is started when it is needed.")
            raise UnavailableError("the process that did this work was stopped: try again") from None
        finally:
            self._jobs -= 1

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None

    def _submitted(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Future[Result]:
        if self._pool:
            try:
                return self._pool.submit(function, *arguments)
            except BrokenProcessPool:
                self._pool.shutdown(wait=False)
        self._pool = ProcessPoolExecutor(_PROCESSES, SPAWN, work_in_background)
        return self._pool.submit(function, *arguments)
