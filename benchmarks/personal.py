"""Personal offers: `PopulationPrincipal` with default settings, where people differ and the world moves.

Name parts to run only those: `python benchmarks/personal.py seasons coverage`.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from harness import heading, report
from peers import PEERS, Incentiva, LightGBM
from scipy.special import expit
from scipy.stats import gmean
from threadpoolctl import threadpool_limits
from worlds import HELD_OUT, KINDS, World, play, three_options

import incentiva as inc
from incentiva.agents import Customers
from incentiva.simulation.assembly import build_principal

SEED = 2027
MEASURED = range(10, 14)
# Each week's shift in the log-odds of buying.
SEASONS = {
    "no drift": np.zeros(8),
    "+1.2 in week 1": 1.2 * np.eye(8)[0],
    "+1.2 in week 4": 1.2 * np.eye(8)[3],
    "rising to +1": np.linspace(0, 1, 8),
    "falling to -1": np.linspace(0, -1, 8),
}
COLUMNS = {"score": {"mean": 0}, "spend": {"median": 90}, "segment": {"levels": ["A", "B", "C"]}}
UNEQUAL = {
    "columns": COLUMNS,
    "baseline": {"constant": -1.8, "score": 0.6, "spend": 0.3},
    "response": {"constant": 0.1, "score": 0.03, "segment=A": 0.12, "segment=C": -0.12},
}


def _shop(customers: Customers, batch: int, max_payment: float = 20, **rules: object) -> inc.PopulationGame:
    return inc.PopulationGame(customers, [0, 30], max_payment, batch=batch, **rules)


def _seasonal(shifts: np.ndarray, size: int) -> Customers:
    steps = [[week * size + end, shift] for week, shift in enumerate(shifts) for end in (0, size - 1)]
    return Customers(-1.8, 0.12, season=steps)


def _loss(
    game: inc.PopulationGame, horizon: int, runs: int, principal: str = "population", since: int = 0
) -> float:
    """The percentage of the attainable gain that is lost from round `since` on. No offer loses all of it."""
    scenario = inc.Scenario(game, {name: name for name in (principal, "no-offer")}, horizon, runs, SEED)

    def regret(name: str) -> float:
        totals = np.mean([np.r_[0, scenario.trace(name, run).trace.regret] for run in range(runs)], axis=0)
        return totals[-1] - totals[since]

    return 100 * regret(principal) / regret("no-offer")


def _beside_peers(
    kinds: Sequence[str], variants: Sequence[int], peers: Sequence[type], **sizes: int
) -> np.ndarray:
    """players × kinds: the mean losses, with Incentiva's first."""
    losses = []
    for kind in kinds:
        ours, *theirs = row = [
            np.mean([play(World(kind, variant), player, **sizes).loss for variant in variants])
            for player in (Incentiva, *peers)
        ]
        report(f"{kind}: Incentiva", ours, "%", at_most=round(min(theirs, default=0), 2))
        for peer, loss in zip(peers, theirs):
            report(f"  {peer.__name__}", loss, "%")
        losses.append(row)
    return np.transpose(losses)


def worlds(
    variants: Sequence[int] = MEASURED, peers: Sequence[type] = PEERS, batches: int = 20, size: int = 1000
) -> None:
    heading(f"Personal offers: loss as a share of the attainable gain, variants {list(variants)}")
    ours, *theirs = gmean(_beside_peers(KINDS, variants, peers, batches=batches, size=size), axis=1)
    report("Geometric mean: Incentiva", ours, "%", at_most=6)
    for peer, loss in zip(peers, theirs):
        report(f"  {peer.__name__}", loss, "%")


def held_out(
    variants: Sequence[int] = MEASURED, peers: Sequence[type] = PEERS, batches: int = 20, size: int = 1000
) -> None:
    heading("The same loss, in worlds of other kinds that nothing was tuned on")
    _beside_peers(HELD_OUT, variants, peers, batches=batches, size=size)
    games = [three_options(variant, size) for variant in variants]
    ours, grid = (
        np.mean([_loss(game, batches * size, 1, name) for game in games]) for name in ("population", "grid")
    )
    report("three options with menus: Incentiva", ours, "%", at_most=round(grid, 2))
    report("  Thompson sampling over a grid", grid, "%")


def seasons(runs: int = 20, size: int = 3000) -> None:
    heading(f"Share of the attainable gain: {size:,} people a week for 8 weeks")
    for name, shifts in SEASONS.items():
        game = _shop(_seasonal(shifts, size), size)
        report(name, 100 - _loss(game, len(shifts) * size, runs), "%", at_least=88)


