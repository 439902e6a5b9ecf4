"""Fit past choices with the principal's own model, or with a plain logit."""

import dataclasses
import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from incentiva.choice.belief import Belief, Present
from incentiva.choice.data import Choices, People
from incentiva.choice.design import Form
from incentiva.choice.estimates import SAMPLE_CELLS, Estimates, cautions, curve_payments, estimate
from incentiva.choice.knowledge import Knowledge, Tallies
from incentiva.choice.offers import payment_levels
from incentiva.choice.remarks import remarks_on_features
from incentiva.core.columns import Column
from incentiva.core.errors import IncentivaError
from incentiva.core.names import plain
from incentiva.core.records import packed, unpacked
from incentiva.core.validation import by_option, floats, number
from incentiva.fitting.plain import PlainLogit
from incentiva.io.files import user_path
from incentiva.io.outputs import save

FORMAT_VERSION = 2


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
        self.tallies = Tallies.of(self.choices)
        if notes := cautions(self.tallies, knows_cost=self.cost >= 0):
            raise IncentivaError(notes[0])
        self.knowledge: Knowledge | None = None
        self.plain: PlainLogit | None = None
        if self.form.response == "flexible":
            blank = Knowledge.none(self.form.arms, self.form.dim, self.form.max_payment, self.cost)
            self.knowledge = blank.after(self.choices)
        else:
            self.plain = PlainLogit(self.form, self.choices, self.options, self.features)

    @property
    def people(self) -> int:
        return self.tallies.people

    @property
    def cost(self) -> int:
        """The feature that is a price, or -1."""
        return -1 if self.form.cost is None else self.form.cost

    @property
    def log_likelihood(self) -> float:
        if self.plain:
            return self.plain.log_likelihood
        chances = self.belief().take_up(self.prepared(self.choices.people), self.choices.payments)[0]
        return float(np.vdot(self.choices.counts, np.log(np.maximum(chances, 1e-300))))

    def prepared(self, people: People) -> People:
        return self.knowledge.prepared(people)[0] if self.knowledge else people

    def belief(self, values: object = None) -> Belief:
        known = by_option("values", {} if values is None else values, self.options)
        levels = payment_levels(self.form.max_payment, None, 200)
        if self.plain:
            return Belief(self.plain.design, self.plain.posterior, known, levels)
        assert self.knowledge
        return Belief(
            Present(self.knowledge.evidence.model), self.knowledge.evidence.posterior, known, levels
        )

    def coefficients(self, level: float = 0.9) -> dict[str, Coefficient]:
        """Each term's weight in the data's own units, with its interval."""
        assert self.plain
        (names, matrix), posterior = self.plain.terms(self.base), self.plain.posterior
        z = NormalDist().inv_cdf((1 + number("level", level, 0.01, 0.999)) / 2)
        means, errors = matrix @ posterior.centre, z * np.linalg.norm(matrix @ posterior.root, axis=1)
        return {
            name: Coefficient(m, m - e, m + e) for name, m, e in zip(names, means.tolist(), errors.tolist())
        }

    def estimates(
        self, values: object = None, level: float = 0.9, payments: ArrayLike | None = None
    ) -> Estimates:
        """As for `PopulationPrincipal`. Without `values`, the best offer is nothing.

        `values` holds one number for each option: a list, or a mapping from names in which the rest are 0.
        """
        belief, level = self.belief(values), number("level", level, 0.01, 0.999)
        asked = curve_payments(self.form.max_payment) if payments is None else floats("payments", payments)
        people = self.prepared(self.sample(SAMPLE_CELLS // self.form.arms))
        tops = np.full(self.form.arms, len(belief.levels) - 1)
        estimates = estimate(belief, people, self.tallies, tops, level, asked, self.cost)
        notes = remarks_on_features(self.choices, self.features, lambda row: f"row {row}")
        return dataclasses.replace(estimates, notes=(*estimates.notes, *notes))

    def sample(self, size: int) -> People:
        """Up to `size` of the people, evenly spread through the data."""
        return self.choices.sample(size)

    def check_fits(self, arms: int, features: Sequence[str], dim: int) -> None:
        """Raise unless a principal with these options and features can start from it."""
        if (self.form.arms, self.form.dim) != (arms, dim):
            raise IncentivaError(
                f"the fit has {self.form.arms} options and {self.form.dim} features, "
                f"but the principal has {arms} and {dim}"
            )
        if list(map(plain, features)) != list(map(plain, self.features)):
            raise IncentivaError(
                f"the fit has the features {self.features}, but the principal has {list(features)}"
            )

    def refit(self, response: str) -> "Fit":
        return Fit(
            self.form._replace(response=response), self.choices, self.options, self.features, self.base
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """The choices themselves, without ids. They are fitted again when they are loaded."""
        about = {
            "form": self.form._asdict(),
            "options": self.options,
            "features": self.features,
            "base": self.base,
        }
        return packed(self.choices) | {"about": np.array(json.dumps({"version": FORMAT_VERSION} | about))}

    @staticmethod
    def from_arrays(arrays: Mapping[str, np.ndarray]) -> "Fit":
        about = json.loads(str(arrays["about"]))
        if about["version"] > FORMAT_VERSION:
            raise IncentivaError("it was written by a newer Incentiva: upgrade this one")
        return Fit(
            Form(**about["form"]),
            unpacked(arrays, (Choices, People, Column))
            if about["version"] > 1
            else _choices_of_format_1(arrays),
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


def _choices_of_format_1(arrays: Mapping[str, np.ndarray]) -> Choices:
    people, counts = People(arrays["features"], arrays["available"]), arrays["counts"]
    batches, rows = np.zeros(people.size, np.int64), np.arange(people.size) + 2
    return Choices(people, arrays["payments"], counts, counts.sum(axis=1), batches, rows)


def load_fit(source: "Fit | str | Path") -> Fit:
    """A fit from the file that `Fit.save` wrote."""
    if isinstance(source, Fit):
        return source
    try:
        with np.load(user_path(source), allow_pickle=False) as arrays:
            return Fit.from_arrays(arrays)
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise IncentivaError(f"{source} cannot be read as a file from `incentiva fit`: {error}") from None
