"""Keep a campaign's principal up to date with its ledger.

Its state is stored with a bookmark, and only what the ledger has gained since is played to it. Without a stored
state the bookmark is at the start, so rebuilding is the same code.
"""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from incentiva.campaigns.money import UNIT
from incentiva.campaigns.principal import new_principal
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import Ledger, Offers
from incentiva.fitting.fit import Fit
from incentiva.io.own_code import names_code
from incentiva.primitives.streams import child_seed
from incentiva.principals.protocol import Outcomes, Principal, Standing


class _Bookmark(NamedTuple):
    """How many of each the ledger held. The names are those of its totals."""

    batches: int = 0
    settled: int = 0
    outcomes: int = 0


def current_principal(ledger: Ledger, spec: Mapping[str, object] | None = None) -> Principal:
    """The campaign's own principal, or the one that `spec` names, having learned from the whole ledger."""
    settings = ledger.settings
    spec = spec or settings.principal
    # A principal whose state has no random stream gets a new seed for each batch.
    principal = new_principal(settings, spec, child_seed(settings.seed, ledger.totals["offers"]))
    bookmark = None
    if stored := ledger.load_arrays("knowledge", _version(principal)):
        with contextlib.suppress(ValueError, KeyError):  # A state that does not fit is only a cache lost.
            principal.restore(stored)
            bookmark = _Bookmark(*stored["bookmark"].tolist())
    if bookmark is None:
        start = ledger.load_arrays("start")
        seed = (
            settings.seed if principal.remembers_plans else child_seed(settings.seed, ledger.totals["offers"])
        )
        principal = new_principal(settings, spec, seed, Fit.from_arrays(start) if start else None)
    _catch_up(ledger, principal, bookmark or _Bookmark())
    return principal


def store_principal(ledger: Ledger, principal: Principal) -> None:
    if (state := principal.state()) is not None:
        bookmark = np.array([ledger.totals[name] for name in _Bookmark._fields])
        ledger.save_arrays("knowledge", {**state, "bookmark": bookmark}, _version(principal))


def learn(ledger: Ledger, *, afresh: bool = False) -> None:
    """Learn what is new or, if what was learned has been revised, everything again."""
    if afresh:
        ledger.drop_arrays("knowledge")
    if not names_code(
        ledger.settings.principal
    ):  # That has no state to store, and learns when it is next asked.
        store_principal(ledger, current_principal(ledger))


def _version(principal: Principal) -> str:
    return f"{type(principal).__name__} {principal.model_version}"


def _catch_up(ledger: Ledger, principal: Principal, bookmark: _Bookmark) -> None:
    """Plans and lessons take turns as they did when they happened."""
    is_new = schema.batches.c.id > (
        bookmark.batches if principal.remembers_plans else ledger.totals["batches"]
    )
    batches, planned = ledger.frame(schema.batches, is_new), 0
    lessons = _cohorts if principal.needs_fair_samples else _replies
    for batches_before, offers in itertools.chain(lessons(ledger, bookmark, batches), [(len(batches), None)]):
        for first, size in batches[planned:batches_before].select("first_offer", "size").iter_rows():
            principal.plan(
                ledger.offers(first + np.arange(size)).people(ledger.settings), Standing(first - 1)
            )
        planned = batches_before
        if offers is not None and len(offers.choices):
            principal.learn(_outcomes(ledger, offers))


def _cohorts(ledger: Ledger, bookmark: _Bookmark, batches: pl.DataFrame) -> Iterator[tuple[int, Offers]]:
    """Each newly settled cohort, after how many of `batches` it came."""
    cohorts = schema.cohorts
    settled = cohorts.select().where(cohorts.c.rank > bookmark.settled).order_by(cohorts.c.rank)
    for cohort in ledger.connection.execute(settled).all():
        offers = ledger.offers_of(cohort)
        before = np.searchsorted(batches["first_offer"].to_numpy(), cohort.offers_seen, "right")
        yield int(before), offers.take(offers.choices >= 0)


def _replies(ledger: Ledger, bookmark: _Bookmark, batches: pl.DataFrame) -> Iterator[tuple[int, Offers]]:
    """The same for all new outcomes, in the order they came. A correction takes the place of what it corrects."""
    columns = schema.outcomes.c
    known = ledger.frame(schema.outcomes, columns.id > bookmark.outcomes, columns.choice >= 0)
    known = known.unique("offer", keep="first", maintain_order=True)
    offers = ledger.offers(np.sort(known["offer"].to_numpy()))
    rows = np.searchsorted(offers.numbers, known["offer"].to_numpy())
    before = np.searchsorted(batches["outcomes_before"].to_numpy(), known["id"].to_numpy())
    counts, starts = np.unique(before, return_index=True)
    for count, some in zip(counts.tolist(), np.split(rows, starts[1:])):
        yield count, offers.take(some)


def _outcomes(ledger: Ledger, offers: Offers) -> Outcomes:
    values = ledger.settings.values
    return Outcomes(
        offers.people(ledger.settings),
        offers.payments.clip(0) / UNIT,
        offers.choices,
        offers.rewards if values is None else np.array(values)[offers.choices],
        offers.numbers - 1,
        ledger.of_batches(offers.rows, "first_offer") - 1,
        offers.rows["intent"].to_list(),
    )
