"""All past choices, in bounded space."""

from typing import Any

import numpy as np

from incentiva.choice.data import Choices, People
from incentiva.choice.design import Design, Form
from incentiva.choice.logit import Mode, Quadratic, maximise
from incentiva.choice.posterior import Posterior, wide_prior
from incentiva.core.contracts import Floats

_KEPT_ROWS = 6_000
_SAMPLE = 1_000
_TOLERANCE = 1e-2


def tally(choices: Choices) -> Floats:
    """For each option: how many took it, and how many had it; and of the payments that those were offered
    on it, the sum, the sum of squares, and how many were above zero.
    """
    counts, paid, available = (
        np.ascontiguousarray(a.T) for a in (choices.counts, choices.payments, choices.people.available)
    )
    met = counts.sum(axis=0) * available
    return np.array([each.sum(axis=1) for each in (counts, met, met * paid, met * paid**2, met * (paid > 0))])


class Evidence:
    """Recent rows are kept, and fitted exactly. When they are many, a quadratic takes their place.

    With thousands of people behind it, the quadratic is as good as the rows, so an update's cost does not
    grow with the past.
    """

    def __init__(self, form: Form) -> None:
        self.form = form
        self.recent = Choices.none(form.arms, form.dim)
        self.folded: tuple[Design, Quadratic] | None = None
        #: Some people to stand for the population in estimates.
        self.sample = self.recent.people
        self.tallies = tally(self.recent)

    @property
    def people(self) -> int:
        return int(self.tallies[0].sum())

    def add(self, choices: Choices) -> None:
        self._resample(choices)
        self.tallies += tally(choices)
        self.recent = Choices.gathered([self.recent, choices])
        if self.recent.people.size > _KEPT_ROWS:
            design, _, total = self._fit(None)
            self.folded, self.recent = (design, total), Choices.none(self.form.arms, self.form.dim)

    def _resample(self, choices: Choices) -> None:
        """Keep `sample` an even draw from everyone so far, whatever order they came in."""
        reached, rng = choices.counts.sum(axis=1).cumsum(), np.random.default_rng(self.people)
        if len(reached):
            everyone = self.people + int(reached[-1])
            picks = rng.choice(everyone, min(_SAMPLE, everyone), replace=False) - self.people
            kept = self.sample.take(rng.permutation(self.sample.size)[: np.sum(picks < 0)])
            self.sample = kept.joined(
                choices.people.take(np.searchsorted(reached, picks[picks >= 0], "right"))
            )

    def posterior(
        self, start: Floats | None = None, coming: People | None = None
    ) -> tuple[Design, Posterior, Floats]:
        """Also returns the mode, which is a good `start` for the next call.

        The people who are `coming` help to set the features' scales, which before any outcome nothing else can.
        """
        design, mode, total = self._fit(start, coming)
        return design, Posterior.flexible(design, total), mode.parameters

    def _fit(self, start: Floats | None, coming: People | None = None) -> tuple[Design, Mode, Quadratic]:
        if self.folded:
            design, past = self.folded
        else:
            seen = self.recent.people
            design = Design.around(self.form, seen.joined(coming.take(slice(200))) if coming else seen)
            past = Quadratic(np.zeros((design.size, design.size)), np.zeros(design.size))
        prior = past.plus(wide_prior(design))
        if start is None or len(start) != design.size:
            start = np.asarray(np.linalg.solve(prior.precision, prior.linear), np.float64)
        mode = maximise(design, self.recent, prior, start, _TOLERANCE)
        return design, mode, past.plus(mode.expansion)

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = self.recent.arrays() | {
            "tallies": self.tallies,
            "cost": np.array(-1 if self.form.cost is None else self.form.cost),
        }
        arrays |= {"sample_features": self.sample.features, "sample_available": self.sample.available}
        if self.folded:
            design, past = self.folded
            arrays |= past._asdict() | {
                "centres": design.centres,
                "scales": design.scales,
                "personal": design.personal,
            }
        return arrays

    def restore(self, arrays: Any) -> None:
        self.form = self.form._replace(cost=None if arrays["cost"] < 0 else int(arrays["cost"]))
        self.recent, self.tallies = Choices.from_arrays(arrays), np.array(arrays["tallies"])
        self.sample = People(arrays["sample_features"], arrays["sample_available"])
        if "precision" in arrays:
            design = Design(self.form, arrays["centres"], arrays["scales"], arrays["personal"])
            self.folded = design, Quadratic(arrays["precision"], arrays["linear"])
