"""IPA on fixed arms, beside Numba loops, a JAX loop and river."""

import tempfile
from collections.abc import Callable

import numpy as np
from hand_loops import plain_ucb, strongest_ucb
from harness import best_time, best_times, command, heading, report

import incentiva as inc

HORIZON = 10_000
TABLE_3 = inc.load_scenario("paper").game


def with_jax(means: np.ndarray, runs: int, at_once: int = 100) -> Callable:
    import jax
    import jax.numpy as jnp

    means32, radius = jnp.asarray(means, jnp.float32), np.float32(2 * np.sqrt(np.log(HORIZON)))

    def step(state: tuple, noise: jax.Array) -> tuple:
        counts, totals = state
        indices = jnp.where(counts > 0, totals / counts + radius / jnp.sqrt(counts), jnp.inf)
        pulled = jax.nn.one_hot(indices.argmax(axis=1), len(means))
        return (counts + pulled, totals + pulled * (means32 + noise[:, None])), None

    @jax.jit
    def play(key: jax.Array) -> jax.Array:
        empty = jnp.zeros((at_once, len(means)))
        return jax.lax.scan(step, (empty, empty), jax.random.normal(key, (HORIZON, at_once)))[0][0]

    return lambda: [play(jax.random.key(seed)).block_until_ready() for seed in range(runs // at_once)]


def simulation(game: inc.Game | inc.ContextualGame, horizon: int, runs: int, principal: object) -> Callable:
    scenario = inc.Scenario(game, {"timed": principal}, horizon, runs)
    return lambda: inc.run(scenario, jobs=1)


def simulator_rate(game: inc.Game, horizon: int, runs: int, principal: object = "ipa") -> float:
    return horizon * runs / best_time(simulation(game, horizon, runs, principal))


def by_hand(kind: type, rounds: int) -> Callable:
    """Calls offer and observe, replaying the choices and rewards of a simulated run."""
    trace = inc.simulate(kind(5, rounds, seed=0), TABLE_3, seed=0, trace=True).trace
    replies = list(zip(trace.choice.tolist(), trace.reward.tolist()))

    def play() -> None:
        principal = kind(5, rounds, seed=0)
        for choice, reward in replies:
            principal.observe(principal.offer(), choice, reward)

    return play


def with_river(rounds: int) -> Callable:
    from river import bandit

    arms, means = list(range(5)), (-TABLE_3.gaps).tolist()
    noise = np.random.default_rng(0).normal(size=rounds).tolist()

    def play() -> None:
        policy = bandit.UCB(delta=1)
        for draw in noise:
            arm = policy.pull(arms)
            policy.update(arm, means[arm] + draw)

    return play


def throughput(runs: int = 10_000) -> None:
    heading("Fixed arms: the simulator on Table 3, one core")
    rng, means = np.random.Generator(np.random.SFC64(0)), -TABLE_3.gaps  # NumPy's fastest generator
    erratic = inc.Game(
        TABLE_3.agent_rewards, TABLE_3.principal_rewards, agent={"type": "erratic", "rate": 0.01}
    )
    times = best_times(
        lambda: plain_ucb(means, HORIZON, runs, rng),
        lambda: strongest_ucb(means, HORIZON, runs, rng),
        with_jax(means, runs),
        simulation(TABLE_3, HORIZON, runs, "ipa"),
        simulation(TABLE_3, HORIZON, runs, "adaptive-ipa"),
        simulation(erratic, HORIZON, runs, "adaptive-ipa"),
    )
    plain, strongest, jax, ours, adaptive, unsteady = (runs * HORIZON / seconds for seconds in times)
    for name, loop, rate in (("Plain", plain_ucb, plain), ("Strongest", strongest_ucb, strongest)):
        report(f"{name} Numba loop", rate / 1e6, "M/s")
        report("  its regret", -loop(means, HORIZON, 1000, rng) / 1000)
    report("JAX loop, 100 runs at once", jax / 1e6, "M/s")
    report("IPA, a steady agent", ours / 1e6, "M/s")
    report("  against the plain loop", ours / plain, "x", at_least=1.5)
    report("  against the strongest loop", ours / strongest, "x")
    report("  against the JAX loop", ours / jax, "x", at_least=2)
    report("AdaptiveIPA, a steady agent", adaptive / 1e6, "M/s")
    report("  against the strongest loop", adaptive / strongest, "x")
    report("AdaptiveIPA, an agent who chooses at random in 1% of rounds", unsteady / 1e6, "M/s")
    report("  against the strongest loop", unsteady / strongest, "x")
    games = np.random.default_rng(0)
    wide = simulator_rate(inc.Game(games.random(1000), games.random(1000)), 10**6, 10)
    report("Cost of a round with 1,000 arms, against 5", ours / wide, "x", at_most=200)


def latency(rounds: int = 200_000) -> None:
    heading("Fixed arms: offer + observe from Python")
    kinds = (inc.AdaptiveIPA, inc.IPA)
    river, *ours = best_times(with_river(rounds), *(by_hand(kind, rounds) for kind in kinds), repeats=5)
    report("river's pull + update", river / rounds * 1e6, "µs")
    for kind, seconds, target in zip(kinds, ours, (1, 2)):
        report(kind.__name__, seconds / rounds * 1e6, "µs")
        report("  faster than river", river / seconds, "x", at_least=target)


def commands() -> None:
    heading("Fixed arms: the command line")
    rng = np.random.Generator(np.random.SFC64(0))
    plain = 2000 * HORIZON / best_time(lambda: plain_ucb(-TABLE_3.gaps, HORIZON, 2000, rng))
    ipa = ("run", "paper", "--principal", "ipa", "--jobs", 1)
    command("run", "paper")
    whole = 100_000 * HORIZON / command(*ipa, "--runs", 100_000).seconds
    report(
        "incentiva run, 100,000 runs, start-up included, against the plain loop",
        whole / plain,
        "x",
        at_least=1.5,
    )
    report(
        "Memory: 100 runs of 1,000,000 rounds", command(*ipa, "--horizon", 10**6).megabytes, "MB", at_most=500
    )
    report(
        "Memory: 30,000 runs of 10,000 rounds", command(*ipa, "--runs", 30_000).megabytes, "MB", at_most=500
    )
    report("incentiva run paper, compiled", command("run", "paper").seconds, "s")
    with tempfile.TemporaryDirectory() as empty:
        report("incentiva run paper, first time", command("run", "paper", INCENTIVA_CACHE=empty).seconds, "s")


def main() -> None:
    throughput()
    latency()
    commands()


if __name__ == "__main__":
    main()
