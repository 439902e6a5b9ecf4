"""Checks that researchers can run on their own bandit, principal or agent.

Each takes what `bandit=`, a scenario's `type` or `agent=` would take. It returns the names of the checks
that passed, or raises `ConformanceError` with the first that did not.
"""

import contextlib
import pickle
from collections.abc import Callable, Iterator

import cloudpickle
import numpy as np

from incentiva.core.errors import ConformanceError
from incentiva.core.parts import Spec
from incentiva.principals.arms.ipa import IPA
from incentiva.principals.menus.contextual_ipa import ContextualIPA
from incentiva.simulation.assembly import build_principal
from incentiva.simulation.game import BaseGame, ContextualGame, Game
from incentiva.simulation.single import Run, simulate

_HORIZON = 2_000


def _arm_game(arms: int, agent: Spec = "greedy") -> Game:
    """Bounded rewards, and a best arm that is neither first, nor free, nor the best before payment."""
    agent_rewards = np.array([0.9, 0.0, 0.8, 0.5])[:arms]
    principal_rewards = np.array([0.1, 1.0, 0.9, 0.1])[:arms]
    return Game(agent_rewards, principal_rewards, rewards="bernoulli", agent=agent)


def _menu_game(options: int) -> ContextualGame:
    menus = {"type": "random", "options": [1, 2 * options - 1]}
    return ContextualGame([0.8, -0.2], [-0.6, 0.8], menus=menus, noise=0.1)


class _Checklist:
    def __init__(self) -> None:
        self.passed: list[str] = []

    @contextlib.contextmanager
    def check(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise ConformanceError(f"failed: {name}. {type(error).__name__}: {error}") from error
        self.passed.append(name)


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def _require_same(first: Run, second: Run, otherwise: str) -> None:
    assert first.trace is not None and second.trace is not None
    same_offers = np.array_equal(first.trace.payments, second.trace.payments)
    _require(same_offers and np.array_equal(first.trace.choice, second.trace.choice), otherwise)


def _check(make_game: Callable[[int], BaseGame], principal: Spec, *, learns: bool) -> list[str]:
    def start(options: int = 4) -> tuple[object, BaseGame]:
        game = make_game(options)
        return build_principal(principal, game, _HORIZON, 1), game

    def play(player: object, game: BaseGame, rounds: int = _HORIZON) -> Run:
        return simulate(player, game, rounds=rounds, seed=1, trace=True)

    checklist = _Checklist()
    with checklist.check("plays a whole game with valid answers"):
        run = play(*start())
    with checklist.check("plays with a single option"):
        play(*start(options=1))
    with checklist.check("repeats itself under the same seed"):
        _require_same(run, play(*start()), "two runs differ: draw only from the `rng` or `seed` argument")
    with checklist.check("carries on identically after pickling"):
        player, game = start()
        play(player, game, _HORIZON // 2)
        twin = pickle.loads(cloudpickle.dumps(player))
        rest = [play(each, game, _HORIZON // 2) for each in (player, twin)]
        _require_same(*rest, "the copy differs: keep all state in the object's attributes")  # type: ignore
    if learns:
        with checklist.check("learns an easy game"):
            assert run.trace is not None
            late = (run.action_regret - run.trace.action_regret[_HORIZON // 2]) / (_HORIZON // 2)
            _require(late < 0.2, f"its choices still lose {late:.2f} a round in the second half")
    return checklist.passed


def check_bandit(bandit: Spec) -> list[str]:
    """Check a bandit inside IPA."""
    return _check(_arm_game, {"type": IPA, "bandit": bandit}, learns=True)


def check_linear_bandit(bandit: Spec) -> list[str]:
    """Check a linear bandit inside Contextual IPA."""
    return _check(_menu_game, {"type": ContextualIPA, "bandit": bandit}, learns=True)


def check_principal(principal: Spec, *, contextual: bool = False, learns: bool = True) -> list[str]:
    """Check a principal. Pass `learns=False` for a baseline that is not meant to find the best option."""
    return _check(_menu_game if contextual else _arm_game, principal, learns=learns)


def check_agent(agent: Spec) -> list[str]:
    """Check an agent against IPA."""
    return _check(lambda arms: _arm_game(arms, agent=agent), IPA, learns=False)
