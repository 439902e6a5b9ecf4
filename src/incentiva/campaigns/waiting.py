"""What the cohorts that are not complete yet can say: who responds so far, and what is still to be paid."""

import numpy as np
import polars as pl
import sqlalchemy as sa

from incentiva.campaigns.cohorts import spread_over
from incentiva.campaigns.learning import current_principal, outcomes_of, state_version, teach
from incentiva.campaigns.money import UNIT
from incentiva.campaigns.principal import new_principal
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import OPEN, Ledger
from incentiva.core.contracts import Ints
from incentiva.primitives.streams import child_seed
from incentiva.principals.population.forecast import FORECAST_SAMPLE, Forecast
from incentiva.principals.population.learner import PopulationPrincipal
from incentiva.principals.population.waiting import (
    COHORT_SIZE,
    MOST_WAITING,
    MOST_WAITING_COHORTS,
    NEWS_SHARE,
)
from incentiva.principals.protocol import Principal, Standing


def principal_for(ledger: Ledger, batch_size: int) -> Principal:
    """The campaign's principal, having also anticipated the incomplete cohorts.

    Small batches share one such state. It rests on the ledger as it was at a round number of outcomes, so it is
    the same whether it is found stored or made again.
    """
    settings, totals, is_small = ledger.settings, ledger.totals, batch_size < COHORT_SIZE
    seen = round_number_of_outcomes(ledger) if is_small else totals["outcomes"]
    if settings.principal["type"] != "population" or not len(numbers := _unsettled(ledger, seen)):
        return current_principal(ledger, may_store=True)
    principal = new_principal(settings, settings.principal, child_seed(settings.seed, totals["offers"]))
    key = f"{state_version(principal)} with {totals['settled']} cohorts and {seen} outcomes"
    if stored := ledger.load_passing(key):
        principal.restore(stored)
        return principal
    principal = current_principal(ledger, may_store=True)
    history = ledger.matching(schema.outcomes.c.offer, numbers).filter(pl.col("id") <= seen)
    offers = ledger.with_outcomes(ledger.matching(schema.offers.c.id, numbers), history).not_erased()
    if len(offers.choices):
        principal.anticipate(outcomes_of(ledger, offers), settings.default_choice)
    if is_small and ledger.may_write and (state := principal.state()):
        ledger.save_passing(state, key)
    return principal


def round_number_of_outcomes(ledger: Ledger) -> int:
    count = ledger.totals["outcomes"]
    stride = 1 << max(int(min(count, MOST_WAITING) * NEWS_SHARE).bit_length() - 1, 0)
    return count // stride * stride


def standing_of(ledger: Ledger) -> Standing:
    totals, budget = ledger.totals, None if ledger.budget is None else ledger.budget / UNIT
    spent, reserved = (ledger.spent + totals["claimed"]) / UNIT, totals["reserved"] / UNIT
    return Standing(
        totals["offers"], budget, spent, reserved, contact_cost=ledger.settings.contact_cost / UNIT
    )


def forecast_of(ledger: Ledger, principal: Principal) -> Forecast | None:
    """None while every offer must hold back its largest payment."""
    if ledger.budget is None or not ledger.settings.overspend_risk:
        return None
    model = (principal if isinstance(principal, PopulationPrincipal) else recent_model(ledger)).last_fit()
    if not Forecast.is_possible(model[0]):
        return None
    cohorts = ledger.frame(schema.cohorts, schema.cohorts.c.rank.is_(None), schema.cohorts.c.open > 0)
    offers = ledger.offers(spread_over(cohorts, 2 * FORECAST_SAMPLE)).not_erased()
    offers = offers.take(offers.choices == OPEN)
    risk = ledger.settings.overspend_risk
    return Forecast(model, risk, standing_of(ledger), ledger.people(offers), offers.payments.clip(0) / UNIT)


def recent_model(ledger: Ledger) -> PopulationPrincipal:
    """For a principal that has no model of take-up: one of the latest complete cohorts."""
    model = new_principal(ledger.settings, {"type": "population"}, 0, ledger.start())
    assert isinstance(model, PopulationPrincipal)
    key = f"{state_version(model)} of the latest of {ledger.totals['settled']} cohorts"
    if stored := ledger.load_passing(key):
        model.restore(stored)
        return model
    cohorts = ledger.frame(
        schema.cohorts, schema.cohorts.c.rank > ledger.totals["settled"] - MOST_WAITING_COHORTS
    )
    cohorts = cohorts.filter(pl.col("size").cum_sum(reverse=True) - pl.col("size") < 4 * MOST_WAITING)
    teach(ledger, model, ledger.offers(spread_over(cohorts, MOST_WAITING)))
    ledger.save_passing(model.state(), key)
    return model


def _unsettled(ledger: Ledger, seen: int) -> Ints:
    """A sample of the offers that were made before outcome number `seen`, if they are worth learning from."""
    batches, columns = schema.batches.c, schema.cohorts.c
    last = sa.select(batches.first_offer + batches.size - 1).where(batches.outcomes_before < seen)
    made = ledger.connection.scalar(last.order_by(batches.id.desc()).limit(1)) if seen else None
    if not made:
        return np.zeros(0, np.int64)
    is_waiting = columns.rank.is_(None) & (columns.first_offer <= made)
    latest = sa.select(columns.id).where(is_waiting).order_by(columns.id.desc()).limit(MOST_WAITING_COHORTS)
    cohorts = ledger.frame(schema.cohorts, columns.id.in_(latest))
    cohorts = cohorts.filter(pl.col("size") > pl.col("open") + pl.col("unknown"))
    # Those that many other offers have overtaken add little, and would be read for ever.
    overtaken = made + 1 - pl.col("first_offer") - pl.col("size").cum_sum(reverse=True)
    cohorts = cohorts.filter(overtaken < 10 * pl.max_horizontal("size", MOST_WAITING // 10))
    numbers = spread_over(cohorts, MOST_WAITING)
    numbers = numbers[numbers <= made]
    is_worth_it = len(numbers) >= max(COHORT_SIZE, NEWS_SHARE * min(ledger.totals["learned"], MOST_WAITING))
    return numbers[: len(numbers) * is_worth_it]
