"""What a bandit, a policy and an agent are.

Users write the small contracts (`Bandit`, `LinearBandit`, `OwnAgent`, `OwnPrincipal`, `RewardSource`,
`MenuGenerator`). The simulator speaks the sparse ones (`Policy`, `Bid`), in which a round with a thousand arms
need not touch a thousand numbers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

SEVERAL = -1


class Bid(NamedTuple):
    """An offer inside the core: `amount` on `option`, and nothing on the others.

    Where `option` is `SEVERAL`, the amounts are in the `payments` array that travels with the bid.
    `searching` says that the offer was made to learn about the agent.
    """

    option: int
    amount: float
    searching: bool


class RewardFeed(Protocol):
    """The rewards of the option that the agent keeps choosing, one round at a time."""

    def next_reward(self) -> float: ...


class Policy(Protocol):
    """A principal's algorithm. `menu` has a row of features for each option; fixed arms have no columns.

    `learn` is handed back all that `propose` saw and wrote, so bids may be settled in any order.
    """

    @property
    def contradictions(self) -> int: ...

    def propose(self, menu: Floats, payments: Floats) -> Bid: ...

    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None: ...

    def width(self, menu: Floats) -> float:
        """How uncertain the least known price on the menu is, or NaN for a policy without such a bound."""

    def repeat(self, bid: Bid, feed: RewardFeed, limit: int) -> int:
        """Play up to `limit` more rounds at once, for as long as `propose` would repeat the accepted `bid`.

        Returns how many. It is a short cut for the simulator: 0 is always a valid answer.
        """


class Bandit(Protocol):
    """A learner of fixed arms. It is fed rewards net of each arm's price, unless it has `set_price`."""

    def select(self) -> int: ...

    def update(self, arm: int, reward: float) -> None: ...


class PricedBandit(Bandit, Protocol):
    """A bandit that is fed raw rewards, and subtracts the prices itself when it selects.

    Of these methods a user writes only `set_price`.
    """

    def set_price(self, arm: int, price: float) -> None: ...

    def hold(self, arm: int) -> None:
        """A reward from `arm` is still awaited, so it is less in need of another try."""

    def release(self) -> None:
        """Rewards are coming in again."""

    def mean(self, arm: int) -> float:
        """The estimate of an arm's raw mean reward."""

    def repeat(self, arm: int, feed: RewardFeed, limit: int) -> int:
        """As `Policy.repeat`: update `arm` for as long as it would be selected."""


class LinearBandit(Protocol):
    """A learner of rewards that are linear in an action's features. It is fed raw rewards."""

    def select(self, actions: Floats, prices: Floats) -> int:
        """The row of `actions` with the best score minus its price."""

    def update(self, action: Floats, reward: float) -> None: ...

    def mean(self, action: Floats) -> float:
        """The estimate of an action's mean reward. A user's bandit need not have this."""


class OwnAgent(Protocol):
    """Chooses an option, given what each is truly worth to the agent this round and the payment on each."""

    def choose(self, values: Floats, payments: Floats) -> int: ...


class OwnPrincipal(Protocol):
    """`offer` takes a menu, if the game has one. `observe` takes what it returned, the choice and the reward.

    An offer is the payments, or any object of the user's that has `payments`.
    """

    @property
    def offer(self) -> Callable[..., Any]: ...

    @property
    def observe(self) -> Callable[..., object]: ...


class OwnBatchPrincipal(Protocol):
    """As `OwnPrincipal`, with a row for each person of a batch."""

    @property
    def offer_batch(self) -> Callable[..., object]: ...

    @property
    def observe_batch(self) -> Callable[..., object]: ...


class RewardSource(Protocol):
    """Draws the principal's reward from an option with a given mean."""

    def draw(self, option: int, mean: float) -> float: ...


class MenuGenerator(Protocol):
    """A user's source of menus: a row of features for each of a round's options."""

    def draw(self, round: int) -> Floats: ...


class MenuSource(Protocol):
    """The simulator's source of menus."""

    menu: Floats

    def deal(self) -> int:
        """Fill the first rows of `menu` with the next round's options, and say how many."""
