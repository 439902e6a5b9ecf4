"""Plans and explanations against simulated truth: how often their 90% intervals hold, and whether power is true."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from harness import best_time, heading, report
from scipy.special import expit

import incentiva as inc
from incentiva.evaluation.budgets import expected
from incentiva.evaluation.experiment import over_lasting_controls
from incentiva.evaluation.sequences import reach_in_errors
from incentiva.principals.population.pacing import Pace

VALUE, AMOUNTS, WEEKS = 30, [0, 3, 6, 9, 12], 4
OPTIONS, FEATURES, BUY = ["no", "buy"], ["habit", "segment", "noise"], np.array([False, True])


class World(NamedTuple):
    slope: Callable[[np.ndarray, np.ndarray], np.ndarray]
    #: What the log-odds of buying gain each week.
    drift: float = 0.0

    def chance(self, people: pl.DataFrame, payments, week) -> np.ndarray:
        habit, is_keen = people["habit"].to_numpy(), (people["segment"] == "keen").to_numpy()
        return expit(-1.6 + 0.6 * habit + self.drift * week + self.slope(habit, is_keen) * payments)

    def returns(self, people: pl.DataFrame, payments, week: int) -> dict[str, float]:
        paid, unpaid = self.chance(people, payments, week), self.chance(people, 0, week)
        spend, actions = np.mean(paid * payments), np.mean(paid - unpaid)
        return {"spend": spend, "profit": VALUE * actions - spend, "actions": actions}


def unequal(habit: np.ndarray, is_keen: np.ndarray) -> np.ndarray:
    return 0.02 + 0.16 * is_keen - 0.03 * habit


WORLDS = {
    "all respond alike": World(lambda habit, is_keen: 0.1),
    "unequal responses": World(unequal),
    "unequal responses, and drift": World(unequal, 0.2),
    "useless coupons": World(lambda habit, is_keen: 0.0),
}


def crowd(rng: np.random.Generator, size: int) -> pl.DataFrame:
    columns = {"habit": rng.normal(size=size), "segment": rng.choice(["keen", "cool"], size)}
    return pl.DataFrame({"person": np.arange(size), **columns, "noise": rng.normal(size=size)})


def holds(low: float, high: float, truth: float) -> bool:
    return bool(low - 1e-9 <= truth <= high + 1e-9)


def past_fit(world: World, rng: np.random.Generator) -> inc.Fit:
    past = crowd(rng, 4_000)
    payments, week = rng.choice(AMOUNTS, len(past)), np.arange(len(past)) * WEEKS // len(past)
    choices = np.where(rng.random(len(past)) < world.chance(past, payments, week), "buy", "no")
    table = past.drop("person").with_columns(payment=payments, choice=choices, week=week)
    return inc.fit(table, options=OPTIONS, features=FEATURES, period="week")


def budgets(runs: int, cases: list[tuple[str, list[int] | None]]) -> None:
    """The truth is the worth of the very offers that are recommended, to new people in the fit's last week."""
    for name, amounts in cases:
        world, terms = WORLDS[name], "the amounts tried" if amounts else "any amount"
        heading(f"Budgets from a fit of 4,000, {name}, {terms}: % of {runs} intervals that hold")
        hits, errors = defaultdict(list), []
        for run in range(runs):
            rng = np.random.default_rng([1, run])
            fit, new = past_fit(world, rng), crowd(rng, 10_000)
            belief = fit.belief([0, VALUE], amounts)
            found = expected(belief, fit.prepared(fit.sample(4_000)), BUY)
            people = fit.prepared(fit.read_menus(fit.open_list(new, (), {})).people)
            tops = (len(belief.levels) - 1) * (BUY & people.available)
            prospects = belief.prospects(people, belief.centre(), np.zeros(len(new), np.int64), tops)
            spends, truths = found.curve.spend.estimate, {}
            for budget, share in (("a quarter of the best spend", 0.25), ("the best spend", 1.0)):
                point = np.abs(spends - share * found.best.spend.estimate).argmin()
                pace = Pace(weights=(min(found.money_weights[point], 1e9),) * 2)
                payments = pace.offers(prospects, belief.levels, np.arange(len(new)))[:, 1]
                truths = world.returns(new, payments, WEEKS - 1)
                for figure, truth in truths.items():
                    _, low, high = getattr(found.curve, figure)
                    hits[f"{figure}, at {budget}"].append(holds(low[point], high[point], truth))
            flat = world.returns(new, found.flat_offer[1], WEEKS - 1)["profit"]
            hits["profit of the best flat offer"].append(holds(*found.flat.profit[1:], flat))
            hits["gain of personal offers"].append(holds(*found.personal_gain[1:], truths["profit"] - flat))
            if world.drift:
                later = world.returns(new, payments, WEEKS + 1)["profit"]
                hits["profit, after two more weeks of drift"].append(holds(*found.best.profit[1:], later))
            errors.append((found.best.profit.estimate - truths["profit"], truths["profit"]))
        for figure, each in hits.items():
            report(figure, 100 * np.mean(each), "%")
        report("mean error of the profit, for each offer", np.mean(errors, axis=0)[0])
        report("  the true profit", np.mean(errors, axis=0)[1])
    report("time for one curve", best_time(lambda: expected(belief, people, BUY)), "s", at_most=0.4)


