"""Offers that were made, with their probabilities and outcomes."""

from typing import NamedTuple

import numpy as np

from incentiva.choice.data import People
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints

_MOST_PERIODS = 30


class Log(NamedTuple):
    options: list[str]
    payments: Floats  # offers × options
    available: np.ndarray
    probabilities: Floats
    choices: Ints
    #: What each choice was worth before payment.
    rewards: Floats
    #: offers × options: what each would have been worth, if that is known.
    values: Floats | None
    #: From 0, and the same for all of a person's offers.
    people: Ints
    #: Rises with time, and is the same for offers that were made together.
    batches: Ints
    #: All that the offers depended on, besides the batch. None if that is not known.
    features: tuple[Column, ...] | None
    contact_cost: float = 0.0
    notes: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return len(self.choices)

    def contact_costs(self, payments: Floats) -> Floats:
        return np.where(payments.any(axis=1), self.contact_cost, 0.0)

    def earned(self) -> Floats:
        paid = self.payments[np.arange(self.size), self.choices]
        return self.rewards - paid - self.contact_costs(self.payments)

    def worth(self) -> Floats:
        """`values` or, where they are not known, each option's mean reward."""
        if self.values is not None:
            return self.values
        totals, counts = (np.bincount(self.choices, each, len(self.options)) for each in (self.rewards, None))
        return np.broadcast_to(totals / np.maximum(counts, 1), self.payments.shape)

    def periods(self) -> Ints:
        """From 0: the batches, with small neighbours joined."""
        _, which, sizes = np.unique(self.batches, return_inverse=True, return_counts=True)
        if len(sizes) <= _MOST_PERIODS:
            return which
        return np.unique((sizes.cumsum() - sizes) * _MOST_PERIODS // self.size, return_inverse=True)[1][which]


def feature_columns(people: People) -> tuple[Column, ...]:
    """Their features and values. One that differs between options has a column for each."""
    people, varies = people.described(), people.varies()
    columns = [column for column, differs in zip(people.columns, varies) if not differs]
    for feature in np.flatnonzero(varies):
        columns += map(Column, people.features[:, :, feature].T)
    return (*columns, *map(Column, () if people.values is None else people.values.T))
