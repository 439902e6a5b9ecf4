"""`offer` for menus of feature vectors."""

import numpy as np
from numpy.typing import ArrayLike

from incentiva.compilation import inline, kernel
from incentiva.compilation.arrays import empty
from incentiva.compilation.lanes import LANES, each, greater, greatest_of, load_part, store_part
from incentiva.compilation.linalg import products
from incentiva.core.contracts import Floats, Policy
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import MAX_OPTIONS, floats
from incentiva.principals.offer import Offer
from incentiva.principals.single_agent import AgentPrincipal


@kernel
def prices_under(estimate: Floats, menu: Floats) -> Floats:
    """Each action's price, if the agent's preferences were `estimate`: equation (12)."""
    prices = empty(len(menu))
    write_prices(prices, estimate, menu)
    return prices


@kernel
@inline
def write_prices(prices: Floats, estimate: Floats, menu: Floats) -> None:
    tops = each(-np.inf)
    for first in range(0, len(menu), LANES):
        values = products(menu, first, estimate)
        store_part(values, prices, first)
        tops = greater(tops, values)
    top = greatest_of(tops)
    for first in range(0, len(menu), LANES):
        store_part(top - load_part(prices, first), prices, first)


class MenuPrincipal(AgentPrincipal):
    """A principal for the contextual game."""

    is_contextual = True

    def __init__(self, policy: Policy, horizon: int, dim: int, agent_bound: float) -> None:
        super().__init__(policy, horizon)
        self.dim = dim
        self.agent_bound = agent_bound

    def offer(self, actions: ArrayLike) -> Offer:
        """The payments on this round's menu: an array with a row of `dim` features for each option."""
        number = self.rounds
        if number >= self._last_round:
            self.check_rounds(1)
        try:
            menu = np.array(actions, np.float64, order="C")
            options, dim = menu.shape
        except (TypeError, ValueError):
            options = dim = 0
        if dim != self.dim or not 0 < options <= MAX_OPTIONS:
            self._menu(actions)
        payments = np.zeros(options)
        propose = self._propose or self._bind("_propose", self._calls.propose_on_menu, menu, payments)
        offer = Offer()
        try:
            offer._bid = bid = propose(menu, payments)
        except IncentivaError:
            self._menu(actions)  # Compiled code cannot say which feature it was.
            raise
        offer._principal = self._name
        offer._round = number
        offer._options = options
        offer._menu = menu
        offer._several = payments if bid[0] < 0 else None
        self._open[number] = offer
        self.rounds = number + 1
        return offer

    def _menu(self, actions: ArrayLike) -> Floats:
        menu = floats("actions", actions, ndim=2)
        if menu.shape[1] != self.dim or len(menu) > MAX_OPTIONS:
            raise IncentivaError(
                f"actions must have shape (options, {self.dim}) with at most {MAX_OPTIONS:,} options, "
                f"not {menu.shape}"
            )
        return menu

    def check_shape(self, options: int, dim: int) -> None:
        self.check_kind(contextual=dim > 0)
        if dim != self.dim:
            raise IncentivaError(f"the principal has dim = {self.dim}, but the game has {dim}")

    def check_agent(self, agent_rewards: Floats) -> None:
        norm = np.linalg.norm(agent_rewards)
        if norm > self.agent_bound * (1 + 1e-14):
            raise IncentivaError(
                f"the agent's preferences have norm {norm:.15g}, above agent_bound ({self.agent_bound:g}): "
                "raise agent_bound"
            )


class KnowingPrincipal(MenuPrincipal):
    """One whose policy keeps a `knowledge` set."""

    @property
    def agent_estimate(self) -> Floats:
        """The centroid of the knowledge set, ŝ."""
        return self.policy.knowledge.cloud.centre.copy()

    @property
    def half_spaces(self) -> tuple[Floats, Floats]:
        """(normals, offsets): the knowledge set is the part of the ball where normals @ s ≤ offsets."""
        return self.policy.knowledge.body.half_spaces

    def prices(self, actions: ArrayLike) -> Floats:
        """The estimated price of each action on a menu."""
        return prices_under(self.agent_estimate, self._menu(actions))

    def width(self, actions: ArrayLike) -> float:
        """A certified bound on the error of any of those prices."""
        return self.policy.width(self._menu(actions))
