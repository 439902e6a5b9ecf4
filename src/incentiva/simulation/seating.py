"""Build the principal that a scenario names, and tell her no more than she may know."""

from typing import Any

from incentiva.compilation import is_builtin
from incentiva.parts import Spec, build, parameters, resolve
from incentiva.principals import PRINCIPALS, ContextualOracle, Oracle
from incentiva.principals.base import Principal
from incentiva.simulation.game import BaseGame, World
from incentiva.streams import Lane, Stream


def build_principal(spec: Spec, game: BaseGame, world: World, horizon: int, seed: int) -> Any:
    factory, _ = resolve("principal", spec, PRINCIPALS)
    facts: dict[str, Any] = {"horizon": horizon, "seed": seed, **game.shape}
    if isinstance(factory, type) and issubclass(factory, Principal):
        factory.check_kind(contextual="dim" in game.shape)
    if not (isinstance(factory, type) and is_builtin(factory)):
        facts["rng"] = Stream(seed, Lane.PRINCIPAL)
    elif "noise" in parameters(factory) and parameters(factory)["noise"].default is not None:
        # The paper assumes that the scale of the noise is known. Principals that estimate it are not told.
        facts["noise"] = game.noise
    if isinstance(factory, type) and issubclass(factory, Oracle | ContextualOracle):
        facts["agent_rewards"] = world.agent.benchmark
    return build("principal", spec, PRINCIPALS, **facts)
