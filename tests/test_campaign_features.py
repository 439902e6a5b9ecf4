"""Campaigns on columns as a CRM exports them, with a value for each person and fixed amounts."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
from campaigning import SETTINGS, answers, names, outlook, rebates, sql
from hypothesis import given
from hypothesis import strategies as st

import incentiva as inc
from incentiva.campaigns.people import read_people
from incentiva.campaigns.settings import CampaignFile
from incentiva.campaigns.storage import cells
from incentiva.choice.data import Choices, People
from incentiva.choice.design import Form
from incentiva.io.tables import read_features

FEATURES = ["kwh", "plan", "joined"]
LATEST_STATE = "SELECT content FROM incentiva_arrays ORDER BY id DESC LIMIT 1"


def drivers(count, week=0):
    rng = np.random.default_rng(week)
    return {
        "person": names(count),
        "kwh": np.where(rng.random(count) < 0.1, np.nan, rng.integers(8, 40, count)),
        "plan": rng.choice(["home", "fleet", f"new in week {week}"], count),
        "joined": (np.datetime64("2026-01-01") - rng.integers(0, 900, count)).astype(str),
        "margin": rng.choice([1.0, 6.0], count),
    }


@pytest.fixture
def new(tmp_path):
    return lambda name="c", **changes: inc.Campaign.init(SETTINGS | changes, tmp_path / f"{name}.db")


def test_cells_are_stored_once_and_exported_as_they_were_meant(new_db):
    db, listed = (
        new_db(),
        {"person": ["a", "b", "c"], "kwh": ["12.5", "unknown", ""], "margin": [4, None, 2.5]},
    )
    listed |= {"plan": ["Gold", "", "Zoë"], "joined": ["03/04/2026", "2026-01-02 18:30", "0000-00-00"]}
    campaign = inc.Campaign.init(SETTINGS | {"features": FEATURES, "values": {"off_peak": "margin"}}, db)
    assert campaign.export()["offers"].is_empty()
    with pytest.raises(inc.IncentivaError, match=r"row 1.*day-first"):
        campaign.offer(listed, "one")
    assert "margin is blank for 1 person" in campaign.offer(listed, "one", dates="day-first").notes[0]
    assert campaign.export()["offers"].filter(option="off_peak").select("value", "^feature.*$").rows() == [
        (4, "12.5", "Gold", "2026-04-03"),
        (0, "unknown", None, "2026-01-02T18:30:00"),
        (2.5, None, "Zoë", "0000-00-00"),
    ]
    assert sql(db, "SELECT max(length(features)) FROM incentiva_offers") == [(3 * 8 + 3 * 4,)]
    assert campaign.offer({key: row[::-1] for key, row in listed.items()}, "one", dates="day-first").is_repeat
    for change in ({"plan": ["Zoë", "", "Gold"]}, {"margin": [4, 1, 2.5]}, {"kwh": ["12.5", "unknown", "0"]}):
        with pytest.raises(inc.IncentivaError, match="another list"):
            campaign.offer(listed | change, "one", dates="day-first")
    with pytest.raises(inc.IncentivaError, match=r"row 2.*margin"):
        campaign.offer(listed | {"margin": ["4", "high", "2"]}, "two", dates="day-first")


CELLS = st.sampled_from(["", "0", "-1.5", "1e20", "yes", "Gold", "gold", "2026-02-03", "9999-12-31"])


@given(st.lists(st.tuples(CELLS, CELLS, st.integers(0, 2), st.booleans()), min_size=1, max_size=6))
def test_any_list_comes_back_from_its_bytes(rows):
    file = SETTINGS | {"features": ["a", "b", "price"], "values": {"peak": "price"}}
    settings = CampaignFile.read(file, "campaign").settings(Path())
    listed = [
        {"person": f"p{n}", "option": option, "a": a, "b": b, "price": price * (option == "peak")}
        for n, (a, b, price, has_both) in enumerate(rows)
        for option in ["off_peak", "peak"][: 1 + has_both]
    ]
    people = read_people(listed, settings, "person", None).people
    legend, stored = cells.encode(people, settings)
    back = cells.decode(legend, stored, people.available, settings)
    np.testing.assert_equal(back, people)
    assert back.values[:, 0].tolist() == [price * has_both for *_, price, has_both in rows]


@pytest.mark.parametrize("pair", [["a", "b"], ["1", ""], ["2026-01-01", "2026-01-02"], ["1", "a"]])
def test_only_numbers_may_differ_between_options(new, pair):
    with pytest.raises(inc.IncentivaError, match=r"row 2.*only numbers may differ"):
        new(features=["x"]).offer({"person": ["p", "p"], "option": ["peak", "off_peak"], "x": pair}, "one")


def test_a_long_list_mixes_prices_with_text_and_blanks(new):
    campaign = new(features=[*FEATURES, "price"])
    for week in range(3):
        listed = pl.DataFrame(drivers(100, week)).join(
            pl.DataFrame({"option": SETTINGS["options"]}), how="cross"
        )
        prices = np.r_[np.nan, np.nan, np.random.default_rng(week).random(198) if week else np.ones(198)]
        campaign.record(answers(campaign.offer(listed.with_columns(price=prices), str(week))))
    np.testing.assert_equal(campaign.export()["offers"]["feature price"][-200:].to_numpy(), prices)
    assert np.isfinite(outlook(campaign).estimates.take_up.estimate).all()


def test_a_contextual_principal_needs_numbers(new):
    with pytest.raises(inc.IncentivaError, match=r"row 2.*kwh"):
        new(features=["kwh"], principal="contextual-ipa").offer(
            {"person": ["a", "b"], "kwh": [1, None]}, "one"
        )


def test_a_correction_refits_little_and_gives_the_state_that_a_rebuild_does(new_db, monkeypatch):
    db = new_db()
    campaign = inc.Campaign.init(SETTINGS | {"features": FEATURES, "values": {"off_peak": "margin"}}, db)
    weeks = []
    for week in range(7):
        weeks.append(answers(campaign.offer(drivers(40, week), str(week)), week))
        campaign.record(weeks[-1])
    wrong = weeks[5].with_columns(choice=pl.lit("peak"))
    lessons, learn = [], inc.PopulationPrincipal.learn
    monkeypatch.setattr(inc.PopulationPrincipal, "learn", lambda *both: lessons.append(1) or learn(*both))
    assert campaign.record(wrong, correct=True).corrected and len(lessons) == 3
    corrected = sql(db, LATEST_STATE)
    campaign.rebuild()
    assert sql(db, LATEST_STATE) == corrected and len(lessons) == 3 + 7


def test_commands_leave_the_stored_state_alone_unless_they_learn(new):
    campaign, statements = new(), []
    campaign.record(answers(campaign.offer(names(50), "one")))

    def note(connection, cursor, statement, *_):
        statements.extend([statement.split()[0]] * ("incentiva_arrays" in statement))

    sa.event.listen(sa.Engine, "after_cursor_execute", note)
    try:
        campaign.record(answers(campaign.offer(names(50), "two")).head(49))
    finally:
        sa.event.remove(sa.Engine, "after_cursor_execute", note)
    assert statements == ["SELECT"]


def test_payments_follow_each_persons_value(new):
    campaign = new(values={"off_peak": "margin"}, budget=None, max_payment=None, amounts=[1, 2])
    for week in range(3):
        campaign.record(answers(campaign.offer(drivers(600, week), str(week)), week))
    last = campaign.export()["offers"].filter(batch="2", option="off_peak")
    # Of (0.3 + 0.5 tanh p)(value - p), the most is at 0 for a value of 1, and at 1 for 6.
    assert [last.filter(value=value)["payment"].cast(float).median() for value in (1, 6)] == [0, 1]


def test_a_baseline_learns_from_the_values(new):
    principal = {"type": "ab-test", "test_share": 0.5}
    campaign = new(values={"off_peak": "margin"}, budget=None, amounts=[1, 3], principal=principal)
    campaign.record(answers(campaign.offer({"person": names(1000), "margin": [6] * 1000}, "test")))
    assert rebates(campaign.offer({"person": ["a"], "margin": [6]}, "next"))["payment"][0] == 1


def test_the_best_offer_is_an_amount(new):
    campaign = new(amounts=[0.4, 0.9, 2], budget=None)
    campaign.record(answers(campaign.offer(names(600), "one")))
    assert set(np.ravel(outlook(campaign).best_offer)) <= {0, 0.4, 0.9, 2}


def test_suspects_are_named_by_row_and_in_the_report(command):
    campaign = inc.Campaign.init(SETTINGS | {"features": ["kwh", "ref"], "values": None}, "campaign.db")
    listed = drivers(300) | {"ref": names(300, "ref")}
    listed["kwh"][6] = 9999
    pl.DataFrame(listed).write_csv("people.csv")
    said = command("campaign", "offer", "people.csv", "--batch", "one", "--dates", "day-first")
    assert "kwh is 9999 in people.csv, row 8" in said and "ref is different for nearly everyone" in said
    outcomes = answers(campaign.offer("people.csv", "one"))
    outcomes = outcomes.with_columns(reward=3.0 * (pl.col("choice") == "off_peak"))
    assert campaign.record(outcomes.head(-1)).notes == ()
    outcomes.tail(1).with_columns(reward=3000).write_csv("outcomes.csv")
    assert "reward is 3000 in outcomes.csv, row 2" in command("campaign", "record", "outcomes.csv")
    command("campaign", "report")
    page = Path("report.html").read_text("utf-8")
    assert "kwh is 9999 in offer 7," in page and "reward is 3000 in offer 300," in page


def test_it_starts_from_a_fit_with_such_columns(new):
    past, rng = drivers(3000), np.random.default_rng(0)
    payments = rng.choice([0, 0.5, 1, 2], 3000)
    acted = rng.random(3000) < 0.2 + 0.7 * np.tanh(payments) * (past["plan"] != "fleet")
    people = People.of(3000, 2, read_features(past, FEATURES)[1])
    choices = Choices.of(people, np.c_[np.zeros(3000), payments], acted.astype(int))
    fit = inc.Fit(Form(2, 3, 2.0), choices, SETTINGS["options"], FEATURES)
    campaign, listed = new(features=FEATURES, start=fit, budget=None), drivers(300, 1)
    offered = rebates(campaign.offer(listed, "one"))["payment"].cast(float).to_numpy()
    assert offered[listed["plan"] == "fleet"].mean() < offered[listed["plan"] == "home"].mean() / 3
