"""Whether a campaign has made money, and what to do next."""

import functools
from typing import TypedDict

import numpy as np

from incentiva.campaigns import effects
from incentiva.campaigns.effects import Basis, Effects, spend_on
from incentiva.campaigns.money import rough
from incentiva.campaigns.past_models import model_after
from incentiva.campaigns.results import Results, results_of
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import OPEN, UNKNOWN, Ledger
from incentiva.choice.estimates import Interval
from incentiva.evaluation.experiment import FEWEST_PEOPLE
from incentiva.principals.population.learner import PopulationPrincipal

# Past this, "so many times the people" is no advice.
_MOST_TIMES = 20
_FIGURES = (
    "extra_profit",
    "extra_actions",
    "lift",
    "return_on_spend",
    "cost_per_extra_action",
    "paid_anyway",
)


class Range(TypedDict):
    estimate: float
    low: float
    high: float


class Summary(TypedDict):
    """Ranges are at 90%, however often you look. A figure is None while it cannot be told."""

    answer: str
    next_step: str
    #: After all payments and contact costs.
    extra_profit: Range | None
    extra_actions: Range | None
    #: Extra actions for each offer, controls aside.
    lift: Range | None
    #: Extra profit for each unit spent.
    return_on_spend: Range | None
    cost_per_extra_action: Range | None
    paid_anyway: Range | None
    #: For each figure that is given.
    basis: dict[str, Basis]
    #: The options that count as an action.
    actions: list[str]
    #: What the figures rest on: the offers with a known outcome in complete batches, and what they cost.
    offers: int
    people: int
    controls: int
    spend: float
    #: When the first and the last of them were made.
    since: str | None
    until: str | None
    notes: list[str]


