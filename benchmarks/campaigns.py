"""A campaign at scale, through the command line. Pass PostgreSQL URLs of three empty databases to use those."""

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


def main(urls: list[str] | None = None) -> None:
    heading(f"Campaigns, on {'PostgreSQL' if urls else 'SQLite'}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        big, small, full = urls or [str(folder / name) for name in ("big.db", "small.db", "full.db")]
        before, after = routine(small, 1, 10_000), routine(full, 10, 100_000)
        for name, few, many in zip(("A week of 5,000 people", "A single offer"), before, after):
            report(f"{name}, with 10,000 offers in the ledger", few * 1000, "ms")
            report("  with a million, against that", many / few, "x", at_most=2)
        inc.Campaign.init(SETTINGS, big)
        people(100_000).write_csv(folder / "people.csv")
        offer = command(
            "campaign",
            "offer",
            folder / "people.csv",
            "--batch",
            1,
            "--out",
            folder / "offers.csv",
            "--db",
            big,
        )
        outcomes(pl.read_csv(folder / "offers.csv")).write_csv(folder / "outcomes.csv")
        record = command("campaign", "record", folder / "outcomes.csv", "--db", big)
        for name, usage in (("offer", offer), ("record", record)):
            report(f"incentiva campaign {name}, 100,000 people", usage.seconds, "s", at_most=5)
            report("  memory", usage.megabytes, "MB", at_most=1000)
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
