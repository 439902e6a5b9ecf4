"""Run a scenario and write what it shows."""

from collections.abc import Iterable
from pathlib import Path

from incentiva.reports.knowledge import draw_knowledge_set, draw_widths
from incentiva.reports.regret import draw_regret
from incentiva.simulation.game import ContextualGame
from incentiva.studies.loading import load_scenario
from incentiva.studies.results import Results, write_rows, write_trace
from incentiva.studies.runner import Progress, play_scenario
from incentiva.studies.scenario import Scenario


def run(
    scenario: str | Path | Scenario,
    *,
    out: str | Path | None = None,
    principals: Iterable[str] | None = None,
    runs: int | None = None,
    horizon: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    trace: bool = False,
    progress: Progress | None = None,
) -> Results:
    """What `incentiva run` does.

    Args:
        scenario: A built-in scenario's name, a TOML file, or a `Scenario`.
        out: The folder for tables and figures. Without it nothing is written.
        principals: Run only these. `runs`, `horizon` and `seed` also override the scenario.
        jobs: How many cores to use; by default all. Results do not depend on it.
        trace: Also write every round of each principal's first run.
        progress: Called with the number of runs done, and the number in all.
    """
    if not isinstance(scenario, Scenario):
        scenario = load_scenario(scenario)
    scenario = scenario.changed(principals, runs=runs, horizon=horizon, seed=seed)
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
    results = play_scenario(scenario, jobs, progress)
    if out is not None:
        folder = Path(out)
        write_rows(results.summary, folder / "summary.csv")
        write_rows(results.curves, folder / "curves.csv")
        draw_regret(results, folder / "regret.png")
        searchers = [row["principal"] for row in results.summary if row["width"]]
        if searchers and isinstance(scenario.game, ContextualGame):
            draw_widths(results, folder / "width.png")
            if scenario.game.size == 2:
                draw_knowledge_set(scenario, searchers[0], folder / "knowledge-set.png")
        for principal in scenario.principals if trace else ():
            rounds = scenario.trace(principal).trace
            assert rounds is not None
            write_trace(rounds, folder / f"trace-{principal}.csv")
    return results
