"""What a plan rests on: a fit, or take-up that someone has stated."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from incentiva.choice.belief import Belief
from incentiva.choice.data import People
from incentiva.choice.offers import checked_amounts
from incentiva.choice.posterior import Posterior
from incentiva.choice.worth import Values, Worth
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import number, positive, whole
from incentiva.evaluation.budgets import some_rows
from incentiva.fitting.fit import Fit
from incentiva.fitting.menus import Menus
from incentiva.fitting.reach import largest_payment
from incentiva.fitting.scoring import Reading
from incentiva.io.tables import TableSource

_SAMPLE = 4_000
# Data with no more payments than this tried those amounts, and not a range.
_FEW_AMOUNTS = 12
# A round amount just above the largest of some random payments counts as tried.
_NEARLY = 1.02
# A chance of 0 or 1 has no finite utility.
_NEVER = 1e-12


class Premises(NamedTuple):
    belief: Belief
    sample: People
    options: list[str]
    payable: np.ndarray
    people: int
    #: Whether `sample` is drawn from the very people who will get the offers.
    is_listed: bool
    #: Whether the belief knows how sure it is. Stated take-up does not.
    has_intervals: bool
    assumptions: list[str]
    notes: list[str]
    #: Reasons not to trust the plan at all.
    warnings: Sequence[str] = ()


class _StatedUtility(NamedTuple):
    """Two options, and the log-odds of the second at each of `amounts`, from 0 up."""

    amounts: Floats
    log_odds: Floats

    def effects(self, people: People, parameters: Floats, draws: Ints) -> tuple[Floats, Floats]:
        shape = (*np.broadcast_shapes(draws.shape, (people.size,)), 2)
        return np.broadcast_to([0, self.log_odds[0]], shape), np.ones((*shape, 1))

    def curves(self, parameters: Floats, payments: Floats) -> Floats:
        responses = np.interp(payments, self.amounts, self.log_odds - self.log_odds[0])
        return np.tile(responses, (len(parameters), 1, *[1] * payments.ndim))

    def feature_weights(self, people: People, parameters: Floats) -> dict[int, Floats]:
        return {}


def from_take_up(take_up: Mapping[float, float], value: object, people: int, contact_cost: float) -> Premises:
    """Only the stated amounts are offered: nothing is known of those between or beyond them."""
    if not isinstance(take_up, Mapping) or 0 not in take_up or len(take_up) < 2:
        raise IncentivaError(
            "take_up needs the share who act with no offer, and with at least one amount, "
            f"such as 0.10 at 0 and 0.14 at 5, not {take_up!r}"
        )
    stated = {number("an amount in take_up", amount, low=0): share for amount, share in take_up.items()}
    amounts, worth = checked_amounts(list(stated), np.inf), positive("the value of an action", value)
    shares = np.array([number(f"take_up at {each:g} (14% is 0.14)", stated[each], 0, 1) for each in amounts])
    chances = shares.clip(_NEVER, 1 - _NEVER)
    utility = _StatedUtility(amounts, np.log(chances / (1 - chances)))
    certain = Posterior(np.zeros(1), np.zeros((1, 1)), np.zeros((1, 0)))
    belief = Belief(utility, certain, np.array([0, worth]), amounts, levels_are_exact=True)
    listed = ", ".join(
        f"{100 * share:.4g}% with {amount:g}" for amount, share in zip(amounts[1:], shares[1:])
    )
    assumptions = [
        f"Take-up is {100 * shares[0]:.4g}% with no offer, and {listed}. These are your figures, taken as exact, "
        "so the plan has no ranges. No other amount is considered.",
        f"An action is worth {worth:g} to you before the payment, which goes to everyone who is offered it and acts.",
        "Everyone responds alike, so offers are not aimed at anyone.",
    ]
    notes = [
        _break_even(amount, share, shares[0], worth, contact_cost)
        for amount, share in zip(amounts[1:], shares[1:])
    ]
    payable = np.array([False, True])
    return Premises(belief, People.of(1, 2), ["no", "act"], payable, people, False, False, assumptions, notes)


def _break_even(amount: float, share: float, baseline: float, value: float, contact_cost: float) -> str:
    if value - amount <= baseline * value + contact_cost:
        return f"An offer of {amount:g} cannot pay for itself, even if everyone takes it."
    needed = (baseline * value + contact_cost) / (value - amount)
    return f"An offer of {amount:g} pays for itself if take-up is above {needed:.1%}. You assume {share:.1%}."


def from_fit(
    fit: Fit,
    people: int | TableSource | None,
    values: Values,
    amounts: ArrayLike | None,
    step: float | None,
    payable: Iterable[str | int] | None,
    reading: Reading,
) -> Premises:
    worth, is_listed = Worth.of(values, fit.options), not isinstance(people, int | float | np.number | None)
    if people is None or isinstance(people, int | float | np.number):
        size, rows = fit.people if people is None else whole("people", people), fit.sampled_rows(_SAMPLE)
        sample, personal = fit.past_people(rows), worth.personal(lambda name: fit.value_cells(name, rows))
    else:
        layout = fit.open_list(people, worth.columns.values(), reading)
        menus = fit.read_menus(layout)
        size, rows = menus.people.size, some_rows(menus.people.size, _SAMPLE)
        of_options = {feature: cells[rows] for feature, cells in menus.of_options.items()}
        sample = fit.prepared(Menus(menus.people.take(rows), of_options, menus.rows[rows]).take(slice(None)))
        personal = worth.personal(lambda name: layout.values(name, 0.0, False, True)[rows])
    if not np.ptp(worth.numbers if personal is None else personal, axis=-1).any():
        raise IncentivaError("every option has the same value, so no offer can gain anything: check `values`")
    may_pay = fit.payable(payable)
    if len(untried := np.flatnonzero(may_pay & ~fit.payable())):
        raise IncentivaError(
            f"the fit has no payment on {fit.options[untried[0]]}, so it cannot plan for one"
        )

    belief, covered, notes = _within_the_data(fit, values, amounts, step, personal)
    assumptions = [
        f"People respond as in the fit's {fit.people:,} choices, in its last period. The ranges allow for how "
        "little data that is, and not for a change of season.",
        "Past payments were given at random, or by the fit's features alone.",
        covered,
        *([] if is_listed else ["The people are like those in the fit."]),
        "Each person gets the offer that the fit likes best. A campaign that does not `start` from the fit must "
        "learn first, and earns less.",
    ]
    estimates = fit.estimates()
    remarks = [f"{note[0].upper()}{note[1:].rstrip('.')}." for note in estimates.notes]
    notes, warnings = ([*notes, *remarks], []) if estimates.enough_data else (notes, remarks)
    sample = sample._replace(values=personal)
    return Premises(belief, sample, fit.options, may_pay, size, is_listed, True, assumptions, notes, warnings)


def _within_the_data(
    fit: Fit, values: Values, amounts: ArrayLike | None, step: float | None, personal: Floats | None
) -> tuple[Belief, str, list[str]]:
    """A belief whose payments the data speak of; which those are; and any that were left out."""
    most, tried = largest_payment(fit.choices, fit.cost), np.unique(fit.choices.payments)
    if amounts is None and step is None and 0 < np.count_nonzero(tried) <= _FEW_AMOUNTS:
        amounts = tried[tried <= most]
    belief, notes = fit.belief(values, amounts, step, personal), []
    is_covered = belief.levels <= most * _NEARLY
    if is_covered.sum() < 2:
        raise IncentivaError(
            f"the fit says nothing of payments above {most:g}, and every amount is above that"
        )
    if belief.levels_are_exact and not is_covered.all():
        notes.append(
            f"Left out, since the fit has no payment above {most:g}: {_listed(belief.levels[~is_covered])}."
        )
    belief.levels = belief.levels[is_covered]
    covered = (
        f"The amounts are {_listed(belief.levels[1:])}."
        if belief.levels_are_exact
        else f"Amounts go up to {belief.levels[-1]:g}."
    )
    if not tried.any():
        covered += " None was ever paid: a payment is taken to work like a cut in the price."
    elif belief.levels[1] * _NEARLY < (least := tried[tried > 0][0]) and least > most / _FEW_AMOUNTS:
        notes.append(f"The fit has no payment below {least:g}, so what smaller ones do is the model's guess.")
    return belief, covered, notes


def _listed(amounts: Floats) -> str:
    return ", ".join(f"{amount:g}" for amount in amounts)
