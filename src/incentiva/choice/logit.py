"""The multinomial logit's likelihood, and Newton's method on it."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from incentiva.choice.data import Choices
from incentiva.choice.design import Design
from incentiva.core.contracts import Floats

# Terms are built for this many numbers at a time, so memory does not grow with the data.
_CHUNK = 4_000_000
_MAX_STEPS = 100


class Quadratic(NamedTuple):
    """The log-density linear·θ - ½·θᵀ·precision·θ, up to a constant."""

    precision: Floats
    linear: Floats

    @staticmethod
    def zero(size: int) -> "Quadratic":
        return Quadratic(np.zeros((size, size)), np.zeros(size))

    def plus(self, other: "Quadratic") -> "Quadratic":
        return Quadratic(self.precision + other.precision, self.linear + other.linear)

    def at(self, parameters: Floats) -> float:
        return float(parameters @ (self.linear - 0.5 * self.precision @ parameters))


class Mode(NamedTuple):
    parameters: Floats
    log_likelihood: float
    #: The log-likelihood's second-order expansion there.
    expansion: Quadratic


def probabilities(utilities: Floats) -> Floats:
    """Along the last axis."""
    odds = np.exp(utilities - utilities.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def _expand(chunks: Iterable[tuple[Floats, Choices]], parameters: Floats) -> Mode:
    size = len(parameters)
    log_likelihood, gradient, precision = 0.0, np.zeros(size), np.zeros((size, size))
    for terms, choices in chunks:
        # Options come first, so that sums over them are sums of whole arrays.
        arms, rows = terms.shape[:2]
        flat, counts = terms.reshape(arms * rows, size), np.ascontiguousarray(choices.counts.T)
        available = np.ascontiguousarray(choices.people.available.T)
        utilities = (flat @ parameters).reshape(arms, rows)
        utilities -= np.where(available, utilities, -np.inf).max(axis=0)
        odds = np.exp(np.minimum(utilities, 0)) * available
        total, people = odds.sum(axis=0), counts.sum(axis=0)
        shares = odds / total
        log_likelihood += float((counts * utilities).sum() - people @ np.log(total))
        gradient += (counts - people * shares).ravel() @ flat
        deviations = terms - np.einsum("jn,jnp->np", shares, terms)
        deviations *= np.sqrt(people * shares)[:, :, None]
        deviations = deviations.reshape(flat.shape)
        precision += deviations.T @ deviations
    return Mode(parameters, log_likelihood, Quadratic(precision, gradient + precision @ parameters))


def chunks_of(design: Design, choices: Choices) -> Callable[[], Iterable[tuple[Floats, Choices]]]:
    """Each call goes through the choices, some at a time, with their terms: options × rows × parameters."""
    rows = max(_CHUNK // (design.form.arms * max(design.size, 1)), 1)

    def chunks() -> Iterable[tuple[Floats, Choices]]:
        for first in range(0, choices.people.size, rows):
            part = choices.take(slice(first, first + rows))
            yield np.ascontiguousarray(design.terms(part).transpose(1, 0, 2)), part

    kept = list(chunks()) if choices.people.size <= 4 * rows else None
    return lambda: chunks() if kept is None else kept


def likelihood(design: Design, choices: Choices) -> Callable[[Floats], Mode]:
    chunks = chunks_of(design, choices)
    return lambda parameters: _expand(chunks(), parameters)


def row_scores(design: Design, choices: Choices, parameters: Floats) -> Iterator[Floats]:
    """Some rows at a time: the gradient of each one's log-likelihood."""
    for terms, part in chunks_of(design, choices)():
        shares = probabilities(np.where(part.people.available, (terms @ parameters).T, -np.inf))
        yield np.einsum("nj,jnp->np", part.counts - part.counts.sum(axis=1, keepdims=True) * shares, terms)


def maximise(
    design: Design, choices: Choices, prior: Quadratic, start: Floats | None = None, tolerance: float = 1e-12
) -> Mode:
    """The most probable parameters, to within `tolerance` in log-density."""
    expand = likelihood(design, choices)
    best = expand(np.zeros(design.size) if start is None else start)
    for _ in range(_MAX_STEPS):
        total = best.expansion.plus(prior)
        step = np.linalg.solve(total.precision, total.linear) - best.parameters
        if step @ total.precision @ step < tolerance:
            break
        height = best.log_likelihood + prior.at(best.parameters)
        for halvings in range(40):
            trial = expand(best.parameters + step / 2**halvings)
            if trial.log_likelihood + prior.at(trial.parameters) > height - 1e-12 * abs(height):
                best = trial
                break
        else:
            break
    return best