class Findings:
    """One moment of a ledger. Each part is worked out once, and only if it is asked for."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    @functools.cached_property
    def results(self) -> Results:
        return results_of(self.ledger)

    @functools.cached_property
    def counted(self) -> Results:
        return self.results.take(self.results.rows["counts"])

    @functools.cached_property
    def actions(self) -> list[int]:
        return effects.actions_of(self.ledger, self.results)

    @functools.cached_property
    def model(self) -> PopulationPrincipal:
        return model_after(self.ledger, self.ledger.totals["settled"]).principal

    @functools.cached_property
    def measured(self) -> Effects | None:
        return effects.measured(self.ledger, self.counted, self.actions)

    @functools.cached_property
    def modelled(self) -> Effects:
        return effects.modelled(self.ledger, self.counted, self.actions, self.model)

    @functools.cached_property
    def summary(self) -> Summary:
        found = self.measured or (
            self.modelled if len(self.counted.rows) else Effects("modelled", self.counted)
        )
        rows, spend, extra, profit = found.counted.rows, spend_on(found.counted), found.actions, found.profit
        anyway, basis = found.paid_anyway, dict.fromkeys(_FIGURES, found.basis)
        if extra and not anyway:
            anyway = effects.modelled(self.ledger, found.counted, self.actions, self.model).paid_anyway
            basis["paid_anyway"] = "modelled"
        cost = None
        if extra and extra.low > 0:
            cost = Interval(spend / extra.estimate, spend / extra.high, spend / extra.low)
        summary = Summary(
            answer=self._answer(found),
            next_step=self._next_step(found),
            extra_profit=_range(profit),
            extra_actions=_range(extra),
            lift=_range(extra, len(rows) - int(rows["control"].sum())),
            return_on_spend=_range(profit, spend),
            cost_per_extra_action=_range(cost),
            paid_anyway=_range(anyway),
            basis={},
            actions=[self.ledger.settings.options[option] for option in self.actions],
            offers=len(rows),
            people=rows["who"].n_unique(),
            controls=rows["who"].filter(rows["control"]).n_unique(),
            spend=round(spend, 6),
            since=self._time(rows["batch"][0]) if len(rows) else None,
            until=self._time(rows["batch"][-1]) if len(rows) else None,
            notes=self._notes(found),
        )
        summary["basis"] = {name: kind for name, kind in basis.items() if summary.get(name)}
        return summary

    def _time(self, batch: int) -> str | None:
        row = self.ledger.row(schema.batches, schema.batches.c.id == batch)
        return row.time if row else None

    def _answer(self, found: Effects) -> str:
        if not found.profit:
            return "It cannot be told yet whether the offers have made money."
        if not spend_on(found.counted):
            return "Nothing has been spent on the offers that are complete."
        money = functools.partial(rough, currency=self.ledger.settings.currency)
        estimate, low, high = map(float, found.profit)
        hedge = "By the model, the" if found.basis == "modelled" else "The"
        if low > 0:
            return f"{hedge} offers have made money: about {money(estimate)} more than no offers would have."
        if high < 0:
            return f"{hedge} offers have lost money: about {money(-estimate)}, against making no offers."
        return f"It is not clear yet whether the offers pay: they may have lost {money(-low)}, or made {money(high)}."

    def _next_step(self, found: Effects) -> str:
        ledger, profit, is_over = self.ledger, found.profit, self.ledger.state == "ended"
        if not ledger.totals["offers"]:
            return "Make the first offers."
        if not len(self.counted.rows):
            return self._toward_a_complete_batch()
        if not self.counted.rows["choice"].is_in(self.actions).any():
            return "Nobody has acted: check that the offers are sent and that their outcomes are recorded."
        unmeasured = not ledger.settings.control_share
        with_controls = "start a campaign with a `control_share`, such as 0.1, so that the effect is measured"
        if profit and profit.high < 0:
            if is_over:
                return "Do not repeat these offers as they were."
            return "Pause the campaign, or make smaller or fewer offers, before more is spent."
        if profit and profit.low > 0:
            step = "Run such a campaign again" if is_over else "Keep the campaign running"
            if ledger.state == "paused":
                step = "Resume the campaign"
            if unmeasured:
                return f"{step}, and next time {with_controls}."
            latest = ledger.row(schema.batches, schema.batches.c.id == ledger.totals["batches"])
            is_short = latest is not None and latest.unfunded
            return (
                step
                + ", and consider a larger budget: this one is holding offers down" * bool(is_short)
                + "."
            )
        if unmeasured and (found.notes or is_over):
            return f"Before spending more, {with_controls}."
        wait = (
            "Try it on more people before repeating it"
            if is_over
            else "Keep going at this budget, and look again"
        )
        if profit and profit.estimate:
            reach = (profit.high - profit.low) / 2
            if (times := int(np.ceil((reach / profit.estimate) ** 2))) <= _MOST_TIMES:
                multiple = "twice" if times <= 2 else f"{times} times"
                return f"{wait}: if the estimate holds, about {multiple} as many people would settle it."
            if reach > _MOST_TIMES * spend_on(found.counted) > 0:
                return (
                    "Too little is spent for any effect to show: spend more, or make offers to fewer people."
                )
        return f"{wait}."

    def _toward_a_complete_batch(self) -> str:
        choices = self.results.rows["choice"]
        if (choices == OPEN).any():
            return "Record the outcomes and close the batches, since only complete batches count."
        if (choices == UNKNOWN).any():
            return "Too many outcomes are unknown: close the batches again, and say what the silent people chose."
        return "Make more offers: these are too few to count."

    def _notes(self, found: Effects) -> list[str]:
        notes = [*found.notes, *effects.notes_on_erasure(found.counted)]
        share = self.ledger.settings.control_share
        if left_out := self.ledger.totals["offers"] - len(self.counted.rows):
            notes.append(
                f"{left_out:,} offers are left out, because their outcomes or their batches are not complete."
                if (self.results.rows["choice"] < 0).any()
                else f"{left_out:,} offers are left out until there are enough of them to pool."
            )
        if found.basis == "modelled" and len(self.counted.rows):
            notes.append(
                f"Nothing is measured yet: that takes {FEWEST_PEOPLE} controls and as many other people."
                if share
                else "This campaign has no control group, so nothing is measured directly."
            )
        if found.profit and found.basis == "modelled":
            notes.append("The model assumes that people responded to money throughout as they do now.")
        if found.profit:
            notes.append("What people do after their last offer, or outside the campaign, is not counted.")
        return notes


def _range(interval: Interval | None, each: float = 1.0) -> Range | None:
    if interval is None or not each:
        return None
    estimate, low, high = (float(figure / each) for figure in interval)
    return Range(estimate=estimate, low=low, high=high)
