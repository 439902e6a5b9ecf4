"""The columns of made-up customers: how each is drawn, what it counts for, and how a CRM would show it."""

from collections.abc import Callable, Mapping

import numpy as np

from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import known_keys, one_of
from incentiva.core.validation import floats, number, positive, whole

_FIRST_DAY = np.datetime64("2025-01-01")
_MOST_LEVELS = 100_000
_LONGEST_AGO = 36_500


class Trait:
    """A column of numbers, whose score has a mean of 0 and a standard deviation of 1."""

    #: What stands in a bad cell, and in a blank one.
    bad: object = 999_999.0
    missing: object = np.nan
    #: The share of cells that are blank.
    blank = 0.0
    centre: float
    spread: float

    def draw(self, rng: np.random.Generator, rounds: Ints) -> np.ndarray:
        raise NotImplementedError

    def score(self, truth: np.ndarray) -> Floats:
        return (truth - self.centre) / self.spread

    def shown(self, truth: np.ndarray, days: Ints) -> np.ndarray:
        """A new array of cells. `days` have passed since the first round."""
        return truth.astype(float)


class Between(Trait):
    def __init__(self, between: object) -> None:
        ends = floats("between", between)
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise IncentivaError(f"between must be a lower and a higher number, not {between!r}")
        self.ends, self.centre, self.spread = ends, ends.mean(), np.ptp(ends) / 12**0.5

    def draw(self, rng: np.random.Generator, rounds: Ints) -> np.ndarray:
        return rng.uniform(self.ends[0], self.ends[1], len(rounds))


class Normal(Trait):
    def __init__(self, mean: float, spread: float = 1.0) -> None:
        self.centre, self.spread = number("mean", mean), positive("spread", spread)

    def draw(self, rng: np.random.Generator, rounds: Ints) -> np.ndarray:
        return rng.normal(self.centre, self.spread, len(rounds))


class Skewed(Normal):
    """Lognormal. Its score is that of the logarithm."""

    def __init__(self, median: float, spread: float = 1.0) -> None:
        super().__init__(np.log(positive("median", median)), number("spread", spread, high=5))

    def draw(self, rng: np.random.Generator, rounds: Ints) -> np.ndarray:
        return np.exp(super().draw(rng, rounds))

    def score(self, truth: np.ndarray) -> Floats:
        return super().score(np.log(truth))


class Dates(Between):
    """What counts is how long ago it was."""

    bad, missing = np.datetime64("1900-01-01"), np.datetime64("NaT", "D")

    def __init__(self, days_ago: int) -> None:
        super().__init__([0, whole("days_ago", days_ago, 1, _LONGEST_AGO)])

    def shown(self, truth: np.ndarray, days: Ints) -> np.ndarray:
        return _FIRST_DAY + (days - truth.astype(np.int64)).astype("timedelta64[D]")


class Labels(Trait):
    """Each level has a score of its own, drawn once from a standard normal."""

    bad, missing = "???", None

    def __init__(self, name: str, levels: object, first_seen: object = None) -> None:
        if isinstance(levels, list | tuple):
            levels = dict.fromkeys(levels, 1)
        elif not isinstance(levels, Mapping):
            levels = {f"{name}_{place + 1}": 1 for place in range(whole("levels", levels, 1, _MOST_LEVELS))}
        assert isinstance(levels, Mapping)
        self.levels = list(map(str, levels))
        self.shares = np.array([positive(f"levels.{level}", share) for level, share in levels.items()])
        self.scores = np.random.default_rng(list(name.encode())).standard_normal(len(self.levels))
        self.starts = np.zeros(len(self.levels), np.int64)
        if not isinstance(first_seen, Mapping | None):
            raise IncentivaError(f"first_seen must give a round for each late level, not {first_seen!r}")
        for level, start in (first_seen or {}).items():
            self.starts[self.place(level)] = whole(f"first_seen.{level}", start, 0)
        if self.starts.all():
            raise IncentivaError("at least one level must be there from the start")

    def place(self, level: str) -> int:
        return self.levels.index(one_of("level", level, self.levels))

    def draw(self, rng: np.random.Generator, rounds: Ints) -> np.ndarray:
        order = np.argsort(self.starts, kind="stable")
        reached = self.shares[order].cumsum()
        present = reached[np.searchsorted(self.starts[order], rounds, "right") - 1]
        return order[np.searchsorted(reached, present * rng.random(len(rounds)))]

    def score(self, truth: np.ndarray) -> Floats:
        return self.scores[truth]

    def shown(self, truth: np.ndarray, days: Ints) -> np.ndarray:
        return np.array(self.levels, object)[truth]


class YesNo(Labels):
    def __init__(self, yes: float) -> None:
        super().__init__("", ["no", "yes"])
        share = number("yes", yes, 0, 1)
        self.shares, self.scores = np.array([1 - share, share]), np.arange(2.0)


# The key that marks each kind, and the others that it takes.
_KINDS: dict[str, tuple[Callable[..., Trait], list[str]]] = {
    "between": (Between, []),
    "mean": (Normal, ["spread"]),
    "median": (Skewed, ["spread"]),
    "days_ago": (Dates, []),
    "levels": (Labels, ["first_seen"]),
    "yes": (YesNo, []),
}


def trait_of(name: str, description: object) -> Trait:
    if not isinstance(description, Mapping) or len(marks := _KINDS.keys() & description.keys()) != 1:
        raise IncentivaError(f"a column needs exactly one of {', '.join(_KINDS)}, unlike {description!r}")
    (make, others), settings = _KINDS[min(marks)], dict(description)
    known_keys(settings, [*marks, *others, "blank"])
    blank = number("blank", settings.pop("blank", 0), 0, 1)
    trait = Labels(name, **settings) if make is Labels else make(**settings)
    trait.blank = blank
    return trait
