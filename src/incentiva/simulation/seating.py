"""Put a principal in a game, and tell her no more than she may know."""

from typing import Any

import numpy as np

from incentiva.compilation import is_builtin
from incentiva.contracts import Floats
from incentiva.errors import IncentivaError
from incentiva.parts import Spec, build, parameters, resolve
from incentiva.principals import PRINCIPALS, ContextualOracle, Oracle
from incentiva.principals.base import Principal
from incentiva.principals.crowds import CrowdPrincipal
from incentiva.principals.own import own_policy
from incentiva.simulation.arena import TRACED, Arena
from incentiva.simulation.crowd import Crowd, PopulationGame
from incentiva.simulation.game import BaseGame, World
from incentiva.streams import Lane, Stream

AnyGame = BaseGame | PopulationGame
MAX_TRACE_CELLS = 250_000_000


def build_principal(spec: Spec, game: AnyGame, horizon: int, seed: int, world: World | None = None) -> Any:
    """An oracle follows the preferences of the agent in `world`."""
    factory, _ = resolve("principal", spec, PRINCIPALS)
    kind = factory if isinstance(factory, type) else type(None)
    facts: dict[str, Any] = {"horizon": horizon, "seed": seed, **game.shape}
    if not is_builtin(kind):
        facts["rng"] = Stream(seed, Lane.PRINCIPAL)
    if (
        issubclass(kind, Principal)
        and "noise" in parameters(kind)
        and parameters(kind)["noise"].default is not None
    ):
        # The paper assumes that the scale of the noise is known. Principals that estimate it are not told.
        facts["noise"] = game.noise
    if isinstance(game, BaseGame):
        _refuse_crowd_principal(kind)
        if issubclass(kind, Principal):
            kind.check_kind(contextual="dim" in game.shape)
        if issubclass(kind, Oracle | ContextualOracle):
            facts["agent_rewards"] = (world or game.set_up(seed, horizon)).agent.benchmark
    return build("principal", spec, PRINCIPALS, **facts)


def _refuse_crowd_principal(kind: type) -> None:
    if issubclass(kind, CrowdPrincipal) and is_builtin(kind):
        raise IncentivaError(f"{kind.__name__} plays against a `population`, but this game has one agent")


def seat(
    principal: Any, game: AnyGame, rounds: int, seed: int, traced: bool = False, world: World | None = None
) -> Arena | Crowd:
    """Set up a run, once it is known that the principal and the game fit."""
    if isinstance(principal, Principal):
        principal.check_rounds(rounds)
    if isinstance(game, PopulationGame):
        return Crowd(principal, game, rounds, seed, _blank_trace(rounds * traced, game.population.arms))
    world = world or game.set_up(seed, rounds)
    options, dim = world.menus.menu.shape
    if isinstance(principal, Principal):
        principal.check_shape(options, dim)
        for agent_rewards in world.agent.acted_on:
            principal.check_agent(agent_rewards)
    policy = principal.policy if plays_as_built(principal) else own_policy(principal, contextual=dim > 0)
    return Arena(world, policy, _blank_trace(rounds * traced, options))


def seat_new(spec: Spec, game: AnyGame, horizon: int, seed: int, traced: bool = False) -> Arena | Crowd:
    world = game.set_up(seed, horizon) if isinstance(game, BaseGame) else None
    return seat(build_principal(spec, game, horizon, seed, world), game, horizon, seed, traced, world)


def plays_as_built(principal: Any) -> bool:
    """False for a user's class, and for a subclass with an `offer` or `observe` of its own."""
    return isinstance(principal, Principal) and all(
        is_builtin(getattr(type(principal), name)) for name in ("offer", "observe")
    )


def _blank_trace(rounds: int, options: int) -> Floats:
    if rounds * (len(TRACED) + options) > MAX_TRACE_CELLS:
        raise IncentivaError(
            f"a trace of {rounds:,} rounds with {options:,} options is past the limit of "
            f"{MAX_TRACE_CELLS:,} numbers: trace fewer rounds"
        )
    return np.zeros((rounds, len(TRACED) + options))
