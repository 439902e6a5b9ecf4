"""Fits to logs of targeted offers: how often intervals cover the truth, and how often the warning is right."""

import logging
import sys
from typing import NamedTuple

import numpy as np
from harness import best_times, heading, report
from scipy.special import expit

import incentiva as inc

AMOUNTS, VALUE = np.array([0.0, 5, 10, 15, 20]), 40.0
GRID = np.linspace(0, 20, 201)
WEEKS = 6


class World(NamedTuple):
    """A rule pays those who seem least keen, except for a share `explored` who get any amount."""

    guide: str
    explored: float = 0.25
    drift: float = 0.0
    unequal: float = 0.0


def chances(
    world: World, people: dict[str, np.ndarray], payment: np.ndarray, week: np.ndarray | int
) -> np.ndarray:
    base = -1.8 + 0.7 * people["spend"] + 0.9 * people["keenness"] + world.drift * week / (WEEKS - 1)
    return expit(base + (0.13 + world.unequal * (people["member"] - 0.5)) * payment)


def crowd(rng: np.random.Generator, size: int) -> dict[str, np.ndarray]:
    return {
        "spend": rng.normal(size=size),
        "keenness": rng.normal(size=size),
        "member": rng.integers(0, 2, size),
    }


def log(world: World, size: int, seed: int) -> dict[str, np.ndarray]:
    """The table never holds `keenness`."""
    rng = np.random.default_rng(seed)
    people, week = crowd(rng, size), rng.integers(0, WEEKS, size)
    guide = (2.5 - week) / 1.7 if world.guide == "week" else people[world.guide]
    rule = np.digitize(-guide, [-0.8, -0.25, 0.25, 0.8])
    # A campaign that learns starts with an even spread.
    explored = np.where((week == 0) & (world.drift > 0) & (world.guide != "week"), 1.0, world.explored)
    is_random = rng.random(size) < explored
    given = np.where(is_random, rng.integers(0, len(AMOUNTS), size), rule)
    return {
        "spend": people["spend"],
        "member": people["member"],
        "sent": week,
        "payment": AMOUNTS[given],
        "choice": 1 * (rng.random(size) < chances(world, people, AMOUNTS[given], week)),
        "chance": explored / len(AMOUNTS) + (1 - explored) * (given == rule),
        "drawn": 1 * is_random,
    }


def truth(world: World, features: list[str]) -> tuple[np.ndarray, float]:
    """Take-up at each amount, and the mean of the best offers given the features, in the last week."""
    nodes, masses = np.polynomial.hermite_e.hermegauss(21)
    masses = masses / masses.sum()
    spend, member, keenness, payment = np.meshgrid(nodes, [0, 1], nodes, GRID, indexing="ij")
    curves = chances(world, {"spend": spend, "member": member, "keenness": keenness}, payment, WEEKS - 1)
    curves = np.einsum("smkp,k->smp", curves, masses)
    overall = masses @ curves.mean(axis=1)
    if not features:
        return overall[::50], GRID[(overall * (VALUE - GRID)).argmax()]
    return overall[::50], masses @ GRID[(curves * (VALUE - GRID)).argmax(axis=2)].mean(axis=1)


