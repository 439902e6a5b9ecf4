"""The terms that a model of people may have, and their values for some people."""

import collections
import enum
import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from incentiva.choice.data import People
from incentiva.choice.encoding import Encoder, OptionFeatures, Table
from incentiva.core.contracts import Floats, Ints

EVERY_OPTION = -1
_MOST_TRENDS = 8
_FEW_CELLS = 40_000
# About this many pairs of features are looked at in one fit.
_PAIRS = 200


class Role(enum.IntEnum):
    """What a term is multiplied by."""

    #: Nothing: it is there whatever is paid.
    BASE = 0
    #: The common shape of the response to a payment.
    GAIN = 1
    #: How being paid at all differs from that shape.
    BEND = 2
    #: A hump, and a wave, over the payments in use. With them a response can rise early for some and late for others.
    HUMP = 3
    WAVE = 4


class Term(NamedTuple):
    """A few functions of one or two features, or of time.

    `kind` is "line", "rank", "curve", "labels" or "codes" for one feature; "pair" for two; "one" for a constant;
    "shock" or "trend" for the period; "step" for one condition on a feature, and "rule" for two that both hold.
    """

    kind: str
    first: int = -1
    second: int = -1
    conditions: tuple[int, ...] = ()

    @property
    def is_of_time(self) -> bool:
        return self.kind in ("shock", "trend")


class Group(NamedTuple):
    """Parameters that matter, or do not, together."""

    role: int
    option: int
    term: Term


