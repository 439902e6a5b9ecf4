"""Naming a database, and sharing it."""

import contextlib
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa
from campaigning import FIXTURES, SETTINGS, everyone_accepts, names

import incentiva as inc
from incentiva.campaigns.storage.database import Access, Database
from incentiva.campaigns.storage.location import locate

# No server listens in this folder.
NOWHERE = "/nonexistent-socket-folder"
TOML = FIXTURES.parent.parent / "examples" / "campaign" / "campaign.toml"


@pytest.mark.parametrize(
    "db",
    [
        f"host={NOWHERE} password=hunter2 dbname=d",
        f"password='hun ter2' host={NOWHERE}",
        f"host={NOWHERE} password=hun ter2",
        "postgresql:/user:hunter2@/d",
        "postgresql//user:hunter2@/d",
        f"postgresql://user:hun@ter2@/d?host={NOWHERE}",
        f"postgresql://user:hun/@ter2/?#@/d?host={NOWHERE}",
        f"postgresql://user@/d?host={NOWHERE}&password=hun@ter2",
        "postgresql://user:hunter2/d",
        "u:hunter2@server/d",
        f"application_name=x password=hunter2 host={NOWHERE}",
        f"postgresql://user:x@hun?k=ter2@/d?host={NOWHERE}",
        "mysql://user:hunter2@server/d",
        "jdbc:postgresql://server/d?password=hunter2",
        "Server=s;Uid=u;Pwd=hunter2",
    ],
)
def test_a_password_is_never_shown_or_made_a_file_name(command, db):
    for step in (["init", TOML], ["status"]):
        printed = command("campaign", *step, "--db", db, fails=True)
        assert "hun" not in printed and "ter2" not in printed
    assert not list(Path().iterdir())


def test_a_misplaced_address_is_not_shown_either(command, capsys):
    assert "hunter2" not in command("campaign", "init", "postgresql://user:hunter2@/d", fails=True)
    for arguments in (
        ["--db", "postgresql://u:hunter2@/d", "status"],
        ["status", "--db", "x", "password=hunter2"],
    ):
        with pytest.raises(SystemExit):
            command("campaign", *arguments)
        assert "hunter2" not in capsys.readouterr().err


def test_addresses_are_read_rightly():
    for text, password in [("p@ss", "p@ss"), ("p%40ss", "p@ss"), ("a/b?c@d", "a/b?c@d")]:
        url = locate(f"postgres://me:{text}@db.example:5433/shop?application_name=a@b").url
        assert (
            url[1:6] == ("me", password, "db.example", 5433, "shop")
            and url.query["application_name"] == "a@b"
        )
    assert [locate(name).file.name for name in ("ann@x.db", "postgres.db", "a/user=b.db", "12:30.db")] == [
        "ann@x.db",
        "postgres.db",
        "user=b.db",
        "12:30.db",
    ]


def test_the_environment_names_the_database(command, new_db, monkeypatch):
    db = new_db()
    if "://" in db:
        url = sa.make_url(db)
        db = f"user={url.username} dbname={url.database} host={url.host or url.query['host']}"
        db += f" port={url.port or 5432} password='{url.password or ''}'"
    monkeypatch.setenv("INCENTIVA_DB", db)
    command("campaign", "init", TOML)
    assert inc.Campaign().status()["budget"] == 1500 and not Path("campaign.db").exists()
    assert "no campaign at other.db" in command("campaign", "status", "--db", "other.db", fails=True)


def test_a_new_file_is_private_and_alone_is_a_full_backup(tmp_path):
    campaign = inc.Campaign.init(SETTINGS, tmp_path / "c.db")
    assert (tmp_path / "c.db").stat().st_mode & 0o777 == 0o600
    with contextlib.closing(sqlite3.connect(tmp_path / "c.db")) as idle_viewer:
        idle_viewer.execute("SELECT * FROM incentiva_campaign").fetchall()
        campaign.offer(names(50), "one")
        assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
        subprocess.run(["cp", tmp_path / "c.db", tmp_path / "backup.db"], check=True)
    assert inc.Campaign(tmp_path / "backup.db").status() == campaign.status()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup.db", "c.db"]


def test_readers_and_writers_do_not_wait_for_each_other(new_db):
    campaign = inc.Campaign.init(SETTINGS, db := new_db(), wait=0)
    count = "SELECT offers FROM incentiva_campaign"
    with Database(db, 0, print).transaction(Access.READ) as report:
        assert report.exec_driver_sql(count).scalar() == 0
        campaign.offer(names(5), "one")
        assert report.exec_driver_sql(count).scalar() == 0
    with Database(db, 0, print).transaction(Access.WRITE):
        assert campaign.status()["offers"] == 5


def test_a_writer_says_that_it_waits_obeys_ctrl_c_and_gives_up(new_db, command):
    inc.Campaign.init(SETTINGS, db := new_db())
    with Database(db, 0, print).transaction(Access.WRITE):
        printed = command("campaign", "budget", 5, "--db", db, "--wait", 1.5, fails=True)
        assert "Waiting up to 1.5 s" in printed and "gave up" in printed
        line = [sys.executable, "-m", "incentiva", "campaign", "budget", "5", "--db", db]
        with subprocess.Popen(
            line,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as waiter:
            assert "Waiting" in waiter.stderr.readline()
            waiter.send_signal(signal.SIGINT)
            assert waiter.wait(20) == 130
    assert inc.Campaign(db).status()["budget"] == 2000


FORKING = """
import os, signal, sys, incentiva as inc
campaign = inc.Campaign(sys.argv[1])
for batch in "ab":
    if not os.fork():
        signal.alarm(60)
        try:
            print(campaign.offer(list(range(500)), batch).people, campaign.status()["offers"], flush=True)
        except inc.IncentivaError as error:
            print("spawn" in str(error), flush=True)
        os._exit(0)
    os.wait()
    campaign.offer(list(range(500)), batch)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere every forked child is refused")
def test_a_forked_child_works_or_fails_at_once(tmp_path):
    inc.Campaign.init(SETTINGS, tmp_path / "c.db")
    printed = subprocess.check_output([sys.executable, "-c", FORKING, tmp_path / "c.db"], text=True)
    assert printed.splitlines() == ["500 500", "True"]


def test_totals_past_64_bits_are_refused_and_change_nothing(start):
    campaign = start(budget=None, max_payment=10**9, step=10**9, values={"off_peak": 1e15})
    first = campaign.offer(names(9000), "one")
    with pytest.raises(inc.IncentivaError, match="the most that a campaign can hold"):
        campaign.offer(names(9000), "two")
    campaign.record(everyone_accepts(first))
    assert campaign.status()["paid"] == first.table["payment"].sum() > 5e12
