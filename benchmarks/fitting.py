"""Fits of past choices: held-out likelihood on real data, the intervals of who responds, and scoring speed."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_time, heading, report
from scipy.special import expit

import incentiva as inc

TRAVELLER = ["AGE", "INCOME", "PURPOSE", "GA", "FIRST", "LUGGAGE", "MALE", "WHO", "TICKET"]
FOLDS = 3


def held_out(
    table: pl.DataFrame, people: np.ndarray, chosen: np.ndarray, offers: np.ndarray, **settings
) -> np.ndarray:
    """Each row's log-likelihood under a fit to other people."""
    folds, scores = (
        np.random.default_rng(0).integers(0, FOLDS, people.max() + 1)[people],
        np.zeros(len(table)),
    )
    for fold in range(FOLDS):
        out = folds == fold
        chances = inc.fit(table.filter(~out), **settings).take_up(table.filter(out), offers[out])
        scores[out] = np.log(chances[np.arange(out.sum()), chosen[out]])
    return scores


def compare(table: pl.DataFrame, people, chosen, offers, few: list[str], more: list[str], **settings) -> None:
    for model in ("logit", "flexible"):
        without, with_ = (
            held_out(table, people, chosen, offers, features=features, model=model, **settings)
            for features in (few, few + more)
        )
        gains = np.bincount(np.unique(people, return_inverse=True)[1], with_ - without)
        report(f"{model}, without personal features", 1000 * without.mean())
        report(f"{model}, with them", 1000 * with_.mean())
        report(
            "  standard error of the difference, by person",
            1000 * gains.std() * len(gains) ** 0.5 / len(table),
        )


def swissmetro(file: Path) -> None:
    heading("Swissmetro: log-likelihood of 1,000 choices by held-out travellers")
    table = pl.read_csv(file).filter(pl.col("CHOICE") > 0)
    table = table.with_columns(pl.col("TRAIN_CO", "SM_CO") * (1 - pl.col("GA")))
    people, chosen, offers = table["ID"].to_numpy(), table["CHOICE"].to_numpy() - 1, np.zeros((len(table), 3))
    options = {"TRAIN": 1, "SM": 2, "CAR": 3}
    compare(table, people, chosen, offers, ["TT"], TRAVELLER, options=options, cost="CO", available="AV")


def thornton(file: Path) -> None:
    heading("Thornton: log-likelihood of 1,000 choices by held-out people")
    table = pl.read_csv(file)
    offers, chosen = np.outer(table["offer_usd"], [0, 1]), table["collected"].to_numpy()
    compare(
        table,
        np.arange(len(table)),
        chosen,
        offers,
        [],
        ["distance_km"],
        choice="collected",
        payment="offer_usd",
    )


def shop(
    size: int, seed: int, slopes: tuple[float, ...], idle: int = 3
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A table, and each person's true extra take-up from a payment of 10."""
    rng = np.random.default_rng(seed)
    segment, spend, payment = (
        rng.integers(0, 3, size),
        rng.lognormal(4, 1, size),
        rng.choice([0, 5, 10], size),
    )
    base, slope = -2 + 1.2 * (segment == 1) + 0.4 * (np.log(spend) - 4), np.array(slopes)[segment]
    table = {"segment": np.array(["a", "b", "c"])[segment], "spend": spend}
    table |= {f"idle{place}": rng.normal(size=size) for place in range(idle)}
    table |= {"payment": payment, "choice": 1 * (rng.random(size) < expit(base + slope * payment))}
    return table, expit(base + 10 * slope) - expit(base)


def responders(runs: int = 120) -> None:
    heading(f"Who responds: {runs} pilots of 4,000 people")
    for name, slopes in (("unequal", (0.2, -0.05, 0.09)), ("equal", (0.1, 0.1, 0.1))):
        covered, claims, idle = [], 0, 0
        for seed in range(runs):
            table, extra = shop(4_000, seed, slopes)
            found = inc.fit(table, features=list(table)[:-2]).responders(payment=10)
            claims += any(each.in_log_odds for each in found.differences)
            idle += any(each.feature.startswith("idle") for each in found.differences)
            covered.append(found.everyone.low <= extra.mean() <= found.everyone.high)
            quartiles = (table["spend"].argsort().argsort() * 4) // len(extra)
            groups = {"segment": np.unique(table["segment"], return_inverse=True)[1], "spend": quartiles}
            for each in found.differences:
                for place, group in enumerate(each.segments if each.feature in groups else ()):
                    covered.append(group.low <= extra[groups[each.feature] == place].mean() <= group.high)
        report(
            f"{name} responses: 90% intervals that cover",
            100 * np.mean(covered),
            "%",
            at_least=85,
            at_most=95,
        )
        report("  pilots that claim a difference in log-odds", 100 * claims / runs, "%")
        report("  pilots that show an idle feature", 100 * idle / runs, "%")


def scoring() -> None:
    heading("Scoring a million people with 30 columns, in memory")
    past, people = (
        pl.DataFrame(shop(size, 0, (0.2, -0.05, 0.09), idle=28)[0]) for size in (10_000, 1_000_000)
    )
    fit = inc.fit(past, features=past.columns[:-2])
    report("take_up", best_time(lambda: fit.take_up(people, [0, 5]), repeats=1), "s")
    report(
        "best_offers", best_time(lambda: fit.best_offers(people, [0, 30], amounts=[5, 10]), repeats=1), "s"
    )


def main(data: Path | None) -> None:
    for name, part in (("swissmetro.csv", swissmetro), ("thornton.csv", thornton)):
        if data and (data / name).exists():
            part(data / name)
    responders()
    scoring()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
