"""The terms of the regression behind `evaluate`: periods, payments, features, and how they act together."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints
from incentiva.evaluation.log import Log

#: With more distinct payments than this, they are taken as points on a curve.
MOST_AMOUNTS = 12
_MOST_TERMS, _MOST_PAIRS, _MOST_LEVELS, _WAVES = 320, 60, 40, 3
# Prior deviations of one term, in log-odds. Each block's is then learned from the log.
_LEVEL, _PERIOD, _FEATURE, _PAIR = 5.0, 0.4, 0.3, 0.05
_WHOLE_RESPONSE, _RESPONSE_BY_FEATURE, _BEND_BY_FEATURE, _RESPONSE_BY_PAIR = 2.5, 0.4, 0.15, 0.25
_RESPONSE_BY_PERIOD, _RESPONSE_BY_TIME, _FEATURE_RESPONSE_BY_TIME = 0.1, 0.45, 0.2


class _Block(NamedTuple):
    """The products of some terms of the person, and some of the offer."""

    of_people: np.ndarray
    of_offers: slice
    deviation: float


class Terms:
    def __init__(self, log: Log, policy: Floats) -> None:
        self._knots = {
            option: _knots(paid, policy[:, option])
            for option, paid in enumerate(log.payments.T)
            if paid.any()
        }
        count, ramps = len(self._knots), sum(len(knots) - 1 for knots in self._knots.values())
        flat, shapes, bends = slice(1), slice(1, 1 + count), slice(1 + count, 1 + 3 * count)
        one, periods = np.ones((log.size, 1), bool), log.periods()
        flags = periods[:, None] == np.arange(periods.max() + 1)
        wanted = [
            _Block(one, flat, _LEVEL),
            _Block(
                one,
                slice(bends.stop, bends.stop + ramps),
                _WHOLE_RESPONSE * (max(count, 1) / max(ramps, 1)) ** 0.5,
            ),
        ]
        if periods.any():
            time = (2 * periods / periods.max() - 1).astype(np.float32)[:, None]
            wanted += [_Block(flags, flat, _PERIOD), _Block(time, shapes, _RESPONSE_BY_TIME)]
        needed = len(wanted)
        features = [terms for column in log.features or () if (terms := _encoded(column)).size]
        for of_offers, deviation in ((flat, _FEATURE), (shapes, _RESPONSE_BY_FEATURE)):
            wanted += [_Block(terms, of_offers, deviation) for terms in features]
        wanted += [_Block(flags, shapes, _RESPONSE_BY_PERIOD)] * bool(periods.any())
        wanted += [_Block(terms, bends, _BEND_BY_FEATURE) for terms in features]
        wanted += [
            _Block(terms * time, shapes, _FEATURE_RESPONSE_BY_TIME) for terms in features if periods.any()
        ]
        if (pairs := _pairs(features)).size:
            wanted += [_Block(pairs, shapes, _RESPONSE_BY_PAIR), _Block(pairs, flat, _PAIR)]
        self._blocks: list[_Block] = []
        sizes: list[int] = []
        for place, block in enumerate(wanted):
            size = block.of_people.shape[1] * (block.of_offers.stop - (block.of_offers.start or 0))
            if size and (place < needed or sum(sizes) + size <= _MOST_TERMS):
                self._blocks.append(block)
                sizes.append(size)
        #: Each term's block, and each block's prior deviation.
        self.blocks = np.repeat(np.arange(len(sizes)), sizes)
        self.deviations = np.array([block.deviation for block in self._blocks])
        #: Whether some feature had to be left out of the baseline or of the response.
        kept = {id(block) for block in self._blocks}
        self.is_partial = any(id(block) not in kept for block in wanted[: needed + 2 * len(features)])

    def matrix(self, rows: Ints, payments: Floats) -> Floats:
        """rows × terms. `payments` are everyone's."""
        of_offers = self._of_offers(payments[rows])
        products = [
            (block.of_people[rows, :, None] * of_offers[:, None, block.of_offers]).reshape(len(rows), -1)
            for block in self._blocks
        ]
        return np.concatenate(products, axis=1)

    def _of_offers(self, payments: Floats) -> Floats:
        """A constant, a rough shape for each option, two bends of it, and then ramps that can make any curve."""
        shapes, bends, ramps = [], [], []
        for option, knots in self._knots.items():
            paid = payments[:, option]
            share = np.minimum(paid / knots[-1], 1)
            shapes.append((share + np.sqrt(share)) / 2)
            bends += [np.sin(np.pi * share), np.sin(2 * np.pi * share)]
            ramps.append(((paid[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1))
        return np.column_stack([np.ones(len(payments)), *shapes, *bends, *ramps])


def _knots(paid: Floats, policy: Floats) -> Floats:
    """From 0. The first ramp ends at the least payment, so it is the jump from nothing to something."""
    amounts = np.unique(paid[paid > 0])
    if len(amounts) > MOST_AMOUNTS:
        spaced = amounts[-1] * np.linspace(0, 1, MOST_AMOUNTS + 1) ** 1.5
        amounts = np.r_[amounts[0], spaced[spaced > amounts[0]]]
        if policy.min() == policy.max() and amounts[0] < policy[0] < amounts[-1]:
            amounts = np.union1d(amounts, policy[:1])
    return np.r_[0, amounts]


def _encoded(column: Column) -> np.ndarray:
    """Waves of a number's rank, so that skew does no harm, and flags for labels and blanks."""
    is_number, terms = ~np.isnan(column.numbers), []
    codes = np.where(is_number, -1, 0 if column.codes is None else column.codes + 1)
    if is_number.any() and np.ptp(numbers := column.numbers[is_number]):
        ranks = (rankdata(numbers) - 0.5) / len(numbers)
        for wave in range(1, min(_WAVES + 1, len(np.unique(numbers)))):
            terms.append(np.zeros(len(codes)))
            terms[-1][is_number] = np.cos(np.pi * wave * ranks) * 1.4 / wave
    counts = np.bincount(codes[~is_number])
    common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    terms += [1.5 * (codes == code) for code in common if 0 < counts[code] < len(codes)]
    matrix = np.array(terms, np.float32).reshape(len(terms), len(codes)).T
    return np.ascontiguousarray(matrix - matrix.mean(axis=0))


def _pairs(features: list[np.ndarray]) -> np.ndarray:
    """Products of the leading terms of different features: as many from each as there is room for."""
    for lead in range(_WAVES, 0, -1):
        leads = [terms[:, :lead].T for terms in features]
        pairs = [pair for two in itertools.combinations(leads, 2) for pair in itertools.product(*two)]
        if len(pairs) <= _MOST_PAIRS:
            return np.array([first * second for first, second in pairs]).T
    return np.zeros(0)
