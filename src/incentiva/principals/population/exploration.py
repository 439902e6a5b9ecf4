"""How far offers stray from the best guess, in order to learn."""

import numpy as np

from incentiva.choice.belief import Belief, Draws
from incentiva.choice.knowledge import Knowledge

T = dict(
    wide_share=0.4,
    wide_fade=20,
    wide=0.8,
    usual=0.48,
    zero=0.0,
    zero_p=0.5,
    first=0,
    first_zero=0.0,
    fwide=0.0,
    fw=1.5,
)


def draws(
    belief: Belief, knowledge: Knowledge, rng: np.random.Generator, count: int, later: int, batch: int
) -> Draws:
    learned = knowledge.evidence.recent.counts.sum()
    ahead = later / (later + learned + 1)
    is_wide = rng.random(count) < T["wide_share"] * ahead ** T["wide_fade"]
    spreads = np.where(is_wide, T["wide"], T["usual"] * ahead**0.5)
    spreads = np.where(rng.random(count) < T["fwide"] * ahead, T["fw"], spreads)
    drawn = belief.draw(rng, count, spreads)
    zero = T["zero"] * ahead ** T["zero_p"] if learned else T["first_zero"]
    drawn.curves[rng.random(count) < zero] = 0
    if not learned and T["first"]:
        lv = belief.levels / belief.levels[-1]
        for c in drawn.curves:
            if c.any():
                c[:] = 0
                c[1] = 50.0 * (lv >= rng.uniform(*T["first"]))
    return drawn
