"""What is taken from a browser, and what every reply tells it."""

import asyncio
import hmac
import re
from typing import NamedTuple
from urllib.parse import quote

from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

from incentiva.core.errors import IncentivaError
from incentiva.service.dashboard.uploads import MOST_BYTES, MOST_FORM_BYTES, TOO_LARGE, Upload, safe_name

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
NO_SUCH_PAGE = "There is no such page."
_PLAIN_FORM_BYTES, _MOST_FIELDS = 16 * 1024, 100
_NOT_ANSWERS = ("csrf", "carried", "file_name")


class Form(NamedTuple):
    fields: dict[str, str]
    upload: Upload | None


def is_behind_tls(request: Request) -> bool:
    """A proxy that is not known to be one is believed here, since this only makes the cookie stricter."""
    headers = request.headers
    return "https" in (request.url.scheme, headers.get("x-forwarded-proto"), headers.get("origin", "")[:5])


def cookie_name(request: Request) -> str:
    """Browsers share a host's cookies among its ports, which may serve other campaigns."""
    port = re.search(r":([0-9]{1,5})$", request.headers.get("host", ""))
    return f"incentiva_{port[1]}" if port else "incentiva"


def refuse_other_sites(request: Request) -> None:
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        is_ours = site in ("same-origin", "none")
    else:
        is_ours = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not is_ours:
        raise HTTPException(403, "This request came from another site, so nothing has been changed.")


async def read_form(request: Request, csrf: str | None, *, takes_file: bool = False) -> Form:
    """Only the form for signing in has no `csrf`."""
    limited = _limited(request, MOST_FORM_BYTES if takes_file else _PLAIN_FORM_BYTES, takes_file)
    async with limited.form(max_files=1, max_fields=_MOST_FIELDS) as form:
        if csrf is not None and not hmac.compare_digest(str(form.get("csrf")).encode(), csrf.encode()):
            raise HTTPException(403, "This form is out of date, so nothing has been changed. Open it again.")
        fields = {
            name: text for name, text in form.items() if isinstance(text, str) and name not in _NOT_ANSWERS
        }
        if any("\0" in text for text in fields.values()):
            raise HTTPException(400, "A field holds a character that is not text.")
        upload = await _upload(form) if takes_file else None
    if upload and len(upload.content) > MOST_BYTES:
        raise HTTPException(413, TOO_LARGE)
    return Form(fields, upload)


def number_in(request: Request, name: str) -> int | None:
    """From the path or the query."""
    text = request.path_params.get(name, request.query_params.get(name))
    if text is not None and not re.fullmatch(r"[1-9][0-9]{0,14}", text):
        raise HTTPException(404, NO_SUCH_PAGE)
    return None if text is None else int(text)


def download(name: str, content: bytes) -> Response:
    stem, _, suffix = name.rpartition(".")
    name = f"{safe_name(stem)}.{suffix}"
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    return Response(
        content, headers={"content-disposition": disposition}, media_type="application/octet-stream"
    )


async def _upload(form: FormData) -> Upload | None:
    if isinstance(file := form.get("file"), UploadFile) and file.filename:
        return Upload(file.filename, await file.read())
    if parts := [part for part in form.getlist("carried") if isinstance(part, str)]:
        try:
            return await asyncio.to_thread(Upload.unpacked, str(form.get("file_name", "")), parts)
        except IncentivaError as error:
            raise HTTPException(400, str(error)) from None
    return None


def _limited(request: Request, most: int, takes_file: bool) -> Request:
    declared, size = int(request.headers.get("content-length", 0)), 0

    async def receive() -> Message:
        nonlocal size
        if declared <= most:
            message = await request.receive()
            if (size := size + len(message.get("body", b""))) <= most:
                return message
        raise HTTPException(
            413, TOO_LARGE if takes_file else "This form holds too much.", {"connection": "close"}
        )

    return Request(request.scope, receive)
