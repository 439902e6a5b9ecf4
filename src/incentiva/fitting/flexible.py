"""The principal's own model, fitted once to past choices, and summed up as a logit's weights."""

import functools

import numpy as np

from incentiva.choice.belief import Belief, Present
from incentiva.choice.data import Choices, People
from incentiva.choice.estimates import Interval, money_slopes
from incentiva.choice.knowledge import Knowledge
from incentiva.choice.logit import probabilities
from incentiva.choice.seasons import periods_of
from incentiva.core.contracts import Floats
from incentiva.fitting.plain import Coefficient

_DRAWS = 600
# People × options that stand for everyone in the weights, and that are worked on at once.
_WEIGHT_CELLS, _CELLS_AT_ONCE = 4_000, 200_000


class Flexible:
    def __init__(
        self, choices: Choices, ceiling: float, cost: int, options: list[str], features: list[str]
    ) -> None:
        self.options, self.features, self._choices = options, features, choices
        self._draws: dict[int, dict[str, Floats]] = {}
        self._blank = Knowledge.none(len(options), len(features), ceiling, cost)
        self.knowledge = self._blank.after(choices)
        self.utility, self.posterior = (
            Present(self.knowledge.evidence.model),
            self.knowledge.evidence.posterior,
        )

    def prepared(self, people: People) -> People:
        return self.knowledge.prepared(people)[0]

    @functools.cached_property
    def past(self) -> People:
        """The people of the choices, with their dates counted back from their own time."""
        people, batches = self._choices.people, self._choices.batches
        if not any(column.is_date for column in people.columns):
            return self.prepared(people)
        knowledge, parts = self._blank, []
        for batch in np.unique(batches):
            part, today = knowledge.prepared(people.take(batches == batch))
            knowledge = knowledge._replace(today=today)
            parts.append(part)
        return People.gathered(parts)

    @functools.cached_property
    def log_likelihood(self) -> float:
        """Each choice meets the baseline of its own period, or of the earliest that the model still tells apart."""
        recent, model, choices = self.knowledge.evidence.recent, self.utility.model, self._choices
        nearest = np.searchsorted(recent.batches, choices.batches).clip(max=len(recent.batches) - 1)
        periods, total = periods_of(recent.batches, recent.sizes)[nearest], 0.0
        size = _CELLS_AT_ONCE // len(self.options)
        for first in range(0, len(periods), size):
            rows = slice(first, first + size)
            people = self.past.take(rows)
            encoded = model.encoded(people, periods[rows])
            utilities = np.add(*model.utilities(encoded, self.posterior.mean(), choices.payments[rows]))
            chances = probabilities(np.where(people.available, utilities, -np.inf))
            total += float(np.vdot(choices.counts[rows], np.log(np.maximum(chances, 1e-300))))
        return total

    def coefficients(self, base: int, level: float) -> dict[str, Coefficient]:
        """The straight lines that come nearest to the model where choices are open."""
        return {
            name: Coefficient(*map(float, Interval.of(each[1:], level, each[0])))
            for name, each in self._lines(base).items()
        }

    def standard_errors(self, base: int) -> Floats:
        """The deviations of the posterior."""
        return np.array([each[1:].std() for each in self._lines(base).values()])

    def _lines(self, base: int) -> dict[str, Floats]:
        if base not in self._draws:
            self._draws[base] = self._drawn_lines(base)
        return self._draws[base]

    def _drawn_lines(self, base: int) -> dict[str, Floats]:
        people = self._choices._replace(people=self.past).sample(_WEIGHT_CELLS // len(self.options))
        # Row 0 gives the estimates.
        draws = np.vstack([self.posterior.mean(), self.posterior.draw(np.random.default_rng(0), _DRAWS)])
        weights = self.utility.feature_weights(people, draws)
        others = [(place, name) for place, name in enumerate(self.options) if place != base]
        constants = self._constants(self.utility.undecided(people, draws), draws, weights)
        terms = {f"constant of {name}": constants[:, o] - constants[:, base] for o, name in others}
        for feature, each in weights.items():
            if each.ndim == 1:
                terms[self.features[feature]] = each
            else:
                terms |= {
                    f"{self.features[feature]} on {name}": each[:, o] - each[:, base] for o, name in others
                }
        if (tallies := self.knowledge.tallies).paid_people.any():
            belief = Belief(self.utility, self.posterior, np.zeros(len(self.options)), np.zeros(1))
            terms["payment"] = money_slopes(belief, people, draws, tallies)
        return terms

    def _constants(self, people: People, draws: Floats, weights: dict[int, Floats]) -> Floats:
        """draws × options: the utility against the first option that the lines leave unexplained."""
        encoders, of_options = self.utility.model.vocabulary
        rest = self.utility.effects(people, draws, np.arange(len(draws))[:, None])[0]
        shares = probabilities(np.stack(np.broadcast_arrays(rest[0], rest[0, :, :1]), axis=-1))
        openness = shares.prod(axis=-1) + 1e-300
        cells = of_options.scaled(people) * of_options.spreads + of_options.centres
        for place, feature in enumerate(of_options.indices.tolist()):
            rest -= weights[feature][:, None, None] * cells[:, :, place]
        constants = np.einsum("dnk,nk->dk", rest - rest[..., :1], openness) / openness.sum(axis=0)
        for feature, (scale, _, _) in enumerate(encoders):
            if scale:
                numbers = scale.line(people.columns[feature].numbers) * scale.spread + scale.centre
                constants -= weights[feature] * (numbers @ openness) / openness.sum(axis=0)
        return constants
