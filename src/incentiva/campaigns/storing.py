"""Store offers that have been decided: as a new batch, or at the end of the last."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from incentiva.campaigns.cohorts import settle
from incentiva.campaigns.deciding import Decision
from incentiva.campaigns.identity import batch_key, person_key
from incentiva.campaigns.ids import new_salt
from incentiva.campaigns.learning import remember_plans
from incentiva.campaigns.money import total
from incentiva.campaigns.people import Listed
from incentiva.campaigns.storage import cells, schema
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.campaigns.terms import later, now
from incentiva.core.contracts import Ints
from incentiva.principals.population.waiting import COHORT_SIZE
from incentiva.principals.protocol import Principal

_FEW_CELLS = 500


class Growing(NamedTuple):
    """The last batch, while it may gain offers."""

    salt: int
    time: str
    size: int
    unfunded: int
    legend: str | None
    #: How many seconds after `time` the new offers are made.
    delay: int


class Stored(NamedTuple):
    first: int
    salt: int
    time: str


def store_offers(
    ledger: Ledger,
    principal: Principal,
    listed: Listed,
    decision: Decision,
    control: np.ndarray,
    name: str | None,
    growing: Growing | None = None,
) -> Stored:
    """A batch without a `name` is a served one."""
    totals, size, faces = ledger.totals, listed.people.size, decision.payments.max(axis=1)
    first, last_cohort = totals["offers"] + 1, totals["cohorts"]
    is_new_cohort = _add_to_cohorts(ledger, size, is_joined=bool(growing))
    ledger.add_to_totals(
        batches=not growing,
        cohorts=is_new_cohort,
        offers=size,
        open=size,
        reserved=total(faces),
        contact_costs=ledger.settings.contact_cost * int(np.count_nonzero(faces)),
    )
    if growing:
        sums = {"size": growing.size + size, "unfunded": growing.unfunded + decision.unfunded}
        ledger.update(schema.batches, totals["batches"], span=growing.delay, **sums)
        stored = Stored(first, growing.salt, later(growing.time, growing.delay))
    else:
        _add_batch(ledger, stored := Stored(first, new_salt(), now()), listed, decision, name)
    names = listed.names.to_list()
    rows: dict[str, Sequence[object] | np.ndarray] = {
        "id": first + np.arange(size),
        "batch": [totals["batches"]] * size,
        "cohort": [totals["cohorts"]] * size,
        "person": names,
        "person_key": [person_key(each) for each in names],
        "control": control,
        "payments": _as_text(decision.payments),
        "reason": decision.reasons,
    }
    if decision.probabilities is not None:
        rows["probability"] = decision.probabilities
    if control.any():
        rows["withheld"] = withheld = np.full(size, None)
        withheld[control] = _as_text(decision.withheld[control])
    if ledger.settings.has_cells:
        rows["features"] = _store_legend(ledger, listed, name is None, growing)
    if listed.bases is not None:
        rows["base"] = listed.bases
    if any(decision.intents):
        rows["intent"] = decision.intents
    if growing and growing.delay:
        rows["delay"] = [growing.delay] * size
    ledger.insert(schema.offers, rows)
    remember_plans(ledger, principal)
    if is_new_cohort and last_cohort:
        settle(ledger, [last_cohort])  # It can grow no more.
    return stored


def _add_to_cohorts(ledger: Ledger, size: int, *, is_joined: bool) -> bool:
    """Whether they start a new one. Small batches share theirs."""
    totals, table = ledger.totals, schema.cohorts.name
    if is_joined or (
        size < COHORT_SIZE
        and ledger.query(f"SELECT id FROM {table} WHERE id = ? AND size < {COHORT_SIZE}", totals["cohorts"])
    ):
        ledger.query(
            f"UPDATE {table} SET size = size + ?, open = open + ? WHERE id = ?", size, size, totals["cohorts"]
        )
        return False
    cohort = {"id": totals["cohorts"] + 1, "first_offer": totals["offers"] + 1, "size": size, "open": size}
    ledger.connection.execute(schema.cohorts.insert(), cohort)
    return True


def _add_batch(ledger: Ledger, stored: Stored, listed: Listed, decision: Decision, name: str | None) -> None:
    totals, is_served = ledger.totals, name is None
    name = name or f"served {stored.time[:16].replace('T', ' ')} #{totals['batches']}"
    batch = {"id": totals["batches"], "name": name, "name_key": batch_key(name), "is_served": is_served}
    batch |= {
        "time": stored.time,
        "salt": stored.salt,
        "first_offer": stored.first,
        "size": listed.people.size,
    }
    batch |= {"fingerprint": "" if is_served else listed.fingerprint(), "unfunded": decision.unfunded}
    batch |= {"outcomes_before": totals["outcomes"], "model": decision.model, "learned": totals["learned"]}
    ledger.connection.execute(schema.batches.insert(), batch)


def _store_legend(ledger: Ledger, listed: Listed, is_served: bool, growing: Growing | None) -> list[bytes]:
    """Returns each person's record."""
    if is_served:
        legend, records = cells.encode_more(
            growing.legend if growing else None, listed.people, ledger.settings
        )
    else:
        legend, records = cells.encode(listed.people, ledger.settings)
    if not growing:
        ledger.insert(schema.legends, {"id": [ledger.totals["batches"]], "content": [legend]})
    elif legend != growing.legend:
        ledger.update(schema.legends, ledger.totals["batches"], content=legend)
    return records


def _as_text(payments: Ints) -> list[str]:
    if payments.size <= _FEW_CELLS:
        return [" ".join(map(str, row)) for row in payments.tolist()]
    joined = pl.DataFrame(payments, orient="row").select(pl.concat_str(pl.all(), separator=" "))
    return joined.to_series().to_list()
