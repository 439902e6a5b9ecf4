"""Apply a fit to a new list of people."""

from collections.abc import Iterator, Sequence

import numpy as np

from incentiva.choice.belief import Belief
from incentiva.choice.data import People
from incentiva.choice.worth import Values, Worth
from incentiva.core.contracts import Floats
from incentiva.fitting.fitted import LOG, Fitted
from incentiva.fitting.formulas import names_in
from incentiva.fitting.layouts import Long, TableLayout
from incentiva.fitting.menus import Menus, read_menus
from incentiva.fitting.scoring import (
    BestOffers,
    Payments,
    best_for,
    check_kind,
    checked_offer,
    pieces,
)
from incentiva.fitting.uses import ColumnUses
from incentiva.io.tables import Problems


def read_listed(fit: Fitted, layout: TableLayout) -> Menus:
    problems = Problems(layout.source.table)
    available = _availability(fit, layout)
    personal, hint = fit.personal_features, "" if fit.plain else None
    menus = read_menus(
        layout, fit.features, available, fit.cost, problems, personal=personal, blank_hint=hint
    )
    problems.raise_if_any()
    for rows, why in fit.plain.flags.faults(menus.people) if fit.plain else ():
        problems.add(menus.rows[rows], why)
    problems.raise_if_any()
    for name, fitted, listed in zip(fit.features, fit.choices.people.columns, menus.people.columns):
        if note := check_kind(name, fitted, listed):
            LOG.warning(note)
    return menus


def _availability(fit: Fitted, layout: TableLayout) -> str | None:
    """The list needs the fit's column only if some option was ever missing."""
    name = fit.schema.available or "available"
    is_needed = fit.schema.available and not fit.choices.people.available.all()
    return name if is_needed or layout.has(name) else None


def listed_uses(fit: Fitted, layout: TableLayout, values: Values, ids: Sequence[str]) -> ColumnUses:
    keys = {"option": fit.schema.option} if isinstance(layout, Long) else {}
    by_option = {
        "cost" if place == fit.cost else f"feature {name}": name for place, name in enumerate(fit.features)
    }
    by_option |= {f"value {name}": name for name in Worth.of(values, fit.options).columns.values()}
    in_formulas = [name for formula in fit.schema.derive.values() for name in names_in(formula)]
    others = {"id": ids, "in --set": in_formulas}
    present = {part: [name for name in names if name in layout.source] for part, names in others.items()}
    return ColumnUses.of(layout, keys, {**by_option, "available": _availability(fit, layout)}, present)


def take_up_of(fit: Fitted, menus: Menus, offer: Payments) -> Floats:
    payments = checked_offer(offer, menus.people.size, fit.options)
    for note in fit.notes_on_forecast(payments.max()):
        LOG.warning(note)
    belief = fit.belief_up_to(payments.max())
    return np.concatenate([belief.take_up(people, payments[rows])[0] for rows, people in _pieces(fit, menus)])


def best_offers_of(fit: Fitted, belief: Belief, menus: Menus, payable: np.ndarray) -> BestOffers:
    for note in fit.notes_on_offers(belief.levels[-1]):
        LOG.warning(note)
    parts = [best_for(belief, people, payable) for _, people in _pieces(fit, menus)]
    return BestOffers._make([*map(np.concatenate, zip(*(part[:-1] for part in parts))), fit.assumes])


def _pieces(fit: Fitted, menus: Menus) -> Iterator[tuple[slice, People]]:
    if fit.plain:
        terms = fit.plain.design.size + len(fit.plain.features)
        return ((rows, fit.prepared(menus.take(rows))) for rows in pieces(menus.people, terms))
    # The whole list says what day it is.
    dated = menus._replace(people=fit.prepared(menus.people))
    return ((rows, dated.take(rows)) for rows in pieces(menus.people, fit.form.dim))
