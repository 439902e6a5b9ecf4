"""The paper's bounds on expected regret. In the paper's units they are exactly as printed."""

import math

import numpy as np

from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import resolve
from incentiva.core.validation import MAX_DIM, number, positive, whole
from incentiva.simulation.game import Game, fixed
from incentiva.simulation.rewards import REWARDS, Bernoulli, Gaussian

__all__ = ["corollary_1", "lemma_5", "proposition_1", "theorem_1", "theorem_2"]


def _worse_arms(game: Game) -> np.ndarray:
    # Gaps that are zero on paper need not be in floating point.
    scale = max(np.abs(fixed(game.agent_rewards)).max(), np.abs(fixed(game.principal_rewards)).max())
    return game.gaps > 8 * np.spacing(scale)


def theorem_1(
    game: Game, horizon: int, bandit_regret: float, *, max_payment: float = 1.0, as_printed: bool = False
) -> float:
    """IPA's regret is at most this, if its bandit's regret after the search is at most `bandit_regret`.

    The statement counts 1 + K·log₂T search rounds, but its proof supports K·⌈log₂T⌉, which is used
    unless `as_printed` is set.
    """
    horizon, unit = whole("horizon", horizon), positive("max_payment", max_payment)
    searched = 1 + game.arms * math.log2(horizon) if as_printed else game.arms * (horizon - 1).bit_length()
    worst_round = unit + float(np.ptp(fixed(game.principal_rewards)))
    return 2 * unit + worst_round * searched + number("bandit_regret", bandit_regret, low=0)


def corollary_1(game: Game, horizon: int, *, max_payment: float = 1.0, noise: float = 1.0) -> float:
    """The regret of IPA with UCB is at most this, for rewards that are `noise`-subgaussian."""
    horizon, unit = whole("horizon", horizon), positive("max_payment", max_payment)
    noise, log_horizon = number("noise", noise, low=0), math.log(horizon)
    gaps = game.gaps[_worse_arms(game)]
    search = (unit + np.ptp(fixed(game.principal_rewards))) * (1 + 9 * game.arms * math.log2(horizon))
    gap_free = noise * math.sqrt(horizon * game.arms * log_horizon)
    by_gaps = np.sum(4 * noise**2 * log_horizon / gaps)
    return float(3 * unit + 3 * gaps.sum() + search + 8 * min(gap_free, by_gaps))


def proposition_1(game: Game) -> float:
    """The constant c for which every consistent principal has lim inf regret / log T ≥ c.

    It is asymptotic: c·log T is no floor at a finite horizon.
    """
    worse = _worse_arms(game)
    gaps, means = game.gaps[worse], fixed(game.principal_rewards)[worse]
    family, settings = resolve("kind of rewards", game.rewards, REWARDS)
    if family is Gaussian:
        noise = settings.get("noise", game.noise) if game.noises is None else game.noises[worse]
        return float(np.sum(2 * noise**2 / gaps))
    if family is Bernoulli:
        from scipy.special import rel_entr

        # An arm that would lose even with a mean of 1 needs no trying: its divergence is infinite.
        needed = means + gaps
        divergence: Floats = rel_entr(means, needed) + rel_entr(1 - means, 1 - needed)
        return float(np.sum(gaps / divergence))
    raise IncentivaError("Proposition 1 is implemented for Gaussian and Bernoulli rewards")


def lemma_5(dim: int, horizon: int) -> float:
    """Contextual IPA searches in at most this many rounds. The bound is loose: it often exceeds T.

    Like Theorem 2, it assumes that s, θ and every action lie in the unit ball.
    """
    dim = whole("dim", dim, 1, MAX_DIM)
    return 192 * dim * math.log(dim * whole("horizon", horizon))


def theorem_2(dim: int, horizon: int, bandit_regret: float, *, as_printed: bool = False) -> float:
    """Contextual IPA's regret is at most this, if its bandit's is at most `bandit_regret`.

    The statement's leading constant is 2, but its proof supports 4, which is used unless `as_printed` is set.
    """
    return (
        (2 if as_printed else 4) + number("bandit_regret", bandit_regret, low=0) + 7 * lemma_5(dim, horizon)
    )
