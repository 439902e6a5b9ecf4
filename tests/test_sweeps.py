import json
import shutil
import signal
import socket
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import incentiva as inc
from incentiva.studies.execution import local

GAME = {"agent_rewards": "random", "principal_rewards": "random"}
SWEEP = {
    "runs": 6,
    "game": GAME,
    "principals": {"ipa": {}, "epsilon-greedy": {}},
    "sweep": {"horizon": [200, 400], "arms": [2, 3], "principals": {"epsilon-greedy": {"m": [5]}}},
}
OWN_CODE = """
import numpy as np, incentiva as inc

def coin(option, mean, rng, scale):
    return mean + scale * rng.choice([-1, 1])

class Greedy:
    def __init__(self, arms, rng):
        self.totals, self.rng = np.zeros(arms), rng
    def select(self):
        return np.argmax(self.totals) if self.rng.random() < 0.9 else self.rng.integers(len(self.totals))
    def update(self, arm, reward):
        self.totals[arm] += reward

class Quick(inc.Compiled):
    __init__, select, update = Greedy.__init__, Greedy.select, Greedy.update
"""
OWN_SCENARIO = """
horizon = 1500
runs = 20
game = { agent_rewards = [0.2, 0.9], principal_rewards = [0.9, 0.1], rewards = { type = "own.py:coin", scale = 2 } }
principals.plain = { type = "ipa", bandit = "own.py:Greedy" }
principals.quick = { type = "ipa", bandit = "own.py:Quick" }
"""


def test_a_sweep_is_its_scenarios_with_paired_intervals():
    results = inc.run(SWEEP)
    runs = pl.DataFrame(results.runs).filter(horizon=400, arms=2)
    alone = inc.run(inc.Scenario(inc.Game(**GAME, arms=2), {"p": {"type": "epsilon-greedy", "m": 5}}, 400, 6))
    first, second = (runs.filter(principal=name)["regret"].to_numpy() for name in ("ipa", "epsilon-greedy"))
    assert len(results.summary) == 8 and np.array_equal(second, alone.runs["regret"])
    row = pl.DataFrame(results.differences).filter(horizon=400, arms=2).row(0, named=True)
    assert (row["low"], row["high"]) == pytest.approx(stats.ttest_rel(first, second).confidence_interval())
    assert inc.run(SWEEP, horizon=50).axes == ["arms", "principals.epsilon-greedy.m"]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"nosie": [1, 2]}, "did you mean 'noise'"),
        ({"noise": 1}, "must be a list"),
        ({"noise": [1, 1]}, "different values"),
        ({"principals.ipaa.bandit": ["ucb"]}, "did you mean 'ipa'"),
        ({"principals.ipa.bandit": ["ucb", "ubc"]}, "did you mean 'ucb'"),
        ({"noise": range(200), "seed": range(200)}, "more than 10,000 points"),
    ],
)
def test_mistakes_in_a_sweep_are_named_before_anything_runs(sweep, message, tmp_path):
    with pytest.raises(inc.IncentivaError, match=message):
        inc.run(SWEEP | {"sweep": SWEEP["sweep"] | sweep}, out=tmp_path / "results")
    assert not list(tmp_path.iterdir())


def test_tables_read_back_and_the_report_is_redrawn_from_them(command):
    results = inc.run(SWEEP | {"title": "<b>$3 or $5</b>"}, out="results")
    assert inc.load_results("results").curves == results.curves
    for name in ("summary", "curves", "differences", "bounds", "runs"):
        assert pd.read_csv(f"results/{name}.csv").shape == pl.read_csv(f"results/{name}.csv").shape
    manifest = json.loads(Path("results/study.json").read_text())
    assert (manifest["format_version"], manifest["seed"], manifest["incentiva_version"]) == (
        1,
        0,
        inc.__version__,
    )
    page = Path("results/report.html").read_text("utf-8")
    assert (
        "<b>$3" not in page and "Corollary 1" in page and page.count('src="data:') == page.count("src=") == 3
    )
    for name in ("report.html", "scaling.pdf"):
        Path("results", name).unlink()
    command("report", "results")
    assert Path("results/report.html").read_text("utf-8") == page
    assert Path("results/scaling.pdf").read_bytes().startswith(b"%PDF")
    assert "holds no results" in command("report", "elsewhere", fails=True)


