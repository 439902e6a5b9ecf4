"""Tell an agent's occasional slips from a belief about the agent that is wrong."""

import math

from incentiva.compilation import Compiled

# The slip rate counts this many clean rounds in advance, so that one early slip does not look like a habit.
_PRIOR_ROUNDS = 20
# A wild reply is more likely a slip than a change, so it counts for this much of a contradiction.
_WILD_WEIGHT = 0.5
# An agreement in round t takes _FADE / √(t + _FADE_DELAY) off the level: the longer a belief has held, the
# rarer the contradictions that still speak against it.
_FADE = 0.3
_FADE_DELAY = 100
# It also takes off this many times the slip rate, so that slips alone let the level drift down.
_FADE_PER_SLIP_RATE = 2
# One agreement never undoes a whole contradiction.
_MOST_FADE = 0.5
# An unpaid choice of a clear favourite is a weaker test of the belief, and counts for this much of one.
_WEAK_TEST = 0.5
# The threshold is _THRESHOLD + _THRESHOLD_GROWTH·log(1 + slips). One contradiction is never enough, and the
# longest chance run of slips grows as the log of their number.
_THRESHOLD = 1.5
_THRESHOLD_GROWTH = 0.5
# For this many rounds after a change it is 1 + _RECENT_PER_SLIP_RATE·(slip rate), because one loosening may
# not be enough.
_RECENT_ROUNDS = 30
_RECENT_PER_SLIP_RATE = 10


class ChangeDetector(Compiled):
    """A CUSUM test on contradictions. The more slips it has seen, the more it takes to declare a change."""

    def __init__(self) -> None:
        self.level = 0.0
        self.rounds = 0
        self.slips = 0
        self.last_change = -_RECENT_ROUNDS

    def slip_rate(self) -> float:
        return self.slips / (self.rounds + _PRIOR_ROUNDS)

    def hear_agreement(self, was_a_test: bool) -> None:
        """A reply agreed with the belief."""
        self.rounds += 1
        with_time = _FADE / math.sqrt(self.rounds + _FADE_DELAY)
        fade = min(with_time + _FADE_PER_SLIP_RATE * self.slip_rate(), _MOST_FADE)
        self.level = max(self.level - (fade if was_a_test else _WEAK_TEST * fade), 0.0)

    def hear_contradiction(self, is_wild: bool) -> bool:
        """Returns whether the belief should now be given up. A wild reply is far from anything believed."""
        self.rounds += 1
        self.level += _WILD_WEIGHT if is_wild else 1.0
        self.slips += is_wild
        if self.rounds - self.last_change < _RECENT_ROUNDS:
            threshold = 1 + _RECENT_PER_SLIP_RATE * self.slip_rate()
        else:
            threshold = _THRESHOLD + _THRESHOLD_GROWTH * math.log1p(self.slips)
        if self.level < threshold:
            return False
        self.level, self.last_change = 0.0, self.rounds
        return True
