"""What each option is worth to the principal: known, or learned from her rewards."""

from typing import Any

import numpy as np

from incentiva.choice.data import People
from incentiva.core.contracts import Floats, Ints


class Values:
    """Learned values are a regression of rewards on the chosen option and its features."""

    def __init__(self, arms: int, dim: int, scale: float, known: Floats | None, noise: float | None) -> None:
        self.arms, self.scale, self.known, self.noise = arms, scale, known, noise
        # Sums of products of (option, features, reward), measured from the first row so that none lose digits.
        self.origin = np.zeros(dim + 1)
        self.moments = np.zeros((arms + dim + 1, arms + dim + 1))

    def add(self, people: People, choices: Ints, rewards: Floats | None) -> None:
        """A reward of NaN is unknown."""
        if self.known is not None or rewards is None or np.isnan(rewards).all():
            return
        heard = ~np.isnan(rewards)
        people, choices, rewards = people.take(heard), choices[heard], rewards[heard]
        rows = np.column_stack([people.features[np.arange(len(choices)), choices], rewards])
        if not self.moments.any():
            self.origin = rows[0].copy()
        rows = np.column_stack([np.eye(self.arms)[choices], rows - self.origin])
        self.moments += rows.T @ rows

    def belief(self) -> tuple[Floats, Floats]:
        """The coefficients' mean, and a root of their covariance."""
        arms, size = self.arms, len(self.moments) - 1
        if self.known is not None:
            return np.r_[self.known, np.zeros(size - arms)], np.zeros((size, size))
        count = self.moments[:arms, :arms].trace()
        means = self.moments[:arms, arms:].sum(axis=0) / max(count, 1)
        variances = np.maximum(self.moments.diagonal()[arms:] / max(count, 1) - means**2, 0)
        # An option that nobody has taken yet may be worth far more than it could cost.
        prior_variance = 4 * self.scale**2 + 4 * variances[-1]
        ridge = np.r_[np.ones(arms), 4 * np.where(variances[:-1] > 0, variances[:-1], 1e12)] / prior_variance
        centre = np.r_[np.full(arms, means[-1]), np.zeros(size - arms)]
        gram, target = self.moments[:size, :size], self.moments[:size, -1]
        variance = variances[-1] + self.scale**2 / (count + 1) if self.noise is None else self.noise**2
        for _ in range(2):
            variance = max(variance, 1e-10 * prior_variance)
            root = np.linalg.inv(np.linalg.cholesky(gram / variance + np.diag(ridge))).T
            mean = root @ (root.T @ (target / variance + ridge * centre))
            if self.noise is None:
                residual = max(self.moments[-1, -1] - mean @ (2 * target - gram @ mean), 0)
                variance = (residual + self.scale**2) / (max(count - size, 0) + 1)
        return mean, root

    def of(self, people: People, coefficients: Floats) -> Floats:
        """people × options. `coefficients` may have a row a person."""
        constants, weights = coefficients[..., : self.arms], coefficients[..., self.arms :, None]
        if self.known is not None:
            return np.tile(self.known, (people.size, 1))
        return constants + self.origin[-1] + ((people.features - self.origin[:-1]) @ weights)[..., 0]

    def arrays(self) -> dict[str, np.ndarray]:
        return {"origin": self.origin, "moments": self.moments}

    def restore(self, arrays: Any) -> None:
        self.origin, self.moments = np.array(arrays["origin"]), np.array(arrays["moments"])
