"""`auto-oful` with rewards that are often blank."""

import numpy as np
import pytest

import incentiva as inc
from incentiva.bandits import AutoOFUL


def test_each_of_several_orthogonal_actions_has_its_own_variance():
    rng, actions = np.random.default_rng(0), np.eye(3)
    rewards = (rng.random((200, 3)) < [0.1, 0.5, 0.3]) * rng.lognormal(size=(200, 3)) * [9, 1, 0]
    bandit = AutoOFUL(3, 1000)
    bandit.select(actions, np.zeros(3))
    for row in rewards:
        for action, reward in zip(actions, row):
            bandit.update(action, reward)
    assert bandit.lottery.spread == pytest.approx(rewards.var(axis=0), abs=1e-4)


def test_rare_conversions_on_a_menu_cost_little_and_the_best_is_kept():
    listed = {"type": "listed", "actions": np.eye(3), "sizes": [3]}
    game = inc.ContextualGame([0.01, 0, 0], [0.02, 0.01, 0.1], menus=listed, rewards="bernoulli")
    regrets = [
        inc.simulate(inc.AdaptiveContextualIPA(3, 5000, seed=seed), game, seed=seed).regret
        for seed in range(30)
    ]
    # Giving up the best action would cost 0.07 a round, or 350.
    assert max(regrets) < 100
    assert np.mean(regrets) < 25
