"""Make a budget last: weigh money so that what is left is enough for the people who are left."""

import math
from typing import NamedTuple

import numpy as np

from incentiva.choice.offers import Best, Prospects, best_offers, money_weight
from incentiva.core.contracts import Floats, Ints
from incentiva.principals.protocol import Outlook, Standing

PACING_SAMPLE = 400
# What an open offer is expected to cost without a forecast, as a share of the most that it could.
_OPEN_COST = 0.7
# A stream has no batch after which to look again, and money that was reserved may have come free.
_IN_A_STREAM = 2_000
_GOLDEN_SHARE = 0.618034


def spread_evenly(rounds: Ints) -> Floats:
    """Numbers that fall evenly over [0, 1), in any stretch of offers."""
    return rounds.astype(float) * _GOLDEN_SHARE % 1


class Pace(NamedTuple):
    """Most people get the offer for the first weight on money. A share gets the second's, to use what is left."""

    contact_cost: float = 0.0
    weights: tuple[float, float] = (1.0, 1.0)
    generous_share: float = 0.0
    #: The number of offers after which it is worked out again.
    due: int = 0
    #: Whether it is the money set aside for offers that binds, rather than the money that they are expected to cost.
    is_held_by_reserves: bool = False

    @staticmethod
    def of(sample: Prospects, levels: Floats, batch: int, standing: Standing, horizon: int) -> "Pace":
        assert standing.budget is not None
        ahead = max(horizon - standing.made if standing.made < horizon else standing.made / 10, batch)
        outlook = standing.outlook or Outlook(
            _OPEN_COST * standing.reserved, standing.uncommitted, 1.0, is_hard=True
        )
        # The last batches cannot spend what they must hold back, so the earlier ones spend more.
        spenders = max(ahead - batch * (outlook.multiple - 1) / 2, batch)
        allowance = (standing.budget - standing.paid - outlook.open_cost) / spenders
        lasts = math.ceil(ahead / 100)
        pace = Pace(
            standing.contact_cost,
            due=standing.made + (min(lasts, _IN_A_STREAM) if standing.is_stream else lasts),
        )

        def excess(weight: float) -> Floats:
            best = pace._best(sample, levels, weight)
            faces = best.payments.max(axis=1)
            cost, contacts = best.costs.mean(), standing.contact_cost * np.mean(faces > 0)
            reserve = faces.mean() if outlook.is_hard else min(faces.mean(), outlook.multiple * cost)
            return np.array([cost + contacts - allowance, reserve + contacts - outlook.room / batch])

        weights = money_weight(lambda weight: excess(weight).max() > 0)
        if weights[0] == 1:
            return pace
        within, beyond = map(excess, weights)
        shares = np.where(beyond > 0, -within / np.maximum(beyond - within, 1e-300), 1)
        is_held = bool(shares[1] < shares[0] or (allowance <= 0 < standing.budget - standing.paid))
        return pace._replace(
            weights=weights, generous_share=min(float(shares.min()), 1), is_held_by_reserves=is_held
        )

    @property
    def is_rationing(self) -> bool:
        return self.weights[0] > 1

    def are_lucky(self, rounds: Ints) -> np.ndarray:
        """Who is in the generous share."""
        return (
            spread_evenly(rounds) < self.generous_share
            if self.generous_share
            else np.zeros(len(rounds), bool)
        )

    def offers(self, prospects: Prospects, levels: Floats, is_lucky: np.ndarray) -> Floats:
        payments = self._best(prospects, levels, self.weights[0]).payments
        if self.generous_share and len(lucky := np.flatnonzero(is_lucky)):
            payments[lucky] = self._best(prospects.take(lucky), levels, self.weights[1]).payments
        return payments

    def _best(self, prospects: Prospects, levels: Floats, weight: float) -> Best:
        best = best_offers(prospects, levels, weight)
        if self.contact_cost:
            is_not_worth_it = best.gains <= weight * self.contact_cost
            best.payments[is_not_worth_it], best.costs[is_not_worth_it] = 0, 0
        return best
