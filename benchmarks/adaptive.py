"""The adaptive principals beside the paper's. Table 3 and random games were tuned on, with other seeds."""

import math

import numpy as np
from arms import HORIZON, TABLE_3, simulator_rate
from contextual import random_game, run_time
from harness import heading, report

import incentiva as inc

SEED = 2027
S, THETA = TABLE_3.agent_rewards, TABLE_3.principal_rewards
ARMS, MENUS = "adaptive-ipa", "adaptive-contextual-ipa"


def study(game: object, principal: object, runs: int, horizon: int = HORIZON) -> inc.Results:
    return inc.run(inc.Scenario(game, {"p": principal}, horizon, runs, SEED))


def regret(game: object, principal: object, runs: int, horizon: int = HORIZON) -> float:
    return study(game, principal, runs, horizon)["p"]["regret"]


def against_the_paper() -> None:
    heading("Adaptive principals: regret at T = 10,000")
    runs = np.array(
        [inc.simulate(inc.AdaptiveIPA(5, HORIZON), TABLE_3, seed=SEED + n).regret for n in range(10_000)]
    )
    report("Table 3, mean of 10,000 runs", runs.mean(), at_most=63)
    report("  runs above 1,000", 100 * np.mean(runs > 1000), "%", at_most=0.1)
    for arms, count in ((5, 2000), (20, 600), (100, 200)):
        game = inc.Game("random", "random", arms=arms)
        report(
            f"Random games, {arms} arms: lower than IPA",
            regret(game, "ipa", count) / regret(game, ARMS, count),
            "x",
            at_least=3,
        )
    game = inc.Game("random", "random", arms=1000)
    scenario = inc.Scenario(game, {"p": ARMS}, HORIZON, 200, SEED)
    vectors = [game.vectors(scenario.run_seed(run)) for run in range(200)]
    idle = HORIZON * np.mean([(s + theta).max() - (s + theta)[s.argmax()] for s, theta in vectors])
    report(
        "Random games, 1,000 arms: lower than offering nothing",
        idle / inc.run(scenario)["p"]["regret"],
        "x",
        at_least=1,
    )
    oracle = {"type": "contextual-oracle", "bandit": "auto-oful"}
    for dim, count in ((2, 400), (5, 200), (10, 60), (20, 30)):
        game = random_game(dim, 10 if dim <= 5 else 20)
        ours = regret(game, MENUS, count)
        report(f"d = {dim}: regret", ours)
        report("  lower than Contextual IPA", regret(game, "contextual-ipa", count) / ours, "x", at_least=4)
        report(
            "  against the oracle with the same bandit, told the noise",
            ours / regret(game, oracle, count),
            "x",
            at_most=1.5,
        )


def growth() -> None:
    heading("Growth of regret from T = 10,000 to 1,000,000, as an exponent of T (1 is linear)")
    fixed = {
        "type": "catalogue",
        "actions": [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.6, 0.6, 0.5], [0.7, 0, 0.7]],
    }
    cases = {
        "Gaps of 0.02 and 0.03": (inc.Game([0.5, 0.8, 0.2], [0.52, 0.2, 0.79]), ARMS, 200),
        "Bernoulli rewards": (inc.Game(S, THETA, rewards="bernoulli"), ARMS, 200),
        "Bernoulli rewards of 0 and 0.04": (inc.Game([0.5, 0.49], [0, 0.04], rewards="bernoulli"), ARMS, 200),
        "Student-t rewards, 3 degrees": (inc.Game(S, THETA, rewards="student-t"), ARMS, 200),
        "Rewards near 1,000,000": (inc.Game(S, THETA + 1e6), ARMS, 200),
        "Random games, 20 arms": (inc.Game("random", "random", arms=20), ARMS, 200),
        "A fixed set of actions": (inc.ContextualGame("random", "random", dim=3, menus=fixed), MENUS, 40),
        "  with Student-t rewards": (
            inc.ContextualGame("random", "random", dim=3, menus=fixed, rewards="student-t"),
            MENUS,
            40,
        ),
        "  with θ near 1,000": (
            inc.ContextualGame(
                [0.3, 0, -0.2], [1000, 1000.2, 1000.4], menus={"type": "catalogue", "actions": np.eye(3)}
            ),
            MENUS,
            40,
        ),
        "Features correlated at 0.95": (
            inc.ContextualGame("random", "random", dim=5, menus={"type": "random", "correlation": 0.95}),
            MENUS,
            10,
        ),
    }
    for name, (game, principal, runs) in cases.items():
        ratio = regret(game, principal, runs, 10**6) / regret(game, principal, runs)
        report(name, math.log(ratio) / math.log(100), at_most=0.7)


def outside_the_model() -> None:
    heading("Agents outside the model")
    s = np.array([0.6, -0.5, 0.3, 0.1, 0.4])
    for name, principal, runs, game, after in (
        ("Table 3", ARMS, 1000, lambda agent: inc.Game(S, THETA, agent=agent), [0.9, 0.5, 0.85, 0.3, 0.2]),
        ("d = 5", MENUS, 60, lambda agent: inc.ContextualGame(s, "random", agent=agent), -s / 2),
    ):
        slips = regret(game({"type": "erratic", "count": 10, "within": 200}), principal, runs)
        report(
            f"{name}: ten random choices in 200 rounds multiply regret by",
            slips / regret(game("greedy"), principal, runs),
            "x",
            at_most=2,
        )
        for agent, label in (
            ({"type": "changing", "after": after}, "a change halfway"),
            ({"type": "learning"}, "a learning agent"),
            ({"type": "learning", "exploration": 1}, "one who explores"),
        ):
            for horizon, count in ((10**4, runs), (10**5, runs // 5)):
                before, *_, end = study(game(agent), principal, count, horizon).curves[-11:]
                late = (end["regret"] - before["regret"]) / (end["round"] - before["round"])
                report(f"  {label}: regret per 1,000 rounds in the last tenth of {horizon:,}", 1000 * late)


def speed() -> None:
    heading("Simulation time, against the paper's principal on the same game")
    rng = np.random.default_rng(SEED)
    for name, game, horizon, runs in (
        ("Table 3", TABLE_3, HORIZON, 4000),
        ("20 arms", inc.Game(rng.random(20), rng.random(20)), HORIZON, 2000),
        ("100 arms", inc.Game(rng.random(100), rng.random(100)), HORIZON, 1000),
        ("1,000 arms, T = 1,000,000", inc.Game(rng.random(1000), rng.random(1000)), 10**6, 10),
    ):
        report(
            name,
            simulator_rate(game, horizon, runs) / simulator_rate(game, horizon, runs, ARMS),
            "x",
            at_most=2,
        )
    for dim, options in ((2, 10), (5, 10), (20, 20)):
        ratio = run_time(dim, options, HORIZON, inc.AdaptiveContextualIPA) / run_time(dim, options, HORIZON)
        report(f"d = {dim}", ratio, "x", at_most=2)


def main() -> None:
    against_the_paper()
    growth()
    outside_the_model()
    speed()


if __name__ == "__main__":
    main()
