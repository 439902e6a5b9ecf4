"""Who is in the control group. It follows from the id and the seed alone, so a control stays a control."""

import numpy as np
import polars as pl

from incentiva.campaigns.identity import person_keys
from incentiva.campaigns.ids import checksums, scrambled
from incentiva.campaigns.settings import Settings
from incentiva.primitives.streams import Purpose


def are_controls(names: pl.Series, settings: Settings) -> np.ndarray:
    """Ids that may be one person's get the same answer, so changing the rule for ids moves nobody."""
    if not settings.control_share:
        return np.zeros(len(names), bool)
    salts = np.random.SeedSequence([settings.seed, Purpose.GAME]).generate_state(2, np.uint64)
    draws = scrambled(scrambled(checksums(person_keys(names)) ^ salts[0]) ^ salts[1])
    return draws < np.uint64(settings.control_share * 2**64)
