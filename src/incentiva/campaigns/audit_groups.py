"""Each offer's group in an audit: by a feature, by batch, or by a column of a table that is never stored."""

from typing import NamedTuple

import numpy as np
import polars as pl
import sqlalchemy as sa

from incentiva.campaigns.identity import HOW_TO_RULE, identities, lookalikes, ruined
from incentiva.campaigns.ids import are_erased
from incentiva.campaigns.storage import cells, schema
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.core.columns import Column
from incentiva.core.errors import IncentivaError
from incentiva.core.names import plain, suggestion
from incentiva.fitting.groups import Groups, groups_of
from incentiva.io.tables import Problems, Table, table_features
from incentiva.io.tables.grouping import first_seen

UNLISTED, ERASED = "(not in the table)", "(erased)"
_RANGES = 5


class Grouping(NamedTuple):
    """`groups` has a place for each offer. The counts are of people, and are 0 without a table."""

    groups: Groups
    not_in_table: int = 0
    not_in_campaign: int = 0
    notes: tuple[str, ...] = ()


def by_ledger(ledger: Ledger, rows: pl.DataFrame, by: str, most: int) -> Grouping:
    features = list(map(plain, ledger.settings.features))
    if plain(by) in features:
        is_known = ~are_erased(rows["person"]).to_numpy()
        groups = _folded(_feature(ledger, rows, features.index(plain(by))).take(is_known), most)
        places = np.full(len(rows), len(groups.labels))
        places[is_known] = groups.places
        return Grouping(Groups([*groups.labels, ERASED], places))
    if plain(by) != "batch":
        raise IncentivaError(
            f"the campaign has no feature {by!r}{suggestion(by, ['batch', *ledger.settings.features])}"
            " (for any other column, give `campaign audit` a table of people with --people)"
        )
    # Neighbours in time share a group.
    names = ledger.scan(schema.batches, name=schema.batches.c.name)["name"].to_list()
    runs = np.array_split(np.arange(len(names)), min(len(names), most))
    labels = [names[run[0]] + f" to {names[run[-1]]}" * (len(run) > 1) for run in runs]
    places = np.repeat(np.arange(len(runs)), list(map(len, runs)))
    return Grouping(Groups(labels, places[rows["batch"].to_numpy() - 1]))


def by_table(
    ledger: Ledger, rows: pl.DataFrame, by: str, most: int, table: Table, person: str, dates: str | None
) -> Grouping:
    rule, names, texts, problems = (
        ledger.settings.person_ids,
        table.text(person),
        table.text(by),
        Problems(table),
    )
    problems.add((names == "").to_numpy(), f"{person} is blank")
    problems.add(ruined(names, rule), f"{person} is an id that a spreadsheet has rounded: export it as text")
    listed, offered = identities(names, rule), identities(rows["person"], rule)
    which = first_seen(pl.concat([listed, offered.alias(listed.name)]))
    firsts = np.unique(which[: len(names)], return_index=True)[1]
    twins = firsts[which[: len(names)]]
    problems.add(
        (texts != texts.gather(twins)).to_numpy(),
        lambda row: f"{by} is not as in {table.place(twins[row])}, for the same person",
    )
    problems.raise_if_any()
    which, is_erased = which[len(names) :], are_erased(rows["person"]).to_numpy()
    is_listed = which < len(firsts)
    sources, is_missing = firsts[which[is_listed]], ~is_listed & ~is_erased
    is_stranger = np.bincount(which[is_listed], minlength=len(firsts)) == 0
    strangers, missing = names.gather(firsts[is_stranger]), rows["person"].filter(is_missing)
    notes = []
    is_open = rule is None and len(strangers) and len(missing)
    if is_open and len(alike := (others := lookalikes(strangers, missing)).is_not_null().arg_true()):
        notes.append(
            f"{len(alike):,} of the table's ids are not matched, but look like the campaign's, such as "
            f"{strangers[alike[0]]!r} and {others[alike[0]]!r}: {HOW_TO_RULE}."
        )
    if not is_listed.any():
        raise IncentivaError(
            f"no {person} in {table.name} has had an offer: it has ids such as {names[0]!r}, and the campaign "
            f"such as {rows['person'][0]!r}. {' '.join(notes)}".strip()
        )
    column = table_features(table, [by], dates=dates)[0].take(sources)
    groups = _as_typed(_folded(column, most), column, texts.gather(sources))
    places = len(groups.labels) + is_erased.astype(np.int64)
    places[is_listed] = groups.places
    labels = [*groups.labels, UNLISTED, ERASED]
    return Grouping(Groups(labels, places), len(np.unique(which[is_missing])), len(strangers), tuple(notes))


def _folded(column: Column, most: int) -> Groups:
    """The smallest groups become one. Blanks stay apart."""
    groups = groups_of(column.compacted(), min(_RANGES, most), most)
    if len(sizes := groups.sizes[:-1]) <= most:
        return groups
    is_kept = np.isin(np.arange(len(sizes)), np.argsort(-sizes, kind="stable")[: most - 1])
    return groups.keeping(np.r_[is_kept, True], f"({len(sizes) - most + 1:,} others)")


def _as_typed(groups: Groups, column: Column, texts: pl.Series) -> Groups:
    """A group of one number takes its spelling from the table, since yes, N and 007 all read as numbers."""
    labels = list(groups.labels)
    for place in np.unique(groups.places[~np.isnan(column.numbers)]).tolist():
        members = np.flatnonzero(groups.places == place)
        if not column.is_date and np.ptp(column.numbers[members]) == 0:
            labels[place] = texts[int(members[0])]
    return groups._replace(labels=labels)


def _feature(ledger: Ledger, rows: pl.DataFrame, feature: int) -> Column:
    settings, offers, batches = ledger.settings, schema.offers.c, rows["batch"].to_numpy()
    stored = ledger.connection.scalars(sa.select(offers.features).order_by(offers.id)).all()
    legends, parts = dict(ledger.frame(schema.legends).iter_rows()), []
    starts = np.flatnonzero(np.diff(batches, prepend=0)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(rows)]):
        everything = np.ones((stop - start, len(settings.options)), bool)
        people = cells.decode(legends.get(batches[start]), stored[start:stop], everything, settings)
        if people.features.size:  # Only then do the menus matter, which take long to read.
            people = ledger.people(ledger.offers(rows["id"][start:stop].to_numpy()))
        if people.varies()[feature]:
            raise IncentivaError(
                f"{settings.features[feature]} differs between a person's options, so it makes no groups of people"
            )
        parts.append(people.described().columns[feature])
    return Column.joined(parts)
