"""What every principal of one agent promises."""

import pickle

import numpy as np
import pytest

import incentiva as inc

HORIZON = 600
ARM_GAME = inc.Game([0.64, 0.99, 0.73, 0.61, 0.59], [0.30, 0.24, 0.88, 0.07, 0.65])
MENUS = np.random.default_rng(0).normal(size=(HORIZON, 5, 3)) / 2
MENU_GAME = inc.ContextualGame([0.5, -0.6, 0.1], [0.1, 0.7, -0.4], menus=lambda round, rng: MENUS[round])
PRINCIPALS = {
    "adaptive": lambda seed: inc.AdaptiveIPA(5, HORIZON, seed=seed),
    "adaptive-contextual": lambda seed: inc.AdaptiveContextualIPA(3, HORIZON, seed=seed),
    "contextual-ipa": lambda seed: inc.ContextualIPA(3, HORIZON, seed=seed),
    "contextual-oracle": lambda seed: inc.ContextualOracle(MENU_GAME.agent_rewards, HORIZON, seed=seed),
    "ipa": lambda seed: inc.IPA(5, HORIZON, seed=seed),
    "ipa-thompson": lambda seed: inc.IPA(5, HORIZON, bandit="thompson", seed=seed),
    "oracle": lambda seed: inc.Oracle(ARM_GAME.agent_rewards, HORIZON, seed=seed),
    "epsilon-greedy": lambda seed: inc.EpsilonGreedy(5, HORIZON, m=50, seed=seed),
}


class Rehearsal:
    """A simulated run, to be played again through offer and observe."""

    def __init__(self, name):
        self.new = PRINCIPALS[name]
        game = MENU_GAME if "contextual" in name else ARM_GAME
        self.trace = inc.simulate(self.new(3), game, seed=4, trace=True).trace

    def offer(self, principal):
        return principal.offer(MENUS[principal.rounds]) if principal.is_contextual else principal.offer()

    def settle(self, principal, offer):
        assert np.array_equal(offer.payments, self.trace.payments[offer.round])
        principal.observe(offer, self.trace.choice[offer.round], self.trace.reward[offer.round])

    def play(self, principal, rounds):
        for _ in range(rounds):
            self.settle(principal, self.offer(principal))
        return principal


@pytest.fixture(scope="module", params=PRINCIPALS)
def rehearsal(request):
    return Rehearsal(request.param)


def test_offer_and_observe_repeat_the_simulator_even_when_estimates_are_read(rehearsal):
    principal = rehearsal.new(3)
    readings = [name for name in dir(type(principal)) if isinstance(getattr(type(principal), name), property)]
    for _ in range(HORIZON):
        rehearsal.play(principal, 1)
        if hasattr(principal, "width"):
            principal.width(MENUS[0])
        for name in readings:
            if isinstance(value := getattr(principal, name), np.ndarray):
                value[...] = 0
    assert principal.is_compiled and principal.rounds == HORIZON


@pytest.mark.parametrize("midway", [7, 300])
def test_a_pickled_principal_carries_on_and_takes_its_open_offer(rehearsal, midway):
    principal = rehearsal.play(rehearsal.new(3), midway)
    offer = rehearsal.offer(principal)
    twin = pickle.loads(pickle.dumps(principal))
    for each in (principal, twin):
        rehearsal.settle(each, offer)
        assert rehearsal.play(each, HORIZON - midway - 1).rounds == HORIZON


def test_bad_replies_change_nothing(rehearsal):
    principal = rehearsal.play(rehearsal.new(3), 100)
    settled = rehearsal.offer(principal)
    rehearsal.settle(principal, settled)
    offer = rehearsal.offer(principal)
    offer.payments[:] = 9
    foreign = rehearsal.offer(rehearsal.play(rehearsal.new(3), 101))
    choice = int(rehearsal.trace.choice[101])
    for arguments, message in [
        ((offer, choice, float("nan")), "reward"),
        ((offer, choice, float("inf")), "reward"),
        ((offer, choice, "1"), "reward"),
        ((offer, choice, None), "reward"),
        ((offer, 5, 0.0), "choice"),
        ((offer, -1, 0.0), "choice"),
        ((offer, 1.5, 0.0), "choice"),
        ((settled, choice, 0.0), "already been observed"),
        ((foreign, choice, 0.0), "another principal"),
        ((offer.payments, choice, 0.0), "needs the Offer"),
    ]:
        with pytest.raises(inc.IncentivaError, match=message):
            principal.observe(*arguments)
    rehearsal.settle(principal, offer)
    rehearsal.play(principal, HORIZON - 102)
