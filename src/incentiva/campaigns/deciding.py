"""Turn what the principal would like to offer into exact payments that keep the terms and the budget."""

from typing import NamedTuple

import numpy as np

from incentiva.campaigns.history import Allowed
from incentiva.campaigns.learning import state_version
from incentiva.campaigns.money import UNIT
from incentiva.campaigns.people import Listed
from incentiva.campaigns.reasons import Reason
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.campaigns.terms import nearest_percents, percent_of
from incentiva.campaigns.waiting import standing_of
from incentiva.core.contracts import Floats, Ints
from incentiva.principals.lottery import Lottery
from incentiva.principals.population.forecast import Forecast, Headroom, before_any_forecast
from incentiva.principals.protocol import Intents, Plan, Principal, room_for_each

# In steps: a payment this little above a whole step is a tie-break or a rounding error.
_ROUNDING_SLACK = 1e-4


class Decision(NamedTuple):
    #: people × options, in millionths, and -1 for an option that is not on the menu.
    payments: Ints
    intents: Intents
    #: What each would have had as no control, in the same form.
    withheld: Ints
    #: The chance that each had of these very payments, if the principal can tell.
    probabilities: Floats | None
    reasons: Ints
    model: str
    #: How many got nothing while the budget held offers down.
    unfunded: int = 0
    is_held_by_reserves: bool = False
    has_forecast: bool = False


def decide(
    ledger: Ledger,
    principal: Principal,
    listed: Listed,
    allowed: Allowed,
    control: np.ndarray,
    forecast: Forecast | Headroom | None,
    *,
    is_stream: bool = False,
) -> Decision:
    """Nothing is stored. Without a `forecast`, each offer holds back its largest payment."""
    settings, people = ledger.settings, listed.people
    limits = settings.rounded_down(allowed.limits)
    if listed.bases is not None:
        limits = _on_percents(limits[:, None], limits, listed.bases, settings)[:, 0]
    standing = standing_of(ledger)._replace(
        limits=limits / UNIT, controls=control, is_logged=True, is_stream=is_stream
    )
    if forecast and not principal.remembers_plans:
        plan = forecast.planned(lambda each: principal.plan(people, each), people, standing)
    else:
        plan = principal.plan(people, before_any_forecast(standing) if settings.overspend_risk else standing)
    wanted, is_cut = _exact_payments(plan.payments, limits, listed.bases, settings)
    wanted *= people.available
    payments, room = wanted * ~control[:, None], np.full(people.size, settings.max_payment)
    if forecast:
        room *= ~forecast.beyond(people, payments / UNIT)
    elif ledger.uncommitted is not None:
        left = ledger.uncommitted - ledger.totals["claimed"]
        room = room_for_each(payments, left, settings.contact_cost)
    is_beyond = wanted.max(axis=1) > room
    is_altered = is_cut | is_beyond | (control & wanted.any(axis=1))
    wanted[is_beyond] = payments[is_beyond] = 0
    decision = Decision(
        np.where(people.available, payments, -1),
        [None if altered else intent for intent, altered in zip(plan.intents or [], is_altered)],
        np.where(people.available, wanted, -1),
        _probabilities(plan.lottery(), listed, limits, room, control, settings) if plan.lottery else None,
        _reasons(plan, allowed, is_cut, is_beyond, settings),
        state_version(principal),
    )
    is_short = bool((is_beyond & ~control).any())
    if not (is_short or plan.is_rationing):
        return decision
    return decision._replace(
        unfunded=int(np.sum(~payments.any(axis=1) & (limits > 0) & ~control)),
        is_held_by_reserves=plan.is_held_by_reserves or is_short,
        has_forecast=bool(forecast),
    )


def _probabilities(
    lottery: Lottery, listed: Listed, limits: Ints, room: Ints, control: np.ndarray, settings: Settings
) -> Floats:
    """Every offer that could have been drawn goes through the same terms as the one that was."""
    available, bases = listed.people.available, listed.bases

    def terms(offers: Floats, rows: Ints) -> Ints:
        each = rows.repeat(offers.shape[1])
        exact = _exact_payments(
            offers.reshape(len(each), -1), limits[each], None if bases is None else bases[each], settings
        )[0]
        exact = exact.reshape(offers.shape) * available[rows, None]
        tight = np.flatnonzero(room[rows] < limits[rows])
        exact[tight] *= exact[tight].max(axis=2, keepdims=True) <= room[rows[tight], None, None]
        return exact

    # For the rest, principals plan in payments that exist, so no two offers become one.
    is_special = (
        (np.minimum(limits, room) < settings.top_payment) | ~available.all(axis=1) | (bases is not None)
    )
    lottery = lottery._replace(drawn=np.where(control, -1, lottery.drawn))
    return lottery.probabilities(terms, is_special, settings.control_share)


def _reasons(
    plan: Plan, allowed: Allowed, is_cut: np.ndarray, is_beyond: np.ndarray, settings: Settings
) -> Ints:
    is_exploring, is_limited, is_rationed = plan.motives or np.zeros((3, len(is_cut)), bool)
    is_capped = (is_cut | is_limited) & (allowed.limits < settings.top_payment)
    reasons = (
        int(Reason.EXPLORATION) * (is_exploring & ~is_beyond)
        + int(Reason.PERSON_CAP) * is_capped
        + int(Reason.BUDGET) * (is_rationed | is_beyond)
    )
    return reasons if allowed.is_resting is None else np.where(allowed.is_resting, Reason.RESTING, reasons)


def _exact_payments(
    planned: Floats, limits: Ints, bases: Floats | None, settings: Settings
) -> tuple[Ints, np.ndarray]:
    """Payments in millionths, and whose had to be cut to their limit."""
    step = settings.step
    if bases is not None:
        wanted = planned * UNIT
        if settings.plans_in_percents:
            wanted = percent_of(bases[:, None], planned, step, settings.top_payment)
        return _on_percents(wanted, limits, bases, settings), (wanted > limits[:, None]).any(axis=1)
    # To a principal that searches, rounding up looks like an agent whose prices are whole steps.
    steps = np.ceil(planned * UNIT / step - _ROUNDING_SLACK).clip(0)
    most = limits[:, None] // step
    payments = np.minimum(steps, most).astype(np.int64) * step
    if settings.amounts:  # Each limit is one of them, so this passes none.
        payments = np.array(settings.amounts)[np.searchsorted(settings.amounts, payments)]
    return payments, (steps > most).any(axis=1)


def _on_percents(wanted: np.ndarray, limits: Ints, bases: Floats, settings: Settings) -> Ints:
    assert settings.percents
    return nearest_percents(wanted, limits, bases, settings.percents, settings.step, settings.top_payment)[0]
