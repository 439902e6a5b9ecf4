"""What is believed of a model's parameters: a mixture of Gaussians."""

from typing import NamedTuple

import numpy as np

from incentiva.choice.design import Design
from incentiva.choice.logit import Quadratic
from incentiva.choice.response import shape_prior
from incentiva.core.contracts import Floats

# In units of utility: for a constant, for one deviation of an option's feature, and for one of a person's.
_CONSTANT_SPREAD, _FEATURE_SPREAD, _PERSONAL_SPREAD = 2.5, 2.0, 0.7


class Posterior(NamedTuple):
    """Component (b, s) has the mean `offsets[b] + gains[b] @ shapes[s]`, and `roots[b]` for its spread."""

    weights: Floats
    offsets: Floats
    gains: Floats
    shapes: Floats
    roots: Floats

    @staticmethod
    def gaussian(density: Quadratic) -> "Posterior":
        root = np.linalg.inv(np.linalg.cholesky(density.precision)).T
        mean = root @ (root.T @ density.linear)
        return Posterior(
            np.ones((1, 1)), mean[None], np.zeros((1, len(mean), 0)), np.zeros((1, 0)), root[None]
        )

    @staticmethod
    def flexible(design: Design, evidence: Quadratic) -> "Posterior":
        """Under the prior of many shapes. It is exact when the log-likelihood is the quadratic `evidence`."""
        prior, base = shape_prior(), design.base_size
        precisions = np.repeat(
            (evidence.precision + _base_precision(design))[None], len(prior.blur_precisions), 0
        )
        precisions[:, base:, base:] += prior.blur_precisions
        factors = np.linalg.cholesky(precisions)
        whiteners = np.linalg.inv(factors)
        roots = whiteners.transpose(0, 2, 1)
        offsets, gains = whiteners @ evidence.linear, whiteners[:, :, base:] @ prior.blur_precisions
        whitened_means = offsets[:, :, None] + gains @ prior.shapes.T
        log_weights = 0.5 * np.einsum("bps,bps->bs", whitened_means, whitened_means) - prior.shape_costs
        log_weights += (prior.blur_log_weights - np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1))[
            :, None
        ]
        weights = np.exp(log_weights - log_weights.max())
        return Posterior(
            weights / weights.sum(), (roots @ offsets[:, :, None])[..., 0], roots @ gains, prior.shapes, roots
        )

    def mean(self) -> Floats:
        shapes = self.weights @ self.shapes
        return self.weights.sum(axis=1) @ self.offsets + np.einsum("bpk,bk->p", self.gains, shapes)

    def covariance(self) -> Floats:
        means = self.offsets[:, :, None] + self.gains @ self.shapes.T - self.mean()[:, None]
        within = self.weights.sum(axis=1)[:, None, None] * self.roots @ self.roots.transpose(0, 2, 1)
        return (within + (means * self.weights[:, None]) @ means.transpose(0, 2, 1)).sum(axis=0)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        cumulative = self.weights.cumsum()
        picks = np.searchsorted(cumulative, rng.random(count) * cumulative[-1])
        blurs, shapes = np.divmod(picks, len(self.shapes))
        draws = rng.standard_normal((count, self.offsets.shape[1]))
        for blur, (offset, gain, root) in enumerate(zip(self.offsets, self.gains, self.roots)):
            rows = blurs == blur
            draws[rows] = offset + self.shapes[shapes[rows]] @ gain.T + draws[rows] @ root.T
        return draws


def _base_precision(design: Design) -> Floats:
    spreads = np.full(design.size, np.inf)
    spreads[design.blocks.constants] = _CONSTANT_SPREAD
    spreads[design.blocks.of_options] = _FEATURE_SPREAD
    spreads[design.blocks.of_person] = _PERSONAL_SPREAD
    return np.diag(spreads**-2.0) + design.cost_tie()


def wide_prior(design: Design) -> Quadratic:
    """One Gaussian that covers the flexible prior. The likelihood is expanded at the mode under it."""
    prior, base = shape_prior(), design.base_size
    precision, linear = _base_precision(design), np.zeros(design.size)
    precision[base:, base:] += prior.precision
    linear[base:] = prior.precision @ prior.mean
    return Quadratic(precision, linear)
