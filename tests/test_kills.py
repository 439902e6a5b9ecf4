"""A short version of benchmarks/kills.py."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_nothing_acknowledged_is_lost_or_doubled_by_a_kill(new_db):
    script = Path(__file__).parent.parent / "benchmarks" / "kills.py"
    done = subprocess.run([sys.executable, script, "3", new_db(), "tight"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"acknowledged offers +[1-9]", done.stdout)
