"""Work out every total again from the rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from incentiva.campaigns.identity import identities
from incentiva.campaigns.money import total
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import OPEN, UNKNOWN, Ledger, Offers

_MONEY = ("paid", "reserved", "claimed", "contact_costs", "paid_out")


def discrepancies(ledger: Ledger) -> list[str]:
    rows, history = ledger.frame(schema.offers), ledger.frame(schema.outcomes)
    numbers = rows["id"].to_numpy()
    if not np.array_equal(numbers, np.arange(1, ledger.totals["offers"] + 1)):
        return [
            f"the ledger counts {ledger.totals['offers']:,} offers, but its {len(rows):,} rows are not those"
        ]
    is_possible = history["offer"].is_between(1, len(rows)) & history["choice"].is_between(
        UNKNOWN, len(ledger.settings.options) - 1
    )
    if not is_possible.all():
        return [f"{(~is_possible).sum():,} outcomes are of an offer or an option that does not exist"]
    offers = ledger.with_outcomes(rows, history=history)
    return [
        *_in_totals(ledger, offers, len(history)),
        *_in_groups(ledger, offers),
        *_in_promises(ledger, offers),
    ]


def _in_totals(ledger: Ledger, offers: Offers, outcomes: int) -> Iterator[str]:
    claimed, cohorts = total(ledger.frame(schema.claims)["amount"].to_numpy()), ledger.frame(schema.cohorts)
    settled = cohorts.drop_nulls("rank")["id"].to_numpy()
    found = {
        "paid": total(offers.cost(offers.choices)) - claimed,
        "reserved": total(offers.exposure()),
        "claimed": claimed,
        "contact_costs": ledger.settings.contact_cost * int(offers.has_payment().sum()),
        "paid_out": total(ledger.frame(schema.payout_lines)["amount"].to_numpy()),
        "payouts": len(ledger.frame(schema.payouts)),
        "open": int(np.sum(offers.choices == OPEN)),
        "unknown": int(np.sum(offers.choices == UNKNOWN)),
        "outcomes": outcomes,
        "batches": len(ledger.frame(schema.batches)),
        "cohorts": len(cohorts),
        "settled": len(settled),
        "learned": int(np.sum(np.isin(offers.rows["cohort"].to_numpy(), settled) & (offers.choices >= 0))),
    }
    for name, amount in found.items():
        if amount != ledger.totals[name]:
            shown = ledger.settings.shown if name in _MONEY else "{:,}".format
            yield f"{name} is kept as {shown(ledger.totals[name])}, but the rows give {shown(amount)}"


def _in_groups(ledger: Ledger, offers: Offers) -> Iterator[str]:
    states = {
        "size": np.ones(len(offers.choices), int),
        "open": 1 * (offers.choices == OPEN),
        "unknown": 1 * (offers.choices == UNKNOWN),
    }
    each, lines = (
        offers.rows.select("batch", "cohort").with_columns(**states),
        ledger.frame(schema.payout_lines),
    )
    for name, table, rows, columns in [
        ("batch", schema.batches, each, ["size"]),
        ("cohort", schema.cohorts, each, list(states)),
        ("payout", schema.payouts, lines, ["amount"]),
    ]:
        found = rows.group_by(id=name).agg(pl.col(columns).sum().cast(pl.Int64))
        if len(wrong := ledger.frame(table).join(found, ["id", *columns], "anti")):
            yield (
                f"{name} {wrong['id'][0]} does not agree with its rows"
                + f", nor do {len(wrong) - 1:,} more" * (len(wrong) > 1)
            )


def _in_promises(ledger: Ledger, offers: Offers) -> Iterator[str]:
    settings, paid = ledger.settings, ledger.paid_for(offers)
    if count := np.sum(paid < 0):
        yield f"{count:,} offers have a choice that was not on their menu, or a claim above their payment"
    if not settings.overspend_risk and (ledger.uncommitted or 0) < 0:
        yield f"what is spent and reserved is {settings.shown(-(ledger.uncommitted or 0))} over the budget"
    # People who were merged by a loose rule may have passed the cap while they still counted as two.
    if settings.person_cap is not None and settings.person_ids != "loose":
        people = pl.DataFrame(
            {"who": identities(offers.rows["person"], "exact"), "amount": paid + offers.exposure()}
        )
        if over := len(people.group_by("who").sum().filter(pl.col("amount") > settings.person_cap)):
            yield f"{over:,} people are over person_cap"
