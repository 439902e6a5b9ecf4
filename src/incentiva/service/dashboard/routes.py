"""The dashboard's addresses, who may use each, and what is said when a request fails."""

import asyncio
import functools
import secrets
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from incentiva.core.errors import IncentivaError, UnavailableError
from incentiva.service.context import Service
from incentiva.service.dashboard import browsers, views
from incentiva.service.dashboard.browsers import NO_SUCH_PAGE, Form, download, number_in, read_form
from incentiva.service.dashboard.changes import CHANGES
from incentiva.service.dashboard.confirming import attempt
from incentiva.service.dashboard.live import Live, Results
from incentiva.service.dashboard.pages import rendered, static_files
from incentiva.service.dashboard.sessions import LIFETIME_SECONDS, Visit, begin_session, end_session, visit_of
from incentiva.service.errors import log_fault

Handler = Callable[[Request], Awaitable[Response]]
Page = Callable[[Request, Visit], Awaitable[Response]]
_WITH_FILE = ("offer", "record")
_WITH_OWN_FORM = (*_WITH_FILE, "close")
_HEADINGS = {403: "Not allowed", 404: "Not found", 413: "Too large"}
_AWAY = (
    "Its database is away or busy. Reload this page in a moment. If you were confirming a change, sending it again "
    "is safe: it is never made twice."
)
_FAULT = "The service has a fault. Tell whoever runs it: its log says where."


