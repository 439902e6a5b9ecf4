"""The paper's UCB (Algorithm 4)."""

import math

from incentiva.bandits.index import IndexBandit
from incentiva.compilation import inline
from incentiva.core.validation import number, whole


class UCB(IndexBandit):
    """The index is mean + 2·noise·√(log T / n)."""

    def __init__(self, arms: int, horizon: int, noise: float = 1.0) -> None:
        super().__init__(arms)
        self.radius = 2 * number("noise", noise, low=0) * math.sqrt(math.log(whole("horizon", horizon)))

    @inline
    def index(self, total: float, count: float) -> float:
        return (total + self.radius * math.sqrt(count)) * (1 / count)
