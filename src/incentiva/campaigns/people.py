"""Read a list of people, with their menus, features and values."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from incentiva.campaigns.identity import HOW_TO_RULE, identities, person_keys, ruined
from incentiva.campaigns.ids import are_erased
from incentiva.campaigns.principal import needs_numbers
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage.cells import assembled
from incentiva.campaigns.suspects import suspect_values
from incentiva.choice.data import Choices, People, check_batch_size
from incentiva.choice.remarks import remarks_on_features
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints
from incentiva.core.validation import MAX_FEATURE, MAX_MAGNITUDE, whole
from incentiva.io.tables import Problems, Table, TableSource, plain, read_table, table_features
from incentiva.io.tables.grouping import first_seen

MAX_CAMPAIGN_BATCH = 2_000_000
LONGEST_ID = 500
#: A table, or just ids.
PeopleSource = TableSource | Sequence[str | int]


class Listed(NamedTuple):
    names: pl.Series
    people: People
    unused_columns: list[str]
    notes: tuple[str, ...] = ()
    #: What each person's percentage is taken of.
    bases: Floats | None = None

    def fingerprint(self, rule: str | None = None) -> str:
        """The same for the same people, menus and cells, in any order. Without a `rule`, ids count as typed."""
        names = identities(self.names, rule) if rule else self.names
        order = names.arg_sort().to_numpy()
        digest = hashlib.sha256("\0".join(names.gather(order).to_list()).encode())
        digest.update(self.people.available[order].tobytes())
        people = self.people.described()
        numbers = [
            people.features[:, :, people.varies()] if people.features.size else None,
            people.values,
            self.bases,
        ]
        for array in [*numbers, *(column.numbers for column in people.columns)]:
            if array is not None:  # Zero and NaN can each be written in several ways.
                digest.update(np.nan_to_num(array[order] + 0.0, nan=np.inf).astype("<f8").tobytes())
        for column in people.columns:
            digest.update(json.dumps([bool(column.is_date), sorted(column.labels)]).encode())
            if column.codes is not None:
                ranks = np.append(pl.Series(column.labels).rank("dense").to_numpy(), 0)
                digest.update(ranks[column.codes[order]].astype("<i4").tobytes())
        return digest.hexdigest()


def as_table(source: PeopleSource, person: str) -> TableSource:
    if isinstance(source, list | tuple) and all(isinstance(each, str | int) for each in source):
        return {person: [str(each) for each in source]}
    return cast(TableSource, source)


def read_people(
    source: PeopleSource, settings: Settings, person: str, dates: str | None, **reading: str | None
) -> Listed:
    wanted = list(dict.fromkeys([person, *settings.columns]))
    table = read_table(as_table(source, person), expect=wanted, **reading)
    problems, arms = Problems(table), len(settings.options)
    names = table.text(person, problems=problems)
    problems.add((names == "").to_numpy(), f"{person} is blank")
    problems.add(are_erased(names).to_numpy(), "this row stands for a person who was erased: remove it")
    unfit = (names.str.len_chars() > LONGEST_ID) | names.str.contains("\0", literal=True)
    problems.add(unfit.to_numpy(), f"person must be text of at most {LONGEST_ID} characters")
    problems.add(
        ruined(names, settings.person_ids),
        lambda row: (
            f"person {names[row]!r} is an id that a spreadsheet has rounded: export the column as text"
        ),
    )
    rows, which = np.arange(len(table)), first_seen(identities(names, settings.person_ids))
    firsts = np.unique(which, return_index=True)[1]
    if settings.person_ids is None:
        keys = first_seen(person_keys(names))
        twins = np.unique(keys, return_index=True)[1][keys]
        problems.add(
            which != which[twins],
            lambda row: (
                f"person {names[row]!r} may be the {names[int(twins[row])]!r} of "
                f"{table.place(twins[row])}: {HOW_TO_RULE}"
            ),
        )
    count = whole("the number of people in a batch", int(which.max()) + 1, 1, MAX_CAMPAIGN_BATCH)
    sources = np.full((count, arms), -1)
    if "option" in table:
        options = table.codes("option", settings.options, problems=problems)
        sources[which[::-1], options[::-1]] = rows[::-1]
        repeats = (sources[which, options] != rows) & (options >= 0)
    else:
        sources[which[::-1]] = rows[::-1, None]
        repeats = sources[which, 0] != rows
    problems.add(
        repeats & (names != "").to_numpy(),
        lambda row: f"person {names[row]!r} is listed twice, first in {table.place(firsts[which[row]])}",
    )
    columns = _features(table, settings, dates or settings.dates, problems)
    values = _values(table, settings, sources, problems)
    bases = _bases(table, settings.percent_of, firsts[which], problems) if settings.percent_of else None
    problems.raise_if_any()
    varying = _varying(table, settings.features, columns, firsts[which]) if len(table) > count else []
    check_batch_size(count, arms, len(columns) if varying else 0)
    available = sources >= 0
    own_rows = sources[np.arange(count), available.argmax(axis=1)]
    people = assembled(
        available,
        [column.take(own_rows) for column in columns],
        {feature: columns[feature].numbers[sources] for feature in varying},
        np.nan_to_num(values),
        settings,
    )
    notes = _notes_on_values(table, settings, sources, values)
    for feature, (name, column) in enumerate(zip(settings.features, columns)):
        notes += _remarks(table, name, column, rows if feature in varying else firsts)
    if bases is not None:
        if len(blank := np.flatnonzero(np.isnan(bases := bases[firsts]))):
            notes.append(
                f"{settings.percent_of} is blank for {len(blank):,} people, "
                f"first in {table.place(firsts[blank[0]])}, who get no payment"
            )
        bases = np.nan_to_num(bases)
    used = {"option", "", *map(plain, wanted)}
    unused = [column for column in table.columns if plain(column) not in used]
    return Listed(names.gather(firsts), people, unused, tuple(notes), bases)


def _features(table: Table, settings: Settings, dates: str | None, problems: Problems) -> Sequence[Column]:
    if not needs_numbers(settings):
        return table_features(table, settings.features, dates=dates, problems=problems)
    columns = [Column(table.numbers(feature, problems=problems)) for feature in settings.features]
    for name, column in zip(settings.features, columns):
        problems.add(np.abs(column.numbers) > MAX_FEATURE, f"{name} is too large")
    return columns


def _values(table: Table, settings: Settings, sources: Ints, problems: Problems) -> Floats:
    """people × personal options, each from that option's own row. NaN is blank."""
    values = np.zeros((len(sources), len(settings.personal_options)))
    for place, option in enumerate(settings.personal_options):
        name, has_it = str(settings.value_columns[option]), sources[:, option] >= 0
        rows = sources[has_it, option]
        cells = table.numbers(name, blank_ok=True, problems=problems)
        problems.add(np.abs(cells) > MAX_MAGNITUDE, f"{name} is too large")
        values[has_it, place] = cells[rows]
    return values


