"""Answer requests for offers: with the one that a person has open, or else with a new one."""

import collections
import functools
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from incentiva.campaigns.control_group import are_controls
from incentiva.campaigns.deciding import decide
from incentiva.campaigns.history import Allowed, allowed_for
from incentiva.campaigns.identity import HOW_TO_RULE, identity, person_key
from incentiva.campaigns.ids import offer_ids
from incentiva.campaigns.money import to_decimal
from incentiva.campaigns.offering import percents_of
from incentiva.campaigns.people import Listed
from incentiva.campaigns.serving.models import Model
from incentiva.campaigns.serving.requests import Keys, OfferReply, OfferRequest, RefusalError
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import IS_OPEN, Ledger
from incentiva.campaigns.storage.rows import Record
from incentiva.campaigns.storing import Growing, store_offers
from incentiva.campaigns.terms import later, now
from incentiva.campaigns.waiting import forecast_of, principal_for
from incentiva.core.errors import IncentivaError

# A batch expires, and is complete, only with its last offer. So it grows for a short while, to a modest size.
_LONGEST_SPAN, _SHARE_OF_LIFETIME = 3_600, 0.1
_SIZES, _SHARE_OF_OFFERS = (250, 2_000), 0.05
_OFFERS = (
    "SELECT o.id, o.person, o.payments, o.base, b.salt, b.time, o.delay, o.person_key "
    f"FROM {schema.offers.name} o JOIN {schema.batches.name} b ON b.id = o.batch WHERE "
)
_LAST_BATCH = (
    f"SELECT b.salt, b.time, b.size, b.unfunded, l.content, b.span FROM {schema.batches.name} b "
    f"JOIN {schema.cohorts.name} c ON c.id = ? LEFT JOIN {schema.legends.name} l ON l.id = b.id "
    "WHERE b.id = ? AND b.is_served AND NOT b.missing_at_random AND c.rank IS NULL"
)


class _Offer(NamedTuple):
    number: int
    person: str
    payments: list[int]
    base: float | None
    salt: int
    expires_at: str | None


def serve_offers(
    ledger: Ledger, requests: Sequence[OfferRequest], listed: Listed, model: Model | None
) -> list[OfferReply]:
    """`listed` has a row for each request. Without a `model`, the principal is brought up to date here and now."""
    settings, names, keys = ledger.settings, listed.names.to_list(), Keys(ledger, requests)
    repeated = ledger.query_each(_OFFERS + "o.id IN (?)", set(keys.answered.values()))
    by_number = {row.id: _stored(row, settings) for row in repeated}
    found = {place: by_number[number] for place, number in keys.answered.items()}
    asking = {place: person_key(name) for place, name in enumerate(names) if place not in found}
    held, moment = collections.defaultdict[str, list[tuple[str, _Offer | int]]](list), now()
    for row in ledger.query_each(
        f"{_OFFERS}o.person_key IN (?) AND {IS_OPEN} ORDER BY o.id DESC", set(asking.values())
    ):
        if not (offer := _stored(row, settings)).expires_at or offer.expires_at > moment:
            held[row.person_key].append((row.person, offer))
    new, twins = list[int](), dict[int, int]()
    for place, key in asking.items():
        own = _own(held[key], names[place], place, settings)
        if isinstance(own, _Offer):
            found[place] = own
        elif own is None:
            held[key].append((names[place], place))
            new.append(place)
        else:
            twins[place] = own
    if new:
        if ledger.state != "running":
            message = f"the campaign is {ledger.state}, and makes no new offers"
            raise RefusalError("not_running", new[0], None, message)
        found |= zip(new, _new_offers(ledger, _some(listed, new), new, model))
    offers = [found[twins.get(place, place)] for place in range(len(requests))]
    keys.store([offer.number for offer in offers])
    return _replies(offers, settings)


