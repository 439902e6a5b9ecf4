"""A campaign at scale, through the command line. Pass PostgreSQL URLs of four empty databases to use those."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import command, heading, report

import incentiva as inc

SETTINGS = {
    "options": ["peak", "off_peak"],
    "horizon": 2_000_000,
    "max_payment": 3,
    "budget": 500_000,
    "seed": 1,
}
SETTINGS |= {"values": {"off_peak": 3}, "features": ["kwh"]}
RNG = np.random.default_rng(0)


def people(count: int) -> pl.DataFrame:
    return pl.DataFrame(
        {"person": [f"{n:08d}" for n in RNG.permutation(10**6)[:count]], "kwh": RNG.integers(8, 40, count)}
    )


def crm_export(count: int) -> pl.DataFrame:
    """30 raw columns: skewed amounts with blanks, labels, dates and yes/no."""
    columns = {f"amount {n}": RNG.lognormal(3, 1, count).round(2) for n in range(15)}
    columns = {name: np.where(RNG.random(count) < 0.05, np.nan, cells) for name, cells in columns.items()}
    columns |= {
        f"label {n}": RNG.choice([f"level {k}" for k in range(3 * n * n + 3)], count) for n in range(9)
    }
    columns |= {f"date {n}": np.datetime64("2026-01-01") - RNG.integers(0, 1500, count) for n in range(3)}
    columns |= {f"flag {n}": RNG.choice(["yes", "no"], count) for n in range(3)}
    return people(count).select("person").hstack(pl.DataFrame(columns).fill_nan(None))


def outcomes(offers: pl.DataFrame) -> pl.DataFrame:
    rows = offers.filter(option="off_peak")
    acted = RNG.random(len(rows)) < 0.3 + 0.5 * np.tanh(rows["payment"].cast(float).to_numpy())
    return rows.select("offer_id", choice=pl.Series(np.where(acted, "off_peak", "peak")))


def routine(db: str, batches: int, size: int) -> tuple[float, float]:
    """Seconds for a week of 5,000 people and for a single offer, after the ledger has been filled."""
    campaign = inc.Campaign.init(SETTINGS, db)
    for batch in range(batches):
        campaign.record(outcomes(campaign.offer(people(size), str(batch)).table))
    weeks, singles = [], []
    for week in range(5):
        listed, one, start = people(5000), people(1), time.perf_counter()
        campaign.record(outcomes(campaign.offer(listed, f"week-{week}").table))
        middle = time.perf_counter()
        campaign.offer(one, f"single-{week}")
        weeks.append(middle - start)
        singles.append(time.perf_counter() - middle)
    return float(np.median(weeks)), float(np.median(singles))


def large_batch(db: str, listed: pl.DataFrame, folder: Path, what: str) -> None:
    inc.Campaign.init(SETTINGS | {"features": listed.columns[1:]}, db)
    listed.write_csv(folder / "people.csv")
    offer = command(
        "campaign", "offer", folder / "people.csv", "--batch", 1, "--out", folder / "offers.csv", "--db", db
    )
    outcomes(pl.read_csv(folder / "offers.csv")).write_csv(folder / "outcomes.csv")
    record = command("campaign", "record", folder / "outcomes.csv", "--db", db)
    for name, usage in (("offer", offer), ("record", record)):
        report(f"incentiva campaign {name}, {what}", usage.seconds, "s", at_most=5)
        report("  memory", usage.megabytes, "MB", at_most=1000)


def main(urls: list[str] | None = None) -> None:
    heading(f"Campaigns, on {'PostgreSQL' if urls else 'SQLite'}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        big, small, full, wide = urls or [
            str(folder / f"{name}.db") for name in ("big", "small", "full", "wide")
        ]
        before, after = routine(small, 1, 10_000), routine(full, 10, 100_000)
        for name, few, many in zip(("A week of 5,000 people", "A single offer"), before, after):
            report(f"{name}, with 10,000 offers in the ledger", few * 1000, "ms")
            report("  with a million, against that", many / few, "x", at_most=2)
        large_batch(big, people(100_000), folder, "100,000 people")
        large_batch(wide, crm_export(100_000), folder, "100,000 people with 30 raw columns")
        report(
            "incentiva campaign status, a million offers",
            command("campaign", "status", "--db", full).seconds,
            "s",
        )
        report(
            "incentiva campaign report, a million offers",
            command("campaign", "report", "--db", full).seconds,
            "s",
        )


if __name__ == "__main__":
    main(sys.argv[1:])
