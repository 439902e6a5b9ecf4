import math
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import incentiva as inc


def unit_rows(rng, options, dim):
    rows = rng.normal(size=(options, dim))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def listed(menus):
    return {"type": "listed", "actions": np.concatenate(menus), "sizes": [len(menu) for menu in menus]}


def with_twins(rng, dim):
    rows = unit_rows(rng, 3, dim) * 0.99
    return np.vstack([rows, rows[0], rows[1] + 10.0 ** -rng.integers(3, 17) * unit_rows(rng, 1, dim)])


KINDS_OF_MENU = {
    "varied sizes": lambda rng, dim: unit_rows(rng, rng.integers(1, 9), dim),
    "one action": lambda rng, dim: unit_rows(rng, 1, dim),
    "twins": with_twins,
    "a line": lambda rng, dim: np.outer(rng.uniform(-1, 1, 4), np.ones(dim) / math.sqrt(dim)),
    "zeros": lambda rng, dim: np.zeros((3, dim)),
    "long": lambda rng, dim: 300 * unit_rows(rng, 5, dim),
    "short": lambda rng, dim: 1e-5 * unit_rows(rng, 5, dim),
}


@settings(max_examples=150)
@given(
    st.integers(1, 6),
    st.sampled_from(list(KINDS_OF_MENU)),
    st.sampled_from([0, 0.5, 1]),
    st.sampled_from([1, 1e-4, 250]),
    st.integers(0, 10**6),
)
def test_lemmas_4_and_6(dim, kind, norm, bound, seed):
    rng, horizon = np.random.default_rng(seed), 400
    s, menus = (
        bound * norm * unit_rows(rng, 1, dim)[0],
        [KINDS_OF_MENU[kind](rng, dim) for _ in range(horizon)],
    )
    principal, overpaid = inc.ContextualIPA(dim, horizon, agent_bound=bound, seed=seed), []
    for menu in menus:
        offer = principal.offer(menu)
        values, payments = menu @ s, offer.payments
        tied = np.flatnonzero(values + payments == (values + payments).max())
        choice = tied[payments[tied].argmin()]
        principal.observe(offer, choice, rng.normal())
        if offer.searching:
            normals, offsets = principal.half_spaces
            assert payments[choice] > 0 and np.all(normals @ s <= offsets)
        else:
            assert choice == payments.argmax()
            overpaid.append((payments[choice] - (values.max() - values[choice])) / bound)
    assert min(overpaid) > 0 and max(overpaid) <= 4 / horizon and sum(overpaid) <= 4
    assert principal.contradictions == 0


@pytest.mark.parametrize("dim", [2, 5, 20])
def test_the_search_is_short(dim):
    game = inc.ContextualGame("random", "random", dim=dim, menus={"type": "random", "options": 20})
    run = inc.simulate(inc.ContextualIPA(dim, 10_000, seed=0), game, seed=0)
    assert dim * math.log2(10_000) / 2 < run.search_rounds <= 2 * dim * math.log2(10_000)
    assert run.width < 4 / 10_000 < 1 < run.curves["width"][0]
    assert run.regret <= inc.bounds.theorem_2(dim, 10_000, run.wrong_choice_regret)


def test_ten_million_rounds():
    game = inc.ContextualGame([0.6, 0, 0.8], [0.2, -0.9, 0.1], menus={"type": "random", "options": 3})
    run = inc.simulate(inc.ContextualIPA(3, 10**7, seed=0), game, seed=0)
    assert run.contradictions == 0 and 0 < run.overpayment_regret <= 4
    assert run.search_rounds <= 2 * 3 * math.log2(10**7) and run.regret < 2000


