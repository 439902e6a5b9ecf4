"""Keep a campaign's principal up to date with its ledger.

Its state is stored with a bookmark, and only what the ledger has gained since is played to it. Without a stored
state the bookmark is at the start, so rebuilding is the same code.

A principal that learns from cohorts alone also keeps a few earlier states, so a correction is learned from the last
state before it.
"""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from incentiva.campaigns.cohorts import settle
from incentiva.campaigns.money import UNIT
from incentiva.campaigns.principal import built_in_kind, new_principal
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import Ledger, Offers
from incentiva.campaigns.storage.states import HEADROOM, SERVED
from incentiva.io.own_code import names_code
from incentiva.primitives.streams import child_seed
from incentiva.principals.protocol import SILENT, Outcomes, Principal, Standing


class _Bookmark(NamedTuple):
    """How many of each the ledger held. The names are those of its totals."""

    batches: int = 0
    settled: int = 0
    outcomes: int = 0


def current_principal(
    ledger: Ledger, spec: Mapping[str, object] | None = None, *, may_store: bool = False
) -> Principal:
    """The campaign's own principal, or the one that `spec` names, having learned from the whole ledger.

    With `may_store`, what a principal of cohorts alone has to learn is stored, and nothing otherwise.
    """
    settings = ledger.settings
    spec = spec or settings.principal
    # A principal whose state has no random stream gets a new seed for each batch.
    seed = child_seed(settings.seed, ledger.totals["offers"])
    principal, bookmark = new_principal(settings, spec, seed), None
    if stored := ledger.load_state(state_version(principal)):
        with contextlib.suppress(ValueError, KeyError):  # A state that does not fit is only a cache lost.
            principal.restore(stored)
            bookmark = _Bookmark(*stored["bookmark"].tolist())
    may_store &= not principal.remembers_plans
    if bookmark is None:
        bookmark = _Bookmark()
        seed = settings.seed if principal.remembers_plans else seed
        principal = new_principal(settings, spec, seed, ledger.start())
        if may_store:
            _store(ledger, principal, bookmark, 0)
    kept = _ranks_to_keep(ledger.totals["settled"]) if may_store else set()
    for rank, _ in enumerate(_catch_up(ledger, principal, bookmark), bookmark.settled + 1):
        if rank in kept:
            _store(ledger, principal, _Bookmark(settled=rank), rank)
    if kept and ledger.may_write and bookmark.settled < ledger.totals["settled"]:
        ledger.drop_states(keeping=kept)
    return principal


def teach(ledger: Ledger, principal: Principal, offers: Offers) -> None:
    """Those of them whose outcome is known."""
    known = offers.take(offers.choices >= 0).not_erased()
    if len(known.choices):
        principal.learn(outcomes_of(ledger, known))


def remember_plans(ledger: Ledger, principal: Principal) -> None:
    """Store the state of an up-to-date principal, if planning changes it."""
    if principal.remembers_plans:
        _store(ledger, principal, _Bookmark(*(ledger.totals[name] for name in _Bookmark._fields)), 0)


def learn(ledger: Ledger, cohorts: list[int], *, has_changes: bool, has_corrections: bool) -> None:
    """Settle these cohorts if they are ready, and learn what is new or has been revised."""
    kind, settled = built_in_kind(ledger.settings), ledger.totals["settled"]
    first_settled = settle(ledger, cohorts)
    revised = first_settled if has_changes else None
    if kind is None or not kind.needs_fair_samples:
        if revised or has_corrections:
            ledger.drop_states()
    elif revised:
        ledger.drop_states(0 if kind.remembers_plans else revised)
    elif ledger.totals["settled"] == settled:
        return
    _update(ledger)


def store_learned(ledger: Ledger, reader: Ledger, mark: str) -> None:
    """Store the states that `reader` worked out without a lock, as far as nothing since has made them wrong."""
    if not ledger.holds(mark) or ledger.totals["rebuilds"] != reader.totals["rebuilds"]:
        return
    outcomes, offers, cohorts = schema.outcomes.name, schema.offers.name, schema.cohorts.name
    ((revised,),) = ledger.query(
        f"SELECT min(c.rank) AS rank FROM {outcomes} h JOIN {offers} o ON o.id = h.offer "
        f"JOIN {cohorts} c ON c.id = o.cohort WHERE h.id > ?",
        reader.totals["outcomes"],
    )
    ranks = [rank for rank in sorted(reader.unsaved) if revised is None or rank < revised]
    for rank in ranks:
        ledger.save_state(rank, *reader.unsaved[rank])
    if ranks:
        ledger.drop_states(keeping=_ranks_to_keep(ranks[-1]))


def learn_afresh(ledger: Ledger) -> None:
    ledger.drop_states()
    ledger.delete(schema.arrays, np.array([SERVED, HEADROOM]))
    ledger.add_to_totals(rebuilds=1)
    _update(ledger)


def _update(ledger: Ledger) -> None:
    """A principal of cohorts alone is only left with `has_news`, since its fits take too long to hold the lock for."""
    if (kind := built_in_kind(ledger.settings)) and not kind.remembers_plans:
        ledger.has_news = True
    # A user's code has no state to store, and learns when it is next asked.
    elif not names_code(ledger.settings.principal):
        remember_plans(ledger, current_principal(ledger, may_store=True))


def _ranks_to_keep(latest: int) -> set[int]:
    """The last two multiples of 1, 4, 16 and so on: the older a cohort, the further back the state before it."""
    strides = [4**power for power in range(latest.bit_length() // 2 + 1)]
    return {max(latest // stride - back, 0) * stride for stride in strides for back in (0, 1)}


def _store(ledger: Ledger, principal: Principal, bookmark: _Bookmark, rank: int) -> None:
    if (state := principal.state()) is not None:
        ledger.save_state(rank, {**state, "bookmark": np.array(bookmark)}, state_version(principal))


def state_version(principal: Principal) -> str:
    return f"{type(principal).__name__} {principal.model_version}"


def _catch_up(ledger: Ledger, principal: Principal, bookmark: _Bookmark) -> Iterator[None]:
    """Plans and lessons take turns as they did when they happened. It pauses after each lesson."""
    is_new = schema.batches.c.id > (
        bookmark.batches if principal.remembers_plans else ledger.totals["batches"]
    )
    batches, planned = ledger.frame(schema.batches, is_new), 0
    lessons = _cohorts if principal.needs_fair_samples else _replies
    for batches_before, offers in itertools.chain(lessons(ledger, bookmark, batches), [(len(batches), None)]):
        for first, size in batches[planned:batches_before].select("first_offer", "size").iter_rows():
            principal.plan(ledger.people(ledger.offers(first + np.arange(size))), Standing(first - 1))
        planned = batches_before
        if offers is not None:
            if len((offers := offers.not_erased()).choices):
                principal.learn(outcomes_of(ledger, offers))
            yield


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


def outcomes_of(ledger: Ledger, offers: Offers) -> Outcomes:
    people, rewards = ledger.people(offers), offers.rewards
    if ledger.settings.values is not None:
        values = ledger.settings.values if people.values is None else people.values
        rewards = np.broadcast_to(values, offers.payments.shape)[
            np.arange(people.size), offers.choices.clip(0)
        ]
    return Outcomes(
        people,
        offers.payments.clip(0) / UNIT,
        offers.choices.clip(SILENT),
        rewards,
        offers.numbers - 1,
        ledger.of_batches(offers.rows, "first_offer") - 1,
        offers.rows["intent"].to_list(),
    )
