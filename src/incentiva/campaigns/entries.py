"""Give offers their outcomes, and keep the totals. Money that was freed and is owed after all starts as a claim."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from incentiva.campaigns.history import past_of
from incentiva.campaigns.identity import identities
from incentiva.campaigns.ids import are_erased
from incentiva.campaigns.money import total
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import OPEN, UNKNOWN, Ledger, Offers
from incentiva.campaigns.terms import now
from incentiva.core.contracts import Floats, Ints

_KINDS = np.array(["recorded", "late", "corrected"], object)


class News(NamedTuple):
    """What some outcomes mean for their offers."""

    is_changed: np.ndarray
    #: It would replace what was said to have happened.
    is_conflict: np.ndarray
    is_late: np.ndarray

    @staticmethod
    def of(offers: Offers, choices: Ints, rewards: Floats, *, correct: bool) -> "News":
        changed = (offers.choices < 0) | differ(choices, rewards, offers.choices, offers.rewards)
        # What closing recorded was only an assumption. It gives way to what happened or, under `correct`, was a slip.
        conflicts = changed & (offers.choices >= 0) & (~offers.by_closing | correct)
        return News(changed, conflicts, changed & ~conflicts & (offers.choices != OPEN))

    def kinds(self) -> list[str]:
        """Of those that are changed."""
        return _KINDS[(self.is_late + 2 * self.is_conflict)[self.is_changed]].tolist()


def differ(choices: Ints, rewards: Floats, other_choices: Ints, other_rewards: Floats) -> np.ndarray:
    # Excel keeps 15 digits, so a reward that went through it may come back a little changed.
    is_close = np.abs(rewards - other_rewards) <= 1e-13 * np.abs(other_rewards)
    return (choices != other_choices) | ~(is_close | (np.isnan(rewards) & np.isnan(other_rewards)))


def enter(
    ledger: Ledger,
    offers: Offers,
    choices: Ints,
    rewards: Floats,
    **columns: Sequence[str | None] | str | None,
) -> list[int]:
    """`columns` are more columns of `outcomes`, with `kind` among them. Returns the offers' cohorts."""
    if not (count := len(choices)):
        return []
    more = {
        name: [cells] * count if isinstance(cells, str) else cells
        for name, cells in (columns | {"time": now()}).items()
        if cells is not None
    }
    if not (is_blank := np.isnan(rewards)).all():
        more["reward"] = np.where(is_blank, np.array(None), rewards).tolist()
    rows = {
        "id": ledger.totals["outcomes"] + 1 + np.arange(count),
        "offer": offers.numbers,
        "choice": choices,
    }
    ledger.insert(schema.outcomes, {**rows, **more})

    old_claims = ledger.claims_on(offers.numbers)
    extra = offers.cost(choices) - offers.cost(offers.choices) + old_claims
    claims = extra.clip(0) * (offers.choices != OPEN)
    ledger.delete(schema.claims, offers.numbers[old_claims > 0])
    ledger.insert(schema.claims, {"id": offers.numbers[claims > 0], "amount": claims[claims > 0]})
    answered, unknown = 1 * (offers.choices == OPEN), 1 * (choices == UNKNOWN) - (offers.choices == UNKNOWN)
    cohorts, which = np.unique(offers.rows["cohort"].to_numpy(), return_inverse=True)
    changes, table, lost = (
        (np.bincount(which, each).astype(int).tolist() for each in (answered, unknown)),
        schema.cohorts.name,
        0,
    )
    for fewer_open, more_unknown, cohort in zip(*changes, cohorts.tolist()):
        change = f"UPDATE {table} SET open = open - ?, unknown = unknown + ? WHERE id = ?"
        ledger.query(change, fewer_open, more_unknown, cohort)
        if more_unknown and ledger.query(f"SELECT id FROM {table} WHERE id = ? AND rank > 0", cohort):
            lost += more_unknown
    ledger.add_to_totals(
        outcomes=count,
        learned=-lost,
        paid=total(extra - claims),
        claimed=total(claims - old_claims),
        reserved=-total(offers.exposure()),
        open=-answered.sum(),
        unknown=unknown.sum(),
    )
    return cohorts.tolist()


def honour_claims(ledger: Ledger) -> None:
    """Pay whole claims, oldest offer first, as far as the budget and each person's cap allow."""
    settings = ledger.settings
    room = None if settings.overspend_risk else ledger.uncommitted
    if not ledger.totals["claimed"] or (room is not None and room <= 0):
        return
    claims = ledger.frame(schema.claims)
    if settings.person_cap is not None:
        names = ledger.matching(schema.offers.c.id, claims["id"].to_numpy())["person"]
        excess = past_of(ledger, names.to_list()).committed - settings.person_cap
        claims = claims.with_columns(person=identities(names, settings.person_ids), excess=excess)
        # A person's later claims, which stay unpaid, must make up all that is over the cap.
        unpaid = (pl.col("amount").cum_sum(reverse=True) - pl.col("amount")).over("person")
        # Erasure hides what a person has had, and must not lift the cap.
        claims = claims.filter(unpaid >= pl.col("excess"), ~are_erased(names))
    if room is not None:
        claims = claims.filter(pl.col("amount").cum_sum() <= room)
    if amount := total(claims["amount"].to_numpy()):
        ledger.delete(schema.claims, claims["id"].to_numpy())
        ledger.add_to_totals(paid=amount, claimed=-amount)
