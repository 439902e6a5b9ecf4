"""Which terms matter. Each is either absent or has a spread from a short list, and the data weigh those cases.

A group's Gaussian prior is then set to shrink it as much as that average would. So a feature that does not
matter costs almost nothing, and one that does is hardly shrunk.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from incentiva.choice.terms import EVERY_OPTION, Group, Role
from incentiva.core.contracts import Floats, Ints

# A term that is present has one of these multiples of its usual spread, with these chances.
_MULTIPLES = np.array([0.25, 0.5, 1.0, 2.0, 4.0, 10.0])
_LOG_CHANCES = np.log([0.15, 0.3, 0.32, 0.18, 0.04, 0.01])
#: For each role and kind of term: the chance that it is present, and its usual spread in units of utility.
PRIORS: dict[tuple[int, str], tuple[float, float]] = {
    (Role.BASE, "line"): (0.4, 0.35),
    (Role.BASE, "rank"): (0.4, 0.35),
    (Role.BASE, "labels"): (0.35, 0.5),
    (Role.BASE, "curve"): (0.12, 0.25),
    (Role.BASE, "codes"): (0.02, 0.4),
    (Role.BASE, "pair"): (0.02, 0.25),
    (Role.BASE, "shock"): (0.05, 0.4),
    (Role.BASE, "trend"): (0.25, 0.2),
    (Role.GAIN, "one"): (0.08, 0.25),
    (Role.GAIN, "line"): (0.2, 0.5),
    (Role.GAIN, "rank"): (0.2, 0.5),
    (Role.GAIN, "labels"): (0.25, 0.9),
    (Role.GAIN, "curve"): (0.06, 0.35),
    (Role.GAIN, "codes"): (0.015, 0.7),
    (Role.GAIN, "pair"): (0.03, 0.45),
    (Role.BASE, "step"): (0.002, 0.6),
    (Role.BASE, "rule"): (2e-5, 0.7),
    (Role.GAIN, "step"): (0.004, 1.3),
    (Role.GAIN, "rule"): (2e-4, 1.6),
    (Role.BEND, "line"): (0.01, 0.4),
    (Role.BEND, "labels"): (0.01, 0.6),
}
PRIORS |= {
    (role, kind): prior
    for role in (Role.HUMP, Role.WAVE)
    for kind, prior in {
        "line": (0.015, 0.5),
        "rank": (0.015, 0.5),
        "labels": (0.015, 0.6),
        "curve": (0.005, 0.4),
    }.items()
}
# Without a limit on its spread, a week in which offers fell short of a threshold would pass for a terrible season.
_LARGEST_SEASON = 0.9
_LEADING_KINDS = ("line", "rank", "labels")
# A feature's curve, pairs and gain are likelier once it matters at all: odds are multiplied by a + b·relevance.
_CURVE_HEREDITY, _PAIR_HEREDITY, _GAIN_HEREDITY = (0.5, 3.0), (0.4, 3.0), (0.7, 0.8)
# A response that is peculiar to one option is less likely than one that all share.
_ONE_OPTION_ODDS = 0.3
# The chances above count as this many terms seen to be present, when a role turns out to have few or many.
_PRIOR_TERMS = 1.5


def prior_log_odds(groups: Sequence[Group], inclusions: Mapping[Group, float]) -> Floats:
    """For every group that there could be, given how likely each now seems to be present."""
    relevance: dict[tuple[int, int], float] = {}
    for group, inclusion in inclusions.items():
        if group.term.kind in _LEADING_KINDS:
            key = group.role, group.term.first
            relevance[key] = max(relevance.get(key, 0.0), inclusion)

    def inherited(rule: tuple[float, float], role: int, feature: int) -> float:
        return rule[0] + rule[1] * relevance.get((role, feature), 0.0)

    odds, families = np.empty(len(groups)), np.empty(len(groups), np.int64)
    for place, (role, option, (kind, first, second, conditions)) in enumerate(groups):
        chance = PRIORS[role, kind][0]
        factor = _ONE_OPTION_ODDS if role != Role.BASE and option != EVERY_OPTION else 1.0
        if kind == "pair":
            factor *= inherited(_PAIR_HEREDITY, role, first) * inherited(_PAIR_HEREDITY, role, second)
        elif kind == "curve":
            factor *= inherited(_CURVE_HEREDITY, role, first)
        elif role > Role.BEND:
            factor *= inherited(_PAIR_HEREDITY, Role.GAIN, first)
        elif role == Role.GAIN and first >= 0 and not conditions:
            factor *= inherited(_GAIN_HEREDITY, Role.BASE, first)
        odds[place], families[place] = (
            factor * chance / (1 - chance),
            4 * role + (3 if conditions else (first >= 0) + (second >= 0)),
        )
    if inclusions:
        seen, expected = np.array([inclusions.get(group, 0.0) for group in groups]), odds / (1 + odds)
        odds *= (
            (np.bincount(families, seen) + _PRIOR_TERMS) / (np.bincount(families, expected) + _PRIOR_TERMS)
        )[families]
    return np.log(odds)


class Units(NamedTuple):
    """Parameters that share a spread: a whole group, or one period's shock."""

    of_parameters: Ints
    groups: Ints
    spreads: Floats
    #: multiples × units
    variances: Floats

    @staticmethod
    def of(groups: Sequence[Group], sizes: Sequence[int]) -> "Units":
        is_split = np.array([group.term.kind == "shock" for group in groups], bool)
        owners = np.arange(len(groups)).repeat(np.where(is_split, sizes, 1).astype(np.int64))
        widths = np.where(is_split, 1, sizes).astype(np.int64)[owners]
        spreads = np.array([PRIORS[group.role, group.term.kind][1] for group in groups])
        largest = np.array([_LARGEST_SEASON if group.term.is_of_time else np.inf for group in groups])
        variances = np.minimum(_MULTIPLES[:, None] * spreads, largest)[:, owners] ** 2
        return Units(np.arange(len(owners)).repeat(widths), owners, spreads[owners], variances)

    def log_factors(self, pulls: Floats, masses: Floats) -> Floats:
        """multiples × units: the log of each case's prior chance times its Bayes factor against absence.

        Each parameter's log-likelihood, with the others averaged out, is pull·θ - ½·mass·θ².
        """
        variances = self.variances[:, self.of_parameters]
        gains = pulls**2 * variances / (1 + masses * variances) - np.log1p(masses * variances)
        starts = np.searchsorted(self.of_parameters, np.arange(len(self.groups)))
        return 0.5 * np.add.reduceat(gains, starts, axis=1) + _LOG_CHANCES[:, None]

    def weigh(self, pulls: Floats, masses: Floats, log_odds: Floats) -> tuple[Floats, Floats]:
        """Each group's chance of being present, and a prior variance for each parameter."""
        logs = self.log_factors(pulls, masses) + log_odds[self.groups]
        top = np.maximum(logs.max(axis=0), 0)
        chances = np.exp(logs - top)
        chances /= chances.sum(axis=0) + np.exp(-top)
        mass = np.bincount(self.of_parameters, masses**2) / np.maximum(
            np.bincount(self.of_parameters, masses), 1e-12
        )
        variances = self.variances
        trusted = (chances * variances / (1 + mass * variances)).sum(axis=0)
        matched = trusted / np.maximum(1 - mass * trusted, 1e-12)
        inclusions = np.zeros(len(log_odds))
        np.maximum.at(inclusions, self.groups, chances.sum(axis=0))
        return inclusions, np.maximum(matched, 1e-7)[self.of_parameters]
