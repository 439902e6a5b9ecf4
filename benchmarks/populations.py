"""`PopulationPrincipal` beside Thompson sampling over a grid.

Pass a folder with swissmetro.csv to use the survey's own menus. The curves here were not used in tuning,
except Thornton's.
"""

import sys
import time
from pathlib import Path

import numpy as np
from harness import best_time, heading, report
from scipy.special import expit

import incentiva as inc

SEED = 2027
SHARES = np.linspace(0, 1, 201)
THORNTON = inc.load_scenario("thornton").game
SWISSMETRO = {
    "options": {"TRAIN": 1, "SM": 2, "CAR": 3},
    "cost": "CO",
    "features": ["TT"],
    "available": "AV",
    "where": "PURPOSE in (1, 3) and CHOICE > 0",
    "derive": {"TRAIN_CO": "TRAIN_CO * (1 - GA)", "SM_CO": "SM_CO * (1 - GA)"},
}
# Take-up against the payment as a share of the largest, and the value of acting in that unit.
CURVES = {
    "a straight line": (0.25 + 0.5 * SHARES, 1.6),
    "a logit": (expit(-2 + 5 * SHARES), 1.2),
    "a jump, then little": (0.3 + 0.25 * (SHARES > 0) + 0.1 * SHARES, 0.8),
    "a quick ceiling": (0.15 + 0.45 * (1 - np.exp(-8 * SHARES)), 2),
    "a threshold": (0.15 + 0.65 * expit(30 * (SHARES - 0.33)), 1.4),
    "a late threshold": (0.05 + 0.6 * expit(20 * (SHARES - 0.75)), 2.2),
    "no response (best: nothing)": (0.35 + 0 * SHARES, 1.5),
    "a small value (best: nothing)": (0.4 + 0.4 * SHARES, 0.6),
    "a large value (best: the most)": (0.1 + 0.6 * SHARES**0.7, 6),
    "a rise at the top (best: the most)": (0.2 + 0.55 * SHARES**10, 2.5),
}


def row(game: object, principal: object, runs: int) -> dict:
    return inc.run(inc.Scenario(game, {"p": principal}, 5000, runs, SEED))["p"]


def advantage(game: object, runs: int) -> float:
    return row(game, "grid", 2 * runs)["regret"] / row(game, "population", runs)["regret"]


def regret(data: Path | None) -> None:
    heading("Populations: 5,000 people in batches of 100")
    report("Thornton, value 3: loss", row(THORNTON, "population", 200)["loss_percent"], "%", at_most=1)
    ratios = []
    for name, (curve, value) in CURVES.items():
        ratios.append(
            advantage(inc.PopulationGame(inc.agents.Curve(np.c_[SHARES, curve]), [0, value], 1), 40)
        )
        report(f"  {name}: regret lower than the grid's", ratios[-1], "x", at_least=0.8)
    report("Geometric mean of those", np.exp(np.log(ratios).mean()), "x", at_least=1.5)

    logit = inc.load_scenario("swissmetro").game.population
    menus = inc.fit(data / "swissmetro.csv", **SWISSMETRO).sample(2000) if data else logit.menus
    for kind, target in ((inc.agents.Logit, 5), (inc.agents.MixedLogit, 2)):
        population = kind(
            [-0.7012, 0, -0.1546], 0.010838, [-0.010838, -0.012778], menus.by_option(), menus.available
        )
        ratio = advantage(inc.PopulationGame(population, [500, 200, 0], 500), 30)
        report(
            f"Swissmetro, {'real' if data else 'made-up'} menus, {kind.__name__}: lower than the grid's",
            ratio,
            "x",
            at_least=target,
        )
    for name, population, values, most, budget in (
        ("Thornton, value 10", THORNTON.population, [0, 10], 3, 1000),
        ("Swissmetro", logit, [500, 200, 0], 500, 100_000),
    ):
        kept = (
            100
            - row(inc.PopulationGame(population, values, most, budget=budget), "population", 10)[
                "loss_percent"
            ]
        )
        report(f"{name}, budget {budget:,}: share of the best fixed policy's value", kept, "%", at_least=95)


def coverage(runs: int = 100) -> None:
    heading("How often 90% intervals cover the truth")
    hits: dict[str, list[bool]] = {"Take-up at five payments": [], "The best offer": [], "Money values": []}
    rng, payments = np.random.default_rng(SEED), np.array([0, 0.1, 0.25, 0.5, 0.8])
    interior = [
        (curve, value) for name, (curve, value) in CURVES.items() if "best" not in name and "jump" not in name
    ]
    for run in range(runs):
        curve, value = interior[run % len(interior)]
        game = inc.PopulationGame(inc.agents.Curve(np.c_[SHARES, curve]), [0, value], 1)
        principal = inc.PopulationPrincipal(2, 5000, 1.0, values=[0, value], seed=SEED + run)
        inc.simulate(principal, game, seed=SEED + run)
        estimates, truth = principal.estimates(payments=payments), np.interp(payments, SHARES, curve)
        hits["Take-up at five payments"] += list(
            (estimates.take_up.low[1] <= truth) & (truth <= estimates.take_up.high[1])
        )
        hits["The best offer"].append(
            estimates.best_offer.low[1] <= game.best_payments()[0, 1] <= estimates.best_offer.high[1]
        )
    population = inc.agents.Logit([0, -1, -0.5], 0.8, [-0.5, 0.2], rng.normal(size=(500, 3, 2)))
    game = inc.PopulationGame(population, [0, 5, 3], 4)
    for run in range(runs):
        principal = inc.PopulationPrincipal(3, 3000, 4.0, dim=2, values=game.values, seed=SEED + run)
        inc.simulate(principal, game, seed=SEED + run)
        for (_, low, high), weight in zip(principal.estimates().money_values.values(), (-0.5, 0.2)):
            hits["Money values"].append(low <= weight / 0.8 <= high)
    for name, covered in hits.items():
        report(name, 100 * np.mean(covered), "%", at_least=85, at_most=95)


def speed() -> None:
    heading("Populations: speed, one core")
    population, rng = inc.load_scenario("swissmetro").game.population, np.random.default_rng(SEED)
    principal = inc.PopulationPrincipal(3, 10**6, 500.0, dim=2, values=[500, 200, 0], budget=5e7, seed=0)
    features, available = population.menus.features, population.menus.available
    principal.cancel(principal.offer_batch(features, available))
    times = []
    for _ in range(10):
        menus = rng.integers(population.menus.size, size=100_000)
        start = time.process_time()
        batch = principal.offer_batch(features[menus], available[menus])
        offered = time.process_time()
        choices = (population.shares(menus, batch.payments).cumsum(axis=1) < rng.random((100_000, 1))).sum(
            axis=1
        )
        principal.observe_batch(batch, choices)
        principal.state()
        times.append((offered - start, time.process_time() - offered))
    report("100,000 offers, with features and a budget", min(offer for offer, _ in times), "s", at_most=1)
    report("Learning from the first 100,000 outcomes", times[0][1], "s")
    report("  and from the tenth 100,000", times[-1][1], "s")
    single = inc.PopulationPrincipal(2, 10**6, 3.0, values=[0, 3], seed=0)
    inc.simulate(single, THORNTON, rounds=5000)
    report(
        "offer + observe, one person",
        best_time(lambda: [single.observe(single.offer(), n % 2) for n in range(1000)]) * 1e3,
        "µs",
    )


def main(data: Path | None = None) -> None:
    regret(data)
    coverage()
    speed()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
