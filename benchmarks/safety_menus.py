"""`AdaptiveContextualIPA` on ordinary games outside the paper's model. Nothing is tuned on a held-out game."""

import math
from typing import NamedTuple

import numpy as np
from harness import heading, report
from scipy.special import softmax

import incentiva as inc
from incentiva.compilation import Compiled
from incentiva.primitives.streams import Stream

SEED = 2027
TEMPERATURES = (0.0001, 0.001, 0.01, 0.1)
LONG = 100_000


class Market(NamedTuple):
    """Preferences, rewards, and menus of shape (rounds, options, dim). One menu is a fixed catalogue."""

    s: np.ndarray
    theta: np.ndarray
    menus: np.ndarray

    def game(self, **settings: object) -> inc.ContextualGame:
        count, options, dim = self.menus.shape
        listed = {"type": "listed", "actions": self.menus.reshape(-1, dim), "sizes": [options] * count}
        return inc.ContextualGame(self.s, self.theta, menus=listed, **settings)

    def values(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On a sample of menus: each action's value to the agent, to the principal, and the best net."""
        values, means = self.menus[:4000] @ self.s, self.menus[:4000] @ self.theta
        return values, means, (values + means).max(axis=1) - values.max(axis=1)

    def idle_regret(self) -> float:
        values, means, best = self.values()
        return float(np.mean(best - means[np.arange(len(means)), values.argmax(axis=1)]))

    def slip_regret(self, rate: float) -> float:
        """What random choices cost a round, when the best action is offered its true price."""
        values, means, best = self.values()
        price = values.max(axis=1) - values[np.arange(len(values)), (values + means).argmax(axis=1)]
        return rate * float(np.mean(best - means.mean(axis=1) + price / values.shape[1]))

    def fixed_rule_regret(self, temperature: float) -> float:
        """The least regret a round from a constant margin over the true price, against softmax choices."""
        values, means, best = self.values()
        options = np.arange(values.shape[1])
        targets = options[:, None] if len(values) == 1 else [(values + means).argmax(axis=1)]
        least = math.inf
        for target in targets:
            wanted = options == target[:, None]
            lead = np.where(wanted, -np.inf, values).max(axis=1, keepdims=True) - values
            for margin in temperature * np.arange(-2, 14, 0.25):
                paid = wanted * np.maximum(lead + margin, 0)
                chances = softmax((values + paid) / temperature, axis=1)
                least = min(least, np.mean(best - (chances * (means - paid)).sum(axis=1)))
        return least


def catalogue(s: list[float], theta: list[float], actions: object = None) -> Market:
    actions = np.eye(len(s)) if actions is None else np.array(actions, float)
    return Market(np.array(s), np.array(theta), actions[None])


def fresh(s: list[float], theta: list[float], options: int) -> Market:
    menus = np.random.default_rng(SEED).normal(size=(20_000, options, len(s)))
    return Market(np.array(s), np.array(theta), menus / np.linalg.norm(menus, axis=2, keepdims=True))


_FIVE = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.6, 0.6, 0.5], [-0.7, 0, 0.7]]
_FOUR = [[0.9, 0.1], [0.2, 0.8], [-0.5, 0.5], [0.4, -0.6]]
# Each market with the preferences that the agent may change to.
MARKETS = {
    "Two actions": (catalogue([0.5, 0.2], [0.1, 0.9]), [[0.7, 0.1], [0.3, 0.25]]),
    "Five actions": (
        catalogue([0.6, -0.5, 0.3], [-0.2, 0.9, 0.6], _FIVE),
        [[0.1, -0.6, 0.7], [-0.3, 0.4, -0.2], [0.62, -0.5, 0.26]],
    ),
    "Fresh menus, d = 5": (fresh([0.6, -0.5, 0.3, 0.1, 0.4], [-0.2, 0.7, 0.1, -0.5, 0.3], 10), []),
}
HELD_OUT_MARKETS = {
    "Three one-hot actions": (
        catalogue([0.1, 0.6, 0.4], [1.2, 0.2, 0.5]),
        [[0.1, 0.3, 0.7], [0.45, 0.6, 0.4]],
    ),
    "Four actions in a plane": (catalogue([0.7, -0.1], [-0.3, 1.1], _FOUR), [[0.2, -0.7], [-0.4, 0.3]]),
    "Fresh menus of 3, d = 8": (fresh([0.3, -0.3] * 4, [0.5, 0.4, -0.4, 0, -0.3, 0.2, 0, 0.3], 3), []),
}


