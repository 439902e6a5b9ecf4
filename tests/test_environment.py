"""Games as Gymnasium environments."""

import functools
import warnings

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import incentiva as inc

S, THETA = [0.2, 0.9, 0.6], [0.9, 0.1, 0.8]
GAMES = {
    "arms": lambda: inc.Game(S, THETA),
    "own units": lambda: inc.Game([2, 9, 6], [9, 1, 8], agent={"type": "softmax", "temperature": 1.0}),
    "late": lambda: inc.Game("random", "random", arms=3, delay=3, batch=4),
    "contextual": lambda: inc.ContextualGame(
        [0.6, 0.2], [-0.3, 0.7], menus={"type": "random", "options": [2, 5]}
    ),
    "curve": lambda: inc.load_scenario("thornton").game,
    "menus": lambda: inc.load_scenario("swissmetro").game,
    "customers": lambda: inc.load_scenario("retail").game,
}
game_of = functools.cache(lambda name: GAMES[name]())
every_game = pytest.mark.parametrize("name", GAMES)


class Dice:
    def __init__(self, game, options):
        self.game, self.options, self.rng, self.heard = game, options, np.random.default_rng(0), []

    def offer(self, menu=None, available=None):
        if isinstance(self.game, inc.PopulationGame):
            return self.game.allowed(self.rng.random(self.options) * self.game.max_payment) * (
                1 if available is None else available
            )
        return self.rng.random(self.options if menu is None else len(menu))

    def observe(self, offer, choice, reward):
        self.heard.append((choice, reward))


@every_game
def test_gymnasiums_checker_has_nothing_to_say(name):
    env = inc.Environment(game_of(name), horizon=130)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env)


@every_game
def test_an_episode_is_the_simulators_run(name):
    game = game_of(name)
    env = inc.Environment(game, horizon=130)
    principal = Dice(game, env.options)
    run = inc.simulate(principal, game, rounds=130, seed=5, trace=True)
    seen, _ = env.reset(seed=5)
    heard, earned = [], 0.0
    for now, payments in enumerate(run.trace.payments):
        assert seen in env.observation_space
        seen, reward, terminated, truncated, info = env.step(payments)
        assert (terminated, truncated) == (False, now == 129)
        heard += [(each["choice"], each["reward"]) for each in info["outcomes"]]
        earned += reward
    assert heard == principal.heard
    assert info["regret"] == pytest.approx(run.regret, rel=1e-12)
    assert earned == pytest.approx((run.trace.reward - run.trace.paid).sum())


def test_the_menu_shown_is_the_one_that_the_action_is_for():
    env = inc.Environment(GAMES["contextual"](), horizon=20)
    seen, _ = env.reset(seed=1)
    for _ in range(20):
        favourite = (seen["menu"][seen["available"] == 1] @ [0.6, 0.2]).argmax()
        seen, *_ = env.step(np.zeros(5))
        assert seen["choice"] == favourite


@pytest.mark.parametrize(
    "action", [[0, 0], [0, 0, 0, 0], [0, -1, 0], [0, np.nan, 0], [[0], 0, 0], "pay", None]
)
def test_a_bad_action_plays_no_round(action):
    env = inc.Environment(inc.Game(S, THETA), horizon=1)
    env.reset(seed=0)
    with pytest.raises(inc.IncentivaError, match="action"):
        env.step(action)
    assert env.step([0, 0, 0.5])[4]["regret"] == pytest.approx(0.2)
    with pytest.raises(inc.IncentivaError, match="reset"):
        env.step([0, 0, 0])


def test_numpy_seeds_and_listed_columns_are_taken():
    env = inc.Environment(inc.Game([2, 9, 6], [9, 1, 8]), horizon=1)
    env.reset(seed=np.int64(3))
    reward = env.step([[0], [0], [4]])[1]
    env.reset(seed=3)
    assert env.step([0, 0, 4])[1] == reward
    with pytest.raises(inc.IncentivaError, match="seed"):
        env.reset(seed=-1)
