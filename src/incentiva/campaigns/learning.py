"""Which outcomes the population model learns from, and its stored knowledge.

Acceptances tend to arrive first, so the outcomes so far overstate take-up. A cohort is therefore learned
from only once it is complete, and only if almost none of it is unknown.
"""

from typing import Any

import numpy as np

from incentiva.campaigns.money import UNIT
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import UNKNOWN, Ledger
from incentiva.fitting.fit import Fit
from incentiva.primitives.streams import child_seed
from incentiva.principals import PopulationPrincipal

# A batch of one is complete as soon as its person accepts. So batches are pooled up to this many people.
COHORT_SIZE = 30
_MOST_UNKNOWN = 0.02


def new_learner(ledger: Ledger, start: Fit | None = None) -> PopulationPrincipal:
    settings, totals = ledger.settings, ledger.totals
    learner = PopulationPrincipal(
        len(settings.options),
        settings.horizon,
        settings.max_payment / UNIT,
        dim=len(settings.features),
        values=settings.values,
        step=settings.step / UNIT,
        budget=None if totals["budget"] is None else totals["budget"] / UNIT,
        payable=settings.payable,
        noise=settings.principal.get("noise"),
        start=start,
        # Each batch has a seed of its own, so no random state needs storing.
        seed=child_seed(settings.seed, totals["offers"]),
    )
    learner.rounds, learner.paid, learner.reserved = (
        totals["offers"],
        totals["paid"] / UNIT,
        totals["reserved"] / UNIT,
    )
    return learner


def load_learner(ledger: Ledger, *, writes: bool) -> PopulationPrincipal:
    knowledge = ledger.load_arrays("knowledge", any_version=False)
    if knowledge is None:
        knowledge = rebuilt_knowledge(ledger)[0]
        if writes:
            ledger.save_arrays("knowledge", knowledge)
    learner = new_learner(ledger)
    learner.restore(knowledge)
    return learner


def rebuilt_knowledge(ledger: Ledger) -> tuple[dict[str, np.ndarray], int]:
    """From the ledger alone. Also returns how many outcomes it rests on."""
    start = ledger.load_arrays("start", any_version=True)
    learner = new_learner(ledger, None if start is None else Fit.from_arrays(start))
    cohorts = schema.cohorts
    settled = ledger.connection.execute(
        cohorts.select().where(cohorts.c.rank.is_not(None)).order_by(cohorts.c.rank)
    )
    learned = sum(_teach(ledger, learner, cohort, cohort.outcomes_seen) for cohort in settled.all())
    return learner.knowledge(), learned


def rebuild(ledger: Ledger) -> None:
    knowledge, learned = rebuilt_knowledge(ledger)
    ledger.save_arrays("knowledge", knowledge)
    ledger.add_to_totals(learned=learned - ledger.totals["learned"])


def _teach(ledger: Ledger, learner: PopulationPrincipal, cohort: Any, outcomes_seen: int) -> int:
    offers = ledger.offers_of(cohort, outcomes_seen)
    offers = offers.take(offers.choices >= 0)
    if len(offers.choices):
        learner.learn(
            offers.people(learner.dim), offers.payments.clip(0) / UNIT, offers.choices, offers.rewards
        )
        # One cohort at a time, so that a rebuild repeats the same sums.
        learner.knowledge()
    return len(offers.choices)


def _is_a_fair_sample(ledger: Ledger, cohort: Any) -> bool:
    if cohort.unknown <= _MOST_UNKNOWN * cohort.size:
        return True
    offers = ledger.offers_of(cohort)
    unknown_in = offers.rows["batch"].to_numpy()[offers.choices == UNKNOWN]
    vouched = (
        ledger.matching(schema.batches.c.id, np.unique(unknown_in))
        .filter("missing_at_random")["id"]
        .to_numpy()
    )
    return bool(np.sum(~np.isin(unknown_in, vouched)) <= _MOST_UNKNOWN * cohort.size)


def settle(ledger: Ledger, touched: list[int], *, revises: bool = False) -> None:
    """Learn from those of the `touched` cohorts that have become ready.

    If what was already learned has been revised, learn everything again.
    """
    learner, is_stale, seen = None, False, ledger.totals["outcomes"]
    for key in touched:
        cohort = ledger.row(schema.cohorts, schema.cohorts.c.id == key)
        if cohort.rank is not None:
            if revises:
                ledger.update(schema.cohorts, key, outcomes_seen=seen)
                is_stale = True
            continue
        is_full = cohort.size >= COHORT_SIZE or key < ledger.totals["cohorts"]
        if is_full and not cohort.open and _is_a_fair_sample(ledger, cohort):
            learner = learner or load_learner(ledger, writes=True)
            ledger.add_to_totals(settled=1, learned=_teach(ledger, learner, cohort, seen))
            ledger.update(schema.cohorts, key, rank=ledger.totals["settled"], outcomes_seen=seen)
    if is_stale:
        rebuild(ledger)
    elif learner:
        ledger.save_arrays("knowledge", learner.knowledge())
