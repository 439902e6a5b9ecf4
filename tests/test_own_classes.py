import math
import random

import numpy as np
import pytest

import incentiva as inc


def own_ucb(base):
    class NaiveUCB(base):
        def __init__(self, arms, horizon):
            self.counts, self.totals = np.zeros(arms), np.zeros(arms)
            self.log_horizon, self.rounds = math.log(horizon), 0

        def select(self):
            if self.rounds < len(self.counts):
                return self.rounds
            return np.argmax(self.totals / self.counts + 2 * np.sqrt(self.log_horizon / self.counts))

        def update(self, arm, reward):
            self.counts[arm] += 1
            self.totals[arm] += reward
            self.rounds += 1

    return NaiveUCB


def own_principal(base):
    class PayForLast(base):
        def __init__(self, arms):
            self.payments = np.zeros(arms)
            self.payments[-1] = 0.5

        def offer(self):
            return self.payments

        def observe(self, offer, choice, reward):
            pass

    return PayForLast


def own_agent(base):
    class Greedy(base):
        def choose(self, values, payments):
            return np.argmax(values + payments)

    return Greedy


@pytest.mark.parametrize("base", [object, inc.Compiled])
def test_a_black_box_bandit_and_agent_repeat_the_built_in_run(table_3, base):
    principal = inc.IPA(5, 2000, bandit=own_ucb(base))
    game = inc.Game(table_3.agent_rewards, table_3.principal_rewards, agent=own_agent(base))
    own = inc.simulate(principal, game, seed=1, trace=True)
    built_in = inc.simulate(inc.IPA(5, 2000), table_3, seed=1, trace=True)
    assert principal.is_compiled == (base is inc.Compiled)
    assert np.array_equal(own.trace.payments, built_in.trace.payments)
    assert own.regret == pytest.approx(built_in.regret)


@pytest.mark.parametrize("base", [object, inc.Compiled])
def test_an_own_principal(table_3, base):
    run = inc.simulate(own_principal(base)(5), table_3, rounds=100)
    assert run.regret == pytest.approx(100 * (0.62 - (0.65 - 0.5)))


def test_a_subclass_that_overrides_observe_is_obeyed(table_3):
    class Counting(inc.IPA):
        seen = 0

        def observe(self, offer, choice, reward):
            self.seen += 1
            super().observe(offer, choice, reward)

    principal = Counting(5, 200)
    assert inc.simulate(principal, table_3).search_rounds == 40
    assert principal.seen == principal.rounds == 200


def test_conforming_classes_pass():
    assert "learns an easy game" in inc.check_bandit(own_ucb(object))
    assert len(inc.check_principal(inc.IPA)) == 5
    assert len(inc.check_principal(own_principal(object), learns=False)) == 4
    assert len(inc.check_agent(own_agent(object))) == 4


@pytest.mark.parametrize(
    ("select", "fault"),
    [
        (lambda self: len(self.counts), "valid answers"),
        (lambda self: None, "valid answers"),
        (lambda self: random.randrange(len(self.counts)), "same seed"),
        (lambda self: 0, "learns"),
    ],
)
def test_faulty_bandits_fail(select, fault):
    with pytest.raises(inc.ConformanceError, match=fault):
        inc.check_bandit(type("Faulty", (own_ucb(object),), {"select": select}))


def test_faulty_principals_and_agents_fail():
    with pytest.raises(inc.ConformanceError, match="negative"):
        inc.check_principal(type("Taxing", (own_principal(object),), {"offer": lambda self: -self.payments}))
    with pytest.raises(inc.ConformanceError, match="choose"):
        inc.check_agent(type("Lost", (), {"choose": lambda self, values, payments: -1}))


def test_compiled_classes_refuse_what_would_go_wrong_silently():
    class Careless(inc.Compiled):
        def __init__(self, extra=0):
            self.total, self.values, self.extra = 0, np.zeros(2), extra

        def truncate(self):
            self.total += 0.5

        def overrun(self):
            self.values[2] = 1

        def add_in_place(self):
            self.values += 1

        def replace(self):
            self.values = np.ones(2)

    thing = Careless()
    thing.add_in_place()
    assert thing.values.tolist() == [1, 1]
    for action, message in [
        (thing.truncate, "start it as 0.0"),
        (thing.overrun, "out of bounds"),
        (thing.replace, "cannot replace"),
        (lambda: Careless([]), "Careless.extra is a list"),
    ]:
        with pytest.raises(Exception, match=message):
            action()


def test_a_returned_field_outlives_its_object():
    class Holder(inc.Compiled):
        def __init__(self):
            self.values = np.ones(10**6)

        def get(self):
            return self.values

    assert Holder().get().sum() == 10**6


def test_runs_do_not_share_mutable_settings(table_3):
    class Keeper(own_ucb(object)):
        def __init__(self, arms, horizon, counts):
            super().__init__(arms, horizon)
            self.counts = counts

    bandit = {"type": Keeper, "counts": np.zeros(5)}
    scenario = inc.Scenario(table_3, {"own": {"type": "ipa", "bandit": bandit}, "ipa": "ipa"}, 300, runs=3)
    results = inc.run(scenario, jobs=1)
    assert results["own"]["regret"] == pytest.approx(results["ipa"]["regret"])


def test_a_subclass_is_told_the_noise():
    game = inc.Game([0.2, 0.9], [0.9, 0.1], noise=0.01)
    results = inc.run(inc.Scenario(game, {"own": type("Own", (inc.IPA,), {}), "ipa": "ipa"}, 500, runs=1))
    assert results["own"]["regret"] == results["ipa"]["regret"]
