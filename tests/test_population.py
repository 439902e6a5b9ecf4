import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax

import incentiva as inc
from incentiva.choice.offers import Prospects, best_offers, payment_levels

THORNTON = inc.load_scenario("thornton").game


def mean_of(measure, game, principal, runs, horizon=5000):
    return inc.run(inc.Scenario(game, {"p": principal}, horizon, runs, seed=1), jobs=1)["p"][measure]


@given(st.integers(0, 10**6), st.sampled_from([1.0, 2.5]))
def test_the_best_offer_agrees_with_trying_every_offer(seed, weight):
    rng, levels = np.random.default_rng(seed), np.linspace(0, 2, 7)
    utilities, values = rng.normal(size=(1, 3)), rng.normal(1, 2, size=(1, 3))
    response = np.r_[0, rng.normal(0.5, 1, size=6).cumsum()]

    def earned(picks):
        return softmax(utilities[0] + response[list(picks)]) @ (values[0] - weight * levels[list(picks)])

    prospects = Prospects(
        utilities, values, np.ones((1, 3, 1)), response[None, None], np.zeros(1, int), np.full((1, 3), 6)
    )
    found = np.searchsorted(levels, best_offers(prospects, levels, weight).payments[0])
    # Nobody is paid in order to be put off an option, so only payments that help count.
    helping = np.flatnonzero(response >= 0)
    assert earned(found) == pytest.approx(max(map(earned, itertools.product(helping, repeat=3))))


def test_thorntons_published_figures():
    # Between its points the curve has a second peak, at 0.13, that is a hair higher than the one at 0.47.
    fixed = {"type": "fixed-offer", "payments": [0, 0.47]}
    assert mean_of("principal_utility", THORNTON, fixed, 1, 1) == pytest.approx(1.807, abs=0.001)
    assert np.subtract(*THORNTON.benchmark(1)) == pytest.approx(1.807, abs=0.001)
    assert mean_of("principal_utility", THORNTON, "no-offer", 1, 100) == pytest.approx(101.7)


def test_the_best_logit_offer_leaves_the_same_margin_on_every_paid_option():
    game = inc.PopulationGame(inc.agents.Logit([0, -2, -1.5], money=1.0), [0, 5, 4.5], max_payment=5)
    payments = game.best_payments()[0]
    assert payments[0] == 0 < payments[2] and 5 - payments[1] == pytest.approx(4.5 - payments[2], abs=0.01)
    assert 5 - payments[1] == pytest.approx(np.subtract(*game.benchmark(1))[0] + 1, abs=0.01)


def test_the_best_offer_to_a_mixed_logit_is_no_worse_than_any_on_a_grid():
    game = inc.PopulationGame(inc.agents.MixedLogit([0, -2, -1], money=1.0), [0, 5, 3], max_payment=4)
    grid = np.array([(0, a, b) for a in np.linspace(0, 4, 41) for b in np.linspace(0, 4, 41)])
    gross, paid = game.outcomes(np.zeros(len(grid), int), grid)
    assert np.subtract(*game.benchmark(1))[0] >= (gross - paid).max() - 1e-4


def test_it_beats_the_grid_on_thornton_and_swissmetro():
    assert (
        mean_of("loss_percent", THORNTON, "population", 12)
        < 1.2
        < mean_of("loss_percent", THORNTON, "grid", 12)
    )
    swissmetro = inc.load_scenario("swissmetro").game
    assert 4 * mean_of("regret", swissmetro, "population", 10) < mean_of("regret", swissmetro, "grid", 10)


@pytest.mark.parametrize(
    ("points", "best"),
    [([[0, 0.5], [1, 0.55]], 0), ([[0, 0.1], [0.9, 0.15], [1, 0.9]], 1)],
    ids=["nothing", "most"],
)
def test_it_finds_best_offers_at_the_ends(points, best):
    game = inc.PopulationGame(inc.agents.Curve(points), [0, 2.5], max_payment=1)
    principals = [inc.PopulationPrincipal(2, 3000, 1.0, values=[0, 2.5], seed=seed) for seed in range(5)]
    late = [
        inc.simulate(each, game, seed=n, trace=True).trace.payments[-500:, 1]
        for n, each in enumerate(principals)
    ]
    # A payment of a tenth of the range costs 3%, which 3,000 people can hardly tell from nothing.
    assert np.median(late) == pytest.approx(best, abs=0.03 if best else 0.1)


