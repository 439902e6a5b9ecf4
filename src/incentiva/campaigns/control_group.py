"""Who is in the control group. It follows from the id and the seed alone, so a control stays a control."""

import functools

import numpy as np
import polars as pl

from incentiva.campaigns.identity import person_key
from incentiva.campaigns.ids import checksums, scrambled
from incentiva.campaigns.settings import Settings
from incentiva.primitives.streams import Purpose


@functools.lru_cache
def _salts(seed: int) -> np.ndarray:
    return np.random.SeedSequence([seed, Purpose.GAME]).generate_state(2, np.uint64)


def are_controls(names: pl.Series, settings: Settings) -> np.ndarray:
    """Ids that may be one person's get the same answer, so changing the rule for ids moves nobody."""
    if not settings.control_share:
        return np.zeros(len(names), bool)
    salts = _salts(settings.seed)
    draws = scrambled(
        scrambled(checksums([person_key(name) for name in names.to_list()]) ^ salts[0]) ^ salts[1]
    )
    return draws < np.uint64(settings.control_share * 2**64)
