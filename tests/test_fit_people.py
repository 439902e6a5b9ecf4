"""Fits with features of people: text, dates, bad cells and periods; who responds; and scoring a new list."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import incentiva as inc

EXAMPLES = Path(__file__).parent.parent / "examples"
FEATURES = ["segment", "signup", "spend"]
SLOPES = {"bargain": 0.2, "loyal": -0.08, "new": 0.08}


def shop(size=5000, seed=0, slopes=SLOPES):
    """A table, and each person's true take-up as a function of the payment."""
    rng = np.random.default_rng(seed)
    segment, spend = rng.choice(list(slopes), size), rng.lognormal(4, 1, size)
    base = -2 + 1.5 * (segment == "loyal") + 0.4 * (np.log(spend) - 4)
    slope, payment = np.array([slopes[name] for name in segment]), rng.choice([0, 5, 10], size)
    table = {
        "segment": segment,
        "signup": (np.datetime64("2026-01-01") - rng.integers(0, 700, size)).astype(str),
        "spend": pl.Series(np.where(rng.random(size) < 0.03, np.nan, spend), nan_to_null=True),
        "margin": rng.choice([4, 60], size),
        "payment": payment,
        "choice": 1 * (rng.random(size) < expit(base + slope * payment)),
    }
    return pl.DataFrame(table), lambda paid: expit(base + slope * paid)


@pytest.fixture(scope="module")
def fit():
    return inc.fit(shop()[0], features=FEATURES, value_columns=["margin"])


def test_take_up_of_new_people_is_near_the_truth_and_survives_a_save(fit, tmp_path):
    table, truth = shop(1000, seed=1)
    chances = fit.take_up(table.select(FEATURES), offer=[0, 5])
    assert np.abs(chances[:, 1] - truth(5)).mean() < 0.03
    fit.save(tmp_path / "fit.npz")
    table.write_csv(tmp_path / "people.csv")
    again = inc.load_fit(tmp_path / "fit.npz")
    assert again.take_up(tmp_path / "people.csv", {"1": 5}) == pytest.approx(chances)
    assert again.estimates([0, "margin"]).best_offer[0] == pytest.approx(
        fit.estimates([0, "margin"]).best_offer[0]
    )
    stranger = fit.take_up([{"segment": "unheard of", "signup": None, "spend": 50}], [0, 0])
    assert truth(0).min() < stranger[0, 1] < 0.4


def test_a_long_table_gives_the_wide_tables_fit(fit):
    table = shop()[0].with_row_index("person")
    rows = [table.with_columns(option=o, payment=o * pl.col("payment")) for o in (0, 1)]
    long = pl.concat(rows).sort("person", "option")
    other = inc.fit(long, features=FEATURES)
    assert other.take_up(long.drop("choice"), [0, 5]) == pytest.approx(fit.take_up(table, [0, 5]))
    with pytest.raises(inc.IncentivaError, match="features of options must be numbers"):
        inc.fit(long.with_columns(segment=pl.format("kind {}", "option")), features=FEATURES)


def test_best_offers_match_a_search_and_follow_each_persons_value(fit):
    table, amounts = shop(300, seed=2)[0], np.array([0, 5, 10])
    best = fit.best_offers(table, {"1": "margin"}, amounts=amounts)
    earned = np.array([fit.take_up(table, [0, a])[:, 1] * (table["margin"].to_numpy() - a) for a in amounts])
    assert best.payments[:, 1].tolist() == amounts[earned.argmax(axis=0)].tolist()
    assert best.gain == pytest.approx(earned.max(axis=0) - earned[0])
    assert not best.payments[((table["margin"] == 4) | (table["segment"] == "loyal")).to_numpy()].any()
    average = fit.estimates({"1": "margin"}, amounts=amounts).best_offer.estimate[1]
    assert average == pytest.approx(10 / 3, abs=0.4)


