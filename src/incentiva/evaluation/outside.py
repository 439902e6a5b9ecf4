"""Read a log of offers that another system made."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from incentiva.choice.worth import Values, Worth
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.evaluation.log import Log, feature_columns
from incentiva.evaluation.policies import KEYS, Audience
from incentiva.fitting.layouts import YES_NO, Long, Options, TableLayout, Wide, find_options, wide_options
from incentiva.fitting.menus import read_menus
from incentiva.fitting.source import Source
from incentiva.io.tables import Problems, Table, plain
from incentiva.io.tables.grouping import first_seen


class Headers(NamedTuple):
    """What the log calls its columns. Those that are None are used if they have their usual name."""

    choice: str
    payment: str
    probability: str
    reward: str | None
    person: str | None
    period: str | None


def read_log(
    source: Source,
    headers: Headers,
    options: Options | None,
    values: Values | None,
    features: Sequence[str] | None,
) -> tuple[Log, Audience]:
    table = source.table
    layout, person = _layout(source, headers, options), headers.person or _present(table, "person")
    names, rows = list(layout.options), layout.rows.max(axis=1)
    choices, problems = layout.choices(headers.choice), Problems(table)
    listed = [features] if isinstance(features, str) else list(features or ())
    people = read_menus(layout, listed, "available" if layout.has("available") else None, -1, problems).take(
        slice(None)
    )
    payments = np.where(people.available, layout.values(headers.payment, 0.0, True, may_lack=True), 0)
    probabilities, chosen = source.numbers(headers.probability)[rows], (np.arange(len(rows)), choices)
    problems.add(rows[~(payments >= 0).all(axis=1)], f"{headers.payment} must be a number from 0 up")
    problems.add(
        rows[~((probabilities > 0) & (probabilities <= 1))],
        f"{headers.probability} must be above 0 and at most 1: the chance that this very offer had",
    )
    problems.add(rows[~people.available[chosen]], "the chosen option is not available")
    worth = None
    if values is not None:
        if headers.reward:
            raise IncentivaError("give `values` or a column of rewards, not both")
        known = Worth.of(values, names)
        people = people._replace(values=known.personal(lambda name: layout.values(name, 0.0, False, True)))
        worth = np.broadcast_to(known.numbers if people.values is None else people.values, payments.shape)
    rewards = _rewards(source, headers, layout.rows[chosen], problems) if worth is None else worth[chosen]
    ids = table.text(person).gather(rows) if person else None
    if ids is not None:
        problems.add(rows[(ids == "").to_numpy()], f"{person} is blank")
    period = headers.period or _present(table, "batch") or _present(table, "period")
    batches = _batches(source.features([period])[0].take(rows)) if period else np.zeros(len(rows), np.int64)
    problems.raise_if_any()
    log = Log(
        names,
        payments,
        people.available,
        probabilities,
        choices,
        rewards,
        worth,
        np.arange(len(rows)) if ids is None else first_seen(ids),
        batches,
        None if features is None else feature_columns(people),
        notes=("there is no column person, so each offer is taken as a different person's",) * (ids is None),
    )
    return log, Audience(lambda: _known_before(layout, headers, rows, ids))


def _present(table: Table, name: str) -> str | None:
    return name if name in table else None


def _layout(source: Source, headers: Headers, options: Options | None) -> TableLayout:
    table = source.table
    if "option" in table and "offer_id" in table:
        return Long(source, find_options(table, "option", options), "offer_id", "option")
    found = wide_options(table, headers.choice, options)
    return Wide(source, found, options is not None or tuple(map(plain, found)) in YES_NO)


def _rewards(source: Source, headers: Headers, rows: Ints, problems: Problems) -> Floats:
    name = headers.reward or _present(source.table, "reward")
    if not name or np.isnan(rewards := source.numbers(name)[rows]).all():
        raise IncentivaError("say what the options are worth: give their values, or a column of rewards")
    problems.add(rows[np.isnan(rewards)], f"{name} is blank")
    return rewards


def _batches(column: Column) -> Ints:
    """Numbers and dates in their order, and then labels in the order that they come."""
    numbers = np.unique(column.numbers, return_inverse=True)[1]
    return numbers if column.codes is None else numbers + first_seen(pl.Series(column.codes))


def _known_before(layout: TableLayout, headers: Headers, rows: Ints, ids: pl.Series | None) -> pl.DataFrame:
    """A rule may not see what was drawn or what came of it."""
    later = [
        headers.choice,
        headers.payment,
        headers.probability,
        headers.reward or "reward",
        "option",
        "paid",
    ]
    later += layout.own_columns(headers.payment).values()
    table, hidden, columns = layout.source.table, {"", *map(plain, later)}, {}
    for name in table.columns:
        if plain(name) in KEYS:
            columns[plain(name)] = table.text(name)
        elif plain(name) not in hidden:
            is_numeric = table.is_numeric(name)
            columns[name] = (
                pl.Series(table.numbers(name, blank_ok=True), nan_to_null=True)
                if is_numeric
                else table.text(name)
            )
    frame = pl.DataFrame(columns or {"row": np.arange(len(table))})[rows]
    return frame if ids is None else frame.with_columns(person=ids)
