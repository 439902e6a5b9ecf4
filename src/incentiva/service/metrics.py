"""Figures for Prometheus. Those of requests are summed over the workers, and the campaign's come from its ledger."""

import functools
import os
from collections.abc import Iterator
from decimal import Decimal

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from incentiva.campaigns.status import Status
from incentiva.service import limits

#: Where workers share their figures. The library reads it when it is imported.
FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, limits.GROUP)
_FIGURES = {
    "offers": "Offers made",
    "open": "Offers that have no outcome yet",
    "learned": "Outcomes that the model rests on",
    "budget": "The total budget",
    "paid": "Money that people have earned",
    "reserved": "The most that open offers could cost",
    "remaining": "What is left of the budget",
    "claimed": "Money earned that the budget or a cap does not cover yet",
}


class Metrics:
    def __init__(self) -> None:
        own = CollectorRegistry()
        seconds = Histogram(
            "incentiva_request_seconds", "Time to answer", ["route", "status"], buckets=_SECONDS, registry=own
        )
        #: Takes a route and a status.
        self.requests = functools.cache(seconds.labels)
        self.groups = Histogram(
            "incentiva_group_size", "Offers and outcomes in one transaction", buckets=_SIZES, registry=own
        )
        self._registry = own
        if FOLDER_VARIABLE in os.environ:
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry)

    def text(self, status: Status | None) -> bytes:
        """`status` is None while the database is away."""
        return generate_latest(self._registry) + generate_latest(_Campaign(status))


class _Campaign:
    def __init__(self, status: Status | None) -> None:
        self._status = status

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status = self._status
        yield GaugeMetricFamily("incentiva_database_up", "1 if the database answers", status is not None)
        if status:
            yield GaugeMetricFamily("incentiva_running", "0 if paused or ended", status["state"] == "running")
            for name, figure in status.items():
                if name in _FIGURES and isinstance(figure, int | Decimal):
                    yield GaugeMetricFamily(f"incentiva_{name}", _FIGURES[name], float(figure))
