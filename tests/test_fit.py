from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

import incentiva as inc

OPTIONS = ["bus", "car", "rail"]


@pytest.fixture(scope="module")
def trips():
    rng = np.random.default_rng(0)
    cost, time = rng.uniform(1, 20, (1500, 3)), rng.uniform(10, 90, (1500, 3))
    available = rng.random((1500, 3)) < [1, 0.8, 1]
    utility = [0, 0.5, -0.3] - 0.15 * cost - 0.03 * time + rng.gumbel(size=(1500, 3))
    return cost, time, available, np.where(available, utility, -np.inf).argmax(axis=1)


def wide(trips):
    *numbers, chosen = trips
    columns = {
        f"{o}_{name}": 1.0 * x[:, j]
        for name, x in zip(["cost", "time", "available"], numbers)
        for j, o in enumerate(OPTIONS)
    }
    return pl.DataFrame(columns | {"choice": np.array(OPTIONS)[chosen]})


def long(trips):
    cost, time, available, chosen = trips
    person, option = np.nonzero(available)
    columns = {
        "person": person,
        "option": np.array(OPTIONS)[option],
        "cost": cost[available],
        "time": time[available],
    }
    return pl.DataFrame(columns | {"choice": 1 * (chosen[person] == option)})


@pytest.mark.parametrize("layout", [wide, long])
def test_a_plain_logit_agrees_with_a_general_optimiser(trips, layout):
    cost, time, available, chosen = trips

    def loss(x):
        utility = np.r_[0, x[:2]] + x[2] * cost + x[3] * time
        return -log_softmax(np.where(available, utility, -1e9), axis=1)[np.arange(len(chosen)), chosen].sum()

    best = minimize(
        loss, np.zeros(4), method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-9, "maxiter": 5000}
    )
    fit = inc.fit(layout(trips), features=["time"])
    assert [c.estimate for c in fit.coefficients().values()] == pytest.approx(best.x, abs=1e-5)
    assert fit.log_likelihood == pytest.approx(-best.fun)
    value_of_time = fit.estimates().money_values[1]
    assert value_of_time.estimate == pytest.approx(-best.x[3] / best.x[2], rel=0.02)


def test_a_two_point_logit_has_the_textbook_interval():
    table = {"payment": [0] * 100 + [2] * 100, "acted": [1] * 20 + [0] * 80 + [1] * 60 + [0] * 40}
    weight = inc.fit(table, choice="acted", model="logit").coefficients(level=0.95)["payment"]
    assert weight.estimate == pytest.approx(np.log(6) / 2)
    assert weight.high - weight.estimate == pytest.approx(
        1.96 * np.sqrt(1 / 20 + 1 / 80 + 1 / 60 + 1 / 40) / 2, rel=1e-3
    )


def test_the_command_filters_derives_and_finds_a_jump(command):
    rng = np.random.default_rng(0)
    cents = rng.choice([0, 10, 50, 100, 200], 4000)
    acted = rng.random(4000) < np.where(cents > 0, 0.6 + cents / 2000, 0.3)
    rows = [f"{c};{'Yes' if a else 'no'};A" for c, a in zip(cents, acted)] + ["0;yes;B"] * 3000
    Path("past.csv").write_text("Pilot\n\nCents;Acted;Site\n" + "\n".join(rows))
    arguments = "--choice", "acted", "--set", "payment = cents / 100", "--where", "site = 'A'", "--value", 2
    printed = command("fit", "past.csv", *arguments)
    assert (
        "4,000 choices" in printed
        and "There is a jump at zero" in printed
        and "Best offer on acted" in printed
    )
    curve = inc.load_fit("fit/fit.npz").estimates(payments=[0, 0.1, 2]).take_up.estimate[1]
    assert curve == pytest.approx([0.3, 0.605, 0.7], abs=0.03)
    assert Path("fit/take-up.png").exists()


def test_a_fit_of_costs_starts_a_principal_warm(trips):
    fit = inc.fit(wide(trips), features=["time"])
    game = inc.PopulationGame(inc.agents.Fitted(fit), [0, -10, 20], max_payment=20)
    results = inc.run(
        inc.Scenario(game, {"cold": "population", "warm": {"type": "population", "start": fit}}, 100, 3)
    )
    assert results["warm"]["regret"] < results["cold"]["regret"] / 5


