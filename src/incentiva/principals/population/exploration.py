"""How far offers stray from the best guess, in order to learn. Each person gets the best offer under one draw."""

import numpy as np

from incentiva.choice.belief import Belief, Draws
from incentiva.choice.knowledge import Knowledge
from incentiva.choice.values import LearnedValues

DRAWS = 256
# Spreads are shares of the posterior's. Full Thompson sampling explores more than pays, and more so the fewer
# people are left to gain. A few draws are wide, to reach a distant peak; they fade within a tenth of the horizon.
_USUAL_SPREAD, _WIDE_SPREAD, _WIDE_SHARE, _WIDE_FADE = 0.48, 0.8, 0.4, 20
# Before any outcome, the least valued option is given this much more utility: one pays for what is not yet common.
_OPENING_SHIFT, _OPENING_SPREAD, _OPENING_UNPAID = 1.3, 0.5, 0.08
# Before any reward even the unit of money is unknown, so offers are these small shares of the largest.
_BLIND_SHARES, _BLIND_UNPAID = (0.0005, 0.05), 0.5
# Money may start to work where it did not, so one draw pays regardless, and more while it moves hardly anyone.
_SOME_UNMOVED, _MORE_PROBES, _PROBE_FADE = 0.2, 5, 8
_PROBE_SHARES = 0.2, 0.55
# While a change is suspected, more draws pay, in step with the Bayes factor above `_SUSPICIOUS`.
_SUSPICIOUS, _MOST_EXTRA_PROBES, _PROBES_PER_SUSPICION = 1.5, 20, 4
# A draw that is made to pay an amount believes that it multiplies the odds by e to this power.
_FORCED_RESPONSE = 3.0


def draws(belief: Belief, knowledge: Knowledge, rng: np.random.Generator, batch: int, later: int) -> Draws:
    """`later` is how many people are still to come after this `batch`."""
    recent = knowledge.evidence.recent
    if isinstance(belief.values, LearnedValues) and not len(belief.values.rewards.amounts):
        return _blind(belief, rng)
    if not recent.people.size:
        return _opening(belief, rng, later / (later + batch))
    ahead = later / (later + recent.counts.sum() + 1)
    is_wide = rng.random(DRAWS) < _WIDE_SHARE * ahead**_WIDE_FADE
    drawn = belief.draw(rng, DRAWS, np.where(is_wide, _WIDE_SPREAD, _USUAL_SPREAD * ahead**0.5))
    if later:
        unmoved = knowledge.evidence.unmoved
        count = (unmoved > _SOME_UNMOVED) + round(_MORE_PROBES * unmoved**_PROBE_FADE)
        doubt = _PROBES_PER_SUSPICION * (knowledge.evidence.suspicion - _SUSPICIOUS)
        count += round(np.clip(doubt, 0, _MOST_EXTRA_PROBES) * unmoved)
        for draw in rng.choice(DRAWS, count, replace=False):
            _force(drawn, draw, belief, rng.uniform(*_PROBE_SHARES))
    return drawn


def _opening(belief: Belief, rng: np.random.Generator, ahead: float) -> Draws:
    """A first batch that is a small part of the whole can afford to cast wider."""
    is_wide = rng.random(DRAWS) < _WIDE_SHARE * ahead**_WIDE_FADE
    drawn = belief.draw(rng, DRAWS, np.where(is_wide, _WIDE_SPREAD, _OPENING_SPREAD))
    drawn.curves[rng.random(DRAWS) < _OPENING_UNPAID] = 0
    assert not isinstance(belief.values, LearnedValues)
    drawn.parameters[~is_wide, np.argmin(belief.values)] += _OPENING_SHIFT
    return drawn


def _blind(belief: Belief, rng: np.random.Generator) -> Draws:
    assert isinstance(belief.values, LearnedValues)
    drawn = belief.draw(rng, DRAWS, 0.0)
    drawn.curves[...] = 0
    for draw in np.flatnonzero(rng.random(DRAWS) >= _BLIND_UNPAID).tolist():
        _force(drawn, draw, belief, np.exp(rng.uniform(*np.log(_BLIND_SHARES))))
        drawn.of_values[draw, rng.integers(drawn.of_values.shape[1])] = 4.0
    return drawn


def _force(drawn: Draws, draw: int, belief: Belief, share: float) -> None:
    """Make one draw believe that everyone responds to this share of the largest payment, and to nothing less."""
    drawn.curves[draw] = 0
    drawn.curves[draw, -1] = _FORCED_RESPONSE * (belief.levels >= share * belief.levels[-1])
