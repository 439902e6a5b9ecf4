"""OFUL (Abbasi-Yadkori, Pál and Szepesvári) and its corruption-weighted form (He, Zhou, Zhang and Gu)."""

import math

from incentiva.bandits.ridge import LEAST_NOISE, RidgeBandit
from incentiva.compilation import inline
from incentiva.core.contracts import Floats
from incentiva.core.validation import number, positive, whole

# The paper's C, in units of the noise.
_CORRUPTION = 4


class OFUL(RidgeBandit):
    """Optimism with β = R·√(d·log((1 + T·L²/λ) / δ)) + √λ·S and δ = 1/T.

    Args:
        noise: R.
        action_bound: L, a bound on an action's norm.
        reward_bound: S, a bound on ‖θ‖. Inside a principal it defaults to its `agent_bound`.
        ridge: λ. The default, (R/S)², is the paper's 1 in the paper's units, and suits any others.
        beta: A β of your own, in place of the formula's.
    """

    def __init__(
        self,
        dim: int,
        horizon: int,
        noise: float = 1.0,
        action_bound: float = 1.0,
        reward_bound: float = 1.0,
        ridge: float | None = None,
        beta: float | None = None,
    ) -> None:
        reward_bound = positive("reward_bound", reward_bound)
        self.noise = max(number("noise", noise, low=0), LEAST_NOISE * reward_bound)
        super().__init__(dim, (self.noise / reward_bound) ** 2 if ridge is None else ridge)
        horizon = whole("horizon", horizon)
        growth = 1 + horizon * positive("action_bound", action_bound) ** 2 / self.ridge
        from_noise = self.noise * math.sqrt(self.dim * math.log(growth * horizon))
        from_ridge = math.sqrt(self.ridge) * reward_bound
        self.beta = from_noise + from_ridge if beta is None else number("beta", beta, low=0)

    def select(self, actions: Floats, prices: Floats) -> int:
        return self.optimistic_choice(actions, prices, self.beta)


class CWOFUL(OFUL):
    """OFUL that gives a reward the weight min(1, α/‖a‖), and adds α·C to β. The defaults are the paper's.

    Args:
        corruption: C, a bound on the total corruption of the rewards. The default is 4·R, and α is R·√d / C.
    """

    def __init__(
        self,
        dim: int,
        horizon: int,
        noise: float = 1.0,
        action_bound: float = 1.0,
        reward_bound: float = 1.0,
        ridge: float | None = None,
        corruption: float | None = None,
    ) -> None:
        super().__init__(dim, horizon, noise, action_bound, reward_bound, ridge)
        self.alpha = math.inf
        corruption = (
            _CORRUPTION * self.noise if corruption is None else number("corruption", corruption, low=0)
        )
        if corruption:
            self.alpha = self.noise * math.sqrt(self.dim) / corruption
            self.beta += self.alpha * corruption

    @inline
    def weight(self, uncertainty: float) -> float:
        return 1.0 if uncertainty <= self.alpha else self.alpha / uncertainty
