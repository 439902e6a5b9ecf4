"""People, and the choices that they made."""

from typing import Any, NamedTuple

import numpy as np

from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import MAX_FEATURE, whole

MAX_POPULATION_ARMS = 100
MAX_POPULATION_DIM = 100
MAX_BATCH = 10_000_000


class People(NamedTuple):
    """A feature that is the same on all of a person's options is a feature of the person."""

    features: Floats  # people × options × features; zero where an option is not available
    available: np.ndarray  # people × options

    @property
    def size(self) -> int:
        return len(self.available)

    def take(self, rows: Any) -> "People":
        return People(self.features[rows], self.available[rows])

    def joined(self, other: "People") -> "People":
        return People(*(np.concatenate(pair) for pair in zip(self, other)))


class Choices(NamedTuple):
    """Each row stands for all who met the same menu and payments."""

    people: People
    payments: Floats  # rows × options
    counts: Floats  # how many of them took each option

    @staticmethod
    def of(people: People, payments: Floats, choices: Ints) -> "Choices":
        counts = np.zeros(payments.shape)
        counts[np.arange(len(choices)), choices] = 1
        return Choices(people, payments, counts)

    @staticmethod
    def none(arms: int, dim: int) -> "Choices":
        return Choices(People(np.zeros((0, arms, dim)), np.zeros((0, arms), bool)), *np.zeros((2, 0, arms)))

    @staticmethod
    def gathered(parts: list["Choices"]) -> "Choices":
        """All the parts as one. Without features, equal rows are merged, so a million people take a few."""
        people = People(*(np.concatenate(arrays) for arrays in zip(*(part.people for part in parts))))
        payments, counts = (np.concatenate(arrays) for arrays in zip(*(part[1:] for part in parts)))
        if people.features.shape[2] or not people.size:
            return Choices(people, payments, counts)
        keys = np.where(people.available, payments, -1.0)
        order = np.lexsort(keys.T)
        starts = np.flatnonzero(np.r_[True, (np.diff(keys[order], axis=0) != 0).any(axis=1)])
        return Choices(
            people.take(order[starts]), payments[order[starts]], np.add.reduceat(counts[order], starts)
        )

    def take(self, rows: Any) -> "Choices":
        return Choices(self.people.take(rows), self.payments[rows], self.counts[rows])

    def arrays(self) -> dict[str, np.ndarray]:
        return self.people._asdict() | {"payments": self.payments, "counts": self.counts}

    @staticmethod
    def from_arrays(arrays: Any) -> "Choices":
        return Choices(People(arrays["features"], arrays["available"]), arrays["payments"], arrays["counts"])


def checked_people(people: Any, available: Any, arms: int, dim: int) -> People:
    """`people` is a count or, with features, an array of shape (people, arms, dim)."""
    if not dim:
        if np.ndim(people):
            raise IncentivaError("this principal has no features: give the number of people, or set `dim`")
        features = np.zeros((whole("the number of people", people, 1, MAX_BATCH), arms, 0))
    else:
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
