"""A real `incentiva serve` on loopback, for tests."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx

TOKEN = "the-token-that-tests-use"


def eventually(check, seconds=60):
    """What `check` returns, once that is true."""
    end = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < end, "it did not happen in time"
        time.sleep(0.02)
    return found


class Server:
    """`client` sends `token`, which is given as INCENTIVA_TOKEN. Use it in a `with` block."""

    def __init__(self, db, folder, *arguments, token=TOKEN):
        self.db, self._log = str(db), Path(folder) / f"serve-{time.monotonic_ns()}.log"
        command = [sys.executable, "-m", "incentiva", "serve", "--db", self.db, "--port", "0", *arguments]
        variables = os.environ | {"INCENTIVA_TOKEN": token or "", "TMPDIR": str(folder)}
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=variables, stdout=log, stderr=log, start_new_session=True
            )
        self.token = token

    def __enter__(self):
        try:
            eventually(lambda: "Serving on" in self.log or self.process.poll() is not None)
            assert self.process.poll() is None, self.log
        except BaseException:
            self._kill()
            raise
        self.url = re.search(r"Serving on (\S+)", self.log)[1]
        self.client = self.client_with(self.token)
        return self

    def __exit__(self, *_):
        self.client.close()
        try:
            self.stop()
        finally:
            self._kill()

    @property
    def log(self):
        return self._log.read_text("utf-8")

    def client_with(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False)

    def stop(self, number=signal.SIGTERM):
        """Returns its exit status."""
        self.process.send_signal(number)
        return self.process.wait(60)

    def _kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
