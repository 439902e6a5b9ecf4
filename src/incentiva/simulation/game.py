"""The description of a game: everything but the principal."""

import copy
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from incentiva.agents import build_agent
from incentiva.agents.base import Agent
from incentiva.core.contracts import Floats, MenuSource, RewardSource
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import Spec, build, located, resolve
from incentiva.core.validation import MAX_ARMS, MAX_DIM, MAX_OPTIONS, floats, number, whole
from incentiva.primitives.preferences import Preferences
from incentiva.primitives.streams import Purpose, child_seed
from incentiva.simulation.delay import Lateness
from incentiva.simulation.drift import DriftingMenus, build_drift
from incentiva.simulation.menus import MENUS, FixedArms, menu_source, read_menus
from incentiva.simulation.rewards import reward_source

RANDOM = "random"


def fixed(rewards: Floats | str) -> Floats:
    """A game's `agent_rewards` or `principal_rewards`, which must not be random."""
    if isinstance(rewards, str):
        raise IncentivaError("a random game has other prices in every run: take one with `vectors(seed)`")
    return rewards


class World(NamedTuple):
    """A game set up for one run."""

    menus: MenuSource
    agent: Agent
    rewards: RewardSource
    principal_rewards: Floats


class BaseGame:
    def __init__(
        self,
        vectors: dict[str, ArrayLike],
        size_name: str,
        size: int | None,
        most: int,
        rewards: Spec,
        noise: ArrayLike,
        agent: Spec,
        ties: str,
        drift: Spec,
        lateness: Lateness,
    ) -> None:
        given = {
            name: floats(name, v) for name, v in vectors.items() if not (isinstance(v, str) and v == RANDOM)
        }
        if size is None and not given:
            raise IncentivaError(f"a game with random rewards needs `{size_name}`")
        self.size = whole(size_name, len(next(iter(given.values()))) if size is None else size, 1, most)
        for name, vector in given.items():
            if len(vector) != self.size:
                raise IncentivaError(
                    f"{name} has {len(vector)} numbers, but the game has {size_name} = {self.size}"
                )
        self.agent_rewards: Floats | str = given.get("agent_rewards", RANDOM)
        self.principal_rewards: Floats | str = given.get("principal_rewards", RANDOM)
        #: Whether every run draws a game of its own.
        self.is_random = len(given) < 2
        #: What a principal is told of the game.
        self.shape = {size_name: self.size}
        self.rewards, self.agent, self.ties = rewards, agent, ties
        #: Each arm's noise, if they differ. Principals are told `noise`, the largest.
        self.noises = self._noises(noise) if isinstance(noise, list | tuple) or np.ndim(noise) else None
        self.noise = number("noise", noise if self.noises is None else self.noises.max(), low=0)
        self.drift = drift
        self.lateness = Lateness(whole("delay", lateness.delay, 0), whole("batch", lateness.batch))
        # Mistakes show now, and not in the middle of a study.
        self.set_up(seed=0, horizon=1)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={size}" for name, size in self.shape.items())
        return f"{type(self).__name__}({sizes}, noise={self.noise:g}, is_random={self.is_random})"

    def _noises(self, noise: ArrayLike) -> Floats:
        if "arms" not in self.shape:
            raise IncentivaError("noise must be one number in a game with menus")
        noises = floats("noise", noise)
        if len(noises) != self.size or noises.min() < 0:
            raise IncentivaError(
                f"noise must be one number, or one of 0 or more for each of the {self.size} arms"
            )
        return noises

    def of_run(self, seed: int) -> Self:
        """This game, with the rewards that it draws in the run with this seed."""
        game = copy.copy(self)
        game.agent_rewards, game.principal_rewards = self.vectors(seed)
        game.is_random = False
        return game

    def vectors(self, seed: int) -> tuple[Floats, Floats]:
        """The agent's and the principal's rewards in the run with this seed."""
        if not self.is_random:
            return fixed(self.agent_rewards), fixed(self.principal_rewards)
        rng = np.random.default_rng(child_seed(seed, Purpose.GAME))
        drawn = self._draw(rng), self._draw(rng)
        given = self.agent_rewards, self.principal_rewards
        first, second = (fresh if isinstance(own, str) else own for own, fresh in zip(given, drawn))
        return first, second

    def set_up(self, seed: int, horizon: int) -> World:
        agent_rewards, principal_rewards = self.vectors(seed)
        with located("menus"):
            menus = self._menus(seed, horizon)
        with located("agent"):
            preferences = Preferences(agent_rewards, len(menus.menu))
            agent = build_agent(self.agent, preferences, seed, ties=self.ties, horizon=horizon, **self.shape)
        if self.drift is not None:
            with located("drift"):
                drift = build_drift(self.drift, principal_rewards, horizon, seed)
            # Every round must now be scored, even if the reply stays the same.
            principal_rewards, agent.is_steady = principal_rewards.copy(), False
            menus = DriftingMenus(menus, drift, principal_rewards, agent.benchmark)
        rewards = reward_source(self.rewards, self.noise if self.noises is None else self.noises, seed)
        return World(menus, agent, rewards, principal_rewards)

    def _draw(self, rng: np.random.Generator) -> Floats:
        raise NotImplementedError

    def _menus(self, seed: int, horizon: int) -> MenuSource:
        raise NotImplementedError


