"""The description of a game: everything but the principal."""

from typing import Any, NamedTuple

import numpy as np

from incentiva.agents import seat_agent
from incentiva.compilation import Compiled, inline
from incentiva.contracts import Floats
from incentiva.errors import IncentivaError
from incentiva.parts import Spec
from incentiva.preferences import Preferences
from incentiva.simulation.rewards import reward_source
from incentiva.validation import MAX_ARMS, floats, number, whole


class FixedArms(Compiled):
    """The same options every round, without features."""

    def __init__(self, arms: int) -> None:
        self.capacity = arms
        self.menu = np.zeros((arms, 0))

    @inline
    def deal(self) -> int:
        """Put the next round's options in the first rows of `menu`, and say how many they are."""
        return self.capacity


class World(NamedTuple):
    """A game set up for one run."""

    menus: Any
    agent: Any
    rewards: Any
    principal_rewards: Floats


class Game:
    """A principal-agent game with fixed arms.

    Args:
        agent_rewards: What each arm is worth to the agent, s.
        principal_rewards: The principal's mean reward from each arm, θ.
        rewards: "gaussian", "bernoulli", "student-t", or a function of (option, mean, rng).
        noise: The standard deviation of Gaussian and Student rewards.
        agent: An agent from `incentiva.agents`, by name or class, or your own.
        ties: Whether the agent breaks ties "for" the principal, "against" her, or at "random".
    """

    def __init__(
        self,
        agent_rewards: Any,
        principal_rewards: Any,
        *,
        rewards: Spec = "gaussian",
        noise: float = 1.0,
        agent: Spec = "greedy",
        ties: str = "against",
    ) -> None:
        self.agent_rewards = floats("agent_rewards", agent_rewards)
        self.principal_rewards = floats("principal_rewards", principal_rewards)
        self.arms = whole("the number of arms", len(self.agent_rewards), 1, MAX_ARMS)
        if len(self.principal_rewards) != self.arms:
            raise IncentivaError(
                f"agent_rewards has {self.arms} numbers, "
                f"but principal_rewards has {len(self.principal_rewards)}"
            )
        self.rewards, self.agent, self.ties = rewards, agent, ties
        self.noise = number("noise", noise, low=0)
        # Mistakes show now, and not in the middle of a study.
        self.set_up(seed=0, horizon=1)

    @property
    def prices(self) -> Floats:
        """The least payment that gets each arm chosen, π*."""
        return self.agent_rewards.max() - self.agent_rewards

    @property
    def gaps(self) -> Floats:
        """How much less than the best arm each arm earns the principal at its price, Δ*."""
        net = self.principal_rewards - self.prices
        return net.max() - net

    def set_up(self, seed: int, horizon: int) -> World:
        preferences = Preferences(self.agent_rewards, self.arms)
        agent = seat_agent(self.agent, preferences, seed, ties=self.ties, arms=self.arms, horizon=horizon)
        rewards = reward_source(self.rewards, self.noise, seed)
        return World(FixedArms(self.arms), agent, rewards, self.principal_rewards)
