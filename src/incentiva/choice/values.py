"""What each option is worth to the principal, learned from rewards: for each option, a regression on features."""

from typing import NamedTuple

import numpy as np

from incentiva.choice.data import People
from incentiva.choice.evidence import Evidence, kept_rows, updated_vocabulary
from incentiva.choice.logit import Quadratic
from incentiva.choice.model import term_matrices
from incentiva.choice.outliers import fences
from incentiva.choice.posterior import Posterior
from incentiva.choice.regression import Normal
from incentiva.choice.selection import Estimate, fitted, selected
from incentiva.choice.terms import Encoded, Group, Layout, Role, Vocabulary
from incentiva.core.contracts import Floats, Ints

# However long ago an option was last taken, this many of its rewards are kept.
_KEPT_FOR_EACH_OPTION = 30
_FEWEST_FOR_FEATURES = 20
# Only the most chosen options have pairs of their own.
_LEADING_OPTIONS = 3
# As a share of the rewards' variance. Exact rewards would otherwise have an infinite weight.
_LEAST_NOISE = 1e-4


class Rewards(NamedTuple):
    people: People
    choices: Ints
    amounts: Floats
    numbers: Ints

    def take(self, rows: np.ndarray) -> "Rewards":
        return Rewards(self.people.take(rows), self.choices[rows], self.amounts[rows], self.numbers[rows])

    def joined(self, later: "Rewards") -> "Rewards":
        people = People.gathered([self.people, later.people])
        return Rewards(people, *(np.concatenate(pair) for pair in zip(self[1:], later[1:])))

    def believed(self) -> Floats:
        """The amounts, with a lone absurd one cut back to the next. A heavy tail is left as it is."""
        amounts = self.amounts.copy()
        ordinary = float(np.quantile(np.abs(amounts - np.median(amounts)), 0.9)) if len(amounts) else 0.0
        for option in np.unique(self.choices):
            rows = self.choices == option
            amounts[rows] = amounts[rows].clip(
                *fences(amounts[rows], least_reach=ordinary, placeholders=False)
            )
        return amounts


class LearnedValues(NamedTuple):
    """Parameters are in `unit`s above `origin`, so that one prior suits any money."""

    #: The largest payment: an option that nobody has taken yet may be worth far more than it could cost.
    scale: float
    noise: float | None
    rewards: Rewards
    origin: float
    unit: float
    vocabulary: Vocabulary
    estimate: Estimate
    posterior: Posterior

    @staticmethod
    def none(arms: int, dim: int, scale: float, noise: float | None) -> "LearnedValues":
        empty, layout = Evidence.none(arms, dim, scale), Layout(arms, 0, (), (), 0)
        rewards = Rewards(empty.recent.people, np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int64))
        posterior = Posterior.gaussian(_prior(layout, 1.0))
        return LearnedValues(
            scale, noise, rewards, 0.0, scale, empty.model.vocabulary, Estimate.blank(layout), posterior
        )

    def after(self, new: Rewards) -> "LearnedValues":
        rewards, arms = self.rewards.joined(new), self.estimate.layout.arms
        is_kept = np.arange(len(rewards.choices))[::-1] < kept_rows(rewards.people)
        for option in range(arms):
            is_kept[np.flatnonzero(rewards.choices == option)[-_KEPT_FOR_EACH_OPTION:]] = True
        rewards = rewards.take(is_kept)
        rewards = rewards._replace(people=rewards.people.compacted())
        amounts, is_chosen = rewards.believed(), rewards.choices == np.arange(arms)[:, None]
        origin, unit = float(amounts.mean()), float(amounts.std())
        unit = unit if unit > 1e-9 * abs(origin) else self.scale
        targets, taken = (amounts - origin) / unit, is_chosen.sum(axis=1)
        vocabulary = updated_vocabulary(self.vocabulary, rewards.people)
        encoded = Encoded(vocabulary, rewards.people, 1)
        optional = _candidates(vocabulary, taken, self.estimate)
        estimate = self.estimate.on(
            encoded, [group for group in self.estimate.layout.groups if group in set(optional)]
        )
        is_new = len(new.choices) > len(self.rewards.choices) / 3
        for done in range(4 if is_new else 2 if optional else 1):
            matrices = term_matrices(estimate.layout, encoded)
            guesses = matrices.utilities(estimate.parameters)
            if not done:
                guesses += ((is_chosen * (targets - guesses)).sum(axis=1) / np.maximum(taken, 1))[:, None]
            # Until there are a few rewards, they may scatter as widely as payments do.
            hunch = 1 + (self.scale / unit / len(targets)) ** 2
            variances = ((is_chosen * (targets - guesses) ** 2).sum(axis=1) + hunch) / np.maximum(taken, 1)
            variances = variances if self.noise is None else np.full(arms, (self.noise / unit) ** 2)
            likelihood = Normal(targets[None], is_chosen / np.maximum(variances, _LEAST_NOISE)[:, None])
            pulls = {
                (int(Role.BASE), option): pair for option, pair in enumerate(zip(*likelihood.pull(guesses)))
            }
            estimate, log_odds = selected(estimate, encoded, [], optional, pulls)
            prior = _prior(estimate.layout, self.scale / unit)
            estimate, data = fitted(
                estimate, log_odds, term_matrices(estimate.layout, encoded), likelihood, prior
            )
        posterior = Posterior.gaussian(data.plus(prior).plus(estimate.prior))
        return LearnedValues(self.scale, self.noise, rewards, origin, unit, vocabulary, estimate, posterior)

    def of(self, people: People, parameters: Floats, draws: Ints) -> Floats:
        """... × people × options"""
        effects = self.estimate.layout.effects(
            Encoded(self.vocabulary, people, 1), parameters, draws, roles=1
        )
        return self.origin + self.unit * effects[Role.BASE]

    def widest_range(self) -> float:
        """How much more than another an option could well be worth to nearly anyone."""
        people = self.rewards.people
        some = people.take(slice(None, None, people.size // 300 + 1))
        draws = self.posterior.draw(np.random.default_rng(0), 20)
        return float(np.quantile(np.ptp(self.of(some, draws, np.arange(len(draws))[:, None]), axis=-1), 0.98))


def _candidates(vocabulary: Vocabulary, taken: Ints, estimate: Estimate) -> list[Group]:
    options = [
        option
        for option in np.argsort(-taken, kind="stable").tolist()
        if taken[option] >= _FEWEST_FOR_FEATURES
    ]
    groups = [Group(Role.BASE, option, term) for term in vocabulary.single_terms() for option in options]
    return groups + [
        Group(Role.BASE, option, term)
        for term in vocabulary.pair_terms(estimate.by_group)
        for option in options[:_LEADING_OPTIONS]
    ]


def _prior(layout: Layout, scale: float) -> Quadratic:
    precisions = np.zeros(layout.size)
    precisions[: layout.arms], precisions[layout.of_options] = 1 / (4 * scale**2 + 4), 1.0
    return Quadratic(np.diag(precisions), np.zeros(layout.size))
