"""A small chance of each of a few offers, whatever is believed, so that other policies can be evaluated later."""

from typing import NamedTuple

import numpy as np

from incentiva.core.contracts import Floats, Ints
from incentiva.principals.protocol import Standing

#: The most that all of the floor's offers may take together, if you set their chance.
MOST_IN_ALL = 0.5
# With a list of amounts, each gets this chance, up to a total.
_FOR_AN_AMOUNT, _FOR_ALL_AMOUNTS, _MOST_AMOUNTS = 0.005, 0.02, 10
# Otherwise nothing and each quarter of the range do. Offers close to them tell of them too, so less is needed.
_FOR_A_QUARTER, _QUARTERS = 0.001, np.linspace(0, 1, 5)
# An offer that would be made fewer times than this in all could not be evaluated, and would only cost money.
_FEWEST_OF_USE = 10
# What the floor promises, as a share of the money that is left for each person to come.
_MOST_OF_BUDGET = 0.1


class Floor(NamedTuple):
    """Each of `amounts` has this `chance`, on the person's most valuable option, if it could pay off there."""

    amounts: Floats
    chance: float

    @staticmethod
    def of(amounts: Floats | None, most: float, horizon: int, chance: float | None) -> "Floor":
        usual = _FOR_A_QUARTER
        if amounts is None or len(amounts) > _MOST_AMOUNTS:
            amounts = _QUARTERS * most
        else:
            usual = min(_FOR_AN_AMOUNT, _FOR_ALL_AMOUNTS / len(amounts))
        if chance is None:
            chance = usual * (usual * horizon >= _FEWEST_OF_USE)
        return Floor(amounts[: len(amounts) * (chance > 0)], min(chance, MOST_IN_ALL / len(amounts)))

    def within(self, standing: Standing, horizon: int, batch: int) -> "Floor":
        if standing.budget is None or not self.chance:
            return self
        for_each = max(standing.budget - standing.paid, 0) / max(horizon - standing.made, batch)
        promised = self.amounts.sum() + standing.contact_cost * (len(self.amounts) - 1)
        return self._replace(chance=min(self.chance, _MOST_OF_BUDGET * for_each / promised))

    def tickets(self, uniforms: Floats) -> Ints:
        """The place in `amounts` that each number picks, or -1."""
        is_picked = uniforms < self.chance * len(self.amounts)
        places = np.minimum(uniforms / (self.chance or 1), len(self.amounts) - 1)
        return np.where(is_picked, places, -1).astype(np.int64)

    def offers(self, values: Floats, tops: Ints, levels: Floats) -> tuple[Floats, np.ndarray]:
        """people × amounts × options, and which of those offers may be made."""
        everyone, option = np.arange(len(tops)), np.where(tops > 0, values, -np.inf).argmax(axis=1)
        # The model's range can be short of an amount, and rounding must not put one a level down.
        slack = 1e-9 * levels[-1]
        places = np.searchsorted(levels, self.amounts + slack, "right") - 1
        gain = (values[everyone, option] - values.min(axis=1))[:, None]
        may_pay = (places <= tops[everyone, option, None]) & (levels[places] < gain)
        offers = np.zeros((len(tops), len(places), tops.shape[1]))
        offers[everyone, :, option] = levels[places]
        return offers, (places == 0) | (may_pay & (self.amounts <= levels[-1] + slack))
