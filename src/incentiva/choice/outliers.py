"""Tell a bad cell from a heavy tail."""

import math
import re

import numpy as np

from incentiva.core.contracts import Floats

_FEWEST_VALUES = 20
# A suspect lies at least this many times as far from the median as the next value does.
_LEAST_GAP = 4.0
# In a tail with index ξ, the top value is e^(5ξ) times the next once in about 150 samples.
_GAP_PER_TAIL_INDEX = 5.0
# Exports write 999 or -9999 for "unknown", often in many rows. Those need less of a gap.
_PLACEHOLDER = re.compile(r"9{3,}(\.9*)?")
_PLACEHOLDER_GAP, _MOST_PLACEHOLDERS = 2.0, 0.2


def fences(
    values: Floats, most: int = 2, least_reach: float = 0.0, placeholders: bool = True
) -> tuple[float, float]:
    """The lowest and highest values that are not suspect. NaN is ignored.

    Args:
        most: More far values than this are taken to be real.
        least_reach: A distance from the median that is known to be ordinary.
        placeholders: Whether 999 and the like are suspect however often they occur. As an amount, 999 may be real.
    """
    ordered = np.sort(values[~np.isnan(values)])
    if len(ordered) < _FEWEST_VALUES:
        return -math.inf, math.inf
    middle = len(ordered) // 2
    low, high = (
        side[_suspects(side, float(ordered[middle]), most, least_reach, placeholders)]
        for side in (ordered, ordered[::-1])
    )
    return float(low), float(high)


def _suspects(side: Floats, median: float, most: int, least_reach: float, placeholders: bool) -> int:
    """How many of the first values are suspect. They run from one extreme toward the other."""
    distances = np.abs(side[: len(side) // 2] - median)
    # Where nearly all values are equal, their own size is the only scale.
    floor = max(least_reach, abs(median) if distances[len(distances) // 5] == 0 else 0.0)
    reach = np.maximum(distances, floor)
    first, repeats = 0, int(np.sum(side == side[0]))
    is_placeholder = _PLACEHOLDER.fullmatch(f"{abs(side[0]):.15g}") and repeats <= _MOST_PLACEHOLDERS * len(
        side
    )
    if placeholders and is_placeholder and distances[0] > _PLACEHOLDER_GAP * reach[repeats] > 0:
        first = repeats
    tail = reach[first + most : first + most + max(len(side) // 20, 5)]
    tail = tail[tail > 0]
    if not len(tail):
        return first
    gap = max(_LEAST_GAP, math.exp(min(_GAP_PER_TAIL_INDEX * np.log(tail / tail[-1]).mean(), 50)))
    far = np.flatnonzero(distances[first : first + most] > gap * reach[first + 1 : first + most + 1])
    return first + (int(far[-1]) + 1 if len(far) else 0)
