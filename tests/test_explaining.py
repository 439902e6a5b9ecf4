import json

import numpy as np
import polars as pl
import pytest
from campaigning import COUPON, coupons, names, sql
from scipy.special import expit

import incentiva as inc
from incentiva.campaigns import past_models

SETTINGS = {
    "options": ["no", "buy"],
    "values": {"buy": 30},
    "amounts": [0, 5, 10],
    "horizon": 3_000,
    "seed": 1,
}
SIZE = 1_000
PEOPLE = pl.DataFrame({"person": names(SIZE), "segment": ["keen", "cool"] * (SIZE // 2)}).with_columns(
    shoe=np.random.default_rng(0).integers(36, 46, SIZE)
)


def chance(is_keen, payment):
    return expit(-1.5 + 0.25 * is_keen * payment)


def play(campaign, week):
    offered = campaign.offer(PEOPLE.select("person", *campaign.settings.features), f"week-{week}")
    buys = np.random.default_rng(week).random(SIZE) < chance(np.arange(SIZE) % 2 == 0, coupons(offered))
    campaign.record(offered.by_person.select("offer_id", choice=pl.Series(np.where(buys, "buy", "no"))))
    return offered.by_person


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    db = tmp_path_factory.mktemp("explaining") / "campaign.db"
    campaign = inc.Campaign.init(SETTINGS | {"features": ["segment", "shoe"], "control_share": 0.2}, db)
    return campaign, [play(campaign, week) for week in range(4)], db


def test_figures_are_near_the_truth_and_name_the_feature_that_matters(played):
    campaign, weeks, _ = played
    for row, is_keen in ((0, True), (1, False)):
        found = campaign.explain(weeks[3]["offer_id"][row])
        assert [each["payment"] for each in found["amounts"]] == ["0.00", "5.00", "10.00"]
        for each in found["amounts"]:
            payment, take_up = float(each["payment"]), each["take_up"]
            assert take_up["estimate"] == pytest.approx(chance(is_keen, payment), abs=0.07)
            assert each["profit"]["estimate"] == pytest.approx(take_up["estimate"] * (30 - payment))
            assert each["is_offered"] == (each["payment"] == found["payments"]["buy"])
        (feature,) = found["features"]
        assert (feature["name"], feature["value"]) == ("segment", PEOPLE["segment"][row])
        assert (feature["on_response"]["estimate"] > 0) == is_keen
        assert json.loads(json.dumps(found, allow_nan=False)) == found


def test_the_model_is_that_of_the_time_unless_it_knew_nothing(played):
    campaign, weeks, _ = played
    models = [campaign.explain(week["offer_id"][0])["model"] for week in weeks]
    assert [(each["as_of"], each["outcomes"]) for each in models] == [
        ("now", 4_000),
        ("then", 1_000),
        ("then", 2_000),
        ("then", 3_000),
    ]
    assert campaign.explain(weeks[1]["offer_id"][0], now=True)["model"]["outcomes"] == 4_000


def test_later_outcomes_do_not_change_an_explanation(new_db):
    campaign = inc.Campaign.init(SETTINGS, new_db())
    offer_id = [play(campaign, week) for week in range(4)][-1]["offer_id"][0]
    before = campaign.explain(offer_id)
    for week in (4, 5):  # The state of that time is no longer kept.
        play(campaign, week)
    assert campaign.explain(offer_id) == before


def test_a_sampled_model_says_so(played, monkeypatch):
    campaign, weeks, _ = played
    monkeypatch.setattr(past_models, "_MOST_OFFERS", 500)
    model = campaign.explain(weeks[1]["offer_id"][0])["model"]
    assert model["outcomes"] == 500
    assert "may have differed" in model["sentence"]


def test_a_control_is_told_what_was_withheld(played):
    campaign, weeks, db = played
    ((number,),) = sql(db, "SELECT max(id) FROM incentiva_offers WHERE withheld = '0 10000000'")
    found = campaign.explain(pl.concat(weeks)["offer_id"][number - 1])
    assert (found["reasons"][0], found["withheld"]["buy"], found["payments"]["buy"]) == (
        "control",
        "10.00",
        "0.00",
    )
    assert "would have been 10.00 on buy" in found["sentence"]


@pytest.mark.parametrize(
    ("terms", "reason"),
    [({"person_cap": 7}, "person_cap"), ({"min_gap": "1d"}, "min_gap"), ({"budget": 7}, "budget")],
)
def test_what_held_an_offer_down_is_named(tmp_path, terms, reason):
    campaign = inc.Campaign.init(COUPON | {"horizon": 10} | terms, tmp_path / "campaign.db")
    for batch in "ab":
        campaign.offer({"person": ["ann"]}, batch)
    offers = campaign.offers_to("ann")
    assert offers["reasons"].to_list() == ["principal", reason]
    found = campaign.explain(offers["offer_id"][1])
    assert (reason in found["sentence"], found["model"], found["amounts"]) == (True, None, [])


def test_other_principals_old_offers_and_erased_people_are_told_honestly(new_db):
    db = new_db()
    campaign = inc.Campaign.init(
        COUPON | {"horizon": SIZE, "features": ["segment"], "control_share": 0.3}, db
    )
    offers = play(campaign, 0).filter(pl.col("payment_buy") > 0)
    found = campaign.explain(offers["offer_id"][0])
    assert "no part in choosing" in found["model"]["sentence"]
    assert [each["was_tried"] for each in found["amounts"]] == [
        float(each["payment"]) <= 5 for each in found["amounts"]
    ]
    sql(db, "UPDATE incentiva_offers SET reason = NULL")
    assert "before reasons were recorded" in campaign.explain(offers["offer_id"][0])["sentence"]
    campaign.erase(offers["person"][0])
    found = campaign.explain(offers["offer_id"][0])
    assert (found["person"], found["amounts"], found["features"]) == (None, [], [])
    assert "erased" in found["sentence"]
    assert campaign.offers_to(offers["person"][0]).is_empty()


def test_the_command_finds_offers_by_id_or_by_person(command, played):
    campaign, weeks, db = played
    explain, ids = ("campaign", "explain", "--db", db), [week["offer_id"][0] for week in weeks]
    assert json.loads(command(*explain, ids[2].upper(), "--json")) == campaign.explain(ids[2])
    assert [
        row["offer_id"] for row in json.loads(command(*explain, "--person", "p0", "--json"))["offers"]
    ] == ids
    assert "segment is keen, so an offer of" in command(*explain, "--person", "p0")
    for wrong in ("o1-aaaa", "o99999-bcdf", "p0"):
        assert "is not the id of an offer" in command(*explain, wrong, fails=True)
    assert "no offer to 'zed'" in command(*explain, "--person", "zed", fails=True)
    assert "not clear whose" in command(*explain, "--person", "P0", fails=True)


def test_the_default_principals_trials_and_rationing_are_named(tmp_path):
    free, tight = (
        inc.Campaign.init(SETTINGS | terms, tmp_path / f"{len(terms)}.db") for terms in ({}, {"budget": 900})
    )
    first = play(free, 0)
    for amount, rows in first.group_by("payment_buy"):
        found = free.explain(rows["offer_id"][0])
        assert found["probability"] == pytest.approx(len(rows) / SIZE, abs=0.05), amount
    sentences = [free.explain(each)["sentence"] for each in first.unique("payment_buy")["offer_id"]]
    assert sum("it was a trial" not in each for each in sentences) == 1
    play(tight, 0)
    unpaid = play(tight, 1).filter(payment_buy=0)["offer_id"][:3]
    assert any("the budget held it down" in tight.explain(each)["sentence"] for each in unpaid)
