"""Turn what the principal would like to offer into exact payments that keep the terms and the budget."""

from typing import NamedTuple

import numpy as np

from incentiva.campaigns.money import UNIT
from incentiva.campaigns.people import Listed
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.campaigns.terms import nearest_percents, percent_of
from incentiva.campaigns.waiting import forecast_of
from incentiva.core.contracts import Ints
from incentiva.principals.population.forecast import before_any_forecast
from incentiva.principals.protocol import Intents, Plan, Principal, Standing, beyond_budget

# In steps: a payment this little above a whole step is a tie-break or a rounding error.
_ROUNDING_SLACK = 1e-4


class Decision(NamedTuple):
    payments: Ints
    intents: Intents
    #: How many got nothing while the budget held offers down.
    unfunded: int = 0
    is_held_by_reserves: bool = False
    has_forecast: bool = False


def decide(ledger: Ledger, principal: Principal, listed: Listed, limits: Ints) -> Decision:
    settings, people = ledger.settings, listed.people
    limits = settings.rounded_down(limits)
    if listed.bases is not None:
        limits = _on_percents(limits[:, None], limits, listed, settings)[:, 0]
    standing = _standing(ledger, limits)
    forecast = forecast_of(ledger, principal, standing)
    if forecast and not principal.remembers_plans:
        plan = forecast.planned(lambda each: principal.plan(people, each), people)
    else:
        plan = principal.plan(people, before_any_forecast(standing) if settings.overspend_risk else standing)
    payments, is_altered = _exact_payments(plan, limits, listed, settings)
    payments *= people.available
    beyond = np.zeros(people.size, bool)
    if forecast:
        beyond = forecast.beyond(people, payments / UNIT)
    elif ledger.uncommitted is not None:
        beyond = beyond_budget(payments, ledger.uncommitted - ledger.totals["claimed"], settings.contact_cost)
    beyond &= payments.any(axis=1)
    payments[beyond] = 0
    intents = [
        None if altered else intent for intent, altered in zip(plan.intents or [], is_altered | beyond)
    ]
    if not (beyond.any() or plan.is_rationing):
        return Decision(payments, intents)
    unfunded = int(np.sum(~payments.any(axis=1) & (limits > 0)))
    return Decision(
        payments, intents, unfunded, plan.is_held_by_reserves or bool(beyond.any()), bool(forecast)
    )


def _standing(ledger: Ledger, limits: Ints) -> Standing:
    totals, budget = ledger.totals, None if ledger.budget is None else ledger.budget / UNIT
    money = ledger.spent + totals["claimed"], totals["reserved"], limits, ledger.settings.contact_cost
    spent, reserved, most, contact_cost = (amount / UNIT for amount in money)
    return Standing(
        totals["offers"], budget, float(spent), float(reserved), np.asarray(most), float(contact_cost)
    )


def _exact_payments(plan: Plan, limits: Ints, listed: Listed, settings: Settings) -> tuple[Ints, np.ndarray]:
    """Payments in millionths, and whose had to be cut to their limit."""
    step = settings.step
    if listed.bases is not None:
        wanted = plan.payments * UNIT
        if settings.plans_in_percents:
            wanted = percent_of(listed.bases[:, None], plan.payments, step, settings.top_payment)
        return _on_percents(wanted, limits, listed, settings), np.zeros(len(limits), bool)
    # To a principal that searches, rounding up looks like an agent whose prices are whole steps.
    steps = np.ceil(plan.payments * UNIT / step - _ROUNDING_SLACK).clip(0)
    most = limits[:, None] // step
    payments = np.minimum(steps, most).astype(np.int64) * step
    if settings.amounts:  # Each limit is one of them, so this passes none.
        payments = np.array(settings.amounts)[np.searchsorted(settings.amounts, payments)]
    return payments, (steps > most).any(axis=1)


def _on_percents(wanted: np.ndarray, limits: Ints, listed: Listed, settings: Settings) -> Ints:
    assert listed.bases is not None and settings.percents
    return nearest_percents(
        wanted, limits, listed.bases, settings.percents, settings.step, settings.top_payment
    )[0]
