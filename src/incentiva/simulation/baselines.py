"""The baselines of a population, at play against one agent. On a menu, a payment belongs to a place."""

from collections.abc import Mapping

import numpy as np

from incentiva.core.contracts import SEVERAL, Bid, Floats, Policy
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import Spec, resolve
from incentiva.core.validation import MAX_MAGNITUDE
from incentiva.principals.catalogue import PRINCIPALS, make_principal
from incentiva.principals.own import PlainPolicy
from incentiva.principals.policy import BasePolicy
from incentiva.principals.population.baselines import FixedOffer, GridThompson, NoOffer

Baseline = FixedOffer | GridThompson


def build_baseline(spec: Spec, options: int, facts: Mapping[str, object]) -> Baseline:
    kind, settings = resolve("principal", spec, PRINCIPALS)
    # A game of one agent has no limit on payments. A grid needs one, and takes the paper's, as IPA does.
    limit = MAX_MAGNITUDE if issubclass(kind, FixedOffer) else 1.0
    told = {**facts, "arms": options, "dim": None, "max_payment": limit}
    principal = make_principal(spec, **told)
    if isinstance(principal, FixedOffer) or {"offers", "values"} & set(settings):
        return principal
    # No option is known to be the best, so each level is tried on each of them.
    alone = np.eye(options)[principal.payable_mask(settings.get("payable"))]
    return make_principal(spec, **told, offers=np.kron(alone, np.unique(principal.offers)[:, None]))


class FixedPayments(BasePolicy):
    def __init__(self, payments: Floats) -> None:
        super().__init__()
        self.payments = payments

    def propose(self, menu: Floats, payments: Floats) -> Bid:
        for option in range(len(menu)):
            payments[option] = self.payments[option]
        return Bid(SEVERAL, 0.0, False)

    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        pass


def compiled_baseline(spec: Spec, options: int, horizon: int) -> Policy | None:
    """The policy of a baseline that has no accounts to keep and nothing to learn, if `spec` names one."""
    kind, settings = resolve("principal", spec, PRINCIPALS)
    if kind is NoOffer and not settings:
        return FixedPayments(np.zeros(options))
    if kind is FixedOffer and "budget" not in settings:
        return FixedPayments(build_baseline(spec, options, {"horizon": horizon}).possible_offers[0])
    return None


class BaselinePolicy(PlainPolicy):
    def __init__(self, baseline: Baseline, options: int) -> None:
        if baseline.arms != options:
            raise IncentivaError(f"the principal has {baseline.arms} arms, but the game has {options}")
        super().__init__(baseline)
        self.places = np.arange(options)

    def ask(self, menu: Floats) -> tuple[object, object]:
        offer = self.inner.offer(available=[self.places < len(menu)])
        return offer, offer.payments[: len(menu)]
