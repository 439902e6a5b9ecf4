"""Answer many requests in one transaction, so that they share one plan and one wait for the disk."""

import contextlib
import itertools
import logging
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import sqlalchemy as sa

from incentiva.campaigns.serving.models import Model, learns_beside
from incentiva.campaigns.serving.offers import serve_offers
from incentiva.campaigns.serving.outcomes import serve_outcomes
from incentiva.campaigns.serving.reading import listed_from
from incentiva.campaigns.serving.requests import (
    OfferReply,
    OfferRequest,
    OutcomeReply,
    OutcomeRequest,
    RefusalError,
)
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.database import WAIT_SECONDS as PATIENT_SECONDS
from incentiva.campaigns.storage.database import Access, Database
from incentiva.campaigns.storage.kept_open import KeptOpen
from incentiva.campaigns.storage.ledger import Ledger, opened
from incentiva.core.errors import UnavailableError
from incentiva.io.files import FilePath

_LOG = logging.getLogger("incentiva")
#: How long requests wait for another writer, such as a command that records a large file.
WAIT_SECONDS = 10.0
_LOOK_SECONDS = 0.1

Replies = list[OfferReply] | list[OutcomeReply]


class Job(NamedTuple):
    """Requests of one kind that succeed or fail together. `token` is the id of the stored token that sent them."""

    requests: Sequence[OfferRequest] | Sequence[OutcomeRequest]
    token: int | None = None


class _BlamedError(Exception):
    def __init__(self, job: int, refusal: RefusalError) -> None:
        self.job, self.refusal = job, refusal


class Checkout:
    """For one thread. The database must be of the current format: opening a `Campaign` sees to that."""

    def __init__(self, db: FilePath | None, wait: float = WAIT_SECONDS) -> None:
        self._database, self._watched = KeptOpen(db, wait), KeptOpen(db, wait)
        self._model: Model | None = None
        self._watching = threading.Lock()
        self._revoked: tuple[object, set[int]] = None, set()
        with Database(db, PATIENT_SECONDS, _LOG.warning).transaction(Access.WRITE) as connection:
            self.settings = Ledger(connection).settings
            connection.exec_driver_sql(schema.PERSON_INDEX)
        self.refresh()
        self._is_closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="incentiva-model", daemon=True)
        self._watcher.start()

    def close(self) -> None:
        self._is_closed.set()
        self._watcher.join()
        self._watched.close()
        self._database.close()

    def refresh(self) -> None:
        """Take up the latest model. A thread of its own does so several times a second."""
        if learns_beside(self.settings):
            with self._watching, opened(self._watched, Access.READ) as ledger:
                self._model = Model.of(ledger, self._model)

    def serve(self, jobs: Sequence[Job]) -> list[Replies | Exception]:
        """Each job's replies, or why it failed. All is on disk when this returns, and a failed job left nothing."""
        answers, waiting = dict[int, Replies | Exception](), dict(enumerate(jobs))
        while waiting:
            try:
                answers |= self._together(waiting)
                break
            except _BlamedError as blamed:
                answers[blamed.job] = blamed.refusal
                del waiting[blamed.job]
            except Exception as error:
                is_shared = isinstance(error, UnavailableError) or len(waiting) == 1
                answers |= {
                    number: error if is_shared else self.serve([job])[0] for number, job in waiting.items()
                }
                break
        return [answers[number] for number in range(len(jobs))]

    def serve_at_once(self, jobs: Sequence[Job]) -> list[Replies | Exception] | None:
        """As `serve`, if that means no wait for a lock, a network or a fit. Otherwise None, and nothing is done."""
        if not (self._database.file and self._model):
            return None
        try:
            with self._database.at_once():
                answers = self._together(dict(enumerate(jobs)))
        except BaseException:
            return None  # `serve` finds out whose fault it is.
        return [answers[number] for number in range(len(jobs))]

    def _together(self, jobs: dict[int, Job]) -> dict[int, Replies]:
        asking = {number: job for number, job in jobs.items() if isinstance(job.requests[0], OfferRequest)}
        telling = {number: job for number, job in jobs.items() if number not in asking}
        asked, told = cast(list[OfferRequest], _all_of(asking)), cast(list[OutcomeRequest], _all_of(telling))
        with _blaming(asking):
            listed = listed_from(asked, self.settings) if asked else None
        answers: dict[int, Replies] = {}
        with self._database.transaction(Access.WRITE) as connection:
            ledger = self._ledger(connection, jobs)
            # Outcomes first: they free money, and their people for a new offer.
            if told:
                with _blaming(telling):
                    answers |= _shared_out(serve_outcomes(ledger, told), telling)
            if listed:
                with _blaming(asking):
                    answers |= _shared_out(serve_offers(ledger, asked, listed, self._model), asking)
        return answers

    def _ledger(self, connection: sa.Connection, jobs: dict[int, Job]) -> Ledger:
        ledger = Ledger(connection)
        if ledger.totals["format_version"] != schema.FORMAT_VERSION or not self.settings.reads_as(
            ledger.settings
        ):
            raise UnavailableError(
                "the database now holds another campaign, or another format: restart the service"
            )
        if (stamp := (self._database.connections, ledger.totals["revocations"])) != self._revoked[0]:
            rows = ledger.query(f"SELECT id FROM {schema.tokens.name} WHERE revoked IS NOT NULL")
            self._revoked = stamp, {row.id for row in rows}
        for number, job in jobs.items():
            if job.token in self._revoked[1]:
                raise _BlamedError(number, RefusalError("revoked", 0, None, "this token has been revoked"))
        return ledger

    def _watch(self) -> None:
        while not self._is_closed.wait(_LOOK_SECONDS):
            try:
                self.refresh()
            except UnavailableError:
                self._is_closed.wait(1.0)
            except Exception as error:
                _LOG.error(
                    "The latest model cannot be loaded (%s), so the last one stays.", type(error).__name__
                )
                self._is_closed.wait(WAIT_SECONDS)


def _all_of(jobs: dict[int, Job]) -> list[OfferRequest | OutcomeRequest]:
    return [request for job in jobs.values() for request in job.requests]


def _shared_out(replies: Replies, jobs: dict[int, Job]) -> dict[int, Replies]:
    ends = itertools.accumulate(len(job.requests) for job in jobs.values())
    return {number: replies[end - len(job.requests) : end] for (number, job), end in zip(jobs.items(), ends)}


@contextlib.contextmanager
def _blaming(jobs: dict[int, Job]) -> Iterator[None]:
    """Trace a refusal to its job, and count its place from that job's start."""
    try:
        yield
    except RefusalError as refusal:
        for number, job in jobs.items():
            if refusal.place < len(job.requests):
                raise _BlamedError(number, refusal) from None
            refusal.place -= len(job.requests)
        raise
