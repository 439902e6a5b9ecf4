"""NUMBA_DISABLE_JIT=1 gives the same runs. As a script, this file writes what they are in its own process."""

import os
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest

import incentiva as inc
from incentiva.principals.catalogue import PRINCIPALS

ARMS = [0.64, 0.99, 0.73, 0.61, 0.59], [0.30, 0.24, 0.88, 0.07, 0.65]
FEATURES = [0.8, -0.2], [-0.6, 0.8]
ON_ARMS = ["ipa", "oracle", "epsilon-greedy", "adaptive-ipa"]
ON_MENUS = ["contextual-ipa", "contextual-oracle", "adaptive-contextual-ipa", "printed-contextual-ipa"]
ON_PEOPLE = {name: {"type": name} for name in ("population", "no-offer", "ab-test", "grid")}
ON_PEOPLE["fixed-offer"] = {"type": "fixed-offer", "payments": [0, 0.3]}


def study(game, principals, horizon, runs=1):
    """Every run's totals, and each round of the first."""
    named = principals if isinstance(principals, dict) else dict(zip(principals, principals))
    scenario = inc.Scenario(game, named, horizon, runs, seed=3)
    found = {name: column for name, column in inc.run(scenario, jobs=1).runs.items() if name != "principal"}
    for name in named:
        found |= {f"{name} {key}": column for key, column in vars(scenario.trace(name).trace).items()}
    return found


def by_hand(principal, contextual):
    rng, offered = np.random.default_rng(0), []
    for _ in range(60):
        menu = rng.uniform(-0.7, 0.7, (4, 2))
        values, means = (menu @ each for each in FEATURES) if contextual else ARMS
        offer = principal.offer(menu) if contextual else principal.offer()
        choice = int(np.argmax(values + offer.payments))
        principal.observe(offer, choice, means[choice] + rng.normal())
        principal = pickle.loads(pickle.dumps(principal))
        offered.append(offer.payments)
    return {"payments": np.array(offered)}


def draws():
    stream = inc.Stream(2**63 - 1)
    return {"draws": np.array([[stream.standard_normal(), stream.beta(0.4, 3.0)] for _ in range(2000)])}


def people():
    population = {"type": "logit", "constants": [0.0, -1.5], "money": 3.0}
    return inc.PopulationGame(population, [0, 1], 1.0, step=0.1, batch=50)


EXACT = {
    "draws": draws,
    "arms": lambda: study(inc.Game(*ARMS), ON_ARMS, 1500),
    # Enough runs that compiled code rewinds one loop, where Python builds each.
    "many runs": lambda: study(inc.Game(*ARMS), ["ipa"], 60, runs=40),
    "people": lambda: study(people(), ON_PEOPLE, 200),
    "ipa by hand": lambda: by_hand(inc.IPA(5, 60, seed=1), contextual=False),
    "adaptive by hand": lambda: by_hand(inc.AdaptiveIPA(5, 60, seed=1), contextual=False),
    "five features": lambda: study(inc.ContextualGame("random", "random", dim=5), ON_MENUS, 100),
    "menus": lambda: study(inc.ContextualGame(*FEATURES), ON_MENUS, 150),
    "menus by hand": lambda: by_hand(inc.AdaptiveContextualIPA(2, 60, seed=1), contextual=True),
}


def field_facts():
    bandit, refused = inc.bandits.UCB(2, 10), False
    bandit.radius = 1
    try:
        bandit.arms = 0.5
    except inc.IncentivaError:
        refused = True
    return type(bandit.radius), refused, inc.IPA(2, 10).is_compiled


@pytest.fixture(scope="module")
def interpreted(tmp_path_factory):
    path = tmp_path_factory.mktemp("interpreted") / "runs.pickle"
    subprocess.run([sys.executable, __file__, path], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)
    return pickle.loads(path.read_bytes())


def test_every_built_in_principal_is_compared():
    assert {*ON_ARMS, *ON_MENUS, *ON_PEOPLE} == set(PRINCIPALS)


@pytest.mark.parametrize("case", EXACT)
def test_the_same_to_the_last_bit(interpreted, case):
    np.testing.assert_equal(interpreted[case], EXACT[case]())


def test_fields_keep_their_types(interpreted):
    assert interpreted["fields"] == (float, True, False)


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    found = {case: play() for case, play in EXACT.items()}
    with open(sys.argv[1], "wb") as file:
        pickle.dump(found | {"fields": field_facts()}, file)
