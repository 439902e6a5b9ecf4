"""Record a file of outcomes, or of corrections."""

import dataclasses
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from incentiva.campaigns.entries import News, differ, enter
from incentiva.campaigns.learning import learn
from incentiva.campaigns.matching import by_offer_id, by_person
from incentiva.campaigns.money import UNIT
from incentiva.campaigns.offering import find_batch, no_such_batch
from incentiva.campaigns.storage.ledger import Ledger, Offers
from incentiva.campaigns.suspects import suspect_rewards
from incentiva.core.contracts import Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.validation import MAX_MAGNITUDE
from incentiva.io.tables import Problems, Table, table_features
from incentiva.io.tables.dates import iso_times

_ROWS_SHOWN = 3


class Reading(NamedTuple):
    """How a file of outcomes is to be taken. `Campaign.record` explains each."""

    person: str
    batch: str | None
    choice: str | None
    time: str | None
    dates: str | None
    skip_strangers: bool
    correct: bool
    note: str | None


@dataclass(frozen=True)
class Recorded:
    """How many outcomes were new, corrected or already known, and how many rows had no choice yet.

    Attributes:
        notes: Rewards, payments and times that look like slips. Their outcomes are recorded all the same.
        late: How many of the new ones came after their offer was closed or had expired.
        strangers: How many rows were left out, because their person was not in the batch.
    """

    new: int
    corrected: int
    repeated: int
    blank: int
    notes: tuple[str, ...] = ()
    late: int = 0
    strangers: int = 0


def record_outcomes(ledger: Ledger, whole_table: Table, how: Reading) -> Recorded:
    settings, table = ledger.settings, _answered(whole_table, how.choice)
    problems = Problems(table)
    numbers, named = _named_offers(ledger, table, how, problems)
    key = "offer_id" if "offer_id" in table else how.person
    typed, what = table.text(key), "offer" if key == "offer_id" else "person"
    if how.choice is None:
        choices = table.codes("choice", settings.options, problems=problems)
    else:
        choices = np.full(len(table), settings.options.index(one_of("option", how.choice, settings.options)))
    rewards = np.full(len(table), np.nan)
    if settings.values is None:
        table.require(["reward"])
        rewards = table.numbers("reward", problems=problems)
        problems.add(np.abs(rewards) > MAX_MAGNITUDE, "the reward is too large")
    times, notes = _times(table, how.time, how.dates or settings.dates)

    usable = np.flatnonzero(
        (numbers > 0) & (choices >= 0) & (np.isfinite(rewards) | (settings.values is not None))
    )
    distinct, firsts, which = np.unique(numbers[usable], return_index=True, return_inverse=True)
    twins = np.zeros(len(table), np.int64)
    twins[usable] = usable[firsts][which]
    problems.add(
        usable[differ(choices[usable], rewards[usable], choices[twins[usable]], rewards[twins[usable]])],
        lambda row: f"{what} {typed[row]} has another outcome in {table.place(twins[row])}",
    )
    rows, offers = usable[firsts], named.take(np.searchsorted(named.numbers, distinct))
    problems.add(
        rows[offers.cost(choices[rows]) < 0],
        lambda row: f"{settings.options[choices[row]]!r} was not on this menu",
    )
    news = News.of(offers, choices[rows], rewards[rows], correct=how.correct)
    changed, conflicts, is_late = news
    if not how.correct:
        before = dict(
            zip(rows[conflicts].tolist(), zip(offers.choices[conflicts], offers.rewards[conflicts]))
        )
        problems.add(
            rows[conflicts],
            lambda row: (
                f"{what} {typed[row]} is already recorded as {settings.options[before[row][0]]!r}"
                + ("" if np.isnan(before[row][1]) else f" with reward {before[row][1]:g}")
                + "; to change that, record it with --correct"
            ),
        )
    problems.raise_if_any()
    if not len(rows):
        raise IncentivaError(f"nobody in {table.name} is in that batch: check --person and --batch")
    notes += _odd_payments(ledger, table, usable, which, offers.cost(choices[rows]))

    counts = changed & ~conflicts, conflicts, ~changed
    new, corrected, repeated = (int(each.sum()) for each in counts)
    recorded = Recorded(new, corrected, repeated, len(whole_table) - len(table), (), int(is_late.sum()))
    rows, offers = rows[changed], offers.take(changed)
    if settings.values is None and len(rows):
        notes += suspect_rewards(
            ledger, offers.numbers, choices[rows], rewards[rows], lambda each: table.place(rows[each])
        )
    happened = None if times is None else times.gather(rows)
    if happened is not None:
        notes += _untimely(ledger, table.take(rows), offers, happened)
    if touched := enter(
        ledger,
        offers,
        choices[rows],
        rewards[rows],
        kind=news.kinds(),
        note=how.note,
        happened=None if happened is None else happened.to_list(),
    ):
        learn(ledger, touched, has_changes=True, has_corrections=bool((offers.choices >= 0).any()))
    return dataclasses.replace(recorded, notes=tuple(notes), strangers=int((numbers == 0).sum()))


