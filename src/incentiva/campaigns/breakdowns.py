"""What was offered and taken, as plain counts: by amount and by batch."""

import numpy as np
import polars as pl

from incentiva.campaigns.money import UNIT
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import OPEN, UNKNOWN
from incentiva.campaigns.summary import Findings
from incentiva.core.contracts import Floats, Ints

_MOST_BANDS = 8
# Observed take-up is drawn beside a curve for the present, so it is taken from the latest offers.
_RECENT_SHARE, _FEWEST_RECENT, _FEWEST_IN_A_POINT = 1 / 3, 5_000, 20


def _bands(amounts: Floats) -> Ints:
    """No payment is band 0. The others each have their own, or else share bands of equal width."""
    distinct = pl.Series(amounts).unique().sort().to_numpy()
    if len(distinct := distinct[distinct > 0]) <= _MOST_BANDS:
        return np.searchsorted(distinct, amounts, "right")
    return np.ceil(amounts / distinct[-1] * _MOST_BANDS).astype(np.int64)


def spread_of_offers(findings: Findings) -> pl.DataFrame:
    """Controls aside, by largest payment: `least`, `most`, `offers`, their `share`, and what they are `owed`."""
    rows, largest = (
        findings.results.rows.select("control", "largest", "owed").filter(~pl.col("control")),
        pl.col("largest"),
    )
    bands = rows.group_by(band=pl.Series(_bands(rows["largest"].to_numpy()))).agg(
        least=largest.min(), most=largest.max(), offers=pl.len(), owed=pl.col("owed").sum()
    )
    return bands.sort("band").drop("band").with_columns(share=pl.col("offers") / len(rows))


def observed_take_up(findings: Findings, option: int) -> pl.DataFrame:
    """Of recent offers that paid on no other option: the mean `payment`, the `offers`, and the `share` who took it."""
    recent = max(int(len(findings.counted.rows) * _RECENT_SHARE), _FEWEST_RECENT)
    payments, choices = findings.counted.payments[-recent:], findings.counted.rows["choice"].tail(recent)
    is_alone = payments.sum(axis=1) == payments[:, option]
    rows = pl.DataFrame({"payment": payments[:, option], "share": choices == option}).filter(is_alone)
    points = rows.group_by(band=pl.Series(_bands(rows["payment"].to_numpy()))).agg(
        pl.all().mean(), offers=pl.len()
    )
    return points.filter(pl.col("offers") >= _FEWEST_IN_A_POINT).sort("band").drop("band")


def by_batch(findings: Findings) -> pl.DataFrame:
    """Each batch's `id`, `name`, `time`, `people`, `acted`, `open`, `unknown`, `paid` and `reserved`, in order."""
    ledger, choice = findings.ledger, pl.col("choice")
    rows = findings.results.rows.select("batch", "choice", "largest", "owed")
    claims = np.zeros(len(rows))
    if ledger.totals["claimed"]:
        claims = ledger.claims_on(np.arange(len(rows)) + 1) / UNIT
    counts = (
        rows.with_columns(claims=claims)
        .group_by(id="batch")
        .agg(
            people=pl.len(),
            acted=choice.is_in(findings.actions).sum(),
            open=(choice == OPEN).sum(),
            unknown=(choice == UNKNOWN).sum(),
            paid=(pl.col("owed") - pl.col("claims")).sum(),
            reserved=(pl.col("largest") * (choice == OPEN)).sum(),
        )
    )
    batches = ledger.scan(schema.batches, name=schema.batches.c.name, time=schema.batches.c.time)
    return batches.join(counts, "id").sort("id")
