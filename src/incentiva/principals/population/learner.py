"""The principal for a population: Thompson sampling on a model of how choices respond to payments."""

import copy
import math

import numpy as np
from numpy.typing import ArrayLike

from incentiva.choice.belief import Belief, Draws
from incentiva.choice.data import Choices, People
from incentiva.choice.design import Form
from incentiva.choice.estimates import Estimates, estimate
from incentiva.choice.evidence import Evidence
from incentiva.choice.offers import Prospects, best_offers, money_weight, payment_levels
from incentiva.choice.values import Values
from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import floats, number, positive
from incentiva.fitting.fit import Fit, load_fit
from incentiva.principals.population.base import BatchPrincipal
from incentiva.principals.protocol import Outcomes, Plan, Standing, State

_DRAWS = 256
# The model is fitted again once the outcomes have grown by this share.
_REFIT_GROWTH = 0.02
_PACING_SAMPLE = 400
# What an open offer is expected to cost, as a share of the most that it could.
_OPEN_COST = 0.7
# Spreads are shares of the posterior's. Wide draws fade out within the first tenth of the horizon.
_WIDE_SHARE, _WIDE_FADE, _WIDE_SPREAD, _USUAL_SPREAD = 0.4, 20, 0.8, 0.48
# Multiples of it fall evenly over [0, 1), in any stretch of offers.
_GOLDEN_SHARE = 0.618034


