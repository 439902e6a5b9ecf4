"""What a belief says, with intervals."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from incentiva.choice.belief import Belief, Draws
from incentiva.choice.data import People
from incentiva.choice.knowledge import Tallies
from incentiva.choice.logit import probabilities
from incentiva.choice.offers import best_offers
from incentiva.core.contracts import Floats, Ints

_DRAWS = 500
# People × options: for the figures at the posterior's mean, and for how they vary from draw to draw.
SAMPLE_CELLS, _VARYING_CELLS = 40_000, 500
# The chance that money has no effect must be below this: a ratio has no bounded interval while it may be zero.
_DOUBT_OF_MONEY = 0.005
_SOME_PEOPLE = 0.03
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
        enough_data: Whether they can be relied on yet.
        notes: Why not, if they cannot; then any suspect cells and useless columns.
        payments: The payments at which `take_up` is given.
        take_up: options × payments: the share who take an option, if it alone is paid and they have it.
        best_offer: The best payment on each option without a budget, averaged over the people who have it.
        money_values: For each feature of the options, the payment that one unit of it is worth. A feature
            of the person has one for each option, against the first or a fit's base. Empty while money has no
            clear effect.
        assumes: What must hold for `best_offer` to be the best.
    """

    people: int
    notes: tuple[str, ...]
    payments: Floats
    take_up: Interval
    best_offer: Interval
    money_values: dict[int, Interval]
    enough_data: bool
    assumes: str = "This assumes that people choose as they did in the outcomes so far."


def cautions(tallies: Tallies, knows_cost: bool) -> list[str]:
    """What the tallies show to be missing."""
    notes = []
    if tallies.people < _FEWEST_PEOPLE:
        return [
            f"too little data: there are {tallies.people} outcomes, and at least {_FEWEST_PEOPLE} are needed"
        ]
    if tallies.people - tallies.taken.max() < _FEWEST_CHOICES:
        notes.append("nearly everyone chose the same option, so there is little to learn from")
    squares = tallies.paid_squares * tallies.met
    if not knows_cost and np.all(squares - tallies.paid_sum**2 <= 1e-9 * squares):
        notes.append("the payments never varied, so their effect cannot be told from the data")
    return notes


def personal_take_up(
    belief: Belief, people: People, parameters: Floats, payments: Floats
) -> Iterator[Floats]:
    """For each draw, people × options × payments: the chance of taking an option if it alone is paid."""
    bases, weights = belief.utility.effects(people, parameters, np.arange(len(parameters))[:, None])
    for base, own, curves in zip(bases, weights, belief.utility.curves(parameters, payments)):
        shares = probabilities(np.where(people.available, base, -np.inf))[:, :, None]
        boosted = shares * np.exp((own @ curves).clip(-300, 300))
        yield boosted / (1 - shares + boosted)


def _best_offers(belief: Belief, people: People, draws: Draws, top_levels: Ints) -> Floats:
    count = len(draws.parameters)
    prospects = belief.prospects(people, draws, np.arange(count)[:, None], top_levels * people.available)
    return best_offers(prospects, belief.levels).payments.reshape(count, people.size, -1)


