"""A model's terms as matrices, and the two likelihoods that are fitted on them. Arrays are options × rows."""

from typing import NamedTuple, Protocol

import numpy as np

from incentiva.choice.encoding import Table
from incentiva.choice.logit import Quadratic
from incentiva.core.contracts import Floats, Ints

# Sums are taken in single precision. This share of the diagonal outweighs their rounding errors.
_JITTER = 3e-6
# The same where two such sums are subtracted.
_CANCELLING_JITTER = 3e-5


class Matrices(NamedTuple):
    """For each option, the parameters that its utility depends on, and their terms: parameters × rows."""

    size: int
    places: list[Ints]
    terms: list[Table]

    def utilities(self, parameters: Floats) -> Floats:
        single = parameters.astype(np.float32)
        return np.array(
            [single[places] @ terms for places, terms in zip(self.places, self.terms)], np.float64
        )

    def gradient(self, residuals: Floats) -> Floats:
        gradient = np.zeros(self.size)
        for places, terms, row in zip(self.places, self.terms, residuals.astype(np.float32)):
            gradient[places] += terms @ row
        return gradient

    def squares(self, weights: Floats) -> Floats:
        """Σ weight·term·termᵀ over options and rows."""
        total = np.zeros((self.size, self.size))
        for places, terms, row in zip(self.places, self.terms, np.sqrt(weights).astype(np.float32)):
            scaled = terms * row
            total[(slice(None),) if len(places) == self.size else np.ix_(places, places)] += scaled @ scaled.T
        return total + np.diag(_JITTER * total.diagonal())

    def differenced(self) -> "Matrices":
        """Of two options only the difference matters, which halves the work."""
        if len(self.terms) != 2:
            return self
        difference = np.zeros((self.size, self.terms[0].shape[1]), np.float32)
        difference[self.places[1]] = self.terms[1]
        difference[self.places[0]] -= self.terms[0]
        return Matrices(
            self.size, [self.places[0][:0], np.arange(self.size)], [self.terms[0][:0], difference]
        )


class Likelihood(Protocol):
    def height(self, utilities: Floats) -> float:
        """The log-likelihood."""

    def pull(self, utilities: Floats) -> tuple[Floats, Floats]:
        """Its first derivative in each utility, and minus its second."""

    def information(self, matrices: Matrices, utilities: Floats) -> Floats: ...


class Multinomial:
    def __init__(self, counts: Floats, available: np.ndarray) -> None:
        self.counts, self.people = np.ascontiguousarray(counts.T), counts.sum(axis=1)
        self._barred = np.where(available.T, 0.0, -1e30)

    def _log_shares(self, utilities: Floats) -> Floats:
        shifted = utilities + self._barred
        shifted -= shifted.max(axis=0)
        return shifted - np.log(np.exp(shifted).sum(axis=0))

    def shares(self, utilities: Floats) -> Floats:
        return np.exp(self._log_shares(utilities))

    def height(self, utilities: Floats) -> float:
        return float(np.vdot(self.counts, self._log_shares(utilities)))

    def pull(self, utilities: Floats) -> tuple[Floats, Floats]:
        shares = self.shares(utilities)
        return self.counts - self.people * shares, self.people * shares * (1 - shares)

    def information(self, matrices: Matrices, utilities: Floats) -> Floats:
        shares = self.shares(utilities)
        if not len(matrices.places[0]):
            return matrices.squares(self.people * shares * (1 - shares))
        means = np.zeros((matrices.size, len(self.people)), np.float32)
        for places, terms, row in zip(matrices.places, matrices.terms, shares * np.sqrt(self.people)):
            means[places] += terms * row.astype(np.float32)
        squares = matrices.squares(self.people * shares)
        return squares - means @ means.T + np.diag(_CANCELLING_JITTER * squares.diagonal())


class Normal(NamedTuple):
    """`precisions` is 0 for the options that were not chosen."""

    targets: Floats
    precisions: Floats

    def height(self, utilities: Floats) -> float:
        return -0.5 * float(np.vdot(self.precisions, (self.targets - utilities) ** 2))

    def pull(self, utilities: Floats) -> tuple[Floats, Floats]:
        return self.precisions * (self.targets - utilities), self.precisions

    def information(self, matrices: Matrices, utilities: Floats) -> Floats:
        return matrices.squares(self.precisions)


def expansion(matrices: Matrices, likelihood: Likelihood, parameters: Floats, utilities: Floats) -> Quadratic:
    """Of the log-likelihood, to second order, at `parameters`, which give `utilities`."""
    information = likelihood.information(matrices, utilities)
    return Quadratic(information, matrices.gradient(likelihood.pull(utilities)[0]) + information @ parameters)
