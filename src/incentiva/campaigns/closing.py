"""Settle the offers of silent people: when a batch is closed, or when it expires."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from incentiva.campaigns.entries import enter
from incentiva.campaigns.learning import learn
from incentiva.campaigns.offering import find_batch, no_such_batch
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import IS_OPEN, OPEN, UNKNOWN, Ledger, Offers
from incentiva.campaigns.terms import later, now
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.validation import number

_OPEN_OFFERS = (
    f"SELECT id, cohort, payments FROM {schema.offers.name} o WHERE id >= ? AND id < ? "
    f"AND {IS_OPEN} ORDER BY id LIMIT ?"
)


@dataclass(frozen=True)
class Closed:
    """How many silent people were recorded, with which choice, and whether a reward of 0 had to be assumed for them."""

    silent: int
    assumed_zero: bool
    choice: str | None = None


def close_batch(
    ledger: Ledger,
    name: str,
    choice: str | None,
    reward: float | None,
    *,
    missing_at_random: bool,
    correct: bool,
) -> Closed:
    options, batch, default = (
        ledger.settings.options,
        find_batch(ledger, name),
        ledger.settings.default_choice,
    )
    if batch is None:
        raise IncentivaError(no_such_batch(ledger, name))
    if choice is None and default is not None and not missing_at_random:
        choice = options[default]
    if reward is not None and (choice is None or ledger.settings.values is not None):
        raise IncentivaError("a reward goes with a choice, in a campaign without `values`")
    option = UNKNOWN if choice is None else options.index(one_of("option", choice, options))
    offers = ledger.offers_of(batch)
    is_silent = offers.choices == OPEN if choice is None else offers.choices < 0
    if choice is not None:
        differs = (offers.choices != option) | (reward is not None and offers.rewards != reward)
        revised = offers.by_closing & (offers.choices >= 0) & differs
        if revised.any() and not correct:
            raise IncentivaError(
                f"batch {name!r} was already closed with another choice or reward, for {revised.sum():,} people; "
                "to change that, close it with --correct"
            )
        is_silent |= revised
    silent = offers.take(is_silent)
    assumed_zero = reward is None and bool(is_silent.any()) and _needs_a_reward(ledger, option)
    choices = np.full(len(silent.choices), option)
    if (missing := silent.cost(choices) < 0).any():
        raise IncentivaError(
            f"{options[option]!r} was not on the menu of {missing.sum():,} of the silent people, such as "
            f"{silent.rows['person'][int(missing.argmax())]!r}: record their outcomes first, or close without a choice"
        )
    reward = 0.0 if assumed_zero else np.nan if reward is None else number("reward", reward)
    enter(ledger, silent, choices, np.full(len(choices), reward), kind="closed")
    if missing_at_random:
        ledger.update(schema.batches, batch.id, missing_at_random=True)
    cohort = int(offers.rows["cohort"][0])
    learn(ledger, [cohort], has_changes=len(choices) > 0, has_corrections=bool((silent.choices >= 0).any()))
    return Closed(len(choices), assumed_zero, None if choice is None else options[option])


def has_expiring(ledger: Ledger) -> bool:
    """Batches expire in order, so only the first that has not needs a look."""
    lifetime, expired = ledger.settings.expires_after, ledger.totals["expired"]
    if lifetime is None or expired == ledger.totals["batches"]:
        return False
    oldest = ledger.row(schema.batches, schema.batches.c.id == expired + 1)
    return oldest is not None and later(oldest.time, oldest.span + lifetime) <= now()


def expire(ledger: Ledger, most: int | None = None) -> None:
    """Give the silent people of the batches that are due the default choice, or else an unknown one.

    It settles no more than `most` offers, and the next call carries on.
    """
    if not has_expiring(ledger):
        return
    settings, batches = ledger.settings, schema.batches.name
    cutoff, ends = later(now(), -(settings.expires_after or 0)), list[int]()
    waiting = f"SELECT time, span, first_offer, size FROM {batches} WHERE id > ? ORDER BY id LIMIT ?"
    due = ledger.query(waiting, ledger.totals["expired"], most or ledger.totals["batches"])
    for time, span, first, size in due:
        if later(time, span) > cutoff or (most and first - due[0].first_offer >= most):
            break
        ends.append(first + size)
    if not ends:  # The clock has gone back.
        return
    rows = ledger.query(_OPEN_OFFERS, due[0].first_offer, ends[-1], most or ledger.totals["offers"])
    if len(rows) != most:
        ledger.add_to_totals(expired=len(ends))
    if not rows:
        return
    numbers, cohorts, payments = zip(*rows)
    unheard = np.full(len(rows), OPEN), np.full(len(rows), np.nan), np.zeros(len(rows), bool)
    silent = Offers(
        pl.DataFrame({"id": numbers, "cohort": cohorts}), ledger.amounts(pl.Series(payments)), *unheard
    )
    option = UNKNOWN if settings.default_choice is None else settings.default_choice
    choices = np.where(silent.cost(np.full(len(silent.choices), option)) < 0, UNKNOWN, option)
    rewards = np.where((choices >= 0) & _needs_a_reward(ledger, option), 0.0, np.nan)
    if touched := enter(ledger, silent, choices, rewards, kind="expired"):
        learn(ledger, touched, has_changes=True, has_corrections=False)


def _needs_a_reward(ledger: Ledger, option: int) -> bool:
    """Without any reward for the silent people's option, the principal could not tell whether paying beats it."""
    return option != UNKNOWN and ledger.settings.values is None and not ledger.has_reward_for(option)
