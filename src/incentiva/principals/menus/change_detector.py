"""Tell an agent's occasional slips from a belief about the agent that is wrong."""

import math

from incentiva.compilation import Compiled

# The slip rate counts this many clean options in advance, so that one early slip does not look like a habit.
_PRIOR_OPTIONS = 20
# Each slip makes the earlier evidence count for this much less, and each option for this much.
_FORGETTING_A_SLIP, _FORGETTING = 0.02, 1e-3
# In standard errors. Slips that are not allowed for pass for noise, and raise every offer.
_CAUTION = 1.5
# An agent is taken to choose at random in at most this share of rounds.
_MOST_SLIPS = 0.4
# However well the belief has held, this share of replies may surprise.
_LEAST_SURPRISES = 0.002
# The test is against a wrong belief that surprises in the share _WRONG·√(usual share) of rounds. So it is
# patient with an agent who never slips, and quick to forget with one who often does.
_WRONG = 1.3


class ChangeDetector(Compiled):
    """A CUSUM test of whether surprises come more often than slips explain."""

    def __init__(self) -> None:
        self.level = 0.0
        self.slips = self.chances = 0.0
        # Those two counts when the level was last zero. The surprises since then may be no slips.
        self.calm_slips = self.calm_chances = 0.0
        #: The least by which a surprise since the level was last zero has gone against the belief.
        self.least_error = math.inf

    def slip_chance(self, options: int) -> float:
        """The chance that any one option is taken at random."""
        slips = self.slips + _CAUTION * math.sqrt(self.slips)
        return min(slips / (self.chances + _PRIOR_OPTIONS), _MOST_SLIPS / options)

    def assume_no_slips(self, rounds: int, options: int) -> None:
        """Start again as if so many rounds had gone by without one."""
        self.slips = self.calm_slips = 0.0
        self.chances = self.calm_chances = min(rounds, 1 / _FORGETTING) * (options - 1)

    def count_slips(self, hopeless: int, took_one: bool) -> None:
        """Only options that nothing but a slip would get chosen say how often the agent slips."""
        if hopeless:
            kept = 1 - (_FORGETTING_A_SLIP if took_one else _FORGETTING)
            self.slips = kept * self.slips + took_one
            self.chances = kept * self.chances + hopeless

    def hear(self, error: float, expected: float, rounds: int) -> float:
        """Hear of a surprise of size `error`, or of none if that is 0. `expected` was the chance of one.

        Returns how wrong the belief is at least, if it should now be given up, and 0 otherwise.
        """
        usual = min(expected + _LEAST_SURPRISES, _MOST_SLIPS)
        wrong = _WRONG * math.sqrt(usual)
        if error > 0:
            self.level += math.log(wrong / usual)
            self.least_error = min(self.least_error, error)
        elif self.level > 0:
            self.level += math.log((1 - wrong) / (1 - usual))
        # False alarms then come about as rarely as the game has been long.
        found = self.least_error if error > 0 and self.level > math.log(1 + rounds) else 0.0
        if found:
            self.slips, self.chances = self.calm_slips, self.calm_chances
        if found or self.level <= 0:
            self.calm_slips, self.calm_chances = self.slips, self.chances
            self.level, self.least_error = 0.0, math.inf
        return found