def _averaged(
    figures: Callable[[People, Draws], Iterable[Floats]], people: People, draws: Draws, centre: Draws
) -> tuple[Floats, Floats]:
    """The mean of people × options × ... figures over those who have each option: at the centre, and in each draw.

    Every draw for everyone would take too long, so a few people show how the draws differ from the centre.
    """

    def mean(some: People, each: Floats) -> Floats:
        return (each.sum(axis=0).T / np.maximum(some.available.sum(axis=0), 1)).T

    few = people.take(slice(None, None, people.available.size // _VARYING_CELLS + 1))
    (everyone,), (those_few,) = figures(people, centre), figures(few, centre)
    middle = mean(people, everyone)
    varied = np.array([mean(few, each) for each in figures(few, draws)]) + middle - mean(few, those_few)
    # These people are themselves only a sample of the population.
    scatter = np.sqrt(mean(people, np.maximum(mean(people, everyone**2) - middle**2, 0)[None]))
    return middle, varied + np.multiply.outer(np.random.default_rng(0).standard_normal(len(varied)), scatter)


def estimate(
    belief: Belief,
    people: People,
    tallies: Tallies,
    top_levels: Ints,
    level: float,
    payments: Floats,
    cost: int,
    base: int = 0,
) -> Estimates:
    """`people` stand for the population. The draws have a seed of their own, so no offer depends on this."""
    if not people.dim and people.values is None and people.available.all():
        people = people.take(slice(1))
    draws, centre = belief.draw(np.random.default_rng(0), _DRAWS), belief.centre()
    _, curves = _averaged(
        lambda some, d: personal_take_up(belief, some, d.parameters, payments), people, draws, centre
    )
    best, offers = _averaged(lambda some, d: _best_offers(belief, some, d, top_levels), people, draws, centre)
    best_offer = Interval.of(offers.clip(0, belief.levels[-1]), level, best)
    if not belief.levels_are_exact:
        # The best offer is known only to the nearest level.
        gaps = np.diff(belief.levels, append=belief.levels[-1])
        below, above = (
            gaps[(np.searchsorted(belief.levels, bound) - 1).clip(0)] / 2 * (top_levels > 0)
            for bound in best_offer[1:]
        )
        low, high = (best_offer.low - below).clip(0), (best_offer.high + above).clip(0, belief.levels[-1])
        best_offer = best_offer._replace(low=low, high=high)

    notes, money_values = cautions(tallies, knows_cost=cost >= 0), {}
    asides = []
    if not notes:
        few = people.take(slice(None, None, people.available.size // (4 * _VARYING_CELLS) + 1))
        weights = belief.utility.feature_weights(few, draws.parameters)
        slopes = -weights[cost] if cost >= 0 else money_slopes(belief, few, draws.parameters, tallies)
        if np.quantile(slopes, _DOUBT_OF_MONEY) > 0:
            weights = {f: each - each[:, [base]] if each.ndim > 1 else each for f, each in weights.items()}
            money_values = {
                feature: Interval.of((each.T / slopes).T, level) for feature, each in weights.items()
            }
        elif _moves_some(belief, few, draws.parameters, tallies):
            asides.append("money moves only some people, so features have no one value in it")
        elif np.quantile(slopes, 0.95) < 0:
            notes.append("take-up falls as the payment rises: check which option the payments are on")
        elif people.dim:
            notes.append("money has no clear effect yet, so features cannot be valued in it")
    take_up = Interval.of(curves.clip(0, 1), level)
    return Estimates(
        tallies.people, (*notes, *asides), payments, take_up, best_offer, money_values, not notes
    )


def _personal_slopes(belief: Belief, people: People, parameters: Floats, tallies: Tallies) -> Floats:
    """draws × people: the utility of one unit of money, up to a typical payment."""
    typical = tallies.paid_sum.sum() / tallies.paid_people.sum()
    _, weights = belief.utility.effects(people, parameters, np.arange(len(parameters))[:, None])
    curves = belief.utility.curves(parameters, np.array([typical]))
    return (np.average(weights, axis=2, weights=tallies.paid_people) @ curves)[..., 0] / typical


def money_slopes(belief: Belief, people: People, parameters: Floats, tallies: Tallies) -> Floats:
    """For each draw, the same for the average person."""
    return _personal_slopes(belief, people, parameters, tallies).mean(axis=1)


def _moves_some(belief: Belief, people: People, parameters: Floats, tallies: Tallies) -> bool:
    if not tallies.paid_people.any():
        return False
    return bool(np.mean(_personal_slopes(belief, people, parameters, tallies).min(axis=0) > 0) > _SOME_PEOPLE)


def curve_payments(ceiling: float) -> Floats:
    """Where to draw take-up: from nothing, through the least payment, to the largest."""
    return np.r_[0, ceiling / 1000, np.linspace(0, ceiling, _CURVE_POINTS)[1:]]
