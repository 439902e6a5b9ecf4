"""Read a table of past choices, long or wide, and fit it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from incentiva.choice.data import MAX_POPULATION_ARMS, Choices, checked_people
from incentiva.choice.design import RESPONSES, Form
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.validation import positive
from incentiva.fitting.fit import Fit
from incentiva.io.forking import refuse_after_fork
from incentiva.io.tables import Problems, Table, plain, read_table
from incentiva.io.tables.grouping import first_seen

_YES_NO = [("0", "1"), ("false", "true"), ("no", "yes")]


class _Columns:
    """A table's rows that meet a condition, with some columns worked out from the others."""

    def __init__(self, table: Table, where: str | None, derive: Mapping[str, str]) -> None:
        self.table, self.derived = table, {}
        if where:
            self.table = table.take(self._evaluate(where, pl.Boolean).fill_null(False).to_numpy())
            if not len(self.table):
                raise IncentivaError(f"no row of {table.name} meets the condition {where!r}")
        for name, formula in derive.items():
            self.derived[plain(name)] = self._evaluate(formula, pl.Float64).to_numpy()

    def __contains__(self, name: str) -> bool:
        return plain(name) in self.derived or name in self.table

    def numbers(self, name: str) -> Floats:
        """NaN where a cell is blank."""
        return (
            self.derived[plain(name)]
            if plain(name) in self.derived
            else self.table.numbers(name, blank_ok=True)
        )

    def _evaluate(self, formula: str, kind: Any) -> pl.Series:
        try:
            expression = pl.sql_expr(formula)
            frame = pl.DataFrame({" rows": np.arange(len(self.table))})
            for name in set(expression.meta.root_names()):
                is_text = plain(name) not in self.derived and not self.table.is_numeric(name)
                column = self.table.text(name) if is_text else pl.Series(self.numbers(name), nan_to_null=True)
                frame = frame.with_columns(column.alias(name))
            return frame.with_columns(expression.cast(kind).alias(" result"))[" result"]
        except pl.exceptions.PolarsError as error:
            raise IncentivaError(f"cannot work out {formula!r}: {str(error).splitlines()[0]}") from None


def _options(table: Table, column: str, given: Any) -> dict[str, str]:
    """Each option's name, and how the table spells it."""
    if given is not None:
        return (
            {str(k): str(v) for k, v in given.items()}
            if isinstance(given, Mapping)
            else {str(o): str(o) for o in given}
        )
    spellings: dict[str, str] = {}
    for text in table.text(column).unique(maintain_order=True):
        spellings.setdefault(plain(text), text)
    spellings.pop("", None)
    if len(spellings) > MAX_POPULATION_ARMS:
        raise IncentivaError(
            f"column {column!r} holds {len(spellings):,} options, and the limit is {MAX_POPULATION_ARMS}"
        )
    for pair in _YES_NO:
        if set(spellings) <= set(pair):
            return {spellings.get(word, word): spellings.get(word, word) for word in pair}
    return {spellings[key]: spellings[key] for key in sorted(spellings)}


class _Wide:
    """A row for each person. Option A's time is in a column A_time or time_A; one named time is the person's."""

    def __init__(self, columns: _Columns, choice: str, options: Any) -> None:
        self.columns, self.options = columns, _options(columns.table, choice, options)
        is_yes_no = tuple(map(plain, self.options)) in _YES_NO
        if options is None and is_yes_no and plain(choice) != "choice":
            self.labels = [f"not {choice}", choice]
        else:
            self.labels = list(self.options)
        # With two options, a lone payment or cost is that of the second, provided that their order means something.
        self.second_is_acting = options is not None or is_yes_no
        self.choices = columns.table.codes(choice, list(self.options.values()))
        self.rows = np.arange(len(self.choices))[:, None].repeat(len(self.options), axis=1)

    def _column_of(self, option: str, name: str) -> str | None:
        return next((c for c in (f"{option}_{name}", f"{name}_{option}") if c in self.columns), None)

    def has(self, name: str) -> bool:
        return name in self.columns or any(self._column_of(option, name) for option in self.options)

    def values(self, name: str, default: float, of_an_option: bool, may_lack: bool = False) -> Floats:
        own = [self._column_of(option, name) for option in self.options]
        values = np.full(self.rows.shape, default)
        for option, column in enumerate(own):
            if column:
                values[:, option] = self.columns.numbers(column)
        if any(own) and not all(own) and not may_lack:
            missing = f"{list(self.options)[own.index(None)]}_{name}"
            raise IncentivaError(
                f'there is no column {missing}. If that option has none, add --set "{missing} = 0"'
            )
        if not any(own):
            if of_an_option and len(self.options) != 2:
                self.columns.table.require([f"{option}_{name}" for option in self.options])
            if of_an_option and not self.second_is_acting:
                raise IncentivaError(
                    f"which option is {name!r} on? Give the options with that one last, such as "
                    f"--options {','.join(self.options)}, or call the column OPTION_{name}"
                )
            values[:, int(of_an_option) :] = self.columns.numbers(name)[:, None]
        return values


