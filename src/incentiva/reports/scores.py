"""A scored list, as the columns of a table."""

import re

import numpy as np
import polars as pl

from incentiva.core.contracts import Floats, Ints
from incentiva.core.names import plain
from incentiva.fitting.fit import Fit
from incentiva.fitting.layouts import TableLayout
from incentiva.fitting.scoring import BestOffers

_ID_NAME = re.compile(r"(.*_)?id|(customer|person|user|member)(id)?")
_DECIMALS = 6


def person_ids(fit: Fit, layout: TableLayout, rows: Ints, given: str | None) -> pl.Series:
    """The column that tells people apart or, failing that, their row numbers."""
    table = layout.source.table
    if given or fit.schema.person in table:
        return table.text(given or fit.schema.person).gather(rows)
    for name in table.columns:
        if _ID_NAME.fullmatch(plain(name)) and (ids := table.text(name).gather(rows)).is_unique().all():
            return ids
    return pl.Series("row", layout.source.row_numbers[rows])


def score_columns(best: BestOffers, options: list[str], payable: np.ndarray) -> dict[str, Floats]:
    kinds = {"offer": best.payments, "take_up": best.take_up, "take_up_without": best.take_up_without}
    columns = {
        f"{kind}_{options[option]}": figures[:, option]
        for option in np.flatnonzero(payable)
        for kind, figures in kinds.items()
    }
    return {
        name: cells.round(_DECIMALS) + 0.0 for name, cells in (columns | {"expected_gain": best.gain}).items()
    }