def coverage(runs: int = 100, size: int = 1000) -> None:
    heading("How often 90% intervals cover the truth of the last week")
    horizon, payments = 8 * size, np.array([0, 2, 5, 10, 15.0])
    for name, customers in (
        ("A rising season", _seasonal(SEASONS["rising to +1"], size)),
        ("A holiday in week 4", _seasonal(SEASONS["+1.2 in week 4"], size)),
        ("Unequal responses", Customers(**UNEQUAL)),
    ):
        game, everyone = _shop(customers, size), np.arange(100_000)
        now = customers.draw(np.random.default_rng(SEED), np.full(len(everyone), horizon - 1))
        take_up = [
            now.shares(everyone, np.tile([0, each], (len(everyone), 1)))[:, 1].mean() for each in payments
        ]
        best = now.best_payments(game.values, np.linspace(0, game.max_payment, 401))[:, 1].mean()
        found = []
        for seed in range(SEED, SEED + runs):
            principal = build_principal("population", game, horizon, seed)
            inc.simulate(principal, game, seed=seed)
            found.append(principal.estimates(payments=payments))
        for what, truth, intervals in (
            ("take-up at five payments", take_up, [each.take_up for each in found]),
            ("the best offer", best, [each.best_offer for each in found]),
        ):
            covered = [(low[1] <= truth) & (truth <= high[1]) for _, low, high in intervals]
            report(f"{name}: {what}", 100 * np.mean(covered), "%", at_least=85, at_most=95)


class _OneBadCell:
    """Passes everything on, but for a 9999 in the first batch: in the column `spoiled`, or as a buyer's reward."""

    def __init__(self, principal: inc.PopulationPrincipal, spoiled: str | None) -> None:
        self.principal, self.spoiled = principal, spoiled

    def offer_batch(self, table: dict[str, np.ndarray], available: np.ndarray) -> object:
        if self.spoiled in table:
            table[self.spoiled][0], self.spoiled = 9999, None
        return self.principal.offer_batch(table, available)

    def observe_batch(self, batch: object, choices: np.ndarray, rewards: np.ndarray) -> None:
        if self.spoiled == "reward":
            rewards[choices.argmax()], self.spoiled = 9999, None
        self.principal.observe_batch(batch, choices, rewards)


def bad_cells(runs: int = 20, size: int = 300) -> None:
    heading(f"What one 9999 among {12 * size:,} rows costs, as a share of the profit")
    for name, spoiled, rules in (
        ("In a feature", "score", {}),
        ("In a reward", "reward", {"known_values": False, "noise": 5}),
    ):
        game, profits = _shop(Customers(**UNEQUAL), size, **rules), dict.fromkeys((None, spoiled), 0.0)
        for seed in range(SEED, SEED + runs):
            for place in profits:
                player = _OneBadCell(build_principal("population", game, 12 * size, seed), place)
                profits[place] += inc.simulate(player, game, rounds=12 * size, seed=seed).principal_utility
        report(name, 100 * (1 - profits[spoiled] / profits[None]), "%", at_most=2)


def learned_values(runs: int = 10, size: int = 1000) -> None:
    heading("Margins of 4 and 60, as a feature and as the reward: who gets the best amount in week 8")
    amounts, best, right = np.arange(0, 21, 5), {}, {4: [], 60: []}
    for margin in right:
        best[margin] = amounts[(expit(-1.8 + 0.12 * amounts) * (margin - amounts)).argmax()]
    for seed in range(SEED, SEED + runs):
        rng = np.random.default_rng(seed)
        principal = inc.PopulationPrincipal(2, 8 * size, 20, features=["margin"], amounts=amounts, seed=seed)
        for _ in range(8):
            margins = rng.choice(list(right), size)
            batch = principal.offer_batch({"margin": margins})
            acted = rng.random(size) < expit(-1.8 + 0.12 * batch.payments[:, 1])
            principal.observe_batch(batch, acted, acted * margins)
        for margin, shares in right.items():
            shares.append(np.mean(batch.payments[margins == margin, 1] == best[margin]))
    for margin, shares in right.items():
        report(f"A margin of {margin}, where {best[margin]} is best", 100 * np.mean(shares), "%")


def changing_response(runs: int = 10, size: int = 1000) -> None:
    heading("A response that changes after 10 of 20 batches: loss in the last 5, of the attainable gain")
    swapped = UNEQUAL["response"] | {"segment=A": -0.12, "segment=C": 0.12}
    for name, before, after in (
        ("No change", UNEQUAL["response"], UNEQUAL["response"]),
        ("Two segments swap", UNEQUAL["response"], swapped),
        ("Money starts to work", 0.0, 0.15),
        ("Money works a third as well", 0.3, 0.1),
    ):
        customers = Customers(**UNEQUAL | {"response": before}, change={"at": 10 * size, "response": after})
        report(name, _loss(_shop(customers, size), 20 * size, runs, since=15 * size), "%")


def loose_limit(runs: int = 20, size: int = 500) -> None:
    heading("Learned values: loss over 20 batches, of the attainable gain")
    customers = Customers(-1.8, 2.5, curve=[[0, 0], [3, 0.3], [8, 0.9], [20, 1]])
    for most in (20, 2000):
        game = _shop(customers, size, most, known_values=False, noise=5)
        report(f"max_payment = {most:,}, where 8 is best", _loss(game, 20 * size, runs), "%")


