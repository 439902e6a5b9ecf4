"""Batches, and the outcomes that wait until they are a fair sample. Acceptances tend to arrive first."""

import numpy as np

from incentiva.choice.data import People
from incentiva.core.contracts import Floats, Ints
from incentiva.principals.protocol import SILENT, Funded, Outcomes

# A batch of one is complete as soon as its person accepts. So batches are pooled up to this many people.
COHORT_SIZE = 30
#: A cohort with no more than this share of its outcomes missing counts as complete.
MOST_MISSING = 0.02
#: About how many offers of incomplete cohorts are learned from, and the most cohorts that they come from.
MOST_WAITING, MOST_WAITING_COHORTS = 30_000, 1_000
#: Between small batches, incomplete cohorts are looked at again once outcomes have grown by this share.
NEWS_SHARE = 1 / 64


class Batch:
    """Offers to several people. Hand it back to `observe_batch` with the outcomes, all at once or in pieces."""

    def __init__(self, principal: int, first: int, people: People, funded: Funded) -> None:
        self._funded, payments = funded, funded.payments
        self._principal, self._round = principal, first
        self._people, self._payments = people, payments
        self._is_open = np.ones(len(payments), bool)
        self._choices, self._rewards = np.full(len(payments), SILENT), np.full(len(payments), np.nan)

    @property
    def payments(self) -> Floats:
        """people × options, in a new array."""
        return self._payments.copy()

    @property
    def probabilities(self) -> Floats | None:
        """The chance that each person had of this very offer, after the budget. It is worked out when asked for."""
        return self._funded.probabilities()

    def __len__(self) -> int:
        return len(self._payments)

    def _outcomes(self, rows: Ints) -> Outcomes:
        heard = self._payments[rows], self._choices[rows], self._rewards[rows]
        return Outcomes(self._people.take(rows), *heard, self._round + rows, np.full(len(rows), self._round))


def sampled(batches: list[Batch], most: int, *, only_open: bool = False) -> Outcomes:
    """Evenly spread through the batches."""
    places = [np.flatnonzero(batch._is_open | (not only_open)) for batch in batches]
    stride, skipped, parts = sum(map(len, places)) // most + 1, 0, list[Outcomes]()
    for batch, rows in zip(batches, places):
        if len(some := rows[-skipped % stride :: stride]) or not parts:
            parts.append(batch._outcomes(some))
        skipped += len(rows)
    people, *arrays, _ = zip(*parts)
    payments, choices, rewards, rounds, firsts = map(np.concatenate, arrays)
    return Outcomes(People.gathered(people), payments, choices, rewards, rounds, firsts)


class _Cohort:
    def __init__(self) -> None:
        self.batches: list[Batch] = []
        self.size = self.open = self.heard = 0

    def is_fair(self) -> bool:
        """Offers that were given up are taken as missing at random, unless only one choice was ever heard."""
        if self.size - self.heard <= MOST_MISSING * self.size:
            return True
        if self.open:
            return False
        choices = np.concatenate([batch._choices for batch in self.batches])
        return len(np.unique(choices[choices != SILENT])) > 1


class Waiting:
    """The cohorts that are not complete yet."""

    def __init__(self) -> None:
        #: By their first offers, oldest first.
        self._cohorts: dict[int, _Cohort] = {}
        self._cohort_of: dict[int, int] = {}
        self._heard = self._news = 0

    @property
    def heard(self) -> int:
        return sum(cohort.heard for cohort in self._cohorts.values())

    def add(self, batch: Batch) -> list[Outcomes]:
        """Returns the outcomes of the last cohort, if it is complete and only waited for company."""
        last, ready = next(reversed(self._cohorts), None), []
        if last is None or max(self._cohorts[last].size, len(batch)) >= COHORT_SIZE:
            self._cohorts[batch._round] = _Cohort()
            ready, last = [] if last is None else self._released(last), batch._round
        cohort, self._cohort_of[batch._round] = self._cohorts[last], last
        cohort.batches.append(batch)
        cohort.size, cohort.open = cohort.size + len(batch), cohort.open + len(batch)
        return ready

    def close(self, batch: Batch, rows: Ints, *, are_heard: bool) -> list[Outcomes]:
        """Returns the outcomes that can now be learned."""
        count = len(rows) * are_heard
        self._heard, self._news = self._heard + count, self._news + count
        if (key := self._cohort_of.get(batch._round)) is None:
            return [batch._outcomes(rows)] if count else []
        cohort = self._cohorts[key]
        cohort.open, cohort.heard = cohort.open - len(rows), cohort.heard + count
        # While earlier offers are silent, a small cohort that is complete has been picked by its outcomes.
        is_picked = (
            cohort.size < COHORT_SIZE and len(self._cohorts) > 1 and key == next(reversed(self._cohorts))
        )
        ready = [] if is_picked else self._released(key)
        if not cohort.open and not cohort.heard and key in self._cohorts:
            self._drop(key)
        while len(self._cohorts) > MOST_WAITING_COHORTS and not self._cohorts[next(iter(self._cohorts))].open:
            self._drop(next(iter(self._cohorts)))
        return ready

    def has_news(self, batch_size: int) -> bool:
        if batch_size >= COHORT_SIZE or len(self._cohorts) < 2:
            return self._news > 0
        return self._news > NEWS_SHARE * min(self._heard, MOST_WAITING)

    def outcomes(self) -> Outcomes | None:
        """Those of the latest incomplete cohorts, silent people included."""
        self._news = 0
        if not self._cohorts:
            return None
        cohorts = list(self._cohorts.values())[-MOST_WAITING_COHORTS:]
        if not any(cohort.heard for cohort in cohorts) or sum(c.size for c in cohorts) < COHORT_SIZE:
            return None
        return sampled([batch for cohort in cohorts for batch in cohort.batches], MOST_WAITING)

    def _released(self, key: int) -> list[Outcomes]:
        if not self._cohorts[key].is_fair():
            return []
        heard = [(batch, np.flatnonzero(batch._choices != SILENT)) for batch in self._drop(key).batches]
        return [batch._outcomes(rows) for batch, rows in heard if len(rows)]

    def _drop(self, key: int) -> _Cohort:
        cohort = self._cohorts.pop(key)
        for batch in cohort.batches:
            del self._cohort_of[batch._round]
        return cohort
