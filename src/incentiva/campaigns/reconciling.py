"""Compare the ledger with a file of what was really paid. Nothing is changed."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import polars as pl

from incentiva.campaigns.identity import identities
from incentiva.campaigns.ids import are_erased
from incentiva.campaigns.matching import by_offer_id, places_among
from incentiva.campaigns.money import MAX_AMOUNT, UNIT, to_decimal, to_decimals, total
from incentiva.campaigns.payouts import lines_of, people_referred_to, stored_payout
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.core.errors import IncentivaError
from incentiva.io.tables import Problems, Table

# Erased people cannot be told apart, so they are compared as one.
_ERASED = "(erased)"


@dataclass(frozen=True)
class Reconciled:
    """`differences` has `person`, `owed`, `paid`, `difference` and `problem`, and `offer_id` if the file had."""

    owed: Decimal
    paid: Decimal
    agreeing: int
    differences: pl.DataFrame


def reconcile(ledger: Ledger, table: Table, person: str, payout: int | None) -> Reconciled:
    """Against one payout, or else against all that has been earned so far."""
    problems, step = Problems(table), ledger.settings.step
    column = "amount" if "amount" in table and "paid" not in table else "paid"
    amounts = np.nan_to_num(table.numbers(column, blank_ok=True, problems=problems))
    problems.add(np.abs(amounts) > MAX_AMOUNT, f"{column} is too large")
    owed = _owed(ledger, payout)
    if "offer_id" in table:
        numbers, named = by_offer_id(ledger, table, person, problems)
        problems.raise_if_any()
        names = named.rows["person"].gather(np.searchsorted(named.numbers, numbers))
        paid = pl.DataFrame({"key": numbers, "person": names})
        owed = owed.with_columns(key="offer")
    else:
        paid, owed = _keyed_by_person(ledger, table, person, owed, problems)
    units = (amounts * UNIT).round()
    if np.abs(units).sum() > MAX_AMOUNT * UNIT:
        raise IncentivaError(f"{table.name}: {column} adds up to more than {MAX_AMOUNT:,}")
    both = pl.concat(
        [owed.select("key", "person", owed="amount"), paid.with_columns(paid=units.astype(np.int64))],
        how="diagonal",
    )
    both = both.group_by("key", maintain_order=True).agg(
        pl.col("person").first(), pl.col("owed", "paid").sum()
    )
    wrong = both.filter(pl.col("owed") != pl.col("paid"))
    due, given = wrong["owed"].to_numpy(), wrong["paid"].to_numpy()
    kinds = np.select(
        [(wrong["person"] == _ERASED).to_numpy() & (given < due), given == 0, due == 0, given > due],
        ["cannot be matched", "not paid", "not owed", "overpaid"],
        "underpaid",
    )
    money = {"owed": due, "paid": given, "difference": given - due}
    unit = int(np.gcd.reduce(np.r_[step, given]))
    differences = wrong.select("person").with_columns(
        **{name: to_decimals(each, unit) for name, each in money.items()},
        problem=pl.Series(kinds, dtype=pl.String),
    )
    if "offer_id" in table:
        keys = wrong["key"].to_numpy()
        offers = ledger.offers(np.sort(keys))
        differences.insert_column(
            0, ledger.ids_of(offers.rows).gather(np.searchsorted(offers.numbers, keys)).alias("offer_id")
        )
    sums = (to_decimal(total(both[name].to_numpy()), step) for name in ("owed", "paid"))
    return Reconciled(next(sums), next(sums), len(both) - len(wrong), differences)


def _owed(ledger: Ledger, payout: int | None) -> pl.DataFrame:
    if payout is not None:
        stored_payout(ledger, payout)
        return lines_of(ledger, payout)
    offers = ledger.all_offers()
    owed = offers.rows.select(offer="id", person="person", amount=pl.Series(ledger.paid_for(offers)))
    return owed.filter(pl.col("amount") != 0)


def _keyed_by_person(
    ledger: Ledger, table: Table, person: str, owed: pl.DataFrame, problems: Problems
) -> tuple[pl.DataFrame, pl.DataFrame]:
    rule, names = ledger.settings.person_ids, _pooled(_payees(ledger, table, person, problems))
    owed = owed.with_columns(person=_pooled(owed["person"]))
    owed = owed.with_columns(key=identities(owed["person"], rule))
    known = owed["key"].unique(maintain_order=True)
    places = pl.Series(places_among(names, known, rule))
    keys = known.gather(places.set(places < 0, None)).fill_null(identities(names, rule))
    return pl.DataFrame({"key": keys, "person": names}), owed


def _payees(ledger: Ledger, table: Table, person: str, problems: Problems) -> pl.Series:
    """A row's own person counts, since money may have gone astray. A reference stands in for one erased or absent."""
    references = table.text("reference") if "reference" in table else pl.Series([""] * len(table))
    names = people_referred_to(ledger, references)
    if person in table:
        typed = table.text(person, problems=problems)
        problems.add((typed == "").to_numpy(), f"{person} is blank")
        names = names.zip_with(are_erased(names).fill_null(False), typed)
    else:
        problems.add(
            names.is_null().to_numpy(),
            lambda row: (
                f"{references[row][:60]!r} is the reference of no payout; --person names a column of ids"
            ),
        )
    problems.raise_if_any()
    return names


def _pooled(names: pl.Series) -> pl.Series:
    return names.set(are_erased(names), _ERASED)
