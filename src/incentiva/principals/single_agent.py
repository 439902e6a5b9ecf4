"""The `offer` and `observe` that users call, around a policy that the simulator runs directly."""

import json
import operator
import warnings
from collections.abc import Callable, Iterator
from typing import Any, SupportsFloat, SupportsIndex, TypeVar

import numpy as np

from incentiva.choice.data import People
from incentiva.compilation import entry_point, is_compiled
from incentiva.compilation.state import is_plain, restore, saved
from incentiva.core.contracts import SEVERAL, Bid, Floats, Policy
from incentiva.core.errors import ContradictionWarning, IncentivaError
from incentiva.core.validation import MAX_MAGNITUDE, whole
from incentiva.principals.calls import PolicyCalls
from incentiva.principals.offer import Offer
from incentiva.principals.protocol import Intents, Outcomes, Plan, Principal, Standing, State

_ENDLESS = 2**62
_UNUSED = np.zeros(0)
Result = TypeVar("Result")


class AgentPrincipal(Principal[Offer]):
    """What every principal of one agent shares: checks on replies, and a state that is its policy's fields."""

    #: Whether the horizon is the end of the game, as opposed to an expectation.
    stops_at_horizon = True
    is_contextual = False
    max_payment = np.inf
    #: Off where each reply is a different person's, so that contradictions are to be expected.
    faces_one_agent = True

    def __init__(self, policy: Policy, horizon: int, arms: int = 0) -> None:
        super().__init__(horizon)
        self.policy: Any = policy
        self._last_round = horizon if self.stops_at_horizon else _ENDLESS
        self._calls = PolicyCalls(policy, arms)
        self._propose: Callable[..., tuple[int, float, bool]] | None = None
        self._learn: Callable[..., bool] | None = None
        self._learn_on_arms: Callable[..., bool] | None = None

    @property
    def contradictions(self) -> int:
        """How many replies have contradicted what the agent did before."""
        return self.policy.contradictions

    @property
    def is_compiled(self) -> bool:
        return is_compiled(self.policy)

    def plan(self, people: People, standing: Standing) -> Plan:
        self.check_rounds(people.size, standing.made)
        if not self.is_contextual and not people.available.all():
            raise IncentivaError(
                f"with the principal {type(self).__name__}, every menu must have every option"
            )
        payments, intents = np.zeros(people.available.shape), Intents()
        for person, menu in enumerate(self._menus_of(people)):
            amounts = np.zeros(len(menu))
            bid = Bid(*self._calls.propose_on_menu(menu, amounts))
            if bid.option != SEVERAL:
                amounts = np.where(np.arange(len(menu)) == bid.option, bid.amount, 0.0)
            payments[person, people.available[person]] = amounts
            intents.append(json.dumps([*bid, amounts.tolist()]))
        # No price is above `max_payment`, so a margin on top of that may be left out.
        return Plan(np.minimum(payments, self.max_payment), intents=intents)

    def learn(self, outcomes: Outcomes) -> None:
        people = outcomes.people
        for row, (intent, menu) in enumerate(zip(outcomes.intents or [], self._menus_of(people))):
            if intent is not None and not np.isnan(reward := float(outcomes.rewards[row])):
                *bid, amounts = json.loads(intent)
                place = int(people.available[row, : outcomes.choices[row]].sum())
                self._calls.learn(menu, np.array(amounts), tuple(bid), place, reward)

    def state(self) -> State | None:
        return saved(self.policy) if is_plain(self.policy) else None

    def restore(self, state: State) -> None:
        restore(self.policy, state)

    def _menus_of(self, people: People) -> Iterator[Floats]:
        features = people.by_option() if self.is_contextual else np.zeros((*people.available.shape, 0))
        for menu, available in zip(features, people.available):
            yield np.array(menu[available], order="C")

    def observe(self, offer: Offer, choice: int, reward: float) -> None:
        """Learn that the agent answered `offer` with `choice`, which earned `reward` before payment."""
        # The usual case passes with a few comparisons. Anything else takes the thorough path.
        if not (
            type(offer) is Offer
            and self._open.get(offer._round) is offer
            and type(choice) is int
            and isinstance(reward, float)
            and choice == offer._bid[0]
            and choice >= 0
            and -MAX_MAGNITUDE <= reward <= MAX_MAGNITUDE
        ):
            offer, choice, reward = self._checked(offer, choice, reward)
        reply = offer._bid, choice, reward
        if offer._menu is None and offer._several is None:
            learn = self._learn_on_arms or self._bind("_learn_on_arms", self._calls.learn_on_arms, *reply)
            contradicted = learn(*reply)
        else:
            menu = self._calls.arms if offer._menu is None else offer._menu
            payments = _UNUSED if offer._several is None else offer._several
            learn = self._learn or self._bind("_learn", self._calls.learn, menu, payments, *reply)
            contradicted = learn(menu, payments, *reply)
        del self._open[offer._round]
        if contradicted and self.faces_one_agent:
            warnings.warn(
                "the agent's reply contradicts earlier ones, so the principal will check its prices. If this "
                f"keeps happening, {'agent_bound' if self.is_contextual else 'max_payment'} may be too small",
                ContradictionWarning,
                stacklevel=2,
            )

    def _checked(
        self, offer: object, choice: SupportsIndex, reward: SupportsFloat
    ) -> tuple[Offer, int, float]:
        if not isinstance(offer, Offer):
            raise IncentivaError(f"observe needs the Offer that offer() returned, not {type(offer).__name__}")
        own = self._own(offer)
        if own != offer:
            raise IncentivaError("this offer was made by another principal")
        try:
            option = operator.index(choice)
        except TypeError:
            option = -1
        if not 0 <= option < own._options:
            raise IncentivaError(
                f"choice must be a whole number from 0 to {own._options - 1}, not {choice!r}"
            )
        try:
            value = np.nan if isinstance(reward, str | bytes) else float(reward)
        except (TypeError, ValueError, OverflowError):
            value = np.nan
        if not abs(value) <= MAX_MAGNITUDE:
            raise IncentivaError(f"reward must be a finite number below {MAX_MAGNITUDE:g}, not {reward!r}")
        if self.faces_one_agent:
            self._check_reply(Bid(*own._bid), option)
        return own, option, value

    def _check_reply(self, bid: Bid, choice: int) -> None:
        """Raise if a reply shows that the principal's settings do not fit this agent."""

    @classmethod
    def check_kind(cls, contextual: bool) -> None:
        if contextual != cls.is_contextual:
            kinds = ["fixed arms", "contextual menus"]
            raise IncentivaError(
                f"{cls.__name__} plays {kinds[not contextual]}, but this game has {kinds[contextual]}"
            )

    def check_shape(self, options: int, dim: int) -> None:
        """Raise if a game's menus are not of the kind that this principal was built for."""
        raise NotImplementedError

    def check_agent(self, agent_rewards: Floats) -> None:
        """Raise if the settings do not cover an agent. The simulator asks; the policy is not told."""

    def check_rounds(self, rounds: int, made: int | None = None) -> None:
        made = self.rounds if made is None else made
        if made + whole("rounds", rounds) > self._last_round:
            raise IncentivaError(
                f"this would play past the horizon: {made:,} of {self.horizon:,} offers have been made"
            )

    def _bind(self, name: str, method: Callable[..., Result], *examples: object) -> Callable[..., Result]:
        # Entry points are compiled at their first call: a principal that is only simulated needs none.
        setattr(self, name, entry_point(method, *examples))
        return getattr(self, name)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_propose": None, "_learn": None, "_learn_on_arms": None}
