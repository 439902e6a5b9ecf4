"""One run of one principal."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from incentiva.compilation import is_builtin
from incentiva.contracts import Floats, Ints
from incentiva.errors import IncentivaError
from incentiva.principals.base import Principal
from incentiva.principals.own import own_policy
from incentiva.simulation.arena import MEASURES, TRACED, Arena
from incentiva.simulation.game import BaseGame, World
from incentiva.streams import checked_seed
from incentiva.validation import whole

MAX_TRACE_CELLS = 250_000_000
_CHECKPOINTS = 100


@dataclass(frozen=True)
class Trace:
    """Every round of a run. `regret` and `action_regret` are running totals."""

    options: Ints
    choice: Ints
    reward: Floats
    paid: Floats
    searching: np.ndarray
    regret: Floats
    action_regret: Floats
    payments: Floats


@dataclass(frozen=True)
class Run:
    """The outcome of a run. Each name in `curves` is also an attribute that gives its final value."""

    rounds: Ints
    curves: dict[str, Floats]
    trace: Trace | None = None

    def __getattr__(self, measure: str) -> float:
        if measure not in vars(self).get("curves", ()):
            raise AttributeError(f"a run has no {measure!r}")
        return float(self.curves[measure][-1])


def checkpoints(horizon: int) -> Ints:
    """The rounds at which curves are kept: evenly spread, with more of them early on."""
    even = np.linspace(horizon / _CHECKPOINTS, horizon, _CHECKPOINTS)
    early = np.geomspace(1, max(horizon / 20, 1), _CHECKPOINTS // 4)
    return np.unique(np.concatenate([even, early]).round().clip(1, horizon).astype(np.int64))


def enter(principal: Any, world: World, rounds: int, traced: bool = False) -> Arena:
    """Seat a principal in a world, once it is known that they fit."""
    capacity = len(world.menus.menu)
    if isinstance(principal, Principal):
        principal.check_shape(*world.menus.menu.shape)
        principal.check_rounds(rounds)
        for agent_rewards in world.agent.acted_on:
            principal.check_agent(agent_rewards)
    policy = (
        principal.policy
        if _plays_as_built(principal)
        else own_policy(principal, contextual=world.menus.menu.shape[1] > 0)
    )
    traced_rounds, columns = rounds if traced else 0, len(TRACED) + capacity
    if traced_rounds * columns > MAX_TRACE_CELLS:
        raise IncentivaError(
            f"a trace of {traced_rounds:,} rounds with {capacity:,} options is past the limit of "
            f"{MAX_TRACE_CELLS:,} numbers: trace fewer rounds"
        )
    return Arena(world, policy, np.zeros((traced_rounds, columns)))


def _plays_as_built(principal: Any) -> bool:
    """False for a user's class, and for a subclass with an `offer` or `observe` of its own."""
    return isinstance(principal, Principal) and all(
        is_builtin(getattr(type(principal), name)) for name in ("offer", "observe")
    )


def play(arena: Arena, rounds: int) -> Run:
    marks = checkpoints(rounds)
    totals = np.zeros((len(marks), len(MEASURES)))
    arena.play_through(marks, totals)
    trace = None
    if len(arena.trace):
        columns: dict[str, Any] = dict(zip(TRACED, arena.trace.T))
        for name, kind in (("options", np.int64), ("choice", np.int64), ("searching", np.bool_)):
            columns[name] = columns[name].astype(kind)
        for name in ("regret", "action_regret"):
            columns[name] = columns[name].cumsum()
        trace = Trace(**columns, payments=arena.trace[:, len(TRACED) :][:, : columns["options"].max()])
    return Run(marks, dict(zip(MEASURES, totals.T)), trace)


def simulate(
    principal: Any, game: BaseGame, *, rounds: int | None = None, seed: int | None = None, trace: bool = False
) -> Run:
    """Let `principal` play `game`. She keeps what she learns, as if through `offer` and `observe`.

    Args:
        rounds: How many rounds to play. By default, all that are left of the principal's `horizon`.
        seed: Seeds the agent and the rewards. The principal has her own.
        trace: Also keep every round's payments, choice and reward.
    """
    if rounds is None:
        if not hasattr(principal, "horizon"):
            raise IncentivaError("give `rounds`: this principal has no `horizon`")
        played = principal.rounds if isinstance(principal, Principal) else 0
        rounds = max(principal.horizon - played, 1)
    rounds = whole("rounds", rounds)
    arena = enter(principal, game.set_up(checked_seed(seed), rounds), rounds, trace)
    run = play(arena, rounds)
    if _plays_as_built(principal):
        principal.rounds += rounds
    return run
