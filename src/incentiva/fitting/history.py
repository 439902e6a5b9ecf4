"""Read a table of past choices, long or wide, and fit it."""

from collections.abc import Mapping, Sequence

import numpy as np

from incentiva.choice.data import MAX_POPULATION_DIM, Choices
from incentiva.choice.design import RESPONSES, Form
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.validation import positive, whole
from incentiva.fitting.assignment import USUAL_FLAGS, USUAL_PROBABILITIES, Log
from incentiva.fitting.fit import Fit
from incentiva.fitting.fit_file import FitFile
from incentiva.fitting.fitted import LOG, needs_plain_logit, refuse_for_flexible
from incentiva.fitting.formulas import names_in
from incentiva.fitting.layouts import (
    YES_NO,
    Long,
    Options,
    TableLayout,
    Wide,
    find_options,
    key_columns,
    wide_options,
)
from incentiva.fitting.menus import Schema, read_menus
from incentiva.fitting.periods import USUAL_NAMES, read_batches
from incentiva.fitting.reach import largest_payment
from incentiva.fitting.sampling import Sample, Sampling, unused_weights
from incentiva.fitting.source import Source
from incentiva.fitting.uses import ColumnUses, near_misses, unused_availability
from incentiva.io.forking import refuse_after_fork
from incentiva.io.outputs import Notify
from incentiva.io.tables import Problems, Table, TableSource, plain, read_table

# The flexible model finds levels and ranges by rows, so up to this many counted people get a row each.
_MOST_WRITTEN_OUT = 100_000