class Dashboard:
    def __init__(self, service: Service) -> None:
        self._service, self._db, self._heavy = service, service.db, service.back_office.run
        self._live = Live(lambda by: self._heavy(views.results, self._db, by))

    def add_to(self, app: FastAPI) -> None:
        viewer, operator = self._signed_in, functools.partial(self._signed_in, only_operators=True)
        routes = {
            "GET /static/{name}": _static,
            "GET /sign-in": self._sign_in_form,
            "POST /sign-in": self._sign_in,
            "POST /sign-out": viewer(self._sign_out),
            "GET /": viewer(self._results),
            "GET /live": viewer(self._latest),
            "GET /report.html": viewer(self._report),
            "GET /batches": viewer(self._batches),
            "GET /batches/{number}": viewer(self._batch),
            "GET /people": viewer(self._people),
            "POST /people": viewer(self._person),
            "GET /offers/{offer_id}": viewer(self._offer),
            "GET /payouts": viewer(self._payouts),
            "GET /log": viewer(self._log),
            "GET /week": operator(self._week),
            "GET /controls": operator(self._controls),
            "GET /batches/{number}/offers.{suffix}": operator(self._offers_file),
            "GET /payouts/{number}.{suffix}": operator(self._payout_file),
            "GET /changes/{kind}": operator(self._change_form),
            "POST /changes/{kind}": operator(self._change),
        }
        for route, handler in routes.items():
            method, path = route.split()
            app.add_route(path, _guarded(handler), [method], include_in_schema=False)
        app.add_exception_handler(HTTPException, _failure)

    def _signed_in(self, page: Page, *, only_operators: bool = False) -> Handler:
        async def handle(request: Request) -> Response:
            if (visit := await visit_of(self._service, _session(request))) is None:
                if request.scope["path"] == "/":
                    return await self._sign_in_form(request)
                return (
                    Response(status_code=401) if page == self._latest else RedirectResponse("/sign-in", 303)
                )
            request.state.visit = visit
            if only_operators and not visit.is_operator:
                raise HTTPException(403, "Your token is for viewing. This takes an operator's.")
            return await page(request, visit)

        return handle

    async def _page(self, request: Request, template: str, status: int = 200, **content: object) -> Response:
        """After a change, the address names its entry in the log, which the page then shows."""
        if hasattr(request.state, "visit") and (number := number_in(request, "done")):
            content["done"] = await asyncio.to_thread(views.event, self._db, number)
        return await asyncio.to_thread(_html, request, template, status, **content)

    async def _sign_in_form(self, request: Request) -> Response:
        return await self._page(request, "sign_in.html")

    async def _sign_in(self, request: Request) -> Response:
        form = await read_form(request, None)
        token = await self._service.tokens.by_secret(form.fields.get("token", "").strip())
        if not (token and token.may_act_as("viewer")):
            error = (
                "That token is for a checkout. Ask for a viewer's or an operator's."
                if token
                else "That token is not known, or has been revoked. Check that you copied all of it."
            )
            return await self._page(request, "sign_in.html", 403, error=error)
        secret = await asyncio.to_thread(begin_session, self._db, token, _session(request))
        return _with_session(RedirectResponse("/", 303), request, secret)

    async def _sign_out(self, request: Request, visit: Visit) -> Response:
        await read_form(request, visit.csrf)
        await asyncio.to_thread(end_session, self._db, _session(request))
        return _with_session(RedirectResponse("/sign-in", 303), request, "")

    async def _current(self, request: Request, visit: Visit) -> tuple[Results, dict[str, object]]:
        by = request.query_params.get("by")
        if by not in (None, "batch", *visit.settings.features):
            raise HTTPException(404, "The campaign has no such feature.")
        results = await self._live.results(visit.stamp, by)
        return results, {"by": by, "as_of": datetime.fromtimestamp(results.time / 1000, UTC).isoformat()}

    async def _results(self, request: Request, visit: Visit) -> Response:
        results, content = await self._current(request, visit)
        return await self._page(request, "results.html", 200, results=results, **content)

    async def _latest(self, request: Request, visit: Visit) -> Response:
        """Nothing, if the page has these results already, or later ones from another worker."""
        seen = request.query_params.get("stamp")
        if seen != visit.stamp.everything:
            results, content = await self._current(request, visit)
            if seen != results.stamp.everything and results.time > (number_in(request, "time") or 0):
                return await self._page(request, "latest.html", 200, results=results, **content)
        return Response(status_code=204)

    async def _report(self, request: Request, visit: Visit) -> Response:
        return download("report.html", await self._heavy(views.report, self._db))

    async def _batches(self, request: Request, visit: Visit) -> Response:
        kind, before = request.query_params.get("kind"), number_in(request, "before")
        if kind not in (None, "lists", "checkout"):
            raise HTTPException(404, NO_SUCH_PAGE)
        found = await asyncio.to_thread(views.batches, self._db, before, kind)
        return await self._page(request, "batches.html", 200, kind=kind, before=before, **found)

    async def _batch(self, request: Request, visit: Visit) -> Response:
        found = await self._heavy(views.batch, self._db, number_in(request, "number") or 0)
        return await self._page(request, "batch.html", 200, **found)

    async def _people(self, request: Request, visit: Visit) -> Response:
        return await self._page(request, "people.html", found=None)

    async def _person(self, request: Request, visit: Visit) -> Response:
        """A POST, so that the id is in no address, history or proxy's log."""
        fields = {"person": (await read_form(request, visit.csrf)).fields.get("person", "").strip()}
        try:
            found = await self._heavy(views.person, self._db, fields["person"])
        except UnavailableError:
            raise
        except IncentivaError as error:
            return await self._page(request, "people.html", 422, fields=fields, found=None, error=str(error))
        return await self._page(request, "people.html", fields=fields, found=found)

    async def _offer(self, request: Request, visit: Visit) -> Response:
        offer = await self._heavy(views.explanation, self._db, request.path_params["offer_id"])
        return await self._page(request, "offer.html", offer=offer)

    async def _payouts(self, request: Request, visit: Visit) -> Response:
        found = await asyncio.to_thread(views.payouts, self._db, before := number_in(request, "before"))
        return await self._page(request, "payouts.html", 200, before=before, **found)

    async def _log(self, request: Request, visit: Visit) -> Response:
        found = await asyncio.to_thread(views.events, self._db, before := number_in(request, "before"))
        return await self._page(request, "log.html", 200, before=before, **found)

    async def _week(self, request: Request, visit: Visit) -> Response:
        found = await asyncio.to_thread(views.batches, self._db, None, "lists")
        return await self._page(request, "week.html", 200, **found)

    async def _controls(self, request: Request, visit: Visit) -> Response:
        return await self._page(request, "controls.html")

    async def _offers_file(self, request: Request, visit: Visit) -> Response:
        number, is_wide = number_in(request, "number") or 0, request.query_params.get("rows") != "options"
        return download(*await self._heavy(views.offers_file, self._db, number, _suffix(request), is_wide))

    async def _payout_file(self, request: Request, visit: Visit) -> Response:
        number = number_in(request, "number") or 0
        return download(*await self._heavy(views.payout_file, self._db, number, _suffix(request)))

    async def _change_form(self, request: Request, visit: Visit) -> Response:
        if (kind := _kind(request)) not in _WITH_OWN_FORM:
            return RedirectResponse(CHANGES[kind].page, 303)
        number = number_in(request, "batch")
        fields = {"batch": await asyncio.to_thread(views.batch_name, self._db, number)} if number else {}
        return await self._form(request, kind, Form(fields, None))

    async def _change(self, request: Request, visit: Visit) -> Response:
        kind = _kind(request)
        form = await read_form(request, visit.csrf, takes_file=kind in _WITH_FILE)
        if "edit" in form.fields:
            return await self._form(request, kind, form)
        try:
            result = await self._heavy(attempt, self._db, visit.name, kind, form.fields, form.upload)
        except UnavailableError:
            raise
        except IncentivaError as error:
            return await self._form(request, kind, form, str(error))
        if isinstance(result, str):
            return RedirectResponse(result, 303)
        content = await _refilled(form) | result._asdict()
        home = "/week" if kind in _WITH_FILE else result.page
        return await self._page(
            request, "confirm.html", 200, kind=kind, once=secrets.token_urlsafe(16), home=home, **content
        )

    async def _form(self, request: Request, kind: str, form: Form, error: str | None = None) -> Response:
        """With what was typed, and the file that was chosen."""
        content, status = await _refilled(form) | {"error": error}, 422 if error else 200
        if kind in _WITH_OWN_FORM:
            lists = await asyncio.to_thread(views.lists, self._db)
            return await self._page(request, f"changes/{kind}.html", status, lists=lists, **content)
        return await self._page(request, "controls.html", status, **content)


