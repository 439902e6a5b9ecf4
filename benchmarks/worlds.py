"""Made-up customer bases whose truth is known, written apart from the package's own populations.

A `variant` redraws a world's weights. Variants 0 to 9 of `KINDS` are for tuning and 10 to 13 for measuring.
Nothing is tuned on `HELD_OUT` or `three_options`.
"""

import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit, ndtr

import incentiva as inc
from incentiva.agents.populations import Personal
from incentiva.choice.data import People

Table = dict[str, np.ndarray]

VALUE, MAX_PAYMENT = 20.0, 15.0
LEVELS = np.linspace(0, MAX_PAYMENT, 61)
KINDS = ("alike", "segments", "smooth", "pocket", "rare")
HELD_OUT = ("thresholds", "stores")
NUMBERS = ("age", "spend", "recency", "visits", "score")
CATEGORIES = {
    "segment": list("ABCD"),
    "channel": ["web", "app", "store"],
    "region": [f"r{i:02}" for i in range(12)],
}
STORES = [f"s{i:03}" for i in range(300)]


class World(NamedTuple):
    kind: str
    variant: int

    @property
    def categories(self) -> dict[str, list[str]]:
        return CATEGORIES | ({"shop": STORES} if self.kind == "stores" else {})

    def people(self, rng: np.random.Generator, count: int) -> Table:
        table = {
            "age": rng.integers(18, 80, count).astype(float),
            "spend": np.round(np.exp(rng.normal(4.5, 1.0, count)), 2),
            "recency": rng.integers(1, 366, count).astype(float),
            "visits": rng.poisson(3, count).astype(float),
            "score": np.round(rng.normal(600, 80, count)),
        }
        table |= {name: rng.choice(levels, count) for name, levels in CATEGORIES.items()}
        if self.kind == "stores":  # A few are large, and most are small.
            sizes = 1 / np.arange(5, 5 + len(STORES))
            table["shop"] = rng.choice(STORES, count, p=sizes / sizes.sum())
        return table

    def take_up(self, table: Table, payments: np.ndarray) -> np.ndarray:
        """The chance of acting. `payments` is people × offers."""
        rng = np.random.default_rng([(KINDS + HELD_OUT).index(self.kind), self.variant])
        z, share = _standard(table)[:, rng.permutation(5)], payments / MAX_PAYMENT
        segment = rng.permutation(4)[np.searchsorted(CATEGORIES["segment"], table["segment"])]
        in_channel = table["channel"] == rng.choice(CATEGORIES["channel"])
        base = z[:, :3] @ rng.normal(0, 0.35, 3)
        shape = [share, np.sqrt(share), -np.expm1(-3 * share)][rng.integers(3)]
        match self.kind:
            case "alike":  # Everyone responds to money in the same way.
                base, gain = base - 1.8 + 0.4 * in_channel, np.full(len(z), 3.5)
            case "segments":  # Sure things, persuadables, lost causes, and those whom an offer puts off.
                base = base + np.array([0.8, -2.0, -3.0, -0.8])[segment]
                gain = np.array([0.5, 5.0, 0.5, -1.0])[segment]
            case "smooth":
                base, gain = base - 2.0 + 0.4 * z[:, 3] ** 2, 2.5 * np.exp(0.5 * z[:, 0] - 0.35 * z[:, 4])
            case "pocket":  # Only two conditions together make a person respond.
                base, gain = base - 1.5, np.where(~in_channel & (z[:, 1] > 0), 5.0, 0.5)
            case "rare":  # A few percent act at all.
                base, gain = base - 3.8, 0.5 + 3.0 * (segment < 2) + 0.7 * np.tanh(z[:, 0])
            case "thresholds":  # Features set the price at which a person gives in. This is no logit.
                price = np.array([2.0, 4.0, 7.0, 11.0])[segment] * np.exp(0.3 * z[:, 3])
                anyway = expit(base - 2.0)[:, None]
                return anyway + 0.7 * (1 - anyway) * ndtr(
                    np.log(np.maximum(payments, 1e-9) / price[:, None]) / 0.25
                )
            case _:  # Each store has a baseline and a response of its own.
                own = rng.standard_normal((2, len(STORES)))[:, np.searchsorted(STORES, table["shop"])]
                base, gain = base - 1.8 + 0.6 * own[0], 2.5 + 1.5 * own[1] + 0.5 * z[:, 3]
        return expit(base[:, None] + gain[:, None] * shape)


def _standard(table: Table) -> np.ndarray:
    columns = np.column_stack([np.log(table[name]) if name == "spend" else table[name] for name in NUMBERS])
    return (columns - [48.5, 4.5, 183, 3, 600]) / [18, 1, 105, 1.73, 80]


class Player(Protocol):
    def offer(self, table: Table) -> np.ndarray: ...
    def observe(self, table: Table, payments: np.ndarray, acted: np.ndarray) -> None: ...


class Score(NamedTuple):
    #: Regret, as a percentage of all that the best personal offers gain over offering nothing.
    loss: float
    #: CPU time inside the player's own calls.
    seconds: float


def play(world: World, make: Callable[[World, int], Player], batches: int = 20, size: int = 1000) -> Score:
    """`make` gets the world, for its columns and as a seed, and the number of people to come."""
    rng, player = np.random.default_rng([7, world.variant]), make(world, batches * size)
    regret = attainable = seconds = 0.0
    for _ in range(batches):
        table = world.people(rng, size)
        start = time.process_time()
        payments = player.offer(table)
        seconds += time.process_time() - start
        profits = world.take_up(table, np.tile(LEVELS, (size, 1))) * (VALUE - LEVELS)
        chances = world.take_up(table, payments[:, None])[:, 0]
        regret += (profits.max(axis=1) - chances * (VALUE - payments)).sum()
        attainable += (profits.max(axis=1) - profits[:, 0]).sum()
        acted, start = rng.random(size) < chances, time.process_time()
        player.observe(table, payments, acted)
        seconds += time.process_time() - start
    return Score(100 * regret / attainable, seconds)


def three_options(variant: int, batch: int = 1000) -> inc.PopulationGame:
    """Home delivery, a locker or the shop. Distances differ by option, and not everyone has a locker.

    Money moves the young toward the locker, and those with a small basket toward the shop.
    """
    rng, count = np.random.default_rng([8, variant]), 20_000
    distances = np.c_[np.zeros(count), rng.lognormal(0, 0.6, count), rng.lognormal(0.8, 0.6, count)]
    age, basket, idle = rng.uniform(18, 80, count), rng.lognormal(3.5, 0.8, count), rng.normal(size=count)
    available = np.c_[np.ones(count, bool), rng.random(count) < 0.7, rng.random(count) < 0.9]
    features = np.stack(np.broadcast_arrays(distances, *(x[:, None] for x in (age, basket, idle))), axis=2)
    utilities = (
        np.r_[0, rng.normal(-1, 0.3, 2)] - 0.35 * distances - np.outer(np.log(basket) - 3.5, [0, 0.4, 0.2])
    )
    gains = np.c_[np.ones(count), 4 * expit((45 - age) / 8), np.where(basket < 30, 3.5, 0.5)]
    menus = People(features * available[:, :, None], available)
    population = Personal(menus, utilities, gains[:, :, None], lambda paid: (paid / 6)[None] ** 0.7)
    return inc.PopulationGame(population, [0, 7, 10], 6, payable=[1, 2], batch=batch)