class Sales(Compiled):
    """A log-normal sale, made with a given chance."""

    def __init__(self, rng: Stream, chance: float = 0.2) -> None:
        self.rng, self.chance = rng, chance

    def draw(self, option: int, mean: float) -> float:
        size = mean / self.chance * math.exp(self.rng.standard_normal() - 0.5)
        return size if self.rng.random() < self.chance else 0.0


class UnlikeSales(Compiled):
    """A log-normal sale, with a chance that differs by option."""

    def __init__(self, rng: Stream, chances: list[float], spread: float = 1.0) -> None:
        self.rng, self.chances, self.spread = rng, np.array(chances), spread

    def draw(self, option: int, mean: float) -> float:
        size = math.exp(self.spread * (self.rng.standard_normal() - self.spread / 2))
        return mean / self.chances[option] * size if self.rng.random() < self.chances[option] else 0.0


LOTTERIES = {
    "Bernoulli, one-hot": (catalogue([0.002, 0], [0.01, 0.02]), "bernoulli"),
    "Sales, one-hot": (catalogue([0.5, 0.3, 0.1], [0.2, 0.3, 1.0]), Sales),
    "Sales, shared features": (catalogue([0.4, 0.1], [0.1, 0.9], [[1, 0], [0.7, 0.3], [0, 1]]), Sales),
    "Larger, rarer sales": (
        catalogue([0.6, 0.5, 0.1, 0.3], [1.0, 1.5, 4.0, 0.2]),
        {"type": Sales, "chance": 0.1},
    ),
    "The best action sells least often": (
        catalogue([0.3, 0.2, 0.1], [0.5, 0.3, 1.2]),
        {"type": UnlikeSales, "chances": [0.8, 0.5, 0.1], "spread": 0.5},
    ),
}
HELD_OUT_LOTTERIES = {
    "Bernoulli, an intercept and flags": (
        catalogue([0, -0.001, -0.003], [0.005, 0.004, 0.015], [[1, 0, 0], [1, 1, 0], [1, 0, 1]]),
        "bernoulli",
    ),
    "Sales of six products": (
        catalogue([0.3, 0.1, 0.4, 0.2, 0, 0.25], [0.4, 0.7, 0.2, 1.3, 0.8, 0.5]),
        {"type": Sales, "chance": 0.3},
    ),
    "Sales, an intercept and flags": (
        catalogue([0, -0.1, -0.2], [0.5, 0.1, 0.8], [[1, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 0.3]]),
        {"type": Sales, "chance": 0.15},
    ),
    "Small sales in 5% of rounds": (catalogue([0.05, 0], [0.1, 0.3]), {"type": Sales, "chance": 0.05}),
    "Sales with unlike chances": (
        catalogue([0.1, 0.3, 0.2], [1.6, 0.7, 0.4]),
        {"type": UnlikeSales, "chances": [0.2, 0.6, 0.1], "spread": 0.8},
    ),
}


def in_own_units(s: list[float], theta: list[float], columns: list[np.ndarray]) -> tuple[Market, Market]:
    """A market with an intercept and these features as they are, and the same one standardised."""
    raw = np.stack([np.ones(columns[0].shape), *columns], axis=2)
    centre, spread = raw.mean(axis=(0, 1)), raw.std(axis=(0, 1))
    centre[0], spread[0] = 0, 1
    own_theta = np.divide(theta, spread)
    own_theta[0] -= centre @ own_theta
    standard = Market(np.array(s), np.array(theta), (raw - centre) / spread)
    return Market(s / spread, own_theta, raw), standard


def unit_games(held_out: bool) -> dict[str, tuple[Market, Market]]:
    rng = np.random.default_rng(SEED)

    def people(*shape: int) -> list[np.ndarray]:
        return [rng.uniform(18, 80, shape), rng.lognormal(10.7, 0.5, shape), rng.random(shape) < 0.4]

    def homes(*shape: int) -> list[np.ndarray]:
        price, year = rng.lognormal(13, 0.6, shape), rng.integers(1950, 2020, shape)
        return [price, year, rng.uniform(30, 200, shape), rng.uniform(0.01, 0.06, shape)]

    if held_out:
        tastes = [0, -0.3, 0.1, 0.25, -0.1], [0.2, 0.4, -0.2, -0.1, 0.3]
        return {
            "Price, year, area and rate": in_own_units(*tastes, homes(10_000, 8)),
            "  as a catalogue of six": in_own_units(*tastes, homes(1, 6)),
        }
    tastes = [0.1, 0.2, -0.3, 0.15], [0.3, -0.2, 0.4, 0.2]
    return {
        "Age, income and a flag": in_own_units(*tastes, people(10_000, 5)),
        "  as a catalogue of five": in_own_units(*tastes, people(1, 5)),
    }


