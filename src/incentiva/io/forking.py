"""Polars's threads do not survive a fork, and a child that waits for them hangs for good."""

import contextlib
import os
import re
import sys
from pathlib import Path

from incentiva.core.errors import IncentivaError

_WORKER = re.compile(r"polars-\d|tokio|async-exec|rayon")
_threads_have_started = _threads_are_lost = False


def refuse_after_fork() -> None:
    if _threads_are_lost:
        raise IncentivaError(
            "this process was forked from one that had already used Polars, which would hang here. Start "
            'workers with multiprocessing.get_context("spawn"), or fork before any table or campaign is used'
        )


def _before_fork() -> None:
    global _threads_have_started
    if _threads_have_started or "polars" not in sys.modules:
        return
    names = []
    for thread in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError):  # A thread may have just ended.
            names.append(thread.read_text())
    # Where threads cannot be listed, assume the worst.
    _threads_have_started = not names or any(map(_WORKER.match, names))


def _in_child() -> None:
    global _threads_are_lost
    _threads_are_lost = _threads_have_started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
