import warnings

import numpy as np
import pytest

import incentiva as inc

S, THETA = [0.64, 0.99, 0.73, 0.61, 0.59], [0.30, 0.24, 0.88, 0.07, 0.65]
CATALOGUE = {
    "type": "catalogue",
    "actions": [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.6, 0.6, 0.5], [-0.7, 0, 0.7]],
}


def study(game, principal, runs, horizon=10_000):
    return inc.run(inc.Scenario(game, {"p": principal}, horizon, runs, seed=7))


def regret(*arguments):
    return study(*arguments)["p"]["regret"]


def late_regret_a_round(results):
    before, end = results.curves[-11], results.curves[-1]
    return (end["regret"] - before["regret"]) / (end["round"] - before["round"])


def menu_game(agent="greedy", menus="random"):
    return inc.ContextualGame([0.6, -0.5, 0.3], [-0.2, 0.9, 0.1], agent=agent, menus=menus)


def test_table_3(table_3):
    row = study(table_3, "adaptive-ipa", 5000)["p"]
    assert row["regret"] <= 65 and row["contradictions"] == 0


@pytest.mark.parametrize(("arms", "runs"), [(5, 400), (20, 100), (100, 30)])
def test_random_games(arms, runs):
    game = inc.Game("random", "random", arms=arms)
    assert 3 * regret(game, "adaptive-ipa", runs) <= regret(game, "ipa", runs)


def test_a_thousand_arms_beat_offering_nothing():
    game, idle, ours = inc.Game("random", "random", arms=1000), [], []
    for seed in range(20):
        s, theta = game.vectors(seed)
        idle.append(10_000 * ((s + theta).max() - (s + theta)[s.argmax()]))
        ours.append(inc.simulate(inc.AdaptiveIPA(1000, 10_000), game, seed=seed).regret)
    assert np.mean(ours) < 0.7 * np.mean(idle)


def test_contextual_games():
    game = inc.ContextualGame("random", "random", dim=5)
    row = study(game, "adaptive-contextual-ipa", 40)["p"]
    assert 4 * row["regret"] <= regret(game, "contextual-ipa", 40) and row["contradictions"] == 0


@pytest.mark.parametrize(
    "game",
    [
        inc.Game([0.5, 0.8, 0.2], [0.52, 0.2, 0.79]),
        inc.Game(S, np.add(THETA, 1e6)),
        inc.Game([0.5, 0.49], [0.0, 0.04], rewards="bernoulli"),
        inc.Game(S, THETA, noise=0),
        inc.Game(S, THETA, noise=20),
    ],
    ids=["small gaps", "far from zero", "rare rewards", "no noise", "loud noise"],
)
def test_regret_is_sublinear(game):
    short, long = (regret(game, "adaptive-ipa", 40, horizon) for horizon in (10**4, 10**6))
    assert long < 25 * short


def test_play_goes_on_past_the_horizon(table_3):
    regrets = [
        inc.simulate(inc.AdaptiveIPA(5, 100), table_3, rounds=10**5, seed=seed).regret for seed in range(30)
    ]
    assert np.mean(regrets) < 600


@pytest.mark.parametrize("unit", [2.0**-20, 1024.0])
def test_a_change_of_money_unit_only_rescales_the_offers(unit):
    def offers(unit):
        arms = inc.Game(np.multiply(S, unit), np.multiply(THETA, unit), noise=unit)
        menus = inc.ContextualGame([0.6 * unit, -0.5 * unit], [-0.2 * unit, 0.9 * unit], noise=unit)
        players = (
            inc.AdaptiveIPA(5, 3000, max_payment=unit),
            inc.AdaptiveContextualIPA(2, 3000, agent_bound=unit, seed=0),
        )
        return [
            inc.simulate(*pair, seed=1, trace=True).trace.payments / unit
            for pair in zip(players, (arms, menus))
        ]

    for scaled, plain in zip(offers(unit), offers(1.0)):
        assert scaled == pytest.approx(plain, abs=1e-9)


def test_streaks_change_nothing(table_3):
    for seed in range(20):
        fast, stepwise = (
            inc.simulate(inc.AdaptiveIPA(5, 9000), table_3, seed=seed, trace=t) for t in (False, True)
        )
        assert np.array_equal(fast.curves["regret"], stepwise.curves["regret"])


@pytest.mark.parametrize("lie", ["refusal", "acceptance"])
@pytest.mark.parametrize("round_of_lie", range(6))
def test_one_false_reply_is_recovered_from(lie, round_of_lie):
    s, principal, lies = np.array([1.0, 0.55]), inc.AdaptiveIPA(2, 3000), 0
    with warnings.catch_warnings(action="ignore", category=inc.ContradictionWarning):
        for _ in range(500):
            offer = principal.offer()
            choice = int(np.argmax(s + offer.payments))
            if offer.payments[1] > 0 and choice == (lie == "refusal"):
                choice, lies = 1 - choice if lies == round_of_lie else choice, lies + 1
            principal.observe(offer, choice, [0.0, 1.0][choice])
    assert 0.45 < principal.prices[1] < 0.47


