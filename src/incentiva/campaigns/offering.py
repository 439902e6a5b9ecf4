"""Make a batch of offers, within the budget."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import polars as pl
import sqlalchemy as sa

from incentiva.campaigns.cohorts import COHORT_SIZE, settle
from incentiva.campaigns.identity import (
    HOW_TO_RULE,
    batch_key,
    identities,
    lookalikes,
    misreadings,
    person_keys,
)
from incentiva.campaigns.ids import new_salt
from incentiva.campaigns.learning import current_principal, remember_plans
from incentiva.campaigns.money import UNIT, to_decimals, total
from incentiva.campaigns.people import Listed
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage import cells, schema
from incentiva.campaigns.storage.ledger import Ledger, Offers, now
from incentiva.core.contracts import Ints
from incentiva.core.errors import IncentivaError
from incentiva.primitives.streams import Purpose
from incentiva.principals.protocol import Intents, Plan, Standing, beyond_budget

_PAIRS_SHOWN = 5
# In steps: a payment this little above a whole step is a tie-break or a rounding error.
_ROUNDING_SLACK = 1e-4


@dataclass(frozen=True)
class Offered:
    """
    Attributes:
        table: `offer_id`, `person`, `option` and `payment` (exact), with a row for each option on each menu.
        is_repeat: Whether the batch had been offered before, so that nothing has changed.
        unfunded: How many people were offered nothing, while the budget held offers down.
        unused_columns: Columns of the list that the campaign does not read.
        notes: Suspect cells, blank values and useless columns of the list.
    """

    table: pl.DataFrame
    people: int
    is_repeat: bool
    unfunded: int
    unused_columns: list[str]
    notes: tuple[str, ...] = ()


def offer_table(ledger: Ledger, rows: pl.DataFrame, payments: Ints) -> pl.DataFrame:
    settings, (people, options) = ledger.settings, np.nonzero(payments >= 0)
    return pl.DataFrame(
        {
            "offer_id": ledger.ids_of(rows).gather(people),
            "person": rows["person"].gather(people),
            "option": pl.Series(settings.options).gather(options),
            "payment": to_decimals(payments[people, options], settings.step),
        }
    )


def find_batch(ledger: Ledger, name: str) -> sa.Row | None:
    forms = {name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}
    found = ledger.connection.execute(schema.batches.select().where(schema.batches.c.name.in_(forms))).all()
    return min(found, key=lambda batch: batch.name != name, default=None)


def make_offers(ledger: Ledger, listed: Listed, name: str) -> Offered:
    settings, size, fingerprint = ledger.settings, listed.people.size, listed.fingerprint()
    if batch := find_batch(ledger, name):
        old = ledger.offers_of(batch)
        stored = Listed(old.rows["person"], ledger.people(old), [])
        rule = settings.person_ids or "exact"
        if batch.fingerprint != fingerprint and listed.fingerprint(rule) != stored.fingerprint(rule):
            raise IncentivaError(
                f"batch {name!r} was already offered to another list of people or features "
                f"({batch.size:,} people then, {size:,} now): give this one a name of its own"
            )
        table = offer_table(ledger, old.rows, old.payments)
        return Offered(table, size, True, batch.unfunded, listed.unused_columns, listed.notes)
    if len(similar := ledger.frame(schema.batches, schema.batches.c.name_key == batch_key(name))):
        raise IncentivaError(
            f"batch {name!r} may be the batch {similar['name'][0]!r}, which has been offered: spell it that way to "
            "get its offers again, or give a new batch a name that differs more"
        )

    first, last_cohort = ledger.totals["offers"] + 1, ledger.totals["cohorts"]
    control = (
        np.random.default_rng([settings.seed, first, Purpose.GAME]).random(size) < settings.control_share
    )
    limits = settings.rounded_down(_limits(ledger, listed.names)) * ~control
    principal = current_principal(ledger, may_store=True)
    plan = principal.plan(listed.people, _standing(ledger, limits))
    payments, is_altered = _exact_payments(plan, limits, settings)
    payments *= listed.people.available
    unfunded = 0
    if ledger.uncommitted is not None:
        beyond = beyond_budget(payments, ledger.uncommitted)
        is_altered |= beyond & payments.any(axis=1)
        payments[beyond] = 0
        if beyond.any() or plan.is_rationing:
            unfunded = int(np.sum(~payments.any(axis=1) & (limits > 0)))
    intents = [None if altered else intent for intent, altered in zip(plan.intents or [], is_altered)]
    payments[~listed.people.available] = -1
    rows = _store(
        ledger,
        listed,
        payments,
        control,
        intents,
        {"name": name, "fingerprint": fingerprint, "unfunded": unfunded},
    )
    remember_plans(ledger, principal)
    if ledger.totals["cohorts"] > last_cohort > 0:
        settle(ledger, [last_cohort])  # It can grow no more.
    return Offered(
        offer_table(ledger, rows, payments), size, False, unfunded, listed.unused_columns, listed.notes
    )


def _standing(ledger: Ledger, limits: Ints) -> Standing:
    totals = ledger.totals
    budget = None if ledger.budget is None else ledger.budget / UNIT
    return Standing(totals["offers"], budget, totals["paid"] / UNIT, totals["reserved"] / UNIT, limits / UNIT)


def _exact_payments(plan: Plan, limits: Ints, settings: Settings) -> tuple[Ints, np.ndarray]:
    """Payments in millionths, and whose had to be cut to their limit."""
    # To a principal that searches, rounding up looks like an agent whose prices are whole steps.
    step = settings.step
    steps = np.ceil(plan.payments * UNIT / step - _ROUNDING_SLACK).clip(0)
    most = limits[:, None] // step
    payments = np.minimum(steps, most).astype(np.int64) * step
    if settings.amounts:  # Each limit is one of them, so this passes none.
        payments = np.array(settings.amounts)[np.searchsorted(settings.amounts, payments)]
    return payments, (steps > most).any(axis=1)


def _limits(ledger: Ledger, names: pl.Series) -> Ints:
    """The most that each person may be offered now."""
    settings = ledger.settings
    if settings.person_cap is None:
        return np.full(len(names), settings.max_payment)
    earlier = offers_to(ledger, names)
    if settings.person_ids is None:
        _refuse_lookalikes(names, earlier.rows["person"])
    if settings.person_ids != "exact":
        _refuse_misreadings(ledger, names.filter(~names.is_in(earlier.rows["person"].implode())))
    return (settings.person_cap - committed_to(earlier, names, settings.person_ids)).clip(
        0, settings.max_payment
    )


def _refuse_lookalikes(names: pl.Series, earlier: pl.Series) -> None:
    pairs = pl.DataFrame({"now": names, "before": lookalikes(names, earlier)}).drop_nulls()
    if len(pairs):
        shown = ", ".join(f"{now!r} and {before!r}" for now, before in pairs.head(_PAIRS_SHOWN).iter_rows())
        more = f" and {len(pairs) - _PAIRS_SHOWN:,} more pairs" if len(pairs) > _PAIRS_SHOWN else ""
        raise IncentivaError(
            f"person_cap cannot be kept, because this list and earlier ones spell ids almost alike ({shown}{more}): "
            + HOW_TO_RULE
        )


def _refuse_misreadings(ledger: Ledger, new_names: pl.Series) -> None:
    if len(pairs := misreadings(new_names)):
        pairs = pairs.join(offers_to(ledger, pairs["other"]).rows, left_on="other", right_on="person")
    if len(pairs):
        raise IncentivaError(
            f"person_cap cannot be kept, because {pairs['name'][0]!r} is the earlier {pairs['other'][0]!r} in "
            "another encoding: read this list with the --encoding that was used then or, if they are two people, "
            "run `incentiva campaign ids exact`"
        )


def offers_to(ledger: Ledger, names: pl.Series) -> Offers:
    """All offers to these people, and to any whose ids look like theirs."""
    keys = person_keys(names).unique().sort().to_numpy()
    return ledger.with_outcomes(ledger.matching(schema.offers.c.person_key, keys))


def committed_to(offers: Offers, names: pl.Series, rule: str | None) -> Ints:
    """What each person has been paid for `offers`, plus the most that the open ones could cost."""
    amounts = pl.DataFrame(
        {
            "person": identities(offers.rows["person"], rule),
            "amount": offers.cost(offers.choices) + offers.exposure(),
        }
    )
    people = identities(names, rule).to_frame("person")
    found = people.join(amounts.group_by("person").sum(), "person", "left", maintain_order="left")
    return found["amount"].fill_null(0).to_numpy()


def _store(
    ledger: Ledger,
    listed: Listed,
    payments: Ints,
    control: np.ndarray,
    intents: Intents,
    batch: dict[str, str | int],
) -> pl.DataFrame:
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
    batch |= {"name_key": batch_key(str(batch["name"])), "salt": new_salt()}
    ledger.connection.execute(schema.batches.insert(), batch | {"outcomes_before": totals["outcomes"]})
    rows = {
        "id": first + np.arange(size),
        "person": listed.names,
        "person_key": person_keys(listed.names),
        "control": control,
        "payments": pl.DataFrame(payments, orient="row")
        .select(pl.concat_str(pl.all(), separator=" "))
        .to_series(),
    }
    if ledger.settings.has_cells:
        legend, rows["features"] = cells.encode(listed.people, ledger.settings)
        ledger.connection.execute(schema.legends.insert(), {"id": totals["batches"], "content": legend})
    if any(intents):
        rows["intent"] = pl.Series(intents, dtype=pl.String)
    stored = pl.DataFrame(rows).with_columns(batch=totals["batches"], cohort=totals["cohorts"])
    ledger.insert(schema.offers, stored)
    return stored
