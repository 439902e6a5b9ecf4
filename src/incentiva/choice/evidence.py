"""All past choices in bounded space, and the model that is fitted to them."""

from typing import NamedTuple

import numpy as np

from incentiva.choice.data import Choices, People
from incentiva.choice.encoding import MAX_LEVELS, Encoder, OptionFeatures
from incentiva.choice.logit import Quadratic
from incentiva.choice.model import Model, Shape
from incentiva.choice.posterior import Posterior
from incentiva.choice.regression import Multinomial, expansion
from incentiva.choice.relevance import PRIORS
from incentiva.choice.response import KNOTS, basis, heights_at, shape_prior
from incentiva.choice.seasons import likeliest_change, periods_of
from incentiva.choice.selection import Estimate, Pulls, fitted, selected
from incentiva.choice.terms import EVERY_OPTION, Encoded, Group, Layout, Role, Term, Vocabulary
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints

_MOST_ROWS, _MOST_CELLS = 30_000, 24_000_000
# In units of utility: for an option's constant, and for one deviation of an option's feature.
_CONSTANT_SPREAD, _FEATURE_SPREAD = 1.8, 2.0
# Only the most chosen options have seasons and pairs of their own.
_LEADING_OPTIONS = 3
# Payments this far past the ceiling would bend the end of the curve.
_PAST_THE_CEILING = 1.05
_MOST_PASSES = 8
_RULES_TRIED = 4
# The Bayes factor for a change in the response at which the past is let go.
_CONVINCING = 40.0
_NO_EFFECT = 0.25
# After a change, all that came before counts as this share of what has come since.
_WEIGHT_OF_THE_PAST = 0.1


