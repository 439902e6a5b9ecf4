"""How many people a campaign's own test needs, to show that its offers cause extra actions."""

import bisect
import math
from statistics import NormalDist
from typing import NamedTuple

from incentiva.evaluation.experiment import FEWEST_PEOPLE
from incentiva.evaluation.sequences import reach_in_errors

#: A test that needs more people than this cannot be run.
MOST_PEOPLE = 10**9


class Trial(NamedTuple):
    """People who get offers, against controls who never do.

    Attributes:
        baseline: The controls' chance of acting, each time.
        effect: How much higher it is for the others.
        correlation: Between two outcomes of one person. At 1, a second offer shows nothing that the first did not.
    """

    baseline: float
    effect: float
    control_share: float
    offers_each: int = 1
    correlation: float = 0.0
    level: float = 0.9

    def power(self, people: int) -> float:
        """The chance that the interval of extra actions lies above zero once all offers have their outcomes."""
        share, offers = self.control_share, people * self.offers_each
        if people * min(share, 1 - share) < FEWEST_PEOPLE or self.effect <= 0:
            return 0.0
        of_controls, of_others = (p * (1 - p) for p in (self.baseline, min(self.baseline + self.effect, 1)))
        design_effect = 1 + (self.offers_each - 1) * self.correlation
        # Near no effect, the interval takes the controls to vary at least as much as the others do.
        error, cautious_error = (
            math.sqrt((of_others / (1 - share) + variance / share) * design_effect / offers)
            for variance in (of_controls, max(of_controls, of_others))
        )
        threshold = reach_in_errors(offers, offers, share, self.level) * cautious_error
        return NormalDist().cdf((self.effect - threshold) / max(error, 1e-300))

    def people_needed(self, power: float) -> int | None:
        needed = bisect.bisect_left(range(MOST_PEOPLE), power, key=self.power)
        return needed if needed < MOST_PEOPLE else None

    def least_effect(self, people: int, power: float) -> float | None:
        """The least rise in take-up that these people would show, to a ten-thousandth of a point."""
        effects = range(int((1 - self.baseline) * 1e6) + 1)
        least = bisect.bisect_left(
            effects, power, key=lambda each: self._replace(effect=each / 1e6).power(people)
        )
        return least / 1e6 if least < len(effects) else None
