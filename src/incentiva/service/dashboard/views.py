"""What the pages show, and the files that they hand out. Each function reads one moment of the ledger."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import polars as pl
import sqlalchemy as sa

from incentiva.campaigns import explaining
from incentiva.campaigns.money import total
from incentiva.campaigns.offering import Offered, offer_table
from incentiva.campaigns.payouts import stored_payout
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.database import Access, Database
from incentiva.campaigns.storage.ledger import OPEN, UNKNOWN, Ledger
from incentiva.campaigns.storage.ledger import opened as opened_ledger
from incentiva.campaigns.summary import Findings
from incentiva.core.errors import IncentivaError
from incentiva.io.files import FilePath
from incentiva.io.tables.writing import frame_bytes
from incentiva.reports.campaign import answers, campaign_page
from incentiva.service.dashboard.pages import rendered

Db = FilePath | None
Content = dict[str, object]
PAGE_SIZE = 25
_WAIT_SECONDS = 5
_LATEST_BATCHES, _LISTS_TO_PICK, _OFFERS_SHOWN = 6, 100, 200


class NotFoundError(IncentivaError):
    """The address names nothing in this campaign."""


def opened(db: Db, access: Access = Access.READ) -> AbstractContextManager[Ledger]:
    return opened_ledger(Database(db, _WAIT_SECONDS, lambda _: None), access)


def results(db: Db, by: str | None) -> str:
    """The report's answers, as HTML."""
    with opened(db) as ledger:
        if not ledger.totals["offers"]:
            return ""
        content = answers(Findings(ledger), [by] if by else None, batches_shown=_LATEST_BATCHES)
        return rendered("live.html", **content)


def report(db: Db) -> bytes:
    with opened(db) as ledger:
        return campaign_page(Findings(ledger))


def batches(db: Db, before: int | None, kind: str | None) -> Content:
    """`kind` is "lists", "checkout", or None for both."""
    conditions = [schema.batches.c.is_served == (kind == "checkout")] if kind else []
    with opened(db) as ledger:
        rows, older = _paged(ledger, schema.batches, before, *conditions)
        return {"batches": [_with_open(ledger, row) for row in rows], "older": older}


def lists(db: Db) -> list[str]:
    """The names of the latest batches that came from lists."""
    columns = schema.batches.c
    latest = (
        sa.select(columns.name).where(~columns.is_served).order_by(columns.id.desc()).limit(_LISTS_TO_PICK)
    )
    with opened(db) as ledger:
        return list(ledger.connection.scalars(latest))


def batch_name(db: Db, number: int) -> str:
    with opened(db) as ledger:
        return _batch(ledger, number).name


def batch(db: Db, number: int) -> Content:
    with opened(db) as ledger:
        offers, settings = ledger.offers_of(row := _batch(ledger, number)), ledger.settings
        chosen = np.bincount(offers.choices[offers.choices >= 0], minlength=len(settings.options))
        return {
            "batch": row._asdict(),
            "offered_money": int(offers.has_payment().sum()),
            "open": int(np.sum(offers.choices == OPEN)),
            "unknown": int(np.sum(offers.choices == UNKNOWN)),
            "was_closed": bool(offers.by_closing.any()),
            "choices": [(name, count) for name, count in zip(settings.options, chosen.tolist()) if count],
            "paid": settings.shown(total(ledger.paid_for(offers))),
            "reserved": settings.shown(total(offers.exposure())),
        }


def offers_file(db: Db, number: int, suffix: str, is_wide: bool) -> tuple[str, bytes]:
    """Its name and its content. People who were erased are left out."""
    with opened(db) as ledger:
        offers = ledger.offers_of(row := _batch(ledger, number)).not_erased()
        if not len(offers.rows):
            raise NotFoundError("Everyone in this batch has been erased.")
        offered = Offered(offer_table(ledger, offers.rows, offers.payments), row.size, True, row.unfunded, [])
    return f"offers-{row.name}.{suffix}", _file(
        "offers", suffix, offered.by_person if is_wide else offered.table
    )


def payouts(db: Db, before: int | None) -> Content:
    with opened(db) as ledger:
        rows, older = _paged(ledger, schema.payouts, before)
    return {"payouts": [row._asdict() for row in rows], "older": older}


def payout_file(db: Db, number: int, suffix: str) -> tuple[str, bytes]:
    with opened(db) as ledger:
        payout = ledger.row(schema.payouts, schema.payouts.c.id == number)
        # One that was interrupted is handed over by the next request for a payout, and must not be paid twice.
        if not (payout and payout.is_delivered):
            raise NotFoundError(f"There is no payout {number}.")
        return f"payout-{number}.{suffix}", _file("payout", suffix, stored_payout(ledger, number).table)


def events(db: Db, before: int | None) -> Content:
    with opened(db) as ledger:
        rows, older = _paged(ledger, schema.events, before)
    return {"events": [row._asdict() for row in rows], "older": older}


def event(db: Db, number: int) -> Content | None:
    with opened(db) as ledger:
        row = ledger.row(schema.events, schema.events.c.id == number)
    return row._asdict() if row else None


def person(db: Db, name: str) -> Content:
    with opened(db) as ledger:
        offers = explaining.offers_to(ledger, name)
        earned = offers["paid"].sum()
        return {
            "offers": offers.tail(_OFFERS_SHOWN).reverse().to_dicts(),
            "count": len(offers),
            "earned": earned,
        }


def explanation(db: Db, offer_id: str) -> explaining.Explanation:
    with opened(db) as ledger:
        try:
            return explaining.explain(ledger, offer_id)
        except IncentivaError as error:
            raise NotFoundError(str(error)) from None


def _file(stem: str, suffix: str, table: pl.DataFrame) -> bytes:
    return frame_bytes(Path(f"{stem}.{suffix}"), table)


def _batch(ledger: Ledger, number: int) -> sa.Row:
    if (row := ledger.row(schema.batches, schema.batches.c.id == number)) is None:
        raise NotFoundError("There is no such batch.")
    return row


def _paged(
    ledger: Ledger, table: sa.Table, before: int | None, *conditions: sa.ColumnElement[bool]
) -> tuple[Sequence[sa.Row], int | None]:
    """The latest rows `before` an id, and the id that gives the next page. New rows do not shift such pages."""
    query = table.select().where(*conditions).order_by(table.c.id.desc()).limit(PAGE_SIZE + 1)
    rows = ledger.connection.execute(query.where(table.c.id < before) if before else query).all()
    return rows[:PAGE_SIZE], rows[PAGE_SIZE - 1].id if len(rows) > PAGE_SIZE else None


def _with_open(ledger: Ledger, batch: sa.Row) -> Content:
    offer = schema.outcomes.c.offer
    is_its_own = offer.between(batch.first_offer, batch.first_offer + batch.size - 1)
    answered = ledger.connection.scalar(sa.select(sa.func.count(offer.distinct())).where(is_its_own))
    return batch._asdict() | {"open": batch.size - answered}
