"""The utility of an option to a person:

    base(person, option, period) + response(payment) + gain(person, option) · shape(payment)

`response` is the average person's. `shape` is that same curve at a standard height, so the model is bilinear.
It is fitted, and drawn from, as a linear one around the last estimate.
"""

from typing import NamedTuple

import numpy as np

from incentiva.choice.data import People
from incentiva.choice.regression import Matrices
from incentiva.choice.response import KNOTS, basis, heights_at
from incentiva.choice.terms import EVERY_OPTION, Encoded, Layout, Role, Vocabulary, personal_gains
from incentiva.core.contracts import Floats, Ints

# A weaker average response than this says little about the shape, which then mostly stays as it was.
_LEAST_HEIGHT = 0.3
_MOST_PAYMENTS = 0.96


class Shape(NamedTuple):
    """The response at a standard height, at each knot. Knots are shares of `ceiling`."""

    ceiling: float
    heights: Floats
    #: How much each knot is used. Under these weights the shape's mean square is 1.
    usage: Floats

    @staticmethod
    def of(ceiling: float, heights: Floats, usage: Floats) -> "Shape":
        rising = np.maximum.accumulate(heights.clip(0)) + 1e-3 * np.sqrt(KNOTS)
        return Shape(ceiling, rising / np.sqrt(usage @ rising**2), usage)

    @property
    def gauge(self) -> Floats:
        """gauge · response is how many shapes high a response is."""
        return self.usage * self.heights

    @property
    def reach(self) -> float:
        """The share of the ceiling below which nearly all payments lie."""
        return max(float(np.interp(_MOST_PAYMENTS, self.usage.cumsum(), KNOTS)), KNOTS[3])

    def modulators(self, payments: Floats) -> Floats:
        """What each role after the base is multiplied by."""
        shape = heights_at(self.heights[None], payments / self.ceiling)[0]
        angles = np.pi * np.minimum(payments / (self.ceiling * self.reach), 1)
        return np.array([shape, (payments > 0) - shape, np.sin(angles), np.sin(2 * angles)])


