"""Whether a campaign's summary tells the truth, and how long its report takes."""

import logging
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from harness import command, heading, report
from scipy.special import expit

import incentiva as inc
from incentiva.evaluation.experiment import over_lasting_controls
from incentiva.evaluation.sequences import reach_in_errors

RUNS, WEEKS, PEOPLE, VALUE = 50, 6, 1_500, 30
SETTINGS = {"options": ["no", "buy"], "values": {"buy": VALUE}, "amounts": [0, 5, 10, 15]}
FIGURES = ("extra_actions", "extra_profit", "cost_per_extra_action", "paid_anyway")


class Shop(NamedTuple):
    """The same people come every week, and each has a habit that no feature shows."""

    drift: float = 0.0
    is_unequal: bool = False
    brings_forward: bool = False
    response: float = 0.12


SHOPS = {
    "a rising season": Shop(drift=1.2),
    "unequal responses, a falling season": Shop(drift=-1.0, is_unequal=True),
    "purchases brought forward": Shop(brings_forward=True),
    "useless coupons": Shop(drift=0.5, response=0.0),
}


def play(shop: Shop, db: Path, seed: int, control_share: float) -> tuple[inc.Campaign, dict[str, float]]:
    """The truth compares each person with the same person, under the same luck, without any offer."""
    rng, features = np.random.default_rng(seed), ["segment"] * shop.is_unequal
    terms = {"horizon": WEEKS * PEOPLE, "control_share": control_share, "seed": seed, "features": features}
    campaign = inc.Campaign.init(SETTINGS | terms, db)
    segment, habit = rng.integers(3, size=PEOPLE), rng.normal(0, 0.8, PEOPLE)
    base = habit + (np.array([0.5, -2.0, -1.0])[segment] if shop.is_unequal else -1.2)
    response = shop.response * (np.array([0.2, 2.0, -0.4])[segment] if shop.is_unequal else 1)
    people = pl.DataFrame({"person": np.arange(PEOPLE), "segment": np.array(list("abc"))[segment]})
    stocked, extra, spend, anyway = np.zeros(PEOPLE, int), 0, 0.0, 0.0
    for week in range(WEEKS):
        rows = campaign.offer(people.select("person", *features), str(week)).table.filter(option="buy")
        payments, luck = rows["payment"].cast(float).to_numpy(), rng.random(PEOPLE)
        utility = base + shop.drift * week / (WEEKS - 1)
        natural, buys = luck < expit(utility), luck < expit(utility + response * payments)
        if shop.brings_forward:
            skips = natural & (stocked > 0)
            stocked += 1 * (buys & ~natural) - skips
            buys &= ~skips
        campaign.record(rows.select("offer_id", choice=pl.Series(np.where(buys, "buy", "no"))))
        extra, spend = extra + buys.sum() - natural.sum(), spend + payments @ buys
        # What the offers would have cost if they had changed nothing.
        anyway += payments @ natural
    cost = spend / extra if extra > 0 else np.inf
    return campaign, dict(zip(FIGURES, (extra, VALUE * extra - spend, cost, min(anyway, spend))))


def coverage(folder: Path) -> None:
    for control_share, basis in ((0.1, "measured"), (0.0, "modelled")):
        heading(f"Summaries that hold the truth, {basis}: {RUNS} campaigns of {WEEKS} × {PEOPLE:,} offers")
        for name, shop in SHOPS.items():
            covered, claims = defaultdict(list), 0
            for seed in range(RUNS):
                campaign, truth = play(shop, folder / f"{basis} {name} {seed}.db", 100 + seed, control_share)
                summary = campaign.summary()
                claims += bool(summary["extra_actions"] and summary["extra_actions"]["low"] > 0)
                for key in FIGURES:
                    if told := summary[key]:
                        covered[key].append(told["low"] - 1e-6 <= truth[key] <= told["high"] + 1e-6)
            for key, each in covered.items():
                report(f"{name}: {key}, told in {len(each)}", 100 * np.mean(each), "%", at_least=90)
            report(f"{name}: an effect is claimed", 100 * claims / RUNS, "%")


def many_looks(runs: int = 300, looks: int = 50) -> None:
    heading(
        f"Useless coupons and {looks} looks: campaigns that ever show an effect, of either sign, in {runs}"
    )
    rng = np.random.default_rng(0)
    for name, size, pool, rate in (
        ("new people each day", 200, None, 0.3),
        ("the same people each day", 400, 400, 0.3),
        ("a tenth of the people each day", 200, 2_000, 0.3),
        ("2% act", 200, None, 0.02),
    ):
        fooled = 0
        for _ in range(runs):
            who = np.arange(looks * size)
            if pool:
                who = np.concatenate([rng.choice(pool, size, replace=False) for _ in range(looks)])
            is_control, habit = rng.random(who.max() + 1) < 0.1, rng.gamma(2, 0.5, who.max() + 1)
            acted = rng.random(len(who)) < rate * habit[who] * np.linspace(0.7, 1.3, len(who))
            for seen in range(size, len(who) + 1, size):
                if found := over_lasting_controls(
                    1.0 * acted[None, :seen], who[:seen], is_control[who[:seen]]
                ):
                    _, low, high = found.interval(reach_in_errors(seen, len(who), 0.1))
                    if not low[0] <= 0 <= high[0]:
                        fooled += 1
                        break
        report(name, 100 * fooled / runs, "%", at_most=10)


def large_ledger(db: Path, **terms: object) -> None:
    size, rng = 100_000, np.random.default_rng(0)
    terms = {"horizon": 20 * size, "control_share": 0.05, "features": list("abcde"), "seed": 1} | terms
    campaign = inc.Campaign.init(SETTINGS | terms, db)
    for week in range(10):
        cells = rng.normal(size=(5, size))
        people = pl.DataFrame({"person": week % 4 * size + np.arange(size), **dict(zip("abcde", cells))})
        rows = campaign.offer(people, str(week)).table.filter(option="buy")
        chances = expit(-1.5 + cells[0] + 0.12 * (cells[1] > 0) * rows["payment"].cast(float).to_numpy())
        campaign.record(
            rows.select("offer_id", choice=pl.Series(np.where(rng.random(size) < chances, "buy", "no")))
        )


def main() -> None:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        many_looks()
        coverage(folder := Path(name))
        heading("A million offers with five features, through the command")
        large_ledger(db := folder / "large.db")
        for step in ("report", "summary"):
            seconds = min(command("campaign", step, "--db", db).seconds for _ in range(3))
            report(step, seconds, "s", at_most=5)
