"""Logged probabilities are the true ones, and `evaluate` finds known values or says that it cannot."""

import json
import pickle
import shutil

import numpy as np
import polars as pl
import pytest
from campaigning import FIXTURES, engine, names
from scipy.special import expit

import incentiva as inc
from incentiva.campaigns.reasons import Reason
from incentiva.choice.data import People
from incentiva.core.columns import Column
from incentiva.principals.lottery import Lottery
from incentiva.principals.protocol import Funded, Plan, Standing, room_for_each

AMOUNTS, VALUE = np.array([0, 5, 10, 20]), 30
SHOP = {"options": ["no", "buy"], "horizon": 6_000, "amounts": AMOUNTS.tolist(), "seed": 3}
SHOP |= {"values": {"buy": VALUE}}
RULE = "IF(segment = 'lapsed', 10, 0)"


def take_up(is_lapsed, payments, season=0.0):
    return expit(season + np.where(is_lapsed, -2 + 0.18 * payments, -0.3))


def value(is_lapsed, payments, season=0.0):
    return np.mean(take_up(is_lapsed, payments, season) * (VALUE - payments))


def holds(result, truth, width):
    """Within twice the 90% interval, which is itself narrow enough to mean something."""
    return abs(result.estimate - truth) < result.high - result.low < width


def coupons(offered):
    return offered.table.filter(option="buy")["payment"].cast(float).to_numpy()


def stored(db):
    with engine(db).connect() as connection:
        return pl.read_database(
            "SELECT * FROM incentiva_offers ORDER BY id", connection, infer_schema_length=None
        )


def play(db, seasons=(0.0,), size=1_500, **settings):
    campaign, rng = (
        inc.Campaign.init(SHOP | {"features": ["segment"]} | settings, db),
        np.random.default_rng(1),
    )
    is_lapsed = np.arange(size) % 2 == 0
    for week, season in enumerate(seasons):
        people = {"person": names(size), "segment": np.where(is_lapsed, "lapsed", "regular")}
        offered = campaign.offer(people | {"margin": np.full(size, VALUE)}, batch=f"week {week}")
        bought = rng.random(size) < take_up(is_lapsed, coupons(offered), season)
        ids = offered.table.filter(option="buy")["offer_id"]
        outcomes = {"offer_id": ids, "choice": np.where(bought, "buy", "no")}
        campaign.record(
            outcomes | ({} if campaign.settings.values else {"reward": bought * rng.normal(VALUE, 3, size)})
        )
    return campaign, np.tile(is_lapsed, len(seasons)), np.repeat(seasons, size)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    db = tmp_path_factory.mktemp("shop") / "shop.db"
    return *play(db, (0.0, 0.0, 0.8, 1.2), control_share=0.1), db


@pytest.fixture(scope="module")
def outside():
    """Offers follow a loyalty that also moves the baseline, so plain averages mislead."""
    rng, size = np.random.default_rng(2), 6_000
    is_loyal = rng.random(size) < 0.5
    chance = np.where(is_loyal, 0.8, 0.2)
    is_paid = rng.random(size) < chance
    bought = rng.random(size) < 0.1 + 0.5 * is_loyal + 0.2 * is_paid
    columns = {"person": names(size), "loyal": 1 * is_loyal, "payment": 5 * is_paid, "choice": 1 * bought}
    return pl.DataFrame(columns | {"probability": np.where(is_paid, chance, 1 - chance)})


@pytest.mark.parametrize("has_feature", [False, True])
def test_inverse_probabilities_add_up_to_everyone_for_each_amount(has_feature):
    size, features = 30_000, ["age"] if has_feature else None
    principal = inc.PopulationPrincipal(
        2, size, 20, values=[0, VALUE], amounts=AMOUNTS, features=features, least_probability=0.03, seed=0
    )
    batch = principal.offer_batch({"age": np.random.default_rng(0).random(size)} if has_feature else size)
    weights = (batch.payments[:, 1, None] == AMOUNTS) / batch.probabilities[:, None]
    assert np.all(np.abs(weights.mean(axis=0) - 1) < 3.5 * weights.std(axis=0) / size**0.5)
    assert batch.probabilities.min() >= 0.03
    assert np.array_equal(pickle.loads(pickle.dumps(batch)).probabilities, batch.probabilities)


@pytest.mark.parametrize("kind", [inc.GridThompson, inc.ABTest])
def test_a_baseline_tells_its_probabilities_whatever_the_order_of_the_list(kind):
    batch = kind(2, 100_000, 20, values=[0, VALUE], amounts=AMOUNTS).offer_batch(8_000)
    for amount in AMOUNTS:
        weights = (batch.payments[:, 1] == amount) / batch.probabilities
        assert weights.mean() == pytest.approx(1, abs=0.01) and weights[::4].mean() == pytest.approx(
            1, abs=0.35
        )


