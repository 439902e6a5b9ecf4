"""The model of take-up as it stood when an offer was made, or as it stands now, in a bounded time."""

import contextlib
import io
from typing import NamedTuple

import numpy as np
import polars as pl
import sqlalchemy as sa

from incentiva.campaigns.cohorts import spread_over
from incentiva.campaigns.learning import state_version, teach
from incentiva.campaigns.principal import new_principal
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.principals.population.learner import PopulationPrincipal

# About a second's work: the most offers that are learned from again, and the most fits that this may take.
_MOST_OFFERS, _MOST_FITS = 20_000, 6


class Recalled(NamedTuple):
    principal: PopulationPrincipal
    #: Whether it saw only a sample of the outcomes, and so is not the very model that the campaign had.
    is_sampled: bool


def rank_before(ledger: Ledger, offer: int) -> int:
    """How many cohorts had been learned from when this offer was made."""
    columns = schema.cohorts.c
    return (
        ledger.connection.scalar(sa.select(sa.func.max(columns.rank)).where(columns.offers_seen < offer)) or 0
    )


def model_after(ledger: Ledger, rank: int) -> Recalled:
    """Having learned from the first `rank` cohorts, with any corrections and erasures since."""
    own = ledger.settings.principal
    spec = own if own["type"] == "population" else {"type": "population"}

    def new(*, with_start: bool) -> PopulationPrincipal:
        principal = new_principal(ledger.settings, spec, 0, ledger.start() if with_start else None)
        assert isinstance(principal, PopulationPrincipal)
        return principal

    principal, ranks = new(with_start=False), schema.cohorts.c.rank
    if (stored := _restore_latest(ledger, principal, rank)) is None:
        principal = new(with_start=True)
    cohorts = ledger.frame(schema.cohorts, ranks > (stored or 0), ranks <= rank)
    if len(cohorts) <= _MOST_FITS and cohorts["size"].sum() <= _MOST_OFFERS:
        for first, size in cohorts.sort("rank").select("first_offer", "size").iter_rows():
            teach(ledger, principal, ledger.offers(first + np.arange(size)))
        return Recalled(principal, False)
    # The latest cohorts say most of how things stood.
    latest = cohorts.filter(pl.col("size").cum_sum(reverse=True) - pl.col("size") < 10 * _MOST_OFFERS)
    teach(ledger, principal, ledger.offers(spread_over(latest, _MOST_OFFERS)))
    return Recalled(principal, cohorts["size"].sum() > _MOST_OFFERS)


def _restore_latest(ledger: Ledger, principal: PopulationPrincipal, rank: int) -> int | None:
    """Give it the last stored state of no later a rank, and return that rank."""
    columns = schema.arrays.c
    names = ledger.connection.scalars(
        sa.select(columns.name).where(columns.written_by == state_version(principal))
    )
    stored = {int(name.split()[-1]): name for name in names}
    if (latest := max((each for each in stored if each <= rank), default=None)) is not None:
        content = ledger.connection.scalars(
            sa.select(columns.content).where(columns.name == stored[latest])
        ).one()
        # A state that does not fit is only a cache lost.
        with (
            contextlib.suppress(ValueError, KeyError),
            np.load(io.BytesIO(content), allow_pickle=False) as state,
        ):
            principal.restore(dict(state))
            return latest
    return None
