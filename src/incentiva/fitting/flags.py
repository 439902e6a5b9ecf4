"""Features as a plain logit takes them: numbers as they are, and text as a flag for each level but the first."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from incentiva.choice.data import People
from incentiva.core.columns import Column
from incentiva.core.contracts import Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import plain

# Newton's method takes the square of the terms for each row.
_MOST_FLAGS = 500
_YES_NO = {0.0: "0 (n, no)", 1.0: "1 (y, yes)"}


class Flags(NamedTuple):
    features: Sequence[str]
    #: Each feature's levels in sorted order. A number has none.
    levels: list[list[str]]

    @staticmethod
    def of(people: People, features: Sequence[str]) -> "Flags":
        levels: list[list[str]] = [[] for _ in features]
        for place, column in enumerate(people.columns):
            column = as_labels(column.compacted())
            spellings = {plain(label): label for label in reversed(column.labels)}
            if np.isnan(column.numbers).all():
                levels[place] = [spellings[key] for key in sorted(spellings)]
            if len(levels[place]) == 1:
                raise IncentivaError(
                    f"{features[place]!r} does not vary, so it cannot be fitted. Leave it out"
                )
        if sum(map(len, levels)) > _MOST_FLAGS:
            count, name = max(zip(map(len, levels), features))
            raise IncentivaError(
                f"{name} has {count:,} levels, and a plain logit takes {_MOST_FLAGS} in all: "
                "leave it out, or use the flexible model"
            )
        return Flags(features, levels)

    @property
    def names(self) -> list[str]:
        return [
            term
            for name, levels in zip(self.features, self.levels)
            for term in ([f"{name} {level}" for level in levels[1:]] if levels else [name])
        ]

    @property
    def numeric(self) -> dict[int, int]:
        """For each term that is a number, its feature."""
        starts = np.cumsum([0, *(len(levels) - 1 if levels else 1 for levels in self.levels)]).tolist()
        return {starts[place]: place for place, levels in enumerate(self.levels) if not levels}

    def faults(self, people: People) -> list[tuple[Ints, str]]:
        """The people whose cells have no term, and why."""
        faults = []
        for name, levels, column in zip(self.features, self.levels, people.columns):
            if levels:
                faults.append(
                    (_places(column, levels) < 0, f"{name} is none of the levels of the plain logit")
                )
            elif column.codes is not None:
                faults.append((column.codes >= 0, f"{name} is text, where a plain logit needs a number"))
        return [(np.flatnonzero(mask), why) for mask, why in faults if mask.any()]

    def applied(self, people: People) -> People:
        terms = people.by_option()
        if any(self.levels):
            parts = [
                (_places(column, levels)[:, None] == np.arange(1, len(levels)))[:, None]
                & people.available[:, :, None]
                if levels
                else terms[:, :, place, None]
                for place, (column, levels) in enumerate(zip(people.columns, self.levels))
            ]
            terms = np.concatenate(parts, axis=2, dtype=float)
        return People(terms, people.available, values=people.values)


def as_labels(column: Column, is_text: bool = False) -> Column:
    """Numbers among text become labels too. Regions n, s and w have one, because "n" reads as a no, which is 0."""
    is_number = ~np.isnan(column.numbers)
    distinct, places = np.unique(column.numbers[is_number], return_inverse=True)
    are_yes_no = set(distinct[:3].tolist()) <= {0, 1}
    if not is_text and (column.codes is None or not (are_yes_no or is_number.mean() < 0.5)):
        return column
    codes = np.full(len(is_number), -1, np.int32) if column.codes is None else column.codes.copy()
    codes[is_number] = len(column.labels) + places
    words = [_YES_NO.get(number) or f"{number:.15g}" for number in distinct.tolist()]
    return Column(np.full(len(codes), np.nan), codes, [*column.labels, *words])


def _places(column: Column, levels: list[str]) -> Ints:
    column = as_labels(column, is_text=True)
    if column.codes is None:
        return np.full(len(column.numbers), -1)
    known = {plain(level): place for place, level in enumerate(levels)}
    return np.array([*(known.get(plain(label), -1) for label in column.labels), -1])[column.codes]
