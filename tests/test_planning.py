import itertools
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.special import expit

import incentiva as inc
from incentiva.evaluation.budgets import expected
from incentiva.evaluation.experiment import over_lasting_controls
from incentiva.evaluation.sequences import reach_in_errors

STATED = {"take_up": {0: 0.10, 5: 0.14}, "values": 30, "people": 20_000}


def chance(is_keen, payment):
    return expit(-1.5 + 0.2 * is_keen * payment)


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    is_keen, payments = rng.random(6_000) < 0.5, rng.choice([0, 5, 10], 6_000)
    choices = np.where(rng.random(6_000) < chance(is_keen, payments), "buy", "no")
    table = {"segment": np.where(is_keen, "keen", "cool"), "payment": payments, "choice": choices}
    return inc.fit(table, options=["no", "buy"], features=["segment"])


def test_stated_take_up_gives_the_figures_of_a_pencil():
    plan = inc.plan(**STATED, offers_each=2, control_share=0.1, contact_cost=0.05)
    offers, chosen = 36_000, plan.chosen
    assert chosen.spend.estimate == pytest.approx(offers * (0.14 * 5 + 0.05))
    assert chosen.extra_profit.estimate == pytest.approx(offers * (0.14 * 25 - 3 - 0.05))
    assert chosen.extra_actions.estimate == pytest.approx(offers * 0.04)
    assert chosen.profit_given_up == pytest.approx(4_000 * 0.45)
    assert chosen.extra_profit.low is None
    assert "above 12.2%" in str(plan)


@settings(max_examples=25)
@given(st.lists(st.floats(0.01, 0.9), min_size=5, max_size=5), st.floats(0.05, 8))
def test_a_budget_is_spent_as_a_linear_programme_would(shares, each):
    amounts, shares = np.array([0, 2, 5, 10, 20]), np.sort(shares)
    profits, costs = shares * (30 - amounts) - shares[0] * 30, shares * amounts
    best = -linprog(-profits, [costs], [each], [np.ones(5)], [1]).fun
    plan = inc.plan(
        take_up=dict(zip(amounts, shares)), values=30, people=1_000, budget=1_000 * each, control_share=0
    )
    assert plan.chosen.extra_profit.estimate == pytest.approx(1_000 * best, abs=1e-3)
    assert plan.chosen.spend.estimate <= 1_000 * each * (1 + 1e-9)


def test_a_losing_coupon_gets_no_budget():
    plan = inc.plan(**STATED | {"take_up": {0: 0.10, 5: 0.11}})
    assert (plan.most_worth_spending, plan.by_budget, plan.chosen.people_needed) == (0, [], None)
    assert "best budget is 0" in plan.answer[0]


def test_the_people_needed_show_the_effect_as_often_as_promised():
    terms = {
        "take_up": {0: 0.2, 1: 0.3},
        "values": 30,
        "offers_each": 3,
        "control_share": 0.2,
        "correlation": 0.5,
    }
    people, rng, shown = inc.plan(people=100, **terms).chosen.people_needed, np.random.default_rng(0), []
    who, reach = np.tile(np.arange(people), 3), reach_in_errors(3 * people, 3 * people, 0.2)
    for _ in range(500):
        is_control = rng.random(people) < 0.2
        means = np.where(is_control, 0.2, 0.3)
        acts = rng.random((1, 3 * people)) < rng.beta(means, 1 - means)[who]
        shown.append(over_lasting_controls(1.0 * acts, who, is_control[who]).interval(reach).low[0] > 0)
    assert np.mean(shown) == pytest.approx(0.8, abs=0.05)
    plan = inc.plan(people=people, **terms)
    assert plan.least_lift == pytest.approx(0.1, rel=0.01)


