"""Choose a model's terms and fit them. Of the many that there could be, only the promising are fitted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from incentiva.choice.logit import Quadratic
from incentiva.choice.regression import Likelihood, Matrices, expansion
from incentiva.choice.relevance import Units, prior_log_odds
from incentiva.choice.terms import Encoded, Group, Layout
from incentiva.core.contracts import Floats

# Groups that may well matter are fitted up to the first number of parameters, and likely ones up to the second.
_ROOM_FOR_POSSIBLE, _ROOM_FOR_LIKELY = 150, 1_300
_POSSIBLE, _LIKELY = 0.02, 0.5
# Screening looks at one group at a time, so look-alikes pass together. The fit then tells them apart.
_MOST_NEWCOMERS = 24
_MOST_NEWTON_STEPS, _WEIGHINGS = 25, 4
# In log-density, and in utility.
_SMALL_GAIN = 0.5
_NEAR = 0.04
_ROUNDING = 0.01
# Look-alike groups would otherwise take turns at explaining the same thing.
_DAMPING = 0.6
_LARGEST_TURNED = 24


class Estimate(NamedTuple):
    """The most probable parameters, each group's prior variances, and its chance of being present."""

    layout: Layout
    parameters: Floats
    variances: Floats
    inclusions: Floats

    @staticmethod
    def blank(layout: Layout) -> "Estimate":
        return Estimate(layout, np.zeros(layout.size), np.zeros(layout.size), np.zeros(len(layout.groups)))

    @property
    def prior(self) -> Quadratic:
        """Of the groups alone."""
        precisions = np.divide(1, self.variances, np.zeros(self.layout.size), where=self.variances > 0)
        return Quadratic(np.diag(precisions), np.zeros(self.layout.size))

    @property
    def by_group(self) -> dict[Group, float]:
        return dict(zip(self.layout.groups, self.inclusions.tolist()))

    def on(self, encoded: Encoded, groups: Sequence[Group]) -> "Estimate":
        """The same, as far as it goes, for other groups or newer encoders."""
        layout = self.layout._replace(
            option_features=len(encoded.vocabulary.of_options.indices),
            groups=tuple(groups),
            sizes=tuple(len(encoded[group.term]) for group in groups),
        )
        known = self.by_group
        parameters, variances = (
            layout.carried(each, self.layout) for each in (self.parameters, self.variances)
        )
        return Estimate(layout, parameters, variances, np.array([known.get(group, 0.0) for group in groups]))


#: For a role and an option: each row's first derivative, and minus its second, in a term of that role.
Pulls = Mapping[tuple[int, int], tuple[Floats, Floats]]


def selected(
    estimate: Estimate, encoded: Encoded, required: list[Group], optional: list[Group], pulls: Pulls
) -> tuple[Estimate, Floats]:
    """The groups to fit next, with their prior log-odds."""
    known = estimate.by_group
    log_odds = dict(zip(required + optional, prior_log_odds(required + optional, known)))
    chances = {group: known[group] for group in optional if group in known}
    sizes = dict(zip(estimate.layout.groups, estimate.layout.sizes))
    if idle := [group for group in optional if group not in known]:
        scores = [encoded[group.term].scores(*pulls[group.role, group.option]) for group in idle]
        sizes |= {group: len(score[0]) for group, score in zip(idle, scores)}
        units = Units.of(idle, [sizes[group] for group in idle])
        pulled, masses = map(np.concatenate, zip(*scores))
        odds = np.logaddexp.reduce(units.log_factors(pulled, masses)) + [log_odds[group] for group in idle]
        for place in np.argsort(-odds, kind="stable")[:_MOST_NEWCOMERS]:
            chances[idle[place]] = 1 / (1 + np.exp(-odds[place].clip(-30, 30)))
    groups, used = list(required), 0
    for group in sorted(chances, key=lambda group: -chances[group]):
        room = (
            _ROOM_FOR_LIKELY
            if chances[group] > _LIKELY
            else _ROOM_FOR_POSSIBLE * (chances[group] > _POSSIBLE)
        )
        if used + sizes[group] <= room:
            groups.append(group)
            used += sizes[group]
    return estimate.on(encoded, groups), np.array([log_odds[group] for group in groups])


def fitted(
    estimate: Estimate, log_odds: Floats, matrices: Matrices, likelihood: Likelihood, fixed: Quadratic
) -> tuple[Estimate, Quadratic]:
    """Newton's method, with the groups' variances weighed again at each step. `fixed` is the rest of the prior.

    Also returns the log-likelihood's last expansion.
    """
    layout, parameters, inclusions = estimate.layout, estimate.parameters, estimate.inclusions
    units, block = Units.of(layout.groups, layout.sizes), layout.of_groups
    places, variances = np.arange(block.start, block.stop), estimate.variances[block]
    variances = np.where(variances > 0, variances, 0.1 * units.spreads[units.of_parameters] ** 2)
    utilities = matrices.utilities(parameters)
    for _ in range(_MOST_NEWTON_STEPS):
        data = expansion(matrices, likelihood, parameters, utilities)
        for weighings_left in range(_WEIGHINGS * bool(len(places)), -1, -1):
            prior = Quadratic(fixed.precision.copy(), fixed.linear)
            prior.precision[places, places] += 1 / variances
            total = data.plus(prior)
            root = inverse_root(total.precision)
            mode = root @ (total.linear @ root)
            if weighings_left:
                means, doubts = _independent(units, mode[block], root[block])
                masses = np.maximum(1 / doubts - 1 / variances, 0)
                inclusions, weighed = units.weigh(means / doubts, masses, log_odds)
                variances = variances ** (1 - _DAMPING) * weighed**_DAMPING
        step = mode - parameters
        height, change = (
            likelihood.height(utilities) + prior.at(parameters) - _ROUNDING,
            matrices.utilities(step),
        )
        share = 1.0
        while (
            share > 1e-6
            and likelihood.height(utilities + share * change) + prior.at(parameters + share * step) < height
        ):
            share /= 2
        parameters, utilities = parameters + share * step, utilities + share * change
        # After a full step that gains little, or moves no utility far, the expansion is as good as a new one.
        is_small = 0.5 * step @ data.precision @ step < _SMALL_GAIN * (1 + 0.02 * layout.size)
        if share <= 1e-6 or (share == 1 and (is_small or np.mean(change**2) < _NEAR**2)):
            break
    all_variances = np.zeros(layout.size)
    all_variances[block] = variances
    return Estimate(layout, parameters, all_variances, inclusions), data


def _independent(units: Units, means: Floats, root: Floats) -> tuple[Floats, Floats]:
    """The posterior's means and variances along axes that are independent within each unit."""
    means, doubts = means.copy(), np.einsum("pq,pq->p", root, root)
    sizes = np.bincount(units.of_parameters)
    starts = sizes.cumsum() - sizes
    # A long list of levels is nearly independent as it is.
    for size in np.unique(sizes[(sizes > 1) & (sizes <= _LARGEST_TURNED)]):
        places = starts[sizes == size, None] + np.arange(size)
        doubts[places], axes = np.linalg.eigh(root[places] @ root[places].transpose(0, 2, 1))
        means[places] = (means[places][:, None] @ axes)[:, 0]
    return means, np.maximum(doubts, 1e-300)


def inverse_root(precision: Floats) -> Floats:
    """An upper triangle R for which R·Rᵀ is the covariance."""
    factor, failed = lapack.dpotrf(precision, lower=0)
    if failed:
        raise np.linalg.LinAlgError("the precision is not positive definite")
    return lapack.dtrtri(factor, lower=0)[0]
