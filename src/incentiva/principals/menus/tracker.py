"""Follow an agent who is noisy, slips or changes."""

import math

from incentiva.compilation import Compiled, inline
from incentiva.compilation.linalg import apply, difference, extent
from incentiva.core.contracts import Bid, Floats
from incentiva.primitives.bids import payment_on
from incentiva.principals.menus.belief import Belief
from incentiva.principals.menus.change_detector import ChangeDetector

# Leads are in units of `Belief.blur`. Shares are of `scale`, which is about half the range of values on a menu.
# The choice of an option that is this far behind is a surprise.
_SURPRISING_LEAD = 4
#: Only a slip gets an option chosen that is this far behind, and also behind by this share.
HOPELESS_LEAD, _HOPELESS_SHARE = 8, 0.1
# Beating an option that is this far behind says nothing.
_IDLE_LEAD = 16
# The temperature moves by factors, so it must not fall below this share.
_LEAST_TEMPERATURE = 1e-7

# Noise and slips look alike, until an offer is too generous for noise to explain a refusal. Each refusal allows
# this share to be spent on such offers, and a surprise the larger one while few hopeless options have been seen.
_ALLOWANCE, _FIRST_ALLOWANCE = 0.03, 0.5
_FEW_CHANCES = 200

# About how many rounds it takes to learn again after a widening. One that fails sooner was too narrow, so the
# next is up to _WIDENING_GROWTH times as wide.
_RELEARNING_ROUNDS_PER_DIM, _RELEARNING_ROUNDS = 10, 20
_WIDENING_GROWTH = 8

# A change or a run of slips can pass for noise. So the temperature is divided by _COOLING on trial, and the belief
# widened by _ROOM_TO_COOL temperatures, once the temperatures so far add up to about what that costs: a share
# for each feature. Each time that the noise comes back, the wait is longer.
_COOLING, _ROOM_TO_COOL = 30, 4
_COOLING_COST = 0.3
_PATIENCE_GROWTH = 3
# Below this share, margins cost too little to be worth a trial.
_COOL_ENOUGH = 3e-4
# A wrong belief can also pass for frequent slips. After some at more than this rate, all is learned anew.
_SUSPECT_SLIP_RATE, _SUSPECT_SLIPS_PER_DIM = 0.22, 10


class Tracker(Compiled):
    """Moves a belief with each reply, and widens it when it keeps being surprised."""

    def __init__(self, belief: Belief) -> None:
        self.belief = belief
        self.detector = ChangeDetector()
        #: The round in which the belief last failed, and whether it had held for a time.
        self.failed_at, self.had_held = 0, False
        self.widening = self.allowance = 0.0
        # The sum of the temperatures since the last cooling, and the temperature just before it.
        self.heat = self.cooled_from = 0.0
        self.patience = 1.0
        self.suspect_slips, self.slips_to_bear = 0, _SUSPECT_SLIPS_PER_DIM * len(belief.centre)

    @inline
    def generosity(self, scale: float) -> float:
        """What to add to an offer, so that only a slip would refuse it. It comes out of `allowance`."""
        extra = HOPELESS_LEAD * self.belief.temperature + _HOPELESS_SHARE * scale
        self.allowance -= extra
        return extra

    def hear(self, menu: Floats, payments: Floats, bid: Bid, choice: int, scale: float, rounds: int) -> bool:
        """Learn from a reply, and return whether it was a surprise.

        The expected choice is compared with each rival, whenever one of the two was taken. Under logit noise
        such comparisons are unbiased, whatever else is on the menu.
        """
        belief = self.belief
        if belief.temperature == 0:
            belief.widen(menu, _LEAST_TEMPERATURE * scale)
            self.detector.assume_no_slips(rounds, len(menu))
        belief.temperature = max(belief.temperature, _LEAST_TEMPERATURE * scale)
        utilities, expected = apply(menu, belief.centre), 0
        for option in range(len(menu)):
            utilities[option] += payment_on(option, bid, payments)
            if utilities[option] > utilities[expected]:
                expected = option
        slip, widest = self.detector.slip_chance(len(menu)), belief.blur(belief.spread() * 2 * extent(menu))
        hopeless, slipped, error, error_blur, surprise_chance = 0, False, 0.0, 0.0, slip * (len(menu) - 1)
        for rival in range(len(menu)):
            if rival == expected:
                continue
            lead, blur, deviation = utilities[expected] - utilities[rival], widest, 0.0
            if rival == choice or lead < _IDLE_LEAD * widest:
                deviation = belief.deviation(menu[expected], menu[rival])
                blur = belief.blur(deviation)
            if lead > max(HOPELESS_LEAD * blur, _HOPELESS_SHARE * scale):
                hopeless += 1
                slipped |= rival == choice
            if lead > _SURPRISING_LEAD * blur:
                surprise_chance += math.exp(-lead / blur) if deviation else 0.0
                if rival == choice:
                    error, error_blur = lead, blur
            if deviation > 0 and (choice == rival or (choice == expected and lead < _IDLE_LEAD * blur)):
                loser = rival if choice == expected else expected
                paid = payment_on(choice, bid, payments) - payment_on(loser, bid, payments)
                direction = difference(menu[choice], menu[loser])
                belief.keep_open(menu, direction, deviation)
                belief.compare(direction, paid, slip)
        self.detector.count_slips(hopeless, slipped)
        if choice != expected and not hopeless and not bid.searching:
            is_early = error > 0 and self.detector.chances < _FEW_CHANCES
            self.allowance += (_FIRST_ALLOWANCE if is_early else _ALLOWANCE) * scale
        least_error = self.detector.hear(error, surprise_chance, rounds)
        if least_error > 0:
            self._start_over(menu, least_error, scale, rounds)
            belief.doubt_temperature(max(belief.temperature, min(error_blur, least_error / _SURPRISING_LEAD)))
        elif error > 0 and slip * len(menu) > _SUSPECT_SLIP_RATE:
            self.suspect_slips += 1
            if self.suspect_slips >= self.slips_to_bear:
                self.slips_to_bear *= _PATIENCE_GROWTH
                self.detector.assume_no_slips(0, len(menu))
                self._start_over(menu, scale, scale, rounds)
        self._cool_when_due(menu, scale)
        return error > 0

    def _start_over(self, menu: Floats, error: float, scale: float, rounds: int) -> None:
        calm = (rounds - self.failed_at) / (_RELEARNING_ROUNDS_PER_DIM * menu.shape[1] + _RELEARNING_ROUNDS)
        self.widening = min(max(error, _WIDENING_GROWTH * self.widening / (1 + calm**2)), scale)
        self.belief.widen(menu, self.widening)
        self.failed_at, self.had_held = rounds, calm > 1

    def _cool_when_due(self, menu: Floats, scale: float) -> None:
        temperature = self.belief.temperature
        if temperature < _COOL_ENOUGH * scale:
            return
        self.heat += temperature
        if self.heat > self.patience * _COOLING_COST * scale * menu.shape[1]:
            came_back = 0 < self.cooled_from < _PATIENCE_GROWTH * temperature
            self.patience = _PATIENCE_GROWTH * self.patience if came_back else 1.0
            self.heat, self.cooled_from = 0.0, temperature
            self.belief.widen(menu, _ROOM_TO_COOL * temperature)
            self.belief.doubt_temperature(temperature / _COOLING)
