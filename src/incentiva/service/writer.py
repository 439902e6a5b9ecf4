"""One thread that answers all the offers and outcomes that are waiting, in one transaction."""

import asyncio
import collections
import queue
import threading
import time
from collections.abc import Callable, Sequence

from incentiva.campaigns.serving.checkout import Checkout, Job, Replies
from incentiva.core.errors import UnavailableError
from incentiva.service import limits
from incentiva.service.errors import LOG, OverloadedError

_Waiting = tuple[Job, asyncio.Future[Replies]]
# After a failure, a transaction that has taken this long is likely to fail too, so nobody queues behind it.
_STUCK_SECONDS = 0.25
# Turns of the event loop, which take microseconds when idle. A request needs two to get from its socket to the queue.
_QUIET_TURNS, _MOST_TURNS = 3, 12


class Writer:
    """All but `_work` runs in the event loop, so nothing needs a lock. The loop is woken once for each group."""

    def __init__(self, checkout: Checkout, on_group: Callable[[int], None]) -> None:
        self._checkout, self._on_group = checkout, on_group
        self._waiting, self._size = collections.deque[_Waiting](), 0
        self._groups = queue.SimpleQueue[list[_Waiting] | None]()
        #: When the thread was given its work, unless it is idle.
        self._busy_since: float | None = None
        self._is_away = self._was_alone = False
        self._thread = threading.Thread(target=self._work, name="incentiva-writer", daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> asyncio.Future[Replies]:
        """Its replies, once they are on disk."""
        if self._is_away and self._busy_since and time.monotonic() - self._busy_since > _STUCK_SECONDS:
            raise UnavailableError("the database is away or busy")
        if self._size + len(job.requests) > limits.QUEUE:
            raise OverloadedError
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._waiting.append((job, future))
        self._size += len(job.requests)
        if self._busy_since is None:
            self._busy_since = time.monotonic()
            # After a lone request, the next is likely to be alone too.
            loop.call_soon(self._gather, self._size, _QUIET_TURNS * self._was_alone)
        return future

    def close(self) -> None:
        self._groups.put(None)
        self._thread.join()
        self._checkout.close()

    def _gather(self, size: int, quiet: int = 0, turns: int = 0) -> None:
        """Let in the requests that have arrived already. A transaction costs as much as many offers."""
        quiet = quiet + 1 if size == self._size else 0
        if quiet < _QUIET_TURNS and turns < _MOST_TURNS and self._size < limits.GROUP:
            asyncio.get_running_loop().call_soon(self._gather, self._size, quiet, turns + 1)
        else:
            self._hand_over()

    def _hand_over(self) -> None:
        group, size = list[_Waiting](), 0
        while self._waiting and size + len(self._waiting[0][0].requests) <= limits.GROUP:
            group.append(self._waiting.popleft())
            size += len(group[-1][0].requests)
        self._size -= size
        self._busy_since = time.monotonic() if group else None
        if not group:
            return
        self._on_group(size)
        self._was_alone = size == 1
        # A lone request is answered here: waking the thread, and then the loop, would take a tenth of its time.
        if size == 1 and not self._is_away and (answers := self._checkout.serve_at_once([group[0][0]])):
            self._finish(group, answers)
        else:
            self._groups.put(group)

    def _work(self) -> None:
        while group := self._groups.get():
            # A panic in a library is no Exception, and must not end the thread.
            try:
                answers = self._checkout.serve([job for job, _ in group])
            except BaseException as error:
                fault = RuntimeError(type(error).__name__).with_traceback(error.__traceback__)
                answers = [fault] * len(group)
            group[0][1].get_loop().call_soon_threadsafe(self._finish, group, answers)

    def _finish(self, group: list[_Waiting], answers: Sequence[Replies | Exception]) -> None:
        outage = next((answer for answer in answers if isinstance(answer, UnavailableError)), None)
        if outage:
            # Those behind would only wait as long again.
            group, answers = [*group, *self._waiting], [*answers, *[outage] * len(self._waiting)]
            self._waiting.clear()
            self._size = 0
            if not self._is_away:
                LOG.error("Requests get 503 for now: %s", str(outage).partition(". Nothing has changed")[0])
            self._is_away = True
        elif self._is_away and any(isinstance(answer, list) for answer in answers):
            LOG.warning("The database is back.")
            self._is_away = False
        for (_, future), answer in zip(group, answers):
            if future.cancelled():
                continue
            if isinstance(answer, Exception):
                future.set_exception(answer)
            else:
                future.set_result(answer)
        asyncio.get_running_loop().call_soon(self._gather, self._size)
