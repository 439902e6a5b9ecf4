"""A campaign's counts and money."""

from decimal import Decimal
from typing import TypedDict

from incentiva.campaigns.money import to_decimal
from incentiva.campaigns.storage.ledger import Ledger


class Status(TypedDict):
    #: "running", "paused" or "ended".
    state: str
    batches: int
    offers: int
    open: int
    unknown: int
    learned: int
    budget: Decimal | None
    paid: Decimal
    reserved: Decimal
    #: Under `overspend_risk`, open offers are not taken off it, and it is negative after an overspend.
    remaining: Decimal | None
    #: Earned after a close, and not covered by the budget or a cap yet.
    claimed: Decimal
    contact_costs: Decimal
    #: What payouts have held.
    paid_out: Decimal
    overspend_risk: float
    currency: str | None


def status_of(ledger: Ledger) -> Status:
    totals, settings, remaining = ledger.totals, ledger.settings, ledger.uncommitted
    if remaining is not None and settings.overspend_risk:
        remaining += totals["reserved"]
    return Status(
        state=ledger.state,
        batches=totals["batches"],
        offers=totals["offers"],
        open=totals["open"],
        unknown=totals["unknown"],
        learned=totals["learned"],
        budget=None if ledger.budget is None else to_decimal(ledger.budget, settings.step),
        paid=to_decimal(totals["paid"], settings.step),
        reserved=to_decimal(totals["reserved"], settings.step),
        remaining=None if remaining is None else to_decimal(remaining, settings.step),
        claimed=to_decimal(totals["claimed"], settings.step),
        contact_costs=to_decimal(totals["contact_costs"], settings.step),
        paid_out=to_decimal(totals["paid_out"], settings.step),
        overspend_risk=settings.overspend_risk,
        currency=settings.currency,
    )