def test_values_can_be_learned():
    game = inc.PopulationGame(THORNTON.population, [10, 13], 3, known_values=False, noise=1)
    assert mean_of("regret", game, "population", 5) < 0.1 * mean_of("regret", game, "no-offer", 1)


def test_a_budget_is_paced_and_used():
    game = inc.PopulationGame(THORNTON.population, [0, 10], 3, budget=1000, step=0.01)
    principal = inc.PopulationPrincipal(2, 5000, 3.0, values=[0, 10], budget=1000, step=0.01, seed=0)
    run = inc.simulate(principal, game, seed=0, trace=True)
    assert 950 < principal.paid <= 1000 and 400 < run.trace.paid[:2500].sum() < 600
    assert run.loss_percent < 5
    assert np.array_equal(run.trace.payments, run.trace.payments.round(2))


@settings(max_examples=25)
@given(st.floats(0, 100), st.lists(st.integers(1, 60), min_size=1, max_size=8), st.booleans())
def test_a_budget_holds_even_if_everyone_accepts(budget, sizes, all_open):
    principal, promised = inc.PopulationPrincipal(3, 100, 3.0, values=[0, 50, 40], budget=budget, seed=0), 0.0
    for size in sizes:
        batch = principal.offer_batch(size)
        promised += batch.payments.max(axis=1).sum()
        if not all_open:
            principal.observe_batch(batch, batch.payments.argmax(axis=1))
    assert promised <= budget and principal.paid + principal.reserved == pytest.approx(promised)


def shoppers(principal, rng, batches, size=500, units=1.0):
    """Minutes cost 0.05 of utility, money gives 0.5, and each year of age adds 0.03 to the last option."""
    for _ in range(batches):
        minutes, age = rng.uniform(0, 60, (size, 3)), rng.uniform(20, 70, (size, 1)).repeat(3, axis=1)
        available = rng.random((size, 3)) < [1, 0.8, 0.8]
        batch = principal.offer_batch(np.stack([minutes * units, age + 1e6], axis=2), available)
        assert not batch.payments[~available].any()
        utility = (
            -0.05 * minutes + 0.5 * batch.payments + [0, 0, 0.03] * (age - 45) + rng.gumbel(size=(size, 3))
        )
        principal.observe_batch(batch, np.where(available, utility, -np.inf).argmax(axis=1))
    return batch.payments


def new_principal():
    return inc.PopulationPrincipal(3, 10_000, 6.0, dim=2, values=[0, 8, 7], seed=0)


def test_features_are_valued_in_money_whatever_their_units():
    plain, scaled = new_principal(), new_principal()
    offers = (
        shoppers(plain, np.random.default_rng(0), 20),
        shoppers(scaled, np.random.default_rng(0), 20, units=2.0**20),
    )
    assert offers[0] == pytest.approx(offers[1])
    minutes, age = plain.estimates(level=0.99).money_values.values()
    assert minutes.low < -0.1 < minutes.high and minutes.high - minutes.low < 0.07
    assert age.low[2] < 0.06 < age.high[2] and age.low[1] < 0 < age.high[1]


def test_reading_estimates_and_pickling_change_no_offer():
    def play(interrupt):
        principal, rng = new_principal(), np.random.default_rng(1)
        shoppers(principal, rng, 3, size=100)
        return shoppers(interrupt(principal), rng, 2, size=100)

    assert np.array_equal(play(lambda p: p), play(lambda p: p.estimates() and pickle.loads(pickle.dumps(p))))


