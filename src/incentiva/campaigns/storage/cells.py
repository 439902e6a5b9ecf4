"""People's features and values as bytes: a record for each offer, and for each batch a legend that explains them."""

import functools
import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from incentiva.campaigns.settings import Settings
from incentiva.choice.data import People
from incentiva.core.columns import Column


class _Entry(NamedTuple):
    """One feature, in one batch."""

    #: Doubles in a record: none if it is all text, one, or one for each option if it differs between them.
    numbers: int
    is_date: bool
    #: If there are any, a record also has its cell's place among them, or -1.
    labels: Sequence[str]
    #: Whether records have that place even so, because the batch grows and labels may come later.
    may_grow: bool = False


def _record_type(legend: Sequence[_Entry], settings: Settings) -> np.dtype:
    widths = tuple((entry.numbers, int(bool(entry.labels) or entry.may_grow)) for entry in legend)
    return _type_of(len(settings.personal_options), widths)


@functools.lru_cache(64)
def _type_of(values: int, widths: tuple[tuple[int, int], ...]) -> np.dtype:
    fields = [("values", "<f8", (values,))]
    for feature, (numbers, codes) in enumerate(widths):
        fields += [(f"numbers {feature}", "<f8", (numbers,)), (f"codes {feature}", "<i4", (codes,))]
    return np.dtype(fields)


@functools.lru_cache(8)
def _entries(legend: str) -> tuple[_Entry, ...]:
    return tuple(_Entry(*entry) for entry in json.loads(legend))


def encode(people: People, settings: Settings) -> tuple[str, list[bytes]]:
    """The legend, and each person's record."""
    people, legend = people.described(), []
    varies = people.varies()
    for column, differs in zip(people.columns, varies):
        has_numbers = column.codes is None or not np.isnan(column.numbers).all()
        width = len(settings.options) if differs else int(has_numbers)
        legend.append(_Entry(width, bool(column.is_date), list(column.labels)))
    return json.dumps(legend), _records(people, legend, settings)


def encode_more(earlier: str | None, people: People, settings: Settings) -> tuple[str, list[bytes]]:
    """The same for a batch that grows, and has the legend `earlier` so far. No feature differs between options."""
    known = (_Entry(1, False, [], True),) * len(people.columns) if earlier is None else _entries(earlier)
    legend = list(known)
    columns = list(people.columns)
    for feature, (entry, column) in enumerate(zip(legend, columns)):
        if column.codes is not None:
            places = {label: place for place, label in enumerate(entry.labels)}
            codes = np.array([*(places.setdefault(label, len(places)) for label in column.labels), -1])
            column = columns[feature] = column._replace(codes=codes[column.codes], labels=list(places))
        legend[feature] = _Entry(
            1, bool(entry.is_date or column.is_date), column.labels or entry.labels, True
        )
    text = earlier if earlier is not None and tuple(legend) == known else json.dumps(legend)
    return text, _records(people._replace(columns=tuple(columns)), legend, settings)


def _records(people: People, legend: Sequence[_Entry], settings: Settings) -> list[bytes]:
    records = np.zeros(people.size, _record_type(legend, settings))
    for feature, (entry, column) in enumerate(zip(legend, people.columns)):
        numbers = people.features[:, :, feature] if entry.numbers > 1 else column.numbers[:, None]
        records[f"numbers {feature}"] = numbers
        records[f"codes {feature}"] = -1 if column.codes is None else column.codes[:, None]
    if people.values is not None:
        records["values"] = people.values[:, settings.personal_options]
    return records.view(f"V{records.itemsize}").tolist()


def decode(legend: str | None, stored: Sequence[bytes], available: np.ndarray, settings: Settings) -> People:
    """Some people of one batch. Those of format 1 have no legend, and hold options × features doubles."""
    content, (size, arms) = b"".join(stored), available.shape
    if legend is None:
        return People(np.frombuffer(content, "<f8").reshape(size, arms, len(settings.features)), available)
    entries = _entries(legend)
    records = np.frombuffer(content, _record_type(entries, settings))
    columns, by_option, first_option = [], {}, available.argmax(axis=1)
    for feature, entry in enumerate(entries):
        cells = records[f"numbers {feature}"]
        if entry.numbers > 1:
            by_option[feature], numbers = cells, cells[np.arange(size), first_option]
        else:
            numbers = cells[:, 0].copy() if entry.numbers else np.full(size, np.nan)
        codes = records[f"codes {feature}"][:, 0].copy() if entry.labels else None
        columns.append(Column(numbers, codes, entry.labels, entry.is_date))
    return assembled(available, columns, by_option, records["values"], settings)


def without_unused(legend: str, stored: Sequence[bytes], settings: Settings) -> str:
    """The legend, with a stand-in for each label that none of these records has."""
    entries = list(_entries(legend))
    records = np.frombuffer(b"".join(stored), _record_type(entries, settings))
    for feature, entry in enumerate(entries):
        used = set(np.unique(records[f"codes {feature}"]).tolist())
        labels = [label if code in used else f"(erased {code})" for code, label in enumerate(entry.labels)]
        entries[feature] = entry._replace(labels=labels)
    return json.dumps(entries)


def assembled(
    available: np.ndarray,
    columns: Sequence[Column],
    by_option: dict[int, np.ndarray],
    own_values: np.ndarray,
    settings: Settings,
) -> People:
    """`by_option` has the features that differ between options, and `own_values` a column for each personal option."""
    people = People(np.zeros((*available.shape, 0)), available, tuple(columns))
    if by_option:
        features = people.by_option()
        for feature, cells in by_option.items():
            features[:, :, feature] = np.where(available, cells, 0.0)
        people = people._replace(features=features)
    if settings.personal_options:
        values = np.tile(np.array(settings.values), (people.size, 1))
        values[:, settings.personal_options] = own_values
        people = people._replace(values=values)
    return people