def coverage(runs: int, size: int = 12_000) -> None:
    heading(f"90% intervals on {runs} logs of {size:,} targeted offers")
    both, chance, drawn = ["spend", "member"], {"probability": "chance"}, {"randomised": "drawn"}
    cases = {
        "hidden guide, not told": (World("keenness"), [], {}),
        "hidden guide, probabilities": (World("keenness"), [], chance),
        "hidden guide, randomised rows": (World("keenness"), [], drawn),
        "hidden guide, least probability 1%": (World("keenness", 0.05), [], chance),
        "hidden guide, drift, probabilities": (World("keenness", 0.1, 1.0), [], chance | {"period": "sent"}),
        "hidden guide, unequal responses, probabilities": (World("keenness", unequal=0.1), both, chance),
        "a feature guides, unequal responses, probabilities": (World("spend", unequal=0.1), both, chance),
        "the week guides, drift, probabilities": (World("week", drift=1.0), [], chance | {"period": "sent"}),
    }
    for name, (world, features, told) in cases.items():
        (take_up, best), figures = truth(world, features), []
        for seed in range(1_000, 1_000 + runs):
            table = log(world, size, seed)
            table = {
                key: table[key] for key in table if key not in ("chance", "drawn") or key in told.values()
            }
            fit = inc.fit(table, features=features, **told)
            found = fit.estimates([0, VALUE], payments=AMOUNTS)
            (offer, low, high), (_, lows, highs) = (
                [b[1] for b in each] for each in (found.best_offer, found.take_up)
            )
            covered = np.mean((lows <= take_up) & (take_up <= highs))
            figures.append([offer, low <= best <= high, covered, bool(fit.warnings)])
        offer, *shares = np.mean(figures, axis=0)
        report(f"{name}: best offer (truth {best:.1f})", offer)
        report("  covers the best offer", 100 * shares[0], "%", at_least=85 * bool(told))
        report("  covers take-up", 100 * shares[1], "%", at_least=85 * bool(told))
        report("  warned", 100 * shares[2], "%")


def experiment(seed: int, size: int, repeats: int) -> dict[str, np.ndarray]:
    """People keep their arm. The table also has what exports tend to: ids, the arm, and what followed the choice."""
    rng = np.random.default_rng(seed)
    person = np.arange(size) % (size // repeats)
    people = {name: cells[person] for name, cells in crowd(rng, size).items()}
    arm = rng.choice(len(AMOUNTS), size, p=rng.dirichlet(np.full(len(AMOUNTS), 2)))[person]
    choice = 1 * (rng.random(size) < chances(World(""), people, AMOUNTS[arm], 0))
    return people | {
        "customer_id": person,
        "town": np.char.add("t", rng.zipf(1.5, size).astype(str))[person],
        "arm": np.array(list("ABCDE"))[arm],
        "payment": AMOUNTS[arm],
        "price": 50 - AMOUNTS[arm],
        "choice": choice,
        "cashed": choice * AMOUNTS[arm],
        "sales_next_month": rng.lognormal(choice, 1),
    }


def alarms(runs: int) -> None:
    heading(f"The warning, in {runs} tables of each kind")
    for size, repeats in ((300, 1), (3_000, 1), (3_000, 5)):
        tables = (experiment(seed, size, repeats) for seed in range(runs))
        warned = [bool(inc.fit(table, features=["spend"], model="logit").warnings) for table in tables]
        report(
            f"experiments of {size:,} rows, {repeats} for each person", 100 * np.mean(warned), "%", at_most=2
        )
    for name, guide, features in (
        ("a feature", "spend", ["spend"]),
        ("another column", "spend", []),
        ("the week", "week", []),
    ):
        tables = (log(World(guide, 0.75), 1_000, seed) for seed in range(runs))
        kept = ({key: table[key] for key in list(table)[:-2]} for table in tables)
        warned = [bool(inc.fit(table, features=features, model="logit").warnings) for table in kept]
        report(f"1,000 offers, of which a quarter followed {name}", 100 * np.mean(warned), "%", at_least=90)


def speed(size: int = 100_000) -> None:
    heading(f"Fitting {size:,} targeted offers")
    table, features = log(World("keenness"), size, 0), ["spend", "member"]
    plain, weighted = best_times(
        lambda: inc.fit(table, features=features),
        lambda: inc.fit(table, features=features, probability="chance"),
        repeats=1,
    )
    report("without probabilities", plain, "s")
    report("with them", weighted, "s")


def main(runs: int = 100) -> None:
    logging.disable(logging.WARNING)
    coverage(runs)
    alarms(2 * runs)
    speed()
    logging.disable(logging.NOTSET)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
