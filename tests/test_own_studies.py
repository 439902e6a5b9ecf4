"""A user's measures, benchmark and games; tables in data frames; and what goes into a paper."""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import incentiva as inc
from incentiva.reports.typesetting import for_latex, for_matplotlib
from incentiva.studies.applicable_bounds import applicable_bounds

GAME = {"agent_rewards": [0.2, 0.9, 0.6], "principal_rewards": [0.9, 0.1, 0.8]}
FLAT = {"type": "fixed-offer", "payments": [0, 0, 0.35]}
CODE = """
import incentiva as inc

def games(rng, gap):
    return inc.Game([0.5, 0.0], [(base := rng.random()), base + 0.5 + gap])

def second(game):
    return game.principal_rewards[1]

def taken(trace, option):
    return (trace.choice == option).cumsum()

def base(game):
    return game.principal_rewards[0]
"""
FILE = """
horizon = 50
runs = 4
benchmark = "mine.py:second"
sweep = { gap = [1, 0.25] }
game = { type = "mine.py:games" }
measures = { taken = { type = "mine.py:taken", option = 0 }, base = "mine.py:base" }
principals = { no-offer = {}, ipa = {} }
"""


def test_own_measures_benchmark_and_games_in_a_file(command):
    Path("mine.py").write_text(CODE)
    Path("mine.toml").write_text(FILE)
    assert "benchmark" in command("run", "mine.toml", "--run-curves", "--jobs", 1)
    results = inc.load_results("results")
    runs, curves = pl.DataFrame(results.runs), pl.DataFrame(results.run_curves)
    idle = runs.filter(principal="no-offer")
    assert idle["regret"].to_list() == pytest.approx([50] * 4 + [12.5] * 4)
    assert idle["benchmark_regret"].to_list() == pytest.approx([75] * 4 + [37.5] * 4)
    assert idle["base"].n_unique() == 4 and idle["base"].equals(runs.filter(principal="ipa")["base"])
    assert curves.filter(principal="no-offer").select(pl.col("taken") == pl.col("round")).to_series().all()
    assert curves.filter(round=50)["regret"].equals(runs["regret"])


def test_measuring_changes_no_regret():
    study = {"horizon": 500, "runs": 40, "game": GAME, "principals": {"ipa": {}}}
    plain = inc.run(study, jobs=1)
    measured = inc.run(study | {"measures": {"last": lambda trace: trace.regret[-1]}}, jobs=1)
    assert np.array_equal(plain.runs["regret"], measured.runs["regret"]) and plain.run_curves == {}
    assert measured["ipa"]["last"] == pytest.approx(plain["ipa"]["regret"])
    assert plain["ipa"]["fixed_offer_regret"] == pytest.approx(plain["ipa"]["regret"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"measures": {"regret": len}}, "need that name"),
        ({"measures": {"m": "nothing"}}, "measures.m must be a function"),
        ({"measures": {"m": lambda: [1, 2]}}, "measures.m: it must return"),
        ({"benchmark": lambda: None}, "benchmark: it must return"),
        ({"benchmark": inc.best_fixed_offer}, "benchmark: it must return"),
        ({"game": lambda rng: 3}, "must return a game"),
    ],
)
def test_mistakes_in_own_functions_are_named(keys, message):
    with pytest.raises(inc.IncentivaError, match=message):
        inc.run({"horizon": 5, "runs": 1, "game": GAME, "principals": {"flat": FLAT}} | keys, jobs=1)


def test_data_frames_take_every_table(tmp_path, monkeypatch):
    monkeypatch.setattr("incentiva.api.study._draw", lambda *_: None)
    study = {"horizon": 1_000, "game": GAME, "principals": {"oracle": {}, "ipa": {}}}
    sweep = {"runs": [1, 2], "noise": [1, 0.5]}
    both = inc.run(study | {"sweep": sweep}, out=tmp_path, jobs=1), inc.load_results(tmp_path)
    for results, frame in itertools.product(both, [pl.DataFrame, pd.DataFrame]):
        for rows in (results.summary, results.curves, results.differences, results.bounds, results.runs):
            assert set(frame(rows)["noise"]) == {1, 0.5}
        assert list(frame(results.curves)["width"])[-1] == results.summary[-1]["width"] > 0


