"""Programmes as they are really run: few redeem, and outcomes come late. Seeds below `SEED` are for tuning."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from harness import heading, report
from scipy.special import expit, logit

import incentiva as inc

SEED, WEEKS, AMOUNTS = 1000, 8, [0, 5, 10, 15, 20]
Take = Callable[[np.ndarray, np.ndarray], np.ndarray]


def coupons_take_up(coupons: np.ndarray | float, shift: float = 0.0, unpaid: float = 0.01) -> np.ndarray:
    """1% buy without a coupon, and 3% with one of 10."""
    return expit(logit(unpaid) + 1.12 * np.sqrt(np.asarray(coupons) / 10) + shift)


def rare_campaign(
    seed: int, risk: float, size: int, budget: float, shifts: np.ndarray
) -> tuple[float, float]:
    """The expected gain over no coupons, and what was paid."""
    settings = {"options": ["no", "buy"], "horizon": WEEKS * size, "amounts": AMOUNTS, "values": {"buy": 60}}
    settings |= {"budget": budget, "overspend_risk": risk, "seed": seed}
    rng, gain = np.random.default_rng(seed), 0.0
    with tempfile.TemporaryDirectory() as folder:
        campaign = inc.Campaign.init(settings, Path(folder) / "campaign.db")
        for week, shift in enumerate(shifts):
            offers = campaign.offer(list(range(size)), str(week)).table.filter(option="buy")
            coupons = offers["payment"].cast(float).to_numpy()
            chances = coupons_take_up(coupons, shift)
            gain += np.sum(chances * (60 - coupons) - coupons_take_up(0, shift) * 60)
            if len(buyers := offers.filter(rng.random(size) < chances)):
                campaign.record(buyers.select("offer_id", choice=pl.lit("buy")))
            campaign.close(str(week), "no")
        return gain, float(campaign.status()["paid"])


def few_redeem(runs: int = 5, budget: int = 30_000) -> None:
    heading(f"3% redeem, a budget of {budget:,}, {WEEKS} weeks: share of the best flat coupon within it")
    for size in (5_000, 12_500, 25_000):
        people, flat = WEEKS * size, np.array(AMOUNTS[1:])
        # A coupon that the budget cannot give to all goes to as many as it can.
        reached = np.minimum(people, budget / (coupons_take_up(flat) * flat))
        best = np.max(reached * (coupons_take_up(flat) * (60 - flat) - coupons_take_up(0) * 60))
        unpaid = people * coupons_take_up(0) * 60
        for risk in (0.0, 0.001):
            results = [
                rare_campaign(SEED + run, risk, size, budget, np.zeros(WEEKS))
                for run in range(runs if risk else 1)
            ]
            gain, paid = np.mean(results, axis=0)
            what = f"{size:,} people a week, overspend_risk = {risk:g}"
            report(
                f"{what}: earnings", 100 * (gain + unpaid) / (best + unpaid), "%", at_least=85 if risk else 0
            )
            report("  their gain over no coupons", 100 * gain / best, "%")
            report("  share of the budget spent", 100 * paid / budget, "%")


def overspending(runs: int = 100, size: int = 2_000, budget: int = 2_000) -> None:
    heading(f"How often a budget that binds is overspent, in {runs} programmes of {WEEKS} weeks")
    last_week = np.arange(WEEKS) == WEEKS - 1
    worlds: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
        "Weeks swing by 0.3 in log-odds, as assumed": lambda rng: rng.normal(0, 0.3, WEEKS),
        "Weeks swing by 0.6": lambda rng: rng.normal(0, 0.6, WEEKS),
        "Take-up doubles in the last week": lambda rng: np.log(2) * last_week,
        "Take-up is five times as high in the last week, which is not assumed": lambda rng: (
            np.log(5) * last_week
        ),
    }
    for name, draw_shifts in worlds.items():
        for risk in (0.1, 0.001):
            over = 0
            for seed in range(SEED, SEED + runs):
                rng = np.random.default_rng(seed)
                terms = {"amounts": AMOUNTS, "budget": budget, "overspend_risk": risk}
                principal = inc.PopulationPrincipal(2, WEEKS * size, 20, values=[0, 60], seed=seed, **terms)
                for shift in draw_shifts(rng):
                    batch = principal.offer_batch(size)
                    principal.observe_batch(
                        batch, rng.random(size) < coupons_take_up(batch.payments[:, 1], shift)
                    )
                over += principal.paid > budget
            report(f"{name}; risk {risk:g}", 100 * over / runs, "%", at_most=100 * risk * ("not" not in name))


def _segments(coupons: np.ndarray, segment: np.ndarray) -> np.ndarray:
    """The loyal buy anyway, the lapsed respond, and the rest respond a little."""
    return expit(np.array([0.3, -2.2, -1.5])[segment] + np.array([0.0, 0.3, 0.1])[segment] * coupons)


def _alike(coupons: np.ndarray, segment: np.ndarray) -> np.ndarray:
    return expit(-2.5 + 2.4 * np.tanh(coupons / 8)) + 0 * segment


def late_run(seed: int, take_up: Take, late_share: float, in_campaign: bool, size: int) -> float:
    """The share of the attainable gain. Refusals are known only when a week is closed, after the last late report."""
    rng, levels, kinds = np.random.default_rng(seed), np.linspace(0, 15, 61), np.arange(3)[:, None]
    earnings = take_up(levels, kinds) * (20 - levels)
    gain = attainable = 0.0
    with tempfile.TemporaryDirectory() as folder:
        common = {
            "horizon": WEEKS * size,
            "max_payment": 15,
            "values": [0, 20],
            "features": ["segment"],
            "seed": seed,
        }
        campaign = inc.Campaign.init(common | {"options": ["no", "buy"]}, Path(folder) / "campaign.db")
        principal, weeks = inc.PopulationPrincipal(2, **common), []
        for week in range(WEEKS):
            segment = rng.integers(3, size=size)
            table = {"person": np.arange(size), "segment": np.array(["a", "b", "c"])[segment]}
            if in_campaign:
                batch = campaign.offer(table, str(week)).table.filter(option="buy")
                coupons = batch["payment"].cast(float).to_numpy()
            else:
                coupons = (batch := principal.offer_batch(table)).payments[:, 1]
            gain += np.sum(take_up(coupons, segment) * (20 - coupons) - earnings[segment, 0])
            attainable += np.sum(earnings.max(axis=1)[segment] - earnings[segment, 0])
            delays = rng.integers(1, 3, size) * (rng.random(size) < late_share)
            weeks.append((batch, np.where(rng.random(size) < take_up(coupons, segment), delays, -1)))
            for age, (batch, delays) in enumerate(weeks[::-1][: 3 if late_share else 1]):
                rows, is_over = np.flatnonzero(delays == age), age == 2 * bool(late_share)
                if not in_campaign:
                    rows = np.flatnonzero((delays == age) | ((delays < 0) & is_over))
                    principal.observe_batch(batch, delays[rows] >= 0, rows=rows)
                    continue
                campaign.record(batch[rows].select("offer_id", choice=pl.lit("buy")))
                if is_over:
                    campaign.close(str(week - age), "no")
    return 100 * gain / attainable


def late_outcomes(runs: int = 8, size: int = 2_000) -> None:
    heading("Half of the acceptances come one or two weeks late: points of the attainable gain that are lost")
    for name, take_up in (("Segments", _segments), ("Everyone alike", _alike)):
        for in_campaign in (False, True):
            prompt, late = (
                np.mean([late_run(SEED + run, take_up, share, in_campaign, size) for run in range(runs)])
                for share in (0.0, 0.5)
            )
            what = f"{name}, {'a campaign' if in_campaign else 'PopulationPrincipal'}, from {prompt:.1f}%"
            report(what, prompt - late, "points", at_most=5)


def main() -> None:
    few_redeem()
    overspending()
    late_outcomes()
