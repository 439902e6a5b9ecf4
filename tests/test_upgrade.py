"""A campaign of format 1, with open offers, on SQLite and on PostgreSQL."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from campaigning import FIXTURES, engine, kill_after, ledger, sql

import incentiva as inc
from incentiva.campaigns.storage import schema

STORED = json.loads((FIXTURES / "campaign-1.json").read_text("utf-8"))
NEW_COLUMNS = ["probability", "model", "learned"]


@pytest.fixture
def old_db(new_db, tmp_path):
    db = new_db()
    if "://" not in db:
        return shutil.copy(FIXTURES / "campaign-1.db", db)
    source, tables = engine(shutil.copy(FIXTURES / "campaign-1.db", tmp_path)), sa.MetaData()
    sql(db, (FIXTURES / "campaign-1-postgres.sql").read_text())
    tables.reflect(source)
    with source.connect() as old, engine(db).begin() as new:
        for table in tables.sorted_tables:
            target = sa.Table(table.name, sa.MetaData(), autoload_with=new)
            new.execute(target.insert(), [row._asdict() for row in old.execute(table.select())])
    return db


def is_whole(campaign):
    status, tables = json.loads(json.dumps(ledger(campaign, leaving_out=["time", *NEW_COLUMNS]), default=str))
    return [{key: status[key] for key in STORED[0]}, tables] == STORED and not campaign.verify()


def test_it_opens_whole_and_carries_on_to_its_report(old_db, tmp_path):
    notes = []
    campaign = inc.Campaign(old_db, notify=notes.append)
    assert is_whole(campaign) and "Upgraded" in notes[0]
    assert campaign.record([{"offer_id": "o34-vtth", "choice": "off_peak"}]).new == 1
    assert campaign.close("open", "peak").silent == 4 and str(campaign.status()["paid"]) == "11.55"
    with pytest.raises(inc.IncentivaError, match="'1' and '001'"):
        campaign.offer({"person": ["1"], "weekly_kwh": [9]}, "next")
    with pytest.raises(inc.IncentivaError, match="'Week 1' may be the batch 'week-1'"):
        campaign.offer({"person": ["new"], "weekly_kwh": [9]}, "Week 1")
    assert campaign.offer({"person": ["new"], "weekly_kwh": [9]}, "next").people == 1
    assert str(campaign.payout().total) == "11.55" and campaign.erase(["001"]).people == 1
    assert not campaign.verify()
    campaign.report(tmp_path / "report.html")
    assert "week-1" in (tmp_path / "report.html").read_text("utf-8")


def test_old_rows_repeat_and_mix_with_text(old_db):
    campaign = inc.Campaign(old_db)
    before = campaign.export()["offers"]
    listed = before.filter(batch="week-1").select("person", "option", weekly_kwh="feature weekly_kwh")
    assert campaign.offer(listed, "week-1").is_repeat
    campaign.offer({"person": ["new"], "weekly_kwh": ["unknown"]}, "next")
    campaign.close("open", "peak"), campaign.close("next", "peak")
    cells = campaign.export()["offers"]["feature weekly_kwh"]
    assert cells[-1] == "unknown" and cells[:-2].cast(float).equals(before["feature weekly_kwh"])


def test_the_upgraded_tables_are_those_of_a_new_campaign(old_db):
    inc.Campaign(old_db)
    with engine(old_db).connect() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), schema.metadata)
    assert [(change, index.name) for change, index in differences] == [
        ("remove_index", "ix_incentiva_offers_person_key")  # Only a campaign with a cap has it.
    ]


@pytest.mark.parametrize("statement", ["SET person_key", "SET format_version"])
def test_a_killed_upgrade_changes_nothing(old_db, statement):
    before = [sql(old_db, f"SELECT * FROM incentiva_{name} ORDER BY id") for name in ("campaign", "batches")]
    kill_after(statement, "campaign", "status", "--db", old_db)
    assert [
        sql(old_db, f"SELECT * FROM incentiva_{n} ORDER BY id") for n in ("campaign", "batches")
    ] == before
    assert is_whole(inc.Campaign(old_db))


def test_of_several_processes_one_upgrades(old_db):
    program = """
import sys, alembic.script, incentiva as inc
opener = inc.Campaign
print(flush=True), sys.stdin.read()
print(opener(sys.argv[1], notify=print).status()["paid"])
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen([sys.executable, "-c", program, old_db], **pipes) for _ in range(3)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    printed = "".join(worker.stdout.read() for worker in workers)
    assert [worker.wait() for worker in workers] == [0] * 3
    assert printed.count("Upgraded") == 1 and printed.count("10.65") == 3 and is_whole(inc.Campaign(old_db))


def test_an_archived_copy_is_read_without_being_changed(tmp_path, monkeypatch):
    db = Path(shutil.copy(FIXTURES / "campaign-1.db", tmp_path))
    monkeypatch.setattr(os, "access", lambda path, mode: path != db)  # File modes do not bind root.
    campaign = inc.Campaign(db)
    assert is_whole(campaign)
    with pytest.raises(inc.IncentivaError, match="read-only"):
        campaign.close("open")
    assert list(tmp_path.iterdir()) == [db] and db.read_bytes() == (FIXTURES / db.name).read_bytes()
