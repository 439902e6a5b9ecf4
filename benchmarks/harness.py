"""Timing and printing for all benchmarks."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def best_times(*works: Callable[[], object], repeats: int = 3) -> list[float]:
    """The least CPU time of each, after one call that may compile. They take turns, to meet the same load."""
    for work in works:
        work()
    least = [math.inf] * len(works)
    for _ in range(repeats):
        for position, work in enumerate(works):
            start = time.process_time()
            work()
            least[position] = min(least[position], time.process_time() - start)
    return least


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    return best_times(work, repeats=repeats)[0]


# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command(*arguments: object, **environment: str) -> Usage:
    """The wall time and peak memory of `incentiva ...`, run in a scratch folder."""
    line = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "incentiva", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(line, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return Usage(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))


def heading(text: str) -> None:
    print(f"\n{text}\n{'-' * len(text)}", flush=True)


def report(what: str, value: float, unit: str = "", *, at_least: float = 0, at_most: float = 0) -> None:
    verdict = ""
    if at_least or at_most:
        met = (not at_least or value >= at_least) and (not at_most or value <= at_most)
        target = " and ".join(f"{sign} {n:g}" for sign, n in ((">=", at_least), ("<=", at_most)) if n)
        verdict = f"target {target}: {'met' if met else 'MISSED'}"
    print(f"{what:<72}{value:>12,.{0 if abs(value) >= 1000 else 2}f} {unit:<8}{verdict}", flush=True)
