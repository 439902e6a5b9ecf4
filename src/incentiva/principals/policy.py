"""What policies share."""

import math

from incentiva.compilation import Compiled, inline, kernel
from incentiva.core.contracts import Bid, Floats, RewardFeed

# Audits come every T^¾ rounds, so that their cost, T^¼, and the delay in noticing a change are both o(T).
_AUDIT_EXPONENT = 0.75
# In a short game, audits must still leave most rounds alone.
_LEAST_AUDIT_INTERVAL = 20
#: After a contradiction other prices may have moved too, so an audit comes within this many rounds.
PROMPT_AUDIT = 20
# A game that nears or passes its horizon is expected to go on for this share of its length.
_OVERRUN = 0.25


class BasePolicy(Compiled):
    """The defaults of the `Policy` contract."""

    def __init__(self) -> None:
        self.contradictions = 0

    def width(self, menu: Floats) -> float:
        return math.nan

    @inline
    def repeat(self, bid: Bid, feed: RewardFeed, limit: int) -> int:
        return 0


@kernel
def rounds_left(horizon: int, rounds: int) -> float:
    """How many more rounds to plan for, where the horizon is only an expectation."""
    return max(horizon - rounds, _OVERRUN * rounds)


@kernel
def audit_interval(horizon: int, rounds: int) -> int:
    """Rounds between checks for a price that has fallen unnoticed."""
    return int(max(horizon, rounds) ** _AUDIT_EXPONENT) + _LEAST_AUDIT_INTERVAL


@kernel
def next_side_audit(horizon: int, rounds: int) -> int:
    """The round in which the unwanted options are next offered just too little.

    That is free unless a price has fallen, so the gaps double only up to half of `audit_interval`.
    """
    return rounds + 1 + min(rounds, audit_interval(horizon, rounds) // 2)
