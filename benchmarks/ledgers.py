"""How often `evaluate` and the report's modelled ranges hold the truth, through whole campaigns."""

import logging
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from harness import heading, report
from scipy.special import expit

import incentiva as inc
from incentiva.campaigns.outlook import outlook_of
from incentiva.campaigns.summary import Findings

RUNS, WEEKS, PEOPLE, VALUE = 30, 5, 1_500, 30
LOOKS, A_DAY = 50, 100
SETTINGS = {"options": ["no", "buy"], "values": {"buy": VALUE}, "horizon": WEEKS * PEOPLE}
PAYMENTS = {"four amounts": {"amounts": [0, 5, 10, 15]}, "in cents": {"max_payment": 15}}


def play(db: Path, seed: int, terms: dict) -> list[tuple[str, bool]]:
    """The same people come every week, with hidden habits. The season drifts, and odd seeds have three segments."""
    rng, features = np.random.default_rng(seed), ["segment"] * (seed % 2)
    terms = terms | {"seed": seed, "features": features, "control_share": 0.1}
    campaign, segment = inc.Campaign.init(SETTINGS | terms, db), rng.integers(3, size=PEOPLE)
    base = rng.normal(0, 0.8, PEOPLE) + (np.array([0.5, -2.0, -1.0])[segment] if features else -1.5)
    response = np.array([0.02, 0.24, -0.05])[segment] if features else np.full(PEOPLE, 0.14)
    utilities = base + np.linspace(0, rng.choice([-0.8, 0.8]), WEEKS)[:, None]
    people = pl.DataFrame({"person": np.arange(PEOPLE), "segment": np.array(list("abc"))[segment]})
    for week, utility in enumerate(utilities):
        rows = campaign.offer(people.select("person", *features), str(week)).table.filter(option="buy")
        buys = rng.random(PEOPLE) < expit(utility + response * rows["payment"].cast(float).to_numpy())
        campaign.record(rows.select("offer_id", choice=pl.Series(np.where(buys, "buy", "no"))))

    held = []

    def check(name: str, found: object, truth: float) -> None:
        held.append((name, found.low - 1e-9 <= truth <= found.high + 1e-9))

    for amount in (0, 5, 10, 15):
        try:
            found = campaign.evaluate({"buy": amount})
        except inc.IncentivaError:
            continue
        check("evaluate", found, (VALUE - amount) * expit(utilities + response * amount).mean())

    def take_up(payment: float) -> np.ndarray:
        return expit(utilities[-1] + response * payment)

    def gain(payment: float) -> float:
        return float(np.mean((VALUE - payment) * take_up(payment) - VALUE * take_up(0)))

    with campaign._reading() as ledger:
        outlook = outlook_of(Findings(ledger))
    if not outlook.expected:
        return held
    check("profit of the best flat offer", outlook.expected.flat.profit, gain(outlook.expected.flat_offer[1]))
    payments, (_, lows, highs) = outlook.estimates.payments, outlook.estimates.take_up
    for place in np.linspace(0, len(payments) - 1, 4).astype(int):
        held.append(("take-up", lows[1, place] <= take_up(payments[place]).mean() <= highs[1, place]))
    if best := outlook.best_offer:
        truth = max(terms.get("amounts", np.arange(0, 15, 0.05)), key=gain)
        held.append(("best offer", best.low[1] <= truth <= best.high[1]))
    if who := outlook.responders:
        lifts = take_up(who.payment) - take_up(0)
        for group in (group for each in who.differences for group in each.segments):
            check("who responds", group, lifts[(people["segment"] == group.label[-1]).to_numpy()].mean())
    return held


def is_ever_fooled(db: Path, seed: int, control_share: float) -> bool:
    """Whether any day's summary credits useless coupons with extra actions, while the season rises."""
    rng, terms = np.random.default_rng(seed), {"horizon": LOOKS * A_DAY, "control_share": control_share}
    campaign = inc.Campaign.init(SETTINGS | PAYMENTS["four amounts"] | terms | {"seed": seed}, db)
    for day in range(LOOKS):
        rows = campaign.offer([f"{day}-{each}" for each in range(A_DAY)], str(day)).by_person
        buys = rng.random(A_DAY) < 0.25 + 0.1 * day / LOOKS
        campaign.record({"offer_id": rows["offer_id"], "choice": np.where(buys, "buy", "no")})
        if (extra := campaign.summary()["extra_actions"]) and extra["low"] > 0:
            return True
    return False


def main() -> None:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        for kind, terms in PAYMENTS.items():
            heading(f"90% ranges that hold, {kind}: {RUNS} campaigns of {WEEKS} × {PEOPLE:,} offers")
            covered = defaultdict(list)
            for seed in range(RUNS):
                for name, holds in play(Path(folder) / f"{kind} {seed}.db", 500 + seed, terms):
                    covered[name].append(holds)
            for name, each in covered.items():
                report(f"{name}, of {len(each)}", 100 * np.mean(each), "%", at_least=85)
        heading(f"Useless coupons and {LOOKS} summaries: campaigns that ever claim an effect, of {RUNS}")
        for share in (0.1, 0.0):
            fooled = [
                is_ever_fooled(Path(folder) / f"{share} {seed}.db", seed, share) for seed in range(RUNS)
            ]
            report(f"control_share = {share}", 100 * np.mean(fooled), "%", at_most=10)


if __name__ == "__main__":
    main()
