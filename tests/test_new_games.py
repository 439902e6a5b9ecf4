"""Late outcomes, drift, further agents and baselines, and a user's parts among the built-in ones."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import incentiva as inc

S, THETA = np.array([0.2, 0.9, 0.6]), np.array([0.9, 0.1, 0.8])
FLAT = {"type": "fixed-offer", "payments": [0, 0, 0.35]}


def play(game, principal, horizon=200):
    return inc.Scenario(game, {"p": principal}, horizon).trace("p")


class Numbered:
    def __init__(self):
        self.made, self.heard = 0, []

    def offer(self):
        self.made += 1
        return [0, 0, self.made]

    def observe(self, offer, choice, reward):
        self.heard.append((offer[2], self.made))


@given(st.integers(0, 12), st.integers(1, 12), st.integers(1, 30))
def test_each_outcome_comes_back_when_it_is_due(delay, batch, rounds):
    inc.simulate(principal := Numbered(), inc.Game(S, THETA, delay=delay, batch=batch), rounds=rounds, seed=0)
    assert principal.heard == [(n, min(-(-n // batch) * batch + delay, rounds)) for n in range(1, rounds + 1)]


def test_a_delayed_run_is_what_offer_and_observe_would_give():
    run = inc.simulate(inc.IPA(3, 300, seed=0), inc.Game(S, THETA, delay=4), seed=1, trace=True).trace
    principal, offers = inc.IPA(3, 300, seed=0), []
    for now in range(300):
        offers.append(principal.offer())
        if now >= 4:
            principal.observe(offers[now - 4], run.choice[now - 4], run.reward[now - 4])
    assert np.array_equal([offer.payments for offer in offers], run.payments)


def test_noise_differs_by_arm():
    plain, scaled = (play(inc.Game(S, THETA, noise=noise), FLAT).trace for noise in (1, [5, 1, 0.25]))
    assert scaled.reward - 0.8 == pytest.approx(0.25 * (plain.reward - 0.8))
    game = inc.Game(S, THETA, noise=[2, 1, 9])
    assert inc.bounds.proposition_1(game) == pytest.approx(2 * 4 / 0.3 + 2 / 0.4)


@pytest.mark.parametrize("kind", ["linear", "switch"])
def test_regret_follows_the_drift(kind):
    to, rounds = np.array([1.9, 0.1, 0.2]), np.arange(200)[:, None]
    means = THETA + (to - THETA) * (rounds / 199 if kind == "linear" else rounds >= 100)
    game = inc.Game(S, THETA, noise=0, drift={"type": kind, "to": to})
    run = play(game, FLAT)
    assert run.trace.reward == pytest.approx(means[:, 2])
    assert run.regret == pytest.approx(((means + S - 0.9).max(axis=1) - means[:, 2] + 0.35).sum())
    assert np.isnan(run.fixed_offer_regret) and np.array_equal(game.principal_rewards, THETA)


def test_a_study_of_a_walk_repeats_each_run():
    game = inc.Game(S, THETA, noise=0, drift={"type": "walk", "step": 0.01}, batch=3)
    scenario = inc.Scenario(game, {"flat": FLAT}, 500, runs=40)
    results, last = inc.run(scenario, jobs=1), scenario.trace("flat", 39)
    assert results.runs["regret"][39] == last.regret and results.bounds == []
    assert np.diff(last.trace.reward).std() == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"noise": [1, 1]}, "each of the 3 arms"),
        ({"noise": [1, 1, 1], "rewards": "bernoulli"}, "Gaussian or Student"),
        ({"delay": -1}, "delay"),
        ({"batch": 0}, "batch"),
        ({"drift": {"type": "linear", "to": [1]}}, "drift: to has 1"),
        ({"agent": {"type": "types", "others": [S], "shares": [1, 1]}}, "add up to 1"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(inc.IncentivaError, match=message):
        inc.Game(S, THETA, **settings)


def test_a_bandit_agent_learns_its_rewards_plus_payments():
    fed = []

    class Last:
        def select(self):
            return 2

        def update(self, arm, reward):
            fed.append(reward)

    play(inc.Game(S, THETA, agent={"type": "bandit", "bandit": Last, "noise": 0}), FLAT, 5)
    assert fed == pytest.approx([0.95] * 5)
    paid = {"type": "fixed-offer", "payments": [0, 0, 0.6]}
    for principal, arm in (("no-offer", 1), (paid, 2)):
        choices = play(inc.Game(S, THETA, agent="bandit"), principal, 1_000).trace.choice
        assert set(choices) == {0, 1, 2} and np.mean(choices == arm) > 0.95


def test_types_come_in_their_shares():
    game = inc.Game(S, THETA, agent={"type": "types", "others": [[1, 0, 0]], "shares": [0.8, 0.2]})
    assert np.bincount(play(game, "no-offer", 5_000).trace.choice) / 5_000 == pytest.approx(
        [0.2, 0.8], abs=0.02
    )


OFFERS = np.array(list(itertools.product(np.linspace(0, 1, 41), repeat=3)))
three = st.lists(st.integers(0, 8), min_size=3, max_size=3).map(lambda row: np.array(row) / 8)


@given(three, three, st.sampled_from([0.001, 0.05, 1.0]))
def test_no_offer_beats_the_best_against_a_softmax_agent(s, theta, temperature):
    def earns(offers):
        return (softmax((s + offers) / temperature, axis=-1) * (theta - offers)).sum(axis=-1)

    best = inc.best_fixed_offer(inc.Game(s, theta, agent={"type": "softmax", "temperature": temperature}))
    nearby = np.maximum(best.payments + temperature * (OFFERS - 0.5), 0)
    assert earns(best.payments) == pytest.approx(best.utility)
    assert best.utility >= max(earns(OFFERS).max(), earns(nearby).max()) - 1e-12


@given(three, three, three)
def test_the_best_offer_to_two_types_is_the_best_on_a_grid_that_holds_it(s, other, theta):
    def earns(tastes):
        utilities = (tastes + OFFERS).round(9)
        return np.where(utilities == utilities.max(axis=1)[:, None], theta - OFFERS, -np.inf).max(axis=1)

    game = inc.Game(s, theta, agent={"type": "types", "others": [other], "shares": [0.7, 0.3]})
    assert inc.best_fixed_offer(game).utility == pytest.approx((0.7 * earns(s) + 0.3 * earns(other)).max())


def test_regret_against_the_best_fixed_offer():
    assert play(inc.Game(S, THETA), FLAT).fixed_offer_regret == pytest.approx(200 * 0.05)
    assert play(inc.Game(S, THETA), "no-offer").regret == pytest.approx(200 * 0.4)
    erratic = inc.Game(S, THETA, agent={"type": "erratic", "rate": 0.3})
    assert inc.best_fixed_offer(erratic).utility == pytest.approx(0.7 * 0.5 + 0.3 * (0.9 + 0.1 + 0.5) / 3)
    with pytest.raises(inc.IncentivaError, match="known only"):
        inc.best_fixed_offer(inc.Game(S, THETA, agent="learning"))


def test_a_slip_can_help():
    game = inc.Game([1, 0], [0, 0.5], agent={"type": "erratic", "rate": 0.5})
    assert play(game, "no-offer").regret < 0


def test_a_grid_finds_an_arm_that_is_not_the_last():
    late = play(inc.Game(S[::-1], THETA[::-1], noise=0.1), {"type": "grid", "levels": 4}, 1_500).trace
    assert np.mean(late.choice[-300:] == 0) > 0.8 and np.median(late.paid[-300:]) == pytest.approx(1 / 3)


def test_a_fixed_offer_keeps_to_its_budget():
    assert play(inc.Game(S, THETA), FLAT | {"budget": 3.6}).paid == pytest.approx(3.5)


class Knowing:
    is_oracle = True

    def __init__(self, agent_rewards, noise):
        self.tastes, self.margin, self.made, self.searching = agent_rewards, noise, 0, False

    def offer(self):
        self.made += 1
        self.searching = self.made <= 7
        payments = np.zeros(3)
        payments[2] = self.tastes.max() - self.tastes[2] + self.margin
        return payments

    def observe(self, offer, choice, reward):
        pass


class CompiledKnowing(inc.Compiled):
    is_oracle = True
    __init__, offer, observe = Knowing.__init__, Knowing.offer, Knowing.observe


@pytest.mark.parametrize("kind", [Knowing, CompiledKnowing])
def test_an_own_oracle_is_told_the_noise_follows_the_agent_and_marks_its_searches(kind):
    agent = {"type": "changing", "after": [0.2, 0.7, 0.6]}
    game = {"agent_rewards": S, "principal_rewards": THETA, "agent": agent}
    study = {"horizon": 100, "runs": 1, "sweep": {"noise": [0.01, 0.02]}, "game": game}
    summary = inc.run(study | {"principals": {"own": kind}}, jobs=1).summary
    assert [row["regret"] for row in summary] == pytest.approx([1, 2])
    assert [row["search_rounds"] for row in summary] == [7, 7]


def test_only_an_oracle_is_told_the_agents_rewards():
    with pytest.raises(inc.IncentivaError, match="needs `agent_rewards`"):
        play(inc.Game(S, THETA), type("Nosy", (Knowing,), {"is_oracle": False}))


def test_an_own_agent_declares_its_benchmark():
    class Stubborn:
        def __init__(self, agent_rewards):
            self.benchmark = 2 * agent_rewards

        def choose(self, values, payments):
            return np.argmax(values + payments / 2)

    run = play(inc.Game(S, THETA, agent=Stubborn), {"type": "fixed-offer", "payments": [0, 0, 0.61]})
    assert (run.regret, run.agent_utility) == pytest.approx((200 * 0.01, 200 * 1.21))


def test_algorithm_2_as_printed_keeps_losing():
    results, late = inc.run("as-printed", horizon=60_000, runs=1, jobs=1), {}
    for name in results.principals:
        curve = {row["round"]: row["regret"] for row in results.curves if row["principal"] == name}
        late[name] = (curve[60_000] - curve[30_000]) / 30_000
    assert late["as-printed"] > 0.15 and late["repaired"] < 0.005


def test_the_new_parts_play_on_menus():
    class Searching(inc.Compiled):
        def __init__(self):
            self.searching = True

        def offer(self, actions):
            return np.maximum(actions[:, 0].copy(), 0.0)

        def observe(self, offer, choice, reward):
            self.searching = False

    menus = {"type": "random", "options": [2, 4]}
    drift = {"type": "switch", "to": [0, 0], "at": 100}
    game = inc.ContextualGame([0.6, 0.2], [1, 1], menus=menus, noise=0, agent="bandit", drift=drift, batch=5)
    run = play(game, Searching)
    assert run.search_rounds == 5 and run.trace.reward[:100].all() and not run.trace.reward[100:].any()
    grid = play(inc.ContextualGame([0.6, 0.2], [1, 1], menus=menus), "grid", 50).trace
    assert grid.payments.any() and not grid.payments[np.arange(4) >= grid.options[:, None]].any()


def test_a_whole_catalogue_has_a_best_fixed_offer():
    game = inc.ContextualGame(S, THETA, menus={"type": "catalogue", "actions": np.eye(3)})
    assert inc.best_fixed_offer(game).payments == pytest.approx([0, 0, 0.3])
