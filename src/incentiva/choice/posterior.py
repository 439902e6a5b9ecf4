"""What is believed of a model's parameters: a mixture of Gaussians for the response, and a Gaussian given that."""

from typing import NamedTuple

import numpy as np

from incentiva.choice.logit import Quadratic
from incentiva.choice.response import KNOTS, shape_prior
from incentiva.choice.selection import inverse_root
from incentiva.core.contracts import Floats


class Mixture(NamedTuple):
    """Component (b, s) has the mean `offsets[b] + gains[b] @ shapes[s]`, and `roots[b]` for its spread."""

    weights: Floats
    offsets: Floats
    gains: Floats
    roots: Floats

    @staticmethod
    def of(evidence: Quadratic) -> "Mixture":
        """Under the prior of many shapes. It is exact when the log-likelihood is the quadratic `evidence`."""
        prior = shape_prior()
        roots = np.array([inverse_root(evidence.precision + blur) for blur in prior.blur_precisions])
        whiteners = roots.transpose(0, 2, 1)
        offsets, gains = whiteners @ evidence.linear, whiteners @ prior.blur_precisions
        whitened_means = offsets[:, :, None] + gains @ prior.shapes.T
        log_weights = 0.5 * np.einsum("bps,bps->bs", whitened_means, whitened_means) - prior.shape_costs
        log_weights += (prior.blur_log_weights + np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1))[
            :, None
        ]
        weights = np.exp(log_weights - log_weights.max())
        return Mixture(weights / weights.sum(), (roots @ offsets[:, :, None])[..., 0], roots @ gains, roots)

    def mean(self) -> Floats:
        shapes = self.weights @ shape_prior().shapes
        return self.weights.sum(axis=1) @ self.offsets + np.einsum("bpk,bk->p", self.gains, shapes)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        cumulative, known = self.weights.cumsum(), shape_prior().shapes
        blurs, shapes = np.divmod(np.searchsorted(cumulative, rng.random(count) * cumulative[-1]), len(known))
        draws = rng.standard_normal((count, len(KNOTS)))
        for blur, (offset, gain, root) in enumerate(zip(self.offsets, self.gains, self.roots)):
            rows = blurs == blur
            draws[rows] = offset + known[shapes[rows]] @ gain.T + draws[rows] @ root.T
        return draws


class Posterior(NamedTuple):
    """The response comes last. Given it, the rest has the mean `centre + slopes @ response` and the spread `root`."""

    centre: Floats
    root: Floats
    slopes: Floats
    response: Mixture | None = None

    @staticmethod
    def gaussian(density: Quadratic) -> "Posterior":
        root = inverse_root(density.precision)
        return Posterior(root @ (density.linear @ root), root, np.zeros((len(root), 0)))

    @staticmethod
    def flexible(density: Quadratic) -> "Posterior":
        """`density` has every prior in it but the response's."""
        rest, response = slice(-len(KNOTS)), slice(-len(KNOTS), None)
        centre, root, _, _ = Posterior.gaussian(
            Quadratic(density.precision[rest, rest], density.linear[rest])
        )
        coupling = density.precision[response, rest]
        whitened = coupling @ root
        marginal = Quadratic(
            density.precision[response, response] - whitened @ whitened.T,
            density.linear[response] - coupling @ centre,
        )
        return Posterior(centre, root, -root @ whitened.T, Mixture.of(marginal))

    def mean(self) -> Floats:
        response = self.response.mean() if self.response else np.zeros(0)
        return np.r_[self.centre + self.slopes @ response, response]

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        responses = self.response.draw(rng, count) if self.response else np.zeros((count, 0))
        noise = rng.standard_normal((count, len(self.centre))) @ self.root.T
        return np.hstack([self.centre + responses @ self.slopes.T + noise, responses])
