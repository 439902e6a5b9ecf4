import pytest
from hypothesis import HealthCheck, settings

import incentiva as inc
from incentiva.cli import main

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=HealthCheck,
)
settings.load_profile("quick")


@pytest.fixture
def table_3():
    return inc.Game([0.64, 0.99, 0.73, 0.61, 0.59], [0.30, 0.24, 0.88, 0.07, 0.65])


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `incentiva ...` in an empty folder, and return what it printed. `fails=True` expects an error."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, fails=False):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert bool(status) == fails, printed.err
        assert "Traceback" not in printed.err
        return printed.err if fails else printed.out

    return call
