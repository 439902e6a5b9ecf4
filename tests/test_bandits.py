import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import rel_entr

import incentiva as inc
from incentiva.bandits.kl_ucb import kl_upper_bound
from incentiva.bandits.ranking import Ranking


@given(st.integers(1, 20), st.lists(st.tuples(st.integers(0, 40), st.integers(-3, 3)), max_size=150))
def test_the_ranking_agrees_with_argmax(arms, changes):
    ranking, scores = Ranking(arms), np.full(arms, np.inf)
    for pick, score in changes:
        arm = pick if pick < arms else ranking.leader
        scores[arm] = score
        ranking.set_score(arm, float(score))
        assert ranking.leader == scores.argmax()


def solved_kl_bound(mean, budget):
    def excess(q):
        return rel_entr(mean, q) + rel_entr(1 - mean, 1 - q) - budget

    return (
        1.0
        if mean == 1 or excess(1 - 1e-15) < 0
        else brentq(excess, max(mean, 1e-300), 1 - 1e-15, xtol=1e-14)
    )


@given(st.integers(0, 1000), st.floats(1e-7, 30))
def test_the_kl_bound_agrees_with_a_root_finder(successes, budget):
    mean = successes / 1000
    assert kl_upper_bound(mean, budget) == pytest.approx(solved_kl_bound(mean, budget), abs=1e-8)


INDICES = {
    inc.bandits.UCB: lambda mean, n: mean + 2 * math.sqrt(math.log(600) / n),
    inc.bandits.MOSS: lambda mean, n: mean + math.sqrt(4 * max(math.log(600 / (6 * n)), 0) / n),
    inc.bandits.KLUCB: lambda mean, n: solved_kl_bound(mean, math.log(600) / n),
}


@pytest.mark.parametrize("kind", INDICES)
def test_index_policies_agree_with_their_formulas(kind):
    rng = np.random.default_rng(0)
    bandit, prices, seen = kind(6, 600), rng.random(6) / 3, [[] for _ in range(6)]
    for arm, price in enumerate(prices):
        bandit.set_price(arm, price)
    for _ in range(300):
        indices = [INDICES[kind](np.mean(rewards), len(rewards)) if rewards else np.inf for rewards in seen]
        arm = bandit.select()
        assert arm == np.argmax(indices - prices)
        seen[arm].append(rng.beta(1 + arm, 3))
        bandit.update(arm, seen[arm][-1])


def test_thompson_selects_with_the_posterior_probability():
    bandit = inc.bandits.Thompson(2, noise=2.0, rng=inc.Stream(0))
    for arm, reward in [(0, 1.0), (0, 3.0), (1, 1.5), (1, 1.5)]:
        bandit.update(arm, reward)
    bandit.set_price(1, 0.5)
    # The difference is N(1, 4), so arm 0 wins with probability Φ(1/2).
    assert np.mean([bandit.select() == 0 for _ in range(20_000)]) == pytest.approx(0.6915, abs=0.01)


def test_kl_ucb_refuses_a_reward_out_of_range_and_keeps_the_offer_open():
    principal = inc.IPA(1, 4, bandit="kl-ucb")
    for _ in range(2):
        principal.observe(principal.offer(), 0, 0.5)
    offer = principal.offer()
    with pytest.raises(inc.IncentivaError, match="outside"):
        principal.observe(offer, 0, 1.5)
    assert principal.policy.bandit.counts[0] == 0
    principal.observe(offer, 0, 1.0)


def test_an_arm_out_of_range_is_refused():
    with pytest.raises(inc.IncentivaError, match="arm"):
        inc.bandits.UCB(3, 10).update(3, 0.0)
