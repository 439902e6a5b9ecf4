"""`incentiva run`, `incentiva report` and `incentiva scenarios`."""

import argparse
import os
from typing import TYPE_CHECKING

from incentiva.cli.text import say

if TYPE_CHECKING:
    from incentiva.studies.results import Results


def count(text: str) -> int | float:
    """A whole number as people type it: 10000, 10_000 or 1e4."""
    return int(text) if text.replace("_", "").isdigit() else float(text)


def add_commands(commands: argparse._SubParsersAction) -> None:
    run = commands.add_parser("run", help="simulate a scenario, and write tables and figures")
    run.add_argument("scenario", help="a built-in scenario's name, or a TOML file")
    run.add_argument("--out", default="results", help="the folder to write to (default: results)")
    run.add_argument(
        "--principal", action="append", metavar="NAME", help="run only this one; may be repeated"
    )
    run.add_argument("--runs", type=count, help="override the scenario's number of runs")
    run.add_argument("--horizon", type=count, help="override the scenario's number of rounds")
    run.add_argument("--seed", type=int, help="override the scenario's seed")
    run.add_argument("--jobs", type=int, help="how many cores to use (default: all)")
    run.add_argument("--cluster", metavar="ADDRESS", help="run on this Dask scheduler instead")
    run.add_argument("--trace", action="store_true", help="also write every round of the first run")
    run.add_argument("--run-curves", action="store_true", default=None, help="also write every run's curves")
    run.set_defaults(handle=_run)

    report = commands.add_parser("report", help="draw a study's figures and page again, without running it")
    report.add_argument("folder", nargs="?", default="results", help="what `run` wrote (default: results)")
    report.set_defaults(handle=_report)

    scenarios = commands.add_parser("scenarios", help="list the built-in scenarios, or print one to edit")
    scenarios.add_argument("name", nargs="?", help="print this scenario as a TOML file")
    scenarios.set_defaults(handle=_scenarios)


def _run(options: argparse.Namespace) -> None:
    from incentiva.api.study import run
    from incentiva.cli.terminal import progress_bar

    passed = {
        name: getattr(options, name)
        for name in ("out", "runs", "horizon", "seed", "jobs", "cluster", "trace", "run_curves")
    }
    with progress_bar() as progress:
        results = run(options.scenario, principals=options.principal, progress=progress, **passed)
    _show(results, options.out)


def _report(options: argparse.Namespace) -> None:
    from incentiva.api.study import report

    _show(report(options.folder), options.folder)


def _show(results: "Results", folder: str) -> None:
    from incentiva.cli.terminal import print_table
    from incentiva.reports.listing import summary_listing

    print_table(results.title, *summary_listing(results))
    say(f"\nThe page is {os.path.join(folder, 'report.html')}, with the tables and figures beside it.")


def _scenarios(options: argparse.Namespace) -> None:
    from incentiva.cli.terminal import print_table
    from incentiva.studies.catalogue import scenario_text, scenarios

    if options.name:
        print(scenario_text(options.name), end="")
    else:
        print_table("", ["name", "what it shows"], list(scenarios().items()), text_columns=2)
