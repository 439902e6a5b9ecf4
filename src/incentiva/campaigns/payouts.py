"""Numbered payouts. Each holds what people have earned and no earlier payout has held, corrections included."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import polars as pl
import sqlalchemy as sa

from incentiva.campaigns.identity import identities
from incentiva.campaigns.ids import are_erased
from incentiva.campaigns.money import to_decimal, to_decimals, total
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import Ledger, Offers
from incentiva.campaigns.terms import now
from incentiva.core.contracts import Ints
from incentiva.core.errors import IncentivaError


@dataclass(frozen=True)
class Payout:
    """
    Attributes:
        number: None if nothing is to be paid.
        table: `reference`, `person` and `amount` (exact, and above 0), with a row for each person.
        is_repeat: Whether it had been made before. Its references show whether it has been paid.
        overpaid: What corrections took back from people who have earned too little since. Later payouts deduct it.
        unpayable: What is owed to people who were erased, and is in no payout.
    """

    number: int | None
    table: pl.DataFrame
    total: Decimal
    is_repeat: bool = False
    overpaid: Decimal = Decimal(0)
    unpayable: Decimal = Decimal(0)


def outstanding(ledger: Ledger, offers: Offers) -> Ints:
    """What each offer has earned, less what payouts have held for it."""
    lines = ledger.matching(schema.payout_lines.c.offer, offers.numbers)
    amounts = ledger.paid_for(offers)
    np.subtract.at(
        amounts, np.searchsorted(offers.numbers, lines["offer"].to_numpy()), lines["amount"].to_numpy()
    )
    return amounts


def interrupted_payout(ledger: Ledger) -> int | None:
    """The number of the last one, if it was never handed over."""
    last = ledger.row(schema.payouts, schema.payouts.c.id == ledger.totals["payouts"])
    return last.id if last and not last.is_delivered else None


def next_payout(ledger: Ledger) -> Payout:
    """A new one, unless the last was never handed over."""
    count, step = ledger.totals["payouts"], ledger.settings.step
    if interrupted_payout(ledger):
        return stored_payout(ledger, count)
    last = ledger.row(schema.payouts, schema.payouts.c.id == count)
    lines, outcomes = schema.payout_lines.c, schema.outcomes.c
    changed = sa.select(outcomes.offer).where(outcomes.id > (last.outcomes_seen if last else 0))
    carried = sa.select(lines.offer).where(lines.payout == count, lines.amount == 0)
    offers = ledger.offers(
        np.unique(np.array(ledger.connection.scalars(sa.union_all(changed, carried)).all(), np.int64))
    )
    names = offers.rows["person"]
    dues = pl.DataFrame(
        {
            "offer": offers.numbers,
            "who": identities(names, ledger.settings.person_ids),
            "is_erased": are_erased(names),
            "due": outstanding(ledger, offers),
            "claim": ledger.claims_on(offers.numbers),
        }
    ).filter((pl.col("due") != 0) | (pl.col("claim") > 0))
    dues = dues.with_columns(balance=pl.col("due").sum().over("who"))
    dues = dues.with_columns(amount=pl.col("due") * ((pl.col("balance") > 0) & ~pl.col("is_erased")))
    overpaid = to_decimal(
        -total(dues.filter(~pl.col("is_erased"), pl.col("balance") < 0)["due"].to_numpy()), step
    )
    unpayable = to_decimal(total(dues.filter("is_erased", pl.col("due") > 0)["due"].to_numpy()), step)
    if not (amount := total(dues["amount"].to_numpy())):
        return Payout(None, _by_person(ledger, 0), to_decimal(0, step), False, overpaid, unpayable)
    # A line of 0 marks an offer that the next payout must look at again.
    again = dues.filter((pl.col("amount") == 0) | (pl.col("claim") > 0)).select(
        "offer", amount=pl.lit(0, pl.Int64), reference="offer"
    )
    paying = dues.filter(pl.col("amount") != 0)
    new = pl.concat([paying.select("offer", "amount", reference=pl.col("offer").min().over("who")), again])
    first = (ledger.connection.scalar(sa.select(sa.func.max(lines.id))) or 0) + 1
    ledger.insert(
        schema.payout_lines, new.with_columns(id=first + np.arange(len(new)), payout=count + 1).to_dict()
    )
    row = {"id": count + 1, "time": now(), "amount": amount, "outcomes_seen": ledger.totals["outcomes"]}
    ledger.connection.execute(schema.payouts.insert(), row)
    ledger.add_to_totals(payouts=1, paid_out=amount)
    ledger.log("payout", f"number {count + 1}, of {ledger.settings.shown(amount)}")
    return Payout(
        count + 1, _by_person(ledger, count + 1), to_decimal(amount, step), False, overpaid, unpayable
    )


def stored_payout(ledger: Ledger, number: int) -> Payout:
    row = (
        ledger.row(schema.payouts, schema.payouts.c.id == number)
        if number <= ledger.totals["payouts"]
        else None
    )
    if row is None:
        raise IncentivaError(f"there is no payout {number}: {ledger.totals['payouts']:,} have been made")
    return Payout(number, _by_person(ledger, number), to_decimal(row.amount, ledger.settings.step), True)


def take_delivery(ledger: Ledger, number: int) -> bool:
    """False if it has been handed over already."""
    columns = schema.payouts.c
    waiting = schema.payouts.update().where(columns.id == number, ~columns.is_delivered)
    return ledger.connection.execute(waiting.values(is_delivered=True)).rowcount > 0


def lines_of(ledger: Ledger, number: int) -> pl.DataFrame:
    """`offer`, `amount`, `reference` and `person`."""
    columns = schema.payout_lines.c
    lines = ledger.frame(schema.payout_lines, columns.payout == number, columns.amount != 0).sort("offer")
    return lines.select(
        "offer",
        "amount",
        "reference",
        person=ledger.matching(schema.offers.c.id, lines["offer"].to_numpy())["person"],
    )


def people_referred_to(ledger: Ledger, references: pl.Series) -> pl.Series:
    """The person of each of these payouts' references, or null."""
    typed = references.str.to_uppercase().to_frame("typed")
    offers = (
        typed["typed"].str.extract(r"^P[0-9]+-([0-9]{1,15})$").cast(pl.Int64).drop_nulls().unique().sort()
    )
    lines = ledger.matching(schema.payout_lines.c.offer, offers.to_numpy())
    lines = lines.filter(pl.col("amount") != 0, pl.col("offer") == pl.col("reference"))
    people = ledger.matching(schema.offers.c.id, offers.to_numpy()).select(offer="id", person="person")
    known = lines.join(people, "offer").select("person", typed=_reference(pl.col("payout")))
    return typed.join(known, "typed", "left", maintain_order="left")["person"]


def _reference(payout: pl.Expr) -> pl.Expr:
    return pl.format("P{}-{}", payout, "reference")


def _by_person(ledger: Ledger, number: int) -> pl.DataFrame:
    lines, settings = lines_of(ledger, number), ledger.settings
    people = lines.group_by("reference", maintain_order=True).agg(
        pl.col("person").last(), pl.col("amount").sum()
    )
    table = people.select(reference=_reference(pl.lit(number)), person="person")
    table = table.with_columns(amount=to_decimals(people["amount"].to_numpy(), settings.step))
    return table.with_columns(currency=pl.lit(settings.currency)) if settings.currency else table