def test_a_fit_gives_the_true_worth_of_personal_and_flat_offers(fit):
    listed = {"segment": ["keen"] * 300 + ["cool"] * 700}
    plan, keen = inc.plan(fit, listed, values=30, control_share=0), chance(1, 10) * 20 - chance(0, 0) * 30
    assert plan.chosen.extra_profit.low < 300 * keen < plan.chosen.extra_profit.high < 400 * keen
    assert plan.chosen.offered_share == pytest.approx(0.3)
    flat = 300 * keen - 700 * 10 * chance(0, 0)
    assert plan.flat_offer in ({"buy": 5}, {"buy": 10})
    assert plan.personal_gain.estimate == pytest.approx(300 * keen - flat, rel=0.5)


def test_a_plan_keeps_to_the_payments_that_were_tried(fit):
    plan = inc.plan(fit, values=300, amounts=[5, 10, 50])
    assert plan.flat_offer == {"buy": 10}
    assert "no payment above 10: 50" in str(plan)
    with pytest.raises(inc.IncentivaError, match="every amount is above"):
        inc.plan(fit, values=30, amounts=[50])
    with pytest.raises(inc.IncentivaError, match="no payment on no"):
        inc.plan(fit, values=30, payable=["no"])


def test_the_best_flat_offer_on_several_options_is_that_of_a_full_search():
    rng, amounts, values = np.random.default_rng(1), [0, 2, 4, 8], np.array([0, 12, 20])
    payments = rng.choice(amounts, (2_000, 3)) * [0, 1, 1]
    choices = (np.array([1, 0, -2]) + 0.4 * payments + rng.gumbel(size=(2_000, 3))).argmax(axis=1)
    table = {
        "choice": np.array(list("abc"))[choices],
        "b_payment": payments[:, 1],
        "c_payment": payments[:, 2],
    }
    fit = inc.fit(table, options=list("abc"), model="logit")
    belief, people = fit.belief(values, amounts), fit.prepared(fit.sample(10))
    offers = np.array(list(itertools.product([0], amounts, amounts)), float)
    earned = [belief.take_up(people, np.tile(offer, (10, 1)))[0, 0] @ (values - offer) for offer in offers]
    found = expected(belief, people, values > 0)
    assert found.flat_offer.tolist() == offers[np.argmax(earned)].tolist()
    assert found.flat.profit.estimate == pytest.approx(max(earned) - earned[0], rel=0.02)
    assert found.personal_gain == (0, 0, 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"take_up": {5: 0.14}}, "with no offer"),
        ({"take_up": {0: 10, 5: 14}}, "14% is 0.14"),
        ({"take_up": None}, "either a fit or take_up"),
        ({"people": None}, "people must be"),
        ({"values": -1}, "value of an action"),
        ({"amounts": [7]}, "need a fit"),
        ({"control_share": 10}, "control_share"),
        ({"budgets": [100, -1]}, "a budget"),
    ],
)
def test_faulty_assumptions_are_refused(changes, message):
    with pytest.raises(inc.IncentivaError, match=message):
        inc.plan(**STATED | changes)


def test_the_command_gives_text_json_and_a_table(command, fit):
    stated = "plan", "--take-up", "0=10%,5=0.14", "--value", 30, "--people", 20_000, "--budget", 7_000
    assert "Expect 5,000 of extra profit and 400 extra actions" in command(*stated)
    assert json.loads(command(*stated, "--json", "--out", "plan.csv"))["chosen"]["spend"][
        "estimate"
    ] == pytest.approx(7_000)
    assert pl.read_csv("plan.csv").filter(varies="budget", budget=7_000)[
        "extra_profit"
    ].item() == pytest.approx(5_000)
    fit.save("fit.npz")
    assert "The amounts are 5, 10." in command("plan", "fit.npz", "--value", "buy=30")
    assert "AMOUNT=SHARE" in command("plan", "--take-up", "10%", "--value", 30, fails=True)


def test_doubts_about_the_fit_come_before_the_answer():
    rng = np.random.default_rng(0)
    choices = rng.choice(["no", "buy"], 400)
    table = {"choice": choices, "receipt": 1 * (choices == "buy"), "payment": rng.choice([0, 5], 400)}
    plan = inc.plan(inc.fit(table, options=["no", "buy"], features=["receipt"]), values=30)
    assert plan.answer[0].startswith("Warning: The choices are perfectly predicted by receipt")
