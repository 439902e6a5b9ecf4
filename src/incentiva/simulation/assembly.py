"""Put a principal in a game, and tell it no more than it may know."""

from typing import Any

import numpy as np

from incentiva.core.contracts import Floats, Policy
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import Spec, is_builtin, resolve
from incentiva.primitives.streams import Purpose, Stream
from incentiva.principals.arms.oracle import Oracle
from incentiva.principals.catalogue import PRINCIPALS, is_told_the_noise, make_principal
from incentiva.principals.menus.contextual_oracle import ContextualOracle
from incentiva.principals.own import own_policy
from incentiva.principals.population.base import BatchPrincipal
from incentiva.principals.single_agent import AgentPrincipal
from incentiva.simulation.agent_loop import AgentLoop
from incentiva.simulation.baselines import Baseline, BaselinePolicy, build_baseline, compiled_baseline
from incentiva.simulation.delay import DelayedPolicy
from incentiva.simulation.game import BaseGame, World
from incentiva.simulation.measures import TRACED
from incentiva.simulation.population_loop import PopulationGame, PopulationLoop

AnyGame = BaseGame | PopulationGame
MAX_TRACE_CELLS = 250_000_000


def build_principal(spec: Spec, game: AnyGame, horizon: int, seed: int, world: World | None = None) -> Any:
    """An oracle follows the preferences of the agent in `world`."""
    factory, _ = resolve("principal", spec, PRINCIPALS)
    kind = factory if isinstance(factory, type) else type(None)
    facts: dict[str, object] = {"horizon": horizon, "seed": seed, **game.shape}
    if not is_builtin(kind):
        facts["rng"] = Stream(seed, Purpose.PRINCIPAL)
    if is_told_the_noise(kind):
        facts["noise"] = game.noise
    is_oracle = getattr(getattr(factory, "func", factory), "is_oracle", False) is True
    if isinstance(game, BaseGame):
        world = world or game.set_up(seed, horizon)
        if issubclass(kind, Baseline) and is_builtin(kind):
            return build_baseline(spec, len(world.menus.menu), facts)
        _refuse_population_principal(kind)
        if issubclass(kind, AgentPrincipal):
            kind.check_kind(contextual="dim" in game.shape)
        if issubclass(kind, Oracle | ContextualOracle):
            facts["agent_rewards"] = world.agent.benchmark
        elif is_oracle:
            # A view, so that it follows an agent who changes.
            facts["agent_rewards"] = view = world.agent.benchmark.weights.view()
            view.flags.writeable = False
    elif is_oracle:
        facts["population"] = game.population
    return make_principal(spec, **facts)


def _refuse_population_principal(kind: type) -> None:
    if issubclass(kind, BatchPrincipal) and is_builtin(kind):
        raise IncentivaError(f"{kind.__name__} plays against a `population`, but this game has one agent")


def assemble(
    principal: Any, game: AnyGame, rounds: int, seed: int, traced: bool = False, world: World | None = None
) -> AgentLoop | PopulationLoop:
    """Set up a run, once it is known that the principal and the game fit."""
    if isinstance(principal, AgentPrincipal):
        principal.check_rounds(rounds)
    if isinstance(game, PopulationGame):
        return PopulationLoop(
            principal, game, rounds, seed, _blank_trace(rounds * traced, game.population.arms)
        )
    world = world or game.set_up(seed, rounds)
    options, dim = world.menus.menu.shape
    if isinstance(principal, AgentPrincipal):
        principal.check_shape(options, dim)
        for agent_rewards in world.agent.acted_on:
            principal.check_agent(agent_rewards)
    if isinstance(principal, Baseline) and is_builtin(type(principal)):
        return _agent_loop(BaselinePolicy(principal, options), game, world, rounds, traced)
    policy = principal.policy if plays_as_built(principal) else own_policy(principal, contextual=dim > 0)
    return _agent_loop(policy, game, world, rounds, traced)


def _agent_loop(policy: Policy, game: BaseGame, world: World, rounds: int, traced: bool) -> AgentLoop:
    options, dim = world.menus.menu.shape
    if game.lateness.most_open > 1:
        policy = DelayedPolicy(policy, game.lateness, rounds, options, dim)
    return AgentLoop(world, policy, _blank_trace(rounds * traced, options))


def assemble_new(
    spec: Spec, game: AnyGame, horizon: int, seed: int, traced: bool = False
) -> AgentLoop | PopulationLoop:
    world = None
    if isinstance(game, BaseGame):
        world = game.set_up(seed, horizon)
        if (policy := compiled_baseline(spec, len(world.menus.menu), horizon)) is not None:
            return _agent_loop(policy, game, world, horizon, traced)
    return assemble(build_principal(spec, game, horizon, seed, world), game, horizon, seed, traced, world)


def plays_as_built(principal: object) -> bool:
    """False for a user's class, and for a subclass with an `offer` or `observe` of its own."""
    return isinstance(principal, AgentPrincipal) and all(
        is_builtin(getattr(type(principal), name)) for name in ("offer", "observe")
    )


def _blank_trace(rounds: int, options: int) -> Floats:
    if rounds * (len(TRACED) + options) > MAX_TRACE_CELLS:
        raise IncentivaError(
            f"a trace of {rounds:,} rounds with {options:,} options is past the limit of "
            f"{MAX_TRACE_CELLS:,} numbers: trace fewer rounds"
        )
    return np.zeros((rounds, len(TRACED) + options))
