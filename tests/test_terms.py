"""The terms of offers, and the files that people have."""

import json
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from campaigning import COUPON, SETTINGS, coupons, names, pass_time
from hypothesis import given
from hypothesis import strategies as st

import incentiva as inc
from incentiva.campaigns.terms import percent_of

PERCENT = {"percent_of": "basket", "percents": [5, 10, 20]}


@given(st.integers(0, 10**7), st.integers(1, 1000))
def test_a_percentage_is_as_in_decimal_arithmetic(cents, tenths):
    exact = min((Decimal(cents) * tenths / 1000).quantize(1, ROUND_HALF_UP), 50_000)
    assert percent_of(np.array([cents / 100]), tenths / 10, 10**4, 500 * 10**6)[0] == exact * 10**4


def test_a_fixed_percentage_has_a_ceiling(start):
    campaign = start(**COUPON | PERCENT | {"principal": {"type": "fixed-offer", "payments": [0, 10]}})
    listed = {"person": list("abcd"), "basket": [49.95, 150, 900, None]}
    offered = campaign.offer(listed, "one")
    assert coupons(offered).tolist() == [5, 15, 20, 0] and "blank" in offered.notes[0]
    assert offered.by_person["percent_buy"].to_list()[:2] == [10, 10]
    assert campaign.offer(listed, "one").table.equals(offered.table)
    with pytest.raises(inc.IncentivaError, match="another list"):
        campaign.offer(listed | {"basket": [1, 2, 3, 4]}, "one")


def test_learned_offers_are_among_the_percentages_and_within_the_cap(start):
    campaign = start(**COUPON | PERCENT | {"principal": "population", "budget": None, "person_cap": 12})
    baskets = np.arange(20, 320)
    rows = campaign.offer({"person": names(300), "basket": baskets}, "one").table.filter(option="buy")
    assert set(rows["percent"]) == {0, 5, 10, 20} and rows["payment"].max() <= 12
    assert rows["payment"].cast(float).to_numpy() == pytest.approx(baskets * rows["percent"].to_numpy() / 100)


def test_contacts_count_in_the_budget_and_are_weighed(start):
    campaign = start(**COUPON, contact_cost=0.5, budget=100)
    assert np.count_nonzero(coupons(campaign.offer(names(40), "one"))) == 18
    campaign.close("one", "no")
    assert [campaign.status()[key] for key in ("contact_costs", "remaining")] == [
        9,
        91,
    ] and not campaign.verify()

    shares = []
    for cost in (0, 5):  # The best coupon gains 1.
        learner = start(**COUPON | {"principal": "population", "budget": None, "contact_cost": cost})
        for week in "abc":
            paid = coupons(learner.offer(names(1500), week))
            bought = np.random.default_rng(ord(week)).random(1500) < 0.1 + 0.01 * paid
            learner.record({"person": names(1500), "choice": np.where(bought, "buy", "no")}, batch=week)
        shares.append(np.mean(paid > 0))
    assert shares[0] > 0.7 and shares[1] < 0.1


def test_a_column_that_names_no_batches_is_one_problem(start):
    (campaign := start()).offer(names(40), "one")
    with pytest.raises(inc.IncentivaError, match="All 40 rows") as caught:
        campaign.record({"person": names(40), "batch": names(40, "b")}, choice="peak")
    assert "\n" not in str(caught.value)


def test_a_least_gap_between_offers(new_db):
    campaign = inc.Campaign.init(SETTINGS | COUPON | {"min_gap": "7 days"}, db := new_db())
    campaign.offer(["a"], "one")
    pass_time(db, 4 * 86_400)
    second = campaign.offer(["a", "b"], "two")
    assert coupons(second).tolist() == [0, 5] and second.resting == 1
    pass_time(db, 4 * 86_400)
    assert coupons(campaign.offer(["a", "b"], "three")).tolist() == [5, 0]


