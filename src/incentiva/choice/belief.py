"""Everything that is believed of a population at one moment, in the form that decisions need."""

from typing import NamedTuple, Protocol

import numpy as np

from incentiva.choice.data import People
from incentiva.choice.logit import probabilities
from incentiva.choice.model import Model
from incentiva.choice.offers import Prospects
from incentiva.choice.posterior import Posterior
from incentiva.choice.terms import Role
from incentiva.choice.values import LearnedValues
from incentiva.core.contracts import Floats, Ints

# As a share of the median person's chance of not taking the likeliest option.
_LEAST_DOUBT = 0.25


class Utility(Protocol):
    """An option's utility is its base, plus the person's weights times a few curves in the payment."""

    def effects(self, people: People, parameters: Floats, draws: Ints) -> tuple[Floats, Floats]:
        """The base (... × people × options), and the weights along one more axis.

        `draws` holds each person's row of `parameters`, and may broadcast.
        """

    def curves(self, parameters: Floats, payments: Floats) -> Floats:
        """draws × curves × payments"""

    def feature_weights(self, people: People, parameters: Floats) -> dict[int, Floats]:
        """For each draw, the utility of one unit of each numeric feature.

        A feature of the person has a weight on each option, against the first.
        """


class Present(NamedTuple):
    """A flexible model as it stands now. `persistence` is the share of the last period's own shock that counts."""

    model: Model
    persistence: float = 1.0

    def effects(self, people: People, parameters: Floats, draws: Ints) -> tuple[Floats, Floats]:
        return self.model.effects(self.model.encoded(people, persistence=self.persistence), parameters, draws)

    def curves(self, parameters: Floats, payments: Floats) -> Floats:
        return self.model.curves(parameters, payments)

    def undecided(self, people: People, parameters: Floats) -> People:
        """Without those whose choice is all but certain. Far out in a skewed feature, they would turn its line."""
        base = self.effects(people, parameters.mean(axis=0)[None], np.zeros(1, np.int64))[0]
        doubt = 1 - probabilities(np.where(people.available, base, -np.inf)).max(axis=1)
        return people.take(doubt >= _LEAST_DOUBT * np.median(doubt))

    def feature_weights(self, people: People, parameters: Floats) -> dict[int, Floats]:
        """A person's feature may act in a curve, so its weight is the nearest line's slope where choices are open."""
        people, parameters = self.undecided(people, parameters), parameters.copy()
        # Labels have no line of their own, and would lend their effect to any number that goes with them.
        for group, block in self.model.layout.blocks():
            if group.term.kind == "labels":
                parameters[:, block] = 0
        layout, (encoders, of_options) = self.model.layout, self.model.vocabulary
        weights = dict(
            zip(of_options.indices.tolist(), (parameters[:, layout.of_options] / of_options.spreads).T)
        )
        scales = {feature: encoder.scale for feature, encoder in enumerate(encoders) if encoder.scale}
        if scales:
            encoded, draws = self.model.encoded(people), np.arange(len(parameters))[:, None]
            base = layout.effects(encoded, parameters, draws)[Role.BASE]
            odds = np.exp(base.mean(axis=0) - base.mean(axis=0).max(axis=1, keepdims=True))
            if layout.option_features:
                base -= np.einsum("nkf,df->dnk", encoded.of_options, parameters[:, layout.of_options])
            lines = np.column_stack(
                [np.ones(people.size), *(s.line(people.columns[f].numbers) for f, s in scales.items())]
            )
            slopes = np.zeros((lines.shape[1], len(parameters), layout.arms))
            for option in range(1, layout.arms):
                share = odds[:, option] / np.maximum(odds[:, option] + odds[:, 0], 1e-300)
                root = np.sqrt(share * (1 - share))[:, None]
                slopes[:, :, option] = np.linalg.lstsq(
                    root * lines, root * (base[..., option] - base[..., 0]).T, rcond=1e-6
                )[0]
            weights |= {
                feature: slope / scale.spread for (feature, scale), slope in zip(scales.items(), slopes[1:])
            }
        return dict(sorted(weights.items()))


class Draws(NamedTuple):
    parameters: Floats
    of_values: Floats
    curves: Floats


class Belief:
    """`values` are known, or learned. People who carry values of their own override them."""

    def __init__(
        self,
        utility: Utility,
        posterior: Posterior,
        values: Floats | LearnedValues,
        levels: Floats,
        levels_are_exact: bool = False,
    ) -> None:
        self.levels_are_exact = levels_are_exact
        self.utility, self.posterior, self.values, self.levels = utility, posterior, values, levels
        self.mean = posterior.mean()

    def draw(self, rng: np.random.Generator, count: int, spread: float | Floats = 1.0) -> Draws:
        """Draws from the posterior, pulled toward its mean where `spread` is below 1."""
        spread, of_values = np.reshape(spread, (-1, 1)), np.zeros((count, 0))
        parameters = self.mean + spread * (self.posterior.draw(rng, count) - self.mean)
        if isinstance(self.values, LearnedValues):
            centre = self.values.posterior.centre
            of_values = centre + spread * (self.values.posterior.draw(rng, count) - centre)
        return Draws(parameters, of_values, self.utility.curves(parameters, self.levels))

    def centre(self) -> Draws:
        return self.draw(np.random.default_rng(0), 1, spread=0)

    def values_of(self, people: People, draws: Draws, which: Ints) -> Floats:
        if people.values is not None:
            return people.values
        return (
            self.values.of(people, draws.of_values, which)
            if isinstance(self.values, LearnedValues)
            else self.values
        )

    def prospects(self, people: People, draws: Draws, which: Ints, top_levels: Ints) -> Prospects:
        """Person i as draw `which[i]` sees that person. With one more axis, each draw sees everyone."""
        if which.size < len(draws.parameters):
            draws, which = (
                Draws(*(array[which.ravel()] for array in draws)),
                np.arange(which.size).reshape(which.shape),
            )
        base, weights = self.utility.effects(people, draws.parameters, which)
        arms = base.shape[-1]

        def flat(array: np.ndarray) -> np.ndarray:
            return np.array(np.broadcast_to(array, base.shape), order="C").reshape(-1, arms)

        return Prospects(
            flat(np.where(people.available, base, -np.inf)),
            flat(self.values_of(people, draws, which)),
            np.ascontiguousarray(weights).reshape(-1, arms, weights.shape[-1]),
            draws.curves,
            np.broadcast_to(which, base.shape[:-1]).flatten(),
            flat(top_levels),
        )

    def take_up(self, people: People, payments: Floats, parameters: Floats | None = None) -> Floats:
        """draws × people × options: the chance of each choice under `payments`, by default at the mean."""
        parameters = self.mean[None] if parameters is None else parameters
        base, weights = self.utility.effects(people, parameters, np.arange(len(parameters))[:, None])
        responses = np.einsum("dnkc,dcnk->dnk", weights, self.utility.curves(parameters, payments))
        return probabilities(np.where(people.available, base + responses, -np.inf))
