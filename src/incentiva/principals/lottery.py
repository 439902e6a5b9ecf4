"""The offers that each person could have had, and their chances."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from incentiva.core.contracts import Floats, Ints

_CELLS_AT_ONCE = 1_000_000
# Up to this many cells, comparing is quicker than finding who is alike.
_FEW_CELLS = 20_000
# Seeding a generator costs as much as drawing a few thousand numbers.
_BLOCK = 1_024

#: Turns offers (people × tickets × options) into what these rows of the list would really have got.
Terms = Callable[[Floats, Ints], np.ndarray]


def uniforms(seed: int, first: int, count: int) -> Floats:
    """A stretch of one endless random sequence, so that there is no random state to store."""
    block, start = divmod(first, _BLOCK)
    if start + count <= _BLOCK:
        return _block(seed, block)[start : start + count].copy()
    return _stretch(seed, first, count)


def _stretch(seed: int, first: int, count: int) -> Floats:
    stream = np.random.PCG64(seed)
    stream.advance(first)
    return np.random.Generator(stream).random(count)


@functools.lru_cache(4)
def _block(seed: int, number: int) -> Floats:
    return _stretch(seed, number * _BLOCK, _BLOCK)


class Lottery(NamedTuple):
    """People of one kind hold the same tickets. Several tickets may bear the same offer."""

    offers: Floats  # kinds × tickets × options
    chances: Floats  # kinds × tickets
    #: Each person's kind, and the ticket that was drawn.
    kinds: Ints
    drawn: Ints

    @staticmethod
    def shared(offers: Floats, chances: Floats, drawn: Ints) -> "Lottery":
        return Lottery(offers[None], chances[None], np.zeros(len(drawn), np.int64), drawn)

    @property
    def payments(self) -> Floats:
        return self.offers[self.kinds, self.drawn]

    def itself(self) -> "Lottery":
        return self

    def probabilities(self, terms: Terms, is_special: np.ndarray, control_share: float = 0.0) -> Floats:
        """The chance of the offer that each person got, once `terms` have made some offers equal.

        They are only applied to those who are special. A ticket of -1 is a control's: no payment.
        """
        (kinds, tickets, options), size = self.offers.shape, len(self.kinds)
        rows, like = np.arange(size), np.arange(size)
        if kinds < size and size * tickets * options > _FEW_CELLS:
            keys = np.where(is_special, -1 - rows, self.kinds * (tickets + 1) + self.drawn + 1)
            _, rows, like = np.unique(keys, return_index=True, return_inverse=True)
        found, at_once = np.empty(len(rows)), max(_CELLS_AT_ONCE // (tickets * options), 1)
        for first in range(0, len(rows), at_once):
            some = rows[first : first + at_once]
            offers, drawn = self.offers[self.kinds[some]], self.drawn[some]
            if len(special := np.flatnonzero(is_special[some])):
                offers[special] = terms(offers[special], some[special])
            got = offers[np.arange(len(some)), drawn] * (drawn >= 0)[:, None]
            is_same = offers[:, :, 0] == got[:, :1]
            for option in range(1, options):
                is_same &= offers[:, :, option] == got[:, option, None]
            chance = np.einsum("nt,nt->n", self.chances[self.kinds[some]], is_same)
            found[first : first + at_once] = (1 - control_share) * chance + control_share * ~got.any(axis=1)
        # Sums of chances miss 1 in the last bits.
        return found.round(12)[like]
