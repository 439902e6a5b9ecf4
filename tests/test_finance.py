"""Payouts, reconciliation, erasure and verification."""

import tempfile
from collections import Counter
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa
from campaigning import (
    COUPON,
    SETTINGS,
    all_at_once,
    claim_pay_and_erase,
    engine,
    kill_after,
    ledger,
    names,
    outlook,
    pass_time,
    sql,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import incentiva as inc


def amounts(payout):
    return dict(payout.table.select("person", "amount").iter_rows())


def test_payouts_never_pay_twice_and_carry_corrections(start, tmp_path):
    campaign = start(**COUPON)
    for batch in ("one", "two", "three"):
        campaign.offer(list("abc"), batch)
    campaign.record(list("ab"), batch="one", choice="buy")
    first = campaign.payout(tmp_path / "payout-{number}.csv")
    assert amounts(first) == {"a": 5, "b": 5} and campaign.payout().number is None
    campaign.record(["a"], batch="one", choice="no", correct=True)
    campaign.record(["c"], batch="one", choice="buy")
    second = campaign.payout()
    assert (second.number, amounts(second), second.overpaid) == (2, {"c": 5}, 5)
    for batch in ("two", "three"):
        campaign.record(list("ab"), batch=batch, choice="buy")
    assert amounts(campaign.payout()) == {"a": 5, "b": 10}
    assert (
        campaign.status()["paid_out"]
        == campaign.status()["paid"]
        == campaign.export()["payouts"]["amount"].sum()
    )
    campaign.payout(tmp_path / "again.csv", number=1)
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "payout-1.csv").read_bytes()


STEPS = st.tuples(
    st.sampled_from(["offer", "buy", "buy", "no", "close", "payout", "budget"]),
    st.integers(0, 2),
    st.sets(st.sampled_from("abc"), min_size=1),
)


@settings(max_examples=12)
@given(st.lists(STEPS, min_size=10, max_size=18))
def test_any_history_adds_up_as_a_plain_tally_does(steps):
    with tempfile.TemporaryDirectory() as folder:
        terms = {"budget": 17, "person_cap": 10, "contact_cost": 0.25}
        campaign = inc.Campaign.init(SETTINGS | COUPON | terms, Path(folder) / "c.db")
        offered, earned, handed = {}, {}, Counter()
        for step, batch, people in steps:
            if batch not in offered:
                table = campaign.offer(list("abc"), str(batch)).table.filter(option="buy")
                offered[batch] = dict(table.select("person", "payment").iter_rows())
            if step in ("buy", "no"):
                campaign.record(sorted(people), batch=str(batch), choice=step, correct=True)
                earned |= {(batch, each): offered[batch][each] * (step == "buy") for each in people}
            elif step == "close":
                campaign.close(str(batch), "no")
            elif step == "payout":
                handed.update(amounts(campaign.payout()))
            elif step == "budget":
                campaign.set_budget(campaign.status()["budget"] + 4)
            status = campaign.status()
            assert status["paid"] + status["claimed"] == sum(earned.values()) and status["remaining"] >= 0
        assert not campaign.verify()
        campaign.set_budget(1000)
        campaign.raise_person_cap(1000)
        last = campaign.payout()
        handed.update(amounts(last))
        assert sum(handed.values()) - last.overpaid == sum(earned.values()) == campaign.status()["paid"]


def test_reconciling_names_every_difference(start):
    campaign = start(**COUPON)
    ids = campaign.offer(["01", "02", "03", "04", "05"], "one").by_person["offer_id"]
    campaign.record(["01", "02", "03", "04"], batch="one", choice="buy")
    bank = {"person": ["1", "02", "02", "03", "05"], "paid": [17.5, 2, 3, 4.999, 5]}
    campaign.payout()
    for found in (campaign.reconcile(bank), campaign.reconcile(bank, payout=1)):
        assert (found.owed, found.paid, found.agreeing) == (20, Decimal("32.499"), 1)
        assert found.differences.select("person", "difference", "problem").rows() == [
            ("01", 12.5, "overpaid"),
            ("03", Decimal("-0.001"), "underpaid"),
            ("04", -5, "not paid"),
            ("05", 5, "not owed"),
        ]
    assert campaign.reconcile({"offer_id": ids[:3], "amount": [5] * 3}).differences["offer_id"].to_list() == [
        ids[3]
    ]
    assert campaign.reconcile(campaign.payout(number=1).table).differences.is_empty()


