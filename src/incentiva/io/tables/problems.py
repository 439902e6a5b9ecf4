"""Gather the bad rows of a table, so that one error lists them all."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from incentiva.core.errors import IncentivaError

SHOWN = 20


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
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, indices_or_mask: ArrayLike, message: str | Callable[[int], str]) -> None:
        """Note what is wrong with these rows. A callable gets a row's index, and is called at once."""
        indices = np.sort(as_indices(indices_or_mask, len(self._table)))
        self._count += len(indices)
        self._first += [(i, message(i) if callable(message) else message) for i in indices[:SHOWN].tolist()]

    def raise_if_any(self) -> None:
        if not self._count:
            return
        first = sorted(self._first, key=lambda problem: problem[0])[:SHOWN]
        lines = [f"{self._table.place(index)}: {message}" for index, message in first]
        if self._count > SHOWN:
            lines.append(f"and {self._count - SHOWN:,} more")
        if self._count > 1:
            lines.insert(0, f"{self._table.name} has {self._count:,} problems:")
        raise IncentivaError("\n  ".join(lines))
