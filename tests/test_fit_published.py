"""Choice data as it is published: names of columns, marks, ids and conditions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

import incentiva as inc

FILES = Path(__file__).parent / "fixtures" / "choices"
OUTLIER = {"constant of 1": -1.4041, "payment": 0.83948, "score on 1": 2.0122}
TRIPS = {"cost": -0.49557, "time": -0.26401}
TALLY = {"constant of 1": -1.99289, "payment": 0.249114}
REGIONS = {"constant of 1": -1.3491, "payment": 0.47525, "region s on 1": 0.87065, "region w on 1": 0.70443}


@pytest.fixture
def fitted(command, monkeypatch):
    """What `incentiva fit --json` prints, with the weights by name. Figures take most of the time."""
    monkeypatch.setattr("incentiva.reports.take_up.draw_fit", lambda *_: b"")
    monkeypatch.setattr("incentiva.reports.responders.draw_responders", lambda *_: b"")

    def call(line):
        name, *arguments = line.split()
        found = json.loads(command("fit", FILES / name, *arguments, "--json"))
        return found | {row["term"]: row["estimate"] for row in found["coefficients"]}

    return call


@pytest.mark.parametrize(
    ("line", "right"),
    [
        ("outlier-999999.csv --feature score --model logit", OUTLIER | {"log_likelihood": -128.425}),
        ("counts.csv --model logit", TALLY | {"people": 3200}),
        ("counts.csv --model logit --weights count", TALLY | {"people": 3200}),
        ("dotted-wide.csv --cost cost --feature time", TRIPS),
        ("numbered-wide.csv --cost cost --feature time", TRIPS),
        ("dotted-wide.csv --cost cost --feature time --no-constants", {"cost": -0.49563, "time": -0.27459}),
        ("numbered-wide.csv --cost cost --feature time --no-constants", {"cost": -0.49563, "time": -0.27459}),
        ("float-marks-long.csv --feature time", TRIPS),
        ("two-column-id.csv --feature time --person resp,task", TRIPS),
        (
            "float-marks-wide.csv --model logit",
            {"constant of 1": -0.84057, "payment": 0.48773, "log_likelihood": -196.642},
        ),
        ("text-feature.csv --feature region --model logit", REGIONS | {"log_likelihood": -191.764}),
        (
            "dotted-payment.csv --model logit",
            {"cost": -0.47638, "payment": 0.59414, "log_likelihood": -55.067},
        ),
    ],
)
def test_small_files_give_the_values_of_an_independent_logit(fitted, line, right):
    found = fitted(line)
    assert {name: found[name] for name in right} == pytest.approx(right, rel=5e-5)


def test_the_default_model_is_near_the_logit_despite_a_placeholder(fitted):
    found = fitted("outlier-999.csv --feature score")
    assert {name: found[name] for name in OUTLIER} == pytest.approx(OUTLIER, rel=0.2)
    assert "score is 999 in row 3" in " ".join(found["notes"])


def test_the_commands_say_which_columns_they_used_and_write_the_coefficients(command, fitted):
    table = FILES / "two-column-id.csv"
    printed = command(
        "fit", table, "--id", "resp", "--id", "task", "--coefficients", "weights.csv", "--level", 0.95
    )
    assert "person: resp, task" in printed and "not used: time" in printed and "95% from" in printed
    written = pl.read_csv("weights.csv")
    assert written.columns == ["term", "estimate", "std_error", "z", "p_value", "low", "high"]
    assert ((written["high"] - written["estimate"]) / written["std_error"]).to_list() == pytest.approx(
        [1.959964] * 3
    )
    assert "cost: cost" in command("score", "fit", table, "--value", "a=9")
    assert (
        pl.read_csv("scored.csv")
        .select("resp", "task")
        .equals(pl.read_csv(table).select("resp", "task").unique(maintain_order=True))
    )


def shoppers(arms, size=400):
    """Prices, displays, payments, availability and choices."""
    rng = np.random.default_rng(0)
    price, shown, paid = rng.uniform(1, 5, (size, arms)), rng.random((size, arms)), rng.random((size, arms))
    available = (rng.random((size, arms)) < 0.9) | (np.arange(arms) == 0)
    utility = -price + shown + paid + rng.gumbel(size=price.shape)
    return price, shown, paid, available, np.where(available, utility, -np.inf).argmax(axis=1)


def reference(terms, available, chosen):
    def loss(weights):
        logs = log_softmax(np.where(available, terms @ weights, -1e9), axis=1)
        rows = np.arange(len(chosen))
        return -logs[rows, chosen].sum(), np.einsum("nj,njp->p", np.exp(logs), terms) - terms[
            rows, chosen
        ].sum(axis=0)

    return minimize(loss, np.zeros(terms.shape[2]), jac=True, tol=1e-8).x


@pytest.mark.parametrize(
    ("pattern", "options", "codes", "given"),
    [
        (
            "{name}.{option}",
            ["dannon", "hiland", "weight", "yoplait"],
            None,
            None,
        ),  # Yogurt, Cracker, Heating
        ("{name}{option}", ["beach", "boat", "charter", "pier"], None, None),  # Fishing
        ("{name}{option}", [str(n) for n in range(1, 13)], None, None),  # Electricity, and 1 beside 11
        ("{name}{option}", ["1", "2"], ["choice1", "choice2"], None),  # Train
        ("{name}_{option}", ["1", "2", "10"], ["1.0", "2.0", "10.0"], None),
        ("{name}_{option}", ["-1", "0", "2"], None, None),
        ("{option}_{name}", ["TRAIN", "SM", "CAR"], ["1", "2", "3"], {"TRAIN": 1, "SM": 2, "CAR": 3}),
        ("{name}{option}", ["1", "2", "3"], None, {"train": 1, "metro": 2, "car": 3}),
        ("{option} {name}", ["bus", "car", "car pool"], None, None),
        ("{name}.{option}", ["car", "car.pool", "pool"], ["car", "car pool", "pool"], None),
        ("{name} ({option})", ["A", "B"], None, None),
    ],
)
def test_wide_columns_are_found_however_they_are_named(pattern, options, codes, given):
    *numbers, available, chosen = shoppers(len(options))
    table = {"id": np.arange(400) // 4, "choice": np.array(codes or options)[chosen]}
    for name, cells in zip(["price", "disp", "payment", "av"], [*numbers, available]):
        table |= {pattern.format(name=name, option=option): cells[:, j] for j, option in enumerate(options)}
    fit = inc.fit(table, cost="price", features=["disp"], available="av", options=given, constants=False)
    terms = np.stack(numbers, axis=2)
    weights = reference(terms, available, chosen)
    assert fit.coefficient_table()["estimate"].to_list() == pytest.approx(weights, rel=1e-5)
    assert fit.columns.used["cost"] == [pattern.format(name="price", option=option) for option in options]
    assert fit.columns.unused == ["id"]
    shares = np.exp(log_softmax(np.where(available, terms @ weights, -np.inf), axis=1))
    assert fit.take_up(table, numbers[2]) == pytest.approx(shares, abs=1e-5)


@pytest.mark.parametrize(
    "marks", [("no", "yes"), ("FALSE", "TRUE"), ("0.0", "1.0"), ("", "1"), ("N", "Y"), ("0", "True")]
)
def test_long_tables_take_any_marks(marks):
    """As ModeCanada and TravelMode are: menus differ, and income is the person's."""
    price, _, _, available, chosen = shoppers(3)
    income, (case, option) = np.arange(400) % 7, np.nonzero(available)
    table = {"case": case, "alt": np.array(["1.0", "2.0", "10.0"])[option], "cost": price[available]}
    table |= {"income": income[case], "choice": np.array(marks)[1 * (chosen[case] == option)]}
    fit = inc.fit(table, person="case", option="alt", features=["income"])
    others = np.broadcast_to(np.eye(3)[:, 1:], (400, 3, 2))
    terms = np.concatenate([others, price[:, :, None], others * income[:, None, None]], axis=2)
    assert fit.options == ["1", "2", "10"]
    assert fit.coefficient_table()["estimate"].to_list() == pytest.approx(
        reference(terms, available, chosen), abs=1e-5
    )