async def _refilled(form: Form) -> dict[str, object]:
    fields = {name: text for name, text in form.fields.items() if name not in ("confirmed", "edit")}
    if form.upload is None:
        return {"fields": fields}
    return {
        "fields": fields,
        "carried": await asyncio.to_thread(form.upload.packed),
        "file_name": form.upload.name,
    }


def _kind(request: Request) -> str:
    if request.path_params["kind"] not in CHANGES:
        raise HTTPException(404, NO_SUCH_PAGE)
    return request.path_params["kind"]


def _suffix(request: Request) -> str:
    if request.path_params["suffix"] not in ("csv", "xlsx"):
        raise HTTPException(404, NO_SUCH_PAGE)
    return request.path_params["suffix"]


def _session(request: Request) -> str:
    return request.cookies.get(browsers.cookie_name(request), "")


def _with_session(response: Response, request: Request, secret: str) -> Response:
    name, seconds = browsers.cookie_name(request), LIFETIME_SECONDS if secret else 0
    response.set_cookie(
        name, secret, seconds, secure=browsers.is_behind_tls(request), httponly=True, samesite="lax"
    )
    return response


async def _static(request: Request) -> Response:
    if (file := static_files().get(request.path_params["name"])) is None:
        raise HTTPException(404, NO_SUCH_PAGE)
    return Response(
        file[0], headers=browsers.HEADERS | {"cache-control": "max-age=86400"}, media_type=file[1]
    )


def _html(request: Request, template: str, status: int, **content: object) -> Response:
    usual = {"visit": getattr(request.state, "visit", None), "path": request.scope["path"], "fields": {}}
    usual |= dict.fromkeys(("error", "done", "carried", "file_name", "before"))
    return HTMLResponse(rendered(template, **(usual | content)), status, browsers.HEADERS)


def _guarded(handler: Handler) -> Handler:
    async def handle(request: Request) -> Response:
        try:
            if request.method == "POST":
                browsers.refuse_other_sites(request)
            response = await handler(request)
        except Exception as error:
            return await _failure(request, error)
        for name, value in browsers.HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return handle


async def _failure(request: Request, error: Exception) -> Response:
    """A plain page, which never names the database."""
    headers: dict[str, str] = {}
    if isinstance(error, HTTPException):
        status, message = error.status_code, NO_SUCH_PAGE if error.detail == "Not Found" else error.detail
        headers |= error.headers or {}
    elif isinstance(error, UnavailableError):
        status, message = 503, _AWAY
    elif isinstance(error, IncentivaError | ClientDisconnect):
        status, message = 404 if isinstance(error, views.NotFoundError) else 422, str(error)
    else:
        log_fault(error)
        status, message = 500, _FAULT
    heading = (
        "The campaign cannot be reached" if status == 503 else _HEADINGS.get(status, "That did not work")
    )
    response = _html(request, "message.html", status, heading=heading, message=message)
    response.headers.update(headers)
    return response