class Game(BaseGame):
    """A principal-agent game with fixed arms.

    Args:
        agent_rewards: What each arm is worth to the agent, s. "random" draws it from U[0, 1] in each run.
        principal_rewards: The principal's mean reward from each arm, θ, or "random".
        arms: The number of arms. Needed only when both are random.
        rewards: "gaussian", "bernoulli", "student-t", or a function of (option, mean, rng).
        noise: The standard deviation of Gaussian and Student rewards: one number, or one for each arm.
        agent: An agent from `incentiva.agents`, by name or class, or your own.
        ties: Whether the agent breaks ties "for" or "against" the principal, or at "random".
        drift: How `principal_rewards` move: "linear", "switch" or "walk" with their settings, or your own.
        delay: How many more offers are made before a choice and its reward come back.
        batch: Outcomes come back this many at a time, `delay` rounds after the last of their offers.
    """

    def __init__(
        self,
        agent_rewards: ArrayLike,
        principal_rewards: ArrayLike,
        *,
        arms: int | None = None,
        rewards: Spec = "gaussian",
        noise: ArrayLike = 1.0,
        agent: Spec = "greedy",
        ties: str = "against",
        drift: Spec = None,
        delay: int = 0,
        batch: int = 1,
    ) -> None:
        vectors = {"agent_rewards": agent_rewards, "principal_rewards": principal_rewards}
        super().__init__(
            vectors, "arms", arms, MAX_ARMS, rewards, noise, agent, ties, drift, Lateness(delay, batch)
        )
        self.arms = self.size

    @property
    def prices(self) -> Floats:
        """The least payment that gets each arm chosen, π*."""
        agent_rewards, _ = map(fixed, (self.agent_rewards, self.principal_rewards))
        return agent_rewards.max() - agent_rewards

    @property
    def gaps(self) -> Floats:
        """How much less than the best arm each arm earns the principal at its price, Δ*."""
        net = -self.prices + fixed(self.principal_rewards)
        return net.max() - net

    def _draw(self, rng: np.random.Generator) -> Floats:
        return rng.random(self.size)

    def _menus(self, seed: int, horizon: int) -> MenuSource:
        return FixedArms(self.size)


class ContextualGame(BaseGame):
    """A game in which each round has a menu of feature vectors. Other arguments are as for `Game`.

    Args:
        agent_rewards: s: an action a is worth ⟨s, a⟩ to the agent. "random" draws a unit vector in each run.
        principal_rewards: θ: the principal's mean reward is ⟨θ, a⟩. Or "random".
        dim: The number of features. Needed only when both are random.
        menus: "random", "catalogue", "table" or "switch", with their settings; or a function of (round, rng).
        max_options: The size of the largest menu that a generator of your own returns.
    """

    def __init__(
        self,
        agent_rewards: ArrayLike,
        principal_rewards: ArrayLike,
        *,
        dim: int | None = None,
        menus: Spec = "random",
        max_options: int = 1_000,
        rewards: Spec = "gaussian",
        noise: float = 1.0,
        agent: Spec = "greedy",
        ties: str = "against",
        drift: Spec = None,
        delay: int = 0,
        batch: int = 1,
    ) -> None:
        with located("menus"):
            # A table is read once, not once a run.
            is_table = resolve("kind of menus", menus, MENUS)[0] is read_menus
            self.menus = build("kind of menus", menus, MENUS) if is_table else menus
        self.max_options = whole("max_options", max_options, 1, MAX_OPTIONS)
        vectors = {"agent_rewards": agent_rewards, "principal_rewards": principal_rewards}
        super().__init__(
            vectors, "dim", dim, MAX_DIM, rewards, noise, agent, ties, drift, Lateness(delay, batch)
        )
        self.dim = self.size

    def _draw(self, rng: np.random.Generator) -> Floats:
        direction = rng.standard_normal(self.size)
        return direction / np.linalg.norm(direction)

    def _menus(self, seed: int, horizon: int) -> MenuSource:
        return menu_source(self.menus, self.size, horizon, self.max_options, seed)
