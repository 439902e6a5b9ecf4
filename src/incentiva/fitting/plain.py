"""A plain logit by maximum likelihood, with its terms named in the data's own units."""

import contextlib
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from incentiva.choice.data import Choices, People
from incentiva.choice.design import Design, Form
from incentiva.choice.logit import Mode, Quadratic, likelihood, maximise, row_scores
from incentiva.choice.posterior import Posterior
from incentiva.choice.seasons import periods_of
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.fitting.flags import Flags
from incentiva.fitting.identification import require_a_finite_fit
from incentiva.fitting.sampling import Sampling

# Too weak to move a fit, and enough to stop one that would run off to infinity.
_RIDGE = 1e-8
# For a fit that is known to be finite, however weakly the data pin it down.
_LEAST_RIDGE = 1e-14
# With a standard error above this, in units of utility for a typical change of its term, the ridge may be all
# that holds a weight.
_LOOSE = 100.0
# A rough fit to this many rows, without those that have a term this far out, saves most of the steps on them all.
_ROUGH_ROWS, _WILD, _ROUGH_RIDGE = 20_000, 1e3, 1e-2
# A row whose gradient is below this is fitted perfectly, and a rough weight above this may be running off.
_NO_PULL, _STEEP = 1e-6, 4.0


class Coefficient(NamedTuple):
    estimate: float
    low: float
    high: float


class PlainLogit:
    """Each period but the last has constants of its own, so the model describes the last."""

    def __init__(
        self, form: Form, choices: Choices, options: list[str], features: list[str], sampling: Sampling
    ) -> None:
        self.flags, self.options = Flags.of(choices.people, features), options
        for rows, why in self.flags.faults(choices.people):
            raise IncentivaError(f"row {choices.numbers[rows[0]]}: {why}")
        periods = periods_of(choices.batches, choices.sizes)
        self._earlier_periods = int(periods[-1])
        self.features = [*self.flags.names, *(f"period {n + 1}" for n in range(self._earlier_periods))]
        choices = choices._replace(people=self.prepared(choices.people, periods))
        if np.isnan(choices.people.features).any():
            raise IncentivaError("a feature has blanks, which only the flexible model takes")
        form = form._replace(dim=len(self.features))
        self.design = Design.around(form, choices.people)
        mode, self.posterior = self._maximum(choices)
        self.log_likelihood = mode.log_likelihood
        if sampling.errors != "classical":
            self.posterior = self.posterior._replace(root=self._sandwich_root(choices, sampling))

    @property
    def utility(self) -> Design:
        return self.design

    def prepared(self, people: People, periods: Ints | None = None) -> People:
        """With an array of terms. By default, all are in the last period."""
        people = self.flags.applied(people)
        if not self._earlier_periods:
            return people
        flags = np.zeros((*people.available.shape, self._earlier_periods))
        if periods is not None:
            flags[:] = periods[:, None, None] == np.arange(self._earlier_periods)
        terms = np.concatenate([people.features, flags * people.available[:, :, None]], axis=2)
        return people._replace(features=terms)

    def coefficients(self, base: int, level: float) -> dict[str, Coefficient]:
        (names, matrix), z = self.terms(base), NormalDist().inv_cdf((1 + level) / 2)
        means, errors = matrix @ self.posterior.centre, z * self.standard_errors(base)
        return {
            name: Coefficient(m, m - e, m + e) for name, m, e in zip(names, means.tolist(), errors.tolist())
        }

    def standard_errors(self, base: int) -> Floats:
        return np.linalg.norm(self.terms(base)[1] @ self.posterior.root, axis=1)

    def terms(self, base: int = 0) -> tuple[list[str], Floats]:
        """Names, and the matrix that turns parameters into weights in the data's units."""
        design, form = self.design, self.design.form
        unit, others = np.eye(design.size), [option for option in range(form.arms) if option != base]
        at_zero = design.base_terms(
            People(np.zeros((1, *design.centres.shape)), np.ones((1, form.arms), bool))
        )[0]
        rows = {
            f"constant of {self.options[o]}": unit[:, : design.base_size] @ (at_zero[o] - at_zero[base])
            for o in others
            if form.constants
        }
        for feature, name in enumerate(self.features):
            if design.personal[feature]:
                weights = np.vstack([np.zeros(design.size), design.personal_weights(feature, unit).T])
                rows |= {f"{name} on {self.options[o]}": weights[o] - weights[base] for o in others}
            else:
                rows[name] = design.feature_weight(feature, unit)
        if form.response == "jump":
            rows["any payment"] = unit[design.blocks.response.start]
        if not design.pays_through_cost:
            rows["payment"] = unit[-1] / form.max_payment
        return list(rows), np.array(list(rows.values()))

    def _maximum(self, choices: Choices) -> tuple[Mode, Posterior]:
        design, names = self.design, self._parameter_names()
        reached, found = _rough_fit(design, choices), None
        # The search for a maximum that does not exist is long, so on a first sign of that the check comes first.
        if is_checked := np.abs(reached).max() > _STEEP:
            require_a_finite_fit(design, choices, names, self.options, reached)
        for strength in (_RIDGE, _LEAST_RIDGE):
            ridge = _ridge(design, strength)
            with contextlib.suppress(np.linalg.LinAlgError):
                mode = maximise(design, choices, ridge, reached)
                reached, found = mode.parameters, (mode, Posterior.gaussian(mode.expansion.plus(ridge)))
                if np.linalg.norm(found[1].root, axis=1).max() < _LOOSE:
                    break
            if strength == _RIDGE and not is_checked:
                require_a_finite_fit(design, choices, names, self.options, reached)
        if found is None:
            raise IncentivaError(
                "a plain logit cannot be fitted, since some cells are too far from all others: "
                "correct them, or leave their rows out with --where"
            )
        return found

    def _sandwich_root(self, choices: Choices, sampling: Sampling) -> Floats:
        """With the factor G / (G - 1) for G clusters, or people, as Stata has it."""
        size, clusters = self.design.size, sampling.clusters
        groups = round(choices.sizes.sum()) if clusters is None else int(clusters.max()) + 1
        if groups <= size:
            raise IncentivaError(
                f"{sampling.errors} errors need more {'choices' if clusters is None else 'clusters'} than the "
                f"model's {size} terms, and there are {groups}"
            )
        meat, sums, done = np.zeros((size, size)), np.zeros((0 if clusters is None else groups, size)), 0
        for scores in row_scores(self.design, choices, self.posterior.centre):
            rows, done = slice(done, done + len(scores)), done + len(scores)
            if clusters is not None:
                np.add.at(sums, clusters[rows], scores)
            else:
                # A row with a count holds the sum of that many people's equal scores.
                meat += scores.T @ (scores / choices.sizes[rows, None] if sampling.counts else scores)
        root = self.posterior.root
        sizes, directions = np.linalg.eigh(root.T @ (meat + sums.T @ sums) @ root * groups / (groups - 1))
        return root @ (directions * np.sqrt(sizes.clip(0))) @ directions.T

    def _parameter_names(self) -> list[str]:
        form, others = self.design.form, self.options[1:]
        features = list(zip(self.features, self.design.personal))
        return [
            *(f"constant of {option}" for option in others if form.constants),
            *(name for name, is_personal in features if not is_personal),
            *(f"{name} on {option}" for name, is_personal in features if is_personal for option in others),
            *["any payment"] * (form.response == "jump"),
            *["payment"] * (not self.design.pays_through_cost),
        ]


