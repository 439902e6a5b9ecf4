"""Random numbers that compiled code can draw, seed and store.

NumPy's generators cannot be seeded from compiled code, and seeding one takes as long as a third of a run.
The bits here are those of NumPy's SFC64, and normal draws use the ziggurat of Marsaglia and Tsang.
"""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from incentiva.compilation import Compiled, inline, kernel, rarely_runs
from incentiva.core.contracts import Floats
from incentiva.core.parts import Registry, Spec, build
from incentiva.core.validation import checked_seed

# SFC64's three words and its counter, then the stream's purpose.
_STATE_WORDS = 5
_COUNTER, _PURPOSE = 3, 4


class Purpose(IntEnum):
    """Who draws. One seed gives each of them a separate stream."""

    PRINCIPAL = 0
    BANDIT = 1
    AGENT = 2
    REWARDS = 3
    MENUS = 4
    GAME = 5
    GEOMETRY = 6


@kernel
def _scramble(word: np.uint64) -> np.uint64:
    """One step of SplitMix64."""
    word += np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def child_seed(seed: int, index: int) -> int:
    """The seed of run `index` in a study, or of the stream for a `Purpose` in a run."""
    return int(_scramble(_scramble(np.uint64(seed)) ^ np.uint64(index)) >> np.uint64(1))


@kernel
def child_seeds(seed: int, first: int, count: int) -> np.ndarray:
    seeds = np.empty(count, np.int64)
    for index in range(count):
        seeds[index] = child_seed(seed, first + index)
    return seeds


@kernel
def seed_state(state: np.ndarray, seed: int) -> None:
    """Start a stream's state afresh. Its last word is the purpose, which stays."""
    word = np.uint64(child_seed(seed, int(state[_PURPOSE])))
    for index in range(3):
        word = _scramble(word)
        state[index] = word
    state[_COUNTER] = 1


# Marsaglia and Tsang's r: where the tail must begin for 256 layers to have equal areas.
_TAIL = 3.6541528853610088
_LAYERS = 256


def _ziggurat_edges() -> np.ndarray:
    """The right edges of layers of equal area under exp(-x²/2), from the base to the tip."""
    base = math.exp(-0.5 * _TAIL**2)
    area = _TAIL * base + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [area / base, _TAIL]
    while len(edges) < _LAYERS:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-0.5 * edges[-1] ** 2))))
    return np.array([*edges, 0.0])


_EDGES = _ziggurat_edges()
_HEIGHTS = np.exp(-0.5 * _EDGES**2)


@kernel
@inline
def _step(a: np.uint64, b: np.uint64, c: np.uint64, counter: np.uint64) -> tuple[np.uint64, ...]:
    """SFC64's next word, and then its next state."""
    word = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    return word, b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), rotated + word, counter + np.uint64(1)


@kernel
@inline
def _uniform(word: np.uint64) -> float:
    return float(np.int64(word >> np.uint64(11))) * 2.0**-53


@kernel
@inline
def _ziggurat_point(word: np.uint64) -> tuple[int, float, bool]:
    """A layer, a point in it, and whether that is surely under the curve."""
    layer = word & np.uint64(_LAYERS - 1)
    draw = float(np.int64(word) >> 11) * 2.0**-52 * _EDGES[layer]
    return int(np.int64(layer)), draw, abs(draw) < _EDGES[layer + np.uint64(1)]


class Stream(Compiled):
    """A seeded source of random numbers, usable from Python and from compiled code."""

    def __init__(self, seed: int | None = None, purpose: int = 0) -> None:
        self.state = np.full(_STATE_WORDS, purpose, np.uint64)
        seed_state(self.state, checked_seed(seed))

    @property
    def is_fresh(self) -> bool:
        """Whether nothing has been drawn yet."""
        return bool(self.state[_COUNTER] == 1)

    @inline
    def bits(self) -> np.uint64:
        state = self.state
        word, state[0], state[1], state[2], state[_COUNTER] = _step(
            state[0], state[1], state[2], state[_COUNTER]
        )
        return word

    @inline
    def random(self) -> float:
        """Uniform on [0, 1)."""
        return _uniform(self.bits())

    def integers(self, count: int) -> int:
        """Uniform on 0, ..., count - 1."""
        return int(self.random() * count)

    @inline
    def standard_normal(self) -> float:
        layer, draw, is_inside = _ziggurat_point(self.bits())
        return draw if is_inside else self._normal_at_edge(layer, draw)

    @inline
    def fill_uniform(self, draws: Floats) -> None:
        """As `random` for each entry, but the state stays in the processor's registers."""
        state = self.state
        a, b, c, counter = state[0], state[1], state[2], state[_COUNTER]
        for index in range(len(draws)):
            word, a, b, c, counter = _step(a, b, c, counter)
            draws[index] = _uniform(word)
        state[0], state[1], state[2], state[_COUNTER] = a, b, c, counter

    @inline
    def fill_normal(self, draws: Floats) -> None:
        """The same for `standard_normal`."""
        state = self.state
        a, b, c, counter = state[0], state[1], state[2], state[_COUNTER]
        for index in range(len(draws)):
            word, a, b, c, counter = _step(a, b, c, counter)
            layer, draw, is_inside = _ziggurat_point(word)
            if not is_inside:
                state[0], state[1], state[2], state[_COUNTER] = a, b, c, counter
                draw = self._normal_at_edge(layer, draw)
                a, b, c, counter = state[0], state[1], state[2], state[_COUNTER]
            draws[index] = draw
        state[0], state[1], state[2], state[_COUNTER] = a, b, c, counter

    def _normal_at_edge(self, layer: int, draw: float) -> float:
        rarely_runs()
        while abs(draw) >= _EDGES[layer + 1]:
            if layer == 0:
                while True:
                    beyond = -math.log(1 - self.random()) / _TAIL
                    if -2 * math.log(1 - self.random()) > beyond * beyond:
                        return math.copysign(_TAIL + beyond, draw)
            height = _HEIGHTS[layer] + self.random() * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
            if height < math.exp(-0.5 * draw * draw):
                break
            layer = self.integers(_LAYERS)
            draw = (2 * self.random() - 1) * _EDGES[layer]
        return draw

    def gamma(self, shape: float) -> float:
        """Gamma with scale 1, by the squeeze of Marsaglia and Tsang."""
        if not shape > 0:
            raise ValueError("the shape of a gamma or beta draw must be above 0")
        boost = 1.0 if shape >= 1 else (1 - self.random()) ** (1 / shape)
        mode = (shape if shape >= 1 else shape + 1) - 1 / 3
        while True:
            normal = self.standard_normal()
            root = 1 + normal / math.sqrt(9 * mode)
            # Products, because Python's powers round differently from those of machine code.
            cube, square = root * root * root, normal * normal
            if cube > 0 and math.log(1 - self.random()) < square / 2 + mode * (1 - cube + math.log(cube)):
                return boost * mode * cube

    def beta(self, a: float, b: float) -> float:
        first = self.gamma(a)
        return first / (first + self.gamma(b))


def build_seeded(
    kind: str, spec: Spec, registry: Registry, seed: int, purpose: Purpose, **facts: object
) -> Any:
    """As `build`, for a part that may ask for a `rng` or a `seed` of its own."""
    return build(
        kind, spec, registry, rng=Stream(seed, purpose), seed=child_seed(seed, int(purpose)), **facts
    )
