"""What offers brought, measured against controls. No model is used, and the person is the unit of chance."""

from typing import NamedTuple

import numpy as np

from incentiva.choice.estimates import Interval
from incentiva.core.contracts import Floats, Ints

FEWEST_PEOPLE = 20
# People are compared with those who first came at about the same time.
_MOST_STRATA, _FEWEST_IN_A_STRATUM = 20, 40
_REFINEMENTS = 8


class Contrast(NamedTuple):
    """For each measure: its total among those with offers, less what as many controls would have had."""

    totals: Floats
    variances: Floats
    #: What the variance would gain if the controls varied as much as the others do.
    if_alike: Floats

    def plus(self, other: "Contrast") -> "Contrast":
        """`other` must rest on draws of its own."""
        return Contrast(*np.add(self, other))

    def interval(self, errors: float) -> Interval:
        """A few controls understate their own variance when actions are rare or rewards are skewed.

        So, as in Wilson's interval, the variance is that at the interval's end: the nearer this is to no effect,
        the more the controls are taken to vary as the others do.
        """
        nearness = np.ones(len(self.totals))
        for _ in range(_REFINEMENTS):
            reach = errors * np.sqrt(self.variances + nearness * self.if_alike)
            nearness = np.minimum(reach / np.maximum(np.abs(self.totals), 1e-300), 1)
        return Interval(self.totals, self.totals - reach, self.totals + reach)


def over_lasting_controls(measures: Floats, people: Ints, is_control: np.ndarray) -> Contrast | None:
    """None with too few people on either side. `measures` is measures × offers, and offers are in order of time.

    Each person's totals are compared, so it counts purchases that are only brought forward, and people who come
    back more often.
    """
    count, firsts = len(people), np.full(people.max(initial=-1) + 1, len(people))
    np.minimum.at(firsts, people, np.arange(count))
    firsts = np.sort(firsts[firsts < count])
    totals = np.array([np.bincount(people, each)[people[firsts]] for each in measures])
    return _contrast(totals, np.arange(len(firsts)), is_control[firsts])


def over_passing_controls(
    measures: Floats, people: Ints, is_control: np.ndarray
) -> tuple[Contrast, Contrast] | None:
    """For controls drawn anew for each offer: the effect on that offer alone, and with the person's later ones.

    The second is the whole effect only as far as the effects of a person's offers add up.
    """
    if not (at_once := _contrast(measures, people, is_control)):
        return None
    whole = _contrast(measures + _later(measures, people, is_control), people, is_control)
    assert whole
    return at_once, whole


def carries_over(measure: Floats, people: Ints, is_control: np.ndarray, errors: float) -> bool:
    """Whether passing controls show that an offer changes what the person does at later offers."""
    found = _contrast(_later(measure[None], people, is_control), people, is_control)
    return bool(found and abs(found.totals[0]) > errors * np.sqrt(found.variances[0]) > 0)


def _later(measures: Floats, people: Ints, is_control: np.ndarray) -> Floats:
    """For each offer: by how much the same person's later ones were above the average of their time."""
    strata, order = _strata(is_control), np.argsort(people, kind="stable")
    ends, later = np.searchsorted(people[order], people[order], "right") - 1, np.empty(measures.shape)
    for each, sums in zip(measures, later):
        running = (each - (np.bincount(strata, each) / np.bincount(strata))[strata])[order].cumsum()
        sums[order] = running[ends] - running
    return later


def _strata(is_control: np.ndarray) -> Ints:
    """Runs of units that each hold as many of the rarer side, so that none is without both."""
    is_rarer = is_control if is_control.mean() < 0.5 else ~is_control
    count = int(np.clip(is_rarer.sum() // _FEWEST_IN_A_STRATUM, 1, _MOST_STRATA))
    return (is_rarer.cumsum() - 1).clip(0) * count // is_rarer.sum()


def _contrast(measures: Floats, people: Ints, is_control: np.ndarray) -> Contrast | None:
    if min(np.count_nonzero(np.bincount(people[side])) for side in (is_control, ~is_control)) < FEWEST_PEOPLE:
        return None
    cells = 2 * _strata(is_control) + is_control
    sizes = np.bincount(cells, minlength=cells.max() // 2 * 2 + 2).clip(1)
    weights = np.column_stack([np.ones(len(sizes) // 2), -sizes[::2] / sizes[1::2]]).ravel()
    # The last factor allows for each cell's own mean having been taken out.
    pulls, figures = (weights * np.sqrt(sizes / (sizes - 1).clip(1)))[cells], []
    for each in measures:
        sums = np.bincount(cells, each, len(sizes))
        influence = pulls * (each - (sums / sizes)[cells])
        of_controls, of_others = (np.bincount(people, influence * side) for side in (is_control, ~is_control))
        alike = (of_others**2).sum() * np.mean(~is_control) / np.mean(is_control)
        variance = ((of_controls + of_others) ** 2).sum()
        figures.append((sums @ weights, variance, max(alike - (of_controls**2).sum(), 0)))
    return Contrast(*np.array(figures).T)