def stale_labels(horizon):
    first, second = np.array([[0.1, 0.9], [-0.1, 0.9]]), np.array([[0.0, 1], [0, -1]])
    return inc.ContextualGame(
        [0, 0.6], [0.3, -0.4], menus=listed([first] * (horizon // 2) + [second] * (horizon // 2))
    )


def shifted_rewards(horizon):
    return inc.ContextualGame([0.8, 0], [-0.2, 0.3], menus={"type": "random", "options": 4, "shape": "cube"})


@pytest.mark.parametrize("game", [shifted_rewards, stale_labels])
def test_regret_is_sublinear_where_shifted_rewards_fail(game):
    short, long = (
        inc.simulate(inc.ContextualIPA(2, T, seed=1), game(T), seed=1).regret for T in (10**4, 10**5)
    )
    assert long < 4 * short and long < 1000


def test_a_switch_of_subspace_starts_a_second_search():
    game = inc.ContextualGame("random", "random", dim=4, menus="switch")
    run = inc.simulate(inc.ContextualIPA(4, 4000, seed=0), game, seed=0, trace=True)
    searching = run.trace.searching
    assert searching[:15].all() and searching[2000:2015].all()
    assert searching.sum() <= 2 * 4 * math.log2(4000) and run.contradictions == 0


def play(principal, rng, s, rounds, batch=1):
    """Returns the largest overpayment of the last batch."""
    for _ in range(rounds // batch):
        menus = [unit_rows(rng, 6, len(s)) for _ in range(batch)]
        offers, excess = [principal.offer(menu) for menu in menus], 0
        for index in rng.permutation(batch):
            values, payments = menus[index] @ s, offers[index].payments
            choice = np.argmax(values + payments)
            principal.observe(offers[index], choice, rng.normal())
            excess = max(excess, abs(payments.max() - values.max() + values[payments.argmax()]))
    return excess


def test_open_offers_in_any_order():
    principal = inc.ContextualIPA(3, 3000, seed=0)
    assert play(principal, np.random.default_rng(0), np.array([0.3, -0.5, 0.7]), 3000, batch=30) <= 4 / 3000
    assert principal.contradictions == 0


@pytest.mark.parametrize("rounds_before", [8, 300])
def test_the_search_recovers_from_contradictions(rounds_before):
    principal, rng = inc.ContextualIPA(3, 3000, seed=0), np.random.default_rng(1)
    play(principal, rng, np.array([0.3, -0.5, 0.7]), rounds_before)
    with pytest.warns(inc.ContradictionWarning):
        assert play(principal, rng, np.array([-0.6, 0.2, 0.1]), 600) <= 4 / 3000
    assert principal.agent_estimate == pytest.approx([-0.6, 0.2, 0.1], abs=1e-3)


def test_random_replies_never_yield_nan():
    principal, rng = inc.ContextualIPA(4, 2000, seed=0), np.random.default_rng(2)
    with warnings.catch_warnings(action="ignore", category=inc.ContradictionWarning):
        for _ in range(2000):
            offer = principal.offer(unit_rows(rng, 3, 4))
            assert np.all(offer.payments >= 0) and np.all(offer.payments < 6)
            principal.observe(offer, rng.integers(3), rng.normal())
    assert principal.contradictions > 0


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (np.zeros((0, 2)), "empty"),
        ([], "empty"),
        ([1, 2], "2-dimensional"),
        ([[1, 2, 3]], r"shape \(options, 2\)"),
        ([[1, 2], [3]], "array of numbers"),
        ([[0, 1], [np.nan, 0]], r"actions\[1, 0\] is nan"),
        ([[0, 1e50]], "below 1e30"),
    ],
)
def test_bad_menus(actions, message):
    principal = inc.ContextualIPA(2, 10)
    with pytest.raises(inc.IncentivaError, match=message):
        principal.offer(actions)
    assert principal.rounds == 0 and principal.offer([[0, 1], [1, 0]]).searching


def test_games_that_do_not_fit(table_3):
    game = inc.ContextualGame([1, 1], [0, 1])
    for principal, played, message in [
        (inc.ContextualIPA(2, 10), game, "above agent_bound"),
        (inc.ContextualIPA(3, 10), game, "dim = 3"),
        (inc.ContextualIPA(5, 10), table_3, "this game has fixed arms"),
        (inc.IPA(10, 10), game, "this game has contextual menus"),
    ]:
        with pytest.raises(inc.IncentivaError, match=message):
            inc.simulate(principal, played)


def test_cw_oful_agrees_with_weighted_least_squares():
    rng, dim, horizon = np.random.default_rng(0), 3, 1000
    bandit, gram, moments = inc.bandits.CWOFUL(dim, horizon), np.eye(dim), np.zeros(dim)
    beta = math.sqrt(dim * math.log((1 + horizon) * horizon)) + 1 + math.sqrt(dim)
    for _ in range(300):
        actions, prices, inverse = unit_rows(rng, 7, dim), rng.random(7), np.linalg.inv(gram)
        norms = np.sqrt(np.sum(actions @ inverse * actions, axis=1))
        chosen = bandit.select(actions, prices)
        assert chosen == np.argmax(actions @ inverse @ moments + beta * norms - prices)
        reward, weight = rng.normal(), min(1, math.sqrt(dim) / 4 / norms[chosen])
        bandit.update(actions[chosen], reward)
        gram += weight * np.outer(actions[chosen], actions[chosen])
        moments += weight * reward * actions[chosen]


def test_cw_oful_beats_oful_under_a_planted_corruption():
    def regret(bandit):
        actions, means, rng, total, budget = np.eye(2), [0.6, 0.1], np.random.default_rng(0), 0, 40
        for _ in range(5000):
            chosen = bandit.select(actions, np.zeros(2))
            corruption, budget = (budget, 0) if chosen == 0 else (0, budget)
            bandit.update(actions[chosen], means[chosen] + 0.1 * rng.normal() - corruption)
            total += 0.6 - means[chosen]
        return total

    robust = regret(inc.bandits.CWOFUL(2, 5000, noise=0.1, corruption=40))
    assert robust < regret(inc.bandits.OFUL(2, 5000, noise=0.1)) / 3


def test_linear_thompson_selects_with_the_posterior_probability():
    bandit = inc.bandits.LinearThompson(1, noise=1.0, rng=inc.Stream(0))
    for reward in (1.0, 1.0, 0.0):
        bandit.update(np.ones(1), reward)
    # The posterior is N(1/2, 1/4), so θ beats a price of 1 with probability Φ(-1).
    picks = [bandit.select(np.array([[0.0], [1]]), np.array([0.0, 1])) for _ in range(10_000)]
    assert np.mean(picks) == pytest.approx(0.1587, abs=0.012)


def test_an_own_linear_bandit_conforms():
    class Greedy:
        def __init__(self, dim):
            self.gram, self.moments = np.eye(dim), np.zeros(dim)

        def select(self, actions, prices):
            return np.argmax(actions @ np.linalg.solve(self.gram, self.moments) - prices)

        def update(self, action, reward):
            self.gram += np.outer(action, action)
            self.moments += reward * action

    assert len(inc.check_linear_bandit(Greedy)) == 5
    with pytest.raises(inc.IncentivaError, match="no bandit for fixed arms"):
        inc.IPA(2, 10, bandit=Greedy(2))


def dealt(menus, rounds):
    source = inc.ContextualGame([0, 0], [0, 0], menus=menus).set_up(0, rounds).menus
    return [source.menu[: source.deal()].tolist() for _ in range(rounds)]


def test_menus_from_a_table_and_a_catalogue(tmp_path):
    file = tmp_path / "menus.csv"
    file.write_text("Offers\n\nMenu;option;x;y\nb;one;1,5;2\na;one;3;4\nb;two;5;6\n")
    assert dealt({"type": "table", "file": file}, 3) == [[[1.5, 2], [5, 6]], [[3, 4]], [[1.5, 2], [5, 6]]]
    actions = [[1, 0], [0, 1], [1, 1]]
    assert dealt({"type": "catalogue", "actions": actions}, 2) == [actions] * 2
    subsets = dealt({"type": "catalogue", "actions": actions, "options": 2}, 100)
    assert len({str(menu) for menu in subsets}) == 6 and all(first != second for first, second in subsets)


def test_the_built_in_scenario_draws_its_figures(command):
    command("run", "contextual", "--runs", 2, "--horizon", 500)
    assert {"regret.png", "width.png", "knowledge-set.png"} <= {
        path.name for path in Path("results").iterdir()
    }


def test_the_contextual_bounds():
    assert inc.bounds.lemma_5(5, 10_000) == pytest.approx(960 * math.log(50_000))
    assert inc.bounds.theorem_2(5, 10_000, 10, as_printed=True) == pytest.approx(12 + 6720 * math.log(50_000))
