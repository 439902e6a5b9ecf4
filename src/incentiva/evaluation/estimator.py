"""What another policy would have earned on the offers of a log, and whether the log can tell."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import number
from incentiva.evaluation.log import Log
from incentiva.evaluation.regression import Corrected, corrected
from incentiva.evaluation.terms import MOST_AMOUNTS, Terms

_FEWEST_MATCHES, _AMPLE_MATCHES = 30, 300
_OPTIONS_NAMED = 5
# How far an offer may be from the policy's and still count, as shares of the largest payment. The last reaches
# from any amount to the nearest quarter of the range, where the principal keeps a least probability.
_WINDOWS = (0.0, 0.025, 0.06, 0.125)
# Where the regression knows all that offers depended on, no residual counts for more than this many.
_MOST_WEIGHT = 15.0
# In standard errors: a difference that is taken as real.
_EVIDENT = 2.5
_MOST_UNSUPPORTED, _NOTABLE_SHARE = 1 / 3, 0.01
# Where the policy could not have been followed, take-up is allowed to be out by this much.
_BLIND_ERROR = 0.2
# No regression has quite the right form. As deviations of take-up: its error where it stands in for weights that
# were cut, and where it bridges a gap as wide as the largest payment.
_MISFIT, _MISFIT_OVER_A_GAP = 0.01, 0.25


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Evaluation:
    """Value net of payment and contact costs, for each offer: the average over all the offers that were used.

    Attributes:
        actual: What those offers really earned.
        difference: The policy's value less `actual`, with an interval of its own.
        offers: How many were used.
        matches: How many of them were what the policy would have offered, or close to it.
        notes: What was left out, and what the answer assumes.
    """

    estimate: float
    low: float
    high: float
    level: float
    actual: float
    difference: Interval
    offers: int
    matches: int
    notes: tuple[str, ...]


def evaluate_log(log: Log, policy: Floats, level: float = 0.9) -> Evaluation:
    level, policy = number("level", level, 0.5, 0.999), policy * log.available
    terms, notes = Terms(log, policy), list(log.notes)
    if log.people.max() + 1 < log.size:
        notes.append(
            "people appear more than once, and an offer's effect on their later choices is not counted"
        )
    is_explained = log.features is not None and not terms.is_partial
    gaps, windows = _gaps(log, policy), _WINDOWS if _is_on_a_curve(log) else _WINDOWS[:1]
    for window in windows:
        plain = (gaps <= window + 1e-9) / log.probabilities
        steady = np.minimum(plain, _MOST_WEIGHT) if is_explained else plain
        if _effective(steady) >= _AMPLE_MATCHES:
            break
    _require_matches(log, steady)
    unsupported = _unsupported(log, (gaps <= windows[-1] + 1e-9) / log.probabilities, notes)
    if window and gaps[plain > 0].max() > 1e-9:
        notes.append(
            f"few offers were exactly the policy's, so those within {window * log.payments.max():.3g} of it count "
            "too. That assumes that take-up has no sharp step there"
        )
    if log.features is None and plain.max() > _MOST_WEIGHT:
        notes.append(
            "a few rare offers weigh heavily. Naming the features that offers depended on narrows the interval"
        )
    result, unbiased = corrected(log, policy, terms, [steady / steady.sum(), plain / plain.sum()])
    cut = 1 - steady.sum() / plain.sum()
    if _disagree(log, result, unbiased):
        result, cut = unbiased, 0.0
        notes.append(
            "the rarest offers disagree with the regression, as when the response changes, so they count in full "
            "and the interval is wider"
        )
    stake = float(np.ptp(log.worth() - policy, axis=1).mean())
    bridged = np.average(gaps[steady > 0], weights=steady[steady > 0])
    result = result._replace(
        doubts=np.r_[result.doubts, stake * _MISFIT * cut, stake * _MISFIT_OVER_A_GAP * bridged]
    )
    earned, blind = log.earned(), stake * _BLIND_ERROR * unsupported
    actual = float(earned.mean())
    difference = Corrected(
        result.estimate - actual, result.errors - (earned - actual) / log.size, 0.0, result.doubts
    )
    return Evaluation(
        *_interval(log, result, level, blind),
        level,
        actual,
        _interval(log, difference, level, blind),
        log.size,
        int(np.count_nonzero(plain)),
        tuple(notes),
    )


def _is_on_a_curve(log: Log) -> bool:
    """Whether many payments were drawn at random, rather than a few, or many by a fixed rule."""
    drawn = log.payments[log.probabilities <= 0.5]
    return any(len(np.unique(paid[paid > 0])) > MOST_AMOUNTS for paid in drawn.T)


def _gaps(log: Log, policy: Floats) -> Floats:
    """How far each offer was from the policy's. Something is never close to nothing, nor to more than was ever paid."""
    most = log.payments.max(axis=0)
    is_unlike = ((log.payments > 0) != (policy > 0)) | (policy > most * (1 + 1e-9))
    return np.where(is_unlike, np.inf, np.abs(log.payments - policy) / (float(most.max()) or 1.0)).max(axis=1)


