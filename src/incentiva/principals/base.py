"""The `offer` and `observe` that users call, around a policy that the simulator runs directly."""

import operator
import secrets
import warnings
from typing import Any

import numpy as np

from incentiva.compilation import Compiled, entry_point, is_compiled
from incentiva.contracts import SEVERAL, Bid, Floats, Policy
from incentiva.errors import ContradictionWarning, IncentivaError
from incentiva.principals.offer import Offer
from incentiva.validation import MAX_MAGNITUDE, whole

_ENDLESS = 2**62


class Desk(Compiled):
    """Holds a round's arrays beside the policy, so that calls from Python pass only numbers."""

    def __init__(self, policy: Policy, options: int, dim: int) -> None:
        self.policy = policy
        self.menu = np.zeros((options, dim))
        self.payments = np.zeros(options)

    def propose(self) -> tuple[int, float, bool]:
        bid = self.policy.propose(self.menu, self.payments)
        return bid.option, bid.amount, bid.searching

    def learn(self, bid: tuple[int, float, bool], choice: int, reward: float) -> bool:
        """Returns whether the reply was a contradiction."""
        before = self.policy.contradictions
        self.policy.learn(self.menu, self.payments, Bid(bid[0], bid[1], bid[2]), choice, reward)
        return self.policy.contradictions > before


class Principal:
    """What every principal of one agent shares: open offers, checks on replies, and pickling."""

    #: Whether the horizon is the end of the game, as opposed to an expectation.
    stops_at_horizon = True

    def __init__(self, policy: Policy, horizon: int, options: int, dim: int = 0) -> None:
        self.policy: Any = policy
        self.horizon = horizon
        #: How many offers have been made.
        self.rounds = 0
        self._last_round = horizon if self.stops_at_horizon else _ENDLESS
        self._desk = Desk(policy, options, dim)
        self._name = secrets.randbits(60)
        self._open: dict[int, Offer] = {}
        self._unbind()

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
            if offer._bid[0] == SEVERAL:
                self._desk.payments[: offer._options] = offer.payments
        if offer._menu is not None:
            self._lay_out(offer)
        contradicted = self._learn(offer._bid, choice, reward)
        del self._open[offer._round]
        if contradicted:
            warnings.warn(
                f"the choice of option {choice} after offer {offer._round} contradicts the agent's earlier "
                "replies; the principal is searching again",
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
        self._check_reply(Bid(*own._bid), option)
        return own, option, value

    def _check_reply(self, bid: Bid, choice: int) -> None:
        """Raise if a reply shows that the principal's settings do not fit this agent."""

    def _lay_out(self, offer: Offer) -> None:
        """Put a contextual offer's menu back on the desk."""
        raise NotImplementedError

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

    def _unbind(self) -> None:
        # The entry points are compiled at their first call: a principal that is only simulated needs none.
        self._propose: Any = None
        self._learn: Any = self._first_learn

    def _bind_propose(self) -> Any:
        self._propose = entry_point(self._desk.propose)
        return self._propose

    def _first_learn(self, *reply: Any) -> bool:
        self._learn = entry_point(self._desk.learn, (0, 0.0, False), 0, 0.0)
        return self._learn(*reply)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_propose", "_learn")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._unbind()


class ArmPrincipal(Principal):
    """A principal for a fixed set of arms."""

    def __init__(self, policy: Policy, horizon: int, arms: int, max_payment: float) -> None:
        super().__init__(policy, horizon, arms)
        self.arms = arms
        self.max_payment = max_payment

    def offer(self) -> Offer:
        """The payments to put before the agent now."""
        number = self.rounds
        if number >= self._last_round:
            self.check_rounds(1)
        offer = Offer()
        offer._bid = bid = (self._propose or self._bind_propose())()
        offer._principal = self._name
        offer._round = number
        offer._options = self.arms
        offer._menu = None
        offer._several = self._desk.payments.copy() if bid[0] < 0 else None
        self._open[number] = offer
        self.rounds = number + 1
        return offer

    def check_shape(self, options: int, dim: int) -> None:
        if dim:
            raise IncentivaError(f"{type(self).__name__} plays fixed arms, but this game is contextual")
        if options != self.arms:
            raise IncentivaError(f"the principal has {self.arms} arms, but the game has {options}")

    def check_agent(self, agent_rewards: Floats) -> None:
        price = np.ptp(agent_rewards)
        # Preferences 0.1 and 0.4 are within a limit of 0.3, although their difference rounds above it.
        if price > self.max_payment + 4 * np.spacing(np.abs(agent_rewards).max()):
            raise IncentivaError(
                f"the agent's price for arm {np.argmin(agent_rewards)} is {price:g}, above max_payment "
                f"({self.max_payment:g}): raise max_payment"
            )