@pytest.mark.parametrize("choice", [0, 1])
@pytest.mark.parametrize("values", [None, [0, 3]])
def test_degenerate_data_gives_finite_offers_and_says_so(choice, values):
    principal = inc.PopulationPrincipal(2, 1000, 3.0, dim=3, values=values, seed=0)
    assert "too little data" in principal.estimates().notes[0]
    for _ in range(5):
        twin = np.random.default_rng(0).normal(size=(200, 2, 1))
        batch = principal.offer_batch(np.concatenate([twin, 2 * twin, np.full_like(twin, 7)], axis=2))
        assert np.all((batch.payments >= 0) & (batch.payments <= 3))
        principal.observe_batch(batch, np.full(200, choice), np.zeros(200))
    estimates = principal.estimates()
    assert not estimates.enough_data and not estimates.money_values
    assert np.isfinite(estimates.take_up).all() and np.isfinite(estimates.best_offer).all()


def test_bad_outcomes_change_nothing():
    principal = inc.PopulationPrincipal(3, 100, 3.0, budget=50, seed=0)
    batch, offer = principal.offer_batch(3, [True, True, False]), principal.offer()
    principal.observe_batch(batch, [1], [2.0], rows=[2])
    before = pickle.dumps(principal)
    for call, message in [
        (lambda: principal.observe_batch(batch, [0, 0, 0], [0, 0, 0]), "row 2 has already been observed"),
        (lambda: principal.observe_batch(batch, [0, 2], [0, 0], rows=[0, 1]), "not available"),
        (lambda: principal.observe_batch(batch, [0, 0], [0, 0], rows=[0, 0]), "distinct"),
        (lambda: principal.observe_batch(batch, [0], [0, 0], rows=[0, 1]), "2 offers"),
        (lambda: principal.observe(offer, 3, 0.0), "from 0 to 2"),
        (lambda: principal.observe(offer, 1), "reward is needed"),
        (lambda: principal.observe(offer, 1, np.nan), "finite"),
        (lambda: principal.observe(inc.PopulationPrincipal(3, 9, 1.0).offer(), 0, 0.0), "another principal"),
        (lambda: principal.offer(available=[0, 0, 0]), "no available option"),
        (lambda: principal.offer(np.ones((3, 2))), "no features"),
    ]:
        with pytest.raises(inc.IncentivaError, match=message):
            call()
    assert pickle.dumps(principal) == before
    principal.cancel(batch)
    principal.observe(offer, 1, 1.0)
    assert principal.reserved == 0


def test_payment_levels_are_whole_steps():
    assert payment_levels(1.0, 0.3).tolist() == pytest.approx([0, 0.3, 0.6, 0.9])
    assert all(level == round(level, 2) for level in payment_levels(500, 0.01).tolist())


def test_the_baselines():
    trace = inc.simulate(inc.ABTest(2, 1100, 3.0, values=[0, 3]), THORNTON, seed=0, trace=True).trace
    assert np.unique(trace.payments[:220, 1], return_counts=True)[1].tolist() == [20] * 11
    assert len(np.unique(trace.payments[300:, 1])) == 1
    assert mean_of("regret", THORNTON, {"type": "fixed-offer", "payments": [0, 0.13]}, 1) == pytest.approx(
        0, abs=1e-9
    )
    assert mean_of("loss_percent", THORNTON, "ipa", 3, 1000) > 5


@given(st.floats(0.01, 100), st.floats(0.01, 100))
def test_the_default_grid_runs_from_nothing_to_the_limit(value, max_payment):
    assert inc.GridThompson(2, 10, max_payment, values=[0, value]).offers[[0, -1], 1].tolist() == [
        0,
        max_payment,
    ]


def test_a_generous_max_payment_changes_nothing_when_values_are_known():
    plans = [
        inc.PopulationPrincipal(2, 100, most, values=[0, 3], seed=0).offer_batch(50).payments
        for most in (3, 300)
    ]
    assert np.array_equal(*plans)


def test_estimates_stand_for_everyone_when_people_come_sorted():
    principal, rng = (
        inc.PopulationPrincipal(2, 2400, 3.0, dim=1, values=[0, 3], seed=0),
        np.random.default_rng(0),
    )
    for _ in range(6):
        x = np.sort(rng.normal(0, 2, 399))
        batch = principal.offer_batch(x[:, None, None].repeat(2, axis=1))
        principal.observe_batch(batch, 1 * (rng.random(399) < expit(x + batch.payments[:, 1])))
    assert principal.estimates(payments=[0]).take_up.estimate[1, 0] == pytest.approx(0.5, abs=0.06)