@pytest.mark.parametrize("size", [1, 40, 700])
@pytest.mark.parametrize("budget", [None, 4_000])
def test_logging_changes_no_offer(size, budget):
    principal = inc.PopulationPrincipal(
        3, 2_000, 20, values=[0, VALUE, 12], step=1, features=["age"], least_probability=0.02, seed=0
    )
    people = People.of(size, 3, [Column(np.arange(size) % 2.0)])
    quick, logged = (principal.plan(people, Standing(7, budget, is_logged=flag)) for flag in (False, True))
    assert np.array_equal(quick.payments, logged.payments)
    assert np.array_equal(quick.probabilities, logged.probabilities)


def test_an_offer_that_the_budget_would_refuse_adds_its_chance_to_nothing():
    lottery = Lottery.shared(
        np.array([[0.0, 0], [0, 5], [0, 10]]), np.array([0.2, 0.3, 0.5]), np.array([2, 0, 1, 2, 1])
    )
    funded = Funded.of(Plan.of(lottery), np.ones((5, 2), bool), room_for_each(lottery.payments, 17))
    assert funded.payments[:, 1].tolist() == [10, 0, 5, 0, 0]
    assert funded.probabilities().tolist() == [0.5, 0.7, 0.3, 1, 1]


def test_probabilities_reasons_and_withheld_payments_follow_controls_caps_and_the_budget(tmp_path):
    fixed = {"principal": {"type": "fixed-offer", "payments": [0, 10]}, "control_share": 0.25}
    campaign = inc.Campaign.init(SHOP | fixed | {"person_cap": 15, "budget": 1_000}, db := tmp_path / "c.db")
    for batch in "ab":
        campaign.offer({"person": names(100)}, batch=batch)
    rows = stored(db)
    first, second = rows[:100], rows[100:].filter(control=0)
    assert set(first.select("control", "payments", "withheld", "probability", "reason").rows()) == {
        (0, "0 10000000", None, 0.75, 0),
        (1, "0 0", "0 10000000", 0.25, 0),
    }
    assert set(second.select("payments", "probability", "reason").rows()) == {
        ("0 5000000", 0.75, Reason.PERSON_CAP),
        ("0 0", 1.0, Reason.PERSON_CAP | Reason.BUDGET),
    }
    campaign.erase(first.filter(control=1)["person"][:1].to_list())
    erased = stored(db).filter(pl.col("person").str.contains("erased"))
    assert erased.select("withheld", "probability", "reason").rows() == [(None, None, None)] * 2


def test_the_learner_says_why(tmp_path):
    play(db := tmp_path / "cap.db", (0.0, 0.0), 400, person_cap=20)
    capped = stored(db).filter(pl.col("reason") & Reason.PERSON_CAP > 0)
    assert len(capped) and set(capped["batch"]) == {2}
    play(db := tmp_path / "gap.db", (0.0, 0.0), 400, min_gap="1d", budget=6_000)
    first, second = stored(db).partition_by("batch")
    assert (second["reason"] == Reason.RESTING).to_list() == (first["payments"] != "0 0").to_list()
    assert second.filter(reason=int(Reason.RESTING))["probability"].min() == 1
    assert (first["reason"] & Reason.BUDGET).sum() and (first["reason"] & Reason.EXPLORATION).sum()


def test_the_export_has_probabilities_and_models(shop):
    tables = shop[0].export()
    assert tables["offers"]["probability"].min() == pytest.approx(0.9 * 0.005)
    assert tables["batches"]["learned"].to_list() == [0, 1_500, 3_000, 4_500]
    assert set(tables["batches"]["model"]) == {f"PopulationPrincipal {inc.PopulationPrincipal.model_version}"}


@pytest.mark.parametrize("amount", AMOUNTS.tolist())
def test_a_fixed_offer_is_averaged_over_all_seasons(shop, amount):
    campaign, is_lapsed, seasons, _ = shop
    result = campaign.evaluate({"buy": amount})
    assert holds(result, value(is_lapsed, amount, seasons), 3) and result.offers == 6_000
    assert result.difference.estimate == pytest.approx(result.estimate - result.actual)


def test_every_form_of_one_policy_gets_one_answer(shop, tmp_path, command):
    campaign, is_lapsed, seasons, db = shop
    table = pl.DataFrame({"person": names(1_500), "payment_buy": 10 * is_lapsed[:1_500]}).reverse()
    table.write_csv(tmp_path / "offers.csv")
    result = campaign.evaluate({"buy": RULE})
    assert holds(result, value(is_lapsed, 10 * is_lapsed, seasons), 1.5)
    assert campaign.evaluate(lambda people: {"buy": 10 * (people["segment"] == "lapsed")}) == result
    assert campaign.evaluate(table) == result
    for policy in (["--offer", f"buy={RULE}"], ["--offers", str(tmp_path / "offers.csv")]):
        assert (
            json.loads(command("campaign", "evaluate", "--db", str(db), "--json", *policy))["low"]
            == result.low
        )
    rng, kinds, paid = np.random.default_rng(0), np.arange(8_000) % 2 == 0, AMOUNTS.repeat(2_000)
    choices = np.where(rng.random(8_000) < take_up(kinds, paid), "buy", "no")
    pilot = {"segment": np.where(kinds, "lapsed", "regular"), "payment": paid, "choice": choices}
    fit = inc.fit(pilot, options=["no", "buy"], features=["segment"])
    best = fit.best_offers({"segment": np.where(is_lapsed, "lapsed", "regular")}, [0, VALUE], amounts=AMOUNTS)
    assert campaign.evaluate(fit).estimate == campaign.evaluate(best.payments).estimate


