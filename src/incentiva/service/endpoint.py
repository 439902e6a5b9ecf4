"""What every route of the API does: check the token, read the body, answer, and count.

It is plain ASGI, since a framework's requests, dependencies and responses would cost more than the offer itself.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from pydantic import ValidationError
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from incentiva.campaigns.tokens import Role, Token
from incentiva.service import limits
from incentiva.service.bodies import Bodies, Shape, adapter
from incentiva.service.context import Service
from incentiva.service.errors import Failure, RequestError, as_request_error

JSON = "application/json"
_Headers = list[tuple[bytes, bytes]]


class Operation(NamedTuple):
    name: str
    method: str
    path: str
    summary: str
    #: Takes the checked body, or else the path's parameters, and the id of the stored token.
    answer: Callable[..., Awaitable[object]]
    #: None if it needs no token.
    role: Role | None
    reply: Shape
    body: Shape = None
    #: The codes of its own errors.
    errors: Sequence[str] = ()
    media_type: str = JSON


class Endpoint:
    def __init__(self, operation: Operation, service: Service, bodies: Bodies) -> None:
        self.operation, self._service, self._bodies = operation, service, bodies
        self._parse = adapter(operation.body).validator.validate_json
        self._headers = _headers(operation.media_type)
        # A checkout's transaction refuses a revoked token itself, which saves a read for each request.
        self._recalls = operation.role == "checkout"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, operation, status = time.perf_counter(), self.operation, 200
        headers = dict(scope["headers"])
        try:
            token = await self._token(headers, recalls=self._recalls) if operation.role else None
            given = await self._body(headers, receive) if operation.body else scope.get("path_params")
            try:
                reply = await operation.answer(given, token and token.id)
            except Exception as error:
                raise as_request_error(error, is_list=isinstance(given, list)) from None
        except Exception as error:
            refusal = await self._refusal(error, headers)
            status = refusal.status
            await send_error(send, refusal)
        else:
            await _send(send, status, self._headers, reply if isinstance(reply, bytes) else to_json(reply))
        self._service.metrics.requests(operation.path, status).observe(time.perf_counter() - start)

    async def _token(self, headers: Mapping[bytes, bytes], *, recalls: bool) -> Token:
        scheme, _, secret = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        if scheme.lower() != "bearer":
            raise RequestError("unauthorized", "send a token, as the header Authorization: Bearer TOKEN")
        tokens, role = self._service.tokens, self.operation.role
        token = await (tokens.recalled if recalls else tokens.by_secret)(secret.strip())
        if token is None:
            raise RequestError("unauthorized")
        if role and not token.may_act_as(role):
            raise RequestError("forbidden", f"this needs the role {role} or operator, and not {token.role}")
        return token

    async def _body(self, headers: Mapping[bytes, bytes], receive: Receive) -> object:
        kind = headers.get(b"content-type", b"application/json")
        if kind.partition(b";")[0].strip().lower() != b"application/json" or b"content-encoding" in headers:
            raise RequestError("unsupported_media_type", f"send plain JSON, with Content-Type: {JSON}")
        if int(headers.get(b"content-length", 0)) > limits.BODY_BYTES:
            raise RequestError("too_large")
        body, has_more = b"", True
        try:
            async with asyncio.timeout(limits.BODY_SECONDS):
                while has_more:
                    message = await receive()
                    if message["type"] != "http.request":
                        raise RequestError("malformed", "the body was cut short")
                    body, has_more = body + message.get("body", b""), message.get("more_body", False)
                    if len(body) > limits.BODY_BYTES:
                        raise RequestError("too_large")
            return self._parse(body)
        except TimeoutError:
            raise RequestError("too_slow") from None
        except ValidationError as error:
            raise self._bodies.refusal(error) from None

    async def _refusal(self, error: Exception, headers: Mapping[bytes, bytes]) -> RequestError:
        refusal = as_request_error(error)
        if self._recalls and refusal.status in (400, 403, 415, 422):
            # It may not have reached the transaction, and a revoked token must learn nothing.
            try:
                await self._token(headers, recalls=False)
            except Exception as other:
                return as_request_error(other)
        return refusal


async def send_error(send: Send, error: RequestError, more: Mapping[str, str] | None = None) -> None:
    headers = _headers(JSON, {**error.headers, **(more or {})})
    await _send(send, error.status, headers, to_json(Failure(error=error.problem)))


def _headers(media_type: str, more: Mapping[str, str] | None = None) -> _Headers:
    named = {"content-type": media_type, "cache-control": "no-store", **(more or {})}
    return [(name.encode(), value.encode()) for name, value in named.items()]


async def _send(send: Send, status: int, headers: _Headers, body: bytes) -> None:
    length = b"content-length", b"%d" % len(body)
    await send({"type": "http.response.start", "status": status, "headers": [*headers, length]})
    await send({"type": "http.response.body", "body": body})
