"""Read a table of past choices, long or wide, and fit it."""

from collections.abc import Mapping, Sequence

import numpy as np

from incentiva.choice.data import MAX_POPULATION_DIM, Choices
from incentiva.choice.design import RESPONSES, Form
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.validation import positive, whole
from incentiva.fitting.assignment import Log
from incentiva.fitting.fit import LOG, Fit
from incentiva.fitting.layouts import YES_NO, Long, Options, TableLayout, Wide, column_names, find_options
from incentiva.fitting.menus import Schema, read_menus
from incentiva.fitting.periods import USUAL_NAMES, read_batches
from incentiva.fitting.reach import largest_payment
from incentiva.fitting.source import Source
from incentiva.io.forking import refuse_after_fork
from incentiva.io.outputs import Notify
from incentiva.io.tables import Problems, Table, TableSource, plain, read_table


def fit(
    source: TableSource,
    *,
    choice: str = "choice",
    payment: str | None = None,
    cost: str | None = None,
    features: Sequence[str] = (),
    available: str | None = None,
    person: str = "person",
    option: str = "option",
    period: str | None = None,
    probability: str | None = None,
    randomised: str | None = None,
    value_columns: Sequence[str] = (),
    options: Options | None = None,
    base: str | None = None,
    where: str | None = None,
    derive: Mapping[str, str] | None = None,
    model: str | None = None,
    max_payment: float | None = None,
    dates: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    notify: Notify = LOG.warning,
) -> Fit:
    """What `incentiva fit` does. See its help for the arguments. `source` is a file or a data frame.

    `value_columns` are kept, so that `Fit.estimates` can name them in `values` although they are no features.
    `notify` is told each of the fit's `warnings`.
    """
    refuse_after_fork()
    table = read_table(source, expect=[choice], decimal=decimal, sheet=sheet, encoding=encoding)
    columns = _source(table, where, derive or {}, dates)
    person = "offer_id" if person == "person" and _has_several_offers_each(columns.table, option) else person
    layout, labels = _layout(columns, choice, options, person, option)
    chosen = layout.choices(choice)
    payment, cost, available = (
        given or (usual if layout.has(usual) else None)
        for given, usual in ((payment, "payment"), (cost, "cost"), (available, "available"))
    )
    if not payment and not cost:
        raise IncentivaError(
            f"name the column of payments, or of costs. {table.name} has: {', '.join(table.columns)}"
        )
    response = one_of("model", model or ("flexible" if payment else "logit"), RESPONSES)
    names = [*([cost] if cost else []), *(n for n in _listed(features) if plain(n) != plain(cost or ""))]
    whole("the number of features", len(names), 0, MAX_POPULATION_DIM)

    problems = Problems(columns.table)
    hint = None if response == "flexible" else "; only the flexible model takes blanks"
    menus = read_menus(layout, names, available, 0 if cost else -1, problems, blank_hint=hint)
    mask, everyone = menus.people.available, np.arange(len(chosen))
    problems.add(layout.rows[everyone, chosen][~mask[everyone, chosen]], "the chosen option is not available")
    payments = _payments(layout, payment, mask, problems) if payment else np.zeros(mask.shape)
    problems.raise_if_any()
    if len(labels) < 2:
        raise IncentivaError(f"everyone chose {labels[0]!r}, so there is nothing to learn from")

    period, batches, notes = _periods(columns, period, menus.rows, [*names, choice, person, option], response)
    choices = Choices.of(menus.take(slice(None)), payments, chosen, batches, columns.row_numbers[menus.rows])
    worth = {plain(name): layout.values(name, 0.0, False, may_lack=True) for name in _listed(value_columns)}
    own = [
        c
        for name in (payment, cost, available, *names)
        if name
        for o in layout.options
        for c in column_names(o, name)
    ]
    known = [name for name in (choice, payment, available, option, *own) if name]
    log = Log(layout, menus.rows, choices, names, period, response == "flexible")
    kept, choices, assignment = log.weighed(probability, randomised, known)
    if max_payment is None:
        max_payment = choices.payments.max() or largest_payment(choices, 0 if cost else -1)
    elif positive("max_payment", max_payment) < choices.payments.max():
        raise IncentivaError(
            f"max_payment ({max_payment:g}) is below the largest payment made ({choices.payments.max():g})"
        )
    order = np.argsort(choices.batches, kind="stable")
    fitted = Fit(
        Form(len(labels), len(names), float(max_payment), response, 0 if cost else None),
        choices.take(order) if worth else Choices.gathered([choices]),
        labels,
        names,
        0 if base is None else labels.index(one_of("base option", base, labels)),
        Schema(
            layout.options,
            isinstance(layout, Long),
            person,
            option,
            available,
            dict(derive or {}),
            dates,
            period,
        ),
        {name: cells[kept[order]] for name, cells in worth.items()},
        notes,
        assignment,
    )
    fitted.warn(notify)
    return fitted


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _source(table: Table, where: str | None, derive: Mapping[str, str], dates: str | None) -> Source:
    if where:
        table = table.take(Source(table, {}).meets(where))
        if not len(table):
            raise IncentivaError(f"no row of {table.name} meets the condition {where!r}")
    source = Source(table, derive, dates)
    for name in derive:  # A faulty formula is reported even if nothing uses it.
        source.numbers(name)
    return source


