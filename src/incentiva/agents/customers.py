"""Made-up customers, who act or do not, in a world that moves. Principals see them as a table."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from incentiva.agents.effects import CONSTANT, SIGNS, Effect
from incentiva.agents.populations import Personal, Table
from incentiva.agents.traits import Dates, Labels, Trait, trait_of
from incentiva.choice.data import MAX_POPULATION_DIM, People
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import known_keys
from incentiva.core.parts import located
from incentiva.core.validation import floats, number, whole

Weights = float | Mapping[str, float]


class Drawn(Personal):
    """Some customers, each in one round. `truth` is their columns without blanks or bad cells."""

    def __init__(
        self,
        truth: Table,
        cells: Table,
        baseline: Floats,
        response: Floats,
        curves: Callable[[Floats], Floats],
    ) -> None:
        nothing = np.zeros(len(baseline))
        super().__init__(
            People.of(len(baseline), 2),
            np.c_[nothing, baseline],
            np.c_[nothing, response][:, :, None],
            curves,
        )
        self.truth, self._cells, self.features = truth, cells, list(cells)


class Customers:
    """The log-odds of acting (option 1) are baseline + season + response × curve(payment).

    Args:
        baseline, response: A number, or the weights of terms in the columns.
        columns: For each name, how it is drawn.
        curve: [payment, height] points, from [0, 0]. By default the height is the payment.
        season: [round, shift] points. Like the curve, it runs straight between them and flat beyond.
        change: `at`, a round, and the `response` from then on.
        bad_cells: The share of cells that principals see as nonsense.
        per_day: How many customers come in a day, so that dates move on. By default they all come on one.
    """

    arms, dim = 2, 0

    def __init__(
        self,
        baseline: Weights,
        response: Weights,
        columns: Mapping[str, Mapping[str, object]] | None = None,
        curve: ArrayLike | None = None,
        season: ArrayLike | None = None,
        change: Mapping[str, object] | None = None,
        bad_cells: float = 0.0,
        per_day: int | None = None,
    ) -> None:
        self.traits = _traits({} if columns is None else columns)
        self.features = list(self.traits)
        self.baseline = Effect("baseline", baseline, self.traits)
        self.response = Effect("response", response, self.traits)
        self.curve = None if curve is None else _points("curve", curve, "[payment, height]")
        if self.curve is not None and self.curve[0].any():
            raise IncentivaError("curve must start at [0, 0]")
        self.season = np.zeros((1, 2)) if season is None else _points("season", season, "[round, shift]")
        self.change = None if change is None else _change(change, self.traits)
        self.bad_cells = number("bad_cells", bad_cells, 0, 1)
        self.per_day = None if per_day is None else whole("per_day", per_day)

    def check_holds_values(self, name: str) -> None:
        numeric = [each for each, trait in self.traits.items() if not isinstance(trait, Labels | Dates)]
        if name not in numeric:
            raise IncentivaError(f"values names {name!r}, but the columns of numbers are {numeric}")

    def draw(self, rng: np.random.Generator, rounds: Ints) -> Drawn:
        """A new customer for each of `rounds`, which count from 0."""
        size, days = len(rounds), rounds // self.per_day if self.per_day else 0 * rounds
        truth, cells = {}, {}
        for name, trait in self.traits.items():
            truth[name] = trait.draw(rng, rounds)
            cells[name] = trait.shown(truth[name], days)
            # Drawn even if the shares are 0, so that a sweep over them meets the same customers.
            cells[name][rng.random(size) < trait.blank] = trait.missing
            cells[name][rng.random(size) < self.bad_cells] = trait.bad
        baseline = self.baseline.of(self.traits, truth, size) + np.interp(rounds, *self.season.T)
        response = self.response.of(self.traits, truth, size)
        if self.change:
            at, later = self.change
            response = np.where(rounds < at, response, later.of(self.traits, truth, size))
        return Drawn(truth, cells, baseline, response, self._curves)

    def _curves(self, payments: Floats) -> Floats:
        return (payments if self.curve is None else np.interp(payments, *self.curve.T))[None]


def _traits(columns: object) -> dict[str, Trait]:
    if not isinstance(columns, Mapping):
        raise IncentivaError(f"columns must describe each column under its name, not {columns!r}")
    whole("the number of columns", len(columns), 0, MAX_POPULATION_DIM)
    traits = {}
    for name, description in columns.items():
        with located(f"columns.{name}"):
            if not isinstance(name, str) or name.strip() in ("", CONSTANT) or set(name) & set(SIGNS):
                raise IncentivaError(f"a column's name must be text without {SIGNS}, other than {CONSTANT!r}")
            traits[name] = trait_of(name, description)
    return traits


def _points(name: str, points: ArrayLike, pair: str) -> Floats:
    table = floats(name, points, ndim=2)
    if table.shape[1] != 2 or np.any(np.diff(table[:, 0]) <= 0):
        raise IncentivaError(f"{name} must be {pair} pairs, whose first numbers rise")
    return table


def _change(change: object, traits: Mapping[str, Trait]) -> tuple[int, Effect]:
    if isinstance(change, Mapping):
        known_keys(change, ["at", "response"])
    if not isinstance(change, Mapping) or len(change) < 2:
        raise IncentivaError("change needs `at`, a round, and the `response` from then on")
    return whole("change.at", change["at"], 0), Effect("change.response", change["response"], traits)
