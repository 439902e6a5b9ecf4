import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import incentiva as inc

# Multiples of 1/8 make ties.
tastes = st.lists(st.integers(0, 8).map(lambda n: n / 8) | st.floats(0, 1), min_size=1, max_size=6)
tie_rules = st.sampled_from(["for", "against", "random"])
units = st.sampled_from([1.0, 2.0**-30, 0.01, 3.0, 1e9])


def reply(agent_rewards, offer):
    return int(np.argmax(agent_rewards + offer.payments))


def finish_search(principal, agent_rewards):
    while principal.searching:
        offer = principal.offer()
        principal.observe(offer, reply(agent_rewards, offer), 0.0)


def test_the_search_on_table_3(table_3):
    principal = inc.IPA(arms=5, horizon=10_000, seed=0)
    run = inc.simulate(principal, table_3, seed=0)
    assert run.search_rounds == 70
    assert run.search_regret == pytest.approx(32.0789013671875, abs=1e-12)
    expected = [0.35013662109375, 0.00016103515625, 0.260109765625, 0.3801048828125, 0.4001244140625]
    assert principal.prices == pytest.approx(expected, abs=1e-15)
    assert run.contradictions == 0


@given(tastes, tie_rules, units, st.integers(1, 3000), st.data())
def test_lemma_8(agent_rewards, ties, unit, horizon, data):
    arms, steps = len(agent_rewards), math.ceil(math.log2(horizon))
    game = inc.Game(np.array(agent_rewards) * unit, np.zeros(arms), ties=ties)
    principal = inc.IPA(arms, horizon, max_payment=unit)
    rounds = data.draw(st.integers(1, min(horizon, arms * steps + 1)))
    inc.simulate(principal, game, rounds=rounds, seed=0)
    lower, upper = principal.price_bounds.T
    assert np.all(lower - 1e-15 * unit <= game.prices) and np.all(game.prices <= upper + 1e-15 * unit)
    steps_taken = np.clip(rounds - steps * np.arange(arms), 0, steps)
    assert upper - lower == pytest.approx(unit / 2.0**steps_taken)


@given(tastes, tie_rules, units, st.integers(1, 3000))
def test_equation_6_and_theorem_1(agent_rewards, ties, unit, horizon):
    arms = len(agent_rewards)
    game = inc.Game(np.array(agent_rewards) * unit, np.linspace(0, unit, arms), ties=ties, noise=unit)
    principal = inc.IPA(arms, horizon, max_payment=unit, noise=unit)
    run = inc.simulate(principal, game, seed=0, trace=True)
    assert run.search_rounds == min(horizon, arms * math.ceil(math.log2(horizon)))
    assert run.regret <= inc.bounds.theorem_1(game, horizon, run.wrong_choice_regret, max_payment=unit)
    priced = ~run.trace.searching
    assert np.array_equal(run.trace.choice[priced], run.trace.payments[priced].argmax(axis=1))
    if not principal.searching:
        assert np.all(game.prices < principal.prices)
        assert np.all(principal.prices - game.prices <= 2 * unit / horizon * (1 + 1e-9))


@given(tastes, st.integers(0, 1000))
def test_offers_may_be_observed_in_any_order_or_never(agent_rewards, seed):
    rng, agent_rewards = np.random.default_rng(seed), np.array(agent_rewards)
    principal, waiting = inc.IPA(len(agent_rewards), 4000), []
    for _ in range(100):
        waiting += [principal.offer() for _ in range(rng.integers(1, 20))]
        rng.shuffle(waiting)
        for _ in range(rng.integers(len(waiting) // 2, len(waiting) + 1)):
            offer = waiting.pop()
            if rng.random() > 0.05:
                principal.observe(offer, reply(agent_rewards, offer), rng.normal())
    excess = principal.prices - (agent_rewards.max() - agent_rewards)
    assert not principal.searching and principal.contradictions == 0
    assert np.all(excess > 0) and np.all(excess <= 2 / 4000)


def test_a_refused_price_is_reported_credited_and_searched_again():
    principal = inc.IPA(2, 1000)
    finish_search(principal, np.array([0.5, 0.7]))
    offer, changed = principal.offer(), np.array([0.1, 0.7])
    with pytest.warns(inc.ContradictionWarning):
        principal.observe(offer, reply(changed, offer), 5.0)
    assert principal.contradictions == 1 and principal.searching
    assert principal.policy.bandit.totals.tolist() == [0, 5]
    finish_search(principal, changed)
    assert principal.rounds == 20 + 1 + 10
    assert 0.6 < principal.prices[0] <= 0.602


def test_a_price_above_max_payment_is_refused(table_3):
    with pytest.raises(inc.IncentivaError, match="arm 4 is 0.4, above max_payment"):
        inc.simulate(inc.IPA(5, 100, max_payment=0.39), table_3)
    principal = inc.IPA(2, 100)
    finish_search(principal, np.array([0.0, 1.5]))
    offer = principal.offer()
    before = pickle.dumps(principal)
    with pytest.raises(inc.IncentivaError, match="above max_payment"):
        principal.observe(offer, 1, 0.0)
    assert pickle.dumps(principal) == before


def test_play_ends_at_the_horizon(table_3):
    principal = inc.IPA(5, 3)
    inc.simulate(principal, table_3, rounds=2)
    principal.offer()
    with pytest.raises(inc.IncentivaError, match="past the horizon"):
        principal.offer()
    with pytest.raises(inc.IncentivaError, match="past the horizon"):
        inc.simulate(principal, table_3)


@pytest.mark.parametrize(
    "setting",
    [{"arms": 0}, {"arms": 2.5}, {"arms": 10**9}, {"horizon": "9"}, {"max_payment": 0}, {"noise": math.nan}]
    + [{"seed": -1}, {"bandit": "ubc"}, {"bandit": object()}, {"bandit": inc.bandits.UCB(4, 10)}],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(inc.IncentivaError, match=next(iter(setting))):
        inc.IPA(**{"arms": 3, "horizon": 10} | setting)


def test_a_simulation_that_is_refused_midway_changes_nothing(table_3):
    principal = inc.IPA(5, 1000, bandit="kl-ucb")
    with pytest.raises(inc.IncentivaError, match="outside"):
        inc.simulate(principal, table_3, seed=0)
    assert principal.rounds == 0 and principal.price_bounds.tolist() == [[0, 1]] * 5
    assert principal.offer().payments[0] == 0.5
