"""Where a table keeps each person's options and choice: in one row, or in a row for each option."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from incentiva.choice.data import MAX_POPULATION_ARMS
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.fitting.source import Source
from incentiva.fitting.wide_names import WideNames, series_ends
from incentiva.io.tables import Problems, Table, plain
from incentiva.io.tables.grouping import first_seen

YES_NO = [("0", "1"), ("false", "true"), ("no", "yes")]
_MARKS = {mark for pair in YES_NO for mark in pair}
# As pandas writes whole numbers once a column has had a blank.
_WHOLE = re.compile(r"(-?[0-9]+)[.,]0+")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
#: The options in order, or a mapping from each one's name to how the table spells it.
Options = Iterable[str | int] | Mapping[str, str | int]


def find_options(table: Table, column: str, given: Options | None) -> dict[str, str]:
    """Each option's name, and how the table spells it."""
    if given is not None:
        pairs = given.items() if isinstance(given, Mapping) else ((option, option) for option in given)
        return {str(name): str(spelling) for name, spelling in pairs}
    spellings = _spellings(table, column)
    if len(spellings) > MAX_POPULATION_ARMS:
        raise IncentivaError(
            f"column {column!r} holds {len(spellings):,} options, and the limit is {MAX_POPULATION_ARMS}"
        )
    for pair in YES_NO:
        if set(spellings) <= set(pair):
            return {spellings.get(word, word): spellings.get(word, word) for word in pair}
    if (
        set(spellings) <= _MARKS and len(spellings) > 2
    ):  # Files that were joined, with TRUE in one and 1 in another.
        return {"0": "0", "1": "1"}
    texts, labels = [spellings[key] for key in sorted(spellings)], table.label_codes(column)
    for numbers in ([labels.get(text, text) for text in texts], series_ends(texts)):
        if numbers and all(map(_NUMBER.fullmatch, numbers)):
            return {text: text for _, text in sorted(zip(map(float, numbers), texts))}
    return {text: text for text in texts}


def wide_options(table: Table, column: str, given: Options | None) -> dict[str, str]:
    """With the codes behind labels, since columns such as price2 are named by those."""
    labels = {plain(label): code for label, code in table.label_codes(column).items()}
    return {name: labels.get(plain(text), text) for name, text in find_options(table, column, given).items()}


def _spellings(table: Table, column: str) -> dict[str, str]:
    """The distinct cells that are not blank, by their plain form. 1.0 is 1."""
    spellings: dict[str, str] = {}
    for text in table.text(column).unique(maintain_order=True):
        text = whole[1] if (whole := _WHOLE.fullmatch(text)) else text
        spellings.setdefault(plain(text), text)
    spellings.pop("", None)
    return spellings


def key_columns(table: Table, name: str) -> list[str]:
    """One column, or several with commas between them."""
    return [name] if name in table else [part.strip() for part in name.split(",")]


def group_numbers(table: Table, name: str, problems: Problems) -> Ints:
    """For each row, a number from 0 for what it has in the `key_columns`, in order of first appearance."""
    columns, groups = key_columns(table, name), None
    table.require(columns)
    for column in columns:
        text = table.text(column)
        problems.add((text == "").to_numpy(), f"{column} is blank")
        own = first_seen(text)
        groups = own if groups is None else first_seen(pl.Series(groups * len(table) + own))
    assert groups is not None
    return groups


class Wide:
    """A row for each person. Option A's time is in a column such as A_time or time.A; one named time is the person's.

    With two options, a lone payment or cost is that of the second, if their order means something.
    """

    def __init__(self, source: Source, options: Mapping[str, str], second_is_acting: bool) -> None:
        self.source, self.options, self.second_is_acting = source, options, second_is_acting
        self._names = WideNames(source, options)
        #: people × options: the row of the table, or -1.
        self.rows = np.broadcast_to(np.arange(len(source.table))[:, None], (len(source.table), len(options)))

    def choices(self, column: str) -> Ints:
        return self.source.table_with(column).codes(column, list(self.options.values()))

    def has(self, name: str) -> bool:
        return name in self.source or self.names_options(name)

    def names_options(self, name: str) -> bool:
        return bool(self.own_columns(name))

    def own_columns(self, name: str) -> dict[str, str]:
        """The column of each option that has one of its own."""
        return self._names.columns(name)

    def of_person(self, name: str) -> Floats:
        return self.source.numbers(name)

    def values(self, name: str, default: float, of_an_option: bool, may_lack: bool = False) -> Floats:
        own = [self.own_columns(name).get(option) for option in self.options]
        values = np.full(self.rows.shape, default)
        for option, column in enumerate(own):
            if column:
                values[:, option] = self.source.numbers(column)
        if any(own) and not all(own) and not may_lack:
            lacking = list(self.options)[own.index(None)]
            missing = f"{lacking}_{name}"
            raise IncentivaError(
                f"there is no column {missing} beside {', '.join(filter(None, own))}. "
                f'If the option {lacking!r} has none, add --set "{missing} = 0". '
                "If it is a slip among the choices, --options lists the real ones and finds its rows"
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


class Long:
    """A row for each option on each person's menu."""

    def __init__(self, source: Source, options: Mapping[str, str], person: str, option: str) -> None:
        self.source, self.options, self._person, self._option = source, options, person, option
        table, problems = source.table_with(f"{person},{option}"), Problems(source.table)
        table.require([*key_columns(table, person), option])
        self._which = table.codes(option, list(options.values()))
        self._people = group_numbers(table, person, problems)
        self.rows = np.full((self._people.max() + 1, len(options)), -1)
        self.rows[self._people, self._which] = np.arange(len(table))
        problems.add(
            self.rows[self._people, self._which] != np.arange(len(table)),
            f"this {person} has this {option} twice; each choice that a person made needs an id of its own, "
            "and several columns can make one, as in --person respondent,task",
        )
        problems.raise_if_any()

    def choices(self, column: str) -> Ints:
        table, people, problems = self.source.table_with(column), self._people, Problems(self.source.table)
        texts, labels = _spellings(table, column), table.label_codes(column)
        marks = set(texts)
        if not marks <= set(map(plain, self.options.values())):
            marks = {labels.get(text, key) for key, text in texts.items()}
        if marks <= _MARKS | {"y", "n"} and not self._are_names(table.text(column), marks):
            taken = table.codes(column, ["0", "1"], blank_ok=True) == 1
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

    def own_columns(self, name: str) -> dict[str, str]:
        return {}

    def of_person(self, name: str) -> Floats:
        """It may be on all of a person's rows, or on one."""
        cells, problems = self.values(name, np.nan, False), Problems(self.source.table)
        highest = np.fmax.reduce(cells, axis=1)
        problems.add(
            np.where(self.rows < 0, len(self._people), self.rows)[
                np.fmin.reduce(cells, axis=1) < highest
            ].min(axis=1),
            f"{name} differs between this person's rows, but must describe the whole offer and choice",
        )
        problems.raise_if_any()
        return highest

    def values(self, name: str, default: float, of_an_option: bool, may_lack: bool = False) -> Floats:
        return np.where(self.rows >= 0, self.source.numbers(name)[self.rows], default)

    def _are_names(self, texts: pl.Series, marks: set[str]) -> bool:
        """Options may themselves be called 0 and 1. A name is then repeated on all of a person's rows."""
        if not marks <= set(map(plain, self.options.values())):
            return False
        cells = pl.DataFrame({"person": self._people, "mark": texts})
        return cells.n_unique() == len(self.rows)


TableLayout = Wide | Long
