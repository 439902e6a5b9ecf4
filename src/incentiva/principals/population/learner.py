"""The principal for a population: each person's best offer, under a draw from what is believed."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from incentiva.choice.belief import Belief, Draws, Present
from incentiva.choice.data import Choices, People
from incentiva.choice.estimates import SAMPLE_CELLS, Estimates, curve_payments, estimate
from incentiva.choice.knowledge import CEILING_SLACK, RECORDS, Knowledge, range_of, remarks
from incentiva.choice.lateness import reweighted, silent_option
from incentiva.choice.offers import Prospects, checked_amounts, payment_levels
from incentiva.choice.values import LearnedValues
from incentiva.choice.worth import Values
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.records import packed, unpacked
from incentiva.core.validation import floats, number, positive
from incentiva.fitting.fit import Fit, load_fit
from incentiva.principals.lottery import uniforms
from incentiva.principals.population import exploration
from incentiva.principals.population.base import BatchPrincipal
from incentiva.principals.population.drawing import Drawing
from incentiva.principals.population.floor import MOST_IN_ALL, Floor
from incentiva.principals.population.forecast import FORECAST_SAMPLE, MOST_RISK, Forecast, before_any_forecast
from incentiva.principals.population.pacing import PACING_SAMPLE, Pace
from incentiva.principals.population.waiting import sampled
from incentiva.principals.protocol import SILENT, Funded, Outcomes, Plan, Standing, State

# The model is fitted again once the outcomes that it keeps have grown by this share.
_REFIT_GROWTH = 0.015
# Offers this close together share a season, whichever batch they were in.
_OFFERS_TO_A_MOMENT = 50
# Whether the last period's own shock will last cannot be known, and half is never far wrong.
_PERSISTENCE = 0.5
# With fewer complete outcomes than this, the model cannot say how many reports are still to come.
_FEWEST_TO_GO_BY = 100
# Lists up to this long share their draws until all are used, since drawing costs more than offering.
_SHORT_LIST = 64


class PopulationPrincipal(BatchPrincipal):
    """Makes each person the offer with the best expected value net of payment, and learns as it goes.

    Args:
        arms: The number of options.
        horizon: How many people are expected. It carries on after them.
        max_payment: The most that may be offered on one option.
        features: The columns that describe people: numbers, text or dates, with blanks.
        dim: In place of `features`, the number of features in an array of menus. One that is the same on all
            of a person's options is taken as a feature of the person.
        values: What each option is worth to you: a number, or the name of a column. Without them, they are
            learned from the rewards.
        step: Payments are multiples of this, such as 0.01.
        amounts: The only payments that exist, such as [5, 10, 20].
        budget: Paid and promised money never exceeds it, and spending is paced over the horizon.
        overspend_risk: Above 0, more is promised than the budget holds, with this chance of exceeding it.
        payable: The options that may carry a payment. By default, all.
        least_probability: The chance that each amount keeps, so that other policies can be evaluated. By default
            0.005 with `amounts`, 0.001 for each quarter of the range without, and 0 for a short horizon.
        noise: The scale of the rewards' noise. By default it is estimated.
        start: A `Fit` of past choices, or its file, to start from.
        dates: "day-first" or "month-first", for tables that leave it open.
    """

    model_version = 2
    remembers_plans = False
    #: What the first offer is called in notes.
    first_number = 0

    def __init__(
        self,
        arms: int,
        horizon: int,
        max_payment: float,
        *,
        features: Sequence[str] | None = None,
        dim: int | None = None,
        values: Values | None = None,
        step: float | None = None,
        amounts: ArrayLike | None = None,
        budget: float | None = None,
        overspend_risk: float = 0.0,
        payable: ArrayLike | None = None,
        least_probability: float | None = None,
        noise: float | None = None,
        start: Fit | str | None = None,
        dates: str | None = None,
        seed: int | None = None,
    ) -> None:
        past = None if start is None else load_fit(start)
        features = (
            past.features if past and features is None and dim in (None, len(past.features)) else features
        )
        super().__init__(arms, horizon, max_payment, dim, values, budget, seed, features)
        self.reader = self.reader._replace(dates=dates)
        self.step = None if step is None else number("step", positive("step", step), high=self.max_payment)
        self.amounts = None if amounts is None else checked_amounts(amounts, self.max_payment, self.step)
        self.overspend_risk = number("overspend_risk", overspend_risk, 0, MOST_RISK)
        self._anticipated: Knowledge | None = None
        self._may_pay = self.payable_mask(payable)
        most = self.max_payment if self.amounts is None else float(self.amounts[-1])
        self._limits = (self.step or 1e-6 * most) if self.amounts is None else float(self.amounts[1]), most
        noise = None if noise is None else number("noise", noise, low=0)
        learned = LearnedValues.none(self.arms, self.dim, most, noise) if self.reader.values is None else None
        ceiling = (
            self._ceiling(float(np.ptp(self.values)))
            if self.values is not None and np.ptp(self.values)
            else most
        )
        if least_probability is not None:
            least_probability = number("least_probability", least_probability, 0, MOST_IN_ALL / 2)
        self._floor = Floor.of(self.amounts, ceiling, self.horizon, least_probability)
        cost = past.cost if past else -1
        self._know(Knowledge.none(self.arms, self.dim, ceiling, cost, learned))
        if past:
            past.check_fits(self.arms, self.reader.features, self.dim)
            # Its batches come before all of this principal's.
            earlier = past.choices._replace(batches=past.choices.batches - past.choices.batches.max() - 1)
            self._know(self._knowledge.after(earlier._replace(numbers=-1 - earlier.numbers)))

    @property
    def ceiling(self) -> float:
        """The largest payment that the model covers. None can be worth more than the options' values differ."""
        return self._knowledge.ceiling

    def learn(self, outcomes: Outcomes) -> None:
        batches = outcomes.batches // _OFFERS_TO_A_MOMENT
        choices = Choices.of(outcomes.people, outcomes.payments, outcomes.choices, batches, outcomes.rounds)
        # Outcomes wait here, so that one at a time costs no more than a batch.
        self._unread.append((choices, outcomes.rewards))
        self._unread_count += len(batches)
        if self._unread_count > _REFIT_GROWTH * self._kept_people:
            self._know(self._read())

    def anticipate(self, waiting: Outcomes | None, silent: int | None = None) -> None:
        if waiting is None and self._anticipated is None:
            return
        self._anticipated = None if waiting is None else self._with_reports(waiting, silent)
        self._forget_plans()

    def plan(self, people: People, standing: Standing) -> Plan:
        knowledge = self._anticipated or self._knowledge
        people = knowledge.prepared(people)[0]
        if people.values is not None:
            knowledge = self._covering(knowledge, range_of(people))
        belief, draws = self._belief_and_draws(
            knowledge, standing.made, 1 if standing.is_stream else people.size
        )
        rounds = standing.made + np.arange(people.size)
        top_levels = self._top_levels(belief, people, standing.limits)

        def prospects(rows: slice) -> Prospects:
            tops = top_levels[rows]
            tops = tops if standing.controls is None else tops * ~standing.controls[rows, None]
            return belief.prospects(people.take(rows), draws, rounds[rows] % exploration.DRAWS, tops)

        if standing.budget is None:
            self._pace = Pace(standing.contact_cost)
        elif (standing.outlook and not standing.is_stream) or standing.made + people.size > self._pace.due:
            sample = self._pacing_sample(knowledge, belief, draws, people, prospects)
            self._pace = Pace.of(sample, belief.levels, people.size, standing, self.horizon)
        pace, floor = self._pace, self._floor.within(standing, self.horizon, people.size)
        tickets = (
            floor.tickets(uniforms(self._seed, standing.made, people.size))
            if floor.chance
            else np.full(people.size, -1)
        )
        drawing = Drawing(belief, draws, pace, floor, people, top_levels, rounds, tickets)
        if standing.is_logged:
            lottery, motives = drawing.examined(self._top_levels(belief, people, None))
            plan = Plan.of(lottery)._replace(motives=motives)
        else:
            plan = Plan(drawing.payments(), drawing.lottery)
        return plan._replace(is_rationing=pace.is_rationing, is_held_by_reserves=pace.is_held_by_reserves)

    def estimates(self, level: float = 0.9, payments: ArrayLike | None = None) -> Estimates:
        """Take-up at `payments`, the best offer, and the features' money values, with intervals. All are for now."""
        knowledge, level = self._read(), number("level", level, 0.01, 0.999)
        most = self.max_payment if self.values is None or self.amounts is not None else knowledge.ceiling
        asked = curve_payments(knowledge.ceiling) if payments is None else floats("payments", payments)
        if asked.min() < 0 or asked.max() > most:
            raise IncentivaError(f"payments must lie between 0 and {most:g}, the most that could pay off")
        belief, evidence = self._belief(knowledge, 1.0), knowledge.evidence
        people = (
            evidence.recent.sample(SAMPLE_CELLS // self.arms) if knowledge.tallies.people else self._anybody()
        )
        tops = self._may_pay * (len(belief.levels) - 1)
        estimates = estimate(belief, people, knowledge.tallies, tops, level, asked, evidence.cost)
        names = self.reader.features or [f"feature {place}" for place in range(self.dim)]
        notes = remarks(
            knowledge,
            names,
            lambda n: f"offer {n + self.first_number}" if n >= 0 else "the fit to start from",
        )
        if waiting := self._waiting.heard:
            notes.append(f"{waiting:,} outcomes are left out until the rest of their batches are observed")
        if asked.max() > knowledge.ceiling:
            notes.append(
                f"no payment above {knowledge.ceiling:g} could pay off, so take-up beyond it is not modelled"
            )
        return dataclasses.replace(estimates, notes=(*estimates.notes, *notes))

    def belief(self) -> tuple[Knowledge, Belief]:
        """The posterior itself, for people whom the knowledge has `prepared`."""
        knowledge = self._read()
        return knowledge, self._belief(knowledge, 1.0)

    def last_fit(self) -> tuple[Knowledge, Belief]:
        """As `belief`, without the few outcomes since the model was last fitted, and so at once."""
        return self._knowledge, self._belief(self._knowledge, 1.0)

    def state(self) -> State:
        return packed((self._knowledge, self._unread, self._anticipated))

    def state_for_plans(self) -> State:
        """A state from which it would plan alike, but could not learn. It is small, since it keeps few of the rows."""
        knowledge = self._anticipated or self._knowledge
        evidence, recent = knowledge.evidence, knowledge.evidence.recent
        # People who are worth more than those so far may need the model fitted again.
        if recent.people.values is None and len(recent.counts) > exploration.DRAWS:
            few = recent.take(recent.sampled_rows(exploration.DRAWS))
            counts = (
                few.counts / few.counts.sum(axis=1, keepdims=True) * recent.counts.sum() / len(few.counts)
            )
            few = few._replace(people=few.people.compacted(), counts=counts)
            knowledge = knowledge._replace(evidence=evidence._replace(recent=few, folded=None))
        return packed((knowledge, (), None))

    def restore(self, state: State) -> None:
        knowledge, unread, self._anticipated = unpacked(state, RECORDS)
        self._know(knowledge, unread)

    def _affordable(self, people: People, standing: Standing) -> Funded:
        if self.budget is None or not self.overspend_risk:
            return super()._affordable(people, standing)
        if not Forecast.is_possible(self._knowledge):
            return super()._affordable(people, before_any_forecast(standing))
        promised = people.take(slice(0)), np.zeros((0, self.arms))
        if self._open:
            promised = sampled(self.open_offers, FORECAST_SAMPLE, only_open=True)[:2]
        forecast = Forecast(self.last_fit(), self.overspend_risk, standing, *promised)
        plan = forecast.planned(lambda each: self.plan(people, each), people, standing)
        is_beyond = forecast.beyond(people, plan.payments * people.available)
        return Funded.of(plan, people.available, np.where(is_beyond, 0, np.inf))

    def _with_reports(self, waiting: Outcomes, silent: int | None) -> Knowledge | None:
        known, batches = self._read(), waiting.batches // _OFFERS_TO_A_MOMENT
        rows = Choices.of(waiting.people, waiting.payments, waiting.choices.clip(0), batches, waiting.rounds)
        rows.counts[waiting.choices == SILENT] = 0
        expected = None
        if known.tallies.people >= _FEWEST_TO_GO_BY:
            expected = self._belief(known, _PERSISTENCE).take_up(
                known.prepared(rows.people)[0], rows.payments
            )[0]
        if silent is None:
            values = self.reader.values if rows.people.values is None else rows.people.values.mean(axis=0)
            silent = silent_option(rows.counts.sum(axis=0), expected, values)
        rows, is_used = reweighted(rows, expected, silent)
        return (
            known.after(rows.take(is_used), waiting.rewards[is_used], self._limits) if is_used.any() else None
        )

    def _know(self, knowledge: Knowledge, unread: Sequence[tuple[Choices, Floats]] = ()) -> None:
        self._knowledge, self._kept_people = knowledge, knowledge.evidence.recent.sizes.sum()
        self._unread, self._unread_count = list(unread), sum(len(rewards) for _, rewards in unread)
        self._forget_plans()

    def _forget_plans(self) -> None:
        self._pace, self._wider = Pace(), dict[float, Knowledge]()
        self._drawn: tuple[object, Belief, Draws] | None = None

    def _read(self) -> Knowledge:
        """With the waiting outcomes. It changes nothing, so looking at estimates changes no later offer."""
        if not self._unread:
            return self._knowledge
        parts, rewards = zip(*self._unread)
        return self._knowledge.after(Choices.joined(parts), np.concatenate(rewards), self._limits)

    def _covering(self, knowledge: Knowledge, reach: float) -> Knowledge:
        """What is known, with a ceiling that suits a list whose values differ by up to `reach`."""
        if knowledge.evidence.recent.people.size and reach < CEILING_SLACK * knowledge.ceiling:
            return knowledge
        # Whole doublings, so that people who come one at a time need few such models.
        ceiling = self._ceiling(2.0 ** math.ceil(math.log2(max(reach, self._limits[0]))))
        if ceiling == knowledge.ceiling:
            return knowledge
        if ceiling not in self._wider:
            self._wider[ceiling] = knowledge._replace(evidence=knowledge.evidence.widened(ceiling))
        return self._wider[ceiling]

    def _ceiling(self, reach: float) -> float:
        ceiling = float(np.clip(reach, *self._limits))
        return ceiling if self.amounts is None else float(self.amounts[self.amounts <= ceiling][-1])

    def _belief(self, knowledge: Knowledge, persistence: float) -> Belief:
        evidence, values = knowledge.evidence, knowledge.values or self.reader.values
        levels = payment_levels(knowledge.ceiling, self.step) if self.amounts is None else self.amounts
        assert values is not None
        utility = Present(evidence.model, persistence)
        return Belief(
            utility, evidence.posterior, values, levels[levels <= knowledge.ceiling], self.amounts is not None
        )

    def _belief_and_draws(self, knowledge: Knowledge, made: int, size: int) -> tuple[Belief, Draws]:
        """Draws follow from the seed and the count of offers, so there is no random state to store."""
        first, size = (
            (made // exploration.DRAWS * exploration.DRAWS, 1) if size <= _SHORT_LIST else (made, size)
        )
        key = first, size, knowledge.ceiling
        if self._drawn is None or self._drawn[0] != key:
            belief, learned = self._belief(knowledge, _PERSISTENCE), knowledge.tallies.people
            rng = np.random.default_rng([self._seed, first, learned])
            later = max(self.horizon - first - size, first - self.horizon, 0)
            drawn = exploration.draws(belief, knowledge, rng, size, later)
            self._drawn = key, belief, Draws(*map(np.concatenate, zip(drawn, belief.centre())))
        return self._drawn[1:]

    def _top_levels(self, belief: Belief, people: People, limits: Floats | None) -> Ints:
        tops = (
            len(belief.levels) - 1
            if limits is None
            else np.searchsorted(belief.levels, limits + 1e-9 * belief.levels[1], "right")[:, None] - 1
        )
        return self._may_pay * people.available * tops

    def _pacing_sample(
        self,
        knowledge: Knowledge,
        belief: Belief,
        draws: Draws,
        people: People,
        prospects: Callable[[slice], Prospects],
    ) -> Prospects:
        if people.size >= PACING_SAMPLE / 8:
            return prospects(
                slice(None, None, people.size // PACING_SAMPLE | 1)
            )  # An odd stride meets every draw.
        known = People.gathered([people, knowledge.evidence.recent.sample(exploration.DRAWS)])
        known = known.take(np.arange(exploration.DRAWS) % known.size)
        return belief.prospects(
            known, draws, np.arange(exploration.DRAWS), self._top_levels(belief, known, None)
        )

    def _anybody(self) -> People:
        return People.of(1, self.arms, [Column(np.full(1, np.nan))] * self.dim)
