"""The principal that a service decides with. It is learned elsewhere, and only loaded here."""

import json
from typing import NamedTuple

import numpy as np

from incentiva.campaigns.deciding import decide
from incentiva.campaigns.history import Allowed
from incentiva.campaigns.learning import state_version
from incentiva.campaigns.money import UNIT
from incentiva.campaigns.principal import built_in_kind, new_principal
from incentiva.campaigns.serving.reading import listed_from
from incentiva.campaigns.serving.requests import OfferRequest
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.campaigns.storage.states import HEADROOM, SERVED
from incentiva.campaigns.waiting import principal_for
from incentiva.primitives.streams import child_seed
from incentiva.principals.population.forecast import Headroom
from incentiva.principals.protocol import Outlook, Principal


def learns_beside(settings: Settings) -> bool:
    """False for a principal that each plan changes. That one must learn, and be stored, within each request."""
    kind = built_in_kind(settings)
    return kind is not None and not kind.remembers_plans


class Forecasted(NamedTuple):
    """A forecast's outlook, and the offers and the budget that there were then."""

    outlook: Outlook
    offers: int
    budget: int

    @staticmethod
    def parsed(label: str) -> "Forecasted":
        outlook, offers, budget = json.loads(label)
        return Forecasted(Outlook(*outlook), offers, budget)


class Model(NamedTuple):
    principal: Principal
    #: All that it was made from. When this changes, it is made again.
    stamp: tuple[object, ...]
    forecasted: Forecasted | None

    @staticmethod
    def of(ledger: Ledger, earlier: "Model | None") -> "Model":
        """The latest. At first it is worked out, since the stored one may be from long ago."""
        labels, settings = ledger.labels(), ledger.settings
        forecasted = Forecasted.parsed(labels[HEADROOM]) if HEADROOM in labels else None
        stamp = labels.get(SERVED), ledger.totals["rebuilds"], ledger.budget, settings, forecasted is None
        # After a rebuild or an erasure, the whole ledger is learned again. That is the learner's work.
        is_awaited = earlier and earlier.stamp[0] and SERVED not in labels
        if earlier and (earlier.stamp == stamp or (is_awaited and earlier.stamp[2:4] == stamp[2:4])):
            return earlier._replace(forecasted=forecasted)
        principal = new_principal(
            settings, settings.principal, child_seed(settings.seed, ledger.totals["offers"])
        )
        if earlier and labels.get(SERVED, "").startswith(f"{state_version(principal)} "):
            principal.restore(ledger.held_in(SERVED) or {})
        else:
            principal = principal_for(ledger, 1)
        model = Model(principal, stamp, forecasted)
        model._warm(ledger)
        return model

    def headroom(self, ledger: Ledger) -> Headroom | None:
        settings = ledger.settings
        if not (self.forecasted and settings.overspend_risk) or ledger.budget is None:
            return None
        outlook, offers, budget = self.forecasted
        since = (ledger.totals["offers"] - offers) * (settings.top_payment + settings.contact_cost)
        # Money that is not even promised needs no forecast.
        free = (ledger.uncommitted or 0) - ledger.totals["claimed"]
        room = max(outlook.room + (ledger.budget - budget - since) / UNIT, free / UNIT, 0.0)
        return Headroom(outlook._replace(room=room), settings.contact_cost / UNIT)

    def _warm(self, ledger: Ledger) -> None:
        """Its first plan draws, paces and may compile, and no request should wait for that."""
        settings = ledger.settings
        cells = dict.fromkeys(settings.columns, 0.0) | dict.fromkeys(settings.features)
        listed, allowed = (
            listed_from([OfferRequest("nobody", cells)], settings),
            np.array([settings.max_payment]),
        )
        decide(
            ledger,
            self.principal,
            listed,
            Allowed(allowed),
            np.zeros(1, bool),
            self.headroom(ledger),
            is_stream=True,
        )
