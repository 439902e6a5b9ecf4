"""Tell an agent's occasional slips from a belief about him that is wrong."""

import math

from incentiva.compilation import Compiled

# For this many rounds after an alarm the next comes easily, because one loosening may not be enough.
_ON_EDGE = 30


class ChangeDetector(Compiled):
    """A CUSUM test on contradictions. The more he has been seen to slip, the more it takes to set it off."""

    def __init__(self) -> None:
        self.level = 0.0
        self.rounds = 0
        self.slips = 0
        self.last_alarm = -_ON_EDGE

    def slip_rate(self) -> float:
        return self.slips / (self.rounds + 20)

    def hear_agreement(self, was_a_test: bool) -> None:
        """A reply agreed with the belief. An unpaid choice of a clear favourite is a weaker test of it."""
        self.rounds += 1
        fade = min(0.3 / math.sqrt(self.rounds + 100) + 2 * self.slip_rate(), 0.5)
        self.level = max(self.level - (fade if was_a_test else fade / 2), 0.0)

    def hear_contradiction(self, is_wild: bool) -> bool:
        """Returns whether the belief should now be given up. A wild reply is far from anything believed."""
        self.rounds += 1
        self.level += 0.5 if is_wild else 1.0
        self.slips += is_wild
        on_edge = self.rounds - self.last_alarm < _ON_EDGE
        if self.level < (1 + 10 * self.slip_rate() if on_edge else 1.5 + 0.5 * math.log1p(self.slips)):
            return False
        self.level, self.last_alarm = 0.0, self.rounds
        return True