def test_a_list_of_values_lands_on_numbered_options():
    fit = inc.fit(
        {"choice": [f"{n % 12}.0" for n in range(600)], "payment2": np.arange(600) % 5}, model="logit"
    )
    assert fit.options == [str(n) for n in range(12)] and fit.payable().nonzero()[0].tolist() == [2]


@pytest.mark.parametrize(
    ("options", "columns", "features", "message"),
    [
        ("a,b", "x.a x_a x.b", "x", "could each be the x of a"),
        ("a,b", "x x.a x.b", "x", "could be the column 'x', or"),
        ("1,11", "x1 x11 x111", "x", None),
        ("1,11", "x_1 x11 x1_11", "x,x1", "'x11' could be the x1 of 1 or the x of 11"),
        ("car,car pool", "car_time car_pool_time car_pool_pool_time", "pool_time", "or the time of car pool"),
        ("1,2", "age age2", "age", None),
        ("a,b", "x.a", "x", "no column b_x beside x.a"),
    ],
)
def test_names_that_can_be_read_two_ways_are_refused(options, columns, features, message):
    rng, options = np.random.default_rng(0), options.split(",")
    table = {name: rng.random(60) for name in ["payment", *columns.split()]} | {"choice": options * 30}
    settings = {"options": options, "features": features.split(","), "model": "logit"}
    if message:
        with pytest.raises(inc.IncentivaError, match=message):
            inc.fit(table, **settings)
    else:
        assert inc.fit(table, **settings).columns.unused == columns.split()[-1:]


