"""Outcomes that come late or never, and budgets where few redeem."""

import numpy as np
import polars as pl
import pytest
from campaigning import COUPON, SETTINGS, coupons, ledger, names, pass_time, sql
from scipy.special import expit
from scipy.stats import binom

import incentiva as inc
from incentiva.choice.data import Choices, People
from incentiva.choice.lateness import reweighted

LEARNING = SETTINGS | COUPON | {"principal": "population", "budget": None, "horizon": 8000}


def take_up(payments):
    """With a value of 30, the best payment is 9.9."""
    return expit(-2.5 + 2.4 * np.tanh(payments / 8))


def earned(payments):
    return np.mean(take_up(payments) * (30 - payments))


BEST, UNPAID = max(map(earned, np.linspace(0, 20, 201))), earned(0.0)


@pytest.mark.parametrize("arrived", [0.2, 0.6, 1.0])
def test_reweighted_reports_are_unbiased(arrived):
    rng, chances = np.random.default_rng(0), np.tile([0.1, 0.7], 50_000)
    reported = rng.random(len(chances)) < chances * arrived
    rows = Choices.of(People.of(len(chances), 2), np.ones((len(chances), 2)), 1 * reported)
    rows.counts[~reported] = 0
    # The expectation is right only on average, so the difference must come from the reports.
    counts = reweighted(rows, np.tile([0.6, 0.4], (len(chances), 1)), 0)[0].counts
    assert [counts[k::2, 1].sum() / counts[k::2].sum() for k in (0, 1)] == pytest.approx(
        [0.1, 0.7], abs=0.015
    )


