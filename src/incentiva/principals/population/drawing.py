"""One batch's offers, and the chance that each had.

Draws from the posterior are exchangeable. So, given a set of them, a person was as likely to get any one as
another, and an offer's probability is exactly the share of the set under which it is best. Where many people are
alike the set is all the draws. Otherwise it is the person's own and a few beside it, which costs far less.
"""

from typing import NamedTuple

import numpy as np

from incentiva.choice.belief import Belief, Draws
from incentiva.choice.data import People
from incentiva.choice.offers import Prospects
from incentiva.core.contracts import Floats, Ints
from incentiva.principals.lottery import Lottery
from incentiva.principals.population.exploration import DRAWS
from incentiva.principals.population.floor import Floor
from incentiva.principals.population.pacing import Pace
from incentiva.principals.protocol import Motives

_CELLS_AT_ONCE = 200_000
# Where people differ: the sizes that the set may have, which divide `DRAWS`. The largest is taken at which no more
# than this many payments are tried, and the least for any list that is longer.
_SET_SIZES, _PAYMENTS_TRIED = (2, 4, 8, 16), 600_000
# All draws are tried on each kind of person while that is no more work than this, or than a few on everyone.
_CHEAP_TRIALS = 4_096
_GLANCE = 500


class Drawing(NamedTuple):
    belief: Belief
    #: `DRAWS` of them, and then the best guess.
    draws: Draws
    pace: Pace
    floor: Floor
    people: People
    #: people × options: the highest level that may be offered.
    tops: Ints
    rounds: Ints
    #: The floor's offer that each person drew, or -1.
    floor_tickets: Ints

    def payments(self) -> Floats:
        """The same as the lottery's, without the work of finding what else might have been."""
        payments, at_once = np.empty(self.tops.shape), max(_CELLS_AT_ONCE // self.tops.shape[1], 1)
        is_lucky = self.pace.are_lucky(self.rounds)
        for first in range(0, len(payments), at_once):
            rows = slice(first, first + at_once)
            prospects = self._prospects(rows, self.rounds[rows] % DRAWS)
            payments[rows] = self.pace.offers(prospects, self.belief.levels, is_lucky[rows])
        if len(picked := np.flatnonzero(self.floor_tickets >= 0)):
            offers, is_allowed = self._floor_offers(picked)
            own = np.arange(len(picked)), self.floor_tickets[picked]
            payments[picked[is_allowed[own]]] = offers[own][is_allowed[own]]
        return payments

    def lottery(self) -> Lottery:
        return self.examined()[0]

    def examined(self, free_tops: Ints | None = None) -> tuple[Lottery, Motives]:
        """`free_tops` are the highest levels without a limit for each person."""
        is_lucky, (size, options) = self.pace.are_lucky(self.rounds), self.tops.shape
        tried = max(size, _GLANCE) * len(self.belief.levels) * (options - 1)
        few = max((each for each in _SET_SIZES if each * tried <= _PAYMENTS_TRIED), default=_SET_SIZES[0])
        alike = self._kinds(is_lucky, max(few * size, _CHEAP_TRIALS * (size >= DRAWS)) // DRAWS)
        (firsts, kinds), count = (alike, DRAWS) if alike else ((np.arange(size),) * 2, few)
        offers = np.zeros((len(firsts), count + len(self.floor.amounts), options))
        chances, guesses = np.zeros(offers.shape[:2]), np.empty((len(firsts), options))
        is_limited, is_rationed = np.zeros((2, len(firsts)), bool)
        levels, at_once = self.belief.levels, max(_CELLS_AT_ONCE // (options * (count + 1)), 1)
        for first in range(0, len(firsts), at_once):
            part = slice(first, first + at_once)
            rows = firsts[part]
            which = self.rounds[rows] % DRAWS // count * count + np.arange(count + 1)[:, None]
            which[-1] = DRAWS
            prospects = self._prospects(rows, which)
            best = self.pace.offers(prospects, levels, np.tile(is_lucky[rows], count + 1))
            best = best.reshape(count + 1, len(rows), options)
            offers[part, :count], guesses[part] = best[:-1].swapaxes(0, 1), best[-1]
            guessed = prospects.take(slice(-len(rows), None))
            if self.floor.chance:
                offers[part, count:], is_allowed = self.floor.offers(guessed.values, self.tops[rows], levels)
                chances[part, count:] = self.floor.chance * is_allowed
            if free_tops is not None:
                is_limited[part], is_rationed[part] = self._held_down(guessed, best[-1], free_tops[rows])
        chances[:, :count] = (1 - chances.sum(axis=1, keepdims=True)) / count
        on_floor = count + self.floor_tickets
        is_on_floor = (self.floor_tickets >= 0) & (chances[kinds, on_floor] > 0)
        lottery = Lottery(offers, chances, kinds, np.where(is_on_floor, on_floor, self.rounds % count))
        is_exploring = (lottery.payments != guesses[kinds]).any(axis=1)
        return lottery, Motives(is_exploring, is_limited[kinds], is_rationed[kinds])

    def _prospects(self, rows: slice | Ints, which: Ints) -> Prospects:
        return self.belief.prospects(self.people.take(rows), self.draws, which, self.tops[rows])

    def _floor_offers(self, rows: Ints) -> tuple[Floats, np.ndarray]:
        values = self._prospects(rows, np.full(len(rows), DRAWS)).values
        return self.floor.offers(values, self.tops[rows], self.belief.levels)

    def _held_down(self, guessed: Prospects, guesses: Floats, free_tops: Ints) -> np.ndarray:
        """Whose best guess would be higher without the limit, and whose without the budget."""
        held, levels = np.zeros((2, len(guesses)), bool), self.belief.levels
        nobody = np.zeros(len(guesses), bool)
        if (free_tops > guessed.top_levels).any():
            free = self.pace.offers(guessed._replace(top_levels=free_tops), levels, nobody)
            held[0] = (free > levels[guessed.top_levels]).any(axis=1)
        if self.pace.is_rationing:
            held[1] = (Pace(self.pace.contact_cost).offers(guessed, levels, nobody) > guesses).any(axis=1)
        return held

    def _kinds(self, is_lucky: np.ndarray, most: int) -> tuple[Ints, Ints] | None:
        """The first person of each kind and everyone's kind, if there are at most `most` kinds."""
        if not most:
            return None
        people = self.people
        cells = [is_lucky, self.tops, people.available, people.features, people.values]
        cells += [each for column in people.columns for each in (column.numbers, column.codes)]
        for size in (min(_GLANCE, people.size), people.size):
            table = np.column_stack([each[:size].reshape(size, -1) for each in cells if each is not None])
            table = np.ascontiguousarray(table, float)
            # Most columns of people who are alike are constant, and short keys sort quickly.
            bits = table.view(np.int64)
            bits = np.ascontiguousarray(bits[:, np.r_[True, (bits[:, 1:] != bits[0, 1:]).any(axis=0)]])
            keys = bits[:, 0] if bits.shape[1] == 1 else bits.view(f"V{bits.shape[1] * bits.itemsize}")[:, 0]
            _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
            if len(firsts) > most or (size == _GLANCE and len(firsts) > _GLANCE / 2):
                return None
        return firsts, kinds
