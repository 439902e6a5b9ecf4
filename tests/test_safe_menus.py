"""`AdaptiveContextualIPA` outside the paper's model, against what a principal who knew the truth would get."""

import warnings

import numpy as np
import pytest
from scipy.special import expit

import incentiva as inc

# On these two actions the second costs 0.3, and a refusal then loses 0.5.
# Every game here has listed menus, because each further kind would be compiled anew.
S, THETA, TWO = [0.5, 0.2], [0.1, 0.9], {"type": "listed", "actions": np.eye(2), "sizes": [2]}


def runs(game, count, horizon, **settings):
    """Each run's regret, and its regret a round in the last fifth."""
    totals, late = [], []
    for seed in range(count):
        run = inc.simulate(
            inc.AdaptiveContextualIPA(game.dim, horizon, seed=seed, **settings), game, seed=seed
        )
        totals.append(run.regret)
        late.append(
            (run.regret - np.interp(0.8 * horizon, run.rounds, run.curves["regret"])) / (0.2 * horizon)
        )
    return np.array(totals), np.array(late)


def listed(s, theta, menus, **settings):
    count, options, dim = menus.shape
    spec = {"type": "listed", "actions": menus.reshape(-1, dim), "sizes": [options] * count}
    return inc.ContextualGame(s, theta, menus=spec, **settings)


@pytest.mark.parametrize("temperature", [0.0001, 0.001, 0.01, 0.1])
def test_a_noisy_agent_costs_at_most_twice_the_best_fixed_offer(temperature):
    margins = temperature * np.linspace(-2, 15, 500)
    accepted = expit(margins / temperature)
    best = np.min(accepted * margins + (1 - accepted) * 0.5)
    game = inc.ContextualGame(S, THETA, menus=TWO, agent={"type": "softmax", "temperature": temperature})
    assert runs(game, 4, 50_000)[1].mean() < 2 * best


def test_steady_slips_cost_little_more_than_they_must():
    game = inc.ContextualGame(S, THETA, menus=TWO, agent={"type": "erratic", "rate": 0.1})
    assert runs(game, 10, 30_000)[1].mean() < 1.5 * 0.05 * 0.5


@pytest.mark.parametrize("after", [[0.7, 0.1], [0.3, 0.25], [0.51, 0.2]])
def test_a_change_behind_two_actions(after):
    game = inc.ContextualGame(S, THETA, menus=TWO, agent={"type": "changing", "after": after})
    assert runs(game, 10, 10_000)[1].mean() < 0.01


def test_a_rare_reward_is_not_given_up():
    game = inc.ContextualGame([0.002, 0], [0.01, 0.02], menus=TWO, rewards="bernoulli")
    assert runs(game, 50, 30_000)[1].max() < 0.008 / 2


@pytest.mark.parametrize("menus", [1, 3000], ids=["catalogue", "fresh"])
@pytest.mark.parametrize("units", [[1, 20, 30_000, 0.5], [1, 1e3, 1e8, 1]])
def test_features_in_their_own_units(menus, units):
    standard = np.random.default_rng(0).normal(size=(menus, 5, 4))
    standard[:, :, 0] = 1
    s, theta = np.array([0.1, 0.2, -0.3, 0.15]), np.array([0.3, -0.2, 0.4, 0.2])
    own = listed(s / units, theta / units, (standard + [0, 2, 2, 1]) * units)
    assert runs(own, 10, 3000)[0].mean() < 3 * runs(listed(s, theta, standard), 10, 3000)[0].mean()


def with_a_year(seed, menus, **settings):
    """A standardised game, the same with a year and an income in their own units, and a bound for that."""
    rng, shape = np.random.default_rng(seed), (menus, 6)
    columns = [rng.uniform(1990, 2025, shape), rng.lognormal(11, 0.8, shape), rng.random(shape) < 0.3]
    own = np.stack([np.ones(shape), *columns, rng.uniform(0, 0.002, shape)], axis=2)
    centres, scales = own.mean(axis=(0, 1)), own.std(axis=(0, 1))
    centres[0], scales[0] = 0, 1
    s, theta = (each / np.linalg.norm(each) for each in rng.normal(size=(2, 5)))
    standard = listed(s / 1.2, theta, (own - centres) / scales, **settings)
    s, theta = (each - np.eye(5)[0] * (each @ centres) for each in (s / 1.2 / scales, theta / scales))
    return standard, listed(s, theta, own, **settings), 2 * np.linalg.norm(s)


@pytest.mark.parametrize("batch", [1, 50])
def test_a_bound_in_the_thousands_costs_little(batch):
    standard, own, bound = with_a_year(103, 30, batch=batch)
    assert runs(own, 4, 10_000, agent_bound=bound)[0].mean() < 2 * runs(standard, 4, 10_000)[0].mean()


def test_an_early_contradiction_under_a_loose_bound_is_recovered_from():
    _, own, bound = with_a_year(102, 1, agent={"type": "softmax", "temperature": 0.01})
    totals = runs(own, 60, 2000, agent_bound=bound)[0]
    assert totals.max() < 2 * np.median(totals)


def test_noise_does_not_pass_for_a_lottery_under_a_loose_bound():
    game = inc.ContextualGame(S, THETA, menus=TWO)
    assert runs(game, 20, 5000, agent_bound=1e5)[1].max() < 0.05


def test_prices_far_above_the_bound_are_paid_when_they_are_worth_it():
    game = inc.ContextualGame(S, THETA, menus=TWO | {"actions": 1000 * np.eye(2)})
    assert runs(game, 5, 3000)[1].max() < 0.01 * 500


def play_in_batches(principal, s, temperature, rng):
    with warnings.catch_warnings(action="ignore", category=inc.ContradictionWarning):
        for _ in range(300):
            menus = rng.normal(size=(10, 4, 2)) * [1, 1000]
            offers = [principal.offer(menu) for menu in menus]
            for index in rng.permutation(10):
                utilities = menus[index] @ s + offers[index].payments + temperature * rng.gumbel(size=4)
                choice = int(utilities.argmax())
                principal.observe(offers[index], choice, menus[index, choice] @ [-2, 0.002] + rng.normal())


@pytest.mark.parametrize(
    ("s", "temperature"),
    [([0.5, -0.0004], 0), ([0.5, -0.0004], 0.02), ([3, -0.0004], 0)],
    ids=["greedy", "noisy", "beyond the bound"],
)
def test_readings_are_in_the_users_units_with_offers_open(s, temperature):
    principal, menu = inc.AdaptiveContextualIPA(2, 3000, seed=0), np.array([[1, 0], [0, 1000], [0, -500]])
    play_in_batches(principal, s, temperature, np.random.default_rng(0))
    error = np.abs(principal.prices(menu) - ((menu @ s).max() - menu @ s)).max()
    assert error <= principal.width(menu) < 0.2
    assert principal.agent_estimate == pytest.approx(s, rel=0.05)
    normals, offsets = principal.half_spaces
    assert np.all(normals @ s <= offsets)
