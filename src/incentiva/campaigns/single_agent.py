"""A campaign with one repeated agent. The principal is rebuilt each time, by playing the ledger again."""

import json
from typing import Any

import numpy as np

from incentiva.campaigns.money import UNIT
from incentiva.campaigns.settings import MENU_PRINCIPALS, Settings
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.choice.data import People
from incentiva.core.contracts import SEVERAL, Bid, Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import build
from incentiva.primitives.bids import payment_on
from incentiva.principals import PRINCIPALS


def new_principal(settings: Settings) -> Any:
    facts = {
        "arms": len(settings.options),
        "dim": len(settings.features),
        "max_payment": settings.max_payment / UNIT,
    }
    return build(
        "principal", settings.principal, PRINCIPALS, horizon=settings.horizon, seed=settings.seed, **facts
    )


def _menu(settings: Settings, people: People, person: int) -> Floats:
    if settings.principal["type"] in MENU_PRINCIPALS:
        return np.array(people.features[person, people.available[person]])
    return np.zeros((len(settings.options), 0))


def _replayed(ledger: Ledger) -> Any:
    settings, offers = ledger.settings, ledger.all_offers()
    principal, people, intents = (
        new_principal(settings),
        offers.people(len(settings.features)),
        offers.rows["intent"],
    )
    # A corrected outcome takes the place of the first that was known.
    known = ledger.frame(schema.outcomes, schema.outcomes.c.choice >= 0).unique("offer", keep="first")
    made_after = ledger.frame(schema.batches)["outcomes_before"].to_numpy()[
        offers.rows["batch"].to_numpy() - 1
    ]
    events = [(before + 0.5, row) for row, before in enumerate(made_after.tolist())]
    events += [(order, offer - 1) for order, offer in known.select("id", "offer").iter_rows()]
    for order, row in sorted(events):
        menu, choice = _menu(settings, people, row), offers.choices[row]
        if order % 1:
            principal.policy.propose(menu, np.zeros(len(menu)))
        elif intents[row] is not None:
            reward = settings.values[choice] if settings.values else offers.rewards[row]
            *bid, payments = json.loads(intents[row])
            place = int(people.available[row, :choice].sum())
            if not np.isnan(reward):
                principal.policy.learn(menu, np.array(payments), Bid(*bid), place, float(reward))
    principal.rounds = len(offers.choices)
    return principal


def single_agent_plan(ledger: Ledger, people: People, limits: Ints) -> tuple[Ints, list[str | None]]:
    """Payments in millionths, and the principal's own bids."""
    settings, principal = ledger.settings, _replayed(ledger)
    principal.check_rounds(people.size)
    if not principal.is_contextual and not people.available.all():
        raise IncentivaError(
            f"with the principal {settings.principal['type']}, every menu must have every option"
        )
    payments, intents = np.zeros(people.available.shape, np.int64), list[str | None]()
    for person, limit in enumerate(limits.tolist()):
        menu = _menu(settings, people, person)
        amounts = np.zeros(len(menu))
        bid = principal.policy.propose(menu, amounts)
        if bid.option != SEVERAL:
            amounts = np.array([payment_on(option, bid, amounts) for option in range(len(menu))])
        # Rounding up looks to her like an agent whose prices are whole steps, so her search still works.
        steps = np.ceil(amounts * UNIT / settings.step - 1e-4).clip(0)
        payments[person, people.available[person]] = np.minimum(steps, limit // settings.step) * settings.step
        is_intact = steps.max() <= limit // settings.step + (
            limit == settings.max_payment and not principal.is_contextual
        )
        intents.append(json.dumps([*bid, amounts.tolist()]) if is_intact else None)
    return payments, intents