def stored_bytes(db):
    if "://" not in db:
        return b"".join(path.read_bytes() for path in Path(db).parent.glob(f"{Path(db).name}*"))
    sql(db, "CHECKPOINT")
    files = "SELECT pg_relation_filepath(oid) FROM pg_class WHERE oid >= 16384"  # All but the catalogue.
    return b"".join(
        bytes(sql(db, f"SELECT pg_read_binary_file('{path}')")[0][0]) for (path,) in sql(db, files) if path
    )


@pytest.mark.parametrize("principal", ["population", COUPON["principal"]])
def test_erasure_leaves_no_trace_and_keeps_the_totals(new_db, principal):
    terms = {"features": ["town", "spend"], "person_cap": 100, "principal": principal, "budget": None}
    campaign = inc.Campaign.init(SETTINGS | COUPON | terms, db := new_db())
    listed = pl.DataFrame(
        {
            "person": ["zora@x.org", *names(59)],
            "town": ["Quixotic"] + ["A"] * 59,
            "spend": [12345.678, *map(float, range(59))],
        }
    )
    campaign.offer(listed, "one")
    campaign.record(listed.head(20), batch="one", choice="buy", note="asked for by Zora@x.org")
    campaign.close("one", "no")
    open_id = campaign.offer(listed, "two").table["offer_id"][0]
    campaign.payout()
    traces = [
        b"ora@x.org",
        b"Quixotic",
        "Quixotic".encode("utf-32-le"),
        listed["spend"].head(1).to_numpy().tobytes(),
    ]
    before = campaign.status()
    assert all(trace in stored_bytes(db) for trace in traces[:2] + traces[3:])

    erased = campaign.erase(["zora@x.org", "nobody"])
    assert (erased.people, erased.offers, erased.not_found) == (1, 2, ["nobody"])
    model = b"".join(bytes(content) for (content,) in sql(db, "SELECT content FROM incentiva_arrays"))
    assert not any(trace in stored_bytes(db) + model for trace in traces)
    assert campaign.status() == before and not campaign.verify()
    assert campaign.export()["offers"].filter(offer_id=open_id)["feature spend"].null_count() == 2
    assert campaign.offer(listed.tail(-1), "two").is_repeat and outlook(campaign).estimates.people == 59
    with pytest.raises(inc.IncentivaError, match="1 are erased"):
        campaign.offer(listed, "two")
    assert campaign.record([{"offer_id": open_id, "person": "zora@x.org", "choice": "buy"}]).new == 1
    assert campaign.payout().number is None


def test_erasure_is_not_called_done_while_an_older_transaction_keeps_the_rows(new_db):
    campaign = inc.Campaign.init(SETTINGS | COUPON, db := new_db())
    campaign.offer(["zora@x.org", "bob"], "one")
    with engine(db).connect() as other:
        other.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ" if "://" in db else "BEGIN")
        other.exec_driver_sql("SELECT id FROM incentiva_campaign").close()
        with pytest.raises(inc.IncentivaError, match="old copies of them may remain"):
            inc.Campaign(db, wait=0.1).erase("zora@x.org")
    campaign.erase("zora@x.org")
    assert b"ora@x.org" not in stored_bytes(db)
    if "://" in db:  # A writer counts in whichever database of the server it is.
        with engine(new_db()).connect() as other:
            other.exec_driver_sql("SELECT pg_current_xact_id()")
            with pytest.raises(inc.IncentivaError, match="old copies of them may remain"):
                inc.Campaign(db, wait=0.1).erase("bob")


