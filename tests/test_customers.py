"""Made-up customers and the people of a fit, against closed forms and brute force."""

import numpy as np
import pytest
from scipy.special import expit

import incentiva as inc
from incentiva.agents import Customers, Fitted, Logit
from incentiva.choice.data import Choices, People
from incentiva.choice.design import Form
from incentiva.fitting.fit import Fit
from incentiva.io.tables import read_features

COLUMNS = {
    "age": {"between": [20, 80]},
    "margin": {"median": 30, "spread": 0.5},
    "seen": {"days_ago": 100},
    "app": {"yes": 0.25},
    "tier": {"levels": {"a": 3, "b": 1, "late": 4}, "first_seen": {"late": 500}},
}
SHOP = {
    "columns": COLUMNS,
    "baseline": {"constant": -1, "age^2": 0.3, "margin": 0.2},
    "response": {"constant": 0.2, "tier=b": -0.3, "app * seen>50": 0.1},
    "season": [[0, 0], [1000, 1]],
    "change": {"at": 700, "response": 0.05},
}


class Recorder:
    def __init__(self):
        self.tables, self.rewards = [], []

    def offer_batch(self, table, available):
        self.tables.append(table)
        return np.zeros(available.shape)

    def observe_batch(self, batch, choices, rewards):
        self.rewards += list(zip(choices, rewards))

    def table(self):
        return {name: np.concatenate([each[name] for each in self.tables]) for name in self.tables[0]}


def test_regret_is_against_each_customers_own_best_amount_at_that_moment():
    amounts, watcher, rounds = np.array([0, 5, 10, 20]), Recorder(), np.arange(1000)
    game = inc.PopulationGame(Customers(**SHOP), [0, "margin"], 20, amounts=amounts, batch=300)
    run, seen = inc.simulate(watcher, game, rounds=1000, seed=0), watcher.table()
    base = -1 + 0.3 * (seen["age"] - 50) ** 2 / 300 + 0.4 * np.log(seen["margin"] / 30) + rounds / 1000
    long_ago = (np.datetime64("2025-01-01") - seen["seen"]).astype(int) >= 50
    response = 0.2 - 0.3 * (seen["tier"] == "b") + 0.1 * (seen["app"] == "yes") * long_ago
    response[700:] = 0.05
    profits = expit(base[:, None] + response[:, None] * amounts) * (seen["margin"][:, None] - amounts)
    assert run.regret == pytest.approx((profits.max(axis=1) - profits[:, 0]).sum())
    assert run.missed_percent == pytest.approx(100)
    acted, rewards = np.array(watcher.rewards).T
    assert rewards == pytest.approx(acted * seen["margin"])
    assert acted.mean() == pytest.approx(expit(base).mean(), abs=0.05)


def test_columns_are_drawn_as_described_and_flaws_change_only_what_is_seen():
    rounds, flawed = np.arange(20_000) // 20, COLUMNS | {"age": {"between": [20, 80], "blank": 0.2}}
    clean = Customers(**SHOP, per_day=100).draw(np.random.default_rng(0), rounds)
    dirty = Customers(**SHOP | {"columns": flawed}, bad_cells=0.05).draw(np.random.default_rng(0), rounds)
    everyone = np.arange(len(rounds))
    table, seen = clean.table(everyone), dirty.table(everyone)
    assert np.median(table["margin"]) == pytest.approx(30, rel=0.02)
    assert np.mean(table["app"] == "yes") == pytest.approx(0.25, abs=0.01)
    assert np.mean(table["tier"][:10_000] == "a") == pytest.approx(0.75, abs=0.02)
    assert "late" not in table["tier"][:10_000]
    assert np.mean(table["tier"][10_000:] == "late") == pytest.approx(0.5, abs=0.02)
    assert table["seen"].max() == np.datetime64("2025-01-10")
    assert np.isnan(seen["age"]).mean() == pytest.approx(0.19, abs=0.01)
    assert np.mean(seen["margin"] != table["margin"]) == pytest.approx(0.05, abs=0.01)
    assert np.array_equal(clean.utilities, dirty.utilities) and np.array_equal(clean.weights, dirty.weights)