class PopulationPrincipal(BatchPrincipal):
    """Makes each person the offer with the best expected value net of payment, and learns as it goes.

    Args:
        arms: The number of options.
        horizon: How many people are expected. It carries on after them.
        max_payment: The most that may be offered on one option.
        dim: The number of features, in any units. One that is the same on all of a person's options is
            taken as a feature of the person.
        values: What each option is worth to you. Without them, they are learned from the rewards.
        step: Payments are multiples of this, such as 0.01.
        budget: Paid and promised money never exceeds it, and spending is paced over the horizon.
        payable: The options that may carry a payment. By default, all.
        noise: The scale of the rewards' noise. By default it is estimated.
        start: A `Fit` of past choices, or its file, to start from.
    """

    remembers_plans = False

    def __init__(
        self,
        arms: int,
        horizon: int,
        max_payment: float,
        *,
        dim: int | None = None,
        values: ArrayLike | None = None,
        step: float | None = None,
        budget: float | None = None,
        payable: ArrayLike | None = None,
        noise: float | None = None,
        start: Fit | str | None = None,
        seed: int | None = None,
    ) -> None:
        past = None if start is None else load_fit(start)
        dim = past.form.dim if past and dim is None else dim
        super().__init__(arms, horizon, max_payment, dim, values, budget, seed)
        self.step = None if step is None else number("step", positive("step", step), high=self.max_payment)
        #: The largest payment that the model covers. None can be worth more than the options' values differ.
        self.ceiling = self.max_payment
        if self.values is not None and np.ptp(self.values):
            self.ceiling = min(self.max_payment, max(float(np.ptp(self.values)), self.step or 0))
        self.levels = payment_levels(self.ceiling, self.step)
        self._top_levels = self.payable_mask(payable) * (len(self.levels) - 1)
        noise = None if noise is None else number("noise", noise, low=0)
        self._values = Values(self.arms, self.dim, self.max_payment, self.values, noise)
        self._evidence = Evidence(
            Form(self.arms, self.dim, self.ceiling, cost=past.form.cost if past else None)
        )
        # Outcomes wait here, so that one at a time costs no more than a batch.
        self._unread: list[Choices] = []
        self._unfitted = 0
        self._belief: Belief | None = None
        self._mode: Floats | None = None
        self._draws: Draws | None = None
        self._draws_used = 0
        # Most people get the plan for the first weight on money. A share gets the second's, to use what is left.
        self._weights, self._generous_share, self._weight_due = (1.0, 1.0), 0.0, 0
        if past:
            if (past.form.arms, past.form.dim) != (self.arms, self.dim):
                raise IncentivaError(
                    f"the fit has {past.form.arms} options and {past.form.dim} features, "
                    f"but the principal has {self.arms} and {self.dim}"
                )
            # Larger payments than may be made would bend the end of the curve.
            self._evidence.add(past.choices.take(past.choices.payments.max(axis=1) <= 1.05 * self.ceiling))

    def learn(self, outcomes: Outcomes) -> None:
        self._values.add(outcomes.people, outcomes.choices, outcomes.rewards)
        self._unread.append(Choices.of(outcomes.people, outcomes.payments, outcomes.choices))
        self._unfitted += len(outcomes.choices)

    def plan(self, people: People, standing: Standing) -> Plan:
        if self._belief is None or self._unfitted > _REFIT_GROWTH * self._evidence.people:
            self._read()
            design, posterior, self._mode = self._evidence.posterior(self._mode, people)
            self._belief = Belief(design, posterior, copy.deepcopy(self._values), self.levels)
            self._unfitted, self._draws, self._weight_due = 0, None, 0
        if self._draws is None or self._draws_used >= _DRAWS:
            self._draws, self._draws_used = (
                self._belief.draw(self.rng, _DRAWS, self._spreads(standing.made, people.size)),
                0,
            )
        prospects = self._prospects(people, self._draws_used, standing.limits)
        self._draws_used += people.size
        if standing.budget is not None and standing.made + people.size > self._weight_due:
            self._pace(people, prospects, standing)
        payments = best_offers(prospects, self.levels, self._weights[0]).payments
        lucky = np.flatnonzero(
            (standing.made + np.arange(people.size)) * _GOLDEN_SHARE % 1 < self._generous_share
        )
        if len(lucky):
            payments[lucky] = best_offers(prospects.take(lucky), self.levels, self._weights[1]).payments
        return Plan(payments, is_rationing=self._weights[0] > 1)

    def estimates(self, level: float = 0.9, payments: ArrayLike | None = None) -> Estimates:
        """Take-up at `payments`, the best offer, and the features' money values, with intervals."""
        if payments is not None:
            payments = floats("payments", payments)
            if payments.min() < 0 or payments.max() > self.ceiling:
                raise IncentivaError(
                    f"payments must lie between 0 and {self.ceiling:g}, the most that could pay off"
                )
        evidence = self._evidence_so_far()
        belief = Belief(*evidence.posterior()[:2], self._values, self.levels)
        level = number("level", level, 0.01, 0.999)
        return estimate(belief, evidence.sample, evidence.tallies, self._top_levels, level, payments)

    def belief(self) -> Belief:
        """The posterior itself."""
        return Belief(*self._evidence_so_far().posterior()[:2], self._values, self.levels)

    def _evidence_so_far(self) -> Evidence:
        # A copy, so that looking changes no later offer.
        evidence = copy.deepcopy(self._evidence)
        if self._unread:
            evidence.add(Choices.gathered(self._unread))
        return evidence

    def state(self) -> State:
        self._read()
        return self._evidence.arrays() | self._values.arrays()

    def restore(self, state: State) -> None:
        self._evidence.restore(state)
        self._values.restore(state)

    def _read(self) -> None:
        if self._unread:
            self._evidence.add(Choices.gathered(self._unread))
            self._unread = []

    def _people_ahead(self, made: int) -> float:
        return self.horizon - made if made < self.horizon else made / 10

    def _spreads(self, made: int, batch: int) -> Floats:
        """Full Thompson sampling explores more than pays, and more so the fewer people are left to gain.

        So only some early draws are wide, and can reach a distant peak. The rest stay near the mean.
        """
        later = max(self.horizon - made - batch, made - self.horizon, 0)
        ahead = later / (later + self._evidence.people + 1)
        is_wide = self.rng.random(_DRAWS) < _WIDE_SHARE * ahead**_WIDE_FADE
        return np.where(is_wide, _WIDE_SPREAD, _USUAL_SPREAD * ahead**0.5)

    def _prospects(self, people: People, first_draw: int, limits: Floats | None) -> Prospects:
        assert self._belief is not None and self._draws is not None
        tops = self._top_levels * people.available
        if limits is not None:
            tops = np.minimum(tops, np.searchsorted(self.levels, limits, "right")[:, None] - 1)
        return self._belief.prospects(
            people, self._draws, (first_draw + np.arange(people.size)) % _DRAWS, tops
        )

    def _pace(self, people: People, prospects: Prospects, standing: Standing) -> None:
        """Weigh money so that the rest of the budget lasts for the rest of the people."""
        assert standing.budget is not None
        if people.size < _PACING_SAMPLE / 8:
            known = people.joined(self._evidence.sample.take(slice(None, None, 4)))
            prospects = self._prospects(known.take(np.arange(_DRAWS) % known.size), 0, None)
        # An odd stride meets every draw.
        sample = prospects.take(slice(None, None, len(prospects.draws) // _PACING_SAMPLE | 1))
        ahead = max(self._people_ahead(standing.made), people.size)
        allowance = (standing.budget - standing.paid - _OPEN_COST * standing.reserved) / ahead
        promisable = standing.uncommitted / people.size

        def excess(weight: float) -> Floats:
            plan = best_offers(sample, self.levels, weight)
            return np.array([plan.costs.mean() - allowance, plan.payments.max(axis=1).mean() - promisable])

        self._weights, self._generous_share = money_weight(lambda weight: excess(weight).max() > 0), 0.0
        if self._weights[0] > 1:
            within, beyond = map(excess, self._weights)
            self._generous_share = float(
                np.min(-within / np.maximum(beyond - within, 1e-300), where=beyond > 0, initial=1)
            )
        self._weight_due = standing.made + math.ceil(ahead / 100)
