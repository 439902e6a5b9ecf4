"""What a model expects personal offers and a flat offer to earn, at each budget.

Offers are chosen once, under the belief's mean, and those same offers are then valued under each draw from it. So an
interval is of what the recommended offers are worth. Letting each draw choose its own would credit them with
knowledge that nobody has.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from incentiva.choice.belief import Belief, Draws
from incentiva.choice.data import People
from incentiva.choice.estimates import Interval
from incentiva.choice.logit import probabilities
from incentiva.choice.offers import Prospects
from incentiva.core.contracts import Floats, Ints
from incentiva.principals.population.pacing import Pace

_DRAWS = 200
# People × options: for the figures at the belief's mean, and for how they vary from draw to draw.
_CELLS, _VARYING_CELLS = 4_000, 400
_FEWEST_PEOPLE, _FEWEST_VARYING = 200, 15
# The curve is concave, so straight lines between this many points lose little.
_MOST_SEARCHES = 10
# Money is weighed at less than its worth to see past the best spend, until the spend is this many times as much.
_LAVISH_WEIGHTS, _FAR_ENOUGH = (0.8, 0.55, 0.3), 1.3
_MOST_SWEEPS = 5
_LARGEST_RESPONSE = 300.0


class Returns(NamedTuple):
    """For each offer made, against offering nothing. Spend includes contact costs, and profit is after it.

    `actions` is the rise in the chance of an option that is worth more than the least, and `paid_share` is the share
    of people who are offered anything.
    """

    spend: Interval
    profit: Interval
    actions: Interval
    paid_share: Interval

    @staticmethod
    def of(draws: Floats, level: float) -> "Returns":
        """From draws × ... × figures."""
        return Returns(*(Interval.of(each, level, each.mean(axis=0)) for each in np.moveaxis(draws, -1, 0)))


@dataclass(frozen=True)
class Expected:
    """
    Attributes:
        curve: The best personal offers, as arrays in order of spend: from nothing to a little past `best`.
        money_weights: At each point of the curve, the value that one more unit of spend brings. It is 1 at `best`.
        best: The best personal offers without a budget. Its spend is the most worth spending.
        flat_offer: The payment on each option that is best if everyone must get the same.
        flat: What that is worth.
        personal_gain: The profit of `best`, less that of `flat`.
        baseline: The chance of an action without any offer.
    """

    curve: Returns
    money_weights: Floats
    best: Returns
    flat_offer: Floats
    flat: Returns
    personal_gain: Interval
    baseline: float
    level: float
    #: draws × points × figures, along the curve as far as `best`.
    rising: Floats

    def within(self, budget: float) -> Returns:
        """With this to spend for each offer. Between two points of the curve, some people get each one's offers."""
        spends, places = self.rising[..., 0].mean(axis=0), np.eye(self.rising.shape[1])
        shares = np.array([np.interp(budget, np.maximum.accumulate(spends), place) for place in places])
        return Returns.of(np.einsum("dpf,p->df", self.rising, shares), self.level)