@pytest.mark.parametrize("where", ["top", "function"])
def test_a_change_in_a_module_imported_at_any_depth_is_noticed(where, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    line = "from rate_middle import rate"
    top, inside = (line, "") if where == "top" else ("", line)
    (tmp_path / "mine.py").write_text(
        f"{top}\ndef measure():\n    {inside}\n    return rate()  # {tmp_path}\n"
    )
    (tmp_path / "rate_middle.py").write_text("import rate_deep\ndef rate():\n    return rate_deep.RATE\n")
    study = {"horizon": 5, "runs": 1, "game": GAME, "principals": {"flat": FLAT}}
    study["measures"] = {"rate": f"{tmp_path / 'mine.py'}:measure"}
    monkeypatch.setattr("incentiva.api.study._draw", lambda *_: None)

    def in_a_new_process(rate):
        (tmp_path / "rate_deep.py").write_text(f"RATE = {rate}")
        notes = []
        results = inc.run(study, out=tmp_path / "out", jobs=1, notify=notes.append)
        for name in [name for name in sys.modules if name.startswith(("rate_", "own_mine"))]:
            del sys.modules[name]
        return results["flat"]["rate"], "already holds" in "".join(notes)

    assert [in_a_new_process(rate) for rate in (1, 1, 2)] == [(1, False), (1, True), (2, False)]


@pytest.mark.parametrize(
    ("actions", "settings", "listed"),
    [([[1, 0], [0, 1]], {}, True), ([[1, 40], [1, 70]], {}, False), ([[1, 0]], {"agent_bound": 1e4}, False)],
)
def test_contextual_bounds_are_listed_only_in_the_papers_units(actions, settings, listed):
    game = inc.ContextualGame([0.1, 0.01], [0.2, 0.01], menus={"type": "catalogue", "actions": actions})
    scenario = inc.Scenario(game, {"p": {"type": "contextual-ipa"} | settings}, 100)
    assert set(applicable_bounds(scenario)) == ({"lemma_5", "theorem_2"} if listed else set())


def test_formulas_are_told_from_money():
    assert for_matplotlib("$3 or $5") == for_latex("$3 or $5") == r"\$3 or \$5"
    assert for_matplotlib(r"$\alpha = 1$ at $3-$5") == r"$\alpha = 1$ at \$3-\$5"
    assert for_matplotlib(r"$\nonsense$") == r"\$\nonsense\$"
    assert for_latex("a_b & $a_b$") == r"a\_b \& $a_b$"


def test_what_goes_into_a_paper(tmp_path):
    principals = {r"$\pi_3 = 7/20$": FLAT, "$3 or $5": "no-offer"}
    scenario = inc.Scenario(inc.Game(**GAME), principals, 5_000, runs=2)
    results = inc.run(scenario, out=tmp_path, jobs=1, trace=True)
    axes = inc.plot(results, Figure().subplots())
    assert [line.get_ydata()[-1] for line in axes.lines] == pytest.approx([250, 2_000])
    inc.save_figure(axes.figure, tmp_path / "own.pdf")
    pdfs = [path.read_bytes() for path in tmp_path.glob("*.pdf")]
    assert len(pdfs) == 3 and all(b"/Type3" not in pdf and b"/FontFile2" in pdf for pdf in pdfs)
    assert len(list(tmp_path.glob("trace-*.csv"))) == 2
    assert r"\$3 or \$5 & $2{,}000 \pm 0$ \\" in inc.latex_table(results, ["regret"])
    run, fit = scenario.trace("$3 or $5"), inc.load_fit(Path(__file__).parent / "fixtures" / "fit-1.npz")
    for thing in (results, scenario, scenario.game, run, run.trace, fit, inc.IPA(3, 10)):
        assert len(repr(thing)) < 200 and repr(thing).startswith(type(thing).__name__)


@pytest.fixture(scope="module")
def swept():
    principals = {r"$\sigma \in [0, 5\%]$": FLAT, "idle": "no-offer"}
    sweep = {"principal_rewards": [[0.9, 0.1, 0.8], [0.9, 0.1, 1.8]], "noise": [1, [1, 2, 3]]}
    return inc.run({"horizon": 10, "runs": 1, "game": GAME, "principals": principals, "sweep": sweep}, jobs=1)


def test_a_point_of_a_sweep_is_named_by_the_values_given(swept):
    at = {"principal_rewards": [0.9, 0.1, 0.8], "noise": 1}
    assert inc.plot(swept, Figure().subplots(), at=at).lines[1].get_ydata()[-1] == pytest.approx(4)


def test_a_table_holds_nothing_that_latex_would_misread(swept):
    table = inc.latex_table(swept, {"regret": "$R_T$"}, principals={"idle": "σ ≥ ε"})
    assert r"Principal & $R_T$ \\" in table and table.isascii()
    assert r"{}[0.9, 0.1, 1.8] & 1 & $\sigma$ $\geq$ $\varepsilon$ & $14" in table


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda results: inc.plot("results"), "load_results"),
        (lambda results: inc.latex_table("results"), "load_results"),
        (lambda results: inc.latex_table(results, principals=3), "list of names"),
        (lambda results: inc.plot(results, Figure().subplots(2)), "one Matplotlib Axes"),
        (lambda results: inc.plot(results, at=0.1), "at must be"),
        (lambda results: inc.plot(results, at={"noise": 7}), "no point with noise = 7"),
        (lambda results: inc.save_figure(Figure().subplots(), "never.pdf"), "ax.figure"),
    ],
)
def test_mistakes_in_drawing_are_named(swept, mistake, message):
    with pytest.raises(inc.IncentivaError, match=message):
        mistake(swept)
