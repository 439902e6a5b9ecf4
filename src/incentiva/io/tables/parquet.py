"""Read a Parquet file."""

import io
from contextlib import suppress

import polars as pl

from incentiva.core.errors import IncentivaError
from incentiva.io.tables.cells import as_typed
from incentiva.io.tables.formats import Format, damaged
from incentiva.io.tables.parquet_footer import declared_size
from incentiva.io.tables.sizes import CELL_BYTES, check_unpacked


def read_parquet(name: str, content: bytes, limit: int) -> pl.DataFrame:
    if content.endswith(b"PARE"):
        raise IncentivaError(f"{name} is encrypted; save it without encryption")
    if not content.endswith(b"PAR1"):
        raise damaged(name, Format.PARQUET, "its end is missing")
    try:
        size = declared_size(content)
    except ValueError as error:
        raise damaged(name, Format.PARQUET, error) from None
    check_unpacked(name, size, limit)
    try:
        frame = pl.read_parquet(io.BytesIO(content))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise damaged(name, Format.PARQUET, error) from None
    # So far a text that many rows share is held once.
    check_unpacked(name, frame.height * frame.width * CELL_BYTES + sum(map(_text_bytes, frame)), limit)
    return pl.DataFrame({column.name: _plain(column) for column in frame})


def _text_bytes(column: pl.Series) -> int:
    if column.dtype == pl.Struct:
        return sum(map(_text_bytes, column.struct.unnest()))
    if column.dtype in (pl.List, pl.Array):
        return _text_bytes(column.explode())
    if column.dtype in (pl.Categorical, pl.Enum):
        texts, counts = column.alias("text").value_counts()
        return int((texts.cast(pl.String).str.len_bytes().cast(pl.Int64) * counts).sum())
    if column.dtype in (pl.String, pl.Binary):
        return int(column.cast(pl.Binary).bin.size().cast(pl.Int64).sum())
    return 0


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Binary:  # Some writers do not mark their text as such.
        with suppress(pl.exceptions.PolarsError):
            return column.cast(pl.String)
    return as_typed(column) if column.dtype == pl.Float32 else column
