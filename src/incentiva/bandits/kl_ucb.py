"""KL-UCB for bounded rewards (Garivier and Cappé)."""

import math

from incentiva.bandits.index import IndexBandit
from incentiva.compilation import inline, kernel
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import number, whole

# Newton's method needs a handful of steps from its start. This only bounds the loop.
_MAX_STEPS = 50
# As a share of the bonus. Newton's error is about the square of its last step, so ten digits are then right.
_LAST_STEP = 1e-5
# Of a Bernoulli distribution, at a mean of 1/2.
_LARGEST_VARIANCE = 0.25


class KLUCB(IndexBandit):
    """For raw rewards in [low, high]. The index is the largest mean q with n·kl(mean, q) ≤ log T."""

    def __init__(self, arms: int, horizon: int, low: float = 0.0, high: float = 1.0) -> None:
        super().__init__(arms)
        self.low, self.high = number("low", low), number("high", high)
        if self.high <= self.low:
            raise IncentivaError(f"high ({high}) must be above low ({low})")
        self.log_horizon = math.log(whole("horizon", horizon))

    @inline
    def check_reward(self, reward: float) -> None:
        if not self.low <= reward <= self.high:
            raise IncentivaError(
                "KL-UCB met a reward outside [low, high], which is [0, 1] by default: "
                "set those to the rewards' range, or use another bandit for unbounded rewards"
            )

    def index(self, total: float, count: float) -> float:
        span = self.high - self.low
        mean = min(max((total / count - self.low) / span, 0.0), 1.0)
        return self.low + span * kl_upper_bound(mean, self.log_horizon / count)


@kernel
def kl_upper_bound(mean: float, budget: float) -> float:
    """The largest q with kl(mean, q) ≤ budget, where kl(p, q) = p·log(p/q) + (1 - p)·log((1 - p)/(1 - q))."""
    if mean >= 1 or budget <= 0:
        return mean
    if mean <= 0:
        return -math.expm1(-budget)
    # Solve for y = -log(1 - q), in which kl is convex and almost linear near q = 1.
    level = budget - mean * math.log(mean) - (1 - mean) * math.log1p(-mean)
    y = level / (1 - mean)
    # Since kl ≥ (q - mean)² / (2·max variance between them), this also lies above the root.
    nearer = mean + min(
        math.sqrt(2 * budget * max(mean * (1 - mean), _LARGEST_VARIANCE if mean < 0.5 else 0.0)),
        budget + math.sqrt(budget * (budget + 2 * mean)),
    )
    if nearer < 1:
        y = min(y, -math.log1p(-nearer))
    for _ in range(_MAX_STEPS):
        q = -math.expm1(-y)
        step = ((1 - mean) * y - mean * math.log(q) - level) / (1 - mean / q)
        if not step > 0:
            break
        y -= step
        if step < _LAST_STEP * (q - mean):
            break
    return -math.expm1(-y)
