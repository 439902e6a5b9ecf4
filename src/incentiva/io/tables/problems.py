"""Gather the bad rows of a table, so that one error lists them all, and a bad column takes one line."""

import re
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from incentiva.core.errors import IncentivaError

SHOWN = 20
_FEW = 5  # rows that are listed one by one, even if the table has no others
_OWN_REMEDY = re.compile("[;:] ")  # messages give theirs after the cause
_FOR_A_COLUMN = "check that the file and the column are the right ones, or correct the column"
_FOR_ROWS = "correct or remove those rows"


class Rows(Protocol):
    @property
    def name(self) -> str: ...
    def __len__(self) -> int: ...
    def place(self, index: int) -> str: ...


def as_indices(indices_or_mask: ArrayLike, length: int) -> np.ndarray:
    chosen = np.atleast_1d(np.asarray(indices_or_mask))
    if chosen.dtype != bool:
        return chosen.astype(np.int64)
    if len(chosen) != length:
        raise IndexError(f"a mask of {len(chosen)} values does not fit {length} rows")
    return np.flatnonzero(chosen)


class Problems:
    def __init__(self, table: Rows) -> None:
        self._table = table
        self._first: list[tuple[int, str]] = []
        self._widespread: list[tuple[int, str]] = []
        self._count = 0
        self._count_of_single = 0

    def __len__(self) -> int:
        return self._count

    def add(self, indices_or_mask: ArrayLike, message: str | Callable[[int], str], remedy: str = "") -> None:
        """Note what is wrong with these rows. A callable gets a row's index, and is called at once.

        A fault that many rows share takes one line, which ends in `remedy`.
        """
        indices = np.sort(as_indices(indices_or_mask, len(self._table)))
        describe = message if callable(message) else lambda _: message
        self._count += len(indices)
        if len(indices) > _FEW and self._is_widespread(len(rows := np.unique(indices))):
            first = int(rows[0])
            self._widespread.append((first, self._summary(rows, describe(first), remedy)))
        else:
            self._count_of_single += len(indices)
            self._first += [(index, describe(index)) for index in indices[:SHOWN].tolist()]

    def raise_if_any(self) -> None:
        if not self._count:
            return
        first = [*self._widespread, *sorted(self._first, key=lambda problem: problem[0])][:SHOWN]
        lines = [f"{self._table.place(index)}: {message}" for index, message in first]
        count = len(self._widespread) + self._count_of_single
        if count > SHOWN:
            lines.append(f"and {count - SHOWN:,} more")
        if count > 1:
            lines.insert(0, f"{self._table.name} has {count:,} problems:")
        raise IncentivaError("\n  ".join(lines))

    def _is_widespread(self, count: int) -> bool:
        return count > SHOWN or (count > _FEW and self._is_most(count))

    def _is_most(self, count: int) -> bool:
        return 2 * count > len(self._table)

    def _summary(self, rows: np.ndarray, example: str, remedy: str) -> str:
        total = len(self._table)
        if len(rows) == total:
            extent = f"All {total:,} rows have this fault"
        else:
            places = (self._table.place(row) for row in rows[1:_FEW].tolist())
            following = ", ".join(place.removeprefix(f"{self._table.name}, ") for place in places)
            extent = f"{len(rows):,} of {total:,} rows have this fault (next: {following})"
        if not remedy and not _OWN_REMEDY.search(example):
            remedy = _FOR_A_COLUMN if self._is_most(len(rows)) else _FOR_ROWS
        stop = "" if example.endswith("?") else "."
        return f"{example}{stop} {extent}" + (f"; {remedy}" if remedy else "")
