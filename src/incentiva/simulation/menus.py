"""Where each round's options come from: the kinds of `MenuSource`."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from incentiva.compilation import Compiled, inline, is_compilable, kernel
from incentiva.compilation.arrays import flat, scratch
from incentiva.compilation.lanes import LANES, each, load_down, roots, store, where_above
from incentiva.compilation.linalg import copy_into, padded
from incentiva.core.contracts import Floats, MenuGenerator, MenuSource
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.parts import Registry, Spec, as_function, is_builtin, require_methods
from incentiva.core.validation import MAX_OPTIONS, floats, number, whole
from incentiva.primitives.streams import Purpose, Stream, build_seeded, child_seed
from incentiva.principals.calls import check_features

#: How many options a menu has, or [fewest, most].
MenuSize = int | Sequence[int]


class FixedArms(Compiled):
    """The same options every round, without features."""

    def __init__(self, arms: int) -> None:
        self.menu = np.zeros((arms, 0))

    @inline
    def deal(self) -> int:
        return len(self.menu)


def _size_range(options: MenuSize, most: int) -> tuple[int, int]:
    ends = options if isinstance(options, list | tuple) and len(options) == 2 else (options, options)
    fewest = whole("options", ends[0], 1, most)
    return fewest, whole("options", ends[1], fewest, most)


class RandomMenus(Compiled):
    """Fresh random actions every round.

    Args:
        options: How many, or [fewest, most].
        shape: Uniform on the unit "sphere", in the unit "ball", or in the "cube" [0, 1/√d]^d.
        correlation: Between any two features, before an action is scaled to the sphere or the ball.
    """

    def __init__(
        self, dim: int, rng: Stream, options: MenuSize = 10, shape: str = "sphere", correlation: float = 0.0
    ) -> None:
        self.rng = rng
        self.fewest, most = _size_range(options, MAX_OPTIONS)
        self.menu = np.zeros((most, dim))
        shape = one_of("shape", shape, ["sphere", "ball", "cube"])
        self.in_ball, self.in_cube = shape == "ball", shape == "cube"
        self.correlation = number("correlation", correlation, 0, 0 if self.in_cube else 1)

    def deal(self) -> int:
        return self._deal_within(0, self.menu.shape[1])

    def _deal_within(self, first: int, end: int) -> int:
        options = self.fewest
        if options < len(self.menu):
            options += self.rng.integers(len(self.menu) - options + 1)
        menu, dim = self.menu, end - first
        draws, scales = scratch(options, dim), scratch(padded(options))
        if self.in_cube:
            self.rng.fill_uniform(flat(draws))
            scales.fill(1 / math.sqrt(dim))
        else:
            self.rng.fill_normal(flat(draws))
            if self.correlation:
                self._correlate(draws)
            _scales_to_sphere(scales, draws)
        for option in range(options):
            scale = scales[option] * self.rng.random() ** (1 / dim) if self.in_ball else scales[option]
            for feature in range(dim):
                menu[option, first + feature] = scale * draws[option, feature]
        return options

    def _correlate(self, draws: Floats) -> None:
        own, common = math.sqrt(1 - self.correlation), math.sqrt(self.correlation)
        for option in range(len(draws)):
            shared = common * self.rng.standard_normal()
            for feature in range(draws.shape[1]):
                draws[option, feature] = shared + own * draws[option, feature]


@kernel
@inline
def _scales_to_sphere(scales: Floats, draws: Floats) -> None:
    for first in range(0, len(draws), LANES):
        squares = each(0.0)
        for feature in range(draws.shape[1]):
            entries = load_down(draws, first, feature)
            squares = squares + entries * entries
        store(where_above(squares, 0.0, 1.0 / roots(squares), 0.0), scales, first)


class SwitchingMenus(RandomMenus):
    """Random actions in the first half of the features until round `at`, and in the others after it."""

    def __init__(
        self,
        dim: int,
        horizon: int,
        rng: Stream,
        options: MenuSize = 10,
        shape: str = "sphere",
        at: int | None = None,
    ) -> None:
        super().__init__(whole("dim, for a switch of subspace,", dim, 2), rng, options, shape)
        self.rounds_to_switch = horizon // 2 if at is None else whole("at", at, 0)

    def deal(self) -> int:
        dim = self.menu.shape[1]
        if self.rounds_to_switch == 0:
            self.menu.fill(0.0)
        self.rounds_to_switch -= 1
        return (
            self._deal_within(0, dim // 2) if self.rounds_to_switch >= 0 else self._deal_within(dim // 2, dim)
        )


def _frozen_actions(actions: ArrayLike, dim: int) -> Floats:
    # A read-only array is shared between runs as it is.
    is_frozen = isinstance(actions, np.ndarray) and not actions.flags.writeable
    if is_frozen and np.ndim(actions) == 2 and np.asarray(actions).dtype == np.float64:
        rows = np.ascontiguousarray(actions)
    else:
        rows = floats("actions", actions, ndim=2)
    if rows.shape[1] != dim:
        raise IncentivaError(f"the actions have {rows.shape[1]} features, but the game has {dim}")
    check_features(rows)
    rows.flags.writeable = False
    return rows


class Catalogue(Compiled):
    """A fixed set of actions: all of them every round, or `options` of them drawn at random."""

    def __init__(self, dim: int, rng: Stream, actions: ArrayLike, options: MenuSize | None = None) -> None:
        self.rng = rng
        self.actions = _frozen_actions(actions, dim)
        limit = min(len(self.actions), MAX_OPTIONS)
        self.fewest, most = _size_range(len(self.actions) if options is None else options, limit)
        self.menu = self.actions[:most].copy()
        self.order = np.arange(len(self.actions))

    def deal(self) -> int:
        if self.fewest == len(self.actions):
            return self.fewest
        options = self.fewest + self.rng.integers(len(self.menu) - self.fewest + 1)
        for option in range(options):
            pick = option + self.rng.integers(len(self.order) - option)
            self.order[option], self.order[pick] = self.order[pick], self.order[option]
            copy_into(self.menu[option], self.actions[self.order[option]])
        return options


class ListedMenus(Compiled):
    """Given menus, in order and then from the top again. Menu i has the next `sizes[i]` rows of `actions`."""

    def __init__(self, dim: int, actions: ArrayLike, sizes: ArrayLike) -> None:
        self.actions = _frozen_actions(actions, dim)
        self.starts = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
        if self.starts[-1] != len(self.actions) or np.min(sizes) < 1:
            raise IncentivaError("sizes must be positive, and add up to the number of actions")
        self.starts.flags.writeable = False
        self.menu = np.zeros((whole("a menu's size", int(np.max(sizes)), 1, MAX_OPTIONS), dim))
        self.next_menu = 0

    def deal(self) -> int:
        start, end = self.starts[self.next_menu], self.starts[self.next_menu + 1]
        self.next_menu = (self.next_menu + 1) % (len(self.starts) - 1)
        for row in range(start, end):
            copy_into(self.menu[row - start], self.actions[row])
        return end - start


def read_menus(
    file: str | Path,
    features: list[str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> dict[str, object]:
    """The settings of `ListedMenus`, from a table with a column `menu` and a row for each action."""
    from incentiva.io.tables import Problems, plain, read_table
    from incentiva.io.tables.grouping import first_seen

    table = read_table(file, expect=["menu", *(features or [])], decimal=decimal, encoding=encoding)
    features = features or [name for name in table.columns if plain(name) not in ("menu", "option", "")]
    if not features:
        raise IncentivaError(f"{table.name} has no columns of features beside `menu`")
    problems = Problems(table)
    problems.add((table.text("menu") == "").to_numpy(), "the menu is blank")
    columns = [table.numbers(name, problems=problems) for name in features]
    problems.raise_if_any()
    which = first_seen(table.text("menu"))
    actions = np.column_stack(columns)[np.argsort(which, kind="stable")]
    actions.flags.writeable = False
    return {"type": ListedMenus, "actions": actions, "sizes": np.bincount(which)}


class OwnMenus(Compiled):
    """Checks what a user's generator returns."""

    def __init__(self, inner: MenuGenerator, dim: int, most: int) -> None:
        self.inner = inner
        self.menu = np.zeros((most, dim))
        self.round = 0

    def deal(self) -> int:
        actions = self.inner.draw(self.round)
        if not 0 < len(actions) <= len(self.menu) or actions.shape[1] != self.menu.shape[1]:
            raise IncentivaError(
                "a generated menu must have shape (options, dim), with 1 to max_options options"
            )
        check_features(actions)
        self.round += 1
        for option in range(len(actions)):
            copy_into(self.menu[option], actions[option])
        return len(actions)


class _PlainGenerator:
    def __init__(self, draw: Callable[[int], ArrayLike]) -> None:
        self.source = draw

    def draw(self, round: int) -> Floats:
        return floats(f"the menu of round {round}", self.source(round), ndim=2)


MENUS: Registry = {
    "random": RandomMenus,
    "catalogue": Catalogue,
    "table": read_menus,
    "switch": SwitchingMenus,
    "listed": ListedMenus,
}


def menu_source(spec: Spec, dim: int, horizon: int, max_options: int, seed: int) -> MenuSource:
    """The menus that `spec` names. A plain function is called as `function(round, rng)`."""
    if function := as_function(spec):
        rng = np.random.default_rng(child_seed(seed, Purpose.MENUS))
        return OwnMenus(_PlainGenerator(lambda round: function(round, rng)), dim, max_options)
    source = build_seeded("kind of menus", spec, MENUS, seed, Purpose.MENUS, dim=dim, horizon=horizon)
    if is_builtin(type(source)):
        return source
    require_methods("generator of menus", source, "draw")
    return OwnMenus(source if is_compilable(source) else _PlainGenerator(source.draw), dim, max_options)
