"""Tell an agent's occasional slips from a belief about him that is wrong."""

import math

from incentiva.compilation import Compiled


class Alarm(Compiled):
    """A CUSUM test on contradictions. The more he has been seen to slip, the more it takes to set it off."""

    def __init__(self) -> None:
        self.level = 0.0
        self.rounds = 0
        self.slips = 0
        # Wild replies since the level was last zero. They count as slips unless the alarm goes off.
        self.recent_wild = 0

    def slip_rate(self) -> float:
        return self.slips / (self.rounds + 20)

    def hear_agreement(self, was_a_test: bool) -> None:
        """A reply agreed with the belief. An unpaid choice of a clear favourite is a weaker test of it."""
        self.rounds += 1
        fade = min(0.03 + 2 * self.slip_rate(), 0.5)
        self.level -= fade if was_a_test else fade / 2
        if self.level <= 0:
            self.level, self.slips, self.recent_wild = 0.0, self.slips + self.recent_wild, 0

    def hear_contradiction(self, is_wild: bool) -> bool:
        """Returns whether the belief should now be given up. A wild reply is far from anything believed."""
        self.rounds += 1
        self.level += 0.5 if is_wild else 1.0
        self.recent_wild += is_wild
        threshold = 1.5 + 0.5 * math.log1p(self.slips)
        if self.level < threshold:
            return False
        # It stays nearly set, because one loosening may not be enough.
        self.level, self.recent_wild = threshold - 0.5, 0
        return True
