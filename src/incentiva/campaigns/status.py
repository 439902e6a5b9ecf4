"""A campaign's counts and money."""

from decimal import Decimal
from typing import TypedDict

from incentiva.campaigns.money import to_decimal
from incentiva.campaigns.storage.ledger import Ledger


class Status(TypedDict):
    batches: int
    offers: int
    open: int
    unknown: int
    learned: int
    budget: Decimal | None
    paid: Decimal
    reserved: Decimal
    remaining: Decimal | None


def status_of(ledger: Ledger) -> Status:
    totals, step = ledger.totals, ledger.settings.step
    return Status(
        batches=totals["batches"],
        offers=totals["offers"],
        open=totals["open"],
        unknown=totals["unknown"],
        learned=totals["learned"],
        budget=None if ledger.budget is None else to_decimal(ledger.budget, step),
        paid=to_decimal(totals["paid"], step),
        reserved=to_decimal(totals["reserved"], step),
        remaining=None if ledger.uncommitted is None else to_decimal(ledger.uncommitted, step),
    )
