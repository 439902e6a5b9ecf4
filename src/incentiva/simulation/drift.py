"""The principal's mean rewards, θ, moving from round to round."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from incentiva.compilation import Compiled
from incentiva.core.contracts import Floats, MenuSource
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import Registry, Spec, require_methods
from incentiva.core.validation import MAX_MAGNITUDE, floats, number, whole
from incentiva.primitives.preferences import Preferences
from incentiva.primitives.streams import Purpose, Stream, build_seeded


class Drift(Protocol):
    def move(self, round: int, rewards: Floats) -> None:
        """Change the last round's `rewards`, in place, into those of `round`. Round 0 keeps the game's own."""


def _target(to: ArrayLike, principal_rewards: Floats) -> Floats:
    target = floats("to", to)
    if len(target) != len(principal_rewards):
        raise IncentivaError(
            f"to has {len(target)} numbers, but principal_rewards has {len(principal_rewards)}"
        )
    return target


class Linear(Compiled):
    """In a straight line, reaching `to` in the last round."""

    def __init__(self, principal_rewards: Floats, horizon: int, to: ArrayLike) -> None:
        self.first, self.last = principal_rewards.copy(), _target(to, principal_rewards)
        self.steps = max(horizon - 1, 1)

    def move(self, round: int, rewards: Floats) -> None:
        share = round / self.steps
        for index in range(len(rewards)):
            rewards[index] = (1 - share) * self.first[index] + share * self.last[index]


class Switch(Compiled):
    """To `to` at once, after `at` rounds (by default, half of them)."""

    def __init__(self, principal_rewards: Floats, horizon: int, to: ArrayLike, at: int | None = None) -> None:
        self.last = _target(to, principal_rewards)
        self.at = horizon // 2 if at is None else whole("at", at)

    def move(self, round: int, rewards: Floats) -> None:
        if round >= self.at:
            for index in range(len(rewards)):
                rewards[index] = self.last[index]


class Walk(Compiled):
    """Each number takes a Gaussian step of standard deviation `step`, and is kept between `low` and `high`."""

    def __init__(
        self, rng: Stream, step: float, low: float = -MAX_MAGNITUDE, high: float = MAX_MAGNITUDE
    ) -> None:
        self.rng = rng
        self.step = number("step", step, low=0)
        self.low = number("low", low)
        self.high = number("high", high, low=self.low)

    def move(self, round: int, rewards: Floats) -> None:
        for index in range(len(rewards)):
            moved = rewards[index] + self.step * self.rng.standard_normal()
            rewards[index] = min(max(moved, self.low), self.high)


DRIFTS: Registry = {"linear": Linear, "switch": Switch, "walk": Walk}


class DriftingMenus(Compiled):
    """Moves the rewards as each round's menu is dealt, so that the loop needs no step of its own for it."""

    def __init__(self, inner: MenuSource, drift: Drift, rewards: Floats, benchmark: Preferences) -> None:
        self.inner, self.drift, self.rewards, self.benchmark = inner, drift, rewards, benchmark
        self.menu = inner.menu
        self.round = 0

    def deal(self) -> int:
        if self.round:
            self.drift.move(self.round, self.rewards)
            for reward in self.rewards:
                if not abs(reward) <= MAX_MAGNITUDE:
                    raise IncentivaError("the drift made a mean reward that is not a finite number")
            # The loop scores the options again when this changes.
            self.benchmark.version += 1
        self.round += 1
        return self.inner.deal()


def build_drift(spec: Spec, principal_rewards: Floats, horizon: int, seed: int) -> Drift:
    first = np.array(principal_rewards)
    drift = build_seeded("drift", spec, DRIFTS, seed, Purpose.GAME, principal_rewards=first, horizon=horizon)
    require_methods("drift", drift, "move")
    return drift