def kept_rows(people: People) -> int:
    """How many rows are kept, and fitted exactly."""
    arms = people.available.shape[1]
    return min(_MOST_ROWS, _MOST_CELLS // (arms * (80 + people.features.shape[2])))


class Folded(NamedTuple):
    """The log-likelihood of the rows that are no longer kept. With so many behind it, a quadratic is as good."""

    layout: Layout
    quadratic: Quadratic

    def on(self, layout: Layout) -> Quadratic:
        (here, there), moved = layout.shared_with(self.layout), Quadratic.zero(layout.size)
        moved.precision[np.ix_(here, here)] = self.quadratic.precision[np.ix_(there, there)]
        moved.linear[here] = self.quadratic.linear[there]
        return moved


class Evidence(NamedTuple):
    """An update's cost follows the kept rows, and so does not grow with the past."""

    #: The feature that is a price, or -1. A payment is like a cut in it.
    cost: int
    recent: Choices
    folded: Folded | None
    model: Model
    estimate: Estimate
    posterior: Posterior
    #: The Bayes factor for a change in the response, while it is too small to act on.
    suspicion: float = 0.0
    #: The share of the last period's people on whom their offer had next to no effect.
    unmoved: float = 0.0

    @staticmethod
    def none(arms: int, dim: int, ceiling: float, cost: int = -1) -> "Evidence":
        recent, layout = Choices.none(arms, dim), Layout(arms, 0, (), (), len(KNOTS))
        vocabulary = Vocabulary((Encoder(),) * dim, OptionFeatures.of(recent.people, np.zeros(0, np.int64)))
        shape = Shape.of(ceiling, shape_prior().mean, _usage(np.zeros(0), np.zeros(0)))
        estimate = Estimate.blank(layout)
        estimate.parameters[layout.response] = shape_prior().mean
        model = Model(vocabulary, layout, 1, shape, estimate.parameters)
        model = model._replace(typical_gain=float(shape.gauge @ shape_prior().mean))
        return Evidence(cost, recent, None, model, estimate, Posterior.flexible(_base_prior(model, -1)))

    def after(self, choices: Choices, ceiling: float) -> "Evidence":
        """With more `choices`, for payments up to `ceiling`."""
        if choices.people.size > kept_rows(choices.people):
            # A list may be sorted, and the rows that are kept must stand for all of it.
            choices = choices.take(np.random.default_rng(0).permutation(choices.people.size))
        growth = choices.counts.sum() / max(self.recent.counts.sum(), 1)
        rows = Choices.gathered([self.recent, choices])
        surplus = max(rows.people.size - kept_rows(rows.people), 0)
        evidence = self.with_ceiling(ceiling)
        if surplus and growth < 0.5:
            # They are old, so the model has seen them, and need not be fitted again for their sake.
            evidence, rows, surplus = (
                evidence._folding(rows.take(slice(surplus))),
                rows.take(slice(surplus, None)),
                0,
            )
        evidence = evidence._replace(recent=rows.take(slice(surplus, None)).compacted())
        evidence = evidence._refitted(1 + (growth > 0.3) + 2 * (growth > 2))
        moment, suspicion, unmoved = evidence._watched()
        older = rows.take(slice(surplus))
        if suspicion > _CONVINCING:
            evidence, older = evidence._forgetting(moment)._refitted(3), older.take(older.batches >= moment)
        if older.people.size:
            evidence = evidence._folding(older)._refitted(2)
        return evidence._replace(suspicion=0.0 if suspicion > _CONVINCING else suspicion, unmoved=unmoved)

    def widened(self, ceiling: float) -> "Evidence":
        """For people who are worth more than those so far."""
        evidence = self.with_ceiling(ceiling)
        return evidence._refitted(2) if self.recent.people.size else evidence

    def with_ceiling(self, ceiling: float) -> "Evidence":
        old, block = self.model.shape, self.estimate.layout.response
        if ceiling == old.ceiling:
            return self
        parameters, shares = self.estimate.parameters.copy(), np.maximum(KNOTS * ceiling / old.ceiling, 1e-9)
        parameters[block] = heights_at(parameters[None, block], shares)[0]
        model = self.model._replace(shape=Shape.of(ceiling, shape_prior().mean, old.usage))
        return self._replace(folded=None, model=model, estimate=self.estimate._replace(parameters=parameters))

    def _usable(self, rows: Choices) -> Multinomial:
        is_within = rows.payments.max(axis=1) <= _PAST_THE_CEILING * self.model.shape.ceiling
        return Multinomial(rows.counts * is_within[:, None], rows.people.available)

    def _refitted(self, passes: int) -> "Evidence":
        rows, model, estimate, folded = self.recent, self.model, self.estimate, self.folded
        if folded and any(map(Encoder.is_outgrown_by, model.vocabulary.encoders, rows.people.columns)):
            folded = None  # It rests on terms that are about to change their meaning.
        vocabulary = updated_vocabulary(
            model.vocabulary, rows.people, self.cost, is_frozen=folded is not None
        )
        if not np.array_equal(vocabulary.of_options.indices, model.vocabulary.of_options.indices):
            folded = None
        periods, likelihood = periods_of(rows.batches, rows.sizes), self._usable(rows)
        model = model._replace(vocabulary=vocabulary, periods=int(periods[-1]) + 1)
        encoded = model.encoded(rows.people, periods)
        required, optional = _candidates(encoded, rows, estimate)
        possible = {*required, *optional}
        possible |= {g for g in estimate.layout.groups if g.term.conditions and vocabulary.still_has(g.term)}
        estimate = estimate.on(encoded, [group for group in estimate.layout.groups if group in possible])
        weights = (rows.people.available * likelihood.people[:, None]).ravel()
        usage = model.shape.usage if folded else _usage(rows.payments.ravel() / model.shape.ceiling, weights)
        posterior, is_new = self.posterior, not self.estimate.parameters[: rows.payments.shape[1]].any()
        for done in range(1, _MOST_PASSES + 1):
            if not is_new:
                reshaped = (
                    self.model.reshaped(posterior.mean(), usage)
                    if done == 1
                    else model.reshaped(posterior.mean(), usage)
                )
                model = model._replace(shape=reshaped)
            model = model._replace(layout=estimate.layout).anchored(encoded, estimate.parameters)
            before, optional = estimate.by_group, _candidates(encoded, rows, estimate)[1]
            pulls: Pulls = {}
            if optional and not is_new:
                utilities = np.add(*model.utilities(encoded, estimate.parameters, rows.payments)).T
                pulls = _pulls(optional, model.shape.modulators(rows.payments), *likelihood.pull(utilities))
            rules = _rules(encoded, estimate, optional, pulls)
            estimate, log_odds = selected(
                estimate, encoded, required, optional + rules if pulls else [], pulls
            )
            model = model._replace(layout=estimate.layout, anchor=estimate.parameters)
            past = _base_prior(model, self.cost)
            past = past.plus(folded.on(model.layout)) if folded else past
            matrices = model.matrices(encoded, rows.payments)
            estimate, data = fitted(
                estimate, log_odds, matrices, likelihood, past.plus(_wide_prior(model.layout))
            )
            posterior, is_new = Posterior.flexible(data.plus(past).plus(estimate.prior)), False
            has_found_more = any(
                now > 0.9 > before.get(group, 0) + 0.5 for group, now in estimate.by_group.items()
            )
            if done >= passes and not (has_found_more and optional):
                break
        return self._replace(folded=folded, model=model, estimate=estimate, posterior=posterior)

    def _folding(self, rows: Choices) -> "Evidence":
        model, timeless = (
            self.model,
            [group for group in self.model.layout.groups if not group.term.is_of_time],
        )
        estimate = self.estimate.on(model.encoded(rows.people.take(slice(1))), timeless)
        model = model._replace(
            layout=estimate.layout, anchor=estimate.layout.carried(model.anchor, model.layout)
        )
        total = self.folded.on(model.layout) if self.folded else Quadratic.zero(model.layout.size)
        moving, size = _leading_options(self.recent), kept_rows(rows.people)
        periods = periods_of(rows.batches, rows.sizes) if rows.people.size else rows.batches
        starts = np.union1d(np.flatnonzero(np.diff(periods, prepend=-1)), np.arange(0, len(periods), size))
        for start, stop in zip(starts, [*starts[1:], len(periods)]):
            part = rows.take(slice(start, stop))
            matrices = model.matrices(model.encoded(part.people), part.payments)
            likelihood, parameters = self._usable(part), estimate.parameters.copy()
            # These rows had a baseline of their own. It is fitted, and then averaged out.
            for _ in range(3):
                residuals, weights = likelihood.pull(matrices.utilities(parameters))
                parameters[moving] += (residuals.sum(axis=1) / (weights.sum(axis=1) + 1))[moving].clip(
                    -1, 1
                ) / min(len(moving), 2)
            precision, linear = expansion(matrices, likelihood, parameters, matrices.utilities(parameters))
            leak = precision[:, moving] @ np.linalg.inv(
                precision[np.ix_(moving, moving)] + np.eye(len(moving))
            )
            total = total.plus(
                Quadratic(precision - leak @ precision[moving], linear - leak @ linear[moving])
            )
        return self._replace(folded=Folded(model.layout, total))

    def _watched(self) -> tuple[int, float, float]:
        """The batch in which the response most likely changed, the Bayes factor for a change, and `unmoved`."""
        rows, model = self.recent, self.model
        if model.periods == 1 and not self.folded:
            return 0, 0.0, 0.0
        encoded = model.encoded(rows.people, periods_of(rows.batches, rows.sizes))
        base, response = model.utilities(encoded, self.estimate.parameters, rows.payments)
        responses = [model.shape.modulators(rows.payments)[0].T, response.T / model.typical_gain]
        period, factor = likeliest_change(
            encoded, responses, *self._usable(rows).pull((base + response).T), bool(self.folded)
        )
        latest = encoded.periods == model.periods - 1
        unmoved = np.average(response[latest].max(axis=1) < _NO_EFFECT, weights=rows.sizes[latest])
        return int(rows.batches[np.searchsorted(encoded.periods, period)]), factor, float(unmoved)

    def _forgetting(self, moment: int) -> "Evidence":
        rows = self.recent
        is_past, people = rows.batches < moment, rows.counts.sum(axis=1)
        weight = min(
            _WEIGHT_OF_THE_PAST * people[~is_past].sum() / max(people[is_past].sum(), 1), _WEIGHT_OF_THE_PAST
        )
        return self._replace(
            folded=None, recent=rows._replace(counts=rows.counts * np.where(is_past, weight, 1)[:, None])
        )


def updated_vocabulary(
    old: Vocabulary, people: People, cost: int = -1, *, is_frozen: bool = False
) -> Vocabulary:
    of_options = np.union1d(
        old.of_options.indices, np.flatnonzero(people.varies() | (np.arange(people.dim) == cost))
    )
    encoders = tuple(
        Encoder() if feature in of_options else _renewed(encoder, column, is_frozen)
        for feature, (encoder, column) in enumerate(zip(old.encoders, people.columns))
    )
    is_kept = is_frozen and len(of_options) == len(old.of_options.indices)
    return Vocabulary(encoders, old.of_options if is_kept else OptionFeatures.of(people, of_options))


def _renewed(encoder: Encoder, column: Column, is_frozen: bool) -> Encoder:
    is_stale = not is_frozen and len(encoder.labels.keys) == MAX_LEVELS and encoder.is_outgrown_by(column)
    return (Encoder() if is_stale else encoder).updated(column, is_frozen)


def _usage(shares: Floats, weights: Floats) -> Floats:
    """Mostly where payments have been, and a little everywhere."""
    used = basis(shares[shares > 0]) @ weights[shares > 0]
    usage = used / max(used.sum(), 1e-300) + 0.05 * np.gradient(KNOTS)
    return usage / usage.sum()


def _leading_options(rows: Choices) -> Ints:
    taken = rows.counts.sum(axis=0)
    return np.array([1]) if len(taken) == 2 else np.sort(np.argsort(-taken, kind="stable")[:_LEADING_OPTIONS])


def _candidates(encoded: Encoded, rows: Choices, estimate: Estimate) -> tuple[list[Group], list[Group]]:
    """The groups that are always fitted, and those that are if they look promising."""
    arms, leading = rows.payments.shape[1], _leading_options(rows).tolist()
    paid = np.flatnonzero(rows.payments.any(axis=0)).tolist()
    singles, pairs = (
        list(encoded.vocabulary.single_terms()),
        list(encoded.vocabulary.pair_terms(estimate.by_group)),
    )
    seasons = [Term("shock"), Term("trend")] * (encoded.period_count > 1)
    required = [Group(Role.BASE, option, term) for option in leading for term in seasons]
    optional = [
        Group(Role.BASE, option, term)
        for option in (range(arms) if arms > 2 else leading)
        for term in singles
    ]
    optional += [Group(Role.BASE, option, term) for option in leading for term in pairs]
    if paid:
        peculiar = [option for option in leading if option in paid] if arms > 2 and len(paid) > 1 else []
        required += [Group(Role.GAIN, option, Term("one")) for option in (EVERY_OPTION, *peculiar)]
        optional += [Group(Role.GAIN, EVERY_OPTION, term) for term in singles + pairs]
        optional += [Group(Role.GAIN, option, term) for option in peculiar for term in singles]
        bends = [role for role in Role if role > Role.GAIN]
        optional += [
            Group(role, EVERY_OPTION, term)
            for role in bends
            for term in singles
            if (role, term.kind) in PRIORS
        ]
    return required, optional


def _rules(encoded: Encoded, estimate: Estimate, optional: list[Group], pulls: Pulls) -> list[Group]:
    """Sharp thresholds, alone or in twos: those in the model, and the most promising of the thousands that are not."""
    rules, found = [group for group in estimate.layout.groups if group.term.conditions], []
    pairable = set(encoded.vocabulary.pairable())
    for role, option, (kind, first, second, _) in optional if pulls else ():
        if (
            kind in ("pair", "curve")
            and role <= Role.GAIN
            and (role == Role.BASE or option == EVERY_OPTION)
            and first in pairable
        ):
            score, term = encoded.best_rule(first, second, *pulls[role, option])
            found.append((score / 2 + np.log(PRIORS[role, term.kind][0]), Group(role, option, term)))
    return rules + [group for _, group in sorted(found, reverse=True)[:_RULES_TRIED] if group not in rules]


def _pulls(groups: list[Group], modulators: Floats, residuals: Floats, weights: Floats) -> Pulls:
    pulls = {}
    # Centred, because a feature's own term in the base would take up the rest.
    means = np.einsum("rnk,kn->rk", modulators, weights) / np.maximum(weights.sum(axis=1), 1e-300)
    centred = modulators.transpose(0, 2, 1) - means[:, :, None]
    for role, option in {group[:2] for group in groups}:
        options = slice(None) if option == EVERY_OPTION else slice(option, option + 1)
        factor = 1.0 if role == Role.BASE else centred[role - Role.GAIN, options]
        pulls[role, option] = (
            (residuals[options] * factor).sum(axis=0),
            (weights[options] * factor**2).sum(axis=0),
        )
    return pulls


def _base_prior(model: Model, cost: int) -> Quadratic:
    """For the constants and the options' features. A cost's weight draws the response toward its own line."""
    layout, features = model.layout, model.vocabulary.of_options
    precisions = np.zeros(layout.size)
    precisions[: layout.arms], precisions[layout.of_options] = _CONSTANT_SPREAD**-2, _FEATURE_SPREAD**-2
    prior = Quadratic(np.diag(precisions), np.zeros(layout.size))
    if cost >= 0:
        place, gaps = int(np.searchsorted(features.indices, cost)), np.zeros((len(KNOTS), layout.size))
        gaps[:, layout.response] = np.eye(len(KNOTS))
        gaps[:, layout.of_options.start + place] = KNOTS * model.shape.ceiling / features.spreads[place]
        prior.precision[...] += gaps.T @ np.linalg.solve(0.25 * (np.minimum.outer(KNOTS, KNOTS) + 0.25), gaps)
    return prior


def _wide_prior(layout: Layout) -> Quadratic:
    """One Gaussian that covers the prior of shapes. The likelihood is expanded at the mode under it."""
    prior, wide = shape_prior(), Quadratic.zero(layout.size)
    wide.precision[layout.response, layout.response] = prior.precision
    wide.linear[layout.response] = prior.precision @ prior.mean
    return wide