def test_a_payment_is_a_cut_in_the_cost_on_request_or_where_it_never_varied():
    table = pl.read_csv(FILES / "dotted-payment.csv")
    net = inc.fit(table.select("cost_car", "choice", cost_bus=pl.col("cost_bus") - pl.col("payment.bus")))
    cut = inc.fit(table, model="logit", payment_as_cut=True)
    assert cut.coefficients()["cost"] == pytest.approx(net.coefficients()["cost"])
    fixed = inc.fit(table.with_columns(pl.lit(2).alias("payment.bus")), model="logit")
    assert "payment" not in fixed.coefficients() and "taken as a cut" in fixed.estimates().notes[-1]


def test_a_payment_on_no_known_option_is_a_warning():
    warned = []
    inc.fit(
        pl.read_csv(FILES / "dotted-payment.csv").rename({"payment.bus": "payment.buss"}),
        notify=warned.append,
    )
    assert len(warned) == 1 and "payment.buss is not used as payment" in warned[0]


ROWS = np.arange(240)
PILOT = {"payment": ROWS % 5, "choice": 1 * (ROWS % 7 < 3), "g": np.array(["a", "b", "", "NA"])[ROWS % 4]}
PILOT |= {"x": ROWS % 3, "ga": ROWS % 2, "x.y": ROWS}


@pytest.mark.parametrize(
    ("where", "people"),
    [
        ("g is not null", 120),
        ("g IS NULL", 120),
        ("coalesce(g, 'a') = 'a'", 180),
        ("g = ''", 60),
        ("g <> 'a'", 180),
        ("g <> 'a' and x is not null", 180),
        ("ga", 120),
        ("x.y < 99.5 and g <> 'x.y)'", 100),
        ("twice < 200", 100),
    ],
)
def test_where_keeps_the_rows_that_it_says(where, people):
    assert inc.fit(PILOT, where=where, derive={"twice": "2 * x.y"}, model="logit").people == people


@pytest.mark.parametrize(
    "typo", ["x ga", "x > 0 adn ga = 1", "x > 0, ga = 1", "x > 0 ga = 1", "x > 0) or (ga", "x > 0; ga = 1"]
)
def test_no_part_of_a_formula_is_passed_over(typo):
    for settings in ({"where": typo}, {"derive": {"z": typo}}):
        with pytest.raises(inc.IncentivaError, match="cannot work out"):
            inc.fit(PILOT, **settings)


def test_a_condition_must_be_yes_or_no():
    with pytest.raises(inc.IncentivaError, match="gives numbers"):
        inc.fit(PILOT, where="x - 1")


def test_take_up_beyond_the_fitted_payments_is_not_read_as_flat():
    payment = np.arange(4000) % 5
    fit = inc.fit(
        {"payment": payment, "choice": 1 * (np.random.default_rng(0).random(4000) < expit(payment / 2 - 3))}
    )
    found = fit.estimates(payments=[4, 8])
    (last, beyond), (least, low), (_, high) = (each[1] for each in found.take_up)
    assert beyond == pytest.approx(expit(1), abs=0.12) and low <= least < last < expit(1) < high
    assert "above 4, so take-up there is a guess" in found.notes[-1]
    assert fit.take_up({"id": [1]}, [0, 8])[0, 1] == pytest.approx(beyond, abs=0.02)
    assert fit.best_offers({"id": [1]}, [0, 100], amounts=[4, 8]).payments.max() == 4


