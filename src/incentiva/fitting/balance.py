"""Find the columns of a table that its payments followed. In an experiment there are none."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import chdtrc

from incentiva.choice.data import Choices
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import plain
from incentiva.fitting.groups import groups_of
from incentiva.fitting.source import Source
from incentiva.io.tables import Table, read_features
from incentiva.io.tables.grouping import first_seen

# The chance that an experiment is taken for a targeted log, shared among all columns.
_FALSE_ALARMS = 0.01
# In this many rows, a column that explains half a percent of the payments' variance stands out.
_SAMPLE = 12_000
_RANGES, _MOST_NUMBERS, _FEWEST_IN_A_GROUP = 8, 30, 10
_MOST_PAID_OPTIONS = 3
# With fewer distinct values, a column called "customer" holds kinds of people, and no ids.
_FEWEST_IDS = 100
_PERSON = re.compile(
    r"(person|customer|user|client|account|household|subject|participant)(_?id)?|(member_?)?id"
)
_COUNTER = re.compile(r"(.*_)?(id|no|nr|number|index|row|rownames)|unnamed.*|")
_OF_THE_OFFER = re.compile(
    r"(^|_)(arm|treat|control|variant|hold_?out|condition|cell|test|experiment|group$|any$"
    r"|coupon|offer|discount|payment|paid|incentive|voucher|rebate|reward|bonus|promo)"
)


class Followed(NamedTuple):
    """Names, with the clearest first."""

    features: list[str]
    others: list[str]
    period: bool


def group_places(column: Column) -> Ints:
    """Small groups count as one."""
    groups = groups_of(column, _RANGES, _MOST_NUMBERS)
    return groups.keeping(groups.sizes >= _FEWEST_IN_A_GROUP, "").places


def followed(
    source: Source,
    rows: Ints,
    choices: Choices,
    weights: Floats,
    features: list[str],
    known: Collection[str],
    clusters: Ints | None = None,
) -> Followed:
    """`rows` are those of `choices` in the table. The columns that are `known` have some other part in the fit."""
    some = _one_for_each_person(source.table, rows, choices.sizes)
    if clusters is not None:
        some = _one_for_each_cluster(some, clusters, choices.payments)
    choices, weights, table = choices.take(some), weights[some], source.table.take(rows[some])
    chosen, menus = choices.counts.argmax(axis=1), choices.people.available
    on_menu = _crossed(menus @ np.sqrt(np.arange(2, menus.shape[1] + 2) * np.pi))
    strata, measures = _crossed(on_menu, choices.batches), _measures(choices.payments)
    if not measures:
        return Followed([], [], False)
    offers = _crossed(*measures)
    named = {name: group_places(column) for name, column in zip(features, choices.people.columns)}
    others = {
        name: places
        for name, column in _other_columns(table, {*map(plain, [*features, *known])}, source.dates)
        if not _is_an_effect(name, column, places := group_places(column), offers, chosen)
    }
    bar = _FALSE_ALARMS / (len(measures) * (len(named) + len(others) + 1))

    def clear(columns: Mapping[str, Ints], within: Ints) -> list[str]:
        gaps = [_centred(measure, weights, within) for measure in measures]
        chances = {name: min(_chance(each, places) for each in gaps) for name, places in columns.items()}
        return sorted((name for name in columns if chances[name] < bar), key=chances.__getitem__)

    # What follows from the choice, as revenue does, goes with the payment only until the choice is held fixed.
    suspects = {name: others[name] for name in clear(others, strata)}
    return Followed(
        clear(named, strata),
        clear(suspects, _crossed(strata, chosen)),
        bool(clear({"": choices.batches}, on_menu)),
    )


def _one_for_each_person(table: Table, rows: Ints, sizes: Floats) -> Ints:
    """A sample of places in `rows`. People who stay in one arm would otherwise count as many draws."""
    rng, people = np.random.default_rng(0), round(sizes.sum())
    if people == len(rows):
        some = rng.permutation(people)[:_SAMPLE]
    else:
        some = np.searchsorted(
            sizes.cumsum(), rng.choice(people, min(people, _SAMPLE), replace=False), "right"
        )
    for name in table.columns:
        if _PERSON.fullmatch(plain(name)):
            with contextlib.suppress(IncentivaError):
                firsts = np.unique(first_seen(table.take(rows[some]).text(name)), return_index=True)[1]
                some = some[firsts] if len(firsts) >= _FEWEST_IDS else some
    return some


def _one_for_each_cluster(some: Ints, clusters: Ints, payments: Floats) -> Ints:
    """A few large clusters are left whole, unless they were assigned whole."""
    _, firsts, places = np.unique(clusters[some], return_index=True, return_inverse=True)
    were_assigned = np.array_equal(payments[some], payments[some[firsts]][places])
    return some[firsts] if were_assigned or len(firsts) >= _FEWEST_IDS else some


def _measures(payments: Floats) -> list[Floats]:
    """The rank of the payment on each of the most paid options, and whether there was any."""
    paid = np.argsort(-(payments > 0).sum(axis=0), kind="stable")[:_MOST_PAID_OPTIONS]
    ranks = [pl.Series(payments[:, option]).rank().to_numpy() for option in paid]
    return [np.asarray(each, float) for each in (*ranks, payments.any(axis=1) * 1.0) if np.ptp(each)]


def _other_columns(table: Table, known: set[str], dates: str | None) -> Iterator[tuple[str, Column]]:
    """Nobody asked for these, so one that cannot be read is no error."""
    size = len(np.unique(table.kept))
    for name in table.columns:
        if plain(name) in known:
            continue
        with contextlib.suppress(IncentivaError):
            text = table.text(name)
            # A file that is sorted by arm has row numbers that go with the payment.
            if not (_COUNTER.fullmatch(plain(name)) and text.n_unique() == size):
                yield name, _cells(text, dates)


def _cells(text: pl.Series, dates: str | None) -> Column:
    numbers = text.cast(pl.Float64, strict=False)
    if (numbers.is_finite().fill_null(False) | (text == "")).all():
        return Column(numbers.to_numpy())
    for decimal in (None, ","):
        with contextlib.suppress(IncentivaError):
            return read_features({"cells": text}, ["cells"], dates=dates or "day-first", decimal=decimal)[1][
                0
            ]
    return Column(first_seen(text).astype(float))


def _is_an_effect(name: str, column: Column, places: Ints, offers: Ints, chosen: Ints) -> bool:
    """Whether a column was filled in from the offer or the choice, and so cannot have guided the offer."""
    cells = _crossed(np.nan_to_num(column.numbers, nan=np.inf), 0 if column.codes is None else column.codes)
    # What was paid or spent is the same for all who did not act.
    if (_is_constant(cells, chosen) & (np.bincount(chosen) >= 3 * _FEWEST_IN_A_GROUP)).any():
        return True
    if _OF_THE_OFFER.search(plain(name)) or any(plain(label) == "control" for label in column.labels[:20]):
        return bool(
            _is_constant(offers, places)[np.bincount(places) > 0].any()
            or _is_constant(cells, offers)[0]
            or _is_constant(cells, offers).all()
        )
    # A price after the payment restates it. A flag or a label that does so may well describe people.
    return column.codes is None and cells.max() > 1 and bool(_is_constant(cells, offers).all())


def _is_constant(cells: Ints, places: Ints) -> np.ndarray:
    """For each group."""
    any_one = np.zeros(places.max() + 1, np.int64)
    any_one[places] = cells
    return np.bincount(places, cells != any_one[places]) == 0


def _crossed(*keys: np.ndarray | int) -> Ints:
    """A number from 0 for each combination that occurs."""
    places: np.ndarray = np.zeros(1, np.int64)
    for key in keys:
        distinct, own = np.unique(key, return_inverse=True)
        places = np.unique(places * len(distinct) + own, return_inverse=True)[1]
    return places


def _centred(measure: Floats, weights: Floats, strata: Ints) -> Floats:
    gaps = measure - (np.bincount(strata, weights * measure) / np.bincount(strata, weights))[strata]
    return weights * gaps * (np.abs(gaps) > 1e-9)


def _chance(gaps: Floats, places: Ints) -> float:
    """Of groups that differ this much in an experiment, by a χ² test.

    Each group has the larger of its own variance and the pooled one, so a few rare payments raise no alarm.
    """
    sizes = np.bincount(places)
    if np.count_nonzero(sizes) < 2 or not gaps.any():
        return 1.0
    variances = np.maximum(np.bincount(places, gaps**2), sizes * np.mean(gaps**2))
    statistic = np.sum(np.bincount(places, gaps)[sizes > 0] ** 2 / variances[sizes > 0])
    return float(chdtrc(np.count_nonzero(sizes) - 1, statistic))