@pytest.mark.parametrize(
    ("offer", "message"),
    [
        ([0, -1], "negative"),
        ([5], "each of the 2"),
        (np.ones((3, 2)), "shape"),
        ({"buy": 1}, "unknown option"),
    ],
)
def test_a_bad_offer_is_refused(fit, offer, message):
    with pytest.raises(inc.IncentivaError, match=message):
        fit.take_up(shop(10)[0], offer)


def test_a_list_whose_columns_changed_is_not_scored_in_silence(fit, caplog):
    table = shop(50)[0]
    with pytest.raises(inc.IncentivaError, match="signup holds numbers, but held dates"):
        fit.take_up(table.with_columns(signup=45_000), [0, 5])
    fit.take_up(table.with_columns(segment=pl.lit("treu")), [0, 5])
    assert "segment is new to the fit for 100% of the list" in caplog.text


def test_responders_are_found_with_those_who_are_put_off(fit):
    table, truth = shop()
    found = fit.responders(payment=10, level=0.99)
    first, *others = found.differences
    assert first.feature == "segment" and first.in_log_odds and found.put_off == ["segment loyal"]
    assert not any(other.in_log_odds for other in others)
    for group in first.segments:
        assert group.low < (truth(10) - truth(0))[table["segment"] == group.label].mean() < group.high


def test_equal_responses_in_log_odds_are_not_called_different():
    table, _ = shop(slopes=dict.fromkeys(SLOPES, 0.1))
    found = inc.fit(table, features=FEATURES).responders()
    assert found.differences and not any(each.in_log_odds for each in found.differences)
    assert "baseline" in found.findings()[0]
    assert "no clear differences" in inc.fit(table, features=["signup", "margin"]).responders().findings()[0]


def test_a_plain_logit_takes_text_as_flags():
    table = shop(1500)[0]
    flags = table.with_columns(**{name: 1 * (pl.col("segment") == name) for name in ("loyal", "new")})
    text, numbers = (inc.fit(flags, features=f, model="logit") for f in (["segment"], ["loyal", "new"]))
    assert list(text.coefficients())[1:3] == ["segment loyal on 1", "segment new on 1"]
    assert np.array([*text.coefficients().values()]) == pytest.approx(
        np.array([*numbers.coefficients().values()])
    )
    assert text.take_up(flags, [0, 5]) == pytest.approx(numbers.take_up(flags, [0, 5]))
    with pytest.raises(inc.IncentivaError, match="row 2: segment is none of the levels"):
        text.take_up({"segment": ["New", "old"]}, [0, 5])
    # A level "n" reads as a no.
    compass = table.with_columns(pl.col("segment").replace({"bargain": "n", "loyal": "s", "new": "w"}))
    regions = inc.fit(compass, features=["segment"], model="logit")
    assert regions.coefficients()["segment s on 1"] == pytest.approx(
        text.coefficients()["segment loyal on 1"]
    )


@pytest.mark.parametrize("wild", [999, 999_999])
def test_one_wild_cell_is_named_and_moves_no_weight(wild, tmp_path):
    rng = np.random.default_rng(0)
    payment, score = rng.integers(0, 4, 400), rng.normal(size=400).round(1)
    score[1] = wild
    chosen = 1 * (rng.random(400) < expit(-1.4 + 0.8 * payment + 2 * score))
    table = pl.DataFrame({"payment": payment, "score": score, "choice": chosen})
    table.write_csv(tmp_path / "past.csv")
    clean = inc.fit(table.filter(pl.col("score") < 99), features=["score"], model="logit").coefficients()
    for model, tolerance in (("logit", 1e-4), ("flexible", 0.2)):
        fit = inc.fit(tmp_path / "past.csv", features=["score"], model=model)
        for name, weight in fit.coefficients().items():
            assert weight.estimate == pytest.approx(clean[name].estimate, rel=tolerance)
        assert f"score is {wild} in row 3" in " ".join(fit.estimates().notes)


