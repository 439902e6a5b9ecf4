import csv
from pathlib import Path

import numpy as np
import pytest

import incentiva as inc


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_the_papers_figure(command):
    printed = command("run", "paper", "--runs", 400, "--out", "results")
    summary = {row["principal"]: row for row in rows("results/summary.csv")}
    for principal, regret, action_regret, error in [
        ("oracle", 226, 226, 1),
        ("ipa", 258, 256, 2),
        ("epsilon-greedy", 3111, 778, 5),
    ]:
        row = summary[principal]
        allowed = 3 * np.hypot(error, float(row["regret_se"]))
        assert float(row["regret"]) == pytest.approx(regret, abs=allowed)
        assert float(row["action_regret"]) == pytest.approx(action_regret, abs=allowed)
        assert principal in printed
    assert rows("results/curves.csv")[-1]["regret"] == summary["epsilon-greedy"]["regret"]
    assert Path("results/regret.png").read_bytes().startswith(b"\x89PNG")


def test_a_study_is_its_single_runs():
    scenario = inc.load_scenario("paper").changed(["ipa", "epsilon-greedy"], runs=45, horizon=700, seed=3)
    results = inc.run(scenario, jobs=2)
    assert results.curves == inc.run(scenario, jobs=1).curves
    for name, kind in [("ipa", inc.IPA), ("epsilon-greedy", inc.EpsilonGreedy)]:
        seeds = map(scenario.run_seed, range(45))
        regrets = [inc.simulate(kind(5, 700, seed=seed), scenario.game, seed=seed).regret for seed in seeds]
        assert results[name]["regret"] == pytest.approx(np.mean(regrets), rel=1e-12)
        assert results[name]["regret_se"] == pytest.approx(np.std(regrets, ddof=1) / 45**0.5)


def test_a_printed_scenario_runs_with_a_trace(command):
    assert "paper" in command("scenarios")
    Path("mine.toml").write_text(command("scenarios", "paper"), encoding="utf-8-sig", newline="\r\n")
    command("run", "mine.toml", "--principal", "IPA", "--runs", 1, "--horizon", "1e3", "--trace")
    trace, (summary,) = rows("results/trace-ipa.csv"), rows("results/summary.csv")
    assert len(trace) == 1000 and float(trace[0]["payment_0"]) == 0.5
    assert float(trace[-1]["regret"]) == pytest.approx(float(summary["regret"]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("horizon =", "horizn =", "unknown key 'horizn'; did you mean 'horizon'?"),
        ("horizon = 10_000", "", "needs `horizon`"),
        ("noise =", "nosie =", "game: unknown key 'nosie'"),
        ("alpha =", "alfa =", "principals.epsilon-greedy: unknown key 'alfa'"),
        ("principals.ipa", "principals.ipaa", "did you mean 'ipa'?"),
        ("principals.ipa", 'principals."=cmd"', "must start with"),
        ("max_payment = 1.0", "max_payment = 0.2", "principals.ipa: the agent's price"),
        ("0.07, 0.65]", "0.07]", "principal_rewards has 4"),
        ("0.07,", "nan,", "principal_rewards[3] is nan"),
        ("runs = 100", "runs = ", "line 5"),
        ("runs = 100", "runs = 1e12", "runs must be"),
        ("version = 1", "version = 9", "upgrade"),
        ('ties = "against"', 'ties = "agianst"', "did you mean 'against'?"),
        ('bandit = "ucb"', 'bandit = "kl-ucb"', "outside [low, high]"),
        ('bandit = "ucb"', 'bandit = "absent.py:Bandit"', "cannot load absent.py"),
        ('bandit = "ucb"', 'bandit = "broken.py:Bandit"', "broken.py, line 2"),
    ],
)
def test_mistakes_in_a_scenario_are_named(command, old, new, message):
    Path("broken.py").write_text("class Bandit:\n    def select(self): return 1 / 0\n    update = select")
    Path("mine.toml").write_text(inc.scenario_text("paper").replace(old, new))
    assert message in command("run", "mine.toml", fails=True)
    assert not Path("results/summary.csv").exists()


def test_unknown_scenarios_and_principals(command):
    assert "did you mean 'paper'?" in command("run", "papre", fails=True)
    assert "no scenario file" in command("run", "absent.toml", fails=True)
    assert "did you mean 'oracle'?" in command("run", "paper", "--principal", "orcale", fails=True)
