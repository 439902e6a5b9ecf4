"""Which outcomes are a fair sample of a population.

Acceptances tend to arrive first, so the outcomes so far overstate take-up. A cohort is therefore settled
only once it is complete, and only if almost none of it is unknown.
"""

import numpy as np
import polars as pl

from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import UNKNOWN, Ledger
from incentiva.campaigns.storage.rows import Record
from incentiva.core.contracts import Ints
from incentiva.principals.population.waiting import COHORT_SIZE, MOST_MISSING


def settle(ledger: Ledger, touched: list[int]) -> int | None:
    """Settle those of the `touched` cohorts that have become ready. Returns the first rank of any that were already."""
    ranks, totals = [], ledger.totals
    for cohort in ledger.query_each(
        f"SELECT * FROM {schema.cohorts.name} WHERE id IN (?) ORDER BY id", touched
    ):
        key = cohort.id
        if cohort.rank is not None:
            ranks.append(cohort.rank)
        elif (
            (cohort.size >= COHORT_SIZE or key < totals["cohorts"])
            and not cohort.open
            and _is_a_fair_sample(ledger, cohort)
        ):
            ledger.add_to_totals(settled=1, learned=cohort.size - cohort.unknown)
            seen = {"outcomes_seen": totals["outcomes"], "offers_seen": totals["offers"]}
            ledger.update(schema.cohorts, key, rank=totals["settled"], **seen)
    return min(ranks, default=None)


def spread_over(cohorts: pl.DataFrame, most: int) -> Ints:
    """The numbers of up to `most` of their offers, drawn at random but always alike."""
    sizes = cohorts["size"].to_numpy()
    ends, places = sizes.cumsum(), np.arange(sizes.sum())
    if len(places) > most:
        places = np.sort(np.random.default_rng(0).choice(len(places), most, replace=False))
    return places + (cohorts["first_offer"].to_numpy() - ends + sizes)[np.searchsorted(ends, places, "right")]


def _is_a_fair_sample(ledger: Ledger, cohort: Record) -> bool:
    if cohort.unknown <= MOST_MISSING * cohort.size:
        return True
    offers = ledger.offers_of(cohort)
    unknown_in = offers.rows["batch"].to_numpy()[offers.choices == UNKNOWN]
    vouched = ledger.matching(schema.batches.c.id, np.unique(unknown_in)).filter("missing_at_random")["id"]
    return bool(np.sum(~np.isin(unknown_in, vouched.to_numpy())) <= MOST_MISSING * cohort.size)
