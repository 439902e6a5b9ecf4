"""A feature of some people, as a spreadsheet has it: each cell is a number, a date, a label or blank."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from incentiva.core.contracts import Floats, Ints

Codes = NDArray[np.int32]
Rows = slice | Ints | NDArray[np.bool_]


class Column(NamedTuple):
    """Cells keep their own kind, so that a list of one person reads as it would among thousands."""

    #: NaN where the cell is a label or blank. A date is days since 1970.
    numbers: Floats
    #: For each cell, its place in `labels` or -1. None if there are no labels.
    codes: Codes | None = None
    labels: Sequence[str] = ()
    is_date: bool = False

    def take(self, rows: Rows) -> "Column":
        return self._replace(
            numbers=self.numbers[rows], codes=None if self.codes is None else self.codes[rows]
        )

    def compacted(self) -> "Column":
        """Without the labels that no cell has."""
        if self.codes is None:
            return self
        used = np.flatnonzero(np.bincount(self.codes + 1, minlength=1)[1:])
        places = np.full(len(self.labels) + 1, -1, np.int32)
        places[used] = np.arange(len(used))
        labels = [self.labels[code] for code in used.tolist()]
        return self._replace(codes=places[self.codes] if labels else None, labels=labels)

    @staticmethod
    def joined(parts: Sequence["Column"]) -> "Column":
        numbers, is_date = (
            np.concatenate([part.numbers for part in parts]),
            any(part.is_date for part in parts),
        )
        known: dict[str, int] = {}
        codes = []
        for part in parts:
            places = np.array([*(known.setdefault(label, len(known)) for label in part.labels), -1], np.int32)
            codes.append(
                np.full(len(part.numbers), -1, np.int32) if part.codes is None else places[part.codes]
            )
        return Column(numbers, np.concatenate(codes) if known else None, list(known), is_date)
