"""IPA on fixed arms, beside a plain Numba loop, a JAX loop and river."""

import tempfile

import numba
import numpy as np
from harness import best_time, command, heading, report

import incentiva as inc

HORIZON = 10_000
TABLE_3 = inc.load_scenario("paper").game


@numba.njit
def plain_ucb(means: np.ndarray, runs: int, rng: np.random.Generator) -> float:
    """Algorithm 4 as printed: every index is computed in every round."""
    earned, log_horizon = 0.0, np.log(HORIZON)
    for _ in range(runs):
        counts, averages = np.zeros(len(means)), np.zeros(len(means))
        for now in range(HORIZON):
            arm, best = now, -np.inf
            if now >= len(means):
                for other in range(len(means)):
                    index = averages[other] + 2 * np.sqrt(log_horizon / counts[other])
                    if index > best:
                        arm, best = other, index
            counts[arm] += 1
            averages[arm] += (means[arm] + rng.standard_normal() - averages[arm]) / counts[arm]
            earned += means[arm]
    return earned


@numba.njit
def tuned_ucb(means: np.ndarray, runs: int, rng: np.random.Generator) -> float:
    """Only the pulled arm's index is computed again."""
    earned, radius = 0.0, 2 * np.sqrt(np.log(HORIZON))
    for _ in range(runs):
        counts, totals, indices = np.zeros(len(means)), np.zeros(len(means)), np.full(len(means), np.inf)
        for _ in range(HORIZON):
            arm = 0
            for other in range(1, len(means)):
                if indices[other] > indices[arm]:
                    arm = other
            counts[arm] += 1
            totals[arm] += means[arm] + rng.standard_normal()
            indices[arm] = totals[arm] / counts[arm] + radius / np.sqrt(counts[arm])
            earned += means[arm]
    return earned


def jax_rate(means: np.ndarray, runs: int = 100) -> float:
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
        empty = jnp.zeros((runs, len(means)))
        return jax.lax.scan(step, (empty, empty), jax.random.normal(key, (HORIZON, runs)))[0][0]

    return runs * HORIZON / best_time(lambda: play(jax.random.key(0)).block_until_ready(), 10)


def simulator_rate(game: inc.Game, horizon: int, runs: int, principal: object = "ipa") -> float:
    scenario = inc.Scenario(game, {"timed": principal}, horizon, runs)
    return horizon * runs / best_time(lambda: inc.run(scenario, jobs=1))


def python_round(kind: type = inc.IPA, rounds: int = 200_000) -> float:
    """Seconds for offer and observe, replaying the choices and rewards of a simulated run."""
    trace = inc.simulate(kind(5, rounds, seed=0), TABLE_3, seed=0, trace=True).trace
    replies = list(zip(trace.choice.tolist(), trace.reward.tolist()))

    def play() -> None:
        principal = kind(5, rounds, seed=0)
        for choice, reward in replies:
            principal.observe(principal.offer(), choice, reward)

    return best_time(play) / rounds


def river_round(rounds: int = 200_000) -> float:
    from river import bandit

    arms, means = list(range(5)), (-TABLE_3.gaps).tolist()
    noise = np.random.default_rng(0).normal(size=rounds).tolist()

    def play() -> None:
        policy = bandit.UCB(delta=1)
        for draw in noise:
            arm = policy.pull(arms)
            policy.update(arm, means[arm] + draw)

    return best_time(play) / rounds


def main() -> None:
    heading("Fixed arms: IPA with UCB on Table 3, one core")
    rng = np.random.default_rng(0)
    plain = 2000 * HORIZON / best_time(lambda: plain_ucb(-TABLE_3.gaps, 2000, rng))
    tuned = 2000 * HORIZON / best_time(lambda: tuned_ucb(-TABLE_3.gaps, 2000, rng))
    jax, ours = jax_rate(-TABLE_3.gaps), simulator_rate(TABLE_3, HORIZON, 10_000)
    report("Plain Numba loop", plain / 1e6, "M/s")
    report("JAX loop, 100 runs at once", jax / 1e6, "M/s")
    report("inc.run", ours / 1e6, "M/s")
    report("  against the plain loop", ours / plain, "x", at_least=1.5)
    report("  against a Numba loop that keeps its indices", ours / tuned, "x")
    report("  against the JAX loop", ours / jax, "x", at_least=2)
    ipa = ("run", "paper", "--principal", "ipa", "--jobs", 1)
    command("run", "paper")
    whole = 100_000 * HORIZON / command(*ipa, "--runs", 100_000).seconds
    report(
        "incentiva run, 100,000 runs, start-up included, against the plain loop",
        whole / plain,
        "x",
        at_least=1.5,
    )
    wide = simulator_rate(inc.Game(rng.random(1000), rng.random(1000)), 10**6, 10)
    report("Cost of a round with 1,000 arms, against 5", ours / wide, "x", at_most=200)

    mine, river = python_round(), river_round()
    report("offer + observe", mine * 1e6, "µs")
    report("  faster than river's pull + update", river / mine, "x", at_least=2)

    report(
        "Memory: 100 runs of 1,000,000 rounds", command(*ipa, "--horizon", 10**6).megabytes, "MB", at_most=500
    )
    report(
        "Memory: 30,000 runs of 10,000 rounds", command(*ipa, "--runs", 30_000).megabytes, "MB", at_most=500
    )
    report("incentiva run paper, compiled", command("run", "paper").seconds, "s")
    with tempfile.TemporaryDirectory() as empty:
        report("incentiva run paper, first time", command("run", "paper", INCENTIVA_CACHE=empty).seconds, "s")


if __name__ == "__main__":
    main()
