"""Sort people into a few named groups by one column: its levels, or ranges of its numbers or dates."""

from typing import NamedTuple

import numpy as np

from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints
from incentiva.core.names import plain
from incentiva.fitting.flags import as_labels
from incentiva.io.tables.dates import date_text

BLANK = "blank"
_LONGEST_LABEL = 60


class Groups(NamedTuple):
    labels: list[str]
    #: For each person, a place in `labels`, or -1.
    places: Ints

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.places + 1, minlength=len(self.labels) + 1)[1:]

    def keeping(self, is_kept: np.ndarray, rest: str | None = None) -> "Groups":
        """The other groups become one that is called `rest`, or else none."""
        labels = [label for label, keep in zip(self.labels, is_kept) if keep]
        moved = np.where(is_kept, is_kept.cumsum() - 1, -1 if rest is None else len(labels))
        return Groups(labels + ([] if rest is None else [rest]), np.r_[moved, -1][self.places])


def groups_of(column: Column, ranges: int, most_numbers: int) -> Groups:
    """More than `most_numbers` distinct numbers fall into `ranges` of equal size. The last group holds the blanks."""
    column = as_labels(column)
    is_number, labels = ~np.isnan(column.numbers), []
    places = np.full(len(is_number), -1)
    if is_number.any():
        numbers = np.floor(column.numbers[is_number]) if column.is_date else column.numbers[is_number]
        ordered = np.sort(numbers)
        highs = ordered[np.r_[np.diff(ordered) > 0, True]]
        if len(highs) > most_numbers:
            highs = np.unique(ordered[(len(ordered) - 1) * np.arange(1, ranges + 1) // ranges])
        places[is_number] = np.searchsorted(highs, numbers)
        lows = ordered[np.r_[0, np.searchsorted(ordered, highs[:-1], "right")]]
        texts = _texts(np.union1d(lows, highs), column.is_date)
        labels = [
            texts[low] + f" to {texts[high]}" * (low < high) for low, high in np.c_[lows, highs].tolist()
        ]
    if column.codes is not None:
        keys = [plain(label) for label in column.labels]
        spellings = dict(zip(reversed(keys), reversed(column.labels)))
        known = {key: len(labels) + place for place, key in enumerate(sorted(spellings))}
        places = np.where(column.codes >= 0, np.array([*map(known.get, keys), -1])[column.codes], places)
        labels += [spellings[key][:_LONGEST_LABEL] for key in known]
    places[places < 0] = len(labels)
    return Groups([*labels, BLANK], places)


def _texts(numbers: Floats, is_date: bool) -> dict[float, str]:
    """With the fewest digits that tell them apart."""
    if is_date:
        return {day: date_text(day) for day in numbers.tolist()}
    for digits in (3, 6, 17):
        texts = {
            number: f"{number:,.0f}" if 10**digits <= abs(number) < 1e12 else f"{number:.{digits}g}"
            for number in numbers.tolist()
        }
        if len(set(texts.values())) == len(texts):
            break
    return texts