@pytest.mark.parametrize("change", ["erase", "ids"])
def test_a_payout_keeps_its_references_whoever_is_one_person_later(start, change):
    campaign = start(**COUPON, person_ids="loose")
    for batch, person in enumerate(["ann", "Ann", "ann"]):
        campaign.offer([person, "bob"], str(batch))
    campaign.record(["ann"], batch="0", choice="buy")
    campaign.payout()
    campaign.record(["ann"], batch="0", choice="no", correct=True)
    for batch in "12":
        campaign.record(["ann", "bob"], batch=batch, choice="buy")
    bank = campaign.payout().table
    campaign.erase("ann") if change == "erase" else campaign.set_person_ids("exact")
    assert campaign.payout(number=2).table.drop("person").rows() == [("P2-1", 5), ("P2-4", 10)]
    if change == "erase":
        for rows in (bank, bank.drop("person")):
            assert campaign.reconcile(rows, payout=2).differences.is_empty()
        found = campaign.reconcile(bank.drop("reference"), payout=2).differences
        assert found["problem"].to_list() == ["cannot be matched", "not owed"]


def test_reconciling_by_reference(start):
    campaign = start(**COUPON)
    campaign.offer(list("ab"), "one")
    campaign.record(list("ab"), batch="one", choice="buy")
    campaign.payout()
    found = campaign.reconcile({"reference": ["P1-1", "p1-1"], "amount": [5, 5]}).differences
    assert found.select("person", "problem").rows() == [("a", "overpaid"), ("b", "not paid")]
    astray = {"reference": ["P1-1", "P1-2"], "person": ["a", "c"], "amount": [5, 5]}
    assert campaign.reconcile(astray).differences["problem"].to_list() == ["not paid", "not owed"]
    with pytest.raises(inc.IncentivaError, match="'P2-1' is the reference of no payout"):
        campaign.reconcile({"reference": ["P2-1"], "amount": [5]})


def test_erasure_does_not_lift_a_cap(start):
    campaign = start(**COUPON, person_cap=5)
    campaign.offer(["a"], "one")
    campaign.close("one", "no")
    campaign.offer(["a"], "two")
    for batch in ("two", "one"):
        campaign.record(["a"], batch=batch, choice="buy")
    before = campaign.status()
    campaign.erase("a")
    assert campaign.status() == before and (before["paid"], before["claimed"]) == (5, 5)


def test_one_erased_persons_debt_does_not_hide_what_another_is_owed(new_db):
    campaign = inc.Campaign.init(SETTINGS | COUPON, db := new_db())
    campaign.offer(list("ab"), "one")
    campaign.record(["a"], batch="one", choice="buy")
    campaign.payout()
    sql(db, "UPDATE incentiva_payouts SET is_delivered = false")
    with pytest.raises(inc.IncentivaError, match="payout 1 has not been handed over"):
        campaign.erase("a")
    campaign.payout()
    campaign.record({"person": list("ab"), "choice": ["no", "buy"]}, batch="one", correct=True)
    assert campaign.erase(list("ab")).unpaid == 5
    assert (campaign.payout().overpaid, campaign.payout().unpayable) == (0, 5)


@pytest.mark.filterwarnings("error")
def test_erasure_removes_baskets_and_times(start):
    campaign = start(**COUPON, percent_of="basket", percents=[5], expires_after="14d")
    campaign.offer({"person": list("ab"), "basket": [80, 60]}, "one")
    bought = {"person": list("ab"), "time": ["2200-01-01"] * 2}
    assert "after their offer expired" in campaign.record(bought, batch="one", choice="buy").notes[0]
    campaign.erase("a")
    tables = campaign.export()
    assert tables["offers"].filter(option="buy").select("payment", "percent").rows() == [(4, None), (3, 5)]
    assert tables["outcomes"]["happened"].is_null().to_list() == [True, False]


def test_expired_offers_do_not_hold_up_a_lower_budget(new_db):
    campaign = inc.Campaign.init(SETTINGS | COUPON | {"expires_after": "1h"}, db := new_db())
    campaign.offer(list("ab"), "one")
    pass_time(db, 3_601)
    campaign.set_budget(1)
    assert campaign.status()["remaining"] == 1


def test_a_list_without_a_heading_is_explained(command):
    inc.Campaign.init(SETTINGS | COUPON).offer(["ann", "bob"], "one")
    Path("ids.csv").write_text("ann\nbob\n")
    assert "add a line `person`" in command("campaign", "erase", "--file", "ids.csv", fails=True)
    assert "use --file" in command("campaign", "erase", "ids.csv", fails=True)


