"""Everything that is believed of a population at one moment."""

from typing import NamedTuple

import numpy as np

from incentiva.choice.data import People
from incentiva.choice.design import Design
from incentiva.choice.offers import Prospects, boosts_of
from incentiva.choice.posterior import Posterior
from incentiva.choice.values import Values
from incentiva.core.contracts import Floats, Ints

_CHUNK = 2_000_000


class Draws(NamedTuple):
    parameters: Floats
    coefficients: Floats  # of the values
    boosts: Floats


class Belief:
    def __init__(self, design: Design, posterior: Posterior, values: Values, levels: Floats) -> None:
        self.design, self.posterior, self.values, self.levels = design, posterior, values, levels
        self._mean = posterior.mean()
        self._value_mean, self._value_root = values.belief()

    def typical_values(self) -> Floats:
        """What each option is worth to her, at its average features."""
        return self.values.of(self.design.typical_person(), self._value_mean)[0]

    def draw(self, rng: np.random.Generator, count: int, spread: float | Floats = 1.0) -> Draws:
        """Draws from the posterior, pulled toward its mean where `spread` is below 1."""
        spread = np.reshape(spread, (-1, 1))
        parameters = self._mean + spread * (self.posterior.draw(rng, count) - self._mean)
        noise = rng.standard_normal((count, len(self._value_mean))) @ self._value_root.T
        return Draws(
            parameters,
            self._value_mean + spread * noise,
            boosts_of(self.design.responses(self.levels, parameters)),
        )

    def prospects(self, people: People, draws: Draws, which: Ints, top_levels: Ints) -> Prospects:
        """Person i as draw `which[i]` sees her."""
        utilities, values = np.empty((2, *people.available.shape))
        size = max(_CHUNK // (self.design.form.arms * self.design.size), 1)
        for first in range(0, people.size, size):
            rows = slice(first, first + size)
            some = people.take(rows)
            utilities[rows] = self.design.utilities(some, draws.parameters[which[rows]])
            values[rows] = self.values.of(some, draws.coefficients[which[rows]])
        return Prospects(utilities, values, draws.boosts, which, top_levels)
