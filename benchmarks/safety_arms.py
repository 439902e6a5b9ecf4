"""`AdaptiveIPA` under default settings, with a noisy agent and with rare or skewed rewards.

No default was tuned on the games marked so. They measure that only while none is: tune on the others.
"""

import math

import numpy as np
from harness import heading, report

import incentiva as inc

SEED, HORIZON = 2027, 100_000
S, THETA = [0.64, 0.99, 0.73, 0.61, 0.59], [0.30, 0.24, 0.88, 0.07, 0.65]


class Sales(inc.Compiled):
    """With some chance a log-normal sale, and otherwise nothing."""

    def __init__(self, rng: inc.Stream, chance: float = 0.2, spread: float = 1.0) -> None:
        self.rng, self.chance, self.spread = rng, chance, spread

    def draw(self, option: int, mean: float) -> float:
        size = math.exp(self.spread * (self.rng.standard_normal() - self.spread / 2))
        return mean / self.chance * size if self.rng.random() < self.chance else 0.0


def best_fixed_regret(s: np.ndarray, theta: np.ndarray, temperature: float) -> float:
    """The regret a round of the best payment on one arm, against a softmax agent."""
    best = -math.inf
    for arm in range(len(s)):
        amounts = np.maximum(s.max() - s[arm] + temperature * np.linspace(-10, 20, 601), 0)
        payments = np.outer(amounts, np.arange(len(s)) == arm)
        utilities = s + payments
        weights = np.exp((utilities - utilities.max(axis=1, keepdims=True)) / temperature)
        best = max(best, ((weights * (theta - payments)).sum(axis=1) / weights.sum(axis=1)).max())
    return (s + theta).max() - s.max() - best


def noisy(s: object, theta: object, temperature: float, **settings: object) -> inc.Game:
    return inc.Game(s, theta, agent={"type": "softmax", "temperature": temperature}, **settings)


NOISY = {f"Table 3 at {t:g}": noisy(S, THETA, t) for t in (0.0001, 0.001, 0.01, 0.1)} | {
    "Five random arms at 0.001": noisy("random", "random", 0.001, arms=5),
    "Twenty random arms at 0.03": noisy("random", "random", 0.03, arms=20),
}
NOISY_UNTUNED = {
    "Prices near 100, at 0.5": noisy([120, 40, 90], [10, 150, 30], 0.5, noise=60),
    "Two favourites, at 0.005": noisy([0.8, 0.8, 0.3], [0.1, 0.3, 1.2], 0.005),
    "The free arm is best, but barely free, at 0.02": noisy([0.5, 0.49, 0.1], [0.9, 0.2, 0.5], 0.02),
    "Conversions, at 0.0005": noisy([0.03, 0.01, 0], [0.05, 0.15, 0.1], 0.0005, rewards="bernoulli"),
    "Fifty random arms at 0.01": noisy("random", "random", 0.01, arms=50),
}
SKEWED = {
    "Conversions of 1% and 2%": inc.Game([0.002, 0], [0.01, 0.02], rewards="bernoulli"),
    "Sales on Table 3": inc.Game(S, THETA, rewards=Sales),
    "Sales on two arms": inc.Game([0.2, 0], [1, 1.6], rewards=Sales),
    "Sales near 10": inc.Game([0.5, 0, 0.1], [10, 14, 8], rewards=Sales),
}
SKEWED_UNTUNED = {
    "Conversions of 0.3% to 0.9%": inc.Game([0.001, 0, 0], [0.004, 0.003, 0.009], rewards="bernoulli"),
    "One good conversion in 12": inc.Game([0.01] + [0] * 11, [0.03] * 11 + [0.07], rewards="bernoulli"),
    "Sales in 5% of rounds": inc.Game([0.1, 0], [0.3, 0.7], rewards={"type": Sales, "chance": 0.05}),
    "Small, even sales": inc.Game([0.02, 0, 0.01], [0.05, 0.1, 0.04], rewards={"type": Sales, "spread": 0.5}),
}


def late_regrets(game: inc.Game, horizon: int, runs: int) -> np.ndarray:
    """Each run's regret a round in its last tenth."""
    # No offer passes max_payment, so it must leave room for the margin that the best fixed offer has.
    max_payment = 1.0 if game.is_random else max(1.0, 2 * game.prices.max())
    late = np.zeros(runs)
    for run in range(runs):
        principal = inc.AdaptiveIPA(game.arms, horizon, max_payment=max_payment)
        curve = inc.simulate(principal, game, seed=SEED + run).curves["regret"]
        late[run] = (curve[-1] - curve[-11]) / (horizon / 10)
    return late


def noisy_agents(title: str, games: dict[str, inc.Game], runs: int = 40) -> None:
    heading(f"Softmax agents, {title}: late regret a round over the best fixed offer's, T = {HORIZON:,}")
    for name, game in games.items():
        temperature = game.agent["temperature"]
        best = np.array([best_fixed_regret(*game.vectors(SEED + run), temperature) for run in range(runs)])
        late = late_regrets(game, HORIZON, runs)
        report(name, late.mean() / best.mean(), "x", at_most=2)
        report("  in the worst run", 1 + (late - best).max() / best.mean(), "x")
        longer = late_regrets(game, 10 * HORIZON, runs // 10)
        report("  at ten times the horizon", longer.mean() / best[: len(longer)].mean(), "x", at_most=2)


def mean_regret(game: inc.Game, principal: str, horizon: int, runs: int) -> float:
    return inc.run(inc.Scenario(game, {"p": principal}, horizon, runs, SEED), jobs=1)["p"]["regret"]


def skewed_rewards(title: str, games: dict[str, inc.Game], runs: int = 2000) -> None:
    heading(f"Rare or skewed rewards, {title}")
    for name, game in games.items():
        lost = late_regrets(game, HORIZON, runs) > np.sort(game.gaps)[1] / 2
        report(f"{name}: runs that give up the best arm", 100 * lost.mean(), "%", at_most=0.3)
        for horizon, count in ((HORIZON // 10, runs), (HORIZON, runs // 4), (10 * HORIZON, runs // 20)):
            ours, paper = (mean_regret(game, kind, horizon, count) for kind in ("adaptive-ipa", "ipa"))
            report(f"  regret over IPA's at T = {horizon:,}", ours / paper, "x", at_most=1)


def main() -> None:
    noisy_agents("tuned on", NOISY)
    noisy_agents("not tuned on", NOISY_UNTUNED)
    skewed_rewards("tuned on", SKEWED)
    skewed_rewards("not tuned on", SKEWED_UNTUNED)


if __name__ == "__main__":
    main()
