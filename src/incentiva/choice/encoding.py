"""Turn raw columns into terms. A number enters through its rank too, so skew and outliers do little harm."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from incentiva.choice.data import People
from incentiva.choice.outliers import fences
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints
from incentiva.core.names import plain

Table = NDArray[np.float32]
MAX_LEVELS = 500
BLANK = ""
_FEWEST_AT_A_LEVEL = 4
_SAMPLE = 4_000
_BINS, _PAIR_BINS = 96, 16
_CURVES = 6
# Beyond these quantiles a straight line goes flat, so that no few people can turn it.
_LINE_QUANTILES = (0.003, 0.997)
# A number whose line and rank agree less than this is skewed, and gets both.
_SKEWED_BELOW = 0.95
# A range is outgrown when this share of the numbers lies further than `_ROOM` of its width beyond it.
_OUTSIDE, _ROOM = 0.02, 0.1
_MOST_PAIRED_LEVELS = 16
# Waves of the rank that a number brings to a pair, and their sizes: enough for a slope, a hump or a step.
_PAIR_WAVES = np.array([1.0, 0.4, 0.35])


class Scale(NamedTuple):
    """How a column's numbers enter. Tables have a column for each bin, and a last one for cells without a number."""

    low: float
    high: float
    centre: float
    spread: float
    edges: Floats
    #: The normal score of the rank, if the numbers are skewed.
    rank: Table
    #: Smooth departures from a straight line.
    curve: Table
    #: Each bin's coarser bin, and that one's terms, for pairs.
    pair_bins: Ints
    pair_side: Table
    #: For each of some ranks, which coarser bins are above it, and then which are not.
    conditions: Table

    @staticmethod
    def of(numbers: Floats) -> "Scale | None":
        numbers = numbers[~np.isnan(numbers)]
        ordered = np.sort(numbers[:: len(numbers) // _SAMPLE + 1])
        if not len(ordered) or ordered[0] == ordered[-1]:
            return None
        ordered = ordered.clip(*fences(ordered, most=max(2, len(ordered) // 500)))
        low, high = _at(ordered, _LINE_QUANTILES)
        low, high = (low, high) if low < high else ordered[[0, -1]]
        if low == high:
            return None
        clipped, trimmed = ordered.clip(low, high), ordered.clip(*_at(ordered, (0.05, 0.95)))
        body = trimmed if trimmed[0] < trimmed[-1] else clipped
        centre, spread = float(body.mean()), float(body.std())

        starts = np.unique(
            np.r_[_at(ordered, np.arange(_BINS) / _BINS), ordered[-1:][: len(np.unique(ordered)) < _BINS]]
        )
        bins = np.searchsorted(starts[1:], ordered, "right")
        shares = np.bincount(bins) / len(ordered)
        ranks, line = (
            shares.cumsum() - shares / 2,
            np.bincount(bins, clipped - centre) / (shares * len(ordered)),
        )
        line, score = _standardised(np.array([line, ndtri(ranks)]), shares)
        is_skewed = shares @ (line * score) < _SKEWED_BELOW
        lead = score if is_skewed else line
        waves = np.arange(1, _CURVES + 1)[:, None]
        curve = _centred(np.vstack([0.3 * score**2, np.cos(np.pi * waves * ranks) / waves]), shares)
        curve -= np.outer(curve @ (shares * lead), lead)
        pair_bins = np.unique((ranks * _PAIR_BINS).astype(np.int64), return_inverse=True)[1]
        pair_shares = np.bincount(pair_bins, shares).astype(np.float64)
        side = np.cos(np.pi * waves[: len(_PAIR_WAVES)] * (pair_shares.cumsum() - pair_shares / 2))
        side = (_centred(side, pair_shares) * _PAIR_WAVES[:, None])[: len(pair_shares) - 1]
        above = pair_shares.cumsum() - pair_shares / 2 > np.arange(1, _PAIR_BINS)[:, None] / _PAIR_BINS
        return Scale(
            float(low),
            float(high),
            centre,
            spread,
            starts[1:],
            _table(score[None][: int(is_skewed)], shares),
            _table(curve[: len(curve) * (len(shares) > 2)], shares),
            np.r_[pair_bins, len(pair_shares)],
            _table(side, pair_shares),
            np.c_[
                np.stack([above, ~above], axis=1).reshape(-1, len(pair_shares)), np.zeros(2 * len(above))
            ].astype(np.float32),
        )

    def line(self, numbers: Floats) -> Floats:
        line = (np.minimum(np.maximum(numbers, self.low), self.high) - self.centre) / self.spread
        return np.where(np.isnan(line), 0.0, line)

    def bins(self, numbers: Floats) -> Ints:
        return np.where(np.isnan(numbers), len(self.edges) + 1, self.edges.searchsorted(numbers, "right"))


def _at(ordered: Floats, quantiles: Floats | tuple[float, ...]) -> Floats:
    return ordered[(np.asarray(quantiles) * len(ordered)).astype(np.int64)]


def _centred(rows: Floats, shares: Floats) -> Floats:
    return rows - (rows @ shares)[:, None]


def _standardised(rows: Floats, shares: Floats) -> Floats:
    centred = _centred(rows, shares)
    return centred / np.sqrt(np.maximum(centred**2 @ shares, 1e-300))[:, None]


def _table(rows: Floats, shares: Floats) -> Table:
    """With a total variance of 1, so that one prior suits all terms, and with a last column of zeros."""
    total = np.sqrt(max((rows**2 @ shares).sum(), 1e-300))
    return np.c_[rows / total, np.zeros(len(rows))].astype(np.float32)


class Levels(NamedTuple):
    """Values that have a flag each. New ones are added at the end, so what is known of the others stays."""

    keys: tuple[str | float, ...] = ()
    shares: Floats = np.zeros(0)

    def extended(self, counts: Mapping[Any, int], total: int, is_frozen: bool) -> "Levels":
        known = set(self.keys)
        common = sorted(
            (-n, key) for key, n in counts.items() if n >= _FEWEST_AT_A_LEVEL and key not in known
        )
        keys = (*self.keys, *(key for _, key in common))[:MAX_LEVELS]
        shares = np.array([counts.get(key, 0) / total for key in keys])
        if is_frozen:
            shares = np.r_[self.shares, np.zeros(len(keys) - len(self.keys))]
        return Levels(keys, shares)

    @property
    def table(self) -> Table:
        """Centred flags. The last column is for any other value, which counts as an average one if all are flagged."""
        flags = np.eye(len(self.keys), len(self.keys) + 1, dtype=np.float32) - self.shares[:, None].astype(
            np.float32
        )
        return flags[: len(flags) * (self.shares.max(initial=0) < 1)]


class Encoder(NamedTuple):
    """One feature of the person."""

    scale: Scale | None = None
    #: Its labels, and blanks.
    labels: Levels = Levels()
    #: Its numbers, where they repeat and so may be codes, such as those of stores.
    codes: Levels = Levels()

    def updated(self, column: Column, is_frozen: bool) -> "Encoder":
        """Once it `is_frozen`, terms keep their meaning, and only new ones are added."""
        total, numbers = len(column.numbers), column.numbers[~np.isnan(column.numbers)]
        counts = label_counts(column)
        codes = self.codes
        if not column.is_date and np.array_equal(numbers, numbers.round()):
            distinct, repeats = np.unique(numbers, return_counts=True)
            if 3 < len(distinct) <= min(MAX_LEVELS, total / (2 * _FEWEST_AT_A_LEVEL)):
                codes = codes.extended(dict(zip(distinct.tolist(), repeats.tolist())), total, is_frozen)
        scale = self.scale if is_frozen and self.scale else Scale.of(column.numbers)
        return Encoder(scale, self.labels.extended(counts, total, is_frozen), codes)

    def is_outgrown_by(self, column: Column) -> bool:
        """Whether so many numbers lie outside its range, or its levels are so stale, that it should be made anew."""
        if self.scale:
            room = _ROOM * (self.scale.high - self.scale.low)
            low, high = fences(column.numbers, most=max(2, len(column.numbers) // 500))
            numbers = column.numbers[(column.numbers >= low) & (column.numbers <= high)]
            if np.sum(
                (numbers < self.scale.low - room) | (numbers > self.scale.high + room)
            ) > _OUTSIDE * len(numbers):
                return True
        if len(self.labels.keys) < MAX_LEVELS:
            return False
        counts = label_counts(column)
        flagged = [counts.pop(str(key), 0) for key in self.labels.keys]
        return max(counts.values(), default=0) > 3 * float(np.median(flagged)) + 4 * _FEWEST_AT_A_LEVEL

    def label_places(self, column: Column) -> Ints:
        places = {key: place for place, key in enumerate(self.labels.keys)}
        other = len(places)
        found = np.where(np.isnan(column.numbers), places.get(BLANK, other), other)
        if column.codes is None:
            return found
        by_code = np.array([places.get(plain(label), other) for label in column.labels])
        return np.where(column.codes >= 0, by_code[column.codes], found)

    def code_places(self, column: Column) -> Ints:
        keys = np.array(self.codes.keys)
        order = np.argsort(keys)
        nearest = order[np.searchsorted(keys[order], column.numbers).clip(max=len(keys) - 1)]
        return np.where(keys[nearest] == column.numbers, nearest, len(keys))

    @property
    def conditions(self) -> Table:
        """Yes-or-no questions about the feature, each followed by its opposite."""
        if self.scale:
            return self.scale.conditions
        flags = np.eye(len(self.labels.keys), len(self.labels.keys) + 1, dtype=np.float32)
        return np.stack([flags, 1 - flags], axis=1).reshape(2 * len(flags), -1)

    @property
    def pairs_by_label(self) -> bool:
        return self.scale is None and 1 < len(self.labels.keys) <= _MOST_PAIRED_LEVELS


def label_counts(column: Column) -> dict[str, int]:
    """Labels count as one whatever their case and spacing."""
    counts = {BLANK: int(np.isnan(column.numbers).sum())}
    if column.codes is not None:
        for label, count in zip(column.labels, np.bincount(column.codes + 1)[1:].tolist()):
            counts[plain(label)] = counts.get(plain(label), 0) + count
            counts[BLANK] -= count
    return counts


class OptionFeatures(NamedTuple):
    """The features that differ between one person's options. Each has one weight, and is centred and scaled."""

    indices: Ints
    lows: Floats
    highs: Floats
    centres: Floats  # options × features
    spreads: Floats

    @staticmethod
    def of(people: People, indices: Ints) -> "OptionFeatures":
        some = people.take(slice(None, None, people.size // _SAMPLE + 1))
        values = np.where(some.available[:, :, None], some.by_option(indices), np.nan)
        lows, highs, spreads = np.zeros((3, len(indices)))
        centres = np.zeros(values.shape[1:])
        for place in range(len(indices)):
            cells = values[:, :, place]
            lows[place], highs[place] = _widened(*fences(cells.ravel(), most=max(2, cells.size // 500)))
            cells = cells.clip(lows[place], highs[place])
            filled = ~np.isnan(cells)
            centres[:, place] = np.nansum(cells, axis=0) / np.maximum(filled.sum(axis=0), 1)
            # What moves a choice is how a feature differs between one person's options.
            centred = np.nan_to_num(cells - centres[:, place])
            within = np.abs(centred - (centred.sum(axis=1) / np.maximum(filled.sum(axis=1), 1))[:, None])[
                filled
            ]
            size = np.abs(centres[:, place]).max()
            spread = (
                1.25 * within.mean() if len(within) else 0.0
            )  # A normal's deviation, but less swayed by a tail.
            spreads[place] = spread if spread > 1e-9 * size else size or 1.0
        return OptionFeatures(indices, lows, highs, centres, spreads)

    def scaled(self, people: People) -> Floats:
        """people × options × features. A blank counts as average."""
        scaled = (people.by_option(self.indices).clip(self.lows, self.highs) - self.centres) / self.spreads
        return np.where(np.isnan(scaled) | ~people.available[:, :, None], 0.0, scaled)


def _widened(low: float, high: float) -> tuple[float, float]:
    """Room for real values that have not been seen yet."""
    room = (high - low) / 2
    return (low - room, high + room) if room else (-np.inf, np.inf)
