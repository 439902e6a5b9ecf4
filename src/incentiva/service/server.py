"""Run the service: its socket, its workers and its learner."""

import contextlib
import errno
import gc
import ipaddress
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator

import uvicorn

from incentiva.api.campaign import Campaign
from incentiva.campaigns.serving.checkout import Checkout
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import whole
from incentiva.io.files import FilePath
from incentiva.service import limits
from incentiva.service.app import create_app
from incentiva.service.errors import LOG
from incentiva.service.first_token import ensure_a_token
from incentiva.service.metrics import FOLDER_VARIABLE
from incentiva.service.processes import Supervised, learn, use_one_thread, when_orphaned

_MOST_WORKERS, _BACKLOG = 64, 2048
# Longer than the minute for which proxies keep an idle connection, so that they are the ones to close it.
_KEEP_ALIVE_SECONDS = 75
_LOOK_SECONDS = 0.1


def serve(
    db: FilePath | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    *,
    on_ready: Callable[[str], object] = print,
    stop: threading.Event | None = None,
    learns: bool = True,
) -> None:
    """Serve until SIGTERM or SIGINT comes, or `stop` is set. The requests in flight are answered first.

    It spawns processes, so a script must call it under `if __name__ == "__main__"`.

    Args:
        on_ready: Given the service's URL, once requests may be sent.
        learns: Without this, another process must learn and expire offers.
    """
    port, workers = whole("port", port, 0, 65_535), whole("workers", workers, 1, _MOST_WORKERS)
    settings, stop = Campaign(db).settings, stop or threading.Event()
    with listen(host, port) as listener, contextlib.ExitStack() as stack:
        ensure_a_token(db)
        if not settings.expires_after:
            LOG.warning(
                "This campaign has no `expires_after`. An offer that gets no outcome stays open, and holds its "
                "money, until you close its batch."
            )
        elif settings.default_choice is None:
            LOG.warning(
                "This campaign has no `default_choice`. An offer that expires counts as unknown, and a batch with "
                "many of those is left out of the results, so report refusals too."
            )
        url = _url(listener)
        use_one_thread()
        stack.enter_context(_stopping_on_signals(stop))
        if learns:
            stack.callback(Supervised("learner", learn, db).stop)
        if workers == 1:
            answer(db, listener, stop, lambda: on_ready(url))
            return
        Checkout(db).close()  # What would stop every worker is said once, here.
        stack.enter_context(_shared_metrics())
        children = [Supervised("worker", _work, db, listener) for _ in range(workers)]
        for child in children:
            stack.callback(child.stop)
        for child in children:
            stack.callback(child.ask_to_stop)
        on_ready(url)
        while not stop.is_set():  # A signal's handler could not set it while this thread waited on it.
            time.sleep(_LOOK_SECONDS)


def listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number).lower() if number > 0 else "that is not a known host"
        advice = ". Stop what is using it, or choose another --port" * (number == errno.EADDRINUSE)
        raise IncentivaError(f"cannot listen on {host!r}, port {port}: {reason}{advice}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def answer(
    db: FilePath | None,
    listener: socket.socket,
    stop: threading.Event,
    on_ready: Callable[[], object] = lambda: None,
) -> None:
    """Be one worker, in this process, with no learner."""

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or stop.is_set()

    config = uvicorn.Config(
        create_app(db),
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,  # The app reads them where they matter.
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=limits.SHUTDOWN_SECONDS,
    )
    # Otherwise each full collection walks through all that was imported, while requests wait.
    gc.freeze()
    on_ready()
    Server(config).run([listener])


def _work(db: FilePath | None, listener: socket.socket) -> None:
    stop = threading.Event()
    when_orphaned(stop.set)
    with _stopping_on_signals(stop):
        try:
            answer(db, listener, stop)
        except IncentivaError as error:
            sys.exit(f"error: {error}")


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(host).is_loopback:
        LOG.warning(
            "Other machines can reach this address, and tokens travel in the clear: put TLS in front."
        )
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextlib.contextmanager
def _stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Uvicorn raises a signal again once it has shut down, which would end the process before its children."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        yield


@contextlib.contextmanager
def _shared_metrics() -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="incentiva-metrics-") as folder:
        os.environ[FOLDER_VARIABLE] = folder
        try:
            yield
        finally:
            del os.environ[FOLDER_VARIABLE]
