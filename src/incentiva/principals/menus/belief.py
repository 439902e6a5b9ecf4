"""A normal belief about an agent's preferences, which noisy replies move and none can break."""

import math

import numpy as np

from incentiva.compilation import Compiled, inline
from incentiva.compilation.linalg import add_scaled, apply, cholesky, combine, copy_into, dot, gram
from incentiva.core.contracts import Floats

# A normal error of variance v blurs a choice as a squared temperature of πv/8 does.
_BLUR = math.pi / 8
# A reply that may be a slip widens the belief, by at most this share of the variance.
_MOST_WIDENING = 1.0
# The log of the temperature climbs the likelihood in steps that halve after a few upsets, down to a floor.
_FIRST_STEP, _SETTLING_UPSETS, _LAST_STEP = 0.5, 5, 0.03
# One reply raises it by at most this.
_LONGEST_STEP = 0.7
# In temperatures. So little doubt adds next to nothing to a margin.
_LEAST_DOUBT = 0.15
# Log-odds beyond this would overflow.
_LONGEST_ODDS = 300.0
# Added to each variance as a share of itself, so that the covariance can always be factored.
_JITTER = 1e-9


class Belief(Compiled):
    """Preferences have mean `centre` and covariance frame @ frame.T, and choices are logit at `temperature`.

    Each comparison of two options is absorbed by matching moments (assumed-density filtering).
    """

    def __init__(self, centre: Floats, frame: Floats) -> None:
        self.centre, self.frame = centre.copy(), frame.copy()
        self.temperature = 0.0
        #: The comparisons that noise has decided, since the temperature was last in doubt.
        self.upsets = 0.0
        #: How far each feature has been seen to differ within a menu. They are the units of `widen`.
        self.ranges = np.zeros(len(centre))

    def adopt(self, centre: Floats, frame: Floats) -> None:
        copy_into(self.centre, centre)
        copy_into(self.frame.ravel(), frame.ravel())

    @inline
    def deviation(self, one: Floats, other: Floats) -> float:
        """The standard deviation of how much the agent prefers one action to the other."""
        variance = 0.0
        for axis in range(len(one)):
            along = 0.0
            for feature in range(len(one)):
                along += (one[feature] - other[feature]) * self.frame[feature, axis]
            variance += along * along
        return math.sqrt(variance)

    @inline
    def spread(self) -> float:
        """√trace(covariance), which is at least the standard deviation along any unit direction."""
        variance = 0.0
        for feature in range(len(self.frame)):
            variance += dot(self.frame[feature], self.frame[feature])
        return math.sqrt(variance)

    @inline
    def blur(self, deviation: float) -> float:
        """The temperature that a choice seems to have, when the belief's own doubt is counted in."""
        return math.sqrt(self.temperature**2 + _BLUR * deviation**2)

    def compare(self, direction: Floats, paid: float, slip: float) -> None:
        """Learn that an action beat another. Its features were `direction` more, and its payment `paid` more.

        `slip` is the chance that either would be taken at random.
        """
        image = combine(direction, self.frame)
        variance = dot(image, image)
        blur = self.blur(math.sqrt(variance))
        lead = (dot(self.centre, direction) + paid) / blur
        chance = 1 / (1 + math.exp(min(-lead, _LONGEST_ODDS)))
        meant = (1 - 2 * slip) * chance / ((1 - 2 * slip) * chance + slip)
        # The log-likelihood's first two derivatives in `lead`.
        slope = meant * (1 - chance)
        bend = slope * (slope + 2 * chance - 1)
        if variance > 0:
            self._move(image, slope / blur, 1 - max(bend * variance / blur**2, -_MOST_WIDENING))
        step = max(_FIRST_STEP / (1 + self.upsets / _SETTLING_UPSETS), _LAST_STEP)
        self.temperature *= math.exp(min(-step * slope * lead, _LONGEST_STEP))
        if lead < 0:
            self.upsets += meant * (self.temperature / blur) ** 2

    def restrain(self, direction: Floats, limit: float) -> None:
        """Learn that `direction` is worth about 0, give or take `limit`."""
        image = combine(direction, self.frame)
        total = dot(image, image) + limit**2
        self._move(image, -dot(self.centre, direction) / total, limit**2 / total)

    def _move(self, image: Floats, pull: float, kept: float) -> None:
        """Along the direction whose `image` is given, shift the mean and keep this share of the variance."""
        gain, stretch = apply(self.frame, image), (math.sqrt(kept) - 1) / dot(image, image)
        add_scaled(self.centre, pull, gain)
        for feature in range(len(gain)):
            add_scaled(self.frame[feature], stretch * gain[feature], image)

    @inline
    def doubt_temperature(self, guess: float) -> None:
        """Learn the temperature anew, starting from `guess`."""
        self.temperature, self.upsets = guess, 0.0

    def keep_open(self, menu: Floats, direction: Floats, deviation: float) -> None:
        """Stay unsure by a share of the temperature, so as to follow an agent who drifts."""
        least, squares = _LEAST_DOUBT * self.temperature, 0.0
        for feature in range(len(direction)):
            squares += (direction[feature] / self.ranges[feature]) ** 2 if self.ranges[feature] else 0.0
        if deviation < least * math.sqrt(squares):
            self.widen(menu, least)

    def widen(self, menu: Floats, amount: float) -> None:
        """Allow that each feature, over its range, may be worth about `amount` more or less."""
        covariance = gram(self.frame)
        for feature in range(len(covariance)):
            for option in range(len(menu)):
                self.ranges[feature] = max(
                    self.ranges[feature], abs(menu[option, feature] - menu[0, feature])
                )
            covariance[feature, feature] *= 1 + _JITTER
            if self.ranges[feature] > 0:
                covariance[feature, feature] += (amount / self.ranges[feature]) ** 2
        if cholesky(covariance):
            copy_into(self.frame.ravel(), covariance.ravel())
