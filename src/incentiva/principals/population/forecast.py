"""Promise more than there is, against a cautious forecast of what will be redeemed.

The forecast raises the log-odds of every paid option by z deviations. The deviation covers a good week that lifts all
open offers at once, the model's doubt, and chance. A campaign comes near its budget more than once, so each time takes
only a part of the risk: the share of the budget that is then expected to be spent.
"""

import functools
import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from incentiva.choice.belief import Belief
from incentiva.choice.data import People
from incentiva.choice.knowledge import Knowledge
from incentiva.choice.logit import probabilities
from incentiva.core.contracts import Floats
from incentiva.principals.population.pacing import spread_evenly
from incentiva.principals.population.waiting import COHORT_SIZE
from incentiva.principals.protocol import Outlook, Plan, Standing, room_for_each

MOST_RISK = 0.25
FORECAST_SAMPLE = 1_500
#: In log-odds: the deviation of a week's take-up from the usual, unless the past shows more.
WEEKLY_SWING = 0.3
_LEAST_RISK_SHARE = 0.02
_FEWEST_PEOPLE, _FEWEST_PAID = 100, 30
_DRAWS, _MOST_CELLS = 40, 30_000
# What a batch's cautious cost is first taken to be, in times its expected cost.
_USUAL_MULTIPLE = 3.0
# Before any outcome. Whoever takes a risk expects few to redeem, so the first offers may reserve much of the budget.
_OPENING_MULTIPLE = 14.0


def before_any_forecast(standing: Standing) -> Standing:
    """The budget is still hard, but is paced as if little of what is reserved will be spent."""
    outlook = Outlook(
        standing.reserved / _OPENING_MULTIPLE, standing.uncommitted, _OPENING_MULTIPLE, is_hard=True
    )
    return standing._replace(outlook=outlook)


class Headroom(NamedTuple):
    """The outlook of a forecast that was made a moment ago. New offers count against its room at their face value."""

    outlook: Outlook
    contact_cost: float

    def planned(self, plan: Callable[[Standing], Plan], people: People, standing: Standing) -> Plan:
        return plan(standing._replace(outlook=self.outlook))

    def beyond(self, people: People, payments: Floats) -> np.ndarray:
        return payments.max(axis=1) > room_for_each(payments, self.outlook.room, self.contact_cost)


class _Promises(NamedTuple):
    """A sample of offers that carry money. Each stands for `weight` of them."""

    payments: Floats
    chances: Floats
    #: Their expected cost under each draw from the posterior.
    costs: Floats
    weight: float