@pytest.mark.parametrize("size", [1, 1000])
def test_a_principal_learns_from_acceptances_alone_and_claims_nothing_from_them(size):
    principal = inc.PopulationPrincipal(2, 4000, 20, values=[0, 30], seed=0)
    rng, offered = np.random.default_rng(0), []
    for _ in range(max(1500 // size, 5)):
        batch = principal.offer_batch(size)
        offered.extend(batch.payments[:, 1])
        rows = np.flatnonzero(rng.random(size) < 0.7 * take_up(batch.payments[:, 1]))
        principal.observe_batch(batch, np.ones(len(rows)), rows=rows)
    assert earned(np.array(offered[-300:])) - UNPAID > 0.9 * (BEST - UNPAID)
    estimates = principal.estimates()
    assert not estimates.enough_data and "left out until" in estimates.notes[-1]


def test_a_batch_in_pieces_teaches_what_it_would_whole():
    offers = []
    for pieces in (1, 3):
        principal = inc.PopulationPrincipal(2, 4000, 20, values=[0, 30], seed=0)
        batch = principal.offer_batch(900)
        bought = np.random.default_rng(0).random(900) < take_up(batch.payments[:, 1])
        for rows in np.array_split(np.argsort(~bought), pieces):
            principal.observe_batch(batch, bought[rows], rows=rows)
        offers.append(principal.offer_batch(100).payments)
    assert np.array_equal(*offers)


def test_a_campaign_learns_from_open_batches_and_rebuilding_changes_no_offer(new_db):
    def play(step):
        campaign, rng = inc.Campaign.init(LEARNING, new_db()), np.random.default_rng(0)
        for week, size in enumerate([1000, 1000, 1000, 2, 1, 300]):
            step(campaign)
            payments = coupons(campaign.offer(names(size), str(week)))
            if buyers := np.array(names(size))[rng.random(size) < 0.5 * take_up(payments)].tolist():
                campaign.record(buyers, batch=str(week), choice="buy")
        assert earned(payments) - UNPAID > 0.9 * (BEST - UNPAID) and campaign.status()["learned"] == 0
        return ledger(campaign)

    assert play(lambda campaign: None) == play(inc.Campaign.rebuild)


def test_an_acceptance_after_a_close_is_recorded_and_claims_wait_for_money(start):
    campaign = start(**COUPON, budget=200)
    campaign.offer(names(40), "one")
    campaign.close("one", "no")
    campaign.offer(names(37, "q"), "two")
    assert campaign.record(names(10), batch="one", choice="buy").late == 10

    def money():
        assert not campaign.verify()
        return [campaign.status()[key] for key in ("paid", "claimed", "reserved")]

    assert money() == [15, 35, 185] and campaign.export()["offers"]["claimed"].sum() == 35
    assert coupons(campaign.offer(["r"], "three")).sum() == 0
    campaign.record(["p9"], batch="one", choice="no", correct=True)
    campaign.set_budget(212)
    assert money() == [25, 20, 185]
    campaign.close("two", "no")
    assert money() == [45, 0, 0]


def test_offers_expire_by_themselves_and_teach(new_db):
    campaign = inc.Campaign.init(
        SETTINGS | COUPON | {"expires_after": "30m", "default_choice": "no"}, db := new_db()
    )
    for person in names(4):
        offered = campaign.offer([person], person)
    campaign.offer(names(40), "list")
    campaign.record(["p1"], batch="p1", choice="buy")
    assert offered.table["expires_at"][0] > campaign.export()["batches"]["time"][3]
    pass_time(db, 1700)
    campaign.offer(["late"], "late")
    assert campaign.status()["open"] == 44
    pass_time(db, 101)
    status = campaign.status()
    assert [status[key] for key in ("open", "reserved", "paid", "learned")] == [1, 5, 5, 44]
    assert campaign.record(["p2"], batch="p2", choice="buy").late == 1 and campaign.status()["paid"] == 10
    assert (
        set(campaign.export()["outcomes"]["kind"]) == {"recorded", "expired", "late"}
        and not campaign.verify()
    )


def test_without_a_default_choice_expiry_only_frees_the_money(new_db):
    campaign = inc.Campaign.init(SETTINGS | COUPON | {"expires_after": "1d", "budget": 200}, db := new_db())
    campaign.offer(names(40), "one")
    pass_time(db, 86_400)
    assert coupons(campaign.offer(names(40), "two")).sum() == 200
    assert [campaign.status()[key] for key in ("unknown", "learned")] == [40, 0]


def test_reservations_that_hold_offers_back_are_explained_with_figures(command):
    campaign = inc.Campaign.init(SETTINGS | COUPON | {"budget": 3000, "currency": "€"})
    pl.DataFrame({"person": names(5000)}).write_csv("people.csv")
    said = command("campaign", "offer", "people.csv", "--batch", "one")
    assert "4,400 people" in said and "€3,000.00 is not spent" in said and "campaign risk" in said
    campaign.record(names(18), batch="one", choice="buy")
    campaign.close("one", "no")
    command("campaign", "risk", 0.001)
    assert campaign.offer("people.csv", "two").table["payment"].sum() > 10_000
    assert "cannot be made hard" in command("campaign", "risk", 0, fails=True)
    # Far more than any forecast allows for. Every coupon is honoured all the same.
    campaign.record("people.csv", batch="two", choice="buy")
    assert "overspent by €" in command("campaign", "verify") and campaign.status()["claimed"] == 0


@pytest.mark.parametrize("risk", [0.1, 0.001])
def test_a_forecast_keeps_its_risk_by_the_exact_binomial(tmp_path, risk):
    settings = SETTINGS | COUPON | {"budget": 12_000, "overspend_risk": risk}
    campaign = inc.Campaign.init(settings, db := tmp_path / "c.db")
    campaign.offer(names(2400), "one")
    campaign.record(names(72), batch="one", choice="buy")
    campaign.close("one", "no")
    count = sum(np.count_nonzero(coupons(campaign.offer(names(40_000), name))) for name in "ab")
    # The true rate is 3%, give or take what 72 redemptions leave open and a week's swing.
    rates = expit(np.log(72 / 2328) + np.hypot(0.3, 72**-0.5) * np.random.default_rng(0).normal(size=400_000))
    chance = binom.sf((12_000 - 360) // 5, count, rates).mean()
    assert risk / 100 < chance <= risk and sql(db, "SELECT reserved FROM incentiva_campaign") == [
        (count * 5 * 10**6,)
    ]


def test_a_principal_uses_its_budget_where_few_redeem():
    paid = []
    for risk in (0, 0.001):
        principal = inc.PopulationPrincipal(
            2, 80_000, 10, values=[0, 60], budget=15_000, overspend_risk=risk, seed=0
        )
        rng = np.random.default_rng(0)
        for _ in range(8):
            batch = principal.offer_batch(10_000)
            principal.observe_batch(batch, rng.random(10_000) < 0.01 + 0.002 * batch.payments[:, 1])
        paid.append(principal.paid)
    assert paid[0] < 3_000 and 11_000 < paid[1] <= 15_000
