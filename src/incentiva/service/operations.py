"""The API's routes, and what each does."""

import asyncio
import contextlib
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NotRequired, TypedDict

from incentiva.api.campaign import Campaign
from incentiva.campaigns.explaining import Explanation
from incentiva.campaigns.serving.checkout import Job
from incentiva.campaigns.serving.requests import Cell, OfferRequest, OutcomeRequest
from incentiva.campaigns.status import Status, status_of
from incentiva.campaigns.summary import Summary
from incentiva.core.errors import IncentivaError, NotFoundError, UnavailableError
from incentiva.io.files import FilePath
from incentiva.service import limits
from incentiva.service.bodies import Bodies, list_of, record, shape_of
from incentiva.service.context import Service
from incentiva.service.endpoint import Operation
from incentiva.service.errors import RequestError
from incentiva.service.reader import Briefly

_SUMMARY_SECONDS = 2.0
_OFFER_ERRORS = ("key_reused", "ambiguous_person", "not_running", "refused")
_OUTCOME_ERRORS = ("not_found", "key_reused", "conflicting_outcome", "refused")
_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


class _Asked(TypedDict):
    person: str | int
    features: NotRequired[dict[str, Cell] | None]
    key: NotRequired[str | None]
    options: NotRequired[list[str] | None]


class _Told(TypedDict):
    offer_id: str
    choice: str
    reward: NotRequired[float | None]
    key: NotRequired[str | None]


def checkout_operations(service: Service, bodies: Bodies) -> list[Operation]:
    submit = service.writer.submit

    async def offer(body: _Asked, token: int | None) -> object:
        return (await submit(Job([_asked(body)], token)))[0]

    async def offers(body: Sequence[_Asked], token: int | None) -> object:
        return await submit(Job(list(map(_asked, body)), token))

    async def outcome(body: _Told, token: int | None) -> object:
        return (await submit(Job([OutcomeRequest(**body)], token)))[0]

    async def outcomes(body: Sequence[_Told], token: int | None) -> object:
        return await submit(Job([OutcomeRequest(**each) for each in body], token))

    asking = functools.partial(Operation, method="POST", role="checkout", errors=_OFFER_ERRORS)
    telling = functools.partial(asking, errors=_OUTCOME_ERRORS)
    together = f"up to {limits.LIST_LENGTH}, in order. If one is refused, nothing is stored"
    return [
        asking(
            name="makeOffer",
            path="/v1/offers",
            summary="Make an offer, or repeat the one that this person has open",
            answer=offer,
            body=bodies.offer_request,
            reply=bodies.offer,
        ),
        asking(
            name="makeOffers",
            path="/v1/offers/list",
            summary=f"Make offers: {together}",
            answer=offers,
            body=list_of(bodies.offer_request),
            reply=list_of(bodies.offer),
        ),
        telling(
            name="recordOutcome",
            path="/v1/outcomes",
            summary="Record what a person chose, and get the amount owed",
            answer=outcome,
            body=bodies.outcome_request,
            reply=bodies.outcome,
        ),
        telling(
            name="recordOutcomes",
            path="/v1/outcomes/list",
            summary=f"Record outcomes: {together}",
            answer=outcomes,
            body=list_of(bodies.outcome_request),
            reply=list_of(bodies.outcome),
        ),
    ]


def reading_operations(service: Service, bodies: Bodies) -> list[Operation]:
    async def heavy(read: Callable[..., bytes], *arguments: object) -> bytes:
        await service.reader.run(lambda _: None)  # Only the reader can tell that the database was replaced.
        return await service.back_office.run(read, service.db, *arguments)

    recent_summary = Briefly(lambda: heavy(_summary), _SUMMARY_SECONDS)
    # Anyone may ask for it, so all who ask at once share one read.
    health_check = Briefly(lambda: service.reader.run(lambda _: {"status": "ok"}), 0)

    async def status(*_: object) -> bytes:
        return _json(await service.reader.run(status_of), float)

    async def metrics(*_: object) -> bytes:
        figures = None
        with contextlib.suppress(UnavailableError):
            figures = await service.reader.run(status_of)
        return await asyncio.to_thread(service.metrics.text, figures)

    viewing = functools.partial(Operation, method="GET", role="viewer")
    return [
        viewing(
            name="getStatus",
            path="/v1/status",
            summary="Counts and money",
            answer=status,
            reply=shape_of(Status),
        ),
        viewing(
            name="getSummary",
            path="/v1/summary",
            summary="Whether the offers have made money",
            answer=lambda *_: recent_summary.get(),
            reply=shape_of(Summary),
            errors=["refused"],
        ),
        viewing(
            name="explainOffer",
            path="/v1/offers/{offer_id}/explanation",
            summary="Why an offer was what it was",
            answer=lambda path, _: heavy(_explanation, path["offer_id"]),
            reply=shape_of(Explanation),
            errors=["not_found", "refused"],
        ),
        viewing(
            name="findOffers",
            method="POST",
            path="/v1/people/offers",
            summary="A person's offers, in order. The id is in the body, so that no proxy logs it",
            answer=lambda body, _: heavy(_offers_to, body["person"]),
            body=bodies.person_request,
            reply=record("PastOffers", {"offers": list[bodies.past_offer]}),  # type: ignore
            errors=["ambiguous_person"],
        ),
        viewing(
            name="getMetrics",
            path="/metrics",
            summary="Figures for Prometheus",
            answer=metrics,
            reply=str,
            media_type=_PROMETHEUS_TEXT,
        ),
        viewing(
            name="getHealth",
            path="/healthz",
            summary="Whether the service can reach its database",
            answer=lambda *_: health_check.get(),
            role=None,
            reply=record("Health", {"status": Literal["ok"]}),
        ),
    ]


def _asked(body: _Asked) -> OfferRequest:
    return OfferRequest(str(body["person"]), body.get("features") or {}, body.get("key"), body.get("options"))


def _json(result: Mapping[str, object], amounts: Callable[..., object] = str) -> bytes:
    return json.dumps(result, default=amounts).encode()


def _summary(db: FilePath | None) -> bytes:
    return _json(Campaign(db, wait=limits.LOCK_SECONDS).summary())


def _explanation(db: FilePath | None, offer_id: str) -> bytes:
    try:
        return _json(Campaign(db, wait=limits.LOCK_SECONDS).explain(offer_id))
    except NotFoundError:
        raise RequestError(
            "not_found", "this is not the id of an offer in this campaign", "offer_id"
        ) from None


def _offers_to(db: FilePath | None, person: str | int) -> bytes:
    if "\0" in str(person):
        raise RequestError("invalid", "person cannot hold the character NUL", "person")
    try:
        return _json({"offers": Campaign(db, wait=limits.LOCK_SECONDS).offers_to(person).to_dicts()})
    except UnavailableError:
        raise
    except IncentivaError as error:
        raise RequestError("ambiguous_person", str(error), "person") from None
