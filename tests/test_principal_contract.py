"""What every principal in the catalogue promises: through the protocol, and in a campaign."""

import inspect
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import incentiva as inc
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.choice.data import People
from incentiva.principals.catalogue import PRINCIPALS, SETTINGS, make_principal
from incentiva.principals.protocol import Outcomes, Standing, room_for_each
from incentiva.studies.declarations import GAMES

OPTIONS, VALUES, SIZE = ["a", "b", "c"], np.array([0.0, 2.0, 0.5]), 30
TASTES = np.array([0.5, 0.1, 0.3])
NEEDED = {
    "epsilon-greedy": {"m": 30},
    "fixed-offer": {"payments": [0, 0.5, 0]},
    "oracle": {"agent_rewards": TASTES.tolist()},
    "contextual-oracle": {"agent_rewards": TASTES.tolist()},
}
# Each option's features say which it is, so fixed arms, menus and populations all meet the same agent.
PEOPLE = People(np.tile(np.eye(3), (SIZE, 1, 1)), np.ones((SIZE, 3), bool))
LISTED = {"person": np.arange(SIZE).repeat(3), "option": OPTIONS * SIZE}
LISTED |= dict(zip("xyz", PEOPLE.features.reshape(-1, 3).T))
every_principal = pytest.mark.parametrize("name", PRINCIPALS)


def new(name, weeks=20):
    facts = {"arms": 3, "dim": 3, "horizon": weeks * SIZE, "max_payment": 1.0, "values": VALUES, "seed": 1}
    return make_principal({"type": name} | NEEDED.get(name, {}), **facts)


def play(principal, weeks, first=0):
    plans = []
    for week in range(first, first + weeks):
        plans.append(plan := principal.plan(PEOPLE, Standing(week * SIZE)))
        choices = (TASTES + plan.payments).argmax(axis=1)
        rounds, batches = week * SIZE + np.arange(SIZE), np.full(SIZE, week * SIZE)
        principal.learn(
            Outcomes(PEOPLE, plan.payments, choices, VALUES[choices], rounds, batches, plan.intents)
        )
    return plans


def restored(name, principal):
    np.savez(stored := io.BytesIO(), allow_pickle=False, **principal.state())
    twin = new(name)
    twin.restore(dict(np.load(io.BytesIO(stored.getvalue()))))
    return twin


@every_principal
def test_plans_are_valid_and_repeat_under_one_seed(name):
    for plan, again in zip(play(new(name), 6), play(new(name), 6)):
        assert plan.payments.shape == (SIZE, 3) and np.all((plan.payments >= 0) & np.isfinite(plan.payments))
        assert np.array_equal(plan.payments, again.payments)
        assert plan.probabilities is None or np.all((plan.probabilities > 0) & (plan.probabilities <= 1))


@every_principal
def test_a_restored_or_pickled_principal_carries_on(name):
    principal = new(name)
    play(principal, 5)
    twins = [restored(name, principal), pickle.loads(pickle.dumps(principal))]
    ahead = [[plan.payments for plan in play(each, 3, first=5)] for each in (principal, *twins)]
    assert np.array_equal(ahead[0], ahead[1]) and np.array_equal(ahead[0], ahead[2])


# The search of Algorithm 2 as printed need not end.
@pytest.mark.parametrize("name", sorted(PRINCIPALS.keys() - {"no-offer", "printed-contextual-ipa"}))
def test_every_principal_that_pays_gets_the_best_option_taken(name):
    # Contextual IPA asks one question a batch, and has some forty to ask.
    weeks = 100 if name == "contextual-ipa" else 20
    late = play(new(name, weeks), weeks)[-1].payments
    assert np.mean((TASTES + late).argmax(axis=1) == 1) > 0.7
    assert late.max() <= 1, "the search has ended"


@pytest.mark.parametrize("kind", [*SETTINGS, *GAMES.values()], ids=lambda kind: kind.__name__)
def test_declared_settings_are_those_of_the_class(kind):
    made, declared = (kind, SETTINGS[kind]) if kind in SETTINGS else (kind.makes, kind)
    arguments = dict(list(inspect.signature(made.__init__).parameters.items())[1:])
    assert {key: field.is_required() for key, field in declared.model_fields.items()} == {
        key: argument.default is argument.empty for key, argument in arguments.items()
    }


