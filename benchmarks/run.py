"""Run the benchmarks beside their peers, and print the ratios."""

import argparse
import importlib
import subprocess
import sys
from pathlib import Path

from threadpoolctl import threadpool_limits

PARTS = [
    "regret",
    "arms",
    "contextual",
    "adaptive",
    "safety_arms",
    "safety_menus",
    "populations",
    "fitting",
    "personal",
    "campaigns",
    "programmes",
    "answers",
    "evaluation",
    "ledgers",
    "targeted",
    "whatif",
    "service",
    "streams",
    "kills",
    "interfaces",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="run only this part; may be repeated")
    parser.add_argument(
        "--data", type=Path, help="a folder with swissmetro.csv, for its real menus and for xlogit"
    )
    options = parser.parse_args()
    for part in options.only or PARTS:
        if part == "kills":  # It forks, which a process that has used Polars cannot.
            for arguments in ([], ["300", "", "tight"]):
                subprocess.run([sys.executable, Path(__file__).with_name("kills.py"), *arguments], check=True)
            continue
        module = importlib.import_module(part)
        with threadpool_limits(1):
            module.main(*([options.data] if part in ("populations", "fitting") else []))
