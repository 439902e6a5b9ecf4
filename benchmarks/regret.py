"""Regret of each principal with each bandit, which shows how much of a gain comes from which."""

from statistics import geometric_mean

import panel
from arms import HORIZON, TABLE_3
from harness import heading, report

import incentiva as inc

SEED = 2027
# The paper's, then the adaptive one.
ARMS = ("ipa", "adaptive-ipa"), ("ucb", "auto-moss")
MENUS = ("contextual-ipa", "adaptive-contextual-ipa"), ("cw-oful", "auto-oful")
Pair = tuple[str, str]


def crossed(game: inc.Game | inc.ContextualGame, principals: Pair, bandits: Pair, runs: int) -> list[dict]:
    """Four rows of a summary: the paper's defaults come first, and the adaptive principal's last."""
    specs = {
        f"{principal} with {bandit}": {"type": principal, "bandit": bandit}
        # The paper's principal is always told the noise, and the paper's bandit cannot estimate it.
        | ({"noise": game.noise} if bandit == bandits[0] else {})
        for principal in principals
        for bandit in bandits
    }
    results = inc.run(inc.Scenario(game, specs, HORIZON, runs, SEED), jobs=1)
    return [results[name] for name in specs]


def compare(title: str, games: dict, principals: Pair, bandits: Pair, runs: int) -> None:
    heading(f"{title}: regret at T = {HORIZON:,} ± its standard error, {runs:,} runs")
    for names in ([name for name in principals for _ in bandits], bandits * 2):
        print(" " * 40 + "".join(f"{name:>25}" for name in names))
    regrets = []
    for name, game in games.items():
        rows = crossed(game, principals, bandits, runs)
        regrets.append([row["regret"] for row in rows])
        cells = [f"{row['regret']:.1f} ± {row['regret_se']:.1f}" for row in rows]
        print(f"{name:<40}" + "".join(f"{cell:>25}" for cell in cells), flush=True)
    paper, new_bandit, new_principal, both = map(geometric_mean, zip(*regrets))
    report("Times lower than the paper's, in geometric mean", paper / both, "x")
    report("  on the game with the least gain", min(row[0] / row[-1] for row in regrets), "x")
    report("  on the game with the most", max(row[0] / row[-1] for row in regrets), "x")
    report("  from the bandit alone", paper / new_bandit, "x")
    report("  from the principal alone", paper / new_principal, "x")
    report("  from the principal, once both have the new bandit", new_bandit / both, "x")


def main() -> None:
    compare("Fixed arms, not tuned on", panel.FIXED_ARMS, *ARMS, runs=2000)
    compare("Table 3, tuned on", {"Table 3": TABLE_3}, *ARMS, runs=10_000)
    compare("Menus, not tuned on", panel.MENUS, *MENUS, runs=50)


if __name__ == "__main__":
    main()