def _answered(table: Table, choice: str | None) -> Table:
    """A sheet of offers may come back with only some choices filled in."""
    if choice is not None:
        if "choice" in table:
            raise IncentivaError(f"{table.name} has a column `choice` of its own, so leave out --choice")
        return table
    answered = table.take((table.text("choice") != "").to_numpy())
    if not len(answered):
        raise IncentivaError(f"{table.name} has no outcomes: its column `choice` is empty")
    return answered


def _named_offers(ledger: Ledger, table: Table, how: Reading, problems: Problems) -> tuple[Ints, Offers]:
    if "offer_id" not in table:
        return by_person(ledger, table, how.person, how.batch, problems, skip_strangers=how.skip_strangers)
    numbers, named = by_offer_id(ledger, table, how.person, problems)
    if how.batch is not None:
        if (batch := find_batch(ledger, how.batch)) is None:
            raise IncentivaError(no_such_batch(ledger, how.batch))
        is_outside = (numbers < batch.first_offer) | (numbers >= batch.first_offer + batch.size)
        problems.add(is_outside & (numbers > 0), f"this offer is not in batch {how.batch!r}")
    return numbers, named


def _times(table: Table, column: str | None, dates: str | None) -> tuple[pl.Series | None, list[str]]:
    """A column that was not asked for by name may mean something else, and is then only mentioned."""
    name, problems = column or "time", Problems(table)
    if column is None and name not in table:
        return None, []
    try:
        (cells,) = table_features(table, [name], dates=dates, problems=problems)
        is_odd = ~np.isnan(cells.numbers) & (not cells.is_date)
        problems.add(is_odd if cells.codes is None else is_odd | (cells.codes >= 0), f"{name} is not a date")
        problems.raise_if_any()
    except IncentivaError:
        if column is not None:
            raise
        return None, [
            "the column `time` is not kept, because it cannot be read as dates; `--time time` says why"
        ]
    return iso_times(cells.numbers), []


def _untimely(ledger: Ledger, table: Table, offers: Offers, happened: pl.Series) -> list[str]:
    # By more than a day, since a date alone, or one without its zone, is that uncertain.
    days = [times.str.head(10).str.to_date() for times in (happened, ledger.times_of(offers.rows))]
    delays, lifetime = (days[0] - days[1]).dt.total_days(), ledger.settings.expires_after
    odd = {"before their offer was made": (delays < -1).arg_true()}
    if lifetime:
        is_late = delays > timedelta(seconds=lifetime).days + 1
        odd["after their offer expired, and count all the same"] = is_late.arg_true()
    return [
        f"{len(rows):,} outcomes are dated {when}, first in {table.place(rows[0])}"
        for when, rows in odd.items()
        if len(rows)
    ]


def _odd_payments(ledger: Ledger, table: Table, rows: Ints, offer_of_row: Ints, owed: Ints) -> list[str]:
    if "paid" not in table:
        return []
    unreadable = Problems(table)
    cells = table.numbers("paid", blank_ok=True, problems=unreadable)[rows]
    # An offer may have a row for each option, with its payment on one of them.
    paid = np.full(len(owed), np.nan)
    np.fmax.at(paid, offer_of_row, cells)
    odd = np.flatnonzero(np.abs(paid * UNIT - owed) > 0.5)
    notes = [f"paid is not a number in {len(unreadable):,} rows, which are not checked"] * bool(
        len(unreadable)
    )
    if not len(odd):
        return notes
    shown = "; ".join(
        f"{paid[each]:,.2f} against {ledger.settings.shown(owed[each])} in {table.place(rows[offer_of_row == each][0])}"
        for each in odd[:_ROWS_SHOWN]
    )
    return [
        *notes,
        f"paid is not what was offered in {len(odd):,} rows ({shown}). "
        "The ledger keeps what was offered, and `campaign reconcile` lists them all",
    ]