class Design(NamedTuple):
    without: float
    with_offer: float
    offers_each: int
    control_share: float
    correlation: float = 0.3

    def plan(self, people: int):
        take_up = {0: self.without, 1: self.with_offer}
        return inc.plan(
            people=people, take_up=take_up, values=100, **dict(list(self._asdict().items())[2:])
        ).chosen

    def acts(self, rng: np.random.Generator, is_control: np.ndarray) -> np.ndarray:
        """weeks × people. Each has a chance of their own, from the beta distribution with this correlation."""
        means, weight = np.where(is_control, self.without, self.with_offer), 1 / self.correlation - 1
        return rng.random((self.offers_each, len(means))) < rng.beta(means * weight, (1 - means) * weight)


DESIGNS = (
    Design(0.1, 0.14, 1, 0.1),
    Design(0.1, 0.14, 4, 0.2),
    Design(0.02, 0.04, 8, 0.05),
    Design(0.5, 0.6, 3, 0.5),
)


def power(runs: int, campaigns: int) -> None:
    heading(f"With the people that a plan needs for 80%: % of {runs} trials that show the effect")
    for design in DESIGNS:
        people, rng, shown = design.plan(10_000).people_needed, np.random.default_rng(2), []
        offers, who = people * design.offers_each, np.tile(np.arange(people), design.offers_each)
        for _ in range(runs):
            is_control = rng.random(people) < design.control_share
            found = over_lasting_controls(
                1.0 * design.acts(rng, is_control).reshape(1, -1), who, is_control[who]
            )
            shown.append(found.interval(reach_in_errors(offers, offers, design.control_share)).low[0] > 0)
        report(f"{tuple(design)}, {people:,} people", 100 * np.mean(shown), "%", at_least=75, at_most=85)
    design = Design(0.1, 0.18, 2, 0.2)
    people = design.plan(10_000).people_needed
    shown = [shows_effect(design, people, seed) for seed in range(campaigns)]
    if shown:
        report(f"{campaigns} whole campaigns: {tuple(design)}, {people:,} people", 100 * np.mean(shown), "%")


def shows_effect(design: Design, people: int, seed: int) -> bool:
    settings = {"options": OPTIONS, "values": {"buy": 100}, "max_payment": 1, "seed": seed}
    settings |= {"horizon": people * design.offers_each, "control_share": design.control_share}
    settings |= {"principal": {"type": "fixed-offer", "payments": [0, 1]}}
    with tempfile.TemporaryDirectory() as folder:
        campaign = inc.Campaign.init(settings, Path(folder) / "campaign.db")
        for week in range(design.offers_each):
            offers = campaign.offer(pl.DataFrame({"person": np.arange(people)}), f"week-{week}").by_person
            if not week:
                acts = design.acts(
                    np.random.default_rng(seed), offers["payment_buy"].cast(float).to_numpy() == 0
                )
            campaign.record(offers.select("offer_id", choice=pl.Series(np.where(acts[week], "buy", "no"))))
        found = campaign.summary()["extra_actions"]
    return bool(found and found["low"] > 0)


