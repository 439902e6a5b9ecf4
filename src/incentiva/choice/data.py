"""People, and the choices that they made."""

from collections.abc import Sequence, Sized
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from incentiva.core.columns import Column, Rows
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import MAX_FEATURE, whole

MAX_POPULATION_ARMS = 100
MAX_POPULATION_DIM = 100
MAX_BATCH = 10_000_000
#: People × options × (1 + features of the options).
MAX_BATCH_CELLS = 250_000_000


class People(NamedTuple):
    """Features come as an array, as columns, or as both where some differ between options and some are text.

    In the array, a feature that is the same on all of a person's options is a feature of the person.
    """

    features: Floats  # people × options × features (or none); zero where an option is not available
    available: np.ndarray  # people × options
    columns: tuple[Column, ...] = ()
    #: people × options: what each choice is worth to the principal, where that differs by person.
    values: Floats | None = None

    @staticmethod
    def of(size: int, arms: int, columns: Sequence[Column] = ()) -> "People":
        return People(np.zeros((size, arms, 0)), np.ones((size, arms), bool), tuple(columns))

    @property
    def size(self) -> int:
        return len(self.available)

    @property
    def dim(self) -> int:
        return max(self.features.shape[2], len(self.columns))

    def take(self, rows: Rows) -> "People":
        columns = tuple(column.take(rows) for column in self.columns)
        return People(
            self.features[rows],
            self.available[rows],
            columns,
            None if self.values is None else self.values[rows],
        )

    def compacted(self) -> "People":
        return self._replace(columns=tuple(column.compacted() for column in self.columns))

    def by_option(self, features: Ints | None = None) -> Floats:
        """people × options × features, with NaN for what is no number."""
        features = np.arange(self.dim) if features is None else features
        if self.features.shape[2] == len(features):
            return self.features
        if self.features.shape[2] or not len(features):
            return self.features[:, :, features]
        numbers = np.column_stack([self.columns[feature].numbers for feature in features])
        return np.where(self.available[:, :, None], numbers[:, None], 0.0)

    def varies(self) -> np.ndarray:
        """Which features differ between the options of anyone."""
        if not self.features.shape[2]:
            return np.zeros(self.dim, bool)
        first = self._on_first_option()[:, None]
        differs = (self.features != first) & self.available[:, :, None]
        return (differs.any(axis=1) & ~np.isnan(first[:, 0])).any(axis=0)

    def described(self) -> "People":
        """With columns, and without an array that only repeats them."""
        if not self.features.shape[2]:
            return self
        columns = self.columns or tuple(map(Column, np.ascontiguousarray(self._on_first_option().T)))
        return self._replace(features=self.features[:, :, : self.dim * self.varies().any()], columns=columns)

    def _on_first_option(self) -> Floats:
        return self.features[np.arange(self.size), self.available.argmax(axis=1)]

    @staticmethod
    def gathered(parts: Sequence["People"]) -> "People":
        parts = [part for part in parts if part.size] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        if any(part.columns for part in parts):
            parts = [part.described() for part in parts]
        has_array, values = any(part.features.shape[2] for part in parts), [part.values for part in parts]
        return People(
            np.concatenate([part.by_option() if has_array else part.features for part in parts]),
            np.concatenate([part.available for part in parts]),
            tuple(map(Column.joined, zip(*(part.columns for part in parts)))),
            _gathered_values(parts) if any(each is not None for each in values) else None,
        )


def _gathered_values(parts: Sequence[People]) -> Floats:
    """People of a fit to start from have none, and get the average of the others."""
    usual = np.concatenate([part.values for part in parts if part.values is not None]).mean(axis=0)
    return np.concatenate(
        [np.tile(usual, (part.size, 1)) if part.values is None else part.values for part in parts]
    )


