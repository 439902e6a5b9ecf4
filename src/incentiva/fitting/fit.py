"""Fit past choices with the principal's own model, or with a plain logit."""

import dataclasses
import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from incentiva.choice.belief import Belief
from incentiva.choice.data import Choices, People
from incentiva.choice.design import Design, Form
from incentiva.choice.estimates import Estimates, cautions, estimate
from incentiva.choice.evidence import Evidence, tally
from incentiva.choice.logit import Quadratic, likelihood, maximise
from incentiva.choice.offers import payment_levels
from incentiva.choice.posterior import Posterior
from incentiva.choice.values import Values
from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import by_option, floats, number
from incentiva.io.files import user_path
from incentiva.io.outputs import save

FORMAT_VERSION = 1
_SAMPLE = 1_000


class Coefficient(NamedTuple):
    estimate: float
    low: float
    high: float


@dataclass
class Fit:
    """A model of past choices. Its constants are reported against the option `base`."""

    form: Form
    choices: Choices
    options: list[str]
    features: list[str]
    base: int = 0

    def __post_init__(self) -> None:
        self.tallies = tally(self.choices)
        if self.form.response == "flexible":
            self._check_terms(Design.around(self.form._replace(response="logit"), self.choices.people))
            evidence = Evidence(self.form)
            evidence.add(self.choices)
            self.design, self.posterior, _ = evidence.posterior()
            self.log_likelihood = likelihood(self.design, self.choices)(self.posterior.mean()).log_likelihood
        else:
            self.design = Design.around(self.form, self.choices.people)
            self.posterior, self.log_likelihood = self._maximum_likelihood()

    @property
    def people(self) -> int:
        return int(self.tallies[0].sum())

    def coefficients(self, level: float = 0.9) -> dict[str, Coefficient]:
        """Each term's weight in the data's own units, with its interval."""
        names, matrix = self._terms(self.design, self.base)
        means, z = (
            matrix @ self.posterior.mean(),
            NormalDist().inv_cdf((1 + number("level", level, 0.01, 0.999)) / 2),
        )
        errors = z * np.sqrt(np.einsum("tp,pq,tq->t", matrix, self.posterior.covariance(), matrix))
        return {
            name: Coefficient(mean, mean - e, mean + e)
            for name, mean, e in zip(names, means.tolist(), errors.tolist())
        }

    def estimates(self, values: Any = None, level: float = 0.9, payments: Any = None) -> Estimates:
        """As for `PopulationPrincipal`. Without `values`, the best offer is nothing.

        `values` holds one number for each option: a list, or a mapping from names in which the rest are 0.
        """
        arms, levels = self.form.arms, payment_levels(self.form.max_payment, None, 200)
        known = Values(
            arms,
            self.form.dim,
            1.0,
            by_option("values", {} if values is None else values, self.options),
            None,
        )
        belief = Belief(self.design, self.posterior, known, levels)
        payments = None if payments is None else floats("payments", payments)
        top_levels = np.full(arms, len(levels) - 1)
        estimates = estimate(
            belief,
            self.sample(_SAMPLE),
            self.tallies,
            top_levels,
            number("level", level, 0.01, 0.999),
            payments,
        )
        if self.form.response == "flexible":
            try:
                self.refit("logit")
            except IncentivaError as error:
                return dataclasses.replace(
                    estimates, notes=(f"{error}; these figures lean on the prior", *estimates.notes)
                )
        return estimates

    def sample(self, size: int) -> People:
        """Up to `size` of the people, evenly spread through the data."""
        reached = self.choices.counts.sum(axis=1).cumsum()
        size = min(size, self.people)
        return self.choices.people.take(
            np.searchsorted(reached, (np.arange(size) + 0.5) * self.people / size)
        )

    def refit(self, response: str) -> "Fit":
        return Fit(
            self.form._replace(response=response), self.choices, self.options, self.features, self.base
        )

    def arrays(self) -> dict[str, Any]:
        """The choices themselves, without ids. They are fitted again when they are loaded."""
        about = {
            "form": self.form._asdict(),
            "options": self.options,
            "features": self.features,
            "base": self.base,
        }
        return self.choices.arrays() | {"about": json.dumps({"version": FORMAT_VERSION} | about)}

    @staticmethod
    def from_arrays(arrays: Any) -> "Fit":
        about = json.loads(str(arrays["about"]))
        if about["version"] > FORMAT_VERSION:
            raise IncentivaError("it was written by a newer Incentiva: upgrade this one")
        return Fit(
            Form(**about["form"]),
            Choices.from_arrays(arrays),
            about["options"],
            about["features"],
            about["base"],
        )

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez_compressed(content, **self.arrays())
        return content.getvalue()

    def save(self, path: str | Path) -> None:
        """A different file at `path` is moved aside, not replaced."""
        save({user_path(path): self.to_bytes()})

    def _terms(self, design: Design, base: int = 0) -> tuple[list[str], Floats]:
        """Names, and the matrix that turns parameters into weights in the data's units."""
        unit = np.eye(design.size)
        at_zero = design.base_terms(
            People(np.zeros((1, *design.centres.shape)), np.ones((1, self.form.arms), bool))
        )[0]
        rows = {
            f"constant of {option}": unit[:, : design.base_size] @ (terms - at_zero[base])
            for option, terms in zip(self.options, at_zero)
            if option != self.options[base]
        }
        for feature, name in enumerate(self.features):
            if design.personal[feature]:
                weights = np.vstack([np.zeros(design.size), design.personal_weights(feature, unit).T])
                rows |= {
                    f"{name} on {o}": row - weights[base]
                    for o, row in zip(self.options, weights)
                    if o != self.options[base]
                }
            else:
                rows[name] = design.feature_weight(feature, unit)
        if design.form.response == "jump":
            rows["any payment"] = unit[design.base_size]
        if design.form.response != "flexible" and not design.pays_through_cost:
            rows["payment"] = unit[-1] / self.form.max_payment
        return list(rows), np.array(list(rows.values()))

    def _check_terms(self, design: Design) -> None:
        """Raise if the data cannot tell the terms apart."""
        if notes := cautions(self.tallies, knows_cost=self.form.cost is not None):
            raise IncentivaError(notes[0])
        information = likelihood(design, self.choices)(np.zeros(design.size)).expansion.precision
        sizes, directions = np.linalg.eigh(information / self.people)
        if sizes[0] < 1e-10:
            involved = self._names_along(design, directions[:, 0])
            problem = "does not vary" if len(involved) == 1 else "are collinear: one follows from the others"
            raise IncentivaError(
                f"{' and '.join(involved)} {problem}, so its effect cannot be fitted. Leave it out"
            )

    def _names_along(self, design: Design, direction: Floats) -> list[str]:
        # Terms are listed in another order than parameters, and constants mix with all of them.
        names, matrix = self._terms(design)
        slots = [
            row if row < self.form.arms - 1 else np.abs(matrix[row]).argmax() for row in range(len(names))
        ]
        return [repr(name) for name, slot in zip(names, slots) if abs(direction[slot]) > 0.05]

    def _maximum_likelihood(self) -> tuple[Posterior, float]:
        self._check_terms(self.design)
        # Too weak to move a fit, and enough to stop one that would run off to infinity.
        ridge = Quadratic(1e-8 * np.eye(self.design.size), np.zeros(self.design.size))
        mode = maximise(self.design, self.choices, ridge)
        sizes, directions = np.linalg.eigh(mode.expansion.precision)
        if sizes[0] < 1e-5:
            culprits = " and ".join(self._names_along(self.design, directions[:, 0]))
            raise IncentivaError(
                f"the choices are perfectly predicted by {culprits}"
                ", as when an option is never or always taken, so a plain logit has no finite fit"
            )
        return Posterior.gaussian(mode.expansion.plus(ridge)), mode.log_likelihood


def load_fit(source: "Fit | str | Path") -> Fit:
    """A fit from the file that `Fit.save` wrote."""
    if isinstance(source, Fit):
        return source
    try:
        with np.load(user_path(source), allow_pickle=False) as arrays:
            return Fit.from_arrays(arrays)
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise IncentivaError(f"{source} cannot be read as a file from `incentiva fit`: {error}") from None