def test_an_export_is_an_outside_log(shop):
    reading = {"values": {"buy": VALUE}, "options": ["no", "buy"], "features": ["feature segment"]}
    again = inc.evaluate(shop[0].export()["offers"], {"buy": 5}, **reading)
    assert again.estimate == pytest.approx(shop[0].evaluate({"buy": 5}).estimate, abs=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"amounts": None, "max_payment": 20, "horizon": 20_000},
        {"values": {"buy": "margin"}, "contact_cost": 1, "budget": 40_000},
        {"values": None},
    ],
)
def test_other_kinds_of_campaign(tmp_path, settings):
    campaign, is_lapsed, _ = play(tmp_path / "c.db", (0.0, 0.0), **settings)
    truth = value(is_lapsed, 5) - settings.get("contact_cost", 0)
    # In cents, far fewer offers are near any one amount.
    assert holds(campaign.evaluate({"buy": 5}), truth, 3 if campaign.settings.amounts else 6)


def test_a_fixed_offer_tells_of_itself_alone_and_early_acceptances_are_left_out(tmp_path):
    campaign, *_ = play(tmp_path / "c.db", size=400, principal={"type": "fixed-offer", "payments": [0, 5]})
    result = campaign.evaluate({"buy": 5})
    assert result.estimate == pytest.approx(result.actual) and result.difference.high == pytest.approx(
        0, abs=1e-3
    )
    offered = campaign.offer({"person": names(200), "segment": ["lapsed"] * 200}, batch="late")
    campaign.record(offered.table.filter(option="buy")[:80].select("offer_id", choice="option"))
    later = campaign.evaluate({"buy": 5})
    assert (
        later.estimate == result.estimate
        and "200 offers are in batches that are not complete" in later.notes[0]
    )
    for policy in ({"buy": 0}, {"buy": 6}, {"buy": "IF(segment = 'lapsed', 5, 0)"}):
        with pytest.raises(inc.IncentivaError, match="cannot tell"):
            campaign.evaluate(policy)


def test_old_offers_cannot_tell(tmp_path):
    campaign = inc.Campaign(shutil.copy(FIXTURES / "campaign-1.db", tmp_path), notify=print)
    with pytest.raises(inc.IncentivaError, match="no probability"):
        campaign.evaluate({})


@pytest.mark.parametrize("features", [None, ["loyal"]])
def test_a_targeted_log_is_not_read_as_an_experiment(outside, features):
    result = inc.evaluate(outside, {"1": 5}, values=[0, 10], features=features)
    assert holds(result, 5 * (0.3 + 0.5 * outside["loyal"].mean()), 0.3)


def test_copies_of_a_person_add_no_certainty(outside, tmp_path, command):
    log = outside[:1_000].with_columns(reward=10 * pl.col("choice"))
    once, often = inc.evaluate(log, [0, 5]), inc.evaluate(pl.concat([log] * 9), [0, 5])
    assert often.high - often.low == pytest.approx(once.high - once.low, rel=0.1)
    log.write_csv(tmp_path / "log.csv")
    assert f"{once.estimate:.2f} ({once.low:.2f}" in command(
        "evaluate", str(tmp_path / "log.csv"), "--offer", "1=5"
    )


@pytest.mark.parametrize(
    ("change", "policy", "message"),
    [
        ({"probability": 50}, {"1": 5}, "row 1.*at most 1"),
        ({"payment": -1}, {"1": 5}, "from 0 up"),
        ({}, {"2": 5}, "option"),
        ({}, 5, "which option"),
        ({}, {"1": -5}, "negative"),
        ({}, {"1": [5, 5]}, "each of the 200"),
        ({}, {"1": "5 * choice"}, "no column 'choice'"),
        ({}, {"1": "5 +"}, "cannot work out"),
        ({}, {"1": "CASE WHEN loyal = 1 THEN 5 END"}, "no payment"),
        ({}, {"person": ["p0"], "payment": [5]}, "no offer for 199"),
        ({}, {"person": ["p0", "p0"], "payment": [5, 0]}, "already has"),
    ],
)
def test_bad_input_is_named(outside, change, policy, message):
    with pytest.raises(inc.IncentivaError, match=message):
        inc.evaluate(outside[:200].with_columns(**change), policy, values=[0, 10])


def test_a_rule_does_not_see_payments_that_are_named_by_a_code():
    random, seen = np.random.default_rng(0), []
    log = {
        "choice": random.integers(1, 3, 400),
        "payment2": 5 * random.integers(0, 2, 400),
        "probability": np.full(400, 0.5),
        "age": random.integers(20, 60, 400),
    }

    def rule(people):
        seen.append(list(people))
        return {"buy": 5}

    inc.evaluate(log, rule, options={"no": 1, "buy": 2}, values={"buy": 10})
    assert seen == [["age"]]
