"""Who responds: the extra take-up that one payment brings, among people grouped by each of their features."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from incentiva.choice.belief import Belief
from incentiva.choice.data import People
from incentiva.choice.estimates import Interval
from incentiva.choice.logit import probabilities
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints
from incentiva.fitting.groups import Groups, groups_of

_DRAWS, _DRAWS_AT_ONCE = 300, 25
_MOST_FEATURES, _MOST_GROUPS, _FEWEST_IN_A_GROUP = 4, 8, 20
# The chance of a false "clear", shared among all groups of all features.
_FALSE_ALARMS = 0.05
# Groups whose extra take-up is closer than one point are alike for any purpose.
_LEAST_DIFFERENCE = 0.01


class Segment(NamedTuple):
    """Some people, their share of everyone, their take-up with no offer, and what the payment adds to it."""

    label: str
    share: float
    baseline: float
    estimate: float
    low: float
    high: float


class Difference(NamedTuple):
    """A feature by which the extra take-up clearly differs.

    Attributes:
        in_log_odds: Whether the response clearly differs in log-odds too. If not, the baseline may explain it all.
        hidden: How many levels are left out, between those that respond most and least.
    """

    feature: str
    segments: list[Segment]
    in_log_odds: bool
    hidden: int


class Responders(NamedTuple):
    """`put_off` names the groups whose whole interval is below zero. `differences` has the largest first."""

    option: str
    payment: float
    everyone: Segment
    differences: list[Difference]
    put_off: list[str]

    def findings(self) -> list[str]:
        """In sentences."""
        if not self.differences:
            return ["There are no clear differences in who responds."]
        real, other = (
            ", ".join(each.feature for each in self.differences if each.in_log_odds == kind)
            for kind in (True, False)
        )
        lines = [f"The response to money differs by {real}."] if real else []
        if other:
            lines.append(
                f"The differences by {other} may come from the baseline alone: in log-odds there are no clear "
                "differences, and the same push moves more people where take-up is near half."
            )
        return [
            *lines,
            f"Put off by the payment: {'; '.join(self.put_off)}."
            if self.put_off
            else "No group is clearly put off.",
        ]


def find_responders(
    belief: Belief,
    people: People,
    columns: dict[str, Column],
    option: tuple[int, str],
    payment: float,
    level: float,
) -> Responders:
    """`people` have the option and are prepared. `columns` are their own features, as the table had them."""
    rng = np.random.default_rng(0)
    parameters = np.vstack([belief.mean, belief.posterior.draw(rng, _DRAWS)])
    baseline, extra, lift = _responses(belief, people, parameters, option[0], payment)

    def segments(labels: Sequence[str], places: Ints) -> tuple[list[Segment], Floats, Floats]:
        sizes = np.bincount(places + 1, minlength=len(labels) + 1)[1:]
        rows = np.flatnonzero(places >= 0)
        means = csr_array((1 / sizes[places[rows]], (places[rows], rows)), (len(labels), people.size))
        extras, lifts = (_group_draws(means, sizes, each, rng) for each in (extra, lift))
        interval = Interval.of(extras, level, means @ extra[:, 1:].mean(axis=1, dtype=float))
        figures = np.array([sizes / people.size, means @ baseline, *interval]).T.tolist()
        return [Segment(label, *row) for label, row in zip(labels, figures)], extras, lifts

    grouped = {name: groups for name, column in columns.items() if len((groups := _groups(column))[0]) > 1}
    ranked = []
    for name, (labels, places) in grouped.items():
        found, extras, lifts = segments(labels, places)
        shares, estimates = np.array([(each.share, each.estimate) for each in found]).T
        bar = NormalDist().inv_cdf(1 - _FALSE_ALARMS / (2 * len(grouped) * len(labels)))
        if np.ptp(estimates) >= _LEAST_DIFFERENCE and _clearest_gap(extras, shares) > bar:
            is_real = bool(np.ptp(lifts.mean(axis=0)) > 1e-4 and _clearest_gap(lifts, shares) > bar)
            hidden = max(len(found) - _MOST_GROUPS, 0)
            put_off = [f"{name} {each.label}" for each in found if each.high < 0]
            if hidden:
                found.sort(key=lambda each: -each.estimate)
                del found[_MOST_GROUPS // 2 : -_MOST_GROUPS // 2]
            size = float(np.cov(estimates, aweights=shares, ddof=0))
            ranked.append(((is_real, size), Difference(name, found, is_real, hidden), put_off))
    ranked = sorted(ranked, key=lambda each: each[0], reverse=True)[:_MOST_FEATURES]
    (everyone,), _, _ = segments(["everyone"], np.zeros(people.size, np.int64))
    put_off = [group for *_, groups in ranked for group in groups]
    return Responders(option[1], payment, everyone, [each for _, each, _ in ranked], put_off)


def _responses(
    belief: Belief, people: People, parameters: Floats, option: int, payment: float
) -> tuple[Floats, Floats, Floats]:
    """Each person's take-up with no offer; and, people × draws, the rise in take-up and in its log-odds."""
    baselines, extras, lifts = [], [], []
    for first in range(0, len(parameters), _DRAWS_AT_ONCE):
        some = parameters[first : first + _DRAWS_AT_ONCE]
        base, weights = belief.utility.effects(people, some, np.arange(len(some))[:, None])
        curves = belief.utility.curves(some, np.array([payment]))
        lift = (weights[:, :, option] @ curves)[..., 0]
        share = probabilities(np.where(people.available, base, -np.inf))[:, :, option]
        boosted = share * np.exp(lift.clip(-300, 300))
        baselines.append(share[0])
        extras.append(boosted / (1 - share + boosted) - share)
        lifts.append(lift)
    return baselines[0], np.vstack(extras).T.copy(), np.vstack(lifts).T.copy()


def _group_draws(means: csr_array, sizes: Ints, figures: Floats, rng: np.random.Generator) -> Floats:
    """draws × groups. A group is itself a sample, and by chance holds more people of some other kind."""
    averages = means @ figures
    scatter = np.sqrt(np.maximum(means @ figures[:, 0] ** 2 - averages[:, 0] ** 2, 0) / sizes)
    return averages[:, 1:].T + scatter * rng.standard_normal((_DRAWS, len(sizes)))


def _clearest_gap(draws: Floats, shares: Floats) -> float:
    """How far any group lies from the average, in standard deviations."""
    gaps = draws - (draws @ shares / shares.sum())[:, None]
    return float(np.max(np.abs(gaps.mean(axis=0)) / np.maximum(gaps.std(axis=0), 1e-12)))


def _groups(column: Column) -> Groups:
    """Levels or quartiles, without those too small to judge."""
    groups = groups_of(column, 4, _MOST_GROUPS)
    return groups.keeping(groups.sizes >= _FEWEST_IN_A_GROUP)
