"""Learn from offers that are still open, without taking silence for refusal.

One option is the silent one: those who take it are heard of last, or never. Of the other choices a share F has been
reported so far, so a person is seen to act with probability p·F. The row then counts as F of a person, with a whole
count on a reported action and the rest, which may be negative, on the silent option. That is unbiased for p.

Each period has its own F, which is whatever makes its reports agree with the complete outcomes. So an open period says
who responds and to what, and nothing of the level. It assumes that delay does not depend on the amount or the person.
"""

import numpy as np

from incentiva.choice.data import Choices
from incentiva.choice.seasons import periods_of
from incentiva.core.contracts import Floats

_FEWEST_REPORTS = 8
_LEAST_ARRIVED = 0.03
_SUREST = 0.97
# Unpaid actions that are reported this much less than paid ones are evidently not being reported yet.
_UNREPORTED = 0.15


def silent_option(reported: Floats, expected: Floats | None, values: Floats | None) -> int:
    """The one that is most under-reported or, with no past to go by, the least valued."""
    if expected is not None:
        return int(np.argmin((reported + 1) / (expected.sum(axis=0) + 1)))
    return int(np.argmin(reported > 0 if values is None else values))


def reweighted(rows: Choices, expected: Floats | None, silent: int) -> tuple[Choices, np.ndarray]:
    """The rows with counts that are a fair sample, and which of them to use.

    Args:
        rows: In order of time, with no count where nothing has been reported.
        expected: rows × options: the chance of each choice, judging by complete outcomes, if there are enough.
    """
    periods, is_used = periods_of(rows.batches, rows.sizes), rows.people.available[:, silent].copy()
    acted = rows.counts.sum(axis=1) - rows.counts[:, silent]

    def by_period(amounts: Floats) -> Floats:
        return np.bincount(periods, amounts * is_used).astype(float)

    if expected is None:  # The fullest period is taken as complete. The best offer hardly depends on that.
        rates = by_period(acted) / np.maximum(by_period(rows.sizes), 1)
        chances = np.full(len(acted), rates.max())
    else:
        chances, is_paid = 1 - expected[:, silent], rows.payments.any(axis=1)
        due = chances[~is_paid].sum() * acted[is_paid].sum() / max(chances[is_paid].sum(), 1)
        if due >= _FEWEST_REPORTS and acted[~is_paid].sum() < _UNREPORTED * due:
            is_used &= is_paid
    arrived = np.minimum(by_period(acted) / np.maximum(by_period(chances), 1e-300), 1)[periods]
    is_used &= arrived >= _LEAST_ARRIVED
    counts, chances = rows.counts.copy(), np.minimum(chances, _SUREST)
    counts[:, silent] = arrived - acted
    # Reports vary more than F of a person would, and count for that much less.
    counts *= ((1 - chances) / (1 - chances * arrived))[:, None]
    return rows._replace(counts=counts), is_used & (acted[is_used].sum() >= _FEWEST_REPORTS)
