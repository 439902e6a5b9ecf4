"""The test E_t of equation (14), and the widest pair of equation (28)."""

import math

import numpy as np

from incentiva.compilation import kernel
from incentiva.compilation.linalg import column_norms, largest, multiply, transposed
from incentiva.core.contracts import Floats
from incentiva.geometry.ellipsoid import OuterEllipsoid

# In a menu of thousands, the widest of this many pairs is as good a question as the widest of all.
_ENOUGH_PAIRS = 500_000


@kernel
def widest_pair(ellipsoid: OuterEllipsoid, menu: Floats, tolerance: float) -> tuple[int, int]:
    """Of the pairs whose difference has a width of `tolerance` or more, the widest per unit of length.

    Returns (-1, -1) if there is none. Measured from the menu's middle, a pair is no wider than its two
    actions together, which rules out all pairs or nearly all once the set is small.
    """
    half = tolerance / 2
    columns = _centred_columns(menu)
    if 2 * ellipsoid.reach * largest(column_norms(columns)) < half:
        return -1, -1
    images = multiply(ellipsoid.axes, columns)
    spans = column_norms(images)
    widest_span = largest(spans)
    suspects, count = np.empty(len(menu), np.int64), 0
    for option in range(len(menu)):
        if spans[option] + widest_span >= half:
            suspects[count] = option
            count += 1

    first, second, best, compared = -1, -1, 0.0, 0
    for rank in range(count):
        one = suspects[rank]
        if spans[one] < half / 2:
            continue  # A wide pair has an action with at least half its width.
        if first >= 0 and compared > _ENOUGH_PAIRS:
            break
        for other in suspects[:count]:
            if spans[one] + spans[other] >= half and (spans[other], other) < (spans[one], one):
                compared += 1
                width, length = 0.0, 0.0
                for feature in range(len(columns)):
                    width += (images[feature, one] - images[feature, other]) ** 2
                    length += (menu[one, feature] - menu[other, feature]) ** 2
                if math.sqrt(width) >= half and width > best * length and length > 0:
                    first, second, best = one, other, width / length
    return first, second


@kernel
def menu_width(ellipsoid: OuterEllipsoid, menu: Floats) -> float:
    """A certified bound on the uncertainty of any price on a menu.

    It is twice the sum of the two largest ‖axes @ (a - ā)‖, where ā is the mean of the actions a.
    """
    first = second = 0.0
    for span in column_norms(multiply(ellipsoid.axes, _centred_columns(menu))):
        first, second = max(first, span), max(second, min(first, span))
    return 2 * (first + second)


@kernel
def _centred_columns(menu: Floats) -> Floats:
    columns = transposed(menu)
    for feature in range(len(columns)):
        total = 0.0
        for option in range(len(menu)):
            total += columns[feature, option]
        for option in range(len(menu)):
            columns[feature, option] -= total / len(menu)
    return columns