@pytest.mark.parametrize("new_db", ["postgres"], indirect=True)
def test_erasure_says_when_postgres_keeps_old_rows(new_db):
    inc.Campaign.init(SETTINGS | COUPON, db := new_db()).offer(["zora"], "one")
    sql(db, "GRANT ALL ON ALL TABLES IN SCHEMA public TO pg_monitor")  # A role that every server has.
    not_owner = sa.make_url(db).update_query_dict({"options": "-crole=pg_monitor"})
    with pytest.raises(inc.IncentivaError, match="only the tables' owner"):
        inc.Campaign(not_owner.render_as_string(hide_password=False)).erase("zora")
    inc.Campaign(db).erase("zora")
    assert b"zora" not in stored_bytes(db)


def test_erasure_does_not_guess_between_lookalikes(command):
    inc.Campaign.init(SETTINGS | COUPON).offer(["007"], "one")
    assert "almost alike" in command("campaign", "erase", "7", fails=True)
    assert "no offer to '8'" in command("campaign", "erase", "8", fails=True)
    assert "Erased 1 person" in command("campaign", "erase", "007")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("UPDATE incentiva_campaign SET paid = paid + 1", "paid is kept as 10.000001"),
        ("DELETE FROM incentiva_outcomes WHERE id = 1", "the rows give 5.00"),
        ("DELETE FROM incentiva_offers WHERE id = 3", "its 2 rows"),
        ("UPDATE incentiva_outcomes SET choice = 7", "does not exist"),
        ("UPDATE incentiva_cohorts SET open = 0", "cohort 1"),
        ("UPDATE incentiva_payouts SET amount = 1", "payout 1"),
        ("UPDATE incentiva_campaign SET budget = 1", "over the budget"),
    ],
)
def test_verify_finds_damage(command, damage, cause):
    campaign = inc.Campaign.init(SETTINGS | COUPON)
    campaign.offer(list("abc"), "one")
    campaign.record(list("ab"), batch="one", choice="buy")
    assert "payout-1.csv" in command("campaign", "payout") and "agrees" in command("campaign", "verify")
    sql("campaign.db", damage)
    assert cause in command("campaign", "verify", fails=True)


def test_each_new_write_survives_a_kill(new_db, command):
    campaign = inc.Campaign.init(
        SETTINGS | COUPON | {"budget": 20, "expires_after": "1h", "default_choice": "no"}, db := new_db()
    )
    campaign.offer(list("abcd"), "one")
    campaign.close("one")
    campaign.offer(list("efg"), "two")
    Path("late.csv").write_text("person\na\nb\nc\n")
    for step, statement in [
        (["record", "late.csv", "--batch", "one", "--choice", "buy"], "INSERT INTO incentiva_claims"),
        (["budget", "25"], "DELETE FROM incentiva_claims"),
        (["payout"], "INSERT INTO incentiva_payouts"),
        (["pause"], "INSERT INTO incentiva_events"),
        (["erase", "a"], "UPDATE incentiva_batches"),
    ]:
        before = ledger(campaign)
        kill_after(statement, "campaign", *step, "--db", db)
        assert ledger(campaign) == before
        command("campaign", *step, "--db", db)
        assert ledger(campaign) != before
    pass_time(db, 3600)
    kill_after("INSERT INTO incentiva_outcomes", "campaign", "status", "--db", db)
    assert not campaign.verify()
    # Killed once it is recorded, a payout is handed over by the next try, under the same number.
    kill_after("SET is_delivered", "campaign", "payout", "--db", db)
    assert "made before" in command("campaign", "payout", "--db", db) and campaign.status()["paid_out"] == 15
    assert sorted(path.name for path in Path().glob("payout*")) == ["payout-1.csv", "payout-2.csv"]


def test_many_writers_claim_expire_pay_out_and_erase(new_db):
    campaign = inc.Campaign.init(SETTINGS | COUPON | {"budget": 100, "expires_after": "1h"}, db := new_db())
    campaign.offer(names(20), "one")
    pass_time(db, 3600)
    campaign.offer(names(8, "q"), "two")
    lines = [line for each in all_at_once(claim_pay_and_erase, db, 4) for line in each]
    status = campaign.status()
    assert (status["paid"], status["claimed"]) == (60, 40) and not campaign.verify()
    assert len({person for _, person, _ in lines}) == len(lines) == status["paid_out"] / 5 == 12
