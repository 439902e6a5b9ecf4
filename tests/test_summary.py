"""A campaign's summary and report, against a simulated truth."""

import json
import re

import numpy as np
import polars as pl
import pytest
from campaigning import COUPON, coupons, names, sql
from hypothesis import given
from hypothesis import strategies as st

import incentiva as inc
from incentiva.campaigns import offering
from incentiva.evaluation.experiment import over_lasting_controls
from incentiva.evaluation.sequences import reach_in_errors
from incentiva.reports.charts import Axis

TERMS = COUPON | {"horizon": 12_000, "control_share": 0.25, "seed": 3}


@pytest.fixture
def shop(tmp_path):
    return lambda **changes: inc.Campaign.init(TERMS | changes, tmp_path / "shop.db")


def play(campaign, weeks, size=1500, *, forward=False, anew=False, season=0.0, first=0):
    """30% buy anyway, and each unit of money adds 4 points. Returns the true extra actions, spend and paid anyway."""
    rng, stocked, truth = np.random.default_rng(first), np.zeros(size, int), np.zeros(3)
    for week in range(first, first + weeks):
        offered = campaign.offer(names(size, f"{week}-" if anew else "p"), str(week))
        payments, luck = coupons(offered), rng.random(size)
        natural, buys = (luck < 0.3 + season * week + lift for lift in (0, 0.04 * payments))
        if forward:
            skips = natural & (stocked > 0)
            stocked += 1 * (buys & ~natural) - skips
            buys &= ~skips
        ids = offered.table.filter(option="buy")["offer_id"]
        campaign.record(pl.DataFrame({"offer_id": ids, "choice": np.where(buys, "buy", "no")}))
        truth += buys.sum() - natural.sum(), payments @ buys, payments @ natural
    return truth


def holds(told, truth):
    return told["low"] <= truth <= told["high"]


def as_format_1(monkeypatch):
    rng = np.random.default_rng(99)
    monkeypatch.setattr(offering, "are_controls", lambda names, _: rng.random(len(names)) < 0.25)


def test_controls_stay_controls_however_their_ids_are_spelt(start):
    campaign = start(**TERMS, budget=None)
    first, second = (coupons(campaign.offer(ids, ids[0])) for ids in (names(2000), names(2000, "P")[::-1]))
    assert (first == second[::-1]).all() and np.mean(first == 0) == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("control_share", [0.25, 0])
def test_purchases_that_are_only_brought_forward(shop, control_share):
    campaign = shop(control_share=control_share, **({} if control_share else {"principal": "population"}))
    extra, spend, _ = play(campaign, 8, forward=True)
    summary = campaign.summary()
    assert summary["spend"] == pytest.approx(spend) and holds(summary["extra_actions"], extra)
    assert holds(summary["extra_profit"], 30 * extra - spend)
    assert holds(summary["cost_per_extra_action"], spend / extra)
    assert set(summary["basis"].values()) == {"measured" if control_share else "modelled"}


@pytest.mark.parametrize("control_share", [0.25, 0])
def test_paid_anyway_under_a_rising_season(shop, control_share):
    campaign = shop(control_share=control_share, principal="population", amounts=[5, 10])
    extra, _, anyway = play(campaign, 5, anew=True, season=0.06)
    summary = campaign.summary()
    assert holds(summary["paid_anyway"], anyway) and holds(summary["extra_actions"], extra)
    assert summary["paid_anyway"]["estimate"] == pytest.approx(anyway, rel=0.15)


def test_figures_by_hand_with_personal_values_and_contact_costs(start):
    campaign = start(**TERMS | {"values": {"buy": "margin"}, "contact_cost": 0.5, "budget": None})
    people = pl.DataFrame({"person": names(200), "margin": np.arange(200.0)})
    is_offered = coupons(campaign.offer(people, "one")) > 0
    buys = is_offered | (np.arange(200) % 4 == 0)
    campaign.record(people.filter(buys), batch="one", choice="buy")
    assert campaign.summary()["extra_profit"] is None and "close" in campaign.summary()["next_step"]
    campaign.close("one", "no")
    summary, count, worth = campaign.summary(), is_offered.sum(), buys * np.arange(200.0)
    profit = worth[is_offered].sum() - count * (worth[~is_offered].mean() + 5.5)
    assert summary["extra_profit"]["estimate"] == pytest.approx(profit)
    assert summary["return_on_spend"]["estimate"] == pytest.approx(profit / (5.5 * count))
    assert summary["lift"]["estimate"] == pytest.approx(1 - buys[~is_offered].mean())
    assert summary["paid_anyway"]["estimate"] == pytest.approx(5 * count * buys[~is_offered].mean())
    assert "made money" in summary["answer"] and summary["controls"] == 200 - count


