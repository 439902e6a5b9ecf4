"""`incentiva run` and `incentiva scenarios`."""

import argparse
from typing import Any

_COLUMNS = {
    "regret": "regret",
    "loss_percent": "loss %",
    "action_regret": "action regret",
    "search_rounds": "search rounds",
    "contradictions": "contradictions",
    "paid": "paid",
    "principal_utility": "her utility",
    "agent_utility": "his utility",
    "welfare": "welfare",
}


def count(text: str) -> int | float:
    """A whole number as people type it: 10000, 10_000 or 1e4."""
    return int(text) if text.replace("_", "").isdigit() else float(text)


def add_commands(commands: Any) -> None:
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
    run.add_argument("--trace", action="store_true", help="also write every round of the first run")
    run.set_defaults(handle=_run)

    scenarios = commands.add_parser("scenarios", help="list the built-in scenarios, or print one to edit")
    scenarios.add_argument("name", nargs="?", help="print this scenario as a TOML file")
    scenarios.set_defaults(handle=_scenarios)


def _run(options: argparse.Namespace) -> None:
    from incentiva.cli.terminal import figure, print_table, progress_bar
    from incentiva.reports.study import run

    passed = {name: getattr(options, name) for name in ("out", "runs", "horizon", "seed", "jobs", "trace")}
    with progress_bar() as progress:
        results = run(options.scenario, principals=options.principal, progress=progress, **passed)
    shown = [
        measure for measure in _COLUMNS if "regret" in measure or any(r[measure] for r in results.summary)
    ]
    rows = [
        [row["principal"], *(figure(row[m], row[f"{m}_se"] if "regret" in m else None) for m in shown)]
        for row in results.summary
    ]
    print_table(results.title, ["principal", *(_COLUMNS[measure] for measure in shown)], rows)
    print(f"\nTables and figures are in {options.out}")


def _scenarios(options: argparse.Namespace) -> None:
    from incentiva.cli.terminal import print_table
    from incentiva.studies.catalogue import scenario_text, scenarios

    if options.name:
        print(scenario_text(options.name), end="")
    else:
        print_table("", ["name", "what it shows"], list(scenarios().items()), text_columns=2)