class Choices(NamedTuple):
    """Each row stands for all who met the same menu and payments in one batch."""

    people: People
    payments: Floats  # rows × options
    counts: Floats  # how much each option was taken. Outcomes from before a change count for less.
    sizes: Floats  # how many people
    #: Rises with time, and is the same for offers that were made together.
    batches: Ints
    #: What to call the row in a message: the number of its offer, or of its row in a file.
    numbers: Ints

    @staticmethod
    def of(
        people: People,
        payments: Floats,
        choices: Ints,
        batches: Ints | None = None,
        numbers: Ints | None = None,
    ) -> "Choices":
        counts = np.zeros(payments.shape)
        counts[np.arange(len(choices)), choices] = 1
        batches = np.zeros(len(choices), np.int64) if batches is None else batches
        return Choices(
            people,
            payments,
            counts,
            np.ones(len(choices)),
            batches,
            np.arange(len(choices)) if numbers is None else numbers,
        )

    @staticmethod
    def none(arms: int, dim: int) -> "Choices":
        people = People.of(0, arms, [Column(np.zeros(0))] * dim)
        return Choices.of(people, np.zeros((0, arms)), np.zeros(0, np.int64))

    @staticmethod
    def joined(parts: Sequence["Choices"]) -> "Choices":
        people, *arrays = zip(*parts)
        return Choices(People.gathered(people), *map(np.concatenate, arrays))

    @staticmethod
    def gathered(parts: Sequence["Choices"]) -> "Choices":
        """All the parts, in order of time. Where people are alike, equal rows are merged, so a million take a few."""
        rows = Choices.joined(parts)
        if rows.people.dim or rows.people.values is not None or not rows.people.size:
            is_in_order = np.all(np.diff(rows.batches) >= 0)
            return rows if is_in_order else rows.take(np.argsort(rows.batches, kind="stable"))
        keys = np.c_[np.where(rows.people.available, rows.payments, -1.0), rows.batches]
        order = np.lexsort(keys.T)
        starts = np.flatnonzero(np.r_[True, (np.diff(keys[order], axis=0) != 0).any(axis=1)])
        counts, sizes = (np.add.reduceat(array[order], starts) for array in (rows.counts, rows.sizes))
        return rows.take(order[starts])._replace(counts=counts, sizes=sizes)

    def take(self, rows: Rows) -> "Choices":
        people, payments, counts, sizes, batches, numbers = self
        return Choices(
            people.take(rows), payments[rows], counts[rows], sizes[rows], batches[rows], numbers[rows]
        )

    def compacted(self) -> "Choices":
        return self._replace(people=self.people.compacted())

    def sample(self, size: int) -> People:
        """Up to `size` of the people, evenly spread through the rows as they count."""
        size = min(size, round(self.counts.sum()))
        if size >= self.people.size and np.all(self.counts.sum(axis=1) == 1):
            return self.people
        return self.people.take(self.sampled_rows(size))

    def sampled_rows(self, size: int) -> Ints:
        reached = self.counts.sum(axis=1).cumsum()
        places = (np.arange(size) + np.random.default_rng(0).random(size)) / max(size, 1)
        return np.searchsorted(reached, places * reached[-1:].sum())


def check_batch_size(size: object, arms: int, option_features: int = 0) -> int:
    most = min(MAX_BATCH, MAX_BATCH_CELLS // (arms * (1 + option_features)))
    return whole(f"the number of people in a batch with {arms} options", size, 1, most)


def checked_people(people: ArrayLike, available: ArrayLike | None, arms: int, dim: int) -> People:
    """`people` is a count or, with features, an array of shape (people, arms, dim)."""
    if not dim:
        if np.ndim(people):
            raise IncentivaError("this principal has no features: give the number of people, or set `dim`")
        features = np.zeros((check_batch_size(people, arms), arms, 0))
    else:
        check_batch_size(len(people) or 1 if isinstance(people, Sized) else 1, arms, dim)
        try:
            features = np.array(people, np.float64, order="C")
        except (TypeError, ValueError):
            raise IncentivaError("actions must be an array of numbers") from None
        if features.shape[1:] != (arms, dim) or not len(features):
            shape = features.shape[1:] if len(features.shape) > 1 and len(features) == 1 else features.shape
            raise IncentivaError(f"each person's actions must have shape ({arms}, {dim}), but got {shape}")
    mask = np.ones(features.shape[:2], bool)
    if available is not None:
        given = np.asarray(available)
        if given.shape not in (mask.shape, (arms,)) or not ((given == 0) | (given == 1)).all():
            raise IncentivaError(f"available must hold True or False for each of a person's {arms} options")
        mask[...] = given
        if not mask.any(axis=1).all():
            raise IncentivaError(f"person {np.argmin(mask.any(axis=1))} has no available option")
        features[~mask] = 0
    if dim and not np.abs(features).max() <= MAX_FEATURE:
        person, option, feature = np.argwhere(~(np.abs(features) <= MAX_FEATURE))[0]
        raise IncentivaError(
            f"feature {feature} of option {option} for person {person} is {features[person, option, feature]}: "
            "it must be finite and below 1e30"
        )
    return People(features, mask)