def run_campaign(db, principal, between=lambda campaign: None, **changes):
    settings = {"options": OPTIONS, "features": list("xyz"), "horizon": 600, "max_payment": 1, "seed": 1}
    settings |= {
        "values": VALUES,
        "budget": 100,
        "person_cap": 3,
        "control_share": 0.1,
        "principal": principal,
    }
    campaign, late = inc.Campaign.init(settings | changes, db), None
    for week in range(4):
        offers = campaign.offer(LISTED, str(week)).table
        payments = offers["payment"].cast(float).to_numpy().reshape(SIZE, 3)
        outcomes = offers[3 * np.arange(SIZE) + (TASTES + payments).argmax(axis=1)].rename(
            {"option": "choice"}
        )
        if late is not None:
            campaign.record(late)
        campaign.record(outcomes.tail(-3).reverse())
        late = outcomes.head(3)
        between(campaign)
    status = campaign.status()
    assert status["paid"] + status["reserved"] <= 100 and status["learned"] == 3 * SIZE
    return campaign.export()["offers"]["payment"].to_list()


@every_principal
def test_in_a_campaign_stored_state_gives_what_the_whole_ledger_would(name, tmp_path, monkeypatch):
    principal = {"type": name} | NEEDED.get(name, {})
    rebuilt = run_campaign(tmp_path / "rebuilt.db", principal, inc.Campaign.rebuild)
    read, offers = [], Ledger.offers
    monkeypatch.setattr(
        Ledger, "offers", lambda self, numbers: read.append(len(numbers)) or offers(self, numbers)
    )
    assert run_campaign(tmp_path / "stored.db", principal) == rebuilt and max(read) <= SIZE
    assert (max(rebuilt) > 0) == (name != "no-offer")


@every_principal
def test_only_the_amounts_are_offered_under_a_cap_and_a_budget(name, tmp_path):
    principal = {"type": name} | NEEDED.get(name, {})
    payments = run_campaign(tmp_path / "c.db", principal, amounts=[0.125, 0.5, 0.875], person_cap=1.2)
    assert set(map(float, payments)) <= {0, 0.125, 0.5, 0.875} and (max(payments) > 0) == (name != "no-offer")


def test_stored_state_is_kept_until_the_models_version_changes(tmp_path, monkeypatch):
    run_campaign(tmp_path / "c.db", "ipa")
    campaign, lessons, learn = inc.Campaign(tmp_path / "c.db"), [], inc.IPA.learn
    monkeypatch.setattr(inc.IPA, "learn", lambda self, outcomes: lessons.append(1) or learn(self, outcomes))
    campaign.offer(LISTED, "same")
    assert not lessons
    monkeypatch.setattr(inc.IPA, "model_version", 99)
    campaign.offer(LISTED, "changed")
    assert lessons


OWN = """
import numpy as np

class Bidder:
    def __init__(self, arms):
        self.payments = np.zeros(arms)

    def offer(self):
        return self.payments.copy()

    def observe(self, offer, choice, reward):
        if choice != 1:
            self.payments[1] = max(self.payments[1], offer[1] + 0.25)
"""


def test_a_class_of_your_own_runs_in_a_campaign(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(OWN)
    monkeypatch.chdir(tmp_path)
    payments = run_campaign(
        tmp_path / "c.db", "own.py:Bidder", lambda _: monkeypatch.chdir(Path(__file__).parent)
    )
    assert np.reshape(payments, (4, -1)).max(axis=1).astype(float).tolist() == [0, 0.25, 0.5, 0.5]


@given(st.lists(st.integers(0, 10**18), min_size=1, max_size=30), st.integers(0, 10**18))
def test_the_budget_is_cut_exactly_where_a_plain_sum_passes_it(amounts, budget):
    expected = [sum(amounts[: person + 1]) > budget for person in range(len(amounts))]
    assert (amounts > room_for_each(np.array(amounts)[:, None], budget)).tolist() == [
        is_beyond and amount > 0 for is_beyond, amount in zip(expected, amounts)
    ]
