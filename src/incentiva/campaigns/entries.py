"""Give offers their outcomes, and keep the totals. Money that was freed and is owed after all starts as a claim."""

import numpy as np
import polars as pl

from incentiva.campaigns.history import committed_to, offers_to
from incentiva.campaigns.identity import identities
from incentiva.campaigns.ids import are_erased
from incentiva.campaigns.money import total
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import OPEN, UNKNOWN, Ledger, Offers
from incentiva.campaigns.terms import now
from incentiva.core.contracts import Floats, Ints


def enter(
    ledger: Ledger, offers: Offers, choices: Ints, rewards: Floats, **columns: pl.Series | str | None
) -> list[int]:
    """`columns` are more columns of `outcomes`, with `kind` among them. Returns the offers' cohorts."""
    if not len(choices):
        return []
    rows = {"id": ledger.totals["outcomes"] + 1 + np.arange(len(choices)), "offer": offers.numbers}
    history = pl.DataFrame(rows | {"choice": choices, "reward": pl.Series(rewards, nan_to_null=True)})
    more = {name: pl.lit(cells, pl.String) for name, cells in (columns | {"time": now()}).items()}
    ledger.insert(schema.outcomes, history.with_columns(**more))

    old_claims = ledger.claims_on(offers.numbers)
    extra = offers.cost(choices) - offers.cost(offers.choices) + old_claims
    claims = extra.clip(0) * (offers.choices != OPEN)
    ledger.delete(schema.claims, offers.numbers[old_claims > 0])
    ledger.insert(schema.claims, pl.DataFrame({"id": offers.numbers, "amount": claims}).filter(claims > 0))
    answered, unknown = 1 * (offers.choices == OPEN), 1 * (choices == UNKNOWN) - (offers.choices == UNKNOWN)
    ledger.add_to_totals(
        outcomes=len(choices),
        paid=total(extra - claims),
        claimed=total(claims - old_claims),
        reserved=-total(offers.exposure()),
        open=-answered.sum(),
        unknown=unknown.sum(),
    )
    changes = offers.rows.select("cohort", answered=pl.Series(answered), unknown=pl.Series(unknown))
    changes, counts = changes.group_by("cohort").sum().sort("cohort"), schema.cohorts.c
    for cohort, fewer_open, more_unknown in changes.iter_rows():
        ledger.update(
            schema.cohorts, cohort, open=counts.open - fewer_open, unknown=counts.unknown + more_unknown
        )
    settled = ledger.matching(counts.id, changes["cohort"].to_numpy()).drop_nulls("rank")
    ledger.add_to_totals(
        learned=-int(changes.join(settled, left_on="cohort", right_on="id")["unknown"].sum())
    )
    return changes["cohort"].to_list()


def honour_claims(ledger: Ledger) -> None:
    """Pay whole claims, oldest offer first, as far as the budget and each person's cap allow."""
    settings = ledger.settings
    room = None if settings.overspend_risk else ledger.uncommitted
    if not ledger.totals["claimed"] or (room is not None and room <= 0):
        return
    claims = ledger.frame(schema.claims)
    if settings.person_cap is not None:
        names = ledger.matching(schema.offers.c.id, claims["id"].to_numpy())["person"]
        excess = committed_to(offers_to(ledger, names), names, settings.person_ids) - settings.person_cap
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
