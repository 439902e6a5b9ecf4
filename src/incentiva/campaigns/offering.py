"""Make a batch of offers, and store it."""

import dataclasses
import unicodedata
from dataclasses import dataclass

import numpy as np
import polars as pl
import sqlalchemy as sa

from incentiva.campaigns.control_group import are_controls
from incentiva.campaigns.deciding import Decision, decide
from incentiva.campaigns.history import allowed_for
from incentiva.campaigns.identity import batch_key
from incentiva.campaigns.money import to_decimals
from incentiva.campaigns.people import Listed
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.campaigns.storing import store_offers
from incentiva.campaigns.terms import nearest_percents
from incentiva.campaigns.waiting import forecast_of, principal_for
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import suggestion

_BATCHES_SUGGESTED = 20


@dataclass(frozen=True)
class Offered:
    """
    Attributes:
        table: `offer_id`, `person`, `option` and `payment` (exact), with a row for each option on each menu. Where
            the campaign has such terms, also `percent` and `expires_at`.
        is_repeat: Whether the batch had been offered before, so that nothing has changed.
        unfunded: How many people were offered nothing, while the budget held offers down.
        unused_columns: Columns of the list that the campaign does not read.
        notes: Suspect cells, blank values and useless columns of the list.
        resting: How many were offered nothing because of `min_gap`.
        held_back: If the money set aside for open offers held these down: that, with figures.
    """

    table: pl.DataFrame
    people: int
    is_repeat: bool
    unfunded: int
    unused_columns: list[str]
    notes: tuple[str, ...] = ()
    resting: int = 0
    held_back: str | None = None

    @property
    def by_person(self) -> pl.DataFrame:
        """A row for each person, with a column such as `payment_buy` for each option. It is blank off the menu."""
        wide = self.table.drop("option", "payment", "percent", strict=False).unique(
            "offer_id", maintain_order=True
        )
        for (option,), rows in self.table.group_by("option", maintain_order=True):
            amounts = rows.select("offer_id", pl.col("^(payment|percent)$").name.suffix(f"_{option}"))
            wide = wide.join(amounts, "offer_id", "left", maintain_order="left")
        return wide


def percents_of(payments: Ints, bases: Floats, settings: Settings) -> Floats:
    assert settings.percents
    terms = settings.percents, settings.step, settings.top_payment
    return nearest_percents(payments, payments.max(axis=1), np.nan_to_num(bases), *terms)[1]


def offer_table(ledger: Ledger, rows: pl.DataFrame, payments: Ints) -> pl.DataFrame:
    settings, (people, options) = ledger.settings, np.nonzero(payments >= 0)
    table = {
        "offer_id": ledger.ids_of(rows).gather(people),
        "person": rows["person"].gather(people),
        "option": pl.Series(settings.options).gather(options),
        "payment": to_decimals(payments[people, options], settings.step),
    }
    if settings.percents:
        bases = rows["base"].to_numpy()
        percents = percents_of(payments, bases, settings)
        table["percent"] = pl.Series(percents[people, options]).set(pl.Series(np.isnan(bases[people])), None)
    if settings.expires_after:
        table["expires_at"] = ledger.times_of(rows, settings.expires_after).gather(people)
    return pl.DataFrame(table)


def find_batch(ledger: Ledger, name: str) -> sa.Row | None:
    forms = {name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}
    found = ledger.connection.execute(schema.batches.select().where(schema.batches.c.name.in_(forms))).all()
    return min(found, key=lambda batch: batch.name != name, default=None)


def no_such_batch(ledger: Ledger, name: str) -> str:
    recent = ledger.frame(schema.batches, schema.batches.c.id > ledger.totals["batches"] - _BATCHES_SUGGESTED)
    return f"there is no batch {name[:200]!r}{suggestion(name, recent['name'].to_list())}"


def make_offers(ledger: Ledger, listed: Listed, name: str) -> Offered:
    settings, size = ledger.settings, listed.people.size
    if batch := find_batch(ledger, name):
        return _repeated(ledger, listed, batch)
    if len(similar := ledger.frame(schema.batches, schema.batches.c.name_key == batch_key(name))):
        raise IncentivaError(
            f"batch {name!r} may be the batch {similar['name'][0]!r}, which has been offered: spell it that way to "
            "get its offers again, or give a new batch a name that differs more"
        )
    if ledger.state != "running":
        way_on = ": `incentiva campaign resume` lets it go on" if ledger.state == "paused" else ""
        raise IncentivaError(f"the campaign is {ledger.state}, and makes no new offers{way_on}")

    control, promised_before = are_controls(listed.names, settings), ledger.totals["reserved"]
    allowed, principal = allowed_for(ledger, listed.names), principal_for(ledger, size)
    decision = decide(ledger, principal, listed, allowed, control, forecast_of(ledger, principal))
    first = store_offers(ledger, principal, listed, decision, control, name).first
    rows = pl.DataFrame({"id": first + np.arange(size), "person": listed.names}).with_columns(
        batch=ledger.totals["batches"], delay=0, base=None if listed.bases is None else listed.bases
    )
    table = offer_table(ledger, rows, decision.payments)
    offered = Offered(
        table, size, False, decision.unfunded, listed.unused_columns, listed.notes, allowed.resting
    )
    return dataclasses.replace(offered, held_back=_held_back(ledger, decision, promised_before))


def _repeated(ledger: Ledger, listed: Listed, batch: sa.Row) -> Offered:
    old, rule = ledger.offers_of(batch).not_erased(), ledger.settings.person_ids or "exact"
    bases = None if listed.bases is None else old.rows["base"].to_numpy()
    stored = Listed(old.rows["person"], ledger.people(old).compacted(), [], bases=bases)
    if batch.fingerprint != listed.fingerprint() and listed.fingerprint(rule) != stored.fingerprint(rule):
        erased = f", of whom {batch.size - len(old.rows):,} are erased and must be left out" * (
            len(old.rows) < batch.size
        )
        raise IncentivaError(
            f"batch {batch.name!r} was already offered to another list of people or features "
            f"({batch.size:,} people then{erased}, {listed.people.size:,} now): give this one a name of its own"
        )
    table = offer_table(ledger, old.rows, old.payments)
    return Offered(table, listed.people.size, True, batch.unfunded, listed.unused_columns, listed.notes)


def _held_back(ledger: Ledger, decision: Decision, promised_before: int) -> str | None:
    settings, reserved = ledger.settings, ledger.totals["reserved"]
    if not decision.is_held_by_reserves or ledger.budget is None:
        return None
    left = ledger.budget - ledger.spent - ledger.totals["claimed"]
    if left < settings.top_payment:
        return None
    figures = (
        f"Of the budget, {settings.shown(left)} is not spent yet. This batch promises "
        f"{settings.shown(reserved - promised_before)}, and earlier open offers {settings.shown(promised_before)}."
    )
    if decision.has_forecast:
        return f"Offers are held back, so that even an unusually good week stays within the budget. {figures}"
    advice = (
        "Offers will be promised against a forecast once a batch of 100 people or more is complete."
        if settings.overspend_risk
        else "Closing batches frees money. If few redeem, `campaign risk 0.001` promises against a forecast instead."
    )
    return f"Reservations hold offers back, because each reserves its full amount. {figures} {advice}"
