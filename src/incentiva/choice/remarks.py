"""What a user should know about the data: cells that look wrong, and columns that can teach nothing."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from incentiva.choice.data import Choices
from incentiva.choice.encoding import BLANK, label_counts
from incentiva.choice.outliers import fences
from incentiva.choice.values import Rewards
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints
from incentiva.core.names import plain

#: Names a row or an offer by its number.
Place = Callable[[int], str]
_SHOWN, _FEWEST_TO_JUDGE = 3, 30
_ID_NAME = re.compile(r"(.*_)?(id|key|no|number|code)|.*[a-z]id")
# Labels in fewer than this share of a column of numbers are more likely slips than a kind of person.
_STRAY_SHARE = 0.02


def remarks_on_features(rows: Choices, names: Sequence[str], place: Place) -> Iterator[str]:
    people = rows.people.described()
    varies = people.varies()
    for feature, (name, column) in enumerate(zip(names, people.columns)):
        if varies[feature]:
            cells = np.where(people.available, people.features[:, :, feature], np.nan)
            yield from _far_cells(name, cells.ravel(), rows.numbers.repeat(cells.shape[1]), place)
        elif reason := _why_useless(name, column):
            yield f"{name} {reason}, so it tells nothing here"
        else:
            yield from _far_cells(name, column.numbers, rows.numbers, place, column.is_date)
            yield from _stray_labels(name, column, rows.numbers, place)


def remarks_on_rewards(rewards: Rewards, place: Place) -> Iterator[str]:
    if len(far := np.flatnonzero(rewards.believed() != rewards.amounts)):
        listed = _listed([f"{rewards.amounts[row]:g} in {place(rewards.numbers[row])}" for row in far])
        yield f"the reward is {listed}, far from all others: it counts as no more extreme than they are, so check it"


def _why_useless(name: str, column: Column) -> str | None:
    size, numbers = len(column.numbers), column.numbers[~np.isnan(column.numbers)]
    if size < _FEWEST_TO_JUDGE:
        return None
    counts, distinct = {key: n for key, n in label_counts(column).items() if n}, np.unique(numbers)
    if list(counts) == [BLANK] and not len(numbers):
        return "is always blank"
    if len(counts) + len(distinct) == 1:
        return "is the same for everyone"
    counts.pop(BLANK, None)
    is_serial = len(distinct) == size and np.ptp(distinct) < 1.1 * size and not column.is_date
    is_named_as_id = (
        len(distinct) > size / 20 and _ID_NAME.fullmatch(plain(name)) and "paid" not in plain(name)
    )
    if (is_serial or is_named_as_id) and np.array_equal(distinct, distinct.round()):
        return "looks like an id"
    if len(numbers) < size / 2 and len(counts) > max(size / 3, 1000 * (size > 3000)):
        return "is different for nearly everyone, as an id is"
    return None


def _far_cells(name: str, cells: Floats, numbers: Ints, place: Place, is_date: bool = False) -> Iterator[str]:
    low, high = fences(cells, most=max(2, len(cells) // 500))
    if len(far := np.flatnonzero((cells < low) | (cells > high))):
        listed = _listed(
            [f"{'a date' if is_date else format(cells[row], 'g')} in {place(numbers[row])}" for row in far]
        )
        yield f"{name} is {listed}, far from all others: it counts as no more extreme than they are, so check it"


def _stray_labels(name: str, column: Column, numbers: Ints, place: Place) -> Iterator[str]:
    rows = np.zeros(0, np.int64) if column.codes is None else np.flatnonzero(column.codes >= 0)
    if column.codes is not None and 0 < len(rows) < _STRAY_SHARE * np.sum(~np.isnan(column.numbers)):
        listed = _listed(
            [f"{column.labels[column.codes[row]][:40]!r} in {place(numbers[row])}" for row in rows]
        )
        yield f"{name} is {listed}, where the others are {'dates' if column.is_date else 'numbers'}: check it"


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN:,} more" if len(items) > _SHOWN else "")
