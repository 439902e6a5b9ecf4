"""Weigh a log of targeted offers by their probabilities, so that it reads as an experiment of its true size.

A row counts q(offer | features, period) / p(offer | all that the targeting saw). Any q removes what the fit cannot
see, so q is chosen to keep the weights even. They are then scaled so that Σw = Σw² for each offer. A weighted
likelihood's curvature then matches the variance of its slope, and intervals need no further correction.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from incentiva.core.contracts import Floats, Ints

# With more distinct offers than this, neighbours are weighed together, in so many ranges.
_MOST_OFFERS, _RANGES = 24, 6
# One row stands for at most this share of everyone, or for this many people if that is more.
_LARGEST_SHARE, _LARGEST_FEW = 0.05, 50
# A group's mean log-weight is shrunk as if it had this many more rows at the offer's mean.
_PRIOR_ROWS = 3
_SWEEPS = 3


class OfferGroups(NamedTuple):
    #: Each row's group.
    places: Ints
    #: How many distinct offers each group holds.
    distinct: Ints

    @staticmethod
    def of(payments: Floats) -> "OfferGroups":
        # Unrelated factors give each vector of payments a number of its own, which is quicker to sort.
        keys = payments @ np.random.default_rng(0).uniform(1, 2, payments.shape[1])
        _, firsts, places = np.unique(keys.round(9), return_index=True, return_inverse=True)
        if len(firsts) > _MOST_OFFERS:
            largest = payments.max(axis=1)
            edges = np.r_[0, np.quantile(largest[largest > 0], np.arange(1, _RANGES) / _RANGES)]
            ranges = np.searchsorted(edges, largest) * payments.shape[1] + payments.argmax(axis=1)
            places = np.unique(ranges, return_inverse=True)[1]
        return OfferGroups(places, np.bincount(places[firsts]))

    def sums(self, figures: Floats) -> Floats:
        return np.asarray(np.bincount(self.places, figures), float)


class Reach(NamedTuple):
    """For each group of offers, Σ 1/p over everyone: an estimate of the share of people who could get it."""

    share: Floats
    error: Floats

    @staticmethod
    def of(offers: OfferGroups, inverses: Floats) -> "Reach":
        people = len(inverses) * offers.distinct
        return Reach(offers.sums(inverses) / people, np.sqrt(offers.sums(inverses * (inverses - 1))) / people)


def capped_inverses(probabilities: Floats, offers: OfferGroups) -> Floats:
    most = max(_LARGEST_SHARE * len(probabilities), _LARGEST_FEW) * offers.distinct[offers.places]
    return 1 / np.maximum(probabilities, 1 / most)


def honest_weights(
    inverses: Floats, offers: OfferGroups, chosen: Ints, periods: Ints, modelled: Sequence[Ints] = ()
) -> Floats:
    """`modelled` holds each row's group under each feature that the model allows for by itself."""
    logs = np.log(inverses)
    logs -= (offers.sums(logs) / np.bincount(offers.places))[offers.places]
    cells = [places * len(offers.distinct) + offers.places for places in modelled]
    for cell in cells * _SWEEPS:
        logs -= (np.bincount(cell, logs) / (np.bincount(cell) + _PRIOR_ROWS))[cell]
    weights = np.exp(logs)
    # A period in which offers were spread evenly says more than one in which a few rows carry the weight.
    weights *= _scales(weights, periods)[periods]
    # Heavy rows may also be those whose choices are least usual, which costs more than their weights show.
    options = chosen.max() + 1
    taken = np.bincount(offers.places * options + chosen, weights, len(offers.distinct) * options)
    shares = taken.reshape(-1, options) / offers.sums(weights)[:, None]
    surprises = 1 - 2 * shares[offers.places, chosen] + (shares**2).sum(axis=1)[offers.places]
    scales = np.minimum(_scales(weights, offers.places), _scales(weights, offers.places, surprises + 1e-9))
    return weights * scales[offers.places]


def _scales(weights: Floats, places: Ints, variances: Floats | float = 1.0) -> Floats:
    """Σw / Σw² in each group, which brings its total to Kish's effective size."""
    squares = np.bincount(places, weights**2 * variances)
    return np.bincount(places, weights * variances) / np.maximum(squares, 1e-300)