@pytest.mark.parametrize("model", ["logit", "flexible"])
def test_personal_money_values_are_against_the_base(model):
    rng = np.random.default_rng(0)
    cost, age = rng.uniform(0, 4, (2000, 3)), rng.normal(size=2000)
    chosen = (-0.5 * cost + np.outer(age, [0, 0.5, 1.5]) + rng.gumbel(size=(2000, 3))).argmax(axis=1)
    table = {f"cost{j}": cost[:, j] for j in range(3)} | {"age": age, "choice": chosen}
    value = inc.fit(table, features=["age"], base=2, model=model).estimates().money_values[1]
    assert value.estimate == pytest.approx([-3, -2, 0], abs=0.45) and value.low[2] == value.high[2] == 0


def trips(name, table, **arguments):
    """The fit of a variant of a file of trips, which must have the same weights."""
    warnings = []
    fit = inc.fit(table, cost="cost", features=["time"], notify=warnings.append, **arguments)
    assert {term: fit.coefficients()[term].estimate for term in TRIPS} == pytest.approx(TRIPS, rel=5e-5), name
    return fit, warnings


@pytest.mark.parametrize("options", [None, {"train": 1, "bus": 2, "car": 3}, ["train", "bus", "car"]])
def test_stata_labels_keep_their_codes(tmp_path, options):
    modes, wide = {1: "train", 2: "bus", 3: "car"}, pd.read_csv(FILES / "numbered-wide.csv")
    long = pd.read_csv(FILES / "float-marks-long.csv").astype({"choice": int})
    long["option"] = long["option"].map({"a": 1, "b": 2, "c": 3})
    wide.to_stata(tmp_path / "wide.dta", value_labels={"choice": modes})
    long.to_stata(
        tmp_path / "long.dta", value_labels={"option": modes, "choice": {0: "not chosen", 1: "chosen"}}
    )
    for name in ("wide.dta", "long.dta"):
        assert list(trips(name, tmp_path / name, options=options)[0].options) == ["train", "bus", "car"]


@pytest.mark.parametrize(
    ("column", "code"), [("alt{1}.{0}", "{}"), ("{0}_option_{1}", "{}"), ("{0}_{1}", "Plan {}")]
)
@pytest.mark.parametrize("ends", ["123", "ABC"])
def test_options_with_a_title_in_the_choice_or_the_columns(column, code, ends):
    wide = pd.read_csv(FILES / "numbered-wide.csv")
    wide["choice"] = [code.format(ends[number - 1]) for number in wide["choice"]]
    names = {f"{stem}{n + 1}": column.format(stem, end) for stem in TRIPS for n, end in enumerate(ends)}
    fit = trips(column, wide.rename(columns=names))[0]
    assert fit.take_up(wide.rename(columns=names), offer=[0, 0, 0]).shape == (len(wide), 3)


def test_a_series_of_options_is_in_the_order_of_its_numbers():
    names = [f"alt{number}" for number in range(1, 13)]
    costs = {f"cost.{name}": np.random.default_rng(seed).random(60) for seed, name in enumerate(names)}
    assert list(inc.fit({"choice": names * 5, **costs}).options) == names


def test_formulas_give_the_choice_and_the_cluster():
    long = pd.read_csv(FILES / "two-column-id.csv")
    right = trips("as written", long, person=["resp", "task"], cluster="resp")[0].coefficients()
    ranked = long.assign(rank=2 - long["choice"], home=long["task"])
    derive = {"choice": "rank = 1", "home": "resp", "person": "resp * 1000 + task"}
    for table in (ranked.drop(columns="choice"), ranked.assign(choice=1 - long["choice"])):
        assert trips("derived", table, derive=derive, cluster="home")[0].coefficients() == right


def test_unused_columns_that_would_change_the_weights_get_a_warning():
    wide = pd.read_csv(FILES / "numbered-wide.csv")
    assert not trips("an average", wide.assign(av_income=wide["cost1"]))[1]
    (warning,) = trips("marks", wide.assign(AV_2=wide["choice"] == 2))[1]
    assert "add --available av" in warning
    warnings = []
    inc.fit(wide[wide["choice"] < 3], constants=False, notify=warnings.append)
    assert len(warnings) == 1 and warnings[0].startswith("cost3 is not used as cost")
