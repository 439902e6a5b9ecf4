import numpy as np
import polars as pl
import pytest
from campaigning import names
from scipy.special import expit

import incentiva as inc

AMOUNTS = np.array([0, 5, 10, 15])


def log(size=6000, seed=0, explored=0.3):
    """The least keen are paid most. Over everyone, take-up is `truth`."""
    rng = np.random.default_rng(seed)
    keen, drawn = rng.integers(0, 4, size), rng.random(size) < explored
    given = np.where(drawn, rng.integers(0, 4, size), 3 - keen)
    choice = rng.random(size) < expit(-3 + 0.9 * keen + 0.15 * AMOUNTS[given])
    chance = explored / 4 + (1 - explored) * (given == 3 - keen)
    columns = {
        "payment": AMOUNTS[given],
        "choice": 1 * choice,
        "keen": keen,
        "chance": chance,
        "drawn": drawn,
    }
    return pl.DataFrame(columns)


def truth(payments):
    return expit(-3 + 0.9 * np.arange(4)[:, None] + 0.15 * payments).mean(axis=0)


@pytest.mark.parametrize(
    ("column", "name", "told"),
    [("chance", "p", {"probability": "p"}), ("chance", "Propensity", {}), ("drawn", "randomised", {})],
)
def test_a_hidden_guide_is_undone_and_a_saved_fit_keeps_that(column, name, told, tmp_path):
    inc.fit(log().select("payment", "choice", pl.col(column).alias(name)), **told).save(tmp_path / "fit.npz")
    fit = inc.load_fit(tmp_path / "fit.npz")
    found, grid = fit.estimates([0, 30], 0.99, AMOUNTS), np.linspace(0, 15, 151)
    assert found.take_up.estimate[1] == pytest.approx(truth(AMOUNTS), abs=0.05)
    assert found.best_offer.low[1] < grid[(truth(grid) * (30 - grid)).argmax()] < found.best_offer.high[1]
    assert not fit.warnings and name.lower() in found.assumes and found.people < 3000
    warm = inc.PopulationPrincipal(2, 1000, 15.0, values=[0, 40], start=fit)
    assert warm.estimates(payments=AMOUNTS).take_up.estimate[1] == pytest.approx(truth(AMOUNTS), abs=0.05)


def test_equal_probabilities_change_nothing():
    table = log(1000, explored=1)
    told, untold = (inc.fit(table, model="logit", probability=name).coefficients() for name in ("chance", ""))
    assert told["payment"] == pytest.approx(untold["payment"])


@pytest.mark.parametrize(
    ("name", "features", "message"),
    [
        ("keen", ["keen"], "allows for its features"),
        ("keen", [], "does not allow for keen"),
        ("month", [], "--period"),
    ],
)
def test_targeting_is_reported(name, features, message, caplog):
    fit = inc.fit(log(1000).select("payment", "choice", pl.col("keen").alias(name)), features=features)
    assert f"payments followed {name}" in caplog.text and message in fit.estimates().notes[0]
    assert not fit.estimates().enough_data


def test_an_experiment_with_its_arms_ids_and_takings_gets_no_warning():
    table = log(explored=1).sort("payment").with_row_index("id")
    paid, choice = pl.col("payment"), pl.col("choice")
    table = table.with_columns(arm=pl.format("a{}", paid), price=50 - paid, cashed=paid * choice)
    assert inc.fit(table).warnings == ()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("chance * 100", "percentages"),
        ("chance * keen / 3", "is 0, but the offer was made"),
        ("nullif(chance, chance * keen)", "is blank"),
        ("chance / 3", "cannot be the probability"),
        ("1", "too little was left to chance"),
    ],
)
def test_bad_probabilities_are_refused_or_not_used_in_silence(formula, message):
    table = log(2000)
    with pytest.raises(inc.IncentivaError, match=message):
        inc.fit(table, derive={"p": formula}, probability="p")
    assert "probability is not used" in inc.fit(table, derive={"probability": formula}).warnings[0]


def test_a_tiny_probability_is_named():
    table = log(2000).select("payment", "choice", "chance")
    table[7, "chance"] = 1e-12
    assert "1e-12 in row 8" in " ".join(inc.fit(table, probability="chance").warnings)


def test_a_campaigns_export_is_read_by_its_probabilities(tmp_path):
    settings = {"options": ["no", "buy"], "values": {"buy": 40}, "max_payment": 15, "amounts": [0, 5, 10, 15]}
    campaign = inc.Campaign.init(settings | {"horizon": 3000, "seed": 1}, tmp_path / "c.db")
    rng = np.random.default_rng(0)
    for week in range(3):
        rows = campaign.offer(names(1000, f"w{week}-"), f"week-{week}").table.filter(option="buy")
        acted = rng.random(1000) < truth(rows["payment"].cast(float).to_numpy())
        campaign.record(rows.select("offer_id", choice=pl.Series(np.where(acted, "buy", "no"))))
    fit = inc.fit(campaign.export()["offers"], person="offer_id", options=["no", "buy"])
    assert "Weighted by it" in fit.assumes and not fit.warnings
    assert fit.estimates(payments=[10]).take_up.estimate[1] == pytest.approx(truth(10), abs=0.06)


def test_the_commands_warn_before_they_recommend(command):
    log(1000).select("payment", "choice", "keen").write_csv("log.csv")
    fitted = command("fit", "log.csv", "--value", "40")
    assert (
        fitted.index("Warning: payments followed keen")
        < fitted.index("Best offer")
        < fitted.index("This assumes")
    )
    scored = command("score", "fit", "log.csv", "--value", "40")
    assert scored.startswith("Warning: payments followed keen") and "This assumes" in scored
