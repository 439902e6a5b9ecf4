"""MOSS (Audibert and Bubeck)."""

import math

from incentiva.bandits.index import IndexBandit
from incentiva.compilation import inline
from incentiva.core.validation import number, positive, whole


class MOSS(IndexBandit):
    """The index is mean + noise·√(exploration·log⁺(T / (K·n)) / n). The minimax proof uses 4."""

    def __init__(self, arms: int, horizon: int, noise: float = 1.0, exploration: float = 4.0) -> None:
        super().__init__(arms)
        self.fair_share = whole("horizon", horizon) / self.arms
        self.radius = number("noise", noise, low=0) * math.sqrt(positive("exploration", exploration))

    @inline
    def index(self, total: float, count: float) -> float:
        if count >= self.fair_share:
            return total / count
        return (total + self.radius * math.sqrt(count * math.log(self.fair_share / count))) / count
