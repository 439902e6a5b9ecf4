"""How the principal's rewards scatter around their means.

The built-in kinds draw the same numbers whatever is chosen, so all principals in a run meet the same luck.
"""

import math
from collections.abc import Callable

import numpy as np

from incentiva.compilation import Compiled, inline
from incentiva.core.contracts import Floats, RewardSource
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import Registry, Spec, as_function, is_builtin, parameters, require_methods, resolve
from incentiva.core.validation import MAX_MAGNITUDE, number
from incentiva.primitives.streams import Purpose, Stream, build_seeded, child_seed


class Gaussian(Compiled):
    def __init__(self, rng: Stream, noise: float = 1.0) -> None:
        self.rng = rng
        self.noise = number("noise", noise, low=0)

    @inline
    def draw(self, option: int, mean: float) -> float:
        return mean + self.noise * self.rng.standard_normal()


class Bernoulli(Compiled):
    def __init__(self, rng: Stream) -> None:
        self.rng = rng

    @inline
    def draw(self, option: int, mean: float) -> float:
        if not 0 <= mean <= 1:
            raise IncentivaError("Bernoulli rewards need every option's mean to lie in [0, 1]")
        return 1.0 if self.rng.random() < mean else 0.0


class StudentT(Compiled):
    """Heavy tails, with standard deviation `noise`."""

    def __init__(self, rng: Stream, noise: float = 1.0, degrees: float = 3.0) -> None:
        self.rng = rng
        self.degrees = number("degrees", degrees, low=2.01)
        self.scale = number("noise", noise, low=0) * math.sqrt(self.degrees / 2 - 1)

    def draw(self, option: int, mean: float) -> float:
        return mean + self.scale * self.rng.standard_normal() / math.sqrt(self.rng.gamma(self.degrees / 2))


class NoiseByArm(Compiled):
    """Scales the scatter of a source whose `noise` is 1."""

    def __init__(self, inner: RewardSource, noises: Floats) -> None:
        self.inner = inner
        self.noises = noises

    def draw(self, option: int, mean: float) -> float:
        return mean + self.noises[option] * self.inner.draw(option, 0.0)


class OwnRewards(Compiled):
    def __init__(self, inner: RewardSource) -> None:
        self.inner = inner

    def draw(self, option: int, mean: float) -> float:
        reward = self.inner.draw(option, mean)
        if reward is None or not abs(reward) <= MAX_MAGNITUDE:
            raise IncentivaError("a user-supplied reward is not a finite number")
        return float(reward)


class _FromFunction:
    def __init__(self, function: Callable[[int, float, np.random.Generator], float], seed: int) -> None:
        self.function = function
        self.rng = np.random.default_rng(seed)

    def draw(self, option: int, mean: float) -> float:
        return self.function(option, mean, self.rng)


REWARDS: Registry = {"gaussian": Gaussian, "bernoulli": Bernoulli, "student-t": StudentT}


def reward_source(spec: Spec, noise: float | Floats, seed: int) -> RewardSource:
    """The rewards that `spec` names. A plain function is called as `function(option, mean, rng)`."""
    if isinstance(noise, np.ndarray):
        family, settings = resolve("kind of rewards", spec, REWARDS)
        if family not in (Gaussian, StudentT) or "noise" in settings:
            raise IncentivaError(
                "a noise for each arm needs Gaussian or Student rewards, without a noise of their own"
            )
        return NoiseByArm(reward_source(spec, 1.0, seed), noise.copy())
    if function := as_function(spec):
        if len(parameters(function)) < 3:
            raise IncentivaError("a function for rewards must take (option, mean, rng)")
        return OwnRewards(_FromFunction(function, child_seed(seed, Purpose.REWARDS)))
    source = build_seeded("kind of rewards", spec, REWARDS, seed, Purpose.REWARDS, noise=noise)
    require_methods("source of rewards", source, "draw")
    return source if is_builtin(type(source)) else OwnRewards(source)
