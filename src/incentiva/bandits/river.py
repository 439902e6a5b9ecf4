"""A policy of the river library, or anything with its `pull` and `update`, as a `Bandit`."""

from typing import Protocol

from incentiva.compilation import Compiled
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import parameters, require_methods
from incentiva.core.validation import positive
from incentiva.primitives.streams import Stream


class Puller(Protocol):
    def pull(self, arm_ids: list[int]) -> int: ...

    def update(self, arm: int, reward: float) -> object: ...


class RiverPolicy(Compiled):
    def __init__(self, policy: Puller, arms: int, rng: Stream, max_payment: object) -> None:
        require_methods("river policy", policy, "pull", "update")
        if "context" in parameters(policy.update):
            raise IncentivaError(f"{type(policy).__name__} is no bandit for fixed arms: it needs a context")
        self.policy, self.arm_ids, self.rng = policy, range(arms), rng
        self.max_payment = positive("max_payment", max_payment)
        # River's Beta takes any reward but 0 for a success, so it could never see a price. BayesUCB holds one.
        names = {type(part).__name__ for part in (policy, getattr(policy, "reward_obj", None))}
        self.counts_successes = bool(names & {"Beta", "BayesUCB"})

    def select(self) -> int:
        return self.policy.pull(list(self.arm_ids))

    def update(self, arm: int, reward: float) -> None:
        self.policy.update(int(arm), self._success(reward) if self.counts_successes else float(reward))

    def _success(self, net: float) -> bool:
        """A coin whose chance rises in line with the net reward, so that the arms keep their order."""
        # A price can pass `max_payment` by a margin, which is at most as much again.
        if not -2 * self.max_payment <= net <= 1:
            raise IncentivaError(
                f"a river policy with a Beta needs rewards from 0 to 1, but one was {net:g} after its price"
            )
        return self.rng.random() < (net + self.max_payment) / (1 + self.max_payment)