class Model(NamedTuple):
    vocabulary: Vocabulary
    layout: Layout
    periods: int
    shape: Shape
    #: The parameters around which the model is linear, and the typical size of a person's whole gain under them.
    anchor: Floats
    typical_gain: float = 1.0

    def encoded(self, people: People, periods: Ints | None = None, persistence: float = 1.0) -> Encoded:
        return Encoded(self.vocabulary, people, self.periods, periods, persistence)

    def anchored(self, encoded: Encoded, parameters: Floats) -> "Model":
        model = self._replace(anchor=parameters, typical_gain=1.0)
        gains = model._multipliers(model._gains_of_anchor(encoded))
        return model._replace(typical_gain=max(float(np.sqrt(np.mean(gains**2))), _LEAST_HEIGHT))

    def reshaped(self, parameters: Floats, usage: Floats) -> Shape:
        """The shape that these parameters point to."""
        response = parameters[self.layout.response]
        departure = response - (self.shape.gauge @ response) * self.shape.heights
        return Shape.of(self.shape.ceiling, self.typical_gain * self.shape.heights + departure, usage)

    def effects(self, encoded: Encoded, parameters: Floats, draws: Ints) -> tuple[Floats, Floats]:
        """Utilities before payment (... × people × options), and the weights of `curves` along one more axis."""
        base, gains, *bends = self.layout.effects(encoded, parameters, draws)
        heights = (parameters[:, self.layout.response] @ self.shape.gauge)[draws, None]
        multipliers = np.broadcast_to(self._multipliers(self._gains_of_anchor(encoded)), base.shape)
        return base, np.stack([multipliers, heights + gains, *bends, np.ones(base.shape)], axis=-1)

    def curves(self, parameters: Floats, payments: Floats) -> Floats:
        """draws × curves × ...: at `payments`, the response's departure from the shape, and the modulators.

        The last curve is flat. It counts the same for everyone, and is there for exploration to bend.
        """
        responses = parameters[:, self.layout.response]
        departures = responses - np.outer(responses @ self.shape.gauge, self.shape.heights)
        curves = np.zeros((len(parameters), len(Role) + 1, *payments.shape))
        curves[:, 0], curves[:, 1:-1] = (
            heights_at(departures, payments / self.shape.ceiling),
            self.shape.modulators(payments),
        )
        return curves

    def utilities(self, encoded: Encoded, parameters: Floats, payments: Floats) -> tuple[Floats, Floats]:
        """people × options: the utility before payment, and what the payment adds."""
        base, weights = self.effects(encoded, parameters[None], np.zeros(1, np.int64))
        return base, np.einsum("nkc,cnk->nk", weights, self.curves(parameters[None], payments)[0])

    def matrices(self, encoded: Encoded, payments: Floats) -> Matrices:
        multipliers, modulators = (
            self._multipliers(self._gains_of_anchor(encoded)),
            self.shape.modulators(payments),
        )
        responses: list[np.ndarray | None] = []
        for option, paid in enumerate(payments.T):
            if not paid.any():
                responses.append(None)
                continue
            multiplier = multipliers[:, option]
            knots = basis(paid / self.shape.ceiling, multiplier)
            if np.ptp(multiplier) or abs(multiplier[0] - 1) > 1e-9:
                excess = (multiplier - 1) * modulators[0, :, option]
                knots -= np.outer(self.shape.gauge.astype(np.float32), excess.astype(np.float32))
            responses.append(knots)
        return term_matrices(self.layout, encoded, modulators, responses).differenced()

    def _gains_of_anchor(self, encoded: Encoded) -> Floats:
        if encoded.is_stacked_for(self.layout):
            return (encoded.stacked(self.layout) * self.anchor[self.layout.of_groups]) @ personal_gains(
                self.layout
            )
        gains = np.zeros((self.layout.arms, encoded.people.size))
        for group, block in self.layout.blocks():
            if group.role == Role.GAIN and group.term.kind != "one":
                options = slice(None) if group.option == EVERY_OPTION else group.option
                gains[options] += encoded[group.term].effects(self.anchor[None, block], np.zeros(1, np.int64))
        return gains.T

    def _multipliers(self, gains: Floats) -> Floats:
        """Those who respond more also show more of any departure from the shape."""
        height = max(float(self.shape.gauge @ self.anchor[self.layout.response]), _LEAST_HEIGHT)
        return (height + gains) / self.typical_gain


def term_matrices(
    layout: Layout,
    encoded: Encoded,
    modulators: Floats | None = None,
    responses: list[np.ndarray | None] | None = None,
) -> Matrices:
    """`responses` holds each option's terms for the response, or None where it was never paid."""
    blocks = [(group, np.arange(block.start, block.stop)) for group, block in layout.blocks()]
    plain = {term: encoded[term].matrix() for term in {group.term for group in layout.groups}}
    all_places, all_terms = [], []
    for option in range(layout.arms):
        places = [np.r_[option, layout.of_options]]
        terms = [
            np.ones((1, encoded.people.size), np.float32),
            encoded.of_options[:, option].T.astype(np.float32),
        ]
        response = responses[option] if responses else None
        for group, block in blocks:
            if group.option in (option, EVERY_OPTION) and (group.role == Role.BASE or response is not None):
                places.append(block)
                terms.append(plain[group.term])
                if group.role != Role.BASE and modulators is not None:
                    terms[-1] = terms[-1] * modulators[group.role - Role.GAIN, :, option].astype(np.float32)
        if response is not None:
            places.append(np.r_[layout.response])
            terms.append(response)
        all_places.append(np.concatenate(places))
        all_terms.append(np.concatenate(terms))
    return Matrices(layout.size, all_places, all_terms)