def test_pause_resume_and_end(start):
    campaign = start(**COUPON)
    campaign.offer(["a"], "one")
    campaign.pause()
    with pytest.raises(inc.IncentivaError, match="paused"):
        campaign.offer(["a"], "two")
    campaign.resume()
    campaign.offer(["a"], "two")
    campaign.end()
    for refused in (campaign.resume, lambda: campaign.offer(["a"], "three")):
        with pytest.raises(inc.IncentivaError, match="ended"):
            refused()
    assert (
        campaign.offer(["a"], "one").is_repeat and campaign.record(["a"], batch="two", choice="buy").new == 1
    )
    assert campaign.export()["events"]["event"].to_list() == ["paused", "running", "ended"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"expires_after": 14}, "length of time"),
        ({"min_gap": "1 month"}, "length of time"),
        ({"default_choice": "nope"}, "default_choice"),
        ({"overspend_risk": 1}, "overspend_risk"),
        ({"percents": [5]}, "go together"),
        (PERCENT | {"amounts": [5]}, "either"),
        (PERCENT | {"percents": [10]}, "among `percents`"),
        (PERCENT | {"principal": "ipa"}, "need the principal"),
        ({"contact_cost": -1}, "contact_cost"),
    ],
)
def test_bad_terms_are_named(tmp_path, change, cause):
    with pytest.raises(inc.IncentivaError, match=cause):
        inc.Campaign.init(SETTINGS | COUPON | change, tmp_path / "c.db")


def test_a_buyer_whose_id_was_rounded_is_not_skipped_as_a_stranger(start):
    campaign = start(**COUPON)
    campaign.offer(["12345678901234567890", "7"], "one")
    with pytest.raises(inc.IncentivaError, match="rounded by a spreadsheet"):
        campaign.record(["7", "1.23457E+19"], batch="one", choice="buy", skip_strangers=True)


def test_a_plain_list_of_buyers(command):
    campaign = inc.Campaign.init(SETTINGS | COUPON)
    Path("people.csv").write_text("Customer ID\n007\n008\n009\n")
    Path("buyers.csv").write_text(
        "Sales\ncustomer_id;when;paid\n7;31/12/2099 14:30;17,50\n7;;\n55;01/02/2099;\n"
    )
    command("campaign", "offer", "people.csv", "--batch", "week-1", "--person", "customer_id")
    record = [
        "campaign",
        "record",
        "buyers.csv",
        "--person",
        "customer_id",
        "--choice",
        "buy",
        "--time",
        "when",
    ]
    assert "--batch" in command(*record, fails=True)
    assert "'55' is not in batch" in command(*record, "--batch", "week-1", fails=True)
    said = command(*record, "--batch", "Week 1", "--skip-strangers")
    assert "Recorded 1 new" in said and "1 rows of people" in said and "17.50 against 5.00" in said
    assert campaign.export()["outcomes"]["happened"].to_list() == ["2099-12-31T14:30:00+00:00"]
    rows = {"person": ["008", "009"], "batch": ["week-1"] * 2, "choice": ["no", "buy"], "time": ["noon", ""]}
    recorded = campaign.record(rows)
    assert recorded.new == 2 and "not kept" in recorded.notes[0] and campaign.status()["paid"] == 10


@pytest.mark.parametrize(
    ("options", "typed"),
    [
        (["0", "1"], ["0.0", "1.0"]),
        (["no", "yes"], [False, True]),
        (["no", "yes"], ["N", "TRUE"]),
        (["0", "1"], [False, True]),
    ],
)
def test_choices_as_programs_write_them(tmp_path, options, typed):
    campaign = inc.Campaign.init(SETTINGS | {"options": options, "values": [0, 3]}, tmp_path / "c.db")
    campaign.offer(["a", "b"], "one")
    campaign.record({"person": ["a", "b"], "choice": typed}, batch="one")
    assert campaign.export()["outcomes"]["choice"].to_list() == options


def test_offers_by_person_and_as_json_or_parquet(command):
    campaign = inc.Campaign.init(SETTINGS | COUPON)
    Path("people.csv").write_text("person\n007\n=1\n")
    offer = ["campaign", "offer", "people.csv", "--batch", "one", "--wide", "--out"]
    assert "must end in" in command(*offer, "offers.jsno", fails=True) and campaign.status()["offers"] == 0
    for name in ("offers.json", "offers.parquet"):
        command(*offer, name)
    row = json.loads(Path("offers.json").read_text())[0]
    assert row == {"offer_id": row["offer_id"], "person": "007", "payment_no": "0.00", "payment_buy": "5.00"}
    assert pl.read_parquet("offers.parquet")["payment_buy"].to_list() == [Decimal(5)] * 2
    assert (
        campaign.record("offers.parquet", choice="buy").new
        == campaign.record("offers.json", choice="buy").repeated
        == 2
    )
    Path("bad.parquet").write_text("person\n007\n")
    assert "is not Parquet" in command("campaign", "record", "bad.parquet", fails=True)
