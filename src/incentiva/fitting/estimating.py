"""What a fit says of its own people: take-up, the best offer, money values and who responds."""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from incentiva.choice.data import Choices, People
from incentiva.choice.estimates import SAMPLE_CELLS, Estimates, Interval, curve_payments, estimate
from incentiva.choice.remarks import remarks_on_features
from incentiva.choice.worth import Values, Worth
from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import floats, number, positive
from incentiva.fitting import notes
from incentiva.fitting.fitted import LOG, Fitted
from incentiva.fitting.responders import Responders, find_responders

# People × options among whom responders are sought.
_RESPONDER_CELLS = 24_000


def estimates_of(
    fit: Fitted, values: Values | None, level: float, payments: ArrayLike | None, amounts: ArrayLike | None
) -> Estimates:
    rows = fit.sampled_rows(SAMPLE_CELLS // fit.form.arms)
    personal = Worth.of(values, fit.options).personal(lambda name: fit.value_cells(name, rows))
    belief, level = fit.belief(values, amounts, personal=personal), number("level", level, 0.01, 0.999)
    widest = max(fit.ceiling, belief.levels[-1]) if fit.plain and values is not None else fit.ceiling
    asked = curve_payments(widest) if payments is None else floats("payments", payments)
    if asked.min() < 0:
        raise IncentivaError("payments cannot be negative")
    tops = np.full(fit.form.arms, len(belief.levels) - 1)
    people = fit.past_people(rows)._replace(values=personal)
    found = estimate(belief, people, fit.tallies, tops, level, asked, fit.cost, fit.base)
    if not fit.plain and fit.is_beyond_the_data(asked.max()):
        take_up = _take_up_beyond(fit, people, level, asked)
        found = dataclasses.replace(found, take_up=take_up)
    money_values, doubts = found.money_values, list(fit.warnings)
    if fit.plain:
        numeric = fit.plain.flags.numeric
        money_values = {numeric[term]: each for term, each in money_values.items() if term in numeric}
    else:
        doubts += notes.giveaways(fit.choices, fit.features)
    remarks = [*_remarks(fit), *fit.notes_on_forecast(asked.max()), *fit.notes_on_offers(belief.levels[-1])]
    return dataclasses.replace(
        found,
        notes=(*doubts, *found.notes, *remarks),
        money_values=money_values,
        enough_data=found.enough_data and not doubts,
        assumes=fit.assumes,
    )


def responders_of(fit: Fitted, option: str | int | None, payment: float | None, level: float) -> Responders:
    paid = fit.tallies.paid_people
    place = len(paid) - 1 - int(paid[::-1].argmax()) if option is None else fit.place_of(option)
    if payment is None:
        payment = _median_payment(fit.choices, place) if paid[place] else fit.ceiling / 4
    payment = positive("payment", payment)
    for note in fit.notes_on_forecast(payment):
        LOG.warning(note)
    rows = fit.sampled_rows(_RESPONDER_CELLS // fit.form.arms, fit.choices.people.available[:, place])
    own = fit.choices.people.take(rows).described().compacted()
    personal = fit.personal_features
    columns = {fit.features[feature]: own.columns[feature] for feature in personal}
    level = number("level", level, 0.01, 0.999)
    return find_responders(
        fit.belief_up_to(payment), fit.past_people(rows), columns, (place, fit.options[place]), payment, level
    )


def _take_up_beyond(fit: Fitted, people: People, level: float, payments: Floats) -> Interval:
    """The estimate continues the curve. Its interval also allows for one that is flat, or twice as steep."""
    excess, unpaid = np.maximum(payments - fit.ceiling, 0), np.zeros(fit.form.arms, np.int64)
    cases = np.concatenate([payments - excess, payments, payments + excess])
    found = estimate(fit.belief_up_to(payments.max()), people, fit.tallies, unpaid, level, cases, fit.cost)
    middle, low, high = (each.reshape(fit.form.arms, 3, -1) for each in found.take_up)
    return Interval(middle[:, 1], low.min(axis=1), high.max(axis=1))


def _median_payment(choices: Choices, option: int) -> float:
    is_paid = choices.payments[:, option] > 0
    return float(
        np.quantile(
            choices.payments[is_paid, option], 0.5, method="inverted_cdf", weights=choices.sizes[is_paid]
        )
    )


def _remarks(fit: Fitted) -> list[str]:
    remarks = list(remarks_on_features(fit.choices, fit.features, lambda row: f"row {row}"))
    if fit.plain:  # It takes every cell at its word.
        remarks = [note.replace("it counts as no more extreme than they are, so ", "") for note in remarks]
    else:
        remarks += notes.collinear(fit.choices, fit.features)
    return [
        *remarks,
        *notes.on_payments(fit.choices, fit.ceiling, fit.schema.period),
        *fit.sampling.notes(),
        *fit.reading_notes,
    ]
