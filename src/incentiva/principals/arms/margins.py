"""What to pay above an arm's price, when the agent's choices near that price are noisy."""

import math

import numpy as np

from incentiva.compilation import Compiled

#: Offers switch between a low margin and a high one after this many acceptances.
SPELL = 8
# The two are this share below and above the margin: enough to show a slope, and both close to the best.
_DITHER = 0.2
# An acceptance counts twice as much as the slope says, which keeps the margin small against mere slips.
_THRIFT = 2
# A refusal moves the margin's logarithm by the first step. That shrinks toward the last, once an arm has had
# about this many refusals.
_FIRST_STEP, _LAST_STEP, _SETTLING_REFUSALS = 0.25, 0.08, 30
# This many refusals of an arm are put down to slips.
_FORGIVEN = 3
# Far below the agent's noise both sides are refused alike, and there is no slope to follow. So a margin is at
# least this share of what refusals cost a round.
_LEAST_SHARE = 0.05
# What a refusal loses, and the rounds between two, are averaged over about this many of the latest.
_LOSSES_REMEMBERED, _GAPS_REMEMBERED = 20, 5
# One reply moves a margin by at most this factor, and a late reply to one that far off is ignored.
_MOST_CHANGE = 2


class Margins(Compiled):
    """Each arm's margin descends the slope of its cost: the margin itself, plus what refusals lose.

    Offers go a little below and a little above the margin in turn. A refusal below raises it. A refusal above
    lowers it, and so does every acceptance. Slips that no payment prevents fall on both sides, and cancel.
    A refusal counts only once the next acceptance takes it back, so a greedy agent is paid no margin.
    """

    def __init__(self, arms: int) -> None:
        self.sizes = np.zeros(arms)
        #: The amount to which the margin was last added, and the arm's acceptances at that time.
        self.bases = np.zeros(arms)
        self.acceptances = np.zeros(arms)
        #: Refusals that were taken back, and those that wait for the next acceptance.
        self.taken_back = np.zeros(arms)
        self.pending = np.zeros(arms)
        self.losses = np.zeros(arms)
        self.gaps = np.ones(arms)
        self.accepted_since = np.zeros(arms)

    def add_to(self, arm: int, base: float, acceptances: float, awaited: float) -> float:
        """The offer on an arm whose price is believed to be at most `base`."""
        fresh = max(acceptances - self.acceptances[arm], 0.0)
        self.bases[arm], self.acceptances[arm] = base, acceptances
        self.accepted_since[arm] += fresh
        if self.sizes[arm] == 0:
            return base
        overpaid = fresh * _DITHER * self.sizes[arm]
        self.sizes[arm] /= 1 + _THRIFT * self._step(arm) * overpaid / self.losses[arm]
        is_high = int(acceptances + awaited) // SPELL % 2 == 1
        return base + self.sizes[arm] * (1 + _DITHER if is_high else 1 - _DITHER)

    def refused(self, arm: int, loss: float) -> None:
        self.pending[arm] += 1
        count = min(self.taken_back[arm] + self.pending[arm], _LOSSES_REMEMBERED)
        self.losses[arm] += (loss - self.losses[arm]) / count

    def forget_refusals(self, arm: int) -> None:
        """They were no noise: the price has risen."""
        self.pending[arm] = 0

    def accepted(self, arm: int, amount: float) -> None:
        refusals, size, offered = self.pending[arm], self.sizes[arm], amount - self.bases[arm]
        if refusals == 0:
            return
        self.taken_back[arm] += refusals
        weight = min(refusals / min(self.taken_back[arm], _GAPS_REMEMBERED), 1.0)
        self.gaps[arm] += weight * (1 + self.accepted_since[arm] / refusals - self.gaps[arm])
        self.pending[arm] = self.accepted_since[arm] = 0
        if size / _MOST_CHANGE < offered < size * _MOST_CHANGE:
            factor = math.exp(min(self._step(arm) * refusals, math.log(_MOST_CHANGE)))
            size = size * factor if offered < size else size / factor
        if self.taken_back[arm] > _FORGIVEN:
            self.sizes[arm] = max(size, _LEAST_SHARE * self.losses[arm] / self.gaps[arm])

    def _step(self, arm: int) -> float:
        return max(_FIRST_STEP / math.sqrt(1 + self.taken_back[arm] / _SETTLING_REFUSALS), _LAST_STEP)
