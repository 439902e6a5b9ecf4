"""What the tests of campaigns share."""

import signal
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import sqlalchemy as sa

from incentiva.campaigns.outlook import outlook_of
from incentiva.campaigns.storage.location import locate
from incentiva.campaigns.summary import Findings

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


KILLED = """
import os, signal, sys, sqlalchemy as sa
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.cli import main

@sa.event.listens_for(sa.Engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    if sys.argv[1] in statement:
        os.kill(os.getpid(), signal.SIGKILL)

def query(ledger, statement, *values, sent=Ledger.query):
    rows = sent(ledger, statement, *values)
    die(None, None, statement)
    return rows

Ledger.query = query
main(sys.argv[2:])
"""


def kill_after(statement, *arguments):
    """Run a command, and kill it once it has sent this SQL."""
    assert subprocess.run([sys.executable, "-c", KILLED, statement, *arguments]).returncode == -signal.SIGKILL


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
