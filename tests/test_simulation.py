import math

import numpy as np
import pytest
from scipy import stats

import incentiva as inc


def test_the_accounts_agree_with_the_definitions(table_3):
    run = inc.simulate(inc.EpsilonGreedy(5, 3000, m=100, seed=1), table_3, seed=2, trace=True)
    trace, s, theta = run.trace, table_3.agent_rewards, table_3.principal_rewards
    assert np.array_equal(trace.choice, (s + trace.payments).argmax(axis=1))
    paid = trace.payments[np.arange(3000), trace.choice]
    regret = 0.62 - (theta[trace.choice] - paid)
    assert trace.regret == pytest.approx(regret.cumsum())
    assert run.curves["regret"] == pytest.approx(regret.cumsum()[run.rounds - 1])
    assert run.action_regret == pytest.approx((1.61 - (theta + s)[trace.choice]).sum())
    assert run.search_regret == pytest.approx(regret[trace.searching].sum())
    assert run.search_regret + run.wrong_choice_regret + run.overpayment_regret == pytest.approx(run.regret)
    assert run.principal_utility == pytest.approx((theta[trace.choice] - paid).sum())
    assert run.agent_utility == pytest.approx((s[trace.choice] + paid).sum())
    assert run.welfare == pytest.approx(run.principal_utility + run.agent_utility)


def test_principals_meet_the_same_noise(table_3):
    players = inc.IPA(5, 500), inc.EpsilonGreedy(5, 500, seed=0)
    traces = [inc.simulate(player, table_3, seed=5, trace=True).trace for player in players]
    first, second = (trace.reward - table_3.principal_rewards[trace.choice] for trace in traces)
    assert first == pytest.approx(second)
    assert stats.kstest(first, stats.norm.cdf).pvalue > 0.001


@pytest.mark.parametrize(("ties", "taken"), [("for", 1), ("against", 0), ("random", 0.5)])
def test_tie_rules(ties, taken):
    game = inc.Game([0.25, 0.75], [0, 0], ties=ties)
    choices = [
        inc.simulate(inc.IPA(2, 4), game, seed=seed, trace=True).trace.choice[0] for seed in range(200)
    ]
    assert np.mean(np.equal(choices, 0)) == pytest.approx(taken, abs=0.1 if ties == "random" else 0)


@pytest.mark.parametrize("agent_rewards", [[0, 0, 0], [1e6, 1e6 + 0.1, 1e6], [0.1, 0.7, 0.3]])
def test_the_oracle_wins_ties_without_overpaying(agent_rewards):
    run = inc.simulate(inc.Oracle(agent_rewards, 500), inc.Game(agent_rewards, [0, 0, 1]), seed=0, trace=True)
    assert np.array_equal(run.trace.choice, run.trace.payments.argmax(axis=1))
    assert run.regret == pytest.approx(run.action_regret, abs=1e-5)


@pytest.mark.parametrize(
    ("rewards", "holds"),
    [
        ("bernoulli", lambda x: set(x) == {0, 1} and abs(x.mean() - 0.3) < 0.02),
        ("student-t", lambda x: stats.kstest(x, stats.t(3, 0.3, 3**-0.5).cdf).pvalue > 0.001),
        (lambda option, mean, rng: rng.exponential(mean), lambda x: abs(x.std() - 0.3) < 0.02),
    ],
)
def test_kinds_of_rewards(rewards, holds):
    game = inc.Game([0], [0.3], rewards=rewards)
    assert holds(inc.simulate(inc.IPA(1, 5000), game, seed=0, trace=True).trace.reward)


def test_epsilon_greedy_keeps_an_estimate_that_explains_every_reply(table_3):
    principal = inc.EpsilonGreedy(5, 2000, seed=0)
    trace = inc.simulate(principal, table_3, seed=0, trace=True).trace
    explored = np.flatnonzero((trace.payments > 0).sum(axis=1) == 5)
    utility = (trace.payments - principal.prices)[explored]
    assert np.all(utility[np.arange(len(explored)), trace.choice[explored]] >= utility.max(axis=1) - 1e-9)
    assert principal.prices == pytest.approx(table_3.prices, abs=0.05)
    assert len(explored) == pytest.approx(495 + 500 * math.log(4), rel=0.05)


def test_the_bounds_on_table_3(table_3):
    assert inc.bounds.proposition_1(table_3) == pytest.approx(15.80, abs=0.005)
    assert inc.bounds.corollary_1(table_3, 10_000) == pytest.approx(3423, abs=0.5)
    assert inc.bounds.theorem_1(table_3, 10_000, 100) == pytest.approx(2 + 1.81 * 70 + 100)
    printed = inc.bounds.theorem_1(table_3, 1024, 0, as_printed=True)
    assert printed == pytest.approx(2 + 1.81 * 51)


def test_proposition_1_for_bernoulli_rewards():
    # The third arm could not win even if it always paid off.
    game = inc.Game([1, 0.9, 0], [0.5, 0.2, 0.5], rewards="bernoulli")
    divergence = 0.2 * math.log(0.2 / 0.6) + 0.8 * math.log(0.8 / 0.4)
    assert inc.bounds.proposition_1(game) == pytest.approx(0.4 / divergence)


@pytest.mark.parametrize("bandit", ["ucb", "kl-ucb"])
def test_playing_streaks_at_once_changes_nothing(table_3, bandit):
    game = inc.Game(table_3.agent_rewards, table_3.principal_rewards, rewards="bernoulli")
    fast, stepwise = (inc.IPA(5, 20_000, bandit=bandit) for _ in range(2))
    regret = inc.simulate(stepwise, game, seed=1, trace=True).curves["regret"]
    assert np.array_equal(inc.simulate(fast, game, seed=1).curves["regret"], regret)
    assert np.array_equal(fast.policy.bandit.totals, stepwise.policy.bandit.totals)