def test_the_best_policy_for_customers_spends_the_budget_on_average():
    game = inc.PopulationGame(Customers(**SHOP), [0, "margin"], 20, amounts=[5, 10], budget=400)
    rounds = np.arange(50_000) // 50
    assert game.arrivals(np.random.default_rng(1), rounds, 1000)[2][1].mean() == pytest.approx(0.4, rel=0.08)


def test_the_best_offer_keeps_to_the_rules_and_so_must_principals():
    game = inc.PopulationGame(Logit([0, -2, -2], money=1.0), [0, 5, 5], 5, amounts=[1, 4], payable=[2])
    assert game.best_payments().tolist() == [[0, 0, 1]]
    for payments, message in (([0, 1, 0], "option 1, which is not payable"), ([0, 0, 2], "offered 2, which")):
        with pytest.raises(inc.IncentivaError, match=message):
            inc.run(inc.Scenario(game, {"p": {"type": "fixed-offer", "payments": payments}}, 10, 1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": {"age": {"mean": 1, "median": 1}}}, "columns.age: a column needs exactly one"),
        ({"columns": {"age": {"between": [2, 1]}}}, "a lower and a higher"),
        ({"columns": {"x": {"levels": ["a"], "first_seen": {"a": 5}}}}, "from the start"),
        ({"baseline": {"agee": 1}}, "baseline, term 'agee'"),
        ({"response": {"tier=c": 1}}, "level"),
        ({"response": {"age=3": 1}}, "labels go with ="),
        ({"response": {"age>old": 1}}, "followed by a number"),
        ({"curve": [[1, 1]]}, "must start at"),
        ({"season": [[5, 0], [5, 1]]}, "first numbers rise"),
        ({"change": {"at": 5}}, "change needs"),
        ({"columns": COLUMNS | {"margin": {"yes": 0.5}}}, "values names 'margin'"),
    ],
)
def test_a_bad_description_is_named(settings, message):
    with pytest.raises(inc.IncentivaError, match=message):
        inc.PopulationGame({"type": "customers"} | SHOP | settings, [0, "margin"], 20)


def test_personal_offers_beat_any_one_offer_in_the_retail_scenario():
    results = inc.run(inc.load_scenario("retail").changed(horizon=8000), runs=1, jobs=1)
    assert results["population"]["regret"] < min(
        results[p]["regret"] for p in ("fixed-offer", "ab-test", "no-offer")
    )


def test_the_people_of_a_fit_keep_their_cells_and_choose_as_it_says():
    rng, everyone = np.random.default_rng(0), np.arange(600)
    drawn = Customers(**SHOP, bad_cells=0.01).draw(rng, everyone)
    _, columns = read_features(drawn.table(everyone), drawn.features)
    payments = np.c_[np.zeros(600), rng.choice([0, 5, 10], 600)]
    acted = (rng.random(600) < drawn.shares(everyone, payments)[:, 1]).astype(int)
    choices = Choices.of(People.of(600, 2, columns), payments, acted)
    fit = Fit(Form(2, len(columns), 10.0), choices, ["no", "yes"], list(COLUMNS))
    fitted = Fitted(fit)
    _, again = read_features(fitted.table(everyone), fitted.features)
    said = fit.belief().take_up(fit.prepared(People.of(600, 2, again)), payments)[0]
    assert fitted.shares(everyone, payments) == pytest.approx(said)
    game = inc.PopulationGame(fitted, [0, 30], 10, amounts=[5, 10])
    profits = [fitted.shares(everyone, np.tile([0.0, p], (600, 1)))[:, 1] * (30 - p) for p in (0, 5, 10)]
    assert np.subtract(*game.benchmark(1)) == pytest.approx(np.max(profits, axis=0))
    assert (
        inc.run(inc.Scenario(game, {"warm": {"type": "population", "start": fit}}, 100, 1))["warm"]["regret"]
        >= 0
    )
