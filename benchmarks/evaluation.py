"""`evaluate` against simulated truth: how often its intervals cover, and its error beside plain inverse weighting.

Logs come from `PopulationPrincipal`, or from a simple adaptive rule with a least probability of 0.5%. The estimator
was tuned on variants below 2,000, and is measured on later ones.
"""

import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from harness import heading, report
from scipy.special import expit
from threadpoolctl import threadpool_limits

import incentiva as inc
from incentiva.core.columns import Column
from incentiva.evaluation.estimator import evaluate_log
from incentiva.evaluation.log import Log

MEASURED = 2_000
AMOUNTS, VALUE, LEAST = np.array([0.0, 5, 10, 20]), 30.0, 0.005
BATCHES, SIZE = 12, 1_000
KINDS = ("steady", "seasons", "fading response", "repeated people", "pocket", "thresholds")


class World:
    """Three segments respond unequally, and spending moves the baseline. Every size is drawn for each variant."""

    def __init__(self, kind: str, variant: int) -> None:
        self.kind, self.rng = kind, np.random.default_rng([KINDS.index(kind), variant])
        self.bases, self.gains = self.rng.normal(-1.5, 0.6, 3), self.rng.permutation([0.0, 1.5, 3.5])
        self.power, self.slope = self.rng.uniform(0.5, 1.2), self.rng.normal(0, 0.4)
        self.seasons = np.zeros(BATCHES)
        if kind != "steady":
            self.seasons = self.rng.normal(0, 0.3, BATCHES) + np.linspace(
                0, self.rng.choice([-1, 1]), BATCHES
            )
        self.segments = self.rng.integers(3, size=BATCHES * SIZE)
        self.scores, self.habits = self.rng.standard_normal((2, BATCHES * SIZE))
        self.people = np.arange(BATCHES * SIZE) % (SIZE if kind == "repeated people" else BATCHES * SIZE)
        self.segments, self.scores = self.segments[self.people], self.scores[self.people]
        self.habits = self.habits[self.people] * (1.5 if kind == "repeated people" else 0)
        self.batches = np.arange(BATCHES * SIZE) // SIZE

    def take_up(self, payments: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        segments, scores, batches = self.segments[rows], self.scores[rows], self.batches[rows]
        base = self.bases[segments] + self.slope * scores + self.seasons[batches] + self.habits[rows]
        gains = self.gains[segments]
        if self.kind == "thresholds":
            price = (3 + 3 * gains) * np.exp(0.3 * scores)
            return expit(base) + 0.6 * expit(-base) * expit(8 * np.log(np.maximum(payments, 1e-3) / price))
        if self.kind == "pocket":
            gains = np.where((gains > 0) & (scores > 0.3), 4.5, 0.3)
        if self.kind == "fading response":
            gains = gains * (1 - 0.5 * batches / BATCHES)
        return expit(base + gains * (payments / 20) ** self.power)

    def value(self, payments: np.ndarray) -> float:
        return float(np.mean(self.take_up(payments) * (VALUE - payments)))

    def log(self, payments: np.ndarray, probabilities: np.ndarray, bought: np.ndarray) -> Log:
        size = len(bought)
        labels = Column(np.full(size, np.nan), self.segments.astype(np.int32), "ABC")
        return Log(
            ["no", "buy"],
            np.c_[np.zeros(size), payments],
            np.ones((size, 2), bool),
            probabilities,
            bought,
            VALUE * bought,
            np.tile([0, VALUE], (size, 1)),
            self.people,
            self.batches,
            (labels, Column(np.exp(self.scores))),
        )


def by_principal(world: World, **payments: object) -> Log:
    principal = inc.PopulationPrincipal(
        2,
        BATCHES * SIZE,
        20,
        values=[0, VALUE],
        features=["segment", "spend"],
        seed=int(world.rng.integers(2**31)),
        **payments,
    )
    parts = []
    for first in range(0, BATCHES * SIZE, SIZE):
        rows = slice(first, first + SIZE)
        table = {"segment": np.array(list("ABC"))[world.segments[rows]], "spend": np.exp(world.scores[rows])}
        batch = principal.offer_batch(table)
        bought = 1 * (world.rng.random(SIZE) < world.take_up(batch.payments[:, 1], rows))
        parts.append((batch.payments[:, 1], batch.probabilities, bought))
        principal.observe_batch(batch, bought)
    return world.log(*map(np.concatenate, zip(*parts)))


def by_thompson(world: World) -> Log:
    """Thompson sampling over the amounts within each segment, where every amount keeps `LEAST`."""
    counts, parts = np.ones((2, 3, len(AMOUNTS))), []
    for first in range(0, BATCHES * SIZE, SIZE):
        rows, segments = slice(first, first + SIZE), world.segments[first : first + SIZE]
        draws = world.rng.beta(counts[1], counts[0], (500, *counts[0].shape))
        best = (draws * (VALUE - AMOUNTS) if first else draws).argmax(axis=2)
        shares = (best[..., None] == np.arange(len(AMOUNTS))).mean(axis=0)
        chances = (LEAST + (1 - LEAST * len(AMOUNTS)) * shares)[segments]
        picks = (chances.cumsum(axis=1)[:, :-1] < world.rng.random((SIZE, 1))).sum(axis=1)
        bought = 1 * (world.rng.random(SIZE) < world.take_up(AMOUNTS[picks], rows))
        np.add.at(counts, (bought, segments, picks), 1)
        parts.append((AMOUNTS[picks], chances[np.arange(SIZE), picks], bought))
    return world.log(*map(np.concatenate, zip(*parts)))


class Trial(NamedTuple):
    covers: bool
    difference_covers: bool
    error: float
    plain_error: float
    width: float


def trials(world: World, log: Log, amounts: Sequence[float]) -> list[Trial | None]:
    """For fixed offers and a rule. None where the log is said not to tell."""
    policies = [np.full(log.size, float(amount)) for amount in amounts] + [
        np.where(world.scores > 0, 10.0, 0)
    ]
    done, found = world.value(log.payments[:, 1]), list[Trial | None]()
    for policy in policies:
        try:
            result, truth = evaluate_log(log, np.c_[0 * policy, policy]), world.value(policy)
        except inc.IncentivaError:
            found.append(None)
            continue
        plain = np.mean((log.payments[:, 1] == policy) * log.earned() / log.probabilities)
        covers = (
            result.low <= truth <= result.high,
            result.difference.low <= truth - done <= result.difference.high,
        )
        found.append(Trial(*covers, result.estimate - truth, plain - truth, result.high - result.low))
    return found


def measure(title: str, logger: Callable[[World], Log], variants: range, amounts: Sequence[float]) -> None:
    heading(f"{title}: {len(variants)} logs of each kind, {len(amounts) + 1} policies")
    by_kind, asked = {}, len(KINDS) * len(variants) * (len(amounts) + 1)
    for kind in KINDS:
        worlds = (World(kind, variant) for variant in variants)
        by_kind[kind] = np.array([each for w in worlds for each in trials(w, logger(w), amounts) if each])
        report(f"  {kind}: covered", 100 * by_kind[kind][:, 0].mean(), "%")
    covers, difference_covers, errors, plain_errors, widths = np.vstack(list(by_kind.values())).T
    report("90% intervals cover", 100 * covers.mean(), "%", at_least=85, at_most=97)
    report("  and those of the difference", 100 * difference_covers.mean(), "%", at_least=85, at_most=97)
    report("Said that it cannot tell", 100 * (1 - len(covers) / asked), "%")
    report("Mean width", widths.mean())
    report("Root mean square error", error := np.sqrt(np.mean(errors**2)))
    if set(amounts) <= set(AMOUNTS):
        report(
            "  as a share of plain inverse weighting's",
            error / np.sqrt(np.mean(plain_errors**2)),
            at_most=0.5,
        )


def main(runs: int = 20, first: int = MEASURED) -> None:
    many, few, amounts = range(first, first + runs), range(first, first + runs // 2), AMOUNTS.tolist()
    measure("Another system's log", by_thompson, many, amounts)
    measure("The same, features not named", lambda w: by_thompson(w)._replace(features=None), many, amounts)
    measure("The principal, with amounts", lambda world: by_principal(world, amounts=AMOUNTS), few, amounts)
    measure("The principal, in cents", lambda world: by_principal(world, step=0.01), few, [0, 3, 7.5, 12])


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
