"""What has been offered to particular people before, and what that leaves for them."""

import collections
import functools
from typing import NamedTuple

import numpy as np
import polars as pl

from incentiva.campaigns.identity import (
    HOW_TO_RULE,
    identity,
    lookalikes,
    misreadings,
    person_key,
    person_keys,
)
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import WITH_OUTCOMES, Ledger, Offers
from incentiva.campaigns.terms import later, now
from incentiva.core.contracts import Ints
from incentiva.core.errors import IncentivaError

_PAIRS_SHOWN = 5
_OFFERS_BY_KEY = (
    f"SELECT o.person_key, o.person, o.payments, h.choice, b.time, o.delay "
    f"FROM {WITH_OUTCOMES} WHERE o.person_key IN (?)"
)


class Allowed(NamedTuple):
    #: The most that each person may be offered now.
    limits: Ints
    #: Who had an offer too recently, where there is a `min_gap`.
    is_resting: np.ndarray | None = None

    @property
    def resting(self) -> int:
        return 0 if self.is_resting is None else int(self.is_resting.sum())


class Past(NamedTuple):
    """Each person's earlier offers, in brief."""

    #: What they have earned, plus the most that the open ones could cost.
    committed: Ints
    #: When the last one with a payment was made, or "".
    last_paid: list[str]
    is_new: np.ndarray
    #: Earlier ids that look like one of theirs, and are not surely the same person's.
    lookalikes: list[str]


def past_of(ledger: Ledger, names: list[str]) -> Past:
    rule, keys = ledger.settings.person_ids, [person_key(name) for name in names]
    committed, latest, by_key = (
        collections.Counter[str](),
        dict[str, tuple[str, int]](),
        dict[str, set[str]](),
    )
    for key, name, payments, choice, time, delay in ledger.query_each(_OFFERS_BY_KEY, set(keys)):
        who, (amount, has_payment) = (
            key if rule == "loose" else identity(name, rule),
            _committed(payments, choice),
        )
        committed[who] += amount
        by_key.setdefault(key, set()).add(who)
        if has_payment:
            latest[who] = max(latest.get(who, ("", 0)), (time, delay or 0))
    people = [identity(name, rule) for name in names]
    return Past(
        np.array([committed[who] for who in people], np.int64),
        [later(*latest[who]) if who in latest else "" for who in people],
        np.array([who not in committed for who in people], bool),
        [other for key, who in zip(keys, people) for other in sorted(by_key.get(key, ())) if other != who],
    )


@functools.lru_cache(10_000)
def _committed(payments: str, choice: int | None) -> tuple[int, bool]:
    amounts = list(map(int, payments.split()))
    return max(amounts) if choice is None else amounts[choice] * (choice >= 0), max(amounts) > 0


def allowed_for(ledger: Ledger, names: pl.Series) -> Allowed:
    settings, limits = ledger.settings, np.full(len(names), ledger.settings.max_payment)
    if not settings.remembers_people:
        return Allowed(limits)
    past, term = (
        past_of(ledger, listed := names.to_list()),
        "min_gap" if settings.person_cap is None else "person_cap",
    )
    if settings.person_ids is None and past.lookalikes:
        refuse_lookalikes(names, pl.Series(past.lookalikes), f"{term} cannot be kept")
    if settings.person_ids != "exact" and not all(map(str.isascii, listed)):
        _refuse_misreadings(ledger, names.filter(past.is_new), term)
    if settings.person_cap is not None:
        limits = (settings.person_cap - past.committed).clip(0, limits)
    if settings.min_gap is None:
        return Allowed(limits)
    is_resting = np.array(past.last_paid) > later(now(), -settings.min_gap)
    return Allowed(limits * ~is_resting, is_resting)


def offers_to(ledger: Ledger, names: pl.Series) -> Offers:
    """All offers to these people, and to any whose ids look like theirs."""
    keys = person_keys(names).unique().sort().to_numpy()
    return ledger.with_outcomes(ledger.matching(schema.offers.c.person_key, keys))


def refuse_lookalikes(names: pl.Series, earlier: pl.Series, consequence: str) -> None:
    pairs = pl.DataFrame({"now": names, "before": lookalikes(names, earlier)}).drop_nulls()
    if len(pairs):
        shown = ", ".join(f"{now!r} and {before!r}" for now, before in pairs.head(_PAIRS_SHOWN).iter_rows())
        more = f" and {len(pairs) - _PAIRS_SHOWN:,} more pairs" if len(pairs) > _PAIRS_SHOWN else ""
        raise IncentivaError(
            f"{consequence}, because this list and earlier ones spell ids almost alike ({shown}{more}): "
            + HOW_TO_RULE
        )


def _refuse_misreadings(ledger: Ledger, new_names: pl.Series, term: str) -> None:
    if len(pairs := misreadings(new_names)):
        pairs = pairs.join(offers_to(ledger, pairs["other"]).rows, left_on="other", right_on="person")
    if len(pairs):
        raise IncentivaError(
            f"{term} cannot be kept, because {pairs['name'][0]!r} is the earlier {pairs['other'][0]!r} in "
            "another encoding: read this list with the --encoding that was used then or, if they are two people, "
            "run `incentiva campaign ids exact`"
        )
