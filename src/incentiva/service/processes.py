"""Child processes that come back if they die, and never outlive the server."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess

from threadpoolctl import threadpool_limits

from incentiva.campaigns.serving.upkeep import Upkeep
from incentiva.io.files import FilePath
from incentiva.service import limits
from incentiva.service.errors import LOG

# Polars's threads do not survive a fork.
SPAWN = multiprocessing.get_context("spawn")
_LOOK_SECONDS = 0.5
# Low enough that requests come first, and not so low that a busy server never learns.
_NICENESS = 5


def use_one_thread() -> None:
    """For this process and its children. Arrays here are small, and idle threads spin on the requests' cores."""
    for name in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    threadpool_limits(1)


def when_orphaned(act: Callable[[], object]) -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            act()

    threading.Thread(target=watch, name="incentiva-parent", daemon=True).start()


@contextlib.contextmanager
def deaf_to_ctrl_c() -> Iterator[None]:
    """Children that start here inherit this. Ctrl-C reaches them too, but the server says when they stop."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # Its start would undo the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def work_in_background() -> None:
    """For a child whose work is all in transactions, so that it may be ended at any moment."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # For systems without a mask.
    when_orphaned(lambda: os._exit(0))
    if hasattr(os, "nice"):
        os.nice(_NICENESS)


def learn(db: FilePath | None) -> None:
    work_in_background()
    Upkeep(db).run(threading.Event().wait)


class Supervised:
    """Keeps `target(*arguments)` running in a child, until `stop`."""

    def __init__(self, name: str, target: Callable[..., None], *arguments: object) -> None:
        self._name, self._target, self._arguments = name, target, arguments
        self._is_stopped = threading.Event()
        self._process = self._started()
        self._watcher = threading.Thread(target=self._watch, name=f"incentiva-{name}", daemon=True)
        self._watcher.start()

    def ask_to_stop(self) -> None:
        if not self._is_stopped.is_set():
            self._is_stopped.set()
            self._watcher.join()
            self._process.terminate()

    def stop(self) -> None:
        self.ask_to_stop()
        self._process.join(limits.SHUTDOWN_SECONDS + limits.LOCK_SECONDS)
        self._process.kill()
        self._process.join()

    def _started(self) -> BaseProcess:
        process = SPAWN.Process(target=self._target, args=self._arguments, name=self._name)
        with deaf_to_ctrl_c():
            process.start()
        return process

    def _watch(self) -> None:
        while not self._is_stopped.wait(_LOOK_SECONDS):
            # The pause is for a signal to the whole group, which may reach the child first.
            if self._process.is_alive() or self._is_stopped.wait(_LOOK_SECONDS):
                continue
            LOG.error("The %s ended (status %s), and is started again.", self._name, self._process.exitcode)
            try:
                self._process = self._started()
            except OSError as error:
                LOG.error("The %s cannot be started: %s", self._name, error.strerror)