def _has_several_offers_each(table: Table, option: str) -> bool:
    """As a campaign's export has, where `offer_id` and not `person` names a choice."""
    if not all(name in table for name in ("person", "offer_id", option)):
        return False
    return table.text("person").n_unique() < table.text("offer_id").n_unique() < len(table)


def _layout(
    source: Source, choice: str, given: Options | None, person: str, option: str
) -> tuple[TableLayout, list[str]]:
    """The layout, and what to call the options."""
    if option != "option" or person != "person" or option in source.table:
        source.table.require([person, option])
        options = find_options(source.table, option, given)
        return Long(source, options, person, option), list(options)
    options = find_options(source.table, choice, given)
    is_yes_no = tuple(map(plain, options)) in YES_NO
    is_named_by_column = given is None and is_yes_no and plain(choice) != "choice"
    labels = [f"not {choice}", choice] if is_named_by_column else list(options)
    return Wide(source, options, second_is_acting=given is not None or is_yes_no), labels


def _payments(layout: TableLayout, name: str, available: np.ndarray, problems: Problems) -> Floats:
    payments = np.where(available, layout.values(name, 0.0, True, may_lack=True), 0)
    # An option whose payments are all blank was never paid. Any other blank may hide a payment.
    payments[:, (np.isnan(payments) | ~available).all(axis=0)] = 0
    problems.add(np.unique(layout.rows[payments < 0]), f"{name} is negative")
    hint = f'if that means none, add --set "{name} = coalesce({name}, 0)"'
    problems.add(np.unique(layout.rows[np.isnan(payments)]), f"{name} is blank; {hint}")
    return payments


def _periods(
    source: Source, given: str | None, rows: Ints, taken: list[str], response: str
) -> tuple[str | None, Ints | None, list[str]]:
    """The column of periods, each person's batch, and a note on a column that might have been used but was not."""
    if given is not None:
        return (given, read_batches(source, given, rows), []) if given else (None, None, [])
    usual = next((name for name in USUAL_NAMES if name in source and name not in map(plain, taken)), None)
    if not usual:
        return None, None, []
    if response != "flexible":
        return None, None, [f"{usual} is not used: with --period {usual}, each period has its own constants"]
    try:
        return usual, read_batches(source, usual, rows), []
    except IncentivaError as error:
        reason = " ".join(line.strip() for line in str(error).splitlines()[:2])
        return (
            None,
            None,
            [f"{usual} is not used as the period, so seasons may pass for a response: {reason}"],
        )
