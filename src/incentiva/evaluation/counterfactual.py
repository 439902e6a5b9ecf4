"""What a model says that people would have done without the offers that they had."""

from typing import NamedTuple

import numpy as np

from incentiva.choice.belief import Belief
from incentiva.choice.data import People
from incentiva.core.contracts import Floats

_DRAWS, _DRAWS_AT_ONCE = 120, 30
_SCALINGS = 12
_TINY = 1e-12


class Period(NamedTuple):
    """A sample of one period's offers, to prepared people, and how many of all its offers ended in each option."""

    people: People
    payments: Floats
    taken: Floats


class Effects(NamedTuple):
    """Each has a number for each draw from the belief. The first two are totals."""

    actions: Floats
    worth: Floats
    #: Of the money paid: the share that went to people who would have made the same choice without it.
    share_anyway: Floats


def modelled_effects(belief: Belief, periods: list[Period], actions: list[int]) -> Effects:
    """The belief is of the present, so each period's baseline is set to what was seen in it."""
    rng, parts = np.random.default_rng(0), []
    for _ in range(_DRAWS // _DRAWS_AT_ONCE):
        draws, sums = belief.draw(rng, _DRAWS_AT_ONCE), np.zeros((4, _DRAWS_AT_ONCE))
        for people, payments, taken in periods:
            paid, unpaid = (
                belief.take_up(people, each, draws.parameters) for each in (payments, 0 * payments)
            )
            season = _season(paid, taken / taken.sum())
            paid, unpaid = _shifted(paid, season), _shifted(unpaid, season)
            values = belief.values_of(people, draws, np.arange(_DRAWS_AT_ONCE)[:, None])
            figures = (
                (paid - unpaid)[..., actions],
                (paid - unpaid) * values,
                np.minimum(paid, unpaid) * payments,
                paid * payments,
            )
            sums += taken.sum() * np.array([each.sum(axis=2).mean(axis=1) for each in figures])
        parts.append(sums)
    extra, worth, anyway, spend = np.hstack(parts)
    return Effects(extra, worth, anyway / np.maximum(spend, _TINY))


def _shifted(chances: Floats, season: Floats) -> Floats:
    odds = (chances + _TINY * (chances > 0)) * season
    return odds / np.einsum("dnk->dn", odds)[..., None]


def _season(chances: Floats, shares: Floats) -> Floats:
    """For each draw, the factor on each option's odds that makes the average chances equal `shares`."""
    season = np.ones((len(chances), 1, len(shares)))
    for _ in range(_SCALINGS):
        weights = 1 / (chances @ season.transpose(0, 2, 1))
        season = (shares + _TINY) / (weights.transpose(0, 2, 1) @ chances / chances.shape[1] + _TINY)
    return season
