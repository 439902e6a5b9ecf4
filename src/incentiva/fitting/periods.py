"""Put the periods of a table in order of time."""

import re

import numpy as np

from incentiva.core.contracts import Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import plain
from incentiva.fitting.menus import are_blank
from incentiva.fitting.source import Source
from incentiva.io.tables import Problems

USUAL_NAMES = ("period", "batch", "week")
# Time stamps would make each row a batch. The model tells far fewer periods apart.
_MOST_BATCHES = 200
_DIGITS = re.compile("[0-9]+")


def read_batches(source: Source, name: str, rows: Ints) -> Ints:
    """For each of `rows`, a number from 0 that rises with time."""
    column, problems = source.features([name])[0].take(rows).compacted(), Problems(source.table)
    problems.add(rows[are_blank(column)], f"{name} is blank")
    if column.codes is not None and not np.isnan(column.numbers).all():
        kind = "dates" if column.is_date else "numbers"
        problems.add(rows[column.codes >= 0], f"{name} is text, where others are {kind}")
    problems.raise_if_any()
    moments = column.numbers if column.codes is None else _ranks(name, list(column.labels))[column.codes]
    distinct, batches = np.unique(moments, return_inverse=True)
    return batches * min(len(distinct), _MOST_BATCHES) // len(distinct)


def _ranks(name: str, labels: list[str]) -> Ints:
    """Labels that differ only in their numbers, such as week-2 and week-10, or Q4 2025 and Q1 2026."""
    wordings = {_DIGITS.sub("", plain(label)).replace("_", ""): label for label in labels}
    if len(wordings) > 1:
        one, other, *_ = wordings.values()
        raise IncentivaError(
            f"{name} has {one[:40]!r} and {other[:40]!r}, and which came first cannot be told: "
            "give numbers, dates, or labels such as week-1"
        )
    years_first = [sorted(_DIGITS.findall(label), key=lambda digits: len(digits) != 4) for label in labels]
    keys = [tuple(map(int, numbers)) for numbers in years_first]
    ranks = {key: rank for rank, key in enumerate(sorted(set(keys)))}
    return np.array([ranks[key] for key in keys])