def _own(
    held: list[tuple[str, _Offer | int]], name: str, place: int, settings: Settings
) -> _Offer | int | None:
    """Among the open offers to ids that look like `name`, or the earlier requests of such ids: this person's."""
    for other, offer in held:
        if identity(other, settings.person_ids) == identity(name, settings.person_ids):
            return offer
    if held and settings.person_ids is None:
        message = f"{name!r} may be the {held[0][0]!r} who has an offer open: {HOW_TO_RULE}"
        raise RefusalError("ambiguous_person", place, "person", message)
    return None


def _stored(row: Record, settings: Settings) -> _Offer:
    ends = settings.expires_after and later(row.time, (row.delay or 0) + settings.expires_after)
    return _Offer(row.id, row.person, list(map(int, row.payments.split())), row.base, row.salt, ends or None)


def _some(listed: Listed, places: list[int]) -> Listed:
    if len(places) == listed.people.size:
        return listed
    bases = None if listed.bases is None else listed.bases[places]
    return Listed(
        listed.names.gather(places), listed.people.take(np.array(places)).compacted(), [], bases=bases
    )


def _new_offers(ledger: Ledger, listed: Listed, places: list[int], model: Model | None) -> list[_Offer]:
    settings, size = ledger.settings, listed.people.size
    control, allowed = are_controls(listed.names, settings), _allowed(ledger, listed, places)
    if model:
        principal, growing = model.principal, _growing(ledger)
        decision = decide(ledger, principal, listed, allowed, control, model.headroom(ledger), is_stream=True)
    else:
        principal, growing = principal_for(ledger, size), None
        decision = decide(ledger, principal, listed, allowed, control, forecast_of(ledger, principal))
    first, salt, time = store_offers(ledger, principal, listed, decision, control, None, growing)
    ends = later(time, settings.expires_after) if settings.expires_after else None
    bases = [None] * size if listed.bases is None else listed.bases.tolist()
    made = zip(range(first, first + size), listed.names.to_list(), decision.payments.tolist(), bases)
    return [_Offer(*each, salt, ends) for each in made]


def _allowed(ledger: Ledger, listed: Listed, places: list[int]) -> Allowed:
    try:
        return allowed_for(ledger, listed.names)
    except IncentivaError as error:
        if len(places) > 1:
            raise  # Whose fault it is, is found when each is tried alone.
        raise RefusalError("ambiguous_person", places[0], "person", str(error)) from None


def _growing(ledger: Ledger) -> Growing | None:
    totals, lifetime = ledger.totals, ledger.settings.expires_after
    last = ledger.query(_LAST_BATCH, totals["cohorts"], totals["batches"])
    if not last or totals["expired"] == totals["batches"]:
        return None
    salt, time, size, unfunded, legend, span = last[0]
    # Another machine's clock may be ahead of this one.
    delay = max(int((datetime.fromisoformat(now()) - datetime.fromisoformat(time)).total_seconds()), span)
    longest = min(_LONGEST_SPAN, _SHARE_OF_LIFETIME * lifetime) if lifetime else _LONGEST_SPAN
    if delay > longest or size >= min(max(_SHARE_OF_OFFERS * totals["offers"], _SIZES[0]), _SIZES[1]):
        return None
    return Growing(salt, time, size, unfunded, legend, delay)


@functools.lru_cache(10_000)
def exact_text(units: int, step: int) -> str:
    return str(to_decimal(units, step))


def _replies(offers: list[_Offer], settings: Settings) -> list[OfferReply]:
    numbers, people, payments, bases, salts, _ = zip(*offers)
    replies = [
        OfferReply(
            offer_id=offer_id,
            person=offer.person,
            payments={
                option: exact_text(units, settings.step)
                for option, units in zip(settings.options, offer.payments)
                if units >= 0
            },
            expires_at=offer.expires_at,
        )
        for offer_id, offer in zip(offer_ids(np.array(numbers), people, np.array(salts)), offers)
    ]
    if settings.percents:
        for reply, row in zip(
            replies, percents_of(np.array(payments), np.array(bases, float), settings).tolist()
        ):
            reply["percents"] = {
                name: each for name, each in zip(settings.options, row) if name in reply["payments"]
            }
    return replies