PAID, ACTED, NOISE = np.tile([0, 1, 2, 3], 25), np.tile([0, 1, 0, 1, 1], 20), np.arange(100) % 7
PLAIN = {"model": "logit"}


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"choice": 0 * ACTED}, {}, "nearly everyone chose the same"),
        ({"choice": 0 * ACTED + 1}, {}, "nearly everyone chose the same"),
        ({"payment": 0 * PAID + 2}, {}, "never varied"),
        (
            {"x": NOISE, "y": 3 * NOISE},
            {"features": ["x", "y"]} | PLAIN,
            "'x on 1' and 'y on 1' are collinear",
        ),
        ({"x": 0 * NOISE + 5}, {"features": ["x"]} | PLAIN, "'x on 1' does not vary"),
        ({"choice": 1 * (PAID > 1)}, {"model": "logit"}, "perfectly predicted"),
        ({"payment": np.where(NOISE, PAID, np.nan)}, {}, "row 8: payment is blank"),
        ({"0_x": NOISE}, {"features": ["x"]}, "no column 1_x"),
        ({"site": np.where(NOISE, "a", "b")}, {"where": "site"}, "cannot work out"),
        ({}, {"max_payment": np.inf}, "max_payment must be"),
        ({"payment": PAID - 1}, {}, "row 1: payment is negative"),
        ({"x": np.where(NOISE, 1, np.nan)}, {"features": ["x"]} | PLAIN, "row 8: x is blank"),
        ({"x": np.where(NOISE, "a", "")}, {"features": ["x"]} | PLAIN, "row 8: x is blank"),
        ({"x": np.where(NOISE, "1.5", "tall")}, {"features": ["x"]} | PLAIN, "row 1: x is text"),
        ({"x": ACTED}, {"features": ["x"]} | PLAIN, "perfectly predicted by 'x on 1'"),
        ({"0_x": NOISE, "1_x": np.where(NOISE, 1, np.nan)}, {"features": ["x"]}, "row 8: x is blank"),
        ({"x": np.where(NOISE, "spring", "autumn")}, {"period": "x"}, "which came first"),
        ({"x": np.where(NOISE, 1, np.nan)}, {"period": "x"}, "row 8: x is blank"),
        ({"x": ["03/04/2026"] * 100}, {"features": ["x"]}, "--dates"),
        ({"choice": np.where(ACTED, "a", "b")}, {}, "which option is 'payment' on"),
        ({}, {"features": ["agee"]}, "agee"),
        ({}, {"where": "payment > 9"}, "no row"),
        ({}, {"where": "payment >"}, "cannot work out"),
        ({"person": NOISE, "option": ACTED}, {}, "twice"),
    ],
)
def test_data_that_cannot_be_fitted_is_explained(columns, settings, message):
    with pytest.raises(inc.IncentivaError, match=message):
        inc.fit({"payment": PAID, "choice": ACTED} | columns, **settings)


def test_separated_or_reversed_data_is_pointed_out():
    separated = inc.fit({"payment": PAID, "choice": ACTED, "x": ACTED}, features=["x"])
    assert "perfectly predicted" in separated.estimates().notes[0]
    reversed_ = inc.fit({"payment": np.tile(PAID, 9), "choice": np.tile(1 * (NOISE > 2 * PAID - 1), 9)})
    assert "falls as the payment rises" in reversed_.estimates().notes[-1]


def test_a_stored_fit_of_format_1_opens(tmp_path):
    fit = inc.load_fit(Path(__file__).parent / "fixtures" / "fit-1.npz")
    assert (fit.people, fit.options, fit.features) == (600, ["peak", "off_peak"], ["weekly_kwh"])
    light, heavy = fit.take_up({"weekly_kwh": [10, 40]}, [0, 1])
    assert light.sum() == pytest.approx(1) and light[1] != heavy[1]
    (tmp_path / "other.npz").write_text("not a fit")
    with pytest.raises(inc.IncentivaError, match="cannot be read"):
        inc.load_fit(tmp_path / "other.npz")


@pytest.mark.parametrize("model", ["logit", "flexible"])
@pytest.mark.parametrize("layout", [wide, long])
def test_take_up_follows_menus_after_a_save(trips, layout, model, tmp_path, monkeypatch):
    monkeypatch.setattr("incentiva.fitting.scoring._CELLS_AT_ONCE", 20_000)
    cost, time, available, _ = trips
    inc.fit(layout(trips), features=["time"], model=model).save(tmp_path / "fit.npz")
    fit = inc.load_fit(tmp_path / "fit.npz")
    car, rail, money, minute = (c.estimate for c in fit.coefficients().values())
    assert [car, rail, 10 * money, 50 * minute] == pytest.approx([0.5, -0.3, -1.5, -1.5], abs=0.2)
    paid = 2 * (model == "logit")
    utility = np.r_[0, car, rail] + money * (cost - [0, 0, paid]) + minute * time
    expected = np.exp(log_softmax(np.where(available, utility, -np.inf), axis=1))
    for offer in ([0, 0, paid], {"rail": paid}, np.tile([0, 0, paid], (1500, 1))):
        assert fit.take_up(layout(trips).drop("choice"), offer) == pytest.approx(expected, abs=1e-6)


def test_numbered_options_are_in_numeric_order():
    rng = np.random.default_rng(0)
    fit = inc.fit({"choice": np.arange(600) % 12, "payment_3": rng.random(600)}, model="logit")
    assert fit.options == [str(number) for number in range(12)]
