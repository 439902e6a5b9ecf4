"""The defaults of the `Policy` contract."""

import math

from incentiva.contracts import Floats
from incentiva.stepwise import Stepwise


class BasePolicy(Stepwise):
    def __init__(self) -> None:
        self.contradictions = 0

    def width(self, menu: Floats) -> float:
        return math.nan
