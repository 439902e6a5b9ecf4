"""Time: the periods that each have a baseline of their own, and the test for a response that has changed."""

import numpy as np

from incentiva.choice.terms import Encoded, Term
from incentiva.core.contracts import Floats, Ints

_MOST_PERIODS, _FEWEST_IN_A_PERIOD = 30, 150
# A change in one coefficient of the response is taken to have one of these spreads, in units of utility.
_CHANGE_SPREADS = np.array([0.3, 0.6, 1.2])
_MOST_WATCHED_LEVELS = 16


def periods_of(batches: Ints, people: Floats) -> Ints:
    """Each row's period, from 0. Rows are in order of `batches`, and small batches share a period."""
    starts = np.flatnonzero(np.diff(batches, prepend=batches[0] - 1))
    least = max(_FEWEST_IN_A_PERIOD, people.sum() / _MOST_PERIODS)
    periods, period, held = np.empty(len(starts), np.int64), 0, 0.0
    # From the present backwards, so that the present has a whole period.
    for place, size in reversed(list(enumerate(np.add.reduceat(people, starts).tolist()))):
        if held >= least:
            period, held = period + 1, 0.0
        periods[place], held = period, held + size
    return (period - periods).repeat(np.diff(starts, append=len(batches)))


def likeliest_change(
    encoded: Encoded, responses: list[Floats], residuals: Floats, weights: Floats, has_a_past: bool
) -> tuple[int, float]:
    """The period in which the response most likely changed, and the Bayes factor for a change in any.

    Args:
        responses: The shape of the response to each payment, and then its fitted size. Each is options × rows.
        has_a_past: Whether rows before the first period have been folded into the fit.
    """
    starts = np.searchsorted(encoded.periods, np.arange(encoded.period_count))

    def by_period(rows: Floats) -> Floats:
        return np.add.reduceat(rows, starts, axis=-1)

    tests = []
    for response in responses:
        # Only differences within a period tell the response from the season.
        means = by_period(weights * response) / np.maximum(by_period(weights), 1e-300)
        centred = response - means[:, encoded.periods]
        tests.append(
            (
                by_period((residuals * centred).sum(axis=0))[None],
                by_period((weights * centred**2).sum(axis=0))[None],
            )
        )
    pull, mass = (residuals * responses[0]).sum(axis=0), (weights * responses[0] ** 2).sum(axis=0)
    for term in encoded.vocabulary.single_terms():
        if _is_watched(encoded, term):
            values: np.ndarray = encoded[term].matrix()
            values = (
                values - (by_period(values * mass) / np.maximum(by_period(mass), 1e-300))[:, encoded.periods]
            )
            tests.append((by_period(values * pull), by_period(values**2 * mass)))

    factors = []
    for pulls, masses in tests:
        after_pulls, after = (each[:, ::-1].cumsum(axis=1)[:, ::-1] for each in (pulls, masses))
        before_pulls, before = after_pulls[:, :1] - after_pulls, after[:, :1] - after
        if has_a_past:
            jump_pulls, jump = after_pulls, after
        else:
            total = np.maximum(after[:, :1], 1e-300)
            jump_pulls, jump = (after_pulls * before - before_pulls * after) / total, after * before / total
        variances = _CHANGE_SPREADS[:, None, None] ** 2
        logs = 0.5 * (jump_pulls**2 * variances / (1 + jump * variances) - np.log1p(jump * variances)).sum(
            axis=1
        )
        factors.append(np.logaddexp.reduce(logs) - np.log(len(variances)))
    # Half of the prior goes to a change that is the same for everyone.
    shares = np.r_[
        np.full(len(responses), 1 / len(responses)), np.full(len(tests) - len(responses), 1 / len(tests))
    ]
    by_moment = np.logaddexp.reduce(np.array(factors) + np.log(shares / shares.sum())[:, None])[
        int(not has_a_past) :
    ]
    factor = np.exp(min(np.logaddexp.reduce(by_moment) - np.log(len(by_moment)), 50))
    return int(by_moment.argmax()) + (not has_a_past), float(factor)


def _is_watched(encoded: Encoded, term: Term) -> bool:
    scale = encoded.vocabulary.encoders[term.first].scale
    lead = "rank" if scale and len(scale.rank) else "line"
    return term.kind == lead or (term.kind == "labels" and len(encoded[term]) <= _MOST_WATCHED_LEVELS)
