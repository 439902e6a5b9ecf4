"""Make a budget last: weigh money so that what is left is enough for the people who are left."""

import math
from typing import NamedTuple

import numpy as np

from incentiva.choice.offers import Prospects, best_offers, money_weight
from incentiva.core.contracts import Floats, Ints
from incentiva.principals.protocol import Standing

PACING_SAMPLE = 400
# What an open offer is expected to cost, as a share of the most that it could.
_OPEN_COST = 0.7
# Multiples of it fall evenly over [0, 1), in any stretch of offers.
_GOLDEN_SHARE = 0.618034


class Pace(NamedTuple):
    """Most people get the offer for the first weight on money. A share gets the second's, to use what is left."""

    weights: tuple[float, float] = (1.0, 1.0)
    generous_share: float = 0.0
    #: The number of offers after which it is worked out again.
    due: int = 0

    @staticmethod
    def of(sample: Prospects, levels: Floats, batch: int, standing: Standing, horizon: int) -> "Pace":
        assert standing.budget is not None
        ahead = max(horizon - standing.made if standing.made < horizon else standing.made / 10, batch)
        allowance = (standing.budget - standing.paid - _OPEN_COST * standing.reserved) / ahead
        promisable = standing.uncommitted / batch

        def excess(weight: float) -> Floats:
            best = best_offers(sample, levels, weight)
            return np.array([best.costs.mean() - allowance, best.payments.max(axis=1).mean() - promisable])

        weights, share = money_weight(lambda weight: excess(weight).max() > 0), 0.0
        if weights[0] > 1:
            within, beyond = map(excess, weights)
            share = float(np.min(-within / np.maximum(beyond - within, 1e-300), where=beyond > 0, initial=1))
        return Pace(weights, share, standing.made + math.ceil(ahead / 100))

    @property
    def is_rationing(self) -> bool:
        return self.weights[0] > 1

    def offers(self, prospects: Prospects, levels: Floats, rounds: Ints) -> Floats:
        payments = best_offers(prospects, levels, self.weights[0]).payments
        if self.generous_share and len(
            lucky := np.flatnonzero(rounds * _GOLDEN_SHARE % 1 < self.generous_share)
        ):
            payments[lucky] = best_offers(prospects.take(lucky), levels, self.weights[1]).payments
        return payments
