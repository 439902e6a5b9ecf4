"""Read a list of people, with their menus and features."""

import hashlib
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from incentiva.campaigns.identity import HOW_TO_RULE, identities, person_keys, ruined
from incentiva.campaigns.settings import Settings
from incentiva.choice.data import People, checked_people
from incentiva.core.validation import whole
from incentiva.io.tables import Problems, plain, read_table
from incentiva.io.tables.grouping import first_seen

MAX_CAMPAIGN_BATCH = 2_000_000
_LONGEST_ID = 500


class Listed(NamedTuple):
    names: pl.Series
    people: People
    unused_columns: list[str]

    def fingerprint(self, rule: str | None = None) -> str:
        """The same for the same people and menus, in any order. Without a `rule`, ids count as typed."""
        names = identities(self.names, rule) if rule else self.names
        order = names.arg_sort().to_numpy()
        digest = hashlib.sha256("\0".join(names.gather(order).to_list()).encode())
        digest.update(self.people.available[order].tobytes())
        digest.update((self.people.features[order] + 0.0).astype("<f8").tobytes())
        return digest.hexdigest()


def read_people(source: Any, settings: Settings, **reading: Any) -> Listed:
    if isinstance(source, list | tuple) and all(isinstance(person, str | int) for person in source):
        source = {"person": [str(person) for person in source]}
    table = read_table(source, expect=["person", *settings.features], **reading)
    problems, arms = Problems(table), len(settings.options)
    names = table.text("person", problems=problems)
    problems.add((names == "").to_numpy(), "person is blank")
    unfit = (names.str.len_chars() > _LONGEST_ID) | names.str.contains("\0", literal=True)
    problems.add(unfit.to_numpy(), f"person must be text of at most {_LONGEST_ID} characters")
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
    columns = [table.numbers(feature, problems=problems) for feature in settings.features]
    problems.raise_if_any()
    features = np.column_stack(columns)[sources] if columns else count
    used = {"person", "option", "", *map(plain, settings.features)}
    return Listed(
        names.gather(firsts),
        checked_people(features, sources >= 0, arms, len(columns)),
        [column for column in table.columns if plain(column) not in used],
    )
