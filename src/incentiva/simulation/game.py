"""The description of a game: everything but the principal."""

from typing import NamedTuple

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
        noise: float,
        agent: Spec,
        ties: str,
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
        self.noise = number("noise", noise, low=0)
        # Mistakes show now, and not in the middle of a study.
        self.set_up(seed=0, horizon=1)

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
        return World(menus, agent, reward_source(self.rewards, self.noise, seed), principal_rewards)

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
        noise: The standard deviation of Gaussian and Student rewards.
        agent: An agent from `incentiva.agents`, by name or class, or your own.
        ties: Whether the agent breaks ties "for" or "against" the principal, or at "random".
    """

    def __init__(
        self,
        agent_rewards: ArrayLike,
        principal_rewards: ArrayLike,
        *,
        arms: int | None = None,
        rewards: Spec = "gaussian",
        noise: float = 1.0,
        agent: Spec = "greedy",
        ties: str = "against",
    ) -> None:
        vectors = {"agent_rewards": agent_rewards, "principal_rewards": principal_rewards}
        super().__init__(vectors, "arms", arms, MAX_ARMS, rewards, noise, agent, ties)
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
    ) -> None:
        with located("menus"):
            # A table is read once, not once a run.
            is_table = resolve("kind of menus", menus, MENUS)[0] is read_menus
            self.menus = build("kind of menus", menus, MENUS) if is_table else menus
        self.max_options = whole("max_options", max_options, 1, MAX_OPTIONS)
        vectors = {"agent_rewards": agent_rewards, "principal_rewards": principal_rewards}
        super().__init__(vectors, "dim", dim, MAX_DIM, rewards, noise, agent, ties)
        self.dim = self.size

    def _draw(self, rng: np.random.Generator) -> Floats:
        direction = rng.standard_normal(self.size)
        return direction / np.linalg.norm(direction)

    def _menus(self, seed: int, horizon: int) -> MenuSource:
        return menu_source(self.menus, self.size, horizon, self.max_options, seed)
