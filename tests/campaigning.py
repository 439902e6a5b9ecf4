"""What the tests of campaigns share."""

import multiprocessing
import os
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import sqlalchemy as sa

import incentiva as inc
from incentiva.campaigns.outlook import outlook_of
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.campaigns.storage.location import locate
from incentiva.campaigns.summary import Findings
from incentiva.cli import main

SETTINGS = {"options": ["peak", "off_peak"], "horizon": 2000, "max_payment": 3, "budget": 2000, "seed": 1}
SETTINGS |= {"values": {"peak": 0, "off_peak": 3}}
FIXTURES = Path(__file__).parent / "fixtures"


def names(count, prefix="p"):
    return [f"{prefix}{index}" for index in range(count)]


def rebates(offered):
    return offered.table.filter(option="off_peak")


def answers(offered, seed=0):
    """Take-up runs from 30% for nothing toward 80%."""
    rows = rebates(offered)
    acted = np.random.default_rng(seed).random(len(rows)) < 0.3 + 0.5 * np.tanh(
        rows["payment"].cast(float).to_numpy()
    )
    return rows.select("offer_id", choice=pl.Series(np.where(acted, "off_peak", "peak")))


def everyone_accepts(offered):
    return rebates(offered).select("offer_id", choice="option")


def ledger(campaign, leaving_out=("time", "offer_id")):
    tables = campaign.export()
    return campaign.status(), {name: t.drop(leaving_out, strict=False).rows() for name, t in tables.items()}


# Its processes start with everything imported, and so in a moment.
_PROCESSES = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
_PROCESSES.set_forkserver_preload(
    ["incentiva.cli.campaign_steps", "sqlalchemy.dialects.postgresql", "psycopg"]
)


def _die_after(last_statement, arguments):
    def die(statement):
        if last_statement in statement:
            os.kill(os.getpid(), signal.SIGKILL)

    def query(ledger, statement, *values, sent=Ledger.query):
        rows = sent(ledger, statement, *values)
        die(statement)
        return rows

    sa.event.listen(sa.Engine, "after_cursor_execute", lambda _, __, statement, *___: die(statement))
    Ledger.query = query
    main(arguments)


def kill_after(statement, *arguments):
    """Run a command, and kill it once it has sent this SQL."""
    process = _PROCESSES.Process(target=_die_after, args=(statement, arguments))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


def all_at_once(work, db, count):
    """What `work(campaign, index)` returns in each of so many processes, which start it together."""
    with ProcessPoolExecutor(count, _PROCESSES, _keep, [_PROCESSES.Barrier(count)]) as pool:
        return list(pool.map(_when_all_are_ready, [(work, db, index) for index in range(count)]))


def _keep(barrier):
    _keep.barrier = barrier


def _when_all_are_ready(task):
    work, db, index = task
    campaign = inc.Campaign(db)
    _keep.barrier.wait(120)
    return work(campaign, index)


def offer_twice(campaign, index):
    return [campaign.offer(list(range(40)), batch).table["payment"].sum() for batch in ("shared", str(index))]


def claim_pay_and_erase(campaign, index):
    lines = []
    for person in range(index, 20, 4):
        campaign.record([f"p{person}"], batch="one", choice="buy")
        lines += campaign.payout().table.rows()
    while True:
        try:
            campaign.erase([f"q{index}"])
            break
        except inc.IncentivaError as error:  # Another writer is in the middle of a payout.
            assert "has not been handed over" in str(error)
    campaign.pause(), campaign.resume()
    return lines


def engine(db):
    return sa.create_engine(locate(db).url, poolclass=sa.NullPool)


def sql(db, statement):
    with engine(db).begin() as connection:
        result = connection.exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else None


COUPON = {"options": ["no", "buy"], "values": {"buy": 30}, "max_payment": 20}
COUPON |= {"principal": {"type": "fixed-offer", "payments": [0, 5]}}


def coupons(offered):
    return offered.table.filter(option="buy")["payment"].cast(float).to_numpy()


def outlook(campaign):
    with campaign._reading() as ledger:
        return outlook_of(Findings(ledger))


def pass_time(db, seconds):
    """Make every batch that much older."""
    for key, time in sql(db, "SELECT id, time FROM incentiva_batches"):
        earlier = (datetime.fromisoformat(time) - timedelta(seconds=seconds)).isoformat()
        sql(db, f"UPDATE incentiva_batches SET time = '{earlier}' WHERE id = {key}")
