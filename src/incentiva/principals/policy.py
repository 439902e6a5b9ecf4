"""What policies share."""

import math

from incentiva.compilation import kernel
from incentiva.core.contracts import Floats
from incentiva.primitives.stepwise import Stepwise


class BasePolicy(Stepwise):
    def __init__(self) -> None:
        self.contradictions = 0

    def width(self, menu: Floats) -> float:
        return math.nan


@kernel
def audit_interval(horizon: int, rounds: int) -> int:
    """Rounds between checks for a price that has fallen unnoticed. Their cost and the delay are both o(T)."""
    return int(max(horizon, rounds) ** 0.75) + 20
