"""Kill two workers and the learner under load, again and again, and compare the ledger with what was acknowledged.

Usage: kills.py [KILLS [DATABASE [tight]]]. Processes are forked from this one, so that each start takes a moment.
A tight campaign offers a fixed coupon from a budget that runs out in every life, where the other paces its own.
"""

import concurrent.futures
import contextlib
import http.client
import itertools
import json
import multiprocessing
import os
import random
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import sqlalchemy as sa
from harness import heading, report

import incentiva as inc
from incentiva.campaigns.serving.upkeep import Upkeep
from incentiva.campaigns.storage.location import locate
from incentiva.service.processes import use_one_thread
from incentiva.service.server import answer, listen

TOKEN, CLIENTS, FORK = "a-token-for-this-benchmark-alone", 8, multiprocessing.get_context("fork")
SETTINGS = {
    "options": ["no", "buy"],
    "values": {"buy": 30},
    "amounts": [5, 10, 20],
    "features": ["age", "segment"],
}
SETTINGS |= {"expires_after": "3s", "default_choice": "no", "control_share": 0.05, "seed": 1}
# Far less than the best offers would cost.
OFFERS_A_KILL, BUDGET_A_KILL = 150, 100

TOP_UP = 50 * 10**6


class Client:
    """It sends each request until it is acknowledged, as a careful checkout would."""

    def __init__(self, name: int) -> None:
        self.offers, self.outcomes, self.retries = dict[str, dict](), dict[str, dict](), 0
        self._people, self._rng = (f"{name}-{n}" for n in itertools.count()), random.Random(name)
        self._unanswered: tuple[str, dict] | None = None

    def run(self, port: int, is_answered: threading.Event) -> None:
        headers, connection = (
            {"Authorization": f"Bearer {TOKEN}"},
            http.client.HTTPConnection("127.0.0.1", port),
        )
        self.retries += bool(self._unanswered)
        with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(connection):
            while True:
                path, body = self._unanswered = self._unanswered or self._new_offer()
                connection.request("POST", path, json.dumps(body), headers)
                response = connection.getresponse()
                reply = json.loads(response.read())
                if response.status != 503:
                    assert response.status == 200, reply
                    is_answered.set()
                    self._heard(path, reply)

    def _new_offer(self) -> tuple[str, dict]:
        person, features = (
            next(self._people),
            {"age": self._rng.randint(18, 80), "segment": self._rng.choice("abc")},
        )
        return "/v1/offers", {"person": person, "features": features, "key": person}

    def _heard(self, path: str, reply: dict) -> None:
        self._unanswered = None
        (self.offers if path == "/v1/offers" else self.outcomes)[reply["offer_id"]] = reply
        if path == "/v1/offers" and self._rng.random() < 0.1 + 0.04 * float(reply["payments"]["buy"]):
            self._unanswered = "/v1/outcomes", {"offer_id": reply["offer_id"], "choice": "buy"}


def _in_child(work: Callable[..., object], *arguments: object) -> object:
    """Polars must never run in the process that forks."""
    with concurrent.futures.ProcessPoolExecutor(1, FORK) as pool:
        return pool.submit(work, *arguments).result()


def _create(db: str, kills: int, tight: bool) -> None:
    terms = {"horizon": OFFERS_A_KILL * kills, "budget": BUDGET_A_KILL * kills}
    if tight:
        terms |= {"budget": 0, "principal": {"type": "fixed-offer", "payments": [0, 20]}}
    inc.Campaign.init(SETTINGS | terms, db)


def _live_and_die(db: str, clients: list[Client], rng: random.Random) -> None:
    with listen("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
        family = [FORK.Process(target=answer, args=(db, listener, threading.Event())) for _ in range(2)]
        family.append(FORK.Process(target=lambda: Upkeep(db).run(threading.Event().wait)))
        for process in family:
            process.start()
    is_answered = threading.Event()
    with concurrent.futures.ThreadPoolExecutor(len(clients)) as pool:
        runs = [pool.submit(client.run, port, is_answered) for client in clients]
        has_started = is_answered.wait(60)
        time.sleep(rng.uniform(0, 0.25))
        for process in rng.sample(family, len(family)):
            process.kill()
            time.sleep(rng.uniform(0, 0.01))
        for process in family:
            process.join()
    assert has_started and not any(run.result() for run in runs)


def _faults(db: str, offers: dict[str, dict], outcomes: dict[str, dict]) -> dict[str, int]:
    campaign = inc.Campaign(db)
    tables, status = campaign.export(), campaign.status()
    rows, heard = tables["offers"].filter(option="buy"), tables["outcomes"].filter(choice="buy")["offer_id"]
    stored = {
        name: (person, str(amount))
        for name, person, amount in rows.select("offer_id", "person", "payment").rows()
    }
    return {
        "acknowledged offers lost or changed": sum(
            stored.get(name) != (offer["person"], offer["payments"]["buy"]) for name, offer in offers.items()
        ),
        "offers doubled": len(rows) - rows["person"].n_unique(),
        "acknowledged outcomes lost": len(outcomes.keys() - set(heard)),
        "outcomes doubled": len(heard) - heard.n_unique(),
        "totals that disagree with the rows": len(campaign.verify()),
        "money over the budget at the end": int(max(-status["remaining"], 0)),
    }


def main(kills: int | str = 1_000, db: str | None = None, tight: str = "") -> dict[str, int]:
    os.environ["INCENTIVA_TOKEN"] = TOKEN
    use_one_thread()
    # Machine code is loaded once, for all children.
    inc.PopulationPrincipal(2, 10, 1.0, values=[0, 1]).offer()
    clients, rng, over, spent = [Client(name) for name in range(CLIENTS)], random.Random(0), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        db = db or str(Path(folder, "killed.db"))
        _in_child(_create, db, int(kills), bool(tight))
        engine = sa.create_engine(locate(db).url, poolclass=sa.NullPool)
        for _ in range(int(kills)):
            with engine.begin() as connection:
                connection.exec_driver_sql(
                    f"UPDATE incentiva_campaign SET budget = budget + {TOP_UP * bool(tight)}"
                )
            _live_and_die(db, clients, rng)
            with engine.connect() as connection:
                left = connection.exec_driver_sql(
                    "SELECT budget - paid - reserved FROM incentiva_campaign"
                ).scalar()
            over, spent = over + (left < 0), spent + (left < 20 * 10**6)
        offers, outcomes = (
            {k: v for c in clients for k, v in getattr(c, kind).items()} for kind in ("offers", "outcomes")
        )
        faults = _in_child(_faults, db, offers, outcomes) | {"kills after which the budget was passed": over}
    heading(f"{int(kills):,} kills under load")
    counts = {"acknowledged offers": len(offers), "acknowledged outcomes": len(outcomes)}
    counts |= {
        "requests sent again": sum(c.retries for c in clients),
        "kills with no money left for one more coupon": spent,
    }
    for name, count in (counts | faults).items():
        report(name, count)
    return faults


if __name__ == "__main__":
    sys.exit(any(main(*sys.argv[1:]).values()))
