"""The ASGI application: the API, and the dashboard beside it. It neither learns nor expires offers."""

import contextlib
import json
import os
from collections.abc import AsyncIterator

from fastapi import FastAPI, HTTPException
from starlette.routing import compile_path
from starlette.types import Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from incentiva.io.files import FilePath
from incentiva.service import dashboard, limits
from incentiva.service.bodies import Bodies
from incentiva.service.context import Service
from incentiva.service.endpoint import Endpoint, Operation, send_error
from incentiva.service.errors import RequestError, log_fault
from incentiva.service.operations import checkout_operations, reading_operations
from incentiva.service.specification import specification


def create_app(db: FilePath | None) -> FastAPI:
    """The database must be of the current format: opening a `Campaign` sees to that."""
    service = Service(db)
    app = _App(service)
    dashboard.add_to(app, service)
    trusted = os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1,::1")
    app.add_middleware(ProxyHeadersMiddleware, trusted_hosts=trusted)  # type: ignore
    return app


class _App(FastAPI):
    """The API's requests go straight to their endpoints. Middleware and handlers are for the dashboard alone."""

    def __init__(self, service: Service) -> None:
        @contextlib.asynccontextmanager
        async def lifespan(_: FastAPI) -> AsyncIterator[None]:
            with contextlib.closing(service):
                yield

        async def described(*_: object) -> bytes:
            return document

        super().__init__(openapi_url=None, lifespan=lifespan)
        bodies = Bodies(service.settings)
        operations = [*checkout_operations(service, bodies), *reading_operations(service, bodies)]
        document = json.dumps(specification(operations)).encode()
        operations.append(Operation("describe", "GET", "/openapi.json", "", described, None, dict))
        self._endpoints = {each.path: Endpoint(each, service, bodies) for each in operations}
        self._patterns = [
            (compile_path(path)[0], each) for path, each in self._endpoints.items() if "{" in path
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await super().__call__(scope, receive, send)
        elif endpoint := self._endpoint(scope):
            method = endpoint.operation.method
            if scope["method"] == method or (scope["method"], method) == ("HEAD", "GET"):
                await endpoint(scope, receive, send)
            else:
                await send_error(send, RequestError("method_not_allowed", f"use {method}"), {"allow": method})
        elif scope["path"].startswith("/v1/"):
            await send_error(
                send, RequestError("not_found", "there is no such route: /openapi.json lists them")
            )
        else:
            try:
                await super().__call__(scope, _limited(scope, receive), send)
            except Exception as error:
                log_fault(error)  # The reply has been sent. Uvicorn would log the message too.

    def _endpoint(self, scope: Scope) -> Endpoint | None:
        path = scope["path"]
        if "{" not in path and (endpoint := self._endpoints.get(path)):
            return endpoint
        for pattern, endpoint in self._patterns:
            if found := pattern.match(path):
                scope["path_params"] = found.groupdict()
                return endpoint
        return None


def _limited(scope: Scope, receive: Receive) -> Receive:
    declared, size = int(dict(scope["headers"]).get(b"content-length", 0)), 0

    async def limited() -> Message:
        nonlocal size
        if declared <= limits.UPLOAD_BYTES:
            message = await receive()
            size += len(message.get("body", b""))
            if size <= limits.UPLOAD_BYTES:
                return message
        text = f"An upload can be up to {limits.UPLOAD_BYTES >> 20} MB. The commands take larger files."
        raise HTTPException(413, text, {"connection": "close"})

    return limited
