"""Remove people's ids and features, and keep their offers' money and outcomes so that every total stays exact."""

import re
from dataclasses import dataclass
from decimal import Decimal

import polars as pl
import sqlalchemy as sa

from incentiva.campaigns.history import offers_to, refuse_lookalikes
from incentiva.campaigns.identity import identities
from incentiva.campaigns.ids import erased_names
from incentiva.campaigns.learning import learn_afresh
from incentiva.campaigns.money import to_decimal, total
from incentiva.campaigns.payouts import interrupted_payout, outstanding
from incentiva.campaigns.storage import cells, schema
from incentiva.campaigns.storage.ledger import Ledger, Offers
from incentiva.core.errors import IncentivaError


@dataclass(frozen=True)
class Erased:
    """`not_found` are the ids that had no offer. `unpaid` was earned or claimed, and is in no payout."""

    people: int
    offers: int
    not_found: list[str]
    unpaid: Decimal


def erase_people(ledger: Ledger, names: pl.Series) -> Erased:
    if number := interrupted_payout(ledger):
        raise IncentivaError(
            f"payout {number} has not been handed over, and needs its people's ids: run `campaign payout` first"
        )
    rule = ledger.settings.person_ids
    offers, wanted = offers_to(ledger, names).not_erased(), identities(names, rule)
    if rule is None:
        refuse_lookalikes(names, offers.rows["person"], "it is not clear whom to erase")
    theirs = identities(offers.rows["person"], rule)
    offers, is_found = offers.take(theirs.is_in(wanted.implode()).to_numpy()), wanted.is_in(theirs.implode())
    dues = pl.DataFrame({"due": outstanding(ledger, offers) + ledger.claims_on(offers.numbers)})
    balances = dues.group_by(who=identities(offers.rows["person"], rule)).sum()
    unpaid = total(balances["due"].to_numpy().clip(0))
    if len(offers.rows):
        _blank_offers(ledger, offers)
        _blank_notes(ledger, offers, {*names.filter(is_found), *offers.rows["person"]})
        ledger.log("erased", f"{len(offers.rows):,} offers")
        learn_afresh(ledger)
    people, not_found = wanted.filter(is_found).n_unique(), names.filter(~is_found).to_list()
    return Erased(people, len(offers.rows), not_found, to_decimal(unpaid, ledger.settings.step))


def _blank_offers(ledger: Ledger, offers: Offers) -> None:
    """Each offer becomes a person of its own, so that only a payout that held several links them."""
    table, names = schema.offers, erased_names(ledger.ids_of(offers.rows))
    has_labels = any(column.compacted().labels for column in ledger.people(offers).columns)
    changes = [
        {"number": number, "name": name, "blank": features and bytes(len(features))}
        for number, name, features in zip(offers.rows["id"], names, offers.rows["features"])
    ]
    name = sa.bindparam("name", type_=sa.Text)
    blanked = {
        "person": name,
        "person_key": name,
        "features": sa.bindparam("blank"),
        "intent": None,
        "base": None,
        # Each of these follows from the features.
        "withheld": None,
        "probability": None,
        "reason": None,
    }
    ledger.connection.execute(
        table.update().where(table.c.id == sa.bindparam("number")).values(blanked), changes
    )
    # The hash of a request could confirm a guess at who made it.
    ledger.query_each(f"DELETE FROM {schema.requests.name} WHERE offer IN (?)", offers.numbers.tolist())
    for key in offers.rows["batch"].unique().sort():
        # A digest of the whole list could confirm a guess at who is missing from it.
        ledger.update(schema.batches, key, fingerprint="")
        batch, legend = (ledger.row(each, each.c.id == key) for each in (schema.batches, schema.legends))
        if has_labels and batch and legend:
            kept = ledger.offers_of(batch).not_erased().rows["features"].to_list()
            ledger.update(
                schema.legends, key, content=cells.without_unused(legend.content, kept, ledger.settings)
            )


def _blank_notes(ledger: Ledger, offers: Offers, names: set[str]) -> None:
    """The notes and times of their own outcomes go, and their ids go from all others."""
    table = schema.outcomes
    ledger.connection.execute(
        table.update().where(table.c.offer == sa.bindparam("number")).values(note=None, happened=None),
        [{"number": number} for number in offers.rows["id"]],
    )
    mention = re.compile(
        rf"(?<!\w)(?:{'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})(?!\w)", re.IGNORECASE
    )
    for note in ledger.connection.scalars(
        sa.select(table.c.note).where(table.c.note.is_not(None)).distinct()
    ).all():
        if mention.search(note):
            ledger.connection.execute(
                table.update().where(table.c.note == note).values(note=mention.sub("(erased)", note))
            )