def cpu(batches: int = 20, size: int = 1000) -> None:
    heading(f"CPU for a whole world's {batches} batches")
    players = (Incentiva, LightGBM)
    for player in players:  # Imports and compiles.
        play(World(KINDS[0], 0), player, 3, size)
    ours, theirs = np.mean(
        [[play(World(kind, 0), p, batches, size).seconds for p in players] for kind in KINDS], axis=0
    )
    report("Incentiva", ours, "s")
    report("LightGBM", theirs, "s")
    report("  as a multiple of LightGBM's", ours / theirs, "x", at_most=1)


def _wide_shop(size: int) -> inc.PopulationGame:
    kinds = [
        {"mean": 0, "blank": 0.1},
        {"median": 90},
        {"days_ago": 365},
        {"yes": 0.3},
        {"levels": 8},
        {"levels": 300},
    ]
    columns = COLUMNS | {f"extra{place}": kinds[place % len(kinds)] for place in range(30 - len(COLUMNS))}
    return _shop(Customers(**UNEQUAL | {"columns": columns}), size)


def _measured(work: Callable[..., float], *arguments: int) -> tuple[float, float]:
    with threadpool_limits(1):
        seconds = work(*arguments)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**30 if sys.platform == "darwin" else 2**20
    )


def _alone(work: Callable[..., float], *arguments: int) -> tuple[float, float]:
    """The seconds that `work` returns, and its peak in GB. A fork server's child inherits no earlier peak."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measured, work, *arguments).result()


def _offer_to_many(people: int, size: int) -> float:
    game, rng = _wide_shop(size), np.random.default_rng(SEED)
    principal = build_principal("population", game, 4 * size + people, SEED)
    inc.simulate(principal, game, rounds=4 * size, seed=SEED)
    table = game.population.draw(rng, np.zeros(people, int)).table(np.arange(people))
    start = time.process_time()
    principal.offer_batch(table)
    return time.process_time() - start


def million(people: int = 1_000_000, size: int = 5000) -> None:
    heading(f"Offers to {people:,} people with 30 raw columns, after {4 * size:,} outcomes")
    seconds, peak = _alone(_offer_to_many, people, size)
    report("CPU", seconds, "s", at_most=10)
    report("Peak memory, with the table", peak, "GB", at_most=2)


def update_cost(batches: int = 100, size: int = 5000) -> None:
    heading(f"Learning from a batch of {size:,}: mean CPU in each fifth of {batches} batches")
    world, rng, times = World("segments", 0), np.random.default_rng(SEED), []
    play(world, Incentiva, 2, size)  # Compiles.
    player = Incentiva(world, batches * size)
    for _ in range(batches):
        table = world.people(rng, size)
        payments = player.offer(table)
        acted, start = rng.random(size) < world.take_up(table, payments[:, None])[:, 0], time.process_time()
        player.observe(table, payments, acted)
        times.append(time.process_time() - start)
    fifths = [part.mean() for part in np.array_split(times, 5)]
    for place, seconds in enumerate(fifths):
        report(f"Fifth {place + 1}", 1000 * seconds, "ms")
    # The first fifth is cheap, because there is little past yet. A quarter is allowed for noise.
    report("The last, as a multiple of the second", fifths[-1] / fifths[1], "x", at_most=1.25)


def _batch_of_menus(options: int, dim: int, batches: int, size: int) -> float:
    """Half of the features are the options' and half are the person's."""
    rng = np.random.default_rng(SEED)
    menus = rng.standard_normal((size, options, dim))
    menus[:, :, dim // 2 :] = menus[:, :1, dim // 2 :]
    population = inc.agents.Logit(rng.normal(0, 0.5, options), 0.5, rng.normal(0, dim**-0.5, dim), menus)
    game = inc.PopulationGame(population, rng.uniform(0, 10, options), 5, step=0.1, batch=size)
    principal = build_principal("population", game, (1 + batches) * size, SEED)
    inc.simulate(principal, game, rounds=size, seed=SEED)  # Compiles.
    start = time.process_time()
    inc.simulate(principal, game, rounds=batches * size, seed=SEED + 1)
    return (time.process_time() - start) / batches


def many_options(
    options: int = 100, dims: Sequence[int] = (10, 100), batches: int = 4, size: int = 1000
) -> None:
    heading(f"Many options: a batch of {size:,} in the simulator")
    for dim in dims:
        name = f"{options} options × {dim} features"
        try:
            seconds, peak = _alone(_batch_of_menus, options, dim, batches, size)
        except inc.IncentivaError as error:
            print(f"{name} is refused: {error}", flush=True)
            continue
        report(f"{name}: CPU", seconds, "s")
        report("  peak memory", peak, "GB")


PARTS = {
    part.__name__: part
    for part in (
        worlds,
        held_out,
        seasons,
        coverage,
        bad_cells,
        learned_values,
        changing_response,
        loose_limit,
        cpu,
        million,
        update_cost,
        many_options,
    )
}


def main(names: Sequence[str] = ()) -> None:
    for name in names or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    chosen = parser.parse_args().parts
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}: choose from {', '.join(PARTS)}")
    with threadpool_limits(1):
        main(chosen)