def expected(
    belief: Belief,
    people: People,
    payable: np.ndarray,
    contact_cost: float = 0.0,
    level: float = 0.9,
    out_of: float = np.inf,
) -> Expected:
    """`people` are prepared, and stand for `out_of` people. `payable` says which options may carry a payment."""
    arms = people.available.shape[1]
    if not people.dim and people.values is None and people.available.all():
        people = people.take(slice(1))  # They are all alike.
    people = people.take(some_rows(people.size, max(_CELLS // arms, _FEWEST_PEOPLE)))
    tops = (len(belief.levels) - 1) * (payable & people.available)
    prospects = belief.prospects(people, belief.centre(), np.zeros(people.size, np.int64), tops)
    values = prospects.values.mean(axis=0)
    actions = values > values.min() if np.ptp(values) else payable
    centre = _Valuer(belief, people, belief.centre(), actions, contact_cost)

    rising, lavish = _frontier(prospects, centre)
    flat = _best_flat(prospects, belief.levels, actions)
    if centre.mean(flat * people.available)[1] <= 0:
        flat = np.zeros_like(flat)
    points = [*rising, *lavish]
    policies = [*(point.policy for point in points), flat * people.available]

    few, rng = some_rows(people.size, max(_VARYING_CELLS // arms, _FEWEST_VARYING)), np.random.default_rng(0)
    varying = _Valuer(belief, people.take(few), belief.draw(rng, _DRAWS), actions, contact_cost)
    each = np.stack([centre.each(policy)[0] for policy in policies], axis=1)
    # Every draw for everyone would take too long, so a few people show how the draws differ from the centre.
    draws = np.stack([varying.each(policy[few]).mean(axis=1) for policy in policies], axis=1)
    draws += each.mean(axis=0) - each[few].mean(axis=0)
    # These people are themselves only a sample of the population.
    luck = (
        rng.standard_normal((_DRAWS, people.size)) * np.sqrt(max(1 - people.size / out_of, 0)) / people.size
    )
    draws += np.tensordot(luck - luck.mean(axis=0), each - each.mean(axis=0), 1)

    best, gains = draws[:, len(rising) - 1], draws[:, len(rising) - 1, 1] - draws[:, -1, 1]
    return Expected(
        curve=Returns.of(draws[:, :-1], level),
        money_weights=np.array([point.weight for point in points]),
        best=Returns.of(best, level),
        flat_offer=belief.levels[flat],
        flat=Returns.of(draws[:, -1], level),
        personal_gain=Interval.of(gains, level, gains.mean()),
        baseline=float((centre.unpaid[0] @ actions).mean()),
        level=level,
        rising=draws[:, : len(rising)],
    )


def some_rows(size: int, most: int) -> Ints:
    """Not every nth, which would follow any pattern in the list."""
    return np.sort(np.random.default_rng(0).choice(size, min(size, most), replace=False))


class _Valuer:
    """Values policies for the same people and draws. A policy is people × options, in places among the levels."""

    def __init__(
        self, belief: Belief, people: People, draws: Draws, actions: np.ndarray, contact_cost: float
    ) -> None:
        self.levels, self.contact_cost, self._actions = belief.levels, contact_cost, actions.astype(float)
        which = np.arange(len(draws.parameters))[:, None]
        base, self._weights = belief.utility.effects(people, draws.parameters, which)
        self._curves = np.ascontiguousarray(draws.curves.transpose(0, 2, 1))
        self._values = np.broadcast_to(belief.values_of(people, draws, which), base.shape)
        self.unpaid = probabilities(np.where(people.available, base, -np.inf))
        self._unpaid_value = np.einsum("dnk,dnk->dn", self.unpaid, self._values)

    def each(self, policy: Ints) -> Floats:
        """draws × people × the figures of `Returns`"""
        paid, odds, is_paid = np.flatnonzero(policy.any(axis=0)), self.unpaid.copy(), policy.any(axis=1)
        responses = np.einsum("dnkc,dnkc->dnk", self._weights[:, :, paid], self._curves[:, policy[:, paid]])
        odds[:, :, paid] *= np.exp(responses.clip(-_LARGEST_RESPONSE, _LARGEST_RESPONSE))
        chances = odds / np.einsum("dnk->dn", odds)[..., None]
        spend = np.einsum("dnk,nk->dn", chances, self.levels[policy]) + self.contact_cost * is_paid
        profit = np.einsum("dnk,dnk->dn", chances, self._values) - self._unpaid_value - spend
        figures = np.broadcast_arrays(spend, profit, (chances - self.unpaid) @ self._actions, is_paid)
        return np.stack(figures, axis=-1) * np.reshape(is_paid, (-1, 1))

    def mean(self, policy: Ints) -> Floats:
        return self.each(policy).mean(axis=(0, 1))


class _Point(NamedTuple):
    spend: float
    profit: float
    policy: Ints
    weight: float


def _frontier(prospects: Prospects, centre: _Valuer) -> tuple[list[_Point], list[_Point]]:
    """The policies that a paced campaign would follow: up to the best spend, and past it."""

    def at(weight: float) -> _Point:
        pace, rounds = Pace(centre.contact_cost, (weight, weight)), np.arange(len(prospects.draws))
        policy = np.searchsorted(centre.levels, pace.offers(prospects, centre.levels, rounds))
        spend, profit = centre.mean(policy)[:2]
        return _Point(spend, profit, policy, weight)

    nothing, best = _Point(0.0, 0.0, np.zeros_like(prospects.top_levels), np.inf), at(1.0)
    points, gaps = ([nothing, best], [(nothing, best)]) if best.spend else ([nothing], [])
    for _ in range(_MOST_SEARCHES):
        if not gaps:
            break
        gaps.sort(key=lambda gap: (gap[1].spend - gap[0].spend) * (gap[1].profit - gap[0].profit))
        low, high = gaps.pop()
        # The weight at which both ends are equally good finds the point farthest above the line between them.
        middle = at(1 + (high.profit - low.profit) / (high.spend - low.spend))
        if low.spend < middle.spend < high.spend:
            points.append(middle)
            gaps += [(low, middle), (middle, high)]
    beyond = [best]
    for weight in _LAVISH_WEIGHTS:
        if beyond[-1].spend <= _FAR_ENOUGH * best.spend and (point := at(weight)).spend > beyond[-1].spend:
            beyond.append(point)
    points.sort(key=lambda point: point.spend)
    return points, beyond[1:]


def _best_flat(prospects: Prospects, levels: Floats, actions: np.ndarray) -> Ints:
    """One level for each of the actions, improved an option at a time until none can be."""
    unpaid, values = probabilities(prospects.utilities), prospects.values
    odds, flat = unpaid.copy(), np.zeros(unpaid.shape[1], np.int64)
    # The most valued first, or a payment on the option that it is meant to beat might stick.
    may_pay = actions & prospects.top_levels.any(axis=0)
    options = [option for option in np.argsort(-values.mean(axis=0)) if may_pay[option]]
    for _ in range(_MOST_SWEEPS):
        before = flat.copy()
        for option in options:
            odds[:, option] = 0
            others, earned = odds.sum(axis=1)[:, None], (odds * (values - levels[flat])).sum(axis=1)[:, None]
            responses = prospects.weights[:, option] @ prospects.curves[0]
            own = unpaid[:, [option]] * np.exp(responses.clip(-_LARGEST_RESPONSE, _LARGEST_RESPONSE))
            flat[option] = ((earned + own * (values[:, [option]] - levels)) / (others + own)).sum(0).argmax()
            odds[:, option] = own[:, flat[option]]
        if len(options) < 2 or (flat == before).all():
            break
    return flat
