"""One contract for SQLite and, where INCENTIVA_TEST_POSTGRES names a server, for PostgreSQL."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from campaigning import (
    FIXTURES,
    SETTINGS,
    all_at_once,
    answers,
    everyone_accepts,
    kill_after,
    ledger,
    names,
    offer_twice,
    rebates,
    sql,
)

import incentiva as inc
from incentiva.io.tables import read_table, write_table


def test_money_is_exact_and_the_budget_holds_when_everyone_accepts(start):
    campaign, promised = start(budget="100.07", horizon=50, values={"off_peak": 30}), Decimal(0)
    for week in range(4):
        offered = campaign.offer(names(200), f"week-{week}")
        promised += rebates(offered)["payment"].sum()
        campaign.record(everyone_accepts(offered).head(150))
        status = campaign.status()
        assert status["paid"] + status["reserved"] == promised <= Decimal("100.07")
    assert promised > 99 and offered.unfunded > 150
    with pytest.raises(inc.IncentivaError, match="below"):
        campaign.set_budget(50)
    campaign.set_budget("5000")
    assert rebates(campaign.offer(names(200), "more"))["payment"].sum() > 100


def test_eight_processes_share_one_budget(new_db):
    db = new_db()
    campaign = inc.Campaign.init(SETTINGS | {"budget": 300, "horizon": 100, "values": {"off_peak": 30}}, db)
    shared, own = zip(*all_at_once(offer_twice, db, 8))
    status = campaign.status()
    assert len(set(shared)) == 1 and status["offers"] == 9 * 40
    assert 290 < shared[0] + sum(own) == status["reserved"] <= 300


def test_each_person_has_a_cap(start):
    campaign = start(person_cap=2.5, budget=None, values={"off_peak": 30})
    first = campaign.offer(names(50), "one")
    campaign.record(everyone_accepts(first).head(25))
    second = campaign.offer(names(50), "two")
    assert (rebates(first)["payment"] + rebates(second)["payment"]).max() == Decimal("2.5")
    campaign.close("one")
    campaign.offer(names(50), "three")
    assert campaign.record(everyone_accepts(first)).late == 25
    assert campaign.status()["claimed"] > 0 and not campaign.verify()
    campaign.raise_person_cap(6)
    assert campaign.status()["claimed"] == 0 and campaign.status()["paid"] == rebates(first)["payment"].sum()


def test_repeats_change_nothing(start):
    campaign = start()
    offered = campaign.offer(names(60), "week")
    campaign.record(answers(offered).head(40))
    campaign.close("week", "peak")
    before = ledger(campaign)
    again = campaign.offer(names(60)[::-1], " week")
    assert again.is_repeat and again.table.equals(offered.table)
    assert (
        campaign.record(answers(offered).head(40)).repeated == 40
        and campaign.close("week", "peak").silent == 0
    )
    with pytest.raises(inc.IncentivaError, match="another list"):
        campaign.offer(names(61), "week")
    assert ledger(campaign) == before


def test_init_never_overwrites_and_a_newer_format_is_refused(new_db):
    db = new_db()
    with pytest.raises(inc.IncentivaError, match="no campaign"):
        inc.Campaign(db)
    inc.Campaign.init(SETTINGS, db).offer(["a"], "one")
    with pytest.raises(inc.IncentivaError, match="already holds"):
        inc.Campaign.init(SETTINGS, db)
    assert inc.Campaign(db).status()["offers"] == 1
    sql(db, "UPDATE incentiva_campaign SET format_version = 3")
    with pytest.raises(inc.IncentivaError, match="version 3, from a newer"):
        inc.Campaign(db)


def test_a_correction_keeps_the_history_and_is_learned_as_if_it_had_been_right(start):
    corrected, right = start(), start()
    truth = answers(right.offer(names(100), "one"))
    right.record(truth)
    offered = corrected.offer(names(100), "one")
    corrected.record(everyone_accepts(offered))
    truth = answers(offered)
    first_refusal = truth["choice"].to_list().index("peak") + 1
    with pytest.raises(
        inc.IncentivaError, match=f"row {first_refusal}: offer .* already recorded as 'off_peak'"
    ):
        corrected.record(truth)
    changed = corrected.record(truth, correct=True, note="meter fault").corrected
    assert corrected.export()["outcomes"].filter(kind="corrected", note="meter fault").height == changed > 0
    assert corrected.export()["outcomes"].height == 100 + changed and corrected.status() == right.status()
    first, second = (each.offer(names(100), "two").table["payment"] for each in (corrected, right))
    assert first.equals(second)


def test_a_file_with_bad_rows_changes_nothing_and_lists_them(start):
    campaign = start(options=["peak", "off_peak", "solar"])
    menus = {"person": ["a", "a", "b", "b", "c"], "option": ["peak", "off_peak", "peak", "solar", "peak"]}
    a, b, c = campaign.offer(menus, "one").table["offer_id"].unique(maintain_order=True)
    foreign = start(options=["peak", "off_peak", "solar"]).offer(["z"], "one").table["offer_id"][0]
    before = ledger(campaign)
    rows = [
        (a, "peak"),
        (a, "off_peak"),
        (b, "off_peak"),
        (c, "paek"),
        (foreign, "peak"),
        (a.replace("1", "2"), "peak"),
    ]
    with pytest.raises(inc.IncentivaError, match="5 problems") as error:
        campaign.record([{"offer_id": offer, "choice": choice} for offer, choice in rows])
    for row, cause in enumerate(
        ["another outcome", "not on this menu", "did you mean", "not the id", "not the id"], 2
    ):
        assert cause in next(line for line in str(error.value).splitlines() if f"row {row}:" in line)
    for people, message in [({"person": ["x", "", "x"]}, "blank(.|\n)*twice"), ([], "no rows|empty")]:
        with pytest.raises(inc.IncentivaError, match=message):
            campaign.offer(people, "two")
    with pytest.raises(inc.IncentivaError, match="not on the menu"):
        campaign.close("one", "solar")
    assert ledger(campaign) == before


def test_a_killed_command_leaves_the_ledger_whole_and_can_be_run_again(new_db, command):
    broken, unbroken = new_db(), new_db()
    Path("c.toml").write_text(
        'options = ["peak", "off_peak"]\nhorizon = 900\nmax_payment = 3\nseed = 1\nvalues = [0, 3]'
    )
    write_table("people.csv", {"person": names(300)})

    def write_acceptances(db):
        offers = inc.Campaign(db).export()["offers"].filter(option="off_peak")
        offers.head(99).select("offer_id", choice="option").write_csv("outcomes.csv")

    for step, last_statement in [
        (["init", "c.toml"], "INSERT INTO incentiva_campaign"),
        (["offer", "people.csv", "--batch", "one"], "INSERT INTO incentiva_offers"),
        (["record", "outcomes.csv"], "INSERT INTO incentiva_outcomes"),
        (["close", "--batch", "one", "--choice", "peak"], "UPDATE incentiva_cohorts SET rank"),
    ]:
        if step[0] == "record":
            write_acceptances(broken)
        before = step[0] != "init" and ledger(inc.Campaign(broken))
        kill_after(last_statement, "campaign", *step, "--db", broken)
        assert not before or ledger(inc.Campaign(broken)) == before
        if step[0] == "close":  # It learns only after that is committed.
            kill_after("INSERT INTO incentiva_arrays", "campaign", *step, "--db", broken)
        for db in (unbroken, broken):
            if step[0] == "record":
                write_acceptances(db)
            command("campaign", *step, "--db", db)
    for db in (broken, unbroken):
        command("campaign", "offer", "people.csv", "--batch", "two", "--db", db)
    assert ledger(inc.Campaign(broken)) == ledger(inc.Campaign(unbroken))
    status = json.loads(command("campaign", "status", "--json", "--db", broken))
    assert (status["offers"], status["open"], status["learned"]) == (600, 300, 300)


def test_restarting_and_rebuilding_change_no_offer(new_db):
    def play(reopen):
        db, rng = new_db(), np.random.default_rng(0)
        campaign = inc.Campaign.init(SETTINGS | {"features": ["kwh"], "values": None, "horizon": 12_000}, db)
        for week, size in enumerate([3500, 3, 20, 3500, 100]):
            offered = campaign.offer({"person": names(size), "kwh": rng.random(size)}, str(week))
            outcomes = answers(offered).with_columns(reward=3.0 * (pl.col("choice") == "off_peak"))
            for piece in (outcomes.tail(-1), outcomes.head(1)):
                campaign = reopen(campaign, db)
                campaign.record(piece)
        return ledger(campaign)

    assert play(lambda campaign, db: campaign) == play(
        lambda campaign, db: campaign.rebuild() or inc.Campaign(db)
    )


@pytest.mark.parametrize("size", [1, 200])
def test_acceptances_that_arrive_alone_are_no_fair_sample(start, size):
    campaign = start()
    batches = [f"batch-{index}" for index in range(max(30 // size, 1))]
    for seed, batch in enumerate(batches):
        accepted = answers(campaign.offer(names(size), batch), seed).filter(choice="off_peak")
        if len(accepted):
            campaign.record(accepted)
    assert campaign.status()["learned"] == 0
    for batch in batches:
        campaign.close(batch)
    status = campaign.status()
    assert status["learned"] == status["open"] == status["reserved"] == 0 < status["unknown"]
    for batch in batches:
        campaign.close(batch, "peak")
    assert campaign.status()["learned"] == size * len(batches) and campaign.status()["unknown"] == 0


def test_unknown_outcomes_can_be_vouched_for_and_filled_in_late(start):
    campaign = start(budget=40, horizon=100)
    first = campaign.offer(names(100), "one")
    campaign.record(answers(first).head(40))
    assert campaign.close("one", missing_at_random=True).silent == 60 and campaign.status()["learned"] == 40
    campaign.set_budget(campaign.status()["paid"])
    assert campaign.record(everyone_accepts(first).tail(60)).new == 60 and campaign.status()["learned"] == 100
    assert campaign.status()["claimed"] == rebates(first)["payment"].tail(60).sum() > 0


@pytest.mark.parametrize("principal", ["ipa", "adaptive-ipa", "adaptive-contextual-ipa"])
def test_a_single_agent_principal_finds_the_price(tmp_path, principal):
    settings = SETTINGS | {
        "principal": {"type": principal, "noise": 0.1},
        "features": ["shift"],
        "horizon": 500,
    }
    campaign = inc.Campaign.init(settings | {"max_payment": 1}, tmp_path / "c.db")
    for day in range(40):
        menu = {"person": ["ada"] * 2, "option": ["peak", "off_peak"], "shift": [0, 1]}
        rows = campaign.offer(menu, str(day)).table
        payment = rows["payment"][1] - rows["payment"][0]
        campaign.record(
            [{"offer_id": rows["offer_id"][0], "choice": "off_peak" if payment > 0.415 else "peak"}]
        )
    assert 0.42 <= float(payment) <= 0.47


@pytest.mark.parametrize(("encoding", "separator"), [("utf-8-sig", ";"), ("utf-16", "\t"), ("cp1252", ";")])
def test_ordinary_files_work(command, encoding, separator):
    inc.Campaign.init(SETTINGS | {"features": ["kwh"], "values": None}, "campaign.db")

    def save(name, *rows):
        Path(name).write_text("\r\n".join(separator.join(row) for row in rows), encoding=encoding, newline="")

    save(
        "people.csv",
        ["Week 1"],
        [],
        [" Person ", "Notes", "KWH"],
        ["00123", "", "12,5"],
        [],
        ["=Zoë", "new", "7"],
    )
    assert "Notes" in command("campaign", "offer", "people.csv", "--batch", "=one", "--out", "offers.xlsx")
    offers = read_table("offers.xlsx")
    assert offers.text("person").to_list() == ["00123", "00123", "=Zoë", "=Zoë"]
    first, _, second, _ = offers.text("offer_id")
    save(
        "outcomes.csv",
        ["Offer ID", "Choice", "Reward"],
        [first.upper(), " Off Peak", "2,5"],
        [second, "", ""],
    )
    assert "1 new outcomes; 1 rows without a choice" in command("campaign", "record", "outcomes.csv")
    command("campaign", "export", "--out", "all.csv")
    text = Path("all.csv").read_text("utf-8-sig")
    assert "'=Zoë" in text and "'=one" in text and "recorded,off_peak,2.5" in text and "12.5" in text
    assert "is the database" in command(
        "campaign", "offer", "people.csv", "--batch", "b", "--out", "campaign.db", fails=True
    )
    assert "is the input" in command(
        "campaign", "offer", "people.csv", "--batch", "b", "--out", "people.csv", fails=True
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budgte": 5}, "did you mean 'budget'"),
        ({"budget": -1}, "budget must be"),
        ({"options": ["a", "A "]}, "same name"),
        ({"values": {"offpeak": 3}}, "did you mean 'off_peak'"),
        ({"step": 5}, "step"),
        ({"max_payment": None}, "needs `max_payment`"),
        ({"amounts": [0]}, "amounts above 0"),
        ({"amounts": [1, 5]}, "but one is 5"),
        ({"amounts": [1, 2.5], "step": 1}, "but one is 2.5"),
        (
            {"amounts": [1, 2], "principal": {"type": "fixed-offer", "payments": [0, 1.5]}},
            "among the amounts",
        ),
        ({"principal": {"amounts": [1, 2]}}, "the campaign's to say"),
        ({"dates": "dayfirst"}, "day-first"),
        ({"principal": {"type": "ipa", "bandit": "ubc"}}, "did you mean 'ucb'"),
        ({"principal": {"bandit": "nonsense"}}, "unknown key 'bandit'"),
        ({"principal": {"type": "population", "alpha": -7}}, "unknown key 'alpha'"),
        ({"principal": {"noise": -1}}, "noise must be at least 0"),
        ({"principal": {"type": "ipa", "alpha": 1}}, "unknown key 'alpha'"),
        ({"principal": {"type": "ipa", "horizon": 9}}, "the campaign's to say"),
        ({"principal": {"type": "fixed-offer", "payments": [0, 0.125]}}, "multiples of step"),
        ({"principal": {"type": "fixed-offer", "payments": [1, 1]}, "payable": ["peak"]}, "not `payable`"),
        ({"principal": "ipa", "payable": ["peak"]}, "cannot be kept"),
        ({"principal": "fixed-offer"}, "needs `payments`"),
        ({"principal": "contextual-ipa"}, "needs `features`"),
        ({"principal": {"type": "oracle", "agent_rewards": [1, 2, 3]}}, "must have 2 numbers"),
        ({"principal": {"type": "ipa", "bandit": dict}}, "file.py:Class"),
        ({"person_ids": "lose"}, "did you mean 'loose'"),
        ({"start": FIXTURES / "fit-1.npz"}, "features"),
    ],
)
def test_bad_settings_make_no_database(tmp_path, change, message):
    with pytest.raises(inc.IncentivaError, match=message):
        inc.Campaign.init(SETTINGS | change, tmp_path / "c.db")
    assert not list(tmp_path.iterdir())


def test_learned_values_with_acceptances_alone_and_the_wanted_option_first(start):
    campaign = start(values=None, budget=None, options=["off_peak", "peak"], control_share=0.2, horizon=4000)
    for week in range(6):
        offered = campaign.offer(names(500), str(week))
        campaign.record(answers(offered, week).filter(choice="off_peak").with_columns(reward=3))
        assert campaign.close(str(week), "peak").assumed_zero == (week == 0)
    summary = campaign.summary()
    assert summary["actions"] == ["off_peak"] and summary["lift"]["low"] > 0.05
    assert 0.4 < rebates(offered)["payment"].cast(float).median() < 1.2


def test_a_wrong_close_is_refused_or_corrected_and_vouching_covers_one_batch(start):
    campaign = start()
    campaign.offer(names(40), "one")
    campaign.close("one", "off_peak")
    with pytest.raises(inc.IncentivaError, match="--correct"):
        campaign.close("one", "peak")
    assert campaign.close("one", "peak", correct=True).silent == 40 and campaign.status()["paid"] == 0
    for batch in "abc":
        campaign.record(everyone_accepts(campaign.offer(names(10), batch)).head(5))
        campaign.close(batch, missing_at_random=batch == "a")
    assert campaign.status()["learned"] == 40


def test_a_tiny_budget_is_spread_and_its_zeros_are_reported(start):
    campaign = start(budget=30, horizon=5000)
    for week in range(5):
        offered = campaign.offer(names(1000), str(week))
        campaign.record(answers(offered, week))
    assert (
        campaign.status()["paid"] > 20 and offered.unfunded == (rebates(offered)["payment"] == 0).sum() < 1000
    )
