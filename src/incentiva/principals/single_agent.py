"""The `offer` and `observe` that users call, around a policy that the simulator runs directly."""

import operator
import secrets
import warnings
from typing import Any

import numpy as np

from incentiva.compilation import entry_point, is_compiled
from incentiva.core.contracts import Bid, Floats, Policy
from incentiva.core.errors import ContradictionWarning, IncentivaError
from incentiva.core.validation import MAX_MAGNITUDE, whole
from incentiva.principals.calls import PolicyCalls
from incentiva.principals.offer import Offer

_ENDLESS = 2**62
_UNUSED = np.zeros(0)


class AgentPrincipal:
    """What every principal of one agent shares: open offers, checks on replies, and pickling."""

    #: Whether the horizon is the end of the game, as opposed to an expectation.
    stops_at_horizon = True
    is_contextual = False
    #: Off where each reply is a different person's, so that contradictions are to be expected.
    faces_one_agent = True

    def __init__(self, policy: Policy, horizon: int, arms: int = 0) -> None:
        self.policy: Any = policy
        self.horizon = horizon
        #: How many offers have been made.
        self.rounds = 0
        self._last_round = horizon if self.stops_at_horizon else _ENDLESS
        self._calls = PolicyCalls(policy, arms)
        self._name = secrets.randbits(60)
        self._open: dict[int, Offer] = {}
        self._propose: Any = None
        self._learn: Any = None
        self._learn_on_arms: Any = None

    @property
    def contradictions(self) -> int:
        """How many replies have contradicted what the agent did before."""
        return self.policy.contradictions

    @property
    def open_offers(self) -> list[Offer]:
        return list(self._open.values())

    @property
    def is_compiled(self) -> bool:
        return is_compiled(self.policy)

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
                "the agent's reply contradicts his earlier ones, so the principal will check her prices. If this "
                f"keeps happening, {'agent_bound' if self.is_contextual else 'max_payment'} may be too small",
                ContradictionWarning,
                stacklevel=2,
            )

    def _checked(self, offer: Any, choice: Any, reward: Any) -> tuple[Offer, int, float]:
        if not isinstance(offer, Offer):
            raise IncentivaError(f"observe needs the Offer that offer() returned, not {type(offer).__name__}")
        # A copy of an offer counts, so that offers outlive the pickling of their principal.
        own = self._open.get(offer._round)
        if offer._principal == self._name and own is None and offer._round < self.rounds:
            raise IncentivaError(f"offer {offer._round} has already been observed")
        if own is None or own != offer:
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

    def check_rounds(self, rounds: int) -> None:
        if self.rounds + whole("rounds", rounds) > self._last_round:
            raise IncentivaError(
                f"this would play past the horizon: {self.rounds:,} of {self.horizon:,} offers have been made"
            )

    def _bind(self, name: str, method: Any, *examples: Any) -> Any:
        # Entry points are compiled at their first call: a principal that is only simulated needs none.
        setattr(self, name, entry_point(method, *examples))
        return getattr(self, name)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_propose": None, "_learn": None, "_learn_on_arms": None}
