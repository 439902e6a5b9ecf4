"""What a policy would earn by a regression, corrected by weighted residuals, and how far that may be out.

An offer earns net[usual] + Σ 1{choice = k}·(net[k] - net[usual]) + a rest. Each of the commonest options k has a
logit, and the rest a linear regression. For each such part z, with mean μ(θ) and stakes s,

    estimate = mean(s·μ at the policy) + Σ weight·s·(z - μ at the logged offer).

To first order its error is Σ (weight·s + x·v)·(z - μ) - v·Λθ, where v = H⁻¹·∂estimate/∂θ, H is the posterior's
precision and Λ the prior's. The last term is what the log cannot correct, and it has the variance v·Λv.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from incentiva.core.contracts import Floats, Ints
from incentiva.evaluation.log import Log
from incentiva.evaluation.terms import Terms

_MOST_LOGITS = 4
_ROWS_FITTED, _ROWS_AT_ONCE = 50_000, 20_000
_MOST_STEPS, _TOLERANCE, _LONGEST_STEP = 25, 0.05, 3.0
# A block's prior deviation counts for as much as this many terms that are known exactly.
_PRIOR_TERMS = 8.0


class Corrected(NamedTuple):
    estimate: float
    #: Each offer's share of the error.
    errors: Floats
    #: The variance of their sum if the regression is right and offers are independent. It holds up when few act.
    modelled_variance: float
    #: Independent errors that the log cannot correct, as deviations.
    doubts: Floats


class _Part(NamedTuple):
    outcomes: Floats
    is_logit: bool
    #: Who could have had this outcome.
    applies: np.ndarray
    stakes: Floats
    policy_stakes: Floats

    def moments(self, lines: Floats, rows: Ints) -> tuple[Floats, Floats]:
        """The mean and its slope, which is also the variance."""
        means = expit(lines) if self.is_logit else lines
        return means * self.applies[rows], (means * (1 - means) if self.is_logit else 1.0) * self.applies[
            rows
        ]


class _Fitted(NamedTuple):
    parameters: Floats
    covariance: Floats
    prior_variances: Floats


def corrected(log: Log, policy: Floats, terms: Terms, weightings: list[Floats]) -> list[Corrected]:
    """One estimate for each weighting of the offers. Each weighting sums to 1."""
    certain, parts = _parts(log, policy)
    weights, sample = np.array(weightings), _sample(log.size, weightings[0])
    design = terms.matrix(sample, log.payments)
    predicted, errors, corrections = certain.copy(), np.zeros(weights.shape), np.zeros(len(weights))
    variances, doubts = np.zeros(len(weights)), [np.zeros((len(weights), 0))]
    for part in parts:
        fitted = _fit(part, design, sample, terms)
        residuals, slopes = np.empty((2, log.size))
        gradients = np.zeros((len(weights), len(fitted.parameters)))
        for rows in _pieces(log.size):
            would, did = terms.matrix(rows, policy), terms.matrix(rows, log.payments)
            means, policy_slopes = part.moments(would @ fitted.parameters, rows)
            predicted[rows] += part.policy_stakes[rows] * means
            means, slopes[rows] = part.moments(did @ fitted.parameters, rows)
            residuals[rows] = part.outcomes[rows] - means
            gradients += (part.policy_stakes[rows] * policy_slopes / log.size) @ would
            gradients -= (weights[:, rows] * part.stakes[rows] * slopes[rows]) @ did
        pulls, leverages = gradients @ fitted.covariance, weights * part.stakes
        corrections += leverages @ residuals
        leverages[:, sample] += pulls @ design.T
        errors += leverages * residuals
        variances += leverages**2 @ (slopes if part.is_logit else residuals**2)
        doubts.append(pulls / np.sqrt(fitted.prior_variances))
    errors += (predicted - predicted.mean()) / log.size
    estimates, variances = predicted.mean() + corrections, variances + predicted.var() / log.size
    return [
        Corrected(*each) for each in zip(estimates.tolist(), errors, variances.tolist(), np.hstack(doubts))
    ]


def _parts(log: Log, policy: Floats) -> tuple[Floats, list[_Part]]:
    """What the policy earns if everyone takes the usual option, and the parts that add to that."""
    worth, counts = log.worth(), np.bincount(log.choices, minlength=len(log.options))
    usual, *others = np.argsort(-counts, kind="stable")[: 1 + _MOST_LOGITS].tolist()
    net, policy_net = (worth - each - log.contact_costs(each)[:, None] for each in (log.payments, policy))
    parts = [
        _Part(
            1.0 * (log.choices == option),
            True,
            log.available[:, option],
            net[:, option] - net[:, usual],
            policy_net[:, option] - policy_net[:, usual],
        )
        for option in others
    ]
    rest = log.earned() - net[:, usual] - sum(part.outcomes * part.stakes for part in parts)
    if (unit := np.sqrt(np.mean(rest**2))) > 1e-9 * np.abs(net).max():
        stakes = np.full(log.size, unit)
        parts.append(_Part(rest / unit, False, np.ones(log.size, bool), stakes, stakes))
    return policy_net[:, usual], parts


def _sample(size: int, weights: Floats) -> Ints:
    """The rows to fit on. Those that speak of the policy may be few, so they get up to half of the places."""
    if size <= _ROWS_FITTED:
        return np.arange(size)
    chances = _ROWS_FITTED / 2 * (1 / size + weights)
    return np.flatnonzero(np.random.default_rng(0).random(size) < chances)


def _pieces(size: int) -> Iterator[Ints]:
    return (np.arange(first, min(first + _ROWS_AT_ONCE, size)) for first in range(0, size, _ROWS_AT_ONCE))


def _fit(part: _Part, design: Floats, rows: Ints, terms: Terms) -> _Fitted:
    """Newton's method, with MacKay's update of each block's prior variance after each step."""
    parameters, variances = np.zeros(design.shape[1]), (terms.deviations**2)[terms.blocks]
    single = design.astype(np.float32)
    for _ in range(_MOST_STEPS):
        means, slopes = part.moments(design @ parameters, rows)
        scaled = single * np.sqrt(slopes).astype(np.float32)[:, None]
        covariance = np.linalg.inv(scaled.T @ scaled + np.diag(1 / variances))
        gradient = (part.outcomes[rows] - means) @ design - parameters / variances
        step = covariance @ gradient
        # Far from the mode, a whole step on a logit can overshoot.
        length = np.abs(design @ step).max() if part.is_logit else 0.0
        parameters = parameters + step / max(length / _LONGEST_STEP, 1)
        fitted = _Fitted(parameters, covariance, variances)
        if step @ gradient < _TOLERANCE:
            break
        known = np.bincount(terms.blocks, 1 - covariance.diagonal() / variances)
        squares = np.bincount(terms.blocks, parameters**2) + _PRIOR_TERMS * terms.deviations**2
        variances = (squares / (known + _PRIOR_TERMS))[terms.blocks]
    return fitted
