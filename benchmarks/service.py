"""`incentiva serve` beside a hand-written service, under wrk. Pass the URL of an empty PostgreSQL database too."""

import contextlib
import itertools
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from harness import heading, report
from scipy.special import expit

import incentiva as inc

HERE, TOKEN, SECONDS, TURNS = Path(__file__).parent, "a-token-for-this-benchmark-alone", 8, 3
SETTINGS = {"options": ["no", "buy"], "values": {"buy": 30}, "amounts": [5, 10, 20], "control_share": 0.05}
SETTINGS |= {"features": ["age", "spend", "visits", "segment", "channel"], "horizon": 10**7, "budget": 10**8}
# Short, so that expiry and learning from complete batches both go on during a run.
SETTINGS |= {"expires_after": "4s", "default_choice": "no", "seed": 1}
_SEEDS = itertools.count()


class Load(NamedTuple):
    offers: float
    outcomes: float
    median: float
    slowest_percent: float
    failures: float


class Server(NamedTuple):
    port: int
    process: subprocess.Popen

    def load(self, connections: int, seconds: int = SECONDS) -> Load:
        line = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=10", "-s", HERE / "checkout.lua"]
        line += [
            f"http://127.0.0.1:{self.port}",
            "--",
            str(next(_SEEDS)),
            "outcomes" if connections > 1 else "none",
        ]
        printed = subprocess.check_output(line, env=os.environ | {"INCENTIVA_TOKEN": TOKEN}, text=True)
        return Load(*map(float, printed.splitlines()[-1].split()))

    def megabytes(self) -> float:
        """With its child processes, on Linux."""
        children = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        family = [self.process.pid, *(child for each in children for child in each.read_text().split())]
        pages = sum(int(Path(f"/proc/{member}/statm").read_text().split()[1]) for member in family)
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(*arguments: object, **environment: str) -> Iterator[Server]:
    port, environment = free_port(), os.environ | environment | {"INCENTIVA_TOKEN": TOKEN}
    line = [sys.executable, "-m", *map(str, arguments), "--port", str(port)]
    with subprocess.Popen(line, env=environment, cwd=HERE, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/healthz"):
                    break
                time.sleep(0.2)
            (server := Server(port, process)).load(32, 6)
            yield server
        finally:
            process.terminate()


def fill(db: Path) -> None:
    campaign, rng, size = inc.Campaign.init(SETTINGS, db), np.random.default_rng(0), 100_000
    for week in range(10):
        people = pl.DataFrame(
            {
                "person": [f"c{number:012}" for number in rng.integers(10**12, size=size)],
                "age": rng.integers(18, 81, size),
                "spend": (200 * rng.random(size)).round(2),
                "visits": rng.integers(1, 10, size),
                "segment": rng.choice(["s1", "s2", "s3", "s4"], size),
                "channel": rng.choice(["c1", "c2", "c3"], size),
            }
        ).unique("person")
        rows = campaign.offer(people, str(week)).table.filter(option="buy")
        buys = rng.random(len(rows)) < expit(-2 + 0.12 * rows["payment"].cast(float).to_numpy())
        campaign.record(rows.select("offer_id", choice=pl.Series(np.where(buys, "buy", "no"))))


def main(postgres: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        ledgers = {"new": folder / "new.db", "full": folder / "full.db"} | (
            {"postgres": postgres} if postgres else {}
        )
        for kind, db in ledgers.items():
            fill(db) if kind == "full" else inc.Campaign.init(SETTINGS, db)
        by_hand = running(
            "uvicorn", "hand_service:app", "--log-level=warning", HAND_DB=str(folder / "hand.db")
        )
        servers = {"hand": stack.enter_context(by_hand)}
        servers |= {
            kind: stack.enter_context(running("incentiva", "serve", "--db", db))
            for kind, db in ledgers.items()
        }
        loads, memory = {}, []
        for _, connections, kind in itertools.product(range(TURNS), (32, 1), servers):
            time.sleep(6)  # The last server's offers expire, and it learns from them.
            loads.setdefault((kind, connections), []).append(
                servers[kind].load(connections, SECONDS if connections > 1 else 3)
            )
            memory += [servers[kind].megabytes()] * ((kind, connections) == ("new", 32))
        _report({key: Load(*np.median(each, axis=0)) for key, each in loads.items()})
        report("Failed requests", sum(load.failures for each in loads.values() for load in each))
        report("Memory of the server and its learner, after the first turn", memory[0], "MB")
        report("  after the last, against that", memory[-1] / memory[0], "x")


def _report(loads: dict[tuple[str, int], Load]) -> None:
    heading(f"One worker, five features: the median of {TURNS} turns")
    names = {
        "hand": "By hand",
        "new": "Incentiva",
        "full": "Incentiva, a million offers",
        "postgres": "On PostgreSQL",
    }
    for kind in (kind for kind in names if (kind, 1) in loads):
        report(f"{names[kind]}: 32 connections", loads[kind, 32].offers, "offers/s")
        report("  outcomes beside them", loads[kind, 32].outcomes, "a second")
        report("  99th percentile", loads[kind, 32].slowest_percent, "ms")
        report("  median with one connection", loads[kind, 1].median, "ms")
    ours, hand, full = (loads[kind, 32] for kind in ("new", "hand", "full"))
    report("Offers a second, against the hand-written service", ours.offers / hand.offers, "x", at_least=2)
    report("99th percentile, against it", ours.slowest_percent / hand.slowest_percent, "x", at_most=1)
    report("One connection, against it", loads["new", 1].median / loads["hand", 1].median, "x", at_most=2)
    report("A million offers: slower at 32 connections by", ours.offers / full.offers, "x", at_most=1.2)
    report("  and at one", loads["full", 1].median / loads["new", 1].median, "x", at_most=1.2)


if __name__ == "__main__":
    main(*sys.argv[1:])
