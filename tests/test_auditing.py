import json
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from campaigning import COUPON, coupons, names

import incentiva as inc
from incentiva.campaigns.auditing import take_up

SIZE = 1200
PEOPLE = pl.DataFrame(
    {
        "person": names(SIZE),
        "age": [None if place % 50 == 0 else 18 + place % 60 for place in range(SIZE)],
        "town": [f"t{place % 40 if place % 2 else 0}" for place in range(SIZE)],
        "sex": ["F", "M", "M"] * (SIZE // 3),
    }
)


def played(db):
    """Coupons move 60 points of F, and nobody else. In a third batch only acceptances have come in."""
    settings = COUPON | {"horizon": 3 * SIZE, "features": ["age", "town"], "control_share": 0.3, "seed": 1}
    campaign, rng = inc.Campaign.init(settings, db), np.random.default_rng(0)
    for week in range(3):
        offered = campaign.offer(PEOPLE.drop("sex"), f"week-{week}")
        acted = rng.random(SIZE) < 0.2 + 0.6 * (coupons(offered) > 0) * (PEOPLE["sex"] == "F").to_numpy()
        outcomes = offered.table.filter(option="buy").select(
            "offer_id", choice=pl.Series(np.where(acted, "buy", "no"))
        )
        campaign.record(outcomes if week < 2 else outcomes.filter(acted))
    return campaign


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    played(path := tmp_path_factory.mktemp("audit") / "campaign.db")
    return path


def test_groups_match_the_export_and_the_true_lift(db):
    campaign = inc.Campaign(db)
    found, rows = campaign.audit("sex", PEOPLE), campaign.export()["offers"].filter(option="buy")
    for group, lift in zip(found.groups, (0.6, 0), strict=True):
        own = rows.join(PEOPLE.filter(sex=group.group), "person")
        complete = own.filter(pl.col("batch") != "week-2", control=0)
        assert (group.people, group.offers) == (own["person"].n_unique(), len(own))
        assert (group.paid, group.mean_offer, group.share_offered) == (own["paid"].sum(), 5, 1)
        assert group.take_up["estimate"] == pytest.approx((complete["choice"] == "buy").mean())
        assert group.lift["low"] < lift < group.lift["high"] < group.lift["low"] + 0.3
    assert found.everyone.paid == campaign.status()["paid"]
    assert found.table["share_of_paid"].sum() == pytest.approx(1)


def test_numbers_are_binned_labels_folded_and_the_erased_kept_apart(new_db):
    campaign = played(new_db())
    campaign.erase("p1")
    ages = {group.group: group.offers for group in campaign.audit("Age").groups}
    assert (len(ages), ages["blank"], ages["(erased)"], sum(ages.values())) == (7, 72, 3, 3 * SIZE)
    towns = {group.group: group.people for group in campaign.audit("town", groups=4).groups}
    assert (towns["t0"], towns["(18 others)"]) == (600, 539)
    batches = campaign.audit("batch", groups=2).groups
    assert [(each.group, bool(each.take_up)) for each in batches] == [
        ("week-0 to week-1", True),
        ("week-2", False),
    ]


def test_unmatched_ids_are_counted_and_bad_tables_refused(db):
    campaign = inc.Campaign(db)
    found = campaign.audit(
        "member", {"person": ["p1", "p1", "p2", "P3", "x"], "member": ["Y", "Y", "N", "N", ""]}
    )
    assert [(each.group, each.people) for each in found.groups] == [
        ("N", 1),
        ("Y", 1),
        ("(not in the table)", SIZE - 2),
    ]
    assert (found.not_in_table, found.not_in_campaign) == (SIZE - 2, 2) and "'P3' and 'p3'" in found.notes[0]
    for table, message in [
        ({"person": ["p1", "p1"], "sex": ["F", "M"]}, "row 2: sex is not as in"),
        ({"person": ["x"], "sex": ["F"]}, "has had an offer"),
        (None, "no feature 'sex'.*--people"),
    ]:
        with pytest.raises(inc.IncentivaError, match=message):
            campaign.audit("sex", table)


def test_take_up_intervals_allow_for_repeated_people():
    rng, people = np.random.default_rng(0), np.arange(100).repeat(8)
    found = [take_up(rng.random(800) < rng.beta(0.6, 1.4, 100)[people], people) for _ in range(1000)]
    assert 0.87 < np.mean([each["low"] < 0.3 < each["high"] for each in found]) < 0.93


def test_the_command_prints_and_writes(db, command):
    PEOPLE.write_csv("people.csv")
    arguments = "campaign", "audit", "--db", db, "--by", "sex", "--people", "people.csv"
    assert "lift, points" in command(*arguments, "--out", "audit.csv")
    printed, written = json.loads(command(*arguments, "--json"))["groups"], pl.read_csv("audit.csv")
    assert [Decimal(each["paid"]) for each in printed] == written["paid"].to_list()
    assert written["people"].to_list() == [400, 800]
