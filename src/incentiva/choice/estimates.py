"""What a belief says, with intervals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from incentiva.choice.belief import Belief, Draws
from incentiva.choice.data import People
from incentiva.choice.design import Design
from incentiva.choice.logit import probabilities
from incentiva.choice.offers import best_offers
from incentiva.core.contracts import Floats, Ints

_DRAWS = 600
_CURVE_POINTS = 61
_FEWEST_PEOPLE = 30
_FEWEST_CHOICES = 5


class Interval(NamedTuple):
    """Numbers, or arrays of one shape."""

    estimate: Floats
    low: Floats
    high: Floats

    @staticmethod
    def of(draws: Floats, level: float, estimate: Floats | None = None) -> "Interval":
        low, median, high = np.quantile(draws, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=0)
        middle = median if estimate is None else estimate
        return Interval(middle, np.minimum(low, middle), np.maximum(high, middle))


@dataclass(frozen=True)
class Estimates:
    """
    Attributes:
        people: How many outcomes these rest on.
        notes: Why they cannot be relied on yet. Empty if they can.
        payments: The payments at which `take_up` is given.
        take_up: options × payments: the share who take an option, if it alone is paid and they have it.
        best_offer: The best payment on each option without a budget, averaged over the people who have it.
        money_values: For each feature of the options, the payment that one unit of it is worth. A feature
            of the person has one for each option, against the first. Empty while money has no clear effect.
    """

    people: int
    notes: tuple[str, ...]
    payments: Floats
    take_up: Interval
    best_offer: Interval
    money_values: dict[int, Interval]

    @property
    def enough_data(self) -> bool:
        return not self.notes


def cautions(tallies: Floats, knows_cost: bool) -> list[str]:
    """What the tallies of `Evidence` show to be missing."""
    taken, met, paid, squares, _ = tallies
    notes = []
    if taken.sum() < _FEWEST_PEOPLE:
        return [
            f"too little data: there are {taken.sum():.0f} outcomes, and at least {_FEWEST_PEOPLE} are needed"
        ]
    if taken.sum() - taken.max() < _FEWEST_CHOICES:
        notes.append("nearly everyone chose the same option, so there is little to learn from")
    if not knows_cost and np.all(squares * met - paid**2 <= 1e-9 * squares * met):
        notes.append("the payments never varied, so their effect cannot be told from the data")
    return notes


def money_slopes(design: Design, parameters: Floats, typical_payment: float) -> Floats:
    """The utility of one unit of money: the cost's weight, or else the response's slope to a typical payment."""
    if design.form.cost is not None:
        return -design.feature_weight(design.form.cost, parameters)
    return design.responses(np.array([typical_payment]), parameters)[:, 0] / typical_payment


def take_up(design: Design, people: People, parameters: Floats, payments: Floats) -> Floats:
    """draws × options × payments"""
    boosts = np.exp(design.responses(payments, parameters).clip(-300, 300))
    base, with_option = design.base_terms(people), np.maximum(people.available.sum(axis=0), 1)
    curves = np.empty((len(parameters), design.form.arms, len(payments)))
    for draw, (row, boost) in enumerate(zip(parameters, boosts)):
        shares = probabilities(np.where(people.available, base @ row[: design.base_size], -np.inf))[
            :, :, None
        ]
        curves[draw] = (shares * boost / (1 - shares + shares * boost)).sum(axis=0) / with_option[:, None]
    return curves


def _mean_best_offers(belief: Belief, people: People, draws: Draws, top_levels: Ints) -> Floats:
    count = len(draws.parameters)
    everyone = people.take(np.tile(np.arange(people.size), count))
    tops = np.tile(top_levels, (everyone.size, 1))
    prospects = belief.prospects(everyone, draws, np.arange(count).repeat(people.size), tops)
    payments = best_offers(prospects, belief.levels).payments.reshape(count, people.size, -1)
    return payments.sum(axis=1) / np.maximum(people.available.sum(axis=0), 1)


def estimate(
    belief: Belief,
    people: People,
    tallies: Floats,
    top_levels: Ints,
    level: float,
    payments: Floats | None = None,
) -> Estimates:
    """`people` stand for the population. The draws have a seed of their own, so no offer depends on this."""
    design, form, rng = belief.design, belief.design.form, np.random.default_rng(0)
    if not people.size or (not form.dim and people.available.all()):
        people = design.typical_person()
    draws, centre = belief.draw(rng, _DRAWS), belief.draw(rng, 1, spread=0)
    if payments is None:
        payments = np.r_[0, form.max_payment / 1000, np.linspace(0, form.max_payment, _CURVE_POINTS)[1:]]
    people = people.take(slice(None, None, max(people.size * form.arms // 3000, 1)))
    curves = take_up(design, people, draws.parameters, payments)
    few = people.take(slice(None, None, max(people.size * form.arms // 600, 1)))
    offers = _mean_best_offers(belief, few, draws, top_levels)
    best_offer = Interval.of(offers, level, _mean_best_offers(belief, few, centre, top_levels)[0])

    # The best offer is known only to the nearest level.
    gaps = np.diff(belief.levels, append=belief.levels[-1])
    below, above = (
        gaps[(np.searchsorted(belief.levels, bound) - 1).clip(0)] / 2 * (top_levels > 0)
        for bound in best_offer[1:]
    )
    best_offer = best_offer._replace(
        low=(best_offer.low - below).clip(0), high=(best_offer.high + above).clip(0, belief.levels[-1])
    )

    notes = cautions(tallies, knows_cost=form.cost is not None)
    typical = tallies[2].sum() / tallies[4].sum() if tallies[4].any() else form.max_payment
    slopes, money_values = money_slopes(design, draws.parameters, typical), {}
    # A ratio has no bounded interval while its denominator may be zero.
    if not notes and np.quantile(slopes, 0.005) > 0:
        for feature in range(form.dim):
            if design.personal[feature]:
                weights = np.c_[np.zeros(_DRAWS), design.personal_weights(feature, draws.parameters)]
                money_values[feature] = Interval.of(weights / slopes[:, None], level)
            else:
                money_values[feature] = Interval.of(
                    design.feature_weight(feature, draws.parameters) / slopes, level
                )
    elif not notes and np.quantile(slopes, 0.95) < 0:
        notes.append("take-up falls as the payment rises: check which option the payments are on")
    elif not notes and form.dim:
        notes.append("money has no clear effect yet, so features cannot be valued in it")
    return Estimates(
        int(tallies[0].sum()), tuple(notes), payments, Interval.of(curves, level), best_offer, money_values
    )
