"""Where a table keeps each person's options and choice: in one row, or in a row for each option."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from incentiva.choice.data import MAX_POPULATION_ARMS
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.fitting.source import Source
from incentiva.io.tables import Problems, Table, plain
from incentiva.io.tables.grouping import first_seen

YES_NO = [("0", "1"), ("false", "true"), ("no", "yes")]
#: The options in order, or a mapping from each one's name to how the table spells it.
Options = Iterable[str | int] | Mapping[str, str | int]


def find_options(table: Table, column: str, given: Options | None) -> dict[str, str]:
    """Each option's name, and how the table spells it."""
    if given is not None:
        pairs = given.items() if isinstance(given, Mapping) else ((option, option) for option in given)
        return {str(name): str(spelling) for name, spelling in pairs}
    spellings: dict[str, str] = {}
    for text in table.text(column).unique(maintain_order=True):
        spellings.setdefault(plain(text), text)
    spellings.pop("", None)
    if len(spellings) > MAX_POPULATION_ARMS:
        raise IncentivaError(
            f"column {column!r} holds {len(spellings):,} options, and the limit is {MAX_POPULATION_ARMS}"
        )
    for pair in YES_NO:
        if set(spellings) <= set(pair):
            return {spellings.get(word, word): spellings.get(word, word) for word in pair}
    order = sorted(spellings, key=int if all(map(str.isdecimal, spellings)) else str)
    return {spellings[key]: spellings[key] for key in order}


def column_names(option: str, name: str) -> list[str]:
    """What a wide table may call an option's own column."""
    return [f"{option}_{name}", f"{name}_{option}"]


class Wide:
    """A row for each person. Option A's time is in a column A_time or time_A; one named time is the person's.

    With two options, a lone payment or cost is that of the second, if their order means something.
    """

    def __init__(self, source: Source, options: Mapping[str, str], second_is_acting: bool) -> None:
        self.source, self.options, self.second_is_acting = source, options, second_is_acting
        #: people × options: the row of the table, or -1.
        self.rows = np.broadcast_to(np.arange(len(source.table))[:, None], (len(source.table), len(options)))

    def choices(self, column: str) -> Ints:
        return self.source.table.codes(column, list(self.options.values()))

    def has(self, name: str) -> bool:
        return name in self.source or self.names_options(name)

    def names_options(self, name: str) -> bool:
        return any(self._column_of(option, name) for option in self.options)

    def values(self, name: str, default: float, of_an_option: bool, may_lack: bool = False) -> Floats:
        own = [self._column_of(option, name) for option in self.options]
        values = np.full(self.rows.shape, default)
        for option, column in enumerate(own):
            if column:
                values[:, option] = self.source.numbers(column)
        if any(own) and not all(own) and not may_lack:
            missing = f"{list(self.options)[own.index(None)]}_{name}"
            raise IncentivaError(
                f'there is no column {missing}. If that option has none, add --set "{missing} = 0"'
            )
        if not any(own):
            if of_an_option and len(self.options) != 2:
                self.source.table.require([f"{option}_{name}" for option in self.options])
            if of_an_option and not self.second_is_acting:
                raise IncentivaError(
                    f"which option is {name!r} on? Give the options with that one last, such as "
                    f"--options {','.join(self.options)}, or call the column OPTION_{name}"
                )
            values[:, int(of_an_option) :] = self.source.numbers(name)[:, None]
        return values

    def _column_of(self, option: str, name: str) -> str | None:
        return next((column for column in column_names(option, name) if column in self.source), None)


class Long:
    """A row for each option on each person's menu."""

    def __init__(self, source: Source, options: Mapping[str, str], person: str, option: str) -> None:
        self.source, self.options, self._person, self._option = source, options, person, option
        table, problems = source.table, Problems(source.table)
        self._which, self._people = (
            table.codes(option, list(options.values())),
            first_seen(table.text(person)),
        )
        problems.add((table.text(person) == "").to_numpy(), f"{person} is blank")
        self.rows = np.full((self._people.max() + 1, len(options)), -1)
        self.rows[self._people, self._which] = np.arange(len(table))
        problems.add(
            self.rows[self._people, self._which] != np.arange(len(table)),
            f"this {person} has this {option} twice; each choice that a person made needs an id of its own",
        )
        problems.raise_if_any()

    def choices(self, column: str) -> Ints:
        table, people, problems = self.source.table, self._people, Problems(self.source.table)
        marks = {plain(text) for text in table.text(column).unique()} - {""}
        if any(marks <= set(pair) for pair in YES_NO) and not self._are_names(column, marks):
            taken = np.nan_to_num(table.numbers(column, blank_ok=True)) > 0
        else:
            taken = table.codes(column, list(self.options.values()), blank_ok=True) == self._which
        problems.add(
            np.bincount(people, taken)[people] != 1,
            f"this {self._person} must have exactly one chosen {self._option}",
        )
        problems.raise_if_any()
        choices = np.zeros(len(self.rows), np.int64)
        choices[people[taken]] = self._which[taken]
        return choices

    def has(self, name: str) -> bool:
        return name in self.source

    def names_options(self, name: str) -> bool:
        return False

    def values(self, name: str, default: float, of_an_option: bool, may_lack: bool = False) -> Floats:
        return np.where(self.rows >= 0, self.source.numbers(name)[self.rows], default)

    def _are_names(self, column: str, marks: set[str]) -> bool:
        """Options may themselves be called 0 and 1. A name is then repeated on all of a person's rows."""
        distinct = pl.DataFrame({"person": self._people, "mark": self.source.table.text(column)}).n_unique()
        return marks <= set(map(plain, self.options.values())) and distinct == len(self.rows)


TableLayout = Wide | Long