def _bases(table: Table, name: str, first_rows: Ints, problems: Problems) -> Floats:
    cells = table.numbers(name, blank_ok=True, problems=problems)
    problems.add(
        (cells < 0) | (cells > MAX_MAGNITUDE),
        f"{name} must be an amount of 0 or more, to take a percentage of",
    )
    differs = np.nan_to_num(cells) != np.nan_to_num(cells[first_rows])
    problems.add(
        differs, lambda row: f"{name} is not as in {table.place(first_rows[row])}, for the same person"
    )
    return cells


def _varying(table: Table, names: list[str], columns: Sequence[Column], first_rows: Ints) -> list[int]:
    """The features that differ between the rows of one person, which only numbers may."""
    problems, varying = Problems(table), []
    for feature, (name, column) in enumerate(zip(names, columns)):
        numbers, first = column.numbers, column.take(first_rows)
        differs = (numbers != first.numbers) & ~(np.isnan(numbers) & np.isnan(first.numbers))
        if column.codes is not None:
            differs |= column.codes != first.codes

        def fault(row: int, name: str = name) -> str:
            return (
                f"{name} is not as in {table.place(first_rows[row])}, for the same person: "
                "only numbers may differ between options"
            )

        problems.add(differs & (np.isnan(numbers + first.numbers) | column.is_date), fault)
        varying += [feature] * bool(differs.any())
    problems.raise_if_any()
    return varying


def _remarks(table: Table, name: str, column: Column, rows: Ints) -> list[str]:
    people, nothing = People.of(len(rows), 1, [column.take(rows)]), np.zeros(len(rows), np.int64)
    listed = Choices.of(people, np.zeros((len(rows), 1)), nothing, numbers=rows)
    return list(remarks_on_features(listed, [name], table.place))


def _notes_on_values(table: Table, settings: Settings, sources: Ints, values: Floats) -> list[str]:
    notes = []
    for option, cells in zip(settings.personal_options, values.T):
        name, has_it = str(settings.value_columns[option]), sources[:, option] >= 0
        part = table.take(sources[has_it, option])
        if len(blank := np.flatnonzero(np.isnan(cells[has_it]))):
            who = "1 person" if len(blank) == 1 else f"{len(blank):,} people"
            notes.append(f"{name} is blank for {who}, first in {part.place(blank[0])}, and counts as 0")
        notes += suspect_values(name, cells[has_it], part.place)
    return list(dict.fromkeys(notes))
