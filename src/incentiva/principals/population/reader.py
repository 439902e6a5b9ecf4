"""From what a caller gives for some people to `People`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from incentiva.choice.data import MAX_POPULATION_DIM, People, check_batch_size, checked_people
from incentiva.choice.worth import Values, Worth
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.names import plain
from incentiva.core.validation import whole
from incentiva.io.tables import read_features


def personal_values(values: Floats, columns: Mapping[int, tuple[str, Column]]) -> Floats:
    """people × options. A person whose value is blank is taken to be worth nothing, and so is not paid for it."""
    table = np.tile(values, (len(next(iter(columns.values()))[1].numbers), 1))
    for option, (name, column) in columns.items():
        if column.is_date or column.codes is not None:
            row = 0 if column.codes is None else int(np.argmax(column.codes >= 0))
            cell = "a date" if column.codes is None else repr(column.labels[column.codes[row]][:60])
            raise IncentivaError(
                f"{name} holds values, so it needs numbers, but is {cell} for person {row + 1}"
            )
        table[:, option] = np.nan_to_num(column.numbers)
    return table


class PeopleReader(NamedTuple):
    arms: int
    dim: int
    features: list[str]
    #: None where they are to be learned.
    values: Floats | None
    value_columns: dict[int, str]
    dates: str | None = None

    @staticmethod
    def of(
        arms: int, dim: int | None, features: Sequence[str] | None, values: Values | None
    ) -> "PeopleReader":
        names = [features] if isinstance(features, str) else list(() if features is None else features)
        if not all(isinstance(name, str) for name in names) or len(set(map(plain, names))) < len(names):
            raise IncentivaError(f"features must be the names of different columns, not {features!r}")
        if names and dim and dim != len(names):
            raise IncentivaError(f"dim is {dim}, but there are {len(names)} features")
        dim = whole("the number of features", dim or len(names), 0, MAX_POPULATION_DIM)
        numbers, columns = (None, {}) if values is None else Worth.of(values, list(map(str, range(arms))))
        return PeopleReader(arms, dim, names, numbers, columns)

    def read(self, people: Any, available: Any) -> People:
        if not _is_table(people):
            if self.value_columns:
                raise IncentivaError(
                    f"give a table of people, with the column {next(iter(self.value_columns.values()))}"
                )
            return checked_people(people, available, self.arms, self.dim)
        if self.dim and not self.features:
            if hasattr(people, "shape"):
                return checked_people(people, available, self.arms, self.dim)
            raise IncentivaError("to give a table of people, name its columns in `features`")
        names = [*self.features, *self.value_columns.values()]
        size, columns = read_features(people, names, dates=self.dates)
        menus = checked_people(check_batch_size(size, self.arms), available, self.arms, 0)
        values = None
        if self.value_columns and self.values is not None:
            named = zip(self.value_columns.values(), columns[self.dim :])
            values = personal_values(self.values, dict(zip(self.value_columns, named)))
        return menus._replace(columns=columns[: self.dim], values=values)


def _is_table(people: object) -> bool:
    if isinstance(people, list | tuple):
        return bool(people) and isinstance(people[0], Mapping)
    return isinstance(people, Mapping | str) or hasattr(people, "columns") or hasattr(people, "__fspath__")
