"""Small charts as shares of their box, so that a page can draw them at any width with text of one size."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_MOST_STEPS = 5
_MOST_POINTS = 200


class Mark(NamedTuple):
    """Places are in percent, from the left and from the top."""

    x: float
    y: float
    text: str


class Axis:
    """From a round number to a round number, with 0 between them."""

    def __init__(self, title: str, *figures: ArrayLike, shown: Callable[[float], str]) -> None:
        covered = np.concatenate([[0.0], *map(np.ravel, figures)])
        span = np.ptp(covered) or 1.0
        power = 10.0 ** math.floor(math.log10(span / _MOST_STEPS))
        step = next(power * each for each in (1, 2, 5, 10) if span <= _MOST_STEPS * power * each * (1 + 1e-9))
        first = math.floor(covered.min() / step + 1e-9)
        ticks = step * np.arange(first, max(math.ceil(covered.max() / step - 1e-9), first + 1) + 1)
        self.title, self._ends = title, ticks[[0, -1]]
        self.ticks = [(float(self.place(tick)), shown(tick)) for tick in ticks]

    def place(self, figures: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(figures, float), self._ends, [0, 100]).round(2)


class Chart:
    """`style` numbers a series. `description` says the same for those who cannot see it."""

    def __init__(self, description: str, x: Axis, y: Axis) -> None:
        self.description, self.x, self.y = description, x, y
        self.bands: list[tuple[int, str]] = []
        self.lines: list[tuple[int, str]] = []
        self.dots: list[tuple[int, Mark]] = []
        self.rules: list[Mark] = []
        self.legend: list[tuple[str, int, str]] = []

    def line(self, name: str, xs: ArrayLike, ys: ArrayLike, style: int = 0) -> None:
        self.lines.append((style, self._points(xs, ys)))
        self.legend.append(("line", style, name))

    def band(self, xs: ArrayLike, lows: ArrayLike, highs: ArrayLike, style: int = 0) -> None:
        self.bands.append((style, f"{self._points(xs, lows)} {self._points(np.flip(xs), np.flip(highs))}"))

    def points(self, name: str, xs: ArrayLike, ys: ArrayLike, texts: Sequence[str], style: int = 0) -> None:
        self.dots += [(style, Mark(*mark)) for mark in zip(self.x.place(xs), 100 - self.y.place(ys), texts)]
        self.legend += [("dot", style, name)] * bool(texts)

    def rule(self, name: str, x: float) -> None:
        self.rules.append(Mark(float(self.x.place(x)), 0, name))
        self.legend.append(("rule", 0, name))

    def _points(self, xs: ArrayLike, ys: ArrayLike) -> str:
        places = np.column_stack([self.x.place(xs), 100 - self.y.place(ys)])
        kept = np.unique(np.linspace(0, len(places) - 1, _MOST_POINTS).round().astype(int))
        return " ".join(f"{x:.2f},{y:.2f}" for x, y in places[kept])


def short(figure: float) -> str:
    """For a tick: 1500 is 1.5k."""
    for size, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if abs(figure) >= size:
            return f"{figure / size:.4g}{suffix}"
    return f"{figure + 0:.4g}"
