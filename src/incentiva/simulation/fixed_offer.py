"""The best offer that is the same in every round, where it can be found exactly."""

import itertools
from typing import NamedTuple

import numpy as np

from incentiva.agents import Erratic, Greedy, Softmax, Strategic, Types
from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import MAX_HORIZON, checked_seed
from incentiva.simulation.agent_loop import AgentLoop
from incentiva.simulation.game import BaseGame, World
from incentiva.simulation.menus import Catalogue, FixedArms

# Enough to bring any interval down to the spacing of floats.
_HALVINGS = 64
# Each way of giving an option to each type is tried. This many take about a second.
_MOST_ASSIGNMENTS = 20_000


class BestOffer(NamedTuple):
    """Ties are taken to go the principal's way: against them, `utility` is approached by paying a little more."""

    payments: Floats
    #: The principal's mean reward net of payment, a round.
    utility: float


def best_fixed_offer(game: BaseGame, seed: int = 0) -> BestOffer:
    """The payments that earn most if they are offered in every round. `seed` picks the run of a random game."""
    found = best_offer_in(game.set_up(checked_seed(seed), 1)) if isinstance(game, BaseGame) else None
    if found is None:
        raise IncentivaError(
            "the best fixed offer is known only where the options and the rewards never change, and the agent is "
            "greedy, strategic, softmax, erratic at a steady rate, or of a few types"
        )
    return found


def best_offer_in(world: World | AgentLoop) -> BestOffer | None:
    menus, agent = world.menus, world.agent
    if not (type(menus) is FixedArms or (type(menus) is Catalogue and menus.fewest == len(menus.actions))):
        return None

    def by_option(weights: Floats) -> Floats:
        return weights @ menus.menu.T if menus.menu.shape[1] else weights

    means, values = by_option(world.principal_rewards), by_option(agent.benchmark.weights)
    if type(agent) in (Greedy, Strategic):
        return _against_greedy(values, means, 0.0)
    if type(agent) is Erratic and not agent.is_counted and agent.rounds_left > MAX_HORIZON // 2:
        return _against_greedy(values, means, agent.rate)
    if type(agent) is Softmax:
        return _against_softmax(values, means, agent.temperature)
    if type(agent) is Types and len(means) ** len(agent.types) <= _MOST_ASSIGNMENTS:
        return _against_types(by_option(agent.types), agent.shares, means)
    return None


def _against_greedy(values: Floats, means: Floats, slip_rate: float) -> BestOffer:
    prices = values.max() - values
    utilities = (1 - slip_rate) * (means - prices) + slip_rate * (means.mean() - prices / len(means))
    best = utilities.argmax()
    return BestOffer(np.where(np.arange(len(means)) == best, prices, 0.0), float(utilities[best]))


def _against_softmax(values: Floats, means: Floats, temperature: float) -> BestOffer:
    """A utility V can be had if and only if Σ exp((s + π)/τ)·(θ − π − V) ≥ 0 for some π.

    Each term is largest at π = max(θ − V − τ, 0), which leaves one number to bisect.
    """

    def aiming_at(utility: float) -> BestOffer:
        payments = np.maximum(means - utility - temperature, 0)
        weights = np.exp((values + payments - (values + payments).max()) / temperature)
        return BestOffer(payments, float(weights @ (means - payments) / weights.sum()))

    low, high = means.min(), means.max()
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if aiming_at(middle).utility >= middle else (low, middle)
    return aiming_at(low)


def _against_types(values: Floats, shares: Floats, means: Floats) -> BestOffer:
    """For each assignment of options to types, the least payments that bring it about are longest paths."""
    types = np.arange(len(values))
    taken = np.array(list(itertools.product(range(len(means)), repeat=len(types))))
    rows, payments = np.arange(len(taken)), np.zeros((len(taken), len(means)))
    for _, kind in itertools.product(types, types):
        payments[rows, taken[:, kind]] = (values[kind] + payments).max(axis=1) - values[kind, taken[:, kind]]
    paid = payments[rows[:, None], taken]
    tops = np.column_stack([(own + payments).max(axis=1) for own in values])
    holds = (values[types, taken] + paid >= tops - 1e-12 * np.abs(values).max()).all(axis=1)
    utilities = np.where(holds, (means[taken] - paid) @ shares, -np.inf)
    return BestOffer(payments[utilities.argmax()], float(utilities.max()))