class _Long:
    """A row for each option on each person's menu."""

    def __init__(self, columns: _Columns, choice: str, options: Any, person: str, option: str) -> None:
        table, self.columns = columns.table, columns
        self.options = _options(table, option, options)
        self.labels = list(self.options)
        spellings, problems = list(self.options.values()), Problems(table)
        which, people = table.codes(option, spellings), first_seen(table.text(person))
        problems.add((table.text(person) == "").to_numpy(), f"{person} is blank")
        self.rows = np.full((people.max() + 1, len(spellings)), -1)
        self.rows[people, which] = np.arange(len(table))
        problems.add(
            self.rows[people, which] != np.arange(len(table)),
            f"this {person} has this {option} twice; each choice that a person made needs an id of its own",
        )
        problems.raise_if_any()
        marks = {plain(text) for text in table.text(choice).unique()} - {""}
        if any(marks <= set(pair) for pair in _YES_NO) and not self._names_options(
            table, choice, people, marks
        ):
            taken = np.nan_to_num(table.numbers(choice, blank_ok=True)) > 0
        else:
            taken = table.codes(choice, spellings, blank_ok=True) == which
        problems.add(
            np.bincount(people, taken)[people] != 1, f"this {person} must have exactly one chosen {option}"
        )
        problems.raise_if_any()
        self.choices = np.zeros(len(self.rows), np.int64)
        self.choices[people[taken]] = which[taken]

    def _names_options(self, table: Table, choice: str, people: Ints, marks: set[str]) -> bool:
        """Options may themselves be called 0 and 1. A name is then repeated on all of a person's rows."""
        distinct = pl.DataFrame({"person": people, "mark": table.text(choice)}).n_unique()
        return marks <= set(map(plain, self.options.values())) and distinct == len(self.rows)

    def has(self, name: str) -> bool:
        return name in self.columns

    def values(self, name: str, default: float, of_an_option: bool, may_lack: bool = False) -> Floats:
        return np.where(self.rows >= 0, self.columns.numbers(name)[self.rows], default)


def fit(
    source: Any,
    *,
    choice: str = "choice",
    payment: str | None = None,
    cost: str | None = None,
    features: Sequence[str] = (),
    available: str | None = None,
    person: str = "person",
    option: str = "option",
    options: Any = None,
    base: str | None = None,
    where: str | None = None,
    derive: Mapping[str, str] | None = None,
    model: str | None = None,
    max_payment: float | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Fit:
    """What `incentiva fit` does. See its help for the arguments. `source` is a file or a data frame."""
    refuse_after_fork()
    columns = _Columns(
        read_table(source, expect=[choice], decimal=decimal, sheet=sheet, encoding=encoding),
        where,
        derive or {},
    )
    table = columns.table
    if option != "option" or person != "person" or option in table:
        table.require([person, option])
    layout = (
        _Long(columns, choice, options, person, option)
        if option in table
        else _Wide(columns, choice, options)
    )
    payment, cost, available = (
        given or (usual if layout.has(usual) else None)
        for given, usual in ((payment, "payment"), (cost, "cost"), (available, "available"))
    )
    if not payment and not cost:
        raise IncentivaError(
            f"name the column of payments, or of costs. {table.name} has: {', '.join(table.columns)}"
        )

    mask = layout.rows >= 0
    if available:
        mask &= np.nan_to_num(layout.values(available, 1.0, True, may_lack=True)) != 0
    names = [*([cost] if cost else []), *(name for name in features if plain(name) != plain(cost or ""))]
    values = [layout.values(name, 0.0, name == cost) for name in names]
    payments = (
        np.where(mask, layout.values(payment, 0.0, True, may_lack=True), 0)
        if payment
        else np.zeros(mask.shape)
    )
    # An option whose payments are all blank was never paid. Any other blank may hide a payment.
    payments[:, (np.isnan(payments) | ~mask).all(axis=0)] = 0
    problems, everyone = Problems(table), np.arange(len(mask))
    problems.add(
        layout.rows[everyone, layout.choices][~mask[everyone, layout.choices]],
        "the chosen option is not available",
    )
    problems.add(np.unique(layout.rows[payments < 0]), f"{payment} is negative")
    hint = f'if that means none, add --set "{payment} = coalesce({payment}, 0)"'
    problems.add(np.unique(layout.rows[np.isnan(payments)]), f"{payment} is blank; {hint}")
    for name, column in zip(names, values):
        problems.add(np.unique(layout.rows[mask & ~np.isfinite(column)]), f"{name} is blank")
    problems.raise_if_any()

    labels = layout.labels
    if len(labels) < 2:
        raise IncentivaError(f"everyone chose {labels[0]!r}, so there is nothing to learn from")
    first = 0 if base is None else labels.index(one_of("base option", base, labels))
    people = checked_people(np.stack(values, axis=2) if names else len(mask), mask, len(labels), len(names))
    if max_payment is None:
        max_payment = payments.max() or (np.quantile(np.abs(values[0][mask]), 0.9) if cost else 0) or 1.0
    elif positive("max_payment", max_payment) < payments.max():
        raise IncentivaError(
            f"max_payment ({max_payment:g}) is below the largest payment made ({payments.max():g})"
        )
    response = one_of("model", model or ("flexible" if payment else "logit"), RESPONSES)
    form = Form(len(labels), len(names), float(max_payment), response, 0 if cost else None)
    return Fit(form, Choices.gathered([Choices.of(people, payments, layout.choices)]), labels, names, first)
