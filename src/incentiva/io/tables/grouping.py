"""Rows that belong together."""

import numpy as np
import polars as pl


def first_seen(keys: pl.Series) -> np.ndarray:
    """For each row, its key's number, counted from 0 in order of first appearance."""
    rows = pl.DataFrame({"key": keys}).with_row_index("row")
    return (
        rows.select(pl.col("row").min().over("key").rank("dense") - 1).to_series().to_numpy().astype(np.int64)
    )
