"""What a model expects of one person, and which of that person's features it rests on."""

from typing import NamedTuple

import numpy as np

from incentiva.choice.belief import Belief, Draws
from incentiva.choice.data import People
from incentiva.choice.estimates import Interval
from incentiva.core.contracts import Floats, Ints

_DRAWS, _DRAWS_OF_FEATURES = 1_000, 200
# People × options, among whom a feature's other values are found.
OTHERS_CELLS = 400
_MOST_FEATURES = 8
# A feature that moves take-up by less than half a point is not worth a reader's time.
_LEAST_EFFECT = 0.005


class Expectation(NamedTuple):
    """For each of some offers. Profit is the value of the choice, less the payment and the cost of contact."""

    #: offers × options
    take_up: Interval
    profit: Interval
    #: Against no offer.
    extra_profit: Interval


class Influence(NamedTuple):
    """The person, against the same person with this one feature taken from other people."""

    feature: int
    #: On the chance of taking the option with no offer.
    on_take_up: Interval
    #: On how much the offer raises that chance.
    on_response: Interval


def expect(belief: Belief, person: People, offers: Floats, contact_cost: float, level: float) -> Expectation:
    """`offers` is offers × options."""
    draws = belief.draw(np.random.default_rng(0), _DRAWS)
    offers = np.vstack([np.zeros(offers.shape[1]), offers])
    copies = person.take(np.zeros(len(offers), np.int64))
    chances = belief.take_up(copies, offers, draws.parameters)
    values = belief.values_of(copies, draws, np.arange(_DRAWS)[:, None])
    profits = (chances * (values - offers)).sum(axis=2) - contact_cost * offers.any(axis=1)
    figures = chances[:, 1:], profits[:, 1:], profits[:, 1:] - profits[:, :1]
    return Expectation(*(Interval.of(each, level, each.mean(axis=0)) for each in figures))


def influences(
    belief: Belief, person: People, others: People, option: int, offer: Floats, level: float
) -> list[Influence]:
    """Of the features that clearly matter, the strongest first."""
    if not (person.dim and others.size):
        return []
    pool, rng = People.gathered([person, others]), np.random.default_rng(0)

    def effects(feature: int, draws: Draws) -> Floats:
        """draws × others × the two effects"""
        people = _varied(pool, feature)
        without, with_offer = (
            belief.take_up(people, np.broadcast_to(paid, people.available.shape), draws.parameters)[
                ..., option
            ]
            for paid in (0.0, offer)
        )
        figures = np.stack([without, with_offer - without], axis=-1)
        return figures[:, :1] - figures[:, 1:]

    centre, draws = belief.centre(), belief.draw(rng, _DRAWS_OF_FEATURES)
    sizes = np.array([np.abs(effects(each, centre).mean(axis=1)).max() for each in range(person.dim)])
    found = []
    for feature in np.argsort(-sizes)[: min(_MOST_FEATURES, np.sum(sizes >= _LEAST_EFFECT))].tolist():
        each = effects(feature, draws)
        # The others are only a sample, so each draw weighs them anew.
        means = np.einsum("dn,dne->de", rng.dirichlet(np.ones(others.size), len(each)), each)
        both = [Interval.of(effect, level, effect.mean()) for effect in means.T]
        if any(map(direction, both)):
            found.append(Influence(feature, *both))
    return found


def direction(effect: Interval) -> int:
    """1 or -1 for an effect that is clear and not tiny, and else 0."""
    return (int(effect.low > 0) - int(effect.high < 0)) * int(abs(effect.estimate) >= _LEAST_EFFECT)


def _varied(pool: People, feature: int) -> People:
    """The first of the pool, again and again, with this feature from each of the pool in turn."""
    first: Ints = np.zeros(pool.size, np.int64)
    people = pool.take(first)
    if pool.features.shape[2]:
        is_shared = pool.available & people.available
        people.features[..., feature][is_shared] = pool.features[..., feature][is_shared]
    columns = (pool.columns[place] if place == feature else own for place, own in enumerate(people.columns))
    return people._replace(columns=tuple(columns))