def fit(
    source: TableSource,
    *,
    choice: str = "choice",
    payment: str | None = None,
    cost: str | None = None,
    features: Sequence[str] = (),
    available: str | None = None,
    person: str | Sequence[str] = "person",
    option: str = "option",
    period: str | None = None,
    probability: str | None = None,
    randomised: str | None = None,
    counts: str | None = None,
    weights: str | None = None,
    cluster: str | Sequence[str] | None = None,
    robust: bool = False,
    constants: bool = True,
    payment_as_cut: bool = False,
    value_columns: Sequence[str] = (),
    options: Options | None = None,
    base: str | int | None = None,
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
    `notify` is told each of the fit's `warnings`, and of unused columns that look as if they should be used.
    """
    refuse_after_fork()
    expected = [] if plain(choice) in map(plain, derive or {}) else [choice]
    table = read_table(source, expect=expected, decimal=decimal, sheet=sheet, encoding=encoding)
    asked = Sampling(counts, weights, ",".join(_listed(cluster or ())) or None, robust)
    person = ",".join(_listed(person))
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
    response, model_notes = _response(model, bool(payment), constants, asked)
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

    keys: dict[str, str | None] = {"choice": choice}
    keys |= {"person": person, "option": option} if isinstance(layout, Long) else {}
    by_option = {"payment": payment, "cost": cost, "available": available}
    by_option |= {f"feature {name}": name for name in names[bool(cost) :]}
    by_option |= {f"value {name}": name for name in _listed(value_columns)}
    taken = [name for name in (*keys.values(), *by_option.values()) if name]
    sample = Sample.read(layout, asked, choice, [*taken, *filter(None, [period, asked.cluster])])
    keys |= {"counts": sample.sampling.counts, "weights": sample.sampling.weights, "cluster": asked.cluster}
    if period and not constants:
        raise IncentivaError(
            "periods differ in their constants, so a model without constants cannot have them"
        )
    taken = [*names, choice, *key_columns(table, person), option]
    period, batches, notes = _periods(columns, period if constants else "", menus.rows, taken, response)
    choices = Choices.of(menus.take(slice(None)), payments, chosen, batches, columns.row_numbers[menus.rows])
    worth = {plain(name): layout.values(name, 0.0, False, may_lack=True) for name in _listed(value_columns)}

    usual = USUAL_PROBABILITIES * (probability is None) + USUAL_FLAGS * (randomised is None)
    is_targeted = bool(probability or randomised) or any(name in columns for name in usual)
    is_small = response == "flexible" and bool(names) and sample.amounts.sum() <= _MOST_WRITTEN_OUT
    places, choices = sample.counted(choices, one_row_each=is_targeted or is_small)
    clusters = None if sample.clusters is None else sample.clusters[places]
    log = Log(layout, menus.rows[places], choices, names, period, response == "flexible", places, clusters)
    # Payments may have followed what people are worth, or who they are.
    unsuspected = [
        column
        for part, own in ColumnUses.of(layout, keys, by_option, {}).used.items()
        if part != "person" and not part.startswith("value ")
        for column in own
    ]
    kept, choices, assignment, told = log.weighed(probability, randomised, unsuspected)
    order = np.argsort(choices.batches, kind="stable")
    kept, choices = places[kept[order]], choices.take(order) if choices.batches.any() else choices
    sampling, choices = sample.weighted(kept, choices)

    in_formulas = {
        "in --where": names_in(where) if where else [],
        "in --set": [name for formula in (derive or {}).values() for name in names_in(formula)],
    }
    uses = ColumnUses.of(layout, keys | {"period": period} | told, by_option, in_formulas)
    overlooked = unused_weights(uses.unused, asked)
    for name in (payment or "payment", available or "available") if isinstance(layout, Wide) else ():
        overlooked += near_misses(layout, name, uses.unused)
    if isinstance(layout, Wide) and not constants and options is None:
        # With constants, an option that nobody chose has no bearing on the other weights.
        overlooked += [each for name in names for each in near_misses(layout, name, uses.unused, True)][:1]
    overlooked += [] if available else unused_availability(layout, uses.unused)
    most, price = _most_payment(max_payment, choices, 0 if cost else -1), 0 if cost else None
    is_cut, is_long = bool(payment_as_cut) or not choices.payments.any(), isinstance(layout, Long)
    parts = FitFile(
        Form(len(labels), len(names), most, response, price, bool(constants), is_cut),
        choices if worth or sampling.errors != "classical" else Choices.gathered([choices]),
        labels,
        names,
        0 if base is None else _base(str(base), labels, layout),
        Schema(layout.options, is_long, person, option, available, dict(derive or {}), dates, period),
        {name: cells[kept] for name, cells in worth.items()},
        [*model_notes, *notes, *overlooked],
        assignment,
        sampling,
        uses,
    )
    fitted = _fitted(parts)
    for warning in overlooked:
        notify(warning)
    fitted.warn(notify)
    return fitted


def _fitted(parts: FitFile) -> Fit:
    """Beside a cost, a plain logit's payment has a weight of its own wherever the data can give it one."""
    try:
        return Fit(*parts)
    except IncentivaError:
        if parts.form.cost is None or parts.form.payment_as_cut or parts.form.response == "flexible":
            raise
    note = "the payments cannot be given a weight of their own, so a payment is taken as a cut in the cost"
    form = parts.form._replace(payment_as_cut=True)
    return Fit(*parts._replace(form=form, reading_notes=[*parts.reading_notes, note]))


def _most_payment(given: float | None, choices: Choices, cost: int) -> float:
    largest = float(choices.payments.max())
    if given is None:
        return largest or largest_payment(choices, cost)
    if positive("max_payment", given) < largest:
        raise IncentivaError(f"max_payment ({given:g}) is below the largest payment made ({largest:g})")
    return float(given)


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _response(
    model: str | None, has_payments: bool, constants: bool, asked: Sampling
) -> tuple[str, list[str]]:
    """The model, and a note if it is not the usual one."""
    if not model and has_payments and (reason := needs_plain_logit(constants, asked)):
        return "logit", [f"this is a plain logit, since the flexible model cannot be fitted {reason}"]
    response = one_of("model", model or ("flexible" if has_payments else "logit"), RESPONSES)
    if response == "flexible":
        refuse_for_flexible(constants, asked)
    return response, []


def _base(name: str, labels: list[str], layout: TableLayout) -> int:
    """By its name, or else by its code in the table."""
    codes = list(map(plain, layout.options.values()))
    if plain(name) in codes and plain(name) not in map(plain, labels):
        return codes.index(plain(name))
    return labels.index(one_of("base option", name, labels))


def _source(table: Table, where: str | None, derive: Mapping[str, str], dates: str | None) -> Source:
    if where:
        table = table.take(Source(table, derive).meets(where))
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
    table = source.table_with(f"{choice},{person},{option}")
    if option == "option" and person != "person" and option not in table:
        raise IncentivaError(
            f"{source.table.name} has no column 'option'. If it has a row for each option, name that column with "
            f"--option. If it has a row for each choice, leave out --person, or give --cluster {person} if people "
            f"chose several times. Its columns are {', '.join(source.table.columns)}"
        )
    if option != "option" or option in table:
        table.require([*key_columns(table, person), option])
        options = find_options(table, option, given)
        return Long(source, options, person, option), list(options)
    options = wide_options(table, choice, given)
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
