"""A plain logit by maximum likelihood, with its terms named in the data's own units."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from incentiva.choice.data import Choices, People
from incentiva.choice.design import Design, Form
from incentiva.choice.logit import Quadratic, likelihood, maximise
from incentiva.choice.posterior import Posterior
from incentiva.choice.seasons import periods_of
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.fitting.flags import Flags

# Too weak to move a fit, and enough to stop one that would run off to infinity.
_RIDGE = 1e-8


class Coefficient(NamedTuple):
    estimate: float
    low: float
    high: float


class PlainLogit:
    """Each period but the last has constants of its own, so the model describes the last."""

    def __init__(self, form: Form, choices: Choices, options: list[str], features: list[str]) -> None:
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
        self.design = design = Design.around(form, choices.people)
        self._check_terms(choices)
        ridge = Quadratic(_RIDGE * np.eye(design.size), np.zeros(design.size))
        mode = maximise(design, choices, ridge)
        sizes, directions = np.linalg.eigh(mode.expansion.precision)
        if sizes[0] < 1e-5:
            along = self._names_along(directions[:, 0])
            # Constants follow any feature that runs off, and are to blame only if they run alone.
            culprits = " and ".join(
                [name for name in along if not name[1:].startswith("constant of")] or along
            )
            raise IncentivaError(
                f"the choices are perfectly predicted by {culprits}"
                ", as when an option is never or always taken, so a plain logit has no finite fit"
            )
        self.posterior, self.log_likelihood = (
            Posterior.gaussian(mode.expansion.plus(ridge)),
            mode.log_likelihood,
        )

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
        means, errors = (
            matrix @ self.posterior.centre,
            z * np.linalg.norm(matrix @ self.posterior.root, axis=1),
        )
        return {
            name: Coefficient(m, m - e, m + e) for name, m, e in zip(names, means.tolist(), errors.tolist())
        }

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

    def _check_terms(self, choices: Choices) -> None:
        """Raise if the data cannot tell the terms apart."""
        information = likelihood(self.design, choices)(np.zeros(self.design.size)).expansion.precision
        sizes, directions = np.linalg.eigh(information / choices.counts.sum())
        if sizes[0] < 1e-10:
            involved = self._names_along(directions[:, 0])
            problem = "does not vary" if len(involved) == 1 else "are collinear: one follows from the others"
            raise IncentivaError(
                f"{' and '.join(involved)} {problem}, so its effect cannot be fitted. Leave it out"
            )

    def _names_along(self, direction: Floats) -> list[str]:
        # Terms are listed in another order than parameters, and constants mix with all of them.
        names, matrix = self.terms()
        constants = self.design.blocks.constants.stop
        slots = [row if row < constants else np.abs(matrix[row]).argmax() for row in range(len(names))]
        return [repr(name) for name, slot in zip(names, slots) if abs(direction[slot]) > 0.05]