@pytest.mark.parametrize("deviation", [2, 2.5])
def test_a_skewed_feature_gets_its_weight(deviation):
    rng = np.random.default_rng(0)
    payment, spend = rng.integers(0, 4, 3000), rng.lognormal(3, deviation, 3000)
    chosen = 1 * (rng.random(3000) < expit(-2 + 0.7 * payment + 0.03 * spend))
    fit = inc.fit({"payment": payment, "spend": spend, "choice": chosen}, features=["spend"])
    assert fit.coefficient_table()["estimate"].to_list() == pytest.approx([-2, 0.03, 0.7], rel=0.15)
    amounts = np.linspace(0, 3, 61)
    best = amounts[(expit(-2 + 0.7 * amounts + 0.03 * spend[:, None]) * (6 - amounts)).argmax(axis=1)]
    assert fit.estimates([0, 6]).best_offer.estimate[1] == pytest.approx(best.mean(), rel=0.15)


@pytest.mark.parametrize("model", ["flexible", "logit"])
def test_a_huge_max_payment_changes_nothing(model):
    usual, huge = (
        inc.fit(shop(1000)[0], max_payment=most, model=model).estimates([0, 10], payments=[0, 2, 5])
        for most in (None, 1000)
    )
    assert huge.take_up.estimate == pytest.approx(usual.take_up.estimate)
    assert huge.best_offer.estimate == pytest.approx(usual.best_offer.estimate)


def test_useless_and_collinear_columns_are_notes():
    table = shop(500)[0].with_row_index("id").with_columns(same=pl.lit("x"), cents=100 * pl.col("margin"))
    notes = " ".join(inc.fit(table, features=["id", "same", "margin", "cents"]).estimates().notes)
    assert "id looks like an id" in notes and "same is the same" in notes
    assert "margin and cents are collinear" in notes


@pytest.mark.parametrize(
    ("name", "label", "settings"),
    [
        ("week", lambda week: f"week-{week + 1}", {}),
        ("sent", lambda week: f"01/{week + 1:02}/2026", {"period": "sent", "dates": "day-first"}),
        ("batch", int, {"period": "batch", "model": "logit"}),
    ],
)
def test_a_rising_season_is_not_credited_to_rising_payments(name, label, settings):
    rng = np.random.default_rng(0)
    week = rng.integers(0, 10, 8000)
    payment = week / 2 + rng.choice([0, 2, 4], 8000)
    chosen = 1 * (rng.random(8000) < expit(-2 + 0.2 * week + 0.1 * payment))
    table = {name: [label(each) for each in week], "payment": payment, "choice": chosen}
    low, high = logit(inc.fit(table, **settings).estimates(payments=[2, 7]).take_up.estimate[1])
    assert (low, high) == pytest.approx((0, 0.5), abs=0.25)


def test_the_commands_fit_and_score_a_list(command):
    offers = "--value", "buy=margin", "--amounts", "0,5,10"
    printed = command(
        "fit", EXAMPLES / "coupons.csv", "--options", "no,buy", "--feature", ",".join(FEATURES), *offers
    )
    assert "The column week says when" in printed and "Put off by the payment: segment loyal" in printed
    assert Path("fit/who-responds.png").exists()
    command("score", "fit/fit.npz", EXAMPLES / "customers.csv", *offers, "--out", "scored.csv")
    scored, people = pl.read_csv("scored.csv"), pl.read_csv(EXAMPLES / "customers.csv")
    assert scored["customer_id"].equals(people["customer_id"])
    assert scored.filter(people["segment"] == "loyal")["offer_buy"].max() == 0 < scored["offer_buy"].max()
    net = scored["take_up_buy"] * (people["margin"] - scored["offer_buy"])
    gain = net - scored["take_up_without_buy"] * people["margin"]
    assert scored["expected_gain"].to_numpy() == pytest.approx(gain.to_numpy(), abs=1e-4)
    assert "no column 'profit'" in command(
        "score", "fit", EXAMPLES / "customers.csv", "--value", "profit", fails=True
    )