class Lookup(NamedTuple):
    """A term whose values for person i are `table[:, places[i]]`."""

    table: Table
    places: Ints

    def __len__(self) -> int:
        return len(self.table)

    def matrix(self) -> Table:
        return self.table.take(self.places, axis=1)

    def effects(self, weights: Floats, draws: Ints) -> Floats:
        return (weights @ self.table)[draws, self.places]

    def scores(self, residuals: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """For each function φ: Σ φ·residual, and Σ φ²·weight with φ centred."""
        pulls, masses = (np.bincount(self.places, each, self.table.shape[1]) for each in (residuals, weights))
        centred: np.ndarray = self.table - (self.table @ masses / max(masses.sum(), 1e-300))[:, None]
        return centred @ pulls, centred**2 @ masses


class Line(NamedTuple):
    """A term with one value for each person."""

    values: Floats

    def __len__(self) -> int:
        return 1

    def matrix(self) -> Table:
        return self.values[None].astype(np.float32)

    def effects(self, weights: Floats, draws: Ints) -> Floats:
        return weights[draws, 0] * self.values

    def scores(self, residuals: Floats, weights: Floats) -> tuple[Floats, Floats]:
        centred = self.values - self.values @ weights / max(weights.sum(), 1e-300)
        return np.array([centred @ residuals]), np.array([centred**2 @ weights])


class Vocabulary(NamedTuple):
    """How raw features become terms. A feature of the options has an empty encoder."""

    encoders: tuple[Encoder, ...]
    of_options: OptionFeatures

    def single_terms(self) -> Iterator[Term]:
        for feature, (scale, labels, codes) in enumerate(self.encoders):
            present = {
                "line": scale is not None,
                "rank": scale is not None and len(scale.rank),
                "curve": scale is not None and len(scale.curve),
                "labels": len(labels.keys) and labels.shares.max() < 1,
                "codes": len(codes.keys),
            }
            yield from (Term(kind, feature) for kind, is_there in present.items() if is_there)

    def pairable(self) -> list[int]:
        return [
            feature
            for feature, encoder in enumerate(self.encoders)
            if encoder.pairs_by_label or (encoder.scale is not None and len(encoder.scale.pair_side))
        ]

    def still_has(self, term: Term) -> bool:
        """Whether a step or a rule means something under these encoders."""
        able = self.pairable()
        features = [feature for feature in (term.first, term.second) if feature >= 0]
        return all(
            f in able and c < len(self.encoders[f].conditions) for f, c in zip(features, term.conditions)
        )

    def pair_terms(self, inclusions: Mapping["Group", float]) -> Iterator[Term]:
        """Among many features, only the pairs with one that matters most, so that the work stays linear."""
        able, relevance = self.pairable(), collections.defaultdict[int, float](float)
        for group, inclusion in inclusions.items():
            relevance[group.term.first] += inclusion * (1 + group.role)
        leaders = set(
            sorted(able, key=lambda feature: -relevance[feature])[: max(_PAIRS // max(len(able), 1), 3)]
        )
        pairs = (Term("pair", first, second) for first, second in itertools.combinations(able, 2))
        known = {group.term for group in inclusions}
        return (term for term in pairs if term.first in leaders or term.second in leaders or term in known)


class Encoded:
    """Some people's terms, each worked out when it is first needed.

    Args:
        periods: Each person's period, from 0 to `period_count` - 1. By default all are in the last.
        persistence: The share of a period's own shock that counts.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        people: People,
        period_count: int,
        periods: Ints | None = None,
        persistence: float = 1.0,
    ) -> None:
        self.vocabulary, self.people, self.period_count = vocabulary, people, period_count
        self.periods = np.full(people.size, period_count - 1) if periods is None else periods
        self._persistence = persistence
        self._terms: dict[Term, Lookup | Line] = {}
        self._bins: dict[int, Ints] = {}
        self._sides: dict[int, Lookup] = {}
        self._stacked: tuple[Layout, Floats] | None = None

    @functools.cached_property
    def of_options(self) -> Floats:
        return self.vocabulary.of_options.scaled(self.people)

    def __getitem__(self, term: Term) -> Lookup | Line:
        if term.kind == "pair":  # There are too many to keep.
            left, right = self._side(term.first), self._side(term.second)
            table = left.table[:, None, :, None] * right.table[None, :, None, :]
            return Lookup(
                table.reshape(len(left) * len(right), -1), left.places * right.table.shape[1] + right.places
            )
        if term.conditions:
            left, right = self._conditions(term.first), self._conditions(term.second)
            holds = np.outer(left.table[term.conditions[0]], right.table[term.conditions[1]]).reshape(1, -1)
            return Lookup(holds, left.places * right.table.shape[1] + right.places)
        if term not in self._terms:
            self._terms[term] = self._of_feature(term) if term.first >= 0 else self._of_nobody(term)
        return self._terms[term]

    def is_stacked_for(self, layout: "Layout") -> bool:
        return self._stacked is not None and self._stacked[0] is layout

    def stacked(self, layout: "Layout") -> Floats:
        """people × the parameters of the layout's groups: what each is multiplied by."""
        if self._stacked is None or self._stacked[0] is not layout:
            rows = {}
            for term in {group.term for group in layout.groups}:
                values = self[term]
                rows[term] = values.values[None] if isinstance(values, Line) else values.matrix()
            self._stacked = (
                layout,
                np.concatenate([rows[group.term] for group in layout.groups], dtype=float).T,
            )
        return self._stacked[1]

    def best_rule(self, first: int, second: int, residuals: Floats, weights: Floats) -> tuple[float, Term]:
        """Of all conditions on these features, those that set the residuals apart best, and their squared z-score.

        Without a `second` feature (-1), it is a step.
        """
        left, right = self._conditions(first), self._conditions(second)
        shape = left.table.shape[1], right.table.shape[1]
        places = left.places * shape[1] + right.places
        pulls, masses = (
            left.table @ np.bincount(places, each, shape[0] * shape[1]).reshape(shape) @ right.table.T
            for each in (residuals, weights)
        )
        shares = masses / max(weights.sum(), 1e-300)
        scores = (pulls - shares * residuals.sum()) ** 2 / (masses * (1 - shares) + 1)
        conditions = divmod(int(scores.argmax()), scores.shape[1])
        return float(scores.max()), Term("rule" if second >= 0 else "step", first, second, conditions)

    def _conditions(self, feature: int) -> Lookup:
        if feature < 0:
            return Lookup(np.ones((1, 1), np.float32), np.zeros(self.people.size, np.int64))
        return Lookup(self.vocabulary.encoders[feature].conditions, self._side(feature).places)

    def _of_feature(self, term: Term) -> Lookup | Line:
        encoder, column = self.vocabulary.encoders[term.first], self.people.columns[term.first]
        if term.kind == "labels":
            return Lookup(encoder.labels.table, encoder.label_places(column))
        if term.kind == "codes":
            return Lookup(encoder.codes.table, encoder.code_places(column))
        assert encoder.scale is not None
        if term.kind == "line":
            return Line(encoder.scale.line(column.numbers))
        return Lookup(
            encoder.scale.rank if term.kind == "rank" else encoder.scale.curve, self._bins_of(term.first)
        )

    def _of_nobody(self, term: Term) -> Lookup | Line:
        if term.kind == "one":
            return Line(np.ones(self.people.size))
        if term.kind == "shock":
            return Lookup(self._persistence * np.eye(self.period_count, dtype=np.float32), self.periods)
        return Lookup(_trends(self.period_count), self.periods)

    def _bins_of(self, feature: int) -> Ints:
        if feature not in self._bins:
            scale = self.vocabulary.encoders[feature].scale
            assert scale is not None
            self._bins[feature] = scale.bins(self.people.columns[feature].numbers)
        return self._bins[feature]

    def _side(self, feature: int) -> Lookup:
        if feature not in self._sides:
            scale = self.vocabulary.encoders[feature].scale
            side = (
                Lookup(scale.pair_side, scale.pair_bins[self._bins_of(feature)])
                if scale
                else self[Term("labels", feature)]
            )
            assert isinstance(side, Lookup)
            self._sides[feature] = side
        return self._sides[feature]


@functools.cache
def _trends(count: int) -> Table:
    """The slowest modes of a random walk over the periods."""
    waves = np.arange(1, min(count - 1, _MOST_TRENDS) + 1)[:, None]
    return (np.cos(np.pi * waves * (np.arange(count) + 0.5) / count) / waves).astype(np.float32)


class Layout(NamedTuple):
    """Where each block of parameters lies: constants, weights of the options' features, groups, the response."""

    arms: int
    option_features: int
    groups: tuple[Group, ...]
    sizes: tuple[int, ...]
    knots: int

    @property
    def of_options(self) -> slice:
        return slice(self.arms, self.arms + self.option_features)

    @property
    def of_groups(self) -> slice:
        return slice(self.of_options.stop, self.of_options.stop + sum(self.sizes))

    @property
    def response(self) -> slice:
        return slice(self.of_groups.stop, self.of_groups.stop + self.knots)

    @property
    def size(self) -> int:
        return self.response.stop

    def blocks(self) -> Iterator[tuple[Group, slice]]:
        start = self.of_options.stop
        for group, size in zip(self.groups, self.sizes):
            yield group, slice(start, start + size)
            start += size

    def shared_with(self, other: "Layout") -> tuple[Ints, Ints]:
        """The places here, and there, of the parameters that mean the same in both."""
        head = self.of_options.stop if self.option_features == other.option_features else self.arms
        theirs, pairs = (
            dict(other.blocks()),
            [(0, 0, head), (self.response.start, other.response.start, self.knots)],
        )
        for group, block in self.blocks():
            if there := theirs.get(group):
                sizes = block.stop - block.start, there.stop - there.start
                # New levels and periods come at the end. In a pair they would shift the rest.
                if sizes[0] == sizes[1] or group.term.kind != "pair":
                    pairs.append((block.start, there.start, min(sizes)))
        here, there_ = (
            np.concatenate([np.arange(p[side], p[side] + p[2]) for p in pairs]) for side in (0, 1)
        )
        return here, there_

    def carried(self, values: Floats, old: "Layout") -> Floats:
        """`values` of the `old` layout in this one, with 0 for what is new."""
        here, there = self.shared_with(old)
        carried = np.zeros(self.size)
        carried[here] = values[there]
        return carried

    def effects(self, encoded: Encoded, parameters: Floats, draws: Ints, roles: int = len(Role)) -> Floats:
        """roles × ... × people × options. `draws` holds each person's row of `parameters`, and may broadcast."""
        shape = np.broadcast_shapes(draws.shape, (encoded.people.size,))
        if self.groups and math.prod(shape) * self.size * self.arms <= _FEW_CELLS:
            # For a few people, the calls cost more than the sums.
            products = parameters[draws, self.of_groups] * encoded.stacked(self)
            effects = (_targets(self) @ products.reshape(-1, products.shape[-1]).T).reshape(
                -1, self.arms, *shape
            )
            effects = effects[:roles]
        else:
            effects = np.zeros((roles, self.arms, *shape))
            for group, block in self.blocks():
                options = slice(None) if group.option == EVERY_OPTION else group.option
                effects[group.role, options] += encoded[group.term].effects(parameters[:, block], draws)
        effects = np.moveaxis(effects, 1, -1)
        effects[Role.BASE] += parameters[draws, : self.arms]
        if self.option_features:
            effects[Role.BASE] += (encoded.of_options @ parameters[draws, self.of_options, None])[..., 0]
        return effects


@functools.lru_cache(4)
def personal_gains(layout: Layout) -> Floats:
    """The groups' parameters × options: 1 where a parameter sets one person's gain apart from another's."""
    is_personal = np.repeat([group.term.kind != "one" for group in layout.groups], layout.sizes)
    return (_targets(layout).reshape(len(Role), layout.arms, -1)[Role.GAIN] * is_personal).T


@functools.lru_cache(4)
def _targets(layout: Layout) -> Floats:
    """(roles × options) × the groups' parameters: 1 where a parameter counts."""
    targets = np.zeros((len(Role), layout.arms, layout.size))
    for group, block in layout.blocks():
        targets[group.role, slice(None) if group.option == EVERY_OPTION else group.option, block] = 1
    return targets[..., layout.of_groups].reshape(len(Role) * layout.arms, -1)