def test_an_interrupted_study_resumes_and_another_is_never_mixed_in(tmp_path, monkeypatch):
    played, play_group, notes = [], local.play_group, []
    monkeypatch.setattr(
        local, "play_group", lambda study, group: played.append(group) or play_group(study, group)
    )
    settings = {"principals": ["ipa"], "runs": 40, "jobs": 1, "notify": notes.append}

    def interrupt(done, total):
        if done >= 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        inc.run("paper", out=tmp_path, progress=interrupt, **settings)
    with pytest.raises(inc.IncentivaError, match="not finished"):
        inc.report(tmp_path)
    resumed = inc.run("paper", out=tmp_path, **settings)
    assert sum(group.first_run < 10 for group in played) == 5 and "10 runs are already done" in notes[0]
    assert resumed.curves == inc.run("paper", **settings).curves

    first = (tmp_path / "summary.csv").read_bytes()
    (tmp_path / "notes.txt").write_text("mine")
    assert inc.run("paper", out=tmp_path, seed=1, **settings).curves != resumed.curves
    assert (tmp_path / "replaced/1/summary.csv").read_bytes() == first and "held other results" in notes[-1]
    assert (tmp_path / "notes.txt").exists() and not (tmp_path / "unfinished").exists()


def test_a_change_to_own_code_makes_another_study(tmp_path):
    def study(shift):
        game = inc.Game([0], [0], rewards=lambda option, mean, rng: shift)
        notes = []
        inc.run(inc.Scenario(game, {"ipa": "ipa"}, 5, 1), out=tmp_path, notify=notes.append)
        return " ".join(notes)

    assert study(1) == "" and "already holds" in study(1) and "other results" in study(2)


@pytest.fixture(scope="module")
def own_study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "own.py").write_text(OWN_CODE)
    (folder / "own.toml").write_text(OWN_SCENARIO)
    return folder / "own.toml", inc.run(folder / "own.toml", jobs=1)


def test_processes_give_the_same_bits_with_own_classes(own_study, monkeypatch):
    (file, alone), here, play_group = own_study, [], local.play_group

    def slowly(study, group):
        here.append(group)
        time.sleep(1)
        return play_group(study, group)

    monkeypatch.setattr(local, "play_group", slowly)
    assert inc.run(file, jobs=2).curves == alone.curves and len(here) < 40
    assert alone["plain"]["regret"] == alone["quick"]["regret"]


def test_a_cluster_gives_the_same_bits_although_a_worker_is_killed(own_study, tmp_path):
    distributed = pytest.importorskip("distributed")
    (file, alone), loopback = own_study, {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, scheduler_port=0, **loopback) as cluster:
        line = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--no-nanny",
            "--no-dashboard",
        ]
        line += ["--nthreads", "1", "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=60)
            results = inc.run(
                file,
                cluster=cluster.scheduler_address,
                progress=lambda done, _: done == 6 and workers[0].kill(),
            )
            assert workers[0].wait(10) < 0 and results.curves == alone.curves
        finally:
            for worker in workers:
                worker.kill()


def test_a_missing_scheduler_is_explained(command, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("incentiva.studies.execution.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        assert "cannot reach" in command("run", "paper", "--cluster", address, fails=True)


@pytest.mark.parametrize("name", inc.scenarios())
def test_every_built_in_scenario_runs(name):
    principals = [
        row["principal"]
        for row in inc.run(name, runs=1, horizon=150, jobs=1).summary
        if np.isfinite(row["regret"])
    ]
    assert set(principals) == set(tomllib.loads(inc.scenario_text(name))["principals"])


def test_a_results_folder_of_format_1_opens(tmp_path):
    results = inc.report(shutil.copytree(Path(__file__).parent / "fixtures" / "results-1", tmp_path / "old"))
    assert results.axes == ["arms"] and len(results.summary) == 4 and len(results.runs["regret"]) == 8


def test_ctrl_c_stops_a_long_compiled_run(tmp_path):
    program = "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); "
    program += "from incentiva.cli import main; sys.exit(main())"
    line = [
        sys.executable,
        "-c",
        program,
        "run",
        "paper",
        "--principal",
        "ipa",
        "--horizon",
        "1e12",
        "--runs",
        "1",
    ]
    process = subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    try:
        while process.poll() is None and not (tmp_path / "results" / "unfinished").exists():
            time.sleep(0.1)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert "Interrupted" in process.communicate(timeout=60)[1] and process.returncode == 130
    finally:
        process.kill()