class Forecast:
    """`open_people` and `open_payments` are a fair sample of the open offers. Nothing is changed."""

    def __init__(
        self,
        model: tuple[Knowledge, Belief],
        risk: float,
        standing: Standing,
        open_people: People,
        open_payments: Floats,
    ) -> None:
        assert standing.budget is not None
        (self._knowledge, self._belief), self._risk, self._standing = model, risk, standing
        self._budget, self._parameters = (
            standing.budget,
            self._belief.draw(np.random.default_rng(0), _DRAWS).parameters,
        )
        self._swing, self._slump = self._seasons()
        self._open = self._promises(open_people, open_payments, standing.reserved)
        # Open offers that the sample missed altogether are held at their face value.
        self._room = standing.budget - standing.paid - standing.reserved * (not self._open)

    @staticmethod
    def is_possible(knowledge: Knowledge) -> bool:
        tallies = knowledge.tallies
        return tallies.people >= _FEWEST_PEOPLE and bool(tallies.paid_people.sum() >= _FEWEST_PAID)

    @functools.cached_property
    def _open_costs(self) -> tuple[float, float]:
        return self._costs(self._open)

    @property
    def outlook(self) -> Outlook:
        expected, cautious = self._open_costs
        return Outlook(expected, max(self._room - cautious, 0.0), _USUAL_MULTIPLE)

    def planned(self, plan: Callable[[Standing], Plan], people: People, standing: Standing) -> Plan:
        """The plan, made again once it is known how much its own offers must hold back."""
        (expected, cautious), outlook = self._open_costs, self.outlook
        first = plan(standing._replace(outlook=outlook))
        if not first.is_rationing or people.size < COHORT_SIZE:
            return first
        controls = standing.controls
        payments = first.payments if controls is None else first.payments * ~controls[:, None]
        more, most = self._costs(self._open + self._promises(people, payments))
        multiple = max((most - cautious) / max(more - expected, 1e-300), 1.0)
        return plan(standing._replace(outlook=outlook._replace(multiple=multiple)))

    def beyond(self, people: People, payments: Floats) -> np.ndarray:
        """Who must be offered nothing. They are spread through the list, which may be sorted."""
        new, faces = self._promises(people, payments), payments.max(axis=1)
        contacts = self._standing.contact_cost * np.count_nonzero(faces)

        def fits(share: float) -> bool:
            some = [each._replace(weight=each.weight * share) for each in new]
            return bool(self._costs(self._open + some)[1] + share * contacts <= self._room)

        if fits(1.0):
            return np.zeros(people.size, bool)
        low, high = 0.0, 1.0
        for _ in range(20):
            low, high = ((low + high) / 2, high) if fits((low + high) / 2) else (low, (low + high) / 2)
        order, beyond = np.argsort(spread_evenly(np.arange(people.size))), np.empty(people.size, bool)
        beyond[order] = (faces[order].cumsum() > low * faces.sum()) | (
            (faces[order] > 0).cumsum() > low * np.count_nonzero(faces)
        )
        return beyond

    def _promises(self, people: People, payments: Floats, face: float | None = None) -> list[_Promises]:
        faces = payments.max(axis=1, initial=0)
        rows = np.flatnonzero(faces)
        if not len(rows):
            return []
        rows = np.sort(
            np.random.default_rng(0).permutation(rows)[
                : min(FORECAST_SAMPLE, _MOST_CELLS // payments.shape[1])
            ]
        )
        weight = (faces.sum() if face is None else face) / faces[rows].sum()
        some, payments = self._knowledge.prepared(people.take(rows))[0], payments[rows]
        chances = self._belief.take_up(some, payments, self._parameters)
        # The model says nothing of payments above its ceiling, so they count as taken.
        unknown = faces[rows] > 1.05 * self._knowledge.ceiling
        chances[:, unknown] = np.eye(payments.shape[1])[payments[unknown].argmax(axis=1)]
        return [_Promises(payments, chances.mean(axis=0), np.einsum("dnk,nk->d", chances, payments), weight)]

    def _costs(self, parts: list[_Promises]) -> tuple[float, float]:
        """Expected, and cautious."""
        if not parts:
            return 0.0, 0.0
        payments, chances = np.vstack([p.payments for p in parts]), np.vstack([p.chances for p in parts])
        weights = np.concatenate([np.full(len(p.payments), p.weight) for p in parts])
        draws, faces = np.sum([p.weight * p.costs for p in parts], axis=0), payments.max(axis=1)
        means = (chances * payments).sum(axis=1)
        expected, variances = (
            float(weights @ means),
            np.maximum((chances * payments**2).sum(axis=1) - means**2, 0),
        )
        doubt = expected * np.log(np.maximum(draws, 1e-300)).std(ddof=1)
        # How fast the cost rises with the log-odds, which turns money into log-odds.
        slope = max(float(weights @ (variances / faces)), 1e-100)
        deviation = math.sqrt(self._swing**2 + (doubt**2 + weights @ variances) / slope**2)
        share = min(max(expected / max(self._budget, 1e-300), _LEAST_RISK_SHARE), 1.0)
        shift = min(self._slump - NormalDist().inv_cdf(self._risk * share) * deviation, 1e3)
        lifted = probabilities(np.log(np.maximum(chances, 1e-300)) + shift * payments / faces[:, None])
        return expected, float(weights @ (lifted * payments).sum(axis=1))

    def _seasons(self) -> tuple[float, float]:
        """In log-odds: how much periods have differed, and how far the last one lay below the usual."""
        evidence = self._knowledge.evidence
        model, count = evidence.model, evidence.model.periods
        if count < 2:
            return WEEKLY_SWING, 0.0
        encoded = model.encoded(evidence.recent.people.take(np.zeros(count, np.int64)), np.arange(count))
        base = model.effects(encoded, self._belief.mean[None], np.zeros(1, np.int64))[0]
        base = base - base[:, [self._knowledge.tallies.paid_sum.argmin()]]
        swing = float(base.std(axis=0, ddof=1).max()) * math.sqrt(1 + 1 / count)
        return max(swing, WEEKLY_SWING), float((base.mean(axis=0) - base[-1]).max())
