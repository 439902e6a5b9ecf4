"""How many people a campaign's own test needs, to show that its offers cause extra actions."""

import bisect
import math
from statistics import NormalDist
from typing import NamedTuple

from incentiva.evaluation.sequences import reach_in_errors

#: A test that needs more people than this cannot be run.
MOST_PEOPLE = 10**9
# With fewer in either group, the campaign gives no verdict.
_FEWEST_IN_A_GROUP = 30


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

    def error(self, people: int) -> float:
        """The standard error of the difference between the two groups' take-up."""
        offered, share = min(max(self.baseline + self.effect, 0), 1), self.control_share
        variance = offered * (1 - offered) / (1 - share) + self.baseline * (1 - self.baseline) / share
        design_effect = 1 + (self.offers_each - 1) * self.correlation
        return math.sqrt(variance * design_effect / (people * self.offers_each))

    def power(self, people: int) -> float:
        """The chance that the interval of extra actions lies above zero once all offers have their outcomes."""
        if people * min(self.control_share, 1 - self.control_share) < _FEWEST_IN_A_GROUP or self.effect <= 0:
            return 0.0
        offers = people * self.offers_each
        reach = reach_in_errors(offers, offers, self.control_share, self.level)
        return NormalDist().cdf(self.effect / max(self.error(people), 1e-300) - reach)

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
