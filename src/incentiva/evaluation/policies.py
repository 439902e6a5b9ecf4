"""What a policy would have offered: a fixed offer, a rule over columns, a table of offers or a fit."""

import copy
import os
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of, plain
from incentiva.evaluation.log import Log
from incentiva.evaluation.terms import MOST_AMOUNTS
from incentiva.fitting.fit import Fit, load_fit
from incentiva.fitting.layouts import Long, Wide
from incentiva.fitting.scoring import checked_offer
from incentiva.fitting.source import MemorySource, Source
from incentiva.io.tables import Problems, TableSource, read_table

Offered = Mapping[str, ArrayLike | str] | ArrayLike
Policy = Offered | Callable[[dict[str, np.ndarray]], Offered] | TableSource | Fit
#: The columns by which a table of offers may name whom they are for, the more exact first.
KEYS = ("offer_id", "person")
#: In the name of a column that holds the values for a fit.
_WORTH = "worth to you"


class Audience(NamedTuple):
    """Those whom a log's offers went to."""

    #: A row for each offer, with what was known before it was made. It is only built for a policy that asks.
    columns: Callable[[], pl.DataFrame]
    #: The same for all spellings of one person's id.
    identities: Callable[[pl.Series], pl.Series] = pl.Series.clone
    #: What a fit may offer.
    amounts: list[float] | None = None
    step: float | None = None
    payable: list[int] | None = None


def payments_under(policy: Policy, log: Log, audience: Audience) -> tuple[Floats, tuple[str, ...]]:
    """offers × options, and notes."""
    is_file = isinstance(policy, str | os.PathLike)
    if isinstance(policy, Fit) or (is_file and str(policy).lower().endswith(".npz")):
        note = "if the fit was made from these same outcomes, the estimate flatters it"
        return _of_fit(load_fit(policy), log, audience), (note,)  # type: ignore[arg-type]
    if callable(policy):
        columns = {column.name: column.to_numpy() for column in audience.columns()}
        return _of_offered(policy(columns), log, audience), ()
    if is_file or hasattr(policy, "columns") or _names_people(policy, log.options):
        return _of_table(policy, log, audience), ()  # type: ignore[arg-type]
    return _of_offered(policy, log, audience), ()  # type: ignore[arg-type]


def _names_people(policy: object, options: list[str]) -> bool:
    first = policy[0] if isinstance(policy, list) and policy else policy
    return isinstance(first, Mapping) and any(plain(str(key)) in KEYS and key not in options for key in first)


def _of_offered(offered: Offered, log: Log, audience: Audience) -> Floats:
    if not isinstance(offered, Mapping):
        try:
            is_one_amount_each = np.shape(offered) in ((), (log.size,)) and log.size != len(log.options)
        except ValueError:
            is_one_amount_each = False
        if is_one_amount_each:
            raise IncentivaError(
                f"a policy must say which option it pays for, as in {{{log.options[-1]!r}: 5}}"
            )
        return checked_offer(offered, log.size, log.options)
    payments = np.zeros(log.payments.shape)
    for name, given in offered.items():
        option = one_of("option", str(name), log.options)
        try:
            amounts = _worked_out(given, audience) if isinstance(given, str) else np.asarray(given, float)
            payments[:, log.options.index(option)] = amounts
        except IncentivaError:
            raise
        except (TypeError, ValueError):
            raise IncentivaError(
                f"the payment on {option} must be a number, a formula, or a number for each of the {log.size:,} offers"
            ) from None
        if blank := np.count_nonzero(~np.isfinite(payments[:, log.options.index(option)])):
            raise IncentivaError(
                f"the policy gives no payment on {option} for {blank:,} offers: 0 means none"
            )
    return checked_offer(payments, log.size, log.options)


def _worked_out(formula: str, audience: Audience) -> Floats:
    derive = {"the offer": formula}
    try:
        return MemorySource(audience.columns(), (), derive, None, ".").numbers("the offer")
    except pl.exceptions.PolarsError as error:
        raise IncentivaError(f"cannot work out {formula!r}: {str(error).splitlines()[0]}") from None


def _of_table(source: TableSource, log: Log, audience: Audience) -> Floats:
    table, known = read_table(source), audience.columns()
    key = next((key for key in KEYS if key in table and key in known.columns), None)
    if key is None:
        raise IncentivaError(f"{table.name} and the log need a column in common, person or offer_id")
    cells, options = Source(table, {}), dict(zip(log.options, log.options))
    is_last_paid = not log.payments[:, :-1].any()
    if "payment" in table and "option" not in table and not is_last_paid:
        raise IncentivaError(
            f"{table.name} must say which option its payments are on, in a column such as payment_{log.options[0]}"
        )
    layout = Long(cells, options, key, "option") if "option" in table else Wide(cells, options, is_last_paid)
    name = "offer" if layout.has("offer") and not layout.has("payment") else "payment"
    payments, rows = layout.values(name, 0.0, True, may_lack=True), layout.rows.max(axis=1)
    same = audience.identities if key == "person" else pl.Series.clone
    listed, wanted = same(table.text(key).gather(rows)), same(known[key])
    problems = Problems(table)
    problems.add(rows[~listed.is_first_distinct().to_numpy()], f"this {key} already has an offer")
    problems.add(rows[(payments < 0).any(axis=1)], f"the {name} is negative")
    problems.raise_if_any()
    places = listed.to_frame(key).with_row_index("place")
    found = wanted.to_frame(key).join(places, key, "left", maintain_order="left")["place"]
    if len(missing := known[key].filter(found.is_null()).unique(maintain_order=True)):
        raise IncentivaError(
            f"{table.name} has no offer for {len(missing):,} of the log's {key}s, such as {missing[0]!r}: 0 means none"
        )
    payments = payments[found.to_numpy()]
    if blank := np.count_nonzero((np.isnan(payments) & log.available).any(axis=1)):
        raise IncentivaError(
            f"{table.name} has a blank {name} for {blank:,} of the log's offers: 0 means none"
        )
    return np.nan_to_num(payments)


def _of_fit(fit: Fit, log: Log, audience: Audience) -> Floats:
    ours, theirs = (list(map(plain, options)) for options in (log.options, fit.options))
    if sorted(ours) != sorted(theirs):
        raise IncentivaError(f"the fit has the options {fit.options}, but the log has {log.options}")
    order, worth = [ours.index(option) for option in theirs], log.worth()
    values = {option: f"{_WORTH} {place}" for option, place in zip(fit.options, order)}
    table = audience.columns().with_columns(
        pl.Series(f"{_WORTH} {place}", worth[:, place]) for place in order
    )
    payable = None if audience.payable is None else [order.index(option) for option in audience.payable]
    amounts = audience.amounts
    if amounts is None and audience.step is None and len(made := np.unique(log.payments)) <= MOST_AMOUNTS + 1:
        amounts = made.tolist()
    # A fit to a campaign's export knows the features by the names that they have there.
    exported = {f"feature {name}": name for name in table.columns}
    table = table.with_columns(**{name: exported[name] for name in fit.features if name in exported})
    # The log has a row for each offer, which is all that a fit to a long table needs if no feature is an option's.
    if len(fit.personal_features) == len(fit.features):
        fit = copy.copy(fit)
        fit.schema = fit.schema._replace(is_long=False)
    best = fit.best_offers(table, values, amounts=amounts, step=audience.step, payable=payable)
    return best.payments[:, np.argsort(order)] * (best.gain > log.contact_cost)[:, None]
