"""Run a study, and draw what it shows."""

import logging
from collections.abc import Iterable
from pathlib import Path

from incentiva.io.files import user_path
from incentiva.io.outputs import Notify, save
from incentiva.studies.execution.runner import Progress, play_study
from incentiva.studies.folder import ResultsFolder, load_results
from incentiva.studies.results import Results
from incentiva.studies.study import Source, load_study

_LOG = logging.getLogger("incentiva")


def run(
    scenario: Source,
    *,
    out: str | Path | None = None,
    principals: Iterable[str] | None = None,
    runs: int | None = None,
    horizon: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    trace: bool = False,
    run_curves: bool | None = None,
    progress: Progress | None = None,
    notify: Notify = _LOG.warning,
) -> Results:
    """What `incentiva run` does.

    Args:
        scenario: A built-in scenario's name, a TOML file, a mapping with such a file's keys, or a `Scenario`.
        out: The folder for tables, figures and the page. Without it nothing is written.
        principals: Run only these. `runs`, `horizon` and `seed` also override the scenario.
        jobs: How many cores to use; by default all. Results do not depend on it.
        cluster: The address of a Dask scheduler to use instead.
        trace: Also write every round of each principal's first run, at a sweep's last point.
        run_curves: Also keep every run's curves, as `Results.run_curves`.
        progress: Called with the number of runs done, and the number in all.
        notify: Told when the folder is resumed, or its earlier results are set aside.
    """
    study = load_study(scenario, principals, runs=runs, horizon=horizon, seed=seed, run_curves=run_curves)
    if out is None:
        return play_study(study, None, jobs, cluster, progress)
    folder = ResultsFolder(user_path(out), study, notify)
    results = folder.finished_results()
    if results is None:
        results = play_study(study, folder, jobs, cluster, progress)
        folder.finish(results)
    _draw(results, folder.path, notify)
    for principal in study.scenarios[-1].principals if trace else ():
        rounds = study.scenarios[-1].trace(principal).trace
        assert rounds is not None
        folder.write_trace(principal, rounds)
    return results


def report(folder: str | Path) -> Results:
    """What `incentiva report` does: draw the figures and the page again from a folder's tables."""
    results = load_results(folder)
    _draw(results, user_path(folder), _LOG.warning)
    return results


def _draw(results: Results, folder: Path, notify: Notify) -> None:
    from incentiva.reports.study import study_report

    save({folder / name: content for name, content in study_report(results).items()}, notify)
