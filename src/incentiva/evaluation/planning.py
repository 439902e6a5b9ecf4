"""Before launch: what each budget should earn, and whether the campaign would be able to show it."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import polars as pl

from incentiva.choice.estimates import Interval
from incentiva.evaluation.budgets import Expected, Returns, expected
from incentiva.evaluation.power import Trial
from incentiva.evaluation.premises import Premises

# The table's budgets, as shares of the most worth spending.
_BUDGET_SHARES = 0.1, 0.25, 0.5, 0.75, 1.0
# More than half would only make the offered group the small one.
_CONTROL_SHARES = 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5
# For when no share is enough: it still bounds the effect, and gives up little.
_USUAL_CONTROL_SHARE = 0.1
# Fewer might show a large effect, but would leave the profit very uncertain.
_LEAST_ADVISED_SHARE = 0.05


class Terms(NamedTuple):
    """None leaves the choice to the plan."""

    offers_each: int
    budget: float | None
    budgets: Sequence[float] | None
    contact_cost: float
    control_share: float | None
    correlation: float
    power: float
    level: float


@dataclass(frozen=True)
class Figure:
    """`low` and `high` are None in a plan from stated take-up."""

    estimate: float
    low: float | None
    high: float | None

    def __str__(self) -> str:
        size = max(abs(self.estimate), abs(self.low or 0), abs(self.high or 0))
        places = int(1e-6 < size < 10)
        estimate, low, high = (f"{each or 0:z,.{places}f}" for each in asdict(self).values())
        return estimate if self.low is None else f"{estimate} ({low} to {high})"


@dataclass(frozen=True)
class Prospect:
    """A whole campaign at one budget and one control share. Extra figures are against offering nothing.

    Attributes:
        budget: None for no limit.
        offered_share: The share of those outside the control group who are offered anything.
        lift: The rise in take-up among all who are outside the control group.
        power: The chance that the campaign's summary shows extra actions at the end.
        people_needed: For the power that was asked for, with as much to spend on each. None if no number is enough.
        profit_given_up: What the campaign would earn more without controls, on the same budget.
    """

    budget: float | None
    control_share: float
    spend: Figure
    extra_profit: Figure
    extra_actions: Figure
    offered_share: float
    lift: float
    power: float
    people_needed: int | None
    profit_given_up: float

    def cells(self) -> dict[str, float | None]:
        cells: dict[str, float | None] = {}
        for name, value in asdict(self).items():
            parts = value if isinstance(value, dict) else {"estimate": value}
            cells |= {f"{name}_{part}".removesuffix("_estimate"): each for part, each in parts.items()}
        return cells


@dataclass(frozen=True)
class LaunchPlan:
    """
    Attributes:
        answer: The plan in a few sentences, after any warning about the fit.
        chosen: The campaign at your budget and control share, or at the recommended ones.
        most_worth_spending: Beyond this, more money earns less than it costs.
        by_budget: The same at other budgets.
        by_control_share: The same at other control shares.
        baseline: Take-up with no offer.
        least_lift: The least rise in take-up that these people and controls would show.
        flat_offer: The best offer, if everyone must get the same and there is no budget.
        personal_gain: What personal offers earn over `flat_offer`, without a budget.
    """

    answer: list[str]
    people: int
    offers_each: int
    chosen: Prospect
    most_worth_spending: float
    by_budget: list[Prospect]
    by_control_share: list[Prospect]
    baseline: float
    least_lift: float | None
    flat_offer: dict[str, float]
    personal_gain: Figure
    level: float
    power: float
    assumptions: list[str]
    notes: list[str]

    def __str__(self) -> str:
        return "\n".join(
            [*self.answer, *self.notes, "It assumes:", *(f"- {each}" for each in self.assumptions)]
        )

    def to_dict(self) -> dict[str, object]:
        """As `incentiva plan --json` prints it."""
        return asdict(self)

    @property
    def table(self) -> pl.DataFrame:
        """A row for each of `by_budget` and `by_control_share`. The column `varies` says which."""
        parts = {"budget": self.by_budget, "control_share": self.by_control_share}
        rows = [{"varies": name, **each.cells()} for name, part in parts.items() for each in part]
        types = dict.fromkeys(rows[0], pl.Float64) | {"varies": pl.String, "people_needed": pl.Int64}
        return pl.DataFrame(rows, types)


class _Planner(NamedTuple):
    premises: Premises
    terms: Terms
    expected: Expected

    def offers(self, control_share: float) -> float:
        """How many are made outside the control group."""
        return self.premises.people * self.terms.offers_each * (1 - control_share)

    def returns(self, budget: float | None, control_share: float) -> Returns:
        return self.expected.within(math.inf if budget is None else budget / self.offers(control_share))

    def trial(self, lift: float, control_share: float) -> Trial:
        terms, baseline = self.terms, self.expected.baseline
        return Trial(baseline, lift, control_share, terms.offers_each, terms.correlation, terms.level)

    def total(self, each: Interval, control_share: float) -> Figure:
        estimate, low, high = (float(bound) * self.offers(control_share) for bound in each)
        return Figure(estimate, low, high) if self.premises.has_intervals else Figure(estimate, None, None)

    def prospect(self, budget: float | None, control_share: float) -> Prospect:
        returns = self.returns(budget, control_share)
        trial = self.trial(float(returns.actions.estimate), control_share)
        profit = self.total(returns.profit, control_share)
        return Prospect(
            budget=budget,
            control_share=control_share,
            spend=self.total(returns.spend, control_share),
            extra_profit=profit,
            extra_actions=self.total(returns.actions, control_share),
            offered_share=float(returns.paid_share.estimate),
            lift=trial.effect,
            power=trial.power(self.premises.people),
            people_needed=trial.people_needed(self.terms.power),
            profit_given_up=self.total(self.returns(budget, 0).profit, 0).estimate - profit.estimate,
        )


def make_plan(premises: Premises, terms: Terms) -> LaunchPlan:
    out_of = premises.people if premises.is_listed else math.inf
    found = expected(
        premises.belief, premises.sample, premises.payable, terms.contact_cost, terms.level, out_of
    )
    planner, share = _Planner(premises, terms, found), terms.control_share
    shares = sorted({*_CONTROL_SHARES, *([] if share is None else [share])})
    by_share = [planner.prospect(terms.budget, each) for each in shares]
    if share is None:
        enough = (each.control_share for each in by_share if each.power >= terms.power)
        share = next((each for each in enough if each >= _LEAST_ADVISED_SHARE), _USUAL_CONTROL_SHARE)
    chosen, most = by_share[shares.index(share)], planner.total(found.best.spend, share).estimate
    budgets = terms.budgets or [_round(each * most, up=each == 1) for each in _BUDGET_SHARES if most]
    budgets = sorted({*budgets, *([] if terms.budget is None else [terms.budget])})
    flat = {option: float(each) for option, each in zip(premises.options, found.flat_offer) if each}
    gain = planner.total(found.personal_gain, share)
    least_lift = planner.trial(0, share).least_effect(premises.people, terms.power)
    return LaunchPlan(
        answer=[
            *(f"Warning: {each}" for each in premises.warnings),
            *_on_profit(planner, chosen, most, flat, gain),
            *_on_proof(planner, chosen, by_share),
        ],
        people=premises.people,
        offers_each=terms.offers_each,
        chosen=chosen,
        most_worth_spending=most,
        by_budget=[planner.prospect(budget, share) for budget in budgets],
        by_control_share=by_share,
        baseline=found.baseline,
        least_lift=least_lift,
        flat_offer=flat,
        personal_gain=gain,
        level=terms.level,
        power=terms.power,
        assumptions=[*premises.assumptions, *_assumptions(premises, terms)],
        notes=premises.notes,
    )


def _round(budget: float, *, up: bool) -> float:
    """To two digits."""
    places = 1 - math.floor(math.log10(budget))
    return float(round(math.ceil(budget * 10**places) / 10**places if up else budget, places))


def amount(money: float) -> str:
    return str(Figure(money, None, None))


def _on_profit(
    planner: _Planner, chosen: Prospect, most: float, flat: dict[str, float], gain: Figure
) -> list[str]:
    if not most:
        return ["No offer is expected to earn more than it costs, so the best budget is 0."]
    said = [
        f"Expect {chosen.extra_profit} of extra profit and {chosen.extra_actions} extra actions, "
        f"for a spend of {amount(chosen.spend.estimate)}."
    ]
    if chosen.extra_profit.low is not None and chosen.extra_profit.low <= 0:
        said.append("The range includes a loss: the fit cannot tell that these offers pay.")
    if chosen.budget is None:
        said.append("That is the most worth spending on these amounts.")
    elif chosen.budget >= most:
        said.append("The rest of the budget is not worth spending on these amounts.")
    else:
        profit = planner.total(planner.expected.best.profit, chosen.control_share)
        said.append(f"The most worth spending is {amount(most)}, for an extra profit of {profit}.")
    if not planner.premises.has_intervals:
        return [*said, *(f"Without a budget, the best offer is {each:g}." for each in flat.values())]
    offer = ", ".join(f"{each:g} on {option}" for option, each in flat.items()) or "nothing"
    if gain.low or gain.high:
        return [
            *said,
            f"Without a budget, personal offers earn {gain} more than offering everyone {offer}, the best flat offer.",
        ]
    return [*said, f"Without a budget, the best offer is the same for all: {offer}."]


def _on_proof(planner: _Planner, chosen: Prospect, by_share: list[Prospect]) -> list[str]:
    if chosen.lift <= 0:
        return []
    wanted, baseline, share = planner.terms.power, planner.expected.baseline, chosen.control_share
    said = [
        f"With {100 * share:g}% of the {planner.premises.people:,} people as controls, who get no offer, the chance "
        f"of showing that offers raise take-up (from {baseline:.1%} to {baseline + chosen.lift:.1%}) is "
        f"{chance(chosen.power)}.",
        f"The controls give up {amount(chosen.profit_given_up)} of profit."
        if chosen.profit_given_up > 1e-9 * abs(chosen.extra_profit.estimate)
        else "The controls give up no profit, since the budget cannot reach everyone anyway.",
    ]
    if not share:
        said = ["Without controls, who get no offer, the campaign cannot measure its effect."]
    if chosen.power < wanted:
        enough = next((each.control_share for each in by_share if each.power >= wanted), None)
        ways = (
            [f"{chosen.people_needed:,} people, with as much to spend on each"]
            if chosen.people_needed
            else []
        )
        ways += [f"{100 * enough:g}% as controls"] if enough else []
        if ways:
            said.append(f"A chance of {wanted:.0%} takes {', or '.join(ways)}.")
        if not enough:
            said.append("No control share is enough for these people.")
    elif planner.premises.has_intervals:
        low = float(planner.returns(chosen.budget, share).actions.low)
        power = planner.trial(low, share).power(planner.premises.people)
        said.append(f"If the effect is at the low end of its range, that chance is {chance(power)}.")
    return said


def chance(power: float) -> str:
    """Never "0%" or "100%", which no test can promise."""
    return f"{power:.0%}" if 0.01 <= power <= 0.99 else "over 99%" if power > 0.5 else "under 1%"


def _assumptions(premises: Premises, terms: Terms) -> list[str]:
    offers = "one offer" if terms.offers_each == 1 else f"{terms.offers_each:,} offers"
    cost = (
        f"Sending one costs {terms.contact_cost:g}." if terms.contact_cost else "Sending one costs nothing."
    )
    repeats = (
        f"A later offer works as well as the first. One person's outcomes have a correlation of {terms.correlation:g}, "
        f"so {offers} show as much as {terms.offers_each / (1 + (terms.offers_each - 1) * terms.correlation):.1f} "
        "different people would."
    )
    return [
        f"{premises.people:,} people can get {offers} each. {cost}",
        *[repeats] * (terms.offers_each > 1),
        "Extra actions are new, and not later ones brought forward.",
        "The whole budget can be spent. A hard budget holds money back for open offers, and may spend less.",
        f"The test is the campaign's own, at {100 * terms.level:g}%, which holds however often you look. It shows "
        "extra actions: showing a profit takes more people.",
    ]
