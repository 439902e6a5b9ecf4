"""Intervals that hold however often one looks.

A sum with variance V stays within sqrt((V + ρ) log((V + ρ) / (ρ α²))) of its mean at all times, with chance 1 - α
(Robbins's normal mixture; Waudby-Smith and others, 2021, for an estimated variance). ρ is fixed beforehand.
"""

import math

# The bound is tightest where V / ρ is about this. It widens slowly later and quickly earlier, so it is aimed early.
_BEST_RATIO = 6.6
_AIMED_SHARE, _AIMED_CONTROLS, _AIMED_OFFERS = 0.25, 500, 5_000


def reach_in_errors(offers: float, horizon: float, control_share: float, level: float = 0.9) -> float:
    """How many standard errors the interval reaches to each side, after this many offers: about 2.8 at 90%."""
    aim = min(_AIMED_SHARE * horizon, _AIMED_CONTROLS / control_share if control_share else _AIMED_OFFERS)
    ratio = _BEST_RATIO * max(offers, 1) / aim
    return math.sqrt((1 + 1 / ratio) * math.log((1 + ratio) / (1 - level) ** 2))