def played(world: World, seed: int, db: Path, size: int, weeks: int) -> tuple[inc.Campaign, pl.DataFrame]:
    """A campaign that meets the same people each week; and those people, with their last offers' ids."""
    rng = np.random.default_rng([3, seed])
    settings = {"options": OPTIONS, "values": {"buy": VALUE}, "amounts": AMOUNTS, "features": FEATURES}
    settings |= {"horizon": size * weeks, "control_share": 0.1, "seed": seed}
    campaign, people = inc.Campaign.init(settings, db), crowd(rng, size)
    for week in range(weeks):
        offers = campaign.offer(people, f"week-{week}").by_person
        buys = rng.random(size) < world.chance(people, offers["payment_buy"].cast(float).to_numpy(), week)
        campaign.record(offers.select("offer_id", choice=pl.Series(np.where(buys, "buy", "no"))))
    return campaign, people.with_columns(offers["offer_id"])


def explanations(runs: int, each: int = 6) -> None:
    """The truth is for the last week that the model had seen."""
    for name, world in WORLDS.items():
        heading(
            f"Explanations in week 4 of 1,000 people, {name}: % of intervals that hold, in {runs} campaigns"
        )
        hits = defaultdict(list)
        for run in range(runs):
            with tempfile.TemporaryDirectory() as folder:
                campaign, people = played(world, run, Path(folder) / "campaign.db", 1_000, WEEKS)
                for row in range(each):
                    judge(campaign.explain(people["offer_id"][row]), world, people, row, hits)
        for figure, found in hits.items():
            report(figure, 100 * np.mean(found), "%")


def judge(found, world: World, people: pl.DataFrame, row: int, hits: dict[str, list[bool]]) -> None:
    person, week = people[row], WEEKS - 2
    for each in found["amounts"]:
        payment = float(each["payment"])
        chance, extra = world.chance(person, payment, week)[0], world.returns(person, payment, week)["profit"]
        truths = {"take_up": chance, "profit": chance * (VALUE - payment)} | (
            {"extra_profit": extra} if payment else {}
        )
        for figure, truth in truths.items():
            hits[figure].append(holds(each[figure]["low"], each[figure]["high"], truth))
        if world.drift:
            truth = world.chance(person, payment, week + 1)[0]
            hits["take_up, in the offer's own week"].append(
                holds(each["take_up"]["low"], each["take_up"]["high"], truth)
            )
    for each in found["features"]:
        varied = people.with_columns(
            pl.lit(person[name][0]).alias(name) for name in FEATURES if name != each["name"]
        )
        on_take_up = world.chance(person, 0, week)[0] - world.chance(varied, 0, week).mean()
        own, usual = (
            world.returns(some, float(each["payment"]), week)["actions"] for some in (person, varied)
        )
        for figure, truth in (("on_take_up", on_take_up), ("on_response", own - usual)):
            hits[f"a named feature's effect {figure}"].append(
                holds(each[figure]["low"], each[figure]["high"], truth)
            )
    hits["(explanations that name the useless feature)"].append(
        any(each["name"] == "noise" for each in found["features"])
    )


def speed() -> None:
    heading("On a ledger of a million offers")
    with tempfile.TemporaryDirectory() as folder:
        campaign, people = played(WORLDS["unequal responses"], 0, Path(folder) / "campaign.db", 50_000, 20)
        ids = campaign.offers_to(7)["offer_id"]
        report("a person's offers", best_time(lambda: campaign.offers_to(7), 1), "s")
        report("explain the latest", best_time(lambda: campaign.explain(ids[-1]), 1), "s")
        report(
            "explain one whose model must be fitted again",
            best_time(lambda: campaign.explain(ids[7]), 1),
            "s",
        )


def all_budgets() -> None:
    budgets(120, [(name, AMOUNTS) for name in WORLDS])
    budgets(80, [("unequal responses", None)])


PARTS = {
    "budgets": all_budgets,
    "power": lambda: power(1_500, 100),
    "explanations": lambda: explanations(20),
    "speed": speed,
}


def main(parts: list[str] | None = None) -> None:
    for part in parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main(sys.argv[1:])
