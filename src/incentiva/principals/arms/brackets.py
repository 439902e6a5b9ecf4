"""What is believed of each arm's price, from replies that are usually, but not always, truthful."""

import numpy as np

from incentiva.compilation import Compiled

# After this many accepted probes in a row, the refusal that set the bracket's floor is in doubt.
_SUSPICIOUS_RUN = 5
#: A bracket that has missed its price is widened this many times, so that a far price is reached in few steps.
GALLOP = 4
# As a share of max_payment, the least width to gallop from. A closed bracket would never open again.
_LEAST_WIDTH = 1e-6
# When a price moves, trust in it is divided by this: the arm may still be good, but is less sure to last.
_TRUST_LOST = 4
# The slip rate starts from half a slip in ten rounds, so that an early refusal is not taken for a change.
_PRIOR_SLIPS, _PRIOR_ROUNDS = 0.5, 10
# A price has risen once slips would explain fewer than this many such runs of refusals in the whole game so far.
_RUNS_BY_CHANCE = 0.2


class Brackets(Compiled):
    """Each price is believed to lie in [lower, upper]. Either end gives way when replies speak against it."""

    def __init__(self, arms: int, max_payment: float) -> None:
        self.max_payment = max_payment
        self.lower = np.zeros(arms)
        self.upper = np.full(arms, max_payment)
        #: Acceptances of each arm, cut back whenever its price is found to have moved.
        self.trust = np.zeros(arms)
        self.accepted_probes = np.zeros(arms, np.int64)
        self.refusals_in_a_row = np.zeros(arms, np.int64)
        self.is_rising = np.zeros(arms, np.bool_)
        #: Arms that were refused even at `max_payment`.
        self.out_of_reach = np.zeros(arms, np.bool_)
        #: What the agent chose at the last refusal.
        self.refuge = -1
        #: Refusals that the next reply took back: a measure of how often the agent errs.
        self.slips = 0
        self.has_moved = False

    def floor_is_in_doubt(self, arm: int) -> bool:
        return self.lower[arm] > 0 and self.accepted_probes[arm] >= _SUSPICIOUS_RUN

    def accepted(self, arm: int, amount: float) -> bool:
        """Returns whether that was a contradiction."""
        self.trust[arm] += 1
        if not self.is_rising[arm]:
            self.slips += self.refusals_in_a_row[arm]
        self.is_rising[arm] = False
        self.refusals_in_a_row[arm], self.out_of_reach[arm] = 0, False
        if amount < self.lower[arm]:
            reach = GALLOP * max(self.upper[arm] - amount, _LEAST_WIDTH * self.max_payment)
            self.lower[arm], self.upper[arm] = max(amount - reach, 0.0), amount
            self.accepted_probes[arm] = _SUSPICIOUS_RUN
            return True
        if amount < self.upper[arm]:
            self.upper[arm] = amount
            self.accepted_probes[arm] += 1
        return False

    def refused(self, arm: int, amount: float, choice: int, step: float, rounds: int) -> bool:
        """The agent took `choice` for nothing. Returns whether that was a contradiction.

        If the price has to be raised, it is raised by `step`.
        """
        contradicted = self.lower[choice] > 0 or amount > self.upper[arm]
        # A truthful agent always falls back on a favourite. A slip lands anywhere.
        credible = self.upper[choice] == 0 or choice == self.refuge or self.refuge < 0
        self.refuge = choice
        if credible:
            self.lower[choice] = self.upper[choice] = 0.0
            self.out_of_reach[choice] = False
        if amount <= self.upper[arm]:
            if credible:
                self.lower[arm] = max(self.lower[arm], amount)
                self.accepted_probes[arm] = 0
            return contradicted
        self.refusals_in_a_row[arm] += 1
        chances = rounds + _PRIOR_ROUNDS
        slip_rate = (self.slips + _PRIOR_SLIPS) / chances
        if credible and slip_rate ** self.refusals_in_a_row[arm] * chances < _RUNS_BY_CHANCE:
            self.has_moved = self.is_rising[arm] = True
            self.trust[arm] = np.floor(self.trust[arm] / _TRUST_LOST)
            self.out_of_reach[arm] = amount > self.max_payment
            self.lower[arm] = min(amount, self.max_payment)
            self.upper[arm] = min(amount + step, self.max_payment)
            self.accepted_probes[arm] = 0
        return True
