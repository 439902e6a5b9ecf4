"""Read a new list of people as a fit's own table was read, and work through it in pieces."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from incentiva.choice.belief import Belief
from incentiva.choice.data import People
from incentiva.choice.encoding import MAX_LEVELS
from incentiva.choice.offers import best_offers
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.names import plain
from incentiva.core.validation import by_option, floats
from incentiva.fitting.layouts import Long, TableLayout, Wide
from incentiva.fitting.menus import Schema
from incentiva.fitting.source import MemorySource, Source
from incentiva.fitting.wide_names import aliases_of, column_names
from incentiva.io.forking import refuse_after_fork
from incentiva.io.tables import TableSource, read_table

# People × options × terms.
_CELLS_AT_ONCE = 2_000_000
# What a person's option takes besides its features, in the same units.
_OVERHEAD = 16
# A few new levels are to be expected. This many suggest that the column is spelled another way.
_NOTABLE_SHARE = 0.1
Payments = ArrayLike | Mapping[str, float]


class Reading(TypedDict, total=False):
    dates: str | None
    decimal: str | None
    sheet: str | None
    encoding: str | None


class BestOffers(NamedTuple):
    """Each is people × options, except `gain`: the expected value net of payment, less that with no offer.

    `assumes` is the fit's own.
    """

    payments: Floats
    take_up: Floats
    take_up_without: Floats
    gain: Floats
    assumes: str = ""


def open_list(
    table: TableSource, schema: Schema, features: Sequence[str], numbers: Iterable[str], reading: Reading
) -> TableLayout:
    """`numbers` are the lone columns that will be read as numbers, and not as features."""
    refuse_after_fork()
    dates, decimal = reading.get("dates") or schema.dates, reading.get("decimal")
    if isinstance(table, str | os.PathLike):
        sheet, encoding = reading.get("sheet"), reading.get("encoding")
        expect = [schema.option] if schema.is_long else []
        read = read_table(table, expect, decimal=decimal, sheet=sheet, encoding=encoding)
        source = Source(read, schema.derive, dates)
    else:
        lone = [*numbers, schema.available or "available"]
        aliases = [alias for each in aliases_of(schema.options).values() for alias in each]
        own = [c for name in (*features, *lone) for alias in aliases for c in column_names(alias, name)]
        keys = [schema.person, *schema.person.split(","), schema.option] * (schema.is_long is not False)
        source = MemorySource(table, [*lone, *own, *keys], schema.derive, dates, decimal)
    if schema.is_long or (schema.is_long is None and schema.option in source):
        return Long(source, schema.options, schema.person, schema.option)
    return Wide(source, schema.options, second_is_acting=True)


def pieces(people: People, terms: int) -> Iterator[slice]:
    size = max(_CELLS_AT_ONCE // (people.available.shape[1] * (terms + _OVERHEAD)), 1)
    return (slice(first, first + size) for first in range(0, people.size, size))


def checked_offer(offer: Payments, size: int, options: list[str]) -> Floats:
    """people × options"""
    is_personal = (
        not isinstance(offer, Mapping)
        and np.ndim(np.asarray(offer, object) if isinstance(offer, list) else offer) == 2
    )
    payments = floats("offer", offer, ndim=2) if is_personal else by_option("offer", offer, options)
    if is_personal and payments.shape != (size, len(options)):
        raise IncentivaError(
            f"offer must have shape {(size, len(options))}, people × options, not {payments.shape}"
        )
    if payments.min() < 0:
        raise IncentivaError(f"an offer cannot be negative, as {payments.min():g} is")
    return np.broadcast_to(payments, (size, len(options)))


def best_for(belief: Belief, people: People, payable: np.ndarray) -> BestOffers:
    tops = (len(belief.levels) - 1) * (payable & people.available)
    prospects = belief.prospects(people, belief.centre(), np.zeros(people.size, np.int64), tops)
    payments = best_offers(prospects, belief.levels).payments
    (paid,), (unpaid,) = belief.take_up(people, payments), belief.take_up(people, np.zeros_like(payments))
    gain = (paid * (prospects.values - payments) - unpaid * prospects.values).sum(axis=1)
    return BestOffers(payments, paid, unpaid, gain)


def check_kind(name: str, fitted: Column, listed: Column) -> str | None:
    """Raise if dates have become numbers, or numbers dates. Returns a note if many labels are new."""
    if fitted.is_date != listed.is_date and not any(np.isnan(c.numbers).all() for c in (fitted, listed)):
        now, then = ("numbers", "dates") if fitted.is_date else ("dates", "numbers")
        raise IncentivaError(f"{name} holds {now}, but held {then} in the fit")
    if listed.codes is None:
        return None
    known = set(map(plain, fitted.labels))
    if len(known) > MAX_LEVELS:
        return None
    is_new = np.array([*(plain(label) not in known for label in listed.labels), False])[listed.codes]
    if is_new.mean() < _NOTABLE_SHARE:
        return None
    example = listed.labels[listed.codes[is_new.argmax()]][:40]
    return f"{name} is new to the fit for {is_new.mean():.0%} of the list, such as {example!r}: they count as average"