def _effective(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / max(weights @ weights, 1e-300))


def _require_matches(log: Log, weights: Floats) -> None:
    count, people = np.count_nonzero(weights), _effective(np.bincount(log.people, weights))
    if people >= _FEWEST_MATCHES:
        return
    made = [f"on {name} {_in_brief(paid)}" for name, paid in zip(log.options, log.payments.T) if paid.any()]
    worth = f", which weigh as much as {people:.0f} people" * (round(people) < int(count))
    raise IncentivaError(
        f"the log cannot tell: {count:,} of its {log.size:,} offers were what this policy would have offered{worth}, "
        f"and it takes {_FEWEST_MATCHES}. The payments {', and '.join(made[:_OPTIONS_NAMED]) or 'were all 0'}"
    )


def _in_brief(payments: Floats) -> str:
    if len(amounts := np.unique(payments)) <= MOST_AMOUNTS + 1:
        return f"were {', '.join(f'{amount:g}' for amount in amounts)}"
    low, high = np.quantile(payments[payments > 0], [0.05, 0.95], method="nearest")
    return f"ran up to {amounts[-1]:g}, most of them from {low:g} to {high:g}"


def _unsupported(log: Log, weights: Floats, notes: list[str]) -> float:
    """The share of people to whom the policy's offer evidently never had a chance of being made.

    Where it always had one, the inverse probabilities of the offers that match it average 1.
    """

    def shortfall(rows: np.ndarray) -> float:
        own, chances = weights[rows], log.probabilities[rows]
        # A person's offers may all match or all miss, and a rare offer may just not have come up.
        swings = np.bincount(log.people[rows], own * np.sqrt(1 - chances))
        error = math.sqrt(swings @ swings + (1 - chances.min()) / chances.min() ** 2)
        return max(1 - (own.sum() + _EVIDENT * error) / len(own), float(np.mean((chances == 1) & (own == 0))))

    overall, periods = shortfall(np.ones(log.size, bool)), log.periods()
    if overall < _NOTABLE_SHARE:
        return 0.0
    matched = [
        periods == period for period in np.flatnonzero(np.bincount(periods, weights > 0) >= _FEWEST_MATCHES)
    ]
    # A period without evidence of a shortfall proves nothing, unless its matches stand for most of it.
    least = min(
        [overall, *(shortfall(rows) for rows in matched if weights[rows].mean() > 1 - _MOST_UNSUPPORTED)]
    )
    cause = f"at least {overall:.0%} of the offers had no chance of being what this policy would have offered"
    if least > _MOST_UNSUPPORTED:
        raise IncentivaError(f"the log cannot tell: {cause}")
    source = "other periods" if least < overall / 2 else "other people"
    notes.append(f"{cause}. For them the answer is modelled from {source}, and not measured")
    return least


def _disagree(log: Log, first: Corrected, second: Corrected) -> bool:
    variance = max(
        float(np.sum(np.bincount(log.people, first.errors - second.errors) ** 2)),
        second.modelled_variance - first.modelled_variance,
    )
    gap = abs(first.estimate - second.estimate)
    return gap > _EVIDENT * math.sqrt(variance) + 1e-9 * abs(first.estimate)


def _interval(log: Log, result: Corrected, level: float, margin: float) -> Interval:
    """Errors are summed by person. Where a few people make most of the variance, Student's t widens it."""
    squares = np.bincount(log.people, result.errors) ** 2
    variance = max(float(squares.sum()), result.modelled_variance) + float(result.doubts @ result.doubts)
    freedom = max(2 * variance**2 / max(float(squares @ squares), 1e-300), 2)
    half = float(stdtrit(freedom, (1 + level) / 2)) * math.sqrt(variance) + margin
    return Interval(result.estimate, result.estimate - half, result.estimate + half)