def _ridge(design: Design, strength: float) -> Quadratic:
    return Quadratic(strength * np.eye(design.size), np.zeros(design.size))


def _rough_fit(design: Design, choices: Choices) -> Floats:
    """Where to start. From zero, a wild cell holds its weight back for dozens of steps."""
    people, zero = choices.people, np.zeros(design.size)
    is_far = (np.abs(people.features - design.centres) > _WILD * design.scales) & people.available[:, :, None]
    is_tame = np.ones(people.size, bool)
    for cells in (is_far, choices.payments > _WILD * design.form.max_payment):
        is_tame[np.flatnonzero(cells) // max(cells[0].size, 1)] = False
    if not is_tame.any() or (is_tame.all() and people.size < 2 * _ROUGH_ROWS):
        return zero
    some = choices.take(np.flatnonzero(is_tame)[:: people.size // _ROUGH_ROWS + 1])
    rough = maximise(design, some, _ridge(design, _ROUGH_RIDGE), tolerance=1e-3).parameters
    if is_tame.all():
        return rough
    wild = choices.take(~is_tame)
    is_foreseen = np.concatenate(
        [np.abs(each).max(axis=1) < _NO_PULL for each in row_scores(design, wild, rough)]
    )
    if is_foreseen.all():
        return rough
    # Wild cells that speak against the rest pull their own weights to nearly zero, and leave the others.
    rest = Choices.joined([some, wild.take(~is_foreseen)])
    rough, of_wild = maximise(design, rest, _ridge(design, _ROUGH_RIDGE)).parameters, likelihood(design, wild)
    return rough if of_wild(rough).log_likelihood >= of_wild(zero).log_likelihood else zero
