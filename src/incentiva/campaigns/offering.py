"""Make a batch of offers, within the budget."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from incentiva.campaigns import schema
from incentiva.campaigns.ids import offer_ids
from incentiva.campaigns.learning import COHORT_SIZE, load_learner, settle
from incentiva.campaigns.ledger import Ledger, now
from incentiva.campaigns.money import UNIT, to_decimals, total
from incentiva.campaigns.people import Listed
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.single_agent import single_agent_plan
from incentiva.contracts import Ints
from incentiva.errors import IncentivaError
from incentiva.streams import Lane


@dataclass(frozen=True)
class Offered:
    """
    Attributes:
        table: `offer_id`, `person`, `option` and `payment` (exact), with a row for each option on each menu.
        is_repeat: Whether the batch had been offered before, so that nothing has changed.
        unfunded: How many people were offered nothing, while the budget held offers down.
        unused_columns: Columns of the list that the campaign does not read.
    """

    table: pl.DataFrame
    people: int
    is_repeat: bool
    unfunded: int
    unused_columns: list[str]


def offer_table(settings: Settings, numbers: Ints, names: pl.Series, payments: Ints) -> pl.DataFrame:
    people, options = np.nonzero(payments >= 0)
    return pl.DataFrame(
        {
            "offer_id": offer_ids(numbers, names, settings.salt).gather(people),
            "person": names.gather(people),
            "option": pl.Series(settings.options).gather(options),
            "payment": to_decimals(payments[people, options], settings.step),
        }
    )


def find_batch(ledger: Ledger, name: str) -> Any:
    return ledger.row(schema.batches, schema.batches.c.name == name)


def make_offers(ledger: Ledger, listed: Listed, name: str) -> Offered:
    settings, size, fingerprint = ledger.settings, listed.people.size, listed.fingerprint()
    if batch := find_batch(ledger, name):
        if batch.fingerprint != fingerprint:
            raise IncentivaError(
                f"batch {name!r} was already offered to another list of people or features "
                f"({batch.size:,} people then, {size:,} now): give this one a name of its own"
            )
        old = ledger.offers_of(batch)
        table = offer_table(settings, old.numbers, old.rows["person"], old.payments)
        return Offered(table, size, True, batch.unfunded, listed.unused_columns)

    first = ledger.totals["offers"] + 1
    control = np.random.default_rng([settings.seed, first, Lane.GAME]).random(size) < settings.control_share
    limits = _limits(ledger, listed.names) * ~control
    if settings.principal["type"] == "population":
        learner = load_learner(ledger, writes=True)
        wanted, is_rationing = learner.plan(listed.people, limits / UNIT), learner.is_rationing
        steps = np.minimum(
            np.rint(wanted * UNIT / settings.step).astype(np.int64), limits[:, None] // settings.step
        )
        payments, intents = steps * settings.step, list[str | None]([None] * size)
    else:
        payments, intents = single_agent_plan(ledger, listed.people, limits)
        is_rationing = False
    payments *= listed.people.available
    unfunded = 0
    if (uncommitted := ledger.uncommitted) is not None:
        beyond = np.array(
            [promised > uncommitted for promised in itertools.accumulate(payments.max(axis=1).tolist())]
        )
        for person in np.flatnonzero(beyond & payments.any(axis=1)):
            payments[person], intents[person] = 0, None
        if beyond.any() or is_rationing:
            unfunded = int(np.sum(~payments.any(axis=1) & (limits > 0)))
    payments[~listed.people.available] = -1
    _store(
        ledger,
        listed,
        payments,
        control,
        intents,
        {"name": name, "fingerprint": fingerprint, "unfunded": unfunded},
    )
    table = offer_table(settings, first + np.arange(size), listed.names, payments)
    return Offered(table, size, False, unfunded, listed.unused_columns)


def _limits(ledger: Ledger, names: pl.Series) -> Ints:
    """The most that each person may be offered now."""
    settings = ledger.settings
    if settings.person_cap is None:
        return np.full(len(names), settings.max_payment)
    committed = committed_to(ledger, names)
    return (settings.person_cap - committed).clip(0, settings.max_payment)


def committed_to(ledger: Ledger, names: pl.Series) -> Ints:
    """What each person has been paid, plus the most that her open offers could cost."""
    earlier = ledger.with_outcomes(ledger.matching(schema.offers.c.person, names.unique().sort().to_numpy()))
    amounts = earlier.rows.select(
        "person", amount=pl.Series(earlier.cost(earlier.choices) + earlier.exposure())
    )
    sums = amounts.group_by("person").sum()
    return (
        names.to_frame("person")
        .join(sums, "person", "left", maintain_order="left")["amount"]
        .fill_null(0)
        .to_numpy()
    )


def _store(
    ledger: Ledger,
    listed: Listed,
    payments: Ints,
    control: np.ndarray,
    intents: list[str | None],
    batch: dict[str, Any],
) -> None:
    totals, size = ledger.totals, listed.people.size
    first, last = totals["offers"] + 1, ledger.row(schema.cohorts, schema.cohorts.c.id == totals["cohorts"])
    if last and max(last.size, size) < COHORT_SIZE:
        ledger.update(schema.cohorts, last.id, size=last.size + size, open=last.open + size)
    else:
        ledger.add_to_totals(cohorts=1)
        cohort = {"id": totals["cohorts"], "first_offer": first, "size": size, "open": size}
        ledger.connection.execute(schema.cohorts.insert(), cohort)
    ledger.add_to_totals(batches=1, offers=size, open=size, reserved=total(payments.max(axis=1)))
    batch |= {"id": totals["batches"], "time": now(), "first_offer": first, "size": size}
    ledger.connection.execute(schema.batches.insert(), batch | {"outcomes_before": totals["outcomes"]})
    features = listed.people.features.astype("<f8")
    rows = {
        "id": first + np.arange(size),
        "person": listed.names,
        "control": control,
        "payments": pl.DataFrame(payments, orient="row")
        .select(pl.concat_str(pl.all(), separator=" "))
        .to_series(),
    }
    if features.size:
        rows["features"] = pl.Series([person.tobytes() for person in features])
    if any(intents):
        rows["intent"] = pl.Series(intents, dtype=pl.String)
    ledger.insert(
        schema.offers, pl.DataFrame(rows).with_columns(batch=totals["batches"], cohort=totals["cohorts"])
    )
    if last and last.id < totals["cohorts"]:
        settle(ledger, [last.id])  # It can grow no more.
