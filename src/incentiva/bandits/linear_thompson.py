"""Thompson sampling for linear rewards (Agrawal and Goyal)."""

from incentiva.bandits.ridge import LEAST_NOISE, RidgeBandit, best_net_of_price, check_menu
from incentiva.compilation.linalg import add_scaled, apply
from incentiva.core.contracts import Floats
from incentiva.core.validation import number, positive
from incentiva.primitives.streams import Stream


class LinearThompson(RidgeBandit):
    """Draws θ from N(θ̂, noise²·Σ⁻¹): its posterior under Gaussian noise and the prior N(0, reward_bound²·I)."""

    def __init__(
        self, dim: int, noise: float = 1.0, reward_bound: float = 1.0, rng: Stream | None = None
    ) -> None:
        bound = positive("reward_bound", reward_bound)
        self.noise = max(number("noise", noise, low=0), LEAST_NOISE * bound)
        super().__init__(dim, ridge=(self.noise / bound) ** 2)
        self.rng = Stream() if rng is None else rng

    def select(self, actions: Floats, prices: Floats) -> int:
        check_menu(actions, prices, self.dim)
        draw = self.estimate.copy()
        for row in range(self.dim):
            add_scaled(draw, self.noise * self.rng.standard_normal(), self.root[row])
        return best_net_of_price(apply(actions, draw), prices)
