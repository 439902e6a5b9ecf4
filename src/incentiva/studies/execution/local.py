"""Share groups among this machine's cores."""

import collections
import contextlib
import queue
import threading
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING

from incentiva.studies.execution.groups import Group, Tally, play_group
from incentiva.studies.study import Study

if TYPE_CHECKING:
    import loky
# A study that ends sooner than this is not worth starting processes for.
_PATIENCE_SECONDS = 0.25
_IDLE_SECONDS = 20


def play_locally(
    study: Study, groups: list[Group], jobs: int, releases_gil: bool
) -> Generator[tuple[Group, Tally]]:
    """Each group with its tally, as it is finished.

    Compiled runs share threads. Others go to processes, and this one works too while they start.
    """
    waiting, over = collections.deque(groups), threading.Event()
    finished = queue.SimpleQueue[tuple[Group, Tally] | BaseException]()
    pools: list[loky.ProcessPoolExecutor] = []

    def work(start: Callable[[], Callable[[Group], Tally] | None]) -> None:
        try:
            play = start()
            while play and not over.is_set():
                try:
                    group = waiting.popleft()
                except IndexError:
                    return
                finished.put((group, play(group)))
        except BaseException as error:
            finished.put(error)

    def here() -> Callable[[Group], Tally]:
        return lambda group: play_group(study, group)

    def elsewhere() -> Callable[[Group], Tally] | None:
        if over.wait(_PATIENCE_SECONDS):
            return None
        import loky

        from incentiva.studies.execution import packing

        with starting:
            if over.is_set():
                return None
            try:
                packed = packing.pack(study)
            except TypeError:
                return None  # It holds something, such as an open file, that cannot leave this process.
            pools.append(pool := loky.ProcessPoolExecutor(1, timeout=_IDLE_SECONDS))
            ready = pool.submit(packing.prepare, packed)
        ready.result()
        return lambda group: pool.submit(packing.play_packed, packed, group).result()

    starting = threading.Lock()
    for worker in range(min(jobs, len(groups))):
        # Compiled code cannot be interrupted, so these must not keep the program from ending.
        threading.Thread(
            target=work, args=[here if releases_gil or not worker else elsewhere], daemon=True
        ).start()
    try:
        for _ in groups:
            outcome = None
            while outcome is None:
                # Polars's handler for Ctrl-C resumes an endless wait, so Python would never hear of it.
                with contextlib.suppress(queue.Empty):
                    outcome = finished.get(timeout=0.2)
            if isinstance(outcome, BaseException):
                raise outcome
            yield outcome
    finally:
        over.set()
        with starting, contextlib.suppress(RuntimeError):
            for pool in pools:
                pool.shutdown(kill_workers=True)
