"""How large a payment some past choices can speak of."""

import numpy as np

from incentiva.choice.data import Choices
from incentiva.choice.outliers import fences

# The flexible curve has few knots, so it goes only a little past what was tried, whatever `max_payment` allows.
_HEADROOM = 1.5
# A row of people who are alike is repeated this often at most: enough not to look like a slip.
_MOST_REPEATS = 30


def largest_payment(choices: Choices, cost: int) -> float:
    """The largest that is not suspect or, where none was made, a high cost."""
    rows, options = np.nonzero(choices.payments)
    if len(rows):
        paid = choices.payments[rows, options].repeat(
            np.minimum(choices.sizes[rows], _MOST_REPEATS).astype(int)
        )
        return min(float(paid.max()), fences(paid)[1])
    if cost < 0:
        return 1.0
    costs = choices.people.by_option(np.array([cost]))[choices.people.available]
    return float(np.quantile(np.abs(costs), 0.9)) or 1.0


def ceiling_of(choices: Choices, cost: int, max_payment: float) -> float:
    largest = largest_payment(choices, cost)
    return max_payment if max_payment <= _HEADROOM * largest else largest