@pytest.mark.parametrize("forward", [False, True])
def test_a_ledger_whose_controls_were_drawn_for_each_offer(shop, tmp_path, monkeypatch, forward):
    campaign = shop()
    with monkeypatch.context() as patch:
        as_format_1(patch)
        extra = play(campaign, 6, forward=forward)[0]
    sql(str(tmp_path / "shop.db"), "UPDATE incentiva_batches SET controls_last = false")
    summary = campaign.summary()
    if forward:
        assert summary["extra_actions"] is None and "brought forward" in summary["notes"][0]
    else:
        assert summary["lift"]["estimate"] == pytest.approx(0.2, abs=0.025)
        assert holds(summary["extra_actions"], extra)
    later = play(campaign, 1, anew=True, first=6)[0]
    assert holds(campaign.summary()["extra_actions"], later + extra * (not forward))
    assert campaign.summary()["offers"] == (1500 if forward else 10_500)


def test_useless_coupons_rarely_seem_to_work_however_often_one_looks():
    rng, fooled, fooled_by_one_look = np.random.default_rng(0), 0, 0
    for _ in range(60):
        who, is_control, habit = rng.integers(1500, size=3000), rng.random(1500) < 0.2, rng.beta(1, 2, 1500)
        acted, claims = 1.0 * (rng.random(3000) < habit[who]), np.zeros(2, bool)
        for seen in range(60, 3001, 60):
            if found := over_lasting_controls(acted[None, :seen], who[:seen], is_control[who[:seen]]):
                lows = [found.interval(errors).low[0] for errors in (reach_in_errors(seen, 3000, 0.2), 1.645)]
                claims |= np.array(lows) > 0
        fooled, fooled_by_one_look = fooled + claims[0], fooled_by_one_look + claims[1]
    assert fooled <= 3 < 9 <= fooled_by_one_look


def test_the_variance_is_the_persons_and_not_the_offers():
    rng = np.random.default_rng(0)
    acted, is_control = 1.0 * (rng.random(200) < 0.4), np.arange(200) < 60
    once, tenfold = (
        over_lasting_controls(np.tile(acted, n)[None], np.tile(np.arange(200), n), np.tile(is_control, n))
        for n in (1, 10)
    )
    welch = acted[:60].var(ddof=1) / 60 + acted[60:].var(ddof=1) / 140
    assert once.variances == pytest.approx(140**2 * welch) == tenfold.variances / 100


def test_the_report_starts_with_the_answer_and_names_one_best_offer(shop, tmp_path, command):
    terms = {
        "principal": "population",
        "step": 5,
        "title": "<script>x</script>",
        "budget": 50_000,
        "currency": "€",
    }
    campaign, page = shop(**terms), tmp_path / "r.html"
    campaign.report(page)
    assert "Make the first offers" in page.read_text("utf-8") and "<script>" not in page.read_text("utf-8")
    play(campaign, 3, anew=True)
    campaign.report(page)
    text, summary = page.read_text("utf-8"), campaign.summary()
    assert "Cannot tell" not in text and "http" not in text
    assert text.index(summary["answer"]) < text.index("<h2>") and "made money" in summary["answer"]
    assert re.findall(r"est offer on buy(?: is <b>|: )€([\d.]+)", text) in (["10"] * 2, ["15"] * 2)
    assert json.loads(command("campaign", "summary", "--db", "shop.db", "--json")) == summary
    assert "measured against controls" in command("campaign", "summary", "--db", "shop.db")


def test_a_losing_campaign_is_told_to_pause(shop):
    play(campaign := shop(values={"buy": 6}), 1, anew=True)
    assert "lost money" in campaign.summary()["answer"] and campaign.summary()["next_step"].startswith(
        "Pause"
    )


