"""Who responds to money, from ordinary columns, in a world that moves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

import incentiva as inc
from incentiva.choice import evidence
from incentiva.choice.data import People
from incentiva.choice.knowledge import Knowledge
from incentiva.choice.logit import Quadratic
from incentiva.choice.outliers import fences
from incentiva.choice.regression import Matrices, Multinomial
from incentiva.choice.selection import Estimate, fitted
from incentiva.choice.terms import Layout
from incentiva.choice.values import Rewards
from incentiva.core.columns import Column
from incentiva.core.records import packed, unpacked

GRID = np.linspace(0, 20, 81)


def customers(rng, size):
    return {
        "group": rng.choice(["sure", "open", "put off"], size),
        "spend": np.exp(rng.normal(4, 1.5, size)),
        "age": np.where(rng.random(size) < 0.1, np.nan, rng.integers(18, 80, size)),
        "joined": np.datetime64("2020-01-01") + rng.integers(0, 1500, size),
    }


def by_group(table, payments, week):
    base = np.select([table["group"] == "sure", table["group"] == "open"], [1.0, -2.0], -0.5)
    gain = np.select([table["group"] == "sure", table["group"] == "open"], [0.01, 0.25], -0.1)
    return expit(base[:, None] + gain[:, None] * payments)


def new(weeks=8, size=1000, **settings):
    usual = {"values": [0, 30], "features": ["group", "spend", "age", "joined"], "payable": [1], "seed": 0}
    return inc.PopulationPrincipal(2, weeks * size, settings.pop("most", 20.0), **usual | settings)


def play(principal, chances, weeks=8, size=1000, people=customers, value=lambda table: 30.0, spoil=None):
    """Each week's share of the attainable gain that was missed, and the last week's table and payments."""
    rng, missed = np.random.default_rng(1), []
    for week in range(weeks):
        table = people(rng, size) if people is customers else people(rng, size, week)
        batch = principal.offer_batch(table)
        paid, worth = batch.payments[:, 1], np.broadcast_to(value(table), size)
        chance, earnings = (
            chances(table, paid[:, None], week)[:, 0],
            chances(table, GRID, week) * (worth[:, None] - GRID),
        )
        best = earnings.max(axis=1)
        missed.append(np.sum(best - chance * (worth - paid)) / max(np.sum(best - earnings[:, 0]), 1e-9))
        acted = rng.random(size) < chance
        rewards = acted * worth
        principal.observe_batch(batch, 1 * acted, spoil(rewards, week) if spoil else rewards)
    return np.array(missed), table, paid


def test_only_those_who_respond_are_paid():
    missed, table, paid = play(new(), by_group)
    assert missed[-3:].max() < 0.04 and np.mean(paid[table["group"] != "open"] > 0.5) < 0.03


def test_a_response_that_needs_two_conditions_is_found():
    def pocket(table, payments, week):
        is_in = (table["spend"] > 55) & (table["joined"] > np.datetime64("2022-01-01"))
        return expit(-1.5 + 0.3 * is_in[:, None] * payments)

    assert play(new(), pocket)[0][-1] < 0.1


def test_a_sharp_threshold_is_not_forgotten_while_everyone_clears_it():
    for seed in range(4):
        principal, accepted = inc.PopulationPrincipal(2, 900, 1.0, values=[0, 2], seed=seed), []
        for _ in range(30):
            batch = principal.offer_batch(30)
            accepted.append(batch.payments[:, 1] > 0.4)
            principal.observe_batch(batch, 1 * accepted[-1])
        assert np.mean(accepted[2:]) > 0.93


def test_features_that_do_not_matter_cost_almost_nothing():
    def alike(table, payments, week):
        return expit(-1.8 + 0.15 * payments) * np.ones((len(table["age"]), 1))

    with_features, without = (
        play(new(features=names), alike)[0][1:].mean() for names in (["group", "spend", "age"], [])
    )
    assert with_features < without + 0.01 < 0.04


def test_hundreds_of_levels_and_one_that_comes_late():
    responds = np.random.default_rng(0).random(201) < 0.5
    responds[200] = False

    def people(rng, size, week):
        number = np.where((week >= 4) & (rng.random(size) < 0.2), 200, rng.integers(200, size=size))
        return {"store": np.char.add("s", number.astype(str)), "number": number}

    def by_store(table, payments, week):
        return expit(-1.5 + 0.4 * responds[table["number"]][:, None] * payments)

    missed, table, paid = play(new(size=2000, features=["store"]), by_store, size=2000, people=people)
    assert missed[-1] < 0.12 and np.median(paid[table["number"] == 200]) < 0.5


@pytest.mark.parametrize("values", [[0, "margin"], None], ids=["given", "learned"])
def test_values_follow_the_person_and_offers_are_among_the_amounts(values):
    def people(rng, size, week):
        return {"margin": rng.choice([4.0, 60.0], size)}

    def alike(table, payments, week):
        return expit(-1.8 + 0.12 * payments) * np.ones((len(table["margin"]), 1))

    principal = new(features=["margin"], values=values, amounts=[5, 10, 20])
    _, table, paid = play(principal, alike, people=people, value=lambda table: table["margin"])
    assert set(paid) <= {0, 5, 10, 20} and np.mean(paid == np.where(table["margin"] > 5, 20, 0)) > 0.97


def test_a_holiday_is_not_credited_to_the_payment_and_estimates_are_for_now():
    season = np.r_[1.2, np.linspace(0, 0.6, 7)]

    def seasonal(table, payments, week):
        return expit(-1.8 + season[week] + 0.12 * payments) * np.ones((len(table["age"]), 1))

    principal = new(size=3000, features=[])
    assert play(principal, seasonal, size=3000)[0][2:].mean() < 0.04
    assert principal.estimates(payments=[10]).take_up.estimate[1, 0] == pytest.approx(0.5, abs=0.025)


def test_a_response_that_changes_is_followed():
    def swapping(table, payments, week):
        responds = table["group"] == ("open" if week < 5 else "sure")
        return expit(-2 + 0.3 * responds[:, None] * payments)

    missed = play(new(weeks=12, features=["group"]), swapping, weeks=12)[0]
    assert missed[5] > 0.9 and missed[-1] < 0.1


def test_one_bad_reward_changes_little_and_is_named():
    def spoil(rewards, week):
        return np.where((week == 1) & (np.arange(len(rewards)) == rewards.argmax()), 9999, rewards)

    clean, dirty = new(values=None), new(values=None)
    assert play(dirty, by_group, spoil=spoil)[0].mean() < play(clean, by_group)[0].mean() + 0.02
    assert any("reward is 9999 in offer 10" in note for note in dirty.estimates().notes)
    assert clean.estimates().enough_data and "reward" not in str(clean.estimates().notes)


def test_a_limit_100_times_too_high_does_not_make_the_curve_coarse():
    assert play(new(values=None, most=2000.0), by_group)[0][-2:].max() < 0.06


def test_useless_columns_and_bad_cells_are_named():
    def people(rng, size, week):
        table = customers(rng, size) | {
            "crm": [f"c{week}-{n}" for n in range(size)],
            "country": ["uk"] * size,
        }
        table["age"][7] = 9999 if week == 1 else 30
        return table

    principal = new(features=["group", "age", "crm", "country"])
    play(principal, by_group, weeks=2, people=people)
    estimates = principal.estimates()
    assert estimates.enough_data and [note.split(",")[0] for note in estimates.notes] == [
        "age is 9999 in offer 1007",
        "crm is different for nearly everyone",
        "country is the same for everyone",
    ]


@pytest.mark.parametrize("draw", [lambda rng, n: rng.lognormal(3, 1.5, n), lambda rng, n: rng.pareto(2.2, n)])
def test_a_heavy_tail_keeps_its_mean(draw):
    samples = [draw(np.random.default_rng(seed), 2000) for seed in range(200)]
    assert np.mean([each.clip(*fences(each)) for each in samples]) > 0.99 * np.mean(samples)


@given(st.integers(0, 10**6), st.sampled_from([9999.0, -9999.0, 1e12]), st.integers(1, 2))
def test_a_far_cell_is_fenced_off_and_no_other(seed, far, count):
    values = np.r_[np.random.default_rng(seed).normal(40, 10, 300), [far] * count, np.nan]
    assert fences(values) == (values[:300].min(), values[:300].max())


def test_folding_old_rows_away_changes_little_and_bounds_the_state(monkeypatch):
    found = []
    for kept in (2_000, 30_000):
        monkeypatch.setattr(evidence, "_MOST_ROWS", kept)
        principal = new(weeks=10, amounts=[10])
        missed = play(principal, by_group, weeks=10)[0]
        found.append((principal.estimates(0.99, [0, 10]).take_up, principal.state()["content"].nbytes))
        assert missed[-1] < 0.1
    (folded, small), (whole, large) = found
    truth = by_group({"group": np.array(["sure", "open", "put off"])}, np.array([0, 10]), 0).mean(axis=0)
    assert np.all((folded.low[1] < truth) & (truth < folded.high[1])) and small < large * 0.7
    assert np.all(folded.high - folded.low < 2 * (whole.high - whole.low))


@pytest.mark.parametrize("arms", [2, 3])
def test_the_fit_agrees_with_a_general_optimiser(arms):
    rng = np.random.default_rng(0)
    terms, available = rng.normal(size=(arms, 4, 500)).astype(np.float32), rng.random((500, arms)) < 0.9
    available[:, 0] = True
    counts = rng.poisson(1.0, (500, arms)) * available * 1.0

    def loss(x):
        return x @ x / 2 - np.sum(counts * log_softmax(np.where(available, (x @ terms).T, -1e9), axis=1))

    matrices = Matrices(4, [np.arange(4)] * arms, list(terms)).differenced()
    start, prior = Estimate.blank(Layout(4, 0, (), (), 0)), Quadratic(np.eye(4), np.zeros(4))
    estimate, _ = fitted(start, np.zeros(0), matrices, Multinomial(counts, available), prior)
    assert estimate.parameters == pytest.approx(minimize(loss, np.zeros(4)).x, abs=1e-3)


@given(st.lists(st.lists(st.sampled_from(["a", "b", "c", 1.5, None]), max_size=6), min_size=1, max_size=4))
def test_columns_keep_their_cells_when_joined_and_stored(parts):
    def column(cells):
        labels = sorted({cell for cell in cells if isinstance(cell, str)}, reverse=len(cells) % 2)
        codes = np.array([labels.index(cell) if cell in labels else -1 for cell in cells], np.int32)
        return Column(
            np.array([c if c == 1.5 else np.nan for c in cells], float), codes if labels else None, labels
        )

    whole = unpacked(packed(Column.joined(list(map(column, parts))).compacted()), [Column])
    codes = np.full(len(whole.numbers), -1) if whole.codes is None else whole.codes
    cells = [
        whole.labels[code] if code >= 0 else None if np.isnan(n) else n
        for code, n in zip(codes, whole.numbers)
    ]
    assert cells == [cell for part in parts for cell in part]


def test_bad_tables_and_settings_are_explained():
    table = customers(np.random.default_rng(0), 5)
    for call, message in [
        (lambda: new(features=["agee"]).offer_batch(table), "did you mean 'age'"),
        (lambda: new(values=[0, "group"]).offer_batch(table), "group holds values, so it needs numbers"),
        (lambda: new(values=[0, "spend"]).offer_batch(5), "give a table"),
        (lambda: new(amounts=[5, 50]), "between 0 and max_payment"),
        (lambda: new(features=["a", "A"]), "different columns"),
        (lambda: new().offer(), "a mapping of its features"),
    ]:
        with pytest.raises(inc.IncentivaError, match=message):
            call()
    assert new().offer({"group": "new", "spend": None, "age": 3, "joined": "2024-01-01"}).payments[0] == 0


def flat(rate):
    return lambda table, payments, week: expit(-1.8 + rate * payments) * np.ones((len(table["z"]), 1))


def test_a_few_valuable_customers_are_not_held_to_the_others_value():
    def people(rng, size, week):
        return {"z": np.where(rng.random(size) < 0.015 * (week > 1), 400.0, 6.0)}

    principal = new(weeks=6, values=[0, "z"], features=[])
    _, table, paid = play(principal, flat(0.12), weeks=6, people=people, value=lambda table: table["z"])
    assert np.median(paid[table["z"] > 6]) > 17


@pytest.mark.parametrize("column", ["range", "levels"])
def test_what_comes_after_the_past_is_folded_is_learned(column, monkeypatch):
    monkeypatch.setattr(evidence, "_MOST_ROWS", 4_000)

    def people(rng, size, week):
        z = rng.uniform(0, 1 if week < 3 else 3, size)
        labels = rng.integers(520, size=size) if week < 3 else 1000 + (z > 2)
        return {"z": z, "range": z, "levels": np.char.add("c", labels.astype(str))}

    def put_off(table, payments, week):
        return expit(-1.5 + np.where(table["z"] > 2, -0.1, 0.2)[:, None] * payments)

    assert play(new(size=2000, features=[column]), put_off, size=2000, people=people)[0][-1] < 0.15


@pytest.mark.parametrize("size", [20, 500])
def test_dates_are_counted_from_the_present_and_not_from_a_placeholder(size):
    days = np.r_[np.arange(size) * 360 // size, [30_000] * (size // 20)] + 20_000.0
    knowledge = Knowledge.none(2, 1, 1.0)._replace(today=np.array([20_100.0]))
    _, today = knowledge.prepared(People.of(len(days), 2, [Column(days, is_date=True)]))
    assert 20_320 < today[0] < 20_360


def test_a_price_of_999_that_recurs_is_real():
    amounts = np.where(np.arange(1000) % 50, 10.2, 999)
    rewards = Rewards(People.of(1000, 2), np.ones(1000, int), amounts, np.arange(1000))
    assert np.array_equal(rewards.believed(), amounts)


def test_a_few_people_get_the_same_utilities_as_among_many():
    rng, principal = (
        np.random.default_rng(0),
        inc.PopulationPrincipal(3, 9000, 10, values=[0, 20, 9], features=["x", "g"]),
    )
    table = {"x": rng.lognormal(size=3000), "g": rng.choice(list("abc"), 3000)}
    batch = principal.offer_batch(table)
    utilities = rng.gumbel(size=(3000, 3)) + batch.payments * 0.4 * (table["g"] == "a")[:, None]
    principal.observe_batch(batch, (utilities + np.outer(np.log(table["x"]), [0, 1, -1])).argmax(axis=1))
    knowledge, belief = principal.belief()
    people, drawn = knowledge.evidence.recent.people, belief.draw(rng, 4).parameters
    many, few = (
        belief.take_up(some, np.full((some.size, 3), 4.0), drawn) for some in (people, people.take(slice(3)))
    )
    assert few == pytest.approx(many[:, :3], rel=1e-6)
