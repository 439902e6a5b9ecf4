"""The one way to decide. Campaigns use only this, and `offer` and `observe` add the tracking of open offers."""

import secrets
from collections.abc import Callable, Mapping
from typing import ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from incentiva.choice.data import People
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.principals.lottery import Lottery

#: Plain arrays, so that it can be stored without a pickle.
State = Mapping[str, np.ndarray]
#: What a principal needs back with an offer's outcome, as JSON. None where it has nothing to learn from it.
Intents = list[str | None]
#: The choice of someone who has not been heard from.
SILENT = -1


class Outlook(NamedTuple):
    """What a forecast of redemptions says of the money."""

    #: What the open offers are expected to cost.
    open_cost: float
    #: What is left once they are provided for.
    room: float
    #: How many times their expected cost new offers must hold back.
    multiple: float
    #: Whether they must hold back their largest payments all the same.
    is_hard: bool = False


class Standing(NamedTuple):
    """Where things stand before a batch. Whoever keeps the accounts says so."""

    made: int = 0
    budget: float | None = None
    #: All that is spent or owed.
    paid: float = 0.0
    #: The most that open offers could cost.
    reserved: float = 0.0
    #: The most that each person may be offered.
    limits: Floats | None = None
    #: What an offer with any payment costs, whether or not it is taken.
    contact_cost: float = 0.0
    #: None while every open offer holds back its largest payment.
    outlook: Outlook | None = None
    #: Who will be given nothing, whatever the plan. They are planned for like the rest, and cost nothing.
    controls: NDArray[np.bool_] | None = None
    #: Whether the plan's lottery and `Motives` will be wanted, and so are best worked out with it.
    is_logged: bool = False
    #: Whether these are merely the next few of a stream of people, so that work may be shared with the calls before.
    is_stream: bool = False

    @property
    def uncommitted(self) -> float:
        """The money that is neither paid nor promised."""
        if self.budget is None:
            return np.inf
        # The last factor keeps sums within the budget in whatever order they are added.
        return max(self.budget * (1 - 1e-12) - self.paid - self.reserved, 0.0)


class Motives(NamedTuple):
    """For each person, whether the offer differs from the best guess, and what held that guess down."""

    is_exploring: NDArray[np.bool_]
    is_limited: NDArray[np.bool_]
    is_rationed: NDArray[np.bool_]


class Plan(NamedTuple):
    """What a principal would like to offer. The caller still enforces limits and the budget."""

    payments: Floats  # people × options
    #: Works out all that each person might have been offered, where the principal can tell.
    lottery: Callable[[], Lottery] | None = None
    intents: Intents | None = None
    #: Whether the budget made the payments lower than they would have been.
    is_rationing: bool = False
    #: Whether that was for the money that offers hold back, rather than for what they are expected to cost.
    is_held_by_reserves: bool = False
    motives: Motives | None = None

    @staticmethod
    def of(lottery: Lottery) -> "Plan":
        return Plan(lottery.payments, lottery.itself)

    @property
    def probabilities(self) -> Floats | None:
        """The chance that each person had of this very offer, before the caller's limits and budget."""
        if self.lottery is None:
            return None
        return self.lottery().probabilities(lambda offers, rows: offers, np.zeros(len(self.payments), bool))


class Funded(NamedTuple):
    """A plan, without the payments that are off the menu or larger than the `room` for each person."""

    payments: Floats
    lottery: Callable[[], Lottery] | None
    available: NDArray[np.bool_]
    room: Floats | None

    @staticmethod
    def of(plan: Plan, available: NDArray[np.bool_], room: Floats | None = None) -> "Funded":
        payments = plan.payments * available
        if room is not None:
            payments[payments.max(axis=1) > room] = 0
        return Funded(payments, plan.lottery, available, room)

    def probabilities(self) -> Floats | None:
        if self.lottery is None:
            return None
        lottery, room = (
            self.lottery(),
            np.full(len(self.payments), np.inf) if self.room is None else self.room,
        )

        def terms(offers: Floats, rows: Ints) -> Floats:
            offers = offers * self.available[rows, None]
            return offers * (offers.max(axis=2, keepdims=True) <= room[rows, None, None])

        return lottery.probabilities(terms, (room < lottery.offers.max()) | ~self.available.all(axis=1))


class Outcomes(NamedTuple):
    """Checked outcomes. `payments` are as they were really offered, and a reward of NaN is unknown."""

    people: People
    payments: Floats
    choices: Ints
    rewards: Floats
    #: How many offers had been made before each one, and before its batch.
    rounds: Ints
    batches: Ints
    intents: Intents | None = None


def room_for_each(payments: Floats | Ints, uncommitted: float, contact_cost: float = 0) -> np.ndarray:
    """The most that each may be offered, if all before them accept their largest payment. It is exact for integers.

    After the first whose offer does not fit, it is nothing.
    """
    faces = payments.max(axis=1)
    costs = faces + contact_cost * (faces > 0)
    promised = costs.cumsum()
    # A running sum of integers can wrap around, but only after it has passed any budget.
    is_spent = np.logical_or.accumulate(promised > uncommitted)
    room = uncommitted - contact_cost - np.concatenate([[0], promised[:-1]])
    room[1:][is_spent[:-1]] = 0
    return np.maximum(room, 0)


class _Handed(Protocol):
    _principal: int
    _round: int


Open = TypeVar("Open", bound=_Handed)


class Principal(Generic[Open]):
    """Subclasses write `plan`, `learn`, `state` and `restore`."""

    #: Raise it when a change makes stored state wrong. Campaigns then learn again from their ledgers.
    model_version: ClassVar[int] = 1
    #: Whether outcomes are taken as a sample of a population, so that the quickest must not come alone.
    needs_fair_samples: ClassVar[bool] = False
    #: Whether `plan` changes the state, so that learning again means planning again too.
    remembers_plans: ClassVar[bool] = True

    def __init__(self, horizon: int) -> None:
        self.horizon = horizon
        #: How many offers have been made.
        self.rounds = 0
        self._name = secrets.randbits(60)
        self._open: dict[int, Open] = {}

    def __repr__(self) -> str:
        return f"{type(self).__name__}(horizon={self.horizon}, rounds={self.rounds})"

    def plan(self, people: People, standing: Standing) -> Plan:
        raise NotImplementedError

    def learn(self, outcomes: Outcomes) -> None:
        raise NotImplementedError

    def anticipate(self, waiting: Outcomes | None, silent: int | None = None) -> None:
        """Let plans, but nothing else, rest also on outcomes that are no fair sample yet. Each call replaces the last.

        `waiting` includes those who are still `SILENT`, and `silent` is the option that silence means, if known.
        """

    def state(self) -> State | None:
        """All that has been learned, in a size that does not grow with the past. None if it holds a user's code."""
        raise NotImplementedError

    def restore(self, state: State) -> None:
        """Make a new principal carry on from the `state` of one with the same settings."""
        raise NotImplementedError

    @property
    def possible_offers(self) -> Floats | None:
        """A row for each offer that could be made, if there is such a list."""
        return None

    @property
    def open_offers(self) -> list[Open]:
        return list(self._open.values())

    def _own(self, handed: _Handed) -> Open:
        """The open offer that `handed` is, or is a copy of, so that offers outlive the pickling of a principal."""
        if handed._principal != self._name or handed._round >= self.rounds:
            raise IncentivaError("this offer was made by another principal")
        if handed._round not in self._open:
            raise IncentivaError(f"offer {handed._round} has already been observed")
        return self._open[handed._round]
