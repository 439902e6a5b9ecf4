"""No command destroys a file, or leaves half of one."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from campaigning import FIXTURES, SETTINGS, names

import incentiva as inc
from incentiva.io import files
from incentiva.io.tables import write_table

PILOT = FIXTURES.parent.parent / "examples" / "pilot.csv"
OFFER = "campaign", "offer", "people.csv", "--batch"


@pytest.fixture
def campaign(command):
    write_table("people.csv", {"person": names(300)})
    return inc.Campaign.init(SETTINGS, "campaign.db")


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_databases_and_other_kinds_of_file_are_left_alone(campaign, command):
    for name in ("backup.db", "backup.csv"):
        inc.Campaign.init(SETTINGS, name)
    Path("link.html").symlink_to("backup.db")
    before = contents()
    for arguments, cause in [
        (["export", "--out", "backup.db"], "is a database"),
        (["export", "--out", "backup.csv"], "is a database"),
        (["export", "--out", "new.db"], "another kind of file"),
        (["report", "--out", "people.csv"], "another kind of file"),
        (["report", "--out", "link.html"], "is a database"),
        (["report", "--out", "campaign.db-wal"], "is a database"),
    ]:
        assert cause in command("campaign", *arguments, fails=True)
    assert contents() == before


@pytest.mark.parametrize(
    "out", ["nowhere/offers.csv", ".", "offers.xls", "new/", "x" * 300 + ".csv", "pipe.csv"]
)
def test_an_unusable_out_is_refused_before_anything_is_committed(campaign, command, out):
    os.mkfifo("pipe.csv")
    assert "cannot be written" in command(*OFFER, "one", "--out", out, fails=True)
    assert campaign.status()["offers"] == 0


@pytest.mark.parametrize("out", ["offers.csv", "offers.xlsx"])
def test_offers_are_replaced_only_while_the_ledger_can_make_them_again(campaign, command, out):
    command(*OFFER, "one", "--out", out)
    shutil.copy("campaign.db", "backup.db")
    os.chmod(out, 0o640)
    assert "Moved" not in command(*OFFER, "two", "--out", out, notes=True)
    second = Path(out).read_bytes()
    shutil.copy("backup.db", "campaign.db")
    assert "replaced/1" in command(*OFFER, "three", "--out", out, notes=True)
    edited = Path(out).read_bytes() + b"a remark"
    Path(out).write_bytes(edited)
    assert "replaced/2" in command(*OFFER, "four", "--out", out, notes=True)
    assert [Path("replaced", aside, out).read_bytes() for aside in "12"] == [second, edited]
    assert os.stat(out).st_mode & 0o777 == 0o640


def test_one_kind_of_output_does_not_replace_another(campaign, command):
    command(*OFFER, "one")
    assert "another kind" in command("campaign", "report", "--out", "offers.csv", fails=True)
    assert "Moved" in command("campaign", "export", "--out", "offers.csv", notes=True)
    command(*OFFER, "one")
    shutil.copy("campaign.db", "rehearsal.db")
    assert "Moved" in command(*OFFER, "two", "--db", "rehearsal.db", notes=True)


def test_an_export_spares_its_neighbours_and_replaces_itself(campaign, command):
    Path("week1-outcomes.csv").write_text("mine")
    assert "week1-outcomes.csv" in command("campaign", "export", "--out", "week1.csv", notes=True)
    command("campaign", "report")
    campaign.offer(names(5), "one")
    command("campaign", "export", "--out", "week1.csv")
    command("campaign", "report")
    assert {name: text for name, text in contents().items() if "replaced" in name} == {
        "replaced/1/week1-outcomes.csv": b"mine"
    }


def test_a_different_fit_and_an_edited_figure_are_moved_aside(command):
    fit = "fit", PILOT, "--options", "peak,off_peak"
    command(*fit)
    first = Path("fit/fit.npz").read_bytes()
    assert "Moved" not in command(*fit, notes=True)
    assert "fit/replaced/1" in command(*fit, "--feature", "weekly_kwh", notes=True)
    assert Path("fit/replaced/1/fit.npz").read_bytes() == first
    command("run", "paper", "--runs", 2, "--horizon", 50, "--principal", "ipa")
    Path("results/regret.png").write_text("retouched")
    command("report")
    assert [path.read_text() for path in Path("results/replaced").rglob("*.*")] == ["retouched"]


def test_a_full_disk_gives_a_message_and_changes_nothing(campaign, command, monkeypatch):
    command(*OFFER, "one")
    command("campaign", "export")
    campaign.close("one")
    before, sync = contents(), os.fsync

    def sync_small_files(descriptor):
        if Path(f"/dev/fd/{descriptor}").is_file() and os.fstat(descriptor).st_size > 1000:
            raise OSError(28, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", sync_small_files)
    for arguments in ([*OFFER, "two"], ["campaign", "export"], [*OFFER, "two", "--out", "offers.xlsx"]):
        assert "No space left" in command(*arguments, fails=True)
    assert contents() == before


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a draft has a name until it is swept up")
def test_a_kill_leaves_the_old_file_and_nothing_else(tmp_path):
    program = """
import os, pathlib, sys
from incentiva.io.files import write_file
os.fsync = lambda _: os.kill(os.getpid(), 9)
write_file(pathlib.Path(sys.argv[1]), b"new")
"""
    (tmp_path / "file").write_text("old")
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "file"]).returncode == -signal.SIGKILL
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_without_nameless_files_abandoned_drafts_are_swept_up(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (abandoned := tmp_path / ".x.incentiva-draft").touch()
    os.utime(abandoned, (0, 0))
    files.write_file(tmp_path / "file", b"new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


def test_a_tilde_means_home_everywhere(command, monkeypatch, tmp_path):
    shutil.copytree(PILOT.parent, tmp_path / "home")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("INCENTIVA_DB", "~/c.db")
    command("fit", "~/pilot.csv", "--options", "peak,off_peak", "--out", "~/fit")
    assert inc.load_fit("~/fit/fit.npz").people == 600
    command("campaign", "init", "~/campaign/campaign.toml")
    command("campaign", "offer", "~/campaign/people.csv", "--batch", "one", "--out", "~/x.csv")
    command("campaign", "report", "--out", "~/x.html")
    command("campaign", "export", "--out", "~/ledger")
    Path("home/s.toml").write_text(inc.scenario_text("paper"))
    command("run", "~/s.toml", "--runs", 1, "--horizon", 9, "--principal", "ipa", "--out", "~/results")
    assert os.listdir() == ["home"] and inc.load_results("~/results").principals == ["ipa"]


def test_escape_codes_do_not_reach_the_terminal(campaign, command):
    Path("people.csv").write_text("person,\x1b[2Jnote\x9b\na,1\n", encoding="utf-8")
    assert "\\x1b[2Jnote\\x9b" in command(*OFFER, "one")
    Path("past.csv").write_text("choice,\x1b]0;x\x07\nyes,1\n")
    assert "\x1b" not in command("fit", "past.csv", fails=True)
