"""Name the values and rewards that look like slips, by their rows in the file in hand."""

from collections.abc import Callable

import numpy as np
import polars as pl

from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.choice.data import People
from incentiva.choice.outliers import fences
from incentiva.choice.values import Rewards
from incentiva.core.contracts import Floats, Ints

# Enough to know a heavy tail from a bad cell, and quick to read.
_RECENT_OUTCOMES = 2_000
_SHOWN = 3


def suspect_values(name: str, values: Floats, place: Callable[[int], str]) -> list[str]:
    low, high = fences(values, placeholders=False)
    return _named(name, values, (values < low) | (values > high), place)


def suspect_rewards(
    ledger: Ledger, offers: Ints, choices: Ints, rewards: Floats, place: Callable[[int], str]
) -> list[str]:
    """Those of the new outcomes of `offers` that are far from each other and from the ledger's latest."""
    is_recent = schema.outcomes.c.id > ledger.totals["outcomes"] - _RECENT_OUTCOMES
    past = ledger.frame(schema.outcomes, is_recent).unique("offer", keep="last", maintain_order=True)
    past = past.drop_nulls("reward").filter(~pl.col("offer").is_in(pl.Series(offers).implode()))
    amounts = np.r_[rewards, past["reward"].to_numpy()]
    heard = Rewards(
        People.of(len(amounts), 1),
        np.r_[choices, past["choice"].to_numpy()],
        amounts,
        np.arange(len(amounts)),
    )
    return _named("the reward", rewards, heard.believed()[: len(rewards)] != rewards, place)


def _named(name: str, cells: Floats, is_far: np.ndarray, place: Callable[[int], str]) -> list[str]:
    far = np.flatnonzero(is_far).tolist()
    shown = "; ".join(f"{cells[row]:g} in {place(row)}" for row in far[:_SHOWN])
    more = f" and {len(far) - _SHOWN:,} more" if len(far) > _SHOWN else ""
    return [f"{name} is {shown}{more}, far from all others: check it"] if far else []