@given(st.lists(st.floats(-1e12, 1e12).map(lambda each: round(each, 6)), min_size=1, max_size=4))
def test_an_axis_holds_its_figures_in_order_with_few_ticks(figures):
    axis = Axis("", figures, shown=repr)
    ends = [float(re.sub(r"np.float64|[()]", "", axis.ticks[end][1])) for end in (0, -1)]
    slack = 1e-8 * (ends[1] - ends[0])
    assert (
        ends[0] - slack <= min(0, *figures) and max(0, *figures) <= ends[1] + slack and len(axis.ticks) <= 7
    )


def test_the_next_step_says_why_nothing_counts_yet(shop):
    play(campaign := shop(), 1, size=10)
    assert campaign.summary()["next_step"].startswith("Make more offers")
    campaign.offer(names(5, "q"), "open")
    assert campaign.summary()["next_step"].startswith("Record the outcomes")
    campaign.close("open")
    assert "unknown" in campaign.summary()["next_step"]


def test_erased_people_are_said_to_count_once_for_each_offer(shop):
    play(campaign := shop(), 2, size=200)
    campaign.erase(names(10))
    for notes in (campaign.summary()["notes"], campaign.audit("batch").notes):
        assert notes[0].startswith("20 offers were to people who are now erased")


def test_no_range_is_given_while_nobody_has_acted(shop):
    (campaign := shop()).offer(names(300), "one")
    campaign.close("one", choice="no")
    summary = campaign.summary()
    assert summary["extra_actions"] is None and summary["next_step"].startswith("Nobody has acted")


def test_the_report_audits_by_the_feature_that_matters_and_pays_only_on_actions(shop, tmp_path, command):
    campaign, rng = (
        shop(principal="population", features=["kind", "age"], horizon=4000),
        np.random.default_rng(0),
    )
    kinds = rng.choice(["keen", "<averse>"], 4000)
    offered = campaign.offer({"person": names(4000), "kind": kinds, "age": rng.integers(18, 80, 4000)}, "one")
    paid = coupons(offered)
    buys = rng.random(4000) < 0.3 + np.where(kinds == "keen", 0.035 * paid, -0.25 * (paid > 0))
    campaign.record({"offer_id": offered.by_person["offer_id"], "choice": np.where(buys, "buy", "no")})
    campaign.report(page := tmp_path / "r.html")
    text = page.read_text("utf-8")
    assert re.findall(r"Who got the money, by (\w+)", text) == ["kind"] and "<averse>" not in text
    assert f"<td>{paid[kinds == 'keen'] @ buys[kinds == 'keen']:,.2f}</td>" in text and " on no" not in text
    command("campaign", "report", "--db", "shop.db", "--by", "age", "--by", "batch")
    text = (tmp_path / "report.html").read_text("utf-8")
    assert re.findall(r"Who got the money, by (\w+)", text) == ["age", "batch"]


def test_an_export_goes_through_evaluate_and_fit_and_back(shop):
    campaign, rng = shop(principal="population", features=["kind"], amounts=[5, 10]), np.random.default_rng(0)
    is_keen = np.arange(1500) % 2 == 0
    for week in "ab":
        offered = campaign.offer({"person": names(1500), "kind": np.where(is_keen, "keen", "cold")}, week)
        buys = rng.random(1500) < np.where(is_keen, 0.1 + 0.08 * coupons(offered), 0.6)
        campaign.record({"offer_id": offered.by_person["offer_id"], "choice": np.where(buys, "buy", "no")})
    export, named = campaign.export()["offers"], {"features": ["feature kind"]}
    outside = inc.evaluate(export, {"buy": 5}, values={"buy": 30}, **named)
    assert outside.estimate == pytest.approx(campaign.evaluate({"buy": 5}).estimate)
    assert "more than once" in outside.notes[0]
    with pytest.raises(inc.IncentivaError, match="say what the options are worth"):
        inc.evaluate(export, {"buy": 5})
    with pytest.raises(inc.IncentivaError, match=r"The payments on buy were 0, 5, 10$"):
        campaign.evaluate({"buy": 7})
    best = campaign.evaluate({"buy": "IF(kind = 'keen', 10, 0)"})
    assert campaign.evaluate(inc.fit(export, **named)).estimate == pytest.approx(best.estimate)
