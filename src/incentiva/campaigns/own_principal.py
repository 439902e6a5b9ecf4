"""A user's own principal in a campaign."""

from typing import Protocol

import numpy as np

from incentiva.choice.data import People
from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import parameters, require_methods
from incentiva.core.validation import floats
from incentiva.principals.offer import Offer
from incentiva.principals.protocol import Intents, Outcomes, Plan, Principal, Standing


class _UsersPrincipal(Protocol):
    """It needs only one of the two pairs."""

    def offer(self, *menu: np.ndarray) -> object: ...
    def observe(self, offer: object, choice: int, reward: float, /) -> object: ...
    def offer_batch(self, people: Floats | int, available: np.ndarray, /) -> object: ...
    def observe_batch(self, batch: object, choices: np.ndarray, rewards: Floats, /) -> object: ...


class OwnPrincipal(Principal[Offer]):
    """Calls it for one person at a time. Its offers may be any objects, so it has no state that can be stored."""

    def __init__(self, inner: _UsersPrincipal, horizon: int) -> None:
        super().__init__(horizon)
        self._inner, self._in_batches = inner, hasattr(inner, "offer_batch")
        require_methods(
            "principal", inner, *(("observe_batch",) if self._in_batches else ("offer", "observe"))
        )
        self._takes = 2 if self._in_batches else len(parameters(inner.offer))
        self._offers: dict[str, object] = {}

    def plan(self, people: People, standing: Standing) -> Plan:
        payments, intents = np.zeros(people.available.shape), Intents()
        menus = people.by_option()
        for person in range(people.size):
            features, available = menus[person].copy(), people.available[person].copy()
            intents.append(key := str(standing.made + person))
            self._offers[key] = offer = self._offer(features, available)
            amounts = floats(
                "the principal's payments", np.asarray(getattr(offer, "payments", offer)).ravel()
            )
            shown = self._shown(features, available)
            if len(amounts) != len(shown) or amounts.min() < 0:
                raise IncentivaError(
                    "the principal must offer each person a payment of 0 or more on each option"
                )
            payments[person, shown] = amounts
        return Plan(payments, intents=intents)

    def learn(self, outcomes: Outcomes) -> None:
        people, menus = outcomes.people, outcomes.people.by_option()
        for row, key in enumerate(outcomes.intents or []):
            if key is None or np.isnan(reward := float(outcomes.rewards[row])):
                continue
            choice = self._shown(menus[row], people.available[row]).index(outcomes.choices[row])
            if self._in_batches:
                self._inner.observe_batch(self._offers.pop(key), np.array([choice]), np.array([reward]))
            else:
                self._inner.observe(self._offers.pop(key), choice, reward)

    def state(self) -> None:
        return None

    def _offer(self, features: Floats, available: np.ndarray) -> object:
        if self._in_batches:
            return self._inner.offer_batch(features[None] if features.size else 1, available[None])
        if not features.size:
            return self._inner.offer()
        return self._inner.offer(
            *([features[available]] if self._takes == 1 else [features, available][: self._takes])
        )

    def _shown(self, features: Floats, available: np.ndarray) -> list[int]:
        """The options that it is shown. One that takes a menu alone sees only those that are available."""
        return np.flatnonzero(available | (self._takes != 1 or not features.size)).tolist()
