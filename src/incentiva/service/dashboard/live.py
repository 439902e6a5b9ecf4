"""The results, worked out once for all who watch: only when the ledger has changed, and not too often."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from incentiva.campaigns.storage.ledger import Ledger
from incentiva.service.dashboard.confirming import last_event

# Keeping one view live takes at most about a tenth of a core.
_REST_FOR_EACH_SECOND, _LEAST_REST_SECONDS = 9, 2.0


class Stamp(NamedTuple):
    """The state of a ledger."""

    everything: str
    #: What someone decided, and expects to see at once.
    decisions: str

    @staticmethod
    def of(ledger: Ledger) -> "Stamp":
        decisions = repr((last_event(ledger), ledger.budget, ledger.state, ledger.totals["rebuilds"]))
        everything = repr((decisions, ledger.totals, ledger.settings.person_ids, ledger.settings.person_cap))
        return Stamp(hashlib.sha256(everything.encode()).hexdigest()[:16], decisions)


class Results(NamedTuple):
    html: str
    stamp: Stamp
    #: When they were begun, in milliseconds since 1970.
    time: int


class Live:
    def __init__(
        self, work_out: Callable[[str | None], Awaitable[str]], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._work_out, self._clock, self._lock = work_out, clock, asyncio.Lock()
        self._kept: dict[str | None, Results] = {}
        self._seconds: dict[str | None, float] = {}
        self._rests_until: dict[str | None, float] = {}

    async def results(self, stamp: Stamp, by: str | None) -> Results:
        """`by` is the feature to show groups by."""
        if (kept := self._usable(stamp, by)) is not None:
            return kept
        async with self._lock:
            if (kept := self._usable(stamp, by)) is not None:
                return kept
            start, begun = self._clock(), round(time.time() * 1000)
            self._kept[by] = Results(await self._work_out(by), stamp, begun)
            # One slow run says little: it may have had to start a process, or to compile.
            before, self._seconds[by] = self._seconds.get(by, 0.0), self._clock() - start
            rest = max(_LEAST_REST_SECONDS, _REST_FOR_EACH_SECOND * min(before, self._seconds[by]))
            self._rests_until[by] = self._clock() + rest
            return self._kept[by]

    def _usable(self, stamp: Stamp, by: str | None) -> Results | None:
        kept = self._kept.get(by)
        if kept and kept.stamp.decisions == stamp.decisions:
            return kept if kept.stamp == stamp or self._clock() < self._rests_until[by] else None
        return None
