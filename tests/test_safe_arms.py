import pickle
import warnings

import numpy as np
import pytest

import incentiva as inc

S, THETA = np.array([0.64, 0.99, 0.73, 0.61, 0.59]), np.array([0.30, 0.24, 0.88, 0.07, 0.65])


def softmax(temperature):
    return {"type": "softmax", "temperature": temperature}


def chances(utilities, temperature):
    weights = np.exp((utilities - utilities.max()) / temperature)
    return weights / weights.sum()


def best_fixed_regret(temperature):
    offers = np.outer(0.26 + temperature * np.linspace(-2, 12, 300), np.arange(5) == 2)
    return 0.62 - max(chances(S + offer, temperature) @ (THETA - offer) for offer in offers)


def late_regret(game, horizon, seed, **settings):
    curve = inc.simulate(inc.AdaptiveIPA(game.arms, horizon, **settings), game, seed=seed).curves["regret"]
    return (curve[-1] - curve[-11]) / (horizon / 10)


class Fixed:
    def offer(self, menu=None):
        return np.array([0.0, 0.1, 0.3])

    def observe(self, offer, choice, reward):
        pass


@pytest.mark.parametrize("on_menus", [False, True])
def test_softmax_choices_follow_the_logit(on_menus):
    s, menus = np.array([0.5, 0.2, 0.3]), {"type": "listed", "actions": np.eye(3), "sizes": [3]}
    kind, settings = (inc.ContextualGame, {"menus": menus}) if on_menus else (inc.Game, {})
    game = kind(s, s, agent=softmax(0.2), **settings)
    choices = inc.simulate(Fixed(), game, rounds=5000, seed=0, trace=True).trace.choice
    assert np.bincount(choices) / 5000 == pytest.approx(chances(s + Fixed().offer(), 0.2), abs=0.025)


@pytest.mark.parametrize("temperature", [0, -1, np.nan])
def test_a_temperature_must_be_positive(temperature):
    with pytest.raises(inc.IncentivaError, match="temperature"):
        inc.Game(S, THETA, agent=softmax(temperature))


@pytest.mark.parametrize("temperature", [0.0001, 0.001, 0.01, 0.1])
def test_a_noisy_agent_costs_little_more_than_the_best_fixed_offer(temperature):
    game = inc.Game(S, THETA, agent=softmax(temperature))
    late = np.mean([late_regret(game, 100_000, seed) for seed in range(5)])
    assert late < 2 * best_fixed_regret(temperature)


def test_a_margin_is_found_when_offers_go_out_in_batches():
    rng, principal, regrets = np.random.default_rng(0), inc.AdaptiveIPA(5, 20_000), []
    with warnings.catch_warnings(action="ignore", category=inc.ContradictionWarning):
        for _ in range(200):
            for offer in rng.permutation([principal.offer() for _ in range(100)]):
                choice = np.argmax(S + offer.payments + 0.003 * rng.gumbel(size=5))
                principal.observe(offer, choice, THETA[choice] + rng.normal())
                regrets.append(0.62 - THETA[choice] + offer.payments[choice])
    assert np.mean(regrets[-5000:]) < 2 * best_fixed_regret(0.003)


def test_slips_that_no_payment_prevents_earn_little_margin():
    game = inc.Game([0.5, 0.2], [0.2, 1.0], agent={"type": "erratic", "rate": 0.1})
    unavoidable = 0.05 * 0.5
    assert np.mean([late_regret(game, 50_000, seed) for seed in range(10)]) < 1.25 * unavoidable


@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_rare_rewards_do_not_lose_the_best_arm(rate):
    game, horizon = inc.Game([0.2 * rate, 0], [rate, 2 * rate], rewards="bernoulli"), int(1000 / rate)
    regrets = inc.run(inc.Scenario(game, {"p": "adaptive-ipa"}, horizon, 1000, 7), jobs=1).runs["regret"]
    assert np.mean(np.greater(regrets, 0.4 * rate * horizon)) <= 0.003


def test_streaks_change_nothing_with_rare_rewards():
    game = inc.Game([0.002, 0], [0.01, 0.02], rewards="bernoulli")
    for seed in range(10):
        fast, stepwise = (
            inc.simulate(inc.AdaptiveIPA(2, 9000), game, seed=seed, trace=t) for t in (False, True)
        )
        assert np.array_equal(fast.curves["regret"], stepwise.curves["regret"])


class Optimist:
    """UCB behind river's interface."""

    def __init__(self):
        self.counts, self.totals = {}, {}

    def pull(self, arm_ids):
        return max(arm_ids, key=self.index)

    def index(self, arm):
        count = self.counts.get(arm, 0)
        return self.totals[arm] / count + (0.3 / count) ** 0.5 if count else np.inf

    def update(self, arm_id, *reward_args):
        self.counts[arm_id] = self.counts.get(arm_id, 0) + 1
        self.totals[arm_id] = self.totals.get(arm_id, 0) + reward_args[0]


class Beta:
    pass


class Counter(Optimist):
    reward_obj = Beta()

    def update(self, arm_id, *reward_args):
        super().update(arm_id, bool(reward_args[0]))


@pytest.mark.parametrize("principal", [inc.IPA, inc.AdaptiveIPA])
@pytest.mark.parametrize("policy", [Optimist, Counter])
def test_a_river_policy_finds_the_best_arm_net_of_prices(principal, policy):
    game = inc.Game([0.9, 0.1, 0.8], [0.1, 0.9, 0.7], rewards="bernoulli")
    run = inc.simulate(principal(3, 1500, bandit=policy(), seed=0), game, seed=0, trace=True)
    assert np.mean(run.trace.choice[-500:] == 2) > 0.9


def test_a_policy_that_counts_successes_refuses_other_rewards():
    with pytest.raises(inc.IncentivaError, match="from 0 to 1"):
        inc.simulate(inc.AdaptiveIPA(2, 50, bandit=Counter()), inc.Game([0, 0], [5, 5]), seed=0)


def test_a_black_box_follows_a_price_that_rises():
    agent = {"type": "changing", "after": [0.9, 0.1, 0.8], "at": 2000}
    game = inc.Game([0.9, 0.8, 0.8], [0.1, 0.9, 0.7], noise=0.2, agent=agent)
    assert late_regret(game, 3000, 0, bandit=Optimist) < 0.02


def test_a_black_box_gives_up_an_arm_that_cannot_be_bought():
    s, principal, wasted = np.array([0.0, 3.0, 2.7]), inc.AdaptiveIPA(3, 1000, bandit=Optimist), 0
    with pytest.warns(inc.ContradictionWarning):
        for now in range(1000):
            principal = pickle.loads(pickle.dumps(principal)) if now == 500 else principal
            offer = principal.offer()
            choice = int(np.argmax(s + offer.payments))
            principal.observe(offer, choice, [9.0, 0.0, 1.0][choice])
            wasted += choice != 2
    assert wasted < 100


def test_a_noisy_best_arm_is_not_lost_among_quiet_ones():
    game = inc.Game([0.5, 0.2], [0.3, 0.9], noise=[0.1, 2])
    regrets = inc.run(inc.Scenario(game, {"p": "adaptive-ipa"}, 20_000, 500, 7), jobs=1).runs["regret"]
    assert np.mean(np.greater(regrets, 0.5 * 0.3 * 20_000)) <= 0.005
