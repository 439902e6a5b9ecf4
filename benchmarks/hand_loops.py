"""What a user could write in place of Incentiva. Each loop is the bandit alone, with no agent and no prices.

Each returns the mean rewards that it earned, so that a fast loop can be seen to learn.
"""

import numba
import numpy as np

_BLAS_PAYS_ABOVE = 10  # features: plain loops are faster with 5, and BLAS with 20


@numba.njit
def plain_ucb(means: np.ndarray, horizon: int, runs: int, rng: np.random.Generator) -> float:
    """Algorithm 4 as printed: every index is computed in every round."""
    earned, log_horizon = 0.0, np.log(horizon)
    for _ in range(runs):
        counts, averages = np.zeros(len(means)), np.zeros(len(means))
        for now in range(horizon):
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


def strongest_ucb(means: np.ndarray, horizon: int, runs: int, rng: np.random.Generator) -> float:
    """The same choices, with noise drawn in blocks, bonuses from a table, and the leader and runner-up cached."""
    shares = 1 / np.arange(1, horizon + 1)
    bonuses, noise, earned = 2 * np.sqrt(np.log(horizon) * shares), np.empty(horizon), 0.0
    for _ in range(runs):
        earned += _follow_the_leader(means, shares, bonuses, noise, rng)
    return earned


@numba.njit
def _follow_the_leader(
    means: np.ndarray, shares: np.ndarray, bonuses: np.ndarray, noise: np.ndarray, rng: np.random.Generator
) -> float:
    for now in range(len(noise)):
        noise[now] = rng.standard_normal()
    counts, totals = np.zeros(len(means), np.int64), np.zeros(len(means))
    indices, now = np.full(len(means), np.inf), 0
    while now < len(noise):
        leader, runner_up = 0, -np.inf
        for other in range(1, len(means)):
            runner_up = max(runner_up, min(indices[other], indices[leader]))
            if indices[other] > indices[leader]:
                leader = other
        mean, count, total = means[leader], counts[leader], totals[leader]
        while True:
            total += mean + noise[now]
            index = total * shares[count] + bonuses[count]
            count, now = count + 1, now + 1
            if index <= runner_up or now == len(noise):
                break
        counts[leader], totals[leader], indices[leader] = count, total, index
    return (counts * means).sum()


@numba.njit(fastmath=True)
def linucb(
    theta: np.ndarray, menus: np.ndarray, horizon: int, fresh: bool, rng: np.random.Generator
) -> float:
    """LinUCB with rank-one updates. It goes through `menus`, or with `fresh` draws each round's unit actions."""
    options, dim = menus.shape[1:]
    inverse, weights = np.eye(dim), np.zeros(dim)
    drawn, pulls = np.zeros((options, dim)), np.zeros((options, dim))
    indices, earned = np.zeros(options), 0.0
    for now in range(horizon):
        menu = drawn if fresh else menus[now % len(menus)]
        if fresh:
            for option in range(options):
                squares = 0.0
                for i in range(dim):
                    menu[option, i] = draw = rng.standard_normal()
                    squares += draw * draw
                scale = 1 / np.sqrt(squares)
                for i in range(dim):
                    menu[option, i] *= scale
        if dim > _BLAS_PAYS_ABOVE:
            np.dot(menu, inverse, pulls)
        for option in range(options):
            estimate = variance = 0.0
            for i in range(dim):
                if dim <= _BLAS_PAYS_ABOVE:
                    inner = 0.0
                    for j in range(dim):
                        inner += inverse[i, j] * menu[option, j]
                    pulls[option, i] = inner
                estimate += weights[i] * menu[option, i]
                variance += pulls[option, i] * menu[option, i]
            indices[option] = estimate + np.sqrt(variance)
        chosen = indices.argmax()
        mean, surprise, scale = 0.0, rng.standard_normal(), 1.0
        for i in range(dim):
            scale += pulls[chosen, i] * menu[chosen, i]
            mean += theta[i] * menu[chosen, i]
            surprise += (theta[i] - weights[i]) * menu[chosen, i]
        for i in range(dim):
            gain = pulls[chosen, i] / scale
            weights[i] += gain * surprise
            for j in range(dim):
                inverse[i, j] -= gain * pulls[chosen, j]
        earned += mean
    return earned
