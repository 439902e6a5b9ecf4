import collections
import gc
import os
import uuid

import pytest
import sqlalchemy as sa
from campaigning import SETTINGS
from hypothesis import HealthCheck, settings

import incentiva as inc
from incentiva.cli import main

# The workers inherit it. Each has a core of its own, on which the other's idle threads would spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=HealthCheck,
)
settings.load_profile("quick")


def pytest_terminal_summary(terminalreporter):
    """A line for each reason to skip. .ci/run looks for them."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = collections.Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    for reason, count in reasons.items():
        terminalreporter.write_line(f"Skipped {count}: {reason}")


@pytest.fixture
def table_3():
    return inc.Game([0.64, 0.99, 0.73, 0.61, 0.59], [0.30, 0.24, 0.88, 0.07, 0.65])


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `incentiva ...` in an empty folder, and return what it printed. `fails=True` expects an error.

    `notes=True` adds what went to standard error.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("INCENTIVA_DB", raising=False)

    def call(*arguments, fails=False, notes=False):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert bool(status) == fails, printed.err
        assert "Traceback" not in printed.err
        return printed.err if fails else printed.out + printed.err * notes

    return call


@pytest.fixture(params=["sqlite", "postgres"])
def new_db(request, tmp_path):
    server = os.environ.get("INCENTIVA_TEST_POSTGRES")
    if request.param == "sqlite":
        return lambda: str(tmp_path / f"{uuid.uuid4().hex}.db")
    if not server:
        pytest.skip("INCENTIVA_TEST_POSTGRES is not set")

    def create():
        url, name = sa.make_url(server).set(drivername="postgresql+psycopg"), f"test_{uuid.uuid4().hex}"
        with sa.create_engine(
            url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool
        ).connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        return url.set(database=name).render_as_string(hide_password=False)

    return create


@pytest.fixture
def start(new_db):
    return lambda **changes: inc.Campaign.init(SETTINGS | changes, new_db())


def pytest_collection_finish():
    gc.freeze()  # Or every full collection walks through all that was imported.