@pytest.mark.parametrize("bandit", ["auto-moss", "ucb", "thompson"])
def test_an_arm_that_cannot_be_bought_is_given_up(bandit):
    s, principal, wasted = np.array([0.0, 3.0, 2.7]), inc.AdaptiveIPA(3, 2000, bandit=bandit, seed=0), 0
    with pytest.warns(inc.ContradictionWarning):
        for _ in range(2000):
            offer = principal.offer()
            choice = int(np.argmax(s + offer.payments))
            principal.observe(offer, choice, [9.0, 0.0, 1.0][choice])
            wasted += choice != 2
    assert wasted < 100 and principal.prices[0] == np.inf


def test_open_offers_in_any_order():
    rng, principal, earned = np.random.default_rng(0), inc.AdaptiveIPA(5, 10_000), 0.0
    for _ in range(500):
        for offer in rng.permutation([principal.offer() for _ in range(20)]):
            choice = np.argmax(S + offer.payments)
            principal.observe(offer, choice, THETA[choice] + rng.normal())
            earned += THETA[choice] - offer.payments[choice]
    assert 6200 - earned < 500 and principal.contradictions == 0


@pytest.mark.parametrize(
    ("game", "principal", "runs"),
    [
        (lambda agent: inc.Game(S, THETA, agent=agent), "adaptive-ipa", 300),
        (menu_game, "adaptive-contextual-ipa", 30),
    ],
    ids=["arms", "menus"],
)
class TestAgentsOutsideTheModel:
    def test_ten_random_choices_at_most_double_the_regret(self, game, principal, runs):
        erratic = study(game({"type": "erratic", "count": 10, "within": 200}), principal, runs)["p"]
        assert (
            erratic["regret"] <= 2 * regret(game("greedy"), principal, runs) and erratic["contradictions"] > 3
        )

    @pytest.mark.parametrize("factor", [0.3, -1])
    def test_a_change_of_preferences(self, game, principal, runs, factor):
        after = game("greedy").agent_rewards * factor
        assert late_regret_a_round(study(game({"type": "changing", "after": after}), principal, runs)) < 0.01

    @pytest.mark.parametrize("exploration", [0, 1])
    def test_a_learning_agent(self, game, principal, runs, exploration):
        learner = game({"type": "learning", "exploration": exploration})
        early, late = (late_regret_a_round(study(learner, principal, runs // 3, T)) for T in (3000, 50_000))
        assert late < min(early / 2, 0.01)


def test_a_change_behind_a_fixed_set_of_actions():
    game = menu_game({"type": "changing", "after": [0.1, -0.6, 0.7]}, CATALOGUE)
    assert late_regret_a_round(study(game, "adaptive-contextual-ipa", 20)) < 0.01


def test_an_erratic_agent_slips_as_often_as_he_is_told():
    game = inc.Game(
        np.arange(1000) / 1000, np.zeros(1000), agent={"type": "erratic", "count": 10, "within": 200}
    )
    trace = inc.simulate(inc.IPA(1000, 500), game, seed=0, trace=True).trace
    slips = np.flatnonzero(trace.choice != (game.agent_rewards + trace.payments).argmax(axis=1))
    assert len(slips) == 10 and slips.max() < 200


def test_the_rent_is_split_as_predicted():
    for row in inc.run("rent", principals=["adaptive-ipa"], horizon=200_000, runs=20).summary:
        assert row["principal_utility"] / 200_000 == pytest.approx(0.07 + 0.15, abs=0.005)
        assert row["agent_utility"] / 200_000 == pytest.approx(1.54 - 0.15, abs=0.01)


def test_a_batch_of_offers_asks_different_questions():
    rng, regrets = np.random.default_rng(0), []
    for _ in range(10):
        principal, earned = inc.AdaptiveIPA(5, 10_000), 0.0
        for _ in range(100):
            for offer in [principal.offer() for _ in range(100)]:
                choice = np.argmax(S + offer.payments)
                principal.observe(offer, choice, THETA[choice] + rng.normal())
                earned += THETA[choice] - offer.payments[choice]
        regrets.append(6200 - earned)
    assert np.median(regrets) < 200


@pytest.mark.parametrize("settings", [{}, {"noise": 1}])
def test_a_loose_max_payment_does_not_lose_the_best_arm(table_3, settings):
    assert regret(table_3, {"type": "adaptive-ipa", "max_payment": 100} | settings, 200) < 880


def test_a_tight_max_payment_does_not_lose_a_lottery():
    game = inc.Game([0.009, 0.008, 0.007], [0.02, 0.1, 0.01], rewards="bernoulli")
    assert regret(game, {"type": "adaptive-ipa", "max_payment": 0.01}, 1000) < 15


def test_a_constant_feature_changes_little():
    def with_year(year):
        menus = np.random.default_rng(0).normal(size=(30_000, 3)) / 2
        menus[:, 2] = year
        listed = {"type": "listed", "actions": menus, "sizes": [10] * 3000}
        game = inc.ContextualGame([0.6, -0.5, 0], [-0.2, 0.9, 0], menus=listed)
        return regret(game, "adaptive-contextual-ipa", 20, 3000)

    assert with_year(2000) < 1.5 * with_year(1)


def test_a_lottery_is_not_given_up_while_every_reward_has_been_zero():
    game = inc.Game([0.5, 0.49], [0, 0.04], rewards="bernoulli")
    assert study(game, "adaptive-ipa", 1000)["p"]["regret_max"] < 100
