"""How large a payment some past choices can speak of, and a guess at what larger ones do."""

from typing import NamedTuple

import numpy as np

from incentiva.choice.belief import Utility
from incentiva.choice.data import Choices, People
from incentiva.choice.outliers import fences
from incentiva.core.contracts import Floats, Ints

# The flexible curve has few knots, so it goes only a little past what was tried, whatever `max_payment` allows.
_HEADROOM = 1.5
# A row of people who are alike is repeated this often at most: enough not to look like a slip.
_MOST_REPEATS = 30


class Continued(NamedTuple):
    """A utility whose curves go on beyond `ceiling` at the slope of their upper half, where they would be flat."""

    utility: Utility
    ceiling: float

    def effects(self, people: People, parameters: Floats, draws: Ints) -> tuple[Floats, Floats]:
        return self.utility.effects(people, parameters, draws)

    def curves(self, parameters: Floats, payments: Floats) -> Floats:
        slopes = np.diff(self.utility.curves(parameters, self.ceiling * np.array([0.5, 1])))[..., 0]
        excess = np.maximum(payments / self.ceiling - 1, 0)
        return self.utility.curves(parameters, payments) + np.multiply.outer(2 * slopes, excess)

    def feature_weights(self, people: People, parameters: Floats) -> dict[int, Floats]:
        return self.utility.feature_weights(people, parameters)


def largest_payment(choices: Choices, cost: int) -> float:
    """The largest that is not suspect or, where none was made, a high cost."""
    rows, options = np.nonzero(choices.payments)
    if len(rows):
        paid = choices.payments[rows, options].repeat(
            np.ceil(choices.sizes[rows]).clip(max=_MOST_REPEATS).astype(int)
        )
        return min(float(paid.max()), fences(paid)[1])
    if cost < 0:
        return 1.0
    costs = choices.people.by_option(np.array([cost]))[choices.people.available]
    return float(np.quantile(np.abs(costs), 0.9)) or 1.0


def ceiling_of(choices: Choices, cost: int, max_payment: float) -> float:
    largest = largest_payment(choices, cost)
    return max_payment if max_payment <= _HEADROOM * largest else largest
