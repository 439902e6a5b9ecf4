"""The best offer under a logit, with or without a budget."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from incentiva.compilation import kernel
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import floats, whole

_MAX_LEVELS = 300


def payment_levels(max_payment: float, step: float | None, count: int = 100) -> Floats:
    """The payments to choose among: every multiple of `step` or, if those are many, about `count` of them."""
    shares = np.unique(np.r_[0, np.geomspace(0.001, 0.1, 30), np.linspace(0, 1, count + 1)].round(3))
    if step is None:
        return shares * max_payment
    steps = math.floor(max_payment / step + 1e-9)
    multiples = (
        np.arange(steps + 1)
        if steps <= max(_MAX_LEVELS, 2.5 * count)
        else np.unique(np.r_[1, (shares * steps).round()])
    )
    # Dividing gives the float that "0.47" reads as, which 47 × 0.01 is not.
    per_unit = round(1 / step)
    exact = multiples / per_unit if per_unit and math.isclose(per_unit * step, 1) else multiples * step
    return np.minimum(exact, max_payment)


def checked_amounts(amounts: object, max_payment: float, step: float | None = None) -> Floats:
    """The only payments that exist, in order. Nothing can always be offered."""
    levels = np.union1d(floats("amounts", amounts), [0.0])
    if levels[0] < 0 or levels[-1] > max_payment or len(levels) < 2:
        raise IncentivaError(
            f"amounts must lie between 0 and max_payment ({max_payment:g}), with one above 0"
        )
    if step and not np.allclose(levels / step, np.round(levels / step), rtol=1e-12, atol=1e-6):
        raise IncentivaError(f"amounts must be multiples of step ({step:g})")
    whole("the number of amounts", len(levels), 2, 1_000)
    return levels


class Prospects(NamedTuple):
    """Some people, as one draw from a belief sees each of them."""

    utilities: Floats  # people × options, before payment
    values: Floats  # people × options
    weights: Floats  # people × options × curves: a payment adds the weighted sum of the curves to the utility
    curves: Floats  # draws × curves × levels
    draws: Ints  # each person's row of `curves`
    top_levels: Ints  # people × options: the highest level that may be offered

    def take(self, rows: slice | Ints) -> "Prospects":
        return Prospects(
            self.utilities[rows].copy(),
            self.values[rows].copy(),
            self.weights[rows].copy(),
            self.curves,
            self.draws[rows].copy(),
            self.top_levels[rows].copy(),
        )


class Best(NamedTuple):
    payments: Floats
    #: Each person's expected payment.
    costs: Floats
    #: What each offer earns over no offer, with money weighted.
    gains: Floats


def best_offers(prospects: Prospects, levels: Floats, money_weight: float = 1.0) -> Best:
    """The payments that maximise each person's expected value less `money_weight` times the payment."""
    odds = np.exp(np.maximum(prospects.utilities - prospects.utilities.max(axis=1, keepdims=True), -300))
    odds[np.isneginf(prospects.utilities)] = 0
    return Best(
        *_dinkelbach(
            odds,
            prospects.values,
            prospects.weights,
            prospects.curves,
            prospects.draws,
            prospects.top_levels,
            levels,
            money_weight,
        )
    )


@kernel
def _dinkelbach(
    odds: Floats,
    values: Floats,
    weights: Floats,
    curves: Floats,
    draws: Ints,
    top_levels: Ints,
    levels: Floats,
    weight: float,
) -> tuple[Floats, Floats, Floats]:
    """An offer earns more than r exactly when Σ odds·boost·(value - payment - r) > 0.

    For a given r that sum is maximised one option at a time. Raising r to what the result earns reaches the
    best offer in a few steps.
    """
    payments, costs, gains = np.zeros(odds.shape), np.zeros(len(odds)), np.zeros(len(odds))
    boosts, tops = np.ones((odds.shape[1], len(levels))), np.zeros(odds.shape[1], np.int64)
    picks = np.zeros_like(tops)
    for person in range(len(odds)):
        own, earned, least = curves[draws[person]], np.inf, values[person].min()
        for option in range(odds.shape[1]):
            response, tops[option] = 0.0, 0
            for level in range(1, top_levels[person, option] + 1):
                if weight * levels[level] >= values[person, option] - least:
                    break
                height = 0.0
                for curve in range(len(own)):
                    height += weights[person, option, curve] * own[curve, level]
                # A payment that does no more than a smaller one is never best.
                boosts[option, level] = math.exp(min(height, 300.0)) if height > response else 0.0
                response, tops[option] = max(response, height), level
        for turn in range(100):
            total = net = cost = 0.0
            for option in range(odds.shape[1]):
                margin, pick, boost = values[person, option] - earned, 0, boosts[option]
                if margin > 0 and odds[person, option] > 0:
                    best = boost[0] * margin
                    for level in range(1, tops[option] + 1):
                        gain = boost[level] * (margin - weight * levels[level])
                        if gain > best:
                            best, pick = gain, level
                        elif gain < 0:
                            break
                picks[option], chance = pick, odds[person, option] * boost[pick]
                total += chance
                net += chance * (values[person, option] - weight * levels[pick])
                cost += chance * levels[pick]
            if turn and net / total <= earned:
                break
            if turn:
                gains[person] += net / total - earned
            earned, costs[person] = net / total, cost / total
            for option in range(odds.shape[1]):
                payments[person, option] = levels[picks[option]]
    return payments, costs, gains


def money_weight(overspends: Callable[[float], bool]) -> tuple[float, float]:
    """The least weight on money, from 1 up, at which a plan keeps to its means; and one just below it."""
    if not overspends(1.0):
        return 1.0, 1.0
    low, high = 1.0, 2.0
    while high < 1e12 and overspends(high):
        low, high = high, high**2
    while high > 1.002 * low:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if overspends(middle) else (low, middle)
    return high, low
