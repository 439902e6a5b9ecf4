"""Contextual IPA beside a Numba LinUCB loop and the LinUCB of `contextualbandits`."""

import math
import time
from functools import partial

import numpy as np
from arms import HORIZON, simulation
from hand_loops import linucb
from harness import best_time, best_times, heading, report

import incentiva as inc


def random_game(dim: int, options: int) -> inc.ContextualGame:
    return inc.ContextualGame("random", "random", dim=dim, menus={"type": "random", "options": options})


def unit_menus(rounds: int, options: int, dim: int) -> np.ndarray:
    menus = np.random.default_rng(0).normal(size=(rounds, options, dim))
    return menus / np.linalg.norm(menus, axis=2, keepdims=True)


def peer_round(dim: int, options: int, rounds: int = 3000) -> float:
    from contextualbandits.linreg import LinearRegression

    menus, reward = unit_menus(rounds, options, dim), np.zeros(1)

    def play() -> None:
        model = LinearRegression(fit_intercept=False, method="sm", use_float=False).fit(menus[0][:1], reward)
        for menu in menus:
            chosen = model.predict_ucb(menu).argmax()
            model.partial_fit(menu[chosen : chosen + 1], reward)

    return best_time(play) / rounds


def python_round(dim: int, options: int, kind: type = inc.ContextualIPA, rounds: int = 3000) -> float:
    """Seconds for offer and observe after the search, replaying a simulated run."""
    menus = unit_menus(3 * rounds, options, dim)
    listed = {"type": "listed", "actions": menus.reshape(-1, dim), "sizes": [options] * len(menus)}
    game = inc.ContextualGame("random", "random", dim=dim, menus=listed)
    trace = inc.simulate(kind(dim, len(menus), seed=0), game, seed=0, trace=True).trace
    replies = list(zip(menus, trace.choice.tolist(), trace.reward.tolist()))
    times = []
    for _ in range(3):
        principal = kind(dim, len(menus), seed=0)
        for part in (replies[:-rounds], replies[-rounds:]):
            start = time.process_time()
            for menu, choice, reward in part:
                principal.observe(principal.offer(menu), choice, reward)
        times.append(time.process_time() - start)
    return min(times) / rounds


def run_time(dim: int, options: int, horizon: int, kind: type = inc.ContextualIPA) -> float:
    game = random_game(dim, options)
    return best_time(lambda: inc.simulate(kind(dim, horizon, seed=0), game, seed=0), repeats=2)


def throughput() -> None:
    heading("Menus: the simulator against a bare Numba LinUCB loop, one core")
    rng = np.random.Generator(np.random.SFC64(0))
    for dim, options, horizon, runs in ((5, 10, HORIZON, 20), (5, 10, 10**6, 1), (20, 100, HORIZON, 2)):
        menus, theta = unit_menus(1000, options, dim), np.full(dim, dim**-0.5)
        names = ("contextual-ipa", "adaptive-contextual-ipa")
        fresh, drawn, *ours = best_times(
            partial(linucb, theta, menus, horizon * runs, True, rng),
            partial(linucb, theta, menus, horizon * runs, False, rng),
            *(simulation(random_game(dim, options), horizon, runs, name) for name in names),
        )
        thousands = runs * horizon / 1e3
        report(f"d = {dim}, {options} fresh actions, T = {horizon:,}: the loop", thousands / fresh, "k/s")
        report("  the loop, with actions drawn beforehand", thousands / drawn, "k/s")
        for name, seconds in zip(names, ours):
            report(f"  {name}", thousands / seconds, "k/s")
            report("    against the loop with fresh actions", fresh / seconds, "x")
    report(
        "AdaptiveContextualIPA: offer + observe, d = 5, 10 actions",
        python_round(5, 10, inc.AdaptiveContextualIPA) * 1e6,
        "µs",
    )


def main() -> None:
    throughput()
    heading("Contextual IPA, one core")
    for dim, runs in ((2, 20), (5, 10), (10, 5), (20, 3), (50, 1)):
        scenario = inc.Scenario(
            random_game(dim, 10 if dim <= 5 else 20), {"ipa": "contextual-ipa"}, 10_000, runs
        )
        inc.run(scenario, runs=1, horizon=10)
        start = time.process_time()
        rounds = inc.run(scenario, jobs=1)["ipa"]["search_rounds"]
        seconds = (time.process_time() - start) / runs
        report(f"d = {dim}: search rounds over d·log₂T", rounds / dim / math.log2(10_000), at_most=2)
        report("  a run of 10,000 rounds", seconds, "s")
    small, large = peer_round(5, 10), peer_round(20, 100)
    report("LinUCB, d = 5, 10 actions", small * 1e6, "µs")
    report("LinUCB, d = 20, 100 actions", large * 1e6, "µs")
    report(
        "A whole run, d = 5, 10 actions, T = 100,000", small * 1e5 / run_time(5, 10, 10**5), "x", at_least=15
    )
    report("offer + observe, d = 5, 10 actions", small / python_round(5, 10), "x", at_least=2)
    report("offer + observe, d = 20, 100 actions", large / python_round(20, 100), "x", at_least=1)
    report("A run of 10,000 rounds, d = 5, 1,000 actions", run_time(5, 1000, 10**4), "s")


if __name__ == "__main__":
    main()