def play(
    game: inc.ContextualGame, runs: int, horizon: int, kind: type = inc.AdaptiveContextualIPA
) -> tuple[np.ndarray, np.ndarray]:
    """Each run's regret, and its regret a round in the last fifth."""
    bound = max(1.0, float(np.linalg.norm(game.agent_rewards)))
    totals, late = np.zeros(runs), np.zeros(runs)
    for index in range(runs):
        principal = kind(game.dim, horizon, agent_bound=bound, seed=SEED + index)
        run = inc.simulate(principal, game, seed=SEED + index)
        before = np.interp(0.8 * horizon, run.rounds, run.curves["regret"])
        totals[index], late[index] = run.regret, (run.regret - before) / (0.2 * horizon)
    return totals, late


def noisy_agents(markets: dict, runs: int = 10) -> None:
    for name, (market, _) in markets.items():
        for temperature in TEMPERATURES:
            game = market.game(agent={"type": "softmax", "temperature": temperature})
            early, late = (play(game, runs, horizon)[1] for horizon in (LONG // 10, LONG))
            rule = market.fixed_rule_regret(temperature)
            report(f"{name}, softmax at {temperature}: against the rule", late.mean() / rule, "x", at_most=2)
            report("  the worst run", late.max() / rule, "x")
            report("  against that at T = 10,000", late.mean() / early.mean(), "x", at_most=1.1)


def slips_and_changes(markets: dict, runs: int = 40) -> None:
    for name, (market, changes) in markets.items():
        late = play(market.game(agent={"type": "erratic", "rate": 0.1}), runs, LONG // 2)[1]
        excess = 1000 * (late - market.slip_regret(0.1))
        report(f"{name}, 10% at random: per 1,000, beyond the slips' cost", excess.mean(), at_most=10)
        report("  the worst run", excess.max())
        for after in changes:
            late = play(market.game(agent={"type": "changing", "after": after}), runs, LONG // 10)[1]
            report(f"  a change to {after}: late regret per 1,000 rounds", 1000 * late.mean(), at_most=10)
            report("    the worst run", 1000 * late.max())


def lotteries(games: dict, runs: int = 1000) -> None:
    for name, (market, rewards) in games.items():
        game = market.game(rewards=rewards)
        values, means, _ = market.values()
        second, best = np.sort(values + means)[0, -2:]
        lost = play(game, runs, LONG // 4)[1] > (best - second) / 2
        report(f"{name}: runs that give up the best action", 100 * lost.mean(), "%", at_most=0.3)
        # Contextual IPA's mean can rest on the few runs that it loses, which a small sample misses.
        for horizon, count in ((LONG // 10, 400), (LONG, 100), (10 * LONG, 40)):
            ours, papers = (
                play(game, count, horizon, kind)[0].mean()
                for kind in (inc.AdaptiveContextualIPA, inc.ContextualIPA)
            )
            report(f"  regret at T = {horizon:,}, against Contextual IPA", ours / papers, "x", at_most=1)


def own_units(games: dict, runs: int = 60, horizon: int = 10_000) -> None:
    for name, (own, standard) in games.items():
        regrets, usual = play(own.game(), runs, horizon)[0], play(standard.game(), runs, horizon)[0]
        report(f"{name}: regret", regrets.mean())
        report("  against standardised features", regrets.mean() / usual.mean(), "x", at_most=3)
        report("  the worst run", regrets.max())
        report("  offering nothing", horizon * own.idle_regret())


def main() -> None:
    for title, markets, games, held_out in (
        ("tuned on", MARKETS, LOTTERIES, False),
        ("held out", HELD_OUT_MARKETS, HELD_OUT_LOTTERIES, True),
    ):
        heading(f"Menus, {title}: regret a round in the last fifth of {LONG:,}, with a noisy agent")
        noisy_agents(markets)
        heading(f"Menus, {title}: slips and changes")
        slips_and_changes(markets)
        heading(f"Menus, {title}: rare and skewed rewards")
        lotteries(games)
        heading(f"Menus, {title}: features in their own units")
        own_units(unit_games(held_out))


if __name__ == "__main__":
    main()
